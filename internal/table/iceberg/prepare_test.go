package iceberg

import (
	"fmt"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/athenaload/athenaload/internal/fault"
	"github.com/athenaload/athenaload/internal/table/target"
	"github.com/athenaload/athenaload/partition"
	"github.com/athenaload/athenaload/schema"
	"github.com/athenaload/athenaload/writers"
)

func declare(t *testing.T, columns string, keys ...partition.Key) target.Definition {
	return target.Definition{Format: writers.Parquet, Compression: writers.Zstd, Fields: must(schema.Parse([]byte(columns)))(t), PartitionKeys: keys}
}

func key(name string, transform partition.Transform, width int, source ...string) partition.Key {
	return partition.Key{Name: name, Transform: transform, Width: width, Source: source}
}

func (w *world) open(mode target.Mode) target.Table {
	w.t.Helper()
	return must(w.format.Open(w.t.Context(), w.request(job{mode: mode})))(w.t)
}

// define commits a definition without rows.
func (w *world) define(mode target.Mode, d target.Definition) target.Plan {
	w.t.Helper()
	table := w.open(mode)
	plan := must(table.Prepare(d))(w.t)
	must(must(table.Begin(w.t.Context(), plan.Definition))(w.t).Commit(w.t.Context(), w.request(job{mode: mode}).Change()))(w.t)
	return plan
}

func (w *world) definition() target.Definition { return *w.open(target.Append).State().Definition }

func ids(d target.Definition) string {
	var list []string
	walk(d.Fields, nil, func(f *schema.Field, path []string) {
		list = append(list, fmt.Sprint(strings.Join(path, "."), "=", f.ID))
	})
	return strings.Join(list, " ")
}

func TestAPreparedDefinitionComesBackFromTheTable(t *testing.T) {
	w := remote(t, target.RegisterGlue)
	d := declare(t, `id tinyint COMMENT 'it\'s ${a:b}', s struct<c:char(2),l:array<smallint>>, m map<string,decimal(9,2)>, at timestamp, a_b string KEYS ('a-b')`,
		key("at", partition.Day, 0, "at"), key("é", partition.Bucket, 8, "id"), key("1st", partition.Truncate, 2, "a_b"))
	d.Comment = "orders"
	plan := w.define(target.Error, d)
	const ddl = "CREATE TABLE `db`.`t` (\n  `id` int COMMENT 'it\\'s $\\{a:b}',\n  `s` struct<`c`:string,`l`:array<int>>,\n" +
		"  `m` map<string,decimal(9,2)>,\n  `at` timestamp,\n  `a_b` string\n)\n" +
		"PARTITIONED BY (day(`at`), bucket(8, `id`), truncate(2, `a_b`))\nLOCATION 's3://lake/t/'\n" +
		"TBLPROPERTIES (\n  'table_type'='ICEBERG',\n  'format'='parquet',\n  'write_compression'='zstd'\n)"
	if plan.DDL != ddl {
		t.Errorf("got %s", plan.DDL)
	}
	if got := ids(plan.Definition); got != "id=1 s=2 s.c=6 s.l=7 s.l.element=8 m=3 m.key=9 m.value=10 at=4 a_b=5" {
		t.Errorf("got %s", got)
	}
	if len(plan.Warnings) != 3 || plan.Warnings[1] != "s.c: Iceberg has no char(2), so the type is string" {
		t.Errorf("got %q", plan.Warnings)
	}
	if d.Fields[0].ID != 0 || d.Fields[1].Type.Fields[0].Type.Kind != schema.Char {
		t.Errorf("Prepare changed its argument")
	}
	if got, want := fmt.Sprintf("%+v", w.definition()), fmt.Sprintf("%+v", plan.Definition); got != want {
		t.Errorf("got  %s\nwant %s", got, want)
	}
}

func TestAnIDNeverChangesItsMeaning(t *testing.T) {
	w := local(t)
	w.define(target.Error, declare(t, "a int, b string, c array<int>, d struct<x:int,y:int>"))
	plan := w.define(target.Overwrite, declare(t, "d struct<y:string,x:bigint>, c array<string>, b int, a bigint"))
	if got := ids(plan.Definition); got != "d=4 d.y=10 d.x=6 c=8 c.element=11 b=9 a=1" {
		t.Errorf("got %s", got)
	}
}

func TestOnlySafePromotionsAreTaken(t *testing.T) {
	for _, c := range []struct {
		from, to string
		safe     bool
	}{
		{"int", "bigint", true}, {"float", "double", true}, {"decimal(9,2)", "decimal(20,2)", true},
		{"int", "double", false}, {"decimal(9,2)", "decimal(20,3)", false}, {"date", "timestamp", false}, {"int", "string", false},
	} {
		w := local(t)
		w.define(target.Error, declare(t, "s struct<n:"+c.from+">"))
		d := w.definition()
		d.Fields[0].Type.Fields[0].Type = must(schema.ParseType(c.to))(t)
		if !c.safe {
			_, err := w.open(target.Append).Prepare(d)
			wantError(t, err, fault.ErrConfig, `column "s.n" is `+c.from)
			continue
		}
		w.define(target.Append, d)
		if got := w.definition(); !reflect.DeepEqual(got, d) {
			t.Errorf("got %+v, want %+v", got, d)
		}
	}
}

func TestForeignNamesAreKept(t *testing.T) {
	w := local(t)
	w.define(target.Error, declare(t, "one string, two string, three struct<four:int>", key("one", partition.Identity, 0, "one")))
	w.editMetadata(strings.NewReplacer(`"one"`, `"Order Id"`, `"two"`, `"order_id"`, `"four","required":false`, `"Qty","required":true`).Replace)
	d := w.definition()
	if got := ids(d); got != "order_id_2=1 order_id=2 three=3 three.qty=4" || !slices.Equal(d.Fields[0].Keys, rows("Order Id")) ||
		!d.Fields[2].Type.Fields[0].Required || d.PartitionKeys[0].Source[0] != "order_id_2" {
		t.Errorf("got %s of %+v", got, d)
	}
	d.Fields = append(d.Fields, text("more"))
	w.define(target.Append, d)
	v := w.view()
	for name, count := range map[string]int{`"name":"Order Id"`: 3, `"name":"Qty","required":true`: 2, `"name":"more"`: 1} {
		if got := strings.Count(string(v.files[v.url]), name); got != count {
			t.Errorf("%s is there %d times, want %d", name, got, count)
		}
	}
}

func TestPrepareRefusesWhatIcebergCannotHold(t *testing.T) {
	const columns = "id double, day date, tags array<string>, a decimal(9,2), b decimal(20,2)"
	lzo := declare(t, columns)
	lzo.Compression = writers.LZO
	for words, d := range map[string]target.Definition{
		"LZO":                   lzo,
		"cannot take hour of":   declare(t, columns, key("h", partition.Hour, 0, "day")),
		"cannot take bucket[4]": declare(t, columns, key("h", partition.Bucket, 4, "id")),
		"keep only the finer":   declare(t, columns, key("y", partition.Year, 0, "day"), key("m", partition.Month, 0, "day")),
		"both decimals":         declare(t, columns, key("a", partition.Identity, 0, "a"), key("b", partition.Identity, 0, "b")),
		"primitive type":        declare(t, columns, key("e", partition.Identity, 0, "tags", "element")),
	} {
		_, err := local(t).open(target.Upsert).Prepare(d)
		wantError(t, err, fault.ErrConfig, words)
	}
}

func TestPartitionValuesAreIcebergs(t *testing.T) {
	for _, c := range []struct {
		transform       partition.Transform
		typ, text, want string
	}{
		{partition.Year, "string", "1969", "int32 -1"},
		{partition.Month, "string", "1969-11", "int32 -2"},
		{partition.Month, "string", "2017-11", "int32 574"},
		{partition.Day, "string", "0001-01-01", "iceberg.Date -719162"},
		{partition.Hour, "string", "1969-12-31-23", "int32 -1"},
		{partition.Identity, "timestamp", "1969-12-31 23:59:59.999999", "iceberg.Timestamp -1"},
		{partition.Identity, "decimal(9,2)", "-1.5", "iceberg.Decimal -1.50"},
		{partition.Identity, "double", "-Infinity", "float64 -Inf"},
		{partition.Truncate, "binary", "AQI=", "[]uint8 [1 2]"},
		{partition.Identity, "string", "", "string "},
	} {
		value := must(parseValue(partition.Key{Transform: c.transform, Type: must(schema.ParseType(c.typ))(t)}, c.text))(t)
		if got := fmt.Sprintf("%T %v", value, value); got != c.want {
			t.Errorf("%s of %q is %s, want %s", c.transform, c.text, got, c.want)
		}
	}
}

func TestARenamedColumnTakesItsNewNameAsAKey(t *testing.T) {
	w := local(t)
	w.define(target.Error, declare(t, "s struct<one:int KEYS ('One!'), two:int KEYS ('Two!'), three:int KEYS ('taken')>"))
	w.editMetadata(strings.NewReplacer(`"one"`, `"uid"`, `"two"`, `"taken"`).Replace)
	for range 2 {
		d := w.definition()
		if in := d.Fields[0].Type.Fields; fmt.Sprint(in[0].Keys, in[1].Keys, in[2].Keys) != "[One! uid] [Two!] [taken]" {
			t.Errorf("got %+v", in)
		}
		w.define(target.Append, d)
	}
}

func TestAStructsFieldPartitionsOnlyATableWithoutACatalog(t *testing.T) {
	d := declare(t, "ship struct<city:string>", key("city", partition.Identity, 0, "ship", "city"))
	_, err := remote(t, target.RegisterGlue).open(target.Append).Prepare(d)
	wantError(t, err, fault.ErrConfig, "--partition-by ship.city")

	w := local(t)
	if warnings := w.define(target.Append, d).Warnings; len(warnings) != 1 || !strings.Contains(warnings[0], "struct's field") {
		t.Errorf("got %q", warnings)
	}
	if warnings := w.define(target.Append, w.definition()).Warnings; len(warnings) > 0 {
		t.Errorf("an append gave %q", warnings)
	}
}
