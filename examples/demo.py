"""Reads, mixes, rebatches and counts TFRecord files with all five ops, then races stock.

Usage: python examples/demo.py [FILE_GLOB_OR_FOLDER ...]. With no files, it writes some, and
also races stock on JPEGs.
"""

import glob
import json
import subprocess
import sys
import tempfile
import time

import numpy as np
import tensorflow as tf

import tensorflow_dataops as dataops
from tensorflow_dataops import ops

BATCH = 1024


def write_shards(folder: str) -> list[str]:
    rng = np.random.default_rng(0)
    paths = [f"{folder}/shard-{number}.tfrecord" for number in range(4)]
    for path in paths:
        with tf.io.TFRecordWriter(path) as writer:
            for record in rng.integers(256, size=(250_000, 100), dtype=np.uint8):
                writer.write(record.tobytes())
    print(f"Wrote {len(paths)} shards.")
    return paths


def find_files(patterns: list[str]) -> tuple[list[str], list[str]]:
    """The paths, and their compression types: the documented ops, like stock's, have to be told."""
    command = [sys.executable, "-m", "dataops_records", "count", "--json", *patterns]
    counted = subprocess.run(command, stdout=subprocess.PIPE)
    if counted.returncode != 0:
        sys.exit(counted.returncode)
    files = json.loads(counted.stdout)["files"]
    types = [file["compression"].replace("none", "").upper() for file in files]
    return [file["path"] for file in files], types


def records_in(batches: tf.data.Dataset) -> int:
    return int(batches.reduce(np.int64(0), lambda n, batch: n + tf.shape(batch, tf.int64)[0]))


def use_the_five_ops(paths: list[str], compressions: list[str]) -> None:
    shards = [
        ops.TFRecordDatasetV2.create(path, compression, -1, 0).as_dataset().batch(BATCH)
        for path, compression in zip(paths, compressions, strict=True)
    ]
    print(f"TFRecordDatasetV2: opened {len(shards)} file(s)")

    types, shapes = [tf.string], [[None]]
    choices = tf.data.Dataset.range(len(shards)).repeat()
    mixed = ops.DirectedInterleaveDataset.create(choices, shards, types, shapes).as_dataset()
    print(f"DirectedInterleaveDataset: mixed {records_in(mixed):,} records")

    split = ops.ExperimentalRebatchDataset.create(mixed, 4, types, shapes).as_dataset()
    sizes = [len(batch) for batch in split.take(4)]
    print(f"ExperimentalRebatchDataset: split the first batch into {sizes}")

    indexed = dataops.TFRecordDataset(paths, index=True)
    length = int(ops.ExperimentalDatasetCardinality.create(indexed).cardinality())
    print(f"ExperimentalDatasetCardinality: {length:,} records, from the index")

    # RecordInput takes patterns that commas separate, and repeats for ever.
    for path, compression in zip(paths, compressions, strict=True):
        if "," not in path and dataops.count(path) > 0:
            options = [ops.RecordInput.batch_size(4), ops.RecordInput.compression_type(compression)]
            drawn = ops.RecordInput.create(glob.escape(path), *options).records()
            print(f"RecordInput: drew records of {tf.strings.length(drawn).numpy().tolist()} bytes")
            break


def speed(batches: tf.data.Dataset) -> float:
    """Records a second, in the better of two runs."""
    rates = []
    for _ in range(2):
        begin = time.perf_counter()
        rates.append(records_in(batches) / (time.perf_counter() - begin))
    return max(rates)


def race(paths: list[str], compressions: list[str]) -> None:
    files = tf.data.Dataset.from_tensor_slices((paths, compressions))
    stock = speed(files.flat_map(tf.data.TFRecordDataset).batch(BATCH))
    ours = speed(dataops.TFRecordDataset(paths).batch(BATCH))
    print(f"\ntf.data.TFRecordDataset: {stock:12,.0f} records/s")
    print(f"dataops.TFRecordDataset: {ours:12,.0f} records/s, {ours / max(stock, 1):.1f}x")


def write_jpegs(folder: str, count: int) -> list[str]:
    """Blurred noise, of a photograph's size."""
    noise = np.random.default_rng(0).uniform(0, 255, (8, 75, 100, 3))
    pictures = tf.cast(tf.image.resize(noise, (375, 500)), tf.uint8)
    jpegs = [tf.io.encode_jpeg(picture, quality=90).numpy() for picture in pictures]
    return dataops.write(folder, {"image": [jpegs[n % len(jpegs)] for n in range(count)]})


def crop_with_stock(record: tf.Tensor) -> tf.Tensor:
    jpeg = tf.io.parse_single_example(record, {"image": tf.io.FixedLenFeature([], tf.string)})[
        "image"
    ]
    corner, size, _ = tf.image.sample_distorted_bounding_box(
        tf.image.extract_jpeg_shape(jpeg),
        tf.zeros([1, 0, 4]),
        area_range=(0.08, 1.0),
        use_image_if_no_bounding_boxes=True,
    )
    pixels = tf.io.decode_and_crop_jpeg(jpeg, tf.concat([corner[:2], size[:2]], 0), channels=3)
    return tf.image.random_flip_left_right(tf.image.resize(pixels, (224, 224))) / 255


def race_on_images(folder: str, count: int = 1024) -> None:
    paths = write_jpegs(folder, count)
    image = dataops.ImageFeature(
        (224, 224), crop=dataops.RandomResizedCrop(), flip=True, dtype="float32"
    )
    images = dataops.load(paths, 64, features={"image": image}, epochs=None)
    images = images.take(images.steps_per_epoch).map(lambda batch: batch["image"])
    first = next(iter(images))
    print(f"\nImageFeature: cropped JPEGs into batches of {first.shape} {first.dtype.name}")
    stock = speed(tf.data.TFRecordDataset(paths).map(crop_with_stock, tf.data.AUTOTUNE).batch(64))
    ours = speed(images)
    print(f"tf.io.decode_and_crop_jpeg: {stock:9,.0f} images/s")
    print(f"dataops.ImageFeature:       {ours:9,.0f} images/s, {ours / stock:.1f}x")


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        paths, compressions = find_files(sys.argv[1:] or write_shards(folder))
        try:
            use_the_five_ops(paths, compressions)
            race(paths, compressions)
            if not sys.argv[1:]:
                race_on_images(f"{folder}/images")
            print("\n`make bench` compares with the best stock pipelines, not just plain ones.")
        except tf.errors.OpError as error:
            sys.exit(error.message)


if __name__ == "__main__":
    main()
