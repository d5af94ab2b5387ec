package readback

import (
	"bytes"
	"errors"
	"io"
	"strings"
	"testing"
	"time"

	"github.com/athenaload/athenaload/internal/columns/column"
	"github.com/athenaload/athenaload/internal/columns/scalar"
	"github.com/athenaload/athenaload/internal/columns/shred"
	"github.com/athenaload/athenaload/internal/dev/columntest"
	"github.com/athenaload/athenaload/internal/read/jsontext"
	"github.com/athenaload/athenaload/internal/write/datafile"
	"github.com/athenaload/athenaload/internal/write/encode"
	"github.com/athenaload/athenaload/schema"
	"github.com/athenaload/athenaload/writers"
)

var formats = []writers.Format{writers.Parquet, writers.ORC}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func withOrigin(fields []schema.Field, origin schema.Origin) []schema.Field {
	for i := range fields {
		fields[i].Origin = origin
		withOrigin(fields[i].Type.Fields, origin)
	}
	return fields
}

func declared(text string) []schema.Field {
	return withOrigin(must(schema.Parse([]byte(text))), schema.Declared)
}

// batchOf loads records that must all be good.
func batchOf(fields []schema.Field, records ...string) *column.Batch {
	text, batch := strings.Join(records, "\n"), column.NewBatch(fields)
	var result shred.Result
	err := shred.New(shred.Options{Fields: fields, Tick: 1}).Shred(new(jsontext.Index).Text(jsontext.Line(nil, []byte(text))), len(text)+1, shred.NoLimit, batch, &result)
	if len(result.Rejects) > 0 {
		err = &result.Rejects[0]
	}
	return must(batch, err)
}

// encodeFile writes each batch as a group of one file.
func encodeFile(format writers.Format, compression writers.Compression, options datafile.Options, batches ...*column.Batch) []byte {
	var out bytes.Buffer
	encoder := must(encode.New(format, compression, options))
	file := encoder.NewFile(&out)
	for _, batch := range batches {
		must(0, file.Append(must(encoder.Encode([]*column.Batch{batch}, 1))))
	}
	must(file.Close())
	return out.Bytes()
}

func fileOf(format writers.Format, fields []schema.Field, records ...string) []byte {
	return encodeFile(format, writers.Snappy, datafile.Options{Fields: fields, Iceberg: true}, batchOf(fields, records...))
}

func open(data []byte, options Options) (*Reader, error) {
	return Open(bytes.NewReader(data), int64(len(data)), options)
}

// eachBatch reads to the end with one batch, as callers do.
func eachBatch(r *Reader, use func(*column.Batch)) error {
	batch := column.NewBatch(r.Fields())
	for {
		if err := r.Read(batch); errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
		use(batch)
	}
}

// readRows returns a file's rows as columntest prints them.
func readRows(data []byte, options Options) (rows []string, err error) {
	r, err := open(data, options)
	if err != nil {
		return nil, err
	}
	err = eachBatch(r, func(b *column.Batch) {
		rows = append(rows, columntest.Render(r.Fields(), []*column.Batch{b}, time.Microsecond)...)
	})
	return rows, err
}

// wantRows checks that a file holds what a load of the records would.
func wantRows(t *testing.T, data []byte, options Options, records ...string) {
	t.Helper()
	got, err := readRows(data, options)
	if err != nil {
		t.Fatal(err)
	}
	if diff := columntest.Diff(got, rendered(data, options, records)); diff != "" {
		t.Error(diff)
	}
}

// rendered shows the records as readRows shows the file's rows.
func rendered(data []byte, options Options, records []string) []string {
	fields := must(open(data, options)).Fields()
	return columntest.Render(fields, []*column.Batch{batchOf(fields, records...)}, time.Microsecond)
}

func wantRefusal(t *testing.T, data []byte, options Options, column, reason string) {
	t.Helper()
	_, err := readRows(data, options)
	if refusal, ok := errors.AsType[*ColumnError](err); !ok || refusal.Column != column || !strings.Contains(refusal.Reason, reason) {
		t.Errorf("got %v, want a refusal of %s with %q", err, column, reason)
	}
}

func jsonRows(fields []schema.Field, batch *column.Batch) string {
	root := column.Vector{Layout: column.Group, Children: batch.Columns}
	markAll(&root, 0, batch.Rows)
	var rows []string
	for row := range batch.Rows {
		rows = append(rows, string(scalar.AppendJSON(nil, schema.StructOf(fields...), &root, row)))
	}
	return strings.Join(rows, " ")
}
