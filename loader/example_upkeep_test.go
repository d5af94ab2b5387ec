package loader_test

import (
	"context"
	"fmt"
	"log"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/athenaload/athenaload/loader"
)

// exampleTable appends each record to a new local table, as a load of its own.
func exampleTable(records ...string) loader.Config {
	table := loader.Config{Database: "shop", Table: "visits", Location: exampleFolder()}
	config := table
	config.IfExists = loader.Append
	for _, record := range records {
		if _, err := loader.Load(context.Background(), config, loader.Reader("visits", strings.NewReader(record))); err != nil {
			log.Fatal(err)
		}
	}
	return table
}

// The table records the files that it has, so the second load finds nothing new.
func ExampleLoad_onlyNew() {
	folder := exampleFolder()
	defer os.RemoveAll(folder)

	config := loader.Config{Database: "shop", Table: "orders", Location: folder, IfExists: loader.Append, OnlyNew: true}
	for range 2 {
		result, err := loader.Load(context.Background(), config, loader.Path("../fixtures/orders.ndjson"))
		if err != nil {
			log.Fatal(err)
		}
		fmt.Println(result.Status, result.Rows)
	}
	// Output:
	// loaded 36
	// up-to-date 0
}

// Source, Drop and JQ shape each record before it is typed.
func ExampleLoad_shaping() {
	folder := exampleFolder()
	defer os.RemoveAll(folder)

	result, err := loader.Load(context.Background(), loader.Config{
		Database: "shop", Table: "users", Location: folder,
		Drop: []string{"ssn"}, JQ: `select(.active)`,
	}, loader.Reader("users", strings.NewReader(`{"id":1,"active":true,"ssn":"x"} {"id":2,"active":false}`)))
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(result.Rows, "row of", len(result.Columns), "columns;", result.Filtered, "filtered")
	// Output: 1 row of 2 columns; 1 filtered
}

// The end of a stream commits what has been read, without waiting for the interval.
func ExampleFollow() {
	folder := exampleFolder()
	defer os.RemoveAll(folder)

	_, err := loader.Follow(context.Background(),
		loader.Config{Database: "shop", Table: "visits", Location: folder},
		loader.FollowOptions{
			Interval: time.Hour,
			OnCommit: func(result loader.Result) { fmt.Println(result.Status, result.Rows) },
		},
		loader.Reader("visits", strings.NewReader("{\"page\":\"/\"}\n{\"page\":\"/cart\"}\n")))
	if err != nil {
		log.Fatal(err)
	}
	// Output: loaded 2
}

func ExampleHistory() {
	table := exampleTable(`{"page":"/"}`, `{"page":"/cart"} {"page":"/pay"}`)
	defer os.RemoveAll(table.Location)

	for change, err := range loader.History(context.Background(), table) {
		if err != nil {
			log.Fatal(err)
		}
		fmt.Println(change.Entry, change.Mode, change.Rows)
	}
	// Output:
	// 2 append 2
	// 1 append 1
}

func ExampleLoadedInputs() {
	ctx := context.Background()
	table := loader.Config{Database: "shop", Table: "orders", Location: exampleFolder()}
	defer os.RemoveAll(table.Location)
	if _, err := loader.Load(ctx, table, loader.Path("../fixtures/orders.ndjson")); err != nil {
		log.Fatal(err)
	}

	const newest = 0
	for input, err := range loader.LoadedInputs(ctx, table, newest) {
		if err != nil {
			log.Fatal(err)
		}
		fmt.Println(filepath.Base(input.Path))
	}
	// Output: orders.ndjson
}

func ExampleUndo() {
	table := exampleTable(`{"page":"/"}`, `{"page":"/cart"} {"page":"/pay"}`)
	defer os.RemoveAll(table.Location)

	result, err := loader.Undo(context.Background(), table, loader.UndoOptions{Entry: 2})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(result.Status, result.Undone.Rows, "rows")
	// Output: undone 2 rows
}

func ExampleAlter() {
	table := exampleTable(`{"room":12,"ua":"curl"}`)
	defer os.RemoveAll(table.Location)

	result, err := loader.Alter(context.Background(), table, loader.AlterOptions{
		Columns: []string{"room string"},
		Rename:  []string{"ua=user_agent"},
	})
	if err != nil {
		log.Fatal(err)
	}
	for _, column := range result.Columns {
		fmt.Println(column.Name, column.Type)
	}
	// Output:
	// room string
	// user_agent string
}

func ExampleCompact() {
	table := exampleTable(`{"page":"/"}`, `{"page":"/cart"}`, `{"page":"/pay"}`)
	defer os.RemoveAll(table.Location)

	result, err := loader.Compact(context.Background(), table, loader.CompactOptions{})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(result.Status, result.Rows, "rows into", result.Files, "file")
	// Output: compacted 3 rows into 1 file
}

// Recover is safe at any time. Here no load has died, so it finds nothing to do.
func ExampleRecover() {
	table := exampleTable(`{"page":"/"}`)
	defer os.RemoveAll(table.Location)

	recovery, err := loader.Recover(context.Background(), table, loader.RecoverOptions{})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(recovery.Finished, "finished,", recovery.RolledBack, "rolled back")
	// Output: 0 finished, 0 rolled back
}

// Each shard's steps can run on another machine. All shards are inferred before any is staged.
func ExamplePlanJob() {
	ctx := context.Background()
	config := loader.Config{Database: "shop", Table: "orders", Location: exampleFolder(), LoadID: "backfill"}
	defer os.RemoveAll(config.Location)

	job, err := loader.PlanJob(ctx, config, 2, loader.Path("../fixtures/orders.ndjson"))
	if err != nil {
		log.Fatal(err)
	}
	for _, shard := range job.ToInfer {
		if _, err := loader.InferShard(ctx, config, shard); err != nil {
			log.Fatal(err)
		}
	}
	for _, shard := range job.ToStage {
		if _, err := loader.StageShard(ctx, config, shard); err != nil {
			log.Fatal(err)
		}
	}
	result, err := loader.CommitJob(ctx, config)
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(result.Status, result.Rows)
	// Output: loaded 36
}
