package orc

import (
	"encoding/binary"
	"math/big"
)

// int128 is the unscaled value of a decimal, in two's complement.
type int128 struct {
	low  uint64
	high int64
}

func (a int128) less(b int128) bool {
	return a.high < b.high || a.high == b.high && a.low < b.low
}

// appendVarint writes a in zigzag encoding, seven bits a byte.
func (a int128) appendVarint(dst []byte) []byte {
	sign := uint64(a.high >> 63)
	low, high := a.low<<1^sign, (uint64(a.high)<<1|a.low>>63)^sign
	for high != 0 {
		dst = append(dst, byte(low)|0x80)
		low, high = low>>7|high<<57, high>>7
	}
	return binary.AppendUvarint(dst, low)
}

// text prints a with scale digits after the point.
func (a int128) text(scale int) []byte {
	unscaled := big.NewInt(a.high)
	unscaled.Lsh(unscaled, 64).Add(unscaled, new(big.Int).SetUint64(a.low))
	unit := new(big.Int).Exp(big.NewInt(10), big.NewInt(int64(scale)), nil)
	return []byte(new(big.Rat).SetFrac(unscaled, unit).FloatString(scale))
}

// shortestBytes returns a in the fewest big-endian bytes that keep its sign.
func (a int128) shortestBytes() []byte {
	b := binary.BigEndian.AppendUint64(binary.BigEndian.AppendUint64(nil, uint64(a.high)), a.low)
	for len(b) > 1 && int8(b[0]) == int8(b[1])>>7 {
		b = b[1:]
	}
	return b
}
