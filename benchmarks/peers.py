"""Other readers, compared where they are installed. Each import fails where its peer is not."""

import math
import os
import subprocess
import sys
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import tensorflow as tf

import tensorflow_dataops as dataops
from benchmarks.measure import CORES, Run
from benchmarks.workloads import Workload


def _dali_indexes(files: Sequence[str]) -> list[str]:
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
        indexes = _dali_indexes(files)
        columns = fn.readers.tfrecord(path=files, index_path=indexes, features=features)
        pipeline.set_outputs(*columns.values())
    pipeline.build()
    return lambda: sum(len(pipeline.run()[0]) for _ in range(batches))


def array_record(files: Sequence[str], batch: int) -> Run:
    """Reads a copy of the records in random batches, in ArrayRecord's layout for random access."""
    from array_record.python.array_record_module import ArrayRecordReader, ArrayRecordWriter

    path = Path(files[0] + ".array_record")
    if not path.exists():
        writer = ArrayRecordWriter(f"{path}.part", "group_size:1,uncompressed")
        for record in dataops.RecordSource(files):
            writer.write(record)
        writer.close()
        os.rename(f"{path}.part", path)
    reader = ArrayRecordReader(str(path), "readahead_buffer_size:0")
    order = np.random.default_rng(0).permutation(reader.num_records())
    batches = [part.tolist() for part in np.array_split(order, math.ceil(len(order) / batch))]
    return lambda: sum(len(reader.read(indices)) for indices in batches)
