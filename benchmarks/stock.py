"""The stock pipelines that are candidates for the baseline."""

from collections.abc import Mapping, Sequence
from typing import Any

import tensorflow as tf

from benchmarks.measure import CORES, Run, consume


def untuned(dataset: tf.data.Dataset) -> tf.data.Dataset:
    """An autotuned pipeline often waits at its end for the tuner to wake, as long as it ran."""
    options = tf.data.Options()
    options.autotune.enabled = False
    return dataset.with_options(options)


def pipelines(
    files: Sequence[str],
    batch: int,
    *,
    compression: str = "",
    features: Mapping[str, Any] | None = None,
    shuffle: int = 0,
) -> dict[str, Run]:
    """The plain pipeline, the same with no autotuning, and one interleave that does all work."""

    def batches(names: Any) -> tf.data.Dataset:
        records = tf.data.TFRecordDataset(names, compression)
        dataset = (records.shuffle(shuffle) if shuffle else records).batch(batch)
        return dataset.map(lambda x: tf.io.parse_example(x, features)) if features else dataset

    plain = batches(files)
    interleaved = tf.data.Dataset.from_tensor_slices(files).interleave(
        batches, cycle_length=CORES, num_parallel_calls=CORES
    )
    runs = {"plain": consume(plain), "no autotuning": consume(untuned(plain))}
    # An interleave would shuffle within each file only, which is another job.
    return runs if shuffle else {**runs, "interleave": consume(untuned(interleaved))}


def interleaved(files: Sequence[str], batch: int, at_once: int, kilobytes: int) -> tf.data.Dataset:
    def batches(name: tf.Tensor) -> tf.data.Dataset:
        return tf.data.TFRecordDataset(name, buffer_size=kilobytes * 1024).batch(batch)

    names = tf.data.Dataset.from_tensor_slices(list(files))
    return untuned(
        names.interleave(batches, at_once, num_parallel_calls=at_once, deterministic=False)
    )


def for_slow_storage(
    files: Sequence[str],
    batch: int,
    at_once: Sequence[int] = (16, 64),
    kilobytes: Sequence[int] = (256, 1024, 8192),
) -> dict[str, Run]:
    """Parallel interleaves over so many files at once, with reads of so many KiB."""
    return {
        f"{count} files, {size} KiB reads": consume(interleaved(files, batch, count, size))
        for count in sorted({min(len(files), each) for each in at_once})
        for size in kilobytes
    }
