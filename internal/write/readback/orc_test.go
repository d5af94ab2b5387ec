package readback

import (
	"bytes"
	"testing"

	"github.com/athenaload/athenaload/internal/write/datafile"
	"github.com/athenaload/athenaload/writers"
)

func TestTheWritersZoneAndCalendar(t *testing.T) {
	fields := declared("_col0 timestamp, _col1 date")
	data := encodeFile(writers.ORC, writers.None, datafile.Options{Fields: fields},
		batchOf(fields, `{"_col0":"2024-01-01 12:00:00","_col1":"1500-01-01"}`, `{"_col0":"2024-07-01 12:00:00"}`))
	options := Options{Format: writers.ORC, Fields: declared("t timestamp, d date")}
	// The seconds count from a midnight in winter, so the same count is an hour later on a summer's clock.
	wantRows(t, bytes.ReplaceAll(data, []byte("UTC"), []byte("CET")), options, `{"t":"2024-01-01 12:00:00","d":"1500-01-01"}`, `{"t":"2024-07-01 13:00:00"}`)
	wantRefusal(t, bytes.ReplaceAll(data, []byte("UTC"), []byte("XYZ")), options, "_col0", "time zone")

	const proleptic = 2
	data[bytes.LastIndex(data, []byte{footerCalendar << 3, proleptic})+1] = julianCalendar
	wantRefusal(t, data, options, "_col1", "Julian")
}
