package parquet

import "encoding/binary"

// The type codes of Thrift's compact protocol.
const (
	compactTrue   = 1
	compactFalse  = 2
	compactInt32  = 5
	compactInt64  = 6
	compactBinary = 8
	compactList   = 9
	compactStruct = 12
)

// compact appends Thrift's compact protocol. Page headers and chunk metadata are
// written with it because reflection would cost a small file more than its values do.
// The field ids of a struct must rise, by at most fifteen at a time.
type compact struct {
	bytes []byte
	last  int   // the latest field of the open struct
	outer []int // the same for the structs around it
}

func (c *compact) field(id int, code byte) {
	c.bytes, c.last = append(c.bytes, byte(id-c.last)<<4|code), id
}

func (c *compact) bool(id int, value bool) {
	if value {
		c.field(id, compactTrue)
	} else {
		c.field(id, compactFalse)
	}
}

func (c *compact) int32(id, value int) {
	c.field(id, compactInt32)
	c.number(int64(value))
}

func (c *compact) int64(id int, value int64) {
	c.field(id, compactInt64)
	c.number(value)
}

func (c *compact) binary(id int, value []byte) {
	c.field(id, compactBinary)
	c.blob(value)
}

// list is followed by its elements: calls of number, truth, blob, text or beginElement.
func (c *compact) list(id int, code byte, length int) {
	const longList = 15
	c.field(id, compactList)
	c.bytes = append(c.bytes, byte(min(length, longList))<<4|code)
	if length >= longList {
		c.bytes = binary.AppendUvarint(c.bytes, uint64(length))
	}
}

func (c *compact) number(value int64) { c.bytes = binary.AppendVarint(c.bytes, value) }

func (c *compact) truth(value bool) {
	if value {
		c.bytes = append(c.bytes, compactTrue)
	} else {
		c.bytes = append(c.bytes, compactFalse)
	}
}

func (c *compact) blob(value []byte) {
	c.bytes = append(binary.AppendUvarint(c.bytes, uint64(len(value))), value...)
}

func (c *compact) text(value string) {
	c.bytes = append(binary.AppendUvarint(c.bytes, uint64(len(value))), value...)
}

func (c *compact) beginStruct(id int) {
	c.field(id, compactStruct)
	c.beginElement()
}

// beginElement opens a struct that is not a field.
func (c *compact) beginElement() { c.outer, c.last = append(c.outer, c.last), 0 }

func (c *compact) end() {
	top := len(c.outer) - 1
	c.bytes, c.last, c.outer = append(c.bytes, 0), c.outer[top], c.outer[:top]
}
