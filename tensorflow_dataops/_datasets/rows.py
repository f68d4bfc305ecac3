"""`pack` and `sliding_windows`, with TensorFlow's errors, and the schema of their batches."""

import functools
from collections.abc import Callable, Sequence
from typing import Any, ParamSpec

import numpy as np
import tensorflow as tf

import dataops_records
from dataops_records import Rows
from dataops_records._internal import Column, row_schema
from tensorflow_dataops._datasets.indexing import refuse_tensors, tensorflow_errors
from tensorflow_dataops._parsing.tensor_schema import TensorSchema, tf_dtype

Arguments = ParamSpec("Arguments")


def _for_tensorflow(function: Callable[Arguments, Rows]) -> Callable[Arguments, Rows]:
    @functools.wraps(function, assigned=("__name__", "__qualname__", "__doc__", "__annotations__"))
    def call(*arguments: Arguments.args, **keywords: Arguments.kwargs) -> Rows:
        refuse_tensors(arguments[0] if arguments else keywords.get("files"))
        with tensorflow_errors():
            return function(*arguments, **keywords)

    return call


pack = _for_tensorflow(dataops_records.pack)
sliding_windows = _for_tensorflow(dataops_records.sliding_windows)


def _with_default_tensor(column: Column) -> Column:
    if column.shape is None:
        return column
    values = list(column.default)
    if values and column.dtype != "bytes":
        values = np.frombuffer(values[0], column.dtype).tolist()
    shape = [0] if not values else [] if column.is_padded else column.shape
    return column._replace(default=tf.constant(values, tf_dtype(column.dtype), shape))


class RowTensorSchema(TensorSchema):
    """The schema of rows, which have their own specs and refuse any others."""

    def __init__(self, sources: Sequence[Rows], features: Any, lists: Any, *, pads: bool) -> None:
        self.schema = row_schema(sources, features, lists, pads=pads, adapt=_with_default_tensor)
        self._specs = ({}, {})
