"""A pipeline together with the records that it reads."""

import itertools
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import tensorflow as tf

from benchmarks.workloads import Workload

AUTOTUNE = tf.data.AUTOTUNE
Random = np.random.Generator
Row = dict[str, Any]


def feature(value: Any) -> tf.train.Feature:
    if isinstance(value, bytes):
        return tf.train.Feature(bytes_list={"value": [value]})
    values = np.ravel(value)
    kind = "float_list" if values.dtype.kind == "f" else "int64_list"
    return tf.train.Feature(**{kind: {"value": values.tolist()}})


def example(**values: Any) -> bytes:
    features = {name: feature(value) for name, value in values.items()}
    return tf.train.Example(features={"feature": features}).SerializeToString()


def fixed(dtype: tf.DType, *shape: int) -> tf.io.FixedLenFeature:
    return tf.io.FixedLenFeature(shape, dtype)


@dataclass(frozen=True)
class Program:
    name: str
    record: Callable[[Random], bytes]
    megabytes: (
        float  # Of records, chosen so that a pass of the stock pipeline takes about a second.
    )
    pipeline: Callable[[list[str]], tf.data.Dataset]
    compressed: bool = False

    def dataset(self, folder: Path) -> tf.data.Dataset:
        """A new pipeline, so that no cache is filled yet."""

        def records(rng: Random) -> Iterator[bytes]:
            return itertools.cycle(self.record(rng) for _ in range(500))

        name = self.name.replace(" ", "-")
        workload = Workload(name, 0, records, size=int(self.megabytes * 1e6), count=4)
        return self.pipeline(workload.files(folder / "pipelines", compressed=self.compressed))
