package iceberg

import (
	"context"
	"crypto/md5"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"runtime/debug"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/glue/types"

	"github.com/athenaload/athenaload/athena"
	"github.com/athenaload/athenaload/internal/columns/column"
	"github.com/athenaload/athenaload/internal/dev/fakeaws"
	"github.com/athenaload/athenaload/internal/fault"
	"github.com/athenaload/athenaload/internal/table/iceberg/metadata"
	"github.com/athenaload/athenaload/internal/table/target"
	"github.com/athenaload/athenaload/internal/write/datafile"
	"github.com/athenaload/athenaload/internal/write/encode"
	"github.com/athenaload/athenaload/partition"
	"github.com/athenaload/athenaload/schema"
	"github.com/athenaload/athenaload/writers"
)

// world is a table's surroundings: a local folder, or the fake of AWS.
type world struct {
	t        *testing.T
	fake     *fakeaws.Server
	location string
	register target.Register
	format   Format
	// connect, if set, points a request at real servers.
	connect func(*target.Request)
}

func local(t *testing.T) *world {
	return &world{t: t, location: filepath.Join(t.TempDir(), "t") + string(filepath.Separator), register: target.RegisterNone}
}

func remote(t *testing.T, register target.Register) *world {
	w := &world{t: t, location: "s3://" + fakeaws.Bucket + "/t/", register: register}
	w.fake = fakeaws.Start(t, fakeaws.Options{Execute: w.executeDDL})
	return w
}

// clone returns another fake with the same objects and table.
func (w *world) clone(t *testing.T) *world {
	copied := remote(t, w.register)
	copied.format = w.format
	for _, object := range w.fake.Objects(fakeaws.Bucket, "") {
		copied.fake.PutObject(fakeaws.Bucket, object.Key, object.Body)
	}
	if entry, ok := w.fake.Table(fakeaws.Database, "t"); ok {
		copied.fake.PutTable(fakeaws.Database, types.TableInput{Name: entry.Name, Parameters: entry.Parameters, StorageDescriptor: entry.StorageDescriptor})
	}
	return copied
}

func TestMain(m *testing.M) {
	debug.SetGCPercent(400) // The sweeps make much garbage and keep little.
	m.Run()
}

func everywhere(t *testing.T, test func(*testing.T, *world)) {
	t.Parallel()
	t.Run("local", func(t *testing.T) { test(t, local(t)) })
	for _, register := range []target.Register{target.RegisterGlue, target.RegisterAthena, target.RegisterNone} {
		if testing.Short() && register != target.RegisterAthena {
			continue
		}
		t.Run(string(register), func(t *testing.T) { test(t, remote(t, register)) })
	}
}

const athenasFile = "t/metadata/00000-athena.metadata.json"

// executeDDL makes an empty table as Athena does, of the statements that these tests cause.
func (w *world) executeDDL(_ context.Context, statement fakeaws.Statement) (fakeaws.Result, error) {
	if _, exists := w.fake.Table(fakeaws.Database, "t"); exists {
		return fakeaws.Result{}, &fakeaws.QueryError{Message: "Table already exists"}
	}
	_, columns, _ := strings.Cut(statement.SQL, "(\n")
	columns, _, _ = strings.Cut(columns, "\n)")
	fields, err := schema.Parse([]byte(columns))
	if err != nil {
		return fakeaws.Result{}, err
	}
	number(schema.StructOf(fields...), new(100)) // Not the ids that the load's files have.
	d := target.Definition{Format: writers.Parquet, Compression: writers.Zstd, Fields: fields}
	if strings.Contains(statement.SQL, "PARTITIONED BY (`region`)") {
		d.PartitionKeys = byRegion()
	}
	table := metadata.New()
	table.Location, table.Properties["made-by"] = strings.TrimSuffix(w.location, "/"), "athena"
	err = define(table, d, true)
	data, _ := table.Marshal()
	w.fake.PutObject(fakeaws.Bucket, athenasFile, data)
	w.fake.PutTable(fakeaws.Database, types.TableInput{
		Name: aws.String("t"), TableType: aws.String("EXTERNAL_TABLE"),
		Parameters: map[string]string{"table_type": "ICEBERG", metadataParameter: "s3://" + fakeaws.Bucket + "/" + athenasFile},
	})
	return fakeaws.Result{}, err
}

func byRegion() []partition.Key {
	return []partition.Key{{Name: "region", Source: []string{"region"}, Transform: partition.Identity}}
}

// job is a load. Each row is "id region value", and each extra column repeats the value.
type job struct {
	mode   target.Mode
	rows   []string
	extra  []string
	client string
	// flat leaves a new table unpartitioned.
	flat   bool
	change func(*target.Request)
	// inputs names the files that the rows came from, in order. With onlyNew, no racing load may have loaded one.
	inputs  []string
	onlyNew bool
	// undo is the entry that a job of mode Undo takes back.
	undo int64
	// reshape changes the table's definition. With rewrites the job replaces every file, and with expires it keeps no earlier snapshot.
	reshape           func(*target.Definition)
	rewrites, expires bool
}

func (w *world) request(j job) target.Request {
	r := target.Request{
		Database: fakeaws.Database, Table: "t", Location: w.location, Mode: j.mode, Register: w.register,
		Memory: 1 << 20, TempDir: os.TempDir(),
	}
	if w.fake != nil {
		r.Connection = w.fake.Connection("client" + j.client)
		var err error
		if r.Client, err = athena.Connect(context.Background(), r.Connection); err != nil {
			w.t.Error(err)
		}
	}
	if w.connect != nil {
		w.connect(&r)
	}
	if j.change != nil {
		j.change(&r)
	}
	return r
}

func text(name string) schema.Field {
	return schema.Field{Name: name, Type: schema.Type{Kind: schema.String}}
}

func (j job) definition(existing *target.Definition) target.Definition {
	d := target.Definition{Format: writers.Parquet, Compression: writers.Snappy, Fields: []schema.Field{
		{Name: "id", Type: schema.Type{Kind: schema.BigInt}}, text("region"), text("value"),
	}}
	if !j.flat {
		d.PartitionKeys = byRegion()
	}
	if existing != nil && j.mode.Extends() {
		d = *existing
	}
	for _, name := range j.extra {
		if indexOfName(d.Fields, name) < 0 {
			d.Fields = append(slices.Clip(d.Fields), text(name))
		}
	}
	return d
}

func (j job) batch(d target.Definition, rows []string) *column.Batch {
	batch := column.NewBatch(d.Fields)
	for _, row := range rows {
		var id int64
		var region, value string
		_, _ = fmt.Sscan(row, &id, &region, &value)
		cells := map[string]string{"region": region, "value": value}
		for _, name := range j.extra {
			cells[name] = value
		}
		for i, f := range d.Fields {
			vector := &batch.Columns[i]
			if cell, ok := cells[f.Name]; ok {
				vector.Mark(batch.Rows)
				vector.Bytes = append(vector.Bytes, cell...)
				vector.Ends = append(vector.Ends, uint32(len(vector.Bytes)))
			} else if f.Name == "id" {
				vector.Mark(batch.Rows)
				vector.Words = append(vector.Words, id)
			}
		}
		batch.Rows++
	}
	return batch
}

// rowsPerFile makes a partition of many rows span files.
const rowsPerFile = 700

// staged is a load that lacks only its commit.
type staged struct {
	target.Stage
	change target.Change
	// again is set for an upsert, which a load stages anew after a conflict.
	again func(context.Context) (target.Outcome, error)
}

func (s *staged) commit(ctx context.Context) (target.Outcome, error) {
	outcome, err := s.Commit(ctx, s.change)
	if s.again != nil && errors.Is(err, fault.ErrConflict) && !errors.Is(err, fault.ErrPending) && !errors.Is(err, target.ErrInputsTaken) {
		return s.again(ctx)
	}
	return outcome, err
}

// stage does all of a load but its commit. It returns no stage for a load that is skipped.
func (w *world) stage(ctx context.Context, j job) (*staged, target.Skip, error) {
	request := w.request(j)
	table, err := w.format.Open(ctx, request)
	if err != nil {
		return nil, "", err
	}
	if skip := table.State().Skip; skip != "" {
		return nil, skip, nil
	}
	d, prepare, change := j.definition(table.State().Definition), table.Prepare, request.Change()
	if j.reshape != nil {
		d.Fields, d.PartitionKeys = cloneFields(d.Fields), slices.Clone(d.PartitionKeys)
		j.reshape(&d)
		prepare, change.Conditions.IfExists = table.State().Contents.Reshape, target.Reshape
	}
	plan, err := prepare(d)
	if err != nil {
		return nil, "", err
	}
	var again func(context.Context) (target.Outcome, error)
	if j.mode == target.Upsert {
		again = func(ctx context.Context) (target.Outcome, error) { return w.try(ctx, j) }
		if err := j.supersede(ctx, table.State(), plan.Definition, &change); err != nil {
			return nil, "", err
		}
	}
	stage, err := table.Begin(ctx, plan.Definition)
	if err != nil {
		return nil, "", err
	}
	err = j.write(ctx, stage, plan.Definition)
	if err == nil && j.rewrites {
		state := table.State()
		state.Contents, change.Remove.Rows = withoutRows{state.Contents, change.Remove.Rows}, nil
		change.Remove.Files, err = rewriteAll(ctx, state, stage, plan.Definition)
	}
	if err != nil {
		_ = stage.Abort(ctx)
		return nil, "", err
	}
	if j.expires {
		change.Remove.StatesBefore = time.Now().Add(time.Minute)
	}
	change.Notes.Rows, change.Notes.Inputs = int64(len(j.rows)), inputsOf(j.inputs)
	if j.onlyNew {
		change.Conditions.NewInputs = new(table.State().Journal.Newest())
	}
	return &staged{stage, change, again}, "", nil
}

func inputsOf(paths []string) target.Inputs {
	if paths == nil {
		return nil
	}
	return func(yield func(target.Input, error) bool) {
		for _, path := range paths {
			if !yield(target.Input{Path: path, Size: 1, Digest: md5.Sum([]byte(path))}, nil) {
				return
			}
		}
	}
}

func (j job) write(ctx context.Context, stage target.Stage, d target.Definition) error {
	var regions []string
	rowsOf := map[string][]string{}
	for _, row := range j.rows {
		region := ""
		if len(d.PartitionKeys) > 0 {
			region = strings.Fields(row)[1]
		}
		if rowsOf[region] == nil {
			regions = append(regions, region)
		}
		rowsOf[region] = append(rowsOf[region], row)
	}
	encoder, err := encode.New(d.Format, d.Compression, datafile.Options{Fields: d.Fields, Iceberg: true})
	if err != nil {
		return err
	}
	for id, region := range regions {
		p := target.Partition{ID: uint32(id)}
		if region != "" {
			p.Values = []partition.Value{{Text: region}}
		}
		// Files may finish in any order.
		for sequence, rows := range slices.Backward(slices.Collect(slices.Chunk(rowsOf[region], rowsPerFile))) {
			file, err := stage.Create(ctx, p, sequence)
			if err != nil {
				return err
			}
			group, err := encoder.Encode([]*column.Batch{j.batch(d, rows)}, 1)
			if err != nil {
				return err
			}
			out := encoder.NewFile(file)
			if err := out.Append(group); err != nil {
				return err
			}
			stats, err := out.Close()
			if err != nil {
				return err
			}
			if err := file.Finish(stats); err != nil {
				return err
			}
		}
	}
	return nil
}

func (w *world) try(ctx context.Context, j job) (target.Outcome, error) {
	if j.mode == target.Undo {
		return w.format.Undo(ctx, w.request(j), j.undo)
	}
	stage, skip, err := w.stage(ctx, j)
	if stage == nil {
		return target.Outcome{Skip: skip}, err
	}
	return stage.commit(ctx)
}

func (w *world) load(j job) target.Outcome {
	w.t.Helper()
	return must(w.try(w.t.Context(), j))(w.t)
}

func (w *world) staged(j job) *staged {
	w.t.Helper()
	stage, _, err := w.stage(w.t.Context(), j)
	if err != nil {
		w.t.Fatal(err)
	}
	return stage
}

// recover takes every load for dead that does not renew its lease at once.
func (w *world) recover(abandon bool) target.Recovery {
	w.t.Helper()
	return must(Format{LeaseTerm: time.Millisecond}.Recover(w.t.Context(), w.request(job{client: "recover"}), abandon))(w.t)
}

func must[T any](value T, err error) func(*testing.T) T {
	return func(t *testing.T) T {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
		return value
	}
}

func wantError(t *testing.T, err, kind error, words string) {
	t.Helper()
	if err == nil || kind != nil && !errors.Is(err, kind) || !strings.Contains(err.Error(), words) {
		t.Errorf("got error %v, want %v with %q", err, kind, words)
	}
}

// files returns everything at the location, by URL.
func (w *world) files() map[string][]byte {
	files := map[string][]byte{}
	if w.fake != nil {
		for _, object := range w.fake.Objects(fakeaws.Bucket, strings.TrimPrefix(w.location, "s3://"+fakeaws.Bucket+"/")) {
			files["s3://"+fakeaws.Bucket+"/"+object.Key] = object.Body
		}
		for _, upload := range w.fake.Uploads() {
			files["an open upload of "+upload.Key] = nil
		}
		return files
	}
	_ = filepath.WalkDir(w.location, func(path string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return nil
		}
		// A stage that is still open may move a file meanwhile.
		if data, err := os.ReadFile(path); !errors.Is(err, fs.ErrNotExist) {
			files[filepath.ToSlash(path)] = must(data, err)(w.t)
		}
		return nil
	})
	return files
}

func (w *world) put(key string, data []byte) {
	if w.fake != nil {
		w.fake.PutObject(fakeaws.Bucket, "t/"+key, data)
		return
	}
	path := filepath.Join(w.location, key)
	if err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o750), os.WriteFile(path, data, 0o600)); err != nil {
		w.t.Fatal(err)
	}
}
