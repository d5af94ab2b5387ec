//go:build linux

package main

import (
	"bytes"
	"encoding/xml"
	"errors"
	"os/exec"
	"runtime"
	"runtime/debug"
	"slices"
	"strings"
	"testing"
	"time"
)

func TestDifference(t *testing.T) {
	type columns = map[string]checksum
	want := digest{2, columns{"a": {2, 7}, "b": {1, 9}}}
	for _, c := range []struct {
		got  digest
		text string
	}{
		{want, ""},
		{digest{1, want.Columns}, "1 rows of 2"},
		{digest{2, columns{"a": {2, 7}, "b": {1, 8}}}, "differs in 1 of 2 columns, first `b`"},
		{digest{2, columns{"b": {1, 9}}}, "differs in 1 of 2 columns, first `a`"},
		{digest{2, columns{"a": {2, 7}, "b": {1, 9}, "c": {1, 1}}}, "differs in 1 of 2 columns, first `c`"},
	} {
		if text := c.got.difference(want); text != c.text {
			t.Errorf("%v: got %q, want %q", c.got, text, c.text)
		}
	}
}

var sampleRows = []row{{
	scenario: comparisons[0],
	ours:     result{tool: ourName, cost: cost{time.Second, time.Second, 100 << 20}, bytes: 90},
	peers: []result{
		{tool: duckDB.title, cost: cost{3 * time.Second, time.Second, 300 << 20}, bytes: 100},
		{tool: "Polars", cost: cost{2 * time.Second, time.Second, 2000 << 20}, bytes: 50},
		{tool: "pyarrow", cost: cost{wall: time.Millisecond}, failure: "over 120 s"},
	},
}}

func TestSummaryComparesWithTheFastestPeerThatFinished(t *testing.T) {
	var out bytes.Buffer
	printSummary(&out, sampleRows)
	if want := "| orders | 1.00 s, 100 MiB | Polars: 2.00 s, 2,000 MiB | 2.00 | 0.90 |\n"; !strings.HasSuffix(out.String(), want) {
		t.Errorf("got\n%swant\n%s", &out, want)
	}
}

func TestSummaryComparesWithTheFasterDuckDB(t *testing.T) {
	fast, slow := cost{wall: 2 * time.Second}, cost{wall: 3 * time.Second}
	for want, peers := range map[string][]result{
		"DuckDB 1.5: 2.00 s, 0 MiB | 2.00 | 0.90 |\n": {{tool: duckDB.title, cost: fast, bytes: 100}, {tool: duckDB2.title, cost: slow, bytes: 45}},
		"DuckDB 2: 2.00 s, 0 MiB | 2.00 | 2.00 |\n":   {{tool: duckDB.title, cost: slow, bytes: 100}, {tool: duckDB2.title, cost: fast, bytes: 45}},
	} {
		var out bytes.Buffer
		printSummary(&out, []row{{comparisons[0], sampleRows[0].ours, peers}})
		if !strings.HasSuffix(out.String(), want) {
			t.Errorf("got\n%swant\n%s", &out, want)
		}
	}
}

func TestChartIsDrawnToScale(t *testing.T) {
	var chart struct {
		Rects []struct {
			Width string `xml:"width,attr"`
		} `xml:"rect"`
		Texts []string `xml:"text"`
	}
	if err := xml.Unmarshal(drawChart(sampleRows), &chart); err != nil {
		t.Fatal(err)
	}
	var widths []string
	for _, rect := range chart.Rects[1:] {
		widths = append(widths, rect.Width)
	}
	if want := []string{"73", "11", "220", "33", "146", "220"}; !slices.Equal(widths, want) || !slices.Contains(chart.Texts, "over 120 s") {
		t.Errorf("bars %v, want %v; texts %q", widths, want, chart.Texts)
	}
}

func TestWrongFlagsAreNamed(t *testing.T) {
	for _, args := range [][]string{{"-peers", "duckdb,spark"}, {"-workloads", "x"}, {"-size", "big"}, {"-runs", "0"}} {
		if _, err := parseFlags(args); err == nil || !strings.Contains(err.Error(), args[0]) {
			t.Errorf("%v gave %v", args, err)
		}
	}
}

func TestPeakMemoryIsTheChildsOwn(t *testing.T) {
	if build, ok := debug.ReadBuildInfo(); ok && slices.Contains(build.Settings, debug.BuildSetting{Key: "-race", Value: "true"}) {
		t.Skip("the race detector never gives its shadow of the ballast back")
	}
	const ballast = 256 << 20
	runtime.KeepAlive(bytes.Repeat([]byte{1}, ballast))
	_, spent, err := timed(exec.Command("true"), limits{})
	if err != nil || spent.peakBytes <= 0 || spent.peakBytes >= ballast {
		t.Errorf("peak %d, error %v", spent.peakBytes, err)
	}
}

func TestLimitsStopAProcess(t *testing.T) {
	for want, limit := range map[overLimit]limits{"over 0.01 s": {10 * time.Millisecond, 1 << 40}, "over 0 MiB": {time.Hour, 1}} {
		if _, _, err := timed(exec.Command("sleep", "60"), limit); !errors.Is(err, want) {
			t.Errorf("got %v, want %v", err, want)
		}
	}
}
