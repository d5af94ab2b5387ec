//go:build engine

package acceptance

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/athenaload/athenaload/internal/dev/columntest"
	"github.com/athenaload/athenaload/internal/dev/rig"
	"github.com/athenaload/athenaload/schema"
)

// widenings each list values that need ever wider types, and the type that one load gives them all.
var widenings = []struct {
	values []any
	kind   schema.Type
}{
	{[]any{json.Number("4"), json.Number("4.5")}, schema.Type{Kind: schema.Double}},
	{[]any{json.Number("4"), json.Number("123456789012345678901")}, schema.Type{Kind: schema.Decimal, Precision: 38}},
	{[]any{"2024-01-02", "2024-01-02 03:04:05.678"}, schema.Type{Kind: schema.Timestamp}},
	{[]any{nil, json.Number("57")}, schema.Type{Kind: schema.BigInt}},
	{[]any{nil, json.Number("1"), json.Number("0.25")}, schema.Type{Kind: schema.Double}},
}

// widen sends a new field's values in an append each: at the top, in a struct and in an array of structs.
// The model has the type that one load of them all gives.
func (d *driftTable) widen() {
	s := d.source
	chosen, name := pick(s.random, widenings...), fmt.Sprint("w", s.lastID)
	var added []row
	for _, value := range chosen.values {
		s.lastID++
		record := func(value any) row {
			return row{"id": json.Number(fmt.Sprint(s.lastID)), "p": s.partitions[1], name: value, "s": row{name: value}, "xs": []any{row{name: value}}}
		}
		d.send(driftBatch{input: s.json(record(value))}, "append").expect(0)
		if value == "2024-01-02" {
			value = "2024-01-02 00:00:00"
		}
		added = append(added, record(value))
	}
	columns := d.model.columns.Clone()
	for _, root := range []*schema.Type{&columns, &s.record} {
		for _, parent := range []*schema.Type{fieldType(root, "s"), &fieldType(root, "xs").Fields[0].Type, root} {
			parent.Fields = append(parent.Fields, keyed(name, name, chosen.kind))
		}
	}
	d.model = driftModel{columns: &columns, rows: slices.Concat(d.model.rows, added)}
}

func (d *driftTable) command(name string, flags ...string) {
	d.t.Helper()
	d.run("", d.on(d.name, name, flags...)...).expect(0)
}

// alterColumns renames a new column, makes another one text, and drops a third.
func (d *driftTable) alterColumns() {
	s := d.source
	s.lastID++
	id, kept, text, gone := json.Number(fmt.Sprint(s.lastID)), fmt.Sprint("kept", s.lastID), fmt.Sprint("text", s.lastID), fmt.Sprint("gone", s.lastID)
	d.send(driftBatch{input: s.json(row{"id": id, "p": s.partitions[1], gone: 1, "Old " + kept: 2, text: 3})}, "append").expect(0)
	d.command("alter", "--drop", gone, "--rename", "old_"+kept+"="+kept, "--column", text+" string")
	first := row{"id": id, "p": s.partitions[1], kept: json.Number("2"), text: "3"}
	s.lastID++
	second := maps.Clone(first)
	second["id"] = json.Number(fmt.Sprint(s.lastID))
	d.send(driftBatch{input: s.json(row{"id": s.lastID, "p": s.partitions[1], gone: 1, "Old " + kept: 2, text: 3})}, "append").expect(0)

	columns := d.model.columns.Clone()
	for _, root := range []*schema.Type{&columns, &s.record} {
		root.Fields = append(root.Fields, keyed(kept, kept, schema.Type{Kind: schema.BigInt}), keyed(text, text, schema.Type{Kind: schema.String}))
	}
	d.model = driftModel{columns: &columns, rows: append(slices.Clone(d.model.rows), first, second)}
	// An overwrite would forget the rename, so the source goes on with a key that needs none.
	d.command("alter", "--column", fmt.Sprintf("%s bigint KEYS ('%[1]s')", kept))
}

// alterLayout takes the table to another layout and back, which must keep every value.
func (d *driftTable) alterLayout() {
	d.command("alter", "--partition-by", "none", "--sort-by", "id desc")
	d.compare()
	d.command("alter", "--partition-by", "p", "--compression", pick(d.source.random, "snappy", "zstd"))
}

func TestKilledCompactionKeepsEveryRowOnce(t *testing.T) {
	r := rig.New(t)
	u := engineUser(t, r)
	random := columntest.Rand(1)
	var tables, counts, want []string
	for i := range 8 {
		table := fmt.Sprint("t", i)
		var span time.Duration
		for load := range 2 {
			began := time.Now()
			u.load(table, numbered(`{"n":%d,"p":"a"}`, 100*load, 50)+numbered(`{"n":%d,"p":"b"}`, 100*load+50, 50),
				"--partition-by", "p", "--if-exists", "append", "--table-format", []string{"hive", "hive", "hive", "iceberg"}[i%4])
			span = time.Since(began)
		}
		// A compaction spends much of its time starting, so the kill is timed from its first write, or from its decision.
		sign := table + []string{"/", "/_athenaload/_log/", "/_athenaload/_log/", "/"}[i%4]
		before := len(r.Keys(t, sign))
		p := u.start(nil, u.on(table, "compact")...)
		for len(r.Keys(t, sign)) == before && !p.hasEnded() {
			time.Sleep(time.Millisecond)
		}
		time.Sleep(time.Duration(random.Float64() * float64(span) / 8))
		_ = p.cmd.Process.Kill() // It may have ended, which is one of the moments.
		p.wait()
		tables, want = append(tables, table), append(want, fmt.Sprintf(`["%s",200,200,19900,2]`, table))
		counts = append(counts, fmt.Sprintf(`SELECT '%s', count(*), count(DISTINCT n), sum(n), count(DISTINCT "$path") FROM %[1]s`, table))
	}
	// Each recovery waits out a dead lease, so they run at once.
	var recoveries []*process
	for _, table := range tables {
		recoveries = append(recoveries, u.start(nil, u.on(table, "recover")...))
	}
	recovered := 0
	for i, table := range tables {
		result := recoveries[i].wait().expect(0)
		recovered += result.Finished + result.Cancelled
		t.Logf("%s: finished %d, cancelled %d", table, result.Finished, result.Cancelled)
		u.run("", u.on(table, "compact")...).expect(0)
	}
	expectAnswer(t, r, strings.Join(counts, " UNION ALL "), want...)
	equalList(t, "open uploads", r.OpenUploads(t, ""))
	if recovered == 0 {
		t.Error("no kill met a compaction at work")
	}
}
