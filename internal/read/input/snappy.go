package input

import (
	"bufio"
	"encoding/binary"
	"io"
	"slices"

	"github.com/klauspost/compress/snappy"
)

const (
	javaSnappyMagic = "\x82SNAPPY\x00"
	// javaSnappyHeader is the length of the magic and of two version numbers.
	javaSnappyHeader = 16
)

// startsHadoopSnappy tells that form, which has no magic number, by the agreement of its first three lengths.
func startsHadoopSnappy(head []byte) bool {
	if len(head) < 10 {
		return string(head) == "\x00\x00\x00\x00" // Some releases of Hadoop write this for no data.
	}
	run, packed := uint64(binary.BigEndian.Uint32(head)), int64(binary.BigEndian.Uint32(head[4:]))
	block, width := binary.Uvarint(head[8:])
	return block > 0 && block <= min(run, maxRecord) && packed > int64(width) && packed <= int64(32+block+block/6)
}

// snappyBlocks reads Snappy blocks that each follow their length, in four bytes with the highest first.
// Hadoop puts before each run of blocks the length that it unpacks to. snappy-java starts each file with a header.
type snappyBlocks struct {
	packed *bufio.Reader
	hadoop bool
	// owed is what the present run has yet to unpack to.
	owed                   int64
	block, unpacked, ahead []byte
}

func (s *snappyBlocks) Read(p []byte) (int, error) {
	for len(s.ahead) == 0 {
		if s.owed == 0 {
			if _, err := s.packed.Peek(1); err != nil {
				return 0, err
			}
		}
		if err := s.advance(); err == io.EOF { //nolint:errorlint // a wrapped EOF is a broken connection
			return 0, io.ErrUnexpectedEOF
		} else if err != nil {
			return 0, err
		}
	}
	n := copy(p, s.ahead)
	s.ahead = s.ahead[n:]
	return n, nil
}

// advance takes a run's length, a header or a block.
func (s *snappyBlocks) advance() error {
	var word [4]byte
	if _, err := io.ReadFull(s.packed, word[:]); err != nil {
		return err
	}
	length := int64(binary.BigEndian.Uint32(word[:]))
	switch {
	case s.hadoop && s.owed == 0:
		s.owed = length
		return nil
	case !s.hadoop && string(word[:]) == javaSnappyMagic[:len(word)]:
		_, err := s.packed.Discard(javaSnappyHeader - len(word))
		return err
	case length > maxRecord:
		return snappy.ErrTooLarge
	}
	s.block = slices.Grow(s.block[:0], int(length))[:length]
	if _, err := io.ReadFull(s.packed, s.block); err != nil {
		return err
	}
	size, err := snappy.DecodedLen(s.block)
	switch {
	case err != nil:
		return err
	case size > maxRecord:
		return snappy.ErrTooLarge
	case s.hadoop && int64(size) > s.owed:
		return snappy.ErrCorrupt
	case s.hadoop:
		s.owed -= int64(size)
	}
	s.unpacked, err = snappy.Decode(s.unpacked[:cap(s.unpacked)], s.block)
	s.ahead = s.unpacked
	return err
}
