"""The five ops in keyword form, with the arguments and defaults of `tf.raw_ops`.

A dataset argument is a variant handle or a `tf.data.Dataset`.
"""

from collections.abc import Sequence
from typing import Any

import tensorflow as tf

from dataops_records._internal import without_secrets
from tensorflow_dataops._runtime.interrupts import answer_ctrl_c
from tensorflow_dataops._runtime.mix_sharding import has_unseeded_order, refuse_partly_sharded
from tensorflow_dataops._runtime.plugin import kernels
from tensorflow_dataops._runtime.tf_private import handle_of

__all__ = [
    "DirectedInterleaveDataset",
    "ExperimentalDatasetCardinality",
    "ExperimentalRebatchDataset",
    "RecordInput",
    "TFRecordDatasetV2",
]


def TFRecordDatasetV2(
    *,
    filenames: Any,
    compression_type: Any,
    buffer_size: Any,
    byte_offsets: Any,
    metadata: str | bytes = "",
    name: str | None = None,
) -> tf.Tensor:
    """The handle of a dataset of the records in `filenames`, from `byte_offsets` on."""
    answer_ctrl_c()
    return kernels.tf_record_dataset_v901(
        filenames, compression_type, buffer_size, byte_offsets, metadata=metadata, name=name
    )


def RecordInput(
    *,
    file_pattern: str | bytes,
    file_random_seed: int = 301,
    file_shuffle_shift_ratio: float = 0,
    file_buffer_size: int = 10000,
    file_parallelism: int = 16,
    batch_size: int = 32,
    compression_type: str | bytes = "",
    name: str | None = None,
) -> tf.Tensor:
    """The next `batch_size` records of an endless shuffled stream."""
    answer_ctrl_c()
    return kernels.data_ops_record_input(
        file_pattern=without_secrets(tf.compat.as_bytes(file_pattern)),
        file_random_seed=file_random_seed,
        file_shuffle_shift_ratio=file_shuffle_shift_ratio,
        file_buffer_size=file_buffer_size,
        file_parallelism=file_parallelism,
        batch_size=batch_size,
        compression_type=compression_type,
        name=name,
    )


def DirectedInterleaveDataset(
    *,
    selector_input_dataset: Any,
    data_input_datasets: Sequence[Any],
    output_types: Sequence[tf.DType],
    output_shapes: Sequence[Any],
    stop_on_empty_dataset: bool = False,
    name: str | None = None,
) -> tf.Tensor:
    """The handle of a dataset that takes each element from the input that the selector names."""
    if not isinstance(data_input_datasets, list | tuple):
        raise TypeError(
            f"`data_input_datasets` must be a list, not {type(data_input_datasets).__name__}"
        )
    refuse_partly_sharded(data_input_datasets)
    return kernels.data_ops_directed_interleave_dataset(
        handle_of(selector_input_dataset),
        [handle_of(dataset) for dataset in data_input_datasets],
        output_types=output_types,
        output_shapes=output_shapes,
        stop_on_empty_dataset=stop_on_empty_dataset,
        unseeded_inputs=has_unseeded_order(data_input_datasets, selector_input_dataset),
        name=name,
    )


def ExperimentalRebatchDataset(
    *,
    input_dataset: Any,
    num_replicas: Any,
    output_types: Sequence[tf.DType],
    output_shapes: Sequence[Any],
    use_fallback: bool = True,
    name: str | None = None,
) -> tf.Tensor:
    """The handle of a dataset that cuts each batch into `num_replicas` smaller ones."""
    return kernels.rebatch_dataset_v900(
        handle_of(input_dataset),
        num_replicas,
        output_types=output_types,
        output_shapes=output_shapes,
        use_fallback=use_fallback,
        name=name,
    )


def ExperimentalDatasetCardinality(*, input_dataset: Any, name: str | None = None) -> tf.Tensor:
    """The number of elements: -1 for infinite, -2 for unknown."""
    return kernels.data_ops_dataset_cardinality(handle_of(input_dataset), name=name)
