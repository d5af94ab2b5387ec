package input

import (
	"archive/tar"
	"archive/zip"
	"bytes"
	"encoding/binary"
	"errors"
	"io"
	"os"
	"slices"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/klauspost/compress/snappy"
	"github.com/klauspost/compress/snappy/xerial"

	"github.com/athenaload/athenaload/internal/fault"
)

func testdata(name string) string { return string(must(os.ReadFile("testdata/" + name))) }

// hadoopPacked makes one run, of a block for each text.
func hadoopPacked(texts ...string) string {
	packed := binary.BigEndian.AppendUint32(nil, uint32(len(strings.Join(texts, ""))))
	for _, text := range texts {
		block := snappy.Encode(nil, []byte(text))
		packed = append(binary.BigEndian.AppendUint32(packed, uint32(len(block))), block...)
	}
	return string(packed)
}

// The files are what the bzip2, xz and lz4 commands make of one record.
func TestCodecsReadJoinedFilesAndFailOnCutOnes(t *testing.T) {
	const record = "{\"a\":1}\n"
	var framed bytes.Buffer
	must(0, flushing(snappy.NewBufferedWriter(&framed))(record))
	for name, c := range map[string]struct {
		member string
		// header is the length of a start that is a whole, empty stream.
		header int
	}{
		"gzip": {member: gzipped(record)}, "zstd": {member: zstded(record)},
		"bzip2": {member: testdata("a.bz2")}, "xz": {member: testdata("a.xz")},
		"lz4": {member: testdata("a.lz4")}, "old lz4": {testdata("legacy.lz4"), 4},
		"framed": {framed.String(), 10}, "snappy-java": {string(xerial.Encode(nil, []byte(record))), javaSnappyHeader},
		"Hadoop": {member: hadoopPacked(record[:3], record[3:])}, "gzip in Hadoop": {member: hadoopPacked(gzipped(record))},
	} {
		both := c.member + c.member
		for n := 10; n <= len(both); n++ {
			lines, err := readLines(t, newReader(t, Options{ChunkSize: 100}, FromReader("in", strings.NewReader(both[:n]))))
			if rest := n % len(c.member); rest != 0 && rest != c.header {
				if !errors.Is(err, ErrCorrupt) || errors.Is(err, fault.ErrBadRecord) {
					t.Errorf("%s cut at %d of %d: %q, %v", name, n, len(c.member), lines, err)
				}
			} else if want := []string{`1:{"a":1}`, `2:{"a":1}`}[:n/len(c.member)]; err != nil || !slices.Equal(lines, want) {
				t.Errorf("%s, %d bytes of %d: %q, %v", name, n, len(c.member), lines, err)
			}
		}
		broken := io.MultiReader(strings.NewReader(c.member[:len(c.member)-1]), iotest.ErrReader(io.ErrUnexpectedEOF))
		if _, err := readText(newReader(t, Options{}, FromReader("in", broken))); err == nil || errors.Is(err, ErrCorrupt) {
			t.Errorf("%s over a broken connection: %v", name, err)
		}
		if lines, err := readLines(t, newReader(t, Options{}, FromReader("in", strings.NewReader(c.member+record+record)))); err == nil {
			t.Errorf("%s with text after it: %q", name, lines)
		}
	}
}

func TestHadoopSnappyOfManyBlocks(t *testing.T) {
	text := numbered(0, 9000)
	packed := hadoopPacked(text[:200_000]) + hadoopPacked() + hadoopPacked(text[200_000:400_000], text[400_000:])
	if must(readText(newReader(t, Options{}, FromReader("in", strings.NewReader(packed)), FromReader("empty", strings.NewReader(hadoopPacked()))))) != text {
		t.Error("the text differs")
	}
}

// zipped and tarred take names and contents in turn.
func zipped(members ...string) string {
	var packed strings.Builder
	w := zip.NewWriter(&packed)
	for member := range slices.Chunk(members, 2) {
		must(io.WriteString(must(w.Create(member[0])), member[1]))
	}
	must(0, w.Close())
	return packed.String()
}

func tarred(members ...string) string {
	var packed strings.Builder
	w := tar.NewWriter(&packed)
	for member := range slices.Chunk(members, 2) {
		must(0, w.WriteHeader(&tar.Header{Name: member[0], Size: int64(len(member[1]))}))
		must(io.WriteString(w, member[1]))
	}
	must(0, w.Close())
	return packed.String()
}

func TestAnArchivesMembersAreInputs(t *testing.T) {
	members := []string{
		"./a.json", "{}\n\n{}", "b.gz", gzipped("[\n{}]"), "b.md5", "x", "d/", "", "d/.DS_Store", "x", "__MACOSX/._a.json", "x", "_hidden.json", "{}",
		"empty", "", "k=v/in.zip", zipped("c", "{}"), "manifest", "x",
	}
	const want = "/a.json:1:{} /a.json:3:{} /b.gz:2:{} /k=v/in.zip/c:1:{}[{k v false}]"
	t.Chdir(t.TempDir())
	for _, archive := range []string{zipped(members...), gzipped(zipped(members...)), gzipped(tarred(members...)), tarred(members[:4]...) + tarred(members[4:]...)} {
		options := (&bucket{objects: map[string]string{"in": archive}}).serve(t)
		options.Exclude, options.HoldsNoData = Exclusions{"*.md5"}, func(path string) bool { return strings.HasSuffix(path, "/manifest") }
		for _, source := range []Source{writeFile("in", archive), must(find(t.Context(), "s3://b/in", options.S3))[0], FromReader("stdin", pipeOf(t, archive))} {
			r := newReader(t, options, source)
			lines, err := readPlaces(t, r)
			if got := strings.Join(lines, " "); err != nil || got != strings.ReplaceAll(" "+want, " /", " "+source.Name+"/")[1:] {
				t.Errorf("%s, %.4q: got %q, %v", source.Name, archive, got, err)
			}
			if warnings := r.sources.Warnings(); len(warnings) != 1 || !strings.HasPrefix(warnings[0], `skipped "`+source.Name+`/_hidden.json", because`) {
				t.Errorf("%s: warned %q", source.Name, warnings)
			}
			if done, total := r.Progress(); source.IsFile() && done != total {
				t.Errorf("%s: progress is %d of %d", source.Name, done, total)
			}
		}
		file := writeFile("in", archive)
		if must(Digests(t.Context(), []Source{file}, options))[0] != digestOfReading(t, 0, file) {
			t.Errorf("%.4q: reading it gives another digest", archive)
		}
	}
}

func TestArchivesAtFault(t *testing.T) {
	sound := zipped("a", "{}\n")
	directory := strings.Index(sound, "PK\x01\x02")
	changed := func(at int, b string) string { return sound[:directory+at] + b + sound[directory+at+1:] }
	for archive, words := range map[string]string{
		sound[:len(sound)-1]:                         "in, line 1: this zip archive is cut off",
		changed(8, "\x09"):                           "read in/a: it is encrypted",
		changed(10, "\x09"):                          "read in/a: it is packed with zip's method 9",
		changed(16, "x"):                             "read in/a: zip: checksum error",
		sound + sound:                                "not one zip archive",
		strings.Repeat(testdata("zip64.zip"), 2):     "not one zip archive",
		zipped() + sound:                             "not one zip archive",
		tarred("a", "{}", "b", "{}")[:1024]:          "read in: unpack tar: unexpected EOF",
		zipped("[Content_Types].xml", "<Types/>"):    "Excel",
		zipped("a", "{}", "b.csv", "x,y\n1,2\n"):     "in/b.csv, line 1: this looks like CSV",
		tarred("a", "{}\n{}\n")[:515]:                "read in/a: unexpected EOF",
		zipped("1", zipped("2", zipped("3", sound))): "in/1/2/3, line 1: archives lie more than 3 deep",
	} {
		if _, err := readText(newReader(t, Options{}, FromReader("in", strings.NewReader(archive)))); err == nil || !strings.Contains(err.Error(), words) {
			t.Errorf("got %v, want %q", err, words)
		}
	}
}

// The zip command gives a member that it read from a pipe the mode of one. In a file it writes Zip64 for it.
func TestAZipThatWasMadeFromAPipe(t *testing.T) {
	for _, name := range []string{"piped.zip", "zip64.zip"} {
		lines, err := readPlaces(t, newReader(t, Options{}, FromReader("in", strings.NewReader(testdata(name)))))
		if !slices.Equal(lines, []string{`in/-:1:{"a":1}`}) || err != nil {
			t.Errorf("%s: got %q, %v", name, lines, err)
		}
	}
}
