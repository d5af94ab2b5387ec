package iceberg

import (
	"time"

	"github.com/athenaload/athenaload/internal/table/target"
	"github.com/athenaload/athenaload/writers"
)

// Traits implements [target.Format].
func (Format) Traits() target.Traits {
	return target.Traits{
		HiddenPartitions: true, FieldIDs: true, Precision: time.Microsecond, Compression: writers.Zstd, Promotes: true, RemovesRows: true,
	}
}
