package acceptance

import (
	"encoding/json"
	"io"
	"reflect"
	"slices"
	"strings"
	"testing"
)

// step is one load of stdin into a scenario's table.
type step struct {
	input string
	// lead, if set, is repeated for 100 MB before the input, which then lies beyond any sample of the head.
	lead   string
	flags  string
	schema string
	exit   int
	says   string
	// result is a JSON object of fields that the result document must have.
	result string
}

const leadRecords = 50_000

// scenario is some loads into a local table, and what the table must then hold.
type scenario struct {
	steps []step
	// rows is a JSON array of rows in any order, with the columns that matter.
	// They are all the rows, unless count says that there are more.
	rows  string
	count int
	// types are "name type" pairs that both the result and a file must have.
	types []string
	files []string
}

func runScenarios(t *testing.T, scenarios map[string]scenario) {
	t.Parallel()
	for name, s := range scenarios {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s.run(t)
		})
	}
}

func (s scenario) run(t *testing.T) {
	u := localUser(t)
	var reported columns
	for _, step := range s.steps {
		if result := step.run(u); result.Status == "loaded" {
			reported = result.Columns
		}
	}
	table := u.read("t")
	for _, column := range s.types {
		if !slices.Contains(strings.Split(reported.String(), ", "), column) || !table.columns[column] {
			t.Errorf("want %s; the result has %v and the files %v", column, reported, table.columns)
		}
	}
	if s.files != nil {
		equalList(t, "files", table.files, slices.Sorted(slices.Values(s.files))...)
	}
	table.expect(t, s.rows, s.count)
	equalList(t, "temporary files", filesBelow(t, u.temp))
}

func (s step) run(u *user) document {
	u.t.Helper()
	args := strings.Fields(s.flags)
	if s.schema != "" {
		args = append(args, "--schema", u.write("schema.txt", s.schema))
	}
	var pieces []io.Reader
	if s.lead != "" {
		block := strings.Repeat(strings.TrimSuffix(s.lead, "}")+strings.Repeat(" ", 2000)+"}\n", 100)
		for range leadRecords / 100 {
			pieces = append(pieces, strings.NewReader(block))
		}
	}
	stdin := io.MultiReader(append(pieces, strings.NewReader(s.input))...)
	o := u.start(stdin, u.on("t", "load", args...)...).wait().says(s.says)
	result := o.expect(s.exit)
	if s.result != "" && !includes(decode[row](u.t, o.stdout), decode[row](u.t, s.result)) {
		u.t.Errorf("the result lacks %s: %s", s.result, o.stdout)
	}
	return result
}

// expect checks that the table has the rows of a JSON array, and count rows in all if that is more.
func (s storedTable) expect(t *testing.T, rows string, count int) {
	t.Helper()
	wanted := decode[[]row](t, rows)
	equal(t, "number of rows", len(s.rows), max(count, len(wanted)))
	left := slices.Clone(s.rows)
	for _, want := range wanted {
		i := slices.IndexFunc(left, func(got row) bool { return includes(got, want) })
		if i < 0 {
			t.Fatalf("no row has %#v; the last are %#v", want, left[max(0, len(left)-3):])
		}
		left = slices.Delete(left, i, i+1)
	}
}

func includes(got, want row) bool {
	for name, value := range want {
		if found, present := got[name]; !present || !reflect.DeepEqual(found, value) {
			return false
		}
	}
	return true
}

func decode[T any](t *testing.T, text string) (value T) {
	t.Helper()
	if err := json.Unmarshal([]byte(text), &value); err != nil {
		t.Fatalf("%v: %s", err, text)
	}
	return value
}
