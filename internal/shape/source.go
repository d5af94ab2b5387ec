package shape

import (
	"maps"
	"slices"
)

// source is a producer's way to write its rows.
type source struct {
	// rows takes one document, which may be any JSON value, and writes its rows as plain JSON.
	rows step
	// finish, if set, is the last step. It sees what the drops and the program have left.
	finish step
	// restore, if set, writes a value of a row as the producer would have, so that rows can read it again.
	restore step
	// envelope names the array that holds the rows, if the rest of a document does not matter.
	envelope string
	// holdsNoData, if set, tells the export's other files by their paths.
	holdsNoData func(path string) bool
}

var sources = map[string]source{
	"cloudtrail":      {rows: (*Shaper).cloudTrailRows, finish: (*Shaper).finishCloudTrail, envelope: "Records", holdsNoData: isCloudTrailDigest},
	"cloudwatch-logs": {rows: (*Shaper).cloudWatchRows},
	Debezium:          {rows: (*Shaper).debeziumRow, finish: (*Shaper).finishEvent},
	"dynamodb":        {rows: (*Shaper).dynamoRows, restore: (*Shaper).restoreDynamoItem, holdsNoData: isDynamoManifest},
	"mongodb":         {rows: (*Shaper).mongoRow, restore: (*Shaper).restoreMongo},
}

func sourceNames() []string { return slices.Sorted(maps.Keys(sources)) }

// HoldsNoData reports whether the file or object at a slash-separated path is a part of the source's export without rows.
func HoldsNoData(source, path string) bool {
	test := sources[source].holdsNoData
	return test != nil && test(path)
}

// SourceOf returns the source whose exports have such a file without rows, or "".
func SourceOf(path string) string {
	for _, name := range sourceNames() {
		if HoldsNoData(name, path) {
			return name
		}
	}
	return ""
}
