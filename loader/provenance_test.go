package loader_test

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/athenaload/athenaload/loader"
	"github.com/athenaload/athenaload/loader/iceberg"
)

const provenanceTypes = "_source_file string, _source_line bigint, _loaded_at timestamp"

var loadedAtField = regexp.MustCompile(`[ ,]*_loaded_at:([^,}]*)`)

// wantTracedRows compares the rows without their _loaded_at, which must have that many distinct values.
func wantTracedRows(t *testing.T, location string, times int, want ...string) {
	t.Helper()
	var got []string
	seen := map[string]bool{}
	for _, row := range storedRows(t, location) {
		if match := loadedAtField.FindStringSubmatch(row); match != nil {
			seen[match[1]] = true
		}
		got = append(got, loadedAtField.ReplaceAllString(row[strings.Index(row, "{"):], ""))
	}
	slices.Sort(got)
	slices.Sort(want)
	if !slices.Equal(got, want) || len(seen) != times {
		t.Errorf("the table holds %.600s at %v, want %.600s at %d times", fmt.Sprint(got), seen, fmt.Sprint(want), times)
	}
}

func traced(own, file string, line int) string {
	return fmt.Sprintf("{%s,_source_file:%q,_source_line:%d}", own, file, line)
}

func TestProvenanceNumbersTheLinesOfEveryForm(t *testing.T) {
	for name, c := range map[string]struct {
		text, records string
		lines         []int
	}{
		"lines":     {"\n{\"a\":0}\r\n\r\n{\"a\":1,\"a\":1}\n{bad\n  {\"a\":2}", "", []int{2, 4, 6}},
		"array":     {"[\n{\"a\":0},{\n\"a\":1\n},\n7,\n\n{\"a\":2}]", "", []int{2, 2, 7}},
		"documents": {"{\n\"a\":0\n}\n\n{\n\"a\":1}{\"a\":2}", "", []int{1, 5, 6}},
		"wrapped":   {"{\"n\":1,\n\"r\":[\n{\"a\":0},\n{\"a\":1}]}\n{\"r\":[{\"a\":2}]}", "r", []int{3, 4, 5}},
	} {
		t.Run(name, func(t *testing.T) {
			folder := t.TempDir()
			t.Chdir(folder)
			if err := os.WriteFile("in.json", []byte(c.text), 0o600); err != nil {
				t.Fatal(err)
			}
			config := inNewFolder(t, loader.Config{Provenance: true, OnError: loader.Discard, Records: c.records})
			if _, err := loader.Load(t.Context(), config, loader.Path("in.json"), loader.Reader("pipe", strings.NewReader(c.text))); err != nil {
				t.Fatal(err)
			}
			var want []string
			for a, line := range c.lines {
				own := fmt.Sprint("a:", a)
				want = append(want, traced(own, filepath.Join(folder, "in.json"), line), traced(own, "pipe", line))
			}
			wantTracedRows(t, config.Location, 1, want...)
		})
	}
}

func TestProvenanceOutlastsChunksAndAWrongGuess(t *testing.T) {
	config := inNewFolder(t, loader.Config{Provenance: true, Workers: 3})
	records := generated(3000, func(i int) string { return fmt.Sprintf(`{"a":"r%d"}`+"\n", i) })
	records[2999] = `{"a":"r2999","_source_line":"own"}`
	result, err := loader.LoadInChunks(t.Context(), config, 512, 1<<20, loader.Reader("in", strings.NewReader(strings.Join(records, "\n"))))
	if err != nil || typesOf(result) != "a string, _source_line_2 string, "+provenanceTypes {
		t.Fatalf("got %s, %v", typesOf(result), err)
	}
	want := generated(3000, func(i int) string { return traced(fmt.Sprintf(`a:"r%d"`, i), "in", 2*i+1) })
	want[2999] = traced(`a:"r2999",_source_line_2:"own"`, "in", 5999)
	wantTracedRows(t, config.Location, 1, want...)
}

func TestATableRemembersProvenance(t *testing.T) {
	inBothFormats(t, func(t *testing.T, config loader.Config) {
		mustLoad(t, config, `{"a":1}`)
		config.Provenance = true
		mustLoad(t, config, `{"a":2}`)
		config.Provenance = false
		time.Sleep(2 * time.Millisecond)
		mustLoad(t, config, ``, `{"a":3,"_source_file":"mine"}`)
		wantTracedRows(t, config.Location, 2, "{a:1}", traced("a:2", "in", 1), `{a:3,_source_file:"in",_source_line:2,_source_file_2:"mine"}`)

		config.IfExists = loader.Overwrite
		mustLoad(t, config, `{"b":1}`)
		config.IfExists = loader.Append
		if got := typesOf(mustLoad(t, config, `{"b":2}`)); got != "b bigint, "+provenanceTypes {
			t.Errorf("after an overwrite the table has %s", got)
		}
	})
}

func TestProvenanceWithASchema(t *testing.T) {
	for _, extra := range []loader.ExtraFields{"", loader.DropExtra, loader.AddExtra, loader.RejectExtra} {
		config := inNewFolder(t, loader.Config{Provenance: true, Schema: declare(t, "a int"), ExtraFields: extra, PartitionBy: []string{"d=day(_loaded_at)"}})
		before := time.Now().UTC()
		if result := mustLoad(t, config, `{"a":1}`); len(result.Warnings) > 0 {
			t.Errorf("%q warns: %q", extra, result.Warnings)
		}
		wantTracedRows(t, config.Location, 1, traced("a:1", "in", 1))
		folder := filepath.Base(filepath.Dir(parquetFiles(t, config.Location)[0]))
		if folder != "d="+before.Format(time.DateOnly) && folder != "d="+time.Now().UTC().Format(time.DateOnly) {
			t.Errorf("the rows are in %s", folder)
		}
	}
}

func TestAColumnThatRecordsFillKeepsTheirValues(t *testing.T) {
	inBothFormats(t, func(t *testing.T, config loader.Config) {
		mustLoad(t, config, `{"a":1,"_source_file":"x"}`)
		config.Provenance = true
		wantWarnings(t, mustLoad(t, config, `{"a":2,"_source_file":"y"}`, `{"a":3}`).Warnings, "_source_file: the table has this column already")
		wantTracedRows(t, config.Location, 1, `{a:1,_source_file:"x"}`, traced("a:2", "y", 1), traced("a:3", "in", 2))
	})
	config := inNewFolder(t, loader.Config{Provenance: true, Columns: []string{"_source_line string"}})
	_, err := loader.Load(t.Context(), config, piped(`{"a":1}`))
	mustFail(t, err, loader.ErrConfig, "needs the column _source_line to be bigint")
}

func TestTheSchemaWithProvenanceGivesTheSameTable(t *testing.T) {
	const record = `{"_loaded_at":5,"a":1}`
	config := inNewFolder(t, loader.Config{Provenance: true, DryRun: true})
	found, err := loader.Infer(t.Context(), config, loader.InferOptions{}, piped(record))
	if err != nil {
		t.Fatal(err)
	}
	config.Schema = found.Fields
	result := mustLoad(t, config, record)
	row := result.Preview.Rows[0]
	if typesOf(result) != "_loaded_at_2 bigint, a bigint, "+provenanceTypes || *row[0] != "5" || *row[2] != "in" || *row[3] != "1" {
		t.Errorf("got %s, with %q, %q and %q", typesOf(result), *row[0], *row[2], *row[3])
	}
	if at, err := time.Parse(time.DateTime, *row[4]); err != nil || at.After(time.Now()) || at.Year() < 2024 {
		t.Errorf("_loaded_at is %s (%v)", *row[4], err)
	}
}

func TestProvenanceAsAnUpsertsKey(t *testing.T) {
	config := inNewFolder(t, loader.Config{TableFormat: iceberg.Format(), Provenance: true, IfExists: loader.Upsert, Key: []string{"_source_file", "_source_line"}})
	mustLoad(t, config, `{"a":1}`, `{"a":2}`)
	wantTracedRows(t, config.Location, 1, traced("a:1", "in", 1), traced("a:2", "in", 2))
}

func TestAJobsShardsShareTheirProvenance(t *testing.T) {
	inBothFormats(t, func(t *testing.T, config loader.Config) {
		config.Provenance = true
		mustLoad(t, config, `{"a":0}`)
		// The first file is large enough to be cut, and the table alone says that it must not be.
		config.Provenance, config.LoadID = false, "job"
		const blanks = 3 << 20
		large, small := filepath.Join(t.TempDir(), "large.json"), filepath.Join(t.TempDir(), "small.json")
		text := `{"a":1}` + "\n" + `{"a":2}` + strings.Repeat("\n", blanks) + `{"a":3}`
		if err := errors.Join(os.WriteFile(large, []byte(text), 0o600), os.WriteFile(small, []byte(`{"a":4}`), 0o600)); err != nil {
			t.Fatal(err)
		}
		time.Sleep(2 * time.Millisecond)
		if _, err := loader.PlanJob(t.Context(), config, 2, loader.Path(large), loader.Path(small)); err != nil {
			t.Fatal(err)
		}
		for _, step := range []func(context.Context, loader.Config, int) (loader.Shard, error){loader.InferShard, loader.StageShard} {
			for shard := range 2 {
				time.Sleep(2 * time.Millisecond)
				if _, err := step(t.Context(), config, shard); err != nil {
					t.Fatal(err)
				}
			}
		}
		if _, err := loader.CommitJob(t.Context(), config); err != nil {
			t.Fatal(err)
		}
		wantTracedRows(t, config.Location, 2,
			traced("a:0", "in", 1), traced("a:1", large, 1), traced("a:2", large, 2), traced("a:3", large, 2+blanks), traced("a:4", small, 1))
	})
}
