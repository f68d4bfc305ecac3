"""Ops that ask for shapes, change them, or put tensors together."""

import math

import tensorflow as tf

from tensorflow_dataops._vectorize import columns
from tensorflow_dataops._vectorize.batch import Call, rule
from tensorflow_dataops._vectorize.columns import Column, Partition, Ragged, Shared, Stacked
from tensorflow_dataops._vectorize.program import Unsupported
from tensorflow_dataops._vectorize.rules.elementwise import common_partition, on_values
from tensorflow_dataops._vectorize.rules.reductions import normal_axis


@rule("Shape Size")
def _shape(call: Call) -> Column:
    ref, dtype, fusion = call.node.inputs[0], call.attr("out_type"), call.batch.fusion
    if fusion.is_pending(ref):
        shape = [call.rank(0)] if call.node.type == "Shape" else []
        return on_values(
            fusion.measure(ref, call.node.type.lower(), shape), lambda x: tf.cast(x, dtype)
        )
    column = call[0]
    if not isinstance(column, Ragged):
        shape = tf.cast(columns.inner_shape(column.tensor), dtype)
        return Shared(shape if call.node.type == "Shape" else tf.reduce_prod(shape))
    lengths, inner = column.partition.lengths, columns.inner_shape(column.values)
    if call.node.type == "Size":
        return Stacked(tf.cast(lengths * tf.reduce_prod(inner), dtype))
    shapes = lengths[:, tf.newaxis]
    if call.rank(0) > 1:
        shapes = tf.concat([shapes, columns.repeated(inner, call.rows)], 1)
    return Stacked(tf.cast(shapes, dtype))


@rule("Reshape")
def _reshape(call: Call) -> Column:
    column = call[0]
    if not isinstance(column, Ragged):
        shape = tf.reshape(call.shared(1), [-1])
        return Stacked(columns.reshape_rows(call.stacked(0), call.rows, shape))
    if call.is_shared(1):
        return _reshape_lists(call, column, tf.nest.flatten(call.known(1)))
    target = call.node.outputs[0].shape
    if not columns.is_list(target) or call.rank(1) != 1:
        raise Unsupported("takes a tensor whose length differs between records")
    result = _reshape_lists(call, column, [-1, *target[1:]])
    assert isinstance(result, Ragged)
    asked = tf.cast(call.stacked(1), tf.int64)
    call.require(tf.equal(asked[:, 0], result.partition.lengths) | tf.equal(asked[:, 0], -1))
    if target.rank > 1:
        call.require(tf.equal(asked[:, 1:], target[1:].as_list()))
    return result


def _reshape_lists(call: Call, column: Ragged, shape: list[int]) -> Column:
    each = call.shape(0)[1:].num_elements()
    if not each or any(size <= 0 for size in shape[1:]):
        raise Unsupported("takes a tensor whose length differs between records")
    if shape[:1] != [-1]:
        call.require(tf.equal(column.partition.lengths * each, math.prod(shape)))
        return Stacked(columns.reshape_rows(column.values, call.rows, shape))
    values, new_each = tf.reshape(column.values, shape), math.prod(shape[1:])
    if new_each == each:
        return column.with_values(values)
    splits = column.partition.splits * each
    call.require(tf.equal(splits % new_each, 0))
    return Ragged(values, Partition(splits // new_each))


@rule("ExpandDims")
def _expand_dims(call: Call) -> Column:
    (axis,), column = tf.nest.flatten(call.known(1)), call[0]
    axis = normal_axis(axis, call.rank(0) + 1)
    if isinstance(column, Ragged) and axis > 0:
        return column.with_values(tf.expand_dims(column.values, axis))
    return Stacked(tf.expand_dims(call.stacked(0), axis + 1))


@rule("Squeeze")
def _squeeze(call: Call) -> Column:
    shape, column = call.shape(0), call[0]
    axes = [normal_axis(axis, shape.rank) for axis in call.attr("squeeze_dims")]
    if not axes:
        if not shape.is_fully_defined():
            raise Unsupported("takes a tensor of unknown shape")
        axes = [axis for axis, size in enumerate(shape) if size == 1]
    if not axes:
        return column
    if not isinstance(column, Ragged):
        return Stacked(tf.squeeze(column.tensor, [axis + 1 for axis in axes]))
    inner = [axis for axis in axes if axis > 0]
    values = tf.squeeze(column.values, inner) if inner else column.values
    if 0 not in axes:
        return column.with_values(values)
    call.require(tf.equal(column.partition.lengths, 1))
    return Stacked(values)


@rule("Transpose")
def _transpose(call: Call) -> Column:
    order, column = [normal_axis(axis, call.rank(0)) for axis in call.known(1)], call[0]
    if isinstance(column, Ragged) and order[0] == 0:
        return column.with_values(tf.transpose(column.values, order))
    return Stacked(tf.transpose(call.stacked(0), [0, *(axis + 1 for axis in order)]))


@rule("Tile")
def _tile(call: Call) -> Column:
    return Stacked(tf.tile(call.stacked(0), tf.pad(call.shared(1), [[1, 0]], constant_values=1)))


def _has_ragged(call: Call) -> bool:
    return any(isinstance(call[number], Ragged) for number in call.numbers)


@rule("Pack")
def _pack(call: Call) -> Column:
    axis = normal_axis(call.attr("axis"), call.rank(0) + 1)
    if axis > 0 and _has_ragged(call):
        parts = [call.ragged(number) for number in call.numbers]
        return common_partition(call, parts).with_values(tf.stack([p.values for p in parts], axis))
    return Stacked(tf.stack([call.stacked(number) for number in call.numbers], axis + 1))


def join_rows(parts: list[Ragged]) -> Ragged:
    """Each row of the result is that row of every part, end to end."""
    starts, ends, offset = [], [], 0
    for part in parts:
        starts.append(part.partition.starts + offset)
        ends.append(part.partition.ends + offset)
        offset += part.partition.splits[-1]
    joined = parts[0].with_values(tf.concat([part.values for part in parts], 0))
    pieces = joined.between(*(tf.reshape(tf.stack(side, 1), [-1]) for side in (starts, ends)))
    return Ragged(pieces.values, Partition(pieces.partition.splits[:: len(parts)]))


@rule("ConcatV2")
def _concat(call: Call) -> Column:
    *numbers, last = call.numbers
    axis = normal_axis(call.known(last), call.rank(0))
    if not _has_ragged(call):
        return Stacked(tf.concat([call.stacked(number) for number in numbers], axis + 1))
    parts = [call.ragged(number) for number in numbers]
    if axis == 0:
        return join_rows(parts)
    return common_partition(call, parts).with_values(tf.concat([p.values for p in parts], axis))


def _filled(call: Call, lengths: tf.Tensor, value: tf.Tensor) -> Ragged:
    call.require(lengths >= 0)
    partition = Partition.of_lengths(tf.maximum(lengths, 0))
    return Ragged(tf.fill(partition.splits[-1:], value), partition)


@rule("Pad PadV2")
def _pad(call: Call) -> Column:
    dtype = call.attr("T")
    value = call.shared(2) if call.node.type == "PadV2" else tf.zeros([], dtype)
    if isinstance(call[0], Stacked) and isinstance(call[1], Shared):
        widths = tf.pad(call.shared(1), [[1, 0], [0, 0]])
        return Stacked(tf.pad(call.stacked(0), widths, constant_values=value))
    if call.rank(0) != 1:
        raise Unsupported("takes a tensor whose length differs between records")
    before, after = (_filled(call, call.stacked(1)[:, 0, side], value) for side in (0, 1))
    return join_rows([before, call.ragged(0), after])


@rule("MirrorPad")
def _mirror_pad(call: Call) -> Column:
    return Stacked(call.again(call.stacked(0), tf.pad(call.shared(1), [[1, 0], [0, 0]])))


@rule("Fill")
def _fill(call: Call) -> Column:
    if isinstance(call[0], Shared):
        shape = tf.reshape(call.shared(0), [-1])
        flat = tf.repeat(call.stacked(1), tf.reduce_prod(shape))
        return Stacked(columns.reshape_rows(flat, call.rows, shape))
    if call.shape(0) != [1]:
        raise Unsupported("has an argument that differs between records")
    return _filled(call, call.stacked(0)[:, 0], call.shared(1))


@rule("BroadcastTo")
def _broadcast_to(call: Call) -> Column:
    tensor, shape = call.stacked(0), call.known(1)
    for _ in range(len(shape) - call.rank(0)):
        tensor = tf.expand_dims(tensor, 1)
    return Stacked(tf.broadcast_to(tensor, [call.rows, *shape]))


@rule("Roll")
def _roll(call: Call) -> Column:
    axes = tf.nest.map_structure(lambda axis: normal_axis(axis, call.rank(0)), call.known(2))
    if not isinstance(column := call[0], Ragged):
        shifted = tf.nest.map_structure(lambda axis: axis + 1, axes)
        return Stacked(call.again(call.stacked(0), call.shared(1), shifted))
    if tf.nest.flatten(axes) != [0]:
        raise Unsupported("takes a tensor whose length differs between records")
    shift, partition = tf.cast(tf.reshape(call.stacked(1), [-1]), tf.int64), column.partition
    cuts = partition.ends - shift % tf.maximum(partition.lengths, 1)
    return join_rows([column.between(cuts, partition.ends), column.between(partition.starts, cuts)])


@rule("Range")
def _range(call: Call) -> Column:
    if call.known(2) != 1 or call.attr("Tidx") not in (tf.int32, tf.int64):
        raise Unsupported
    starts, ends = call.stacked(0), call.stacked(1)
    call.require(starts <= ends)
    return columns.ranges(starts, ends)
