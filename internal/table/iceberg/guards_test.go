package iceberg

import (
	"context"
	"errors"
	"slices"
	"strings"
	"testing"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/glue/types"

	"github.com/athenaload/athenaload/internal/dev/fakeaws"
	"github.com/athenaload/athenaload/internal/fault"
	"github.com/athenaload/athenaload/internal/table/iceberg/metadata"
	"github.com/athenaload/athenaload/internal/table/site"
	"github.com/athenaload/athenaload/internal/table/target"
)

// editMetadata changes the current metadata file in place, as if another engine had written it so.
func (w *world) editMetadata(edit func(string) string) {
	v := w.view()
	w.put(v.url[len(w.location):], []byte(edit(string(v.files[v.url]))))
}

func forced(r *target.Request) { r.Force = true }

func TestALocationThatIsTaken(t *testing.T) {
	for _, c := range []struct {
		key   string
		job   job
		kind  error
		words string
	}{
		{"notes.txt", job{mode: target.Error}, fault.ErrExists, "notes.txt"},
		{"notes.txt", job{mode: target.Overwrite}, fault.ErrConfig, "--force"},
		{"metadata/00003-old.metadata.json", job{mode: target.Append}, fault.ErrConfig, "--force"},
		{"year=2024/t.parquet", job{mode: target.Overwrite, change: forced}, fault.ErrConfig, "Hive table's files"},
		{"t.orc", job{mode: target.Append}, fault.ErrConfig, "Hive table's files"},
		{site.HiveDefinitionKey, job{mode: target.Ignore}, fault.ErrConfig, "holds a Hive table"},
	} {
		w := local(t)
		w.put(c.key, []byte("x"))
		_, err := w.try(t.Context(), c.job)
		wantError(t, err, c.kind, c.words)
		if len(w.files()) != 1 {
			t.Errorf("%s: the location changed", c.key)
		}
	}

	w := remote(t, target.RegisterGlue)
	w.put("notes.txt", []byte("x"))
	if skip := w.load(job{mode: target.Ignore}).Skip; skip != target.Ignored {
		t.Errorf("got %q", skip)
	}
	w.load(job{mode: target.Overwrite, rows: rows("1 eu a"), change: forced})
	if strays := w.view().strays(); !slices.Equal(strays, rows(w.location+"notes.txt")) {
		t.Errorf("got %q", strays)
	}
}

func TestAFolderHoldsOneTable(t *testing.T) {
	w := local(t)
	w.load(job{mode: target.Error, rows: rows("1 eu a")})
	_, err := w.try(t.Context(), job{mode: target.Overwrite, change: func(r *target.Request) { r.Table = "other" }})
	wantError(t, err, fault.ErrConfig, `holds another table, "db.t"`)
	w.holds("1 eu a")
}

func TestOtherKindsOfTableAreRefusedByName(t *testing.T) {
	for words, input := range map[string]types.TableInput{
		"a Hive table":         {TableType: aws.String("EXTERNAL_TABLE")},
		"a view":               {TableType: aws.String("VIRTUAL_VIEW")},
		"a delta table":        {Parameters: map[string]string{"table_type": "DELTA"}},
		"no metadata_location": {Parameters: map[string]string{"table_type": "ICEBERG"}},
	} {
		w := remote(t, target.RegisterGlue)
		input.Name = aws.String("t")
		w.fake.PutTable(fakeaws.Database, input)
		_, err := w.try(t.Context(), job{mode: target.Overwrite, change: forced})
		wantError(t, err, fault.ErrConfig, words)
	}
}

func TestWhatCannotBeWrittenIsRefusedByName(t *testing.T) {
	for _, c := range [][3]string{
		{`"format-version":2`, `"format-version":1`, "format version 1"},
		{`"format-version":2`, `"format-version":3`, "format version 3"},
		{`"type":"long"`, `"type":"timestamp_ns"`, `column "id" has the Iceberg type timestamp_ns`},
		{`"transform":"identity"`, `"transform":"zorder"`, "transform zorder"},
		{`names":"{\"version\":1`, `names":"{\"version\":3`, "newer athenaload"},
		{`journal":"{\"version\":1`, `journal":"{\"version\":2`, "upgrade it"},
		{`lineage":"{\"version\":1`, `lineage":"{\"version\":2`, "upgrade it"},
		{`"write.format.default":"parquet"`, `"write.format.default":"ORC"`, "this one is ORC"},
	} {
		w := local(t)
		w.load(job{mode: target.Error})
		w.editMetadata(func(text string) string { return strings.Replace(text, c[0], c[1], 1) })
		_, err := w.try(t.Context(), job{mode: target.Upsert})
		wantError(t, err, fault.ErrConfig, c[2])
	}
}

// Each key is the first trace of another table's load, which began after this one had looked.
func TestAFirstLoadLooksAtItsLocationAgainWhenItCommits(t *testing.T) {
	const run = "01234567-0123-0123-0123-01234567"
	for key, words := range map[string]string{
		site.HiveHeartbeatFolder + "_a.json": "a load of a Hive table is running",
		site.HiveDefinitionKey:               "holds a Hive table",
		leaseKey(run):                        "another table, db.other",
		"t.parquet":                          "Hive table's files",
		"inner/metadata/v1.metadata.json":    "holds another table",
		"metadata/00000-else.metadata.json":  "--force",
	} {
		w := remote(t, target.RegisterGlue)
		stage := w.staged(job{mode: target.Append, rows: rows("1 eu a"), change: func(r *target.Request) { r.Database, r.CreateDatabase = "absent", true }})
		w.put(key, []byte(`{"version":1,"database":"db","table":"other","location":"s3://lake/t"}`))
		_, err := stage.commit(t.Context())
		wantError(t, err, fault.ErrConfig, words)
		if created := w.fake.Calls("CreateDatabase", "CreateTable"); len(w.files()) != 1 || len(created) > 0 {
			t.Errorf("%s: the load left %d files, and made the calls %v", key, len(w.files())-1, created)
		}
	}
}

func TestProjectionIsRefused(t *testing.T) {
	_, err := local(t).try(t.Context(), job{mode: target.Error, change: func(r *target.Request) { r.Projection = true }})
	wantError(t, err, fault.ErrConfig, "--projection")
}

func TestGlueCreatesATableWhoseDDLAthenaCannotParse(t *testing.T) {
	for _, refusal := range []*fakeaws.QueryError{{Message: "a syntax error", Type: syntaxError}, {Message: "line 3:7: mismatched input '<'"}} {
		w := remote(t, target.RegisterAthena)
		w.fake.Configure(func(o *fakeaws.Options) {
			o.Execute = func(_ context.Context, statement fakeaws.Statement) (fakeaws.Result, error) {
				if statement.Database != fakeaws.Database {
					t.Errorf("the DDL came with the database %q", statement.Database)
				}
				return fakeaws.Result{}, refusal
			}
		})
		warnings := w.load(job{mode: target.Error, rows: rows("1 eu a")}).Warnings
		if len(warnings) != 1 || !strings.Contains(warnings[0], throughGlue) || !strings.Contains(warnings[0], refusal.Message) {
			t.Errorf("got %q", warnings)
		}
		w.holds("1 eu a")
	}
}

func TestOnlyAForcedOverwriteMovesATable(t *testing.T) {
	w := remote(t, target.RegisterGlue)
	w.load(job{mode: target.Error, rows: rows("1 eu a")})
	w.location = "s3://lake/moved/"
	for _, j := range []job{{mode: target.Overwrite}, {mode: target.Append, change: forced}} {
		_, err := w.try(t.Context(), j)
		wantError(t, err, fault.ErrConfig, "is at s3://lake/t, not s3://lake/moved/")
	}
	w.load(job{mode: target.Overwrite, rows: rows("2 eu b"), change: forced})
	w.load(job{mode: target.Upsert, rows: rows("3 eu c")})
	w.location = "s3://lake/"
	if v := w.holds("2 eu b", "3 eu c"); !strings.HasPrefix(v.url, "s3://lake/moved/metadata/00002-") {
		t.Errorf("the metadata is %s", v.url)
	}
}

func TestDDLThatCreatesNothingFailsClean(t *testing.T) {
	for words, err := range map[string]error{"--register glue": nil, "no such codec": &fakeaws.QueryError{Message: "no such codec"}} {
		w := remote(t, target.RegisterAthena)
		w.fake.Configure(func(o *fakeaws.Options) {
			o.Execute = func(context.Context, fakeaws.Statement) (fakeaws.Result, error) { return fakeaws.Result{}, err }
		})
		_, err := w.try(t.Context(), job{mode: target.Error, rows: rows("1 eu a")})
		wantError(t, err, errRefused, words)
		w.holds()
	}
}

func TestAStoreWithoutConditionsNeedsGlueOrASingleWriter(t *testing.T) {
	w := remote(t, target.RegisterNone)
	w.fake.Configure(func(o *fakeaws.Options) { o.IgnoreIfNoneMatch = true })
	_, err := w.try(t.Context(), job{mode: target.Error, rows: rows("1 eu a")})
	wantError(t, err, fault.ErrConfig, "--single-writer")
	w.holds()
	w.load(job{mode: target.Error, rows: rows("1 eu a"), change: func(r *target.Request) { r.SingleWriter = true }})
	w.holds("1 eu a")
}

func TestAFolderWithAWrongHintIsStillFound(t *testing.T) {
	w := local(t)
	w.load(job{mode: target.Error})
	var want []string
	for _, hint := range rows("1", "", "99", "1") {
		w.put(hintKey, []byte(hint))
		want = append(want, "1 eu v"+hint)
		w.load(job{mode: target.Append, rows: want[len(want)-1:]})
		w.holds(want...)
	}
}

func TestTheFirstSnapshotThatDDLMakesIsReplacedOnlyIfItIsEmpty(t *testing.T) {
	for files, want := range map[string]error{"0": nil, "1": fault.ErrExists} {
		w := remote(t, target.RegisterAthena)
		w.fake.Configure(func(o *fakeaws.Options) {
			o.Execute = func(ctx context.Context, statement fakeaws.Statement) (fakeaws.Result, error) {
				result, err := w.executeDDL(ctx, statement)
				made := must(metadata.Parse(w.files()["s3://"+fakeaws.Bucket+"/"+athenasFile]))(t).Next("")
				delete(made.Properties, namesProperty)
				made.MetadataLog = nil
				made.Commit(7, "list", map[string]string{"total-data-files": files})
				w.fake.PutObject(fakeaws.Bucket, athenasFile, must(made.Marshal())(t))
				return result, err
			}
		})
		if _, err := w.try(t.Context(), job{mode: target.Error, rows: rows("1 eu a")}); !errors.Is(err, want) {
			t.Errorf("with %s files: %v", files, err)
		} else if err == nil {
			w.holds("1 eu a")
		}
	}
}

func TestAnOverwriteFindsAnotherDatabasesTableInTheLocation(t *testing.T) {
	for _, folder := range rows("sub/", "data/x/") {
		w := remote(t, target.RegisterGlue)
		w.load(job{mode: target.Append, rows: rows("1 eu a")})
		w.put(folder+"rows", []byte("x"))
		w.load(job{mode: target.Overwrite, rows: rows("2 eu b")})
		w.fake.PutTable("other", types.TableInput{Name: new("inner"), StorageDescriptor: &types.StorageDescriptor{Location: new(w.location + folder)}})
		_, err := w.try(t.Context(), job{mode: target.Overwrite})
		wantError(t, err, fault.ErrConfig, "other.inner")
	}
}
