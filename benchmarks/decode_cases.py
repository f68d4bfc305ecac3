"""Decoded images and arrays."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import tensorflow as tf

import dataops_records
import tensorflow_dataops as dataops
from benchmarks import image_peers, photos, stock
from benchmarks.image_peers import BATCH, MEAN, SIDE, STD
from benchmarks.measure import CORES, Case, Contest, Run, consume, race
from benchmarks.photos import KEY, LABEL

Prepare = Callable[[tf.Tensor], tf.Tensor]
_LABEL = {LABEL: tf.io.FixedLenFeature([], tf.int64)}
_STORED = {KEY: tf.io.FixedLenFeature([], tf.string), **_LABEL}
_AUGMENTED = dataops.ImageFeature(
    (SIDE, SIDE), crop=dataops.RandomResizedCrop(), flip=True, dtype="float32", mean=MEAN, std=STD
)
_JPEG_COUNTS = {500: (512, 4096), 1600: (128, 768)}  # Distinct images, and records.


def _ours(files: Sequence[str], batch: int, spec: Any) -> Run:
    return consume(stock.untuned(dataops.load(files, batch, features={KEY: spec, **_LABEL})))


def _stock(files: Sequence[str], batch: int, prepare: Prepare, *, batches: bool) -> dict[str, Run]:
    """`prepare` takes one record's bytes, or with `batches` those of a batch."""

    def prepared(parsed: dict[str, tf.Tensor]) -> dict[str, tf.Tensor]:
        return {**parsed, KEY: prepare(parsed[KEY])}

    def pipeline(names: Any, calls: int | None) -> tf.data.Dataset:
        records = tf.data.TFRecordDataset(names)
        dataset = (records.batch(batch) if batches else records).map(
            lambda serialized: prepared(tf.io.parse_example(serialized, _STORED)), calls
        )
        return dataset if batches else dataset.batch(batch)

    def parsed_first(name: tf.Tensor) -> tf.data.Dataset:
        records = tf.data.TFRecordDataset(name).batch(batch)
        parsed = records.map(lambda serialized: tf.io.parse_example(serialized, _STORED))
        return parsed.unbatch().map(prepared).batch(batch)

    def interleaved(each_file: Callable[[tf.Tensor], tf.data.Dataset]) -> tf.data.Dataset:
        names = tf.data.Dataset.from_tensor_slices(files)
        return stock.untuned(names.interleave(each_file, CORES, num_parallel_calls=CORES))

    pipelines = {
        "parallel map": pipeline(files, tf.data.AUTOTUNE).prefetch(tf.data.AUTOTUNE),
        "no autotuning": stock.untuned(pipeline(files, 2 * CORES).prefetch(2)),
        "interleave": interleaved(lambda name: pipeline(name, None)),
    }
    if not batches:
        pipelines["interleave, parsed in batches"] = interleaved(parsed_first)
    return {name: consume(dataset) for name, dataset in pipelines.items()}


def jpeg_files(side: int, data: Path) -> list[str]:
    return photos.files(data / f"photos-{side}", photos.jpegs(side), *_JPEG_COUNTS[side])


def _jpeg(side: int, data: Path) -> Contest:
    files = jpeg_files(side, data)
    rivals = _stock(files, BATCH, image_peers.tf_prepare, batches=False)
    return Contest(_ours(files, BATCH, _AUGMENTED), rivals, "images")


def _bare(side: int, data: Path) -> Contest:
    files = jpeg_files(side, data)
    tiny = replace(_AUGMENTED, size=(1, 1), geometry=True)  # It draws the same boxes.
    (batch,) = dataops_records.load(files, _JPEG_COUNTS[side][1], features={KEY: tiny})
    bare = image_peers.bare_decoder(files, batch[f"{KEY}/box"], data)
    return Contest(_ours(files, BATCH, _AUGMENTED), {"libjpeg-turbo": bare}, "images")


def _in_pytorch(peer: str, data: Path) -> Contest:
    from dataops_records.torch import TFRecordLoader

    files = jpeg_files(500, data)
    features = {KEY: replace(_AUGMENTED, channels_first=True), **_LABEL}
    loader = TFRecordLoader(files, BATCH, features=features)

    def ours() -> int:
        loader.set_epoch(0)
        return sum(len(batch[KEY]) for batch in loader)

    count = _JPEG_COUNTS[500][1]
    rival = image_peers.dali(files, count) if peer == "DALI" else image_peers.pillow_loader(files)
    return Contest(ours, {peer: rival}, "images")


def _png(side: int, data: Path) -> Contest:
    mode, channels, count = ("L", 1, 100_000) if side == 28 else ("RGB", 3, 3072)
    files = photos.files(data / f"pngs-{side}", photos.pngs(side, mode), 256, count)
    rivals = _stock(files, BATCH, lambda stored: tf.io.decode_png(stored, channels), batches=False)
    spec = dataops.ImageFeature((side, side), channels)
    return Contest(_ours(files, BATCH, spec), rivals, "images")


def _raw(data: Path) -> Contest:
    files = photos.files(data / "raw-arrays", photos.raw_arrays, 256, 8192)

    def prepare(stored: tf.Tensor) -> tf.Tensor:
        return tf.reshape(tf.io.decode_raw(stored, tf.uint8), [-1, 100, 221, 6])

    spec = dataops.ArrayFeature([100, 221, 6], "uint8")
    return Contest(_ours(files, 32, spec), _stock(files, 32, prepare, batches=True))


def _tensors(data: Path) -> Contest:
    files = photos.files(data / "tensors", photos.tensors, 256, 100_000)
    rivals = _stock(
        files, 256, lambda stored: tf.io.parse_tensor(stored, tf.float32), batches=False
    )
    spec = dataops.ArrayFeature([1024], "float32", encoding="tensor")
    return Contest(_ours(files, 256, spec), rivals)


def cases() -> Iterator[Case]:
    for side, target in [(500, 2.5), (1600, 1.6)]:
        name = f"decode JPEG, {side} pixels"
        yield race(name, target, partial(_jpeg, side), headline=True)
        yield race(f"{name}, against the bare decoder", 0.75, partial(_bare, side))
    for peer, target in [("DALI", 2), ("Pillow", 4)]:
        yield race(f"decode JPEG in PyTorch, against {peer}", target, partial(_in_pytorch, peer))
    for side, target in [(28, 3), (256, 1.5)]:
        yield race(f"decode PNG, {side} pixels", target, partial(_png, side), headline=True)
    yield race("decode raw arrays", 2, _raw, headline=True)
    yield race("decode serialized tensors", 4, _tensors, headline=True)
