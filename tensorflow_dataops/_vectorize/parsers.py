"""What a parse op is asked for, and the same request to our parser."""

import itertools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

import tensorflow as tf

from tensorflow_dataops._runtime.plugin import kernels
from tensorflow_dataops._vectorize.program import Node, Unsupported

STOCK_PARSERS = ("ParseExampleV2", "ParseSequenceExampleV2")
PARSERS = (*STOCK_PARSERS, "DataOps>ParseExample", "DataOps>ParseSequenceExample")
_KINDS = ("dense", "sparse", "ragged")


@dataclass(eq=False)
class Feature:
    kind: str  # One of _KINDS.
    is_list: bool  # Whether it is a feature list of a SequenceExample.
    key: bytes
    dtype: tf.DType
    shape: tf.TensorShape | None = None  # If it is dense.
    default: Any = None  # If it is dense: a tensor or, for a list, whether it may be missing.
    split_type: tf.DType = tf.int64
    outputs: list[int] = field(default_factory=list)  # The places of its tensors among the node's.


def _tensors_each(kind: str, is_list: bool) -> int:
    return {"dense": 1 + is_list, "sparse": 3, "ragged": 2 + is_list}[kind]


def _groups(features: Sequence[Feature], kinds: Sequence[str]) -> Iterator[Feature]:
    """The feature that each output of a parse op belongs to."""
    for is_list, kind in itertools.product((False, True), kinds):
        group = [f for f in features if (f.is_list, f.kind) == (is_list, kind)]
        yield from group * _tensors_each(kind, is_list)


def _known(node: Node, number: int) -> list[Any]:
    if (value := node.inputs[number].known()) is None:
        raise Unsupported("has keys that are not constants")
    return value.tolist()


def _features(is_list: bool, keys: Sequence[Any], defaults: Any, *attributes: Any) -> list[Feature]:
    """`keys` are by kind."""
    dense_types, shapes, sparse_types, ragged_types, split_types = attributes
    dense = zip(keys[0], dense_types, map(tf.TensorShape, shapes), defaults, strict=True)
    ragged = zip(keys[2], ragged_types, split_types, strict=True)
    return [
        *(Feature("dense", is_list, *fields) for fields in dense),
        *(Feature("sparse", is_list, *pair) for pair in zip(keys[1], sparse_types, strict=True)),
        *(Feature("ragged", is_list, key, dtype, split_type=s) for key, dtype, s in ragged),
    ]


def first_default(node: Node) -> int:
    """The number of the input at which the defaults of dense features begin."""
    return {"ParseExampleV2": 5, "ParseSequenceExampleV2": 9}.get(node.type, 2)


def features_of(node: Node, defaults: Sequence[tf.Tensor]) -> list[Feature]:
    def attributes(prefix: str, dense_types: str) -> list[Any]:
        names = ("dense_shapes", "sparse_types", "ragged_value_types", "ragged_split_types")
        return [node.attr(dense_types), *(node.attr(prefix + name) for name in names)]

    if node.type in STOCK_PARSERS:
        keys = [_known(node, number) for number in (3, 2, 4)]
        names = ("", "Tdense") if node.type == "ParseExampleV2" else ("context_", "Tcontext_dense")
        features = _features(False, keys, defaults, *attributes(*names))
        if "Sequence" in node.type:
            keys = [_known(node, number) for number in (6, 5, 7)]
            lists = attributes("feature_list_", "feature_list_dense_types")
            features += _features(True, keys, _known(node, 8), *lists)
    else:
        keys = [node.attr(f"{kind}_keys") for kind in _KINDS]
        features = _features(False, keys, defaults, *attributes("", "dense_types"))
        if "Sequence" in node.type:
            keys = [node.attr(f"list_{kind}_keys") for kind in _KINDS]
            lists = attributes("list_", "list_dense_types")
            features += _features(True, keys, node.attr("list_dense_allow_missing"), *lists)
    kinds = ("sparse", "dense", "ragged") if node.type in STOCK_PARSERS else _KINDS
    for place, feature in enumerate(_groups(features, kinds)):
        feature.outputs.append(place)
    return features


def parse(
    node: Node, serialized: tf.Tensor, names: Any, features: Sequence[Feature]
) -> dict[Feature, list[tf.Tensor]]:
    """Runs our parser for the kind of message that `node` reads."""

    def attributes(is_list: bool) -> dict[str, Any]:
        dense, sparse, ragged = (
            [f for f in features if (f.is_list, f.kind) == (is_list, kind)] for kind in _KINDS
        )
        defaults = [feature.default for feature in dense]
        found = {
            "dense_keys": [feature.key for feature in dense],
            "dense_shapes": [feature.shape for feature in dense],
            "sparse_keys": [feature.key for feature in sparse],
            "sparse_types": [feature.dtype for feature in sparse],
            "ragged_keys": [feature.key for feature in ragged],
            "ragged_value_types": [feature.dtype for feature in ragged],
            "ragged_split_types": [feature.split_type for feature in ragged],
        }
        if not is_list:
            return {**found, "dense_defaults": defaults, "num_sparse": len(sparse)}
        found.update(dense_types=[f.dtype for f in dense], dense_allow_missing=defaults)
        counts = {"num_list_dense": len(dense), "num_list_sparse": len(sparse)}
        return {**{f"list_{name}": value for name, value in found.items()}, **counts}

    if "Sequence" in node.type:
        outputs = kernels.data_ops_parse_sequence_example(
            serialized,
            names,
            sequence_example=True,
            **attributes(False),
            **attributes(True),
        )
    else:
        outputs = kernels.data_ops_parse_example(serialized, names, **attributes(False))
    parsed: dict[Feature, list[tf.Tensor]] = {feature: [] for feature in features}
    tensors = itertools.chain.from_iterable(outputs)
    for feature, tensor in zip(_groups(features, _KINDS), tensors, strict=True):
        parsed[feature].append(tensor)
    return parsed


def parses_batches(node: Node) -> bool:
    """Whether `node` is a stock parser that ours would beat. For one record it would not."""
    return node.type in STOCK_PARSERS and node.inputs[0].shape.rank == 1


def substitute_parser(node: Node, inputs: list[tf.Tensor]) -> list[tf.Tensor] | None:
    if not parses_batches(node):
        return None
    features = features_of(node, inputs[first_default(node) :])
    parsed = parse(node, inputs[0], inputs[1], features)
    placed = {p: t for f in features for p, t in zip(f.outputs, parsed[f], strict=True)}
    return [placed[place] for place in range(len(placed))]
