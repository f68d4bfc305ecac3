"""The five ops as classes: `create` takes the inputs, then any options, and runs the op.

A dataset argument is a variant handle, a `tf.data.Dataset` or the result of another `create`.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import tensorflow as tf

from tensorflow_dataops import raw_ops
from tensorflow_dataops._datasets.op_result import (
    DatasetResult,
    OpResult,
    attributes,
    declared_spec,
)

__all__ = [
    "DirectedInterleaveDataset",
    "ExperimentalDatasetCardinality",
    "ExperimentalRebatchDataset",
    "RecordInput",
    "TFRecordDatasetV2",
]


class TFRecordDatasetV2(DatasetResult):
    """A dataset of the records in TFRecord files."""

    OP_NAME = "TFRecordDatasetV901"

    @dataclass(frozen=True)
    class Options:
        metadata: str | bytes | None = None

    @classmethod
    def create(
        cls,
        filenames: Any,
        compression_type: Any,
        buffer_size: Any,
        byte_offsets: Any,
        *options: Options,
        name: str | None = None,
    ) -> TFRecordDatasetV2:
        handle = raw_ops.TFRecordDatasetV2(
            filenames=filenames,
            compression_type=compression_type,
            buffer_size=buffer_size,
            byte_offsets=byte_offsets,
            name=name,
            **attributes(cls.Options, options),
        )
        return cls(handle, tf.TensorSpec([], tf.string))

    @staticmethod
    def metadata(metadata: str | bytes) -> Options:
        return TFRecordDatasetV2.Options(metadata=metadata)


class RecordInput(OpResult):
    """The next batch of an endless shuffled stream of records."""

    OP_NAME = "DataOps>RecordInput"

    @dataclass(frozen=True)
    class Options:
        file_random_seed: int | None = None
        file_shuffle_shift_ratio: float | None = None
        file_buffer_size: int | None = None
        file_parallelism: int | None = None
        batch_size: int | None = None
        compression_type: str | bytes | None = None

    @classmethod
    def create(
        cls, file_pattern: str | bytes, *options: Options, name: str | None = None
    ) -> RecordInput:
        chosen = attributes(cls.Options, options)
        return cls(raw_ops.RecordInput(file_pattern=file_pattern, name=name, **chosen))

    @staticmethod
    def file_random_seed(file_random_seed: int) -> Options:
        return RecordInput.Options(file_random_seed=file_random_seed)

    @staticmethod
    def file_shuffle_shift_ratio(file_shuffle_shift_ratio: float) -> Options:
        return RecordInput.Options(file_shuffle_shift_ratio=file_shuffle_shift_ratio)

    @staticmethod
    def file_buffer_size(file_buffer_size: int) -> Options:
        return RecordInput.Options(file_buffer_size=file_buffer_size)

    @staticmethod
    def file_parallelism(file_parallelism: int) -> Options:
        return RecordInput.Options(file_parallelism=file_parallelism)

    @staticmethod
    def batch_size(batch_size: int) -> Options:
        return RecordInput.Options(batch_size=batch_size)

    @staticmethod
    def compression_type(compression_type: str | bytes) -> Options:
        return RecordInput.Options(compression_type=compression_type)

    def records(self) -> tf.Tensor:
        return self.as_output()


class DirectedInterleaveDataset(DatasetResult):
    """A dataset that takes each element from the input that the selector names."""

    OP_NAME = "DataOps>DirectedInterleaveDataset"

    @dataclass(frozen=True)
    class Options:
        stop_on_empty_dataset: bool | None = None

    @classmethod
    def create(
        cls,
        selector_input_dataset: Any,
        data_input_datasets: Sequence[Any],
        output_types: Sequence[tf.DType],
        output_shapes: Sequence[Any],
        *options: Options,
        name: str | None = None,
    ) -> DirectedInterleaveDataset:
        handle = raw_ops.DirectedInterleaveDataset(
            selector_input_dataset=selector_input_dataset,
            data_input_datasets=data_input_datasets,
            output_types=output_types,
            output_shapes=output_shapes,
            name=name,
            **attributes(cls.Options, options),
        )
        spec = declared_spec(output_types, output_shapes, data_input_datasets[0])
        return cls(handle, spec, [selector_input_dataset, *data_input_datasets])

    @staticmethod
    def stop_on_empty_dataset(stop_on_empty_dataset: bool) -> Options:
        return DirectedInterleaveDataset.Options(stop_on_empty_dataset=stop_on_empty_dataset)


class ExperimentalRebatchDataset(DatasetResult):
    """A dataset that cuts each batch into `num_replicas` smaller ones."""

    OP_NAME = "RebatchDatasetV900"

    @dataclass(frozen=True)
    class Options:
        use_fallback: bool | None = None

    @classmethod
    def create(
        cls,
        input_dataset: Any,
        num_replicas: Any,
        output_types: Sequence[tf.DType],
        output_shapes: Sequence[Any],
        *options: Options,
        name: str | None = None,
    ) -> ExperimentalRebatchDataset:
        handle = raw_ops.ExperimentalRebatchDataset(
            input_dataset=input_dataset,
            num_replicas=num_replicas,
            output_types=output_types,
            output_shapes=output_shapes,
            name=name,
            **attributes(cls.Options, options),
        )
        spec = declared_spec(output_types, output_shapes, input_dataset)
        return cls(handle, spec, [input_dataset])

    @staticmethod
    def use_fallback(use_fallback: bool) -> Options:
        return ExperimentalRebatchDataset.Options(use_fallback=use_fallback)


class ExperimentalDatasetCardinality(OpResult):
    """The number of elements in a dataset: -1 for infinite, -2 for unknown."""

    OP_NAME = "DataOps>DatasetCardinality"

    @classmethod
    def create(
        cls, input_dataset: Any, *, name: str | None = None
    ) -> ExperimentalDatasetCardinality:
        return cls(raw_ops.ExperimentalDatasetCardinality(input_dataset=input_dataset, name=name))

    def cardinality(self) -> tf.Tensor:
        return self.as_output()
