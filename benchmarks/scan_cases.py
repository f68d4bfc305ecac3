"""`scan`, packed strings, and Ray Data."""

import json
import os
import statistics
import subprocess
import sys
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path

import dataops_records
import tensorflow_dataops as dataops
from benchmarks import stock
from benchmarks.measure import CORES, Case, Contest, Result, Run, Unavailable, consume, race
from benchmarks.workloads import CLICKS

_RAY_FILE_BYTES = 10_000_000
_GROUP_BY = """
import re, sys
import dataops_records, duckdb
clicks = dataops_records.scan(sys.argv[1:])
duckdb.sql("set enable_progress_bar = false")
duckdb.sql("select label, count(*), avg(int_0), max(cat_0) from clicks group by 1").fetchall()
print(re.findall(r"VmHWM:\\s*(\\d+)", open("/proc/self/status").read())[0])
"""


def _to_table(files: list[str], names: list[str] | None = None) -> Run:
    """Each run infers the columns too."""
    import pyarrow as pa

    return lambda: len(pa.table(dataops.scan(files, names)))


def _against_stock(data: Path) -> Contest:
    files = CLICKS.files(data)
    return Contest(_to_table(files), stock.pipelines(files, CLICKS.batch, features=CLICKS.features))


def _against_tfx_bsl(data: Path) -> Contest:
    """The peer gets the records in memory, since it has no reader, and runs on all cores."""
    import pyarrow as pa
    from tfx_bsl.coders.example_coder import ExamplesToRecordBatchDecoder

    files = CLICKS.files(data)
    batches = [batch.tolist() for batch in dataops_records.load(files, CLICKS.batch)]

    def decode() -> int:
        with ThreadPoolExecutor(CORES) as pool:
            decoded = pool.map(ExamplesToRecordBatchDecoder().DecodeBatch, batches)
            return len(pa.Table.from_batches(list(decoded)))

    return Contest(_to_table(files), {"tfx-bsl, from memory": decode})


def _two_columns(data: Path) -> Contest:
    files, names = CLICKS.files(data), ["label", "cat_0"]
    features = {name: CLICKS.features[name] for name in names}
    theirs = dataops.load(files, CLICKS.batch, features=features)
    return Contest(_to_table(files, names), {"dataops.load": consume(stock.untuned(theirs))})


def _packed_strings(data: Path) -> Contest:
    files = CLICKS.files(data)
    ours = dataops_records.load(files, CLICKS.batch, features=CLICKS.features, strings="packed")
    theirs = dataops.load(files, CLICKS.batch, features=CLICKS.features)
    rivals = {"dataops.load": consume(stock.untuned(theirs))}
    return Contest(lambda: sum(len(batch["label"]) for batch in ours), rivals)


def _memory_of_group_by(data: Path, rounds: int) -> Result:
    import duckdb  # noqa: F401  Without it, the case is skipped.

    def peak(files: list[str]) -> float:
        dataops.build_index(files)
        command = [sys.executable, "-c", _GROUP_BY, *files]
        return (
            statistics.median(int(subprocess.check_output(command)) for _ in range(rounds)) / 1000
        )

    usual, tenfold = (peak(CLICKS.files(data, scale=scale)) for scale in (1, 10))
    return Result(tenfold / usual, f"{tenfold:.0f} against {usual:.0f} MB")


def _against_ray(data: Path, rounds: int) -> Result:
    import ray  # noqa: F401  Without it, the case is skipped.

    if not os.environ.get("ONLY_LOOPBACK"):
        raise Unavailable("this needs a network with only loopback; see on_loopback.sh")
    # Ray's own would take many minutes for the usual size.
    files = replace(CLICKS, size=CORES * _RAY_FILE_BYTES, count=CORES).files(data)
    dataops.build_index(files)
    command = [sys.executable, "-m", "benchmarks.ray_race", str(min(rounds, 3)), *files]
    printed = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    ours, theirs = json.loads(printed.splitlines()[-1])
    return Result(ours / theirs, f"{ours / 1e3:.3g} k against {theirs / 1e3:.3g} k records/s")


def cases() -> Iterator[Case]:
    yield race("scan: clicks to a table", 6, _against_stock)
    yield race("scan: against tfx-bsl", 3, _against_tfx_bsl)
    yield race("scan: 2 columns of 40", 0.9, _two_columns)
    yield Case("scan: memory of a group by, 10 times the data", 1.3, _memory_of_group_by, True)
    yield race("NumPy: parse clicks, packed strings", 0.9, _packed_strings)
    yield Case("Ray: read_tfrecords", 10, _against_ray)
