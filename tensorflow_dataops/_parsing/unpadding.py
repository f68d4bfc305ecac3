"""Keeps the padding of a batch from a function of one record, by parsing into ragged tensors."""

import math
from typing import Any

import tensorflow as tf

from tensorflow_dataops._parsing.tensor_schema import TensorSchema


class Unpadding:
    """Parse `ragged` in place of the schema that was asked for, and then call `in_steps`."""

    def __init__(self, asked: TensorSchema) -> None:
        features = asked.schema.features
        self._steps = {c.key: list(c.shape[1:]) for c in features if c.shape and c.is_padded}
        self.ragged = asked.with_schema(asked.schema.unpadded())

    def in_steps(self, batches: tf.data.Dataset) -> tf.data.Dataset:
        """Gives the values the shapes that were asked for."""
        return batches.map(self.reshape) if any(self._steps.values()) else batches

    def reshape(self, batch: dict[Any, Any]) -> dict[Any, Any]:
        """The same for one batch."""
        if not any(self._steps.values()):
            return batch
        return batch | {key: _in_steps(key, batch[key], s) for key, s in self._steps.items()}


def _in_steps(key: str | bytes, rows: tf.RaggedTensor, shape: list[int]) -> tf.RaggedTensor:
    width = math.prod(shape)
    message = f"feature {key!r}: a record's values do not fill whole steps of shape {shape}"
    whole = tf.debugging.assert_equal(
        rows.row_splits % width, tf.zeros([], rows.row_splits.dtype), message
    )
    with tf.control_dependencies([whole]):
        steps = tf.reshape(rows.values, [-1, *shape])
    return tf.RaggedTensor.from_row_splits(steps, rows.row_splits // width, validate=False)
