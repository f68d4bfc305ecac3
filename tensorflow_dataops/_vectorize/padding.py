"""Keeps the padding rows of `pad_remainder` from a `map`, and pads its results. For records.py.

With `valid` [True, False, True], the function sees rows 0 and 2. Its results [7, 9] become
[7, 0, 9].
"""

from collections.abc import Callable, Sequence
from typing import Any

import tensorflow as tf

from tensorflow_dataops._runtime import tf_private
from tensorflow_dataops._vectorize import columns
from tensorflow_dataops._vectorize.columns import Partition, Ragged, Stacked


def _unless_full(
    valid: tf.Tensor, flat: list[tf.Tensor], change: Callable[[], list[tf.Tensor]]
) -> list[tf.Tensor]:
    # `cond` unpacks a list of one.
    return tf.nest.flatten(tf.cond(tf.reduce_all(valid), lambda: flat, change))


def valid_rows(
    given: Sequence[Stacked | Ragged], valid: tf.Tensor
) -> tuple[tf.Tensor, list[Stacked | Ragged]]:
    """How many rows are valid, and the columns of those. A full batch is not copied."""
    flat, ragged = columns.flatten(given), [isinstance(column, Ragged) for column in given]
    kept = tf.where(valid)[:, 0]

    def gather(column: Stacked | Ragged) -> Stacked | Ragged:
        if isinstance(column, Stacked):
            return Stacked(tf.gather(column.tensor, kept))
        # A new partition, since what this one caches would belong to the branch's graph.
        return Ragged(column.values, Partition(column.partition.splits)).take(kept)

    chosen = _unless_full(valid, flat, lambda: columns.flatten(map(gather, given)))
    return columns.size_of(kept), columns.unflatten(chosen, ragged)


def _padded(value: Any, valid: tf.Tensor, shape: tf.TensorShape) -> Any:
    """`value` has a row for each True in `valid`. `shape` is its static shape."""
    if isinstance(value, tf.SparseTensor):
        rows = tf.gather(tf.where(valid), value.indices[:, 0])
        return tf.SparseTensor(
            tf.concat([rows, value.indices[:, 1:]], 1),
            value.values,
            tf.concat([tf.shape(valid, tf.int64), value.dense_shape[1:]], 0),
        )
    if not isinstance(value, tf.RaggedTensor):
        zeros = tf.zeros(tf.concat([[1], tf.shape(value)[1:]], 0), value.dtype)
        ones = tf.cast(valid, tf.int64)
        return tf.gather(tf.concat([zeros, value], 0), tf.cumsum(ones) * ones)
    if shape[1] is None:
        lengths = _padded(value.row_lengths(), valid, shape)
        return tf.RaggedTensor.from_row_lengths(value.values, lengths, validate=False)
    # A row of a fixed length cannot be empty, so each of its items is padded.
    items = _padded(value.values, tf.repeat(valid, shape[1]), shape[1:])
    splits = tf.range(tf.size(valid) + 1, dtype=value.row_splits.dtype) * shape[1]
    return tf.RaggedTensor.from_row_splits(items, splits, validate=False)


def padded_batch(flat: list[tf.Tensor], spec: Any, valid: tf.Tensor) -> list[tf.Tensor]:
    """From the flat tensors of the valid rows' results, those of the full batch."""

    def pad(value: Any, leaf: tf.TypeSpec) -> Any:
        return value if value is None else _padded(value, valid, leaf.shape)

    def pad_all() -> list[tf.Tensor]:
        batch = tf_private.from_flat(spec, flat)
        return tf_private.to_flat(spec, tf_private.map_elements(pad, batch, spec))

    return _unless_full(valid, flat, pad_all) if flat else []
