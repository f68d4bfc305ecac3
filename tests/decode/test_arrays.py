"""ArrayFeature, in NumPy and in TensorFlow."""

import io
import zlib

import ml_dtypes
import numpy as np
import pytest
import tensorflow as tf
from pictures import examples

import dataops_records as records
import tensorflow_dataops as dataops
from dataops_records import ArrayFeature

DTYPES = ["bool", *(f"{sign}int{bits}" for sign in ("", "u") for bits in (8, 16, 32, 64))]
DTYPES += ["float16", ml_dtypes.bfloat16, "float32", "float64"]


def npy(array, **options):
    np.lib.format.write_array(out := io.BytesIO(), np.asanyarray(array), **options)
    return out.getvalue()


ENCODERS = {
    "raw": lambda array: array.tobytes(),
    "zlib": lambda array: zlib.compress(array.tobytes()),
    "tensor": lambda array: tf.io.serialize_tensor(array).numpy(),
    "npy": npy,
}


def example(**values):
    made = tf.train.Example()
    for name, (kind, listed) in values.items():
        getattr(made.features.feature[name], f"{kind}_list").value.extend(listed)
    return made.SerializeToString()


def stored(array, encoding):
    if encoding != "list":
        return example(x=("bytes", [ENCODERS[encoding](array)]))
    kind = "int64" if array.dtype.kind in "biu" else "float"
    return example(x=(kind, array.astype(kind).ravel().tolist()))


def parse(serialized, *arguments, **keywords):
    return records.parse_example(serialized, {"x": ArrayFeature(*arguments, **keywords)})["x"]


@pytest.mark.parametrize("encoding", [*ENCODERS, "list"])
@pytest.mark.parametrize("dtype", DTYPES)
def test_every_dtype_in_every_encoding(dtype, encoding):
    arrays = np.random.default_rng(0).integers(-3, 100, (3, 4, 2, 5)).clip(0).astype(dtype)
    fixed = {"y": ArrayFeature([4, 2, 5], dtype, encoding=encoding, key="x")}
    serialized = [stored(array, encoding) for array in arrays]
    for batch in (
        records.parse_example(serialized, fixed),
        dataops.parse_example(serialized, fixed),
    ):
        assert np.asarray(batch["y"]).dtype == arrays.dtype
        assert np.asarray(batch["y"]).tobytes() == arrays.tobytes()

    ragged = {"x": ArrayFeature([None, 2, 5], dtype, encoding=encoding)}
    rows = [arrays[0], arrays[1][:0], arrays[2][:3]]
    serialized = [stored(row, encoding) for row in rows]
    for batch in (
        records.parse_example(serialized, ragged),
        dataops.parse_example(serialized, ragged),
    ):
        assert np.asarray(batch["x"].row_splits).tolist() == [0, 4, 4, 7]
        assert batch["x"].values.shape == (7, 2, 5)
        assert np.asarray(batch["x"].values).tobytes() == np.concatenate(rows).tobytes()

    scalar = stored(np.array(1).astype(dtype), encoding)
    assert parse([scalar] * 2, [], dtype, encoding=encoding).tolist() == [1, 1]


@pytest.mark.parametrize("parse_example", [records.parse_example, dataops.parse_example])
def test_one_record_and_none(parse_example):
    record = example(x=("bytes", [bytes(range(6))]), n=("int64", [7]))
    features = {
        "fixed": ArrayFeature([2, 3], "uint8", key="x"),
        "ragged": ArrayFeature([None, 2], "uint8", key="x"),
        "x": records.FixedLenFeature([], "bytes"),
        "n": records.FixedLenFeature([], "int64"),
    }
    row = parse_example(record, features)
    assert np.asarray(row["fixed"]).tolist() == [[0, 1, 2], [3, 4, 5]]
    assert np.asarray(row["ragged"]).tolist() == [[0, 1], [2, 3], [4, 5]]
    assert row["x"] == bytes(range(6)) and row["n"] == 7
    assert parse_example([], features)["fixed"].shape == (0, 2, 3)


@pytest.mark.parametrize("encoding", ["raw", "zlib"])
def test_each_value_adds_steps_to_a_ragged_row(encoding):
    steps = np.zeros((3, 50_000), np.int32) + [[1], [2], [3]]
    values = [ENCODERS[encoding](step.astype(np.int32)) for step in steps]
    rows = parse(
        [example(x=("bytes", values)), example(x=("bytes", []))],
        [None, 50_000],
        "int32",
        encoding=encoding,
    )
    assert rows.row_splits.tolist() == [0, 3, 3] and (rows.values == steps).all()


def test_all_that_numpy_saves():
    array = np.arange(24, dtype=np.int32).reshape(2, 3, 4)
    saved = [npy(np.asfortranarray(array)), npy(array.astype(">i4")), npy(array, version=(2, 0))]
    assert (parse(examples(x=saved), [2, 3, 4], "int32", encoding="npy") == array).all()


@pytest.mark.parametrize(
    "given, meant",
    [(tf.float32, "float32"), (float, "float64"), (np.dtype("<i2"), "int16"), (int, "int64")],
)
def test_the_forms_of_a_dtype(given, meant):
    assert parse(examples(x=[np.ones(4, meant).tobytes()])[0], [None], given).tolist() == [1] * 4


def test_a_bool_is_zero_or_one():
    assert parse(examples(x=[b"\0\1\7"]), [3], bool).tobytes() == b"\0\1\1"


def test_floats_round_as_numpys_do():
    bits = np.random.default_rng(0).integers(2**32, size=200_000, dtype=np.uint32)
    bits[::2] &= 0xFFFFF000  # Ties.
    values = bits.view(np.float32)
    for dtype in (np.float16, ml_dtypes.bfloat16):
        with np.errstate(all="ignore"):
            fit = np.append(values[np.isfinite(values.astype(dtype))], np.float32("-inf"))
        (record,) = records.encode_examples({"x": fit[None]})
        assert (
            parse(record, [None], dtype, encoding="list").tobytes() == fit.astype(dtype).tobytes()
        )


@pytest.mark.parametrize(
    "kind, fits, does_not, dtype",
    [
        ("int64", 255, 256, "uint8"),
        ("int64", -128, -129, "int8"),
        ("int64", 2**63 - 1, -1, "uint64"),
        ("int64", 1, 2, "bool"),
        ("int64", 2**24, 2**24 + 1, "float32"),
        ("int64", -(2**63), 2**63 - 1, "float64"),
        ("int64", 2048, 2049, "float16"),
        ("float", 65504, 65520, "float16"),
        ("float", 3, 2.5, "int32"),
        ("float", 0, float("nan"), "int64"),
    ],
)
def test_a_value_that_does_not_fit_is_a_mismatch(kind, fits, does_not, dtype):
    assert parse(example(x=(kind, [fits])), [], dtype, encoding="list") == fits
    with pytest.raises(
        ValueError, match=f"row 0: feature 'x' .* at index 1, which does not fit {dtype}"
    ):
        parse([example(x=(kind, [fits, does_not]))], [2], dtype, encoding="list")


PAIR = np.zeros(2, np.float32)


@pytest.mark.parametrize(
    "encoding, value, message",
    [
        ("raw", ("bytes", [b"123"]), "takes 8 bytes, found 3"),
        ("raw", ("bytes", [b"1234", b"5678"]), "expected 1 value, found 2"),
        ("raw", ("float", [1, 2]), "expected bytes_list, found float_list"),
        ("list", ("bytes", [b"12345678"]), "expected float_list, found bytes_list"),
        ("list", ("float", [1, 2, 3]), "takes 2 values, found 3"),
        ("zlib", ("bytes", [zlib.compress(bytes(4))]), "takes 8 bytes, found 4"),
        ("zlib", ("bytes", [zlib.compress(bytes(10**6))]), "more than the 8 bytes"),
        ("zlib", ("bytes", [zlib.compress(bytes(8))[:-1] + b"?"]), "not a whole zlib stream"),
        ("tensor", ("bytes", [ENCODERS["tensor"](np.zeros(2))]), "found float64 of the shape .2."),
        ("tensor", ("bytes", [ENCODERS["tensor"](PAIR[None])]), "of the shape .1, 2."),
        ("tensor", ("bytes", [ENCODERS["tensor"](PAIR)[:-1]]), "not a whole serialized tensor"),
        ("tensor", ("bytes", [ENCODERS["tensor"]([b"a", b"b"])]), "not a real number"),
        ("npy", ("bytes", [npy(PAIR)[:-1]]), "7 bytes of values do not match"),
        ("npy", ("bytes", [npy(PAIR)[:40]]), "malformed header"),
        ("npy", ("bytes", [npy(np.array([{}, {}]))]), "objects"),
        ("npy", ("bytes", [PAIR.tobytes()]), "not a .npy file"),
    ],
)
def test_a_bad_array_is_explained(encoding, value, message):
    features = {"y": ArrayFeature([2], "float32", encoding=encoding, key="x")}
    serialized = [stored(PAIR, encoding), example(x=value)]
    message = f"row 1: feature 'y' .stored as 'x'. .*{message}"
    with pytest.raises(ValueError, match=message):
        records.parse_example(serialized, features)
    with pytest.raises(tf.errors.InvalidArgumentError, match=message):
        dataops.parse_example(serialized, features)


def test_a_missing_array_lists_the_keys():
    with pytest.raises(ValueError, match="no such key; the record has 'X'"):
        parse([example(X=("bytes", [b"1"]))], [None], "uint8")


@pytest.mark.parametrize(
    "spec, message",
    [
        (ArrayFeature([2, None], "uint8"), "only the first can be None"),
        (ArrayFeature([0], "uint8"), "above 0"),
        (ArrayFeature([2**16, 2**16], "uint8"), "2\\^31 bytes"),
        (ArrayFeature([1] * 40, "uint8"), "at most 30"),
        (ArrayFeature([1.5], "uint8"), "list of sizes"),
        (ArrayFeature([1], "complex64"), "dtype"),
        (ArrayFeature([1], None), "dtype"),
        (ArrayFeature([1], np.dtype(">i2")), "little-endian"),
        (ArrayFeature([1], "uint8", encoding="pickle"), '"npy"'),
        (ArrayFeature([1], "uint8", key=3), "key"),
    ],
)
def test_a_bad_spec_names_its_feature(spec, message):
    with pytest.raises((TypeError, ValueError), match=f"feature 'x'.*{message}"):
        records.parse_example([], {"x": spec})
