"""Counts, indexes and reads TFRecord files, without importing TensorFlow."""

from dataops_records import _moved  # noqa: F401
from dataops_records._base.errors import DataLossError
from dataops_records._base.limits import configure, stats
from dataops_records._base.ragged import Ragged
from dataops_records._load.batches import Batches, load
from dataops_records._load.parsing import parse_example
from dataops_records._load.record_source import RecordSource
from dataops_records._load.tfds import tfds_features
from dataops_records._rows.functions import pack, sliding_windows
from dataops_records._saving import save_manifest
from dataops_records._scan.scan import scan
from dataops_records._scan.stream import Scan
from dataops_records._schema.decoded import (
    ArrayFeature,
    CenterCrop,
    ImageFeature,
    Letterbox,
    RandomResizedCrop,
)
from dataops_records._schema.specs import FixedLenFeature, FixedLenSequenceFeature, VarLenFeature
from dataops_records._select.counting import build_index, count
from dataops_records._select.rows import Rows
from dataops_records._select.selection import Mix, Selection, concatenate, mix, select, split
from dataops_records._write.functions import encode_examples, write
from dataops_records._write.record_writer import RecordWriter

__all__ = [
    "ArrayFeature",
    "Batches",
    "CenterCrop",
    "DataLossError",
    "FixedLenFeature",
    "FixedLenSequenceFeature",
    "ImageFeature",
    "Letterbox",
    "Mix",
    "Ragged",
    "RandomResizedCrop",
    "RecordSource",
    "RecordWriter",
    "Rows",
    "Scan",
    "Selection",
    "VarLenFeature",
    "build_index",
    "concatenate",
    "configure",
    "count",
    "encode_examples",
    "load",
    "mix",
    "pack",
    "parse_example",
    "save_manifest",
    "scan",
    "select",
    "sliding_windows",
    "split",
    "stats",
    "tfds_features",
    "write",
]
