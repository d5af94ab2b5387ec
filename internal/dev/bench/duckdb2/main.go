//go:build linux

// Command duckdb2 SETUP STATEMENT does with DuckDB 2 what scripts/peer.py does with DuckDB 1.5.
// It is a module of its own to keep cgo and DuckDB's libraries out of athenaload's.
package main

import (
	"database/sql"
	"encoding/json"
	"fmt"
	"log"
	"os"
	"strings"
	"syscall"
	"time"

	_ "github.com/duckdb/duckdb-go/v2"
)

func main() {
	if len(os.Args) != 3 {
		log.Fatal("usage: duckdb2 SETUP STATEMENT")
	}
	var report struct {
		Version   string
		Wall, CPU float64
		IdleBytes int
	}
	db, err := sql.Open("duckdb", "")
	check(err)
	db.SetMaxOpenConns(1) // Some settings hold only for their connection.
	_, err = db.Exec(os.Args[1])
	check(err)
	check(db.QueryRow("SELECT version()").Scan(&report.Version))
	check(os.Mkdir("out", 0o777))
	report.Version, report.IdleBytes = strings.TrimPrefix(report.Version, "v"), residentBytes()

	start, startCPU := time.Now(), cpuTime()
	_, err = db.Exec(os.Args[2])
	check(err)
	report.Wall, report.CPU = time.Since(start).Seconds(), (cpuTime() - startCPU).Seconds()
	check(json.NewEncoder(os.Stdout).Encode(report))
}

func cpuTime() time.Duration {
	var usage syscall.Rusage
	check(syscall.Getrusage(syscall.RUSAGE_SELF, &usage))
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
}

func residentBytes() int {
	statm, err := os.ReadFile("/proc/self/statm")
	check(err)
	var size, resident int
	_, err = fmt.Sscan(string(statm), &size, &resident)
	check(err)
	return resident * os.Getpagesize()
}

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}
