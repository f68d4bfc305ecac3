"""Seeded random pipelines, against themselves. RANDOM_SEEDS=1000:3000 tries other seeds."""

import random

import pytest
import tensorflow as tf
from optimize_checks import (
    AUTOTUNE,
    assert_equivalent,
    parse,
    rewritten,
    seeds,
    until_error,
)

pytestmark = pytest.mark.usefixtures("without_autograph")

Records = tf.data.TFRecordDataset


def checked_reader(name):
    tf.Assert(~tf.strings.regex_full_match(name, ".*3.tfrecord"), [name])
    return Records(name)


def random_source(rng, files, endless):
    names = tf.data.Dataset.list_files(files, seed=rng.randrange(1, 9))
    names = names.repeat() if endless else names
    if rng.random() < 0.4:
        return Records(
            names if endless else files, num_parallel_reads=rng.choice([None, 2, AUTOTUNE])
        )
    reader = rng.choices([Records, checked_reader], [5, 1])[0]
    calls = rng.choice([None, AUTOTUNE]) if reader is Records else None
    return names.interleave(reader, rng.randint(1, 4), rng.randint(1, 3), calls)


def mapping(function, calls=None):
    return lambda rng, d: d.map(function, calls)


def keeping(predicate):
    return lambda rng, d: d.filter(predicate)


def power_of_two(x):
    """Exact logarithms give whole numbers here, so the last bit decides."""
    return tf.cast(x / tf.math.log(2.0), tf.int64)


MOVING_STEPS = [
    lambda rng, d: d.shuffle(rng.choice([1, 5, 80]), rng.randrange(9), rng.random() < 0.7),
    lambda rng, d: d.repeat(rng.choice([0, 1, 2, 2])),
    lambda rng, d: d.take(rng.choice([-1, 17, 40])),
    lambda rng, d: d.skip(rng.randrange(12)),
    lambda rng, d: d.shard(2, rng.randrange(2)),
    lambda rng, d: d.prefetch(2),
]
STEPS = [
    *MOVING_STEPS,
    lambda rng, d: d.cache(),
    lambda rng, d: d.concatenate(Records([]).map(prepare)),
    lambda rng, d: d.enumerate().map(lambda place, row: (place + row[0], *row[1:])),
    lambda rng, d: d.scan(0, lambda count, row: (count + 1, row)),
    keeping(lambda number, ids, x: number % 3 > 0),
    keeping(lambda number, ids, x: tf.size(ids) < 5),
    keeping(lambda number, ids, x: power_of_two(x) % 2 == 0),
    mapping(lambda number, ids, x: (number + tf.reduce_sum(ids), ids[1:], x), AUTOTUNE),
    mapping(lambda number, ids, x: (number, tf.sort(ids), x)),
    mapping(lambda number, ids, x: (number + power_of_two(x), ids, x)),
]
size_of = mapping(lambda number, ids, x: number + tf.size(ids, tf.int64))
ENDINGS = [
    lambda rng, d: d,
    lambda rng, d: d.padded_batch(rng.choice([3, 8, 16]), drop_remainder=rng.random() < 0.5),
    lambda rng, d: d.ragged_batch(rng.choice([3, 8, 16]), drop_remainder=rng.random() < 0.5),
    lambda rng, d: size_of(rng, d).batch(8).prefetch(1),
    lambda rng, d: d.bucket_by_sequence_length(lambda _, ids, x: tf.size(ids), [2, 5], [3, 9, 4]),
    lambda rng, d: d.flat_map(lambda _, ids, x: tf.data.Dataset.from_tensor_slices(ids)).batch(8),
    lambda rng, d: mapping(lambda number, ids, x: power_of_two(x))(rng, d.padded_batch(8)),
]


def prepare(record):
    parsed = parse(record, ["id", "tokens"])
    power = tf.cast(tf.bitwise.left_shift(tf.ones([], tf.int64), parsed["id"]), tf.float32)
    return parsed["id"], tf.sparse.to_dense(parsed["tokens"]), tf.math.log(power)


@pytest.mark.parametrize("seed", seeds(100))
def test_random_pipelines(files, seed):
    rng = random.Random(seed)
    endless = rng.random() < 0.3
    dataset = random_source(rng, files, endless)
    for step in rng.sample(MOVING_STEPS, rng.randrange(3)):
        dataset = step(rng, dataset)
    dataset = dataset.map(prepare, rng.choice([None, AUTOTUNE]))
    for step in rng.sample(STEPS, rng.randrange(4)):
        dataset = step(rng, dataset)
    dataset = rng.choice(ENDINGS)(rng, dataset)
    result, text = rewritten(dataset)
    limit = 30 if endless else None
    if "keeps a random result" in text:
        (ours, our_error), (theirs, error) = (until_error(d, limit) for d in (result, dataset))
        assert type(our_error) is type(error)
        assert error or len(ours) == len(theirs)
    else:
        assert result is not dataset, text
        assert_equivalent(result, dataset, limit=limit)
