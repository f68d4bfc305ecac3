"""A column holds one tensor of every record (row) of a batch. The rules take and return columns.

Rows [1, 2] and [3, 4] are `Stacked([[1, 2], [3, 4]])`. Rows [1, 2] and [3] are `Ragged([1, 2, 3])`
with the splits [0, 2, 3]. A constant is `Shared`.
"""

import functools
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import tensorflow as tf

from tensorflow_dataops._runtime.plugin import kernels


def size_of(tensor: tf.Tensor) -> tf.Tensor:
    """The first dimension."""
    return tf.shape(tensor, tf.int64)[0]


def reshape_rows(tensor: tf.Tensor, rows: Any, shape: Any) -> tf.Tensor:
    return tf.reshape(tensor, tf.concat([[rows], tf.cast(shape, tf.int64)], 0))


def inner_shape(tensor: tf.Tensor) -> Any:
    """All dimensions but the first."""
    if tensor.shape[1:].is_fully_defined():
        return tf.constant(tensor.shape[1:].as_list(), tf.int64)
    return tf.shape(tensor, tf.int64)[1:]


def fits_ragged(shape: tf.TensorShape) -> bool:
    """Whether rows of this shape can be joined."""
    return bool(shape.rank) and shape[1:].is_fully_defined()


def is_list(shape: tf.TensorShape) -> bool:
    """Whether the first size, and no other, may differ between rows."""
    return fits_ragged(shape) and shape[0] is None


class Partition:
    """Which of the joined values belong to which row."""

    def __init__(self, splits: tf.Tensor) -> None:
        self.splits = tf.cast(splits, tf.int64)

    @classmethod
    def of_lengths(cls, lengths: tf.Tensor) -> "Partition":
        return cls(tf.cumsum(tf.pad(tf.cast(lengths, tf.int64), [[1, 0]])))

    @classmethod
    def of_row_ids(cls, row_ids: tf.Tensor, rows: tf.Tensor) -> "Partition":
        """`row_ids` must be sorted."""
        partition = cls(tf.searchsorted(row_ids, tf.range(rows + 1), out_type=tf.int64))
        partition.row_ids = row_ids
        return partition

    @functools.cached_property
    def starts(self) -> tf.Tensor:
        return self.splits[:-1]

    @functools.cached_property
    def ends(self) -> tf.Tensor:
        return self.splits[1:]

    @functools.cached_property
    def lengths(self) -> tf.Tensor:
        return self.ends - self.starts

    @functools.cached_property
    def row_ids(self) -> tf.Tensor:
        """The row of each value."""
        row_ids = kernels.data_ops_row_ids(self.splits)
        row_ids.set_shape([None])
        return row_ids

    @functools.cached_property
    def value_indices(self) -> tf.Tensor:
        """The index of each value within its row."""
        return ranges(tf.constant(0, tf.int64), self.lengths).values


@dataclass(frozen=True, eq=False)
class Shared:
    """One tensor that stands for every row."""

    tensor: tf.Tensor


@dataclass(frozen=True, eq=False)
class Stacked:
    """Rows of one shape, along a new first dimension."""

    tensor: tf.Tensor


@dataclass(frozen=True, eq=False)
class Ragged:
    """Rows that differ only in their first dimension, joined along it."""

    values: tf.Tensor
    partition: Partition

    def with_values(self, values: tf.Tensor) -> "Ragged":
        return Ragged(values, self.partition)

    def between(self, starts: tf.Tensor, ends: tf.Tensor) -> "Ragged":
        """New rows, each a range of the joined values."""
        values, splits = kernels.data_ops_take_ranges(self.values, starts, ends)
        values.set_shape(tf.TensorShape([None]).concatenate(self.values.shape[1:]))
        splits.set_shape([None])
        return Ragged(values, Partition(splits))

    def take(self, rows: tf.Tensor) -> "Ragged":
        """The rows of these numbers."""
        partition = self.partition
        return self.between(tf.gather(partition.starts, rows), tf.gather(partition.ends, rows))


Column = Shared | Stacked | Ragged


def ranges(starts: tf.Tensor, ends: tf.Tensor) -> Ragged:
    splits, values = tf.raw_ops.RaggedRange(
        starts=starts, limits=ends, deltas=tf.ones([], ends.dtype)
    )
    return Ragged(values, Partition(splits))


def repeated(tensor: tf.Tensor, rows: tf.Tensor) -> tf.Tensor:
    """`tensor` for each row."""
    copies = tf.gather(tensor[tf.newaxis], tf.zeros([rows], tf.int32))
    return tf.ensure_shape(copies, tf.TensorShape([None]).concatenate(tensor.shape))


def as_ragged(column: Column, rows: tf.Tensor) -> Ragged:
    if isinstance(column, Ragged):
        return column
    tensor = repeated(column.tensor, rows) if isinstance(column, Shared) else column.tensor
    shape = tf.shape(tensor, tf.int64)
    values = reshape_rows(tensor, rows * shape[1], shape[2:])
    values.set_shape([None, *tensor.shape[2:]])
    return Ragged(values, Partition(tf.range(rows + 1) * shape[1]))


def unpadded(padded: tf.Tensor, lengths: tf.Tensor) -> Ragged:
    column = as_ragged(Stacked(padded), size_of(padded))
    return column.between(column.partition.starts, column.partition.starts + lengths)


def own_splits(outer: Partition, splits: tf.Tensor) -> tuple[Ragged, Partition]:
    """Divides the `splits` of a ragged dimension among the rows, so that each row's start at 0.

    Also returns which rows the values below that dimension belong to.
    """
    below = tf.gather(splits, outer.splits)
    parts = Ragged(splits, outer).between(outer.starts, outer.ends + 1)
    rebased = parts.values - tf.gather(below, parts.partition.row_ids)
    return parts.with_values(rebased), Partition(below)


def piece_lengths(splits: Ragged) -> Ragged:
    """From each row's own splits, the lengths of the pieces that they divide it into."""
    starts, ends = splits.partition.starts, splits.partition.ends
    upper = splits.between(starts + 1, ends)
    return upper.with_values(upper.values - splits.between(starts, ends - 1).values)


def flatten(columns: Iterable[Stacked | Ragged]) -> list[tf.Tensor]:
    """The tensors that the kernels take for `columns`."""
    return [
        tensor
        for c in columns
        for tensor in ((c.values, c.partition.splits) if isinstance(c, Ragged) else (c.tensor,))
    ]


def flat_specs(rows: Sequence[tf.TensorSpec], ragged: Sequence[bool]) -> list[tf.TensorSpec]:
    """The specs of those tensors, given the spec of a row of each column."""
    specs = []
    for row, is_ragged in zip(rows, ragged, strict=True):
        shape = tf.TensorShape([None]).concatenate(row.shape[1:] if is_ragged else row.shape)
        specs += [tf.TensorSpec(shape, row.dtype), *[tf.TensorSpec([None], tf.int64)] * is_ragged]
    return specs


def unflatten(tensors: Iterable[tf.Tensor], ragged: Sequence[bool]) -> list[Stacked | Ragged]:
    rest = iter(tensors)
    return [Ragged(next(rest), Partition(next(rest))) if r else Stacked(next(rest)) for r in ragged]
