//go:build linux

package main

import (
	"cmp"
	"fmt"
	"io"
	"os"
	"regexp"
	"runtime"
	"strings"
	"time"

	"github.com/dustin/go-humanize"
)

type row struct {
	scenario scenario
	ours     result
	peers    []result
}

func (r row) results() []result { return append([]result{r.ours}, r.peers...) }

const absent = "–"

func seconds(d time.Duration) string { return fmt.Sprintf("%.2f s", d.Seconds()) }
func mebibytes(n int64) string       { return humanize.Comma((n+1<<19)>>20) + " MiB" }

func ratio[T ~int64](a, b T) string {
	if a == 0 || b == 0 {
		return absent
	}
	return fmt.Sprintf("%.2f", float64(a)/float64(b))
}

func (b *bench) conditions() string {
	processor := runtime.GOARCH
	cpuinfo, _ := os.ReadFile("/proc/cpuinfo")
	if model := regexp.MustCompile(`model name\s*: (.*)`).FindSubmatch(cpuinfo); model != nil {
		processor = string(model[1])
	}
	tools := []string{runtime.Version()}
	for _, p := range b.peers {
		if version, ran := b.versions[p.title]; ran {
			product, _, _ := strings.Cut(p.title, " ")
			tools = append(tools, product+" "+version)
		}
	}
	return fmt.Sprintf("%s of NDJSON (seed %d) to snappy files, best of %d, on %d cores of %s. %s.",
		humanize.Bytes(b.size), b.seed, b.runs, runtime.NumCPU(), processor, strings.Join(tools, ", "))
}

func printHeader(w io.Writer, titles ...string) {
	fmt.Fprintln(w)
	printCells(w, titles...)
	fmt.Fprintln(w, strings.Repeat("|---", len(titles))+"|")
}

func printCells(w io.Writer, cells ...string) {
	fmt.Fprintln(w, "| "+strings.Join(cells, " | ")+" |")
}

// figures drops the times and sizes of an entrant that failed in any run.
func (r result) figures() result {
	if r.failure != "" {
		return result{tool: r.tool, failure: r.failure}
	}
	return r
}

// brief gives the wall time and peak memory.
func (r result) brief() string {
	text := cmp.Or(r.failure, seconds(r.wall)+", "+mebibytes(r.peakBytes))
	if r.mismatch != "" {
		text += " (wrong rows)"
	}
	return text
}

func (r result) cells() []string {
	if r.failure != "" {
		return []string{r.failure, absent, absent, absent, absent, absent}
	}
	return []string{
		seconds(r.wall), seconds(r.cpu), mebibytes(r.peakBytes), humanize.Comma(int64(r.files)),
		fmt.Sprintf("%.1f MB", float64(r.bytes)/1e6), cmp.Or(r.mismatch, "same"),
	}
}

var cellTitles = []string{"Wall", "CPU", "Peak memory", "Files", "Size", "Rows against the input"}

// beats reports whether r is faster than the best so far, of which there may be none.
func (r result) beats(best result) bool { return best.tool == "" || r.wall < best.wall }

// printSummary compares our time with the fastest peer's, and our size with the faster DuckDB's.
func printSummary(w io.Writer, rows []row) {
	printHeader(w, "Workload", "athenaload", "Fastest peer", "Its time / ours", "Our size / DuckDB's")
	for _, r := range rows {
		var fastest, fastestDuckDB result
		for _, p := range r.peers {
			if p.failure != "" {
				continue
			}
			if p.beats(fastest) {
				fastest = p
			}
			if isDuckDB(p.tool) && p.beats(fastestDuckDB) {
				fastestDuckDB = p
			}
		}
		rival, ours := absent, r.ours.figures()
		if fastest.tool != "" {
			rival = fastest.tool + ": " + fastest.brief()
		}
		printCells(w, r.scenario.title, ours.brief(), rival, ratio(fastest.wall, ours.wall), ratio(ours.bytes, fastestDuckDB.bytes))
	}
}

func printDetails(w io.Writer, rows []row) {
	printHeader(w, append([]string{"Workload", "Tool"}, cellTitles...)...)
	for _, r := range rows {
		title := r.scenario.title
		for _, each := range r.results() {
			printCells(w, append([]string{title, each.tool}, each.cells()...)...)
			title = ""
		}
	}
}

// printExtras compares each row with the first.
func printExtras(w io.Writer, rows []row) {
	printHeader(w, append([]string{"athenaload alone", "Time / the first row's"}, cellTitles...)...)
	for _, r := range rows {
		printCells(w, append([]string{r.scenario.title, ratio(r.ours.figures().wall, rows[0].ours.figures().wall)}, r.ours.cells()...)...)
	}
}
