package pipeline

import (
	"slices"
	"strings"
	"testing"

	"github.com/athenaload/athenaload/internal/columns/shred"
	"github.com/athenaload/athenaload/internal/read/input"
	"github.com/athenaload/athenaload/schema"
)

// brokenUTF16 returns ASCII text as UTF-16, with half a surrogate pair for each "?".
func brokenUTF16(name, text string) input.Source {
	wide := "\xff\xfe" + strings.Join(strings.Split(text, ""), "\x00") + "\x00"
	return input.FromReader(name, strings.NewReader(strings.ReplaceAll(wide, "?\x00", "\x00\xd8")))
}

func TestUndecodableTextIsCountedAndLocated(t *testing.T) {
	const spelledOut = "{\"n\":1,\"s\":\"\ufffd\"}\n"
	lines := numberedLines(map[int64]string{100: `{"n":100,"s":"??"}`, 200: `{"n":200,"s":"?"}`})
	for _, c := range []struct {
		sources []input.Source
		place   string
		count   int64
	}{
		{[]input.Source{source(spelledOut), brokenUTF16("a", lines), source(spelledOut), brokenUTF16("b", lines)}, "a, line 100", 6},
		{[]input.Source{brokenUTF16("array", "[{\n\"n\":1\n},{\n\"n\":2,\n\"s\":\"?\"\n}]")}, "array, line 5", 1},
	} {
		tr := newTrial(t, c.sources...)
		tr.Workers = 3
		tr.fields = append(slices.Clone(numberField), schema.Field{Name: "s", Type: schema.Type{Kind: schema.String}})
		tally, err := tr.convert(Everything, nil)
		if want := []shred.Note{{Change: shred.Undecodable, Path: c.place, Count: c.count}}; err != nil || !slices.Equal(tally.Notes, want) {
			t.Errorf("got %+v, %v; want %+v", tally.Notes, err, want)
		}
	}
}
