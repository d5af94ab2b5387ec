package released

import (
	"bytes"
	"encoding/json"
	"fmt"
	"net/url"
	"path"
	"reflect"
	"slices"
	"strings"
	"time"

	"github.com/apache/iceberg-go"
	"github.com/aws/aws-sdk-go-v2/service/glue/types"
	"github.com/parquet-go/parquet-go"
	"github.com/scritchley/orc"

	"github.com/athenaload/athenaload/internal/dev/fakeaws"
)

// row holds values by column name, as the reading libraries give them.
type row = map[string]any

// expectRows checks every value of the table against JSON objects in any order. They leave out nulls and empty collections.
func (w *world) expectRows(want ...string) {
	w.t.Helper()
	var rows []row
	if table, _ := w.fake.Table(fakeaws.Database, tableName); table.Parameters["metadata_location"] != "" {
		rows = w.icebergRows(table.Parameters["metadata_location"])
	} else {
		rows = w.hiveRows()
	}
	wanted := make([]row, len(want))
	for i, text := range want {
		check(w.t, json.Unmarshal([]byte(text), &wanted[i]))
	}
	equal(w.t, "rows", w.print(rows), w.print(wanted))
}

func (w *world) print(rows []row) string {
	lines := make([]string, len(rows))
	for i, values := range rows {
		text, err := json.Marshal(plain(values))
		check(w.t, err)
		lines[i] = "\n" + string(text)
	}
	slices.Sort(lines)
	return strings.Join(lines, "")
}

// plain drops a value's nulls and empty collections, which parquet-go does not keep apart.
func plain(value any) any {
	switch v := reflect.ValueOf(value); v.Kind() {
	case reflect.Map:
		fields := row{}
		for key, field := range v.Seq2() {
			if kept := plain(field.Interface()); kept != nil {
				fields[fmt.Sprint(key)] = kept
			}
		}
		if len(fields) == 0 {
			return nil
		}
		return fields
	case reflect.Slice:
		var elements []any
		for _, element := range v.Seq2() {
			elements = append(elements, plain(element.Interface()))
		}
		if len(elements) == 0 {
			return nil
		}
		return elements
	default:
		return value
	}
}

// hiveRows reads every data file, and checks that Glue, if it has the table, lists exactly their folders.
func (w *world) hiveRows() (rows []row) {
	w.t.Helper()
	var folders, registered []string
	for _, name := range w.files() {
		if strings.HasPrefix(name, "_athenaload/") {
			continue
		}
		folders = append(folders, w.location()+path.Dir(name))
		for _, values := range w.fileRows(name) {
			for folder := range strings.SplitSeq(path.Dir(name), "/") {
				key, escaped, _ := strings.Cut(folder, "=")
				value, err := url.PathUnescape(escaped)
				check(w.t, err)
				if value != "__HIVE_DEFAULT_PARTITION__" {
					values[key] = value
				}
			}
			rows = append(rows, values)
		}
	}
	if w.folder == "" {
		for _, partition := range w.fake.Partitions(fakeaws.Database, tableName) {
			registered = append(registered, strings.TrimSuffix(*partition.StorageDescriptor.Location, "/"))
		}
		slices.Sort(registered)
		equal(w.t, "partitions in Glue", fmt.Sprint(registered), fmt.Sprint(slices.Compact(folders)))
	}
	return rows
}

func describeColumns(columns []types.Column) string {
	parts := make([]string, len(columns))
	for i, column := range columns {
		parts[i] = *column.Name + " " + *column.Type
	}
	return strings.Join(parts, ", ")
}

// icebergRows reads the current snapshot, less the rows that position deletes name.
func (w *world) icebergRows(metadataURL string) (rows []row) {
	w.t.Helper()
	var metadata struct {
		Current   int64 `json:"current-snapshot-id"`
		Snapshots []struct {
			ID   int64  `json:"snapshot-id"`
			List string `json:"manifest-list"`
		}
	}
	check(w.t, json.Unmarshal(w.content(metadataURL), &metadata))
	lists := map[int64]string{}
	for _, snapshot := range metadata.Snapshots {
		lists[snapshot.ID] = snapshot.List
	}
	manifests, err := iceberg.ReadManifestList(bytes.NewReader(w.content(lists[metadata.Current])))
	check(w.t, err)

	var dataFiles []string
	deleted := map[string]bool{}
	for _, manifest := range manifests {
		entries, err := iceberg.ReadManifest(manifest, bytes.NewReader(w.content(manifest.FilePath())), true)
		check(w.t, err)
		for _, entry := range entries {
			file := entry.DataFile()
			if file.ContentType() == iceberg.EntryContentData {
				dataFiles = append(dataFiles, file.FilePath())
				continue
			}
			for _, position := range w.fileRows(file.FilePath()) {
				deleted[fmt.Sprint(position["file_path"], "#", position["pos"])] = true
			}
		}
	}
	for _, file := range dataFiles {
		for position, values := range w.fileRows(file) {
			if !deleted[fmt.Sprint(file, "#", position)] {
				rows = append(rows, values)
			}
		}
	}
	return rows
}

func (w *world) fileRows(name string) (rows []row) {
	w.t.Helper()
	content := bytes.NewReader(w.content(name))
	if strings.HasSuffix(name, ".orc") {
		return w.orcRows(content)
	}
	file, err := parquet.OpenFile(content, content.Size())
	check(w.t, err)
	reader := parquet.NewReader(file)
	defer reader.Close()
	for range file.NumRows() {
		values := row{}
		check(w.t, reader.Read(&values))
		for _, field := range file.Schema().Fields() {
			ticks, isInteger := values[field.Name()].(int64)
			switch kind := field.Type().String(); {
			case isInteger && strings.Contains(kind, "MILLIS"):
				values[field.Name()] = time.UnixMilli(ticks).UTC()
			case isInteger && strings.Contains(kind, "MICROS"):
				values[field.Name()] = time.UnixMicro(ticks).UTC()
			}
		}
		rows = append(rows, values)
	}
	return rows
}

// orcRows names a file's columns by their position in Glue's table, as Athena does.
func (w *world) orcRows(content *bytes.Reader) (rows []row) {
	w.t.Helper()
	table, _ := w.fake.Table(fakeaws.Database, tableName)
	reader, err := orc.NewReader(content)
	check(w.t, err)
	cursor := reader.Select(reader.Schema().Columns()...)
	for cursor.Stripes() {
		for cursor.Next() {
			values := row{}
			for i, value := range cursor.Row() {
				values[*table.StorageDescriptor.Columns[i].Name] = value
			}
			rows = append(rows, values)
		}
	}
	check(w.t, cursor.Err())
	return rows
}

// count gives the number of the table's files that have the text in their names.
func (w *world) count(text string) int {
	return len(slices.DeleteFunc(w.files(), func(name string) bool { return !strings.Contains(name, text) }))
}

// expectNothingUnfinished checks that no upload, heartbeat, lease or open job is left.
func (w *world) expectNothingUnfinished() {
	w.t.Helper()
	equal(w.t, "open uploads", len(w.fake.Uploads()), 0)
	equal(w.t, "heartbeats", w.count("_athenaload/_loads/"), 0)
	equal(w.t, "leases", w.count("_athenaload/_iceberg/_"), 0)
	equal(w.t, "a job's records other than its plan", w.count("_athenaload/_jobs/")-w.count("_athenaload/_jobs/_plans/"), 0)
}
