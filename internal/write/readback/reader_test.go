package readback

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"runtime"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/athenaload/athenaload/internal/columns/column"
	"github.com/athenaload/athenaload/internal/columns/scalar"
	"github.com/athenaload/athenaload/internal/dev/columntest"
	"github.com/athenaload/athenaload/internal/write/datafile"
	"github.com/athenaload/athenaload/schema"
	"github.com/athenaload/athenaload/writers"
)

// settleTimes gives timestamps the table's precision, and moves them out of the last second of 1969, which ORC cannot hold.
func settleTimes(fields []schema.Field, vectors []column.Vector, tick int64) {
	for i, f := range fields {
		settleTimes(f.Type.Fields, vectors[i].Children, tick)
		for j, micros := range vectors[i].Words {
			if f.Type.Kind != schema.Timestamp {
				break
			}
			if micros < 0 && micros > -scalar.Second {
				micros = 0
			}
			vectors[i].Words[j] = scalar.FloorDiv(micros, tick) * tick
		}
	}
}

func TestOurFilesReadBackAsWritten(t *testing.T) {
	for seed := range 80 {
		r, format := columntest.Rand(seed), formats[seed%2]
		fields, sizes := columntest.Fields(r, 3), []int{1 + r.IntN(300), 1, 1 + r.IntN(2000)}
		switch {
		case seed < 20:
			fields, sizes = columntest.EveryType(), []int{100, 30}
		case seed%30 < 2:
			sizes = []int{21000, 100}
		}
		options, tick := datafile.Options{Fields: fields, Iceberg: seed/2%2 == 0}, int64(scalar.Millisecond)
		if options.Iceberg {
			columntest.ForIceberg(r, fields)
			tick = 1
		}
		batches := columntest.Batches(r, fields, sizes...)
		for _, b := range batches {
			settleTimes(fields, b.Columns, tick)
		}
		compression := format.Compressions()[seed/4%len(format.Compressions())]
		data := encodeFile(format, compression, options, batches...)
		all := columntest.Render(fields, batches, time.Microsecond)
		read := Options{Format: format, Fields: fields, Tick: tick}
		var want []string
		for i, row := range all {
			if seed%3 == 0 && (r.IntN(5) == 0 || i < 9000 && len(all) > 9000) {
				read.Deleted = append(read.Deleted, int64(i))
			} else {
				want = append(want, row)
			}
		}
		got, err := readRows(data, read)
		if diff := columntest.Diff(got, want); err != nil || diff != "" {
			t.Fatalf("seed %d, %s, %s: %v %s", seed, format, compression, err, diff)
		}
		reader := must(open(data, read))
		if reader.Rows() != int64(len(all)) || reader.Extra() != nil || schema.Format(reader.Stored()) != schema.Format(fields) {
			t.Fatalf("seed %d: %d rows, extra %v, stored %s", seed, reader.Rows(), reader.Extra(), schema.Format(reader.Stored()))
		}
	}
}

func TestVariants(t *testing.T) {
	fields := declared("a timestamp, b bigint, c binary, d binary")
	for i, variant := range []schema.Variant{schema.TimestampTZ, schema.TimeOfDay, schema.UUID, schema.Fixed} {
		fields[i].Type.Variant, fields[i].ID = variant, i+1
	}
	fields[3].Type.Length = 3
	records := []string{`{"a":"2024-01-02T03:04:05.000006Z","b":"23:59:59.999999","c":"f79c3e09-677c-4bbd-a479-3f349cb785e7","d":"AAEC"}`, `{}`}
	for _, format := range formats {
		data, options := fileOf(format, fields, records...), Options{Format: format, Fields: fields}
		wantRows(t, data, options, records...)
		for i, f := range must(open(data, options)).Stored() {
			if !sameLeaf(f.Type, fields[i].Type) {
				t.Errorf("%s stores %#v as %#v", format, fields[i].Type, f.Type)
			}
		}
	}
}

func TestMatching(t *testing.T) {
	for _, format := range formats {
		old := declared("a int, s struct<x:int,y:string>, gone string")
		old[0].Name = "A"
		data := fileOf(format, old, `{"A":1,"s":{"x":2,"y":"b"},"gone":"g"}`, `{"s":{}}`, `{}`)
		options := Options{Format: format, Fields: declared("s struct<z:int,y:string>, added date, a bigint")}
		wantRows(t, data, options, `{"a":1,"s":{"y":"b"}}`, `{"s":{}}`, `{}`)
		r := must(open(data, options))
		if stored := schema.StructOf(r.Stored()...).String(); stored != "struct<s:struct<y:string>,a:int>" || !slices.Equal(r.Extra(), []string{"gone", "s.x"}) {
			t.Errorf("%s: stored %s, extra %v", format, stored, r.Extra())
		}
		options.Only = []string{"a"}
		wantRows(t, data, options, `{"a":1}`, `{}`, `{}`)
		options.Only = []string{"added"}
		wantRows(t, data, options, `{}`, `{}`, `{}`)
		wantRows(t, data, Options{Format: format, Fields: declared("s struct<other:int>")}, `{"s":{}}`, `{"s":{}}`, `{}`)

		options = Options{Format: format, Fields: declared("day date, n int, none string, t struct<x:int>"), ByPosition: true,
			Constants: map[string]*string{"day": new("2024-02-29"), "none": nil}, Deleted: []int64{1, 1}}
		wantRows(t, data, options, `{"day":"2024-02-29","n":1,"t":{"x":2}}`, `{"day":"2024-02-29"}`)
		r = must(open(data, options))
		if err := r.Read(column.NewBatch(r.Fields())); err != nil || r.Position(1) != 2 {
			t.Errorf("%s: %v, position %d", format, err, r.Position(1))
		}
		options.Constants["day"] = new("soon")
		if _, err := open(data, options); err == nil || !strings.Contains(err.Error(), `day: "soon" does not fit date`) {
			t.Errorf("a bad constant: %v", err)
		}

		// With ids, a name means nothing: a was renamed to b, and a new a was added.
		table := declared("a int, b int")
		table[0].ID, table[1].ID = 2, 1
		numbered := declared("a int")
		wantRows(t, fileOf(format, numbered, `{"a":5}`), Options{Format: format, Fields: table}, `{"a":5}`)
		numbered[0].ID = 1
		wantRows(t, fileOf(format, numbered, `{"a":5}`), Options{Format: format, Fields: table}, `{"b":5}`)
	}
}

func TestValuesAreKeptOrRefused(t *testing.T) {
	for _, c := range []struct{ stored, table, value, column, refusal string }{
		{"tinyint", "bigint", "-7", "", ""},
		{"bigint", "smallint", "-32768", "", ""},
		{"bigint", "smallint", "32768", "c", "holds 32768"},
		{"float", "double", "1.5", "", ""},
		{"double", "float", "0.1", "c", "holds 0.1"},
		{"bigint", "double", "9007199254740992", "", ""},
		{"bigint", "double", "9007199254740993", "c", "9007199254740993"},
		{"int", "decimal(12,2)", "-5", "", ""},
		{"decimal(9,2)", "decimal(38,20)", "-1.25", "", ""},
		{"decimal(9,2)", "decimal(9,1)", "-1.25", "c", "-1.25"},
		{"decimal(9,2)", "decimal(3,2)", "-10", "c", "-10.00"},
		{"decimal(9,2)", "int", "-10", "", ""},
		{"date", "timestamp", `"1960-01-02"`, "", ""},
		{"timestamp", "timestamp", `"2024-01-02 03:04:05.000006"`, "c", "finer"},
		{"string", "varchar(2)", `"éé"`, "", ""},
		{"string", "varchar(2)", `"abc"`, "c", "3 characters"},
		{"char(4)", "string", `"ab"`, "", ""},
		{"string", "bigint", `"1"`, "c", "is string"},
		{"string", "struct<a:array<int>>", "null", "", ""},
		{"array<string>", "array<struct<a:int>>", "[null]", "", ""},
		{"array<string>", "array<struct<a:int>>", `["x"]`, "c[]", "is string"},
		{"array<string>", "map<string,int>", `[]`, "c", "is array<string>"},
	} {
		for _, format := range formats {
			t.Run(fmt.Sprint(format, c), func(t *testing.T) {
				records := []string{`{}`, `{"c":` + c.value + `}`}
				data := fileOf(format, declared("c "+c.stored), records...)
				options := Options{Format: format, Fields: declared("c " + c.table), Tick: scalar.Millisecond}
				if c.refusal == "" {
					wantRows(t, data, options, records...)
				} else {
					wantRefusal(t, data, options, c.column, c.refusal)
				}
			})
		}
	}
	required := declared("c int")
	required[0].Required = true
	wantRefusal(t, fileOf(writers.Parquet, declared("c int"), `{}`), Options{Format: writers.Parquet, Fields: required}, "c", "has a null")
}

func TestDamageIsNeverAShortRead(t *testing.T) {
	r, fields := columntest.Rand(1), declared("a bigint, s string, l array<struct<d:decimal(20,2),t:timestamp>>, m map<string,boolean>")
	batches := columntest.Batches(r, fields, 60, 60)
	for _, format := range formats {
		for _, compression := range format.Compressions() {
			whole := encodeFile(format, compression, datafile.Options{Fields: fields, Iceberg: true}, batches...)
			options, refused := Options{Format: format, Fields: fields}, 0
			for range 300 {
				data := bytes.Clone(whole)
				data[r.IntN(len(data))] ^= byte(1 + r.IntN(255))
				if rows, err := readRows(data, options); err != nil {
					refused++
				} else if len(rows) != 120 {
					t.Fatalf("%s, %s: read %d rows of 120", format, compression, len(rows))
				}
			}
			if refused == 0 {
				t.Errorf("%s, %s: no damage was noticed", format, compression)
			}
			for size := 0; size < len(whole); size += 1 + size/20 {
				if _, err := readRows(whole[:size], options); !errors.Is(err, ErrDamaged) {
					t.Fatalf("%s cut to %d bytes: %v", format, size, err)
				}
			}
			if _, err := Open(bytes.NewReader(whole[:100]), int64(len(whole)), options); !errors.Is(err, ErrDamaged) || errors.Is(err, io.EOF) {
				t.Errorf("a file shorter than its size: %v", err)
			}
		}
	}
}

type countedFile struct {
	io.ReaderAt
	reads, failAt int
	failure       error
}

func (f *countedFile) ReadAt(p []byte, offset int64) (int, error) {
	if f.reads++; f.reads == f.failAt {
		return 0, f.failure
	}
	return f.ReaderAt.ReadAt(p, offset)
}

func liveBytes() int64 {
	var stats runtime.MemStats
	runtime.GC()
	runtime.ReadMemStats(&stats)
	return int64(stats.HeapAlloc)
}

func TestALargeGroupIsReadInFewRequestsAndLittleMemory(t *testing.T) {
	const rows = 60_000
	fields := declared("id bigint, text string")
	textOf := func(row int) []byte { return bytes.Repeat(fmt.Appendf(nil, "%010d", row), 100) }
	batch := column.NewBatch(fields)
	for ; batch.Rows < rows; batch.Rows++ {
		batch.Columns[0].Words = append(batch.Columns[0].Words, int64(batch.Rows))
		appendText(&batch.Columns[1], textOf(batch.Rows))
		batch.Columns[0].Mark(batch.Rows)
		batch.Columns[1].Mark(batch.Rows)
	}
	for _, format := range formats {
		data, options := encodeFile(format, writers.None, datafile.Options{Fields: fields}, batch), Options{Format: format, Fields: fields}
		file, before, row := &countedFile{ReaderAt: bytes.NewReader(data)}, liveBytes(), 0
		err := eachBatch(must(Open(file, int64(len(data)), options)), func(b *column.Batch) {
			if row <= rows/2 && row+b.Rows > rows/2 && liveBytes()-before > 32<<20 {
				t.Errorf("%s: holds %d bytes", format, liveBytes()-before)
			}
			for i := range b.Rows {
				if b.Columns[0].Words[i] != int64(row) || !bytes.Equal(b.Columns[1].Text(i), textOf(row)) {
					t.Fatalf("%s: row %d is wrong", format, row)
				}
				row++
			}
		})
		if err != nil || row != rows || file.reads > 8 {
			t.Errorf("%s: %v, %d rows, %d requests", format, err, row, file.reads)
		}
		file.reads, file.failAt, file.failure = 0, file.reads, fmt.Errorf("the connection dropped: %w", io.EOF)
		err = eachBatch(must(Open(file, int64(len(data)), options)), func(*column.Batch) {})
		if err == nil || !strings.Contains(err.Error(), "dropped") || errors.Is(err, ErrDamaged) {
			t.Errorf("%s: a failed request gave %v", format, err)
		}
	}
	runtime.KeepAlive(batch)
}

func TestLongValuesInADictionaryMakeSmallBatches(t *testing.T) {
	fields := declared("l array<string>")
	records := append(slices.Repeat([]string{`{"l":["a"]}`}, 3000), slices.Repeat([]string{`{"l":["` + strings.Repeat("x", 10_000) + `"]}`}, 1000)...)
	for _, format := range formats {
		data := fileOf(format, fields, records...)
		file, size := &countedFile{ReaderAt: bytes.NewReader(data)}, 0
		err := eachBatch(must(Open(file, int64(len(data)), Options{Format: format, Fields: fields})), func(b *column.Batch) {
			if used, _ := b.Memory(); used > 4<<20 {
				t.Errorf("%s: a batch of %d bytes", format, used)
			}
			size += len(b.Columns[0].Children[0].Bytes)
		})
		if err != nil || size != 10_003_000 || file.reads != 1 {
			t.Errorf("%s: %v, %d bytes, %d requests", format, err, size, file.reads)
		}
	}
}
