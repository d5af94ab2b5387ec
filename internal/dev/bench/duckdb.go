//go:build linux

package main

import (
	"context"
	"fmt"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
)

// duckDBSetup runs before the clock starts.
const duckDBSetup = `SET autoinstall_known_extensions = false; SET autoload_known_extensions = false;
SET temp_directory = 'spill'; SET enable_progress_bar = false`

// duckDBStatement is the job in SQL, the same for both versions of DuckDB.
func duckDBStatement(j job) string {
	quote := func(text string) string { return "'" + strings.ReplaceAll(text, "'", "''") + "'" }
	files := j.Input
	if info, err := os.Stat(files); err == nil && info.IsDir() {
		files += "/*.json.gz"
	}
	// Without the two thresholds it would keep sparse objects as JSON text.
	options := "format = 'newline_delimited', map_inference_threshold = -1, field_appearance_threshold = 0"
	if j.InferAll {
		options += ", sample_size = -1"
	}
	query := fmt.Sprintf("FROM read_json(%s, %s)", quote(files), options)
	if j.compact {
		query = fmt.Sprintf("FROM read_parquet(%s)", quote(j.Input+"/*.parquet"))
	}
	if j.SortBy != "" {
		query += " ORDER BY " + j.SortBy
	}
	target, layout := "out/data.parquet", ""
	if j.PartitionBy != "" {
		target, layout = "out", ", PARTITION_BY ("+j.PartitionBy+")"
	}
	return fmt.Sprintf("COPY (%s) TO '%s' (FORMAT parquet, COMPRESSION snappy%s)", query, target, layout)
}

// buildDuckDB2 builds the module in the folder duckdb2. Go leaves a program that is up to date alone.
func buildDuckDB2(ctx context.Context, program string) error {
	log.Println("building DuckDB 2")
	here, err := output(exec.CommandContext(ctx, "go", "list", "-f", "{{.Dir}}", "github.com/athenaload/athenaload/internal/dev/bench"))
	if err != nil {
		return err
	}
	build := exec.CommandContext(ctx, "go", "build", "-o", program, ".")
	build.Dir = filepath.Join(strings.TrimSpace(string(here)), "duckdb2")
	build.Env = append(os.Environ(), "CGO_ENABLED=1", "GOWORK=off")
	if _, err := output(build); err != nil {
		return fmt.Errorf("building DuckDB 2, which needs a C++ compiler (see -peers): %w", err)
	}
	return nil
}
