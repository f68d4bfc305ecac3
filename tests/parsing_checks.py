"""Random parsing problems, and the comparison of their results with TensorFlow's."""

import math
import random
from pathlib import Path
from typing import Any

import numpy as np
import tensorflow as tf
from example_wire import BYTES, FLOAT, INT64, Writer

from tensorflow_dataops import parse_example

DTYPES = {BYTES: tf.string, FLOAT: tf.float32, INT64: tf.int64}
KINDS = {"bytes_list": BYTES, "float_list": FLOAT, "int64_list": INT64}
REAL_FILES = Path(__file__).resolve().parents[2] / "shared" / "real-files"
KEYS = [
    *("", "a", "a\0", "ab", "größe", "特徴", "k" * 127, "k" * 128, "k" * 300),
    *("abcdefghijklmnopqr"[:size] for size in (7, 8, 9, 15, 16, 17)),
    *(f"same/prefix/{middle}/same/suffix" for middle in "xyz"),
]


def comparable(value: Any) -> Any:
    """`value` as plain data, with floats as bits so that NaN and -0.0 are told apart."""
    if isinstance(value, tuple):
        return [comparable(item) for item in value]
    if isinstance(value, dict):
        return [(key, comparable(item)) for key, item in value.items()]
    if isinstance(value, tf.SparseTensor | tf.RaggedTensor):
        parts = tf.nest.flatten(value, expand_composites=True)
        return tf.type_spec_from_value(value), [comparable(part) for part in parts]
    array = np.asarray(value)
    return array.dtype, array.shape, array.tolist() if array.dtype.kind == "O" else array.tobytes()


def outcome(parse: Any, serialized: Any, *features: Any) -> Any:
    try:
        return comparable(parse(serialized, *features))
    except tf.errors.InvalidArgumentError:
        return "invalid"
    except UnicodeDecodeError:
        # TensorFlow quotes a malformed record in its message, which Python then cannot decode.
        if parse.__module__.startswith("tensorflow_dataops"):
            raise
        return "invalid"


def assert_same(serialized: Any, features: dict[str, Any]) -> bool:
    """Returns whether the input was valid."""
    ours = outcome(parse_example, serialized, features)
    assert ours == outcome(tf.io.parse_example, serialized, features), (serialized, features)
    return ours != "invalid"


class Problem:
    """Random features, and a source of records that fit them unless the writer does damage."""

    def __init__(self, writer: Writer, max_features: int = 5) -> None:
        self.writer = writer
        self.rng: random.Random = writer.rng
        keys = self.rng.sample(KEYS, self.rng.randint(1, max_features) + 2)
        self.kinds = {key: self.rng.choice(list(DTYPES)) for key in keys}
        self.features = {key: self._feature(self.kinds[key]) for key in keys[2:]}

    def _feature(self, kind: int) -> Any:
        dtype = DTYPES[kind]
        shape = self.rng.choice([[], [], [], [1], [3], [2, 2], [70]])
        fill = {BYTES: self.rng.choice([b"pad", b"long" * 9]), FLOAT: 1.5, INT64: -7}[kind]
        return self.rng.choice(
            [
                tf.io.FixedLenFeature(shape, dtype),
                tf.io.FixedLenFeature(shape, dtype, np.full(shape, fill).tolist()),
                tf.io.FixedLenSequenceFeature(shape, dtype, True, self.rng.choice([None, fill])),
                tf.io.VarLenFeature(dtype),
                tf.io.RaggedFeature(dtype, row_splits_dtype=self.rng.choice([tf.int32, tf.int64])),
            ]
        )

    def _value(self, key: str) -> bytes:
        feature, writer = self.features.get(key), self.writer
        count = math.prod(getattr(feature, "shape", []))
        fixed = isinstance(feature, tf.io.FixedLenFeature)
        if not fixed:
            count *= self.rng.choice([0, 1, 2, 3, 90 // count])
        kind = self.rng.choice(list(DTYPES)) if writer.spoilt() else self.kinds[key]
        # TensorFlow writes beyond its tensor when unpacked floats outnumber a fixed shape.
        packed = (fixed and kind == FLOAT and writer.damage > 0) or not writer.odd()
        if writer.spoilt():
            count = max(0, count + self.rng.choice([-1, 1]))
        return writer.feature(kind, writer.values(kind, count), packed)

    def record(self) -> bytes:
        writer, entries = self.writer, []
        for key in self.kinds:
            feature = self.features.get(key)
            required = isinstance(feature, tf.io.FixedLenFeature) and feature.default_value is None
            if (required and not writer.spoilt()) or self.rng.random() < 0.8:
                entries.append((key, self._value(key)))
            while writer.odd():
                entries.append((key, self.rng.choice([b"", self._value(key)])))
        self.rng.shuffle(entries)
        return writer.example(entries)
