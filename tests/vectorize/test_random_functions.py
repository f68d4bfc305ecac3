"""Seeded random map functions, against themselves. RANDOM_SEEDS=1000:3000 tries other seeds."""

import random

import pytest
import tensorflow as tf
from optimize_checks import FEATURES, assert_equivalent, parse, rewritten, seeds

from tensorflow_dataops._vectorize.records import map_records

pytestmark = pytest.mark.usefixtures("without_autograph")

INTEGERS = [tf.int8, tf.uint8, tf.int16, tf.int32, tf.uint32, tf.int64]
FLOATS = [tf.float16, tf.bfloat16, tf.float32, tf.float64]


def axis(rng, x, extra=0):
    return rng.randrange(-x.shape.rank - extra, x.shape.rank + extra)


def some_slice(rng):
    return slice(
        *(rng.choice([None, None, -2, -1, 0, 1, 3]) for _ in range(2)), rng.choice([1, 1, 1, -1, 2])
    )


# Many fail for some types, some shapes or some records.
OPS = [
    lambda rng, x, y: x + y,
    lambda rng, x, y: tf.maximum(x * 3, y) % 11,
    lambda rng, x, y: tf.where(x > 2, x, y),
    lambda rng, x, y: x - tf.reduce_sum(y),
    lambda rng, x, y: tf.reduce_sum(x, axis(rng, x), keepdims=rng.random() < 0.5),
    lambda rng, x, y: tf.reduce_max(x, axis(rng, x)) % 100,
    lambda rng, x, y: tf.cumsum(x, axis(rng, x)),
    lambda rng, x, y: tf.reverse(x, [axis(rng, x)]),
    lambda rng, x, y: tf.expand_dims(x, axis(rng, x, 1)),
    lambda rng, x, y: tf.reshape(x, rng.choice([[-1], [-1, 1], [-1, 2], [1, -1], tf.shape(x)])),
    lambda rng, x, y: tf.transpose(x),
    lambda rng, x, y: x[some_slice(rng)],
    lambda rng, x, y: x[..., some_slice(rng)],
    lambda rng, x, y: x[some_slice(rng), rng.choice([0, -1, None, some_slice(rng)])],
    lambda rng, x, y: x[: tf.size(y)],
    lambda rng, x, y: tf.concat([x, y], axis(rng, x)),
    lambda rng, x, y: tf.concat([tf.reshape(x, [-1]), tf.reshape(y, [-1])], 0),
    lambda rng, x, y: tf.stack([x, x + 1], axis(rng, x, 1)),
    lambda rng, x, y: tf.pad(x, [[rng.randrange(2), rng.randrange(2)] for _ in x.shape]),
    lambda rng, x, y: tf.one_hot(x, 3, axis=rng.choice([-1, 0]), dtype=tf.int64),
    lambda rng, x, y: tf.gather(tf.range(7, dtype=tf.int64) ** 2, x % 7),
    lambda rng, x, y: tf.shape(x, tf.int64),
    lambda rng, x, y: tf.strings.to_hash_bucket_fast(tf.strings.as_string(x), 9),
    lambda rng, x, y: tf.cond(tf.reduce_sum(y) % 2 == 0, lambda: x + 1, lambda: -x),
    lambda rng, x, y: tf.sort(x),
]


UNARY = """
    abs cos erf exp expm1 floor log log1p negative reciprocal round rsqrt sigmoid sign sin softplus
    sqrt square tanh
""".split()  # noqa: SIM905
BINARY = "add subtract multiply divide divide_no_nan floormod maximum minimum pow".split()  # noqa: SIM905
FLOAT_OPS = [
    *[lambda rng, x, y: getattr(tf.math, rng.choice(UNARY))(x)] * 4,
    *[lambda rng, x, y: getattr(tf.math, rng.choice(BINARY))(x, tf.cast(y, x.dtype))] * 4,
    *[lambda rng, x, y: getattr(tf.math, rng.choice(BINARY))(x, rng.choice([1, 0.3, 3, 255]))] * 3,
    lambda rng, x, y: tf.cast(x, rng.choice(FLOATS)),
    lambda rng, x, y: tf.cast(x * rng.choice([1, 200, 1e10]), rng.choice(INTEGERS)),
    lambda rng, x, y: tf.reduce_mean(x, axis(rng, x)),
    lambda rng, x, y: tf.argmax(x, axis(rng, x)),
    lambda rng, x, y: tf.nn.softmax(x),
    lambda rng, x, y: tf.nn.relu(x),
    lambda rng, x, y: tf.clip_by_value(x, 0, 1),
    lambda rng, x, y: tf.cond(tf.reduce_sum(y) > 1, lambda: tf.exp(x), lambda: x * 3),
    lambda rng, x, y: tf.debugging.check_numerics(x, "not finite"),
]
INTEGER_OPS = [
    lambda rng, x, y: tf.cast(x * 37, rng.choice(INTEGERS + FLOATS)),
    lambda rng, x, y: 100 // x,
    lambda rng, x, y: tf.gather([1.5, -2.0, 0.0], x),
    lambda rng, x, y: tf.strings.as_string(x),
]
STRING_OPS = [
    lambda rng, x, y: tf.strings.to_number(x),
    lambda rng, x, y: tf.strings.length(x),
    lambda rng, x, y: tf.strings.substr(x, rng.randrange(2), 2),
    lambda rng, x, y: tf.strings.upper(tf.strings.strip(x)),
    lambda rng, x, y: tf.strings.reduce_join(x, axis(rng, x)),
    lambda rng, x, y: tf.strings.to_hash_bucket_fast(x, 9),
]


def grow(rng, values, count, typed):
    """Applies random ops, and returns the latest results."""
    values = list(values)
    wanted = len(values) + count
    while len(values) < wanted:
        x, ops = rng.choice(values[-2:] * (1 + 2 * typed) + values), OPS
        if typed and rng.random() < 0.7:
            ops = (
                FLOAT_OPS
                if x.dtype.is_floating
                else INTEGER_OPS
                if x.dtype.is_integer
                else STRING_OPS
            )
        y = rng.choice(
            [value for value in values if (value.dtype == tf.string) == (x.dtype == tf.string)]
        )
        try:
            made = rng.choice(ops)(rng, x, y)
        except (ValueError, IndexError, TypeError):
            continue
        if made.shape.rank is not None and made.shape.rank < 4:
            values.append(made)
    return tuple(values[-3:] if typed else values[-2:])


def without_floats(rng, x):
    """Floats may differ by rounding, so each ends in an op that shows any difference."""
    if not x.dtype.is_floating:
        return x
    if rng.random() < 0.4:
        return tf.cast(x * 4096, rng.choice(INTEGERS))
    bits = {2: tf.int16, 4: tf.int32, 8: tf.int64}[x.dtype.size]
    return tf.bitcast(tf.where(tf.math.is_nan(x), tf.ones_like(x), x), bits)


def checksum(x):
    return (
        tf.strings.reduce_join(x) if x.dtype == tf.string else tf.reduce_sum(tf.cast(x, tf.int64))
    )


def assert_same(result, dataset, capfd):
    assert_equivalent(result, dataset)
    # Lists whose lengths differ may still broadcast, which only single rows can do.
    lines = capfd.readouterr().err.splitlines()
    assert all("a check of" in line for line in lines if "record by record" in line)


def assert_optimize_keeps(dataset, capfd):
    result, text = rewritten(dataset)
    assert result is not dataset, text
    assert_same(result, dataset, capfd)


@pytest.mark.parametrize("seed", seeds(150))
def test_shapes(files, capfd, seed):
    def function(record):
        parsed = parse(record, ["id", "vector", "matrix", "tokens", "pairs", "maybe"])
        parsed["tokens"] = tf.sparse.to_dense(parsed["tokens"])
        parsed["vector"] = tf.cast(parsed["vector"] * 4, tf.int64)
        return grow(random.Random(seed), parsed.values(), 4, typed=False)

    mapped = tf.data.TFRecordDataset(files[2]).map(function)
    assert_optimize_keeps(mapped.padded_batch(9) if seed % 3 else mapped, capfd)


@pytest.mark.parametrize("seed", seeds(60))
def test_types_and_errors_across_maps(files, capfd, seed):
    rng = random.Random(seed)

    def first(record):
        parsed = parse(record, ["word", "words", "matrix", "id", "weights", "x", "vector"])
        values = list(parsed.values())
        return grow(rng, rng.sample(values, len(values)), 4, typed=True)

    def second(*values):
        return tuple(without_floats(rng, x) for x in grow(rng, values, 2, typed=True)[1:])

    mapped = tf.data.TFRecordDataset(files[3]).map(first).map(second)
    assert_optimize_keeps(mapped.padded_batch(17) if seed % 3 else mapped, capfd)


@pytest.mark.parametrize("seed", seeds(30))
def test_types_and_errors_in_the_map_of_load(files, capfd, seed):
    features = {key: FEATURES[key] for key in ("word", "matrix", "id", "weights", "x", "vector")}

    def function(parsed):
        rng = random.Random(seed)
        values = grow(rng, rng.sample([parsed[key] for key in features], 5), 5, typed=True)
        results = (without_floats(rng, x) for x in values)
        return tuple(x if x.shape.is_fully_defined() else checksum(x) for x in results)

    records = tf.data.TFRecordDataset(files[3])
    batches = records.batch(17).map(lambda b: tf.io.parse_example(b, features))
    singly = records.map(lambda record: parse(record, features))
    assert_same(map_records(batches, function), singly.map(function).batch(17), capfd)
