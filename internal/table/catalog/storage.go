package catalog

import (
	"maps"
	"slices"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/glue/types"

	"github.com/athenaload/athenaload/internal/awsapi"
	"github.com/athenaload/athenaload/schema"
	"github.com/athenaload/athenaload/writers"
)

const (
	classPrefix     = "org.apache.hadoop.hive.ql.io."
	classification  = "classification"
	commentProperty = "comment"
)

var storages = map[writers.Format]struct{ serde, input, output, compression string }{
	writers.Parquet: {"parquet.serde.ParquetHiveSerDe", "parquet.MapredParquetInputFormat", "parquet.MapredParquetOutputFormat", "parquet.compression"},
	writers.ORC:     {"orc.OrcSerde", "orc.OrcInputFormat", "orc.OrcOutputFormat", "orc.compress"},
}

// formatOf returns "" for a format that we do not write.
func formatOf(storage *types.StorageDescriptor) writers.Format {
	format := writers.Format(awsapi.FileFormat(storage))
	if _, ours := storages[format]; !ours {
		return ""
	}
	return format
}

// withStorage returns a copy of storage with these files. What else it holds is kept.
func withStorage(storage types.StorageDescriptor, format writers.Format, location string, columns []types.Column) *types.StorageDescriptor {
	if formatOf(&storage) != format {
		classes := storages[format]
		storage.InputFormat = aws.String(classPrefix + classes.input)
		storage.OutputFormat = aws.String(classPrefix + classes.output)
		serde := types.SerDeInfo{Parameters: map[string]string{"serialization.format": "1"}}
		if old := storage.SerdeInfo; old != nil {
			serde.Name = old.Name
			maps.Copy(serde.Parameters, old.Parameters)
		}
		serde.SerializationLibrary = aws.String(classPrefix + classes.serde)
		storage.SerdeInfo = &serde
	}
	if folder(aws.ToString(storage.Location)) != folder(location) {
		storage.Location = stored(location)
		// Spark reads this copy of the location in preference to the location.
		if storage.SerdeInfo.Parameters["path"] != "" {
			serde := *storage.SerdeInfo
			serde.Parameters = maps.Clone(serde.Parameters)
			serde.Parameters["path"] = *storage.Location
			storage.SerdeInfo = &serde
		}
	}
	storage.Columns = columns
	return &storage
}

// glueColumns returns fields as columns. One that old has too keeps its
// parameters, and its comment unless the field has one.
func glueColumns(fields []schema.Field, old []types.Column) []types.Column {
	byName := make(map[string]types.Column, len(old))
	for _, column := range old {
		byName[columnName(column)] = column
	}
	columns := make([]types.Column, len(fields))
	for i, field := range fields {
		column, known := byName[field.Name]
		if !known {
			column.Name = &field.Name
		}
		if text := field.Type.String(); canonicalType(column) != text {
			column.Type = &text
		}
		if field.Comment != "" {
			column.Comment = aws.String(OneLine(field.Comment))
		}
		columns[i] = column
	}
	return columns
}

// canonicalType lets INTEGER equal int, so that another tool's spelling stays.
func canonicalType(column types.Column) string {
	text := aws.ToString(column.Type)
	if parsed, err := schema.ParseType(text); err == nil {
		return parsed.String()
	}
	return strings.ToLower(text)
}

func sameColumns(a, b []types.Column) bool {
	return slices.EqualFunc(a, b, func(a, b types.Column) bool {
		return columnName(a) == columnName(b) &&
			(aws.ToString(a.Type) == aws.ToString(b.Type) || canonicalType(a) == canonicalType(b))
	})
}

// sameFiles reports whether both descriptors read the same files in the same way.
func sameFiles(a, b *types.StorageDescriptor) bool {
	return folder(aws.ToString(a.Location)) == folder(aws.ToString(b.Location)) &&
		formatOf(a) == formatOf(b) && sameColumns(a.Columns, b.Columns)
}
