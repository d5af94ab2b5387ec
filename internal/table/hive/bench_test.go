package hive

import (
	"fmt"
	"runtime"
	"testing"
	"time"

	"github.com/athenaload/athenaload/internal/dev/fakeaws"
	"github.com/athenaload/athenaload/internal/table/target"
)

func manyPartitions(n int) job {
	j := byP(target.Overwrite)
	j.term = leaseTerm
	for i := range n {
		j.files = append(j.files, fmt.Sprint(i, ":rows"))
	}
	return j
}

// timeLoads reports the seconds of a first load, and of one that replaces it.
func timeLoads(b *testing.B, j job, fresh func() *world) {
	var first, second time.Duration
	for b.Loop() {
		w := fresh()
		for _, total := range []*time.Duration{&first, &second} {
			start := time.Now()
			w.loaded(j)
			*total += time.Since(start)
		}
	}
	b.ReportMetric(first.Seconds()/float64(b.N), "s/create")
	b.ReportMetric(second.Seconds()/float64(b.N), "s/overwrite")
}

func BenchmarkLocal(b *testing.B) {
	for _, n := range []int{1, 30, 5000, 50_000} {
		b.Run(fmt.Sprint(n), func(b *testing.B) { timeLoads(b, manyPartitions(n), func() *world { return onDisk(b) }) })
	}
}

func BenchmarkSlowRequests(b *testing.B) {
	timeLoads(b, manyPartitions(5000), func() *world {
		w := onAWS(b, fakeaws.Options{})
		w.fake.SetHook(func(fakeaws.Call) fakeaws.Fault { return fakeaws.Fault{Delay: 30 * time.Millisecond} })
		return w
	})
}

// BenchmarkMemory reports what 50,000 staged files and their log entry hold.
func BenchmarkMemory(b *testing.B) {
	live := func() float64 {
		var stats runtime.MemStats
		runtime.GC()
		runtime.ReadMemStats(&stats)
		return float64(stats.HeapAlloc) / (1 << 20)
	}
	j := manyPartitions(50_000)
	for b.Loop() {
		w := onDisk(b)
		before := live()
		stage := w.staged(j)
		decided, err := stage.table.decide(b.Context(), stage.load)
		w.must(err)
		b.ReportMetric(live()-before, "MiB")
		runtime.KeepAlive(decided)
	}
}
