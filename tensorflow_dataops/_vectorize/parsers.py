"""What a parse op is asked for, and the same request to our parser."""

from collections.abc import Sequence
from typing import Any

import tensorflow as tf

from dataops_records._internal import Column, Schema, dtype_name, shape_of
from tensorflow_dataops._parsing.examples import run_parser
from tensorflow_dataops._vectorize.program import Node, Unsupported

STOCK_PARSERS = ("ParseExampleV2", "ParseSequenceExampleV2")
PARSERS = (*STOCK_PARSERS, "DataOps>ParseExample", "DataOps>ParseSequenceExample")
_LAYOUTS = ("dense", "sparse", "ragged")


def _known(node: Node, number: int) -> list[Any]:
    if (value := node.inputs[number].known()) is None:
        raise Unsupported("has keys that are not constants")
    return value.tolist()


def _columns(
    is_list: bool, keys: Sequence[Any], defaults: Any, *attributes: Any
) -> tuple[Column, ...]:
    """`keys` are by layout. The default of a list says whether it may be missing."""
    dense_types, shapes, sparse_types, ragged_types, split_types = attributes
    columns = []
    for key, dtype, shape, default in zip(keys[0], dense_types, shapes, defaults, strict=True):
        column = Column(key, dtype_name(dtype), shape_of(tf.TensorShape(shape)))
        columns.append(column._replace(**{"may_be_missing" if is_list else "default": default}))
    for key, dtype in zip(keys[1], sparse_types, strict=True):
        columns.append(Column(key, dtype_name(dtype), None, is_sparse=True))
    for key, dtype, splits in zip(keys[2], ragged_types, split_types, strict=True):
        columns.append(Column(key, dtype_name(dtype), None, int32_splits=splits == tf.int32))
    return tuple(columns)


def first_default(node: Node) -> int:
    """The number of the input at which the defaults of dense features begin."""
    return {"ParseExampleV2": 5, "ParseSequenceExampleV2": 9}.get(node.type, 2)


def schema_of(node: Node, defaults: Sequence[tf.Tensor]) -> Schema:
    def attributes(prefix: str, dense_types: str) -> list[Any]:
        names = ("dense_shapes", "sparse_types", "ragged_value_types", "ragged_split_types")
        return [node.attr(dense_types), *(node.attr(prefix + name) for name in names)]

    lists = None
    if node.type in STOCK_PARSERS:
        keys = [_known(node, number) for number in (3, 2, 4)]
        names = ("", "Tdense") if node.type == "ParseExampleV2" else ("context_", "Tcontext_dense")
        features = _columns(False, keys, defaults, *attributes(*names))
        if "Sequence" in node.type:
            keys = [_known(node, number) for number in (6, 5, 7)]
            of_lists = attributes("feature_list_", "feature_list_dense_types")
            lists = _columns(True, keys, _known(node, 8), *of_lists)
    else:
        keys = [node.attr(f"{layout}_keys") for layout in _LAYOUTS]
        features = _columns(False, keys, defaults, *attributes("", "dense_types"))
        if "Sequence" in node.type:
            keys = [node.attr(f"list_{layout}_keys") for layout in _LAYOUTS]
            of_lists = attributes("list_", "list_dense_types")
            lists = _columns(True, keys, node.attr("list_dense_allow_missing"), *of_lists)
    return Schema(features, lists)


def in_order_of(node: Node, schema: Schema, outputs: Sequence[Any]) -> list[Any]:
    """Puts `schema.outputs()` in the node's order. Stock's parsers give sparse features first."""
    if node.type not in STOCK_PARSERS:
        return list(outputs)
    groups = (schema.features, schema.lists or ())
    ranks = [(o.is_list, not groups[o.is_list][o.column].is_sparse) for o in schema.outputs()]
    return [outputs[index] for index in sorted(range(len(outputs)), key=ranks.__getitem__)]


def parses_batches(node: Node) -> bool:
    """Whether `node` is a stock parser that ours would beat. For one record it would not."""
    return node.type in STOCK_PARSERS and node.inputs[0].shape.rank == 1


def substitute_parser(node: Node, inputs: list[tf.Tensor]) -> list[tf.Tensor] | None:
    if not parses_batches(node):
        return None
    schema = schema_of(node, inputs[first_default(node) :])
    return in_order_of(node, schema, run_parser(schema, inputs[0], inputs[1]))
