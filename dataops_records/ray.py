"""Reads and writes TFRecords with Ray Data."""

import inspect
from collections.abc import Mapping
from typing import Any

import ray.data

from dataops_records._base.arguments import integer
from dataops_records._ray.reading import TFRecordDatasource
from dataops_records._ray.writing import TFRecordDatasink
from dataops_records._scan.request import Features
from dataops_records._select.selection import Records
from dataops_records._storage.paths import PathLike

__all__ = ["TFRecordDatasink", "TFRecordDatasource", "read_tfrecords", "write_tfrecords"]


def read_tfrecords(files: Records, features: Features = None, **arguments: Any) -> ray.data.Dataset:
    """Returns the records as a dataset with the columns of `dataops_records.scan`.

    Indexed files are divided among tasks, and their number of records is known without reading. A
    file with no index is one task, which indexes it.

    Args:
        files: As for `scan`. Every node must find them under the same paths.
        features: As for `scan`.
        **arguments: Those of `scan`, where `max_corruptions` holds for each task; and those of
            `ray.data.read_datasource`, such as `override_num_blocks` and `concurrency`.
    """
    named = inspect.signature(ray.data.read_datasource).parameters
    for_ray = {name: arguments.pop(name) for name in list(arguments) if name in named}
    return ray.data.read_datasource(TFRecordDatasource(files, features, **arguments), **for_ray)


def write_tfrecords(
    dataset: ray.data.Dataset,
    folder: PathLike,
    *,
    shards: int | None = None,
    concurrency: int | None = None,
    ray_remote_args: Mapping[str, Any] | None = None,
    **arguments: Any,
) -> list[str]:
    """Writes the rows as indexed TFRecord shards, and returns their paths.

    The shards appear once all tasks have ended, so a task that is retried writes no record twice.

    Args:
        dataset: Its columns are stored as `dataops_records.write` stores them.
        folder: One in a bucket, or on storage that every node has under this path.
        shards: How many files share the records evenly, which makes Ray repartition them. By
            default each task writes a file, or several of 256 MiB.
        concurrency: As for `Dataset.write_datasink`.
        ray_remote_args: Likewise.
        **arguments: `features`, `compression`, `prefix` and `index_dir`, as for `write`.

    Raises:
        FileExistsError: If `folder` has shards with this prefix.
    """
    if not isinstance(dataset, ray.data.Dataset):
        raise TypeError(f"dataset must be a ray.data.Dataset, got {type(dataset).__name__}")
    sink = TFRecordDatasink(folder, _shards=shards, **arguments)
    if shards is not None:
        dataset = dataset.repartition(integer("shards", shards, 1))
    remote_args = dict(ray_remote_args or {})
    dataset.write_datasink(sink, concurrency=concurrency, ray_remote_args=remote_args)
    return sink.paths
