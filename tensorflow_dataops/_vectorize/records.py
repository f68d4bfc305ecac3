"""Maps a function of one record over batches that are already parsed."""

from collections.abc import Callable, Collection, Iterator
from typing import Any

import tensorflow as tf

from tensorflow_dataops._runtime import tf_private
from tensorflow_dataops._vectorize import columns, padding, results, steps
from tensorflow_dataops._vectorize.batched import BatchedProgram
from tensorflow_dataops._vectorize.columns import Partition, Ragged, Stacked
from tensorflow_dataops._vectorize.program import Effect, Node, Program, Ref, Unsupported

# Ops that no record can make fail: at all, once all shapes are static, and for floats as well.
_NEVER_FAILING = {
    *("Abs", "Cast", "Exp", "Floor", "Identity", "Log", "Log1p", "LogicalNot", "Neg", "Relu"),
    *("Round", "Rsqrt", "Shape", "Sigmoid", "Size", "Sqrt", "Square", "StringLength", "Tanh"),
    *("StringToHashBucketFast", "ZerosLike"),
}
_FAILING_BY_SHAPE = {
    *("AddV2", "ConcatV2", "Equal", "ExpandDims", "Greater", "GreaterEqual", "Less", "LessEqual"),
    *("LogicalAnd", "LogicalOr", "Max", "Maximum", "Mean", "Min", "Minimum", "Mul", "NotEqual"),
    *("OneHot", "Pack", "Reshape", "SelectV2", "Squeeze", "Sub", "Sum", "Transpose"),
}
_FAILING_FOR_INTEGERS = {"FloorDiv", "FloorMod", "Pow", "RealDiv"}
# Functions use these to give all rows one length, though no static shape shows it.
_PADDING_OPS = {"ConcatV2", "If", "MirrorPad", "Pad", "PadV2", "Reshape", "StatelessIf"}


def _part_specs(spec: tf.TypeSpec, is_padded: bool) -> list[tuple[tf.TensorSpec, bool]]:
    """The dense tensors that one row of `spec` is made of, and whether each column is ragged."""
    shape = spec.shape
    if isinstance(spec, tf.SparseTensorSpec):
        return [
            (tf.TensorSpec([None, shape.rank - 1], tf.int64), True),
            (tf.TensorSpec([None], spec.dtype), True),
            (tf.TensorSpec([shape.rank - 1], tf.int64), False),
        ]
    if isinstance(spec, tf.RaggedTensorSpec):
        splits = (tf.TensorSpec([None], spec.row_splits_dtype), True)
        values = tf.TensorSpec([None, *shape[spec.ragged_rank + 1 :]], spec.dtype)
        return [*[splits] * (spec.ragged_rank - 1), (values, True)]
    return [(tf.TensorSpec([None, *shape[2:]] if is_padded else shape[1:], spec.dtype), is_padded)]


def _row(spec: tf.TypeSpec, parts: Iterator[tf.Tensor]) -> Any:
    """Takes those tensors from `parts`, and puts them together."""
    if isinstance(spec, tf.SparseTensorSpec):
        indices, values, shape = next(parts), next(parts), next(parts)
        sizes = spec.shape[1:]
        return tf.SparseTensor(indices, values, list(sizes) if sizes.is_fully_defined() else shape)
    if not isinstance(spec, tf.RaggedTensorSpec):
        return next(parts)
    nested = [next(parts) for _ in range(spec.ragged_rank - 1)]
    row = next(parts)
    for splits, size in reversed(list(zip(nested, spec.shape[2:], strict=False))):
        if size is None:
            row = tf.RaggedTensor.from_row_splits(row, splits, validate=False)
        else:
            count = tf.size(splits, splits.dtype) - 1
            length = tf.constant(size, splits.dtype)
            row = tf.RaggedTensor.from_uniform_row_length(row, length, count, validate=False)
    return row


def _columns(value: Any, rows: tf.Tensor, lengths: tf.Tensor | None) -> list[Stacked | Ragged]:
    """The columns of those tensors."""
    if isinstance(value, tf.SparseTensor):
        row_ids, indices = value.indices[:, 0], value.indices[:, 1:]
        partition = Partition.of_row_ids(row_ids, rows)
        # The batch has the shape of its largest row, unless all rows were given one size.
        extents = tf.maximum(tf.math.unsorted_segment_max(indices + 1, row_ids, rows), 0)
        is_fixed = [size is not None for size in value.shape[1:]]
        shapes = tf.where(is_fixed, value.dense_shape[1:], extents)
        return [Ragged(indices, partition), Ragged(value.values, partition), Stacked(shapes)]
    if not isinstance(value, tf.RaggedTensor):
        return [Stacked(value) if lengths is None else columns.unpadded(value, lengths)]
    partition, found = Partition(value.row_splits), []
    for splits in value.nested_row_splits[1:]:
        own, partition = columns.own_splits(partition, splits)
        found.append(own)
    return [*found, Ragged(value.flat_values, partition)]


def _lengths_of(batch: Any) -> list[Any]:
    """For each component, the lengths of its rows if it is a padded feature list, or None."""
    paths = tf_private.component_paths(batch)
    is_triple = type(batch) is tuple and len(batch) == 3 and all(type(p) is dict for p in batch)
    return [batch[2].get(path[1]) if is_triple and path[0] == 1 else None for path in paths]


def _may_fail(node: Node) -> bool:
    if node.is_constant or node.type in _NEVER_FAILING:
        return False
    if not all(ref.shape.is_fully_defined() for ref in (*node.inputs, *node.outputs)):
        return True
    is_float = all(ref.spec.dtype.is_floating for ref in node.inputs)
    return not (node.type in _FAILING_BY_SHAPE or (is_float and node.type in _FAILING_FOR_INTEGERS))


def _with_ragged_rows(result_spec: Any, program: Program, varying: set[Ref]) -> Any:
    """Marks the results that keep the varying length of an argument, so that they batch as ragged.

    `row[:4] * 2` does, and `tf.pad(row, ...)` does not.
    """
    for node in program.nodes:
        if node.type not in _PADDING_OPS and varying.intersection(node.inputs):
            varying.update(ref for ref in node.outputs if ref.shape.rank and ref.shape[0] is None)
    outputs = iter(program.outputs)

    def mark(spec: tf.TypeSpec) -> tf.TypeSpec:
        if tf_private.flat_specs(spec) and next(outputs) in varying and columns.is_list(spec.shape):
            return tf.RaggedTensorSpec(spec.shape, spec.dtype, ragged_rank=0)
        return spec

    return tf_private.map_elements(mark, result_spec) if varying else result_spec


class RecordMap:
    """For each batch of `spec`, what `unbatch().map(function).batch(n)` would make of it.

    `function` sees rows as a parser of single records gives them: a feature list has no padding,
    and a sparse row has its own size in each dimension whose size the spec does not fix. With
    `pads`, it sees only the rows that are `valid`. The rows of the features in `ragged_arrays` may
    keep their lengths, which `batch` would refuse.
    """

    def __init__(
        self,
        spec: Any,
        function: Callable[..., Any],
        *,
        pads: bool = False,
        ragged_arrays: Collection[str] = (),
    ) -> None:
        self._spec, self._pads = spec, pads
        leaves = tf_private.flatten_element(spec)
        is_padded = [lengths is not None for lengths in _lengths_of(spec)]
        paths = tf_private.component_paths(spec)
        array_paths = {(0, name) if isinstance(spec, tuple) else (name,) for name in ragged_arrays}
        parts: list[tuple[tf.TensorSpec, bool]] = []
        array_parts = []
        for leaf, path, has_padding in zip(leaves, paths, is_padded, strict=True):
            if path in array_paths:
                array_parts.append(len(parts))
            parts += _part_specs(leaf, has_padding)

        def assemble(*tensors: tf.Tensor) -> Any:
            rest = iter(tensors)
            return tf_private.pack_element(spec, [_row(leaf, rest) for leaf in leaves])

        assembly, record_spec = tf_private.trace_as_map(assemble, tuple(part for part, _ in parts))
        traced, self._result_spec = tf_private.trace_as_map(function, record_spec)
        self._batch_size = next((s.shape[0] for s in leaves if s.shape[0] is not None), None)
        try:
            results.leaf_specs(self._result_spec)
            self._program = Program.of(assembly, traced, runs_discarded=False)
        except Unsupported as error:
            raise TypeError(f"cannot map {function!r} over records: {error}") from None
        varying = {self._program.arguments[index] for index in array_parts}
        self._result_spec = _with_ragged_rows(self._result_spec, self._program, varying)
        self._batched = BatchedProgram(
            self._program, ragged_arguments=[r for _, r in parts], into_batch=True
        )

    @property
    def may_fail(self) -> bool:
        """Whether some record could make it raise. If not, `load` need not keep origins."""
        return any(map(_may_fail, self._program.needed_for(self._program.outputs)))

    def apply(self, batches: tf.data.Dataset, *, has_origins: bool = False) -> tf.data.Dataset:
        """With `has_origins`, `batches` come from a `load` op that has `keep_origins`."""
        batch_spec = tf_private.batched_spec(self._result_spec, self._batch_size)
        adds_valid = self._pads and isinstance(batch_spec, dict) and "valid" not in batch_spec
        if adds_valid:
            batch_spec = {**batch_spec, "valid": tf.TensorSpec([self._batch_size], tf.bool)}

        def body(*tensors: tf.Tensor) -> list[tf.Tensor]:
            batch = tf_private.from_flat(self._spec, list(tensors))
            flat = self._map_batch(batch, has_origins)
            if not adds_valid:
                return flat
            # Flat tensors are in the order of the sorted keys.
            earlier = {key: spec for key, spec in batch_spec.items() if key < "valid"}
            index = len(tf_private.flat_specs(earlier))
            return [*flat[:index], _valid_of(batch), *flat[index:]]

        mapping = tf_private.trace(body, tf_private.flat_specs(self._spec), "map_records")
        is_ordered = self._program.effect == Effect.STATE
        calls = None if is_ordered else steps.batches_at_once(self._batched)
        return tf_private.map_flat(batches, mapping, batch_spec, calls)

    def _map_batch(self, batch: Any, has_origins: bool) -> list[tf.Tensor]:
        values = tf_private.flatten_element(batch)
        first = values[0]
        is_ragged = isinstance(first, tf.RaggedTensor)
        rows = first.nrows(tf.int64) if is_ragged else columns.size_of(first)
        pairs = zip(values, _lengths_of(batch), strict=True)
        arguments = [c for value, lengths in pairs for c in _columns(value, rows, lengths)]
        if self._pads:
            rows, arguments = padding.valid_rows(arguments, _valid_of(batch))
        origins = tf.nest.flatten(values, expand_composites=True) if has_origins else []
        known = self._batched.run(rows, arguments, origins)
        spec = tf_private.batched_spec(self._result_spec, None)
        flat = results.flat_batch(self._program.outputs, known, rows, spec)
        return padding.padded_batch(flat, spec, _valid_of(batch)) if self._pads else flat


def _valid_of(batch: Any) -> tf.Tensor:
    return (batch[0] if isinstance(batch, tuple) else batch)["valid"]


def map_records(batches: tf.data.Dataset, function: Callable[..., Any]) -> tf.data.Dataset:
    """A `RecordMap` over any parsed batches."""
    return RecordMap(batches.element_spec, function).apply(batches)
