package input

import (
	"bytes"
	"fmt"
	"io"

	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/zstd"
	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/htmlindex"
	"golang.org/x/text/encoding/unicode"

	"github.com/athenaload/athenaload/internal/fault"
)

var (
	newline   = []byte{'\n'}
	utf8BOM   = []byte("\xef\xbb\xbf")
	gzipMagic = []byte("\x1f\x8b")
	zstdMagic = []byte("\x28\xb5\x2f\xfd")
)

// decoder turns stored bytes into UTF-8. It keeps its buffers from one source to the next.
type decoder struct {
	charset encoding.Encoding // nil for UTF-8
	// Two layers, because Firehose compresses CloudWatch's gzip again.
	layers          [2]layer
	stored, decoded text
	plain           bool // the source last opened needed no decompression or decoding
	converted       bool // it was decoded from another character set
}

type layer struct {
	gzip *gzip.Reader
	zstd *zstd.Decoder
	text text
}

func newDecoder(charset string) (*decoder, error) {
	if charset == "" {
		return &decoder{}, nil
	}
	found, err := htmlindex.Get(charset)
	if err != nil {
		return nil, fault.Config("--encoding %q is unknown; use a name such as utf-8, utf-16le, utf-16be, latin1, windows-1252, shift_jis or gbk", charset)
	}
	name, _ := htmlindex.Name(found)
	if name == "utf-8" {
		// Its decoder would hide invalid bytes from the scanner.
		return &decoder{}, nil
	}
	return &decoder{charset: found}, nil
}

func (d *decoder) open(stored io.Reader, name string) (*text, error) {
	return d.unwrap(d.stored.reset(stored), name)
}

// unwrap returns the text inside t, which is d.stored.
func (d *decoder) unwrap(t *text, name string) (*text, error) {
	head, err := t.peek(magicWindow)
	for i := 0; err == nil && i < len(d.layers) && isCompressed(head); i++ {
		if t, err = d.layers[i].open(t, head); err == nil {
			head, err = t.peek(magicWindow)
		}
	}
	if err != nil {
		return nil, err
	}
	if reason := foreignBinary(head, d.charset != nil); reason != "" {
		return nil, &damageError{name, 1, reason}
	}
	charset := d.charset
	switch {
	case bytes.HasPrefix(head, utf8BOM):
		t.skip(len(utf8BOM))
		charset = nil
	case bytes.HasPrefix(head, []byte("\xff\xfe")), bytes.HasPrefix(head, []byte("\xfe\xff")):
		charset = unicode.UTF16(unicode.BigEndian, unicode.ExpectBOM) // The mark gives the order.
	}
	if charset != nil {
		t = d.decoded.reset(charset.NewDecoder().Reader(t))
	}
	d.converted = charset != nil
	d.plain = t == &d.stored
	if head, err = t.peek(firstWindow); err != nil {
		return nil, err
	}
	if reason := foreignText(head); reason != "" {
		return nil, &damageError{name, 1, reason}
	}
	return t, nil
}

// openRange opens part of a source that Split found to be plain lines.
func (d *decoder) openRange(stored io.Reader, source Source) (*text, error) {
	span := source.span()
	t := d.stored.reset(&ownedLines{from: stored, left: span.End - span.Start, skipping: source.Range.Start > 0})
	head, err := t.peek(len(utf8BOM))
	if source.Range.Start == 0 && bytes.Equal(head, utf8BOM) {
		t.skip(len(utf8BOM))
	}
	return t, err
}

func (d *decoder) close() {
	for i := range d.layers {
		if l := &d.layers[i]; l.zstd != nil {
			l.zstd.Close()
			l.zstd = nil
		}
	}
}

func isCompressed(head []byte) bool {
	skippableFrame := len(head) >= 4 && head[0]&0xf0 == 0x50 && string(head[1:4]) == "\x2a\x4d\x18"
	return bytes.HasPrefix(head, gzipMagic) || bytes.HasPrefix(head, zstdMagic) || skippableFrame
}

func (l *layer) open(from io.Reader, head []byte) (_ *text, err error) {
	var unpacked unpacker
	if bytes.HasPrefix(head, gzipMagic) {
		if l.gzip == nil {
			l.gzip = new(gzip.Reader)
		}
		unpacked = unpacker{"gzip", l.gzip}
		err = l.gzip.Reset(from)
	} else {
		if l.zstd == nil {
			// Without concurrency it reads only during Read, as Rewind needs.
			if l.zstd, err = zstd.NewReader(nil, zstd.WithDecoderConcurrency(1)); err != nil {
				return nil, err
			}
		}
		unpacked = unpacker{"zstd", l.zstd}
		err = l.zstd.Reset(from)
	}
	if err != nil {
		return nil, unpacked.explain(err)
	}
	return l.text.reset(unpacked), nil
}

// unpacker names the codec in its errors.
type unpacker struct {
	codec string
	from  io.Reader
}

func (u unpacker) Read(p []byte) (int, error) {
	n, err := u.from.Read(p)
	if err != nil && err != io.EOF { //nolint:errorlint // a wrapped EOF is a broken connection
		err = u.explain(err)
	}
	return n, err
}

func (u unpacker) explain(err error) error {
	if err == io.ErrUnexpectedEOF || err == io.EOF { //nolint:errorlint // wrapped ones are the source's own
		return fmt.Errorf("the %s stream is cut off (%w); fetch or write it again", u.codec, io.ErrUnexpectedEOF)
	}
	return fmt.Errorf("unpack %s: %w", u.codec, err)
}
