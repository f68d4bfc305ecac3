"""The stock pipelines that are candidates for the baseline."""

from collections.abc import Mapping, Sequence
from typing import Any

import tensorflow as tf

from benchmarks.measure import CORES, Run, consume


def untuned(dataset: tf.data.Dataset) -> tf.data.Dataset:
    """An autotuned pipeline often waits at its end for the tuner to wake, up to as long as it ran."""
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
    return runs if shuffle else {**runs, "interleave": consume(interleaved)}


def for_slow_storage(files: Sequence[str], batch: int) -> dict[str, Run]:
    """Parallel interleaves over 16 and 64 files, with small and large reads."""

    def interleaved(at_once: int, buffer_size: int) -> Run:
        def batches(name: tf.Tensor) -> tf.data.Dataset:
            return tf.data.TFRecordDataset(name, buffer_size=buffer_size).batch(batch)

        names = tf.data.Dataset.from_tensor_slices(list(files))
        return consume(
            untuned(
                names.interleave(batches, at_once, num_parallel_calls=at_once, deterministic=False)
            )
        )

    return {
        f"{at_once} files, {kilobytes} KiB reads": interleaved(at_once, kilobytes * 1024)
        for at_once in sorted({min(len(files), 16), min(len(files), 64)})
        for kilobytes in (256, 1024, 8192)
    }
