package orc

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"testing"

	"github.com/scritchley/orc/proto"

	"github.com/athenaload/athenaload/internal/write/datafile"
	"github.com/athenaload/athenaload/internal/write/encode/codec"
	"github.com/athenaload/athenaload/schema"
)

// attribute returns a type's attribute as protocol buffers store it.
func attribute(key, value string) string {
	return fmt.Sprintf("\x3a%c\x0a%c%s\x12%c%s", 4+len(key)+len(value), len(key), key, len(value), value)
}

func TestIcebergVariants(t *testing.T) {
	for _, c := range []struct {
		held       schema.Type
		kind       proto.Type_Kind
		attributes string
	}{
		{schema.Type{Kind: schema.Timestamp, Variant: schema.TimestampTZ}, 18, ""},
		{schema.Type{Kind: schema.BigInt, Variant: schema.TimeOfDay}, proto.Type_LONG, attribute("iceberg.long-type", "TIME")},
		{schema.Type{Kind: schema.Binary, Variant: schema.UUID}, proto.Type_BINARY, attribute("iceberg.binary-type", "UUID")},
		{schema.Type{Kind: schema.Binary, Variant: schema.Fixed, Length: 16}, proto.Type_BINARY,
			attribute("iceberg.binary-type", "FIXED") + attribute("iceberg.length", "16")},
	} {
		fields := []schema.Field{{ID: 1, Name: "v", Type: c.held}}
		batches := textBatch(fields, 2, func(row int) string { return fmt.Sprintf("%016d", row) })
		var lower, upper []byte
		if c.held.Kind != schema.Binary {
			batches = wordBatch(fields, 1_000_001, 5)
			lower, upper = binary.LittleEndian.AppendUint64(nil, 5), binary.LittleEndian.AppendUint64(nil, 1_000_001)
		}
		var out bytes.Buffer
		stats := writeStripes(t, newEncoder(t, codec.None, datafile.Options{Fields: fields, Iceberg: true}), &out, 1, batches).Columns[0]
		if !bytes.Equal(stats.Lower, lower) || !bytes.Equal(stats.Upper, upper) {
			t.Errorf("%s has the bounds %v and %v", c.held.Variant, stats.Lower, stats.Upper)
		}
		got := parse(out.Bytes()).footer.Types[1]
		want := attribute("iceberg.id", "1") + attribute("iceberg.required", "false") + c.attributes
		if got.GetKind() != c.kind || string(got.XXX_unrecognized) != want {
			t.Errorf("%s is of kind %v with %q, want %v with %q", c.held.Variant, got.GetKind(), got.XXX_unrecognized, c.kind, want)
		}
	}
}
