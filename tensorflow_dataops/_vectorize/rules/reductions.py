"""Ops that work along axes, which must never be the axis of the records."""

import tensorflow as tf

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
    if tf.nest.flatten(axes) != [0]:
        raise Unsupported("takes a tensor whose length differs between records")
    reduced = _reduce_rows(call, column)
    return Stacked(tf.expand_dims(reduced, 1) if call.attr("keep_dims") else reduced)


def _reduce_rows(call: Call, column: Ragged) -> tf.Tensor:
    values, partition, name = column.values, column.partition, call.node.type
    segments = (partition.row_ids, call.rows)
    # Narrow floats would be added with less care than the ops take.
    adds_well = values.dtype.is_integer or values.dtype in (tf.float32, tf.float64)
    if name in ("Sum", "Mean") and adds_well and (name == "Sum" or values.dtype.is_floating):
        wide = tf.cast(values, tf.float64) if values.dtype.is_floating else values
        total = tf.math.unsorted_segment_sum(wide, *segments)
        if name == "Mean":
            lengths = tf.reshape(partition.lengths, [-1] + [1] * (call.rank(0) - 1))
            total /= tf.cast(lengths, total.dtype)
        return tf.cast(total, values.dtype)
    if name in ("Any", "All"):
        hits = tf.cast(values if name == "Any" else ~values, tf.int64)
        found = tf.math.unsorted_segment_sum(hits, *segments) > 0
        return found if name == "Any" else ~found
    # The ops for segments treat NaN and empty rows of floats differently.
    if name in ("Max", "Min") and values.dtype.is_integer:
        return getattr(tf.math, f"unsorted_segment_{name.lower()}")(values, *segments)
    raise Unsupported("takes a tensor whose length differs between records")
