package input

import (
	"cmp"
	"encoding/binary"
	"strings"
)

// appendText ends text with a zero byte, which no name has, so that records sort as their texts do.
func appendText(record []byte, text string) []byte { return append(append(record, text...), 0) }

// appendTo adds the form that a whole file, object or named pipe has in temporary files.
// A name that is the same as the one before it is left out.
func (s Source) appendTo(record []byte) []byte {
	size := s.Size
	if s.Stream {
		size = -1
	}
	record = binary.BigEndian.AppendUint64(record, uint64(size))
	record = binary.BigEndian.AppendUint64(record, uint64(s.ModTime))
	record = binary.BigEndian.AppendUint16(record, uint16(s.Depth))
	for _, text := range []string{s.Name, unless(s.Name, s.Path), unless(s.Path, s.Real), s.ETag, s.VersionID, s.Identity} {
		record = appendText(record, text)
	}
	return record
}

func unless(same, text string) string {
	if text == same {
		return ""
	}
	return text
}

func decodeSource(record []byte) Source {
	s := Source{Size: int64(binary.BigEndian.Uint64(record)), ModTime: int64(binary.BigEndian.Uint64(record[8:]))}
	if s.Size < 0 {
		s.Size, s.Stream = 0, true
	}
	s.Depth = int(binary.BigEndian.Uint16(record[16:]))
	texts := string(record[18:])
	for _, text := range []*string{&s.Name, &s.Path, &s.Real, &s.ETag, &s.VersionID, &s.Identity} {
		*text, texts, _ = strings.Cut(texts, "\x00")
	}
	s.Path = cmp.Or(s.Path, s.Name)
	if !s.onS3() {
		s.Real = cmp.Or(s.Real, s.Path)
	}
	return s
}
