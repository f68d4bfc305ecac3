"""Turns columns into what `batch` and `padded_batch` would have made of their rows."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import tensorflow as tf

from tensorflow_dataops._runtime import tf_private
from tensorflow_dataops._runtime.plugin import kernels
from tensorflow_dataops._vectorize import columns
from tensorflow_dataops._vectorize.batched import Columns, result_parts
from tensorflow_dataops._vectorize.columns import Partition, Ragged, Stacked
from tensorflow_dataops._vectorize.program import Ref, Unsupported


def leaf_specs(element_spec: Any) -> list[tf.TypeSpec]:
    """The spec that each flat tensor of an element encodes."""
    leaves = [s for s in tf_private.flatten_element(element_spec) if tf_private.flat_specs(s)]
    for spec in leaves:
        if not isinstance(spec, tf.TensorSpec | tf.SparseTensorSpec | tf.RaggedTensorSpec):
            raise Unsupported(f"it gives a {spec.value_type.__name__}, which is not a tensor")
    return leaves


@dataclass(frozen=True)
class Padding:
    length: int  # Of the first dimension, or -1 for the longest.
    value: tf.Tensor


def paddings_of(step: tf_private.Step, outputs: Sequence[Ref]) -> list[Padding | None]:
    """How `padded_batch` changes each output."""
    shapes, values = (
        tf_private.flatten_element(step.argument(name))
        for name in ("padded_shapes", "padding_values")
    )
    paddings: list[Padding | None] = []
    for ref, shape, value in zip(outputs, map(tf.get_static_value, shapes), values, strict=True):
        if shape is None or ref.shape.rank != len(shape):
            raise Unsupported("the shapes to pad to are not known in advance")
        pads = [
            size is None or to not in (-1, size) for size, to in zip(ref.shape, shape, strict=True)
        ]
        if any(pads[1:]):
            raise Unsupported("it pads a dimension other than the first")
        paddings.append(Padding(int(shape[0]), value) if any(pads) else None)
    return paddings


def _dense(column: Stacked | Ragged, rows: tf.Tensor, padding: Padding | None) -> tf.Tensor:
    if padding is not None:
        column = columns.as_ragged(column, rows)
        splits = column.partition.splits
        return kernels.data_ops_pad_rows(column.values, splits, padding.value, padding.length)
    if isinstance(column, Stacked):
        return column.tensor
    lengths = column.partition.lengths
    length = tf.maximum(tf.reduce_max(lengths), 0)
    message = ["cannot batch tensors with different shapes: their lengths are", lengths]
    alike = tf.raw_ops.Assert(condition=tf.reduce_all(tf.equal(lengths, length)), data=message)
    with tf.control_dependencies([alike]):
        shape = tf.concat([[length], columns.inner_shape(column.values)], 0)
        return columns.reshape_rows(column.values, rows, shape)


def _sparse(parts: Sequence[Stacked | Ragged], rows: tf.Tensor) -> tf.Tensor:
    indices, values = (columns.as_ragged(part, rows) for part in parts[:2])
    largest = tf.maximum(tf.reduce_max(_dense(parts[2], rows, None), 0), 0)
    return tf.raw_ops.SerializeSparse(
        sparse_indices=tf.concat([indices.partition.row_ids[:, None], indices.values], 1),
        sparse_values=values.values,
        sparse_shape=tf.concat([[rows], largest], 0),
        out_type=tf.variant,
    )


def encode_ragged(
    parts: Sequence[Stacked | Ragged], rows: tf.Tensor, dtype: tf.DType, *, by_row: bool
) -> tf.Tensor:
    """From each row's nested splits and values, one variant, or one for each row."""
    *nested, values = (columns.as_ragged(part, rows) for part in parts)
    partitions = [
        Partition.of_lengths(nested[0].partition.lengths - 1) if nested else values.partition
    ]
    partitions += [Partition.of_lengths(columns.piece_lengths(s).values) for s in nested]
    return tf.raw_ops.RaggedTensorToVariant(
        rt_nested_splits=[tf.cast(partition.splits, dtype) for partition in partitions],
        rt_dense_values=values.values,
        batched_input=by_row,
    )


def flat_batch(
    outputs: Sequence[Ref],
    known: Columns,
    rows: tf.Tensor,
    batch_spec: Any,
    paddings: Sequence[Padding | None] | None = None,
) -> list[tf.Tensor]:
    """The flat tensors of the batch of `outputs`."""
    tensors = []
    each = zip(outputs, leaf_specs(batch_spec), paddings or [None] * len(outputs), strict=True)
    for ref, spec, padding in each:
        parts = [known[part] for part in result_parts(ref)]
        is_ragged_row = isinstance(spec, tf.RaggedTensorSpec) and ref.spec.dtype != tf.variant
        if result_parts(ref) == [ref] and not is_ragged_row:
            tensors.append(_dense(parts[0], rows, padding))
        elif isinstance(spec, tf.SparseTensorSpec):
            tensors.append(_sparse(parts, rows))
        else:
            tensors.append(encode_ragged(parts, rows, spec.row_splits_dtype, by_row=False))
    return tensors
