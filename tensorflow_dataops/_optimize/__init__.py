"""Rewrites tf.data pipelines so that they work on whole batches."""

from tensorflow_dataops._optimize.pipeline import explain, optimize

__all__ = ["explain", "optimize"]
