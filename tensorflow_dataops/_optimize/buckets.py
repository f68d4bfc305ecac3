"""Batches by length: `bucket_by_sequence_length`, and any `group_by_window` that only batches.

The maps and the key run on groups of records, whose results are packed. Our op then sorts the
packed rows into the same windows as TensorFlow's, and one op unpacks and pads each batch.
"""

from collections.abc import Sequence

import tensorflow as tf

from tensorflow_dataops._optimize.packing import Layout
from tensorflow_dataops._optimize.stream import Stream, called
from tensorflow_dataops._runtime import tf_private
from tensorflow_dataops._runtime.plugin import kernels
from tensorflow_dataops._runtime.tf_private import OpDataset, Step
from tensorflow_dataops._vectorize import columns, results
from tensorflow_dataops._vectorize.batched import BatchedProgram
from tensorflow_dataops._vectorize.columns import Stacked
from tensorflow_dataops._vectorize.precision import Precision
from tensorflow_dataops._vectorize.program import Effect, Program, Ref, Unsupported

_BATCHES = ("BatchDatasetV2", "ParallelBatchDataset", "PaddedBatchDatasetV2")
_KEY_AND_RECORDS = (tf.TensorSpec([], tf.int64), tf.TensorSpec([None], tf.string))


class _Reduction:
    """A `reduce_func` that calls `batch` or `padded_batch`, with arguments made from the key."""

    def __init__(self, function: tf_private.Function) -> None:
        self._program = program = Program.of(function)
        (self._key, window), batch = program.arguments, program.outputs[0].node
        users = [node for node in program.nodes if window in node.inputs]
        if batch.type not in _BATCHES or users != [batch]:
            raise Unsupported("Its reduce_func does more than batch or padded_batch.")
        self._batch = batch
        self.pads = batch.type == "PaddedBatchDatasetV2"
        count = batch.attr("N") if self.pads else 0
        self._shapes = batch.inputs[2 : 2 + count]
        self._paddings = batch.inputs[2 + count : 2 + 2 * count]

    def sizes(self, key: tf.Tensor) -> list[tf.Tensor]:
        """The batch size, and whether the remainder is dropped."""
        wanted = [self._batch.inputs[1], self._batch.inputs[-1]]
        size, drops = self._program.run({self._key: key}, [], wanted)
        return [size, tf.cast(drops, tf.int64)]

    def padding(self, key: tf.Tensor) -> tuple[list[tf.Tensor], list[tf.Tensor]]:
        """The shapes to pad to, and the values to pad with."""
        found = self._program.run({self._key: key}, [], [*self._shapes, *self._paddings])
        return found[: len(self._shapes)], found[len(self._shapes) :]

    def checked(self, batches: tf.data.Dataset) -> tf.data.Dataset:
        """Runs its assertions in TensorFlow's op, which chooses the type of their errors."""

        def check(key: tf.Tensor, window: tf.data.Dataset) -> tf.data.Dataset:
            self._program.run({self._key: key}, self._program.needed_for([]), [])
            return window

        if not self._program.effect:
            return batches
        return batches.group_by_window(lambda key, _: key, check, 1)

    def padded_rows(self, rows: Sequence[tf.TensorSpec]) -> tuple[tf.TensorSpec, ...]:
        """`rows`, with an unknown first dimension wherever that is padded."""
        return tuple(map(_padded_row, rows, self._shapes))


def _padded_row(row: tf.TensorSpec, padded: Ref) -> tf.TensorSpec:
    if not row.shape.rank:
        return row
    sizes = padded.known()
    if sizes is None and padded.node.type == "Pack":
        sizes = [ref.known() for ref in padded.node.inputs]
    if sizes is None or len(sizes) != row.shape.rank:
        raise Unsupported("The shapes to pad to are not known in advance.")
    pads = [to is None or to not in (-1, size) for size, to in zip(row.shape, sizes, strict=True)]
    if any(pads[1:]):
        raise Unsupported("It pads a dimension other than the first.")
    return tf.TensorSpec([None, *row.shape[1:]], row.dtype) if pads[0] else row


def bucketed(stream: Stream, step: Step, precisions: Sequence[Precision]) -> tf.data.Dataset:
    """`precisions` are those that the elements of `stream` need."""
    key_of, reduce, window_size_of = step.functions
    if any(Program.of(function).effect > Effect.CHECK for function in (reduce, window_size_of)):
        raise Unsupported("Its reduce_func or window_size_func has state, or is random.")
    if Program.of(key_of).effect == Effect.STATE:
        raise Unsupported("Its key_func has state, so the order of its calls must be kept.")
    reduction, layout = _Reduction(reduce), Layout(step.inputs[0].element_spec)
    element_specs, spec = tf_private.flat_specs(layout.spec), step.original.element_spec
    if reduction.pads:
        layout = Layout(reduction.padded_rows(layout.parts))

    def numbers(*tensors: tf.Tensor) -> list[tf.Tensor]:
        (key,) = called(key_of, tensors)
        return [key, *called(window_size_of, [key]), *reduction.sizes(key)]

    def padded_batch(key: tf.Tensor, records: tf.Tensor) -> list[tf.Tensor]:
        shapes, paddings = reduction.padding(key)
        rows = [part.shape for part in layout.parts]
        lengths = [shape[0] if row.rank else -1 for shape, row in zip(shapes, rows, strict=True)]
        lengths = tf.stack([tf.cast(length, tf.int64) for length in lengths])
        return kernels.data_ops_unpack_padded_rows(records, lengths, paddings, row_shapes=rows)

    def batch(_: tf.Tensor, records: tf.Tensor) -> list[tf.Tensor]:
        batched, rows = BatchedProgram(Program.of(layout.unpacking())), columns.size_of(records)
        known = batched.run(rows, [Stacked(records)])
        return results.flat_batch(batched.program.outputs, known, rows, spec)

    finish = tf_private.trace(padded_batch if reduction.pads else batch, _KEY_AND_RECORDS, "bucket")
    numbering = tf_private.trace(numbers, element_specs, "window_of")
    groups = stream.packed_groups(layout, precisions, numbers=numbering)
    attributes = tf_private.output_attributes(_KEY_AND_RECORDS)
    handle = kernels.data_ops_bucket_dataset(tf_private.handle_of(groups), **attributes)
    batches = reduction.checked(OpDataset(handle, _KEY_AND_RECORDS, [groups]))
    stream.report.changed(step, "It finds many keys at once, and builds the same batches natively.")
    return stream.with_options(tf_private.map_flat(batches, finish, spec, None))
