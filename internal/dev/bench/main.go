//go:build linux

// Command bench measures athenaload beside DuckDB 1.5 and 2, Polars, pyarrow and ClickHouse.
// It prints Markdown tables and draws a chart. Run it from the repository, on a quiet machine:
//
//	go run ./internal/dev/bench
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"log"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/dustin/go-humanize"
)

type options struct {
	scenarios, extras []scenario
	peers             []peer
	size, peerMemory  uint64
	seed              uint64
	runs              int
	timeout           time.Duration
	binary, python    string
	chart             string
}

// bench is the state of one run of the command. All its files are in dir.
type bench struct {
	options
	dir         string
	nodeModules string
	duckDB2     string
	inputs      map[inputSpec]input
	versions    map[string]string
}

func main() {
	log.SetFlags(0)
	chosen, err := parseFlags(os.Args[1:])
	if err != nil {
		log.Println("bench:", err)
		os.Exit(2)
	}
	if err := run(chosen); err != nil {
		log.Fatalln("bench:", err)
	}
}

func parseFlags(args []string) (options, error) {
	var o options
	flags := flag.NewFlagSet("bench", flag.ExitOnError)
	list := func(name, usage string, names []string) *string {
		return flags.String(name, "all", usage+": all, none, or some of "+strings.Join(names, ","))
	}
	workloads := list("workloads", "what to measure beside the peers", namesOf(comparisons))
	extraNames := list("extras", "what to measure for athenaload alone", namesOf(extras))
	peerNames := list("peers", "the other tools", namesOf(peers))
	size := flags.String("size", "500MB", "the size of each input")
	peerMemory := flags.String("peer-memory", "12GiB", "stop a peer that holds more memory than this")
	flags.Uint64Var(&o.seed, "seed", 1, "the seed of the inputs")
	flags.IntVar(&o.runs, "runs", 3, "report the fastest of this many runs")
	flags.DurationVar(&o.timeout, "timeout", 2*time.Minute, "stop a peer that runs longer than this")
	flags.StringVar(&o.binary, "binary", "", "the athenaload to measure (default: build this checkout)")
	flags.StringVar(&o.python, "python", os.Getenv("BENCH_PYTHON"), "a Python with duckdb, polars and pyarrow (default: $BENCH_PYTHON, or install one)")
	flags.StringVar(&o.chart, "chart", "out/benchmark.svg", "where to write the chart")
	if err := flags.Parse(args); err != nil {
		return o, err
	}
	if flags.NArg() > 0 {
		return o, fmt.Errorf("unexpected argument %q; see -help", flags.Arg(0))
	}
	var errs [5]error
	o.scenarios, errs[0] = choose("-workloads", *workloads, comparisons)
	o.extras, errs[1] = choose("-extras", *extraNames, extras)
	o.peers, errs[2] = choose("-peers", *peerNames, peers)
	o.size, errs[3] = parseSize("-size", *size)
	o.peerMemory, errs[4] = parseSize("-peer-memory", *peerMemory)
	if o.runs < 1 {
		return o, errors.New("-runs must be at least 1")
	}
	return o, errors.Join(errs[:]...)
}

func parseSize(flagName, text string) (uint64, error) {
	size, err := humanize.ParseBytes(text)
	if err != nil || size == 0 {
		return 0, fmt.Errorf("%s: %q is not a size such as 500MB", flagName, text)
	}
	return size, nil
}

func namesOf[T fmt.Stringer](all []T) []string {
	names := make([]string, len(all))
	for i, item := range all {
		names[i] = item.String()
	}
	return names
}

func choose[T fmt.Stringer](flagName, list string, all []T) ([]T, error) {
	switch list {
	case "all":
		return all, nil
	case "none":
		return nil, nil
	}
	var chosen []T
	for name := range strings.SplitSeq(list, ",") {
		i := slices.Index(namesOf(all), name)
		if i < 0 {
			return nil, fmt.Errorf("%s: unknown name %q; choose from all, none, %s", flagName, name, strings.Join(namesOf(all), ", "))
		}
		chosen = append(chosen, all[i])
	}
	return chosen, nil
}

func run(chosen options) error {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	dir, err := os.MkdirTemp("", "athenaload-bench-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	b := &bench{options: chosen, dir: dir, inputs: map[inputSpec]input{}, versions: map[string]string{}}
	if err := b.prepare(ctx); err != nil {
		return err
	}

	var compared, alone []row
	for _, s := range b.scenarios {
		results, err := b.measure(ctx, b.entrants(s))
		if err != nil {
			return err
		}
		compared = append(compared, row{s, results[0], results[1:]})
	}
	if len(b.extras) > 0 {
		// The baseline is measured again among the extras, since a machine's speed drifts.
		var entrants []entrant
		for _, s := range append([]scenario{comparisons[0]}, b.extras...) {
			entrants = append(entrants, b.ours(s))
		}
		results, err := b.measure(ctx, entrants)
		if err != nil {
			return err
		}
		for i, e := range entrants {
			alone = append(alone, row{scenario: e.scenario, ours: results[i]})
		}
	}
	return b.report(compared, alone)
}

func (b *bench) report(compared, alone []row) error {
	fmt.Println(b.conditions())
	if len(compared) > 0 {
		printSummary(os.Stdout, compared)
		printDetails(os.Stdout, compared)
	}
	if len(alone) > 0 {
		printExtras(os.Stdout, alone)
	}
	if len(compared) > 0 {
		if err := os.MkdirAll(filepath.Dir(b.chart), 0o755); err != nil {
			return err
		}
		if err := os.WriteFile(b.chart, drawChart(compared), 0o644); err != nil {
			return err
		}
		log.Println("wrote", b.chart)
	}
	for _, r := range slices.Concat(compared, alone) {
		if r.ours.failure != "" || r.ours.mismatch != "" {
			return fmt.Errorf("athenaload on %s: %s%s", r.scenario, r.ours.failure, r.ours.mismatch)
		}
	}
	return nil
}

// prepare builds athenaload and installs the peers. Programs run in folders of their own, so it makes paths absolute.
func (b *bench) prepare(ctx context.Context) error {
	if b.binary == "" {
		b.binary = filepath.Join(b.dir, "athenaload")
		log.Println("building athenaload")
		if _, err := output(exec.CommandContext(ctx, "go", "build", "-o", b.binary, "github.com/athenaload/athenaload/cmd/athenaload")); err != nil {
			return err
		}
	}
	if err := b.installPeers(ctx); err != nil {
		return err
	}
	for _, program := range []*string{&b.binary, &b.python} {
		found, err := exec.LookPath(*program)
		if err != nil {
			return err
		}
		if *program, err = filepath.Abs(found); err != nil {
			return err
		}
	}
	return os.CopyFS(b.dir, scripts)
}
