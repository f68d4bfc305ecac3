"""Ops that turn records into tensors."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import tensorflow as tf

from dataops_records._internal import Column as Feature
from dataops_records._internal import Schema
from tensorflow_dataops._parsing.examples import run_parser
from tensorflow_dataops._vectorize import columns, parsers
from tensorflow_dataops._vectorize.batch import Call, Lazy, is_large, rule
from tensorflow_dataops._vectorize.columns import Column, Partition, Ragged, Stacked
from tensorflow_dataops._vectorize.program import Unsupported

DECODERS = (*parsers.PARSERS, "DecodeCSV", "DecodeRaw", "DecodePaddedRaw")


@dataclass(frozen=True, eq=False)
class _AllIndices(Ragged):
    """The indices of a sparse vector that has no gaps."""


@dataclass(frozen=True, eq=False)
class _Lengths(Stacked):
    """The dense shapes of such vectors."""

    partition: Partition


def _with_row_ends(features: Sequence[Feature]) -> tuple[Feature, ...]:
    """A sparse or padded batch would hide where each record's values end."""
    return tuple(f.as_ragged() if f.is_sparse or f.is_padded else f for f in features)


@rule(" ".join(parsers.PARSERS))
def _parse(call: Call) -> list[Lazy]:
    if call.rank(0) != 0:
        raise Unsupported
    defaults = [call.shared(i) for i in call.numbers[parsers.first_default(call.node) :]]
    schema = parsers.schema_of(call.node, defaults)
    asked = Schema(_with_row_ends(schema.features), schema.lists and _with_row_ends(schema.lists))
    outputs = run_parser(asked, call.stacked(0), [])
    parsed = {
        (is_list, feature.key): [outputs[index] for index in parts.values()]
        for is_list, feature, parts in asked.output_indices()
    }
    results: dict[int, Lazy] = {}
    for is_list, feature, parts in schema.output_indices():
        made = (_of_list if is_list else _of_example)(call, feature, parsed[is_list, feature.key])
        results.update(zip(parts.values(), made, strict=True))
    return parsers.in_order_of(call.node, schema, [results[index] for index in sorted(results)])


def _whole_splits(partition: Partition, feature: Feature) -> Lazy:
    """The splits of one row."""
    dtype = tf.int32 if feature.int32_splits else tf.int64
    return lambda: Stacked(tf.cast(tf.pad(partition.lengths[:, None], [[0, 0], [1, 0]]), dtype))


def _of_example(call: Call, feature: Feature, tensors: Sequence[tf.Tensor]) -> list[Lazy]:
    if feature.layout == "dense" and not feature.is_padded:
        return [Stacked(tensors[0])]
    partition = Partition(tensors[1])
    column = Ragged(tensors[0], partition)
    if feature.layout == "ragged":
        return [column, _whole_splits(partition, feature)]
    if feature.layout == "sparse":
        return [
            lambda: _AllIndices(partition.value_indices[:, None], partition),
            column,
            lambda: _Lengths(partition.lengths[:, None], partition),
        ]
    assert feature.shape is not None
    step = feature.shape[1:]
    if not step:
        return [column]
    call.require(tf.equal(partition.splits % math.prod(step), 0))
    values = tf.reshape(column.values, [-1, *step])
    return [Ragged(values, Partition(partition.splits // math.prod(step)))]


def _of_list(call: Call, feature: Feature, tensors: Sequence[tf.Tensor]) -> list[Lazy]:
    if feature.layout == "dense":
        return [columns.unpadded(*tensors), Stacked(tensors[1])]
    values, rows, steps = tensors[0], Partition(tensors[1]), Partition(tensors[2])
    splits, partition = columns.own_splits(rows, tensors[2])
    if feature.layout == "ragged":
        return [Ragged(values, partition), _whole_splits(rows, feature), splits]
    indices = tf.stack([tf.gather(rows.value_indices, steps.row_ids), steps.value_indices], 1)
    longest = tf.maximum(tf.math.unsorted_segment_max(steps.lengths, rows.row_ids, call.rows), 0)
    shapes = tf.stack([rows.lengths, longest], 1)
    return [Ragged(indices, partition), Ragged(values, partition), Stacked(shapes)]


@rule("SparseToDense")
def _sparse_to_dense(call: Call) -> Column:
    indices, shapes, values = call[0], call[1], call[2]
    if not (isinstance(indices, Ragged) and isinstance(values, Ragged)) or call.rank(0) != 2:
        raise Unsupported
    partition = indices.partition
    if values.partition is not partition:
        call.require(tf.equal(values.partition.splits, partition.splits))
    is_whole = isinstance(indices, _AllIndices) and isinstance(shapes, _Lengths)
    if is_whole and getattr(shapes, "partition", None) is partition:
        return values
    targets, default = tf.cast(indices.values, tf.int64), call.shared(3)
    validate = call.attr("validate_indices")
    if isinstance(shapes, columns.Shared):
        targets = tf.concat([partition.row_ids[:, None], targets], 1)
        shape = tf.concat([[call.rows], tf.cast(shapes.tensor, tf.int64)], 0)
        return Stacked(_densify(targets, shape, values.values, default, validate))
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


@rule("DecodeRaw")
def _decode_raw(call: Call) -> Column:
    if call.rank(0) != 0:
        raise Unsupported
    texts = call.stacked(0)
    reshaped = [user.outputs[0] for user in call.users() if user.type == "Reshape"]
    if any(is_large(ref) for ref in reshaped):
        raise Unsupported("works on large tensors, which are no faster in batches")
    if any(
        ref.node.inputs[1].node.is_constant and ref.shape.is_fully_defined() for ref in reshaped
    ):
        return Stacked(call.again(texts))  # Any other length would be an error.
    if any(not ref.node.inputs[1].node.is_constant for ref in reshaped):
        raise Unsupported("gives a tensor whose shape differs between records")
    lengths, size = tf.strings.length(texts), call.attr("out_type").size
    call.require(tf.equal(lengths % size, 0))
    return Ragged(call.again(tf.strings.reduce_join(texts)), Partition.of_lengths(lengths // size))


@rule("DecodeCSV")
def _decode_csv(call: Call) -> list[Column]:
    defaults = map(call.shared, call.numbers[1:])
    return list(map(Stacked, call.again_all(call.stacked(0), *defaults)))
