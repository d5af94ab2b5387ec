//go:build engine

package hive

import (
	"fmt"
	"math/rand/v2"
	"os/exec"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/athenaload/athenaload/athena"
	"github.com/athenaload/athenaload/internal/dev/rig"
	"github.com/athenaload/athenaload/internal/table/target"
)

// rows returns ten records in each of the partitions from first up to end.
func rows(first, end int, fields string) string {
	var text strings.Builder
	for i := first * 10; i < end*10; i++ {
		fmt.Fprintf(&text, "{\"p\":%d,%s}\n", i/10, fields)
	}
	return text.String()
}

func command(t *testing.T, r *rig.Rig, verb, table, stdin string, more ...string) *exec.Cmd {
	args := []string{verb, "--database", r.Database, "--table", table, "--location", r.Location(table), "--register", "glue", "--partition-by", "p"}
	cmd := exec.CommandContext(t.Context(), rig.Binary(t), append(args, more...)...)
	cmd.Stdin = strings.NewReader(stdin)
	return cmd
}

func runAtOnce(t *testing.T, commands []*exec.Cmd) {
	t.Helper()
	var group sync.WaitGroup
	for _, cmd := range commands {
		group.Go(func() {
			if output, err := cmd.CombinedOutput(); err != nil {
				t.Errorf("%s: %v\n%s", cmd, err, output)
			}
		})
	}
	group.Wait()
}

func TestEngineEightRacingAppends(t *testing.T) {
	r := rig.New(t)
	var racers []*exec.Cmd
	for i := range 8 {
		racers = append(racers, command(t, r, "load", "t", rows(i, i+3, fmt.Sprintf(`"n":%d,"c%d":true`, i, i)), "--if-exists", "append"))
	}
	runAtOnce(t, racers)
	got := r.Trino.Query(t, "select count(*), count(distinct p), sum(n), count(c0), count(c7) from "+r.Database+".t").Lines()
	if open := r.OpenUploads(t, ""); !slices.Equal(got, []string{"[240,10,840,30,30]"}) || len(open) > 0 {
		t.Errorf("Trino counts %v, with the open uploads %v", got, open)
	}
}

// Half of the overwrites are killed while they stage, and half once they have decided.
func TestEngineKilledOverwrites(t *testing.T) {
	r := rig.New(t)
	random := rand.New(rand.NewPCG(5, 0))
	var recoveries []*exec.Cmd
	const tables = 8
	for i := range tables {
		table := fmt.Sprint("t", i)
		runAtOnce(t, []*exec.Cmd{command(t, r, "load", table, rows(0, 40, `"age":"old"`))})
		victim := command(t, r, "load", table, rows(10, 60, `"n":1,"age":"new"`), "--if-exists", "overwrite")
		if err := victim.Start(); err != nil {
			t.Fatal(err)
		}
		exited := make(chan error, 1)
		go func() { exited <- victim.Wait() }()
		for sign := []string{heartbeatFolder, entryKey(2)}[i%2]; len(exited) == 0 && len(r.Keys(t, table+"/"+sign)) == 0; {
			time.Sleep(time.Millisecond)
		}
		time.Sleep(time.Duration(random.IntN(600)) * time.Millisecond)
		_ = victim.Process.Kill() // it may have finished
		t.Logf("%s: %v, with %d uploads open", table, <-exited, len(r.OpenUploads(t, table+"/")))
		recoveries = append(recoveries, command(t, r, "recover", table, ""))
	}
	runAtOnce(t, recoveries)

	for i := range tables {
		table := fmt.Sprint("t", i)
		got := strings.Join(r.Trino.Query(t, "select age, count(*), min(p), max(p) from "+r.Database+"."+table+" group by 1").Lines(), " ")
		files := len(r.Keys(t, table+"/p="))
		isOld, isNew := got == `["old",400,0,39]` && files == 40, got == `["new",500,10,59]` && files == 50
		if decided := i%2 == 1; !isNew && (decided || !isOld) {
			t.Errorf("%s holds %s in %d files", table, got, files)
		}
		if left := slices.Concat(r.OpenUploads(t, table+"/"), r.Keys(t, table+"/"+heartbeatFolder)); len(left) > 0 {
			t.Errorf("%s is left with %v", table, left)
		}
	}
}

// The partition 0 gets the new fields, 1 is not touched, and 2 is new.
func TestEngineNewNestedFields(t *testing.T) {
	r := rig.New(t)
	const old = `"$oid":1,"s":{"a b":1},"l":[{"a":1}],"m":{"k":{"a":1}}`
	const grown = `"$oid":2,"s":{"a b":2,"b":3},"l":[{"a":2,"b":4}],"m":{"k":{"a":2,"b":5}},"c":6`
	for _, format := range []string{"parquet", "orc"} {
		for i, mode := range []string{"append", "overwrite-partitions", "overwrite"} {
			table := fmt.Sprint(format, i)
			runAtOnce(t, []*exec.Cmd{command(t, r, "load", table, rows(0, 2, old), "--format", format, "--column", "m map<string,struct<a:bigint>>")})
			runAtOnce(t, []*exec.Cmd{command(t, r, "load", table, rows(0, 1, grown)+rows(2, 3, grown),
				"--format", format, "--if-exists", mode, "--column", "m map<string,struct<a:bigint,b:bigint>>")})
			want := []string{"[0,1,null,null,null,null]", "[0,2,3,4,5,6]", "[1,1,null,null,null,null]", "[2,2,3,4,5,6]"}
			switch mode {
			case "overwrite-partitions":
				want = want[1:]
			case "overwrite":
				want = []string{want[1], want[3]}
			}
			got := r.Trino.Query(t, "select distinct p, s.a_b, s.b, l[1].b, m['k'].b, c from "+r.Database+"."+table+" order by 1, 2").Lines()
			if !slices.Equal(got, want) {
				t.Errorf("%s, %s: Trino reads %v, want %v", format, mode, got, want)
			}
		}
	}
}

func TestEngineUndo(t *testing.T) {
	r := rig.New(t)
	load := func(first, end int, fields string, more ...string) {
		runAtOnce(t, []*exec.Cmd{command(t, r, "load", "t", rows(first, end, fields), append(more, "--if-exists", "append")...)})
	}
	reads := func(want ...string) {
		t.Helper()
		got := r.Trino.Query(t, "select p, age, n, count(*) from "+r.Database+".t group by 1, 2, 3 order by 1, 2").Lines()
		if !slices.Equal(got, want) {
			t.Errorf("Trino reads %v, want %v", got, want)
		}
	}
	load(0, 1, `"age":"old"`)
	load(0, 2, `"age":"bad","n":1`, "--load-id", "n")
	load(2, 3, `"age":"later","n":2`)
	client, err := athena.Connect(t.Context(), athena.Connection{})
	if err != nil {
		t.Fatal(err)
	}
	request := target.Request{Database: r.Database, Table: "t", Location: r.Location("t"), Mode: target.Undo, Register: target.RegisterGlue, Client: client}
	if _, err := Format().(format).Undo(t.Context(), request, 2); err != nil {
		t.Fatal(err)
	}
	reads(`[0,"old",null,10]`, `[2,"later",2,10]`)
	if got := r.Trino.Query(t, `select p from `+r.Database+`."t$partitions" order by 1`).Lines(); !slices.Equal(got, []string{"[0]", "[2]"}) {
		t.Errorf("the partitions are %v", got)
	}
	load(1, 2, `"age":"mended","n":3`, "--load-id", "n")
	reads(`[0,"old",null,10]`, `[1,"mended",3,10]`, `[2,"later",2,10]`)
}

// The rewritten files are those of a table that was loaded in the wanted shape.
func TestEngineRewrites(t *testing.T) {
	r, ctx := rig.New(t), t.Context()
	client, err := athena.Connect(ctx, athena.Connection{})
	w := &world{t: t}
	w.must(err)
	open := func(table string, mode target.Mode) (target.Table, target.Change) {
		request := target.Request{Database: r.Database, Table: table, Location: r.Location(table), Mode: mode, Register: target.RegisterGlue, Client: client}
		opened, err := Format().Open(ctx, request)
		w.must(err)
		return opened, request.Change()
	}
	load := func(table, records string, more ...string) {
		runAtOnce(t, []*exec.Cmd{command(t, r, "load", table, records, append(more, "--if-exists", "append")...)})
	}
	rewrite := func(mode target.Mode, model, keptPartition string) {
		table, change := open("t", mode)
		donor, _ := open(model, target.Compact)
		stage, err := table.Begin(ctx, *donor.State().Definition)
		w.must(err)
		for file, err := range table.State().Contents.Files(ctx) {
			w.must(err)
			if valuesText(file.Partition) != keptPartition {
				change.Remove.Files = append(change.Remove.Files, file.URL)
			}
		}
		for file, err := range donor.State().Contents.Files(ctx) {
			w.must(err)
			body, err := bodyOf(ctx, donor.State().Contents, file)
			w.must(err)
			w.must(stageFile(ctx, stage, target.Partition{Values: file.Partition, Rewritten: true}, 0, body))
		}
		_, err = stage.Commit(ctx, change)
		w.must(err)
	}
	reads := func(columns string, want ...string) {
		t.Helper()
		w.same(r.Trino.Query(t, "select p, "+columns+`, count(*), count(distinct "$path") from `+r.Database+".t group by 1, 2 order by 1, 2").Lines(), want...)
	}
	load("t", rows(2, 3, `"a":"x"`))
	load("t", rows(0, 2, `"a":"x","n":1`))
	load("t", rows(0, 2, `"a":"x","n":1`))
	load("merged", strings.Repeat(rows(0, 2, `"a":"x","n":1`), 2))
	rewrite(target.Compact, "merged", "2")
	reads("n", "[0,1,20,1]", "[1,1,20,1]", "[2,null,10,1]")

	load("retyped", rows(0, 2, `"a":"x","n":1.5`))
	rewrite(target.Alter, "retyped", "2")
	reads("n", "[0,1.5,10,1]", "[1,1.5,10,1]", "[2,null,10,1]")

	load("rekeyed", rows(0, 2, `"a":"x","k":"u"`)+rows(2, 3, `"a":"x","k":"v"`), "--format", "orc", "--partition-by", "k")
	rewrite(target.Alter, "rekeyed", "")
	reads("k", `[0,"u",10,1]`, `[1,"u",10,1]`, `[2,"v",10,1]`)
}
