"""Peak memory and threads of one pipeline, measured in a process of its own."""

import os
import re
import subprocess
import sys
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor, wait
from pathlib import Path
from typing import Any, NamedTuple

import tensorflow as tf

import tensorflow_dataops as dataops
from benchmarks.measure import Run, consume
from benchmarks.stock import interleaved

LIBRARY_VARIABLE = "BENCHMARK_LIBRARY"  # Names a file system that the process must load.
LARGE_BATCH = 111_000  # 100 MB of clicks.


def _rare(dataset: tf.data.Dataset) -> tf.data.Dataset:
    return dataset.enumerate().filter(lambda i, _: i % 100 == 0).cache().batch(256)


def _many_readers(api: Any, files: Sequence[str]) -> tf.data.Dataset:
    names = tf.data.Dataset.from_tensor_slices(list(files) * (256 // len(files)))
    return names.interleave(api.TFRecordDataset, cycle_length=256).batch(1024).take(1000)


_PIPELINES: dict[str, Callable[[Any, Sequence[str]], tf.data.Dataset]] = {
    "batch": lambda api, files: api.TFRecordDataset(files).batch(256),
    "shuffle": lambda api, files: api.TFRecordDataset(files).shuffle(100_000).batch(256),
    "filter": lambda api, files: _rare(api.TFRecordDataset(files)),
    "unbatch, filter": lambda api, files: _rare(api.TFRecordDataset(files).batch(256).unbatch()),
    "16 files": lambda _, files: interleaved(files, 256, min(len(files), 16), 256),
    "256 readers": _many_readers,
    "large batches": lambda api, files: api.load(files, LARGE_BATCH, epochs=2),
    "nothing": lambda api, files: api.load(files, 1).take(1),
    "global": lambda api, files: api.load(files, 1024, shuffle="global"),
    "window": lambda api, files: api.load(files, 1024, shuffle="window"),
}


def pipeline_run(pipeline: str, files: Sequence[str], *, stock: bool = False) -> Run:
    return consume(_PIPELINES[pipeline](tf.data if stock else dataops, list(files)))


class Peaks(NamedTuple):
    megabytes: float
    threads: float


def peaks(pipeline: str, files: Sequence[str], *, stock: bool = False) -> Peaks:
    command = [sys.executable, "-m", __name__, pipeline, "stock" if stock else "ours", *files]
    printed = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    return Peaks(*map(float, printed.split()))


def _status(name: str) -> int:
    return int(re.findall(rf"{name}:\s*(\d+)", Path("/proc/self/status").read_text())[0])


def _main(pipeline: str, side: str, *files: str) -> None:
    if library := os.environ.get(LIBRARY_VARIABLE):
        tf.load_library(library)
    threads = 0
    with ThreadPoolExecutor(1) as pool:
        running = pool.submit(pipeline_run(pipeline, files, stock=side == "stock"))
        while not wait([running], timeout=0.02).done:
            threads = max(threads, _status("Threads"))
        running.result()
    # getrusage would include the peak of the parent, from before the exec.
    print(_status("VmHWM") / 1000, threads)


if __name__ == "__main__":
    _main(*sys.argv[1:])
