"""A schema for the parser that gives tensors: its op's attributes, its outputs and their batch."""

import copy
import hashlib
from collections.abc import Mapping, Sequence
from typing import Any

import tensorflow as tf

from dataops_records._internal import Assembler, Column, Schema, is_composite, kind_of, read_specs
from tensorflow_dataops._runtime import tf_private

Specs = Mapping[str, Any] | None


def tf_dtype(name: str) -> tf.DType:
    return tf.string if name == "bytes" else tf.as_dtype(name)


def _tf_shape(shape: Sequence[int] | None) -> tf.TensorShape:
    return tf.TensorShape([None if size < 0 else size for size in shape or ()])


def _with_default_tensor(column: Column, is_list: bool) -> Column:
    """An empty tensor makes a feature required."""
    if is_list or column.shape is None:
        return column
    dtype, given = tf_dtype(column.dtype), column.default
    default = tf.convert_to_tensor([] if given is None else given, dtype)
    if column.is_padded:
        default = tf.reshape(default, [])
    elif given is not None and not isinstance(given, tf.Tensor):
        default = tf.reshape(default, column.shape)
    return column._replace(default=default)


def _attributes(columns: Sequence[Column], *, is_list: bool) -> dict[str, Any]:
    dense, sparse, ragged = (
        [column for column in columns if column.layout == layout]
        for layout in ("dense", "sparse", "ragged")
    )
    found = {
        "dense_keys": [column.key for column in dense],
        "dense_shapes": [_tf_shape(column.shape) for column in dense],
        "sparse_keys": [column.key for column in sparse],
        "sparse_types": [tf_dtype(column.dtype) for column in sparse],
        "ragged_keys": [column.key for column in ragged],
        "ragged_value_types": [tf_dtype(column.dtype) for column in ragged],
        "ragged_split_types": [tf.int32 if column.int32_splits else tf.int64 for column in ragged],
    }
    if not is_list:
        return {**found, "dense_defaults": [column.default for column in dense]}
    lists = {
        **found,
        "dense_types": [tf_dtype(column.dtype) for column in dense],
        "dense_allow_missing": [column.may_be_missing for column in dense],
    }
    return {"sequence_example": True, **{f"list_{name}": value for name, value in lists.items()}}


def op_arguments(schema: Schema) -> dict[str, Any]:
    """The attributes in cc/ops/example_attributes.h, and the input `dense_defaults`."""
    arguments = _attributes(schema.features, is_list=False)
    if schema.lists is not None:
        arguments |= _attributes(schema.lists, is_list=True)
    keys = [value for name, value in arguments.items() if name.endswith("_keys")]
    return {**arguments, "keys_digest": digest_of([*keys, schema.decoded])}


def load_arguments(schema: Schema) -> dict[str, Any]:
    added = {"pad_remainder": schema.pads, "record_numbers": schema.numbers}
    return {**op_arguments(schema), "decoded": schema.decoded, **added}


def digest_of(attributes: object) -> str:
    """Keeps long attributes apart in TensorFlow's kernel cache, which abbreviates them."""
    return hashlib.blake2b(ascii(attributes).encode(), digest_size=16).hexdigest()


def tensor_specs(outputs: Sequence[Any]) -> list[tf.TensorSpec]:
    return [tf.TensorSpec(_tf_shape(each.shape), tf_dtype(each.dtype)) for each in outputs]


def _ragged(values: Any, row_splits: tf.Tensor) -> tf.RaggedTensor:
    return tf.RaggedTensor.from_row_splits(values, row_splits, validate=False)


def _sorted(specs: Specs) -> Specs:
    """Equal dicts then give equal graphs."""
    return dict(sorted(specs.items())) if isinstance(specs, Mapping) else specs


class TensorSchema:
    """The user's specs as a schema. With `lists`, even empty ones, records are SequenceExamples."""

    def __init__(self, features: Specs, lists: Specs = None, *, pads: bool = False) -> None:
        self.schema = read_specs(_sorted(features), _sorted(lists), _with_default_tensor, pads=pads)
        self._specs = (features or {}, lists or {})
        for key, spec in self._specs[0].items() if lists is not None else ():
            if kind_of(spec) in ("FixedLenSequenceFeature", "SparseFeature"):  # As in stock.
                raise ValueError(f"feature {key!r}: a context cannot have a {kind_of(spec)}")

    def with_schema(self, schema: Schema) -> "TensorSchema":
        other = copy.copy(self)
        other.schema = schema
        return other

    def specs(self, rows: int | None) -> list[tf.TensorSpec]:
        """The outputs for a batch of `rows`."""
        return tensor_specs([*self.schema.outputs(rows), *self.schema.decoded_outputs(rows)])

    def dense_names(self) -> list[str] | None:
        """The name of each output, if these are the batch already: a dict of tensors."""
        if self.schema.lists is not None or any(c.shape is None for c in self.schema.features):
            return None
        outputs = self.specs(None)
        names = list(Assembler(self.schema, lambda values, _: values)(outputs))
        # tf.data takes a dict's tensors in the order of its sorted keys.
        return names if len(names) == len(outputs) and names == sorted(names) else None

    def assemble(self, outputs: Sequence[tf.Tensor], *, batched: bool = True) -> Any:
        """What `tf.io.parse_example` or `tf.io.parse_sequence_example` returns."""
        batch = Assembler(self.schema, _ragged, tf.SparseTensor)(outputs, batched=batched)
        features = batch if self.schema.lists is None else batch[0]
        decoded = {each.name: features[each.name] for each in self.schema.decoded_outputs()}
        features = _with_composites(self._specs[0], features) | decoded
        if self.schema.lists is None:
            return features
        return features, _with_composites(self._specs[1], batch[1]), batch[2]


def _with_composites(specs: Mapping[str, Any], columns: dict[str, Any]) -> dict[str, Any]:
    if not any(is_composite(key, spec) for key, spec in specs.items()):
        return columns
    return tf_private.assemble_composites(specs, columns)
