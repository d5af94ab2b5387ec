//go:build engine

package projection_test

import (
	"encoding/hex"
	"fmt"
	"slices"
	"strconv"
	"testing"
	"time"

	"github.com/athenaload/athenaload/athena"
	"github.com/athenaload/athenaload/internal/dev/rig"
	"github.com/athenaload/athenaload/internal/table/catalog"
	"github.com/athenaload/athenaload/internal/table/hive/projection"
	"github.com/athenaload/athenaload/internal/table/target"
	"github.com/athenaload/athenaload/partition"
	"github.com/athenaload/athenaload/schema"
	"github.com/athenaload/athenaload/writers"
)

const oneRowFile = `
import io, pyarrow as pa, pyarrow.parquet as pq
out = io.BytesIO()
pq.write_table(pa.table({"id": [1]}), out)
print(out.getvalue().hex())`

// No partition is registered, so Trino sees a row only if the projection leads to it.
func TestTrinoFindsEveryProjectedRow(t *testing.T) {
	r := rig.New(t)
	client, err := athena.Connect(t.Context(), athena.Connection{})
	check(t, err)
	tables := catalog.New(client)
	file, err := hex.DecodeString(rig.Python(t, oneRowFile))
	check(t, err)

	for i, test := range []struct {
		key           partition.Key
		foreign       map[string]string
		first, second []string
	}{
		{key: key(schema.String), first: []string{"eu", "a b", "é+}"}, second: []string{"EU", "007", "x.y(z)&~!@;<>|"}},
		{key: key(schema.String), foreign: projected("type", "enum", "values", "us, eu"), first: []string{"us"}, second: []string{"eu"}},
		{key: key(schema.Int), first: []string{"3"}, second: []string{"-2", "11"}},
		{key: key(schema.BigInt), first: []string{"2147483640"}, second: []string{"2147483646"}},
		{key: key(schema.Date), first: []string{"2024-02-28"}, second: []string{"2024-02-20", "2024-03-01"}},
		{key: derived(partition.Year), first: []string{"2024"}, second: []string{"1999"}},
		{key: derived(partition.Month), first: []string{"2024-12"}, second: []string{"2025-01"}},
		{key: derived(partition.Day), first: []string{"1970-01-01"}, second: []string{"1969-12-30"}},
		{key: derived(partition.Hour), first: []string{"2024-03-10-02"}, second: []string{"2024-03-09-23", "2024-03-11-00"}},
		{key: key(schema.String), foreign: projected("type", "integer", "range", "4,8", "interval", "2", "digits", "2"), first: []string{"06"}, second: []string{"02", "12"}},
		{key: key(schema.String), foreign: projected("type", "date", "range", "20240105,20240108", "format", "yyyyMMdd", "interval", "3", "interval.unit", "DAYS"), first: []string{"20240108"}, second: []string{"20240102", "20240114"}},
	} {
		name := "t" + strconv.Itoa(i)
		spec := catalog.Spec{Database: r.Database, Name: name, Location: r.Location(name), Properties: test.foreign, Definition: target.Definition{
			Format: writers.Parquet, Fields: []schema.Field{{Name: "id", Type: schema.Type{Kind: schema.BigInt}}}, PartitionKeys: []partition.Key{test.key},
		}}
		created, err := tables.Create(t.Context(), spec, target.RegisterGlue)
		check(t, err)
		table := created.Table
		var want []string
		for _, load := range [][]string{test.first, test.second} {
			request := projection.Request{Location: spec.Location, Keys: spec.Definition.PartitionKeys, Partitions: single(load...), Current: table.Properties, Now: time.Now()}
			for _, values := range request.Partitions {
				r.Put(t, name+"/"+partition.Path(request.Keys, values)+"f.parquet", file)
			}
			spec.Properties, err = projection.Changes(request)
			check(t, err)
			table, err = tables.Update(t.Context(), table, spec)
			check(t, err)

			for _, value := range load {
				want = append(want, fmt.Sprintf("[%q]", value))
			}
			got := r.Trino.Query(t, "SELECT CAST(k AS varchar) FROM "+name).Lines()
			if slices.Sort(got); !slices.Equal(got, slices.Sorted(slices.Values(want))) {
				t.Errorf("under %v Trino sees %v, want %v", table.Properties, got, want)
			}
		}
	}
}
