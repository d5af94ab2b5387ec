package job_test

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/parquet-go/parquet-go"

	"github.com/athenaload/athenaload/internal/dev/fakeaws"
	"github.com/athenaload/athenaload/loader"
	"github.com/athenaload/athenaload/loader/iceberg"
)

// world is a table in a local folder or on the fake.
type world struct {
	*testing.T
	config loader.Config
	fake   *fakeaws.Server
}

func newWorld(t *testing.T, remote, isIceberg bool) *world {
	w := &world{T: t, config: loader.Config{Database: fakeaws.Database, Table: "t", Location: t.TempDir() + "/t/", LoadID: "job", Workers: 1}}
	if remote {
		w.fake = fakeaws.Start(t, fakeaws.Options{})
		w.config.Location, w.config.Connection = "s3://"+fakeaws.Bucket+"/t/", w.fake.Connection("driver")
	}
	if isIceberg {
		w.config.TableFormat, w.config.Register = iceberg.Format(), loader.RegisterGlue
	}
	return w
}

func worlds(t *testing.T, remotes []bool, test func(*world)) {
	for _, remote := range remotes {
		for _, isIceberg := range []bool{false, true} {
			t.Run(fmt.Sprintf("s3=%t,iceberg=%t", remote, isIceberg), func(t *testing.T) {
				t.Parallel()
				test(newWorld(t, remote, isIceberg))
			})
		}
	}
}

func everywhere(t *testing.T, test func(*world)) { worlds(t, []bool{false, true}, test) }
func onS3(t *testing.T, test func(*world))       { worlds(t, []bool{true}, test) }

func (w *world) iceberg() bool { return w.config.TableFormat != nil }

func (w *world) check(err error) {
	w.Helper()
	if err != nil {
		w.Fatal(err)
	}
}

func (w *world) refused(err, kind error, parts ...string) {
	w.Helper()
	if err == nil || kind != nil && !errors.Is(err, kind) {
		w.Fatalf("got %v, want an error of the kind %v", err, kind)
	}
	for _, part := range parts {
		if !strings.Contains(err.Error(), part) {
			w.Errorf("no %q in: %v", part, err)
		}
	}
}

func (w *world) equal(what string, got, want any) {
	w.Helper()
	if fmt.Sprint(got) != fmt.Sprint(want) {
		w.Errorf("%s:\n got %.2000v\nwant %.2000v", what, fmt.Sprint(got), fmt.Sprint(want))
	}
}

// as returns all that a later step is given.
func (w *world) as(client string) loader.Config {
	config := loader.Config{Location: w.config.Location, LoadID: w.config.LoadID, Workers: 1}
	if w.fake != nil {
		config.Connection = w.fake.Connection(client)
	}
	return config
}

// input returns a folder with a file for each text.
func (w *world) input(texts ...string) loader.Input {
	folder := w.TempDir()
	for i, text := range texts {
		w.check(os.WriteFile(filepath.Join(folder, fmt.Sprintf("%03d.ndjson", i)), []byte(text), 0o600))
	}
	return loader.Path(folder)
}

// numbered returns an input of files of one size, with two rows each, whose ids count up from first.
func (w *world) numbered(files, first int) loader.Input {
	texts := make([]string, files)
	for i := range texts {
		texts[i] = fmt.Sprintf(`{"id":%d,"p":"a"}`+"\n"+`{"id":%d,"p":"b"}`+"\n", first+2*i, first+2*i+1)
	}
	return w.input(texts...)
}

// infer plans a job and infers what it asks for.
func (w *world) infer(shards int, in loader.Input) loader.Job {
	w.Helper()
	planned, err := loader.PlanJob(w.Context(), w.config, shards, in)
	w.check(err)
	for _, shard := range slices.Backward(planned.ToInfer) {
		_, err := loader.InferShard(w.Context(), w.as("worker"), shard)
		w.check(err)
	}
	return planned
}

func (w *world) stage(shards ...int) {
	w.Helper()
	for _, shard := range shards {
		_, err := loader.StageShard(w.Context(), w.as("worker"), shard)
		w.check(err)
	}
}

func (w *world) ready(shards int, in loader.Input) {
	w.Helper()
	w.stage(w.infer(shards, in).ToStage...)
}

func (w *world) commit(want loader.Status) loader.Result {
	w.Helper()
	result, err := loader.CommitJob(w.Context(), w.as("driver"))
	w.check(err)
	w.equal("status", result.Status, want)
	return result
}

func (w *world) load(mode loader.IfExists, in loader.Input) {
	w.Helper()
	config := w.config
	config.LoadID, config.IfExists = "", mode
	_, err := loader.Load(w.Context(), config, in)
	w.check(err)
}

// objects returns all that is at the location, by key.
func (w *world) objects() map[string][]byte {
	found := map[string][]byte{}
	if w.fake != nil {
		for _, object := range w.fake.Objects(fakeaws.Bucket, "t/") {
			found[object.Key[len("t/"):]] = object.Body
		}
		return found
	}
	folder := os.DirFS(w.config.Location)
	err := fs.WalkDir(folder, ".", func(key string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() {
			found[key], err = fs.ReadFile(folder, key)
		}
		return err
	})
	if !errors.Is(err, fs.ErrNotExist) {
		w.check(err)
	}
	return found
}

func (w *world) keys(part string) (keys []string) {
	for key := range w.objects() {
		if strings.Contains(key, part) {
			keys = append(keys, key)
		}
	}
	slices.Sort(keys)
	return keys
}

// rows reads every Parquet file, in an Iceberg table those of no snapshot too, and sorts the rows.
func (w *world) rows() (rows []string) {
	w.Helper()
	for key, data := range w.objects() {
		if path.Ext(key) != ".parquet" {
			continue
		}
		folder := path.Dir(key)
		if w.iceberg() {
			folder = "."
		}
		for reader := parquet.NewReader(bytes.NewReader(data)); ; {
			batch := make([]parquet.Row, 1000)
			n, err := reader.ReadRows(batch)
			for _, row := range batch[:n] {
				rows = append(rows, strings.TrimPrefix(fmt.Sprint(folder, row), "."))
			}
			if errors.Is(err, io.EOF) {
				break
			}
			w.check(err)
		}
	}
	slices.Sort(rows)
	return rows
}

// clean checks that nothing of a job is left but its plan.
func (w *world) clean() {
	w.Helper()
	if w.fake != nil {
		w.equal("open uploads", len(w.fake.Uploads()), 0)
	}
	for _, key := range w.keys("_athenaload/") {
		if strings.Contains(key, "_jobs/") && !strings.Contains(key, "_plans/") || strings.HasSuffix(key, ".staged") || strings.Contains(key, "_iceberg/") {
			w.Errorf("%s is left", key)
		}
	}
}

// sameAsLoad compares a job with a load of the same input into a table like it.
func (w *world) sameAsLoad(shards int, in loader.Input) loader.Result {
	w.Helper()
	single := newWorld(w.T, w.fake != nil, w.iceberg())
	location, connection := single.config.Location, single.config.Connection
	single.config = w.config
	single.config.Location, single.config.Connection = location, connection
	want, err := loader.Load(w.Context(), single.config, in)
	w.check(err)
	if w.config.Rejects != "" {
		w.check(os.Remove(w.config.Rejects))
	}
	w.ready(shards, in)
	got := w.commit(loader.StatusLoaded)
	document := func(r loader.Result) string {
		r.DDL = strings.ReplaceAll(r.DDL, strings.TrimSuffix(r.Location, "/"), "")
		r.Files, r.Bytes, r.Location, r.QueryID = 0, 0, "", ""
		text, err := json.Marshal(r)
		w.check(err)
		return string(text)
	}
	w.equal("result", document(got), document(want))
	w.equal("rows", w.rows(), single.rows())
	w.equal("files", got.Files, len(w.keys(".parquet")))
	w.clean()
	return got
}
