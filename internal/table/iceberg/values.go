package iceberg

import (
	"encoding/base64"
	"fmt"
	"math"
	"math/big"
	"net/url"
	"reflect"
	"strconv"
	"strings"
	"time"

	"github.com/apache/arrow-go/v18/arrow/decimal128"
	"github.com/apache/iceberg-go"
	"github.com/google/uuid"

	"github.com/athenaload/athenaload/internal/columns/column"
	"github.com/athenaload/athenaload/internal/columns/scalar"
	"github.com/athenaload/athenaload/partition"
	"github.com/athenaload/athenaload/schema"
)

// tuple is a file's partition as iceberg-go takes it: values by partition field id.
type tuple = map[int]any

const (
	epochYear      = 1970
	secondsPerHour = 60 * 60
	secondsPerDay  = 24 * secondsPerHour
)

// tupleOf converts the values of the keys, which match the spec's active fields.
func tupleOf(fields []iceberg.PartitionField, keys []partition.Key, values []partition.Value) (tuple, error) {
	if len(values) != len(fields) {
		return nil, fmt.Errorf("a file has %d partition values, and the table %d partition keys", len(values), len(fields))
	}
	t := make(tuple, len(fields))
	for i, f := range fields {
		if values[i].Null {
			t[f.FieldID] = nil
			continue
		}
		var err error
		if t[f.FieldID], err = parseValue(keys[i], values[i].Text); err != nil {
			return nil, fmt.Errorf("partition value %s=%q: %w", keys[i].Name, values[i].Text, err)
		}
	}
	return t, nil
}

func parseValue(key partition.Key, text string) (any, error) {
	switch key.Transform {
	case partition.Year:
		t, err := time.Parse("2006", text)
		return int32(t.Year() - epochYear), err
	case partition.Month:
		t, err := time.Parse("2006-01", text)
		return int32((t.Year()-epochYear)*12 + int(t.Month()) - 1), err
	case partition.Day:
		return parsePrimitive(schema.Type{Kind: schema.Date}, text)
	case partition.Hour:
		t, err := time.Parse("2006-01-02-15", text)
		return int32(t.Unix() / secondsPerHour), err
	default:
		return parsePrimitive(key.Type, text)
	}
}

func parsePrimitive(t schema.Type, text string) (any, error) {
	if t.Variant == schema.UUID {
		return uuid.Parse(text)
	}
	if t.Variant == schema.TimeOfDay {
		at, err := time.Parse(time.DateTime, "1970-01-01 "+text)
		return iceberg.Time(at.UnixMicro()), err
	}
	switch t.Kind {
	case schema.Boolean:
		return strconv.ParseBool(text)
	case schema.Int:
		n, err := strconv.ParseInt(text, 10, 32)
		return int32(n), err
	case schema.BigInt:
		return strconv.ParseInt(text, 10, 64)
	case schema.Float:
		f, err := strconv.ParseFloat(text, 32)
		return float32(f), err
	case schema.Double:
		return strconv.ParseFloat(text, 64)
	case schema.Decimal:
		n, ok := new(big.Rat).SetString(text + "e" + strconv.Itoa(t.Scale))
		if !ok || !n.IsInt() || n.Num().BitLen() > 127 {
			return nil, fmt.Errorf("not a %s", t)
		}
		return iceberg.Decimal{Val: decimal128.FromBigInt(n.Num()), Scale: t.Scale}, nil
	case schema.Binary:
		return base64.StdEncoding.DecodeString(text)
	case schema.Date:
		at, err := time.Parse(time.DateOnly, text)
		return iceberg.Date(at.Unix() / secondsPerDay), err
	case schema.Timestamp:
		at, err := time.Parse(time.DateTime, text)
		return iceberg.Timestamp(at.UnixMicro()), err
	default:
		return text, nil
	}
}

// formatValue is the reverse of parseValue, and prints as a load's routing does.
func formatValue(key partition.Key, value any) (partition.Value, error) {
	var v column.Vector
	switch stored := value.(type) {
	case nil:
		return partition.Value{Null: true}, nil
	case string:
		v.Bytes = []byte(stored)
	case []byte:
		v.Bytes = stored
	case uuid.UUID:
		v.Bytes = stored[:]
	case bool:
		return partition.Value{Text: strconv.FormatBool(stored)}, nil
	case float32:
		v.Words = []int64{int64(math.Float64bits(float64(stored)))}
	case float64:
		v.Words = []int64{int64(math.Float64bits(stored))}
	case iceberg.Decimal:
		v.Words = []int64{int64(stored.Val.LowBits()), stored.Val.HighBits()}
	case iceberg.DecimalLiteral:
		return formatValue(key, iceberg.Decimal(stored))
	default:
		if number := reflect.ValueOf(value); number.CanInt() {
			v.Words = []int64{number.Int()}
		}
	}
	words := 1
	if key.Type.Kind == schema.Decimal {
		words = 2
	} else if !key.Transform.Temporal() && (key.Type.Textual() || key.Type.Kind == schema.Binary) {
		words = 0
	}
	if len(v.Words) != words || key.Type.Kind == schema.Binary && v.Bytes == nil && key.Type.Variant != "" {
		return partition.Value{}, fmt.Errorf("%v is no value of the key %q", value, key.Name)
	}
	v.Ends = []uint32{uint32(len(v.Bytes))}
	if !key.Transform.Temporal() {
		return partition.Value{Text: scalar.Format(key.Type, &v, 0)}, nil
	}
	n, epoch := int(v.Words[0]), time.Unix(0, 0).UTC()
	at, layout := time.Unix(v.Words[0]*secondsPerHour, 0), "2006-01-02-15"
	switch key.Transform {
	case partition.Year:
		at, layout = epoch.AddDate(n, 0, 0), "2006"
	case partition.Month:
		at, layout = epoch.AddDate(0, n, 0), "2006-01"
	case partition.Day:
		at, layout = epoch.AddDate(0, 0, n), time.DateOnly
	default:
	}
	return partition.Value{Text: scalar.FormatTime(at.UnixMicro(), layout)}, nil
}

// partitionID is equal for two files exactly if they are in the same partition
// of the same spec, whoever wrote them, and before or after a promotion.
type partitionID string

func identify(spec iceberg.PartitionSpec, t tuple) partitionID {
	id := strconv.AppendInt(nil, int64(spec.ID()), 10)
	for _, f := range spec.Fields() {
		switch value := t[f.FieldID].(type) {
		case nil:
			id = append(id, "/null"...)
		case string, []byte:
			id = fmt.Appendf(id, "/%q", value)
		case float32:
			id = fmt.Appendf(id, "/%v", float64(value))
		case iceberg.Decimal:
			id = fmt.Appendf(id, "/%d", value.Val.BigInt())
		case iceberg.DecimalLiteral:
			id = fmt.Appendf(id, "/%d", value.Val.BigInt())
		default:
			id = fmt.Appendf(id, "/%v", value)
		}
	}
	return partitionID(id)
}

// maxFolderBytes keeps a partition's folders within every store's limits.
const maxFolderBytes = 240

// folderOf names a partition's folders as Iceberg's own writers do. They are only
// for people to read, so a partition that needs long names gets none.
func folderOf(keys []partition.Key, values []partition.Value) string {
	var folder strings.Builder
	for i, value := range values {
		if value.Null {
			value.Text = "null"
		}
		folder.WriteString(url.QueryEscape(keys[i].Name) + "=" + url.QueryEscape(value.Text) + "/")
	}
	// Windows drops a name's final dot.
	if folder.Len() > maxFolderBytes || strings.Contains(folder.String(), "./") {
		return ""
	}
	return folder.String()
}
