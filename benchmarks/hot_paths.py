"""Repeats one hot path under serial_sampler.c, and prints the counts of its samples.

It runs in a process of its own, without TensorFlow, whose locks are not ours to measure.
"""

import ctypes
import os
import sys
import tempfile
from collections import deque
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np

import dataops_records as records
from dataops_records import _native

Work = Callable[[], object]

_NUMBERS = {
    "label": records.FixedLenFeature([], "int64"),
    **{f"int_{i}": records.FixedLenFeature([], "float32") for i in range(13)},
}
_CLICKS = {**_NUMBERS, **{f"cat_{i}": records.FixedLenFeature([], "bytes") for i in range(26)}}
_TOKENS = {"ids": records.FixedLenFeature([2048], "int64")}
_IMAGE = records.ImageFeature((224, 224), crop=records.RandomResizedCrop(), dtype="float32")


def _read(files: Sequence[str]) -> Work:
    """In file order, as TFRecordDataset and `dataops verify` do."""
    helpers = records.configure()["threads"] - 1
    return lambda: [_native.Scan(os.fsencode(path), helpers).skip_intact(2**62) for path in files]


def _load(files: Sequence[str], batch: int, features: dict[str, Any], **options: Any) -> Work:
    batches = records.load(files, batch, features=features, epochs=4, **options)
    return lambda: deque(batches, maxlen=0)


def _scan(files: Sequence[str]) -> Work:
    table = records.scan(files)
    return lambda: deque(iter(_native.InputStream(table.__arrow_c_stream__()).next, None), maxlen=0)


def _write(files: Sequence[str]) -> Work:
    batch = next(iter(records.load(files, 400_000, features=_CLICKS)))
    columns = {
        key: np.array(each, "S" if key not in _NUMBERS else None) for key, each in batch.items()
    }

    def write() -> None:
        with tempfile.TemporaryDirectory() as folder:
            records.write(folder, columns, index_dir=folder)

    return write


PATHS: dict[str, Callable[[Sequence[str]], Work]] = {
    "read": _read,
    "clicks": partial(_load, batch=1024, features=_CLICKS, strings="packed"),
    "tokens": partial(_load, batch=64, features=_TOKENS),
    "shuffle": partial(_load, batch=64, features=_TOKENS, shuffle=True),
    "global": partial(_load, batch=64, features=_TOKENS, shuffle="global"),
    "images": partial(_load, batch=64, features={"image/encoded": _IMAGE}),
    "scan": _scan,
    "write": _write,
}


def main(path: str, wanted: str, *files: str) -> None:
    work = PATHS[path](files)
    work()
    sampler = ctypes.CDLL(os.environ["LD_PRELOAD"])
    samples = (ctypes.c_long * 3).in_dll(sampler, "samples")
    sampler.StartSampling(ctypes.pythonapi.PyGILState_Check)
    while sum(samples) < int(wanted):
        work()
    print(*samples, flush=True)
    os._exit(0)  # The sampler must not ask about the GIL while Python ends.


if __name__ == "__main__":
    main(*sys.argv[1:])
