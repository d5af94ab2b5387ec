package loader_test

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/athenaload/athenaload/internal/dev/columntest"
	"github.com/athenaload/athenaload/internal/dev/jsontest"
	"github.com/athenaload/athenaload/loader"
	"github.com/athenaload/athenaload/schema"
)

var seeds = flag.Int("seeds", 30, "the number of random inputs that the metamorphic tests load")

func eachSeed(t *testing.T, share int, test func(t *testing.T, r *rand.Rand)) {
	if testing.Short() {
		share *= 5
	}
	for seed := range max(1, *seeds/share) {
		t.Run(fmt.Sprint("seed=", seed), func(t *testing.T) {
			t.Parallel()
			test(t, rand.New(rand.NewPCG(uint64(seed), 0)))
		})
	}
}

// messyInput returns regular records, with a few habits that each start at some record.
func messyInput(r *rand.Rand) []string {
	count, families := 20+r.IntN(400), jsontest.Families()
	value := func(family int) string { return jsontest.Pick(r, families[family]...) }
	usual, other := r.IntN(len(families)), r.IntN(len(families))
	habits := []func(i int) string{
		func(int) string { return `"v":` + value(other) },
		func(int) string { return `"v":` + jsontest.Pick(r, `""`, "null") },
		func(int) string { return `"V":` + value(usual) },
		func(int) string { return `"v":` + value(other) + `,"v":` + value(usual) },
		func(int) string { return `"s":{"x":` + value(other) + `,"X":1}` },
		func(int) string { return `"s":` + jsontest.Pick(r, "null", `""`, "{}", `{"y":[]}`) },
		func(int) string { return `"late":` + jsontest.Pick(r, "null", "[]", "[null]") },
		func(int) string { return `"later":` + value(other) },
		func(int) string { return `"d1":` + jsontest.Pick(r, "1", `"2"`, "2.5") },
		func(int) string { return `"d2":` + value(7) },
		func(int) string { return `"D1":3,"d1":4` },
		func(int) string { return `"t":"2024-01-02 03:04:05.6789"` },
		func(int) string { return `"any":` + jsontest.Record(r) },
		func(i int) string { return fmt.Sprintf(`"m":{"k%d":%s,"k%[1]d":%[3]s}`, i, value(other), value(usual)) },
		func(i int) string {
			return `"big":` + members(12, func(j int) string { return fmt.Sprintf(`"%d-%d":{"n":%s}`, i, j, value(usual)) })
		},
	}
	r.Shuffle(len(habits), func(i, j int) { habits[i], habits[j] = habits[j], habits[i] })
	habits = habits[:r.IntN(6)]
	starts, shares := make([]int, len(habits)), make([]float64, len(habits))
	for h := range habits {
		starts[h], shares[h] = min(1, r.IntN(5))*r.IntN(count), jsontest.Pick(r, 0.02, 0.2, 0.9)
	}
	partitions, broken := jsontest.Pick(r, 1, 3, 8), jsontest.Pick(r, 0, 0, 0.03)
	return generated(count, func(i int) string {
		parts := []string{fmt.Sprintf(`"id":%d,"p":%d`, i, r.IntN(partitions))}
		if r.IntN(2) == 0 {
			parts = append(parts, `"v":`+value(usual), `"s":{"x":`+value(usual)+`}`)
		}
		for h, habit := range habits {
			if i >= starts[h] && r.Float64() < shares[h] {
				parts = append(parts, habit(i))
			}
		}
		record := "{" + strings.Join(parts, ",") + "}"
		if i > 1 && r.Float64() < broken {
			return jsontest.Pick(r, jsontest.Mutate(r, record), record[:r.IntN(len(record))], record+record, "[1]")
		}
		return record
	})
}

func messySettings(t *testing.T, r *rand.Rand) loader.Config {
	config := loader.Config{OnError: loader.Route, NullColumns: jsontest.Pick(r, "", "", loader.OmitNulls)}
	config.Columns = jsontest.Pick(r, nil, nil, []string{"d2 timestamp", "d1 int"}, []string{"t timestamp", "s.x string", "id int"})
	config.PartitionBy = jsontest.Pick(r, nil, []string{"p"}, []string{"v=p"})
	switch r.IntN(8) {
	case 0:
		config.Schema, config.ExtraFields = declare(t, "id int, p int, d1 int, t timestamp"), jsontest.Pick(r, loader.DropExtra, loader.AddExtra)
	case 1:
		config.InferRows = 1 + r.Int64N(100)
	}
	return config
}

// outcome loads the input in one way, and returns all that must not depend on the way.
func outcome(t *testing.T, config loader.Config, earlier []string, load func(loader.Config) (loader.Result, error)) (lines []string) {
	config = inNewFolder(t, config)
	var old []string
	if earlier != nil {
		// The earlier files are removed below, so they must not have been rewritten.
		config.IfExists, config.MaxRewrite = loader.Append, -1
		first := config
		first.OnError = loader.Discard
		mustLoad(t, first, earlier...)
		old = parquetFiles(t, config.Location)
	}
	config.OnReject = func(bad *loader.RecordError) error {
		lines = append(lines, fmt.Sprintf("line %d: %s %s %s: %q", bad.Line, bad.Path, bad.Value, bad.Reason, bad.Text))
		return nil
	}
	result, err := load(config)
	if err != nil {
		t.Fatal(err)
	}
	for _, path := range old {
		if err := os.Remove(path); err != nil {
			t.Fatal(err)
		}
	}
	rows := storedRows(t, config.Location)
	if int64(len(rows)) != result.Rows || int64(len(lines)) != result.Rejected {
		t.Fatalf("%d rows and %d rejects, but the result says %d and %d", len(rows), len(lines), result.Rows, result.Rejected)
	}
	for i, warning := range result.Warnings {
		result.Warnings[i] = strings.ReplaceAll(warning, config.Location, "t")
	}
	return slices.Concat([]string{typesOf(result), fmt.Sprint(result.Partitions)}, result.Warnings, lines, rows)
}

func TestSettingsNeverChangeTheResult(t *testing.T) {
	eachSeed(t, 1, func(t *testing.T, r *rand.Rand) {
		records, config := messyInput(r), messySettings(t, r)
		var earlier []string
		if r.IntN(4) == 0 {
			earlier = records[:1+r.IntN(10)]
		}
		path := filepath.Join(t.TempDir(), "in")
		if err := os.WriteFile(path, []byte(strings.Join(records, "\n")), 0o600); err != nil {
			t.Fatal(err)
		}
		want := outcome(t, config, earlier, func(twoPasses loader.Config) (loader.Result, error) {
			twoPasses.Workers = 1 // The whole input fits in the head, so nothing is guessed.
			return loader.Load(t.Context(), twoPasses, piped(records...))
		})
		for way := range 3 {
			workers, chunk, portion := 1+r.IntN(5), 1<<(5+r.IntN(4+3*way)), int64(1)<<(12+r.IntN(10))
			got := outcome(t, config, earlier, func(config loader.Config) (loader.Result, error) {
				config.Workers, config.MemoryLimit = workers, 16<<(20+r.IntN(9))
				if way > 0 {
					return loader.LoadInChunks(t.Context(), config, chunk, portion, piped(records...))
				}
				return loader.LoadInChunks(t.Context(), config, chunk, portion, loader.Path(path))
			})
			for i := range got {
				got[i] = strings.Replace(got[i], path, "in", 1)
			}
			if diff := columntest.Diff(got, want); diff != "" {
				t.Fatalf("%d workers, chunks of %d, portions of %d: %s", workers, chunk, portion, diff)
			}
		}
	})
}

func TestOneLateRecordHasItsSay(t *testing.T) {
	const usual = `{"n":1,"f":1.5,"d":"2024-01-02","z":null,"e":{},"l":[],"s":{"x":true},"k":1}`
	for _, late := range []string{
		`{"n":1.5}`, `{"n":""}`, `{"n":9223372036854775808}`, `{"n":9007199254740993}`, `{"f":9007199254740993}`, `{"d":"2024-02-30"}`, `{"z":1}`,
		`{"e":{"k":null}}`, `{"l":[[]]}`, `{"s":""}`, `{"s":{"y":1}}`, `{"new":null}`, `{"K":1}`, `{"K":1,"k":2}`, `{"n":"x","n":2}`, `{"n":"x"`,
	} {
		t.Run(late, func(t *testing.T) {
			t.Parallel()
			records, config := append(slices.Repeat([]string{usual}, 20), late, usual), loader.Config{OnError: loader.Discard, Workers: 3}
			got := outcome(t, config, nil, func(config loader.Config) (loader.Result, error) {
				loading := false
				config.OnProgress = func(progress loader.Progress) {
					if loading = loading || progress.Phase == loader.PhaseLoading; !loading && progress.Rows > 20 {
						t.Error("the late record was read before any schema was guessed")
					}
				}
				return loader.LoadInChunks(t.Context(), config, 32, 1<<20, piped(records...))
			})
			want := outcome(t, config, nil, func(config loader.Config) (loader.Result, error) {
				return loader.Load(t.Context(), config, piped(records...))
			})
			if diff := columntest.Diff(got, want); diff != "" {
				t.Error(diff)
			}
		})
	}
}

func TestAPrintedSchemaGivesTheSameTable(t *testing.T) {
	eachSeed(t, 2, func(t *testing.T, r *rand.Rand) {
		records := messyInput(r)
		inferring := inNewFolder(t, loader.Config{OnError: loader.Discard, PartitionBy: jsontest.Pick(r, nil, []string{"v=p"})})
		found, err := loader.Infer(t.Context(), inferring, loader.InferOptions{}, piped(records...))
		if err != nil {
			t.Fatal(err)
		}
		declaring := inNewFolder(t, inferring)
		declaring.Schema, declaring.ExtraFields = declare(t, schema.Format(found.Fields)), loader.RejectExtra
		want, got := mustLoad(t, inferring, records...), mustLoad(t, declaring, records...)
		if typesOf(got) != typesOf(want) || found.Rows != want.Rows || found.Rejected != want.Rejected {
			t.Errorf("got %s from %+v, want %+v", typesOf(got), found, want)
		}
		if diff := columntest.Diff(storedRows(t, declaring.Location), storedRows(t, inferring.Location)); diff != "" {
			t.Error(diff)
		}
	})
}

func TestADeclaredColumnStandsWhereItFirstAppears(t *testing.T) {
	records := slices.Concat(slices.Repeat([]string{`{"a":1}`}, 200), []string{`{"z":1}`, `{"y":1}`})
	result, err := loader.LoadInChunks(t.Context(), inNewFolder(t, loader.Config{Columns: []string{"y int", "z int"}}), 32, 1<<20, piped(records...))
	if want := "a bigint, z int, y int"; err != nil || typesOf(result) != want {
		t.Errorf("got %s (%v), want %s", typesOf(result), err, want)
	}
}

func TestManyPartitionsKeepTheirRowsInOrder(t *testing.T) {
	const partitions = 150
	r := rand.New(rand.NewPCG(1, 0))
	rowsOf := map[string][]string{}
	records := generated(6000, func(i int) string {
		p := fmt.Sprintf("%03d", r.IntN(1+r.IntN(partitions)))
		rowsOf[p] = append(rowsOf[p], fmt.Sprintf(`p=%s/{id:%d,l:["%[2]d"]}`, p, i))
		return fmt.Sprintf(`{"p":"%s","id":%d,"l":["%[2]d"]}`, p, i)
	})
	var want []string
	for p := range partitions {
		want = append(want, rowsOf[fmt.Sprintf("%03d", p)]...)
	}
	// With the small portion, buckets are sorted again; with the large one, split in memory.
	for _, portion := range []int64{2 << 10, 1 << 20} {
		config := inNewFolder(t, loader.Config{PartitionBy: []string{"p"}, Workers: 3})
		result, err := loader.LoadInChunks(t.Context(), config, 4096, portion, piped(records...))
		if err != nil || result.Files != len(rowsOf) || result.Partitions != len(rowsOf) {
			t.Fatalf("%d files of %d partitions (%v), want %d", result.Files, result.Partitions, err, len(rowsOf))
		}
		if diff := columntest.Diff(storedRows(t, config.Location), want); diff != "" {
			t.Errorf("portions of %d: %s", portion, diff)
		}
	}
}

func TestALateFieldNeedsNoSecondPass(t *testing.T) {
	var usual []string
	for n := range 600 {
		usual = append(usual, jsontest.Pick(rand.New(rand.NewPCG(1, uint64(n))),
			fmt.Sprintf(`{"p":%d,"n":%d,"z":null,"s":{"x":true},"l":[{"a":1},null,{}],"none":[]}`, n%50, n),
			fmt.Sprintf(`{"p":%d,"n":%d,"s":null,"l":[]}`, n%50, n), fmt.Sprintf(`{"p":%d,"n":%d,"s":{}}`, n%50, n)))
	}
	for late, passes := range map[string]int{
		`{"new":1}`: 1, `{"s":{"y":{"deep":[1]}}}`: 1, `{"l":[{"b":"text"}]}`: 1, `{"z":1.5}`: 1, `{"z":{"a":1}}`: 1, `{"none":[{"a":1}]}`: 1,
		`{"n":1.5}`: 2, `{"none":{"a":1}}`: 2,
	} {
		for _, keys := range [][]string{nil, {"p"}} {
			t.Run(fmt.Sprint(late, keys), func(t *testing.T) {
				t.Parallel()
				records := slices.Concat(usual, []string{late}, usual[:100], []string{`{"later":"x"}`}, usual[:10])
				config, phases := loader.Config{PartitionBy: keys, Workers: 3}, []loader.Phase(nil)
				got := outcome(t, config, nil, func(config loader.Config) (loader.Result, error) {
					config.OnProgress = func(progress loader.Progress) { phases = append(phases, progress.Phase) }
					return loader.LoadInChunks(t.Context(), config, 256, 8<<10, piped(records...))
				})
				want := outcome(t, config, nil, func(config loader.Config) (loader.Result, error) {
					return loader.Load(t.Context(), config, piped(records...))
				})
				if diff := columntest.Diff(got, want); diff != "" {
					t.Error(diff)
				}
				if phases = slices.Compact(phases); strings.Count(fmt.Sprint(phases), string(loader.PhaseLoading)) != passes {
					t.Errorf("want %d passes, and got the phases %v", passes, phases)
				}
			})
		}
	}
}
