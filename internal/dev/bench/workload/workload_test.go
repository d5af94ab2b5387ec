package workload

import (
	"bytes"
	"encoding/json"
	"slices"
	"testing"
)

func generate(t *testing.T, name string, options Options) [][]byte {
	t.Helper()
	var out bytes.Buffer
	rows, err := Write(&out, name, options)
	if err != nil {
		t.Fatal(err)
	}
	lines := bytes.Split(bytes.TrimSuffix(out.Bytes(), []byte("\n")), []byte("\n"))
	if int64(len(lines)) != rows {
		t.Fatalf("reported %d records and wrote %d", rows, len(lines))
	}
	return lines
}

func decode(t *testing.T, line []byte) map[string]any {
	t.Helper()
	var record map[string]any
	if err := json.Unmarshal(line, &record); err != nil {
		t.Fatalf("%v in %s", err, line)
	}
	return record
}

func visitLeaves(path string, v any, visit func(path string)) {
	switch v := v.(type) {
	case nil:
	case map[string]any:
		for key, child := range v {
			visitLeaves(path+"."+key, child, visit)
		}
	case []any:
		for _, child := range v {
			visitLeaves(path, child, visit)
		}
	default:
		visit(path)
	}
}

func TestShapes(t *testing.T) {
	for _, want := range []struct {
		name                           string
		bytes                          int64
		rowBytes, leastPaths, maxPaths int
		latePaths                      bool
	}{
		{"orders", 1e6, 370, 16, 16, false},
		{"events", 1e6, 670, 25, 35, false},
		{"wide", 1e6, 770, 150, 150, false},
		{"archive", 12e6, 2300, 660, 740, true},
	} {
		t.Run(want.name, func(t *testing.T) {
			lines := generate(t, want.name, Options{Bytes: want.bytes})
			if got := int(want.bytes) / len(lines); got < want.rowBytes*95/100 || got > want.rowBytes*105/100 {
				t.Errorf("%d bytes a row, want about %d", got, want.rowBytes)
			}
			paths, newestAt := map[string]bool{}, 0
			for i, line := range lines {
				visitLeaves("", decode(t, line), func(path string) {
					if !paths[path] {
						paths[path], newestAt = true, i
					}
				})
			}
			if len(paths) < want.leastPaths || len(paths) > want.maxPaths {
				t.Errorf("%d paths, want %d to %d", len(paths), want.leastPaths, want.maxPaths)
			}
			if late := newestAt > len(lines)*8/10; late != want.latePaths {
				t.Errorf("the last new path is in record %d of %d", newestAt, len(lines))
			}
			all := bytes.Join(lines, nil)
			for _, sample := range []string{`\"`, `\u00e9`, "配送"} {
				if !bytes.Contains(all, []byte(sample)) {
					t.Errorf("no text holds %s", sample)
				}
			}
		})
	}
}

func TestSeedDecidesTheBytes(t *testing.T) {
	for _, name := range Names() {
		with := func(seed uint64) []byte { return bytes.Join(generate(t, name, Options{Bytes: 1e5, Seed: seed}), nil) }
		first, again, other := with(1), with(1), with(2)
		if !bytes.Equal(first, again) || bytes.Equal(first, other) {
			t.Errorf("%s does not follow its seed", name)
		}
	}
}

func TestLateTypeChangeAddsOneRecordWithATextID(t *testing.T) {
	for _, name := range Names() {
		plain := generate(t, name, Options{Bytes: 1e5})
		changed := generate(t, name, Options{Bytes: 1e5, Drift: LateTypeChange})
		last := len(changed) - 1
		if !bytes.Equal(bytes.Join(plain, nil), bytes.Join(changed[:last], nil)) {
			t.Errorf("%s: the earlier records differ", name)
		}
		if _, isText := decode(t, changed[last])["id"].(string); !isText {
			t.Errorf("%s: the last record is %s", name, changed[last])
		}
	}
}

func TestANewFieldIsInEveryRecordFromItsFirst(t *testing.T) {
	for _, drift := range []Drift{LateField, HalfwayField} {
		lines := generate(t, "orders", Options{Bytes: 1e5, Drift: drift})
		hasField := func(line []byte) bool { return len(decode(t, line)) == 17 }
		first := slices.IndexFunc(lines, hasField)
		if drift == LateField && first != len(lines)-1 || drift == HalfwayField && (first < len(lines)*45/100 || first > len(lines)*55/100) {
			t.Fatalf("drift %d: the field is first in record %d of %d", drift, first, len(lines))
		}
		if lacking := slices.DeleteFunc(lines[first:], hasField); len(lacking) > 0 {
			t.Errorf("drift %d: %d later records lack the field", drift, len(lacking))
		}
	}
}
