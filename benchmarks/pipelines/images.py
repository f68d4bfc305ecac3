"""Pipelines for classification, detection and segmentation."""

import numpy as np
import tensorflow as tf

from benchmarks.pipelines.program import AUTOTUNE, Program, Random, Row, example, fixed

_LABELLED = {"image": fixed(tf.string), "label": fixed(tf.int64)}


def _jpeg(rng: Random, height: int, width: int) -> bytes:
    smooth = tf.image.resize(rng.random((24, 24, 3)) * 255, (height, width))
    return tf.io.encode_jpeg(tf.cast(smooth, tf.uint8), quality=90).numpy()


def _digit_record(rng: Random) -> bytes:
    pixels = rng.integers(256, size=(28, 28, 1), dtype=np.uint8) * (rng.random((28, 28, 1)) < 0.25)
    return example(image=tf.io.encode_png(pixels).numpy(), label=rng.integers(10))


def _cached_digits(files: list[str]) -> tf.data.Dataset:
    """Small PNGs, decoded once and shuffled anew in each of five epochs."""

    def decode(record: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        row = tf.io.parse_single_example(record, _LABELLED)
        pixels = tf.ensure_shape(tf.io.decode_png(row["image"], 1), [28, 28, 1])
        return tf.image.convert_image_dtype(pixels, tf.float32), row["label"]

    digits = tf.data.TFRecordDataset(files).map(decode, AUTOTUNE).cache()
    return digits.shuffle(10_000, seed=1).batch(128).repeat(5).prefetch(AUTOTUNE)


def _photo_record(rng: Random) -> bytes:
    return example(image=_jpeg(rng, *rng.integers(300, 500, 2)), label=rng.integers(1000))


def _resized_photos(files: list[str]) -> tf.data.Dataset:
    """JPEGs of many sizes, resized and normalised."""

    def decode(record: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        row = tf.io.parse_single_example(record, _LABELLED)
        image = tf.image.resize(tf.io.decode_jpeg(row["image"], 3), [224, 224])
        return image / 127.5 - 1, row["label"]

    records = tf.data.TFRecordDataset(files, num_parallel_reads=AUTOTUNE).shuffle(500, seed=1)
    return records.map(decode, AUTOTUNE).batch(32).prefetch(AUTOTUNE)


def _square_record(rng: Random) -> bytes:
    return example(image=_jpeg(rng, 192, 192), label=rng.integers(104))


def _square_photos(files: list[str]) -> tf.data.Dataset:
    """JPEGs of one size, shuffled after decoding, as in Kaggle's notebooks."""

    def decode(record: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        row = tf.io.parse_single_example(record, _LABELLED)
        image = tf.cast(tf.image.decode_jpeg(row["image"], channels=3), tf.float32) / 255
        return tf.reshape(image, [192, 192, 3]), tf.one_hot(row["label"], 104)

    images = tf.data.TFRecordDataset(files, num_parallel_reads=AUTOTUNE).map(decode, AUTOTUNE)
    return images.shuffle(512, seed=1).batch(64).prefetch(AUTOTUNE)


_EDGES = ("ymin", "xmin", "ymax", "xmax")


def _boxes_record(rng: Random) -> bytes:
    count = rng.integers(1, 30)
    crowds = {"crowd": rng.integers(2, size=count)} if rng.random() < 0.5 else {}
    edges = {name: rng.random(count) for name in _EDGES}
    return example(image=_jpeg(rng, 240, 320), kind=rng.integers(80, size=count), **edges, **crowds)


def _detection(files: list[str]) -> tf.data.Dataset:
    """Lists of boxes, cut or padded to 20, as in the model garden."""
    features = {
        "image": fixed(tf.string),
        **dict.fromkeys(_EDGES, tf.io.VarLenFeature(tf.float32)),
        **dict.fromkeys(("kind", "crowd"), tf.io.VarLenFeature(tf.int64)),
    }

    def twenty(values: tf.Tensor) -> tf.Tensor:
        values, rest = values[:20], values.shape[1:].as_list()
        padding = -tf.ones([20 - tf.shape(values)[0], *rest], values.dtype)
        return tf.ensure_shape(tf.concat([values, padding], 0), [20, *rest])

    def decode(record: tf.Tensor) -> Row:
        row = tf.io.parse_single_example(record, features)
        image = tf.io.decode_image(row.pop("image"), 3, expand_animations=False)
        lists = {name: tf.sparse.to_dense(values) for name, values in row.items()}
        crowd = tf.cond(
            tf.size(lists["crowd"]) > 0,
            lambda: lists["crowd"],
            lambda: tf.zeros_like(lists["kind"]),
        )
        return {
            "image": tf.image.resize(tf.image.convert_image_dtype(image, tf.float32), [192, 256]),
            "boxes": twenty(tf.stack([lists[name] for name in _EDGES], -1)),
            "kind": twenty(lists["kind"]),
            "crowd": twenty(crowd),
        }

    return (
        tf.data.Dataset.from_tensor_slices(files)
        .interleave(tf.data.TFRecordDataset, cycle_length=4, num_parallel_calls=AUTOTUNE)
        .shuffle(200, seed=1)
        .map(decode, AUTOTUNE)
        .batch(16, drop_remainder=True)
        .prefetch(AUTOTUNE)
    )


_BANDS = [f"band_{number}" for number in range(7)]


def _patch_record(rng: Random) -> bytes:
    return example(**{name: rng.integers(4000, size=128 * 128) / 4000 for name in _BANDS})


def _satellite_patches(files: list[str]) -> tf.data.Dataset:
    """Each band is a list of floats, and the last is the label."""

    def stack(record: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        row = tf.io.parse_single_example(record, dict.fromkeys(_BANDS, fixed(tf.float32, 128, 128)))
        bands = tf.stack([row[name] for name in _BANDS], axis=-1)
        return bands[..., :-1] * 2 - 1, bands[..., -1:]

    patches = tf.data.TFRecordDataset(files, "GZIP").map(stack, AUTOTUNE)
    return patches.shuffle(100, seed=1).batch(16).prefetch(AUTOTUNE)


PROGRAMS = [
    Program("cached digits", _digit_record, 6, _cached_digits),
    Program("resized photos", _photo_record, 30, _resized_photos),
    Program("square photos", _square_record, 40, _square_photos),
    Program("detection", _boxes_record, 20, _detection),
    Program("satellite patches", _patch_record, 80, _satellite_patches, compressed=True),
]
