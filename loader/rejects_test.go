package loader_test

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/athenaload/athenaload/loader"
)

func TestABadRecordSaysWhereWhyAndWhatToDo(t *testing.T) {
	for _, c := range []struct {
		input, text string
		line        int64
	}{
		{"{\"l\":[]}\r\n\r\n{\"l\":[{\"n\":\"x\"}]}\r\n", `{"l":[{"n":"x"}]}`, 3},
		{"[\n {\"l\":[]},\n {\n  \"l\": [\n   {\"n\": \"x\"}]}\n]", "{\n  \"l\": [\n   {\"n\": \"x\"}]}", 5},
	} {
		config := inNewFolder(t, loader.Config{Columns: []string{"l[].n int"}})
		_, err := loader.Load(t.Context(), config, piped(c.input))
		mustFail(t, err, loader.ErrBadRecord, "--on-error")
		want := &loader.RecordError{
			Input: "in", Line: c.line, Path: "l[].n", Value: `"x"`, Reason: "does not fit int: it is not a number",
			Remedy: "correct the value, or add --column 'l[].n string'", Text: []byte(c.text),
		}
		if got, _ := errors.AsType[*loader.RecordError](err); !reflect.DeepEqual(got, want) {
			t.Errorf("got %#v, want %#v", got, want)
		}
		wantRows(t, config.Location, "")
	}
}

func TestRemedies(t *testing.T) {
	for record, want := range map[string]string{
		`{"at":1700000000}`: "--time-format epoch-seconds",
		`{"at":"1/2/24"}`:   "name its form with --time-format",
		`{"s":[{"x":1}]}`:   "s[].FIELD",
		`"{\"at\":null}"`:   "encoded twice",
		`{"at":null},`:      "put [ and ] around",
	} {
		_, err := loader.Load(t.Context(), inNewFolder(t, loader.Config{Columns: []string{"at timestamp", "s.x int"}}), piped("{}", "{}", record))
		mustFail(t, err, loader.ErrBadRecord, want)
	}
}

func TestMaxErrors(t *testing.T) {
	records := []string{`{"a":1}`, `{`, `{"a":2}`, `nope`}
	config := inNewFolder(t, loader.Config{OnError: loader.Discard, MaxErrors: 1})
	_, err := loader.Load(t.Context(), config, piped(records...))
	mustFail(t, err, loader.ErrBadRecord, "passes --max-errors 1: in, line 4")
	config.MaxErrors = 2
	if result := mustLoad(t, config, records...); result.Rows != 2 || result.Rejected != 2 {
		t.Errorf("got %+v", result)
	}
}

func TestRoutedRecordsCanBeFixedAndLoaded(t *testing.T) {
	config := inNewFolder(t, loader.Config{Columns: []string{"n int"}, OnError: loader.Route, Rejects: filepath.Join(t.TempDir(), "rejects"), IfExists: loader.Append})
	mustLoad(t, config, `{"n":1}`, `{"n": "two"}`, `{"n":3`, "{\"n\":4,\"s\":\"caf\xe9\"}")
	routed, err := os.ReadFile(config.Rejects)
	if err != nil {
		t.Fatal(err)
	}
	var fixed []string
	for line := range bytes.Lines(routed) {
		var reject struct {
			Input, Reason, Text string
			Line                int
			Exact               []byte `json:"text_base64"`
		}
		if err := json.Unmarshal(line, &reject); err != nil || reject.Input != "in" || reject.Line != len(fixed)+2 || reject.Reason == "" {
			t.Fatalf("%s: %v", line, err)
		}
		if reject.Exact != nil {
			reject.Text = string(reject.Exact)
		}
		fixed = append(fixed, strings.NewReplacer(`"two"`, "2", ":3", ":3}", "\xe9", "é").Replace(reject.Text))
	}
	wantWarnings(t, mustLoad(t, config, fixed...).Warnings, "--rejects: the records that were there already")
	if got, want := slices.Sorted(slices.Values(storedRows(t, config.Location))), []string{"{n:1}", "{n:2}", "{n:3}", `{n:4,s:"café"}`}; !slices.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
	kept, _ := filepath.Glob(config.Rejects + ".*")
	if len(kept) != 1 {
		t.Fatalf("the earlier rejects are in %v", kept)
	}
	if earlier, err := os.ReadFile(kept[0]); err != nil || !bytes.Equal(earlier, routed) {
		t.Errorf("the earlier rejects became %q (%v)", earlier, err)
	}
}

func TestRejectsThatCannotBeKeptFailTheLoad(t *testing.T) {
	file, refusal := filepath.Join(t.TempDir(), "file"), errors.New("the queue is full")
	if err := os.WriteFile(file, nil, 0o600); err != nil {
		t.Fatal(err)
	}
	for words, config := range map[string]loader.Config{
		"--rejects":     {OnError: loader.Route, Rejects: filepath.Join(file, "rejects")},
		refusal.Error(): {OnError: loader.Route, OnReject: func(*loader.RecordError) error { return refusal }},
	} {
		config = inNewFolder(t, config)
		_, err := loader.Load(t.Context(), config, piped(`{"a":1}`, `{`))
		mustFail(t, err, nil, words)
		wantRows(t, config.Location, "")
	}
}

func TestLoadsAtOnceLoseNoneOfEachOthersRejects(t *testing.T) {
	folder := t.TempDir()
	var loads sync.WaitGroup
	for i := range 8 {
		config := inNewFolder(t, loader.Config{OnError: loader.Route, Rejects: filepath.Join(folder, "bad.ndjson")})
		loads.Go(func() {
			if _, err := loader.Load(t.Context(), config, piped(`{"a":1}`, fmt.Sprintf("torn-%d", i))); err != nil {
				t.Error(err)
			}
		})
	}
	loads.Wait()
	var kept []byte
	files, _ := filepath.Glob(filepath.Join(folder, "*"))
	for _, file := range files {
		data, err := os.ReadFile(file)
		if err != nil {
			t.Fatal(err)
		}
		kept = append(kept, data...)
	}
	for i := range 8 {
		if !bytes.Contains(kept, fmt.Appendf(nil, "torn-%d", i)) {
			t.Errorf("the bad record of load %d is gone", i)
		}
	}
}
