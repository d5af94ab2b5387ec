package acceptance

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"math/big"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/parquet-go/parquet-go"
)

// row holds values as encoding/json would: numbers are float64, and dates, timestamps and decimals are text.
type row = map[string]any

// storedTable is what a reader finds in a table's files.
type storedTable struct {
	files []string
	rows  []row
	// columns has each "name type" that some file stores.
	columns map[string]bool
}

func (u *user) read(table string) storedTable {
	u.t.Helper()
	return readTable(u.t, withoutRecords(filesBelow(u.t, u.path(table))), func(name string) []byte {
		content, err := os.ReadFile(filepath.Join(u.path(table), name))
		check(u.t, err)
		return content
	})
}

func readTable(t *testing.T, files []string, content func(name string) []byte) storedTable {
	t.Helper()
	table := storedTable{files: files, columns: map[string]bool{}}
	for _, name := range files {
		data := content(name)
		file, err := parquet.OpenFile(bytes.NewReader(data), int64(len(data)))
		if err != nil {
			t.Fatalf("%s: %v", name, err)
		}
		partition := partitionOf(t, name)
		for _, field := range file.Schema().Fields() {
			if _, found := partition[field.Name()]; found {
				t.Errorf("%s stores its partition key %s", name, field.Name())
			}
			table.columns[field.Name()+" "+hiveType(field)] = true
		}
		for _, values := range readRows(t, file) {
			for key, value := range partition {
				values[key] = value
			}
			table.rows = append(table.rows, values)
		}
	}
	return table
}

func partitionOf(t *testing.T, file string) row {
	t.Helper()
	partition := row{}
	folders := strings.Split(file, "/")
	for _, folder := range folders[:len(folders)-1] {
		key, escaped, _ := strings.Cut(folder, "=")
		value, err := url.PathUnescape(escaped)
		check(t, err)
		if partition[key] = value; value == "__HIVE_DEFAULT_PARTITION__" {
			partition[key] = nil
		}
	}
	return partition
}

func readRows(t *testing.T, file *parquet.File) []row {
	t.Helper()
	reader := parquet.NewReader(file)
	defer reader.Close()
	var rows []row
	for buffer := make([]parquet.Row, 256); ; {
		n, err := reader.ReadRows(buffer)
		for _, flat := range buffer[:n] {
			var leaves [][]parquet.Value
			flat.Range(func(_ int, values []parquet.Value) bool {
				leaves = append(leaves, values)
				return true
			})
			rows = append(rows, assembleFields(file.Schema(), leaves, 0, 0))
		}
		if errors.Is(err, io.EOF) {
			return rows
		}
		check(t, err)
	}
}

// assemble rebuilds one value from the levels of its leaves. The library's own
// assembly goes through Go types, which do not keep null and empty apart.
func assemble(node parquet.Node, leaves [][]parquet.Value, defined, repeated int) any {
	if node.Optional() {
		if defined++; leaves[0][0].DefinitionLevel() < defined {
			return nil
		}
	}
	if node.Leaf() {
		return plainValue(hiveType(node), leaves[0][0])
	}
	if !isCollection(node) {
		return assembleFields(node, leaves, defined, repeated)
	}
	list, entries := []any{}, row{}
	if leaves[0][0].DefinitionLevel() > defined {
		for rest := slices.Clone(leaves); len(rest[0]) > 0; {
			item := assembleFields(node.Fields()[0], cutItem(rest, repeated+1), defined+1, repeated+1)
			list, entries[fmt.Sprint(item["key"])] = append(list, item["element"]), item["value"]
		}
	}
	if node.Type().String() == "MAP" {
		return entries
	}
	return list
}

func assembleFields(node parquet.Node, leaves [][]parquet.Value, defined, repeated int) row {
	fields := row{}
	for _, field := range node.Fields() {
		n := countLeaves(field)
		fields[field.Name()], leaves = assemble(field, leaves[:n], defined, repeated), leaves[n:]
	}
	return fields
}

// cutItem takes a collection's first item off each leaf.
func cutItem(leaves [][]parquet.Value, level int) [][]parquet.Value {
	item := make([][]parquet.Value, len(leaves))
	for i, values := range leaves {
		end := 1
		for end < len(values) && values[end].RepetitionLevel() > level {
			end++
		}
		item[i], leaves[i] = values[:end], values[end:]
	}
	return item
}

func isCollection(node parquet.Node) bool { return node.Fields()[0].Repeated() }

func countLeaves(node parquet.Node) (n int) {
	if node.Leaf() {
		return 1
	}
	for _, field := range node.Fields() {
		n += countLeaves(field)
	}
	return n
}

func hiveType(node parquet.Node) string {
	name := strings.ToLower(node.Type().String())
	if node.Leaf() {
		switch {
		case name == "int64", name == "int(64,true)":
			return "bigint"
		case name == "int32", name == "int(32,true)":
			return "int"
		case strings.HasPrefix(name, "timestamp") && strings.Contains(name, "millis"):
			return "timestamp"
		}
		return name
	}
	var parts []string
	if isCollection(node) {
		for _, part := range node.Fields()[0].Fields() {
			parts = append(parts, hiveType(part))
		}
		return strings.Replace(name, "list", "array", 1) + "<" + strings.Join(parts, ",") + ">"
	}
	for _, field := range node.Fields() {
		parts = append(parts, field.Name()+":"+hiveType(field))
	}
	return "struct<" + strings.Join(parts, ",") + ">"
}

func plainValue(kind string, value parquet.Value) any {
	switch kind {
	case "boolean":
		return value.Boolean()
	case "int":
		return float64(value.Int32())
	case "bigint":
		return float64(value.Int64())
	case "double":
		return value.Double()
	case "string":
		return string(value.ByteArray())
	case "date":
		return time.Unix(0, 0).UTC().AddDate(0, 0, int(value.Int32())).Format(time.DateOnly)
	case "timestamp":
		return time.UnixMilli(value.Int64()).UTC().Format(time.DateTime + ".000")
	}
	var precision, scale int64
	if _, err := fmt.Sscanf(kind, "decimal(%d,%d)", &precision, &scale); err != nil || value.Kind() != parquet.FixedLenByteArray {
		return fmt.Sprintf("an unexpected %s in %s", kind, value.Kind())
	}
	digits := value.ByteArray()
	unscaled := new(big.Int).SetBytes(digits)
	if digits[0] >= 0x80 {
		unscaled.Sub(unscaled, new(big.Int).Lsh(big.NewInt(1), uint(8*len(digits))))
	}
	return new(big.Rat).SetFrac(unscaled, powerOfTen(int(scale))).FloatString(int(scale))
}

func powerOfTen(exponent int) *big.Int {
	return new(big.Int).Exp(big.NewInt(10), big.NewInt(int64(exponent)), nil)
}
