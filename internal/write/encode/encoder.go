// Package encode turns column batches into data files, with the encoders below it.
package encode

import (
	"github.com/athenaload/athenaload/internal/fault"
	"github.com/athenaload/athenaload/internal/write/datafile"
	"github.com/athenaload/athenaload/internal/write/encode/codec"
	"github.com/athenaload/athenaload/internal/write/encode/orc"
	"github.com/athenaload/athenaload/internal/write/encode/parquet"
	"github.com/athenaload/athenaload/writers"
)

// New returns the encoder of one load's data files.
func New(format writers.Format, compression writers.Compression, options datafile.Options) (datafile.Encoder, error) {
	if format != writers.Parquet && format != writers.ORC {
		return nil, fault.Config("unknown --format %q: use %s or %s", format, writers.Parquet, writers.ORC)
	}
	if !format.Takes(compression) {
		return nil, fault.Config("--format %s does not take --compression %q: use one of %v",
			format, compression, format.Compressions())
	}
	c, err := codec.New(codec.Kind(compression))
	if err != nil {
		return nil, err
	}
	if format == writers.ORC {
		return orc.New(c, options)
	}
	return parquet.New(c, options)
}
