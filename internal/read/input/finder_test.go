package input

import (
	"path/filepath"
	"strings"
	"testing"
)

// findCase is the inputs of one load, the names of its sources, and the list in its warning.
type findCase struct{ args, want, skipped string }

func checkFinds(t *testing.T, prefix string, options Options, cases []findCase) {
	t.Helper()
	for _, c := range cases {
		var args, names []string
		for arg := range strings.FieldsSeq(c.args) {
			args = append(args, prefix+arg)
		}
		sources, warnings, err := findAll(t.Context(), options.S3, args...)
		for _, source := range must(sources, err) {
			names = append(names, strings.TrimPrefix(filepath.ToSlash(source.Name), prefix))
		}
		if got := strings.Join(names, " "); got != c.want {
			t.Errorf("%s: found %q, want %q", c.args, got, c.want)
		}
		list, _, _ := strings.Cut(strings.TrimPrefix(strings.Join(warnings, "\n"), "skipped "), ", because")
		list = strings.NewReplacer(`"`+prefix, `"`, `\\`, "/").Replace(list)
		if list != c.skipped || len(warnings) > 1 {
			t.Errorf("%s: warned %q, want the list %s", c.args, warnings, c.skipped)
		}
	}
}

var findTree = []string{
	"in/a.json", "in/b/c.json", "in/_SUCCESS", "in/.a.json.crc", "in/b_$folder$", "in/_temporary/0/d.json", "in/.DS_Store",
	"few/a.json", "few/_b.json", "few/_old/c.json", "few/_old/d.txt",
	"many/a", "many/.b", "many/_c", "many/_d", "many/_e", "many/_f",
}

var findCases = []findCase{
	{args: "in", want: "in/a.json in/b/c.json"},
	{args: "in in/a.json in/ in/**/*.json in/b", want: "in/a.json in/b/c.json"},
	{args: "in/b/c.json in", want: "in/b/c.json in/a.json"},
	{args: "few few/*", want: "few/a.json", skipped: `"few/_b.json", "few/_old"`},
	{args: "few/**/*.json", want: "few/a.json", skipped: `"few/_b.json", "few/_old"`},
	{args: "few/a*", want: "few/a.json"},
	{args: "few few/_b.json", want: "few/a.json few/_b.json", skipped: `"few/_old"`},
	{args: "few/_old few/_b.json few", want: "few/_old/c.json few/_old/d.txt few/_b.json few/a.json"},
	{args: "few few/_*", want: "few/a.json few/_b.json few/_old/c.json few/_old/d.txt"},
	{args: "many few", want: "many/a few/a.json", skipped: `"many/.b", "many/_c", "many/_d" and 4 more`},
}

func TestFilesAreFoundOnceAndSkippedOnesNamed(t *testing.T) {
	t.Chdir(t.TempDir())
	for _, name := range findTree {
		writeFile(name, "{}")
	}
	checkFinds(t, "", Options{}, findCases)
}

func TestObjectsAreFoundOnceAndSkippedOnesNamed(t *testing.T) {
	b := &bucket{objects: map[string]string{}}
	for _, name := range findTree {
		b.objects[name] = "{}"
	}
	options := b.serve(t)
	checkFinds(t, "s3://b/", options, findCases)
	checkFinds(t, "", options, []findCase{{args: "s3a://b/in/a.json s3://b/in/a.json", want: "s3://b/in/a.json"}})
}
