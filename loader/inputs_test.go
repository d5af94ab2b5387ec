package loader_test

import (
	"archive/zip"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/athenaload/athenaload/loader"
)

// zipOf takes names and contents in turn.
func zipOf(t *testing.T, members ...string) string {
	var packed strings.Builder
	w := zip.NewWriter(&packed)
	for member := range slices.Chunk(members, 2) {
		content, err := w.Create(member[0])
		if err == nil {
			_, err = io.WriteString(content, member[1])
		}
		if err != nil {
			t.Fatal(err)
		}
	}
	if err := w.Close(); err != nil {
		t.Fatal(err)
	}
	return packed.String()
}

func TestFilesAsTheirProducersWriteThem(t *testing.T) {
	l := newLanding(t, nil, false)
	for _, name := range []string{"a.bz2", "a.xz", "a.lz4"} {
		packed, err := os.ReadFile("../internal/read/input/testdata/" + name)
		l.check(err)
		l.put(name, string(packed))
	}
	l.put("b.seq", "\x1e{\"a\":2}\n\x1e{\n\"a\":3}\n")
	l.put("c.md5", "9e107d9d")
	l.put("d.zip", zipOf(t, "y", `{"a":5}`, "x", `{"a":4}`, "x.md5", "9e107d9d", "_z", `{"a":0}`))
	l.put("e.json", "[\n{\"a\":6},\n]\n")
	l.config.Exclude = []string{"*.md5"}
	_, err := l.load(l.config)
	mustFail(t, err, loader.ErrBadRecord, "e.json, line 2: malformed JSON: a comma follows the array's last element")

	l.config.OnError = loader.Discard
	result := l.want(l.config, loader.StatusLoaded, 6, 0)
	wantRows(t, l.config.Location, "{a:1} {a:1} {a:1} {a:2} {a:3} {a:4} {a:5} {a:6}")
	if !strings.Contains(strings.Join(result.Warnings, "\n"), `d.zip/_z", because`) || result.Rejected != 1 {
		t.Errorf("%d bad records, and the warnings %q", result.Rejected, result.Warnings)
	}
	l.wantUpToDate(l.config, 6)

	_, err = l.load(l.with(func(c *loader.Config) { c.OnlyNew, c.Exclude = false, []string{"*"} }))
	mustFail(t, err, loader.ErrConfig, "--exclude leaves out every file")
}

func TestFolderKeysJoinTheRecordsOfLoadsAndJobs(t *testing.T) {
	for _, way := range []string{"load", "job", "off"} {
		l := newLanding(t, nil, false)
		l.put("dt=2024-11-03/shop=a%2Fb/x.json", `{"a":1}`)
		l.put("dt=2024-11-04/y.zip", zipOf(t, "shop=c/y.json", `{"a":2}`, "shop=d/z.json", `{"a":3,"shop":"own"}`))
		l.config.IgnoreFolderKeys = way == "off"
		if way == "job" {
			_, err := l.runJob("id", 2, func() {})
			l.check(err)
		} else {
			l.want(l.config, loader.StatusLoaded, 2, 0)
		}
		if way == "off" {
			wantRows(t, l.config.Location, `{a:1} {a:2} {a:3,shop:"own"}`)
		} else {
			wantRowsInAnyOrder(t, l.config.Location, `{a:1,dt:2024-11-03,shop:"a/b"}`, `{a:2,dt:2024-11-04,shop:"c"}`, `{a:3,dt:2024-11-04,shop:"own"}`)
		}
	}
}

func TestSmallFilesKeepTheirNamesAndLines(t *testing.T) {
	// A program makes the chunk's lines anew.
	for _, program := range []string{"", "."} {
		l := newLanding(t, nil, false)
		folder, err := filepath.EvalSymlinks(l.in)
		l.check(err)
		var rows, wantBad, bad []string
		for i := range 20 {
			name, text, line := fmt.Sprintf("%02d", i), fmt.Sprintf("{\"n\":%d}\n\nbad\n", i), 1
			if i >= 10 {
				text, line = fmt.Sprintf("[\n{\"n\":\n%d},7]", i), 2
			}
			if i%4 == 0 {
				l.put(name, zipOf(t, "in", text))
				name += "/in"
			} else {
				l.put(name, text)
			}
			rows, wantBad = append(rows, traced(fmt.Sprint("n:", i), folder+"/"+name, line)), append(wantBad, l.in+name+":3")
		}
		l.config.Provenance, l.config.OnError, l.config.JQ = true, loader.Route, program
		l.config.OnReject = func(record *loader.RecordError) error {
			bad = append(bad, fmt.Sprint(record.Input, ":", record.Line))
			return nil
		}
		l.want(l.config, loader.StatusLoaded, 20, 0)
		wantTracedRows(t, l.config.Location, 1, rows...)
		if !slices.Equal(bad, wantBad) {
			t.Errorf("--jq %q: the bad records are at %q", program, bad)
		}
	}
}

func TestATableRemembersWhichFilesOfItsSourceHoldNoData(t *testing.T) {
	l := newLanding(t, nil, false)
	deliver := func(n int) {
		l.put(fmt.Sprint(n, "/data/a.json"), fmt.Sprintf(`{"Item":{"n":{"N":"%d"}}}`, n))
		l.put(fmt.Sprint(n, "/manifest-files.md5"), "9e107d9d")
	}
	deliver(1)
	l.want(l.with(func(c *loader.Config) { c.Source = loader.DynamoDB }), loader.StatusLoaded, 1, 0)
	deliver(2)
	l.want(l.config, loader.StatusLoaded, 1, 1)
	l.config.OnlyNew = false
	l.want(l.config, loader.StatusLoaded, 2, 0)
	if result, err := l.runJob("id", 2, func() {}); err != nil || result.Inputs != 2 {
		t.Errorf("the job had %d inputs: %v", result.Inputs, err)
	}
	l.wantRows(t, 1, 2, 1, 2, 1, 2)
}
