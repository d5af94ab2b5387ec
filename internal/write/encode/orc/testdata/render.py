"""Writes FILE.rows for each ORC FILE: its rows as pyarrow reads them, in the form of columntest.Render."""

import math
import struct
import sys
from collections.abc import Iterable

import pyarrow as pa
import pyarrow.orc


def join(brackets: str, parts: Iterable[str]) -> str:
    return brackets[0] + ",".join(parts) + brackets[1]


def render(array: pa.Array) -> list[str]:
    kind = array.type
    if pa.types.is_struct(kind):
        texts = [join("{}", parts) for parts in zip(*(render(array.field(i)) for i in range(kind.num_fields)))]
    elif pa.types.is_map(kind) or pa.types.is_list(kind):
        elements, ends = render(array.values), array.offsets.to_pylist()
        texts = [join("[]", elements[start:end]) for start, end in zip(ends, ends[1:])]
    elif pa.types.is_timestamp(kind):
        texts = [str((nanos or 0) // 1000) for nanos in array.cast(pa.int64()).to_pylist()]
    elif pa.types.is_date(kind):
        texts = [str(days) for days in array.cast(pa.int32()).to_pylist()]
    else:
        texts = [value is not None and leaf(value, kind) for value in array.to_pylist()]
    return [text if valid else "null" for text, valid in zip(texts, array.is_valid().to_pylist())]


def leaf(value: object, kind: pa.DataType) -> str:
    if isinstance(value, float):
        return "NaN" if math.isnan(value) else struct.pack(">d", value).hex()
    if pa.types.is_decimal(kind):
        return str(int(f"{value:.{kind.scale}f}".replace(".", "")))
    if isinstance(value, str):
        value = value.encode()
    if isinstance(value, bytes):
        return "x" + value.rstrip(b" ").hex()  # char is padded, and the tests' text has no spaces
    return str(value).lower()


for path in sys.argv[1:]:
    file = pyarrow.orc.ORCFile(path)
    # Last first, so that each read has to seek.
    stripes = [render(file.read_stripe(i).to_struct_array()) for i in reversed(range(file.nstripes))]
    assert file.nrows == len(file.read())
    with open(path + ".rows", "w") as out:
        out.writelines(row + "\n" for stripe in reversed(stripes) for row in stripe)
