package loader_test

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/apache/iceberg-go"

	"github.com/athenaload/athenaload/internal/dev/fakeaws"
	"github.com/athenaload/athenaload/loader"
)

// everywhere runs a test for both table formats, in a folder and in the fake AWS.
func everywhere(t *testing.T, test func(*place)) {
	inEachFormat(t, false, test)
	inEachFormat(t, true, test)
}

func (p *place) isIceberg() bool { return p.config.TableFormat.Name() == "iceberg" }

// add appends records, with the settings that change makes.
func (p *place) add(change func(*loader.Config), records ...string) loader.Result {
	p.Helper()
	config := p.in(loader.Append)
	if change != nil {
		change(&config)
	}
	return mustLoad(p.T, config, records...)
}

func byP(c *loader.Config) { c.PartitionBy = []string{"p"} }

func (p *place) alter(options loader.AlterOptions) loader.Result {
	p.Helper()
	result, err := loader.Alter(p.Context(), p.config, options)
	p.must(err)
	return result
}

func (p *place) compact(options loader.CompactOptions) loader.Result {
	p.Helper()
	result, err := loader.Compact(p.Context(), p.config, options)
	p.must(err)
	return result
}

func (p *place) wantRewritten(result loader.Result, hive, iceberg int) {
	p.Helper()
	if p.isIceberg() {
		hive = iceberg
	}
	if result.Rewritten == nil || result.Rewritten.Files != hive {
		p.Errorf("rewrote %+v, want %d files", result.Rewritten, hive)
	}
}

// objects returns the contents of the table's location, by key.
func (p *place) objects() map[string][]byte {
	objects := map[string][]byte{}
	if p.fake != nil {
		for _, object := range p.fake.Objects(fakeaws.Bucket, "t/") {
			objects[strings.TrimPrefix(object.Key, "t/")] = object.Body
		}
		return objects
	}
	root := os.DirFS(p.config.Location)
	p.must(fs.WalkDir(root, ".", func(key string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() {
			objects[key], err = fs.ReadFile(root, key)
		}
		return err
	}))
	return objects
}

// liveFiles returns the keys of the table's data files and of its position deletes, without the loader's help.
func (p *place) liveFiles(objects map[string][]byte) (data, deletes []string) {
	var newest string
	for key := range objects {
		if strings.HasSuffix(key, ".metadata.json") && (len(key) > len(newest) || len(key) == len(newest) && key > newest) {
			newest = key
		} else if !p.isIceberg() && strings.HasSuffix(key, ".parquet") && !strings.HasPrefix(key, "_") {
			data = append(data, key)
		}
	}
	if !p.isIceberg() {
		slices.Sort(data)
		return data, nil
	}
	if p.fake != nil {
		table, _ := p.fake.Table(fakeaws.Database, "t")
		newest = keyInTable(table.Parameters["metadata_location"])
	}
	var metadata struct {
		Current   int64 `json:"current-snapshot-id"`
		Snapshots []struct {
			ID   int64  `json:"snapshot-id"`
			List string `json:"manifest-list"`
		}
	}
	p.must(json.Unmarshal(objects[newest], &metadata))
	lists := map[int64]string{}
	for _, snapshot := range metadata.Snapshots {
		lists[snapshot.ID] = snapshot.List
	}
	manifests, err := iceberg.ReadManifestList(bytes.NewReader(objects[keyInTable(lists[metadata.Current])]))
	p.must(err)
	for _, manifest := range manifests {
		entries, err := iceberg.ReadManifest(manifest, bytes.NewReader(objects[keyInTable(manifest.FilePath())]), true)
		p.must(err)
		for _, entry := range entries {
			if key := keyInTable(entry.DataFile().FilePath()); entry.DataFile().ContentType() == iceberg.EntryContentData {
				data = append(data, key)
			} else {
				deletes = append(deletes, key)
			}
		}
	}
	slices.Sort(data)
	return data, deletes
}

func keyInTable(url string) string { return url[strings.LastIndex(url, "/t/")+len("/t/"):] }

// rowsInOrder reads the table with parquet-go, file after file. A Hive row starts with its folder.
func (p *place) rowsInOrder() (rows []string) {
	p.Helper()
	objects, scratch := p.objects(), p.TempDir()
	read := func(key string) []string {
		p.must(os.WriteFile(filepath.Join(scratch, "file.parquet"), objects[key], 0o600))
		return storedRows(p.T, scratch)
	}
	data, deletes := p.liveFiles(objects)
	var deleted []string
	for _, key := range deletes {
		deleted = append(deleted, read(key)...)
	}
	for _, key := range data {
		folder, _ := path.Split(key)
		if p.isIceberg() {
			folder = ""
		}
		for position, row := range read(key) {
			ending := fmt.Sprintf(`%s",pos:%d}`, key, position)
			if !slices.ContainsFunc(deleted, func(d string) bool { return strings.HasSuffix(d, ending) }) {
				rows = append(rows, folder+row)
			}
		}
	}
	return rows
}

// rows is rowsInOrder, sorted. A partition column p stands first among a row's fields, in either format.
func (p *place) rows() string {
	p.Helper()
	rows := p.rowsInOrder()
	for i, row := range rows {
		if value, rest, found := strings.Cut(strings.TrimPrefix(row, "p="), "/{"); found && strings.HasPrefix(row, "p=") {
			rows[i] = fmt.Sprintf("{p:%q,%s", value, rest)
		}
	}
	slices.Sort(rows)
	return strings.Join(rows, " ")
}

func (p *place) wantRows(want string) {
	p.Helper()
	p.equal("rows", p.rows(), want)
}

func (p *place) wantFiles(want int) {
	p.Helper()
	if data, _ := p.liveFiles(p.objects()); len(data) != want {
		p.Errorf("the table has the files %v, want %d", data, want)
	}
}
