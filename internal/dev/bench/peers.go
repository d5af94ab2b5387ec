//go:build linux

package main

import (
	"context"
	"embed"
	"encoding/json"
	"fmt"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"time"
)

//go:embed scripts/*.py scripts/*.js
var scripts embed.FS

type peer struct {
	name, title string
	writesORC   bool
}

func (p peer) String() string { return p.name }

var (
	duckDB     = peer{"duckdb", "DuckDB 1.5", false}
	duckDB2    = peer{"duckdb2", "DuckDB 2", false}
	clickHouse = peer{"clickhouse", "ClickHouse", true}
	peers      = []peer{duckDB, duckDB2, {"polars", "Polars", false}, {"pyarrow", "pyarrow", true}, clickHouse}
)

func isDuckDB(title string) bool { return title == duckDB.title || title == duckDB2.title }

// job tells a peer's script what to convert. The script writes to the folder "out".
type job struct {
	Input, Format, PartitionBy, SortBy string
	InferAll                           bool
	// compact says that Input is a folder of Parquet files, to be written as one.
	compact bool
}

// peerReport is a script's own measurement, which leaves out starting the interpreter and importing.
type peerReport struct {
	Version   string
	Wall, CPU float64
	IdleBytes int64
}

func (b *bench) entrants(s scenario) []entrant {
	if s.compacts {
		return b.compactors(s)
	}
	entrants := []entrant{b.ours(s)}
	for _, p := range b.peers {
		// On a pipe, DuckDB 2.0 waits for good for a second writer, and ClickHouse finds the file empty.
		readsPipes := p != duckDB2 && p != clickHouse
		if (p.writesORC || !s.orc) && (readsPipes || !s.piped) {
			entrants = append(entrants, entrant{p.title, s, func(ctx context.Context, in, dir string) (cost, error) {
				return b.runPeer(ctx, p, job{Input: in, Format: s.format(), PartitionBy: s.partitionBy, SortBy: s.sortBy, InferAll: s.input.latePaths}, dir)
			}})
		}
	}
	return entrants
}

func (b *bench) runPeer(ctx context.Context, p peer, j job, dir string) (cost, error) {
	argument, err := json.Marshal(j)
	if err != nil {
		return cost{}, err
	}
	var cmd *exec.Cmd
	switch p {
	case duckDB:
		cmd = exec.CommandContext(ctx, b.python, b.script("peer.py"), p.name, duckDBSetup, duckDBStatement(j))
	case duckDB2:
		cmd = exec.CommandContext(ctx, b.duckDB2, duckDBSetup, duckDBStatement(j))
	case clickHouse:
		cmd = exec.CommandContext(ctx, "node", b.script("clickhouse.js"), string(argument))
	default:
		cmd = exec.CommandContext(ctx, b.python, b.script("peer.py"), p.name, string(argument))
	}
	cmd.Dir = dir
	cmd.Env = append(os.Environ(), "NODE_PATH="+b.nodeModules, "TMPDIR="+dir)
	stdout, whole, err := timed(cmd, limits{b.timeout, int64(b.peerMemory)})
	if err != nil {
		return cost{}, err
	}
	var own peerReport
	if err := json.Unmarshal(stdout, &own); err != nil {
		return cost{}, err
	}
	b.versions[p.title] = own.Version
	seconds := func(s float64) time.Duration { return time.Duration(s * float64(time.Second)) }
	return cost{seconds(own.Wall), seconds(own.CPU), whole.peakBytes - own.IdleBytes}, nil
}

// installPeers fills the user's cache folder. Python is needed even with no peers, to check our output.
func (b *bench) installPeers(ctx context.Context) error {
	cache, err := os.UserCacheDir()
	if err != nil {
		return err
	}
	if b.python == "" {
		dir := filepath.Join(cache, "athenaload-bench", "python")
		b.python = filepath.Join(dir, "bin", "python")
		err := install(ctx, dir, "micromamba", "create", "-y", "-p", dir, "--override-channels", "-c", "conda-forge",
			"python=3.13", "python-duckdb=1.5", "polars=1.44", "pyarrow=25", "numpy")
		if err != nil {
			return err
		}
	}
	if slices.Contains(b.peers, duckDB2) {
		b.duckDB2 = filepath.Join(cache, "athenaload-bench", "duckdb2")
		if err := buildDuckDB2(ctx, b.duckDB2); err != nil {
			return err
		}
	}
	if !slices.Contains(b.peers, clickHouse) {
		return nil
	}
	dir := filepath.Join(cache, "athenaload-bench", "node")
	b.nodeModules = filepath.Join(dir, "node_modules")
	return install(ctx, dir, "npm", "install", "--prefix", dir, "--ignore-scripts", "--no-audit", "--no-fund", "chdb@3.4.0")
}

// install runs a command that fills dir, unless the same command has already succeeded.
func install(ctx context.Context, dir string, command ...string) error {
	marker, line := filepath.Join(dir, ".installed"), strings.Join(command, " ")
	if done, err := os.ReadFile(marker); err == nil && string(done) == line {
		return nil
	}
	log.Println(line)
	if err := os.RemoveAll(dir); err != nil {
		return err
	}
	if _, err := output(exec.CommandContext(ctx, command[0], command[1:]...)); err != nil {
		return fmt.Errorf("installing peers (see -python and -peers): %w", err)
	}
	return os.WriteFile(marker, []byte(line), 0o644)
}
