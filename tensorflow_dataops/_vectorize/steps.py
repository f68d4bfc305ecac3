"""The steps that rewritten pipelines are built from."""

import secrets
from collections.abc import Sequence
from typing import Any

import tensorflow as tf

from tensorflow_dataops._runtime import tf_private
from tensorflow_dataops._runtime.plugin import kernels
from tensorflow_dataops._runtime.tf_private import OpDataset, Step, handle_of, output_attributes
from tensorflow_dataops._vectorize import columns, results
from tensorflow_dataops._vectorize.batched import BatchedProgram
from tensorflow_dataops._vectorize.columns import Stacked

RECORD = tf.TensorSpec([], tf.string)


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
