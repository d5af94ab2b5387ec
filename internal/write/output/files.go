package output

import (
	"context"

	"github.com/athenaload/athenaload/internal/columns/column"
	"github.com/athenaload/athenaload/internal/table/target"
	"github.com/athenaload/athenaload/internal/write/datafile"
)

// encode returns the batches as one row group, or as several if one would not fit a file.
func (o *Output) encode(batches []*column.Batch, workers int) ([]datafile.Group, error) {
	if len(batches) == 0 {
		return nil, nil
	}
	group, err := o.Encoder.Encode(batches, workers)
	// A group with that little data is too large for its metadata, which its halves would each repeat.
	if err != nil || o.fits(0, group) || group.Size() < o.MaxFileSize/8 || (len(batches) == 1 && batches[0].Rows == 1) {
		return []datafile.Group{group}, err
	}
	if len(batches) == 1 {
		var taker column.Taker
		whole := batches[0]
		batches = []*column.Batch{column.NewBatch(o.Stored), column.NewBatch(o.Stored)}
		taker.TakeRange(batches[0], whole, 0, whole.Rows/2)
		taker.TakeRange(batches[1], whole, whole.Rows/2, whole.Rows)
	}
	first, err := o.encode(batches[:len(batches)/2], workers)
	if err != nil {
		return nil, err
	}
	second, err := o.encode(batches[len(batches)/2:], workers)
	return append(first, second...), err
}

// fits reports whether a file whose groups take size bytes has room for another.
func (o *Output) fits(size int64, group datafile.Group) bool {
	return o.Encoder.Overhead()+size+group.Size()+group.Metadata() <= o.MaxFileSize
}

// fileSeries writes one partition's files.
type fileSeries struct {
	output    *Output
	partition uint32
	sequence  int
	staged    target.File
	file      datafile.File
	// size is that of the open file's groups, with their metadata.
	size int64
}

func (s *fileSeries) write(groups []datafile.Group) error {
	o := s.output
	for _, group := range groups {
		err := context.Cause(o.ctx)
		if err == nil && !o.fits(s.size, group) {
			err = s.finish()
		}
		if err == nil && s.file == nil {
			if s.staged, err = o.Stage.Create(o.ctx, o.Partitions.All()[s.partition], s.sequence); err == nil {
				s.file = o.Encoder.NewFile(s.staged)
			}
		}
		if err != nil {
			return err
		}
		s.size += group.Size() + group.Metadata()
		if err := s.file.Append(group); err != nil {
			return err
		}
	}
	return nil
}

// grow gives the open file, if there is one, the Output's new fields.
func (s *fileSeries) grow() error {
	if s.file == nil {
		return nil
	}
	o := s.output
	added, err := s.file.Grow(o.Encoder)
	s.size += added
	if err == nil && o.Encoder.Overhead()+s.size > o.MaxFileSize {
		return datafile.ErrCannotGrow
	}
	return err
}

// finish ends the open file, if there is one.
func (s *fileSeries) finish() error {
	if s.file == nil {
		return nil
	}
	stats, err := s.file.Close()
	if err != nil {
		return err
	}
	s.output.files.Add(1)
	s.output.rows.Add(stats.Rows)
	s.output.bytes.Add(stats.Bytes)
	s.file, s.size = nil, 0
	s.sequence++
	return s.staged.Finish(stats)
}
