package iceberg_test

import (
	"bufio"
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"runtime/metrics"
	"strconv"
	"testing"
	"time"

	"github.com/athenaload/athenaload/loader"
	"github.com/athenaload/athenaload/loader/iceberg"
)

func mirrorIn(folder string) loader.Config {
	return loader.Config{
		Database: "db", Table: "t", Location: filepath.Join(folder, "t"), TableFormat: iceberg.Format(),
		IfExists: loader.Upsert, Key: []string{"id"}, SequenceBy: []string{"seq"}, DeleteWhen: "op=d",
	}
}

// loadChanges times a load of count records. After the first round they have random keys, and one in fifty deletes.
func loadChanges(b *testing.B, config loader.Config, round, count, keys int) time.Duration {
	path, random := config.Location+".ndjson", rand.New(rand.NewPCG(uint64(round), 1))
	file, err := os.Create(path)
	check(b, err)
	out := bufio.NewWriter(file)
	for id := range count {
		op := "u"
		if round > 0 {
			if id%50 == 0 {
				op = "d"
			}
			id = random.IntN(keys)
		}
		_, _ = fmt.Fprintf(out, `{"id":%d,"seq":%d,"op":"%s","v":"v%x"}`+"\n", id, round, op, random.Uint64()) // Flush reports a failure.
	}
	check(b, out.Flush())
	check(b, file.Close())
	start := time.Now()
	_, err = loader.Load(b.Context(), config, loader.Path(path))
	check(b, err)
	return time.Since(start)
}

// liveFiles counts the data and delete files of the newest snapshot.
func liveFiles(b *testing.B, config loader.Config) int {
	folder := filepath.Join(config.Location, "metadata")
	version, err := os.ReadFile(filepath.Join(folder, "version-hint.text"))
	check(b, err)
	text, err := os.ReadFile(filepath.Join(folder, "v"+string(version)+".metadata.json"))
	check(b, err)
	var table struct {
		Snapshots []struct{ Summary map[string]string }
	}
	check(b, json.Unmarshal(text, &table))
	count := 0
	for _, total := range []string{"total-data-files", "total-delete-files"} {
		n, err := strconv.Atoi(table.Snapshots[len(table.Snapshots)-1].Summary[total])
		check(b, err)
		count += n
	}
	return count
}

func BenchmarkFiveHundredUpserts(b *testing.B) {
	for b.Loop() {
		config := mirrorIn(b.TempDir())
		loadChanges(b, config, 0, 17_000, 17_000)
		var fifties [10]time.Duration
		most := 0
		for round := range 500 {
			fifties[round/50] += loadChanges(b, config, round+1, 500, 17_000)
			most = max(most, liveFiles(b, config))
		}
		b.ReportMetric(fifties[0].Seconds(), "s/first-fifty")
		b.ReportMetric(fifties[9].Seconds(), "s/last-fifty")
		b.ReportMetric(float64(most), "most-live-files")
	}
}

func BenchmarkChangesIntoTenMillionRows(b *testing.B) {
	config := mirrorIn(b.TempDir())
	config.MemoryLimit = 256 << 20
	plain := config
	plain.IfExists, plain.Key, plain.SequenceBy, plain.DeleteWhen = loader.Append, nil, nil, ""
	loadChanges(b, plain, 0, 10_000_000, 0)
	for round := 1; b.Loop(); round++ {
		done, peak := make(chan struct{}), make(chan uint64)
		go func() {
			samples, most := []metrics.Sample{{Name: "/memory/classes/heap/objects:bytes"}}, uint64(0)
			for {
				select {
				case <-done:
					peak <- most
					return
				case <-time.After(time.Millisecond):
					metrics.Read(samples)
					most = max(most, samples[0].Value.Uint64())
				}
			}
		}()
		took := loadChanges(b, config, round, 100_000, 10_000_000)
		close(done)
		b.ReportMetric(took.Seconds(), "s/load")
		b.ReportMetric(float64(<-peak>>20), "peak-heap-MiB")
	}
}
