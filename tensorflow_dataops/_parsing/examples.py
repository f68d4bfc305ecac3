"""Parses serialized `tf.train.Example` and `tf.train.SequenceExample` messages."""

from collections.abc import Mapping
from typing import Any

import tensorflow as tf

from dataops_records._internal import Schema
from tensorflow_dataops._parsing.tensor_schema import (
    TensorSchema,
    digest_of,
    op_arguments,
    tensor_specs,
)
from tensorflow_dataops._runtime.plugin import kernels

Parsed = dict[str, Any]


def run_parser(schema: Schema, serialized: tf.Tensor, names: Any) -> list[tf.Tensor]:
    """Gives `schema.outputs()`."""
    arguments = op_arguments(schema)
    for group in ("sparse", "list_dense", "list_sparse"):
        if f"{group}_keys" in arguments:
            arguments[f"num_{group}"] = len(arguments[f"{group}_keys"])
    is_example = schema.lists is None
    op = kernels.data_ops_parse_example if is_example else kernels.data_ops_parse_sequence_example
    return [output for group in op(serialized, names, **arguments) for output in group]


def _run_decoder(schema: Schema, serialized: tf.Tensor, names: Any) -> list[tf.Tensor]:
    """Gives `schema.decoded_outputs()`, with no batch dimension for a single record."""
    if serialized.shape.rank != 0:
        specs = tensor_specs(schema.decoded_outputs(serialized.shape[0]))
        return kernels.data_ops_decode_features(
            serialized,
            names,
            decoded=schema.decoded,
            keys_digest=digest_of(schema.decoded),
            output_types=[spec.dtype for spec in specs],
            output_shapes=[spec.shape for spec in specs],
        )
    ragged = {output.name for output in schema.decoded_outputs() if output.is_row_splits}
    batch = zip(
        schema.decoded_outputs(), _run_decoder(schema, serialized[None], names), strict=True
    )
    return [tensor if output.name in ragged else tf.squeeze(tensor, 0) for output, tensor in batch]


def _parse(tensors: TensorSchema, serialized: Any, names: Any) -> Any:
    serialized = tf.convert_to_tensor(serialized, dtype_hint=tf.string, name="serialized")
    schema = tensors.schema
    columns = (*schema.features, *(schema.lists or ()))
    schema.refuse_random()
    if serialized.shape.rank is None and (
        schema.decoded or any(c.layout == "ragged" for c in columns)
    ):
        raise ValueError(
            "`serialized` must have a known rank to parse ragged features, images or arrays"
        )
    names = [] if names is None else names
    outputs = run_parser(schema, serialized, names) if columns else []
    if schema.decoded:
        outputs += _run_decoder(schema, serialized, names)
    return tensors.assemble(outputs, batched=serialized.shape.rank != 0)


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
            `VarLenFeature`, `RaggedFeature` or `SparseFeature`; or to an `ArrayFeature`, or an
            `ImageFeature` that is not random.
        example_names: Names for error messages, in the shape of `serialized`.
        name: A name for the operation.

    Returns:
        A `Tensor`, `SparseTensor` or `RaggedTensor` for each key of `features`.

    Raises:
        ValueError: If `features` is invalid.
        tf.errors.InvalidArgumentError: If an Example is malformed or does not match `features`.
    """
    with tf.name_scope(name or "ParseExample"):
        return _parse(TensorSchema(features), serialized, example_names)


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
    with tf.name_scope(name or "ParseSequenceExample"):
        tensors = TensorSchema(context_features, sequence_features or {})
        return _parse(tensors, serialized, example_names)
