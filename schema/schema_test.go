package schema

import (
	"strings"
	"testing"

	"github.com/athenaload/athenaload/internal/columns/limit"
)

func TestColumnName(t *testing.T) {
	for key, want := range map[string]string{
		"userId": "userid", "User Name": "user_name", "a.b-c/$": "a_b_c__", "": "_", "2nd": "2nd", "ÉTÉ語": "été語", "😀": "_",
		strings.Repeat("é", 200): strings.Repeat("é", 127),
	} {
		if got := ColumnName(key); got != want {
			t.Errorf("%q becomes %q, want %q", key, got, want)
		}
	}
}

var accepted = map[string]string{
	"id BIGINT, Tags ARRAY < String >":                                                                "id bigint,\ntags array<string>\n",
	"\ufeffa integer\r\nb decimal\r\nc decimal(5),\r\n":                                               "a int,\nb decimal(10,0),\nc decimal(5,0)\n",
	"\xff\xfea\x00 \x00i\x00n\x00t\x00":                                                               "a int\n",
	"( `Order Id` char(2), \"b\": varchar(9) )":                                                       "order_id char(2),\nb varchar(9)\n",
	"-- head\na int -- tail\ncomment string\nkeys date":                                               "a int,\ncomment string,\nkeys date\n",
	`a int Comment 'it''s\n', b int COMMENT "x, y"`:                                                   "a int COMMENT 'it\\'s\\n',\nb int COMMENT 'x, y'\n",
	"s struct<`A-b`:map<int,array<date>> COMMENT 'c', d int>":                                         "s struct<a_b:map<int,array<date>> COMMENT 'c',d:int>\n",
	`a int KEYS ('a'), a_2 int KEYS ('A', '\x00\\')`:                                                  "a int KEYS ('a'),\na_2 int KEYS ('A', '\\x00\\\\')\n",
	`[{"Name":"ID","Type":"BigInt","Comment":"c"}]`:                                                   "id bigint COMMENT 'c'\n",
	`{"name":"a","type":"binary"}` + "\n" + `{"NAME":"b c","TYPE":"struct<X:float>","Parameters":{}}`: "a binary,\nb_c struct<x:float>\n",
}

func TestParse(t *testing.T) {
	for text, want := range accepted {
		if fields, err := Parse([]byte(text)); err != nil || Format(fields) != want {
			t.Errorf("%q: got %q (%v), want %q", text, Format(fields), err, want)
		}
	}
}

func TestParseRefuses(t *testing.T) {
	nested := func(depth int) string {
		return "a " + strings.Repeat("array<", depth) + "int" + strings.Repeat(">", depth)
	}
	if _, err := Parse([]byte(nested(limit.Depth - 1))); err != nil {
		t.Error(err)
	}
	for text, want := range map[string]string{
		"":                                     "no columns",
		"[]":                                   "no columns",
		"a":                                    "expected a type",
		"a time":                               "use string for a time of day",
		"a varchar":                            "varchar(20)",
		"a char(256)":                          "from 1 to 255",
		"a decimal(39,0)":                      "precision from 1 to 38",
		"a decimal(2,3)":                       "scale from 0",
		"a int\nb text\nc int":                 `b: line 2: unknown type "text"`,
		"a int b int":                          "a comma or a new line",
		"a array<int":                          "a comma or >",
		"a array<int,int>":                     "one element type",
		"a map<array<int>,int>":                "primitive key",
		"a struct<>":                           "at least one field",
		"a-b int, A_B int":                     "a_b is declared twice",
		"a int COMMENT 'x":                     "never closed",
		"CREATE EXTERNAL TABLE t (a int)":      "keep only its list of columns",
		`[{"name":"a","type":["null","int"]}]`: "type cannot be a JSON array",
		"```sql\na int\n```":                   "line 1: the ` that opens a name",
		"(a int":                               "a final )",
		`[{"name":"a"}]`:                       `column 1 needs a "name" and a "type"`,
		"[\n{\"name\" \"a\"}\n]":               "line 2",
		nested(limit.Depth):                    "depth limit of 100",
		"a int KEYS ('k'), b int KEYS ('k')":   "given twice",
		"a int COMMENT '" + strings.Repeat("x", 256) + "'": "255 characters",
	} {
		if _, err := Parse([]byte(text)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%.40q: got %v, want %q in it", text, err, want)
		}
	}
}

func TestNormalizeLeavesItsArgument(t *testing.T) {
	fields := []Field{{Name: "A", Type: StructOf(Field{Name: "B c", Type: Type{Kind: Int}})}}
	got, err := Normalize(fields)
	if err != nil || StructOf(got...).String() != "struct<a:struct<b_c:int>>" || StructOf(fields...).String() != "struct<A:struct<B c:int>>" {
		t.Errorf("got %v (%v) from %v", got, err, fields)
	}
}

func FuzzParseTakesBackWhatFormatPrints(f *testing.F) {
	for text := range accepted {
		f.Add([]byte(text))
	}
	f.Fuzz(func(t *testing.T, text []byte) {
		fields, err := Parse(text)
		if err != nil {
			return
		}
		again, err := Parse([]byte(Format(fields)))
		if err != nil || Format(again) != Format(fields) || StructOf(again...).String() != StructOf(fields...).String() {
			t.Fatalf("%q prints as %q, which parses to %q (%v)", text, Format(fields), Format(again), err)
		}
	})
}
