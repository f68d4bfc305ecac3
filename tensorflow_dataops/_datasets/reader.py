"""The everyday reader."""

import os
from typing import Any, ClassVar

import numpy as np
import tensorflow as tf

from dataops_records._internal import (
    Indexer,
    ListedPath,
    PathLike,
    corruption_limit,
    folder_for,
    index_folder,
    integer,
    is_manifest,
    without_secrets,
)
from tensorflow_dataops._datasets.indexing import expand, manifest_input, tensorflow_errors
from tensorflow_dataops._runtime import tf_private
from tensorflow_dataops._runtime.plugin import kernels

_RECORD = tf.TensorSpec([], tf.string)


def _with_manifests_read(filenames: Any) -> Any:
    """Replaces the name of a manifest by its files. Other names are taken literally."""

    def names_one(name: Any) -> bool:
        return isinstance(name, str | bytes | os.PathLike) and is_manifest(
            without_secrets(os.fsencode(name))
        )

    names = filenames if isinstance(filenames, list | tuple) else [filenames]
    if not any(map(names_one, names)):
        return filenames
    return [path for name in names for path in (expand(name) if names_one(name) else [name])]


def _names_tensor(filenames: Any) -> tf.Tensor:
    def encode(name: Any) -> Any:
        if isinstance(name, np.ndarray):
            return tf.nest.map_structure(encode, name.tolist())
        return (
            without_secrets(os.fsencode(name))
            if isinstance(name, str | bytes | os.PathLike)
            else name
        )

    names = tf.convert_to_tensor(tf.nest.map_structure(encode, filenames), dtype_hint=tf.string)
    if names.dtype != tf.string:
        raise TypeError(f"`filenames` must be strings or paths, got {names.dtype.name} values")
    return names if names.shape.rank == 1 else tf.reshape(names, [-1])


def _check_names_dataset(names: tf.data.Dataset, index: bool, byte_offsets: Any) -> None:
    spec = names.element_spec
    if not isinstance(spec, tf.TensorSpec) or not spec.is_compatible_with(_RECORD):
        raise TypeError(f"a dataset of file names must yield scalar strings, not {spec}")
    if index or byte_offsets is not None:
        argument = "index=True" if index else "byte_offsets"
        raise ValueError(f"{argument} needs a list of files, not a dataset of names")


def _are_listed(filenames: Any) -> bool:
    return isinstance(filenames, list) and {type(name) for name in filenames} == {ListedPath}


def _known_paths(filenames: Any, names: tf.Tensor) -> list[bytes]:
    if _are_listed(filenames):
        return filenames
    paths = tf.get_static_value(names)
    if paths is None:
        raise ValueError("index=True needs file names that are known now, not a symbolic tensor")
    return list(paths)


def _int64(value: Any, default: Any = None) -> tf.Tensor:
    return tf.convert_to_tensor(default if value is None else value, tf.int64)


class TFRecordDataset(tf_private.OpDataset):
    """The records of TFRecord files: a faster `tf.data.TFRecordDataset`, in the same order.

    Args:
        filenames: A path, a list or tensor of paths, or a dataset of them. Taken literally.
        compression_type: None tells the compression of each file from its content. "", "GZIP",
            "ZLIB", "ZSTD" or "SNAPPY", in any letter case, insists on one.
        buffer_size: The bytes of one read, kept between 4 KiB and 64 MiB. The default is 1 MiB.
        num_parallel_reads: How many files give a record in turn. It changes the order only: one
            file at a time uses several cores too.
        name: A name for the dataset.
        block_length: How many records a file gives in one turn.
        byte_offsets: Where to start in each file, in uncompressed bytes.
        index: Whether to index the files now, which gives `len()`, a quick `skip` and
            `tf.data.experimental.at`.
        index_dir: Where indexes are kept. The default is the user's cache folder.
        on_corruption: "raise" raises DataLossError for each damaged range, and the next call goes
            on behind it. "skip" logs the range instead.
        max_corruptions: How many ranges "skip" passes before it raises.
        max_record_bytes: A longer record counts as damaged.
    """

    _more_attributes: ClassVar[dict[str, Any]] = {}  # For the op. `optimize` sets them.

    def __init__(
        self,
        filenames: Any,
        compression_type: Any = None,
        buffer_size: Any = None,
        num_parallel_reads: Any = None,
        name: str | None = None,
        *,
        block_length: int = 1,
        byte_offsets: Any = None,
        index: bool = False,
        index_dir: PathLike | None = None,
        on_corruption: str = "raise",
        max_corruptions: int = 100,
        max_record_bytes: int = 2**31,
    ) -> None:
        max_corruptions = corruption_limit(on_corruption, max_corruptions)
        max_record_bytes = integer("max_record_bytes", max_record_bytes)
        if (block_length := integer("block_length", block_length)) < 1:
            raise ValueError(f"`block_length` must be positive, got {block_length}")
        metadata = tf_private.metadata(name)
        filenames = _with_manifests_read(filenames)
        index = index or _are_listed(filenames)  # It costs nothing, and refuses a changed file.
        if isinstance(filenames, tf.data.Dataset):
            _check_names_dataset(filenames, index, byte_offsets)
            files, names = filenames, tf.constant([], tf.string)
        else:
            # Auto-sharding divides these numbers, and a file's offset and count follow its number.
            names = _names_tensor(filenames)
            count = names.shape[0]
            files = tf.data.Dataset.range(tf.size(names, tf.int64) if count is None else count)
        paths = _known_paths(filenames, names) if index else []
        indexer = Indexer(
            folder_for(paths, index_folder(index_dir)), max_record_bytes=max_record_bytes
        )
        with tensorflow_errors():
            manifest = indexer.manifest(paths, announce=True)
        handle = kernels.tf_record_dataset_v900(
            tf_private.handle_of(files),
            filenames=names,
            byte_offsets=tf.reshape(_int64(byte_offsets, []), [-1]),
            manifest=manifest_input(manifest),
            compression_type="" if compression_type is None else compression_type,
            buffer_size=_int64(buffer_size, -1),
            num_parallel_reads=_int64(num_parallel_reads, 1),
            index_dir=indexer.folder,
            max_corruptions=max_corruptions,
            max_record_bytes=max_record_bytes,
            detect_compression=compression_type is None,
            indexed=bool(index),
            block_length=block_length,
            metadata=metadata,
            **self._more_attributes,
            **tf_private.output_attributes(_RECORD),
        )
        super().__init__(handle, _RECORD, [files])
        self._indexed = bool(index)

    def __len__(self) -> int:
        try:
            return super().__len__()
        except TypeError as error:
            if self._indexed:
                raise
            raise TypeError(f"{error} TFRecordDataset knows it only with index=True.") from None

    def batch(
        self,
        batch_size: Any,
        drop_remainder: Any = False,
        num_parallel_calls: Any = None,
        deterministic: bool | None = None,
        name: str | None = None,
    ) -> tf.data.Dataset:
        """Like `tf.data.Dataset.batch`, but the reader fills each batch itself.

        Records gathered before an error stay for the next batch. `num_parallel_calls` and
        `deterministic` have no effect: the reader is parallel and keeps its order.
        """
        return batch_records(self, batch_size, drop_remainder, name)


def batch_records(
    records: tf.data.Dataset, batch_size: Any, drop_remainder: Any, name: str | None = None
) -> tf.data.Dataset:
    """Batches scalar strings, which our readers and our shuffle hand over many at a time."""
    size, drop = _int64(batch_size), tf.convert_to_tensor(drop_remainder, tf.bool)
    rows = tf.get_static_value(size) if tf.get_static_value(drop) else None
    spec = tf.TensorSpec([rows if rows is not None and rows > 0 else None], tf.string)
    handle = kernels.batch_dataset_v901(
        tf_private.handle_of(records),
        size,
        drop,
        metadata=tf_private.metadata(name),
        **tf_private.output_attributes(spec),
    )
    return tf_private.OpDataset(handle, spec, [records])
