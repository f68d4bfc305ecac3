"""`optimize` and `explain`."""

import tensorflow as tf

from tensorflow_dataops._optimize import timing
from tensorflow_dataops._optimize.explanation import explanation
from tensorflow_dataops._optimize.graph import Graph
from tensorflow_dataops._optimize.rewriter import Rewriter
from tensorflow_dataops._runtime import tf_private


def _rewrite(dataset: tf.data.Dataset) -> tuple[tf.data.Dataset, Rewriter | Exception]:
    if not isinstance(dataset, tf.data.Dataset):
        raise TypeError(f"`dataset` must be a tf.data.Dataset, not {type(dataset).__name__}")
    try:
        rewriter = Rewriter(Graph(dataset))
        result = rewriter.build(rewriter.graph.last)
    except Exception as error:  # The original pipeline is always correct.
        return dataset, error
    result = tf_private.of_same_version(result, dataset) if rewriter.report.changes else dataset
    return result, rewriter


def _describe(outcome: Rewriter | Exception, measured: str = "") -> str:
    if isinstance(outcome, Exception):
        failure = f"optimize changes nothing, because it failed on this pipeline: {outcome!r}"
        return "\n".join(filter(None, [failure, measured]))
    return explanation(outcome.graph, outcome.report, measured)


def optimize(dataset: tf.data.Dataset) -> tf.data.Dataset:
    """A faster pipeline with the same elements, `element_spec` and options.

    The order is the same wherever that of `dataset` is fixed. Steps that cannot be changed safely
    stay as they are, and `explain` says why. Call this last: steps that are added later, such as
    `ignore_errors`, are not taken into account.
    """
    return _rewrite(dataset)[0]


def explain(dataset: tf.data.Dataset, measure: bool = False) -> str:
    """Says where the time of `dataset` goes, what would gain most, and what `optimize` changes.

    Args:
        dataset: The pipeline, as it would be passed to `optimize`.
        measure: Whether to run both pipelines for a few seconds each, and add the ratio of their
            speeds. That needs eager execution, and any side effects of their maps take place.
    """
    result, outcome = _rewrite(dataset)
    if not measure:
        return _describe(outcome)
    if not tf.executing_eagerly():
        raise RuntimeError("explain(measure=True) runs the pipeline, so it needs eager execution")
    return _describe(outcome, timing.comparison(dataset, None if result is dataset else result))
