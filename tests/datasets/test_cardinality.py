"""`cardinality` and the ExperimentalDatasetCardinality op."""

import random

import pytest
import tensorflow as tf
from pipelines import assert_times_out, elements

import tensorflow_dataops as dataops

Dataset = tf.data.Dataset
INFINITE, UNKNOWN = tf.data.INFINITE_CARDINALITY, tf.data.UNKNOWN_CARDINALITY

STEPS = [
    lambda dataset, n: dataset.take(n),
    lambda dataset, n: dataset.skip(n),
    lambda dataset, n: dataset.repeat(n),
    lambda dataset, n: dataset.shard(n + 1, 0),
    lambda dataset, n: dataset.shuffle(n + 1),
    lambda dataset, n: dataset.prefetch(n),
    lambda dataset, n: dataset.batch(n + 1).unbatch(),
    lambda dataset, n: dataset.concatenate(Dataset.range(n)),
    lambda dataset, n: dataset.filter(lambda x: x != n),
    lambda dataset, n: dataset.map(lambda x: x + n, num_parallel_calls=2),
    lambda dataset, n: dataset.interleave(Dataset.range, 2, num_parallel_calls=2),
]


def evens():
    return Dataset.range(9).filter(lambda x: tf.equal(x % 2, 0))


@pytest.mark.parametrize("seed", range(20))
def test_declared_counts_match_stock_and_exact_ones_the_data(seed):
    rng = random.Random(seed)
    dataset = Dataset.range(rng.randint(0, 12))
    for step in rng.choices(STEPS, k=3):
        dataset = step(dataset, rng.randint(0, 4))
    handle = tf.data.experimental.to_variant(dataset)
    stock = tf.raw_ops.ExperimentalDatasetCardinality(input_dataset=handle)
    assert dataops.cardinality(dataset) == stock
    assert dataops.cardinality(dataset, exact=True) == len(elements(dataset))


@pytest.mark.parametrize("exact", [False, True])
def test_a_declared_count_is_not_checked(exact):
    assert dataops.cardinality(Dataset.range(5).repeat(), exact) == INFINITE
    assert dataops.cardinality(Dataset.range(0).repeat(), exact) == 0
    assert dataops.cardinality(Dataset.range(2**61).repeat(3), exact) == 3 * 2**61


@pytest.mark.parametrize("times", [2, 3, 4, 5])
def test_a_count_beyond_int64_is_unknown(times):
    dataset = Dataset.range(2**62).repeat(times)
    assert dataops.cardinality(dataset) == UNKNOWN
    assert dataops.cardinality(dataset.batch(2)) == UNKNOWN


def test_runs_in_a_function_and_in_a_session():
    def counts():
        return [dataops.cardinality(evens()), dataops.cardinality(evens(), exact=True)]

    assert tf.function(counts, autograph=False)() == [UNKNOWN, 5]
    with tf.Graph().as_default(), tf.compat.v1.Session() as session:
        assert [(count.shape, count.dtype) for count in counts()] == [([], tf.int64)] * 2
        assert session.run(counts()) == [UNKNOWN, 5]


def test_counting_needs_only_one_executor_thread():
    config = tf.compat.v1.ConfigProto(inter_op_parallelism_threads=1, use_per_session_threads=True)
    with tf.Graph().as_default(), tf.compat.v1.Session(config=config) as session:
        dataset = evens().map(lambda x: x + 1, num_parallel_calls=2).prefetch(1)
        assert session.run(dataops.cardinality(dataset, exact=True)) == 5


def test_counts_a_generator():
    dataset = Dataset.from_generator(lambda: range(4), output_signature=tf.TensorSpec([], tf.int64))
    assert dataops.cardinality(dataset, exact=True) == 4


def test_counting_passes_on_an_error(tmp_path):
    with pytest.raises(tf.errors.NotFoundError, match="missing"):
        dataops.cardinality(tf.data.TFRecordDataset(str(tmp_path / "missing")), exact=True)


def test_counting_can_be_cancelled():
    def count():
        return dataops.cardinality(Dataset.range(2**62).filter(lambda x: x > 0), exact=True)

    assert_times_out(count)


def test_refuses_what_is_not_a_dataset():
    with pytest.raises(TypeError, match="must be a dataset"):
        dataops.cardinality([1, 2])
    handle = tf.data.experimental.to_variant(Dataset.range(2))
    for wrong in (tf.constant(1), tf.stack([handle, handle]), tf.raw_ops.OptionalNone()):
        with pytest.raises(tf.errors.InvalidArgumentError):
            dataops.raw_ops.ExperimentalDatasetCardinality(input_dataset=wrong)


def nothing():
    return Dataset.range(5).filter(lambda _: False)


def stock_mix(selector, stop):
    return Dataset.choose_from_datasets([Dataset.range(2), Dataset.counter()], selector, stop)


@pytest.mark.parametrize(
    "make, count",
    [
        (lambda: nothing().repeat().take(5), 0),
        (lambda: nothing().repeat(), 0),
        (lambda: nothing().repeat().repeat().map(abs), 0),
        (lambda: Dataset.zip(nothing().repeat(), Dataset.range(4)), 0),
        (lambda: nothing().repeat().concatenate(Dataset.range(3)), 3),
        (lambda: dataops.sample_from_datasets([nothing().repeat(), Dataset.range(3)]), 3),
        (lambda: evens().repeat().take(7), 7),
        (lambda: evens().repeat().batch(2), INFINITE),
        (lambda: stock_mix(Dataset.range(2), False), 2),
        (lambda: stock_mix(Dataset.range(2).repeat(), True).take(9), 4),
        (lambda: stock_mix(Dataset.range(2).repeat(), False), INFINITE),
        (lambda: Dataset.sample_from_datasets([evens().repeat()] * 2), INFINITE),
        (lambda: Dataset.range(2**50).batch(2).map(abs), 2**49),
    ],
)
def test_exact_trusts_no_count_that_can_be_wrong(make, count):
    assert dataops.cardinality(make(), exact=True) == count


def test_exact_checks_an_asserted_count():
    asserted = evens().apply(tf.data.experimental.assert_cardinality(9))
    assert dataops.cardinality(asserted) == 9
    with pytest.raises(tf.errors.FailedPreconditionError):
        dataops.cardinality(asserted, exact=True)
