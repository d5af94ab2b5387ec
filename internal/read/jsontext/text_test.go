package jsontext

import (
	"bytes"
	"encoding/json"
	"fmt"
	"math"
	"math/rand/v2"
	"reflect"
	"strconv"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/athenaload/athenaload/internal/columns/limit"
	"github.com/athenaload/athenaload/internal/dev/jsontest"
)

// textOf prepares one line. Its padding holds junk, as a reused chunk's does.
func textOf(line []byte, junk byte) Text {
	data := append(append(bytes.Clone(line), '\n'), bytes.Repeat([]byte{junk}, Padding)...)
	return new(Index).Text(data[: len(line)+1 : len(data)])
}

func checkScanner(t *testing.T, line []byte) {
	t.Helper()
	line, _, _ = bytes.Cut(line, []byte("\n"))
	want, valid := jsontest.Decode(line)
	for _, junk := range []byte(`"7}`) {
		text := textOf(line, junk)
		start := text.Space(0)
		end := text.Value(start, 0)
		if got := end >= 0 && text.Space(end) == len(line); got != valid {
			t.Fatalf("%q: accepted is %t, want %t", line, got, valid)
		}
		if end < 0 {
			if reason, remedy := Explain(line, ^end); ^end > len(line) || reason == "" || remedy == "" {
				t.Fatalf("%q fails at %d with %q, %q", line, ^end, reason, remedy)
			}
		}
		if !valid {
			continue
		}
		unique, uniqueEnd := text.LastWins(nil, start)
		for _, rewritten := range [][]byte{unique, AsWritten(nil, line[start:end])} {
			if got, ok := jsontest.Decode(rewritten); !ok || uniqueEnd != end || !reflect.DeepEqual(got, want) {
				t.Fatalf("%q became %q", line, rewritten)
			}
		}
		if s, ok := want.(string); ok {
			if got, _ := Unquote(nil, line[start:end]); string(got) != s {
				t.Fatalf("%q unquotes to %q, want %q", line, got, s)
			}
		}
	}
}

func FuzzScanner(f *testing.F) {
	for _, seed := range jsontest.Samples() {
		f.Add([]byte(seed))
	}
	f.Fuzz(checkScanner)
}

func TestScannerAgreesWithEncodingJSON(t *testing.T) {
	r := rand.New(rand.NewPCG(1, 0))
	lines := jsontest.Samples()
	for range 150 {
		lines = append(lines, jsontest.Record(r))
	}
	for _, line := range lines {
		for cut := range len(line) + 1 {
			checkScanner(t, []byte(line[:cut]))
		}
		for range 60 {
			// The indent moves every token across the blocks of the stop finder.
			checkScanner(t, []byte(strings.Repeat(" ", r.IntN(64))+jsontest.Mutate(r, line)))
		}
	}
}

func TestEveryEscapeAndLeadingPair(t *testing.T) {
	for n := range 1 << 16 {
		checkScanner(t, fmt.Appendf(nil, `"\u%04x \u%04Xab\n"`, n, n))
		if n>>8 >= utf8.RuneSelf && byte(n) != '\n' {
			for _, rest := range []string{"", "\x80", "\xbf\xbf", "\xc0"} {
				checkScanner(t, fmt.Appendf(nil, `"%s%s"`, []byte{byte(n >> 8), byte(n)}, rest))
			}
		}
	}
}

func TestDepthLimit(t *testing.T) {
	for _, depth := range []int{limit.Depth, limit.Depth + 1} {
		line := []byte(strings.Repeat("[", depth) + strings.Repeat("]", depth))
		if end := textOf(line, 0).Value(0, 0); (end > 0) != (depth == limit.Depth) {
			t.Errorf("depth %d ends at %d", depth, end)
		}
	}
}

func TestStopFindersAgree(t *testing.T) {
	r := rand.New(rand.NewPCG(2, 0))
	for range 300 {
		data := make([]byte, 64*(1+r.IntN(8)))
		want := make([]byte, len(data)/8)
		for i := range data {
			c := byte(r.IntN(256))
			data[i] = c
			if c == '"' || c == '\\' || c < ' ' || c >= utf8.RuneSelf {
				want[i/8] |= 1 << (i % 8)
			}
		}
		for name, find := range map[string]func(stops, data []byte){"native": findStops, "portable": findStopsPortable} {
			got := bytes.Repeat([]byte{0x55}, len(want))
			if find(got, data); !bytes.Equal(got, want) {
				t.Fatalf("%s finds %x in %x, want %x", name, got, data, want)
			}
		}
	}
}

func TestPlainNumbersAreExact(t *testing.T) {
	r := rand.New(rand.NewPCG(3, 0))
	numbers := []string{"0", "-0", "-0.0", "0.1", "9007199254740993", "9007199254740992.5", "4503599627370496.5", "4503599627370497.5", "9999999999999999999", "0.000000000000000001"}
	for range 100_000 {
		digits := strconv.FormatUint(1+r.Uint64N(Pow10[1+r.IntN(19)]-1), 10)
		if point := 1 + r.IntN(len(digits)); point < len(digits) {
			digits = digits[:point] + "." + digits[point:]
		}
		// Halfway between two doubles, where a second rounding would show.
		tie := fmt.Sprintf("%d.%s", 1<<51+r.Uint64N(1<<51), []string{"25", "75", "251", "249"}[r.IntN(4)])
		numbers = append(numbers, []string{digits, "-" + digits, tie}[r.IntN(3)])
	}
	for _, number := range numbers {
		want, _ := strconv.ParseFloat(number, 64)
		if n, end := textOf([]byte(number), '7').Plain(0); end != len(number) || math.Float64bits(n.Float()) != math.Float64bits(want) {
			t.Fatalf("%s reads as %v up to %d, want %v", number, n.Float(), end, want)
		}
	}
	for _, other := range []string{"", "-", "01", "1.", ".5", "1e3", "1.5E3", "12345678901234567890", "0.1234567890123456789"} {
		if _, end := textOf([]byte(other), '7').Plain(0); end != 0 {
			t.Errorf("%q is taken for plain", other)
		}
	}
}

func TestMembersTellKeysApartAtEveryByte(t *testing.T) {
	var members Members[string]
	members.Init()
	var keys []string
	for size := range 45 {
		keys = append(keys, strings.Repeat("k", size))
		for i := range size {
			keys = append(keys, strings.Repeat("k", i)+"x"+strings.Repeat("k", size-i-1))
		}
	}
	var added []*Member[string]
	for _, key := range keys {
		text := textOf([]byte(`"`+key+`":1`), 'k')
		if m := members.Find(text, 0, len(key)+2); m != nil {
			t.Fatalf("%q is taken for %q", key, m.Value)
		}
		added = append(added, members.Add(text, 0, len(key)+2, key))
	}
	for i, key := range keys {
		text := textOf([]byte(`"`+key+`":1`), 'k')
		if members.Find(text, 0, len(key)+2) != added[i] {
			t.Fatalf("%q is not found", key)
		}
		for _, m := range added {
			if got := m.HeadMatches(text.Word(0), text.Word(8)) && (m.Short() || m.TailMatches(text, 0)); got != (m.Value == key) {
				t.Fatalf("%q matches %q: %t", key, m.Value, got)
			}
		}
	}
}

func TestLastWinsKeepsTheRestAsWritten(t *testing.T) {
	got, _ := textOf([]byte(`{"a":1,"b": [{"c":1,"\u0063":2.0}],"a":{ }}`), 0).LastWins(nil, 0)
	if want := `{"b": [{"\u0063":2.0}],"a":{ }}`; string(got) != want || !json.Valid(got) {
		t.Errorf("got %s, want %s", got, want)
	}
}

func TestExplain(t *testing.T) {
	for line, want := range map[string]string{
		`{"a":1`:                  "cut off",
		"{\"a\":\"x\r":            "cut off",
		"{\"a\":\"caf\xe9 \"}":    "invalid UTF-8 (byte 0xE9)",
		`{"a":"C:\dir"}`:          "backslash",
		"{\"a\":\"x\ty\"}":        "U+0009",
		`{'a':1}`:                 "double quotes",
		`{"a":NaNa}`:              "unexpected 'a'",
		`{"a":-Infinit}`:          "unexpected 'I'",
		`{"a":1},`:                "',' follows the end",
		`{"a":1} x`:               "'x' follows the end",
		`2024-01-02 INFO {"a":1}`: "does not start with {",
		"\ufeff{}":                "byte order mark",
		`{"a":1,}`:                "a comma follows the object's last member, before the } at byte 8",
		`{"a":True}`:              "'T' at byte 6",
		strings.Repeat("[", 101):  "depth limit of 100",
	} {
		text := textOf([]byte(line), 0)
		if reason, _ := Explain([]byte(line), ^text.AfterRecord(text.Value(0, 0))); !strings.Contains(reason, want) {
			t.Errorf("%q: got %q, want %q in it", line, reason, want)
		}
	}
}
