"""`load` without TensorFlow."""

import statistics
import subprocess
import sys
from collections.abc import Iterable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import dataops_records
import tensorflow_dataops as dataops
from benchmarks import peers, stock
from benchmarks.measure import Case, Contest, Result, Run, consume, race
from benchmarks.workloads import CLICKS, TOKENS, Workload

_FIRST_BATCH = """
import sys, time
begin = time.perf_counter()
import dataops_records
features = {"label": dataops_records.FixedLenFeature([], "int64")}
next(iter(dataops_records.load(sys.argv[1], 1024, features=features, index="require")))
print(time.perf_counter() - begin)
"""


def _rows(batches: Iterable[dict[str, Any]]) -> Run:
    return lambda: sum(len(next(iter(batch.values()))) for batch in batches)


def _against_tensorflow(workload: Workload, data: Path) -> Contest:
    ours, theirs = (
        load(workload.files(data), workload.batch, features=workload.features)
        for load in (dataops_records.load, dataops.load)
    )
    return Contest(_rows(ours), {"dataops.load": consume(stock.untuned(theirs))})


def _against_tfrecord(workload: Workload, data: Path) -> Contest:
    from dataops_records.torch import TFRecordLoader

    files = workload.files(data)[:2]  # The peer would take minutes for all.
    theirs = peers.tfrecord_loader(files, workload)
    ours = TFRecordLoader(files, workload.batch, features=workload.features)
    return Contest(_rows(ours), {"tfrecord, 2 workers": theirs})


def _against_grain(data: Path) -> Contest:
    files = CLICKS.files(data)[:2]
    theirs = peers.grain_batches(files, CLICKS)
    ours = dataops_records.load(files, CLICKS.batch, features=CLICKS.features, shuffle=True)
    return Contest(_rows(ours), {name: _rows(batches) for name, batches in theirs.items()})


def _first_batch(data: Path, rounds: int) -> Result:
    path = CLICKS.files(data)[0]
    dataops_records.build_index(path)
    command = [sys.executable, "-c", _FIRST_BATCH, path]
    seconds = statistics.median(float(subprocess.check_output(command)) for _ in range(rounds))
    return Result(seconds, "seconds, in a new process")


def cases() -> Iterator[Case]:
    for workload in (CLICKS, TOKENS):
        yield race(f"NumPy: parse {workload.name}", 0.9, partial(_against_tensorflow, workload))
    for workload, target in [(CLICKS, 50), (TOKENS, 10)]:
        name = f"PyTorch: against tfrecord, {workload.name}"
        yield race(name, target, partial(_against_tfrecord, workload))
    yield race("NumPy: against Grain, shuffled clicks", 10, _against_grain)
    yield Case("NumPy: import to first batch", 0.5, _first_batch, at_most=True)
