"""Maps a function of one record over batches that are already parsed."""

from collections.abc import Callable, Iterator
from typing import Any

import tensorflow as tf

from tensorflow_dataops._runtime import tf_private
from tensorflow_dataops._vectorize import columns, results, steps
from tensorflow_dataops._vectorize.batched import BatchedProgram
from tensorflow_dataops._vectorize.columns import Partition, Ragged, Stacked
from tensorflow_dataops._vectorize.program import Effect, Program, Unsupported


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
        partition = Partition(tf.searchsorted(row_ids, tf.range(rows + 1), out_type=tf.int64))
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


def map_records(batches: tf.data.Dataset, function: Callable[..., Any]) -> tf.data.Dataset:
    """For each batch, what `unbatch().map(function).batch(n)` would make of it.

    `function` sees rows as a parser of single records gives them: a feature list has no padding,
    and a sparse row has its own size in each dimension whose size the spec does not fix.
    """
    spec = batches.element_spec
    leaves = tf_private.flatten_element(spec)
    is_padded = [lengths is not None for lengths in _lengths_of(spec)]
    parts = [part for pair in zip(leaves, is_padded, strict=True) for part in _part_specs(*pair)]

    def assemble(*tensors: tf.Tensor) -> Any:
        rest = iter(tensors)
        return tf_private.pack_element(spec, [_row(leaf, rest) for leaf in leaves])

    assembly, record_spec = tf_private.trace_as_map(assemble, tuple(part for part, _ in parts))
    traced, result_spec = tf_private.trace_as_map(function, record_spec)
    sizes = [leaf.shape[0] for leaf in leaves if leaf.shape[0] is not None]
    try:
        results.leaf_specs(result_spec)
        program = Program.of(assembly, traced, runs_discarded=False)
    except Unsupported as error:
        raise TypeError(f"cannot map {function!r} over records: {error}") from None
    batch_spec = tf_private.batched_spec(result_spec, sizes[0] if sizes else None)
    batched = BatchedProgram(program, ragged_arguments=[is_ragged for _, is_ragged in parts])

    def body(*tensors: tf.Tensor) -> list[tf.Tensor]:
        batch = tf_private.from_flat(spec, list(tensors))
        values = tf_private.flatten_element(batch)
        first = values[0]
        if isinstance(first, tf.RaggedTensor):
            rows = first.nrows(tf.int64)
        else:
            rows = columns.size_of(first)
        pairs = zip(values, _lengths_of(batch), strict=True)
        arguments = [c for value, lengths in pairs for c in _columns(value, rows, lengths)]
        return results.flat_batch(program.outputs, batched.run(rows, arguments), rows, batch_spec)

    mapping = tf_private.trace(body, tf_private.flat_specs(spec), "map_records")
    calls = None if program.effect == Effect.STATE else steps.batches_at_once(batched)
    return tf_private.map_flat(batches, mapping, batch_spec, calls)
