"""Ops that turn records into tensors."""

import functools
import math
from collections.abc import Callable, Sequence

import tensorflow as tf

from dataops_records._internal import Column as Feature
from dataops_records._internal import Schema
from tensorflow_dataops._parsing.examples import run_parser
from tensorflow_dataops._vectorize import columns, costs, lines, parsers
from tensorflow_dataops._vectorize.batch import Call, InPlace, Lazy, Made, rule
from tensorflow_dataops._vectorize.columns import Column, Partition, Ragged, Shared, Stacked
from tensorflow_dataops._vectorize.formulas import Line
from tensorflow_dataops._vectorize.fusion import RESHAPING
from tensorflow_dataops._vectorize.program import Ref, Unsupported
from tensorflow_dataops._vectorize.rules.sparse import AllIndices, Lengths

DECODERS = (
    *(*parsers.PARSERS, *lines.STRING_DECODERS),
    *("DataOps>UnpackRows", "DecodeCSV", "DecodePaddedRaw", "StringSplit", "StringSplitV2"),
)


def _with_row_ends(features: Sequence[Feature]) -> tuple[Feature, ...]:
    """A sparse or padded batch would hide where each record's values end."""
    return tuple(f.as_ragged() if f.is_sparse or f.is_padded else f for f in features)


@rule(" ".join(parsers.PARSERS))
def _parse(call: Call) -> list[Made]:
    if call.rank(0) != 0:
        raise Unsupported
    defaults = [call.shared(i) for i in call.numbers[parsers.first_default(call.node) :]]
    schema = parsers.schema_of(call.node, defaults)
    places = parsers.in_order_of(call.node, schema, range(len(call.node.specs)))
    refs = dict(zip(places, call.node.outputs, strict=True))
    results: dict[int, Made] = {}
    parsed = []
    for is_list, feature, parts in schema.output_indices():
        indices = list(parts.values())
        if line := _line_for(call, is_list, feature, refs[indices[0]]):
            alone = functools.cache(functools.partial(_run, call, schema, [(is_list, feature)]))
            values, *others = (functools.partial(_part, alone, i) for i in range(len(indices)))
            results.update(zip(indices, [InPlace(line, values), *others], strict=True))
        else:
            parsed.append((is_list, feature, indices))
    made = _run(call, schema, [each[:2] for each in parsed]) if parsed else []
    for (_, _, indices), of_feature in zip(parsed, made, strict=True):
        results.update(zip(indices, of_feature, strict=True))
    return [results[place] for place in places]


def _part(run: Callable[[], list[list[Lazy]]], index: int) -> Column:
    column = run()[0][index]
    return column() if callable(column) else column


def _run(call: Call, schema: Schema, wanted: Sequence[tuple[bool, Feature]]) -> list[list[Lazy]]:
    """Parses some features of `schema`, each with whether it is a feature list."""
    features, lists = (
        _with_row_ends([feature for is_list, feature in wanted if is_list == kind])
        for kind in (False, True)
    )
    asked = Schema(features, None if schema.lists is None else lists)
    outputs = run_parser(asked, call.stacked(0), [])
    parsed = {
        (is_list, feature.key): [outputs[index] for index in parts.values()]
        for is_list, feature, parts in asked.output_indices()
    }
    return [
        (_of_list if is_list else _of_example)(call, feature, parsed[is_list, feature.key])
        for is_list, feature in wanted
    ]


def _line_for(call: Call, is_list: bool, feature: Feature, ref: Ref) -> Line | None:
    """Reads a feature where it lies, if the parser's copy of it would be large."""

    def line(operation: str, *numbers: int) -> Line:
        return Line(operation, [call[0], Shared(tf.constant(feature.key))], numbers)

    is_decoded = any(user.type in lines.STRING_DECODERS for user in call.users(ref))
    if is_list:
        is_frames = feature.dtype == "bytes" and feature.shape == () and is_decoded
        return line("bytes_feature_list", int(feature.may_be_missing)) if is_frames else None
    if "Sequence" in call.node.type or feature.shape is None or feature.is_padded:
        return None
    if feature.dtype == "bytes" and feature.shape == () and _becomes_large(call, ref):
        return line("bytes_feature")
    is_required = feature.default.shape.num_elements() == 0
    if feature.dtype == "float32" and costs.is_large(ref) and is_required:
        return line("float_feature", *feature.shape)
    return None


def _becomes_large(call: Call, ref: Ref) -> bool:
    types = (*RESHAPING, "Cast", "DecodeRaw", "ParseTensor")
    results = (user.outputs[0] for user in call.users(ref) if user.type in types)
    return costs.is_large(ref) or any(_becomes_large(call, result) for result in results)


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
            lambda: AllIndices(partition.value_indices[:, None], partition),
            column,
            lambda: Lengths(partition.lengths[:, None], partition),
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


@rule("DecodeRaw")
def _decode_raw(call: Call) -> Column:
    """For short strings, and for the types and the byte order that a formula lacks."""
    if call.rank(0) != 0:
        raise Unsupported
    if _becomes_large(call, call.node.outputs[0]):
        raise Unsupported("works on large tensors, which are no faster in batches")
    texts = call.stacked(0)
    lengths, size = tf.strings.length(texts), call.attr("out_type").size
    call.require(tf.equal(lengths % size, 0))
    return Ragged(call.again(tf.strings.reduce_join(texts)), Partition.of_lengths(lengths // size))


@rule("DecodeCSV")
def _decode_csv(call: Call) -> list[Column]:
    defaults = map(call.shared, call.numbers[1:])
    return list(map(Stacked, call.again_all(call.stacked(0), *defaults)))
