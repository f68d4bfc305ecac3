"""Races Ray's `read_tfrecords` on a cluster of its own, and prints our rate and then Ray's."""

import json
import os
import statistics
import sys
import time
from collections.abc import Callable
from typing import Any

from benchmarks.ray_cluster import local_cluster


def _rate(read: Callable[..., Any], files: list[str]) -> tuple[int, float]:
    """Until all blocks are in the object store."""
    begin = time.perf_counter()
    records = read(files).materialize().count()
    return records, records / (time.perf_counter() - begin)


def _main(rounds: str, *paths: str) -> None:
    with local_cluster([len(os.sched_getaffinity(0))], store_bytes=2**30):
        import ray.data

        from dataops_records.ray import read_tfrecords

        readers = read_tfrecords, ray.data.read_tfrecords
        # In the first pair the workers start, and Ray's reader imports TensorFlow in each.
        pairs = [[_rate(read, list(paths)) for read in readers] for _ in range(int(rounds) + 1)][1:]
    if len(counts := {records for pair in pairs for records, _ in pair}) > 1:
        raise AssertionError(f"the readers gave different numbers of records: {counts}")
    rates = [statistics.median(rate for _, rate in side) for side in zip(*pairs, strict=True)]
    print(json.dumps(rates))


if __name__ == "__main__":
    _main(*sys.argv[1:])
