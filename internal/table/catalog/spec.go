package catalog

import (
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/athenaload/athenaload/internal/fault"
	"github.com/athenaload/athenaload/internal/table/target"
	"github.com/athenaload/athenaload/schema"
	"github.com/athenaload/athenaload/writers"
)

// Glue's limits.
const (
	maxName           = 255
	maxComment        = 255
	maxType           = 131072
	maxLocation       = 2056
	maxProperty       = 512000
	maxPartitionValue = 1024
)

// Spec is a Hive table as a load wants it.
type Spec struct {
	Database, Name string
	// Location ends with a separator.
	Location   string
	Definition target.Definition
	// Properties are set on the table. An empty value removes the property.
	Properties map[string]string
}

// Check refuses, as fault.ErrConfig, a definition that Glue would not take.
func (s Spec) Check() error {
	columns := s.Definition.HiveColumns()
	if len(columns) == 0 {
		return fault.Config("a table needs a column that is not a partition key: take one out of --partition-by")
	}
	if utf8.RuneCountInString(s.Location) > maxLocation {
		return fault.Config("--location has more than the %d characters that Glue takes", maxLocation)
	}
	if length := utf8.RuneCountInString(s.Definition.Comment); length > maxProperty {
		return fault.Config("the table's comment has %d characters and Glue takes %d: shorten it", length, maxProperty)
	}
	for _, field := range append(columns, keyFields(s.Definition)...) {
		switch {
		case len(field.Name) > maxName:
			return fault.Config("the name of column %q has more than the %d bytes that Glue takes", field.Name, maxName)
		case utf8.RuneCountInString(field.Comment) > maxComment:
			return fault.Config("the comment of column %q has more than the %d characters that Glue takes: shorten it", field.Name, maxComment)
		case len(field.Type.String()) > maxType:
			return fault.Config("the type of column %q has more than the %d characters that Glue takes: declare a part of it as string with --column", field.Name, maxType)
		}
	}
	return nil
}

// properties returns those of a new table.
func (s Spec) properties() map[string]string {
	properties := map[string]string{classification: string(s.Definition.Format)}
	name, value := compressionProperty(s.Definition)
	apply(properties, map[string]string{name: value})
	apply(properties, s.Properties)
	return properties
}

func apply(properties, changes map[string]string) {
	for name, value := range changes {
		if value == "" {
			delete(properties, name)
		} else {
			properties[name] = value
		}
	}
}

// compressionProperty tells Athena how to compress what it writes to the table itself.
func compressionProperty(definition target.Definition) (name, value string) {
	value = strings.ToUpper(string(definition.Compression))
	if definition.Format == writers.Parquet && definition.Compression == writers.None {
		value = "UNCOMPRESSED"
	}
	return storages[definition.Format].compression, value
}

// keyFields returns the partition keys as columns.
func keyFields(definition target.Definition) []schema.Field {
	fields := make([]schema.Field, len(definition.PartitionKeys))
	for i, key := range definition.PartitionKeys {
		fields[i] = schema.Field{Name: key.Name, Type: key.Type}
		at := slices.IndexFunc(definition.Fields, func(f schema.Field) bool { return f.Name == key.Name })
		if at >= 0 && key.IsColumn() {
			fields[i].Comment = definition.Fields[at].Comment
		}
	}
	return fields
}

// OneLine fits a comment to Glue, which takes no control character but the tab.
func OneLine(comment string) string {
	return strings.Map(func(r rune) rune {
		if r != '\t' && unicode.IsControl(r) || r == 0xfffe || r == 0xffff {
			return ' '
		}
		return r
	}, comment)
}
