package input

import (
	"bytes"
	"cmp"
	"io"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/htmlindex"
	"golang.org/x/text/encoding/unicode"

	"github.com/athenaload/athenaload/internal/fault"
)

var (
	newline = []byte{'\n'}
	utf8BOM = []byte("\xef\xbb\xbf")
)

// decoder turns stored bytes into UTF-8. It keeps its buffers from one source to the next.
type decoder struct {
	charset encoding.Encoding // nil for UTF-8
	// awaitRoom is called before a codec that needs much memory is started.
	awaitRoom func() error
	// Two layers, because Firehose compresses CloudWatch's gzip again.
	layers          [2]layer
	stored, decoded text
	opened          []*unpacker   // those of the present source
	inflater        io.ReadCloser // for the members of a zip archive
	converted       bool          // the source last decoded is in another character set
	oversized       bool          // a layer holds too much memory to keep
}

// findCharset returns nil for UTF-8, whose decoder would hide invalid bytes from the scanner.
func findCharset(name string) (encoding.Encoding, error) {
	if name == "" {
		return nil, nil
	}
	found, err := htmlindex.Get(name)
	if err != nil {
		return nil, fault.Config("--encoding %q is unknown; use a name such as utf-8, utf-16le, utf-16be, latin1, windows-1252, shift_jis or gbk", name)
	}
	if canonical, _ := htmlindex.Name(found); canonical == "utf-8" {
		return nil, nil
	}
	return found, nil
}

// unpack undoes the compression of t, if it has any. It also returns the first bytes of the result.
// If eager, a stream that is cut off gives all that it can, and endSource reports the fault.
func (d *decoder) unpack(t *text, eager bool) (*text, []byte, error) {
	for i := 0; ; i++ {
		head, err := t.peekUntil(firstWindow, showsKind)
		head = head[:min(len(head), magicWindow)]
		found := codecOf(head)
		if err != nil || found == "" || i == len(d.layers) {
			return t, head, err
		}
		if found.needsMuchMemory(head) {
			d.oversized = true
			if err := d.awaitRoom(); err != nil {
				return nil, nil, err
			}
		}
		unpacked, err := d.layers[i].open(found, t)
		if err != nil {
			return nil, nil, err
		}
		unpacked.defersCutOff = eager
		d.opened = append(d.opened, unpacked)
		t = d.layers[i].text.derive(unpacked, t)
	}
}

// showsKind reports whether the first bytes of a slow stream tell what it holds.
func showsKind(head []byte) bool {
	start := trimGap(head)
	startsJSON := len(start) > 1 && bytes.IndexByte([]byte{'{', '[', recordSeparator}, start[0]) >= 0
	// The name that starts a tar archive has no line break, and text in UTF-16 has a zero beside each bracket.
	isText := bytes.Contains(head, newline) || bytes.Contains(head, []byte("{\x00")) || bytes.Contains(head, []byte("\x00{"))
	return startsJSON || codecOf(head) != "" && len(head) > 4 || len(head) >= longestMagic && isText || len(head) >= magicWindow
}

// decode returns the text of t, which is unpacked and starts with head, as UTF-8.
func (d *decoder) decode(t *text, head []byte, name string) (*text, error) {
	if reason := foreignBinary(head, d.charset != nil); reason != "" {
		return nil, &damageError{name, 1, reason}
	}
	charset := d.charset
	switch {
	case bytes.HasPrefix(head, utf8BOM):
		t.skip(len(utf8BOM))
		charset = nil
	case hasPrefix(head, "\xff\xfe"), hasPrefix(head, "\xfe\xff"):
		charset = unicode.UTF16(unicode.BigEndian, unicode.ExpectBOM) // The mark gives the order.
	}
	d.converted = charset != nil
	if d.converted {
		t = d.decoded.derive(charset.NewDecoder().Reader(t), t)
	}
	return t, nil
}

// openRange opens part of a source that Split found to be plain lines.
func (d *decoder) openRange(stored io.Reader, source Source) (*text, error) {
	span := source.span()
	t := d.stored.reset(&ownedLines{from: stored, left: span.End - span.Start, skipping: source.Range.Start > 0})
	d.converted = false
	head, err := t.peek(len(utf8BOM))
	if source.Range.Start == 0 && bytes.Equal(head, utf8BOM) {
		t.skip(len(utf8BOM))
	}
	return t, err
}

// endSource follows a source's last byte. It lets go of what is too large to keep for the next.
func (d *decoder) endSource() (err error) {
	for _, u := range d.opened {
		err = cmp.Or(err, u.cutOff)
	}
	d.opened = nil
	if d.oversized {
		d.close()
	}
	return err
}

func (d *decoder) close() {
	for i := range d.layers {
		if l := &d.layers[i]; l.zstd != nil {
			l.zstd.Close()
		}
	}
	*d = decoder{charset: d.charset, awaitRoom: d.awaitRoom}
}
