"""`shuffle=True`, splits and mixes."""

import os
from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import tensorflow as tf

import dataops_records
import tensorflow_dataops as dataops
from benchmarks import stock
from benchmarks.measure import Case, Contest, Result, Run, alternate, consume, race
from benchmarks.workloads import CLICKS, LARGE_FILES

_WEIGHTS = (0.5, 0.3, 0.2)


def _parsed(files: Any, shuffle: bool | None) -> tf.data.Dataset:
    return dataops.load(files, CLICKS.batch, features=CLICKS.features, shuffle=shuffle)


def _sources(files: Sequence[str]) -> list[Sequence[str]]:
    return [files[:4], files[4:6], files[6:]]


def _bytes_read(compressed: bool, data: Path, _: int) -> Result:
    files = LARGE_FILES.files(data, compressed=compressed)
    whole = dataops_records.load(files, CLICKS.batch, shuffle=True)
    before = dataops.stats()["bytes_read"]
    for index in range(8):
        for _batch in whole.replace(shard=(index, 8)):
            pass
    read, size = dataops.stats()["bytes_read"] - before, sum(map(os.path.getsize, files))
    return Result(read / size, f"{read / 1e6:.0f} of {size / 1e6:.0f} MB, with the indexes")


def _against_plain(kind: str, shuffle: bool | None, data: Path, rounds: int) -> Result:
    files = CLICKS.files(data)
    chosen = (
        dataops.mix(_sources(files), _WEIGHTS)
        if kind == "mix"
        else dataops.split(files, [0.8, 0.2])[0]
    )
    ours, plain = (consume(stock.untuned(_parsed(each, shuffle))) for each in (chosen, files))
    ours(), plain()  # The first run also optimises the graph.
    ratio, our_rate, plain_rate = alternate(ours, plain, rounds)
    return Result(ratio, f"{our_rate / 1e6:.2f} M against {plain_rate / 1e6:.2f} M records/s")


def _mix(data: Path) -> Contest:
    sources = _sources(CLICKS.files(data))
    ours = _parsed(dataops.mix(sources, _WEIGHTS), None)
    readers = [tf.data.TFRecordDataset(list(files)).repeat() for files in sources]
    theirs = (
        tf.data.Dataset.sample_from_datasets(readers, _WEIGHTS, seed=1)
        .take(ours.num_records)
        .batch(CLICKS.batch)
        .map(lambda batch: tf.io.parse_example(batch, CLICKS.features), tf.data.AUTOTUNE)
    )
    rivals: dict[str, Run] = {
        "plain": consume(theirs),
        "no autotuning": consume(stock.untuned(theirs)),
    }
    return Contest(consume(stock.untuned(ours)), rivals)


def cases() -> Iterator[Case]:
    for name, compressed, target in [("", False, 1.1), (", GZIP", True, 1.5)]:
        count = partial(_bytes_read, compressed)
        yield Case(f"shuffle=True, bytes read by 8 shards{name}", target, count, at_most=True)
    for kind in ("split", "mix"):
        for shuffle in (None, True):
            run = partial(_against_plain, kind, shuffle)
            yield Case(f"{kind} against plain load, shuffle={shuffle}", 0.8, run)
    yield race("mix against sample_from_datasets", 20, _mix)
