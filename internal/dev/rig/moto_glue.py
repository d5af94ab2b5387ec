"""Runs moto, with the repairs to its Glue that Trino and optimistic locking need."""

import threading

from moto.core.exceptions import JsonRESTError
from moto.core.responses import ActionResult
from moto.glue import models, utils
from moto.glue.responses import GlueResponse
from moto.server import main


def get_partitions(self):  # accept an empty Expression, honour Segment
    p = self.parameters
    with lock:  # the expression parser is shared
        found = self.glue_backend.get_partitions(p["DatabaseName"], p["TableName"], p.get("Expression") or None)
    segment = p.get("Segment") or {"SegmentNumber": 0, "TotalSegments": 1}
    found = found[segment["SegmentNumber"] :: segment["TotalSegments"]]
    return ActionResult({"Partitions": [x.as_dict() for x in found]})


def batch_get_partition(self):  # Trino needs UnprocessedKeys
    p = self.parameters
    found = self.glue_backend.batch_get_partition(p["DatabaseName"], p["TableName"], p["PartitionsToGet"])
    return ActionResult({"Partitions": found, "UnprocessedKeys": []})


def update_table(self, update=GlueResponse.update_table):  # honour VersionId
    p = self.parameters
    with lock:
        table = self.glue_backend.get_table(p["DatabaseName"], p["TableInput"]["Name"])
        if p.get("VersionId") not in (None, table.as_dict()["VersionId"]):
            raise JsonRESTError("ConcurrentModificationException", "Update table failed due to concurrent modifications.")
        return update(self)


def no_statistics(self):
    return ActionResult({"ColumnStatisticsList": [], "Errors": []})


def with_defaults(as_dict):  # Trino needs these fields even when the writer left them out
    def fill(*args, **kwargs):
        item = as_dict(*args, **kwargs)
        if "StorageDescriptor" in item:
            item["StorageDescriptor"] = {"NumberOfBuckets": 0, "Compressed": False, **item["StorageDescriptor"]}
        return item

    return fill


lock = threading.Lock()
models.FakeTable.as_dict = with_defaults(models.FakeTable.as_dict)
models.FakePartition.as_dict = with_defaults(models.FakePartition.as_dict)
GlueResponse.get_partitions = get_partitions
GlueResponse.batch_get_partition = batch_get_partition
GlueResponse.update_table = update_table
for verb in ("get", "update", "delete"):
    for what in ("table", "partition"):
        setattr(GlueResponse, f"{verb}_column_statistics_for_{what}", no_statistics)
utils._cast = lambda kind, value, cast=utils._cast: cast(kind.split("(")[0], value)  # varchar(n), decimal(p,s)
main()
