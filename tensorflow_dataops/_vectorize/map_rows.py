"""Calls the MapRows op, which runs a function on each row of some columns."""

from collections.abc import Sequence

import tensorflow as tf

from tensorflow_dataops._runtime import tf_private
from tensorflow_dataops._runtime.plugin import kernels
from tensorflow_dataops._vectorize import columns
from tensorflow_dataops._vectorize.columns import Ragged, Stacked
from tensorflow_dataops._vectorize.program import Effect


def map_rows(
    rows: tf.Tensor,
    arguments: Sequence[Stacked | Ragged],
    row_function: tf_private.Function,
    specs: Sequence[tf.TensorSpec],
    ragged: Sequence[bool],
    *,
    batch_function: tf_private.Function | None = None,
    keep_errors: bool = False,
    effect: Effect = Effect.NONE,
    origins: Sequence[tf.Tensor] = (),
) -> tuple[list[Stacked | Ragged], tf.Tensor]:
    """Returns a column for each of `specs`, and the rows' errors if they are kept.

    `origins` are the tensors of a batch of `load`, by which an error names its file and record.
    """
    flat = columns.flat_specs(specs, ragged)
    op = (
        kernels.data_ops_stateful_map_rows if effect >= Effect.RANDOM else kernels.data_ops_map_rows
    )
    results, errors = op(
        rows,
        [*columns.flatten(arguments), *origins],
        row_function.concrete.captured_inputs,
        batch_function.concrete.captured_inputs if batch_function else [],
        result_types=[spec.dtype for spec in flat],
        row_function=row_function.concrete,
        batch_function=[batch_function.concrete] if batch_function else [],
        ragged_columns=[isinstance(column, Ragged) for column in arguments],
        ragged_results=ragged,
        row_shapes=[spec.shape for spec in specs],
        keep_errors=keep_errors,
        in_order=effect == Effect.STATE,
        **({"origin_tensors": len(origins)} if origins else {}),
    )
    if not results:
        # Without a user the op would be pruned, and with it the errors that it raises.
        tf.raw_ops.Assert(condition=True, data=[errors])
    for result, spec in zip(results, flat, strict=True):
        result.set_shape(spec.shape)
    return columns.unflatten(results, ragged), errors
