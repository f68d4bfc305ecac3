"""The benchmark's data, made from fixed seeds and kept between runs."""

import gzip
import itertools
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np
import tensorflow as tf

from dataops_records import _native

Records = Callable[[np.random.Generator], Iterator[bytes]]


def _entry(key: str, **kind: Any) -> bytes:
    """One feature, as the bytes that it takes inside `Features`."""
    return tf.train.Features(feature={key: tf.train.Feature(**kind)}).SerializeToString()


def _example(entries: bytes) -> bytes:
    # `Example.features` and `BytesList.value` are both field 1, and this keeps the entries' order.
    return tf.train.BytesList(value=[entries]).SerializeToString()


def _zipf(rng: np.random.Generator, limit: int, shape: tuple[int, ...]) -> np.ndarray:
    weights = np.cumsum(1 / np.arange(1, limit + 1))
    return np.searchsorted(weights, rng.random(shape) * weights[-1])


def _small(rng: np.random.Generator) -> Iterator[bytes]:
    while True:
        block = rng.bytes(100 * 1000)
        yield from (block[begin : begin + 100] for begin in range(0, len(block), 100))


def _clicks(rng: np.random.Generator, *, shuffled: bool = False) -> Iterator[bytes]:
    rows = 4096
    vocabulary = np.frombuffer(rng.bytes(4 * 100_000).hex().encode(), np.uint8).reshape(-1, 8)

    def column(template: bytes, values: np.ndarray) -> np.ndarray:
        """Every entry of a feature is the same, but for the value at its end."""
        entries = np.tile(np.frombuffer(template, np.uint8), (rows, 1))
        entries[:, -values.shape[1] :] = values
        return entries

    while True:
        columns = [
            column(_entry("label", int64_list={"value": [0]}), rng.integers(2, size=(rows, 1)))
        ]
        for i in range(13):
            floats = rng.lognormal(size=(rows, 1)).astype("<f4").view(np.uint8)
            columns.append(column(_entry(f"int_{i}", float_list={"value": [0]}), floats))
        for i in range(26):
            words = vocabulary[_zipf(rng, len(vocabulary), (rows,))]
            columns.append(column(_entry(f"cat_{i}", bytes_list={"value": [bytes(8)]}), words))
        ends = list(itertools.accumulate((entries.shape[1] for entries in columns), initial=0))
        spans = [slice(*span) for span in itertools.pairwise(ends)]
        for row in map(bytes, np.hstack(columns)):
            if shuffled:
                row = b"".join([row[spans[i]] for i in rng.permutation(len(spans)).tolist()])
            yield _example(row)


def _tokens(rng: np.random.Generator) -> Iterator[bytes]:
    while True:
        for ids in _zipf(rng, 50_000, (256, 2048)).tolist():
            yield _example(_entry("ids", int64_list={"value": ids}))


def _images(rng: np.random.Generator) -> Iterator[bytes]:
    while True:
        image = _entry(
            "image", bytes_list={"value": [rng.bytes(int(rng.integers(60_000, 160_000)))]}
        )
        yield _example(image + _entry("label", int64_list={"value": [rng.integers(1000)]}))


@dataclass(frozen=True)
class Workload:
    name: str
    batch: int
    records: Records
    features: dict[str, tf.io.FixedLenFeature] = field(default_factory=dict)
    size: int = 400_000_000  # Of all files, before compression.
    count: int = 8  # Of files.

    def files(self, folder: Path, *, compressed: bool = False, scale: int = 1) -> list[str]:
        """Writes the files that `folder` lacks."""
        paths, size = [], scale * self.size
        for number in range(self.count):
            path = folder / f"{self.name}-{size}-{number}.tfrecord{'.gz' if compressed else ''}"
            if not path.exists():
                records, data = self.records(np.random.default_rng(number)), bytearray()
                while len(data) < size / self.count:
                    data += _native.frame(list(itertools.islice(records, 16)))
                folder.mkdir(parents=True, exist_ok=True)
                unfinished = path.with_suffix(".part")
                unfinished.write_bytes(gzip.compress(data, 6) if compressed else data)
                unfinished.rename(path)
            paths.append(str(path))
        return paths


_CLICK_FEATURES = {
    "label": tf.io.FixedLenFeature([], tf.int64),
    **{f"int_{i}": tf.io.FixedLenFeature([], tf.float32) for i in range(13)},
    **{f"cat_{i}": tf.io.FixedLenFeature([], tf.string) for i in range(26)},
}
SMALL = Workload("small", 1024, _small)
CLICKS = Workload("clicks", 1024, _clicks, _CLICK_FEATURES)
# The two layouts that slow storage is measured with.
LARGE_FILES = replace(CLICKS, size=1_264_000_000)
SMALL_FILES = replace(CLICKS, size=410_000_000, count=256)
SHUFFLED_CLICKS = Workload(
    "shuffled-clicks", 1024, lambda rng: _clicks(rng, shuffled=True), _CLICK_FEATURES
)
TOKENS = Workload("tokens", 64, _tokens, {"ids": tf.io.FixedLenFeature([2048], tf.int64)})
IMAGES = Workload(
    "images",
    32,
    _images,
    {"image": tf.io.FixedLenFeature([], tf.string), "label": tf.io.FixedLenFeature([], tf.int64)},
    size=1_200_000_000,  # With less, starting the pipeline would take a third of a run.
)
