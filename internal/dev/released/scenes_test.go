package released

import (
	"context"
	"flag"
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/athenaload/athenaload/internal/dev/fakeaws"
)

var release = flag.String("release", "", "the `path` of release bc2986f's binary, to record the scenes that testdata lacks")

// scenes are what the release was made to do, by the name of the file that holds the outcome.
var scenes = map[string]func(w *world){
	"hive-parquet": loadOrders,
	"local": func(w *world) {
		w.useFolder()
		loadOrders(w)
	},
	"hive-orc": func(w *world) {
		w.load("--format orc --compression zlib --partition-by p --load-id first", `{"id":1,"Unit Price":1.5,"s":{"a":"x"},"xs":[1,2],"p":"a"}`)
		w.load("--if-exists append", `{"id":2,"ok":true,"p":"b"}`)
	},
	// The release left partition a with the struct's old type, so that readers saw no s.b in it.
	"hive-stale-partition": func(w *world) {
		w.load("--partition-by p", `{"p":"a","s":{"a":1}}`)
		w.load("--if-exists append", `{"p":"a","s":{"a":2,"b":2}}`)
	},
	// Partition w is new and x is replaced; y is not replaced yet, and z is not removed yet.
	"hive-killed-while-replacing": func(w *world) {
		w.load("--partition-by p", oldRows...)
		w.killAt(request("CompleteMultipartUpload", "p=y/"), "--if-exists overwrite --partition-by p --load-id second", newRows...)
	},
	// Every new file is in place, z is not removed yet, and the load has let go of its entry.
	"hive-exit-5": func(w *world) {
		w.load("--partition-by p", oldRows...)
		w.fake.SetHook(func(call fakeaws.Call) fakeaws.Fault {
			if call.Operation == "BatchDeletePartition" && call.Items[0] == "z" {
				return fakeaws.Fault{Fail: fakeaws.Denied}
			}
			return fakeaws.Fault{}
		})
		w.run(5, strings.Join(newRows, "\n"), w.on("load --if-exists overwrite --partition-by p --load-id second")...)
	},
	"hive-heartbeat": func(w *world) {
		w.load("--partition-by p", oldRows...)
		w.killAt(request("PutObject", ".ndjson.gz"), "--if-exists append --load-id second", newRows...)
	},

	"iceberg": func(w *world) {
		w.load("--table-format iceberg --partition-by day(at) --load-id first",
			`{"id":1,"at":"2024-01-01 10:00:00.000001","Ship To":{"city":"Oslo"}}`, `{"id":2,"at":"2024-01-01 11:00:00"}`)
		w.load("--table-format iceberg --if-exists append", `{"id":3,"at":"2024-01-02 00:00:00","tags":["a","b"]}`)
		w.load("--table-format iceberg --if-exists upsert --key id --load-id third", `{"id":2,"at":"2024-01-02 12:00:00","Ship To":{"city":"Rome"}}`)
	},
	"iceberg-lease": func(w *world) {
		w.load("--table-format iceberg", oldRows...)
		w.killAt(request("PutObject", ".avro"), "--table-format iceberg --if-exists append --load-id second", newRows...)
	},
	"iceberg-proposal": func(w *world) {
		w.load("--table-format iceberg", oldRows...)
		w.killAt(request("UpdateTable", ""), "--table-format iceberg --if-exists append --load-id second", newRows...)
	},

	"hive-job-inferring":    func(w *world) { startJob(w, "hive"); w.job("infer", 1) },
	"iceberg-job-inferring": func(w *world) { startJob(w, "iceberg"); w.job("infer", 1) },
	"hive-job-staging":      func(w *world) { startJob(w, "hive"); w.job("infer", 0, 1, 2); w.job("stage", 0, 2) },
	"iceberg-job-staging":   func(w *world) { startJob(w, "iceberg"); w.job("infer", 0, 1, 2); w.job("stage", 0, 2) },
}

var (
	oldRows = []string{`{"id":1,"p":"x"}`, `{"id":2,"p":"y"}`, `{"id":3,"p":"z"}`}
	newRows = []string{`{"id":4,"p":"w","v":"four"}`, `{"id":5,"p":"x","v":"five"}`, `{"id":6,"p":"y","v":"six"}`}
	// jobRows are a job's inputs, one for each shard. Each has a field that the others lack.
	jobRows = []string{`{"id":7,"p":"x","a":"seven"}`, `{"id":8,"p":"w","b":[8,88]}`, `{"id":9,"p":"x","c":{"n":9}}`}
)

func loadOrders(w *world) {
	w.succeed(`{"Order ID":1,"at":"2024-01-01 10:00:00.123","a-b":"dash","a b":"space","qty":2,"ship":{"Zip Code":"01067"},"items":[{"sku":"x","price":1.5}],"attrs":{"K":1},"land":"a/b"}
		{"Order ID":2,"at":"2024-01-02 00:00:00"}`,
		append(w.on("load --partition-by dt=day(at),land --compression snappy --load-id first"),
			"--column", "attrs map<string,bigint>", "--column", "quantity int KEYS ('qty')"))
	w.load("--if-exists append", `{"Order ID":3,"at":"2024-01-01 12:00:00","land":"NO","paid":true}`)
}

func startJob(w *world, tableFormat string) {
	w.load("--partition-by p --table-format "+tableFormat, oldRows...)
	for shard, record := range jobRows {
		w.fake.PutObject(fakeaws.Bucket, fmt.Sprintf("in/%d.json", shard), []byte(record+"\n"))
	}
	w.plan(tableFormat)
}

func (w *world) plan(tableFormat string) result {
	w.t.Helper()
	return w.succeed("", w.on("job plan "+bucketURL+"in/ --shards 3 --load-id backfill --if-exists append --compression zstd --label nightly --table-format "+tableFormat))
}

func request(operation, partOfKey string) func(fakeaws.Call) bool {
	return func(call fakeaws.Call) bool {
		return call.Operation == operation && strings.Contains(call.Key, partOfKey)
	}
}

// killAt kills a load as it sends a request, which has no effect.
func (w *world) killAt(fatal func(fakeaws.Call) bool, flags string, records ...string) {
	ctx, kill := context.WithCancel(w.t.Context())
	defer kill()
	w.fake.SetHook(func(call fakeaws.Call) fakeaws.Fault {
		if !fatal(call) {
			return fakeaws.Fault{}
		}
		kill()
		return fakeaws.Fault{Crash: true}
	})
	output, err := w.command(ctx, "killed", strings.Join(records, "\n"), w.on("load "+flags)).CombinedOutput()
	if ctx.Err() == nil {
		w.t.Fatalf("the load ended before the request: %v\n%s", err, output)
	}
}

func TestRecordMissingScenes(t *testing.T) {
	for name, play := range scenes {
		if _, err := os.Stat(snapshotPath(name)); err == nil {
			continue
		}
		t.Run(name, func(t *testing.T) {
			if *release == "" {
				t.Fatal("the scene is not in testdata; record it with -release")
			}
			w := newWorld(t, *release)
			play(w)
			w.save(name)
		})
	}
}
