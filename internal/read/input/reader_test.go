package input

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/zstd"
	"golang.org/x/text/encoding/unicode"

	"github.com/athenaload/athenaload/internal/fault"
	"github.com/athenaload/athenaload/internal/read/jsontext"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func newReader(t *testing.T, options Options, sources ...Source) *Reader {
	t.Helper()
	r := must(NewReader(t.Context(), ListOf(sources...), options))
	t.Cleanup(func() { _ = r.Close() })
	return r
}

// readLines returns each line that is not blank as "number:text", and checks the chunks' contract.
func readLines(t *testing.T, r *Reader) ([]string, error) {
	t.Helper()
	return readAs(t, r, func(_ *Chunk, at Origin, line string) string { return fmt.Sprintf("%d:%s", at.Line, line) })
}

// readPlaces is readLines with each line's source, and its folders if it has any.
func readPlaces(t *testing.T, r *Reader) ([]string, error) {
	t.Helper()
	return readAs(t, r, func(c *Chunk, at Origin, line string) string {
		if c.Folders != nil {
			line += fmt.Sprint(c.Folders)
		}
		return fmt.Sprintf("%s:%d:%s", filepath.ToSlash(at.Input), at.Line, line)
	})
}

func readAs(t *testing.T, r *Reader, describe func(c *Chunk, at Origin, line string) string) (lines []string, err error) {
	t.Helper()
	var c Chunk
	for err = r.Next(&c); err == nil; err = r.Next(&c) {
		if !bytes.HasSuffix(c.Data, newline) || cap(c.Data)-len(c.Data) < jsontext.Padding {
			t.Fatalf("chunk %.50q lacks its newline or padding", c.Data)
		}
		if c.Lines != nil && len(c.Lines) != bytes.Count(c.Data, newline) {
			t.Fatalf("%d line numbers for %q", len(c.Lines), c.Data)
		}
		for i, line := range strings.Split(string(c.Data[:len(c.Data)-1]), "\n") {
			number := c.Line + int64(i)
			if c.Lines != nil {
				number = c.Lines[i]
			}
			if strings.TrimSpace(line) != "" {
				lines = append(lines, describe(&c, c.Origin(number), line))
			}
		}
	}
	if errors.Is(err, io.EOF) {
		err = nil
	}
	return lines, err
}

func gzipped(text string) string {
	var packed bytes.Buffer
	w := gzip.NewWriter(&packed)
	w.Name = "name"
	must(io.WriteString(w, text))
	must(0, w.Close())
	return packed.String()
}

func zstded(text string) string {
	return string(must(zstd.NewWriter(nil)).EncodeAll([]byte(text), nil))
}

func asUTF16(text string, order unicode.Endianness, bom unicode.BOMPolicy) string {
	return must(unicode.UTF16(order, bom).NewEncoder().String(text))
}

func TestForms(t *testing.T) {
	const a, b = `{"a":1}`, `{"b":2}`
	for name, c := range map[string]struct {
		text, records, envelope, encoding string
		want                              string // lines, joined by |
		damage                            string
	}{
		"empty":                {},
		"blank":                {text: " \n\r\n"},
		"lines":                {text: a + "\n\n" + b, want: "1:" + a + "|3:" + b},
		"BOM and CRLF":         {text: "\ufeff" + a + "\r\n\r\n" + b + "\r\n", want: "1:" + a + "\r|3:" + b + "\r"},
		"torn line":            {text: a + "\n{\"t\n" + b, want: "1:" + a + "|2:{\"t|3:" + b},
		"torn first string":    {text: "{\"t\n" + a + "\n" + b, want: "1:{\"t|2:" + a + "|3:" + b},
		"torn first value":     {text: "{\"t\":\n" + a + "\n", want: "1:{\"t\":|2:" + a},
		"torn first brace":     {text: "{\n" + a + "\n" + b, want: "1:{|2:" + a + "|3:" + b},
		"torn head":            {text: "1},\"x\":{}}\n" + a, want: "1:1},\"x\":{}}|2:" + a},
		"torn and prose":       {text: "{\"t\nx\ny\n" + a, want: "1:{\"t|2:x|3:y|4:" + a},
		"torn only line":       {text: `{"a":`, want: `1:{"a":`},
		"log prefix":           {text: "[INFO] up\n" + a, want: "1:[INFO] up|2:" + a},
		"array of mixed":       {text: "[1,\n" + a + "\n]", want: "1:1|2:" + a},
		"array as first line":  {text: "[1,2]\n" + a, want: "1:[1,2]|2:" + a},
		"word like a magic":    {text: "ORCHID, 1\nx, 2\n" + a, want: "1:ORCHID, 1|2:x, 2|3:" + a},
		"run together":         {text: a + `{"s":"}{\"\\"} ` + b + "\n", want: "1:" + a + `|1:{"s":"}{\"\\"}|1:` + b},
		"run together, cut":    {text: a + b + `{"c"`, want: "1:" + a + "|1:" + b, damage: "line 1: malformed JSON: the input ends"},
		"indented":             {text: "{\r\n \"a\": 1\r\n}\n{\n}", want: "1:{ \r \"a\": 1 \r}|4:{\r}"},
		"indented, flush":      {text: "{\"a\":\n" + b + "\n}", want: "1:{\"a\":\r" + b + "\r}"},
		"indented, bad first":  {text: "{\n \"a\": tru\n}\n{\n}", want: "1:{\r \"a\": tru\r}|4:{\r}"},
		"indented, cut":        {text: "{\n}\n{\n \"a\": 1,\n", want: "1:{\r}", damage: "line 3: malformed JSON: the input ends on line 5"},
		"indented, stray":      {text: "{\n}\nno \"{\" [x]\n{}", want: "1:{\r}|3:no \"{\" [x]|4:{}"},
		"indented, overclosed": {text: "{\n}\n}", want: "1:{\r}", damage: "line 3: malformed JSON: '}' closes nothing"},
		"return in a string":   {text: "[{\"a\":\"x\ry\"}]", want: "1:{\"a\":\"x\ry\"}"},
		"arrays":               {text: "[\n" + a + ",\n" + b + "\n][]\n[" + a + "]", want: "2:" + a + "|3:" + b + "|5:" + a},
		"junk elements":        {text: `[null,"]",[{}],` + a + ",,x]", want: `1:null|1:"]"|1:[{}]|1:` + a + "|1:,|1:x"},
		"trailing comma":       {text: "[" + a + ",\n]", want: "1:" + a + "|1:,]"},
		"wrapper's last comma": {text: `{"x":[1,],"r":[]}`, records: "r", damage: "a comma follows the array's last element"},
		"NaN in a wrapper":     {text: `{"x":[NaN,-Infinity ,Infinity],"r":[{"a":NaN}]}`, records: "r", want: `1:{"a":NaN}`},
		"no NaN in a wrapper":  {text: `{"x":1NaN,"r":[]}`, records: "r", damage: "not a value"},
		"NaN over lines":       {text: "{\"a\":NaN,\"b\":\n" + b + "\n}", want: "1:{\"a\":NaN,\"b\":\r" + b + "\r}"},
		"sequence":             {text: "\x1e" + a + "\n\x1e\x1e{\n}\n\x1e[" + b + "]\n", want: "1:" + a + "|2:{\r}|4:" + b},
		"sequence, torn":       {text: "\x1e{\"t\x1e" + a + "\n\x1e{\"t\":\n" + b + "\n\x1e{]\n{}\n\x1e12\n\x1e{", want: "1:{\"t|1:" + a + "|2:{\"t\":\r" + b + "|4:{]\r{}|6:12|7:{"},
		"sequence of wrappers": {text: "\x1e{\"r\":[" + a + "]}\n\x1e{\"r\":[" + b + "]}\n", records: "r", want: "1:" + a + "|2:" + b},
		"envelopes":            {text: "{ \"R\" : [" + a + "],\"z\":1}\n" + b + `{"R":1}{"Rx":[]}{"R":[` + a + "]}", envelope: "R", want: "1:" + a + "|2:" + b + `|2:{"R":1}|2:{"Rx":[]}|2:` + a},
		"no envelope":          {text: a + "\n{\"t\n", envelope: "R", want: "1:" + a + "|2:{\"t"},
		"text like bzip2":      {text: "BZh9 x\n" + a, want: "1:BZh9 x|2:" + a},
		"missing comma":        {text: "[" + a + "\n" + b + "]", want: "1:" + a, damage: "line 2: malformed JSON: a comma"},
		"unclosed array":       {text: "[\n" + a + "\n", want: "2:" + a, damage: "inside the array"},
		"crossed brackets":     {text: `[{"a":[1},{"b":2]}]`, damage: "does not match"},
		"wrapper":              {text: `{"r":1,"x":{"r":[1]},"d":{"\u0072":[` + a + ",\n" + b + `],"z":[{},[],"]"]}}`, records: "d.r", want: "1:" + a + "|2:" + b},
		"wrapper pages":        {text: `{"r":[` + a + "]}\n{\"r\":[]}\n[{\"r\":[" + b + "]}]", records: "r", want: "1:" + a + "|3:" + b},
		"dotted key":           {text: `{"d.r":[` + a + "]}", records: "d.r", want: "1:" + a},
		"wrapper lacks it":     {text: "{\"r\":[]}\n{\"d\":{\"rows\":[]}}", records: "r", damage: `line 2: the document has no array at "r"; for --records it has "d.rows"`},
		"wrapper has null":     {text: `{"r":null}`, records: "r", damage: "no array"},
		"wrapper has two":      {text: `{"r":[],"r":[]}`, records: "r", damage: "twice"},
		"wrapper bad value":    {text: `{"r":[` + a + `],"n":01}`, records: "r", want: "1:" + a, damage: `"01" is not a value`},
		"wrapper bad comma":    {text: `{"r":[],}`, records: "r", damage: "a key in quotes"},
		"wrapper cut":          {text: `{"r":[]`, records: "r", damage: "inside the object"},
		"wrapper too deep":     {text: `{"x":` + strings.Repeat("[", 500), records: "r", damage: "depth limit"},
		"gzip members":         {text: gzipped(a+"\n") + gzipped(b), want: "1:" + a + "|2:" + b},
		"gzip twice":           {text: gzipped(gzipped(a)), want: "1:" + a},
		"zstd frames":          {text: "\x50\x2a\x4d\x18\x01\x00\x00\x00x" + zstded("["+a) + zstded("]"), want: "1:" + a},
		"UTF-16LE in gzip":     {text: gzipped(asUTF16(`{"é":"😀"}`, unicode.LittleEndian, unicode.UseBOM)), want: `1:{"é":"😀"}`},
		"UTF-16BE":             {text: asUTF16(a, unicode.BigEndian, unicode.UseBOM), encoding: "latin1", want: "1:" + a},
		"UTF-16 named":         {text: asUTF16(a, unicode.BigEndian, unicode.IgnoreBOM), encoding: "UTF-16BE", want: "1:" + a},
		"UTF-16 bare":          {text: asUTF16(a, unicode.LittleEndian, unicode.IgnoreBOM), damage: "--encoding utf-16le"},
		"Latin-1":              {text: "{\"\xe9\":1}", encoding: "latin1", want: `1:{"é":1}`},
		"invalid UTF-8":        {text: "\ufeff{\"\xe9\":1}", encoding: "utf8", want: "1:{\"\xe9\":1}"},
		"invalid Shift JIS":    {text: "{\"\xfd\":1}", encoding: "shift_jis", want: "1:{\"\ufffd\":1}"},
		"CSV":                  {text: "id,name\r\n1,\"{x}\"\r\n", damage: "CSV"},
		"TSV in gzip":          {text: gzipped("id\tname\n1\tx\n"), damage: "TSV"},
		"Parquet":              {text: "PAR1\x15\x04\n" + a, damage: "Parquet"},
		"ORC":                  {text: "ORC\n\x06\x00", damage: "ORC"},
		"zip":                  {text: "PK\x03\x04\x14\x00", damage: "zip"},
		"XML":                  {text: "<?xml?>\n<Error/>", damage: "XML"},
	} {
		t.Run(name, func(t *testing.T) {
			for _, size := range []int{1, 2, 7, 8, 9, 1000} {
				var from io.Reader = strings.NewReader(c.text)
				if size%2 == 1 {
					from = iotest.DataErrReader(iotest.OneByteReader(from))
				}
				lines, err := readLines(t, newReader(t, Options{ChunkSize: size, Records: c.records, Envelope: c.envelope, Encoding: c.encoding}, FromReader("in", from)))
				if got := strings.Join(lines, "|"); got != c.want {
					t.Fatalf("chunks of %d: got %q, want %q (%v)", size, got, c.want, err)
				}
				if c.damage == "" && err != nil || c.damage != "" && (!errors.Is(err, fault.ErrBadRecord) || !strings.Contains(err.Error(), c.damage)) {
					t.Fatalf("chunks of %d: error %v, want %q", size, err, c.damage)
				}
			}
		})
	}
}

func TestReadErrorIsNeverTheEnd(t *testing.T) {
	for _, start := range []string{"{}\n", "[{},"} {
		for _, cause := range []error{io.ErrUnexpectedEOF, fmt.Errorf("hung up: %w", io.EOF)} {
			from := io.MultiReader(strings.NewReader(start+strings.Repeat(" ", 2*firstWindow)), iotest.ErrReader(cause))
			if _, err := readLines(t, newReader(t, Options{}, FromReader("in", from))); err == nil || !strings.Contains(err.Error(), cause.Error()) {
				t.Errorf("%q, then %v: got %v", start, cause, err)
			}
		}
	}
}

func TestUnknownEncoding(t *testing.T) {
	if _, err := NewReader(context.Background(), ListOf(), Options{Encoding: "klingon"}); !errors.Is(err, fault.ErrConfig) {
		t.Fatal(err)
	}
}

func randomValue(random *rand.Rand, depth int) any {
	switch kind := random.IntN(6); {
	case depth == 0 || kind == 0 && depth < 4:
		object := map[string]any{}
		for range random.IntN(5) {
			object[randomString(random)] = randomValue(random, depth+1)
		}
		return object
	case kind == 1 && depth < 4:
		return []any{randomValue(random, depth+1), randomValue(random, depth+1)}
	case kind == 2:
		return random.Float64()
	case kind == 3:
		return nil
	}
	return randomString(random)
}

func randomString(random *rand.Rand) string {
	letters := []rune("\"\\{}[],\n\r é😀abcdefghijklmnop")
	text := make([]rune, random.IntN(40))
	for i := range text {
		text[i] = letters[random.IntN(len(letters))]
	}
	return string(text)
}

// The inputs span several windows, so that values and escapes cross their edges.
func TestAgreesWithEncodingJSON(t *testing.T) {
	for seed := range uint64(24) {
		random := rand.New(rand.NewPCG(seed, 0))
		layout := []struct{ start, between, end, records string }{
			{"", "\n", "\n", ""}, {"", "", "", ""}, {"[", ",", "]", ""}, {`{"x":[1,{"y":"]"}],"r":[`, ",\n", `],"n":1}`, "r"},
		}[seed%4]
		text, line := []byte(layout.start), 1
		var want []any
		var starts []int
		for len(text) < 3*firstWindow {
			value := randomValue(random, 0)
			value.(map[string]any)["id"] = float64(len(want))
			document := must(json.Marshal(value))
			if seed%8 >= 4 {
				document = must(json.MarshalIndent(value, "", "\t"))
			}
			if len(want) > 0 {
				text = append(text, layout.between...)
				line += strings.Count(layout.between, "\n")
			}
			want, starts = append(want, value), append(starts, line)
			text = append(text, document...)
			line += bytes.Count(document, newline)
		}
		from := iotest.HalfReader(bytes.NewReader(append(text, layout.end...)))
		lines, err := readLines(t, newReader(t, Options{ChunkSize: 1 + random.IntN(1<<random.IntN(18)), Records: layout.records}, FromReader("in", from)))
		if err != nil || len(lines) != len(want) {
			t.Fatalf("seed %d: %d of %d records, %v", seed, len(lines), len(want), err)
		}
		for i, line := range lines {
			var got any
			record, _ := strings.CutPrefix(line, fmt.Sprintf("%d:", starts[i]))
			if err := json.Unmarshal([]byte(record), &got); err != nil || !reflect.DeepEqual(got, want[i]) {
				t.Fatalf("seed %d: record %d of line %d is %q (%v)", seed, i, starts[i], line, err)
			}
		}
	}
}

// Damage anywhere in a wrapper must reach either Next's error or the scanner.
func TestDamagedWrapperAgreesWithEncodingJSON(t *testing.T) {
	const sound, alphabet = `{"m":{"k":[1.5,true,"s\"",{}]},"r":[{"a":[1]},{"b":"x"}],"z":null}`, "{}[],:\"\\ \r\n1x"
	for i := range len(sound) {
		for _, c := range append(strings.Split(alphabet, ""), "") {
			text := sound[:i] + c + sound[i+1:]
			r := newReader(t, Options{Records: "r", ChunkSize: 16}, FromReader("in", strings.NewReader(text)))
			lines, err := readLines(t, r)
			accepted := err == nil && !slices.ContainsFunc(lines, func(line string) bool { return line[2] != '{' || !json.Valid([]byte(line[2:])) })
			if want := json.Valid([]byte(text)) && strings.Contains(text, `"r":[`); accepted != want {
				t.Errorf("%q: accepted is %v (%q, %v)", text, accepted, lines, err)
			}
		}
	}
}

func TestLongLines(t *testing.T) {
	big := `{"s":"` + strings.Repeat("x", longLine+1000) + `"}`
	endless := strings.Repeat(`{"s":"`+strings.Repeat("y", 999)+`"}`, 2*longLine/1000)
	text := big + "\n{\"t\n" + endless + "\n{}"
	var first []string
	for _, size := range []int{1000, 3 << 20, 1 << 30} {
		lines := must(readLines(t, newReader(t, Options{ChunkSize: size}, FromReader("in", strings.NewReader(text)))))
		if len(lines) != 6 || lines[0] != "1:"+big || lines[1] != "2:{\"t" || lines[5] != "4:{}" ||
			strings.ReplaceAll(strings.Join(lines[2:5], ""), "3:", "") != endless || !strings.HasSuffix(lines[2], "}") {
			t.Fatalf("chunks of %d: %.20q", size, lines)
		}
		if first != nil && !slices.Equal(first, lines) {
			t.Errorf("chunks of %d cut the line elsewhere", size)
		}
		first = lines
	}
}

type endless struct{ read int }

func (e *endless) Read(p []byte) (int, error) {
	e.read += copy(p, bytes.Repeat([]byte{'x'}, len(p)))
	return len(p), nil
}

func TestRecordLimit(t *testing.T) {
	for start, line := range map[string]int64{`{"s":"`: 1, "{}\n{\"s\":\"": 2, "[{},\n{\"s\":\"": 2} {
		tail := &endless{}
		lines, err := readLines(t, newReader(t, Options{}, FromReader("in", io.MultiReader(strings.NewReader(start), tail))))
		damage, ok := errors.AsType[*damageError](err)
		if !ok || damage.Line != line || !strings.Contains(damage.Reason, "64 MiB") || int64(len(lines)) != line-1 || tail.read > maxRecord+1<<20 {
			t.Errorf("%q: %v after %d lines and %d bytes", start, err, len(lines), tail.read)
		}
	}
}

func BenchmarkFraming(b *testing.B) {
	record := `{"id":1234567,"uuid":"0123456789abcdef0123456789abcdef","tags":["a","b"],"note":"some words of text, and more"}`
	for name, text := range map[string]string{
		"lines": strings.Repeat(record+"\n", 200_000),
		"array": "[" + strings.Repeat(record+",", 200_000) + "{}]",
	} {
		b.Run(name, func(b *testing.B) {
			b.SetBytes(int64(len(text)))
			r := must(NewReader(b.Context(), ListOf(FromReader("in", strings.NewReader(text))), Options{}))
			defer r.Close()
			var c Chunk
			for b.Loop() {
				for err := r.Rewind(); !errors.Is(err, io.EOF); err = r.Next(&c) {
					must(0, err)
				}
			}
		})
	}
}

func TestTinyLinesMakeSmallChunks(t *testing.T) {
	const lines = 3*maxLines + 7
	r := newReader(t, Options{}, FromReader("in", strings.NewReader(strings.Repeat("{}\n", lines))))
	var c Chunk
	next := int64(1)
	for r.Next(&c) == nil {
		count := bytes.Count(c.Data, newline)
		if c.Line != next || count > maxLines || len(c.Data) != 3*count {
			t.Fatalf("a chunk of %d lines and %d bytes starts at line %d, want %d", count, len(c.Data), c.Line, next)
		}
		next += int64(count)
	}
	if next != lines+1 {
		t.Errorf("read %d lines, want %d", next-1, lines)
	}
}
