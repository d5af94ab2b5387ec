//go:build engine

package acceptance

import (
	"encoding/base64"
	"encoding/json"
	"fmt"
	"math/big"
	"os"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/athenaload/athenaload/internal/dev/columntest"
	"github.com/athenaload/athenaload/internal/dev/rig"
	"github.com/athenaload/athenaload/schema"
)

var formats = []string{"parquet", "orc"}

// engineUser loads into MinIO, and registers tables through moto's Glue.
func engineUser(t *testing.T, r *rig.Rig) *user {
	aws := slices.DeleteFunc(os.Environ(), func(pair string) bool { return !strings.HasPrefix(pair, "AWS_") })
	return newUser(t, aws, func(table string) []string {
		return []string{"--database", r.Database, "--table", table, "--location", r.Location(table), "--register", "glue"}
	})
}

// inEachFormat runs a test for Parquet and ORC at once. They share a database, so name tables after the format.
func inEachFormat(t *testing.T, test func(t *testing.T, u *user, r *rig.Rig, format string)) {
	r := rig.New(t)
	for _, format := range formats {
		t.Run(format, func(t *testing.T) {
			t.Parallel()
			test(t, engineUser(t, r), r, format)
		})
	}
}

// expectAnswer checks a query's rows, each a JSON array, in any order.
func expectAnswer(t *testing.T, r *rig.Rig, sql string, want ...string) {
	t.Helper()
	got := r.Trino.Query(t, sql).Lines()
	slices.Sort(got)
	equalList(t, sql, got, slices.Sorted(slices.Values(want))...)
}

// expectRecords checks that a reader's rows are the records, in order. Both are JSON, one a line.
func expectRecords(t *testing.T, fields []schema.Field, got []string, records string) {
	t.Helper()
	exact := func(lines []string) []string {
		rows := make([]string, len(lines))
		for i, line := range lines {
			decoder := json.NewDecoder(strings.NewReader(line))
			decoder.UseNumber()
			var value any
			check(t, decoder.Decode(&value))
			rows[i] = render(t, schema.StructOf(fields...), value)
		}
		return rows
	}
	if diff := columntest.Diff(exact(got), exact(strings.Split(strings.TrimSpace(records), "\n"))); diff != "" {
		t.Errorf("%s\nin %s", diff, schema.Format(fields))
	}
}

// render prints a JSON value of a type in one exact form, however the input or a reader spelled it.
// A struct is an object or, as Trino has it, an array.
func render(t *testing.T, kind schema.Type, value any) string {
	t.Helper()
	if value == nil {
		return "null"
	}
	if !kind.Nested() {
		text, err := renderLeaf(kind, value)
		if err != nil {
			t.Fatalf("%v is no %s: %v", value, kind, err)
		}
		return text
	}
	var parts []string
	switch kind.Kind {
	case schema.Array:
		for _, element := range value.([]any) {
			parts = append(parts, render(t, kind.Fields[0].Type, element))
		}
		return columntest.List(parts...)
	case schema.Map:
		for key, element := range value.(row) {
			parts = append(parts, render(t, kind.Fields[0].Type, key)+":"+render(t, kind.Fields[1].Type, element))
		}
		slices.Sort(parts)
		return columntest.List(parts...)
	}
	values, positional := value.([]any)
	if !positional {
		for _, field := range kind.Fields {
			values = append(values, value.(row)[field.Name])
		}
	}
	if len(values) != len(kind.Fields) {
		t.Fatalf("%v is no %s", value, kind)
	}
	for i, field := range kind.Fields {
		parts = append(parts, field.Name+":"+render(t, field.Type, values[i]))
	}
	return columntest.Struct(parts...)
}

func renderLeaf(kind schema.Type, value any) (string, error) {
	text := fmt.Sprint(value)
	switch kind.Kind {
	case schema.Boolean, schema.Date:
		return text, nil
	case schema.String, schema.Varchar:
		return strconv.Quote(text), nil
	case schema.Char:
		return strconv.Quote(strings.TrimRight(text, " ")), nil
	case schema.Binary:
		content, err := base64.StdEncoding.DecodeString(text)
		return fmt.Sprintf("x%x", content), err
	case schema.Float:
		number, err := strconv.ParseFloat(text, 32)
		return fmt.Sprint(number), err
	case schema.Double:
		number, err := strconv.ParseFloat(text, 64)
		return fmt.Sprint(number), err
	case schema.Timestamp:
		moment, err := time.Parse(time.DateTime, strings.Replace(text, "T", " ", 1))
		return moment.Format(time.RFC3339Nano), err
	}
	number, ok := new(big.Rat).SetString(text)
	if !ok {
		return "", strconv.ErrSyntax
	}
	return number.RatString(), nil
}

func parseSchema(t *testing.T, text string) []schema.Field {
	t.Helper()
	fields, err := schema.Parse([]byte(text))
	check(t, err)
	return fields
}

const printRowsAsJSON = `
import base64, json, math, sys
import pyarrow as pa, pyarrow.orc, pyarrow.parquet

def plain(kind, value):
    if value is None:
        return None
    if pa.types.is_struct(kind):
        return [plain(field.type, value[field.name]) for field in kind]
    if pa.types.is_map(kind):
        return {str(plain(kind.key_type, k)): plain(kind.item_type, v) for k, v in value}
    if pa.types.is_list(kind):
        return [plain(kind.value_type, element) for element in value]
    if isinstance(value, bytes):
        return base64.b64encode(value).decode()
    return json.dumps(value) if isinstance(value, (bool, float)) else str(value)

for path in sys.argv[1:]:
    file = pa.orc.ORCFile(path) if path.endswith(".orc") else pa.parquet.ParquetFile(path)
    table = file.read()
    table.validate(full=True)
    print(json.dumps([json.dumps(plain(pa.struct(table.schema), row)) for row in table.to_pylist()]))
`

// readWithPyarrow gives each file's rows as JSON.
func readWithPyarrow(t *testing.T, files ...string) (rows [][]string) {
	t.Helper()
	for line := range strings.Lines(rig.Python(t, printRowsAsJSON, files...)) {
		rows = append(rows, decode[[]string](t, line))
	}
	return rows
}
