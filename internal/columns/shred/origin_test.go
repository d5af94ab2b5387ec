package shred

import (
	"strings"
	"testing"

	"github.com/athenaload/athenaload/internal/columns/scalar"
	"github.com/athenaload/athenaload/schema"
)

// checkValues takes values that are each followed by what they become, or by "!" and why they are refused.
func checkValues(t *testing.T, options Options, pairs ...string) {
	t.Helper()
	for i := 0; i < len(pairs); i += 2 {
		rows, result := run(t, options, `{"v":`+pairs[i]+`}`)
		if reason, refused := strings.CutPrefix(pairs[i+1], "!"); refused {
			if len(result.Rejects) != 1 || !strings.Contains(result.Rejects[0].Reason, reason) {
				t.Errorf("%s as %s: got %v and %+v, want %q", pairs[i], options.Fields[0].Type, rows, result.Rejects, reason)
			}
		} else if got := strings.Join(rows, ""); got != `{"v":`+pairs[i+1]+`}` {
			t.Errorf("%s as %s: got %s and %+v, want %s", pairs[i], options.Fields[0].Type, got, result.Rejects, pairs[i+1])
		}
	}
}

func TestATypeThatNobodyDeclaredChangesNothing(t *testing.T) {
	const respelled, rounded = "!would not read back", "!would be rounded"
	// An epoch unit is meant for declared columns, so it must have no effect.
	times, err := scalar.NewTimeFormats([]string{"dd/MM/yyyy", "epoch-millis"})
	if err != nil {
		t.Fatal(err)
	}
	for typ, pairs := range map[string][]string{
		"boolean": {`"true"`, `true`, `"True"`, respelled},
		"bigint": {
			`"42"`, `42`, `"-7"`, `-7`, `"0"`, `0`, `3.0`, `3`, `1e2`, `100`,
			`"007"`, respelled, `"12E3"`, respelled, `"+1"`, respelled, `"-0"`, respelled, `"3.0"`, respelled, `"3."`, respelled,
		},
		"double": {
			`"1.5"`, `1.5`, `"42"`, `42.0`, `"42.0"`, `42.0`, `"NaN"`, `"NaN"`, `0.30000000000000004`, `0.30000000000000004`, `0.1000000000000000055511`, `0.1`,
			`1.000000000000000056e-01`, `0.1`, `9007199254740992.0`, `9.007199254740992E+15`, `"1.10"`, respelled, `".5"`, respelled, `"1e5"`, respelled, `"inf"`, respelled,
			`9007199254740993.0`, rounded, `12345678901234567.89`, rounded, `0.12345678901234567891`, rounded, `9007199254740993`, "!lose digits",
		},
		"float":         {`0.1`, `0.1`, `0.10000000149011612`, `0.1`, `0.123456789`, rounded},
		"decimal(38,2)": {`2.5`, `2.50`, `"2.5"`, `2.50`, `"2.50"`, `2.50`, `"2.500"`, respelled, `"02.5"`, respelled, `2.555`, "!lose digits"},
		"char(3)":       {`"a"`, `"a"`, `"a "`, respelled},
		"binary":        {`"AA=="`, `"AA=="`, `"AB"`, respelled},
		"date": {
			`"2024-01-02"`, `"2024-01-02"`, `"2024-01-02T00:00:00Z"`, `"2024-01-02"`,
			`"2024-01-01T19:00:00-05:00"`, "!time of day", `"2024-01-02 03:04:05"`, "!time of day", `"2024-25-01"`, "!not a known form",
			`"25/01/2024"`, `"2024-01-25"`, `"1 Jan 2024 19:00 -0500"`, "!time of day", `"0000-00-00"`, `null`,
		},
		"timestamp": {
			`"2024-01-02"`, `"2024-01-02 00:00:00"`, `"2024-01-02 03:04:05.678000"`, `"2024-01-02 03:04:05.678"`,
			`"2024-01-02 03:04:05.6789"`, "!finest digits", `"2024-01-02 03:04:05.0000001"`, "!finest digits", `1700000000`, "!not a known form",
		},
		"map<int,string>": {`{"1":2}`, `{"1":"2"}`, `{"01":2}`, respelled},
	} {
		fields, err := schema.Parse([]byte("v " + typ))
		if err != nil {
			t.Fatal(err)
		}
		checkValues(t, Options{Fields: fields, Times: times}, pairs...)
	}
}

func TestIcebergsOwnTypes(t *testing.T) {
	of := func(typ schema.Type) Options {
		return Options{Fields: []schema.Field{{Name: "v", Type: typ, Origin: schema.Declared}}}
	}
	checkValues(t, of(schema.Type{Kind: schema.BigInt, Variant: schema.TimeOfDay}),
		`"00:00:00"`, `"00:00:00"`, `"23:59:59.125"`, `"23:59:59.125"`, `""`, `null`,
		`5`, "!HH:mm:ss", `"24:00:00"`, "!HH:mm:ss", `"12:00"`, "!HH:mm:ss", `"12:00:00+01"`, "!HH:mm:ss", `"12:00:00Z"`, "!HH:mm:ss")
	checkValues(t, of(schema.Type{Kind: schema.Binary, Variant: schema.UUID}),
		`"F79C3E09-677c-4bbd-a479-3f349cb785e7"`, `"f79c3e09-677c-4bbd-a479-3f349cb785e7"`,
		`"f79c3e09677c4bbda4793f349cb785e7"`, "!fit uuid", `"f79c3e09-677c-4bbd-a479-3f349cb785eg"`, "!fit uuid")
	checkValues(t, of(schema.Type{Kind: schema.Binary, Variant: schema.Fixed, Length: 3}), `"AAH/"`, `"AAH/"`, `"AA=="`, "!fixed(3): it has 1 bytes")
	checkValues(t, of(schema.Type{Kind: schema.Timestamp, Variant: schema.TimestampTZ}), `"2024-01-02T03:04:05+01:00"`, `"2024-01-02 02:04:05"`)
}

func TestTimesThatORCReadersGetWrong(t *testing.T) {
	checkValues(t, Options{Fields: parse(t, "v timestamp"), ORC: true},
		`"1969-12-31 23:59:59.5"`, "!wrong by a second", `"1969-12-31 23:59:59"`, `"1969-12-31 23:59:59"`, `"1969-12-31 23:59:58.5"`, `"1969-12-31 23:59:58.5"`)
	for micros, want := range map[int64]bool{
		-1: true, -999_999: true, -1_999_999: true, -1_999_001: true, -1_000_000: false, -1_000_001: false, -1_999_000: false, 0: false, 1: false,
	} {
		if misreadInORC(micros) != want {
			t.Errorf("%d: want %t", micros, want)
		}
	}
}
