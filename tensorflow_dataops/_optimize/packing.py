"""Packs the tensors of an element into one string, so that it can be handled like a record.

A cache, a shuffle and a batch then move many elements in one call, and unpacking is a map that runs
on whole batches like any other.
"""

from collections.abc import Sequence
from typing import Any

import tensorflow as tf

from tensorflow_dataops._runtime import tf_private
from tensorflow_dataops._runtime.plugin import kernels
from tensorflow_dataops._runtime.tf_private import Function
from tensorflow_dataops._vectorize import columns, results
from tensorflow_dataops._vectorize.batch import Call, Lazy, rule
from tensorflow_dataops._vectorize.columns import Partition, Ragged, Stacked
from tensorflow_dataops._vectorize.precision import Precision
from tensorflow_dataops._vectorize.program import Unsupported
from tensorflow_dataops._vectorize.steps import RECORD

# For larger elements, the further copies would cost more than the calls that they save.
_MOST_BYTES = 16 << 10


def _is_ragged(shape: tf.TensorShape) -> bool:
    return bool(shape.rank) and shape[0] is None


def _parts(value: Any) -> list[Any]:
    return tf.nest.flatten(value, expand_composites=True)


class Layout:
    """The dense tensors, or parts, that an element of `spec` is made of.

    Raises Unsupported unless they are small, and differ only in their first dimension.
    """

    def __init__(self, spec: Any) -> None:
        self.spec = spec
        self._leaves = tuple(results.leaf_specs(spec))
        self.parts: list[tf.TensorSpec] = _parts(self._leaves)
        if not self.parts or any(part.dtype in (tf.variant, tf.resource) for part in self.parts):
            raise Unsupported("Its elements are not made of numbers and strings.")
        steps = [part.shape[_is_ragged(part.shape) :].num_elements() for part in self.parts]
        if None in steps:
            raise Unsupported("Its elements differ in more than their first dimension.")
        if (
            sum(n * part.dtype.size for n, part in zip(steps, self.parts, strict=True))
            > _MOST_BYTES
        ):
            raise Unsupported("Its elements are large, and gain nothing from being moved together.")

    @property
    def is_fixed(self) -> bool:
        """Whether all elements are dense tensors of the same shapes."""
        is_dense = all(isinstance(leaf, tf.TensorSpec) for leaf in self._leaves)
        return is_dense and not any(_is_ragged(part.shape) for part in self.parts)

    def precisions(self, of_leaves: Sequence[Precision]) -> list[Precision]:
        pairs = zip(self._leaves, of_leaves, strict=True)
        return [needed for leaf, needed in pairs for _ in _parts(leaf)]

    def split(self, tensors: Sequence[tf.Tensor]) -> list[tf.Tensor]:
        """From the flat tensors of an element, its parts. `set_shape` may have claimed a shape."""
        pairs = zip(
            _parts(tf_private.from_flat(self._leaves, list(tensors))), self.parts, strict=True
        )
        return [tf.ensure_shape(tensor, part.shape) for tensor, part in pairs]

    def pack(self, rows: tf.Tensor, parts: Sequence[Stacked | Ragged]) -> tf.Tensor:
        """From a column for each part, a record for each row."""
        ragged = [_is_ragged(part.shape) for part in self.parts]
        given = [
            columns.as_ragged(column, rows) if is_ragged else column
            for column, is_ragged in zip(parts, ragged, strict=True)
        ]
        return kernels.data_ops_pack_rows(rows, columns.flatten(given), ragged_columns=ragged)

    def _unpacked(self, records: tf.Tensor) -> list[tf.Tensor]:
        shapes = [part.shape for part in self.parts]
        return kernels.data_ops_unpack_rows(
            records,
            types=[part.dtype for part in self.parts],
            row_shapes=shapes,
            ragged_count=sum(map(_is_ragged, shapes)),
        )[0]

    def unpacking(self) -> Function:
        """From one record to the flat tensors of its element."""

        def unpack(record: tf.Tensor) -> list[tf.Tensor]:
            values = self._unpacked(record)
            for tensor, part in zip(values, self.parts, strict=True):
                tensor.set_shape(part.shape)
            element = tf.nest.pack_sequence_as(self._leaves, values, expand_composites=True)
            return tf_private.to_flat(self._leaves, element)

        return tf_private.trace(unpack, [RECORD], "unpack")

    def unpacking_batches(self) -> Function:
        """If `is_fixed`, one op makes a batch. A larger function would slow each epoch's start."""
        return tf_private.trace(self._unpacked, [tf.TensorSpec([None], tf.string)], "unpack_batch")


@rule("DataOps>UnpackRows")
def _unpack_rows(call: Call) -> list[Lazy]:
    shapes = [tf.TensorShape(shape) for shape in call.attr("row_shapes")]
    outputs = call.again_all(call.stacked(0))
    splits = iter(outputs[len(shapes) :])
    found: list[Lazy] = []
    own_splits: list[Lazy] = []
    for values, shape in zip(outputs, shapes, strict=False):
        values.set_shape(shape if _is_ragged(shape) else [None, *shape])
        if not _is_ragged(shape):
            found.append(Stacked(values))
            continue
        partition = Partition(tf.ensure_shape(next(splits), [None]))
        found.append(Ragged(values, partition))
        own_splits.append(lambda p=partition: Stacked(tf.pad(p.lengths[:, None], [[0, 0], [1, 0]])))  # type: ignore[misc]
    return [*found, *own_splits]
