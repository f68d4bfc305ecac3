"""Chains of ops that are computed in one pass, with no tensors between them.

A rule for such an op adds a `Line` and computes nothing. Once the tensor of a line is needed, the
op ComputeRows evaluates all lines that lead to it, row by row and straight into the batch.
cc/core/fusion/formula.h says what the lines mean.
"""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

import tensorflow as tf

from tensorflow_dataops._runtime.plugin import kernels
from tensorflow_dataops._vectorize import columns
from tensorflow_dataops._vectorize.columns import Column, Ragged, Shared, Stacked

NUMBER_TYPES = (
    *(tf.bool, tf.int8, tf.int16, tf.int32, tf.int64, tf.uint8, tf.uint16, tf.uint32, tf.uint64),
    *(tf.float16, tf.bfloat16, tf.float32, tf.float64),
)


@dataclass(frozen=True, eq=False)
class Line:
    operation: str
    inputs: Sequence["Line | Column"]
    numbers: Sequence[int] = ()


Operand = Line | Column


class Formulas:
    """The lines of one batch, in the current graph."""

    def __init__(self, rows: tf.Tensor) -> None:
        self._rows = rows
        self.written: dict[Line, Column] = {}  # Later lines start from these columns.
        self.runs: list[Line] = []  # Each line, as often as it is evaluated in full.
        self.done: list[tf.Tensor] = []  # They must be computed, since that may fail.

    def leading_to(self, lines: Iterable[Operand]) -> list[Operand]:
        """What it takes to evaluate `lines`, each after its inputs."""
        found: dict[Operand, None] = {}
        pending = [(line, False) for line in lines]
        while pending:
            operand, is_ready = pending.pop()
            if is_ready or not isinstance(operand, Line) or operand in self.written:
                found[operand] = None
            elif operand not in found:
                pending += [(operand, True), *((each, False) for each in operand.inputs)]
        return list(found)

    def write(
        self,
        specs: Mapping[Line, tf.TensorSpec],
        *,
        also: Iterable[Line] = (),
        shapes_only: bool = False,
    ) -> None:
        """Puts a column for each line of `specs` into `written`.

        The lines in `also` are evaluated for their errors. A row whose first size alone is unknown
        gives a ragged column. Any other unknown size must be the same in all rows.
        """
        operands = self.leading_to([*specs, *also])
        lines = [o for o in operands if isinstance(o, Line) and o not in self.written]
        given = {
            o: self.written[o] if isinstance(o, Line) else o
            for o in operands
            if not isinstance(o, Line) or o in self.written
        }
        varying = {o: column for o, column in given.items() if not isinstance(column, Shared)}
        shared = {o: column.tensor for o, column in given.items() if isinstance(column, Shared)}
        places = {operand: str(i) for i, operand in enumerate([*varying, *shared, *lines])}
        ragged = [columns.is_list(spec.shape) for spec in specs.values()]
        flat = columns.flat_specs(list(specs.values()), ragged)
        results, done = kernels.data_ops_compute_rows(
            self._rows,
            columns.flatten(varying.values()),
            list(shared.values()),
            result_types=[spec.dtype for spec in flat],
            ragged_columns=[isinstance(column, Ragged) for column in varying.values()],
            ragged_results=ragged,
            formula=[
                " ".join([x.operation, *(places[o] for o in x.inputs), ":", *map(str, x.numbers)])
                for x in lines
            ],
            result_values=[int(places[line]) for line in specs],
            row_shapes=[spec.shape for spec in specs.values()],
            shapes_only=shapes_only,
        )
        for result, spec in zip(results, flat, strict=True):
            result.set_shape(spec.shape)
        made: list[Stacked | Ragged] = columns.unflatten(results, ragged)
        self.written.update(zip(specs, made, strict=True))
        if not shapes_only:
            self.runs += lines
            self.done.append(done)
