"""`optimize` against the pipelines that it is given, written as the tf.data guide advises."""

import statistics
import time
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import tensorflow as tf

import tensorflow_dataops as dataops
from benchmarks.measure import Case, Contest, Result, consume, race
from benchmarks.workloads import CLICKS, Workload

AUTOTUNE = tf.data.AUTOTUNE
Pipeline = Callable[[Path], tf.data.Dataset]


def _example(**features: Any) -> bytes:
    return tf.train.Example(features={"feature": features}).SerializeToString()


def _token_lists(rng: np.random.Generator) -> Iterator[bytes]:
    while True:
        ids = rng.integers(30_000, size=rng.integers(16, 257)).tolist()
        yield _example(ids={"int64_list": {"value": ids}}, label={"int64_list": {"value": ids[:1]}})


def _labelled(image: bytes, rng: np.random.Generator) -> bytes:
    label = int(rng.integers(10))
    return _example(
        image={"bytes_list": {"value": [image]}}, label={"int64_list": {"value": [label]}}
    )


def _raw_images(rng: np.random.Generator) -> Iterator[bytes]:
    while True:
        yield _labelled(rng.bytes(28 * 28), rng)


def _jpegs(rng: np.random.Generator) -> Iterator[bytes]:
    while True:
        smooth = tf.image.resize(rng.random((24, 24, 3)) * 255, rng.integers(256, 400, size=2))
        yield _labelled(tf.io.encode_jpeg(tf.cast(smooth, tf.uint8), quality=90).numpy(), rng)


_LABEL = tf.io.FixedLenFeature([], tf.int64)
_IMAGE_FEATURES = {"image": tf.io.FixedLenFeature([], tf.string), "label": _LABEL}
_CLICKS = replace(CLICKS, size=100_000_000)
_TOKEN_LISTS = Workload("token-lists", 64, _token_lists, size=50_000_000)
_RAW_IMAGES = Workload("raw-images", 128, _raw_images, size=100_000_000)
_JPEGS = Workload("jpegs", 32, _jpegs, size=60_000_000)


def _clicks(data: Path) -> tf.data.Dataset:
    def prepare(record: tf.Tensor) -> tuple[dict[str, tf.Tensor], tf.Tensor]:
        parsed = tf.io.parse_single_example(record, CLICKS.features)
        label = tf.cast(parsed.pop("label"), tf.float32)
        return {
            key: tf.strings.to_hash_bucket_fast(value, 100_000)
            if value.dtype == tf.string
            else tf.math.log1p(value)
            for key, value in parsed.items()
        }, label

    return (
        tf.data.Dataset.from_tensor_slices(_CLICKS.files(data))
        .interleave(tf.data.TFRecordDataset, cycle_length=8, num_parallel_calls=AUTOTUNE)
        .shuffle(10_000, seed=1)
        .map(prepare, num_parallel_calls=AUTOTUNE)
        .batch(_CLICKS.batch)
        .prefetch(AUTOTUNE)
    )


def _tokens(data: Path) -> tf.data.Dataset:
    def prepare(record: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        features = {"ids": tf.io.VarLenFeature(tf.int64), "label": _LABEL}
        parsed = tf.io.parse_single_example(record, features)
        return tf.cast(tf.sparse.to_dense(parsed["ids"]), tf.int32), parsed["label"]

    records = tf.data.TFRecordDataset(_TOKEN_LISTS.files(data))
    return records.map(prepare, AUTOTUNE).padded_batch(_TOKEN_LISTS.batch).prefetch(AUTOTUNE)


def _raw(data: Path) -> tf.data.Dataset:
    def prepare(record: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        parsed = tf.io.parse_single_example(record, _IMAGE_FEATURES)
        image = tf.reshape(tf.io.decode_raw(parsed["image"], tf.uint8), [28, 28, 1])
        return tf.cast(image, tf.float32) / 255, tf.one_hot(parsed["label"], 10)

    records = tf.data.TFRecordDataset(_RAW_IMAGES.files(data))
    return records.map(prepare, AUTOTUNE).batch(_RAW_IMAGES.batch).prefetch(AUTOTUNE)


def _jpeg(data: Path) -> tf.data.Dataset:
    def prepare(record: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        parsed = tf.io.parse_single_example(record, _IMAGE_FEATURES)
        return tf.image.resize(tf.io.decode_jpeg(parsed["image"], 3), [224, 224]), parsed["label"]

    records = tf.data.TFRecordDataset(_JPEGS.files(data))
    return records.map(prepare, AUTOTUNE).batch(_JPEGS.batch).prefetch(AUTOTUNE)


def _against_itself(pipeline: Pipeline, data: Path) -> Contest:
    dataset = pipeline(data)
    return Contest(consume(dataops.optimize(dataset)), {"as it was": consume(dataset)})


def _call(data: Path, rounds: int) -> Result:
    def seconds() -> float:
        dataset, begin = _clicks(data), time.perf_counter()
        if dataops.optimize(dataset) is dataset:
            raise AssertionError(dataops.explain(dataset))
        return time.perf_counter() - begin

    taken = statistics.median(seconds() for _ in range(rounds))
    return Result(taken, f"{taken:.2f} s for 40 features")


def cases() -> Iterator[Case]:
    pipelines = [("clicks", 8, _clicks), ("token lists", 4, _tokens), ("raw images", 4, _raw)]
    for name, target, pipeline in [*pipelines, ("JPEG", 1, _jpeg)]:
        yield race(f"optimize {name}", target, partial(_against_itself, pipeline))
    yield Case("the call to optimize, in seconds", 1, _call, at_most=True)
