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
		{hiveRecord, job{mode: target.Ignore}, fault.ErrConfig, "it is a Hive table"},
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
		{`"type":"long"`, `"type":"uuid"`, `column "id" has the Iceberg type uuid`},
		{`"type":"long"`, `"type":"time"`, "type time"},
		{`"transform":"identity"`, `"transform":"zorder"`, "transform zorder"},
		{`{\"version\":1`, `{\"version\":3`, "newer athenaload"},
		{`"write.format.default":"parquet"`, `"write.format.default":"ORC"`, "this one is ORC"},
	} {
		w := local(t)
		w.load(job{mode: target.Error})
		w.editMetadata(func(text string) string { return strings.Replace(text, c[0], c[1], 1) })
		_, err := w.try(t.Context(), job{mode: target.Upsert})
		wantError(t, err, fault.ErrConfig, c[2])
	}
}

func TestSurroundingsAreCheckedBeforeAnythingIsWritten(t *testing.T) {
	for words, change := range map[string]func(*target.Request){
		"all of s3://lake/":      func(r *target.Request) { r.Location = "s3://lake/" },
		"s3://lake/t/in/a.json":  func(r *target.Request) { r.Protected = rows("s3://lake/t_2023/a.json", "s3://lake/t/in/a.json") },
		"holds the table db.sub": func(r *target.Request) { r.Location = "s3://lake/parent/" },
		"--create-database":      func(r *target.Request) { r.Database = "absent" },
		"--projection":           func(r *target.Request) { r.Projection = true },
	} {
		w := remote(t, target.RegisterAthena)
		w.fake.PutTable(fakeaws.Database, types.TableInput{
			Name: aws.String("sub"), StorageDescriptor: &types.StorageDescriptor{Location: aws.String("s3://lake/parent/sub")},
		})
		_, err := w.try(t.Context(), job{mode: target.Overwrite, change: change})
		wantError(t, err, fault.ErrConfig, words)
		if puts := w.fake.Calls("PutObject"); len(puts) > 0 {
			t.Errorf("%s: wrote %v", words, puts)
		}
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
