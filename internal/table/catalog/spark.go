package catalog

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/aws/aws-sdk-go-v2/service/glue/types"

	"github.com/athenaload/athenaload/internal/table/target"
	"github.com/athenaload/athenaload/schema"
)

// Spark keeps its own copy of a table's columns in properties, and reads that instead of Glue's.
const (
	sparkProvider = "spark.sql.sources.provider"
	// sparkSchema holds the columns, partition keys last, as JSON. A long text is cut into parts instead.
	sparkSchema     = "spark.sql.sources.schema"
	sparkPartCount  = sparkSchema + ".numParts"
	sparkPart       = sparkSchema + ".part."
	sparkKeyCount   = sparkSchema + ".numPartCols"
	sparkKey        = sparkSchema + ".partCol."
	sparkPartLength = 4000
)

// sparkType is a type in Spark's JSON: a string for a scalar, and otherwise an object.
type sparkType struct {
	scalar string
	sparkNested
}

// sparkNested has its members in the order in which Spark writes them.
type sparkNested struct {
	Kind              string       `json:"type"`
	Fields            []sparkField `json:"fields,omitempty"`
	Element           *sparkType   `json:"elementType,omitempty"`
	ContainsNull      *bool        `json:"containsNull,omitempty"`
	Key               *sparkType   `json:"keyType,omitempty"`
	Value             *sparkType   `json:"valueType,omitempty"`
	ValueContainsNull *bool        `json:"valueContainsNull,omitempty"`
	// original is the text of a type that was read, kept for a user-defined one.
	original json.RawMessage
}

type sparkField struct {
	Name     string          `json:"name"`
	Type     *sparkType      `json:"type"`
	Nullable bool            `json:"nullable"`
	Metadata json.RawMessage `json:"metadata"`
}

func (t *sparkType) UnmarshalJSON(text []byte) error {
	if text[0] == '"' {
		return json.Unmarshal(text, &t.scalar)
	}
	t.original = slices.Clone(text)
	return json.Unmarshal(text, &t.sparkNested)
}

func (t *sparkType) MarshalJSON() ([]byte, error) {
	switch {
	case t.scalar != "":
		return json.Marshal(t.scalar)
	case t.original != nil:
		return t.original, nil
	}
	return json.Marshal(t.sparkNested)
}

var sparkScalars = map[schema.Kind]string{
	schema.TinyInt: "byte", schema.SmallInt: "short", schema.Int: "integer", schema.BigInt: "long", schema.Char: "string", schema.Varchar: "string",
}

// toSpark converts a type. From old, which may be nil, it keeps what Glue's
// types cannot say: the case of names, metadata, and types of Spark's own.
func toSpark(t schema.Type, old *sparkType) *sparkType {
	old = cmp.Or(old, &sparkType{})
	if old.Kind == "udt" && t.Nested() || old.scalar == "timestamp_ntz" && t.Kind == schema.Timestamp {
		return old
	}
	nested := sparkNested{Kind: string(t.Kind)}
	switch t.Kind {
	case schema.Array:
		nested.Element, nested.ContainsNull = toSpark(t.Fields[0].Type, old.Element), new(true)
	case schema.Map:
		nested.Key, nested.Value, nested.ValueContainsNull = toSpark(t.Fields[0].Type, old.Key), toSpark(t.Fields[1].Type, old.Value), new(true)
	case schema.Struct:
		known := map[string]sparkField{}
		for _, field := range old.Fields {
			known[strings.ToLower(field.Name)] = field
		}
		for _, field := range t.Fields {
			had := known[field.Name]
			now := sparkField{cmp.Or(had.Name, field.Name), toSpark(field.Type, had.Type), true, json.RawMessage("{}")}
			// Metadata can hold the length of a varchar, which another type must not inherit.
			if had.Type != nil && had.Type.scalar == now.Type.scalar && had.Metadata != nil {
				now.Metadata = had.Metadata
			}
			nested.Fields = append(nested.Fields, now)
		}
	default:
		return &sparkType{scalar: cmp.Or(sparkScalars[t.Kind], t.String())}
	}
	return &sparkType{sparkNested: nested}
}

// sparkSchemaText returns "" if the properties hold no schema of Spark's.
func sparkSchemaText(properties map[string]string) string {
	if text := properties[sparkSchema]; text != "" {
		return text
	}
	var text strings.Builder
	count, _ := strconv.Atoi(properties[sparkPartCount]) // without a count there are no parts
	for i := range min(count, len(properties)) {
		text.WriteString(properties[sparkPart+strconv.Itoa(i)])
	}
	return text.String()
}

// hasSparkPlaceholder reports whether Spark left its one stand-in column in Glue,
// as it does for a table whose real columns Hive cannot hold.
func hasSparkPlaceholder(raw *types.Table) bool {
	columns, text := raw.StorageDescriptor.Columns, sparkSchemaText(raw.Parameters)
	return text != "" && len(columns) == 1 && columnName(columns[0]) == "col" && canonicalType(columns[0]) == "array<string>" &&
		!strings.Contains(strings.ToLower(text), `"name":"col"`)
}

// updateSparkSchema makes Spark's schema, if the properties hold one, agree with the definition.
func updateSparkSchema(properties map[string]string, definition target.Definition) {
	oldText := sparkSchemaText(properties)
	if oldText == "" {
		return
	}
	var old sparkType
	_ = json.Unmarshal([]byte(oldText), &old) // one that Spark could not read either is replaced
	columns := definition.HiveColumns()
	now := toSpark(schema.StructOf(append(columns, keyFields(definition)...)...), &old)
	text, _ := json.Marshal(now) // its raw parts were read as JSON

	maps.DeleteFunc(properties, func(name, _ string) bool {
		return name == sparkKeyCount || strings.HasPrefix(name, sparkKey)
	})
	for i, key := range now.Fields[len(columns):] {
		properties[sparkKey+strconv.Itoa(i)], properties[sparkKeyCount] = key.Name, strconv.Itoa(i+1)
	}
	// Spark 2 reads only parts, so a schema that came in parts stays so.
	inParts := properties[sparkSchema] == "" || len(text) > sparkPartLength
	maps.DeleteFunc(properties, func(name, _ string) bool {
		return name == sparkSchema || name == sparkPartCount || strings.HasPrefix(name, sparkPart)
	})
	if !inParts {
		properties[sparkSchema] = string(text)
		return
	}
	for i, part := range slices.Collect(slices.Chunk([]rune(string(text)), sparkPartLength)) {
		properties[fmt.Sprint(sparkPart, i)], properties[sparkPartCount] = string(part), strconv.Itoa(i+1)
	}
}
