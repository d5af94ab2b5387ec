package shape

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/athenaload/athenaload/internal/columns/fieldpath"
	"github.com/athenaload/athenaload/internal/columns/infer"
	"github.com/athenaload/athenaload/schema"
)

// Hint says how to get the rows out of documents that were loaded as they are, and look like wrappers. Otherwise it is "".
func Hint(found infer.Schema, documents int64) string {
	if source, what := exportOf(found.Fields); source != "" {
		return fmt.Sprintf("--source: the input looks like %s; for its rows, load it into a new table with --source %s", what, source)
	}
	if isPandasDefault(found) && (documents == 1 || len(found.Fields) > 1) {
		return `the input looks like pandas' default to_json, which puts a whole column in each value; for rows, write it with to_json(orient="records", lines=True)`
	}
	if path := wrappedArray(found.Fields); documents == 1 && path != "" {
		return fmt.Sprintf("--records: the input is one document, and so one row; for a row from each element of its array, add --records %q", path)
	}
	return ""
}

func exportOf(fields []schema.Field) (source, what string) {
	record := schema.StructOf(fields...)
	has := func(p ...string) bool { return path(p).find(fields) != nil }
	item, _ := part(record, "item")
	if item == nil {
		item, _ = part(record, "items")
	}
	switch {
	case has("records", "eventname") && !has("records", "s3") && !has("records", "dynamodb"): // Those are events for Lambda.
		return "cloudtrail", "CloudTrail logs"
	case has("op") && has("source", "connector") || has("payload", "op") && has("payload", "source", "connector"):
		return Debezium, "Debezium's change events"
	case has("messagetype") && has("logevents"):
		return "cloudwatch-logs", "a CloudWatch Logs subscription"
	case item != nil && isDynamoItem(item.Type) || len(fields) > 1 && isDynamoItem(record):
		return "dynamodb", "a DynamoDB export"
	case slices.ContainsFunc(fields, isMongoWrapper):
		return "mongodb", "MongoDB's Extended JSON"
	}
	return "", ""
}

var dynamoTypes = []string{"s", "n", "b", "bool", "null", "m", "l", "ss", "ns", "bs"}

// isDynamoItem reports whether every field has only the names of DynamoDB's types in it, and one has text under S or N.
func isDynamoItem(t schema.Type) bool {
	if t.Kind == schema.Array {
		t = t.Fields[0].Type
	}
	hasKey := false
	for _, attribute := range t.Fields {
		if attribute.Type.Kind != schema.Struct {
			return false
		}
		for _, tag := range attribute.Type.Fields {
			if !slices.Contains(dynamoTypes, tag.Name) {
				return false
			}
			hasKey = hasKey || (tag.Name == "s" || tag.Name == "n") && tag.Type.Kind == schema.String
		}
	}
	return hasKey
}

func isMongoWrapper(f schema.Field) bool {
	return f.Type.Kind == schema.Struct && len(f.Type.Fields) == 1 &&
		slices.Contains([]string{"_oid", "_date", "_numberlong", "_numberint", "_numberdouble", "_numberdecimal"}, f.Type.Fields[0].Name)
}

// isPandasDefault reports whether every field is an object whose keys number the rows.
func isPandasDefault(found infer.Schema) bool {
	for _, f := range found.Fields {
		isMapOfData := func(warning string) bool { return strings.HasPrefix(warning, f.Name+": has keys that look like data") }
		isNamed := func(row schema.Field) bool { return strings.Trim(row.Name, "0123456789") != "" }
		switch {
		case f.Type.Kind == schema.Map && slices.ContainsFunc(found.Warnings, isMapOfData):
		case f.Type.Kind == schema.Struct && fieldpath.Index(f.Type.Fields, "0") >= 0 && !slices.ContainsFunc(f.Type.Fields, isNamed):
		default:
			return false
		}
	}
	return len(found.Fields) > 0
}

// aboutRecords matches the names of the fields that tell of a list of records, such as its paging.
var aboutRecords = regexp.MustCompile(`count|total|page|paging|pagination|next|prev|cursor|token|offset|limit|more|meta|links|took|schema|` +
	`generated|exported|^(ok|status|success|errors?|message|code|kind|type|object|url|etag|version|api_?version|info|size|start)$`)

// wrappedArray returns the path of an array of objects, if everything beside it only tells of that array.
// An ordinary record that holds an array has fields of its own.
func wrappedArray(fields []schema.Field) string {
	own := slices.DeleteFunc(slices.Clone(fields), func(f schema.Field) bool { return aboutRecords.MatchString(f.Name) && !isArrayOfObjects(f.Type) })
	if len(own) > 1 {
		own = slices.DeleteFunc(own, func(f schema.Field) bool { return aboutRecords.MatchString(f.Name) })
	}
	if len(own) != 1 {
		return ""
	}
	key := append(slices.Clone(own[0].Keys), own[0].Name)[0]
	if isArrayOfObjects(own[0].Type) {
		return key
	}
	if inner := wrappedArray(own[0].Type.Fields); own[0].Type.Kind == schema.Struct && inner != "" {
		return key + "." + inner
	}
	return ""
}

func isArrayOfObjects(t schema.Type) bool {
	return t.Kind == schema.Array && t.Fields[0].Type.Kind == schema.Struct
}
