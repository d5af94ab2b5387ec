//go:build engine

package readback

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/athenaload/athenaload/internal/dev/columntest"
	"github.com/athenaload/athenaload/internal/dev/rig"
	"github.com/athenaload/athenaload/writers"
)

const arrowColumns = `id bigint, b boolean, i8 int, u32 bigint, u64 decimal(20,0), skewed bigint, f double, d double, small decimal(9,2), medium decimal(18,4), wide decimal(38,10),
s string, word string, bin binary, day date, ms timestamp, us timestamp, ns timestamp, l array<array<int>>, m map<string,struct<x:bigint,y:string>>, nothing array<int>`

// writeVariations writes the same rows as JSON, and in each way that pyarrow has of storing them.
const writeVariations = `
import base64, datetime as dt, decimal, json, os, random, sys
import pyarrow as pa, pyarrow.orc as orc, pyarrow.parquet as pq
os.chdir(sys.argv[1])
decimal.getcontext().prec = 50
r = random.Random(1)
def maybe(v: object) -> object: return None if r.random() < 0.2 else v
def number(digits: int, scale: int) -> decimal.Decimal: return decimal.Decimal(r.randrange(1 - 10**digits, 10**digits)).scaleb(-scale)
def moment(step: int) -> dt.datetime: return dt.datetime(1970, 1, 1) + dt.timedelta(microseconds=r.randrange(-10**15, 4 * 10**15) // step * step)
def text() -> str: return "".join(r.choices("ab語 ", k=r.randrange(50)))
columns = {
    "id": (pa.int64(), lambda: r.randrange(-2**63, 2**63)), "B": (pa.bool_(), lambda: r.random() < 0.3), "i8": (pa.int8(), lambda: r.randrange(-128, 128)),
    "u32": (pa.uint32(), lambda: r.randrange(2**32)), "u64": (pa.uint64(), lambda: r.randrange(2**64)),
    "skewed": (pa.int64(), lambda: r.randrange(-20, 100) if r.random() < 0.98 else r.randrange(2**40)),
    "f": (pa.float32(), lambda: r.randrange(999) / 8), "d": (pa.float64(), r.random),
    "small": (pa.decimal128(9, 2), lambda: number(9, 2)), "medium": (pa.decimal128(18, 4), lambda: number(18, 4)), "wide": (pa.decimal128(38, 10), lambda: number(38, 10)),
    "s": (pa.string(), text), "word": (pa.string(), lambda: r.choice(["", "a", "bc"])), "bin": (pa.binary(), lambda: r.randbytes(r.randrange(1, 5))),
    "day": (pa.date32(), lambda: moment(1).date()), "ms": (pa.timestamp("ms"), lambda: moment(1000)), "us": (pa.timestamp("us"), lambda: moment(1)),
    "ns": (pa.timestamp("ns"), lambda: moment(1)),
    "l": (pa.list_(pa.list_(pa.int32())), lambda: [maybe([maybe(r.randrange(9)) for _ in range(r.randrange(3))]) for _ in range(r.randrange(3))]),
    "m": (pa.map_(pa.string(), pa.struct([("x", pa.int64()), ("y", pa.string())])),
          lambda: {str(k): maybe({"x": maybe(k), "y": maybe("y")}) for k in range(r.randrange(3))}),
}
rows = [{name: make() if name == "id" else maybe(make()) for name, (_, make) in columns.items()} for _ in range(3000)]
with open("rows", "w") as out:
    for row in rows: print(json.dumps(row, default=lambda v: base64.b64encode(v).decode() if isinstance(v, bytes) else str(v)), file=out)
table = pa.Table.from_pylist(rows, pa.schema([pa.field(name, t, nullable=name != "id") for name, (t, _) in columns.items()]))
integers = ["id", "i8", "u32", "u64", "day", "ms", "us", "ns"]
variations = {c: dict(compression=c) for c in ["none", "gzip", "brotli", "lz4", "zstd"]} | {
    "plain": dict(use_dictionary=False, use_compliant_nested_type=False, write_page_checksum=True),
    "fallback": dict(dictionary_pagesize_limit=500), "int96": dict(use_deprecated_int96_timestamps=True), "integers": dict(store_decimal_as_integer=True),
    "delta": dict(use_dictionary=False, column_encoding={c: "DELTA_BINARY_PACKED" for c in integers} | {
        "s": "DELTA_BYTE_ARRAY", "wide": "DELTA_BYTE_ARRAY", "word": "DELTA_LENGTH_BYTE_ARRAY", "B": "RLE"}),
    "split": dict(use_dictionary=False, column_encoding={c: "BYTE_STREAM_SPLIT" for c in integers + ["f", "d", "small", "wide"]}),
}
for name, options in variations.items():
    for version in ["1.0", "2.0"]:
        pq.write_table(table.append_column("nothing", pa.nulls(len(rows))), f"{name}{version}.parquet", data_page_version=version,
                       row_group_size=2000, data_page_size=900, write_batch_size=100, **options)
signed = table.set_column(3, "u32", table["u32"].cast(pa.int64())).set_column(4, "u64", table["u64"].cast(pa.decimal128(20, 0)))
for i, compression in enumerate(["uncompressed", "zlib", "snappy", "lz4", "zstd"]):
    for version in ["0.11", "0.12"]:
        orc.write_table(signed, f"{compression}{version}.orc", compression=compression, file_version=version, stripe_size=100_000, batch_size=500,
                        dictionary_key_size_threshold=i % 2, compression_strategy="compression" if i < 3 else "speed")
os.mkdir("finer")
finer = pa.table({"T": pa.array([1_700_000_000_000_000_001], pa.timestamp("ns"))})
pq.write_table(finer, "finer/nanos.parquet")
pq.write_table(finer, "finer/int96.parquet", use_deprecated_int96_timestamps=True)
orc.write_table(finer, "finer/nanos.orc")
`

func TestFilesOfPyarrow(t *testing.T) {
	folder := t.TempDir()
	rig.Python(t, writeVariations, folder)
	records := strings.TrimSpace(string(must(os.ReadFile(filepath.Join(folder, "rows")))))
	formatOf := func(path string) writers.Format { return writers.Format(filepath.Ext(path)[1:]) }
	paths, finer := must(filepath.Glob(filepath.Join(folder, "*.*"))), must(filepath.Glob(filepath.Join(folder, "finer", "*")))
	if len(paths) != 32 || len(finer) != 3 {
		t.Fatalf("pyarrow wrote %v and %v", paths, finer)
	}
	for _, path := range paths {
		t.Run(filepath.Base(path), func(t *testing.T) {
			wantRows(t, must(os.ReadFile(path)), Options{Format: formatOf(path), Fields: declared(arrowColumns)}, records)
		})
	}
	for _, path := range finer {
		wantRefusal(t, must(os.ReadFile(path)), Options{Format: formatOf(path), Fields: declared("t timestamp")}, "T", "20.000000001Z, which is finer")
	}
}

func TestFilesOfTrino(t *testing.T) {
	r := rig.New(t)
	const query = `SELECT n id, n % 3 = 0 b, CAST(n AS real) f, CAST(n * DECIMAL '-1.25' AS decimal(9,2)) small, CAST(n * DECIMAL '100000000000000000000.5' AS decimal(38,3)) wide,
		IF(n % 5 > 0, 'w' || CAST(n % 7 AS varchar)) s, DATE '1500-01-02' d, TIMESTAMP '1960-01-02 03:04:05.678' old, TIMESTAMP '1960-01-02 03:04:05.@' t,
		IF(n % 2 = 0, ARRAY[CAST(ROW(n, NULL) AS row(x bigint, y varchar)), NULL]) l, IF(n % 2 = 0, MAP(), MAP(ARRAY['k'], ARRAY[n])) m
		FROM UNNEST(sequence(1, 2000)) AS numbers(n)`
	for _, format := range formats {
		for catalog, fraction := range map[string]string{"hive": "001", "iceberg": "000001"} {
			name := catalog + "_" + string(format)
			t.Run(name, func(t *testing.T) {
				fields := declared("id bigint, b boolean, f float, small decimal(9,2), wide decimal(38,3), s string, d date, old timestamp, t timestamp, l array<struct<x:bigint,y:string>>, m map<string,bigint>")
				location, key := "external_location", "id"
				if catalog == "iceberg" {
					// Only its id can find a renamed column.
					location, key, fields[0].Name, fields[0].ID = "location", "renamed", "renamed", 1
				}
				r.Trino.Query(t, fmt.Sprintf("CREATE TABLE %s.%s.%s WITH (format = '%s', %s = '%s') AS %s",
					catalog, r.Database, name, strings.ToUpper(string(format)), location, strings.TrimSuffix(r.Location(name), "/"), strings.Replace(query, "@", fraction, 1)))
				var records []string
				for n := 1; n <= 2000; n++ {
					s, nested := "null", fmt.Sprintf(`"m":{"k":%d}`, n)
					if n%5 > 0 {
						s = fmt.Sprintf(`"w%d"`, n%7)
					}
					if n%2 == 0 {
						nested = fmt.Sprintf(`"l":[{"x":%d},null],"m":{}`, n)
					}
					records = append(records, fmt.Sprintf(`{%q:%d,"b":%t,"f":%[2]d,"small":%[4]g,"wide":%[2]d%[5]s.%d,"s":%s,"d":"1500-01-02","old":"1960-01-02 03:04:05.678","t":"1960-01-02 03:04:05.%s",%s}`,
						key, n, n%3 == 0, -1.25*float64(n), fmt.Sprintf("%020d", n/2), n%2*5, s, fraction, nested))
				}
				var files []string
				for _, key := range r.Keys(t, name+"/") {
					if !strings.Contains(key, "/metadata/") && !strings.HasSuffix(key, "/") {
						files = append(files, key)
					}
				}
				if len(files) != 1 {
					t.Fatalf("Trino wrote %v", files)
				}
				// Trino writes its pages in any order.
				data, options := r.Get(t, files[0]), Options{Format: format, Fields: fields}
				got, want := must(readRows(data, options)), rendered(data, options, records)
				slices.Sort(got)
				slices.Sort(want)
				if diff := columntest.Diff(got, want); diff != "" {
					t.Error(diff)
				}
			})
		}
	}
}
