package input

import (
	"encoding/json"
	"errors"
	"path/filepath"
	"strings"
	"testing"

	"github.com/athenaload/athenaload/internal/fault"
)

// inBothPlaces calls check with the files in a folder, and with them on S3.
func inBothPlaces(t *testing.T, names []string, check func(prefix string, options Options)) {
	t.Chdir(t.TempDir())
	b := &bucket{objects: map[string]string{}}
	for _, name := range names {
		writeFile(name, "{}")
		b.objects[name] = "{}"
	}
	check("", Options{})
	check("s3://b/", b.serve(t))
}

func TestExclude(t *testing.T) {
	const all = "in/a.json in/a.md5 in/old/b.json in/x/old/c.json"
	inBothPlaces(t, append(strings.Fields(all), "in/old/_hidden"), func(prefix string, options Options) {
		for _, c := range []struct{ arg, globs, want string }{
			{"in", "*.md5 old", "in/a.json"},
			{"in/**", "*.{md5,crc} old/", "in/a.json"},
			{"in", "x/old _*", "in/a.json in/a.md5 in/old/b.json"},
			{"in", "**/old/**", "in/a.json in/a.md5"},
			{"in", prefix + "in/old", "in/a.json in/a.md5 in/x/old/c.json"},
			{"in", "in **/in/** _*", all},
			{"in/a.md5", "*.md5", ""},
			{"in/old/b.json", "old", "in/old/b.json"},
		} {
			sources, warnings, err := findWith(t.Context(), FindOptions{S3: options.S3, Memory: 300, Exclude: strings.Fields(c.globs)}, prefix+c.arg)
			var names []string
			for _, source := range sources {
				names = append(names, strings.TrimPrefix(filepath.ToSlash(source.Name), prefix))
			}
			if got := strings.Join(names, " "); got != c.want || err != nil || len(warnings) > 0 {
				t.Errorf("%s%s without %s: got %q, %q, %v; want %q", prefix, c.arg, c.globs, got, warnings, err, c.want)
			}
		}
		if _, _, err := findWith(t.Context(), FindOptions{S3: options.S3, Exclude: Exclusions{"["}}, prefix+"in"); !errors.Is(err, fault.ErrConfig) {
			t.Errorf("a bad glob: %v", err)
		}
	})
}

func TestFolderKeysAreThoseBelowTheInput(t *testing.T) {
	const file = "a=1/b=2/plain/YQ==/c%3D=x%2Fy+100%/b=__HIVE_DEFAULT_PARTITION__/d=4.json"
	const inner = "{c= x/y+100% false} {b  true}]"
	inBothPlaces(t, []string{file}, func(prefix string, options Options) {
		for arg, want := range map[string]string{
			"a=1": "[" + inner, "a=*": "[{a 1 false} " + inner, "**/*.json": "[{a 1 false} " + inner,
			"a=1/b=2/plain/YQ==/c%3D=x%2Fy+100%/": "[{b  true}]", file: "",
		} {
			// A job's plan holds the sources as JSON.
			var planned []Source
			must(0, json.Unmarshal(must(json.Marshal(must(find(t.Context(), prefix+arg, options.S3)))), &planned))
			for _, options.IgnoreFolderKeys = range []bool{false, true} {
				if got := must(readPlaces(t, newReader(t, options, planned...)))[0]; got != prefix+file+":1:{}"+want {
					t.Errorf("%s: got %s, want %s", arg, got, want)
				}
				want = ""
			}
		}
	})
}

func TestMaskFolders(t *testing.T) {
	for text, want := range map[string]string{
		"s3://b/tax%20id=1/k=v/a.json":         "s3://b/tax%20id=***/k=v/a.json",
		`skipped "ssn=a, b/_x", because`:       `skipped "ssn=***/_x", because`,
		"the first is tax id=1/a.json, line 2": "the first is tax id=***/a.json, line 2",
		"open in/ssn=1 2: permission denied":   "open in/ssn=***: permission denied",
		"in/no_ssn=1/a.json and --jq '.ssn=1'": "in/no_ssn=1/a.json and --jq '.ssn=1'",
	} {
		if got := MaskFolders(text, func(key string) bool { return key == "ssn" || key == "tax id" }); got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}
