"""peer.py polars|pyarrow JOB, or peer.py duckdb SETUP STATEMENT: converts NDJSON to snappy files.

JOB is a JSON object; see the type job in peers.go. Prints the cost of the conversion alone.
Each peer infers from its default sample unless the job needs every record read.
"""

import json
import os
import resource
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from glob import glob
from typing import BinaryIO


def pattern(path: str) -> str:
    """Returns a path that names the files of a folder, and any other as it is."""
    return f"{path}/*.json.gz" if os.path.isdir(path) else path


def opened(path: str) -> str | BinaryIO:
    """Opens a pipe, for the peers that would seek in it if given its path."""
    return pattern(path) if os.path.isfile(path) or os.path.isdir(path) else open(path, "rb")


def load_duckdb(setup: str, statement: str):
    import duckdb

    db = duckdb.connect()
    db.execute(setup)
    return duckdb.__version__, lambda: db.execute(statement)


def load_polars(job: dict):
    import polars

    def convert():
        sample = {"infer_schema_length": None} if job["InferAll"] else {}
        target = "out/data.parquet"
        if job["PartitionBy"]:
            target = polars.PartitionBy("out", key=job["PartitionBy"], include_key=False)
        rows = polars.scan_ndjson(opened(job["Input"]), **sample)
        if job["SortBy"]:
            rows = rows.sort(job["SortBy"])
        rows.sink_parquet(target, compression="snappy", mkdir=True)

    return polars.__version__, convert


def load_pyarrow(job: dict):
    import pyarrow.dataset
    import pyarrow.json
    import pyarrow.orc
    import pyarrow.parquet

    def convert():
        # It always infers from every record.
        if os.path.isdir(job["Input"]):
            with ThreadPoolExecutor(os.cpu_count()) as threads:
                tables = threads.map(pyarrow.json.read_json, sorted(glob(pattern(job["Input"]))))
            table = pyarrow.concat_tables(tables, promote_options="permissive")
        else:
            table = pyarrow.json.read_json(opened(job["Input"]))
        if job["SortBy"]:
            table = table.sort_by(job["SortBy"])
        if job["Format"] == "orc":
            pyarrow.orc.write_table(table, "out/data.orc", compression="snappy")
        elif job["PartitionBy"]:
            # Sorted, or each partition would get a tiny row group for every block of the input.
            table = table.sort_by(job["PartitionBy"])
            pyarrow.dataset.write_dataset(
                table, "out", format="parquet", partitioning=[job["PartitionBy"]], partitioning_flavor="hive", max_partitions=100_000
            )
        else:
            pyarrow.parquet.write_table(table, "out/data.parquet", compression="snappy")

    return pyarrow.__version__, convert


def main():
    peer, *arguments = sys.argv[1:]
    if peer == "duckdb":
        version, convert = load_duckdb(*arguments)
    else:
        version, convert = {"polars": load_polars, "pyarrow": load_pyarrow}[peer](json.loads(arguments[0]))
    os.mkdir("out")
    with open("/proc/self/statm") as statm:
        idle = int(statm.read().split()[1]) * resource.getpagesize()
    wall, cpu = time.perf_counter(), time.process_time()
    convert()
    wall, cpu = time.perf_counter() - wall, time.process_time() - cpu
    print(json.dumps({"Version": version, "Wall": wall, "CPU": cpu, "IdleBytes": idle}))


main()
