package hive

import (
	"time"

	"github.com/athenaload/athenaload/internal/table/target"
	"github.com/athenaload/athenaload/writers"
)

// Traits implements [target.Format].
func (format) Traits() target.Traits {
	return target.Traits{Precision: time.Millisecond, Compression: writers.None, Projects: true, ShardsPartitions: true, ReusesNames: true}
}
