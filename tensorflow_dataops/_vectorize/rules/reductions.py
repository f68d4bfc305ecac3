"""Ops that work along axes, which must never be the axis of the records."""

import math

import tensorflow as tf

from tensorflow_dataops._runtime.plugin import kernels
from tensorflow_dataops._vectorize.batch import Call, rule
from tensorflow_dataops._vectorize.columns import Column, Ragged, Stacked
from tensorflow_dataops._vectorize.program import Unsupported


def normal_axis(axis: int, rank: int) -> int:
    if not -rank <= axis < rank:
        raise Unsupported
    return axis % rank


@rule("All Any ArgMax ArgMin Cumprod Cumsum Max Mean Min Prod ReduceJoin ReverseV2 Sum")
def _along_axes(call: Call) -> Column:
    given, column = call.known(1), call[0]
    axes = tf.nest.map_structure(lambda axis: normal_axis(axis, call.rank(0)), given)
    if not isinstance(column, Ragged):
        return Stacked(call.again(call.stacked(0), tf.nest.map_structure(lambda a: a + 1, axes)))
    if 0 not in tf.nest.flatten(axes):
        return column.with_values(call.again(column.values, axes))
    is_whole = sorted(tf.nest.flatten(axes)) == list(range(call.rank(0)))
    if is_whole and call.rank(0) > 1 and call.node.type in ("Max", "Min", "Sum"):
        if call.attr("keep_dims") or not column.values.dtype.is_integer:
            raise Unsupported("takes a tensor whose length differs between records")
        inner = call.again(column.values, list(range(1, call.rank(0))))
        return Stacked(_reduce_rows(call, column.with_values(inner)))
    if tf.nest.flatten(axes) != [0]:
        raise Unsupported("takes a tensor whose length differs between records")
    if call.node.type == "Cumsum":
        return _running_sums(call, column)
    if call.node.type == "ReverseV2":
        partition = column.partition
        places = tf.gather(partition.ends - 1, partition.row_ids) - partition.value_indices
        return column.with_values(tf.gather(column.values, places))
    reduced = _reduce_rows(call, column)
    return Stacked(tf.expand_dims(reduced, 1) if call.attr("keep_dims") else reduced)


def _running_sums(call: Call, column: Ragged) -> Ragged:
    """Only of integers can the sum of the rows before be taken away again."""
    if not column.values.dtype.is_integer or call.attr("reverse"):
        raise Unsupported("takes a tensor whose length differs between records")
    before, partition = tf.cumsum(column.values, exclusive=True), column.partition
    sums = before - tf.gather(before, tf.gather(partition.starts, partition.row_ids))
    return column.with_values(sums if call.attr("exclusive") else sums + column.values)


def _reduce_rows(call: Call, column: Ragged) -> tf.Tensor:
    values, partition, name = column.values, column.partition, call.node.type
    segments = (partition.row_ids, call.rows)
    # Narrow floats would be added with less care than the ops take.
    if name in ("Max", "Mean", "Min", "Sum") and values.dtype in (tf.float32, tf.float64):
        return _reduce_floats(call, column)
    if name == "Sum" and values.dtype.is_integer:
        return tf.math.unsorted_segment_sum(values, *segments)
    if name in ("Any", "All"):
        hits = tf.cast(values if name == "Any" else ~values, tf.int64)
        found = tf.math.unsorted_segment_sum(hits, *segments) > 0
        return found if name == "Any" else ~found
    if name in ("Max", "Min") and values.dtype.is_integer:
        return getattr(tf.math, f"unsorted_segment_{name.lower()}")(values, *segments)
    if name == "ReduceJoin" and call.rank(0) == 1:
        # The op's own separator would be left out behind empty strings at the start.
        separators = tf.where(partition.value_indices > 0, call.attr("separator"), b"")
        return tf.strings.unsorted_segment_join(separators + values, *segments)
    raise Unsupported("takes a tensor whose length differs between records")


def _reduce_floats(call: Call, column: Ragged) -> tf.Tensor:
    """Pads the rows with what changes no result. The ops for segments are slow, and ignore NaN."""
    reduce, neutral = {
        "Max": (tf.reduce_max, -math.inf),
        "Min": (tf.reduce_min, math.inf),
    }.get(call.node.type, (tf.reduce_sum, 0))
    values, partition = column.values, column.partition
    padded = kernels.data_ops_pad_rows(
        values, partition.splits, tf.constant(neutral, values.dtype), -1
    )
    padded.set_shape([None, None, *call.shape(0)[1:]])
    if call.node.type != "Mean":
        return reduce(padded, 1)
    lengths = tf.reshape(partition.lengths, [-1] + [1] * (call.rank(0) - 1))
    return reduce(padded, 1) / tf.cast(lengths, values.dtype)


@rule("TopKV2")
def _top_k(call: Call) -> list[Column]:
    if call.rank(0) < 1:
        raise Unsupported
    return list(map(Stacked, call.again_all(call.stacked(0), call.shared(1))))


@rule("MatMul")
def _multiply_by_matrix(call: Call) -> Column:
    if call.attr("transpose_a"):
        raise Unsupported
    matrix, rows = call.shared(1), call.ragged(0)
    return rows.with_values(call.again(rows.values, matrix))


@rule("LowerBound UpperBound")
def _search_sorted(call: Call) -> Column:
    if call.shape(0)[0] != 1 or call.shape(1)[0] != 1:
        raise Unsupported
    values = call.stacked(1)
    found = call.again(call.shared(0), tf.reshape(values, [1, -1]))
    return Stacked(tf.reshape(found, tf.shape(values)))
