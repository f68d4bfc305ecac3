"""The steps that rewritten pipelines are built from."""

import secrets
from collections.abc import Sequence
from typing import Any

import tensorflow as tf

from tensorflow_dataops._runtime import tf_private
from tensorflow_dataops._runtime.plugin import kernels
from tensorflow_dataops._runtime.tf_private import OpDataset, Step, handle_of, output_attributes
from tensorflow_dataops._vectorize import columns, results
from tensorflow_dataops._vectorize.batched import BatchedProgram, result_parts
from tensorflow_dataops._vectorize.columns import Ragged, Stacked
from tensorflow_dataops._vectorize.program import Ref

RECORD = tf.TensorSpec([], tf.string)
_RECORDS = tf.TensorSpec([None], tf.string)
_GROUP_SIZE = 256


def batches_at_once(batched: BatchedProgram) -> int:
    """The rows of one batch already keep all cores busy, and a second batch fills the gaps."""
    return 2 if batched.rest or batched.writes_large else tf.data.AUTOTUNE


def reshuffles(shuffle: Step) -> bool:
    return shuffle.argument("reshuffle_each_iteration") in (None, True)


def shuffle_records(records: tf.data.Dataset, shuffle: Step, count: int) -> tf.data.Dataset:
    """`shuffle` and then `repeat(count)`, for a step that takes many records in one call."""
    seeds = shuffle.argument("seed"), shuffle.argument("seed2")
    handle = kernels.shuffle_dataset_v900(
        handle_of(records),
        shuffle.argument("buffer_size"),
        *seeds,
        seed_generator=secrets.randbits(63),
        count=count,
        reshuffle_each_iteration=reshuffles(shuffle),
        **output_attributes(RECORD),
    )
    return tf_private.OpShuffle(handle, records, *seeds)


def declare_batch_size(batches: tf.data.Dataset, batch: Step) -> tf.data.Dataset:
    """Keras and tf.distribute look for the size at the end of a pipeline, and not past a map."""
    spec = batches.element_spec
    arguments = map(batch.argument, ("batch_size", "drop_remainder"))
    handle = kernels.batch_dataset_v900(handle_of(batches), *arguments, **output_attributes(spec))
    return OpDataset(handle, spec, [batches])


def map_batches(
    batches: tf.data.Dataset,
    batched: BatchedProgram,
    batch_spec: Any,
    paddings: Sequence[results.Padding | None] | None,
) -> tf.data.Dataset:
    """From batches of the program's arguments to batches of its outputs."""

    def body(*tensors: tf.Tensor) -> list[tf.Tensor]:
        rows = columns.size_of(tensors[0])
        known = batched.run(rows, list(map(Stacked, tensors)))
        return results.flat_batch(batched.program.outputs, known, rows, batch_spec, paddings)

    function = tf_private.trace(body, tf_private.flat_specs(batches.element_spec), "map_batches")
    return tf_private.map_flat(batches, function, batch_spec, batches_at_once(batched))


def _in_groups(
    records: tf.data.Dataset, batched: BatchedProgram, choose: Any, spec: Any, sparse: list[bool]
) -> tf.data.Dataset:
    """Runs the batched part on groups of records, and yields rows.

    `choose` takes the records, their number and the batched part's columns. It returns which
    rows to keep, or None for all, and the columns to yield.
    """
    handle = kernels.batch_dataset_v902(
        handle_of(records), _GROUP_SIZE, **output_attributes(_RECORDS)
    )
    layout: dict[str, Any] = {"sparse": sparse}

    def body(group: tf.Tensor) -> list[tf.Tensor]:
        rows = columns.size_of(group)
        known, errors = batched.run_batched_part(rows, [Stacked(group)], keep_errors=True)
        keep, chosen = choose(group, rows, known)
        layout.update(
            keeps_all=keep is None, ragged_columns=[isinstance(c, Ragged) for c in chosen]
        )
        return [errors, tf.fill([rows], True) if keep is None else keep, *columns.flatten(chosen)]

    function = tf_private.trace(body, [_RECORDS], "map_groups")
    flat = tuple(tf.TensorSpec(None, tensor.dtype) for tensor in function.concrete.outputs)
    groups = OpDataset(handle, _RECORDS, [records])
    mapped = tf_private.map_flat(groups, function, flat, tf.data.AUTOTUNE)
    handle = kernels.window_dataset_v900(handle_of(mapped), **layout, **output_attributes(spec))
    return OpDataset(handle, spec, [mapped])


def filter_in_groups(records: tf.data.Dataset, predicate: BatchedProgram) -> tf.data.Dataset:
    def choose(group: tf.Tensor, _: tf.Tensor, known: dict[Ref, Stacked]) -> tuple[Any, Any]:
        return known[predicate.program.outputs[0]].tensor, [Stacked(group)]

    return _in_groups(records, predicate, choose, RECORD, [False])


def rest_arguments_in_groups(records: tf.data.Dataset, batched: BatchedProgram) -> tf.data.Dataset:
    """Yields the arguments of `batched.rest_function()`."""
    spec = tuple(ref.spec for ref in batched.batch_outputs)
    return _in_groups(
        records, batched, lambda *given: (None, list(given[2].values())), spec, [False] * len(spec)
    )


def map_in_groups(records: tf.data.Dataset, batched: BatchedProgram, spec: Any) -> tf.data.Dataset:
    """Yields the outputs of a program that has no rest."""
    outputs = list(zip(batched.program.outputs, results.leaf_specs(spec), strict=True))

    def choose(_: tf.Tensor, rows: tf.Tensor, known: dict[Ref, Any]) -> tuple[Any, Any]:
        chosen = []
        for ref, leaf in outputs:
            parts = [known[part] for part in result_parts(ref)]
            if isinstance(leaf, tf.RaggedTensorSpec):
                dtype = leaf.row_splits_dtype
                parts = [Stacked(results.encode_ragged(parts, rows, dtype, by_row=True))]
            chosen += parts
        return None, chosen

    sparse = [isinstance(leaf, tf.SparseTensorSpec) for _, leaf in outputs]
    return _in_groups(records, batched, choose, spec, sparse)
