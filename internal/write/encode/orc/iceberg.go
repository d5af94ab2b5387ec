package orc

import (
	"encoding/binary"
	"math"

	"github.com/scritchley/orc/proto"

	"github.com/athenaload/athenaload/internal/write/datafile"
)

// icebergBoundBytes is the longest text kept as a bound in a manifest.
const icebergBoundBytes = 64

// icebergStats describes the leaves outside arrays and maps.
func icebergStats(nodes []node, stats []statistics) []datafile.ColumnStats {
	var columns []datafile.ColumnStats
	rows := stats[0].count
	for id := range nodes {
		n, s := &nodes[id], &stats[id]
		if n.repeated || n.Type.Nested() {
			continue
		}
		// To Iceberg, a field of a null struct is null too.
		c := datafile.ColumnStats{ID: n.ID, Nulls: rows - s.count, NaNs: s.nans}
		if s.count > s.nans {
			c.Lower, c.Upper = s.icebergBounds(n.kind)
		}
		columns = append(columns, c)
	}
	return columns
}

func (s *statistics) icebergBounds(kind proto.Type_Kind) (lower, upper []byte) {
	four := func(v uint32) []byte { return binary.LittleEndian.AppendUint32(nil, v) }
	eight := func(v uint64) []byte { return binary.LittleEndian.AppendUint64(nil, v) }
	switch kind {
	case proto.Type_BOOLEAN:
		return []byte{byte(s.low)}, []byte{byte(s.high)}
	case proto.Type_BYTE, proto.Type_SHORT, proto.Type_INT, proto.Type_DATE:
		return four(uint32(s.low)), four(uint32(s.high))
	case proto.Type_LONG, proto.Type_TIMESTAMP:
		return eight(uint64(s.low)), eight(uint64(s.high))
	case proto.Type_FLOAT:
		low, high := s.floatBounds()
		return four(math.Float32bits(float32(low))), four(math.Float32bits(float32(high)))
	case proto.Type_DOUBLE:
		low, high := s.floatBounds()
		return eight(math.Float64bits(low)), eight(math.Float64bits(high))
	case proto.Type_DECIMAL:
		return s.decimalLow.shortestBytes(), s.decimalHigh.shortestBytes()
	case proto.Type_STRING, proto.Type_VARCHAR, proto.Type_CHAR:
		// Not nil even when empty, since nil means unknown.
		return append([]byte{}, lowerBound(s.textLow, icebergBoundBytes)...), appendUpperBound([]byte{}, s.textHigh, icebergBoundBytes)
	default:
		// ORC keeps no bounds for binary.
		return nil, nil
	}
}
