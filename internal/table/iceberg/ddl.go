package iceberg

import (
	"fmt"
	"slices"
	"strings"

	"github.com/athenaload/athenaload/internal/table/catalog"
	"github.com/athenaload/athenaload/internal/table/target"
	"github.com/athenaload/athenaload/partition"
	"github.com/athenaload/athenaload/schema"
)

// ddl returns the statement that creates the table in Athena. Its grammar for
// Iceberg has no table comment, NOT NULL or names for partition fields.
func (s *icebergSite) ddl(d target.Definition) string {
	var ddl strings.Builder
	fmt.Fprintf(&ddl, "CREATE TABLE %s.%s (\n%s\n)\n", catalog.Identifier(s.Request.Database), catalog.Identifier(s.Request.Table), columnList(d.Fields))
	if len(d.PartitionKeys) > 0 {
		fmt.Fprintf(&ddl, "PARTITIONED BY (%s)\n", partitionList(d.PartitionKeys))
	}
	fmt.Fprintf(&ddl, "LOCATION %s\nTBLPROPERTIES (\n  'table_type'='ICEBERG',\n  'format'=%s,\n  'write_compression'=%s\n)",
		catalog.Literal(s.Request.Location), catalog.Literal(string(d.Format)), catalog.Literal(codecName(d)))
	return ddl.String()
}

func partitionList(keys []partition.Key) string {
	terms := make([]string, len(keys))
	for i, key := range keys {
		names := make([]string, len(key.Source))
		for j, name := range key.Source {
			names[j] = catalog.Identifier(name)
		}
		switch source := strings.Join(names, "."); {
		case key.Transform == partition.Identity:
			terms[i] = source
		case key.Transform.Temporal():
			terms[i] = fmt.Sprintf("%s(%s)", key.Transform, source)
		default:
			terms[i] = fmt.Sprintf("%s(%d, %s)", key.Transform, key.Width, source)
		}
	}
	return strings.Join(terms, ", ")
}

// shape is the part of a definition that DDL certainly carries.
func shape(d target.Definition) string {
	return schema.StructOf(d.Fields...).String() + partitionList(d.PartitionKeys)
}

func columnList(fields []schema.Field) string {
	fields = slices.Clone(fields)
	for i, f := range fields {
		fields[i].Comment = oneLine(f.Comment, maxCommentLength)
	}
	return catalog.ColumnList(fields)
}
