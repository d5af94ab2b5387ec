//go:build engine

package parquet

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/athenaload/athenaload/internal/dev/columntest"
	"github.com/athenaload/athenaload/internal/dev/rig"
	"github.com/athenaload/athenaload/internal/write/datafile"
	"github.com/athenaload/athenaload/internal/write/encode/codec"
	"github.com/athenaload/athenaload/schema"
)

// printFiles prints, for each file, its schema as arrowFields does and its rows as columntest.Render does.
const printFiles = `
import struct, sys
import pyarrow as pa, pyarrow.parquet as pq
T = pa.types

def field(f):
    t = f.type
    if T.is_map(t): inner = "map<%s,%s>" % (field(t.key_field), field(t.item_field))
    elif T.is_list(t): inner = "array<%s>" % field(t.value_field)
    elif T.is_struct(t): inner = "struct<%s>" % ",".join(map(field, t))
    else: inner = str(t)
    return "%s#%d:%s:%s" % (f.name, int((f.metadata or {}).get(b"PARQUET:field_id", 0)), inner, str(f.nullable).lower())

def value(s):
    t = s.type
    if not s.is_valid: return "null"
    if T.is_map(t) or T.is_list(t): return "[%s]" % ",".join(map(value, s.values))
    if T.is_struct(t): return "{%s}" % ",".join(map(value, s.values()))
    if T.is_temporal(t): return str(s.value)
    v = s.as_py()
    if T.is_floating(t): return "NaN" if v != v else struct.pack(">d", v).hex()
    if T.is_decimal(t): return str(int(format(v, "f").replace(".", "")))
    if T.is_string(t): v = v.encode()
    return "x" + v.hex() if isinstance(v, bytes) else str(v).lower()

for path in sys.argv[1:]:
    table = pq.read_table(path)
    table.validate(full=True)
    print(",".join(map(field, table.schema)))
    for row in zip(*table.columns): print("{%s}" % ",".join(map(value, row)))
    print("end")
`

func arrowFields(fields []schema.Field, unit string, keyed bool) string {
	parts := make([]string, len(fields))
	for i, f := range fields {
		name := map[schema.Kind]string{
			schema.Boolean: "bool", schema.TinyInt: "int8", schema.SmallInt: "int16", schema.Int: "int32",
			schema.BigInt: "int64", schema.Float: "float", schema.Double: "double", schema.String: "string",
			schema.Char: "string", schema.Varchar: "string", schema.Binary: "binary", schema.Date: "date32[day]",
			schema.Decimal:   fmt.Sprintf("decimal128(%d, %d)", f.Type.Precision, f.Type.Scale),
			schema.Timestamp: "timestamp[" + unit + "]",
		}[f.Type.Kind]
		if f.Type.Nested() {
			name = fmt.Sprintf("%s<%s>", f.Type.Kind, arrowFields(f.Type.Fields, unit, f.Type.Kind == schema.Map))
		}
		parts[i] = fmt.Sprintf("%s#%d:%s:%t", f.Name, f.ID, name, !f.Required && (!keyed || i > 0))
	}
	return strings.Join(parts, ",")
}

func TestPyarrowReadsSchemasAndRows(t *testing.T) {
	var paths []string
	var wants [][]string
	for seed := range 60 {
		r := columntest.Rand(seed)
		options, unit, rows := datafile.Options{Fields: columntest.Fields(r, 4), Iceberg: seed%3 == 0}, "ms", 300
		switch {
		case seed < 4:
			options.Fields = columntest.EveryType()
		case seed < 8:
			options.Fields, rows = []schema.Field{{Name: "long", Type: schema.ArrayOf(schema.Type{Kind: schema.Binary})}}, 50000
		}
		if options.Iceberg {
			columntest.ForIceberg(r, options.Fields)
			unit = "us"
		}
		batches := columntest.Batches(r, options.Fields, rows, r.IntN(100), r.IntN(20))
		kind := []codec.Kind{codec.None, codec.Snappy, codec.Gzip, codec.Zstd}[seed%4]
		data, _ := writeFile(t, newEncoder(kind, options), 2, batches[:2], batches[2:])
		paths = append(paths, filepath.Join(t.TempDir(), "rows.parquet"))
		if err := os.WriteFile(paths[seed], data, 0o600); err != nil {
			t.Fatal(err)
		}
		wants = append(wants, append([]string{arrowFields(options.Fields, unit, false)},
			columntest.Render(options.Fields, batches, timeUnit(options))...))
	}
	files := strings.Split(rig.Python(t, printFiles, paths...)+"\n", "\nend\n")
	for seed, want := range wants {
		if diff := columntest.Diff(strings.Split(files[seed], "\n"), want); diff != "" {
			t.Errorf("seed %d, where row 0 is the schema: %s", seed, diff)
		}
	}
}
