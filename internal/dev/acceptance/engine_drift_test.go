//go:build engine

package acceptance

import (
	"encoding/json"
	"flag"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/athenaload/athenaload/internal/dev/columntest"
	"github.com/athenaload/athenaload/internal/dev/rig"
	"github.com/athenaload/athenaload/schema"
)

var driftSeeds = flag.Int("drift-seeds", 2, "the `number` of random histories for each table format and file format")

// driftModel is what a table must hold. A step replaces it and never changes it in place, so that earlier ones can be kept.
type driftModel struct {
	// columns is a struct of the table's columns in any order, and nil before the first load.
	columns *schema.Type
	rows    []row
}

// driftTable is a table that a drifting source feeds, with its model.
type driftTable struct {
	*user
	rig                       *rig.Rig
	name, tableFormat, format string
	source                    *driftSource
	model                     driftModel
}

// driftStep does one thing to a table, and the same to its model.
type driftStep struct {
	name string
	// fits says whether the table can take the step. Every table can if it is nil.
	fits func(d *driftTable) bool
	do   func(d *driftTable)
}

// driftSteps each come once in every history, in a random order, after the first load.
var driftSteps = []driftStep{
	{name: "append", do: (*driftTable).append},
	{name: "append", do: (*driftTable).append},
	{name: "append", do: (*driftTable).append},
	{name: "overwrite-partitions", do: (*driftTable).overwritePartitions},
	{name: "overwrite-partitions", do: (*driftTable).overwritePartitions},
	{name: "widen", do: (*driftTable).widen},
	{name: "widen", do: (*driftTable).widen},
	{name: "alter columns", do: (*driftTable).alterColumns},
	{name: "alter the layout", do: (*driftTable).alterLayout},
	{name: "compact", do: func(d *driftTable) { d.command("compact") }},
	{name: "overwrite", do: func(d *driftTable) { d.create("overwrite") }},
	{name: "error and ignore", do: (*driftTable).loadInVain},
	{name: "upsert", fits: (*driftTable).takesUpserts, do: (*driftTable).upsert},
	{name: "upsert", fits: (*driftTable).takesUpserts, do: (*driftTable).upsert},
}

func TestRandomDriftReadsBackThroughGlue(t *testing.T) {
	r := rig.New(t)
	var seed uint64
	for range *driftSeeds {
		for _, tableFormat := range []string{"hive", "iceberg"} {
			for _, format := range formats {
				seed++
				name, seed := fmt.Sprintf("%s_%s_%d", tableFormat, format, seed), seed
				t.Run(name, func(t *testing.T) {
					t.Parallel()
					d := driftTable{user: engineUser(t, r), rig: r, name: name, tableFormat: tableFormat, format: format, source: newDriftSource(t, seed)}
					d.playHistory()
				})
			}
		}
	}
}

func (d *driftTable) playHistory() {
	history := []driftStep{{name: "first load", do: func(d *driftTable) { d.create("error") }}}
	for _, i := range d.source.random.Perm(len(driftSteps)) {
		history = append(history, driftSteps[i])
	}
	for _, step := range history {
		if step.fits != nil && !step.fits(d) {
			continue
		}
		d.t.Log(step.name)
		d.source.drift()
		step.do(d)
		d.compare()
	}
}

func (d *driftTable) send(b driftBatch, mode string, flags ...string) outcome {
	d.t.Helper()
	return d.try(d.name, b.input, slices.Concat([]string{"--if-exists", mode, "--table-format", d.tableFormat}, flags, b.flags)...)
}

// landed makes the model hold the earlier rows that a load kept, and then the load's.
func (d *driftTable) landed(kept, loaded []row) {
	columns := d.source.record.Clone()
	d.model = driftModel{columns: &columns, rows: slices.Concat(kept, loaded)}
}

// without gives the rows that share their value in a column with none of the others.
func without(rows, others []row, column string) []row {
	return slices.DeleteFunc(slices.Clone(rows), func(old row) bool {
		return slices.ContainsFunc(others, func(other row) bool { return other[column] == old[column] })
	})
}

func (d *driftTable) create(mode string) {
	b := d.source.batch(nil, d.source.newIDs())
	d.send(b, mode, "--format", d.format, "--partition-by", "p").expect(0)
	d.landed(nil, b.rows)
}

func (d *driftTable) append() {
	b := d.source.batch(d.model.columns, d.source.newIDs())
	d.send(b, "append").expect(0)
	d.landed(d.model.rows, b.rows)
}

func (d *driftTable) overwritePartitions() {
	b := d.source.batch(d.model.columns, d.source.newIDs())
	d.send(b, "overwrite-partitions").expect(0)
	d.landed(without(d.model.rows, b.rows, "p"), b.rows)
}

func (d *driftTable) loadInVain() {
	b := d.source.batch(nil, d.source.newIDs())
	d.send(b, "error").expect(3)
	equal(d.t, "status", d.send(b, "ignore").expect(0).Status, "ignored")
}

func (d *driftTable) takesUpserts() bool { return d.tableFormat == "iceberg" && d.format == "parquet" }

// upsert sends new ids and about half of the table's, each to any partition.
func (d *driftTable) upsert() {
	ids := d.source.newIDs()
	for _, old := range d.model.rows {
		if d.source.random.IntN(2) == 0 {
			ids = append(ids, decode[int](d.t, fmt.Sprint(old["id"])))
		}
	}
	b := d.source.batch(d.model.columns, ids)
	d.send(b, "upsert", "--key", "id").expect(0)
	d.landed(without(d.model.rows, b.rows, "id"), b.rows)
}

// compare requires the model's types of the table, and every one of its values as Trino reads them.
func (d *driftTable) compare() {
	t := d.t
	described := decode[document](t, d.run("", "describe", d.rig.Database+"."+d.name,
		"--location", d.rig.Location(d.name), "--table-format", d.tableFormat, "--output", "ndjson").output(0))
	if d.tableFormat == "hive" {
		described.Columns = append(described.Columns, described.PartitionKeys...)
	}
	// Trino gives a struct as a list, so the order of the fields comes from the table.
	var fields []schema.Field
	for _, column := range described.Columns {
		kind, err := schema.ParseType(column.Type)
		check(t, err)
		fields = append(fields, schema.Field{Name: column.Name, Type: kind})
	}
	columns := schema.StructOf(fields...)
	if got, want := sortedByName(columns), sortedByName(*d.model.columns); got != want {
		t.Fatalf("the table's columns:\n got %s\nwant %s", got, want)
	}

	answer := d.rig.Trino.Query(t, "SELECT * FROM "+d.name)
	if !slices.EqualFunc(answer.Columns, fields, func(c rig.Column, f schema.Field) bool { return c.Name == f.Name }) {
		t.Fatalf("Trino has the columns %v, and the table %s", answer.Columns, columns)
	}
	var got, want []string
	for _, line := range answer.Lines() {
		decoder := json.NewDecoder(strings.NewReader(line))
		decoder.UseNumber()
		var values []any
		check(t, decoder.Decode(&values))
		got = append(got, render(t, columns, values))
	}
	for _, values := range d.model.rows {
		want = append(want, render(t, columns, values))
	}
	slices.Sort(got)
	slices.Sort(want)
	if diff := columntest.Diff(got, want); diff != "" {
		t.Fatalf("%s\nin %s", diff, columns)
	}
}

// sortedByName prints a type with each struct's fields in the order of their names.
func sortedByName(kind schema.Type) string {
	kind = kind.Clone()
	for _, inner := range slices.Backward(structsIn(&kind)) {
		slices.SortFunc(inner.Fields, func(a, b schema.Field) int { return strings.Compare(a.Name, b.Name) })
	}
	return kind.String()
}
