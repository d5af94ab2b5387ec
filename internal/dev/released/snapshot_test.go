package released

import (
	"bytes"
	"compress/gzip"
	"encoding/json"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/glue/types"

	"github.com/athenaload/athenaload/internal/dev/fakeaws"
)

// snapshot is a file of testdata. It holds no times of its own, so that no machine's clock matters.
type snapshot struct {
	Objects    []object               `json:",omitempty"`
	Uploads    []upload               `json:",omitempty"`
	Table      *types.TableInput      `json:",omitempty"`
	Partitions []types.PartitionInput `json:",omitempty"`
	// Files are those of a local table. The log's entries are unpacked.
	Files []object `json:",omitempty"`
}

// object has its content in Text if it is one of the JSON records, and otherwise in Bytes.
type object struct {
	Key      string
	ETag     string            `json:",omitempty"`
	Metadata map[string]string `json:",omitempty"`
	Text     string            `json:",omitempty"`
	Bytes    []byte            `json:",omitempty"`
}

func newObject(key string, content []byte) object {
	if strings.Contains(key, "json") && bytes.HasPrefix(content, []byte("{")) {
		return object{Key: key, Text: string(content)}
	}
	return object{Key: key, Bytes: content}
}

func (o object) content() []byte { return append([]byte(o.Text), o.Bytes...) }

type upload struct {
	Key, ID, ChecksumAlgorithm string
	Metadata                   map[string]string
	Parts                      map[int]fakeaws.Part
}

// placeholder stands for a local table's path, which its log entries hold.
const placeholder = "$LOCATION"

func snapshotPath(scene string) string { return filepath.Join("testdata", scene+".json.gz") }

func (w *world) save(scene string) {
	var s snapshot
	for _, stored := range w.fake.Objects(fakeaws.Bucket, "") {
		saved := newObject(stored.Key, stored.Body)
		saved.ETag, saved.Metadata = stored.ETag, stored.Metadata
		s.Objects = append(s.Objects, saved)
	}
	for _, open := range w.fake.Uploads() {
		s.Uploads = append(s.Uploads, upload{open.Key, open.ID, open.ChecksumAlgorithm, open.Metadata, w.fake.Parts(open)})
	}
	if table, found := w.fake.Table(fakeaws.Database, tableName); found {
		s.Table = &types.TableInput{
			Name: table.Name, Description: table.Description, Owner: table.Owner, TableType: table.TableType,
			Parameters: table.Parameters, PartitionKeys: table.PartitionKeys, StorageDescriptor: table.StorageDescriptor,
		}
	}
	for _, p := range w.fake.Partitions(fakeaws.Database, tableName) {
		s.Partitions = append(s.Partitions, types.PartitionInput{Values: p.Values, Parameters: p.Parameters, StorageDescriptor: p.StorageDescriptor})
	}
	if w.folder != "" {
		for _, name := range w.files() {
			content := w.content(name)
			if strings.HasSuffix(name, ".gz") {
				content = bytes.ReplaceAll(unpack(w.t, content), []byte(w.location()), []byte(placeholder))
			}
			s.Files = append(s.Files, newObject(name, content))
		}
	}
	text, err := json.MarshalIndent(s, "", " ")
	check(w.t, err)
	check(w.t, os.WriteFile(snapshotPath(scene), pack(w.t, text), 0o600))
}

// restore gives today's command what the release left in a scene, a day later.
func restore(t *testing.T, scene string) *world {
	t.Helper()
	packed, err := os.ReadFile(snapshotPath(scene))
	check(t, err)
	var s snapshot
	check(t, json.Unmarshal(unpack(t, packed), &s))

	w := newWorld(t, today)
	for _, o := range s.Objects {
		w.fake.RestoreObject(fakeaws.Bucket, fakeaws.Object{Key: o.Key, Body: o.content(), ETag: o.ETag, Attributes: fakeaws.Attributes{Metadata: o.Metadata}})
	}
	for _, u := range s.Uploads {
		attributes := fakeaws.Attributes{Metadata: u.Metadata, ChecksumAlgorithm: u.ChecksumAlgorithm}
		w.fake.RestoreUpload(fakeaws.Upload{Bucket: fakeaws.Bucket, Key: u.Key, ID: u.ID, Attributes: attributes}, u.Parts)
	}
	w.fake.Age(24 * time.Hour)
	if s.Table != nil {
		w.fake.PutTable(fakeaws.Database, *s.Table)
	}
	for _, partition := range s.Partitions {
		w.fake.PutPartition(fakeaws.Database, tableName, partition)
	}
	if s.Files != nil {
		w.useFolder()
	}
	for _, file := range s.Files {
		path, content := filepath.Join(w.folder, file.Key), file.content()
		if strings.HasSuffix(path, ".gz") {
			content = pack(t, bytes.ReplaceAll(content, []byte(placeholder), []byte(w.location())))
		}
		check(t, os.MkdirAll(filepath.Dir(path), 0o700))
		check(t, os.WriteFile(path, content, 0o600))
	}
	return w
}

// files lists everything below the table's location, by relative name.
func (w *world) files() (names []string) {
	w.t.Helper()
	if w.folder == "" {
		for _, key := range w.fake.Keys(fakeaws.Bucket, prefix) {
			names = append(names, strings.TrimPrefix(key, prefix))
		}
		return names
	}
	check(w.t, fs.WalkDir(os.DirFS(w.folder), ".", func(name string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() {
			names = append(names, name)
		}
		return err
	}))
	return names
}

// content reads a file of the table, by its relative name or its URL.
func (w *world) content(name string) []byte {
	w.t.Helper()
	name = strings.TrimPrefix(name, w.location())
	if w.folder != "" {
		content, err := os.ReadFile(filepath.Join(w.folder, name))
		check(w.t, err)
		return content
	}
	stored, found := w.fake.Object(fakeaws.Bucket, prefix+name)
	if !found {
		w.t.Fatalf("%s is missing", name)
	}
	return stored.Body
}

func pack(t *testing.T, content []byte) []byte {
	t.Helper()
	var packed bytes.Buffer
	writer := gzip.NewWriter(&packed)
	_, err := writer.Write(content)
	check(t, err)
	check(t, writer.Close())
	return packed.Bytes()
}

func unpack(t *testing.T, packed []byte) []byte {
	t.Helper()
	reader, err := gzip.NewReader(bytes.NewReader(packed))
	check(t, err)
	content, err := io.ReadAll(reader)
	check(t, err)
	return content
}
