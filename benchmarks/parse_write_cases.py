"""SequenceExamples, and writing."""

import shutil
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import tensorflow as tf

import tensorflow_dataops as dataops
from benchmarks.measure import Case, Contest, Result, Run, alternate, race
from benchmarks.workloads import CLICKS

_BATCH, _BATCHES, _CALLS = 256, 8, 200
_CONTEXT = {
    "user": tf.io.FixedLenFeature([], tf.int64),
    "country": tf.io.FixedLenFeature([], tf.string),
}
_LISTS = {
    "item": tf.io.FixedLenSequenceFeature([], tf.int64),
    "seconds": tf.io.FixedLenSequenceFeature([], tf.float32),
    "action": tf.io.FixedLenSequenceFeature([], tf.string),
    "embedding": tf.io.FixedLenSequenceFeature([16], tf.float32),
    "tags": tf.io.RaggedFeature(tf.int64),
}
# A loop over all of our rows would take minutes.
_OUR_ROWS, _LOOP_ROWS = 400_000, 10_000


def _visit(rng: np.random.Generator) -> bytes:
    """What one user did, in 10 to 50 steps."""
    visit = tf.train.SequenceExample()
    visit.context.feature["user"].int64_list.value.append(rng.integers(10**7))
    visit.context.feature["country"].bytes_list.value.append(rng.bytes(1).hex().encode())
    steps = {key: visit.feature_lists.feature_list[key].feature for key in _LISTS}
    for _ in range(rng.integers(10, 51)):
        steps["item"].add().int64_list.value.append(rng.integers(10**6))
        steps["seconds"].add().float_list.value.append(rng.lognormal())
        steps["action"].add().bytes_list.value.append([b"view", b"click", b"buy"][rng.integers(3)])
        steps["embedding"].add().float_list.value.extend(rng.random(16).tolist())
        steps["tags"].add().int64_list.value.extend(
            rng.integers(1000, size=rng.integers(5)).tolist()
        )
    return visit.SerializeToString()


def _parse_sequences(_: Path) -> Contest:
    rng = np.random.default_rng(0)
    batches = tf.constant([[_visit(rng) for _ in range(_BATCH)] for _ in range(_BATCHES)])

    def run(parse: Any) -> Run:
        # Using a value keeps the graph optimiser from removing the op.
        def step(i: tf.Tensor, steps: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
            _, _, lengths = parse(batches[i % _BATCHES], _CONTEXT, _LISTS)
            return i + 1, steps + tf.reduce_sum(lengths["item"])

        def loop() -> tf.Tensor:
            start = (0, tf.constant(0, tf.int64))
            return tf.while_loop(lambda i, _: i < _CALLS, step, start, parallel_iterations=1)[1]

        traced = tf.function(loop, autograph=False).get_concrete_function()
        return lambda: int(traced())

    stock = {"stock": run(tf.io.parse_sequence_example)}
    return Contest(run(dataops.parse_sequence_example), stock, unit="steps")


def _write_in_a_loop(columns: dict[str, np.ndarray], path: Path) -> int:
    """Fills messages in place from lists, which is faster than the tutorial's constructors."""
    kinds = {key: array.dtype.kind for key, array in columns.items()}
    lists = [array[:_LOOP_ROWS].tolist() for array in columns.values()]
    with tf.io.TFRecordWriter(str(path)) as writer:
        for row in zip(*lists, strict=True):
            example = tf.train.Example()
            features = example.features.feature
            for (key, kind), value in zip(kinds.items(), row, strict=True):
                if kind == "i":
                    features[key].int64_list.value.append(value)
                elif kind == "f":
                    features[key].float_list.value.append(value)
                else:
                    features[key].bytes_list.value.append(value)
            writer.write(example.SerializeToString())
    return len(lists[0])


def _write(strings: Callable[[np.ndarray], np.ndarray], data: Path, rounds: int) -> Result:
    loaded = dataops.load(CLICKS.files(data), _OUR_ROWS, features=CLICKS.features)
    arrays = next(loaded.as_numpy_iterator())
    columns = {
        key: strings(array) if array.dtype == object else array for key, array in arrays.items()
    }
    folder = data / "written"

    def clear() -> None:
        shutil.rmtree(folder, ignore_errors=True)
        folder.mkdir()

    def ours() -> int:
        paths = dataops.write(folder, columns, index_dir=folder / "indexes")
        return dataops.count(paths, index_dir=folder / "indexes")

    ratio, fast, slow = alternate(
        ours, partial(_write_in_a_loop, columns, folder / "loop"), rounds, clear
    )
    shutil.rmtree(folder)
    return Result(ratio, f"{fast / 1e3:.0f} k, synced, against {slow / 1e3:.1f} k records/s")


def cases() -> Iterator[Case]:
    yield race("parse_sequence_example alone", 3, _parse_sequences)
    yield Case("write clicks", 30, partial(_write, lambda strings: strings.astype("S")))
    yield Case("write clicks, strings as objects", 30, partial(_write, np.asarray))
