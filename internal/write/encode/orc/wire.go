package orc

import (
	"math"
	"slices"

	"google.golang.org/protobuf/encoding/protowire"
)

// message is a protocol buffer being written, field by field, with the numbers
// of ORC's orc_proto.proto. It serves the metadata that is repeated for every
// column, where the proto package's reflection costs more than a small file's data.
type message []byte

func (m message) unsigned(field protowire.Number, v uint64) message {
	return protowire.AppendVarint(protowire.AppendTag(m, field, protowire.VarintType), v)
}

func (m message) signed(field protowire.Number, v int64) message {
	return m.unsigned(field, protowire.EncodeZigZag(v))
}

func (m message) double(field protowire.Number, v float64) message {
	return protowire.AppendFixed64(protowire.AppendTag(m, field, protowire.Fixed64Type), math.Float64bits(v))
}

func (m message) bytes(field protowire.Number, v []byte) message {
	return protowire.AppendBytes(protowire.AppendTag(m, field, protowire.BytesType), v)
}

// packed adds a value to a packed list that has been opened.
func (m message) packed(v uint64) message { return protowire.AppendVarint(m, v) }

// open starts a nested message or a packed list, and returns where, for close.
func (m message) open(field protowire.Number) (_ message, start int) {
	m = append(protowire.AppendTag(m, field, protowire.BytesType), 0)
	return m, len(m)
}

// close puts the length before what was opened, where one byte was left for it.
func (m message) close(start int) message {
	var buffer [10]byte
	length := protowire.AppendVarint(buffer[:0], uint64(len(m)-start))
	m[start-1] = length[0]
	return slices.Insert(m, start, length[1:]...)
}
