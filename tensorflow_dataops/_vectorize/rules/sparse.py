"""Ops that make lists of indices from dense tensors, and dense tensors from such lists."""

from dataclasses import dataclass

import tensorflow as tf

from tensorflow_dataops._vectorize import columns
from tensorflow_dataops._vectorize.batch import Call, rule
from tensorflow_dataops._vectorize.columns import Column, Partition, Ragged, Stacked
from tensorflow_dataops._vectorize.program import Unsupported
from tensorflow_dataops._vectorize.rules.elementwise import common_partition, on_input


@dataclass(frozen=True, eq=False)
class AllIndices(Ragged):
    """The indices of a sparse vector that has no gaps."""


@dataclass(frozen=True, eq=False)
class Lengths(Stacked):
    """The dense shapes of such vectors."""

    partition: Partition


@dataclass(frozen=True, eq=False)
class _Found(Ragged):
    """Indices, which are also at hand with the row's number in front."""

    in_batch: tf.Tensor


def _in_batch(indices: Ragged) -> tf.Tensor:
    if isinstance(indices, _Found):
        return indices.in_batch
    return tf.concat([indices.partition.row_ids[:, None], tf.cast(indices.values, tf.int64)], 1)


def _index_lists(call: Call) -> Ragged:
    """Input 0 as a matrix for each row. Indices of a vector may also be a vector or a scalar."""
    if call.rank(0) == 0:
        return columns.as_ragged(Stacked(call.stacked(0)[:, None, None]), call.rows)
    indices = call.ragged(0)
    return indices.with_values(indices.values[:, None]) if call.rank(0) == 1 else indices


@rule("Where")
def _where(call: Call) -> Column:
    if not isinstance(column := call[0], Ragged):
        found = call.again(call.stacked(0))
        return _Found(found[:, 1:], Partition.of_row_ids(found[:, 0], call.rows), found)
    found = call.again(column.values)
    partition = Partition(tf.searchsorted(found[:, 0], column.partition.splits, out_type=tf.int64))
    starts = tf.gather(column.partition.starts, partition.row_ids)
    return Ragged(found - tf.pad(starts[:, None], [[0, 0], [0, call.rank(0) - 1]]), partition)


@rule("GatherNd")
def _gather_nd(call: Call) -> Column:
    params, indices = call[0], call[1]
    if isinstance(params, columns.Shared) and call.rank(1) > isinstance(indices, Ragged):
        return on_input(call, 1)
    if call.rank(1) != 2 or not call.shape(1)[1]:
        raise Unsupported
    indices = call.ragged(1)
    if not isinstance(params, Ragged):
        return indices.with_values(tf.gather_nd(call.stacked(0), _in_batch(indices)))
    places, row_ids = tf.cast(indices.values, tf.int64), indices.partition.row_ids
    first = places[:, 0]
    call.require((first >= 0) & (first < tf.gather(params.partition.lengths, row_ids)))
    first += tf.gather(params.partition.starts, row_ids)
    places = tf.concat([first[:, None], places[:, 1:]], 1)
    return indices.with_values(tf.gather_nd(params.values, places))


@rule("ScatterNd")
def _scatter_nd(call: Call) -> Column:
    if call.rank(0) != 2:
        raise Unsupported
    indices, updates = call.ragged(0), call.ragged(1)
    common_partition(call, [indices, updates])
    shape = tf.concat([[call.rows], tf.cast(call.shared(2), tf.int64)], 0)
    return Stacked(tf.scatter_nd(_in_batch(indices), updates.values, shape))


@rule("TensorScatterAdd TensorScatterUpdate")
def _scatter_into(call: Call) -> Column:
    if call.rank(1) != 2:
        raise Unsupported
    indices, updates = call.ragged(1), call.ragged(2)
    common_partition(call, [indices, updates])
    scatter = getattr(tf.raw_ops, call.node.type)
    return Stacked(
        scatter(tensor=call.stacked(0), indices=_in_batch(indices), updates=updates.values)
    )


@rule("SparseReorder")
def _sparse_reorder(call: Call) -> list[Column]:
    indices, values = call.ragged(0), call.ragged(1)
    common_partition(call, [indices, values])
    largest = tf.maximum(tf.reduce_max(call.stacked(2), 0), 0)
    call.require(call.stacked(2) >= 0)
    found, ordered = call.again_all(
        _in_batch(indices), values.values, tf.concat([[call.rows], largest], 0)
    )
    # Values at one index end up in any order.
    moves_on = tf.reduce_any(tf.not_equal(found[1:], found[:-1]), 1)
    call.require(moves_on | tf.equal(ordered[1:], ordered[:-1]))
    return [_Found(found[:, 1:], indices.partition, found), indices.with_values(ordered)]


@rule("Bincount DenseBincount")
def _bincount(call: Call) -> Column:
    has_weights = not call.is_shared(2) or call.shape(2).num_elements() != 0
    if call.rank(0) != 1 or call.rank(1) != 0 or has_weights:
        raise Unsupported
    numbers, sizes = call.ragged(0), tf.cast(call.stacked(1), tf.int64)
    values, row_ids = tf.cast(numbers.values, tf.int64), numbers.partition.row_ids
    call.require(values >= 0)
    call.require(sizes >= 0)
    bins = Partition.of_lengths(tf.maximum(sizes, 0))
    # Numbers beyond the last bin are not counted, nor is the segment -1.
    places = tf.where(
        values < tf.gather(sizes, row_ids), values + tf.gather(bins.starts, row_ids), -1
    )
    dtype = call.node.specs[0].dtype
    counts = tf.math.unsorted_segment_sum(tf.ones_like(places, dtype), places, bins.splits[-1])
    is_binary = call.node.type == "DenseBincount" and call.attr("binary_output")
    return Ragged(tf.minimum(counts, 1) if is_binary else counts, bins)


@rule("SparseToDense")
def _sparse_to_dense(call: Call) -> Column:
    indices, shapes = _index_lists(call), call[1]
    partition = indices.partition
    if call.rank(2) > 0:
        values = common_partition(call, [indices, call.ragged(2)]).with_values(
            call.ragged(2).values
        )
    else:
        values = indices.with_values(tf.gather(call.stacked(2), partition.row_ids))
    is_whole = isinstance(indices, AllIndices) and isinstance(shapes, Lengths)
    if is_whole and getattr(shapes, "partition", None) is partition:
        return values
    targets, default = tf.cast(indices.values, tf.int64), call.shared(3)
    validate = call.attr("validate_indices")
    if isinstance(shapes, columns.Shared):
        shape = tf.concat([[call.rows], tf.cast(shapes.tensor, tf.int64)], 0)
        return Stacked(_densify(_in_batch(indices), shape, values.values, default, validate))
    if call.shape(1) != [1]:
        raise Unsupported("takes a tensor whose shape differs between records")
    lengths = tf.cast(call.stacked(1)[:, 0], tf.int64)
    call.require(lengths >= 0)
    call.require((targets[:, 0] >= 0) & (targets[:, 0] < tf.gather(lengths, partition.row_ids)))
    dense = Partition.of_lengths(lengths)
    targets += tf.gather(dense.starts, partition.row_ids)[:, None]
    return Ragged(_densify(targets, dense.splits[-1:], values.values, default, validate), dense)


def _densify(
    targets: tf.Tensor, shape: tf.Tensor, values: tf.Tensor, default: tf.Tensor, validate: bool
) -> tf.Tensor:
    return tf.raw_ops.SparseToDense(
        sparse_indices=targets,
        output_shape=shape,
        sparse_values=values,
        default_value=default,
        validate_indices=validate,
    )
