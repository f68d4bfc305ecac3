"""Times a pipeline against its optimised form, for `explain(measure=True)`."""

import time

import tensorflow as tf

from tensorflow_dataops._optimize.steps import with_inputs
from tensorflow_dataops._runtime.tf_private import Step
from tensorflow_dataops._vectorize.program import Unsupported

_SECONDS = 2.0


def _fresh(dataset: tf.data.Dataset) -> tf.data.Dataset:
    """A copy with its own shuffles and caches, so that timing moves no epoch of `dataset` on."""
    step = Step(dataset)
    inputs = list(map(_fresh, step.inputs))
    try:
        return step.on(*inputs) if step.is_repeatable and inputs else with_inputs(step, *inputs)
    except Unsupported:
        return dataset


def _elements_a_second(dataset: tf.data.Dataset) -> float:
    """Over whole passes if one ends in time, and otherwise from the first element on."""
    begin = time.perf_counter()
    first, count, of_passes = None, 0, 0.0
    while True:
        before = count
        for _ in dataset:
            now, count = time.perf_counter(), count + 1
            if first is None:
                first = now
            elif now - first > _SECONDS:
                return of_passes or (count - 1) / (now - first)
        of_passes = count / (time.perf_counter() - begin)
        if count == before or time.perf_counter() - begin > _SECONDS:
            return of_passes


def comparison(dataset: tf.data.Dataset, optimized: tf.data.Dataset | None) -> str:
    """`optimized` is None if nothing changes."""
    before = _elements_a_second(_fresh(dataset))
    if before == 0:
        return "Measured: the pipeline has no elements."
    if optimized is None:
        return f"Measured: {before:,.1f} elements a second. optimize changes nothing, so 1.0x."
    after = _elements_a_second(optimized)
    rates = f"{after:,.1f} elements a second against {before:,.1f}"
    return f"Measured: optimize gives {after / before:.1f}x, {rates}."
