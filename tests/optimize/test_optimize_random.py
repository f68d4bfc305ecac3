"""Seeded random map functions and pipelines, against themselves."""

import random

import pytest
import tensorflow as tf
from optimize_checks import AUTOTUNE, assert_equivalent, parse

import tensorflow_dataops as dataops

KEYS = ["id", "vector", "matrix", "tokens", "pairs", "maybe"]


def axis(rng, x, extra=0):
    return rng.randrange(-x.shape.rank - extra, x.shape.rank + extra)


def some_slice(rng):
    return slice(
        *(rng.choice([None, None, -2, -1, 0, 1, 3]) for _ in range(2)), rng.choice([1, 1, 1, -1, 2])
    )


# On int64 tensors, so that rounding cannot grow. Many fail for some shapes or some records.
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


def grow(seed, values, count):
    """Applies random ops, and returns the latest results."""
    rng, values = random.Random(seed), list(values)
    wanted = len(values) + count
    while len(values) < wanted:
        try:
            x = rng.choice(values[-2:] + values)
            made = rng.choice(OPS)(rng, x, rng.choice(values))
        except (ValueError, IndexError):
            continue
        if made.shape.rank is not None and made.shape.rank < 4:
            values.append(made)
    return tuple(values[-2:])


def parsing(seed, count):
    def function(record):
        parsed = parse(record, KEYS)
        parsed["tokens"] = tf.sparse.to_dense(parsed["tokens"])
        parsed["vector"] = tf.cast(parsed["vector"] * 4, tf.int64)
        return grow(seed, parsed.values(), count)

    return tf.autograph.experimental.do_not_convert(function)


def assert_same(dataset, capfd):
    result = dataops.optimize(dataset)
    assert result is not dataset, dataops.explain(dataset)
    assert_equivalent(result, dataset)
    # Lists whose lengths differ may still broadcast, which only single rows can do.
    lines = capfd.readouterr().err.splitlines()
    assert all("a check of" in line for line in lines if "record by record" in line)


@pytest.mark.parametrize("seed", range(150))
def test_random_functions(files, capfd, seed):
    mapped = tf.data.TFRecordDataset(files[2]).map(parsing(seed, 4))
    assert_same(mapped.padded_batch(9) if seed % 3 else mapped, capfd)


def random_source(rng, files):
    if rng.random() < 0.4:
        return tf.data.TFRecordDataset(files, num_parallel_reads=rng.choice([None, 2]))
    names = tf.data.Dataset.list_files(files, seed=rng.randrange(1, 9))
    calls = rng.choice([None, AUTOTUNE])
    return names.interleave(tf.data.TFRecordDataset, rng.randint(1, 4), rng.randint(1, 3), calls)


BLIND_STEPS = [
    lambda rng, d: d.shuffle(rng.choice([1, 5, 80]), rng.randrange(9), rng.random() < 0.7),
    lambda rng, d: d.repeat(rng.choice([0, 1, 2, 2])),
    lambda rng, d: d.take(rng.choice([-1, 17, 40])),
    lambda rng, d: d.skip(rng.randrange(12)),
    lambda rng, d: d.shard(2, rng.randrange(2)),
    lambda rng, d: d.prefetch(2),
]
STEPS = [
    *BLIND_STEPS,
    lambda rng, d: d.cache(),
    lambda rng, d: d.filter(lambda number, _: number % 3 > 0),
    lambda rng, d: d.filter(lambda _, ids: tf.size(ids) < 5),
    lambda rng, d: d.map(lambda number, ids: (number + tf.reduce_sum(ids), ids[1:]), AUTOTUNE),
    lambda rng, d: d.map(lambda number, ids: (number, tf.sort(ids))),
]
ENDINGS = [
    lambda rng, d: d,
    lambda rng, d: d.padded_batch(rng.choice([3, 8, 16]), drop_remainder=rng.random() < 0.5),
    lambda rng, d: d.ragged_batch(rng.choice([3, 8, 16]), drop_remainder=rng.random() < 0.5),
    lambda rng, d: d.map(lambda number, ids: number + tf.size(ids, tf.int64)).batch(8).prefetch(1),
]


def number_and_ids(record):
    parsed = parse(record, ["id", "tokens"])
    return parsed["id"], tf.sparse.to_dense(parsed["tokens"])


@pytest.mark.parametrize("seed", range(100))
def test_random_pipelines(files, capfd, seed):
    rng = random.Random(seed)
    dataset = random_source(rng, files)
    for step in rng.sample(BLIND_STEPS, rng.randrange(3)):
        dataset = step(rng, dataset)
    dataset = dataset.map(number_and_ids, rng.choice([None, AUTOTUNE]))
    for step in rng.sample(STEPS, rng.randrange(4)):
        dataset = step(rng, dataset)
    dataset = rng.choice(ENDINGS)(rng, dataset)
    if "keeps a random result" in " ".join(dataops.explain(dataset).split()):
        assert len(list(dataops.optimize(dataset))) == len(list(dataset))
    else:
        assert_same(dataset, capfd)
