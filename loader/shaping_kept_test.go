package loader_test

import (
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/athenaload/athenaload/loader"
	"github.com/athenaload/athenaload/loader/iceberg"
)

func TestALoadWithNothingToReadRemembersItsShaping(t *testing.T) {
	for _, way := range []string{"only-new", "load-id", "job", "follow"} {
		t.Run(way, func(t *testing.T) {
			inEachFormat(t, false, func(p *place) {
				first, file := p.in(loader.Append), loader.Path(p.write("a.json", `{"a":1}`))
				first.OnlyNew = way != "load-id"
				if way == "load-id" {
					first.LoadID = "one"
				}
				_, err := loader.Load(p.Context(), first, file)
				p.must(err)
				first.Drop, first.JQ = []string{"ssn"}, ".b = 1"
				switch way {
				case "job":
					first.LoadID = "job"
					_, err = loader.PlanJob(p.Context(), first, 1, file)
				case "follow":
					first.OnlyNew = false
					_, err = loader.Follow(p.Context(), first, loader.FollowOptions{Interval: time.Hour}, loader.Reader("in", strings.NewReader("")))
				default:
					_, err = loader.Load(p.Context(), first, file)
				}
				p.must(err)
				later := p.in(loader.Append)
				later.OnlyNew = true
				result, err := loader.Load(p.Context(), later, file, loader.Path(p.write("b.json", `{"a":2,"ssn":"x"}`)))
				p.must(err)
				p.equal("the next load", fmt.Sprint(result.Rows, " ", typesOf(result)), "1 a bigint, b bigint")
			})
		})
	}
}

func TestARejectKeepsTheRowThatTheProgramGave(t *testing.T) {
	config := inNewFolder(t, loader.Config{JQ: ".v += 1", Columns: []string{"n int"}, OnError: loader.Route, Rejects: t.TempDir() + "/rejects"})
	var got string
	config.OnReject = func(e *loader.RecordError) error {
		got += fmt.Sprintf("text %q, row %s", e.Text, e.Row)
		return nil
	}
	mustLoad(t, config, `{"n":1,"v":1}`, `{"n":"x","v":1}`)
	file, err := os.ReadFile(config.Rejects)
	if err != nil || got != `text "", row {"n":"x","v":2}` || !strings.Contains(string(file), `"text":"","row":"{\"n\":\"x\",\"v\":2}"`) {
		t.Errorf("got %s, and in the file %s, %v", got, file, err)
	}
}

func TestProvenanceMasksAHiddenFolderKey(t *testing.T) {
	t.Setenv(hmacKey, "key")
	for _, config := range []loader.Config{{Drop: []string{"ssn"}}, {JQ: ".SSN |= hmac"}, {JQ: "del(.SSN)"}} {
		config.Provenance = true
		p := &place{T: t, home: t.TempDir(), config: inNewFolder(t, config)}
		p.must(os.MkdirAll(p.path("in/SSN=secret/k=v"), 0o700))
		p.write("in/SSN=secret/k=v/a.json", `{"a":1}`)
		_, err := loader.Load(p.Context(), p.config, loader.Path(p.path("in")))
		p.must(err)
		if rows := fmt.Sprint(storedRows(t, p.config.Location)); strings.Contains(rows, "secret") || !strings.Contains(rows, "in/SSN=***/k=v/a.json") {
			t.Errorf("the table holds %s", rows)
		}
	}
}

func TestAHiddenFolderValueIsNeitherPrintedNorRecorded(t *testing.T) {
	for _, way := range []string{"load", "job"} {
		t.Run(way, func(t *testing.T) {
			inEachFormat(t, false, func(p *place) {
				deliver := func(folder, name, text string) {
					p.must(os.MkdirAll(p.path(folder), 0o700))
					p.write(folder+"/"+name, text)
				}
				config, in := p.in(loader.Append), loader.Path(p.path("in"))
				config.OnlyNew = true
				p.add(func(c *loader.Config) { c.Drop, c.Columns = []string{"ssn"}, []string{"a int"} }, `{"a":0}`)
				deliver("in/SSN=secret 1/k=v", "a.json", "{\"a\":1}\n{\n")
				deliver("in/SSN=secret2/k=v", "a.json", "{\"a\":1}\n{\n")
				deliver("in/SSN=secret2", "_hidden", "{}")
				_, err := loader.Load(p.Context(), config, in)
				mustFail(p.T, err, loader.ErrBadRecord, "in/SSN=***/k=v/a.json, line 2")
				_, err = loader.Load(p.Context(), config, loader.Path(p.path("in/SSN=secret3/a.json")))
				mustFail(p.T, err, nil, "in/SSN=***/a.json")

				config.OnError, config.Rejects = loader.Route, p.path("rejects")
				var result loader.Result
				if way == "job" {
					job := config
					job.LoadID = "job"
					_, err = loader.PlanJob(p.Context(), job, 1, in)
					p.must(err)
					_, err = loader.InferShard(p.Context(), job, 0)
					p.must(err)
					_, err = loader.StageShard(p.Context(), job, 0)
					p.must(err)
					result, err = loader.CommitJob(p.Context(), job)
				} else {
					result, err = loader.Load(p.Context(), config, in)
				}
				p.must(err)
				rejects, err := os.ReadFile(config.Rejects)
				p.must(err)
				if printed := asJSON(result) + string(rejects); strings.Contains(printed, "secret") || strings.Count(string(rejects), "SSN=***") != 2 {
					p.Errorf("printed %s", printed)
				}
				deliver("in/SSN=secret2/k=v", "a.json", `{"a":22}`)
				_, err = loader.Load(p.Context(), config, in)
				mustFail(p.T, err, nil, "in/SSN=***/k=v/a.json, which has changed")

				// Once the key is let in again, the history shows what was stored.
				p.alter(loader.AlterOptions{Columns: []string{"ssn string"}})
				var recorded []string
				for input, err := range loader.LoadedInputs(p.Context(), p.config, 2) {
					p.must(err)
					recorded = append(recorded, input.Path[strings.LastIndex(input.Path, "/in/"):])
				}
				p.equal("the record", fmt.Sprint(recorded), "[/in/SSN=***/k=v/a.json /in/SSN=***/k=v/a.json]")
				deliver("in/SSN=secret0/k=v", "a.json", "{\"a\":1}\n{\n")
				config.OnChanged = "skip"
				result, err = loader.Load(p.Context(), config, in)
				p.must(err)
				p.equal("new and skipped inputs", fmt.Sprint(result.Inputs, result.SkippedInputs), "1 2")
			})
		})
	}
}

func TestShapingSaysWhatHappened(t *testing.T) {
	result, err := loader.Load(t.Context(), inNewFolder(t, loader.Config{JQ: "empty"}), piped(`{"a":1}`, `{"a":2}`))
	if err == nil || !strings.Contains(err.Error(), "filtered out every record (2)") || result.Filtered != 2 {
		t.Errorf("got %v, with %d filtered", err, result.Filtered)
	}
	for _, date := range []string{`253402300800000`, `{"$numberLong":"-62135596800001"}`, `-99999999999999`, `"+010000-01-01T00:00:00Z"`} {
		far := mustLoad(t, inNewFolder(t, loader.Config{Source: loader.MongoDB, DryRun: true}), `{"at":{"$date":`+date+`}}`)
		if typesOf(far) != "at string" || !strings.Contains(fmt.Sprint(far.Warnings), "outside the years 1 to 9999") {
			t.Errorf("%s gives %s and %q", date, typesOf(far), far.Warnings)
		}
	}
	inEachFormat(t, false, func(p *place) {
		p.must(os.MkdirAll(p.path("in"), 0o700))
		p.write("in/_started", "")
		p.write("in/manifest-files.md5", "nqEH3Q==")
		p.write("in/items.json", `{"Item":{"a":{"N":"1"}}}`)
		config := p.config
		_, err := loader.Load(p.Context(), config, loader.Path(p.path("in")))
		mustFail(p.T, err, loader.ErrBadRecord, "add --source dynamodb")
		config.Source = loader.DynamoDB
		result, err := loader.Load(p.Context(), config, loader.Path(p.path("in")))
		p.must(err)
		wantWarnings(p.T, result.Warnings)
	})
}

func TestTheAdviceRemovesADroppedColumnsValuesFromIceberg(t *testing.T) {
	p := &place{T: t, config: inNewFolder(t, loader.Config{TableFormat: iceberg.Format()})}
	first, later := p.config, p.in(loader.Append)
	first.Compression, later.Drop = "none", []string{"ssn"}
	holders := func() (count int) {
		p.must(filepath.WalkDir(first.Location, func(path string, entry fs.DirEntry, err error) error {
			if err != nil || entry.IsDir() {
				return err
			}
			contents, err := os.ReadFile(path)
			if strings.Contains(string(contents), "secret") {
				count++
			}
			return err
		}))
		return count
	}
	mustLoad(t, first, `{"a":1,"ssn":"secret"}`)
	warnings := fmt.Sprint(mustLoad(t, later, `{"a":2,"ssn":"secret"}`).Warnings)
	if holders() == 0 || !strings.Contains(warnings, "--drop ssn --compression zstd") || !strings.Contains(warnings, "athenaload compact ") {
		t.Fatalf("%d files hold the value, and the warnings are %s", holders(), warnings)
	}
	_, err := loader.Alter(p.Context(), p.config, loader.AlterOptions{Drop: []string{"ssn"}, Compression: "zstd"})
	p.must(err)
	_, err = loader.Compact(p.Context(), p.config, loader.CompactOptions{Expire: time.Now()})
	p.must(err)
	if holders() > 0 {
		t.Errorf("%d files still hold the value", holders())
	}
}
