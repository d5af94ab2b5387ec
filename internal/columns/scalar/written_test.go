package scalar

import (
	"math/big"
	"math/rand/v2"
	"slices"
	"strconv"
	"testing"
	"time"
)

func TestWrittenTimesAgreeWithTheTimePackage(t *testing.T) {
	layouts := []string{
		"2006/01/02", "2006/1/2 15:04", "2006-01-02T15:04Z07:00", "2006-Jan-02 15:04:05", "2 Jan 2006", "02-Jan-2006", "2 January, 2006",
		"January 2, 2006", "Monday, January 2, 2006 at 3:04 PM", "Jan 2, 2006, 3:04:05\u202fPM", "Jan. 2 2006 3:04pm",
		"2006-01-02 15:04:05.999999 UTC", "2006-01-02 15:04:05 +0000 UTC", "Mon, 02 Jan 2006 15:04:05 GMT", "Mon, 02-Jan-2006 15:04:05 GMT",
		time.RFC1123Z, time.ANSIC, time.RubyDate, "Mon Jan _2 15:04:05 UTC 2006", "Mon Jan 02 15:04:05.000000 2006",
		"02/Jan/2006:15:04:05 -0700", "[02/Jan/2006:15:04:05 -0700]",
	}
	r := rand.New(rand.NewPCG(1, 0))
	for range 300 {
		at := time.UnixMicro(earliest + Day + r.Int64N(latest-earliest-2*Day)).In(time.FixedZone("", (r.IntN(49)-24)*1800))
		for _, layout := range layouts {
			text := at.Format(layout)
			want, err := time.Parse(layout, text)
			if got, ok := (TimeFormats{}).Read([]byte(text)); err != nil || !ok || got.Micros != want.UnixMicro() || got.Clock != newTimeLayout(layout).hasClock {
				t.Fatalf("%q: got %+v, %v; want %v (%v)", text, got, ok, want, err)
			}
		}
	}
}

func TestDoubtfulTimesAreText(t *testing.T) {
	for _, text := range []string{
		"Mon, 03 Nov 2024 19:41:30 GMT", "Sunday, 03-Nov-24 19:41:30 GMT", "Sun, 03 Nov 2024 19:41:30 EST", "Sun Nov 03 19:41:30 CET 2024",
		"3 Nov 24", "Nov 2024", "Nov  3 19:41:30", "31 Nov 2024", "29 Feb 1900", "3 Nov 0000", "3 Nove 2024", "3-Nov 2024", "3 Nov 2024 ",
		"3 Nov 2024 24:00", "3 Nov 2024 13:00 PM", "3 Nov 2024 0:30 AM", "3 Nov 2024 19:41:60", "3 Nov 2024 19:41 GMT+3", "3 Nov 2024 19:41 +",
		"2024/13/03", "2024/11/03/x", "2024/11-03", "2024.11.03", "2024-1-3", "[3 Nov 2024]", "1 Jan 0001 00:00 +0100", "2024-11-03 19:41:30 +0100 UTC",
		"0000-00-00 00:00:01", "2024-00-00", "1.2.24", "13/13/2024", "10.1.2.3", "[]      ",
		"2024-11-03 19:41:30.1x3Z", "2024-11-03 19:41:30,123Z", "2024-11-03 19:41:30.123X",
	} {
		_, read := TimeFormats{}.Read([]byte(text))
		if got := Classify([]byte(strconv.Quote(text)), 1); read || got != Text && got != NamedZone && got != OddTime {
			t.Errorf("%q has the kinds %b, and is read as a time: %v", text, got, read)
		}
	}
}

func TestTheAdvisedLayoutsReadUnclearDates(t *testing.T) {
	for text, want := range map[string][]string{
		"03/11/2024":            {"dd/MM/yyyy", "MM/dd/yyyy"},
		"25.11.2024 19:41":      {"dd.MM.yyyy HH:mm"},
		"11-25-2024 9:41:30.5":  {"MM-dd-yyyy HH:mm:ss"},
		"11/3/2024, 7:41:30 PM": {"d/M/yyyy, h:mm:ss a", "M/d/yyyy, h:mm:ss a"},
		"25/11/24 07:41 AM":     {"dd/MM/yy h:mm a"},
		"25/11/2024, 19:41:30":  {"dd/MM/yyyy, HH:mm:ss"},
	} {
		token := []byte(strconv.Quote(text))
		if got := slices.Concat(Classify(token, Millisecond).Layouts()); !slices.Equal(got, want) {
			t.Errorf("%s: got %q, want %q", text, got, want)
		}
		for _, layout := range want {
			formats, err := NewTimeFormats([]string{layout})
			if kinds := formats.Classify(token, Millisecond); err != nil || kinds != Date && kinds != Timestamp {
				t.Errorf("%s with %s has the kinds %b (%v)", text, layout, kinds, err)
			}
		}
	}
}

func TestEpochDays(t *testing.T) {
	formats, err := NewTimeFormats([]string{"epoch-days"})
	if err != nil {
		t.Fatal(err)
	}
	for text, want := range map[string]string{"20030": "2024-11-03", "-1": "1969-12-31", "1.5": "", "2932897": "", "1730662890": ""} {
		if micros, _, ok := formats.Parse([]byte(text)); ok != (want != "") || ok && FormatTime(micros, time.DateOnly) != want {
			t.Errorf("%s: got %d, %v; want %q", text, micros, ok, want)
		}
	}
}

func TestRoundingAgreesWithBigRationals(t *testing.T) {
	texts := []string{"0.30000000000000004", "0.005", "-0.005", "-0.004", "5e-3", "5e-4", "999.994", "999.995", "-999.995", "1e3", "12.5"}
	r := rand.New(rand.NewPCG(2, 0))
	for range 1000 {
		texts = append(texts, strconv.FormatFloat(r.NormFloat64()*500, "ef"[r.IntN(2)], r.IntN(8), 64))
	}
	for _, text := range texts {
		exact, _ := new(big.Rat).SetString(text)
		want, _ := new(big.Int).SetString(exact.Mul(exact, big.NewRat(100, 1)).FloatString(0), 10)
		fits := want.CmpAbs(big.NewInt(1e5)) < 0
		if got, err := RoundScaled([]byte(text), 5, 2); (err == nil) != fits || fits && got.Big().Cmp(want) != 0 {
			t.Errorf("%s: got %v (%v), want %v", text, got.Big(), err, want)
		}
	}
}
