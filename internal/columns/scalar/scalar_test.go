package scalar

import (
	"errors"
	"fmt"
	"math/big"
	"math/rand/v2"
	"strings"
	"testing"
	"time"

	"github.com/athenaload/athenaload/internal/dev/jsontest"
)

func TestDatesAgreeWithPackageTime(t *testing.T) {
	for year := 0; year <= 9999; year += 1 + year%7 {
		for _, year := range []int{year, year / 100 * 100} {
			for month := range 14 {
				for _, day := range []int{0, 1, 28, 29, 30, 31, 32} {
					text := fmt.Sprintf("%04d-%02d-%02d", year, month, day)
					want, err := time.Parse(time.DateOnly, text)
					if days, ok := ParseDate([]byte(text)); ok != (err == nil && year > 0) || ok && days*86400 != want.Unix() {
						t.Fatalf("%s is day %d (%t), want %v (%v)", text, days, ok, want, err)
					}
				}
			}
		}
	}
}

func TestTimestampsAgreeWithPackageTime(t *testing.T) {
	r := rand.New(rand.NewPCG(1, 0))
	var layouts []string
	for _, start := range []string{"2006-01-02T15:04:05", "2006-01-02 15:04:05"} {
		for _, zone := range []string{"", "Z07:00", "Z0700", "Z07", " -07:00", " -0700", " -07"} {
			layouts = append(layouts, start+".999999999"+zone)
		}
	}
	for range 30_000 {
		zone, layout := time.FixedZone("", (r.IntN(95)-47)*1800), jsontest.Pick(r, layouts...)
		at := time.UnixMicro(earliest + 2*Day + r.Int64N(latest-earliest-4*Day)).Add(time.Duration(r.IntN(2) * r.IntN(1000)))
		text := at.Truncate(jsontest.Pick(r, 1, time.Millisecond, time.Second)).In(zone).Format(layout)
		want, _ := time.Parse(layout, text)
		if micros, finer, ok := ParseTimestamp([]byte(text)); !ok || micros != want.UnixMicro() || finer != (want.Nanosecond()%1000 != 0) {
			t.Fatalf("%s is %d (finer %t, ok %t), want %d", text, micros, finer, ok, want.UnixMicro())
		}
		// Package time takes more than we do, so only what we take is compared.
		text = jsontest.Mutate(r, text)
		if micros, _, ok := ParseTimestamp([]byte(text)); ok {
			agrees := false
			for _, layout := range layouts {
				want, err := time.Parse(layout, text)
				agrees = agrees || err == nil && want.UnixMicro() == micros
			}
			if !agrees && text[13] == ':' {
				t.Fatalf("%q is taken for %d", text, micros)
			}
		}
	}
}

func TestParseScaledAgreesWithMathBig(t *testing.T) {
	r := rand.New(rand.NewPCG(2, 0))
	digits := func() string {
		text := make([]byte, 1+r.IntN(1+r.IntN(40)))
		for i := range text {
			text[i] = "01234567890000099"[r.IntN(17)]
		}
		return string(text)
	}
	power := func(n int) *big.Int { return new(big.Int).Exp(big.NewInt(10), big.NewInt(int64(n)), nil) }
	for range 40_000 {
		text := jsontest.Pick(r, "", "-", "+") + digits() + jsontest.Pick(r, "", "."+digits(), ".000") + jsontest.Pick(r, "", "", fmt.Sprint("e", r.IntN(60)-30))
		precision := 1 + r.IntN(38)
		scale := r.IntN(precision + 1)
		exact, _ := new(big.Rat).SetString(text)
		exact.Mul(exact, new(big.Rat).SetInt(power(scale)))
		var wantErr error
		if new(big.Rat).Abs(exact).Cmp(new(big.Rat).SetInt(power(precision))) >= 0 {
			wantErr = errRange
		} else if !exact.IsInt() {
			wantErr = ErrDigits
		}
		floor := new(big.Int).Div(exact.Num(), exact.Denom())
		got, err := ParseScaled([]byte(text), precision, scale)
		if !errors.Is(err, wantErr) || !errors.Is(err, errRange) && got.Big().Cmp(floor) != 0 {
			t.Fatalf("%s as decimal(%d,%d) is %v (%v), want %v (%v)", text, precision, scale, got.Big(), err, floor, wantErr)
		}
	}
}

func TestTimeFormats(t *testing.T) {
	for _, c := range []struct{ format, text, want string }{
		{"epoch-seconds", "1700000000.25", "2023-11-14 22:13:20.25"},
		{"epoch-seconds", "-0.0000001", "1969-12-31 23:59:59.999999"},
		{"epoch-seconds", "1700000000000", ""},
		{"EPOCH_MILLIS", "1.7e12", "2023-11-14 22:13:20"},
		{"micros", "-1", "1969-12-31 23:59:59.999999"},
		{"epoch-nanos", "1700000000123456789", "2023-11-14 22:13:20.123456"},
		{"epoch-millis", "2024-01-02 03.04.05", "2024-01-02 03:04:05"},
		{"dd/MM/yyyy HH:mm", "02/01/2024 13:04", "2024-01-02 13:04:00"},
		{"dd/MM/yyyy", "31/02/2024", ""},
		{"M/d/yy h:mm a", "1/2/24 1:04 PM", "2024-01-02 13:04:00"},
		{"yyyyMMdd", "20240102", "2024-01-02 00:00:00"},
		{"yyyy-MM-dd'T'HH:mm:ss,SSSXXX", "2024-01-02T03:04:05,678+01:00", "2024-01-02 02:04:05.678"},
		{"yyyy年MM月dd日", "2024年01月02日", "2024-01-02 00:00:00"},
		{"%d/%b/%Y:%H:%M:%S %z", "02/Jan/2024:03:04:05 -0700", "2024-01-02 10:04:05"},
		{"Jan 2 2006", "Feb 3 2024", "2024-02-03 00:00:00"},
		{"yyyy-MM-dd HH:mm z", "2024-01-02 10:00 UTC", "2024-01-02 10:00:00"},
		{"yyyy-MM-dd HH:mm z", "2024-01-02 10:00 GMT+3", "2024-01-02 07:00:00"},
		{"yyyy-MM-dd HH:mm Z z", "2024-01-02 10:00 +0300 GMT+3", "2024-01-02 07:00:00"},
		{"yyyy-MM-dd HH:mm z", "2024-01-02 10:00 EST", ""},
	} {
		formats, err := NewTimeFormats([]string{c.format})
		got := ""
		if micros, _, ok := formats.Parse([]byte(c.text)); ok {
			got = FormatTime(micros, "2006-01-02 15:04:05.999999")
		}
		if err != nil || got != c.want {
			t.Errorf("%s reads %s as %q (%v), want %q", c.format, c.text, got, err, c.want)
		}
	}
	for formats, want := range map[string]string{
		"HH:mm": "with a year", "YYYY-DD": "layout", "%Y %j": "layout", "seconds|millis": "two epoch units", "yyyyMMddHHmmssSSS": "after a point",
	} {
		if _, err := NewTimeFormats(strings.Split(formats, "|")); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q in it", formats, err, want)
		}
	}
}
