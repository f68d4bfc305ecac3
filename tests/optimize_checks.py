"""Data and fixtures for tests/optimize and tests/vectorize, and the comparison of two pipelines."""

import itertools
import os
import random

import numpy as np
import pytest
import tensorflow as tf
from records import write
from tensorflow.python.autograph.core import ag_ctx

import tensorflow_dataops as dataops
from tensorflow_dataops._optimize.pipeline import _describe, _rewrite

AUTOTUNE = tf.data.AUTOTUNE
WORDS = [b"", b"a", b"The", b"cat ", b"sat", b"on a rather long mat, which is not inline"]
FEATURES = {
    "id": tf.io.FixedLenFeature([], tf.int64),
    "x": tf.io.FixedLenFeature([], tf.float32),
    "maybe": tf.io.FixedLenFeature([], tf.int64, default_value=-1),
    "vector": tf.io.FixedLenFeature([4], tf.float32),
    "matrix": tf.io.FixedLenFeature([2, 3], tf.int64),
    "word": tf.io.FixedLenFeature([], tf.string),
    "raw": tf.io.FixedLenFeature([], tf.string),
    "audio": tf.io.FixedLenFeature([], tf.string),
    "png": tf.io.FixedLenFeature([], tf.string),
    "tokens": tf.io.VarLenFeature(tf.int64),
    "weights": tf.io.RaggedFeature(tf.float32),
    "words": tf.io.FixedLenSequenceFeature([], tf.string, allow_missing=True),
    "pairs": tf.io.FixedLenSequenceFeature([2], tf.int64, allow_missing=True, default_value=7),
}


def feature(values, kind):
    return {f"{kind}_list": {"value": values}}


def example(number):
    rng = random.Random(number)
    length = rng.choice([0, 1, 2, 3, 5, 8])
    pixels = np.full((rng.randint(2, 5), rng.randint(2, 5), 3), number % 256, np.uint8)
    features = {
        "id": feature([number], "int64"),
        "x": feature([rng.uniform(-2, 2)], "float"),
        "vector": feature([rng.uniform(-2, 2) for _ in range(4)], "float"),
        "matrix": feature([rng.randrange(-5, 9) for _ in range(6)], "int64"),
        "word": feature([rng.choice(WORDS)], "bytes"),
        "raw": feature([rng.randbytes(12)], "bytes"),
        "audio": feature([rng.randbytes(2 * rng.randrange(6))], "bytes"),
        "png": feature([tf.io.encode_png(pixels).numpy()], "bytes"),
        "tokens": feature([rng.randrange(10) for _ in range(length)], "int64"),
        "weights": feature([rng.random() for _ in range(length)], "float"),
        "places": feature(sorted(rng.sample(range(10), length)), "int64"),
    }
    if rng.random() < 0.7:
        features["maybe"] = feature([rng.randrange(5)], "int64")
        features["words"] = feature(rng.choices(WORDS, k=rng.randrange(4)), "bytes")
        features["pairs"] = feature(rng.choices(range(9), k=2 * rng.randrange(4)), "int64")
    return tf.train.Example(features={"feature": features}).SerializeToString()


CONTEXT = {"id": FEATURES["id"], "tags": tf.io.VarLenFeature(tf.int64)}
LISTS = {
    "frames": tf.io.FixedLenSequenceFeature([2], tf.float32, allow_missing=True),
    "words": tf.io.RaggedFeature(tf.string),
    "labels": tf.io.VarLenFeature(tf.int64),
}


def sequence_example(number):
    rng = random.Random(number)
    steps = range(rng.randrange(4))
    lists = {
        "frames": [feature([rng.random(), rng.random()], "float") for _ in steps],
        "words": [feature(rng.choices(WORDS, k=rng.randrange(3)), "bytes") for _ in steps],
        "labels": [feature(rng.choices(range(9), k=rng.randint(1, 3)), "int64") for _ in steps],
    }
    context = {"id": feature([number], "int64"), "tags": feature([1] * len(steps), "int64")}
    return tf.train.SequenceExample(
        context={"feature": context},
        feature_lists={"feature_list": {key: {"feature": value} for key, value in lists.items()}},
    ).SerializeToString()


def write_files(folder, make, counts=(23, 0, 9, 17, 1), compression=""):
    numbers = iter(range(sum(counts)))
    return [
        write(folder / f"{file}.tfrecord", [make(next(numbers)) for _ in range(count)], compression)
        for file, count in enumerate(counts)
    ]


@pytest.fixture(scope="session")
def files(tmp_path_factory):
    return write_files(tmp_path_factory.mktemp("examples"), example)


@pytest.fixture(scope="session")
def sequence_files(tmp_path_factory):
    return write_files(tmp_path_factory.mktemp("sequences"), sequence_example)


@pytest.fixture(autouse=True)
def batched_forms_hold(capfd):
    """A wrong rule would otherwise hide behind the rows that are then computed one by one."""
    yield
    warnings = [line for line in capfd.readouterr().err.splitlines() if "record by record" in line]
    assert not warnings


@tf.autograph.experimental.do_not_convert
def parse(record, keys=FEATURES):
    return tf.io.parse_single_example(record, {key: FEATURES[key] for key in keys})


@tf.autograph.experimental.do_not_convert
def parse_id(record):
    return parse(record, ["id"])["id"]


def until_error(dataset, limit=None):
    """The elements, and then the first error or None."""
    found = []
    try:
        found.extend(itertools.islice(dataset, limit))
    except tf.errors.OpError as error:
        return found, error
    return found, None


def assert_same_elements(actual, expected):
    assert len(actual) == len(expected)
    for pair in zip(actual, expected, strict=True):
        tf.nest.assert_same_structure(*pair)
        tensors = (tf.nest.flatten(element, expand_composites=True) for element in pair)
        for ours, theirs in zip(*tensors, strict=True):
            if theirs is None:
                assert ours is None
                continue
            assert (ours.dtype, ours.shape) == (theirs.dtype, theirs.shape)
            if theirs.dtype.is_floating:
                np.testing.assert_allclose(ours, theirs, rtol=1e-4, atol=1e-5)
            else:
                assert np.array_equal(ours.numpy(), theirs.numpy()), (ours, theirs)


def rewritten(dataset):
    """What `optimize` and `explain` return, for the work of one. The text is on one line."""
    result, outcome = _rewrite(dataset)
    if isinstance(outcome, Exception):
        raise outcome
    return result, " ".join(_describe(outcome).split())


def seeds(count):
    return range(*map(int, os.environ.get("RANDOM_SEEDS", str(count)).split(":")))


@pytest.fixture
def without_autograph():
    """AutoGraph takes longer to convert a function than a test takes to run it."""
    with ag_ctx.ControlStatusCtx(ag_ctx.Status.DISABLED):
        yield


def optimized(dataset):
    """Like `optimize`, which hides its own failures and may change nothing."""
    result = dataops.optimize(dataset)
    assert result is not dataset, dataops.explain(dataset)
    return result


def assert_equivalent(result, dataset, epochs=1, limit=None):
    assert result.element_spec == dataset.element_spec
    assert result.options() == dataset.options()
    assert result.cardinality() == dataset.cardinality()
    for _ in range(epochs):
        actual, our_error = until_error(result, limit)
        expected, error = until_error(dataset, limit)
        assert type(our_error) is type(error), (
            our_error and our_error.message,
            error and error.message,
        )
        assert_same_elements(actual, expected)
    return error and type(error)


def check(dataset, epochs=1):
    """Requires a change that keeps the elements, and returns the explanation on one line."""
    result, text = rewritten(dataset)
    assert result is not dataset, text
    assert assert_equivalent(result, dataset, epochs) is None
    return text
