package shape

import (
	"fmt"
	"slices"
	"strings"
	"testing"
)

var debezium = Options{Source: Debezium}

// typedEvent is an insert of one column, v, with its schema.
func typedEvent(columnSchema, value string) string {
	return `{"schema":{"type":"struct","fields":[{"field":"after","type":"struct","fields":[{"field":"v",` + columnSchema + `}]}]},` +
		`"payload":{"op":"c","after":{"v":` + value + `}}}`
}

// debeziumCases join those of the other sources, and so are damaged and shaped twice too.
func debeziumCases() []shapeCase {
	const source = `"source":{"db":"shop","schema":"public","table":"parts","lsn":30,"ts_ms":1500}`
	const columns = `"_position":"lsn:0000000000000000030:1","_changed_at":"1970-01-01T00:00:01.5Z","_table":"shop.public.parts"}`
	const two = `{"op":"c","after":{},"source":{"table":"a"}}{"op":"c","after":{},"source":{"table":"b"}}`
	const a, b = `{"_op":"c","_position":"-","_table":"a"}`, `{"_op":"c","_position":"-","_table":"b"}`
	all := []shapeCase{
		{debezium, `{"before":{"id":1,"a":1},"after":{"id":1,"a":2},"op":"u",` + source + `}`, `{"id":1,"a":2,"_op":"u",` + columns},
		{debezium, `{"payload":{"before":{"id":1,"a":"` + unavailable + `"},"after":null,"op":"d",` + source + `}}`, `{"id":1,"a":null,"_op":"d",` + columns},
		{debezium, "null\n" + `{"schema":null,"payload":null}`, `-|-`},
		{debezium, `{"op":"t"}{"op":"m"}{"id":1}{"payload":7}{"op":"d","before":null}{"op":"c","after":"{}"}{"op":"c","after":{"_OP":1}}{"schema":1,"payload":{}}`,
			`!is a truncate|!is no Debezium|!is no Debezium|!is no Debezium|!has no object in before|!has no object in after|!has a column _OP|!has a schema`},
		{debezium, two, a + `|!is of a second table`},
		{Options{Source: Debezium, SourceTable: "b"}, two, `!is of a second table|` + b},
		{Options{Source: Debezium, JQ: `select(._table == "b")`}, two, `-|` + b},
		{Options{Source: Debezium, JQ: `{id, _position}`}, `{"op":"d","before":{"id":1}}`, `!has lost its _op`},
		{Options{Source: Debezium, History: true}, `{"op":"c","after":{}}`, `!has no position`},
		{Options{Source: Debezium, Drop: []string{"body"}}, `{"op":"u","after":{"Body":"` + unavailable + `"}}`, `{"_op":"u","_position":"-"}`},
		{Options{Source: Debezium, JQ: `.v |= length`}, `{"op":"u","after":{"v":"` + unavailable + `"}}`, `!has Debezium's placeholder`},
		{debezium, typedEvent(`"name":"io.debezium.time.Date"`, `"x"`) + typedEvent(`"name":"org.apache.kafka.connect.data.Decimal"`, `"AQ=="`), `!has a date|!has a decimal`},
	}
	for _, form := range []string{
		`"__debezium_unavailable_value"`, `"X19kZWJleml1bV91bmF2YWlsYWJsZV92YWx1ZQ=="`, `[ "__debezium_unavailable_value" ]`,
		`[95,95,100,101,98,101,122,105,117,109,95,117,110,97,118,97,105,108,97,98,108,101,95,118,97,108,117,101]`,
		`"{\"__debezium_unavailable_value\":\"__debezium_unavailable_value\"}"`,
	} {
		all = append(all, shapeCase{debezium, typedEvent(`"type":"bytes"`, form), `!has Debezium's placeholder`})
	}
	const decimal = `"name":"org.apache.kafka.connect.data.Decimal","parameters":{"scale":`
	for _, v := range [][3]string{
		{decimal + `"2"}`, `"BOI="`, `12.50`}, {decimal + `"3"}`, `"/w=="`, `-0.001`}, {decimal + `"0"}`, `"AIA="`, `128`},
		{decimal + `"-2"}`, `"gA=="`, `-12800`}, {decimal + `"-2"}`, `"AA=="`, `0`}, {decimal + `"2"}`, `1.25`, `1.25`}, {decimal + `"2"}`, `null`, `null`},
		{`"name":"io.debezium.data.VariableScaleDecimal"`, `{"scale":1,"value":"AQAAAAAAAAAA"}`, `1844674407370955161.6`},
		{`"name":"io.debezium.time.Date"`, `-1`, `"1969-12-31"`},
		{`"name":"io.debezium.time.IsoDate"`, `"2024-11-03Z"`, `"2024-11-03"`},
		{`"name":"io.debezium.time.Timestamp"`, `1529507596945`, `"2018-06-20T15:13:16.945Z"`},
		{`"name":"io.debezium.time.MicroTimestamp"`, `-1`, `"1969-12-31T23:59:59.999999Z"`},
		{`"name":"io.debezium.time.MicroTimestamp"`, `9223372036825200000`, `"infinity"`},
		{`"name":"io.debezium.time.NanoTimestamp"`, `1000000001`, `"1970-01-01T00:00:01.000000001Z"`},
		{`"name":"io.debezium.time.ZonedTimestamp"`, `"2024-11-03T01:02:03Z"`, `"2024-11-03T01:02:03Z"`},
		{`"name":"io.debezium.time.Time"`, `36000000`, `"10:00:00"`},
		{`"name":"io.debezium.time.MicroTime"`, `-3020399500000`, `"-838:59:59.5"`},
		{`"type":"array","items":{"name":"org.apache.kafka.connect.data.Date"}`, `[1,null]`, `["1970-01-02",null]`},
		{`"type":"struct","fields":[{"field":"x","type":"double"}]`, `{"x":"NaN"}`, `{"x":NaN}`},
		{`"type":"string"`, `"2024-11-03"`, `"\u0032024-11-03"`},
	} {
		all = append(all, shapeCase{debezium, typedEvent(v[0], v[1]), `{"v":` + v[2] + `,"_op":"c","_position":"-"}`})
	}
	return all
}

func TestPositionsSortAsTheEventsHappened(t *testing.T) {
	for name, events := range map[string][]string{
		"postgresql": {`r "lsn":null,"ts_ms":9`, `c "lsn":9,"ts_ms":8`, `r "lsn":10`, `u "lsn":10`, `d "lsn":9223372036854775807`},
		"mysql": {
			`r "file":"","pos":0,"ts_ms":9`, `r "file":"b.999999","pos":4,"row":0`, `c "file":"b.999999","pos":4,"row":0`, `u "file":"b.999999","pos":4,"row":9`,
			`u "file":"b.999999","pos":4,"row":10`, `u "file":"b.999999","pos":10,"row":0`, `d "file":"b.1000000","pos":4,"row":0`,
		},
		"other": {`r "ts_ms":9`, `c "ts_ms":9`, `u "ts_ms":9,"ts_us":9001`, `u "ts_ms":9,"ts_us":9001,"ts_ns":9001001`, `d "ts_ms":10`},
	} {
		var positions []string
		for _, e := range events {
			op, source, _ := strings.Cut(e, " ")
			row := shaped(t, newShaper(t, debezium), chunkOf(fmt.Sprintf(`{"op":%q,"before":{},"after":{},"source":{%s}}`, op, source)))[0]
			_, position, _ := strings.Cut(row, `"_position":"`)
			position, _, _ = strings.Cut(position, `"`)
			positions = append(positions, position)
		}
		if !slices.IsSorted(positions) || len(slices.Compact(slices.Clone(positions))) != len(events) {
			t.Errorf("%s: %q do not rise", name, positions)
		}
	}
}
