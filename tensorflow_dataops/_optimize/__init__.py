"""Rewrites tf.data pipelines so that they work on whole batches."""

from tensorflow_dataops._optimize.pipeline import explain, optimize
from tensorflow_dataops._optimize.records import map_records

__all__ = ["explain", "map_records", "optimize"]
