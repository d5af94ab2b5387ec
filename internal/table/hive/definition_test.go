package hive

import (
	"fmt"
	"os"
	"testing"

	"github.com/athenaload/athenaload/internal/dev/fakeaws"
	"github.com/athenaload/athenaload/internal/fault"
	"github.com/athenaload/athenaload/internal/table/site"
	"github.com/athenaload/athenaload/internal/table/target"
	"github.com/athenaload/athenaload/schema"
)

// found returns the definition that an append would start from.
func (w *world) found() *target.Definition {
	w.t.Helper()
	j := job{mode: target.Append}
	table, err := j.hive().Open(w.t.Context(), w.request(j))
	w.must(err)
	return table.State().Definition
}

func origins(fields []schema.Field) (all []string) {
	for _, field := range fields {
		all = append(append(all, field.Name+" "+string(field.Origin)), origins(field.Type.Fields)...)
	}
	return all
}

func TestATypeThatAnotherToolGaveIsDeclared(t *testing.T) {
	w := onAWS(t, fakeaws.Options{})
	w.loaded(job{mode: target.Error, columns: "a bigint, b bigint, s struct<x:int,y:int>", origin: schema.Inferred})
	w.alter(func(table *glueTable) {
		table.StorageDescriptor.Columns = columns("a bigint, b double, s struct<x:int,y:bigint,z:int>, c array<int>")
	})
	w.same(origins(w.found().Fields), "a inferred", "b declared", "s inferred", "x ", "y declared", "z declared", "c declared", "element declared")

	w = onAWS(t, fakeaws.Options{})
	w.theirs(asIs)
	w.same(origins(w.found().Fields), "a declared", "p declared")
}

func TestOnlyARememberedSettingRaisesTheVersion(t *testing.T) {
	everywhere(t, func(t *testing.T, w *world) {
		for i, extraFields := range []string{"", "drop"} {
			w.loaded(job{mode: target.Append, origin: schema.Inferred, extraFields: extraFields})
			objects, found := w.objects(), w.found()
			e, err := decodeEntry("", []byte(objects[entryKey(int64(i+1))]))
			w.must(err)
			w.same([]string{objects[definitionKey][:13], fmt.Sprint(e.Version), found.Remembered.ExtraFields, string(found.Fields[0].Origin)},
				fmt.Sprintf(`{"version":%d,`, i+1), fmt.Sprint(i+1), extraFields, "inferred")
		}
	})
}

func TestARememberedSettingThatChangedMeanwhile(t *testing.T) {
	for _, mode := range []target.Mode{target.Append, target.Overwrite} {
		w := onDisk(t)
		w.loaded(job{mode: target.Error})
		late := w.staged(single(mode, "with the extra fields"))
		w.loaded(job{mode: target.Append, extraFields: "drop"})
		_, err := w.commit(late)
		w.fails(err, fault.ErrConflict, "--extra-fields")
		w.holds()
	}
}

func TestTheAdviceOnADamagedDefinitionKeepsTheRows(t *testing.T) {
	w := onDisk(t)
	w.loaded(single(target.Error, "1"))
	w.put(definitionKey, "{")
	_, err := w.load(single(target.Append, "2"))
	w.fails(err, site.ErrDamaged, "delete it and append with --force")
	w.must(os.Remove(w.location + definitionKey))
	w.loaded(single(target.Append, "2").with(force))
	w.holds("sales-RUN.parquet=2", "sales.parquet=1")
}
