"""Steps in the combinations that public programs have, against themselves."""

import numpy as np
import pytest
import tensorflow as tf
from optimize_checks import AUTOTUNE, assert_equivalent, check, optimized, parse, parse_id
from pipelines import assert_resumes_everywhere, elements
from records import flat
from tensorflow.python.framework import config

import tensorflow_dataops as dataops

pytestmark = pytest.mark.usefixtures("without_autograph")

Dataset, Records = tf.data.Dataset, tf.data.TFRecordDataset
experimental = tf.data.experimental


def ids(files):
    return Records(files).map(parse_id)


def pairs(files):
    return Records(files).map(lambda record: parse(record, ["matrix", "word"]))


def inside(files, function):
    return Dataset.from_tensor_slices(files).interleave(function, 2, 2, AUTOTUNE)


def with_a_table(files):
    table = tf.lookup.StaticHashTable(tf.lookup.KeyValueTensorInitializer(["a"], [1]), 0)
    return inside(files, lambda n: pairs(n).map(lambda row: table[row["word"]]).take(9)).batch(8)


def in_buckets(files):
    return ids(files).map(tf.range).bucket_by_sequence_length(tf.size, [20], [8, 16])


def sliced(files):
    return pairs(files).map(lambda row: row["matrix"]).unbatch().batch(32)


def cached(files):
    return ids(files).cache().repeat(2).batch(32)


def rebalanced(files):
    shuffled = Records(files).shuffle(99, seed=1).map(parse_id)
    classes = [shuffled.filter(lambda n, k=k: n % 2 == k).repeat() for k in range(2)]
    return Dataset.sample_from_datasets(classes, seed=1).batch(32).take(9)


def ignoring_errors_once(files):
    shuffled = Records(files).shuffle(99, seed=1)
    return shuffled.map(parse_id).ignore_errors().concatenate(shuffled.map(parse_id)).batch(32)


PIPELINES = {
    "a table in a function": with_a_table,
    "unbatch in a function": lambda f: inside(f, lambda n: ids(n).batch(9).unbatch()).batch(8),
    "a cache in a function": lambda f: inside(f, lambda n: ids(n).cache().repeat(2)).batch(8),
    "map_and_batch in a function": lambda f: inside(
        f, lambda n: Records(n).apply(experimental.map_and_batch(parse_id, 8))
    ),
    "ragged_batch in a function": lambda f: inside(
        f, lambda n: ids(n).map(tf.range).ragged_batch(8)
    ),
    "a label for each file": lambda f: (
        inside(f, lambda n: Dataset.zip(Records(n), Dataset.from_tensors(n).repeat()))
        .map(lambda record, name: (parse_id(record), name))
        .batch(8)
    ),
    "parsing in flat_map": lambda f: (
        Records(f)
        .flat_map(lambda record: Dataset.from_tensor_slices(parse(record, ["vector"])))
        .batch(8)
    ),
    "sparse slices": lambda f: (
        Records(f).map(lambda r: parse(r, ["tokens"])).batch(9).unbatch().batch(8)
    ),
    "None and bool": lambda f: ids(f).map(lambda n: (n > 9, None, {"n": n})).cache().batch(8),
    "windows": lambda f: (
        ids(f).window(5, 1, drop_remainder=True).flat_map(lambda w: w.batch(5)).batch(8)
    ),
    "a cache that is split": lambda f: ids(f).cache().skip(10).take(30).repeat(2).batch(8),
    "a large shuffle": lambda f: ids(f).shuffle(10**6, seed=1).map(tf.square).batch(8),
    "pad_to_cardinality": lambda f: (
        pairs(f)
        .apply(experimental.assert_cardinality(50))
        .apply(experimental.pad_to_cardinality(56))
        .batch(8)
    ),
    "arrays in memory": lambda f: (
        Dataset.from_tensor_slices(np.arange(40.0).reshape(20, 2))
        .map(tf.square)
        .filter(lambda x: x[0] > 9)
        .cache()
        .shuffle(9, seed=1)
        .batch(8)
    ),
    "version 1": lambda f: (
        tf.compat.v1.data.TFRecordDataset(f)
        .apply(experimental.shuffle_and_repeat(9, 2, seed=1))
        .apply(experimental.map_and_batch(parse_id, 8))
        .unbatch()
        .apply(experimental.unique())
    ),
}


@pytest.mark.parametrize("name", PIPELINES)
def test_the_same_elements(files, name):
    check(PIPELINES[name](files))


@pytest.mark.parametrize("make", [rebalanced, ignoring_errors_once])
def test_branches_that_share_a_shuffle_keep_their_epochs(files, make):
    assert_equivalent(optimized(make(files)), make(files))


@pytest.mark.parametrize(
    "read",
    [
        lambda f: Dataset.from_tensor_slices([Records(f).shuffle(99)]).interleave(lambda d: d),
        lambda f: Dataset.range(1).flat_map(lambda _, d=Records(f).shuffle(99): d),  # noqa: B008
        lambda f: Dataset.from_tensor_slices(f).interleave(Records, 4, 1, 4, deterministic=False),
    ],
)
def test_a_split_of_a_cache_in_any_order_stays_disjoint(files, read):
    frozen = read(files).map(parse_id).cache()
    training = flat(elements(dataops.optimize(frozen.skip(20).batch(8))))
    assert sorted(training + elements(frozen.take(20))) == list(range(50))


def test_a_random_filter_decides_once(files):
    drawn = ids(files).map(lambda n: (n, tf.random.uniform([]))).filter(lambda _, x: x < 0.5)
    assert all(max(draws) < 0.5 for _, draws in elements(optimized(drawn.repeat(4).batch(8))))


@pytest.mark.parametrize("make", [in_buckets, sliced, cached])
def test_optimizing_twice_and_op_determinism(files, make):
    config.enable_op_determinism()
    try:
        assert_equivalent(dataops.optimize(optimized(make(files))), make(files))
    finally:
        config.disable_op_determinism()


def test_symbolic_checkpoints(files):
    assert_resumes_everywhere(lambda: optimized(sliced(files)), symbolic=True)


def test_a_function_optimizes_what_was_made_eagerly(files):
    eager = ids(files).unique()
    add_up = tf.function(
        lambda: optimized(eager.unique().cache().batch(8).unbatch()).reduce(np.int64(0), tf.add)
    )
    assert add_up() == sum(range(50))
