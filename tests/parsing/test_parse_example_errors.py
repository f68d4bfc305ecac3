"""What `parse_example` refuses, and how it says so."""

import re

import pytest
import tensorflow as tf
from example_wire import BYTES, FLOAT, INT64, example, feature, field

from tensorflow_dataops import parse_example
from tensorflow_dataops._parsing.tensor_schema import TensorSchema, op_arguments
from tensorflow_dataops._runtime.plugin import kernels

PAIR = tf.io.FixedLenFeature([2], tf.int64)
GOOD = example(("x", feature(INT64, [1, 2])))


def refused(message):
    return pytest.raises(tf.errors.InvalidArgumentError, match=re.escape(message))


@pytest.mark.parametrize(
    ("spec", "value", "message"),
    [
        (PAIR, None, "is required and has no default: expected int64_list with 2 values, found no"),
        (PAIR, b"", "is required and has no default: expected int64_list with 2 values, found a"),
        (PAIR, feature(INT64, [1]), "has the wrong length: expected 2 values, found 1"),
        (PAIR, feature(INT64, range(99)), "has the wrong length: expected 2 values, found 99"),
        (PAIR, feature(FLOAT, [1, 2]), "has the wrong type: expected int64_list, found float_list"),
        (PAIR, field(4, b""), "has the wrong type: expected int64_list, found an unknown kind"),
        (PAIR, b"\x1a", "is malformed: expected a complete int64_list, found bytes 1a"),
        (
            tf.io.RaggedFeature(tf.int64),
            field(INT64, field(1, b"\x01\x80")),
            "is malformed: expected value 1 of its int64_list, found bytes 80",
        ),
        (
            tf.io.VarLenFeature(tf.int64),
            feature(BYTES, [b"1"]),
            "has the wrong type: expected int64_list, found bytes_list",
        ),
        (
            tf.io.FixedLenSequenceFeature([2], tf.int64, allow_missing=True),
            feature(INT64, [1, 2, 3]),
            "has the wrong length: expected a multiple of 2 values, found 3",
        ),
    ],
)
def test_an_error_names_the_row_the_feature_and_both_sides(spec, value, message):
    records = [GOOD, example() if value is None else example(("x", value)), GOOD]
    with refused(f"row 1: feature 'x' {message}"):
        parse_example(records, {"x": spec})
    with pytest.raises(tf.errors.InvalidArgumentError):
        tf.io.parse_example(records, {"x": spec})


def test_a_malformed_message_is_located():
    with refused("row 1: malformed Example: expected a field of an Example at byte 0 of 2, found"):
        parse_example([GOOD, b"\xff\xfe"], {"x": PAIR})
    with refused("at byte 2 of 14 (feature 'x'), found bytes 0a 0b 0a 01 78"):
        parse_example([GOOD[:-1]], {"x": PAIR})


def test_a_key_that_is_not_utf8_is_escaped():
    with refused(r"\xff"):
        parse_example([field(1, field(1, field(1, b"\xff")))], {"x": PAIR})


def test_the_first_bad_row_is_reported_whichever_thread_finds_one():
    records = [GOOD] * 60_000
    records[20_000] = records[59_000] = b""
    with refused("row 20000: "):
        parse_example(records, {"x": PAIR})


def test_example_names():
    with refused("row 1 (second): feature 'x'"):
        parse_example([GOOD, b""], {"x": PAIR}, example_names=["first", "second"])
    with refused("example_names must have the shape of serialized: expected [2], found [1]"):
        parse_example([GOOD, GOOD], {"x": PAIR}, example_names=["first"])


def test_too_many_unpacked_floats():
    record = example(("x", feature(FLOAT, range(1000), packed=False)))
    with refused("expected 1 value, found 1000"):
        parse_example([record], {"x": tf.io.FixedLenFeature([], tf.float32)})


def test_a_huge_shape_is_refused_before_it_is_allocated():
    with refused("expected 1073741824 values, found 2"):
        parse_example([GOOD] * 4096, {"x": tf.io.FixedLenFeature([2**30], tf.int64)})


@pytest.mark.parametrize(
    ("serialized", "features"),
    [
        ([GOOD], {}),
        ([GOOD], None),
        ([GOOD], {"x": "int64"}),
        ([GOOD], {"x": tf.io.FixedLenFeature([2], tf.int32)}),
        ([GOOD], {"x": tf.io.VarLenFeature(tf.float64)}),
        ([GOOD], {"x": tf.io.FixedLenFeature(None, tf.int64)}),
        ([GOOD], {"x": tf.io.FixedLenFeature([None], tf.int64)}),
        ([GOOD], {"x": tf.io.FixedLenFeature([2, None], tf.int64)}),
        ([GOOD], {"x": tf.io.FixedLenFeature([2], tf.int64, [1, 2, 3])}),
        ([GOOD], {"x": tf.io.FixedLenFeature([2], tf.int64, ["a", "b"])}),
        ([GOOD], {"x": tf.io.FixedLenSequenceFeature([], tf.int64)}),
        ([GOOD], {"x": tf.io.FixedLenSequenceFeature([], tf.int64, True, [1, 2])}),
        ([GOOD], {"x": PAIR, "y": tf.io.RaggedFeature(tf.float32, "x")}),
        ([GOOD], {"x": PAIR, "y": tf.io.RaggedFeature(tf.int64, "x")}),
        ([[GOOD]], {"x": PAIR}),
        ([1], {"x": PAIR}),
    ],
)
def test_bad_arguments_raise_what_stock_raises(serialized, features):
    with pytest.raises(Exception) as stock:  # noqa: B017
        tf.io.parse_example(serialized, features)
    with pytest.raises(stock.type):
        parse_example(serialized, features)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"dense_keys": []}, "one entry a key"),
        ({"dense_shapes": []}, "one entry a key"),
        ({"ragged_keys": ["y"]}, "one entry a key"),
        ({"num_sparse": 1}, "num_sparse must be 0"),
        ({"dense_shapes": [None]}, "expected a rank"),
        ({"dense_shapes": [[1] * 254]}, "expected a rank"),
        ({"dense_shapes": [[2, None]]}, "only the first dimension may be unknown"),
        ({"dense_shapes": [[2**20, 2**20]]}, "at most 2^31 values"),
        ({"dense_shapes": [[None]]}, "has the wrong default"),
        ({"dense_defaults": [tf.constant([1], tf.int64)]}, "has the wrong default"),
    ],
)
def test_the_kernel_checks_a_node_that_python_did_not_write(change, message):
    arguments = {**op_arguments(TensorSchema({"x": PAIR}).schema), "num_sparse": 0, **change}
    with refused(message):
        kernels.data_ops_parse_example([GOOD], [], **arguments)


def test_a_missing_feature_lists_the_keys_nearest_first():
    record = example(*((key, feature(INT64, [1])) for key in ["another", "a1", "B1"]))
    with pytest.raises(tf.errors.InvalidArgumentError, match="record has 'B1', 'a1', 'another'"):
        parse_example([record], {"b1": tf.io.FixedLenFeature([], tf.int64)})


@pytest.mark.parametrize("dtype", [tf.string.as_numpy_dtype, tf.string.as_datatype_enum, "string"])
def test_specs_may_have_the_forms_that_stock_takes(dtype):
    module = tf.Module()  # It wraps each spec in a proxy.
    module.features = {"x": tf.io.FixedLenFeature([], dtype)}
    record = tf.train.Example(features={"feature": {"x": {"bytes_list": {"value": [b"a"]}}}})
    for parse in (tf.io.parse_example, parse_example):
        assert parse(record.SerializeToString(), module.features)["x"] == b"a"
