package iceberg

import (
	"fmt"
	"regexp"
	"strings"
	"testing"

	"github.com/athenaload/athenaload/internal/fault"
	"github.com/athenaload/athenaload/internal/table/target"
	"github.com/athenaload/athenaload/schema"
)

func (w *world) wantOrigins(want string) {
	w.t.Helper()
	var list []string
	walk(w.definition().Fields, nil, func(f *schema.Field, _ []string) { list = append(list, f.Name+"="+string(f.Origin)) })
	if got := strings.Join(list, " "); got != want {
		w.t.Errorf("got  %s\nwant %s", got, want)
	}
}

func (w *world) wantNamesVersion(want int) {
	w.t.Helper()
	if v := w.view(); !strings.Contains(string(v.files[v.url]), fmt.Sprintf(`"athenaload.names":"{\"version\":%d,`, want)) {
		w.t.Errorf("want version %d in %s", want, v.files[v.url])
	}
}

func TestOriginsFollowTheTable(t *testing.T) {
	w := local(t)
	d := declare(t, "a bigint, s struct<n:int,m:double>")
	walk(d.Fields, nil, func(f *schema.Field, _ []string) { f.Origin = schema.Inferred })
	d.Fields[0].Origin = schema.Declared
	w.define(target.Error, d)
	w.wantOrigins("a=declared s=inferred n=inferred m=inferred")
	w.wantNamesVersion(1)

	// Another engine retypes n, renames m and adds x.
	w.editMetadata(strings.NewReplacer(`"type":"int"`, `"type":"long"`, `"name":"m"`, `"name":"k"`, `"last-column-id":4`, `"last-column-id":5`,
		`{"type":"long","id":1,`, `{"type":"long","id":5,"name":"x","required":false},{"type":"long","id":1,`).Replace)
	w.define(target.Append, w.definition())
	w.wantOrigins("x=declared a=declared s=inferred n=declared k=inferred")

	record := regexp.MustCompile(`"athenaload.names":"(\\"|[^"])*"`)
	w.editMetadata(func(text string) string {
		return record.ReplaceAllLiteralString(text, `"athenaload.names":"{\"version\":1}"`)
	})
	d = w.definition()
	d.Fields[1].Origin = schema.Declared
	d.Fields = append(d.Fields, schema.Field{Name: "y", Type: schema.Type{Kind: schema.Date}, Origin: schema.Inferred})
	w.define(target.Append, d)
	w.wantOrigins("x= a=declared s= n= k= y=inferred")

	w.editMetadata(func(text string) string { return record.ReplaceAllLiteralString(text, `"made-by":"another tool"`) })
	w.wantOrigins("x=declared a=declared s=declared n=declared k=declared y=declared")
}

func TestRememberedSettingsRaiseTheVersionAndConflictWithARacingLoad(t *testing.T) {
	w := local(t)
	w.load(job{mode: target.Append, rows: rows("1 a x")})
	slow := w.staged(job{mode: target.Append, rows: rows("2 a y"), extra: rows("ssn")})
	d := w.definition()
	d.Remembered.ExtraFields = "drop"
	w.define(target.Append, d)
	_, err := slow.commit(t.Context())
	wantError(t, err, fault.ErrConflict, "remembers other settings")

	w.load(job{mode: target.Append, rows: rows("3 a z")})
	if got := w.definition(); !got.Remembered.Equal(d.Remembered) || len(got.Fields) != 3 {
		t.Errorf("got %+v", got)
	}
	w.wantNamesVersion(2)
	d.Remembered = target.Remembered{}
	w.define(target.Append, d)
	w.wantNamesVersion(1)
}

func TestAKeyThatMovedStaysMovedAfterARacingLoad(t *testing.T) {
	w := local(t)
	w.define(target.Error, declare(t, "value string KEYS ('v', 'w')"))
	slow := w.staged(job{mode: target.Append})
	d := w.definition()
	d.Fields[0].Keys = rows("w")
	d.Fields = append(d.Fields, declare(t, "moved string KEYS ('v')").Fields...)
	w.define(target.Append, d)
	must(slow.commit(t.Context()))(t)
	if fields := w.definition().Fields; fmt.Sprint(fields[0].Keys, fields[1].Keys) != "[w] [v]" {
		t.Errorf("got %+v", fields)
	}
}
