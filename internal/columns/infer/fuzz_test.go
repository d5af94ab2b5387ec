package infer

import (
	"encoding/json"
	"errors"
	"fmt"
	"math/big"
	"math/rand/v2"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/athenaload/athenaload/internal/columns/column"
	"github.com/athenaload/athenaload/internal/columns/declare"
	"github.com/athenaload/athenaload/internal/columns/scalar"
	"github.com/athenaload/athenaload/internal/columns/shred"
	"github.com/athenaload/athenaload/internal/dev/jsontest"
	"github.com/athenaload/athenaload/internal/read/jsontext"
	"github.com/athenaload/athenaload/schema"
)

func textOf(lines []string) (jsontext.Text, int) {
	data := jsontext.Line(nil, []byte(strings.Join(lines, "\n")))
	return new(jsontext.Index).Text(data), len(data)
}

// viaJSON returns a root as a job's shard stores it.
func viaJSON(t *testing.T, root *Node) *Node {
	t.Helper()
	var read Node
	stored, err := json.Marshal(root)
	if err := errors.Join(err, json.Unmarshal(stored, &read)); err != nil {
		t.Fatal(err)
	}
	return &read
}

// inferFrom merges the chunks' trees last to first, each by way of its JSON form.
func inferFrom(t *testing.T, omitNulls bool, chunks ...[]string) Schema {
	t.Helper()
	tree := New(Options{Declared: declare.New(nil), Tick: scalar.Millisecond, OmitNulls: omitNulls})
	for i, lines := range slices.Backward(chunks) {
		text, size := textOf(lines)
		seen, err := tree.Observe(text, size, int64(i), nil)
		if err != nil {
			t.Fatalf("%q: %v", lines, err)
		}
		if err := tree.Merge(viaJSON(t, &seen.Root)); err != nil {
			t.Fatal(err)
		}
	}
	found, err := tree.Resolve()
	if err != nil {
		t.Fatal(err)
	}
	return found
}

func shredded(options shred.Options, lines []string) (*column.Batch, shred.Result, error) {
	options.Tick = scalar.Millisecond
	var result shred.Result
	batch := column.NewBatch(options.Fields)
	text, size := textOf(lines)
	err := shred.New(options).Shred(text, size, shred.NoLimit, batch, &result)
	return batch, result, err
}

// checkInference checks that the schema of the valid records ignores how they are cut up,
// that it holds each of their values, and that a guess goes unchallenged only if it is right.
func checkInference(t *testing.T, input string) {
	t.Helper()
	var lines []string
	var records []any
	for line := range strings.SplitSeq(input, "\n") {
		value, valid := jsontest.Decode([]byte(line))
		text, size := textOf([]string{line})
		seen, err := New(Options{Declared: declare.New(nil), Tick: 1}).Observe(text, size, 0, nil)
		if _, object := value.(map[string]any); valid && object {
			lines, records = append(lines, line), append(records, value)
		} else if err == nil && seen.Root.Seen == 1 {
			t.Fatalf("%q is taken for a record", line)
		}
	}
	for _, omit := range []bool{false, true} {
		whole := inferFrom(t, omit, lines)
		checkCuts(t, omit, lines, whole)
		if len(whole.Fields) == 0 {
			continue
		}
		if _, err := schema.Normalize(whole.Fields); err != nil {
			t.Fatalf("%q: %v", lines, err)
		}
		batch, result, err := shredded(shred.Options{Fields: whole.Fields, SkipHollow: omit}, lines)
		if err != nil || batch.Rows != len(lines) {
			t.Fatalf("%q does not fit\n%s%v %+v", lines, schema.Format(whole.Fields), err, result.Rejects)
		}
		root, typ := column.Vector{Layout: column.Group, Children: batch.Columns}, schema.StructOf(whole.Fields...)
		for row, want := range records {
			root.Mark(row)
			stored := scalar.AppendJSON(nil, typ, &root, row)
			if got, _ := jsontest.Decode(stored); !holds(typ, got, want, omit) {
				t.Fatalf("%s became %s under\n%s", lines[row], stored, schema.Format(whole.Fields))
			}
		}
	}
}

// checkCuts checks that the lines give the whole's schema wherever they are cut, and that no wrong guess stands.
func checkCuts(t *testing.T, omit bool, lines []string, whole Schema) {
	t.Helper()
	for cut := range lines {
		if split := inferFrom(t, omit, lines[:cut], lines[cut:]); !reflect.DeepEqual(split.Fields, whole.Fields) || !slices.Equal(split.Warnings, whole.Warnings) {
			t.Fatalf("%q cut at %d gives\n%v, want\n%v", lines, cut, split, whole)
		}
		if guess := inferFrom(t, omit, lines[:cut]); !guess.NeedsEveryRecord && len(guess.Fields) > 0 {
			_, _, err := shredded(shred.Options{Fields: guess.Fields, Expect: guess.Expect}, lines)
			if err == nil && (!reflect.DeepEqual(guess.Fields, whole.Fields) || !slices.Equal(guess.Warnings, whole.Warnings)) {
				t.Fatalf("%q: the wrong guess at %d stands:\n%v, want\n%v", lines, cut, guess, whole)
			}
		}
	}
}

// holds reports whether a stored value stands for the one that encoding/json read.
func holds(t schema.Type, got, want any, omit bool) bool {
	if want == nil || want == "" && t.Kind != schema.String {
		return got == nil
	}
	switch t.Kind {
	case schema.Struct, schema.Map:
		stored, _ := got.(map[string]any)
		if array, ok := want.([]any); ok && len(array) == 0 {
			want = map[string]any{}
		}
		for key, value := range want.(map[string]any) {
			part := schema.Field{Name: key, Type: t.Fields[len(t.Fields)-1].Type}
			if t.Kind == schema.Struct {
				i := slices.IndexFunc(t.Fields, func(f schema.Field) bool { return slices.Contains(f.Keys, key) })
				if i < 0 && omit && hollow(value) {
					continue
				}
				part = t.Fields[i]
			}
			if value, ok := stored[part.Name]; !ok || !holds(part.Type, value, want.(map[string]any)[key], omit) {
				return false
			}
		}
		return stored != nil
	case schema.Array:
		stored, ok := got.([]any)
		return ok && slices.EqualFunc(stored, want.([]any), func(got, want any) bool { return holds(t.Fields[0].Type, got, want, omit) })
	case schema.String:
		if _, text := want.(string); !text && got != nil {
			got, _ = jsontest.Decode([]byte(got.(string)))
		}
	case schema.Double:
		a, _ := json.Number(fmt.Sprint(got)).Float64()
		b, err := want.(json.Number).Float64()
		return got != nil && err == nil && a == b
	case schema.BigInt, schema.Decimal:
		a, ok := new(big.Rat).SetString(fmt.Sprint(got))
		b, _ := new(big.Rat).SetString(string(want.(json.Number)))
		return ok && a.Cmp(b) == 0
	case schema.Timestamp:
		if _, err := time.Parse(time.DateOnly, want.(string)); err == nil {
			return got == want.(string)+" 00:00:00"
		}
		for _, zone := range []string{"", "Z07:00", "Z0700", "Z07", " -07:00", " -0700", " -07"} {
			if at, err := time.Parse(time.DateTime+zone, strings.Replace(want.(string), "T", " ", 1)); err == nil {
				return got == at.UTC().Format(time.DateTime+".999999999")
			}
		}
	default:
	}
	return reflect.DeepEqual(got, want)
}

func hollow(value any) bool {
	switch value := value.(type) {
	case []any:
		return !slices.ContainsFunc(value, func(v any) bool { return !hollow(v) })
	case map[string]any:
		for _, v := range value {
			if !hollow(v) {
				return false
			}
		}
		return true
	}
	return value == nil
}

func FuzzInference(f *testing.F) {
	for _, seed := range append(jsontest.Samples(), `{"A":null,"a":1}`, `{"A":{"x":null},"a":1}`, strings.Join(jsontest.Samples()[:30], "\n")) {
		f.Add(seed)
	}
	f.Fuzz(checkInference)
}

func TestInferenceLosesNothing(t *testing.T) {
	r := rand.New(rand.NewPCG(1, 0))
	for range 600 {
		first := jsontest.Record(r)
		checkInference(t, strings.Join([]string{first, jsontest.Mutate(r, first), first[:r.IntN(len(first))], jsontest.Record(r)}, "\n"))
	}
}

func TestEveryPairOfValues(t *testing.T) {
	values := append(slices.Concat(jsontest.Families()...), "null", `""`, "[]", "{}", "[1]", `{"k":1}`)
	for _, a := range values {
		for _, b := range values {
			checkInference(t, fmt.Sprintf("{\"v\":%s}\n{\"v\":%s}", a, b))
		}
	}
}

func TestEveryTripleOfProducersValues(t *testing.T) {
	values := []string{
		`NaN`, `1`, `9007199254740993`, `[]`, `[null]`, `{"k":1}`, `""`, `"x"`, `"3 Nov 2024"`, `"0000-00-00"`,
		`"2024-11-03 19:41:30 UTC"`, `"2024-11-03T19:41:30.123456"`, `"03/11/2024"`, `"25/11/2024 19:41"`, `"11/25/2024"`,
	}
	for _, a := range values {
		for _, b := range values {
			for _, c := range values {
				lines := []string{`{"v":` + a + `}`, `{"v":` + b + `}`, `{"v":` + c + `}`}
				whole := inferFrom(t, false, lines)
				checkCuts(t, false, lines, whole)
				if batch, result, err := shredded(shred.Options{Fields: whole.Fields}, lines); err != nil || batch.Rows != len(lines) {
					t.Fatalf("%q does not fit\n%s%v %+v", lines, schema.Format(whole.Fields), err, result.Rejects)
				}
				// What a guess lets by never reaches the tree, so it must not matter to what comes after.
				guess := inferFrom(t, false, lines[:1])
				if _, _, err := shredded(shred.Options{Fields: guess.Fields, Expect: guess.Expect}, lines[:2]); err == nil {
					without := inferFrom(t, false, []string{lines[0], lines[2]})
					if !without.NeedsEveryRecord && (!reflect.DeepEqual(without.Fields, whole.Fields) || !slices.Equal(without.Warnings, whole.Warnings)) {
						t.Fatalf("%q without the second gives\n%v, want\n%v", lines, without, whole)
					}
				}
			}
		}
	}
}

func TestATreeStoredWithoutDigitsMakesNoDecimal(t *testing.T) {
	// Kinds 16 is a fraction. This is how a shard's tree was stored before digits were counted.
	const stored = `{"kinds":2048,"seen":1,"objects":1,"members":[{"key":"v","first":{"chunk":0,"offset":1},"node":{"kinds":16,"seen":1}}]}`
	var old Node
	tree := New(Options{Declared: declare.New(nil), Tick: 1})
	text, size := textOf([]string{`{"v":12345678901234567.89}`})
	seen, err := tree.Observe(text, size, 1, nil)
	if err := errors.Join(err, json.Unmarshal([]byte(stored), &old), tree.Merge(&old)); err != nil {
		t.Fatal(err)
	}
	for _, want := range []schema.Kind{schema.Double, schema.String} {
		found, err := tree.Resolve()
		if err := errors.Join(err, tree.Merge(&seen.Root)); err != nil || found.Fields[0].Type.Kind != want {
			t.Errorf("got %v (%v), want %s", found.Fields, err, want)
		}
	}
}
