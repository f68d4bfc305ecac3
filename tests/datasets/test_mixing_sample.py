"""`sample_from_datasets`."""

import math

import numpy as np
import pytest
import tensorflow as tf
from pipelines import assert_runs_in_every_mode, assert_times_out, elements, outcomes

import tensorflow_dataops as dataops

Dataset = tf.data.Dataset
Invalid = tf.errors.InvalidArgumentError
ORDER_OF_SEED_7 = [0, 1, 100, 2, 101, 102, 103, 3]


def inputs(*lengths):
    """Input i counts up from 100 * i."""
    return [Dataset.range(100 * i, 100 * i + length) for i, length in enumerate(lengths)]


def labels(*lengths):
    """Input i repeats i, for ever if its length is None."""
    return [Dataset.range(i, i + 1).repeat(length) for i, length in enumerate(lengths)]


def first(dataset, count):
    return next(iter(dataset.batch(count))).numpy()


def assert_same_distribution(ours, stock):
    """Two samples of equal size differ by less than five standard deviations in every value."""
    for value in np.union1d(ours, stock):
        counts = np.sum(ours == value), np.sum(stock == value)
        assert abs(counts[0] - counts[1]) < 5 * math.sqrt(sum(counts)), (value, counts)


@pytest.mark.parametrize(
    "weights",
    [
        None,
        [0.7, 0.2, 0.1],
        np.array([5.0, 0.0, 15.0]),
        tf.constant([1e300, 3e300, 0], tf.float64),
        Dataset.from_tensor_slices([[1.0, 0.0, 1.0], [0.1, 0.9, 0.0]]).repeat(),
    ],
    ids=["uniform", "list", "array", "tensor", "dataset"],
)
def test_neighbouring_draws_are_distributed_as_in_stock(weights):
    ours, stock = (
        first(sample(labels(None, None, None), weights, seed=1), 8000).reshape(-1, 2) @ [3, 1]
        for sample in (dataops.sample_from_datasets, Dataset.sample_from_datasets)
    )
    assert_same_distribution(ours, stock)


def test_the_others_keep_their_proportions_when_an_input_runs_out():
    ours, stock = (
        first(sample(labels(None, 5, None), [0.1, 0.5, 0.4], seed=2), 4000)
        for sample in (dataops.sample_from_datasets, Dataset.sample_from_datasets)
    )
    assert_same_distribution(ours, stock)


@pytest.mark.parametrize("seed", range(15))
def test_every_element_arrives_once_and_in_order(seed):
    rng = np.random.default_rng(seed)
    lengths = rng.integers(0, 8, rng.integers(2, 6))
    mix = dataops.sample_from_datasets(inputs(*lengths), rng.random(len(lengths)) ** 8, seed)
    by_input = sorted(elements(mix), key=lambda value: value // 100)
    assert by_input == [100 * i + j for i, length in enumerate(lengths) for j in range(length)]
    assert len(mix) == lengths.sum()


@pytest.mark.parametrize("seed", range(5))
def test_stopping_ends_at_the_first_draw_of_an_exhausted_input(seed):
    draws = first(dataops.sample_from_datasets(labels(None, None), seed=seed), 100)
    mix = dataops.sample_from_datasets(labels(None, 3), seed=seed, stop_on_empty_dataset=True)
    assert elements(mix) == list(draws[: np.flatnonzero(draws)[3]])
    assert mix.cardinality() == tf.data.UNKNOWN_CARDINALITY


def test_a_seed_gives_one_order_in_every_mode_and_release():
    expected = ORDER_OF_SEED_7
    assert_runs_in_every_mode(lambda: dataops.sample_from_datasets(inputs(4, 4), seed=7), expected)


@pytest.mark.parametrize("seed", [None, 3])
@pytest.mark.parametrize("rerandomize", [None, False, True])
def test_passes_repeat_their_order_when_stock_does(seed, rerandomize):
    def repeats(sample):
        mix = sample(labels(40, 40), seed=seed, rerandomize_each_iteration=rerandomize)
        epochs = first(mix.repeat(2), 160).reshape(2, -1).tolist()
        return epochs[0] == epochs[1], first(mix, 80).tolist() == first(mix, 80).tolist()

    assert repeats(dataops.sample_from_datasets) == repeats(Dataset.sample_from_datasets)


@pytest.mark.parametrize(
    ("weights", "expected"),
    [
        ([1, 1e-9], [0, 1, 100, 101]),
        ([1e-320, 1e308], [100, 101, 0, 1]),
        (tf.constant(np.array([1e-42, 1], np.float32)), [100, 101, 0, 1]),
        (tf.constant([1.0, 0.0]), [0, 1]),
        ([tf.constant(0.0), 1.0], [100, 101]),
        (tf.Variable([0.0, 1.0]), [100, 101]),
        ([0.0, 1.0], [100, 101]),
        ([0.0, 0.0], []),
    ],
    ids=["tiny", "extreme", "subnormal", "tensor", "list of tensors", "variable", "lone", "none"],
)
def test_tiny_and_zero_weights_finish(weights, expected):
    mix = dataops.sample_from_datasets(inputs(2, 2), weights, seed=1)
    assert elements(mix) == expected
    assert len(mix) == len(expected)


def test_weights_and_seed_may_be_arguments_of_a_function():
    @tf.function(input_signature=[tf.TensorSpec([None]), tf.TensorSpec([], tf.int64)])
    def drawn(weights, seed):
        mix = dataops.sample_from_datasets(inputs(4, 4), weights, seed)
        return mix.batch(8).get_single_element()

    assert drawn([0.0, 1.0], 1).numpy().tolist() == [100, 101, 102, 103]
    assert drawn([1.0, 1.0], 7).numpy().tolist() == ORDER_OF_SEED_7
    with pytest.raises(Invalid, match=r"shape \[2\]"):
        drawn([1.0], 1)


def test_a_dataset_of_weights_gives_one_vector_per_draw_and_ends_the_mix():
    weights = Dataset.from_tensor_slices(tf.one_hot([1, 0, 0, 1, 0, 1], 2))
    for sample in (dataops.sample_from_datasets, Dataset.sample_from_datasets):
        assert elements(sample(inputs(2, 9), weights)) == [100, 0, 1, 101, 102]


def test_a_bad_vector_in_a_dataset_of_weights_costs_one_draw():
    weights = Dataset.from_tensor_slices([[1, 0], [0, 0], [-1, 1], [math.nan, 1], [0, 1]])
    mix = dataops.sample_from_datasets(inputs(2, 2), weights)
    assert outcomes(mix) == [0, Invalid, Invalid, Invalid, 100]


def test_endless_weights_stuck_on_an_exhausted_input_end_in_an_error():
    weights = Dataset.from_tensor_slices([[1.0, 0.0]] * 1000).repeat()
    mix = dataops.sample_from_datasets(inputs(1, 1), weights)
    assert outcomes(mix) == [0, Invalid]


def test_skipping_weights_can_be_cancelled():
    def stuck():
        weights = Dataset.from_tensors([1.0, 0.0]).repeat(2**60)
        return dataops.sample_from_datasets(inputs(1, 1), weights).reduce(0, lambda n, _: n)

    assert_times_out(stuck)


@pytest.mark.parametrize(
    ("datasets", "weights", "expected"),
    [
        (labels(2, None), None, tf.data.INFINITE_CARDINALITY),
        (labels(2, None), tf.constant([1.0, 0.0]), 2),
        (labels(2**62, 2**62), None, tf.data.UNKNOWN_CARDINALITY),
        ([*labels(2), Dataset.range(2).filter(lambda _: True)], None, tf.data.UNKNOWN_CARDINALITY),
        (labels(None, None), Dataset.from_tensors([1.0, 1.0]).repeat(5), 5),
    ],
)
def test_cardinality(datasets, weights, expected):
    assert int(dataops.sample_from_datasets(datasets, weights).cardinality()) == expected


@pytest.mark.parametrize(
    ("weights", "error", "message"),
    [
        ([1.0], ValueError, "one for each dataset"),
        (tf.ones([3]), ValueError, "one for each dataset"),
        ([1, 2], TypeError, "floats"),
        (["a", "b"], TypeError, "floats"),
        (tf.constant([1, 2]), TypeError, "float32 or float64"),
        (Dataset.from_tensors([1.0, 1.0, 1.0]), TypeError, "length 2"),
        ([1.0, -1.0], ValueError, "not negative"),
        ([1.0, math.nan], ValueError, "finite"),
        ([1.0, math.inf], ValueError, "finite"),
        (tf.constant([1.0, -1.0]), Invalid, r"weights\[1\] is -1"),
        (tf.constant([math.nan, 1.0]), Invalid, r"weights\[0\] is nan"),
        (tf.zeros([2]), Invalid, "weights are all zero"),
    ],
)
def test_wrong_weights(weights, error, message):
    with pytest.raises(error, match=message):
        dataops.sample_from_datasets(inputs(1, 1), weights)
