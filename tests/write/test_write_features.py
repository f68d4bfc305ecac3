"""`write(features=)` and `encode_examples(features=)`."""

import io
import zlib

import ml_dtypes
import numpy as np
import pytest
import tensorflow as tf
from pictures import encoded, picture
from PIL import Image

import dataops_records as records
import tensorflow_dataops as dataops
from dataops_records import ArrayFeature, FixedLenFeature, ImageFeature, Ragged

pytestmark = pytest.mark.usefixtures("scratch_folder")

INTEGERS = [f"{sign}int{bits}" for sign in ("", "u") for bits in (8, 16, 32, 64)]
DTYPES = ["bool", *INTEGERS, "float16", "bfloat16", "float32", "float64"]
ENCODINGS = ["raw", "zlib", "tensor", "npy", "list"]
JPEG = encoded(picture(40, 48))


def values_of(dtype, shape, encoding="raw"):
    if dtype in INTEGERS:
        low, high = np.iinfo(dtype).min, np.iinfo(dtype).max
        pool = [low, min(high, 2**63 - 1) if encoding == "list" else high, 1, 7]
    else:
        pool = [0, 1, 0] if dtype == "bool" else [np.nan, -np.inf, 0.375, -3, 0]
    return np.resize(np.array(pool, ml_dtypes.bfloat16 if dtype == "bfloat16" else dtype), shape)


def round_trip(column, spec):
    serialized = records.encode_examples({"x": column}, features={"x": spec})
    return records.parse_example(serialized, {"x": spec})["x"]


def stored(entry, spec):
    (record,) = records.encode_examples({"x": [entry]}, features={"x": spec})
    return tf.train.Example.FromString(record).features.feature["x"].bytes_list.value[0]


def assert_same(ours, expected):
    assert (ours.dtype, ours.shape) == (expected.dtype, expected.shape)
    assert ours.tobytes() == expected.tobytes()


@pytest.mark.parametrize("encoding", ENCODINGS)
def test_arrays_of_every_dtype_read_back(encoding):
    for dtype in DTYPES:
        for shape in (), (2, 3):
            column = values_of(dtype, (4, *shape), encoding)
            assert_same(round_trip(column, ArrayFeature(shape, dtype, encoding=encoding)), column)
        spec = ArrayFeature([None, 2], dtype, encoding=encoding)
        steps = values_of(dtype, (5, 2), encoding)
        for column in Ragged(steps, np.array([0, 2, 2, 5])), [steps[:2], [], steps[2:].tolist()]:
            values, splits = round_trip(column, spec)
            assert_same(values, steps)
            assert splits.tolist() == [0, 2, 2, 5]


@pytest.mark.parametrize("dtype", DTYPES)
def test_the_bytes_are_those_of_the_usual_writers(dtype):
    for shape in (), (0, 2), (130, 2):
        array = values_of(dtype, shape)
        spec_shape = [None, 2] if shape else []
        ours = {
            e: stored(array, ArrayFeature(spec_shape, dtype, encoding=e)) for e in ENCODINGS[:4]
        }
        np.save(npy := io.BytesIO(), array)
        assert ours["raw"] == zlib.decompress(ours["zlib"]) == array.tobytes()
        assert ours["tensor"] == tf.io.serialize_tensor(array).numpy()
        assert ours["npy"] == npy.getvalue()


@pytest.mark.parametrize("encoding", ENCODINGS)
def test_the_order_in_memory_does_not_matter(encoding):
    array = np.arange(6, dtype=np.int32).reshape(2, 3)
    column = [array.astype(">i4"), np.asfortranarray(array), tf.constant(array), array * 1.0]
    spec = ArrayFeature([2, 3], "int32", encoding=encoding)
    assert_same(round_trip(column, spec), np.stack([array] * 4))


@pytest.mark.parametrize(
    ("entry", "dtype", "encoding", "message"),
    [
        ([256], "uint8", "raw", "256 does not fit uint8"),
        ([-1], "uint64", "raw", "-1 does not fit uint64"),
        ([2], "bool", "raw", "2 does not fit bool"),
        ([0.5], "int32", "raw", "0.5 does not fit int32"),
        ([np.nan], "int32", "raw", "nan does not fit int32"),
        ([2**24 + 1], "float32", "raw", "16777217 does not fit float32"),
        ([2**63 - 1], "float64", "raw", "9223372036854775807 does not fit float64"),
        ([257], "bfloat16", "raw", "257 does not fit bfloat16"),
        ([1e5], "float16", "raw", "100000.0 does not fit float16"),
        ([1e39], "bfloat16", "raw", "1e.39 does not fit bfloat16"),
        ([0.1], "float64", "list", '0.1 does not fit float32, which encoding="list" stores'),
        ([2**63], "uint64", "list", "9223372036854775808 does not fit int64"),
        ([1, 2], "int8", "raw", r"expected the shape \[1\], got \[2\]"),
        (["1"], "int8", "raw", "expected real numbers"),
        ([1j], "float32", "raw", "expected real numbers"),
        ([None], "float32", "raw", "expected real numbers"),
        (None, "int8", "raw", "it is missing"),
    ],
)
def test_nothing_is_narrowed_in_silence(entry, dtype, encoding, message):
    chunks = [{"x": [[0], [0]]}, {"x": [[0], entry]}]
    with pytest.raises((TypeError, ValueError), match=f"column 'x', row 3: {message}"):
        records.write("out", chunks, features={"x": ArrayFeature([1], dtype, encoding=encoding)})


def test_floats_round_to_the_dtype_that_is_named():
    assert_same(round_trip([0.1], ArrayFeature([], "float16")), np.float16([0.1]))


@pytest.mark.parametrize("dtype", ["uint8", "uint16"])
@pytest.mark.parametrize("channels", [1, 2, 3, 4])
def test_pixels_are_stored_without_loss(dtype, channels):
    pixels = np.random.default_rng(0).integers(0, np.iinfo(dtype).max, (2, 90, 70, channels), dtype)
    spec = ImageFeature(channels=channels, dtype=dtype)
    assert_same(round_trip(pixels, spec), pixels)
    assert_same(tf.io.decode_png(stored(pixels[0], spec), dtype=dtype).numpy(), pixels[0])
    first = pixels.transpose(0, 3, 1, 2)
    spec = ImageFeature(channels=channels, dtype=dtype, channels_first=True)
    assert_same(round_trip([first[0], pixels[1]], spec), first)


def test_encoded_values_are_kept_and_pixels_keep_their_size():
    training = ImageFeature((8, 8), crop=records.RandomResizedCrop(), flip=True, dtype="float32")
    assert stored(JPEG, training) == JPEG
    assert stored(b"\1\2", ArrayFeature([2], "uint8")) == b"\1\2"
    for entry in picture(9, 7), Image.fromarray(picture(9, 7)):
        assert_same(np.asarray(Image.open(io.BytesIO(stored(entry, training)))), picture(9, 7))


@pytest.mark.parametrize(
    ("entry", "message"),
    [
        (JPEG[:-200], "row 1 does not fit `features`: feature 'x' .*truncated"),
        (JPEG[:-200] + JPEG[-2:], "row 1 does not fit `features`: feature 'x' .*cannot be decoded"),
        (b"<html>", "row 1 does not fit `features`: feature 'x' is not a JPEG"),
        ("cat.jpg", "row 1: expected pixels or the bytes of an image"),
        (np.zeros((4, 4, 3)), "row 1: expected pixels of uint8, got float64"),
        (np.full((4, 4, 3), 256), "row 1: 256 does not fit uint8"),
        (np.zeros((4, 3), np.uint8), r"row 1: expected pixels of the shape \[height, width, 3\]"),
        (Image.new("HSV", (4, 4)), "row 1: convert this image of mode HSV"),
    ],
    ids=lambda value: value[:40] if isinstance(value, str) else "",
)
def test_a_bad_image_leaves_no_shard(tmp_path, entry, message):
    with pytest.raises((TypeError, ValueError), match=message):
        records.write("out", {"x": [JPEG, entry]}, features={"x": ImageFeature()})
    assert not list(tmp_path.glob("out/*"))


@pytest.mark.parametrize("dtype", ["float16", "bfloat16", "float32"])
def test_normalised_pixels_are_stored_if_they_read_back(dtype):
    spec = ImageFeature(dtype=dtype, mean=(0.485, 0.456, 0.406), std=(0.229, 0.224, 0.225))
    floats = round_trip(np.arange(768).reshape(1, 16, 16, 3) // 3, spec)
    assert_same(round_trip(floats, spec), floats)
    with pytest.raises(ValueError, match="store floats with an ArrayFeature"):
        round_trip(floats.astype(float) + 0.004, spec)


@pytest.mark.parametrize("package", [records, dataops])
def test_what_load_returns_is_written_with_the_same_specs(package):
    features = {
        "image": ImageFeature((6, 5), key="image/encoded", channels_first=True),
        "steps": ArrayFeature([None, 2], "float64", encoding="tensor", key="a/b"),
        "ids": ArrayFeature([None], "uint64"),
        "half": ArrayFeature([2], "bfloat16", encoding="npy"),
        "weight": FixedLenFeature([], "float32"),
    }
    rows = [
        {
            "image/encoded": picture(6, 5, n),
            "steps": np.full((n, 2), 0.1),
            "ids": [2**64 - 1, 1] * n,
            "half": [n, 0.5],
            "weight": n,
        }
        for n in range(5)
    ]
    package.write("a", iter(rows), rows=True, features=features, shards=2)
    package.write("b", package.load("a", 2, features=features), features=features)
    first, second = ([records.RecordSource(name)[n] for n in range(5)] for name in "ab")
    assert [*map(tf.train.Example.FromString, first)] == [*map(tf.train.Example.FromString, second)]
    keys = tf.train.Example.FromString(first[0]).features.feature.keys()
    assert set(keys) == {"image/encoded", "a/b", "ids", "half", "weight"}


def test_other_specs_and_serialized_records_are_checked():
    features = {"x": tf.io.FixedLenFeature([2], tf.int64)}
    with pytest.raises(TypeError, match="'x' has floats, but its spec reads integers"):
        records.encode_examples({"x": [[0.5, 1]]}, features=features)
    with pytest.raises(ValueError, match="row 0 does not fit `features`: .*'x'"):
        records.encode_examples({"y": [[0, 1]]}, features=features)
    with pytest.raises(ValueError, match="row 1 does not fit `features`: .*'x'"):
        records.write("out", records.encode_examples({"x": [[1, 2], [3]]}), features=features)


def test_two_columns_cannot_share_a_key():
    features = {"a": ImageFeature(key="x"), "b": ImageFeature((2, 2), key="x")}
    assert records.parse_example(
        records.encode_examples({"a": [JPEG]}, features=features), features
    )
    with pytest.raises(ValueError, match="'a' and 'b' would both be stored as 'x'"):
        records.encode_examples({"a": [JPEG], "b": [JPEG]}, features=features)
