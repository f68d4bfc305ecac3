"""`pack` and `sliding_windows`."""

import json
import os
import statistics
import subprocess
import sys
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import Any
from unittest import mock

import numpy as np
import tensorflow as tf

import dataops_records
import tensorflow_dataops as dataops
from benchmarks import bucket_cases, peers, stock
from benchmarks.measure import CORES, Case, Contest, Result, Run, consume, race
from benchmarks.workloads import Workload

_LENGTH, _ROWS = 2048, 32
_STEPS = 300  # Of an episode.
_WIDTHS = {"state": 14, "action": 7}

_OPEN = """
import json, re, sys, time
begin = time.perf_counter()
import dataops_records
rows = dataops_records.pack([sys.argv[1]] * int(sys.argv[2]), "ids", 2048)
batches = dataops_records.load(rows, 32, shuffle=True)
next(iter(batches.replace(start=batches.state_after(len(batches) * 2 // 3))))
peak = int(re.findall(r"VmHWM:\\s*(\\d+)", open("/proc/self/status").read())[0]) / 1000
print(json.dumps([time.perf_counter() - begin, peak]))
"""


def _documents(median: int, sigma: float, rng: np.random.Generator) -> Iterator[bytes]:
    while True:
        splits = np.cumsum([0, *rng.lognormal(np.log(median), sigma, 256).astype(int) + 1])
        ids = (50_000 ** rng.random(splits[-1])).astype(np.int64)  # About as Zipf's law has it.
        yield from dataops_records.encode_examples({"ids": dataops_records.Ragged(ids, splits)})


def _episodes(frames: Sequence[bytes], rng: np.random.Generator) -> Iterator[bytes]:
    while True:
        example = tf.train.Example()
        for name, width in _WIDTHS.items():
            example.features.feature[name].float_list.value.extend(rng.random(_STEPS * width))
        if frames:
            chosen = rng.integers(len(frames), size=_STEPS)
            example.features.feature["image"].bytes_list.value.extend(frames[i] for i in chosen)
        yield example.SerializeToString()


def _frame(rng: np.random.Generator) -> bytes:
    """A camera's 480 by 640 pixels, with less of fine detail than of coarse, as in a photograph."""
    layers = (
        tf.image.resize(rng.normal(size=(480 // size, 640 // size, 3)), (480, 640)) * size**0.5
        for size in (1, 4, 16, 64)
    )
    pixels = tf.saturate_cast(128 + 6 * tf.add_n(list(layers)), tf.uint8)
    return bytes(tf.io.encode_jpeg(pixels, quality=90).numpy())


def _long_episodes(rng: np.random.Generator) -> Iterator[bytes]:
    """With frames of 100 kB that nobody decodes."""
    return _episodes([rng.bytes(100_000)], rng)


LONG_TAIL = Workload("long-tail", _ROWS, partial(_documents, 400, 1.2), size=200_000_000)
NARROW = Workload("narrow", _ROWS, partial(_documents, 800, 0.5), size=50_000_000)
PHRASES = Workload("phrases", _ROWS, partial(_documents, 8, 0.5), size=50_000_000, count=1)
EPISODES = Workload("episodes", 256, partial(_episodes, []), size=100_000_000)
LONG_EPISODES = Workload("long-episodes", 256, _long_episodes, size=900_000_000, count=2)


def _packed_tokens(files: Sequence[str], **options: Any) -> Run:
    rows = dataops_records.pack(files, "ids", _LENGTH, **options)
    batches = dataops_records.load(rows, _ROWS, shuffle=True)
    return lambda: sum(batch["ids"].size for batch in batches) - rows.summary()["padding"]


def _against_grain(data: Path) -> Contest:
    import grain

    class Parse(grain.experimental.FlatMapTransform):
        def flat_map(self, records: list[bytes]) -> list[dict[str, np.ndarray]]:
            ids = tf.io.parse_example(records, {"ids": tf.io.RaggedFeature(tf.int64)})["ids"]
            each = np.split(ids.values.numpy(), ids.row_splits.numpy()[1:-1])
            return [{"ids": own[:_LENGTH]} for own in each]  # Grain cannot split a sequence.

    files = LONG_TAIL.files(data)[:2]
    source = grain.sources.ArrayRecordDataSource(peers._as_array_record(files))
    records = grain.MapDataset.source(source).shuffle(seed=0).batch(256, batch_fn=list)
    options = grain.ReadOptions(num_threads=CORES, prefetch_buffer_size=2 * CORES)
    sequences = grain.experimental.FlatMapIterDataset(records.to_iter_dataset(options), Parse())
    theirs = grain.experimental.BestFitPackIterDataset(
        sequences, length_struct={"ids": _LENGTH}, num_packing_bins=128
    ).batch(_ROWS)

    def tokens() -> int:
        return sum(int(np.count_nonzero(batch["ids_segment_ids"])) for batch in theirs)

    return Contest(_packed_tokens(files, too_long="truncate"), {"Grain": tokens}, "tokens")


def _against_load(data: Path) -> Contest:
    files, features = LONG_TAIL.files(data), {"ids": dataops_records.VarLenFeature("int64")}
    records = dataops_records.load(files, 80, features=features, shuffle=True)  # As many tokens.
    rival = {"load": lambda: sum(len(batch["ids"].values) for batch in records)}
    return Contest(_packed_tokens(files), rival, "tokens")


def _padding(workload: Workload, data: Path, _: int) -> Result:
    summary = dataops_records.pack(workload.files(data), "ids", _LENGTH).summary()
    return Result(100 * summary["padding"] / summary["rows"] / _LENGTH, f"{summary['rows']} rows")


def _stock_windows(
    files: Sequence[str],
    rows_of: Callable[[tf.Tensor], Any],
    finish: Callable[[tf.data.Dataset], tf.data.Dataset],
) -> dict[str, Run]:
    def rows(episode: Any) -> tf.data.Dataset:
        return tf.data.Dataset.from_tensor_slices(episode)

    episodes = tf.data.TFRecordDataset(files)
    plain = finish(episodes.flat_map(lambda record: rows(rows_of(record))))
    parallel = finish(episodes.map(rows_of, num_parallel_calls=CORES).flat_map(rows))
    return {
        "plain": consume(plain),
        "no autotuning": consume(stock.untuned(plain)),
        "parallel map": consume(stock.untuned(parallel)),
    }


def _numbers(shuffle: bool, data: Path) -> Contest:
    files = EPISODES.files(data)[:2]
    steps = {name: tf.io.FixedLenFeature([width], tf.float32) for name, width in _WIDTHS.items()}
    whole = {name: tf.io.FixedLenFeature([_STEPS, n], tf.float32) for name, n in _WIDTHS.items()}

    def rows_of(record: tf.Tensor) -> Any:
        episode = tf.io.parse_single_example(record, whole)
        return {name: tf.signal.frame(each, 16, 1, axis=0) for name, each in episode.items()}

    def finish(rows: tf.data.Dataset) -> tf.data.Dataset:
        return (rows.shuffle(10_000) if shuffle else rows).batch(EPISODES.batch)

    ours = dataops.load(dataops.sliding_windows(files, steps, 16), EPISODES.batch, shuffle=shuffle)
    return Contest(consume(stock.untuned(ours)), _stock_windows(files, rows_of, finish), "rows")


def _frames(data: Path) -> Contest:
    def records(rng: np.random.Generator) -> Iterator[bytes]:
        return _episodes([_frame(rng) for _ in range(16)], rng)

    files = Workload("films", 32, records, size=1, count=1).files(data)
    action = tf.io.FixedLenFeature([_WIDTHS["action"]], tf.float32)
    steps = {"image": dataops.ImageFeature((224, 224)), "action": action}
    whole = {
        "image": tf.io.FixedLenFeature([_STEPS], tf.string),
        "action": tf.io.FixedLenFeature([_STEPS, *action.shape], tf.float32),
    }

    def rows_of(record: tf.Tensor) -> Any:
        episode = tf.io.parse_single_example(record, whole)
        actions = tf.signal.frame(episode["action"], 50, 1, axis=0)
        return {"image": episode["image"][:-49], "action": actions}

    def decode(row: dict[str, tf.Tensor]) -> Any:
        resized = tf.image.resize(tf.io.decode_jpeg(row["image"], 3), (224, 224))
        return row | {"image": tf.cast(resized, tf.uint8)}

    def finish(rows: tf.data.Dataset) -> tf.data.Dataset:
        return rows.shuffle(2000).map(decode, num_parallel_calls=CORES).batch(32)

    rows = dataops.sliding_windows(files, steps, {"image": [0], "action": range(50)})
    ours = consume(stock.untuned(dataops.load(rows, 32, shuffle=True)))
    return Contest(ours, _stock_windows(files, rows_of, finish), "rows")


def _opening(data: Path, rounds: int, records: int) -> tuple[float, float]:
    """The seconds and megabytes to the first batch of a resumed run, in a new process."""
    (path,) = PHRASES.files(data)
    copies = -(-records // dataops_records.count(path))
    dataops_records.pack([path] * copies, "ids", _LENGTH)
    command = [sys.executable, "-c", _OPEN, path, str(copies)]
    runs = [json.loads(subprocess.check_output(command)) for _ in range(rounds)]
    seconds, megabytes = map(statistics.median, zip(*runs, strict=True))
    return seconds, megabytes


def _resuming(figure: int, data: Path, rounds: int) -> Result:
    figures = _opening(data, rounds, 10**7)
    return Result(figures[figure], "{:.2f} s and {:.0f} MB".format(*figures))


def _growth(data: Path, rounds: int) -> Result:
    small, large = _opening(data, rounds, 10**7), _opening(data, rounds, 10**8)
    ratio = max(more / less for more, less in zip(large, small, strict=True))
    return Result(ratio, "{:.2f} s and {:.0f} MB".format(*large))


def _bytes_fetched(workload: Workload, make: Callable[..., Any], data: Path, _: int) -> Result:
    files = workload.files(data)
    with bucket_cases._served(files) as settings, mock.patch.dict(os.environ, settings):
        rows = make([f"gs://b/{Path(path).name}" for path in files])
        size, before = sum(map(os.path.getsize, files)), bucket_cases._sent()
        window_bytes = min(size // 4, 2**28)
        for _batch in dataops_records.load(rows, 32, shuffle=True, window_bytes=window_bytes):
            pass
        sent = bucket_cases._sent() - before
    return Result(sent / size, f"{sent / 1e6:.0f} of {size / 1e6:.0f} MB")


def cases() -> Iterator[Case]:
    yield race("pack against Grain", 10, _against_grain)
    yield race("pack against load", 0.5, _against_load)
    for workload in (LONG_TAIL, NARROW):
        yield Case(f"pack, % of padding, {workload.name}", 0.7, partial(_padding, workload), True)
    for shuffle in (False, True):
        yield race(f"sliding_windows of numbers, shuffle={shuffle}", 5, partial(_numbers, shuffle))
    yield race("sliding_windows of a JPEG and 50 actions", 2, _frames)
    yield Case("pack, resuming in 10 M records, seconds", 1, partial(_resuming, 0), True)
    yield Case("pack, resuming in 10 M records, MB", 200, partial(_resuming, 1), True)
    yield Case("pack, resuming in 100 M records against 10 M", 10, _growth, True)
    pack = partial(dataops_records.pack, features="ids", length=_LENGTH)
    yield Case("pack, bytes fetched", 1.3, partial(_bytes_fetched, LONG_TAIL, pack), True)
    action = {"action": tf.io.FixedLenFeature([_WIDTHS["action"]], tf.float32)}
    windows = partial(dataops_records.sliding_windows, features=action, offsets=16)
    fetched = partial(_bytes_fetched, LONG_EPISODES, windows)
    yield Case("sliding_windows, bytes fetched", 1.3, fetched, True)
