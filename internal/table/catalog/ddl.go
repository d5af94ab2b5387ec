package catalog

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/athenaload/athenaload/schema"
)

// DDL returns the statement that creates the table, in Hive's grammar.
func DDL(spec Spec) string {
	var ddl strings.Builder
	definition := spec.Definition
	fmt.Fprintf(&ddl, "CREATE EXTERNAL TABLE %s.%s (\n%s\n)\n",
		Identifier(spec.Database), Identifier(spec.Name), ColumnList(definition.HiveColumns()))
	if definition.Comment != "" {
		fmt.Fprintf(&ddl, "COMMENT %s\n", Literal(OneLine(definition.Comment)))
	}
	if len(definition.PartitionKeys) > 0 {
		fmt.Fprintf(&ddl, "PARTITIONED BY (\n%s\n)\n", ColumnList(keyFields(definition)))
	}
	fmt.Fprintf(&ddl, "STORED AS %s\nLOCATION %s\n", strings.ToUpper(string(definition.Format)), Literal(spec.Location))
	properties := spec.properties()
	var pairs []string
	for _, name := range slices.Sorted(maps.Keys(properties)) {
		pairs = append(pairs, "  "+Literal(name)+"="+Literal(properties[name]))
	}
	fmt.Fprintf(&ddl, "TBLPROPERTIES (\n%s\n)", strings.Join(pairs, ",\n"))
	return ddl.String()
}

// ColumnList declares the fields in DDL, one to a line.
func ColumnList(fields []schema.Field) string {
	lines := make([]string, len(fields))
	for i, field := range fields {
		lines[i] = "  " + Identifier(field.Name) + " " + typeText(field.Type)
		if field.Comment != "" {
			lines[i] += " COMMENT " + Literal(OneLine(field.Comment))
		}
	}
	return strings.Join(lines, ",\n")
}

// typeText quotes struct fields, which may be keywords or start with an underscore.
func typeText(t schema.Type) string {
	if !t.Nested() {
		return t.String()
	}
	parts := make([]string, len(t.Fields))
	for i, field := range t.Fields {
		parts[i] = typeText(field.Type)
		if t.Kind == schema.Struct {
			parts[i] = Identifier(field.Name) + ":" + parts[i]
		}
	}
	return string(t.Kind) + "<" + strings.Join(parts, ",") + ">"
}

// Identifier quotes a name for DDL.
func Identifier(name string) string {
	return "`" + strings.ReplaceAll(name, "`", "``") + "`"
}

// Hive replaces ${env:NAME} and the like before it parses, inside quotes too.
var variable = regexp.MustCompile(`\$(\{[^}]*:)`)

// Literal quotes text for DDL, where a doubled quote would join two literals.
func Literal(text string) string {
	var quoted strings.Builder
	for _, c := range []byte(text) {
		switch {
		case c == '\'' || c == '\\':
			quoted.WriteByte('\\')
			quoted.WriteByte(c)
		case c < ' ' || c == 0x7f:
			fmt.Fprintf(&quoted, `\%03o`, c)
		default:
			quoted.WriteByte(c)
		}
	}
	escaped := quoted.String()
	if variable.MatchString(escaped) {
		escaped = strings.ReplaceAll(escaped, "${", `$\{`)
	}
	return "'" + escaped + "'"
}
