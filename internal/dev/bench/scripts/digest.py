"""digest.py FILE.ndjson | FOLDER [KEY]: prints the row count, and a count and checksum for each leaf column.

pyarrow does the reading. KEY is the folder's partition column. The order of rows does not matter,
but each value is tied to its row's id and its place in an array. Tools type the same value
differently, so times, numbers and UUIDs are first brought to one form; nulls are left out.
"""

import collections
import json
import os
import pathlib
import re
import sys

import numpy as np
import polars as pl
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.dataset
import pyarrow.json


def canonical(values):
    if isinstance(values.type, pa.UuidType):
        values = values.storage
    if pa.types.is_fixed_size_binary(values.type):
        return pl.Series(values).bin.encode("hex")
    series = pl.Series(values)
    if series.dtype == pl.String:
        if re.fullmatch(r"[0-9a-f]{8}-[0-9a-f-]{27}", series[0]):
            return series.str.replace_all("-", "")
        if not re.match(r"\d{4}-\d\d-\d\d", series[0]):
            return series
        series = pl.Series(values.cast(pa.timestamp("ms", "UTC" if series[0].endswith("Z") else None)))
    if series.dtype.is_temporal():
        return series.dt.epoch("ms")
    return series.cast(pl.Float64) + 0.0  # the sum turns -0.0 into 0.0


def hashes(series):
    return series.hash().to_numpy()


def add_column(columns, path, values, owners):
    """owners has a hash for each value, which says where in the table the value is."""
    if values.null_count == len(values):
        return
    if values.null_count:
        owners = owners[values.is_valid().to_numpy(zero_copy_only=False)]
        values = values.drop_null()
    if pa.types.is_struct(values.type):
        for field, child in zip(values.type, values.flatten()):
            add_column(columns, f"{path}.{field.name}", child, owners)
    elif pa.types.is_list(values.type) or pa.types.is_large_list(values.type):
        lengths = pc.list_value_length(values).to_numpy()
        places = np.arange(lengths.sum()) - np.repeat(lengths.cumsum() - lengths, lengths)
        owners = hashes(pl.Series(np.repeat(owners, lengths) + places.astype(np.uint64)))
        add_column(columns, path + "[]", values.flatten(), owners)
    else:
        column = columns[path]
        column["Count"] += len(values)
        column["Sum"] = (column["Sum"] + int((hashes(canonical(values)) * (owners | 1)).sum())) % 2**64


def input_tables(path):
    def parse(text):
        return pyarrow.json.read_json(pa.BufferReader(text), pyarrow.json.ReadOptions(block_size=len(text)))

    with open(path, "rb") as file:
        while chunk := file.read(32 << 20) + file.readline():
            # The last record is read alone, since it may change a column's type.
            last = chunk.rfind(b"\n", 0, -1) + 1 if file.tell() == os.path.getsize(path) else 0
            yield from (parse(part) for part in (chunk[:last], chunk[last:]) if part)


def output_tables(folder, key=""):
    files = sorted(str(f) for f in pathlib.Path(folder).rglob("*") if f.suffix in (".parquet", ".orc"))
    kind = pathlib.Path(files[0]).suffix[1:]
    dataset = pyarrow.dataset.dataset(files, format=kind)
    if key and key not in dataset.schema.names:
        dataset = pyarrow.dataset.dataset(files, format=kind, partitioning="hive", partition_base_dir=folder)
    batches, rows = [], 0
    for batch in dataset.to_batches(batch_size=20_000):
        batches.append(batch)
        rows += len(batch)
        if rows >= 20_000:
            yield pa.Table.from_batches(batches)
            batches, rows = [], 0
    if rows:
        yield pa.Table.from_batches(batches)


def main():
    tables = output_tables(*sys.argv[1:]) if os.path.isdir(sys.argv[1]) else input_tables(sys.argv[1])
    rows, columns = 0, collections.defaultdict(lambda: {"Count": 0, "Sum": 0})
    for table in tables:
        rows += len(table)
        ids = table["id"].combine_chunks().cast(pa.string())
        owners = hashes(pl.Series(ids))
        for name in table.column_names:
            add_column(columns, name, ids if name == "id" else table[name].combine_chunks(), owners)
    print(json.dumps({"Rows": rows, "Columns": columns}))


main()
