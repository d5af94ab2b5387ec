//go:build engine

package orc

import (
	"bytes"
	"encoding/json"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/athenaload/athenaload/internal/columns/column"
	"github.com/athenaload/athenaload/internal/dev/columntest"
	"github.com/athenaload/athenaload/internal/dev/rig"
	"github.com/athenaload/athenaload/internal/write/datafile"
	"github.com/athenaload/athenaload/internal/write/encode/codec"
	"github.com/athenaload/athenaload/schema"
)

// mapTimestamps replaces each timestamp of the batches.
func mapTimestamps(fields []schema.Field, batches []*column.Batch, change func(micros int64) int64) {
	var visit func([]schema.Field, []column.Vector)
	visit = func(fields []schema.Field, vectors []column.Vector) {
		for i, f := range fields {
			visit(f.Type.Fields, vectors[i].Children)
			if f.Type.Kind == schema.Timestamp {
				for j, micros := range vectors[i].Words {
					vectors[i].Words[j] = change(micros)
				}
			}
		}
	}
	for _, b := range batches {
		visit(fields, b.Columns)
	}
}

func TestPyarrowReadsEveryTypeAndCodec(t *testing.T) {
	dir, want := t.TempDir(), map[string][]string{}
	var paths []string
	for seed := range 60 {
		r := columntest.Rand(seed)
		options := datafile.Options{Fields: columntest.Fields(r, 3), Iceberg: seed%2 == 0}
		if seed < 10 {
			options.Fields = columntest.EveryType()
		}
		if options.Iceberg {
			columntest.ForIceberg(r, options.Fields)
		}
		e := newEncoder(t, everyCodec[seed%len(everyCodec)], options)
		if seed%3 > 0 {
			e.chunkSize, e.rowGroupRows = 1024, 203
		}
		batches := columntest.Batches(r, options.Fields, 700, 1, r.IntN(900), 300)
		if seed == 10 || seed == 11 {
			options.Fields = []schema.Field{field("t", schema.Timestamp)}
			e = newEncoder(t, codec.None, options)
			batches = slices.Concat(wordBatch(options.Fields, awkwardTimestamps...), wordBatch(options.Fields),
				wordBatch(options.Fields), wordBatch(options.Fields, awkwardTimestamps...))
		}
		// pyarrow counts nanoseconds, which reach only 292 years from 1970.
		mapTimestamps(options.Fields, batches, func(micros int64) int64 { return micros % 9e15 })
		stripes := [][]*column.Batch{batches[:3], batches[3:]}
		if seed >= 55 {
			stripes, batches = nil, nil
		}
		var out bytes.Buffer
		writeStripes(t, e, &out, 2, stripes...)
		path := filepath.Join(dir, fmt.Sprintf("%d-%s.orc", seed, e.codec.Kind()))
		must(0, os.WriteFile(path, out.Bytes(), 0o600))
		mapTimestamps(options.Fields, batches, func(micros int64) int64 { return asRead(micros, options.Iceberg) })
		paths, want[path] = append(paths, path), columntest.Render(options.Fields, batches, time.Microsecond)
	}
	rig.Python(t, string(must(os.ReadFile("testdata/render.py"))), paths...)
	for _, path := range paths {
		if diff := columntest.Diff(strings.Fields(string(must(os.ReadFile(path+".rows")))), want[path]); diff != "" {
			t.Errorf("%s: %s", filepath.Base(path), diff)
		}
	}
}

func trinoType(t schema.Type) string {
	var parts []string
	for _, f := range t.Fields {
		parts = append(parts, trinoType(f.Type))
		if t.Kind == schema.Struct {
			parts[len(parts)-1] = f.Name + " " + parts[len(parts)-1]
		}
	}
	names := map[schema.Kind]string{
		schema.Float: "real", schema.String: "varchar", schema.Binary: "varbinary",
		schema.Struct: "row", schema.Array: "array", schema.Map: "map",
	}
	if t.Nested() {
		return names[t.Kind] + "(" + strings.Join(parts, ", ") + ")"
	} else if name, ok := names[t.Kind]; ok {
		return name
	}
	return t.String()
}

// trinoRender returns SQL that prints a value as columntest.Render does.
func trinoRender(value string, t schema.Type) string {
	var sql string
	switch t.Kind {
	case schema.Struct:
		var parts []string
		for _, f := range t.Fields {
			parts = append(parts, trinoRender(value+"."+f.Name, f.Type))
		}
		sql = "IF(# IS NOT NULL, '{' || array_join(ARRAY[" + strings.Join(parts, ", ") + "], ',') || '}')"
	case schema.Array:
		sql = "'[' || array_join(transform(#, e -> " + trinoRender("e", t.Fields[0].Type) + "), ',') || ']'"
	case schema.Map:
		entry := "'{' || " + trinoRender("e[1]", t.Fields[0].Type) + " || ',' || " + trinoRender("e[2]", t.Fields[1].Type) + " || '}'"
		sql = "'[' || array_join(transform(map_entries(#), e -> " + entry + "), ',') || ']'"
	case schema.Float, schema.Double:
		sql = "IF(is_nan(#), 'NaN', lower(to_hex(to_ieee754_64(#))))"
	case schema.Decimal:
		sql = "CAST(CAST(replace(CAST(# AS varchar), '.') AS decimal(38)) AS varchar)"
	case schema.String, schema.Varchar, schema.Char:
		sql = "'x' || lower(to_hex(to_utf8(rtrim(CAST(# AS varchar), ' '))))"
	case schema.Binary:
		sql = "'x' || lower(to_hex(#))"
	case schema.Date:
		sql = "CAST(date_diff('day', DATE '1970-01-01', #) AS varchar)"
	case schema.Timestamp:
		sql = "CAST(date_diff('millisecond', TIMESTAMP '1970-01-01 00:00:00.000', #) AS varchar)"
	default:
		sql = "CAST(# AS varchar)"
	}
	return "coalesce(" + strings.ReplaceAll(sql, "#", value) + ", 'null')"
}

// trinoTable stores the stripes as a table, with each row's number in a first
// column, n. It returns SQL that prints a row, and what that should give.
func trinoTable(t *testing.T, r *rig.Rig, name string, kind codec.Kind, fields []schema.Field, stripes ...[]*column.Batch) (render string, want []string) {
	t.Helper()
	fields = append([]schema.Field{field("n", schema.BigInt)}, fields...)
	batches, rows := slices.Concat(stripes...), int64(0)
	for _, b := range batches {
		var numbers column.Vector
		for slot := range b.Rows {
			putWord(&numbers, slot, rows)
			rows++
		}
		b.Columns = append([]column.Vector{numbers}, b.Columns...)
	}
	e := newEncoder(t, kind, datafile.Options{Fields: fields})
	e.chunkSize, e.rowGroupRows = 4096, 203
	var out bytes.Buffer
	writeStripes(t, e, &out, 2, stripes...)
	r.Put(t, name+"/data.orc", out.Bytes())

	var columns, parts []string
	for _, f := range fields {
		columns, parts = append(columns, f.Name+" "+trinoType(f.Type)), append(parts, trinoRender(f.Name, f.Type))
	}
	r.Trino.Query(t, fmt.Sprintf("CREATE TABLE %s (%s) WITH (format = 'ORC', external_location = '%s')",
		name, strings.Join(columns, ", "), r.Location(name)))
	mapTimestamps(fields, batches, func(micros int64) int64 { return asRead(micros, false) })
	return "'{' || array_join(ARRAY[" + strings.Join(parts, ", ") + "], ',') || '}'", columntest.Render(fields, batches, time.Millisecond)
}

func trinoStrings(t *testing.T, r *rig.Rig, sql string) (texts []string) {
	t.Helper()
	for _, row := range r.Trino.Query(t, sql).Rows {
		var text string
		must(0, json.Unmarshal(row[0], &text))
		texts = append(texts, text)
	}
	return texts
}

// Trino reads no ORC with LZO.
var trinoCodecs = []codec.Kind{codec.None, codec.Snappy, codec.Zlib, codec.Zstd}

func TestTrinoReadsEveryTypeWithAndWithoutSeeks(t *testing.T) {
	r := rig.New(t)
	for seed, kind := range trinoCodecs {
		random, fields := columntest.Rand(seed), columntest.EveryType()
		name := "every_" + string(kind)
		render, want := trinoTable(t, r, name, kind, fields,
			columntest.Batches(random, fields, 700, 1, 500), columntest.Batches(random, fields, 900), columntest.Batches(random, fields, 406))
		if diff := columntest.Diff(trinoStrings(t, r, "SELECT "+render+" FROM "+name+" ORDER BY n"), want); diff != "" {
			t.Errorf("%s: %s", kind, diff)
		}
		var numbers, some []string
		for n := 300; n < len(want); n += 421 {
			numbers, some = append(numbers, fmt.Sprint(n)), append(some, want[n])
		}
		sql := fmt.Sprintf("SELECT %s FROM %s WHERE n IN (%s) ORDER BY n", render, name, strings.Join(numbers, ", "))
		if diff := columntest.Diff(trinoStrings(t, r, sql), some); diff != "" {
			t.Errorf("%s, with a filter: %s", kind, diff)
		}
	}
}

// Wrong statistics show only under a filter, and first for the extremes of a row group.
func TestTrinoFiltersAgreeWithFullScans(t *testing.T) {
	r := rig.New(t)
	random, fields := columntest.Rand(7), columntest.EveryType()[:len(columntest.Leaves())]
	trinoTable(t, r, "leaves", codec.Snappy, fields, columntest.Batches(random, fields, 609), columntest.Batches(random, fields, 406),
		columntest.Batches(random, fields, 203), columntest.Batches(random, fields, 300, 100))
	for _, f := range fields {
		filters := []string{"# IS NULL", "# IS NOT NULL"}
		if f.Type.Kind != schema.Binary {
			extremes := trinoStrings(t, r, strings.ReplaceAll(`SELECT DISTINCT to_hex(to_utf8(CAST(v AS varchar)))
				FROM (SELECT min(#) low, max(#) high FROM leaves GROUP BY n / 203), UNNEST(ARRAY[low, high]) u(v)
				WHERE v IS NOT NULL ORDER BY 1`, "#", f.Name))
			for i := range extremes {
				extremes[i] = fmt.Sprintf("CAST(from_utf8(X'%s') AS %s)", extremes[i], trinoType(f.Type))
			}
			middle := extremes[len(extremes)/2]
			filters = append(filters, "# = "+extremes[0], "# = "+extremes[len(extremes)-1], "# >= "+middle, "# <= "+middle, "# <> "+middle)
		}
		var scans, filtered []string
		for _, filter := range filters {
			filter = strings.ReplaceAll(filter, "#", f.Name)
			scans = append(scans, "sum(IF("+filter+", n + 1, 0))")
			filtered = append(filtered, "(SELECT coalesce(sum(n + 1), 0) FROM leaves WHERE "+filter+")")
		}
		want := r.Trino.Query(t, "SELECT "+strings.Join(scans, ", ")+" FROM leaves").Lines()
		if got := r.Trino.Query(t, "SELECT "+strings.Join(filtered, ", ")).Lines(); !slices.Equal(got, want) {
			t.Errorf("%s: filters %q gave %v, and a full scan %v", f.Name, filters, got, want)
		}
	}
}

func TestTrinoFindsAwkwardValues(t *testing.T) {
	r := rig.New(t)
	stamps := []schema.Field{field("v", schema.Timestamp)}
	var stripes [][]*column.Batch
	for _, micros := range awkwardTimestamps {
		stripes = append(stripes, wordBatch(stamps, micros))
	}
	render, want := trinoTable(t, r, "stamps", codec.None, stamps, stripes...)
	if diff := columntest.Diff(trinoStrings(t, r, "SELECT "+render+" FROM stamps ORDER BY n"), want); diff != "" {
		t.Error(diff)
	}
	// As a char, "a\t" sorts before "a", which stands for "a ".
	chars := []schema.Field{{Name: "v", Type: schema.Type{Kind: schema.Char, Length: 3}}}
	trinoTable(t, r, "chars", codec.None, chars, textBatch(chars, 2, func(row int) string { return []string{"a", "a\t"}[row] }))
	doubles, nan, one := []schema.Field{field("v", schema.Double)}, int64(math.Float64bits(math.NaN())), int64(math.Float64bits(1))
	trinoTable(t, r, "doubles", codec.None, doubles, wordBatch(doubles, nan, one), wordBatch(doubles, nan), wordBatch(doubles, math.MinInt64))

	for from, want := range map[string]int{
		"stamps WHERE v = TIMESTAMP '1969-12-31 23:59:58.500'": 1,
		"stamps WHERE v = TIMESTAMP '1970-01-01 00:00:00.500'": 1, // written a second earlier
		"stamps WHERE v = TIMESTAMP '0001-01-01 00:00:00.000'": 2,
		"chars WHERE v = CAST('a' AS char(3))":                 1,
		"chars WHERE v = CAST('a\t' AS char(3))":               1,
		"chars WHERE v < CAST('a' AS char(3))":                 1,
		"doubles WHERE v = 1":                                  1,
		"doubles WHERE v = 0":                                  1,
		"doubles WHERE v <> 1":                                 3,
		"doubles WHERE v IS NOT NULL":                          4,
		"doubles WHERE is_nan(v)":                              2,
	} {
		if got := rig.Value[int](t, r.Trino, "SELECT count(*) FROM "+from); got != want {
			t.Errorf("%s: %d rows, want %d", from, got, want)
		}
	}
}
