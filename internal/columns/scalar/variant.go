package scalar

import (
	"bytes"
	"encoding/hex"
	"fmt"
)

// ParseTimeOfDay reads HH:mm:ss[.S...] as microseconds since midnight. Finer reports digits that were cut.
func ParseTimeOfDay(text []byte) (micros int64, finer, ok bool) {
	const clockSize = len("15:04:05")
	if len(text) < clockSize || text[2] != ':' || bytes.ContainsAny(text, "Z+- ") {
		return 0, false, false
	}
	var buffer [48]byte
	return ParseTimestamp(append(append(buffer[:0], "1970-01-01 "...), text...))
}

// AppendUUID appends the 16 bytes of a UUID that is written as 8-4-4-4-12 hexadecimal digits.
func AppendUUID(dst, text []byte) (extended []byte, ok bool) {
	if len(text) != 36 || text[8] != '-' || text[13] != '-' || text[18] != '-' || text[23] != '-' {
		return dst, false
	}
	extended = dst
	for _, group := range [...][]byte{text[:8], text[9:13], text[14:18], text[19:23], text[24:]} {
		var err error
		extended, err = hex.AppendDecode(extended, group)
		if err != nil {
			return dst, false
		}
	}
	return extended, true
}

func formatUUID(id []byte) string {
	return fmt.Sprintf("%x-%x-%x-%x-%x", id[:4], id[4:6], id[6:8], id[8:10], id[10:])
}
