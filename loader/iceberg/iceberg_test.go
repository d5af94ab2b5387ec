package iceberg_test

import (
	"errors"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/athenaload/athenaload/internal/table/hive"
	"github.com/athenaload/athenaload/loader"
	"github.com/athenaload/athenaload/loader/iceberg"
	"github.com/athenaload/athenaload/writers"
)

func try(t *testing.T, config loader.Config, records ...string) (loader.Result, error) {
	return loader.Load(t.Context(), config, loader.Reader("records", strings.NewReader(strings.Join(records, "\n"))))
}

func load(t *testing.T, config loader.Config, mode loader.IfExists, records ...string) loader.Result {
	t.Helper()
	config.IfExists = mode
	if mode != loader.Upsert {
		config.Key = nil
	}
	result, err := try(t, config, records...)
	if err != nil {
		t.Fatal(err)
	}
	return result
}

func inFolder(t *testing.T) loader.Config {
	return loader.Config{Database: "db", Table: "t", Location: filepath.Join(t.TempDir(), "t"), TableFormat: iceberg.Format()}
}

func TestOnlyThisPackageLinksTheIcebergLibrary(t *testing.T) {
	imports := func(pkg string) string {
		out, err := exec.CommandContext(t.Context(), "go", "list", "-deps", pkg).Output()
		if err != nil {
			t.Fatal(err)
		}
		return string(out)
	}
	const library = "github.com/apache/iceberg-go"
	if strings.Contains(imports(".."), library) {
		t.Errorf("package loader imports %s", library)
	}
	// The library's package table slows the start of every command.
	if own := imports("."); !strings.Contains(own, library+"\n") || strings.Contains(own, library+"/table") {
		t.Errorf("package iceberg should import %s, and not its package table", library)
	}
}

func TestOneFormatRefusesTheOthersTable(t *testing.T) {
	for first, words := range map[loader.TableFormat]string{nil: "Hive table", iceberg.Format(): "Iceberg table"} {
		config := inFolder(t)
		config.TableFormat = first
		load(t, config, loader.Error, `{"a":1}`)
		config.TableFormat = hive.Format()
		if first == nil {
			config.TableFormat = iceberg.Format()
		}
		for _, config.IfExists = range []loader.IfExists{loader.Error, loader.Append, loader.Overwrite} {
			if _, err := try(t, config, `{"a":2}`); !errors.Is(err, loader.ErrConfig) || !strings.Contains(err.Error(), words) {
				t.Errorf("%s onto a %s: %v", config.IfExists, words, err)
			}
		}
	}
}

func TestUpsertRefusesORCAndNullKeys(t *testing.T) {
	config := inFolder(t)
	config.IfExists, config.Key = loader.Upsert, []string{"id"}
	if _, err := try(t, config, `{"id":1}`, `{"id":null}`); !errors.Is(err, loader.ErrBadRecord) {
		t.Errorf("a null key: %v", err)
	}
	config.Format = writers.ORC
	if _, err := try(t, config, `{"id":1}`); !errors.Is(err, loader.ErrConfig) || !strings.Contains(err.Error(), "ORC") {
		t.Errorf("ORC: %v", err)
	}
}

func TestTheSameFlagsAppendToTheTableThatTheyMade(t *testing.T) {
	config := inFolder(t)
	config.PartitionBy = []string{"dt=day(at),bucket(4, id),truncate(2, Ship.City)"}
	config.Columns = []string{"small smallint"}
	const record = `{"id":1,"at":"2024-10-15 11:12:13","Ship":{"City":"Oslo"},"a-b":1,"a b":2,"small":3`
	first := load(t, config, loader.Append, record+`}`)
	// The new column has the name of a partition field.
	second := load(t, config, loader.Append, record+`,"dt":"x"}`)
	third := load(t, config, loader.Append, record+`,"dt":"y"}`)
	if first.Compression != "zstd" || len(second.Columns) != len(first.Columns)+1 || third.DDL != second.DDL ||
		second.Columns[len(first.Columns)].Name != "dt" {
		t.Errorf("got\n%+v\n%+v\n%+v", first, second, third)
	}
}

func TestAKeyThatCouldMeanTwoColumnsIsRefused(t *testing.T) {
	config := inFolder(t)
	config.IfExists, config.Key = loader.Upsert, []string{"a-b"}
	records := []string{`{"a_b":5,"a-b":1}`, `{"a_b":5,"a-b":2}`}
	for _, table := range []string{"new", "existing"} {
		if _, err := try(t, config, records...); !errors.Is(err, loader.ErrConfig) || !strings.Contains(err.Error(), "goes to a_b_2") {
			t.Errorf("%s table: %v", table, err)
		}
		load(t, config, loader.Append, records...)
	}
	config.Key = []string{"a_b_2"}
	load(t, config, loader.Upsert, records...)
}

func TestATruncationBelowItsTypeIsABadRecord(t *testing.T) {
	for typ, values := range map[string][2]string{
		"int":          {"-2147483640", "-2147483641"},
		"bigint":       {"-9223372036854775800", "-9223372036854775801"},
		"decimal(2,1)": {"-9.0", "-9.1"},
	} {
		config := inFolder(t)
		config.PartitionBy, config.Columns = []string{"truncate(10, n)"}, []string{"n " + typ}
		_, err := try(t, config, `{"n":`+values[0]+`}`, `{"n":`+values[1]+`}`)
		if !errors.Is(err, loader.ErrBadRecord) || !strings.Contains(err.Error(), "line 2: n: "+values[1]+" truncates to less than "+typ) {
			t.Errorf("%s: %v", typ, err)
		}
	}
}

func TestAPromotionShowsInThePartitionKeys(t *testing.T) {
	config := inFolder(t)
	config.PartitionBy = []string{"n"}
	for _, typ := range []string{"int", "bigint"} {
		config.Columns = []string{"n " + typ}
		if keys := load(t, config, loader.Append, `{"n":1}`).PartitionKeys; keys[0].Type != typ {
			t.Errorf("got %+v, want %s", keys, typ)
		}
	}
}

func TestATimePartitionsSourceIsNotReportedAsText(t *testing.T) {
	config := inFolder(t)
	config.PartitionBy = []string{"day(at)"}
	result := load(t, config, loader.Error, `{"at":null,"other":null}`)
	if result.Columns[0].Type != "timestamp" || len(result.Warnings) != 1 || !strings.HasPrefix(result.Warnings[0], "other: ") {
		t.Errorf("got %+v with %q", result.Columns, result.Warnings)
	}
}
