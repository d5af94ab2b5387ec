package orc

import (
	"github.com/scritchley/orc/proto"
	"google.golang.org/protobuf/encoding/protowire"
)

// Field numbers, each named for its message and then its field.
const (
	statsCount     = 1
	statsInteger   = 2
	statsDouble    = 3
	statsString    = 4
	statsBucket    = 5
	statsDecimal   = 6
	statsDate      = 7
	statsBinary    = 8
	statsTimestamp = 9
	statsHasNull   = 10

	// The messages for the statistics of each type share these.
	typedMinimum = 1
	typedMaximum = 2
	typedSum     = 3

	bucketCounts        = 1
	binarySum           = 1
	timestampMinimumUTC = 3
	timestampMaximumUTC = 4

	indexEntry      = 1
	entryPositions  = 1
	entryStatistics = 2

	stripeFooterStream   = 1
	stripeFooterEncoding = 2
	stripeFooterTimezone = 3

	streamKind             = 1
	streamColumn           = 2
	streamLength           = 3
	encodingKind           = 1
	encodingDictionarySize = 2

	metadataStripe    = 1
	stripeStatsColumn = 1
	footerStatistics  = 7
	footerCalendar    = 11
	typeAttribute     = 7
	attributeKey      = 1
	attributeValue    = 2
)

func (m message) statistics(field protowire.Number, n *node, s *statistics) message {
	m, start := m.open(field)
	m = m.unsigned(statsCount, uint64(s.count))
	if s.count > 0 && !n.Type.Nested() {
		m = m.typedStatistics(n, s)
	}
	return m.unsigned(statsHasNull, protowire.EncodeBool(s.hasNull)).close(start)
}

func (m message) typedStatistics(n *node, s *statistics) message {
	var start int
	switch n.kind {
	case proto.Type_BOOLEAN:
		m, start = m.open(statsBucket)
		counts, first := m.open(bucketCounts)
		m = counts.packed(uint64(s.sum)).close(first)
	case proto.Type_FLOAT, proto.Type_DOUBLE:
		low, high := s.floatBounds()
		m, start = m.open(statsDouble)
		m = m.double(typedMinimum, low).double(typedMaximum, high).double(typedSum, s.floatSum)
	case proto.Type_DECIMAL:
		m, start = m.open(statsDecimal)
		m = m.bytes(typedMinimum, s.decimalLow.text(n.Type.Scale)).bytes(typedMaximum, s.decimalHigh.text(n.Type.Scale))
	case proto.Type_STRING, proto.Type_VARCHAR, proto.Type_CHAR:
		// Shortened bounds go here too, not in ORC's newer fields for them:
		// older readers take a missing minimum to mean that every value is null.
		m, start = m.open(statsString)
		m = m.bytes(typedMinimum, s.textLow).bytes(typedMaximum, s.textHigh).signed(typedSum, s.sum)
	case proto.Type_BINARY:
		m, start = m.open(statsBinary)
		m = m.signed(binarySum, s.sum)
	case proto.Type_DATE:
		m, start = m.open(statsDate)
		m = m.signed(typedMinimum, s.low).signed(typedMaximum, s.high)
	case proto.Type_TIMESTAMP:
		low, high := s.millisBounds()
		m, start = m.open(statsTimestamp)
		m = m.signed(typedMinimum, low).signed(typedMaximum, high)
		m = m.signed(timestampMinimumUTC, low).signed(timestampMaximumUTC, high)
	default:
		m, start = m.open(statsInteger)
		m = m.signed(typedMinimum, s.low).signed(typedMaximum, s.high)
		if s.sumIsExact() {
			m = m.signed(typedSum, s.sum)
		}
	}
	return m.close(start)
}

// rowIndex describes the row groups of the column that w has just encoded.
func (m message) rowIndex(n *node, w *worker) message {
	for i := range w.stats {
		var entry, positions int
		m, entry = m.open(indexEntry)
		m, positions = m.open(entryPositions)
		// Readers take positions in this order. A stream that was not marked has none.
		for _, s := range [...]*stream{&w.present, &w.data, &w.second} {
			each := len(s.positions) / len(w.stats)
			for _, position := range s.positions[i*each : (i+1)*each] {
				m = m.packed(position)
			}
		}
		m = m.close(positions).statistics(entryStatistics, n, &w.stats[i]).close(entry)
	}
	return m
}

func (m message) stripeFooter(s *stripe) message {
	var start int
	for id, encoded := range s.streams() {
		m, start = m.open(stripeFooterStream)
		m = m.unsigned(streamKind, uint64(encoded.kind)).unsigned(streamColumn, uint64(id))
		m = m.unsigned(streamLength, uint64(encoded.size)).close(start)
	}
	for id := range s.columns {
		c := &s.columns[id]
		m, start = m.open(stripeFooterEncoding)
		m = m.unsigned(encodingKind, uint64(c.encoding))
		if c.encoding == proto.ColumnEncoding_DICTIONARY_V2 {
			m = m.unsigned(encodingDictionarySize, uint64(c.dictionarySize))
		}
		m = m.close(start)
	}
	return m.bytes(stripeFooterTimezone, []byte("UTC"))
}

func (m message) stripeStatistics(nodes []node, s *stripe) message {
	m, start := m.open(metadataStripe)
	for id := range nodes {
		m = m.statistics(stripeStatsColumn, &nodes[id], &s.columns[id].stats)
	}
	return m.close(start)
}
