"""What the classes of `ops` share: their options, and the output that they wrap."""

import dataclasses
from collections.abc import Sequence
from typing import Any, ClassVar

import tensorflow as tf

from tensorflow_dataops._runtime import tf_private


class OpResult:
    """The single output of an op. It converts to a tensor."""

    OP_NAME: ClassVar[str]

    def __init__(self, output: tf.Tensor) -> None:
        self._output = output

    def as_output(self) -> tf.Tensor:
        return self._output

    def op(self) -> tf.Operation | None:
        """The node in the graph. An op that ran eagerly has none."""
        return self._output.op if tf.is_symbolic_tensor(self._output) else None

    def __tf_tensor__(self, dtype: tf.DType | None = None, name: str | None = None) -> tf.Tensor:
        return tf.convert_to_tensor(self._output, dtype=dtype, name=name)


class DatasetResult(OpResult):
    """The output of an op that makes a dataset."""

    def __init__(self, handle: tf.Tensor, element_spec: Any, inputs: Sequence[Any] = ()) -> None:
        super().__init__(handle)
        self._element_spec = element_spec
        self._inputs = [dataset for dataset in inputs if isinstance(dataset, tf.data.Dataset)]

    def handle(self) -> tf.Tensor:
        return self._output

    def as_dataset(self) -> tf.data.Dataset:
        return tf_private.OpDataset(self._output, self._element_spec, self._inputs)


def attributes(kind: type, options: Sequence[Any]) -> dict[str, Any]:
    """The attributes that `options`, all instances of `kind`, set. The later of two wins."""
    merged = {}
    for option in options:
        if not isinstance(option, kind):
            raise TypeError(f"an option must be a {kind.__qualname__}, not {option!r}")
        values = dataclasses.asdict(option)  # type: ignore[call-overload]
        merged.update({key: value for key, value in values.items() if value is not None})
    return merged


def declared_spec(types: Sequence[tf.DType], shapes: Sequence[Any], source: Any) -> Any:
    """The element spec for flat `types` and `shapes`, nested like `source` if that is a dataset."""
    flat = [tf.TensorSpec(shape, dtype) for dtype, shape in zip(types, shapes, strict=False)]
    if isinstance(source, tf.data.Dataset):
        leaves = tf_private.flatten_element(source.element_spec)
        if len(leaves) == len(flat):
            return tf_private.pack_element(source.element_spec, list(map(_leaf, flat, leaves)))
    return flat[0] if len(flat) == 1 else tuple(flat)


def _leaf(declared: tf.TensorSpec, source: tf.TypeSpec) -> tf.TypeSpec:
    """A sparse or ragged tensor is declared as a variant, which says nothing of its sizes."""
    if not isinstance(source, tf.SparseTensorSpec | tf.RaggedTensorSpec):
        return declared
    shape = None if source.shape.rank is None else [None] * source.shape.rank
    if isinstance(source, tf.SparseTensorSpec):
        return tf.SparseTensorSpec(shape, source.dtype)
    return tf.RaggedTensorSpec(shape, source.dtype, source.ragged_rank, source.row_splits_dtype)
