"""A faster, safer TFRecord input pipeline for TensorFlow."""

from tensorflow_dataops import ops, raw_ops
from tensorflow_dataops._cardinality import cardinality
from tensorflow_dataops._mixing import choose_from_datasets, sample_from_datasets
from tensorflow_dataops._rebatch import rebatch

__all__ = [
    "cardinality",
    "choose_from_datasets",
    "ops",
    "raw_ops",
    "rebatch",
    "sample_from_datasets",
]
