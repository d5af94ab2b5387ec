package iceberg

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"github.com/apache/iceberg-go"
	"github.com/parquet-go/parquet-go"

	"github.com/athenaload/athenaload/internal/dev/fakeaws"
	"github.com/athenaload/athenaload/internal/table/target"
)

// view reads a table by the specification, with none of the code under test.
type view struct {
	w     *world
	files map[string][]byte
	used  map[string]bool
	url   string

	Current int64             `json:"current-snapshot-id"`
	Props   map[string]string `json:"properties"`
	// Snapshots lacks those that hold no rows, and only name the journal's files.
	Snapshots []snapshotView `json:"snapshots"`
	anchors   []snapshotView
	Schemas   []struct {
		Fields []struct {
			ID int `json:"id"`
		} `json:"fields"`
	} `json:"schemas"`
	Log []struct {
		File string `json:"metadata-file"`
	} `json:"metadata-log"`
}

type snapshotView struct {
	ID      int64             `json:"snapshot-id"`
	List    string            `json:"manifest-list"`
	Schema  int               `json:"schema-id"`
	Summary map[string]string `json:"summary"`
}

func (w *world) view() *view {
	w.t.Helper()
	v := &view{w: w, files: w.files(), used: map[string]bool{}}
	if folder := filepath.ToSlash(w.location) + "metadata/"; w.register == target.RegisterNone {
		if v.files[folder+"version-hint.text"] != nil {
			v.url = folder + "v" + string(v.read(folder+"version-hint.text")) + ".metadata.json"
		}
	} else if entry, ok := w.fake.Table(fakeaws.Database, "t"); ok {
		v.url = entry.Parameters["metadata_location"]
	}
	if v.url != "" {
		if err := json.Unmarshal(v.read(v.url), v); err != nil {
			w.t.Fatal(err)
		}
	}
	for len(v.Snapshots) > 0 && v.Snapshots[0].Summary["athenaload.journal-files"] != "" {
		v.anchors, v.Snapshots = append(v.anchors, v.Snapshots[0]), v.Snapshots[1:]
	}
	for _, entry := range v.Log {
		v.used[entry.File] = true
	}
	return v
}

func (v *view) read(url string) []byte {
	v.w.t.Helper()
	if v.files[url] == nil {
		v.w.t.Fatalf("the table refers to %s, which is missing", url)
	}
	v.used[url] = true
	return v.files[url]
}

func (v *view) manifests(snapshot int) []iceberg.ManifestFile {
	return must(iceberg.ReadManifestList(bytes.NewReader(v.read(v.Snapshots[snapshot].List))))(v.w.t)
}

// cells returns each row of a file of flat columns, by field id.
func (v *view) cells(url string) (rows []map[int]string) {
	t := v.w.t
	data := v.read(url)
	file := must(parquet.OpenFile(bytes.NewReader(data), int64(len(data))))(t)
	for _, group := range file.RowGroups() {
		reader, buffer := group.Rows(), make([]parquet.Row, 1)
		for range group.NumRows() {
			if _, err := reader.ReadRows(buffer); err != nil && !errors.Is(err, io.EOF) {
				t.Fatal(err)
			}
			row := map[int]string{}
			for i, value := range buffer[0] {
				if !value.IsNull() {
					row[file.Root().Columns()[i].ID()] = value.String()
				}
			}
			rows = append(rows, row)
		}
		_ = reader.Close()
	}
	return rows
}

// snapshots holds a reading by its manifest list's URL, since the sweeps see the same ones again and again.
var snapshots sync.Map

type reading struct {
	rows []string
	used map[string]bool
}

// rowsAt returns a snapshot's rows, sorted, with "-" for a null that is not among the last cells.
func (v *view) rowsAt(snapshot int) []string {
	v.w.t.Helper()
	known, ok := snapshots.Load(v.Snapshots[snapshot].List)
	if !ok {
		alone := *v
		alone.used = map[string]bool{}
		known = reading{alone.scan(snapshot), alone.used}
		snapshots.Store(v.Snapshots[snapshot].List, known)
	}
	for url := range known.(reading).used {
		v.read(url)
	}
	return known.(reading).rows
}

func (v *view) scan(snapshot int) (rows []string) {
	t := v.w.t
	t.Helper()
	var data []iceberg.ManifestEntry
	deleted := map[string]int64{}
	totals := map[string]int64{"total-records": 0, "total-position-deletes": 0, "total-files-size": 0}
	for _, manifest := range v.manifests(snapshot) {
		for _, entry := range must(iceberg.ReadManifest(manifest, bytes.NewReader(v.read(manifest.FilePath())), true))(t) {
			file := entry.DataFile()
			totals["total-files-size"] += int64(len(v.read(file.FilePath())))
			if file.ContentType() == iceberg.EntryContentData {
				data = append(data, entry)
				totals["total-records"] += file.Count()
				continue
			}
			for _, row := range v.cells(file.FilePath()) {
				place := fmt.Sprint(file.SpecID(), file.Partition(), row[2147483546], row[2147483545])
				if deleted[place] > 0 {
					t.Errorf("deleted twice: %s", place)
				}
				deleted[place] = entry.SequenceNum()
				totals["total-position-deletes"]++
			}
		}
	}
	for name, total := range totals {
		if got := v.Snapshots[snapshot].Summary[name]; got != fmt.Sprint(total) {
			t.Errorf("%s is %s, want %d", name, got, total)
		}
	}
	for _, entry := range data {
		file := entry.DataFile()
		for position, row := range v.cells(file.FilePath()) {
			if deleted[fmt.Sprint(file.SpecID(), file.Partition(), file.FilePath(), fmt.Sprint(position))] >= entry.SequenceNum() {
				continue
			}
			var cells []string
			for _, f := range v.Schemas[v.Snapshots[snapshot].Schema].Fields {
				cell, ok := row[f.ID]
				if !ok {
					cell = "-"
				}
				cells = append(cells, cell)
			}
			rows = append(rows, strings.TrimRight(strings.Join(cells, " "), " -"))
		}
	}
	slices.Sort(rows)
	return rows
}

func (v *view) rows() []string {
	v.w.t.Helper()
	for i, snapshot := range v.Snapshots {
		if snapshot.ID == v.Current {
			return v.rowsAt(i)
		}
	}
	return nil
}

// strays lists the files that no snapshot refers to, having read them all.
func (v *view) strays() []string {
	v.w.t.Helper()
	for i := range v.Snapshots {
		v.rowsAt(i)
	}
	for _, anchor := range v.anchors {
		for _, manifest := range must(iceberg.ReadManifestList(bytes.NewReader(v.read(anchor.List))))(v.w.t) {
			for _, entry := range must(iceberg.ReadManifest(manifest, bytes.NewReader(v.read(manifest.FilePath())), true))(v.w.t) {
				v.read(entry.DataFile().FilePath())
			}
		}
	}
	return slices.DeleteFunc(slices.Sorted(maps.Keys(v.files)), func(url string) bool { return v.used[url] })
}

// holds checks the table's rows, and that nothing else lies at its location.
func (w *world) holds(want ...string) *view {
	w.t.Helper()
	v := w.view()
	if got := v.rows(); !slices.Equal(got, slices.Sorted(slices.Values(want))) {
		w.t.Errorf("the table holds %d rows, want %d:\n%.500s\n%.500s", len(got), len(want), strings.Join(got, ", "), strings.Join(want, ", "))
	}
	if strays := v.strays(); len(strays) > 0 {
		w.t.Errorf("stray files: %q", strays)
	}
	return v
}
