package hive

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"runtime/debug"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/glue/types"

	"github.com/athenaload/athenaload/athena"
	"github.com/athenaload/athenaload/internal/dev/fakeaws"
	"github.com/athenaload/athenaload/internal/store"
	"github.com/athenaload/athenaload/internal/store/open"
	"github.com/athenaload/athenaload/internal/table/site"
	"github.com/athenaload/athenaload/internal/table/target"
	"github.com/athenaload/athenaload/partition"
	"github.com/athenaload/athenaload/schema"
	"github.com/athenaload/athenaload/writers"
)

const (
	prefix = "sales/"
	// A patient process neither renews nor takes over within a test; a hasty one takes over at once.
	patient = time.Hour
	hasty   = 16 * time.Millisecond
)

func TestMain(m *testing.M) {
	if err := os.Setenv("AWS_EC2_METADATA_DISABLED", "true"); err != nil {
		panic(err)
	}
	// The SDK makes much garbage and keeps little.
	debug.SetGCPercent(2000)
	debug.SetMemoryLimit(256 << 20)
	os.Exit(m.Run())
}

// world is the table db.sales, on fake AWS or, without fake, in a local folder.
type world struct {
	t        testing.TB
	fake     *fakeaws.Server
	location string
}

func onAWS(t testing.TB, options fakeaws.Options) *world {
	return &world{t, fakeaws.Start(t, options), "s3://" + fakeaws.Bucket + "/" + prefix}
}

func onDisk(t testing.TB) *world {
	return &world{t: t, location: filepath.Join(t.TempDir(), "sales") + string(filepath.Separator)}
}

func everywhere(t *testing.T, test func(*testing.T, *world)) {
	t.Run("aws", func(t *testing.T) { test(t, onAWS(t, fakeaws.Options{PageSize: 3})) })
	t.Run("disk", func(t *testing.T) { test(t, onDisk(t)) })
}

// job is a load. Its zero value has the columns "a bigint" and no files.
type job struct {
	client  string
	mode    target.Mode
	columns string
	// by lists the columns that are partition keys.
	by     string
	format writers.Format
	// files holds "partition values:body", the values joined by commas.
	files []string
	term  time.Duration
	tweak func(*target.Request)
	wrap  func(store.Store) store.Store
	// origin is that of every column, and extraFields what the table is to remember.
	origin      schema.Origin
	extraFields string
	inputs      target.Inputs
	// undoes makes the job an undo of that entry.
	undoes int64
	// rewrites is set by rewriting.
	rewrites []string
}

func (w *world) must(err error) {
	w.t.Helper()
	if err != nil {
		w.t.Fatal(err)
	}
}

func (w *world) request(j job) target.Request {
	w.t.Helper()
	r := target.Request{Database: fakeaws.Database, Table: "sales", Location: w.location, Mode: j.mode, Register: target.RegisterNone}
	if w.fake != nil {
		r.Register, r.Connection = target.RegisterAthena, w.fake.Connection(cmp.Or(j.client, "loader"))
	}
	if j.tweak != nil {
		j.tweak(&r)
	}
	if w.fake != nil {
		var err error
		r.Client, err = athena.Connect(w.t.Context(), r.Connection)
		w.must(err)
	}
	return r
}

func (j job) hive() format {
	return format{term: cmp.Or(j.term, patient), open: func(r target.Request) (*site.Site, error) {
		objects, err := open.At(r, r.Location)
		if j.wrap != nil {
			objects = j.wrap(objects)
		}
		return site.New(r, objects), err
	}}
}

func (w *world) definition(j job) target.Definition {
	w.t.Helper()
	fields, err := schema.Parse([]byte(cmp.Or(j.columns, "a bigint")))
	w.must(err)
	d := target.Definition{Format: cmp.Or(j.format, writers.Parquet), Compression: writers.Snappy, Fields: fields}
	d.Remembered.ExtraFields = j.extraFields
	for i := range fields {
		fields[i].Origin = j.origin
	}
	for _, name := range strings.Fields(j.by) {
		d.PartitionKeys = append(d.PartitionKeys, partition.Key{
			Name: name, Source: []string{name}, Transform: partition.Identity, Type: fields[placesOf(fields)[name]].Type,
		})
	}
	return d
}

// stage returns a nil stage for a load that is skipped or fails.
func (w *world) stage(ctx context.Context, j job) (target.Stage, target.Skip, error) {
	table, err := j.hive().Open(ctx, w.request(j))
	if err != nil {
		return nil, "", err
	}
	if skip := table.State().Skip; skip != "" {
		return nil, skip, nil
	}
	table.(*openTable).change.Notes.Inputs = j.inputs
	if j.rewrites != nil && j.mode != target.Compact {
		if _, err := table.State().Contents.Reshape(w.definition(j)); err != nil {
			return nil, "", err
		}
	}
	stage, err := table.Begin(ctx, w.definition(j))
	if err != nil {
		return nil, "", err
	}
	sequences := map[string]int{}
	for _, spec := range j.files {
		values, body, _ := strings.Cut(spec, ":")
		var p target.Partition
		if j.by != "" {
			p.Values = typedValues(strings.Split(values, ","))
		}
		if err := stageFile(ctx, stage, p, sequences[values], body); err != nil {
			return nil, "", errors.Join(err, stage.Abort(ctx))
		}
		sequences[values]++
	}
	if j.rewrites != nil {
		if err := stageRewritten(ctx, j, table.(*openTable), stage); err != nil {
			return nil, "", errors.Join(err, stage.Abort(ctx))
		}
	}
	return stage, "", nil
}

// staged returns a stage whose uploads are all durable.
func (w *world) staged(j job) *stage {
	w.t.Helper()
	begun, _, err := w.stage(w.t.Context(), j)
	w.must(err)
	s := begun.(*stage)
	w.must(s.awaitFiles(w.t.Context()))
	w.t.Cleanup(s.heartbeat.stop)
	return s
}

func (w *world) loadIn(ctx context.Context, j job) (target.Outcome, error) {
	if j.mode == target.Undo {
		return j.hive().Undo(ctx, w.request(j), j.undoes)
	}
	stage, skip, err := w.stage(ctx, j)
	if stage == nil {
		return target.Outcome{Skip: skip}, err
	}
	outcome, err := stage.Commit(ctx, changeOf(stage))
	// The loader aborts every stage on its way out.
	return outcome, errors.Join(err, stage.Abort(ctx))
}

// changeOf returns the change that the stage's table was opened for.
func changeOf(s target.Stage) target.Change { return s.(*stage).table.change }

func (w *world) commit(s target.Stage) (target.Outcome, error) {
	return s.Commit(w.t.Context(), changeOf(s))
}

func (w *world) load(j job) (target.Outcome, error) { return w.loadIn(w.t.Context(), j) }

func (w *world) loaded(j job) target.Outcome {
	w.t.Helper()
	outcome, err := w.load(j)
	w.must(err)
	return outcome
}

func (w *world) recover(abandon bool) (target.Recovery, error) {
	j := job{client: "recoverer", term: hasty}
	return j.hive().Recover(w.t.Context(), w.request(j), abandon)
}

func (w *world) recovered() target.Recovery {
	w.t.Helper()
	report, err := w.recover(false)
	w.must(err)
	return report
}

func (w *world) put(key, body string) {
	w.t.Helper()
	if w.fake != nil {
		w.fake.PutObject(fakeaws.Bucket, prefix+key, []byte(body))
		return
	}
	path := filepath.Join(w.location, key)
	w.must(os.MkdirAll(filepath.Dir(path), 0o750))
	w.must(os.WriteFile(path, []byte(body), 0o600))
}

// objects reads the location without the store under test.
func (w *world) objects() map[string]string {
	w.t.Helper()
	objects := map[string]string{}
	if w.fake != nil {
		for _, object := range w.fake.Objects(fakeaws.Bucket, prefix) {
			objects[strings.TrimPrefix(object.Key, prefix)] = string(object.Body)
		}
		return objects
	}
	folder := os.DirFS(w.location)
	err := fs.WalkDir(folder, ".", func(path string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() {
			var data []byte
			data, err = fs.ReadFile(folder, path)
			objects[path] = string(data)
		}
		return err
	})
	if !errors.Is(err, fs.ErrNotExist) {
		w.must(err)
	}
	return objects
}

var anyRun = regexp.MustCompile(runPattern)

// data lists the data files as "key=body", with "RUN" for a generated id.
func (w *world) data() []string {
	var files []string
	for key, body := range w.objects() {
		if !strings.HasPrefix(key, site.RecordsFolder) {
			files = append(files, anyRun.ReplaceAllString(key, "RUN")+"="+body)
		}
	}
	slices.Sort(files)
	return files
}

func describeColumns(columns []types.Column) string {
	var texts []string
	for _, column := range columns {
		texts = append(texts, aws.ToString(column.Name)+" "+aws.ToString(column.Type))
	}
	return strings.Join(texts, ", ")
}

func describeStorage(storage *types.StorageDescriptor) string {
	serde := aws.ToString(storage.SerdeInfo.SerializationLibrary)
	return fmt.Sprintf("(%s) %s %s", describeColumns(storage.Columns), serde[strings.LastIndexByte(serde, '.')+1:],
		strings.TrimSuffix(aws.ToString(storage.Location), "/"))
}

// registered lists the table, then its partitions, as Glue holds them.
func (w *world) registered() []string {
	if w.fake == nil {
		return nil
	}
	table, found := w.fake.Table(fakeaws.Database, "sales")
	if !found {
		return nil
	}
	lines := []string{describeStorage(table.StorageDescriptor) + " by (" + describeColumns(table.PartitionKeys) + ")"}
	for _, p := range w.fake.Partitions(fakeaws.Database, "sales") {
		lines = append(lines, strings.Join(p.Values, ",")+" "+describeStorage(p.StorageDescriptor))
	}
	return lines
}

func (w *world) properties() map[string]string {
	if w.fake == nil {
		return nil
	}
	table, _ := w.fake.Table(fakeaws.Database, "sales")
	properties := maps.Clone(table.Parameters)
	// These differ with who created the table, and when.
	delete(properties, "transient_lastDdlTime")
	return properties
}

// state is all that a query or a later load can learn of the table.
func (w *world) state() string {
	objects := w.objects()
	lines := slices.Concat(w.data(), w.registered(), []string{fmt.Sprint(w.properties()), objects[definitionKey]})
	for key := range objects {
		if strings.HasPrefix(key, loadIDFolder) {
			lines = append(lines, "a load id")
		}
	}
	return strings.Join(lines, "\n")
}

// litter lists open uploads, and records other than those that stay.
func (w *world) litter() []string {
	var litter []string
	objects := w.objects()
	for key := range objects {
		kept := key == definitionKey || strings.HasPrefix(key, logFolder) || strings.HasPrefix(key, loadIDFolder) || isSegmentInUse(objects, key)
		if strings.HasPrefix(key, site.RecordsFolder) && !kept {
			litter = append(litter, key)
		}
	}
	if w.fake != nil {
		for _, upload := range w.fake.Uploads() {
			litter = append(litter, "upload of "+upload.Key)
		}
	}
	return litter
}

func (w *world) holds(files ...string) {
	w.t.Helper()
	w.same(w.data(), files...)
	if litter := w.litter(); len(litter) > 0 {
		w.t.Errorf("left behind: %q", litter)
	}
}

func (w *world) same(got []string, want ...string) {
	w.t.Helper()
	if !slices.Equal(got, want) {
		w.t.Errorf("got\n\t%s\nwant\n\t%s", strings.Join(got, "\n\t"), strings.Join(want, "\n\t"))
	}
}

func (w *world) fails(err, kind error, words string) {
	w.t.Helper()
	if err == nil || kind != nil && !errors.Is(err, kind) || !strings.Contains(err.Error(), words) {
		w.t.Errorf("got the error %v; want %q, of the kind %v", err, words, kind)
	}
}

// on applies a fault to each of a client's calls of one operation whose key has those words.
func (w *world) on(client, operation, key string, fault fakeaws.Fault) {
	w.fake.SetHook(func(c fakeaws.Call) fakeaws.Fault {
		if c.Client == client && c.Operation == operation && strings.Contains(c.Key, key) {
			return fault
		}
		return fakeaws.Fault{}
	})
}

func force(r *target.Request)   { r.Force = true }
func viaGlue(r *target.Request) { r.Register = target.RegisterGlue }

func withID(id string) func(*target.Request) { return func(r *target.Request) { r.LoadID = id } }
