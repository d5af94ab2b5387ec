package projection_test

import (
	"errors"
	"maps"
	"math/rand/v2"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/athenaload/athenaload/internal/fault"
	"github.com/athenaload/athenaload/internal/table/hive/projection"
	"github.com/athenaload/athenaload/partition"
	"github.com/athenaload/athenaload/schema"
)

const template = "storage.location.template"

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func key(kind schema.Kind) partition.Key {
	return partition.Key{Name: "k", Source: []string{"k"}, Transform: partition.Identity, Type: schema.Type{Kind: kind}}
}

func derived(transform partition.Transform) partition.Key {
	return partition.Key{Name: "k", Source: []string{"at"}, Transform: transform, Type: schema.Type{Kind: schema.String}}
}

func single(texts ...string) (partitions [][]partition.Value) {
	for _, text := range texts {
		partitions = append(partitions, []partition.Value{{Text: text}})
	}
	return partitions
}

// projected returns the properties of a table that projects k with these names and values.
func projected(pairs ...string) map[string]string {
	properties := map[string]string{"projection.enabled": "true"}
	for i := 0; i < len(pairs); i += 2 {
		properties["projection.k."+pairs[i]] = pairs[i+1]
	}
	return properties
}

func with(properties map[string]string, name, value string) map[string]string {
	properties[name] = value
	return properties
}

func request(k partition.Key, current map[string]string, values ...string) projection.Request {
	return projection.Request{
		Location: "s3://b/t/", Keys: []partition.Key{k}, Partitions: single(values...), Current: current,
		Now: time.Date(2024, 3, 31, 12, 0, 0, 0, time.UTC),
	}
}

func TestNewProjection(t *testing.T) {
	for _, test := range []struct {
		request projection.Request
		want    map[string]string
	}{
		{request(key(schema.String), nil, "us", "eu", "us"), projected("type", "enum", "values", "eu,us")},
		{request(key(schema.BigInt), nil, "10", "9", "-1"), projected("type", "integer", "range", "-1,10")},
		{request(derived(partition.Month), nil, "2024-10"), projected("type", "enum", "values", "2024-10")},
		{request(key(schema.Date), nil, "2024-02-01", "2023-12-31"),
			projected("type", "date", "range", "2023-12-31,2024-02-01", "format", "yyyy-MM-dd", "interval", "1", "interval.unit", "DAYS")},
		{request(derived(partition.Hour), nil, "2024-02-01-07"),
			projected("type", "date", "range", "2024-02-01-06,2024-02-01-07", "format", "yyyy-MM-dd-HH", "interval", "1", "interval.unit", "HOURS")},
	} {
		got, err := projection.Changes(test.request)
		check(t, err)
		if want := with(test.want, template, "s3://b/t/k=${k}/"); !maps.Equal(got, want) {
			t.Errorf("got %v, want %v", got, want)
		}
	}
}

func TestLaterLoadsChangeOnlyWhatTheyMust(t *testing.T) {
	text := key(schema.String)
	dates := func(bounds string, more ...string) map[string]string {
		return projected(append([]string{"type", "date", "format", "yyyy-MM-dd", "range", bounds}, more...)...)
	}
	for _, test := range []struct {
		request       projection.Request
		setting, want string
	}{
		{request(text, projected("type", "ENUM", "values", "us,eu"), "ap", "eu"), "values", "us,eu,ap"},
		{request(text, with(projected("type", "enum", "values", "us"), template, "s3://b/t/k=${k}"), "us"), "", ""},
		{request(text, with(projected("type", "enum", "values", "us"), template, "s3a://b/t/k=${k}/"), "us"), "", ""},
		{request(text, projected("type", "enum", "values", "us, eu"), "eu"), "values", "us, eu,eu"},
		{request(text, projected("type", "integer", "range", "5, 15"), "7"), "range", "5,15"},
		{request(text, projected("type", "integer", "range", " 05,15 "), "7"), "", ""},
		{request(text, dates("2024-01-01, 2024-02-01"), "2024-01-05"), "range", "2024-01-01,2024-02-01"},
		{request(text, dates(" 2024-01-01,NOW"), "2024-01-05"), "range", "2024-01-01,NOW"},
		{request(text, dates("2024-01-01, NOW "), "2024-01-05"), "", ""},
		{request(text, projected("type", "injected"), "anything"), "", ""},
		{request(text, projected("type", "integer", "range", "5, 15", "interval", "5", "digits", "3"), "000", "020"), "range", "0,20"},
		{request(key(schema.BigInt), projected("type", "integer", "range", "0,9000000000"), "8000000000"), "", ""},
		{request(text, dates("2024-01-01,NOW"), "2024-03-31"), "", ""},
		{request(text, dates("2024-01-01,NOW + 1 DAY"), "2023-01-01", "2024-04-01"), "range", "2023-01-01,NOW + 1 DAY"},
		{request(text, dates("NOW-1MONTHS,NOW"), "2024-02-29"), "", ""},
		{request(text, dates("2024-01-01,2024-01-08", "interval.unit", "WEEKS"), "2024-01-22"), "range", "2024-01-01,2024-01-22"},
		{request(text, projected("type", "date", "format", "yyyyMM", "range", "202401,202402"), "202512"), "range", "202401,202512"},
	} {
		got, err := projection.Changes(test.request)
		check(t, err)
		want := map[string]string{}
		if test.setting != "" {
			want["projection.k."+test.setting] = test.want
		}
		if !maps.Equal(got, want) {
			t.Errorf("%v: got %v, want %v", test.request.Current, got, want)
		}
	}
}

func TestRowsThatNoQueryWouldSeeAreRefused(t *testing.T) {
	text := key(schema.String)
	var many []string
	for i := range 1001 {
		many = append(many, "v"+strconv.Itoa(i))
	}
	null := request(key(schema.Int), nil)
	null.Partitions = [][]partition.Value{{{Null: true}}}
	for _, test := range []struct {
		request projection.Request
		reason  string
	}{
		{null, "null"},
		{request(text, nil, ""), "empty"},
		{request(text, projected("type", "injected"), partition.HiveNull), "null"},
		{request(text, projected("type", "injected"), "a/b"), `"a/b"`},
		{request(text, nil, "10:30"), `"10:30"`},
		{request(text, nil, "$1"), `"$1"`},
		{request(text, nil, "a,b"), "comma"},
		{request(text, nil, "a "), "space"},
		{request(text, nil, many...), "1001 values"},
		{request(key(schema.Boolean), nil, "true"), "a new table with --column 'k string'"},
		{request(key(schema.BigInt), nil, "1", "2000000"), "2000000 partitions"},
		{request(key(schema.BigInt), nil, "9000000000"), "too large for a projected range: load into a new table with --column 'k string'"},
		{request(derived(partition.Hour), nil, "1900-01-01-00", "2024-01-01-00"), "coarser"},
		{request(text, projected(), "a"), "projection type"},
		{request(text, with(projected("type", "injected"), template, "s3://b/t/${k}/"), "a"), "s3://b/t/${k}/"},
		{request(key(schema.Int), projected("type", "integer", "range", "1,12", "digits", "2"), "7"), "2 digits"},
		{request(text, projected("type", "integer", "range", "1,12"), "07"), `"07"`},
		{request(text, projected("type", "integer", "range", "1,11", "interval", "2"), "4"), "never reach"},
		{request(text, projected("type", "integer", "range", "1"), "4"), `range "1"`},
		{request(text, projected("type", "integer", "range", "1,2", "interval", "0"), "4"), `interval "0"`},
		{request(key(schema.Date), projected("type", "date", "format", "yyyy/MM/dd", "range", "2024/01/01,NOW"), "2024-01-02"), "yyyy/MM/dd"},
		{request(text, projected("type", "date", "format", "yyyy-MM-dd", "range", "2024-01-01,NOW"), "2024-04-01"), "moving range"},
		{request(text, projected("type", "date", "format", "yyyy-MM-dd", "range", "NOW-1MONTH,NOW"), "2024-02-28"), "moving range"},
		{request(text, projected("type", "date", "format", "yyyy-MM-dd", "range", "2024-01-01,NOW", "interval", "2"), "2024-01-02"), "never reach"},
		{request(text, projected("type", "date", "format", "YYYY-ww", "range", "2024-01,NOW"), "2024-02"), `format "YYYY-ww"`},
	} {
		got, err := projection.Changes(test.request)
		if !errors.Is(err, fault.ErrConfig) || !strings.Contains(err.Error(), test.reason) {
			t.Errorf("want a refusal with %q, got %v, %v", test.reason, got, err)
		}
	}
}

func TestOverwriteReplacesSettingsThatNoLongerFit(t *testing.T) {
	old := with(with(projected("type", "integer", "range", "1,2"), template, "s3://old/${k}/"), "owner", "ops")
	r := request(key(schema.String), old, "eu")
	r.Overwrite = true
	got, err := projection.Changes(r)
	check(t, err)
	want := map[string]string{"projection.k.type": "enum", "projection.k.values": "eu", "projection.k.range": "", template: "s3://b/t/k=${k}/"}
	if !maps.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}

	r.Keys, r.Partitions = nil, [][]partition.Value{nil}
	got, err = projection.Changes(r)
	check(t, err)
	want = map[string]string{"projection.enabled": "", "projection.k.type": "", "projection.k.range": "", template: ""}
	if !maps.Equal(got, want) {
		t.Errorf("without keys: got %v, want %v", got, want)
	}
}

// Walking the range as an engine does must meet every value that was ever accepted.
func TestAcceptedValuesStayReachable(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	day := func(n int) string { return time.Date(2024, 1, 1+n, 0, 0, 0, 0, time.UTC).Format(time.DateOnly) }
	refused := 0
	for range 200 {
		step, start := 1+random.IntN(4), random.IntN(60)-30
		text, properties := strconv.Itoa, projected("type", "integer")
		if random.IntN(2) == 0 {
			text, properties = day, projected("type", "date", "format", "yyyy-MM-dd", "interval.unit", "DAYS")
		}
		properties["projection.k.interval"], properties["projection.k.range"] = strconv.Itoa(step), text(start)+","+text(start)
		number := map[string]int{}
		for n := -100; n < 100; n++ {
			number[text(n)] = n
		}
		accepted := []int{start}
		for range 10 {
			n := random.IntN(200) - 100
			changes, err := projection.Changes(request(key(schema.String), properties, text(n)))
			if (err == nil) != ((n-start)%step == 0) {
				t.Fatalf("%s under %v: %v", text(n), properties, err)
			}
			if err != nil {
				refused++
				continue
			}
			maps.Copy(properties, changes)
			accepted = append(accepted, n)
		}
		low, high, _ := strings.Cut(properties["projection.k.range"], ",")
		reached := map[int]bool{}
		for n := number[low]; n <= number[high]; n += step {
			reached[n] = true
		}
		for _, n := range accepted {
			if !reached[n] {
				t.Fatalf("%v does not reach %s", properties, text(n))
			}
		}
	}
	if refused == 0 {
		t.Error("no value was off its steps")
	}
}

func TestCheckKeys(t *testing.T) {
	check(t, projection.CheckKeys([]partition.Key{key(""), derived(partition.Day)}))
	for _, keys := range [][]partition.Key{nil, {key(schema.Double)}} {
		if err := projection.CheckKeys(keys); !errors.Is(err, fault.ErrConfig) {
			t.Errorf("%v: %v", keys, err)
		}
	}
}
