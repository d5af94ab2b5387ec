//go:build engine

package acceptance

import (
	"fmt"
	"strings"
	"testing"

	"github.com/athenaload/athenaload/internal/dev/columntest"
	"github.com/athenaload/athenaload/internal/dev/rig"
	"github.com/athenaload/athenaload/schema"
)

// Trino reads all but the last of ORC's codecs, and pyarrow all but the last of Parquet's.
var codecs = map[string][]string{
	"parquet": {"none", "snappy", "gzip", "zstd", "lzo"},
	"orc":     {"none", "snappy", "zlib", "zstd", "lzo"},
}

// everyType has each primitive type as a column and inside collections, and each shape of nesting.
func everyType() []schema.Field {
	var inner []schema.Field
	for i, leaf := range columntest.Leaves() {
		inner = append(inner, schema.Field{Name: fmt.Sprint("f", i), Type: leaf})
	}
	deep := schema.MapOf(schema.Type{Kind: schema.String}, schema.ArrayOf(schema.StructOf(inner...)))
	return withID(append(columntest.EveryType(), schema.Field{Name: "all_inside", Type: deep}))
}

func TestEveryTypeFormatAndCodecReadsBackEqual(t *testing.T) {
	inEachFormat(t, func(t *testing.T, u *user, r *rig.Rig, format string) {
		fields := everyType()
		declared := u.write("schema.txt", schema.Format(fields))
		for seed, codec := range codecs[format] {
			table := format + "_" + codec
			forTrino := table != "orc_lzo"
			records := recordMaker{columntest.Rand(seed), !forTrino}.records(fields, 300)
			o := u.try(table, records, "--schema", declared, "--format", format, "--compression", codec)
			o.expect(0)
			if forTrino {
				expectRecords(t, fields, r.Trino.Query(t, "SELECT * FROM "+table+" ORDER BY id").Lines(), records)
				continue
			}
			o.says("Athena cannot read ORC with LZO")
			file := u.write("lzo.orc", string(r.Get(t, table+"/"+table+".orc")))
			expectRecords(t, fields, readWithPyarrow(t, u.path(file))[0], records)
		}
	})
}

func TestRandomSchemasReadBackEqualInPyarrow(t *testing.T) {
	type sample struct {
		name, records string
		fields        []schema.Field
	}
	u := localUser(t)
	var samples []sample
	var files []string
	for seed := range 30 {
		random := columntest.Rand(seed)
		fields := withID(columntest.Fields(random, 3))
		records := recordMaker{random, true}.records(fields, 1+random.IntN(1<<random.IntN(12)))
		declared := u.write("schema.txt", schema.Format(fields))
		for _, format := range formats {
			codec := codecs[format][seed%5]
			if format == "parquet" && codec == "lzo" {
				codec = "snappy"
			}
			table := fmt.Sprintf("seed_%d_%s_%s", seed, format, codec)
			u.load(table, records, "--schema", declared, "--format", format, "--compression", codec,
				"--memory-limit", fmt.Sprint(16<<random.IntN(5)), "--workers", fmt.Sprint(1+random.IntN(4)))
			samples, files = append(samples, sample{table, records, fields}), append(files, u.path(table+"/"+table+"."+format))
		}
	}
	rows := readWithPyarrow(t, files...)
	for i, s := range samples {
		t.Run(s.name, func(t *testing.T) { expectRecords(t, s.fields, rows[i], s.records) })
	}
}

// Engines skip what statistics rule out, so wrong ones lose rows from filtered queries alone.
func TestFilteredQueriesEqualFullScans(t *testing.T) {
	const count = 60_000
	const declared = `id int, big bigint, tiny tinyint, flag boolean, single float, wide double, price decimal(9,2), huge decimal(30,4),
		word string, essay string, code char(4), day date, moment timestamp, sparse int, nest struct<n:bigint>`
	var input strings.Builder
	for id := range count {
		// Values rise with id and cross zero, so that each group has bounds of its own.
		n := id - count/2
		wide, sparse := fmt.Sprint(float64(n)/4), "null"
		if id%20_000 == 7 {
			wide, sparse = `"NaN"`, fmt.Sprint(id)
		}
		initial := []string{"A", "z", "é", "\uff5e", "😀"}[id*5/count]
		fmt.Fprintf(&input, `{"id":%d,"big":%d,"tiny":%d,"flag":%t,"single":%d.5,"wide":%s,"price":%d.25,"huge":%d00000000000000000001e-4,`,
			id, int64(n)<<47, n/250, id > 50_000, n, wide, n, n|1)
		fmt.Fprintf(&input, `"word":"%s%05d","essay":"%s%05d","code":"%d","day":"%d-06-15","moment":"%d-01-01 00:00:%02d.%03d","sparse":%s,"nest":{"n":%d}}`+"\n",
			initial, id, strings.Repeat("é", 70), id, id/100, 1970+n/200, 1970+n/1000, id%50, id%1000, sparse, n)
	}
	filters := []string{
		"id = 0", "id = 59999", "id BETWEEN 29990 AND 40010", "big < -4222000000000000000", "big = 0", "tiny = -120", "tiny >= 119", "flag",
		"single < REAL '-29998'", "single = REAL '29999.5'", "wide > 7499", "wide = 0", "wide <> 1", "wide < -7498",
		"price = -30000.25", "price BETWEEN -2 AND 2", "huge < -299980000000000000000.0", "huge > 0",
		"word = 'A00000'", "word = 'é30000'", "word > '\uff5e47990'", "word = '😀59999'",
		"essay = '" + strings.Repeat("é", 70) + "59999'", "essay < '" + strings.Repeat("é", 70) + "00002'",
		"code = '0'", "code = '599'", "day = DATE '1820-06-15'", "day > DATE '2118-06-15'",
		"moment = TIMESTAMP '1940-01-01 00:00:00.000'", "moment = TIMESTAMP '1969-01-01 00:00:49.999'", "moment >= TIMESTAMP '1999-01-01 00:00:49.999'",
		"sparse IS NOT NULL", "sparse IS NULL", "sparse = 40007", "nest.n = -30000", "nest.n > 29990",
	}
	inEachFormat(t, func(t *testing.T, u *user, r *rig.Rig, format string) {
		u.load(format, input.String(), "--schema", u.write("schema.txt", declared), "--format", format, "--compression", "snappy", "--memory-limit", "64")
		file := u.path(u.write("file."+format, string(r.Get(t, format+"/"+format+"."+format))))
		groups := rig.Python(t, `import sys, pyarrow.orc as orc, pyarrow.parquet as pq
path = sys.argv[1]
print(orc.ORCFile(path).nstripes if path.endswith(".orc") else pq.ParquetFile(path).num_row_groups)`, file)
		if decode[int](t, groups) < 4 {
			t.Fatalf("the file has only %s row groups or stripes", groups)
		}

		var sums, filtered []string
		for i, filter := range filters {
			sums = append(sums, fmt.Sprintf("sum(if(%s, id + 1))", filter))
			filtered = append(filtered, fmt.Sprintf("SELECT %d AS filter, id FROM %s WHERE %s", i, format, filter))
		}
		scanned := r.Trino.Query(t, "SELECT "+strings.Join(sums, ", ")+" FROM "+format).Rows[0]
		found := map[string]string{}
		for _, answer := range r.Trino.Query(t, "SELECT filter, sum(id + 1) FROM ("+strings.Join(filtered, " UNION ALL ")+") GROUP BY 1").Rows {
			found[string(answer[0])] = string(answer[1])
		}
		// A filter that matches nothing fails too: its sum is null in the scan, and absent here.
		for i, filter := range filters {
			equal(t, "the ids where "+filter, found[fmt.Sprint(i)], string(scanned[i]))
		}
	})
}
