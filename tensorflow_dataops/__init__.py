"""A faster, safer TFRecord input pipeline for TensorFlow."""

import importlib
from typing import TYPE_CHECKING

# First, since it explains an installation that lacks TensorFlow.
from tensorflow_dataops._runtime import plugin  # noqa: F401

# isort: split
from dataops_records import (
    ArrayFeature,
    CenterCrop,
    ImageFeature,
    Letterbox,
    RandomResizedCrop,
    RecordSource,
    RecordWriter,
    concatenate,
    configure,
    encode_examples,
    mix,
    save_manifest,
    scan,
    select,
    split,
    stats,
    tfds_features,
    write,
)
from tensorflow_dataops import ops, raw_ops
from tensorflow_dataops._datasets.cardinality import cardinality
from tensorflow_dataops._datasets.indexing import build_index, count
from tensorflow_dataops._datasets.load import load
from tensorflow_dataops._datasets.mixing import choose_from_datasets, sample_from_datasets
from tensorflow_dataops._datasets.reader import TFRecordDataset
from tensorflow_dataops._datasets.rebatch import rebatch
from tensorflow_dataops._datasets.rows import pack, sliding_windows
from tensorflow_dataops._optimize import explain, optimize
from tensorflow_dataops._parsing.examples import parse_example, parse_sequence_example
from tensorflow_dataops._runtime import tf_private
from tensorflow_dataops._runtime.build_info import build_info

tf_private.keep_ctrl_c_through_op_errors()
tf_private.keep_autograph_out_of("tensorflow_dataops", "dataops_records")

if TYPE_CHECKING:
    from tensorflow_dataops import keras as keras
else:

    def __getattr__(name: str) -> object:
        # Not before it is used, since importing Keras fixes its back end. It stays out of
        # `__all__`, where it would hide Keras itself.
        if name == "keras":
            return importlib.import_module("tensorflow_dataops.keras")
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


__all__ = [
    "ArrayFeature",
    "CenterCrop",
    "ImageFeature",
    "Letterbox",
    "RandomResizedCrop",
    "RecordSource",
    "RecordWriter",
    "TFRecordDataset",
    "build_index",
    "build_info",
    "cardinality",
    "choose_from_datasets",
    "concatenate",
    "configure",
    "count",
    "encode_examples",
    "explain",
    "load",
    "mix",
    "ops",
    "optimize",
    "pack",
    "parse_example",
    "parse_sequence_example",
    "raw_ops",
    "rebatch",
    "sample_from_datasets",
    "save_manifest",
    "scan",
    "select",
    "sliding_windows",
    "split",
    "stats",
    "tfds_features",
    "write",
]
