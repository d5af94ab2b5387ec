package route

import (
	"errors"
	"fmt"
	"math"
	"strings"
	"testing"

	"github.com/athenaload/athenaload/internal/columns/column"
	"github.com/athenaload/athenaload/internal/columns/shred"
	"github.com/athenaload/athenaload/internal/fault"
	"github.com/athenaload/athenaload/internal/read/jsontext"
	"github.com/athenaload/athenaload/partition"
	"github.com/athenaload/athenaload/schema"
)

// folders returns each record's folder, and then the reasons of the bad ones.
func folders(t *testing.T, rules Rules, columns, keys string, records ...string) ([]string, error) {
	t.Helper()
	fields, err := schema.Parse([]byte(columns))
	if err != nil {
		t.Fatal(err)
	}
	return foldersOf(t, rules, fields, keys, records...)
}

func foldersOf(t *testing.T, rules Rules, fields []schema.Field, keys string, records ...string) ([]string, error) {
	t.Helper()
	var err error
	if rules.Keys, err = partition.Parse(keys); err != nil {
		t.Fatal(err)
	}
	partitions, data := New(rules), jsontext.Line(nil, []byte(strings.Join(records, "\n")))
	var result shred.Result
	shredder := shred.New(shred.Options{Fields: fields, Tick: 1, Router: partitions.Router(fields)})
	err = shredder.Shred(new(jsontext.Index).Text(data), len(data), shred.NoLimit, column.NewBatch(fields), &result)
	var found []string
	for _, id := range result.Partitions {
		found = append(found, partition.Path(rules.Keys, partitions.All()[id].Values))
	}
	for _, reject := range result.Rejects {
		found = append(found, reject.Reason)
	}
	return found, err
}

func TestTransforms(t *testing.T) {
	type example struct{ typ, key, value, want string }
	cases := []example{
		{"int", "truncate(10, v)", "-1", "-10"},
		{"bigint", "truncate(10, v)", "19", "10"},
		{"decimal(9,2)", "truncate(50, v)", "10.65", "10.50"},
		{"decimal(38,2)", "truncate(50, v)", "-0.05", "-0.50"},
		{"string", "truncate(2, v)", `"é語x"`, "é語"},
		{"binary", "truncate(3, v)", `"AQIDBAU="`, "AQID"},
		{"timestamp", "year(v)", `"2024-01-01T00:30:00+01:00"`, "2023"},
		{"timestamp", "month(v)", `"1969-12-31 23:59:59.999999"`, "1969-12"},
		{"timestamp", "day(v)", `"1969-12-31 23:59:59.999999"`, "1969-12-31"},
		{"timestamp", "hour(v)", `"1969-12-31 23:59:59.999999"`, "1969-12-31-23"},
		{"date", "month(v)", `"0001-02-03"`, "0001-02"},
		{"string", "day(v)", `"2024-10-15T23:00:00.123456789-02:00"`, "2024-10-16"},
		{"string", "day(v)", `""`, partition.HiveNull},
		{"double", "v", "3", "3.0"},
		{"float", "v", "0.1", "0.1"},
		{"boolean", "v", "false", "false"},
		{"timestamp", "v", `"2024-10-15T11:12:13.450Z"`, "2024-10-15 11%3A12%3A13.45"},
		{"struct<w:int>", "v.w", "null", partition.HiveNull},
		{"struct<u:int,w:int>", "v.w", `{"w":-7}`, "-7"},
	}
	// The hashes that Iceberg's specification lists.
	for _, c := range []struct {
		typ, value string
		hash       int32
	}{
		{"int", "34", 2017239379}, {"bigint", "34", 2017239379}, {"decimal(9,2)", "14.20", -500754589}, {"date", `"2017-11-16"`, -653330422},
		{"timestamp", `"2017-11-16T22:31:08"`, -2047944441}, {"timestamp", `"2017-11-16T22:31:08.000001"`, -1207196810},
		{"string", `"iceberg"`, 1210000089}, {"binary", `"AAECAw=="`, -188683207},
	} {
		cases = append(cases, example{c.typ, fmt.Sprintf("bucket(%d, v)", math.MaxInt32), c.value, fmt.Sprint(c.hash & math.MaxInt32)})
	}
	for _, c := range cases {
		got, err := folders(t, Rules{MaxPartitions: 1}, "v "+c.typ, "p="+c.key, `{"v":`+c.value+`}`)
		if err != nil || len(got) != 1 || got[0] != "p="+c.want+"/" {
			t.Errorf("%s of %s %s is %v (%v), want %s", c.key, c.typ, c.value, got, err, c.want)
		}
	}
}

func TestIcebergsOwnTypes(t *testing.T) {
	// The hashes are those that Iceberg's specification lists.
	for _, c := range []struct {
		typ           schema.Type
		value, folder string
		hash          int32
	}{
		{schema.Type{Kind: schema.BigInt, Variant: schema.TimeOfDay}, "22:31:08", "22%3A31%3A08", -662762989},
		{schema.Type{Kind: schema.Timestamp, Variant: schema.TimestampTZ}, "2017-11-16T14:31:08-08:00", "2017-11-16 22%3A31%3A08", -2047944441},
		{schema.Type{Kind: schema.Binary, Variant: schema.UUID}, "f79c3e09-677c-4bbd-a479-3f349cb785e7", "f79c3e09-677c-4bbd-a479-3f349cb785e7", 1488055340},
		{schema.Type{Kind: schema.Binary, Variant: schema.Fixed, Length: 4}, "AAECAw==", "AAECAw%3D%3D", -188683207},
	} {
		keys := fmt.Sprintf("v,b=bucket(%d, v)", math.MaxInt32)
		got, err := foldersOf(t, Rules{MaxPartitions: 1}, []schema.Field{{Name: "v", Type: c.typ}}, keys, `{"v":"`+c.value+`"}`)
		if want := fmt.Sprintf("v=%s/b=%d/", c.folder, c.hash&math.MaxInt32); err != nil || strings.Join(got, " ") != want {
			t.Errorf("%s: got %v (%v), want %s", c.typ.Variant, got, err, want)
		}
	}
}

func TestValuesThatLookAlikeStayApart(t *testing.T) {
	values := []string{"null", `"a"`, `"ab"`, `"b"`, `"a\u0000"`, `"\u0000"`, `"1234567"`, `"12345678"`, `"12345679"`, `"123456789"`}
	for _, keys := range []string{"a", "a,b", "a,n", "n", "n,m"} {
		var records, want []string
		for i := range 2 * len(values) * len(values) {
			numbers := []string{"null", "0", "-1", "1", "256", "-9223372036854775808", "4294967296"}
			record := fmt.Sprintf(`{"a":%s,"b":%s,"n":%s,"m":%s}`, values[i%10], values[i/10%10], numbers[i%7], numbers[i/7%7])
			alone, _ := folders(t, Rules{MaxPartitions: 1}, "a string, b string, n bigint, m decimal(20,0)", keys, record)
			records, want = append(records, record), append(want, alone...)
		}
		got, err := folders(t, Rules{MaxPartitions: 1000}, "a string, b string, n bigint, m decimal(20,0)", keys, records...)
		if err != nil || len(want) != len(records) || strings.Join(got, " ") != strings.Join(want, " ") {
			t.Errorf("by %s: got %v (%v), want %v", keys, got, err, want)
		}
	}
}

func TestLimits(t *testing.T) {
	nulls := []string{`{}`, `{"v":""}`, `{"v":null}`}
	if _, err := folders(t, Rules{Hive: true, MaxPartitions: 1}, "v string", "v", nulls...); err != nil {
		t.Errorf("Hive's null, missing and empty are one partition, but: %v", err)
	}
	if _, err := folders(t, Rules{MaxPartitions: 1}, "v string", "v", nulls...); !errors.Is(err, fault.ErrLimit) {
		t.Errorf("Iceberg's null and empty are two partitions, but: %v", err)
	}
	got, _ := folders(t, Rules{MaxPartitions: 9, MaxFolder: 8}, "v string", "v", `{"v":"//"}`, `{"v":"///"}`)
	if want := "v=%2F%2F/, is too long for a partition's path"; strings.Join(got, ", ") != want {
		t.Errorf("got %q, want %q", got, want)
	}
}
