// Package jsontest makes seeded messy JSON for tests, and judges it with encoding/json.
package jsontest

import (
	"bytes"
	"encoding/json"
	"math/rand/v2"
	"strings"
	"unicode/utf8"

	"github.com/athenaload/athenaload/internal/columns/limit"
)

// Decode returns a document's value, with json.Number for numbers, and whether a load must
// accept its syntax. Unlike encoding/json, a load refuses invalid UTF-8 and limits the depth.
func Decode(document []byte) (value any, ok bool) {
	if !json.Valid(document) || !utf8.Valid(document) {
		return nil, false
	}
	decoder := json.NewDecoder(bytes.NewReader(document))
	decoder.UseNumber()
	return value, decoder.Decode(&value) == nil && depth(document) <= limit.Depth
}

func depth(document []byte) (deepest int) {
	decoder := json.NewDecoder(bytes.NewReader(document))
	decoder.UseNumber()
	for open := 0; ; deepest = max(deepest, open) {
		switch token, err := decoder.Token(); {
		case err != nil:
			return deepest
		case token == json.Delim('{') || token == json.Delim('['):
			open++
		case token == json.Delim('}') || token == json.Delim(']'):
			open--
		}
	}
}

// Families returns valid values that are not nested, grouped by the type that they suggest.
func Families() [][]string {
	return [][]string{
		{"true", "false"},
		{"0", "-1", "42", "12345678", "123456789012", "9007199254740992"},
		{"9007199254740993", "9223372036854775807", "-9223372036854775808", "7"},
		{"9223372036854775808", "-99999999999999999999999999999999999999", "100000000000000000000"},
		{"1.5", "-0.0", "3.0", "1e3", "2.5E-7", "0.1234567890123456789012", "123456789.123456789", "9007199254740993.0", "0.1000000000000000055511", "8"},
		{"1e400", "123456789012345678901234567890123456789"},
		{`"2024-02-29"`, `"1969-12-31"`, `"\u0032024-01-01"`},
		{`"2024-10-15T11:12:13Z"`, `"1969-12-31 23:59:58.5"`, `"2024-10-15T11:12:13.456+05:30"`},
		{
			`"x"`, `"42"`, `"true"`, `"caf\u00e9 語 😀"`, `"\ud83d\ude00\ud800"`, `"a\"b\\c\/\n\u0000"`, `"2023-02-29"`,
			`"2024-10-15T11:12:13.456789Z"`, `"` + strings.Repeat("long ", 30) + `"`, `"{[,:]}"`,
		},
	}
}

// Samples returns documents, valid and not, at the edges of JSON's grammar.
func Samples() []string {
	samples := []string{
		``, ` `, `null`, `nul`, `{}`, `[]`, `[1,]`, `{"a":1,}`, `{"a" : [ 1 , { } ] }`, "{\"a\":\r[1,\r\t2]}", `01`, `-`, `1.`, `1e`, `+1`,
		`"\x"`, `"\u12g4"`, "\"\xff\"", "\"\xed\xa0\x80\"", "\"\xc0\x80\"", "\"\ufffd\x7f\"", `"\udc00\ud800\u0041"`, `[}`, `{"a":1}{"a":2}`,
		`{"a":1,"a":{"b":1,"\u0062":[]}}`, `{"a":1,"A":"x"}`, `{"":{"":null}}`,
	}
	for _, family := range Families() {
		for _, value := range family {
			samples = append(samples, value, `{"a":`+value+`}`)
		}
	}
	return samples
}

// Record returns a valid object whose keys collide and repeat.
func Record(r *rand.Rand) string {
	return container(r, "{}", 3)
}

func container(r *rand.Rand, brackets string, depth int) string {
	keys := []string{"a", "b", "c", "A", `\u0061`, "a-b", "a_b", "", "é", "a key that is longer than sixteen bytes"}
	parts := make([]string, r.IntN(5))
	for i := range parts {
		if brackets == "{}" {
			parts[i] = `"` + Pick(r, keys...) + Pick(r, `":`, `":`, `": `, "\"\t:")
		}
		switch choice := r.IntN(10); {
		case choice < 3 && depth > 0:
			parts[i] += container(r, Pick(r, "{}", "{}", "[]"), depth-1)
		case choice == 3:
			parts[i] += Pick(r, "null", "null", `""`)
		default:
			parts[i] += Pick(r, Pick(r, Families()...)...)
		}
	}
	return brackets[:1] + strings.Join(parts, Pick(r, ",", ",", " , ")) + brackets[1:]
}

// Mutate returns the line with a byte or two changed, added or removed. It adds no new line.
func Mutate(r *rand.Rand, line string) string {
	const alphabet = "{}[]\":,\\ \t\r\x00\x1f\x80\xe9-+.eE019untf"
	for range 1 + r.IntN(2) {
		at, c := r.IntN(len(line)+1), r.IntN(len(alphabet))
		line = line[:at] + alphabet[c:c+r.IntN(2)] + line[min(len(line), at+r.IntN(2)):]
	}
	return line
}

// Pick returns one of the choices.
func Pick[T any](r *rand.Rand, choices ...T) T {
	return choices[r.IntN(len(choices))]
}
