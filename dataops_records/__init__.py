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
from dataops_records._writing.functions import encode_examples, write
from dataops_records._writing.record_writer import RecordWriter

__all__ = [
    "Batches",
    "DataLossError",
    "FixedLenFeature",
    "FixedLenSequenceFeature",
    "Mix",
    "Ragged",
    "RecordSource",
    "RecordWriter",
    "Selection",
    "VarLenFeature",
    "build_index",
    "configure",
    "count",
    "encode_examples",
    "load",
    "mix",
    "select",
    "split",
    "stats",
    "write",
]
