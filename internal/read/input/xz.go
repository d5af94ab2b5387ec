package input

import (
	"bufio"
	"bytes"
	"encoding/binary"
	"hash/crc32"
	"io"

	"github.com/ulikunitz/xz"
)

// xzFooter is the length of what ends an xz stream: a checksum, the six bytes that it covers, and "YZ".
const xzFooter = 12

// xzStream checks that the data ends with a footer. The library takes a file that is cut between two blocks for whole.
type xzStream struct {
	reader *xz.Reader
	tail   xzTail
}

func openXZ(packed io.Reader) (io.Reader, error) {
	s := &xzStream{tail: xzTail{from: packed}}
	var err error
	s.reader, err = xz.NewReader(bufio.NewReader(&s.tail))
	return s, err
}

func (s *xzStream) Read(p []byte) (int, error) {
	n, err := s.reader.Read(p)
	if err == io.EOF && !s.tail.isFooter() { //nolint:errorlint // a wrapped EOF is a broken connection
		err = io.ErrUnexpectedEOF
	}
	return n, err
}

// xzTail keeps the last bytes that were read, but for the zeros that may pad a stream.
type xzTail struct {
	from  io.Reader
	last  []byte
	zeros int
}

func (t *xzTail) Read(p []byte) (int, error) {
	n, err := t.from.Read(p)
	data := bytes.TrimRight(p[:n], "\x00")
	if len(data) > 0 {
		t.last = append(append(t.last, make([]byte, t.zeros)...), data[max(len(data)-xzFooter, 0):]...)
		t.last, t.zeros = t.last[max(len(t.last)-xzFooter, 0):], 0
	}
	t.zeros = min(t.zeros+n-len(data), xzFooter)
	return n, err
}

func (t *xzTail) isFooter() bool {
	return len(t.last) == xzFooter && string(t.last[10:]) == "YZ" && binary.LittleEndian.Uint32(t.last) == crc32.ChecksumIEEE(t.last[4:10])
}
