package cli

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/athenaload/athenaload/loader"
)

func TestPrintable(t *testing.T) {
	const hostile = "é\x1b[2J\u009b\r\n\u202e\x7f\xff"
	if got, want := printable(hostile), `é\x1b[2J\u009b\r\n\u202e\x7f`+"\ufffd"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
	var document strings.Builder
	if err := writeJSON(&document, "<\u009b\x7f\x1b"); err != nil || document.String() != `"<\u009b\u007f\u001b"`+"\n" {
		t.Errorf("got %q, %v", &document, err)
	}
	if got := shorten("日本語の文", 7); got != "日本語…" {
		t.Errorf("got %q", got)
	}
}

func TestGroupWarnings(t *testing.T) {
	warnings := []string{"no path here", "a: dropped", "b: dropped"}
	for i := range 20 {
		warnings = append(warnings, fmt.Sprintf("n%d: is null in %d records; use --column 'n%d bigint'", i, i, i))
	}
	want := []string{
		"no path here",
		"a: dropped. The same goes for b.",
		"n0 is null in 0 records; use --column 'n0 bigint'. The same goes for n1, n2, n3, n4, n5, n6, n7, n8 and 11 more.",
	}
	if got := groupWarnings(warnings); !slices.Equal(got, want) {
		t.Errorf("got %q", got)
	}
	for c := 'a'; c <= 'z'; c++ {
		warnings = append(warnings, fmt.Sprintf("%c: kind %c", c, c))
	}
	if got := groupWarnings(warnings); len(got) != shownGroups+1 || !strings.HasPrefix(got[shownGroups], "this leaves out 17 more warnings") {
		t.Errorf("got %q", got)
	}
}

func TestProgressBar(t *testing.T) {
	var screen strings.Builder
	c := &console{out: &screen, width: 100, warned: map[string]bool{}}
	c.showProgress(loader.Progress{Phase: loader.PhaseLoading, Bytes: 50, TotalBytes: 100, Rows: 1234})
	c.warn("w")
	c.showProgress(loader.Progress{Phase: loader.PhaseCommitting})
	c.endProgress()
	contains(t, screen.String(), "Loading 1,234 rows", "%", "\rwarning: w\n", "Updating the table")
	if !strings.HasSuffix(screen.String(), " \r") || strings.Contains(screen.String(), "\x1b") {
		t.Errorf("the bar is left behind, or has escapes without colour: %q", &screen)
	}
}

func TestPreviewFits(t *testing.T) {
	preview := &loader.Preview{Columns: []string{"a", "b", "c"}, Rows: [][]*string{
		textRow("x\ty", strings.Repeat("z", 50), "hidden"), {nil, nil, nil},
	}}
	want := "a     b\n----  " + strings.Repeat("-", 30) + "\nx\\ty  " + strings.Repeat("z", 29) + "…\nNULL  NULL\n(2 of 2 rows, 2 of 3 columns"
	if got := formatPreview(preview, 40); !strings.HasPrefix(got, want) {
		t.Errorf("got\n%s\nwant\n%s", got, want)
	}
}

func TestSampleQueryQuotes(t *testing.T) {
	result := loader.Result{Database: "d", Table: `t"`, Location: "/it's/[x]/", Files: 1}
	_, athena := sampleQuery(result, "", true)
	_, duckDB := sampleQuery(result, "", false)
	contains(t, athena+duckDB, `"d"."t"""`, `'/it''s/[[]x]/**/*.parquet'`)
}
