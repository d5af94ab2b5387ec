package declare

import (
	"errors"
	"reflect"
	"testing"

	"github.com/athenaload/athenaload/schema"
)

func TestADeclarationKeepsTheTablesTypeAndMarksIt(t *testing.T) {
	field := func(name string, kind schema.Kind, variant schema.Variant, origin schema.Origin) schema.Field {
		return schema.Field{Name: name, Type: schema.Type{Kind: kind, Variant: variant}, Origin: origin}
	}
	table := func(repeated schema.Origin) []schema.Field {
		counts := schema.MapOf(schema.Type{Kind: schema.Int}, schema.Type{Kind: schema.BigInt})
		counts.Fields[1].Origin = repeated
		return []schema.Field{
			field("at", schema.Timestamp, schema.TimestampTZ, repeated), field("id", schema.Binary, schema.UUID, repeated),
			field("clock", schema.BigInt, schema.TimeOfDay, repeated), {Name: "m", Type: counts, Origin: repeated},
			field("old", schema.Int, "", ""), field("found", schema.BigInt, "", schema.Inferred),
		}
	}
	s := New([]schema.Field{field("at", schema.Timestamp, "", schema.Inferred)})
	if err := errors.Join(s.Column("id string"), s.Column("clock string"), s.Column("m{} bigint"), s.Onto(table(""), true)); err != nil {
		t.Fatal(err)
	}
	want := table(schema.Declared)
	if got := s.Fields(); !reflect.DeepEqual(got, want) {
		t.Errorf("got %+v, want %+v", got, want)
	}
	if got := s.WithOrigins(table("")); !reflect.DeepEqual(got, want) {
		t.Errorf("fields without origins became %+v, want %+v", got, want)
	}
}

func TestRetypeQuotesForAShell(t *testing.T) {
	got := Retype("athenaload alter --location "+ShellWord("/my t$"), "it's", "string", true)
	if want := `run athenaload alter --location '/my t$' --column 'it'\''s string'`; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}
