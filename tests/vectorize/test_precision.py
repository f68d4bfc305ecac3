"""The last bit of a float never changes an integer, a string or a choice of records."""

import numpy as np
import pytest
import tensorflow as tf
from optimize_checks import check
from records import write

import tensorflow_dataops as dataops

pytestmark = pytest.mark.usefixtures("without_autograph")

FEATURES = {
    "x": tf.io.FixedLenFeature([], tf.float32),
    "list": tf.io.RaggedFeature(tf.float32),
}
POWERS = 2.0 ** np.arange(120)
ODD_VALUES = [
    np.nan,
    np.inf,
    -np.inf,
    -0.0,
    -1,
    -0.5,
    255.5,
    256,
    300,
    -129,
    7e4,
    3e9,
    5e9,
    1e19,
    -1e19,
]


def records_of(folder, values):
    def example(number):
        lists = {"x": [values[number]], "list": values[number : number + number % 11]}
        feature = {key: {"float_list": {"value": list(value)}} for key, value in lists.items()}
        return tf.train.Example(features={"feature": feature}).SerializeToString()

    return write(folder / "floats.tfrecord", list(map(example, range(len(values)))))


@pytest.fixture(scope="module")
def path(tmp_path_factory):
    fractions = np.random.default_rng(0).random(72) * 3
    return records_of(tmp_path_factory.mktemp("floats"), [*POWERS, *fractions])


def mapped(path, *functions):
    dataset = tf.data.TFRecordDataset(path)
    for function in (lambda record: tf.io.parse_single_example(record, FEATURES), *functions):
        dataset = dataset.map(function)
    return dataset


def bits(x):
    return tf.bitcast(x, tf.int32)


def log2(p):
    return tf.math.log(p["x"]) / tf.math.log(2.0)


def integer(x):
    return tf.cast(x, tf.int64)


CHAINS = {
    "cast": lambda p: integer(log2(p)),
    "floor": lambda p: tf.floor(log2(p)),
    "comparison": lambda p: log2(p) >= tf.round(log2(p)),
    "buckets": lambda p: tf.raw_ops.Bucketize(input=log2(p), boundaries=list(range(120))),
    "text": lambda p: tf.strings.as_string(log2(p), precision=9),
    "branch": lambda p: tf.cond(p["x"] > 1, lambda: integer(log2(p)), lambda: integer(p["x"])),
    "out of a branch": lambda p: integer(tf.cond(p["x"] > 1, lambda: log2(p), lambda: p["x"])),
    "sum of a list": lambda p: bits(tf.reduce_sum(p["list"])),
    "sign of zero": lambda p: bits(tf.maximum(-0.0 * p["x"], 0.0)),
    # Grappler rewrites these.
    "log(1 + x)": lambda p: bits(tf.math.log(1 + p["x"])),
    "products": lambda p: bits(tf.stack([p["x"], p["x"] / 7]) * 3.3 * 1.7),
    "root": lambda p: bits(3 / tf.sqrt(p["x"])),
    "behind state": lambda p: bits(tf.math.log(1 + p["x"] + tf.random.uniform([], 0, 0, seed=1))),
}


@pytest.mark.parametrize("name", CHAINS)
def test_chains_are_exact(path, name):
    original = mapped(path, CHAINS[name]).batch(64)
    check(original)
    loaded = dataops.load(path, 64, features=FEATURES, map=CHAINS[name])
    assert np.array_equal(np.concatenate(list(loaded)), np.concatenate(list(original)))


def is_even(x):
    return integer(x) % 2 == 0


LATER_STEPS = {
    "map": lambda d: d.shuffle(9, seed=1).map(integer).batch(64),
    "map behind a batch": lambda d: d.batch(64).prefetch(1).map(integer),
    "map behind a cache": lambda d: d.cache().map(integer),
    "filter": lambda d: d.filter(is_even).batch(64),
    "take_while": lambda d: d.skip(1).take_while(lambda x: x >= tf.round(x)),
    "zip": lambda d: d.enumerate().map(lambda number, x: number - integer(x)),
    "key": lambda d: d.group_by_window(lambda x: integer(x) % 2, lambda _, w: w.batch(8), 8),
    "flat_map": lambda d: d.window(8).flat_map(lambda window: window.map(integer)),
    "unbatch": lambda d: d.batch(64).unbatch().map(integer),
}


@pytest.mark.parametrize("name", LATER_STEPS)
def test_later_steps_get_exact_floats(path, name):
    assert "exact result" in check(LATER_STEPS[name](mapped(path, log2)))


def test_maps_inside_an_interleave(path):
    def read(name):
        return mapped(name, log2)

    check(tf.data.Dataset.from_tensors(path).interleave(read).batch(64).map(integer))


def test_merged_maps_are_not_regrouped(path):
    check(mapped(path, lambda p: 1 + p["x"], lambda x: bits(tf.math.log(x))).batch(64))


def test_other_floats_stay_in_batches(path):
    def function(p):
        small = tf.clip_by_value(p["x"] / 7 * 2 + 1, 0, 255)
        return tf.math.log1p(p["x"]), tf.cast(small, tf.uint8), tf.exp(-p["list"])

    dataset = mapped(path, function).filter(lambda x, small, _: small > 1)
    for batches in (
        dataset.padded_batch(64).map(lambda x, small, _: (x * 2, small)),
        dataset.bucket_by_sequence_length(lambda x, small, y: tf.shape(y)[0], [4], [8, 8]),
    ):
        assert "for each record" not in check(batches)


def test_a_fourier_transform_needs_no_exact_input(path):
    def function(p):
        return tf.abs(tf.signal.rfft(tf.fill([8], tf.math.log1p(p["x"]))))

    assert "exact result" not in dataops.explain(mapped(path, function).batch(64))


@pytest.mark.parametrize("source", [tf.float16, tf.bfloat16, tf.float32, tf.float64])
def test_casts_of_values_out_of_range(tmp_path, source):
    def function(p):
        types = (tf.int8, tf.uint8, tf.int16, tf.uint32, tf.int64)
        return tuple(tf.cast(tf.cast(p[key], source), dtype) for key in p for dtype in types)

    values = [*range(74), *ODD_VALUES * 5]  # The first batch is in range.
    dataset = mapped(records_of(tmp_path, values), function).padded_batch(64)
    assert "for each record" not in check(dataset)
