"""Keeps the padding of a batch from a function of one record, by parsing into ragged tensors."""

import math
from collections.abc import Mapping
from typing import Any

import tensorflow as tf


class Unpadding:
    def __init__(self, features: Mapping[str, Any]) -> None:
        self._padded = {
            key: spec
            for key, spec in features.items()
            if isinstance(spec, tf.io.FixedLenSequenceFeature) and spec.allow_missing
        }

    def ragged(self, features: Mapping[str, Any]) -> Mapping[str, Any]:
        """What to parse in place of `features`."""
        ragged = {key: tf.io.RaggedFeature(spec.dtype) for key, spec in self._padded.items()}
        return {**features, **ragged} if ragged else features

    def in_steps(self, batches: tf.data.Dataset) -> tf.data.Dataset:
        """Gives the values the shapes that were asked for."""
        shapes = {key: tf.TensorShape(spec.shape).as_list() for key, spec in self._padded.items()}

        def reshape(batch: dict[str, Any]) -> dict[str, Any]:
            return batch | {key: _in_steps(key, batch[key], shape) for key, shape in shapes.items()}

        return batches.map(reshape) if any(shapes.values()) else batches


def _in_steps(key: str, rows: tf.RaggedTensor, shape: list[int]) -> tf.RaggedTensor:
    width = math.prod(shape)
    message = f"feature {key!r}: a record's values do not fill whole steps of shape {shape}"
    whole = tf.debugging.assert_equal(
        rows.row_splits % width, tf.zeros([], rows.row_splits.dtype), message
    )
    with tf.control_dependencies([whole]):
        steps = tf.reshape(rows.values, [-1, *shape])
    return tf.RaggedTensor.from_row_splits(steps, rows.row_splits // width, validate=False)
