"""What `explain` opens with, the `load` call that it prints, and its measurement."""

import re
import textwrap

import numpy as np
import pytest
import tensorflow as tf
from optimize_checks import feature, parse, parse_id, write_files
from pipelines import elements

import tensorflow_dataops as dataops
from tensorflow_dataops._optimize import timing

pytestmark = pytest.mark.usefixtures("without_autograph")

Records = tf.data.TFRecordDataset


def opening(dataset, **arguments):
    return " ".join(dataops.explain(dataset, **arguments).split("\n\n")[0].split())


def test_it_opens_with_the_slowest_step_and_the_best_change(files):
    text = opening(Records(files).map(parse).map(lambda row: row["x"] + 1).batch(8))
    assert "time goes into step 3 (map)" in text and "ParseExampleV2" in text
    assert "Best change: call optimize" in text


def test_a_step_that_optimize_cannot_help_is_the_one_to_change(files):
    in_python = Records(files).map(parse_id).map(lambda n: tf.numpy_function(abs, [n], tf.int64))
    text = opening(in_python.batch(8))
    assert "step 4 (map), which runs tf.numpy_function per record" in text
    assert "Best change: rework step 4" in text and "calls Python" in text


def test_a_map_that_is_mostly_not_batched_is_not_said_to_be(files):
    corners = Records(files).map(lambda r: tf.io.decode_gif(parse(r, ["png"])["png"])[0, 0, 0])
    text = " ".join(dataops.explain(corners.batch(8)).split())
    assert "Most of its work is still done for each record" in text
    assert "runs on whole batches" not in text


def photo(number):
    pixels = np.full((40, 60, 3), 20 * number, np.uint8)
    features = {
        "image/encoded": feature([tf.io.encode_jpeg(pixels).numpy()], "bytes"),
        "label": feature([number], "int64"),
    }
    return tf.train.Example(features={"feature": features}).SerializeToString()


def test_the_printed_load_call_does_the_job(tmp_path):
    def decode(record):
        features = {
            "image/encoded": tf.io.FixedLenFeature([], tf.string),
            "label": tf.io.FixedLenFeature([], tf.int64, -1),
        }
        row = tf.io.parse_single_example(record, features)
        return tf.io.decode_jpeg(row["image/encoded"], 3), row["label"]

    def augment(image, label):
        begin, size, _ = tf.image.sample_distorted_bounding_box(
            tf.shape(image), tf.zeros([1, 0, 4]), use_image_if_no_bounding_boxes=True
        )
        image = tf.image.resize(tf.slice(image, begin, size), [16, 24])
        image = tf.image.random_flip_left_right(image)
        return (image / 255 - [0.4, 0.5, 0.6]) / 0.25, label

    files = write_files(tmp_path, photo, [2, 2, 2, 2])
    dataset = Records(files).map(decode).map(augment).batch(8)
    code = "\n".join(line for line in dataops.explain(dataset).splitlines() if line[:4] == " " * 4)
    assert "(16, 24), crop=dataops.RandomResizedCrop(), flip=True" in code
    names = {"dataops": dataops, "tf": tf}
    exec(textwrap.dedent(code), names)
    (images, labels), loaded = next(iter(dataset)), next(iter(names["dataset"]))
    np.testing.assert_allclose(loaded["image/encoded"], images, atol=0.05)
    np.testing.assert_array_equal(loaded["label"], labels)


def test_measuring(files, monkeypatch):
    monkeypatch.setattr(timing, "_SECONDS", 0.05)
    dataset, twin = (Records(files).shuffle(9, seed=1).map(parse_id).batch(8) for _ in range(2))
    for measured in (dataset, dataset.repeat()):
        assert re.search(r"Measured: optimize gives \d+\.\dx", opening(measured, measure=True))
    assert elements(dataset) == elements(twin)  # No epoch has gone by.
    assert "no elements" in opening(dataset.take(0), measure=True)
    assert "1.0x" in opening(tf.data.Dataset.range(9), measure=True)
    with tf.Graph().as_default(), pytest.raises(RuntimeError, match="eager"):
        dataops.explain(tf.data.Dataset.range(9), measure=True)
