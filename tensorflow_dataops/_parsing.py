"""Parses serialized `tf.train.Example` messages."""

import hashlib
from collections.abc import Mapping, Sequence
from typing import Any

import tensorflow as tf

from tensorflow_dataops import _tf_private
from tensorflow_dataops._plugin import kernels


class FeatureColumns:
    """The flat tensors that the kernels parse `features` into, and the way back to a dict.

    The order is: every dense tensor; every sparse feature's indices, then their values, then their
    shapes; every ragged feature's values, then their row splits.
    """

    def __init__(self, features: Mapping[str, Any]) -> None:
        if not features:
            raise ValueError(f"`features` must name at least one feature, got {features!r}")
        self._features, self._params = _tf_private.parse_parameters(features)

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
        params = self._params
        keys = ascii([params.dense_keys, params.sparse_keys, params.ragged_keys])
        return {
            "dense_defaults": params.dense_defaults_vec,
            "dense_keys": params.dense_keys,
            "dense_shapes": params.dense_shapes,
            "sparse_keys": params.sparse_keys,
            "sparse_types": params.sparse_types,
            "ragged_keys": params.ragged_keys,
            "ragged_value_types": params.ragged_value_types,
            "ragged_split_types": params.ragged_split_types,
            # Keeps long keys apart in TensorFlow's kernel cache, which abbreviates them.
            "keys_digest": hashlib.blake2b(keys.encode(), digest_size=16).hexdigest(),
        }

    def specs(self, rows: int | None) -> list[tf.TensorSpec]:
        """The columns of a batch of `rows` Examples."""
        params = self._params
        dense = zip(params.dense_shapes, params.dense_types, strict=True)
        splits = None if rows is None else rows + 1
        return [
            *(tf.TensorSpec([rows, *shape], dtype) for shape, dtype in dense),
            *(tf.TensorSpec([None, 2], tf.int64) for _ in params.sparse_types),
            *(tf.TensorSpec([None], dtype) for dtype in params.sparse_types),
            *(tf.TensorSpec([2], tf.int64) for _ in params.sparse_types),
            *(tf.TensorSpec([None], dtype) for dtype in params.ragged_value_types),
            *(tf.TensorSpec([splits], dtype) for dtype in params.ragged_split_types),
        ]

    def assemble(self, columns: Sequence[tf.Tensor], *, batched: bool = True) -> dict[str, Any]:
        """What `tf.io.parse_example` returns, given the columns."""
        params = self._params
        remaining = iter(columns)

        def take(keys: Sequence[str]) -> list[tf.Tensor]:
            return [next(remaining) for _ in keys]

        dense = take(params.dense_keys)
        indices, values, shapes = (take(params.sparse_keys) for _ in range(3))
        sparse = [tf.SparseTensor(*parts) for parts in zip(indices, values, shapes, strict=True)]
        ragged, splits = (take(params.ragged_keys) for _ in range(2))
        if batched:
            ragged = [
                tf.RaggedTensor.from_row_splits(*parts, validate=False)
                for parts in zip(ragged, splits, strict=True)
            ]
        keys = params.sparse_keys + params.dense_keys + params.ragged_keys
        by_key = dict(zip(keys, sparse + dense + ragged, strict=True))
        return by_key if self.all_dense else _tf_private.assemble_composites(self._features, by_key)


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
        serialized = tf.convert_to_tensor(serialized, dtype_hint=tf.string, name="serialized")
        arguments = columns.op_arguments()
        if arguments["ragged_keys"] and serialized.shape.rank is None:
            raise ValueError("`serialized` must have a known rank to parse ragged features")
        outputs = kernels.data_ops_parse_example(
            serialized,
            [] if example_names is None else example_names,
            num_sparse=len(arguments["sparse_keys"]),
            **arguments,
        )
        flat = [column for group in outputs for column in group]
        return columns.assemble(flat, batched=serialized.shape.rank != 0)
