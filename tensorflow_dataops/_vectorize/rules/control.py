"""Assertions and branches."""

import functools

import tensorflow as tf

from tensorflow_dataops._vectorize import columns
from tensorflow_dataops._vectorize.batch import Batch, Call, Lazy, rule
from tensorflow_dataops._vectorize.columns import Column, Ragged, Stacked
from tensorflow_dataops._vectorize.program import Program, Ref, Unsupported


@rule("Assert")
def _assert(call: Call) -> list[Column]:
    if not call.node.inputs[0].known():
        call.require(call.stacked(0))
    constants = [i for i, ref in enumerate(call.node.inputs) if ref.node.is_constant]
    call.batch.computed += map(call.shared, constants)
    return []


def _rows_of(call: Call, number: int, rows: tf.Tensor) -> Column:
    column = call[number]
    if isinstance(column, Ragged):
        return column.take(rows)
    return Stacked(tf.gather(column.tensor, rows))


def _run_branch(call: Call, attribute: str, rows: tf.Tensor) -> list[Stacked | Ragged]:
    """The branch sees only the rows that take it, so it cannot fail on the others."""
    program = Program.of_branch(call.node, attribute)
    arguments: dict[Ref, Lazy] = {
        ref: call[i] if call.is_shared(i) else functools.partial(_rows_of, call, i, rows)
        for i, ref in enumerate(program.arguments, 1)
    }
    branch = Batch(columns.size_of(rows), arguments, program.needed_for(program.outputs))
    for node in branch.nodes:
        if not node.is_constant:
            branch.convert(node)
    if branch.fusion.misfits(program.outputs, keeps_long_chains=False):
        raise Unsupported
    results = branch.finish(program.outputs)
    call.batch.conditions += branch.conditions
    call.batch.computed += branch.computed
    return results


@rule("If StatelessIf")
def _branch(call: Call) -> list[Column]:
    if call.rank(0) != 0 or call.attr("Tcond") != tf.bool:
        raise Unsupported
    taken = call.stacked(0)
    rows = [tf.reshape(tf.where(mask), [-1]) for mask in (taken, ~taken)]
    try:
        results = [
            _run_branch(call, *p) for p in zip(("then_branch", "else_branch"), rows, strict=True)
        ]
    except Unsupported:
        raise Unsupported("has a branch that cannot run on a batch") from None
    order = tf.math.invert_permutation(tf.concat(rows, 0))
    merged: list[Column] = []
    for ref, *pair in zip(call.node.outputs, *results, strict=True):
        if ref.shape.is_fully_defined() and all(isinstance(part, Stacked) for part in pair):
            merged.append(Stacked(tf.gather(tf.concat([p.tensor for p in pair], 0), order)))
        elif columns.fits_ragged(ref.shape):
            parts = list(map(columns.as_ragged, pair, map(columns.size_of, rows)))
            lengths = tf.concat([part.partition.lengths for part in parts], 0)
            both = columns.Partition.of_lengths(lengths)
            joined = Ragged(tf.concat([part.values for part in parts], 0), both)
            merged.append(joined.take(order))
        else:
            raise Unsupported("has branches whose results differ in shape")
    return merged
