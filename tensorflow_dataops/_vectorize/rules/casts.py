"""Casts, of which those from floats to integers need care."""

import numpy as np
import tensorflow as tf

from tensorflow_dataops._runtime import tf_private
from tensorflow_dataops._vectorize import columns
from tensorflow_dataops._vectorize.batch import Call, rule
from tensorflow_dataops._vectorize.columns import Column, Ragged, Stacked
from tensorflow_dataops._vectorize.map_rows import map_rows
from tensorflow_dataops._vectorize.rules.elementwise import on_input


def _all_in_range(values: tf.Tensor, dtype: tf.DType) -> tf.Tensor:
    with np.errstate(over="ignore"):  # A bound that is too large for float16 becomes infinite.
        low, high = np.array([dtype.min - 1.0, dtype.max + 1.0]).astype(values.dtype.as_numpy_dtype)
    return tf.reduce_all((values > low) & (values < high))


@rule("Cast")
def _cast(call: Call) -> Column:
    """A float that no integer stands for is cast one way by vector code and another by scalar code.

    So a batch that has such a value is cast row by row.
    """
    dtype, column = call.attr("DstT"), call[0]
    if not (call.attr("SrcT").is_floating and dtype.is_integer):
        return on_input(call, 0)
    assert isinstance(column, Stacked | Ragged)
    row, ragged = call.node.inputs[0].spec, [isinstance(column, Ragged)]

    def at_once(_: tf.Tensor, values: tf.Tensor, *__: tf.Tensor) -> list[tf.Tensor]:
        return [tf.cast(values, dtype)]

    def by_row(rows: tf.Tensor, *tensors: tf.Tensor) -> list[tf.Tensor]:
        function = tf_private.trace(lambda x: [tf.cast(x, dtype)], [row], "cast_row")
        given = columns.unflatten(tensors, ragged)
        return columns.flatten(map_rows(rows, given, function, call.node.specs, ragged)[0])[:1]

    inputs = [call.rows, *columns.flatten([column])]
    specs = [tf.TensorSpec(tensor.shape, tensor.dtype) for tensor in inputs]
    (result,) = tf.raw_ops.StatelessIf(
        cond=_all_in_range(inputs[1], dtype),
        input=inputs,
        Tout=[dtype],
        then_branch=tf_private.trace(at_once, specs, "cast_at_once").concrete,
        else_branch=tf_private.trace(by_row, specs, "cast_by_row").concrete,
        output_shapes=[inputs[1].shape],
    )
    return column.with_values(result) if isinstance(column, Ragged) else Stacked(result)
