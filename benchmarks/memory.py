"""Peak memory of one pipeline, measured in a process of its own."""

import re
import subprocess
import sys
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import tensorflow as tf

import tensorflow_dataops as dataops
from benchmarks.measure import Run, consume


def _rare(dataset: tf.data.Dataset) -> tf.data.Dataset:
    return dataset.enumerate().filter(lambda i, _: i % 100 == 0).cache().batch(256)


_PIPELINES: dict[str, Callable[[Any, Sequence[str]], tf.data.Dataset]] = {
    "batch": lambda api, files: api.TFRecordDataset(files).batch(256),
    "shuffle": lambda api, files: api.TFRecordDataset(files).shuffle(100_000).batch(256),
    "filter": lambda api, files: _rare(api.TFRecordDataset(files)),
    "unbatch, filter": lambda api, files: _rare(api.TFRecordDataset(files).batch(256).unbatch()),
    "global": lambda api, files: api.load(files, 1024, shuffle="global"),
    "window": lambda api, files: api.load(files, 1024, shuffle="window"),
}


def pipeline_run(pipeline: str, files: Sequence[str], *, stock: bool = False) -> Run:
    return consume(_PIPELINES[pipeline](tf.data if stock else dataops, list(files)))


def peak_megabytes(pipeline: str, files: Sequence[str], *, stock: bool = False) -> float:
    command = [sys.executable, "-m", __name__, pipeline, "stock" if stock else "ours", *files]
    return float(subprocess.run(command, capture_output=True, text=True, check=True).stdout)


def _main(pipeline: str, side: str, *files: str) -> None:
    pipeline_run(pipeline, files, stock=side == "stock")()
    # getrusage would include the peak of the parent, from before the exec.
    peak = re.findall(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[0]
    print(int(peak) / 1000)


if __name__ == "__main__":
    _main(*sys.argv[1:])
