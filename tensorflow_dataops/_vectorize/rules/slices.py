"""Ops that take parts of tensors."""

import tensorflow as tf

from tensorflow_dataops._vectorize.batch import Call, rule
from tensorflow_dataops._vectorize.columns import Column, Ragged, Shared, Stacked
from tensorflow_dataops._vectorize.program import Unsupported
from tensorflow_dataops._vectorize.rules.elementwise import on_input, on_values
from tensorflow_dataops._vectorize.rules.reductions import normal_axis

_MASKS = ("begin_mask", "end_mask", "ellipsis_mask", "new_axis_mask", "shrink_axis_mask")


def _slice_rows(tensor: tf.Tensor, bounds: list[tf.Tensor], masks: dict[str, int]) -> tf.Tensor:
    """Slices every dimension but the first."""
    begin, end, strides = (tf.pad(bound, [[1, 0]], constant_values=1) for bound in bounds)
    shifted = {name: mask << 1 | (name in _MASKS[:2]) for name, mask in masks.items()}
    return tf.raw_ops.StridedSlice(input=tensor, begin=begin, end=end, strides=strides, **shifted)


@rule("StridedSlice")
def _strided_slice(call: Call) -> Column:
    masks = {name: call.attr(name) for name in _MASKS}
    if isinstance(call[0], Stacked) and all(isinstance(call[i], Shared) for i in (1, 2, 3)):
        return Stacked(_slice_rows(call.stacked(0), [call.shared(i) for i in (1, 2, 3)], masks))
    strides = call.known(3)
    if not strides:
        return call[0]
    if masks["ellipsis_mask"] & 1:
        if len(strides) - 1 - masks["new_axis_mask"].bit_count() >= call.rank(0):
            raise Unsupported("takes a tensor whose length differs between records")
        return on_input(call, 0)
    is_index = strides == [1] and {k for k, mask in masks.items() if mask} == {"shrink_axis_mask"}
    if is_index and isinstance(call[0], Shared):  # As in `batch_sizes[bucket]`.
        index = call.stacked(1)[:, 0]
        size = tf.shape(call.shared(0), index.dtype)[0]
        return Stacked(tf.gather(call.shared(0), tf.where(index < 0, index + size, index)))
    if masks["new_axis_mask"] & 1 or strides[:1] != [1] or isinstance(call[0], Shared):
        raise Unsupported("takes a tensor whose length differs between records")
    column = _slice_first_axis(call, masks)
    if len(strides) == 1:
        return column
    bounds = [call.shared(i)[1:] for i in (1, 2, 3)]
    masks = {name: mask >> 1 for name, mask in masks.items()}
    if isinstance(column, Ragged):
        return column.with_values(_slice_rows(column.values, bounds, masks))
    return Stacked(_slice_rows(column.tensor, bounds, masks))


def _slice_first_axis(call: Call, masks: dict[str, int]) -> Stacked | Ragged:
    column = call.ragged(0)
    partition = column.partition

    def row_index(number: int) -> tf.Tensor:
        """Counted from the start of each row."""
        given = call.shared(number) if isinstance(call[number], Shared) else call.stacked(number)
        index = tf.cast(given[..., 0], tf.int64)
        return tf.where(index < 0, index + partition.lengths, index)

    def bound(number: int) -> tf.Tensor:
        return partition.starts + tf.minimum(tf.maximum(row_index(number), 0), partition.lengths)

    if masks["shrink_axis_mask"] & 1:
        if masks["begin_mask"] & 1:
            raise Unsupported
        index = row_index(1)
        call.require((index >= 0) & (index < partition.lengths))
        return Stacked(tf.gather(column.values, partition.starts + index))
    if masks["begin_mask"] & masks["end_mask"] & 1:
        return column
    starts = partition.starts if masks["begin_mask"] & 1 else bound(1)
    return column.between(starts, partition.ends if masks["end_mask"] & 1 else bound(2))


@rule("Slice")
def _slice(call: Call) -> Column:
    if isinstance(column := call[0], Ragged):
        begin, size = call.known(1), call.known(2)
        partition = column.partition
        starts = partition.starts + begin[0]
        ends = partition.ends if size[0] == -1 else starts + size[0]
        call.require((begin[0] >= 0) & (starts <= ends) & (ends <= partition.ends))
        column = column.between(starts, tf.minimum(ends, partition.ends))
        return column.with_values(tf.slice(column.values, [0, *begin[1:]], [-1, *size[1:]]))
    begin = tf.pad(call.shared(1), [[1, 0]])
    size = tf.pad(call.shared(2), [[1, 0]], constant_values=-1)
    return Stacked(tf.slice(call.stacked(0), begin, size))


@rule("GatherV2")
def _gather(call: Call) -> Column:
    axis, params = normal_axis(call.known(2), call.rank(0)), call[0]
    if call.attr("batch_dims") != 0:
        raise Unsupported
    if isinstance(params, Shared):
        if axis > 0:
            raise Unsupported
        return on_input(call, 1)
    if isinstance(params, Ragged) and axis > 0:
        return on_input(call, 0)
    if axis == 0 and (isinstance(params, Ragged) or isinstance(call[1], Ragged)):
        return _gather_from_lists(call, call.ragged(0), call.batch.stacked(call.node.inputs[1]))
    if isinstance(call[1], Shared):
        return Stacked(tf.gather(call.stacked(0), call.shared(1), axis=axis + 1))
    return Stacked(tf.gather(call.stacked(0), call.stacked(1), axis=axis + 1, batch_dims=1))


def _gather_from_lists(call: Call, lists: Ragged, indices: Stacked | Ragged) -> Column:
    def per_index(of_rows: tf.Tensor) -> tf.Tensor:
        ones = [1] * (call.rank(1) - isinstance(indices, Ragged))
        if isinstance(indices, Ragged):
            of_rows = tf.gather(of_rows, indices.partition.row_ids)
        return tf.reshape(of_rows, [-1, *ones])

    def gather(given: tf.Tensor) -> tf.Tensor:
        places = tf.cast(given, tf.int64)
        call.require((places >= 0) & (places < per_index(lists.partition.lengths)))
        return tf.gather(lists.values, places + per_index(lists.partition.starts))

    return on_values(indices, gather)


@rule("Unpack")
def _unpack(call: Call) -> list[Column]:
    axis, column = normal_axis(call.attr("axis"), call.rank(0)), call[0]
    if isinstance(column, Ragged) and axis > 0:
        return list(map(column.with_values, tf.unstack(column.values, call.attr("num"), axis)))
    return list(map(Stacked, tf.unstack(call.stacked(0), call.attr("num"), axis + 1)))


@rule("Split SplitV")
def _split(call: Call) -> list[Column]:
    if call.node.type == "Split":
        axis = normal_axis(call.known(0), call.rank(1))
        return list(map(Stacked, call.again_all(axis + 1, call.stacked(1))))
    axis = normal_axis(call.known(2), call.rank(0))
    return list(map(Stacked, call.again_all(call.stacked(0), call.shared(1), axis + 1)))
