"""Other readers, compared where they are installed. Each import fails where its peer is not."""

import importlib.util
import json
import math
import os
import subprocess
import sys
import weakref
from collections.abc import Iterable, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import tensorflow as tf

import tensorflow_dataops as dataops
from benchmarks.measure import CORES, Run, Unavailable
from benchmarks.workloads import Workload


def dali_indexes(files: Sequence[str]) -> list[str]:
    folder = Path(files[0]).with_name("dali")
    export = [sys.executable, "-m", "dataops_records", "index", "--dali", "--index-dir", folder]
    subprocess.run([*map(str, export), *files], check=True, stdout=subprocess.DEVNULL)
    return [str(folder / f"{Path(path).name}.idx") for path in files]


def dali(files: Sequence[str], workload: Workload, batches: int) -> Run:
    """Parses the first `batches` batches with DALI's CPU reader, which checks no CRC."""
    from nvidia.dali import Pipeline, fn, tfrecord

    kinds = {
        tf.int64: (tfrecord.int64, 0),
        tf.float32: (tfrecord.float32, 0.0),
        tf.string: (tfrecord.string, ""),
    }
    features = {
        key: tfrecord.FixedLenFeature(feature.shape, *kinds[feature.dtype])
        for key, feature in workload.features.items()
    }
    pipeline = Pipeline(batch_size=workload.batch, num_threads=CORES, device_id=None)
    with pipeline:
        indexes = dali_indexes(files)
        columns = fn.readers.tfrecord(path=files, index_path=indexes, features=features)
        pipeline.set_outputs(*columns.values())
    pipeline.build()
    return lambda: sum(len(pipeline.run()[0]) for _ in range(batches))


def tfrecord_loader(files: Sequence[str], workload: Workload) -> Run:
    """Parses all records with the `tfrecord` package, which checks no CRC."""
    if importlib.util.find_spec("tfrecord") is None:
        raise Unavailable("tfrecord is not installed")
    kinds = {tf.int64: "int", tf.float32: "float", tf.string: "byte"}
    job = {
        "files": list(zip(files, dali_indexes(files), strict=True)),
        "description": {key: kinds[feature.dtype] for key, feature in workload.features.items()},
        "batch": workload.batch,
    }
    command = [sys.executable, "-m", "benchmarks.tfrecord_peer", json.dumps(job)]
    peer = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)
    orders, answers = peer.stdin, peer.stdout
    assert orders and answers

    def run() -> int:
        print(file=orders, flush=True)
        return int(answers.readline())

    weakref.finalize(run, peer.communicate)  # It ends when its input does.
    return run


def _as_array_record(files: Sequence[str]) -> str:
    """A copy of the records, in ArrayRecord's layout for random access."""
    from array_record.python.array_record_module import ArrayRecordWriter

    path = Path(f"{files[0]}.{len(files)}.array_record")
    if not path.exists():
        writer = ArrayRecordWriter(f"{path}.part", "group_size:1,uncompressed")
        for record in dataops.RecordSource(files):
            writer.write(record)
        writer.close()
        os.rename(f"{path}.part", path)
    return str(path)


def array_record(files: Sequence[str], batch: int) -> Run:
    """Reads a copy of the records in random batches."""
    from array_record.python.array_record_module import ArrayRecordReader

    reader = ArrayRecordReader(_as_array_record(files), "readahead_buffer_size:0")
    order = np.random.default_rng(0).permutation(reader.num_records())
    batches = [part.tolist() for part in np.array_split(order, math.ceil(len(order) / batch))]
    return lambda: sum(len(reader.read(indices)) for indices in batches)


def _parse_with_tensorflow(features: dict[str, Any], records: list[bytes]) -> dict[str, Any]:
    return {key: value.numpy() for key, value in tf.io.parse_example(records, features).items()}


def _parse_with_protobuf(features: dict[str, Any], records: list[bytes]) -> dict[str, Any]:
    rows = [tf.train.Example.FromString(record).features.feature for record in records]
    kinds = {tf.int64: "int64_list", tf.float32: "float_list", tf.string: "bytes_list"}
    columns = {}
    for key, feature in features.items():
        kind = kinds[feature.dtype]
        values = [getattr(row[key], kind).value[0] for row in rows]
        columns[key] = np.array(values, feature.dtype.as_numpy_dtype)
    return columns


def grain_batches(files: Sequence[str], workload: Workload) -> dict[str, Iterable[dict[str, Any]]]:
    """Shuffled batches of scalar features from Grain on ArrayRecord, for each way to parse them."""
    import grain

    source = grain.sources.ArrayRecordDataSource(_as_array_record(files))
    records = grain.MapDataset.source(source).shuffle(seed=0).batch(workload.batch, batch_fn=list)
    options = grain.ReadOptions(num_threads=CORES, prefetch_buffer_size=2 * CORES)
    parsers = {"tf.io.parse_example": _parse_with_tensorflow, "protobuf": _parse_with_protobuf}
    return {
        f"Grain, {name}": records.map(partial(parse, workload.features)).to_iter_dataset(options)
        for name, parse in parsers.items()
    }
