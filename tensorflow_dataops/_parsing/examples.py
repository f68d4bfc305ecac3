"""Parses serialized `tf.train.Example` and `tf.train.SequenceExample` messages."""

import hashlib
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

import tensorflow as tf

from tensorflow_dataops._runtime import tf_private
from tensorflow_dataops._runtime.plugin import kernels

Parsed = dict[str, Any]
_ATTRIBUTES = (
    *("dense_keys", "dense_shapes", "sparse_keys", "sparse_types"),
    *("ragged_keys", "ragged_value_types", "ragged_split_types"),
)


class FeatureColumns:
    """The flat tensors that the kernels parse `features` into, and the way back to a dict.

    The order is: every dense tensor; every sparse feature's indices, then their values, then their
    shapes; every ragged feature's values, then their row splits.
    """

    def __init__(self, features: Mapping[str, Any]) -> None:
        if not features:
            raise ValueError(f"`features` must name at least one feature, got {features!r}")
        self._features, self._params = tf_private.parse_parameters(features)

    @property
    def dense_keys(self) -> list[str]:
        """The keys of the first columns, in order."""
        return list(self._params.dense_keys)

    @property
    def all_dense(self) -> bool:
        """Whether the columns are the result already, one for each of `dense_keys`."""
        return not (self._params.sparse_keys or self._params.ragged_keys)

    def op_arguments(self) -> dict[str, Any]:
        """The attributes of an op that parses these features, and its input `dense_defaults`."""
        return _op_arguments(self._params)

    def specs(self, rows: int | None) -> list[tf.TensorSpec]:
        """The columns of a batch of `rows` Examples."""
        return _specs(self._params, rows, lists=False)

    def assemble(self, columns: Sequence[tf.Tensor], *, batched: bool = True) -> Parsed:
        """What `tf.io.parse_example` returns, given the columns."""
        return _assemble(self._features, self._params, iter(columns), batched, lists=False)[0]


class SequenceColumns:
    """The same for SequenceExamples.

    The context's columns come first, and then the feature lists' in the same order. Their lengths
    follow the dense lists, and their splits of steps into values follow the ragged lists.
    """

    all_dense = False

    def __init__(
        self,
        context_features: Mapping[str, Any] | None,
        sequence_features: Mapping[str, Any] | None,
    ) -> None:
        if not (context_features or sequence_features):
            raise ValueError(
                "`context_features` or `sequence_features` must name at least one feature"
            )
        self._context_features, self._list_features = context_features, sequence_features
        self._context, self._lists = tf_private.sequence_parameters(
            context_features, sequence_features
        )
        for key, default in self._lists.dense_defaults.items():
            if default is not None:
                raise ValueError(f"feature list {key!r} cannot have a `default_value`")

    def op_arguments(self) -> dict[str, Any]:
        lists = self._lists
        return {
            **_op_arguments(self._context, lists),
            **{f"list_{name}": getattr(lists, name) for name in (*_ATTRIBUTES, "dense_types")},
            "list_dense_allow_missing": [key in lists.dense_defaults for key in lists.dense_keys],
            "sequence_example": True,
        }

    def specs(self, rows: int | None) -> list[tf.TensorSpec]:
        return _specs(self._context, rows, lists=False) + _specs(self._lists, rows, lists=True)

    def assemble(
        self, columns: Sequence[tf.Tensor], *, batched: bool = True
    ) -> tuple[Parsed, Parsed, Parsed]:
        """What `tf.io.parse_sequence_example` returns, given the columns."""
        rest = iter(columns)
        context, _ = _assemble(self._context_features, self._context, rest, batched, lists=False)
        return context, *_assemble(self._list_features, self._lists, rest, batched, lists=True)


def _op_arguments(params: Any, *others: Any) -> dict[str, Any]:
    keys = "".join(ascii([p.dense_keys, p.sparse_keys, p.ragged_keys]) for p in (params, *others))
    return {
        "dense_defaults": params.dense_defaults_vec,
        **{name: getattr(params, name) for name in _ATTRIBUTES},
        # Keeps long keys apart in TensorFlow's kernel cache, which abbreviates them.
        "keys_digest": hashlib.blake2b(keys.encode(), digest_size=16).hexdigest(),
    }


def _specs(params: Any, rows: int | None, *, lists: bool) -> list[tf.TensorSpec]:
    dense = zip(params.dense_shapes, params.dense_types, strict=True)
    outer = [rows, None] if lists else [rows]
    rank, splits = len(outer) + 1, None if rows is None else rows + 1
    return [
        *(tf.TensorSpec([*outer, *shape], dtype) for shape, dtype in dense),
        *(tf.TensorSpec([rows], tf.int64) for _ in params.dense_types if lists),
        *(tf.TensorSpec([None, rank], tf.int64) for _ in params.sparse_types),
        *(tf.TensorSpec([None], dtype) for dtype in params.sparse_types),
        *(tf.TensorSpec([rank], tf.int64) for _ in params.sparse_types),
        *(tf.TensorSpec([None], dtype) for dtype in params.ragged_value_types),
        *(tf.TensorSpec([splits], dtype) for dtype in params.ragged_split_types),
        *(tf.TensorSpec([None], dtype) for dtype in params.ragged_split_types if lists),
    ]


def _assemble(
    features: Any, params: Any, columns: Iterator[tf.Tensor], batched: bool, *, lists: bool
) -> tuple[Parsed, Parsed]:
    """Takes the columns of `features`. Returns their values, and the lengths of dense lists."""

    def take(keys: Sequence[str]) -> list[tf.Tensor]:
        return [next(columns) for _ in keys]

    def divide(values: list[Any], splits: list[tf.Tensor]) -> list[tf.RaggedTensor]:
        pairs = zip(values, splits, strict=True)
        return [tf.RaggedTensor.from_row_splits(*pair, validate=False) for pair in pairs]

    dense = take(params.dense_keys)
    lengths = {key: next(columns) for key in params.dense_keys if lists}
    indices, values, shapes = (take(params.sparse_keys) for _ in range(3))
    sparse = [tf.SparseTensor(*parts) for parts in zip(indices, values, shapes, strict=True)]
    ragged, row_splits = (take(params.ragged_keys) for _ in range(2))
    if lists:
        ragged = divide(ragged, take(params.ragged_keys))
    if batched:
        ragged = divide(ragged, row_splits)
    keys = params.sparse_keys + params.dense_keys + params.ragged_keys
    by_key = dict(zip(keys, sparse + dense + ragged, strict=True))
    if sparse or ragged:
        by_key = tf_private.assemble_composites(features, by_key)
    return by_key, lengths


def _parse(
    op: Callable[..., Any], columns: FeatureColumns | SequenceColumns, serialized: Any, names: Any
) -> Any:
    serialized = tf.convert_to_tensor(serialized, dtype_hint=tf.string, name="serialized")
    arguments = columns.op_arguments()
    ragged = arguments["ragged_keys"] or arguments.get("list_ragged_keys")
    if ragged and serialized.shape.rank is None:
        raise ValueError("`serialized` must have a known rank to parse ragged features")
    for group in ("sparse", "list_dense", "list_sparse"):
        if f"{group}_keys" in arguments:
            arguments[f"num_{group}"] = len(arguments[f"{group}_keys"])
    outputs = op(serialized, [] if names is None else names, **arguments)
    flat = [column for group in outputs for column in group]
    return columns.assemble(flat, batched=serialized.shape.rank != 0)


def parse_example(
    serialized: Any,
    features: Mapping[str, Any],
    example_names: Any = None,
    name: str | None = None,
) -> dict[str, Any]:
    """A faster `tf.io.parse_example`, with the same arguments and results.

    Args:
        serialized: A vector of serialized Examples, or a single one as a scalar.
        features: Maps each key to a `tf.io.FixedLenFeature`, `FixedLenSequenceFeature`,
            `VarLenFeature`, `RaggedFeature` or `SparseFeature`.
        example_names: Names for error messages, in the shape of `serialized`.
        name: A name for the operation.

    Returns:
        A `Tensor`, `SparseTensor` or `RaggedTensor` for each key of `features`.

    Raises:
        ValueError: If `features` is invalid.
        tf.errors.InvalidArgumentError: If an Example is malformed or does not match `features`.
    """
    columns = FeatureColumns(features)
    with tf.name_scope(name or "ParseExample"):
        return _parse(kernels.data_ops_parse_example, columns, serialized, example_names)


def parse_sequence_example(
    serialized: Any,
    context_features: Mapping[str, Any] | None = None,
    sequence_features: Mapping[str, Any] | None = None,
    example_names: Any = None,
    name: str | None = None,
) -> tuple[Parsed, Parsed, Parsed]:
    """A faster `tf.io.parse_sequence_example`, with the same arguments and results.

    Args:
        serialized: A vector of serialized SequenceExamples, or a single one as a scalar.
        context_features: Maps keys of the context to a `tf.io.FixedLenFeature`, `VarLenFeature` or
            `RaggedFeature`.
        sequence_features: Maps keys of feature lists to a `tf.io.FixedLenSequenceFeature`,
            `VarLenFeature` or `RaggedFeature`.
        example_names: Names for error messages, in the shape of `serialized`.
        name: A name for the operation.

    Returns:
        Three dicts: the context, the feature lists, and the number of steps in each row of each
        `FixedLenSequenceFeature`, whose shorter rows are padded.

    Raises:
        ValueError: If the features are invalid.
        tf.errors.InvalidArgumentError: If a record is malformed or does not match the features.
    """
    columns = SequenceColumns(context_features, sequence_features)
    with tf.name_scope(name or "ParseSequenceExample"):
        return _parse(kernels.data_ops_parse_sequence_example, columns, serialized, example_names)
