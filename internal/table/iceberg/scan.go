package iceberg

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/parquet-go/parquet-go"
	"github.com/parquet-go/parquet-go/format"

	"github.com/athenaload/athenaload/schema"
)

const readBufferBytes = 512 << 10

// readKeys visits the key of each row that has one. The visitor may change it, and append to it.
func (k *keyIndex) readKeys(ctx context.Context, data *placedFile, visit func(key []byte, position uint64) error) error {
	return k.withParquet(ctx, data.url, func(file *parquet.File) error {
		if file.NumRows() != data.rows {
			return fmt.Errorf("it has %d rows, and the table's manifest says %d", file.NumRows(), data.rows)
		}
		columns := make([]*parquet.Column, len(k.columns))
		encoders := make([]keyEncoder, len(k.columns))
		for i, c := range k.columns {
			var err error
			columns[i], err = columnByID(file, c.ID)
			// A file from before a column was added has null there, and null equals no key.
			if err != nil || columns[i] == nil {
				return err
			}
			if encoders[i], err = encoderOf(c.Field, columns[i].Type()); err != nil {
				return err
			}
		}
		var key []byte
		return eachRow(ctx, file, columns, func(position uint64, row []parquet.Value) error {
			key = startKey(key)
			for i, value := range row {
				if value.IsNull() {
					return nil
				}
				key = encoders[i](key, value)
			}
			key = slices.Grow(key, placeBytes)
			return visit(key, position)
		})
	})
}

func (s *icebergSite) withParquet(ctx context.Context, url string, use func(*parquet.File) error) (err error) {
	defer func() {
		// The library panics on some files that it does not understand.
		if cause := recover(); cause != nil {
			err = fmt.Errorf("%v", cause)
		}
		if err != nil {
			err = fmt.Errorf("read %s: %w", url, err)
		}
	}()
	objects, key, err := s.storeOf(url)
	if err != nil {
		return err
	}
	reader, err := objects.Open(ctx, key)
	if err != nil {
		return err
	}
	defer func() { _ = reader.Close() }()
	file, err := parquet.OpenFile(reader, reader.Size(), parquet.SkipPageIndex(true), parquet.SkipBloomFilters(true),
		parquet.SkipMagicBytes(true), parquet.OptimisticRead(true), parquet.ReadBufferSize(readBufferBytes))
	if err != nil {
		return err
	}
	return use(file)
}

// columnByID returns nil if the file lacks that top-level column.
func columnByID(file *parquet.File, id int) (*parquet.Column, error) {
	numbered := false
	for _, c := range file.Root().Columns() {
		if c.ID() == id && c.Leaf() {
			return c, nil
		}
		numbered = numbered || c.ID() != 0
	}
	if !numbered {
		return nil, errors.New("it has no field ids, as files imported into a table do not; rewrite it with OPTIMIZE before an upsert")
	}
	return nil, nil
}

// keyEncoder appends a stored value to a key, as keyColumn.append does a loaded one.
type keyEncoder func(key []byte, value parquet.Value) []byte

func encoderOf(field schema.Field, stored parquet.Type) (keyEncoder, error) {
	kind := stored.Kind()
	integer := kind == parquet.Int32 || kind == parquet.Int64
	textual := kind == parquet.ByteArray || kind == parquet.FixedLenByteArray
	word := parquet.Value.Int64
	if kind == parquet.Int32 {
		word = func(v parquet.Value) int64 { return int64(v.Int32()) }
	}
	switch is := field.Type.Kind; {
	case is == schema.Decimal && integer:
		return func(key []byte, v parquet.Value) []byte { return appendWord(appendWord(key, word(v)>>63), word(v)) }, nil
	case is == schema.Decimal && textual:
		return appendDecimal, nil
	case (is == schema.String || is == schema.Binary) && textual:
		return func(key []byte, v parquet.Value) []byte { return appendText(key, v.ByteArray()) }, nil
	case is == schema.Boolean && kind == parquet.Boolean,
		(is == schema.Int || is == schema.BigInt || is == schema.Date) && integer,
		is == schema.Timestamp && inMicroseconds(stored):
		return func(key []byte, v parquet.Value) []byte { return appendWord(key, word(v)) }, nil
	}
	return nil, fmt.Errorf("it stores the %s column %q as %s, which Iceberg does not provide for", typeName(field.Type), field.Name, stored)
}

func inMicroseconds(stored parquet.Type) bool {
	if logical := stored.LogicalType(); logical != nil {
		if timestamp, ok := logical.Value.(*format.TimestampType); ok {
			_, micros := timestamp.Unit.Value.(*format.MicroSeconds)
			return micros
		}
	}
	return stored.Kind() == parquet.Int64
}

// appendDecimal widens a big-endian two's complement number to 16 bytes.
func appendDecimal(key []byte, value parquet.Value) []byte {
	digits := value.ByteArray()
	digits = digits[max(len(digits)-16, 0):]
	var sign byte
	if len(digits) > 0 && digits[0] >= 0x80 {
		sign = 0xff
	}
	for range 16 - len(digits) {
		key = append(key, sign)
	}
	return append(key, digits...)
}

// eachRow visits the rows of some top-level columns. Values are valid only during the visit.
func eachRow(ctx context.Context, file *parquet.File, columns []*parquet.Column, visit func(position uint64, row []parquet.Value) error) error {
	readers, row := make([]chunkReader, len(columns)), make([]parquet.Value, len(columns))
	defer func() {
		for i := range readers {
			readers[i].reset(nil)
		}
	}()
	var position uint64
	for _, group := range file.RowGroups() {
		if err := ctx.Err(); err != nil {
			return err
		}
		for i, c := range columns {
			readers[i].reset(group.ColumnChunks()[c.Index()].Pages())
		}
		for range group.NumRows() {
			for i := range readers {
				var err error
				if row[i], err = readers[i].next(); err != nil {
					return err
				}
			}
			if err := visit(position, row); err != nil {
				return err
			}
			position++
		}
	}
	return nil
}

// chunkReader reads a column chunk a value at a time, and holds one page of it.
type chunkReader struct {
	pages  parquet.Pages
	page   parquet.Page
	values parquet.ValueReader
	buffer [256]parquet.Value
	unread []parquet.Value
}

func (r *chunkReader) reset(pages parquet.Pages) {
	parquet.Release(r.page)
	if r.pages != nil {
		_ = r.pages.Close()
	}
	r.pages, r.page, r.values, r.unread = pages, nil, nil, nil
}

func (r *chunkReader) next() (value parquet.Value, err error) {
	for len(r.unread) == 0 {
		if r.values == nil {
			parquet.Release(r.page)
			if r.page, err = r.pages.ReadPage(); err != nil {
				return value, err
			}
			r.values = r.page.Values()
		}
		n, err := r.values.ReadValues(r.buffer[:])
		r.unread = r.buffer[:n]
		if errors.Is(err, io.EOF) {
			r.values = nil
		} else if err != nil {
			return value, err
		}
	}
	value, r.unread = r.unread[0], r.unread[1:]
	return value, nil
}
