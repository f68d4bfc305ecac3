"""Works out which floats of a step's elements the later steps need exactly.

A cast in one map needs the exact logarithm of an earlier map, though a batch lies between them.
"""

from collections.abc import Sequence

import tensorflow as tf

from tensorflow_dataops._runtime import tf_private
from tensorflow_dataops._runtime.tf_private import Function, Step
from tensorflow_dataops._vectorize.precision import Precision, argument_precisions, may_hold_floats
from tensorflow_dataops._vectorize.program import Program, Unsupported

# Each tensor of their elements is the same tensor of an input's elements.
_PASSING_ON = """
    assert_cardinality batch cache concatenate copy_to_device filter ignore_errors padded_batch
    prefetch repeat shard shuffle shuffle_and_repeat skip take take_while with_options
""".split()  # noqa: SIM905


def rounded(dataset: tf.data.Dataset) -> list[Precision]:
    """The least precision, for each flat tensor of an element."""
    return [Precision.ROUNDED] * len(tf_private.flat_specs(dataset.element_spec))


def input_precisions(step: Step, outputs: Sequence[Precision]) -> list[list[Precision]]:
    """What each input of `step` needs, if its own elements need `outputs`."""
    specs = [tf_private.flat_specs(dataset.element_spec) for dataset in step.inputs]
    has_floats = any(may_hold_floats(spec.dtype) for each in specs for spec in each)
    if not has_floats:
        return list(map(rounded, step.inputs))
    if step.kind == "unknown":
        return [[Precision.SAME_BITS] * len(each) for each in specs]
    if step.kind == "zip":
        remaining = iter(outputs)
        return [[next(remaining) for _ in each] for each in specs]
    try:
        if step.kind in ("map", "ragged_batch"):
            return [argument_precisions(Program.of(*step.functions), outputs)]
        if step.kind in _PASSING_ON:
            predicates = [_of_function(function, Precision.ROUNDED) for function in step.functions]
            return [list(map(max, zip(outputs, *predicates, strict=True)))] * len(specs)
        # In any other step, any tensor could end up anywhere.
        needed = max(outputs, default=Precision.ROUNDED)
        needed = max([needed, *(p for f in step.functions for p in _of_function(f, needed))])
    except Unsupported:
        needed = Precision.SAME_BITS
    return [[needed] * len(each) for each in specs]


def _of_function(function: Function, outputs: Precision) -> list[Precision]:
    program = Program.of(function)
    return argument_precisions(program, [outputs] * len(program.outputs))
