package hive

import (
	"strings"
	"testing"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/glue/types"

	"github.com/athenaload/athenaload/internal/dev/fakeaws"
	"github.com/athenaload/athenaload/internal/fault"
	"github.com/athenaload/athenaload/internal/table/target"
	"github.com/athenaload/athenaload/partition"
	"github.com/athenaload/athenaload/writers"
)

type glueTable = types.TableInput

func columns(list string) []types.Column {
	var made []types.Column
	for column := range strings.SplitSeq(list, ", ") {
		name, kind, _ := strings.Cut(column, " ")
		made = append(made, types.Column{Name: &name, Type: &kind})
	}
	return made
}

func storage(location, list string) *types.StorageDescriptor {
	const classes = "org.apache.hadoop.hive.ql.io.parquet."
	return &types.StorageDescriptor{
		Location: &location, Columns: columns(list),
		InputFormat: aws.String(classes + "MapredParquetInputFormat"), OutputFormat: aws.String(classes + "MapredParquetOutputFormat"),
		SerdeInfo: &types.SerDeInfo{SerializationLibrary: aws.String(classes + "serde.ParquetHiveSerDe")},
	}
}

// theirs makes the table as another tool would.
func (w *world) theirs(change func(*glueTable)) {
	table := glueTable{
		Name: aws.String("sales"), TableType: aws.String("EXTERNAL_TABLE"), Parameters: map[string]string{"owner": "finance"},
		StorageDescriptor: storage("s3://lake/sales", "a bigint"), PartitionKeys: columns("p string"),
	}
	change(&table)
	w.fake.PutTable(fakeaws.Database, table)
}

func (w *world) alter(change func(*glueTable)) {
	now, _ := w.fake.Table(fakeaws.Database, "sales")
	w.theirs(func(table *glueTable) {
		table.Parameters, table.StorageDescriptor, table.PartitionKeys = now.Parameters, now.StorageDescriptor, now.PartitionKeys
		change(table)
	})
}

func (w *world) theirPartition(value, location, list string) {
	w.fake.PutPartition(fakeaws.Database, "sales", types.PartitionInput{Values: []string{value}, StorageDescriptor: storage(location, list)})
}

func asIs(*glueTable) {}

func TestRefusals(t *testing.T) {
	changed := func(change func(*glueTable)) func(*world) { return func(w *world) { w.theirs(change) } }
	file := func(key string) func(*world) { return func(w *world) { w.put(key, "neither Parquet nor ORC") } }
	partitions := func(locations ...string) func(*world) {
		return func(w *world) {
			w.theirs(asIs)
			for i, location := range locations {
				w.theirPartition(string(rune('x'+i)), location, "a bigint")
			}
		}
	}
	elsewhere := changed(func(t *glueTable) { t.StorageDescriptor.Location = aws.String("s3://lake/sales_2023") })
	replace, add, replaceSome := byP(target.Overwrite, "x:1"), byP(target.Append, "x:1"), byP(target.OverwritePartitions, "x:1")
	for name, c := range map[string]struct {
		setUp  func(*world)
		load   job
		words  string
		forced bool // whether --force lifts the refusal
	}{
		"upsert":           {nil, byP(target.Upsert), "--table-format iceberg", false},
		"a view":           {changed(func(t *glueTable) { t.TableType = aws.String("VIRTUAL_VIEW") }), replace, "view", false},
		"Iceberg":          {changed(func(t *glueTable) { t.Parameters["table_type"] = "ICEBERG" }), replace, "Iceberg", false},
		"buckets":          {changed(func(t *glueTable) { t.StorageDescriptor.BucketColumns = []string{"a"} }), add, "bucketed", false},
		"another format":   {changed(asIs), job{mode: target.Append, columns: add.columns, by: "p", format: writers.ORC}, "--format", false},
		"other keys":       {changed(asIs), single(target.Append, "1"), "--partition-by", false},
		"another type":     {changed(asIs), add.of("a int, p string"), "bigint", false},
		"append elsewhere": {elsewhere, add, "sales_2023", false},
		"a move":           {elsewhere, replace, "--force", true},
		"unknown files":    {file("notes.txt"), replace, "notes.txt", true},
		"a file unnamed":   {file("part-0"), replace, "part-0", true},
		"no definition":    {file("theirs.parquet"), add, "--force", true},
		"a dotted key":     {file("../x.parquet"), replace, "safely", false},
		"a table of another database": {func(w *world) {
			w.loaded(single(target.Error, "1").with(func(r *target.Request) { r.Database, r.CreateDatabase = "other", true }))
		}, replace, "other.sales", false},
		"append to a partition outside": {partitions("s3://lake/sales_2023/x"), add, "sales_2023", false},
		"replace a partition outside":   {partitions("s3://lake/sales_2023/x"), replaceSome, "--force", true},
		"partitions that overlap":       {partitions("s3://lake/sales/2024", "s3://lake/sales/2024/01"), replaceSome, "overlap", false},
		"new keys over a retyped partition": {func(w *world) {
			w.theirs(asIs)
			w.theirPartition("x", "s3://lake/sales/p=x", "a int")
		}, single(target.Overwrite, "1"), "could not restore", false},
		"a retyped partition": {func(w *world) {
			w.theirs(asIs)
			w.theirPartition("x", "s3://lake/sales/p=x", "a int")
		}, add, "types differ", false},
	} {
		t.Run(name, func(t *testing.T) {
			w := onAWS(t, fakeaws.Options{})
			if c.setUp != nil {
				c.setUp(w)
			}
			before := w.state()
			_, err := w.load(c.load)
			w.fails(err, fault.ErrConfig, c.words)
			if w.state() != before || len(w.litter()) > 0 {
				t.Errorf("the refused load left\n%s\n%q", w.state(), w.litter())
			}
			_, err = w.load(c.load.with(func(r *target.Request) {
				if r.Force = true; c.load.tweak != nil {
					c.load.tweak(r)
				}
			}))
			if (err == nil) != c.forced {
				t.Errorf("with --force: %v", err)
			}
		})
	}
}

func TestLocalRefusals(t *testing.T) {
	w := onDisk(t)
	w.loaded(single(target.Error, "1"))
	_, err := w.load(single(target.Overwrite, "2").with(func(r *target.Request) { r.Table = "other" }))
	w.fails(err, fault.ErrConfig, "db.sales")
	w.holds("sales.parquet=1")

	w = onDisk(t)
	w.put("metadata/00000-a.metadata.json", "{}")
	for _, mode := range []target.Mode{target.Append, target.Overwrite} {
		_, err = w.load(single(mode, "1").with(force))
		w.fails(err, fault.ErrConfig, "Iceberg")
	}
}

func TestWhatCountsAsEmptyOrAsTableFiles(t *testing.T) {
	w := onAWS(t, fakeaws.Options{})
	w.put("", "")
	w.put("p=x_$folder$", "")
	w.must(w.staged(single(target.Error, "1")).Abort(t.Context()))
	w.put("20240101_athena_ctas", "PAR1 and the rest of a file")
	w.put("_SUCCESS", "")
	_, err := w.load(single(target.Error, "1"))
	w.fails(err, fault.ErrExists, "not empty")
	_, err = w.load(single(target.Overwrite, "2"))
	w.fails(err, fault.ErrConfig, "20240101_athena_ctas")
	w.theirs(func(t *glueTable) { t.PartitionKeys = nil })
	w.loaded(single(target.Overwrite, "2"))
	w.holds("=", "p=x_$folder$=", "sales.parquet=2")
}

func TestPrepareRefusesWhatHiveCannotHold(t *testing.T) {
	w := onDisk(t)
	table, err := Format().Open(t.Context(), w.request(job{mode: target.Error}))
	w.must(err)
	bucketed, shadowed := w.definition(byP("")), w.definition(byP(""))
	bucketed.PartitionKeys[0].Transform = partition.Bucket
	shadowed.PartitionKeys[0].Transform = partition.Day
	for words, definition := range map[string]target.Definition{
		"iceberg":          bucketed,
		"name of a column": shadowed,
		"needs a column":   w.definition(job{by: "a"}),
		"array":            w.definition(job{columns: "a int, p array<int>", by: "p"}),
	} {
		_, err := table.Prepare(definition)
		w.fails(err, fault.ErrConfig, words)
	}
}

func TestATableOfAnotherTool(t *testing.T) {
	w := onAWS(t, fakeaws.Options{PageSize: 1})
	w.theirs(func(t *glueTable) { t.PartitionKeys = columns("p int") })
	w.theirPartition("1", "s3a://lake/sales/2024/jan", "a bigint")
	w.theirPartition("02", "s3://lake/sales/p=02/", "a bigint")
	w.put("2024/jan/theirs", "1")
	w.put("2024/january/stray", "stays")
	w.put("p=02/theirs", "2")

	const wider = "a bigint, p int, b string"
	w.loaded(byP(target.Append, "1:3").of(wider))
	w.holds("2024/jan/sales-RUN.parquet=3", "2024/jan/theirs=1", "2024/january/stray=stays", "p=02/theirs=2")
	w.loaded(byP(target.OverwritePartitions, "1:4", "2:5").of(wider))
	w.holds("2024/jan/sales.parquet=4", "2024/january/stray=stays", "p=02/sales.parquet=5")
	const stored = "(a bigint, b string) ParquetHiveSerDe "
	w.same(w.registered()[1:], "02 "+stored+"s3://lake/sales/p=02", "1 "+stored+"s3a://lake/sales/2024/jan")

	_, err := w.load(byP(target.Overwrite, "1:6").of(wider))
	w.fails(err, fault.ErrConfig, "2024/january/stray")
	w.loaded(byP(target.Overwrite, "1:6").of(wider).with(force))
	w.holds("p=1/sales.parquet=6")
	w.same(w.registered()[1:], "1 "+stored+"s3://lake/sales/p=1")
	if w.properties()["owner"] != "finance" || len(w.fake.Calls("DeleteTable")) > 0 {
		t.Errorf("the table was not updated in place: %v", w.properties())
	}
}

func TestAStoreThatIgnoresConditions(t *testing.T) {
	w := onAWS(t, fakeaws.Options{IgnoreIfNoneMatch: true})
	_, err := w.load(single(target.Error, "1"))
	w.fails(err, fault.ErrConfig, "--single-writer")
	w.holds()

	w.fake.ResetCalls()
	alone := func(r *target.Request) { r.SingleWriter = true }
	w.loaded(oldTable.with(alone))
	w.loaded(overwrite.with(alone))
	w.holds(overwritten...)
	for _, call := range w.fake.Calls() {
		if call.Header.Get("If-None-Match")+call.Header.Get("If-Match") != "" {
			t.Errorf("%s had a condition", call)
		}
	}
}
