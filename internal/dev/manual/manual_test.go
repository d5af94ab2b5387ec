package manual

import (
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/athenaload/athenaload/internal/dev/testbinary"
)

const root = "../../.."

// binary is athenaload, built from this checkout.
var binary string

func TestMain(m *testing.M) { testbinary.RunTests(m, &binary) }

// pages returns every Markdown file by its path in the repository. Walking all
// the folders also tells Go's test cache that the binary's sources matter.
func pages(t *testing.T) map[string]Page {
	t.Helper()
	found := map[string]Page{}
	err := fs.WalkDir(os.DirFS(root), ".", func(name string, entry fs.DirEntry, err error) error {
		if err == nil && entry.IsDir() && (slices.Contains([]string{"out", "dist"}, name) || (name != "." && name[0] == '.')) {
			return fs.SkipDir
		}
		if err != nil || path.Ext(name) != ".md" {
			return err
		}
		if found[name], err = Parse(read(t, name)); err != nil {
			t.Errorf("%s: %v", name, err)
		}
		return nil
	})
	must(t, err)
	if len(found["README.md"].Blocks) == 0 {
		t.Fatal("README.md has no commands")
	}
	return found
}

func read(t *testing.T, name string) string {
	t.Helper()
	text, err := os.ReadFile(filepath.Join(root, name))
	must(t, err)
	return string(text)
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func TestLinksResolve(t *testing.T) {
	all := pages(t)
	for name, page := range all {
		for _, link := range page.Links() {
			if strings.Contains(link, "://") {
				continue
			}
			file, anchor, _ := strings.Cut(link, "#")
			target := name
			if file != "" {
				target = path.Join(path.Dir(name), file)
			}
			if _, err := os.Stat(filepath.Join(root, target)); err != nil {
				t.Errorf("%s links to %s, which does not exist", name, link)
			} else if anchor != "" && !slices.Contains(all[target].Anchors(), anchor) {
				t.Errorf("%s links to %s, but the headings there are %v", name, link, all[target].Anchors())
			}
		}
		if path.Dir(name) == "docs" && !slices.Contains(all["README.md"].Links(), name) {
			t.Errorf("README.md does not link to %s", name)
		}
	}
}

func TestExcerptsMatchTheirFiles(t *testing.T) {
	unspaced := func(text string) string { return strings.Join(strings.Fields(text), " ") }
	for name, page := range pages(t) {
		for _, block := range page.Blocks {
			if block.Mark == From && !strings.Contains(unspaced(read(t, block.Argument)), unspaced(block.Text)) {
				t.Errorf("%s:%d is not in %s", name, block.Line, block.Argument)
			}
		}
	}
}

func TestParse(t *testing.T) {
	const markdown = "# A `b`, c\n[x](y.md#z) `[no](link)`\n<!-- exit 4 -->\n```sh\n# no heading\n```\n1. Step\n   ```text\n   in\n   ```\n## A b c\n"
	page, err := Parse(markdown)
	must(t, err)
	blocks := []Block{{Line: 4, Language: "sh", Text: "# no heading\n", Mark: Exit, Argument: "4"}, {Line: 8, Language: "text", Text: "in\n"}}
	for _, pair := range [][2]any{
		{page.Blocks, blocks},
		{page.Anchors(), []string{"a-b-c", "a-b-c-1"}},
		{page.Links(), []string{"y.md#z"}},
		{page.Spans(), []string{"b", "[no](link)"}},
		{
			Commands("a --b | athenaload load --c '--d | e' \\\n --f; go run ./cmd/athenaload schema # --g\ngo build ./cmd/athenaload\nx --y athenaload --z\n"),
			[][]string{{"load", "--c", "''", "--f"}, {"schema"}},
		},
	} {
		if !reflect.DeepEqual(pair[0], pair[1]) {
			t.Errorf("got %v, want %v", pair[0], pair[1])
		}
	}
	for _, wrong := range []string{"<!-- outptu -->\n```\n```", "<!-- not run -->\n```sh\n```", "```sh\nnever closed"} {
		if _, err := Parse(wrong); err == nil {
			t.Errorf("%q was accepted", wrong)
		}
	}
}
