//go:build engine

package parquet

import (
	"bytes"
	"cmp"
	"encoding/base64"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"math/big"
	"slices"
	"strconv"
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

func trinoType(t schema.Type) string {
	switch t.Kind {
	case schema.Struct:
		return "row(" + trinoColumns(t.Fields) + ")"
	case schema.Array:
		return "array(" + trinoType(t.Fields[0].Type) + ")"
	case schema.Map:
		return "map(" + trinoType(t.Fields[0].Type) + "," + trinoType(t.Fields[1].Type) + ")"
	default:
		return strings.NewReplacer("float", "real", "string", "varchar", "binary", "varbinary").Replace(t.String())
	}
}

func trinoColumns(fields []schema.Field) string {
	parts := make([]string, len(fields))
	for i, f := range fields {
		parts[i] = f.Name + " " + trinoType(f.Type)
	}
	return strings.Join(parts, ",")
}

// createTable stores the groups as the one file of a new table, and returns the table's name.
func createTable(t *testing.T, r *rig.Rig, kind codec.Kind, fields []schema.Field, groups ...[]*column.Batch) string {
	t.Helper()
	data, _ := writeFile(t, newEncoder(kind, datafile.Options{Fields: fields}), 2, groups...)
	return tableOfFile(t, r, string(kind), fields, data)
}

func tableOfFile(t *testing.T, r *rig.Rig, name string, fields []schema.Field, data []byte) string {
	t.Helper()
	r.Put(t, name+"/rows.parquet", data)
	table := fmt.Sprintf(`hive.%s."%s"`, r.Database, name)
	r.Trino.Query(t, fmt.Sprintf("CREATE TABLE %s (%s) WITH (format = 'PARQUET', external_location = '%s')",
		table, trinoColumns(fields), r.Location(name)))
	return table
}

// renderTrino prints the next value of an answer as columntest.Render does.
func renderTrino(d *json.Decoder, t schema.Type) string {
	token := must(d.Token())
	if token == nil {
		return columntest.Null
	}
	if !t.Nested() {
		return renderTrinoLeaf(fmt.Sprint(token), t.Kind)
	}
	var parts []string
	for d.More() {
		switch t.Kind {
		case schema.Struct:
			parts = append(parts, renderTrino(d, t.Fields[len(parts)].Type))
		case schema.Map:
			parts = append(parts, columntest.Struct(renderTrino(d, t.Fields[0].Type), renderTrino(d, t.Fields[1].Type)))
		default:
			parts = append(parts, renderTrino(d, t.Fields[0].Type))
		}
	}
	if must(d.Token()); t.Kind == schema.Struct {
		return columntest.Struct(parts...)
	}
	if t.Kind == schema.Map {
		// Trino sends entries in an order of its own. Random maps have rising numbers for keys.
		slices.SortFunc(parts, func(a, b string) int { return cmp.Compare(keyNumber(a), keyNumber(b)) })
	}
	return columntest.List(parts...)
}

func keyNumber(entry string) int {
	key := entry[1:strings.IndexByte(entry, ',')]
	if digits, isText := strings.CutPrefix(key, "x"); isText {
		key = string(must(hex.DecodeString(digits)))
	}
	return must(strconv.Atoi(key))
}

func renderTrinoLeaf(text string, kind schema.Kind) string {
	switch kind {
	case schema.Float:
		return columntest.Float(must(strconv.ParseFloat(text, 32)))
	case schema.Double:
		return columntest.Float(must(strconv.ParseFloat(text, 64)))
	case schema.Decimal:
		unscaled, _ := new(big.Int).SetString(strings.Replace(text, ".", "", 1), 10)
		return unscaled.String()
	case schema.String, schema.Varchar, schema.Char:
		return columntest.Text([]byte(strings.TrimRight(text, " ")))
	case schema.Binary:
		return columntest.Text(must(base64.StdEncoding.DecodeString(text)))
	case schema.Date:
		return fmt.Sprint(must(time.Parse(time.DateOnly, text)).Unix() / 86400)
	case schema.Timestamp:
		return fmt.Sprint(must(time.Parse(time.DateTime, text)).UnixMilli())
	default:
		return text
	}
}

func checkTrinoRows(t *testing.T, r *rig.Rig, kind codec.Kind, fields []schema.Field, groups ...[]*column.Batch) {
	t.Helper()
	checkTrinoTable(t, r, createTable(t, r, kind, fields, groups...), fields, slices.Concat(groups...))
}

func checkTrinoTable(t *testing.T, r *rig.Rig, table string, fields []schema.Field, batches []*column.Batch) {
	t.Helper()
	var got []string
	for _, row := range r.Trino.Query(t, "SELECT * FROM "+table).Rows {
		d := json.NewDecoder(bytes.NewReader(must(json.Marshal(row))))
		d.UseNumber()
		got = append(got, renderTrino(d, schema.StructOf(fields...)))
	}
	want := columntest.Render(fields, batches, time.Millisecond)
	slices.Sort(got)
	slices.Sort(want)
	if diff := columntest.Diff(got, want); diff != "" {
		t.Errorf("%s: %s", table, diff)
	}
}

func TestTrinoReadsEveryTypeAndCodec(t *testing.T) {
	r, fields := rig.New(t), columntest.EveryType()
	for seed, kind := range []codec.Kind{codec.None, codec.Snappy, codec.Gzip, codec.Zstd, codec.LZO} {
		b := columntest.Batches(columntest.Rand(seed), fields, 200, 100, 5)
		checkTrinoRows(t, r, kind, fields, b[:2], b[2:])
	}
}

func TestTrinoReadsGrownFiles(t *testing.T) {
	r := rig.New(t)
	for seed, kind := range []codec.Kind{codec.None, codec.Snappy, codec.Gzip, codec.Zstd, codec.LZO} {
		fields := columntest.EveryType()
		data, _, batches := grownFile(t, columntest.Rand(seed), kind, datafile.Options{Fields: fields})
		checkTrinoTable(t, r, tableOfFile(t, r, string(kind), fields, data), fields, batches)
	}
}

func TestTrinoReadsChunksOfManyPages(t *testing.T) {
	r, random := rig.New(t), columntest.Rand(1)
	// The dictionary holds for one page, and the rest is noise, which snappy stores as it is.
	batches := textBatch(2*pageValues+9000, func(row int) string {
		if row < pageValues {
			return fmt.Sprint(row % 7)
		}
		return fmt.Sprintf("%x%x%x", random.Uint64(), random.Uint64(), random.Uint64())
	})
	for _, kind := range []codec.Kind{codec.Snappy, codec.LZO} {
		checkTrinoRows(t, r, kind, textColumn().Fields, batches)
	}
}

func trinoLiteral(t schema.Type, value json.RawMessage) string {
	text := string(value)
	_ = json.Unmarshal(value, &text) // A number or a boolean stays as it is.
	switch {
	case t.Kind == schema.Binary:
		return "from_base64('" + text + "')"
	case t.Textual():
		return fmt.Sprintf("CAST(from_utf8(X'%x') AS %s)", text, trinoType(t))
	}
	return fmt.Sprintf("CAST('%s' AS %s)", text, trinoType(t))
}

// A WHERE clause skips row groups by their statistics and dictionaries, and count_if does not.
func TestTrinoFiltersMatchFullScans(t *testing.T) {
	r, fields := rig.New(t), columntest.EveryType()[:len(columntest.Leaves())]
	var groups [][]*column.Batch
	for seed := range 12 {
		groups = append(groups, columntest.Batches(columntest.Rand(seed), fields, 1+seed*seed*2))
	}
	table := createTable(t, r, codec.Snappy, fields, groups...)
	for _, f := range fields {
		conditions := []string{f.Name + " IS NULL"}
		for i, value := range r.Trino.Query(t, fmt.Sprintf("SELECT min(%[1]s), max(%[1]s), min_by(%[1]s, checksum) FROM "+
			"(SELECT %[1]s, checksum(%[1]s) AS checksum FROM %[2]s WHERE %[1]s IS NOT NULL GROUP BY 1)", f.Name, table)).Rows[0] {
			for _, operator := range [][]string{{"="}, {"="}, {"=", "<", ">", "<>"}}[i] {
				conditions = append(conditions, f.Name+operator+trinoLiteral(f.Type, value))
			}
		}
		filtered := "SELECT (SELECT count(*) FROM " + table + " WHERE " + strings.Join(conditions, "), (SELECT count(*) FROM "+table+" WHERE ") + ")"
		scanned := "SELECT count_if(" + strings.Join(conditions, "), count_if(") + ") FROM " + table
		if got, want := r.Trino.Query(t, filtered).Lines(), r.Trino.Query(t, scanned).Lines(); !slices.Equal(got, want) {
			t.Errorf("%q: filters count %s, and a full scan %s", conditions, got, want)
		}
	}
}
