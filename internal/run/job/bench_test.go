//go:build unix

package job_test

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/athenaload/athenaload/internal/dev/fakeaws"
	"github.com/athenaload/athenaload/loader"
)

// BenchmarkThousandShards runs a whole job of 100,000 input objects, 1,000 shards,
// 100,000 data files and 10,000 partitions, and logs each step's time and requests.
func BenchmarkThousandShards(b *testing.B) {
	const shards, files, partitions = 1000, 100_000, 10_000
	for b.Loop() {
		ctx, fake := b.Context(), fakeaws.Start(b, fakeaws.Options{})
		for i := range files {
			fake.PutObject(fakeaws.Bucket, fmt.Sprintf("in/%06d.ndjson", i), fmt.Appendf(nil, `{"id":"%06d","p":"%05d"}`+"\n", i, i%partitions))
		}
		config := loader.Config{
			Database: fakeaws.Database, Table: "t", Location: "s3://lake/t/", LoadID: "job", PartitionBy: []string{"p"}, Connection: fake.Connection("all"),
		}
		measure := func(name string, times int, step func(shard int) error) {
			requests, start, cpu := map[string]int{}, time.Now(), cpuSeconds()
			for shard := range times {
				if err := step(shard); err != nil {
					b.Fatal(name, err)
				}
				for _, call := range fake.Calls() {
					requests[call.Operation]++
				}
				fake.ResetCalls()
			}
			var counts []string
			for _, operation := range slices.Sorted(maps.Keys(requests)) {
				counts = append(counts, fmt.Sprint(requests[operation], " ", operation))
			}
			b.Logf("%s: %.1f s, %.1f CPU s: %s", name, time.Since(start).Seconds(), cpuSeconds()-cpu, strings.Join(counts, ", "))
		}
		measure("plan", 1, func(int) error {
			_, err := loader.PlanJob(ctx, config, shards, loader.Path("s3://lake/in/"))
			return err
		})
		for i, step := range []func(context.Context, loader.Config, int) (loader.Shard, error){loader.InferShard, loader.StageShard} {
			measure([]string{"infer", "stage"}[i], shards, func(shard int) error {
				_, err := step(ctx, config, shard)
				return err
			})
		}
		measure("commit", 1, func(int) error {
			result, err := loader.CommitJob(ctx, config)
			if err == nil && (result.Files != files || result.Partitions != partitions || len(fake.Uploads()) > 0) {
				err = fmt.Errorf("%d files in %d partitions, and %d open uploads", result.Files, result.Partitions, len(fake.Uploads()))
			}
			return err
		})
	}
}

func cpuSeconds() float64 {
	var usage syscall.Rusage
	_ = syscall.Getrusage(syscall.RUSAGE_SELF, &usage) // It fails only for a wrong argument.
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano()).Seconds()
}
