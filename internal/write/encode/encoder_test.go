package encode

import (
	"bytes"
	"errors"
	"testing"

	"github.com/athenaload/athenaload/internal/dev/columntest"
	"github.com/athenaload/athenaload/internal/fault"
	"github.com/athenaload/athenaload/internal/write/datafile"
	"github.com/athenaload/athenaload/writers"
)

func TestNewWritesTheFormat(t *testing.T) {
	for format, magic := range map[writers.Format]string{writers.Parquet: "PAR1", writers.ORC: "ORC"} {
		for _, compression := range format.Compressions() {
			e, err := New(format, compression, datafile.Options{Fields: columntest.EveryType()})
			if err != nil {
				t.Fatalf("%s with %s: %v", format, compression, err)
			}
			var out bytes.Buffer
			if _, err := e.NewFile(&out).Close(); err != nil || !bytes.HasPrefix(out.Bytes(), []byte(magic)) {
				t.Errorf("%s with %s: the file begins %.4q, error %v", format, compression, out.Bytes(), err)
			}
		}
	}
}

func TestNewRefusesWrongChoices(t *testing.T) {
	for format, compression := range map[writers.Format]writers.Compression{writers.Parquet: writers.Zlib, writers.ORC: writers.Gzip, "avro": writers.Snappy} {
		if _, err := New(format, compression, datafile.Options{Fields: columntest.EveryType()}); !errors.Is(err, fault.ErrConfig) {
			t.Errorf("%s with %s: got %v, want a configuration error", format, compression, err)
		}
	}
}
