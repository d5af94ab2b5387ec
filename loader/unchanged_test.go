package loader_test

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/athenaload/athenaload/loader"
	"github.com/athenaload/athenaload/loader/iceberg"
)

func inBothFormats(t *testing.T, test func(t *testing.T, config loader.Config)) {
	for name, format := range map[string]loader.TableFormat{"hive": nil, "iceberg": iceberg.Format()} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			test(t, inNewFolder(t, loader.Config{TableFormat: format, IfExists: loader.Append}))
		})
	}
}

// wantRowsInAnyOrder is wantRows for a table whose files have no order. It ignores their folders.
func wantRowsInAnyOrder(t *testing.T, location string, want ...string) {
	t.Helper()
	var got []string
	for _, row := range storedRows(t, location) {
		got = append(got, row[strings.Index(row, "{"):])
	}
	slices.Sort(got)
	slices.Sort(want)
	if !slices.Equal(got, want) {
		t.Errorf("the table holds %v, want %v", got, want)
	}
}

// advisedColumns returns the --column flags that a message names.
func advisedColumns(message string) (columns []string) {
	for _, match := range regexp.MustCompile(`--column '([^']*)'`).FindAllStringSubmatch(message, -1) {
		columns = append(columns, match[1])
	}
	return columns
}

func TestOnlyADeclaredTypeChangesAValue(t *testing.T) {
	for _, c := range []struct{ first, later, converted, text string }{
		{`10115`, `"01067"`, `1067`, `"01067"`},
		{`1`, `"12E3"`, `12000`, `"12E3"`},
		{`[1]`, `["007"]`, `[7]`, `["007"]`},
		{`true`, `"FALSE"`, `false`, `"FALSE"`},
		{`1.5`, `"1.10"`, `1.1`, `"1.10"`},
		// No decimal holds the first value, so the column cannot widen.
		{`1e+300`, `9007199254740993.0`, `9.007199254740992e+15`, `"9007199254740993.0"`},
	} {
		t.Run(c.later, func(t *testing.T) {
			inBothFormats(t, func(t *testing.T, config loader.Config) {
				first, later := `{"v":`+c.first+`}`, `{"v":`+c.later+`}`
				mustLoad(t, config, first)
				_, err := loader.Load(t.Context(), config, piped(later))
				bad, ok := errors.AsType[*loader.RecordError](err)
				if !ok || len(advisedColumns(bad.Remedy)) != 2 || !strings.Contains(bad.Remedy, "run athenaload alter") {
					t.Fatalf("got %v, want a bad record with two remedies", err)
				}
				wantRowsInAnyOrder(t, config.Location, "{v:"+c.first+"}")

				// Each remedy works, and the table remembers a declaration.
				config.Columns = advisedColumns(bad.Remedy)[:1]
				mustLoad(t, config, later)
				config.Columns = nil
				mustLoad(t, config, later)
				wantRowsInAnyOrder(t, config.Location, "{v:"+c.first+"}", "{v:"+c.converted+"}", "{v:"+c.converted+"}")
				config.Columns = advisedColumns(bad.Remedy)[1:]
				config = inNewFolder(t, config)
				mustLoad(t, config, later)
				wantRowsInAnyOrder(t, config.Location, "{v:"+c.text+"}")
			})
		})
	}
}

func TestALookAlikeReplacesNothing(t *testing.T) {
	upsert := inNewFolder(t, loader.Config{TableFormat: iceberg.Format(), IfExists: loader.Upsert, Key: []string{"id"}})
	partitions := inNewFolder(t, loader.Config{IfExists: loader.OverwritePartitions, PartitionBy: []string{"id"}})
	for _, config := range []loader.Config{upsert, partitions} {
		mustLoad(t, config, `{"id":7,"v":"old"}`)
		before := strings.Join(storedRows(t, config.Location), " ")
		_, err := loader.Load(t.Context(), config, piped(`{"id":"007","v":"new"}`))
		mustFail(t, err, loader.ErrBadRecord, `id: "007"`)
		wantRows(t, config.Location, before)
	}
}

func TestAnAppendWarnsAsAFirstLoadDoes(t *testing.T) {
	inBothFormats(t, func(t *testing.T, config loader.Config) {
		config.Columns = []string{"given bigint"}
		wantWarnings(t, mustLoad(t, config, `{"n":1,"s":"x","id":1,"given":"1"}`).Warnings)
		config.Columns = nil
		wantWarnings(t, mustLoad(t, config, `{"n":"","s":2,"ID":2,"given":""}`, `{"n":"42","given":"02"}`).Warnings,
			`id: the keys "id" and "ID" share this column`, `n: is not text, so "" became null in 1 value`,
			"s: is string, but got something other than text in 1 value", "n: is not text, but got text in 1 value")
		config.ExtraFields = loader.RejectExtra
		wantWarnings(t, mustLoad(t, config, `{"Id":3}`).Warnings, `id: also takes the key "Id"`)
		wantRowsInAnyOrder(t, config.Location, `{n:1,s:"x",id:1,given:1}`, `{s:"2",id:2}`, `{n:42,given:2}`, `{id:3}`)
	})
}

func TestAnEmptyPartitionValueWarns(t *testing.T) {
	config := inNewFolder(t, loader.Config{PartitionBy: []string{"p"}, IfExists: loader.Append})
	for range 2 {
		wantWarnings(t, mustLoad(t, config, `{"a":1,"p":"x"}`, `{"a":2}`, `{"a":3,"p":""}`).Warnings, "p: an empty partition value became null in 1 row")
	}
	config = inNewFolder(t, loader.Config{PartitionBy: []string{"p_part=p"}})
	wantWarnings(t, mustLoad(t, config, `{"p":""}`).Warnings, "p_part: a partition value that is empty")
	wantRows(t, config.Location, `p_part=__HIVE_DEFAULT_PARTITION__/{p:""}`)
}

func TestKeysOnAnAppendMoveAKey(t *testing.T) {
	inBothFormats(t, func(t *testing.T, config loader.Config) {
		mustLoad(t, config, `{"q":1,"s":{"r":1}}`)
		config.Columns = []string{"q2 double KEYS ('q')", "s.r2 string KEYS ('r')"}
		mustLoad(t, config, `{"q":2.5,"s":{"r":"x"}}`)
		config.Columns = nil
		mustLoad(t, config, `{"q":3,"s":{"r":"y"}}`)
		config.Columns = []string{"q bigint KEYS ('q')"}
		mustLoad(t, config, `{"q":4}`)
		config.Columns = nil
		mustLoad(t, config, `{"q":5}`)
		wantRowsInAnyOrder(t, config.Location, `{q:1,s:{r:1}}`, `{s:{r2:"x"},q2:2.5}`, `{s:{r2:"y"},q2:3}`, `{q:4}`, `{q:5}`)
	})
}

func TestALateLongNumberCountsTheDigitsOfEveryRecord(t *testing.T) {
	records := slices.Repeat([]string{`{"v":1.5}`}, 2000)
	records[1000], records[1999] = `{"v":0.00125}`, `{"v":12345678901234567.89}`
	config := inNewFolder(t, loader.Config{})
	result, err := loader.LoadInChunks(t.Context(), config, 500, 1<<20, piped(records...))
	if err != nil || typesOf(result) != "v decimal(38,5)" {
		t.Fatalf("got %s (%v)", typesOf(result), err)
	}
	if rows := storedRows(t, config.Location); fmt.Sprint(rows[0], rows[1000], rows[1999]) != "{v:150000}{v:125}{v:1234567890123456789000}" {
		t.Errorf("got %s, %s and %s", rows[0], rows[1000], rows[1999])
	}
}

func TestARemedyGivesARenamedFieldItsKey(t *testing.T) {
	records := []string{`{"a-b":1,"a b":2}`, `{"a b":"03"}`}
	config := inNewFolder(t, loader.Config{InferRows: 1})
	_, err := loader.Load(t.Context(), config, piped(records...))
	mustFail(t, err, loader.ErrBadRecord, "a_b_2")
	config.Columns = advisedColumns(err.Error())[1:]
	mustLoad(t, config, records...)
	wantRows(t, config.Location, `{a_b:1,a_b_2:"2"} {a_b_2:"03"}`)
}
