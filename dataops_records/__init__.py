"""Counts, indexes and reads TFRecord files, without importing TensorFlow."""

from dataops_records._counting import build_index, count
from dataops_records._errors import DataLossError
from dataops_records._features import (
    FixedLenFeature,
    FixedLenSequenceFeature,
    Ragged,
    VarLenFeature,
)
from dataops_records._load import Batches, load
from dataops_records._process import configure, stats
from dataops_records._selection import Mix, Selection, mix, select, split
from dataops_records._source import RecordSource

__all__ = [
    "Batches",
    "DataLossError",
    "FixedLenFeature",
    "FixedLenSequenceFeature",
    "Mix",
    "Ragged",
    "RecordSource",
    "Selection",
    "VarLenFeature",
    "build_index",
    "configure",
    "count",
    "load",
    "mix",
    "select",
    "split",
    "stats",
]
