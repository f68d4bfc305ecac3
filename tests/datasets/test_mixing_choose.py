"""`choose_from_datasets` and the DirectedInterleaveDataset op."""

import random

import pytest
import tensorflow as tf
from pipelines import assert_runs_in_every_mode, assert_times_out, elements, outcomes

import tensorflow_dataops as dataops

Dataset = tf.data.Dataset
Invalid = tf.errors.InvalidArgumentError


def selector(*values):
    return Dataset.from_tensor_slices(tf.constant(values, tf.int64))


def two_inputs():
    return [Dataset.range(2), Dataset.range(10, 14)]


def raw_mix(choices, datasets):
    return dataops.ops.DirectedInterleaveDataset.create(
        choices, datasets, [tf.int64], [[]]
    ).as_dataset()


@pytest.mark.parametrize("seed", range(40))
def test_matches_stock_and_declares_no_wrong_length(seed):
    rng = random.Random(seed)
    count = rng.randint(1, 4)
    datasets = [Dataset.range(100 * i, 100 * i + rng.randint(0, 5)) for i in range(count)]
    if seed % 3 == 0:
        choices = selector(*rng.sample(range(count), count), rng.randrange(count)).repeat()
    else:
        choices = selector(*rng.choices(range(count), k=rng.randint(0, 20)))
        datasets = [dataset.repeat() if rng.random() < 0.4 else dataset for dataset in datasets]
    stop = rng.random() < 0.5
    ours = dataops.choose_from_datasets(datasets, choices, stop)
    expected = elements(Dataset.choose_from_datasets(datasets, choices, stop))
    assert elements(ours) == expected
    assert int(ours.cardinality()) in (len(expected), tf.data.UNKNOWN_CARDINALITY)


@pytest.mark.parametrize(
    ("stop", "expected"), [(False, [0, 10, 1, 11, 12, 13]), (True, [0, 10, 1, 11])]
)
def test_runs_in_every_mode(stop, expected):
    assert_runs_in_every_mode(
        lambda: dataops.choose_from_datasets(two_inputs(), selector(0, 1).repeat(), stop), expected
    )


def test_one_dataset_given_twice_is_read_twice():
    twice = [Dataset.range(2)] * 2
    assert elements(dataops.choose_from_datasets(twice, selector(0, 1, 1, 0))) == [0, 0, 1, 1]


@pytest.mark.parametrize(
    "values",
    [
        [tf.zeros([2, 3]), tf.zeros([2, 4])],
        [tf.zeros([2]), tf.zeros([2, 4])],
        [tf.ragged.constant([[1], []]), tf.ragged.constant([[1, 2], [3], []])],
        [tf.sparse.eye(2), tf.sparse.eye(3)],
        [{"a": (1, "x"), "b": [1.0]}, {"a": (2, "y"), "b": [1.0, 2.0]}],
    ],
    ids=["sizes", "ranks", "ragged", "sparse", "nested"],
)
def test_elements_and_their_spec_match_stock(values):
    arguments = [Dataset.from_tensors(value) for value in values], selector(1, 0)
    ours, stock = dataops.choose_from_datasets(*arguments), Dataset.choose_from_datasets(*arguments)
    assert ours.element_spec == stock.element_spec
    assert elements(ours) == elements(stock)


def test_errors_are_passed_on_and_iteration_continues():
    def without(bad):
        return lambda x: tf.cast(tf.debugging.check_numerics(0 / float(x != bad), ""), x.dtype) + x

    arguments = (
        [Dataset.range(3).map(without(1)), Dataset.range(10, 14)],
        selector(0, 2, 0, -1, 1, 7, 0).map(without(7)),
    )
    expected = [0, Invalid, Invalid, Invalid, 10, Invalid, 2]
    assert outcomes(dataops.choose_from_datasets(*arguments)) == expected
    assert outcomes(Dataset.choose_from_datasets(*arguments)) == expected


@pytest.mark.parametrize("value", [-1, 2, -(2**63)])
def test_a_selector_value_out_of_range_is_named_with_the_range(value):
    with pytest.raises(Invalid, match=rf"selector value {value} .* \[0, 2\)"):
        elements(dataops.choose_from_datasets(two_inputs(), selector(value)))


def test_a_selector_of_unknown_shape_needs_one_value_per_element():
    values = tf.ragged.constant([[1], [0, 1], [], [0]], tf.int64)
    unshaped = Dataset.range(4).map(
        lambda i: tf.raw_ops.PlaceholderWithDefault(input=values[i], shape=None)
    )
    assert outcomes(raw_mix(unshaped, two_inputs())) == [10, Invalid, Invalid, 0]


def test_an_endless_selector_stuck_on_an_exhausted_input_ends_in_an_error():
    choices = selector(*[0] * 1000).repeat()
    iterator = iter(dataops.choose_from_datasets(two_inputs(), choices, False))
    assert [int(next(iterator)) for _ in range(2)] == [0, 1]
    with pytest.raises(Invalid, match=r"stuck.* 1000000 times"):
        next(iterator)
    assert elements(iterator) == []


def test_a_finite_selector_may_pass_the_limit():
    choices = Dataset.from_tensor_slices(tf.one_hot(1_000_010, 1_000_011, dtype=tf.int64))
    assert elements(dataops.choose_from_datasets(two_inputs(), choices, False)) == [0, 1, 10]


def test_skipping_exhausted_inputs_can_be_cancelled():
    def stuck():
        choices = Dataset.from_tensors(tf.constant(0, tf.int64)).repeat(2**60)
        return dataops.choose_from_datasets(two_inputs(), choices, False).reduce(0, lambda n, _: n)

    assert_times_out(stuck)


@pytest.mark.parametrize(
    ("lengths", "picks", "stop", "expected"),
    [
        ([None, None], 4, False, 4),
        ([None, None], None, True, tf.data.INFINITE_CARDINALITY),
        ([None, 2], 0, False, 0),
        ([None, 2], 4, False, tf.data.UNKNOWN_CARDINALITY),
        ([None, 2], None, True, tf.data.UNKNOWN_CARDINALITY),
        ([0, 0], None, False, 0),
        ([3], None, True, 3),
        ([3], 2, False, 2),
    ],
)
def test_cardinality(lengths, picks, stop, expected):
    datasets = [Dataset.range(1).repeat(length) for length in lengths]
    mix = dataops.choose_from_datasets(datasets, selector(0).repeat(picks), stop)
    assert int(mix.cardinality()) == expected


@pytest.mark.parametrize(
    ("datasets", "choices", "error", "message"),
    [
        ([], selector(0), ValueError, "must not be empty"),
        (Dataset.range(2), selector(0), TypeError, "not one dataset"),
        ([Dataset.range(2), 3], selector(0), TypeError, r"datasets\[1\]"),
        ([Dataset.range(2), Dataset.from_tensors("a")], selector(0), TypeError, "dataset 1 has"),
        ([Dataset.range(2), Dataset.from_tensors((1, 2))], selector(0), TypeError, "dataset 1 has"),
        (two_inputs(), [0, 1], TypeError, "must be a dataset"),
        (two_inputs(), Dataset.from_tensors(0), TypeError, "int64 scalars"),
        (two_inputs(), selector(0).batch(1), TypeError, "int64 scalars"),
    ],
)
def test_wrong_arguments(datasets, choices, error, message):
    with pytest.raises(error, match=message):
        dataops.choose_from_datasets(datasets, choices)


@pytest.mark.parametrize(
    ("choices", "datasets", "message"),
    [
        (Dataset.from_tensors(0), two_inputs(), "int64 scalars"),
        (selector(0).batch(1), two_inputs(), "int64 scalars"),
        (Dataset.zip(selector(0), selector(0)), two_inputs(), "int64 scalars"),
        (selector(0), [Dataset.range(2), Dataset.from_tensors("a")], "same types"),
        (selector(0), [], "at least minimum 1"),
    ],
)
def test_the_kernel_refuses_wrong_inputs_at_creation(choices, datasets, message):
    with pytest.raises(Invalid, match=message):
        raw_mix(choices, datasets)
