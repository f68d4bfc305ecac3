"""Counts, indexes and reads TFRecord files, without importing TensorFlow."""

from dataops_records._errors import DataLossError
from dataops_records._indexing import build_index, count
from dataops_records._process import configure, stats
from dataops_records._source import RecordSource

__all__ = ["DataLossError", "RecordSource", "build_index", "configure", "count", "stats"]
