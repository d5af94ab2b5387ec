package iceberg_test

import (
	"errors"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/athenaload/athenaload/loader"
)

// mirrorOf makes a table by id and v, with the deletes of op=d. It returns the settings of that load, and of one that repeats none.
func mirrorOf(t *testing.T, mode loader.IfExists, column string, records ...string) (first, later loader.Config) {
	t.Helper()
	later = inFolder(t)
	later.IfExists = mode
	first = later
	first.Key, first.SequenceBy, first.DeleteWhen = []string{"id"}, []string{"v"}, "op=d"
	making := first
	if column != "" {
		making.Columns = []string{column}
	}
	_, err := try(t, making, records...)
	check(t, err)
	return first, later
}

func in(config loader.Config, mode loader.IfExists) loader.Config {
	config.IfExists = mode
	return config
}

func refuses(t *testing.T, err, kind error, words string) {
	t.Helper()
	if !errors.Is(err, kind) || !strings.Contains(err.Error(), words) {
		t.Fatalf("got %v, want %q", err, words)
	}
}

func warns(t *testing.T, result loader.Result, words string) {
	t.Helper()
	if !strings.Contains(strings.Join(result.Warnings, "\n"), words) {
		t.Errorf("the warnings are %q, want %q", result.Warnings, words)
	}
}

func alter(t *testing.T, config loader.Config, options loader.AlterOptions) {
	t.Helper()
	_, err := loader.Alter(t.Context(), config, options)
	check(t, err)
}

// advisedColumns returns the declarations that an error advises.
func advisedColumns(err error) (declarations []string) {
	for _, match := range regexp.MustCompile(`--column '([^']*)'`).FindAllStringSubmatch(err.Error(), -1) {
		declarations = append(declarations, match[1])
	}
	return declarations
}

func TestOnlyATableWithAKeyAloneTakesAnAppend(t *testing.T) {
	for _, remembered := range []loader.Config{{SequenceBy: []string{"v"}}, {DeleteWhen: "op=d"}, {}} {
		config := inFolder(t)
		first := config
		first.Key, first.SequenceBy, first.DeleteWhen, first.PartitionBy = []string{"id"}, remembered.SequenceBy, remembered.DeleteWhen, []string{"v"}
		load(t, first, loader.Upsert, `{"id":1,"v":1}`)
		if remembered.SequenceBy == nil && remembered.DeleteWhen == "" {
			warns(t, load(t, config, loader.Append, `{"id":1,"v":2}`), "may repeat a key")
			holds(t, config, "id,v", "[1,1][1,2]")
			continue
		}
		for _, mode := range []loader.IfExists{loader.Append, loader.OverwritePartitions} {
			_, err := try(t, in(config, mode), `{"id":1,"v":2,"op":"d"}`)
			refuses(t, err, loader.ErrConfig, "use --if-exists upsert")
		}
		holds(t, config, "id,v", "[1,1]")
	}
}

func TestAnOverwriteStartsAMirrorOrAHistoryAfresh(t *testing.T) {
	for mode, want := range map[loader.IfExists][2]string{loader.Upsert: {"its rows and the deletes", "[1,2][2,1]"}, loader.SCD2: {"every earlier version", "[1,1][1,2][2,1]"}} {
		_, config := mirrorOf(t, mode, "", `{"id":1,"v":9,"op":"u"}`, `{"id":2,"v":9,"op":"d"}`)
		alter(t, config, loader.AlterOptions{Rename: []string{"id=number", "v=version", "op=kind"}})
		warns(t, load(t, config, loader.Overwrite, `{"id":1,"v":2}`, `{"id":1,"v":1}`, `{"id":3,"v":5,"op":"d"}`), want[0])
		changes(t, config, "1 0 0 1", `{"id":2,"v":1}`, `{"id":3,"v":6,"op":"d"}`)
		if mode == loader.Upsert {
			changes(t, config, "0 0 0 1", `{"id":3,"v":4}`)
		}
		holds(t, config, "id,v", want[1])

		config.AllowEmpty = true
		load(t, config, loader.Overwrite)
		changes(t, config, "1 0 0 0", `{"id":3,"v":1}`)
		holds(t, config, "id,v", "[3,1]")
	}
}

func TestTheUndoOfAnOverwriteBringsAMirrorsDeletesBack(t *testing.T) {
	_, config := mirrorOf(t, loader.Upsert, "", `{"id":1,"v":9}`, `{"id":2,"v":9,"op":"d"}`)
	load(t, config, loader.Overwrite, `{"id":3,"v":1}`, `{"id":4,"v":9,"op":"d"}`)
	changes(t, config, "0 0 0 1", `{"id":4,"v":1}`)
	for range 2 {
		_, err := loader.Undo(t.Context(), config, loader.UndoOptions{})
		check(t, err)
	}
	changes(t, config, "1 0 0 1", `{"id":2,"v":1}`, `{"id":4,"v":1}`)
	holds(t, config, "id,v", "[1,9][4,1]")
}

func TestOnlyAForcedOverwriteEndsAMirror(t *testing.T) {
	_, config := mirrorOf(t, loader.Upsert, "", `{"id":1,"v":9}`)
	config.IfExists = loader.Overwrite
	_, err := try(t, config, `{"id":1}`)
	refuses(t, err, loader.ErrBadRecord, "add --force")
	orc, job, input := config, config, filepath.Join(t.TempDir(), "in.ndjson")
	orc.Format, job.LoadID = "orc", "job"
	_, err = try(t, orc, `{"id":1,"v":1}`)
	refuses(t, err, loader.ErrConfig, "add --force")
	check(t, os.WriteFile(input, []byte(`{"id":1,"v":1}`), 0o600))
	_, err = loader.PlanJob(t.Context(), job, 1, loader.Path(input))
	refuses(t, err, loader.ErrConfig, "cannot be cut into shards")

	config.Force = true
	warns(t, load(t, config, loader.Overwrite, `{"id":1}`, `{"id":1}`), "forgets --key id --sequence-by v --delete-when 'op=d'")
	load(t, config, loader.Append, `{"id":1}`)
	holds(t, config, "id", "[1][1][1]")
}

func TestDeletesFollowTheirRenamedColumn(t *testing.T) {
	first, config := mirrorOf(t, loader.Upsert, "", `{"id":1,"v":1,"op":"c"}`, `{"id":2,"v":1}`, `{"id":3,"v":1}`, `{"id":4,"v":1}`)
	alter(t, config, loader.AlterOptions{Rename: []string{"id=number", "op=kind"}})
	changes(t, config, "0 0 1 0", `{"id":1,"v":2,"op":"d"}`)
	changes(t, first, "0 0 1 0", `{"id":2,"v":2,"op":"d"}`)
	_, err := try(t, config, `{"number":3,"v":2}`)
	refuses(t, err, loader.ErrBadRecord, "a value at id, the JSON key that fills --key number")

	_, err = try(t, config, `{"id":3,"v":2,"kind":"d"}`)
	refuses(t, err, loader.ErrConfig, `goes by the column kind, which "op" fills`)
	advised, apart := advisedColumns(err), config
	apart.Columns = advised[1:]
	changes(t, apart, "0 1 0 0", `{"id":4,"v":2,"kind":"d"}`)

	_, config = mirrorOf(t, loader.Upsert, "", `{"id":1,"v":1,"op":"c"}`, `{"id":2,"v":1}`)
	alter(t, config, loader.AlterOptions{Rename: []string{"op=kind"}})
	alter(t, config, loader.AlterOptions{Columns: advised[:1]})
	changes(t, config, "0 0 2 0", `{"id":1,"v":2,"kind":"d"}`, `{"id":2,"v":2,"op":"d"}`)
}

func TestADeleteUnderARenamedColumnsNameIsNeverDropped(t *testing.T) {
	for advice, want := range []string{"0 0 1 0", "0 1 0 0"} {
		_, config := mirrorOf(t, loader.Upsert, "", `{"id":1,"v":1,"op":"c"}`)
		alter(t, config, loader.AlterOptions{Rename: []string{"op=kind"}})
		dropping := config
		dropping.ExtraFields = "drop"
		changes(t, dropping, "1 0 0 0", `{"id":2,"v":1,"kind":null,"other":"d"}`)
		_, err := try(t, config, `{"id":1,"v":2,"Kind":"d"}`)
		refuses(t, err, loader.ErrBadRecord, `goes by the column kind, which "op" fills`)
		if advised := advisedColumns(err); advice == 0 {
			alter(t, config, loader.AlterOptions{Columns: advised[:1]})
		} else {
			config.Columns = advised[1:]
		}
		changes(t, config, want, `{"id":1,"v":2,"kind":"d"}`)
	}
}

func TestAnOverwriteKeepsEveryKeyThatMarksDeletes(t *testing.T) {
	_, config := mirrorOf(t, loader.Upsert, `kind string KEYS ("op", "kind")`, `{"id":1,"v":1,"op":"c"}`)
	records := []string{`{"id":1,"v":2,"op":"d"}`, `{"id":2,"v":2,"kind":"d"}`, `{"id":3,"v":2}`}
	config.IfExists = loader.Overwrite
	_, err := try(t, config, records...)
	refuses(t, err, loader.ErrConfig, "several JSON keys")
	config.Columns = advisedColumns(err)
	load(t, config, loader.Overwrite, records...)
	holds(t, config, "id", "[3]")
}

func TestAMarkThatIsNoColumnKeepsItsPath(t *testing.T) {
	config := inFolder(t)
	config.IfExists, config.Key, config.DeleteWhen = loader.Upsert, []string{"id"}, "meta.gone=true"
	changes(t, config, "1 0 0 0", `{"id":1,"meta":{"new":true}}`)
	_, err := loader.Alter(t.Context(), config, loader.AlterOptions{Rename: []string{"meta.new=gone"}})
	refuses(t, err, loader.ErrConfig, "no other column can take that name")
	result, err := loader.Alter(t.Context(), config, loader.AlterOptions{Rename: []string{"meta=about"}})
	if check(t, err); !slices.Contains(result.SchemaChanges, loader.SchemaChange{What: "delete-when", From: "meta.gone=true", To: "about.gone=true"}) {
		t.Errorf("the changes are %v", result.SchemaChanges)
	}
	changes(t, config, "0 0 1 0", `{"id":1,"meta":{"gone":true}}`)
}

func TestAdviceOnTheTypeOfAKeyOrASequenceWorks(t *testing.T) {
	for _, c := range []struct {
		column, had, comes string
		alters             bool
	}{
		{"v int", `1`, `1.5`, false}, {"v int", `1`, `"x"`, false}, {"v bigint", `1`, `1.5`, false}, {"v int", `1`, `9876543210`, true},
		{"v date", `"2024-01-01"`, `"x"`, false}, {"v date", `"2024-01-01"`, `"2024-01-01 10:00:00"`, true},
	} {
		for _, mode := range []loader.IfExists{loader.Upsert, loader.SCD2} {
			had, comes := `{"id":1,"v":`+c.had+`}`, `{"id":1,"v":`+c.comes+`}`
			_, config := mirrorOf(t, mode, c.column, had)
			_, err := try(t, config, comes)
			refuses(t, err, loader.ErrBadRecord, map[bool]string{true: "run athenaload alter", false: "load into a new table"}[c.alters])
			if advised := advisedColumns(err); c.alters {
				alter(t, config, loader.AlterOptions{Columns: advised})
			} else {
				_, config = mirrorOf(t, mode, advised[0], had)
			}
			changes(t, config, "0 1 0 0", comes)
		}
	}

	config := inFolder(t)
	config.Key, config.Columns = []string{"id"}, []string{"id int"}
	load(t, config, loader.Upsert, `{"id":1}`)
	config.IfExists, config.Columns = loader.Upsert, nil
	_, err := loader.Alter(t.Context(), config, loader.AlterOptions{Columns: []string{"id double"}})
	refuses(t, err, loader.ErrConfig, "cannot identify a row")
	_, err = try(t, config, `{"id":1.5}`)
	refuses(t, err, loader.ErrBadRecord, "run athenaload alter")
	alter(t, config, loader.AlterOptions{Columns: advisedColumns(err)})
	changes(t, config, "1 0 0 1", `{"id":1.5}`, `{"id":1}`)
}
