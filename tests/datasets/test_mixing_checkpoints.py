"""Saving and restoring the position of a mix."""

import pytest
import tensorflow as tf
from pipelines import (
    assert_resumes_everywhere,
    both_checkpoint_kinds,
    elements,
    restore,
    save,
    tampered,
    with_checkpoints,
)

import tensorflow_dataops as dataops

Dataset = tf.data.Dataset


def inputs():
    return [Dataset.range(2), Dataset.range(10, 13), Dataset.range(0)]


def choose(stop=False):
    return dataops.choose_from_datasets(inputs(), Dataset.range(3).repeat(), stop)


def sample(weights=(0.5, 0.3, 0.2), **arguments):
    return dataops.sample_from_datasets(inputs(), weights, seed=4, **arguments)


def reshuffled_epochs():
    shuffled = [dataset.shuffle(5, seed=1) for dataset in inputs()]
    return dataops.sample_from_datasets(shuffled, seed=4).repeat(2)


MIXES = {
    "choose": choose,
    "choose and stop": lambda: choose(stop=True),
    "sample": sample,
    "sample and stop": lambda: sample([0.4, 0.6, 0.0], stop_on_empty_dataset=True),
    "weights dataset": lambda: sample(Dataset.from_tensors([0.6, 0.2, 0.2]).repeat()),
    "rerandomized epochs": lambda: sample(rerandomize_each_iteration=True).repeat(2),
    "reshuffled epochs": reshuffled_epochs,
    "nested": lambda: dataops.sample_from_datasets([choose(stop=True), sample()], seed=1),
}


@both_checkpoint_kinds
@pytest.mark.parametrize("name", MIXES)
def test_resumes_at_every_position(name, symbolic):
    assert_resumes_everywhere(MIXES[name], symbolic)


@both_checkpoint_kinds
def test_an_unseeded_mix_resumes_its_own_order(symbolic):
    def make():
        mix = dataops.sample_from_datasets([Dataset.range(30), Dataset.range(100, 130)])
        return with_checkpoints(mix, symbolic)

    iterator = iter(make())
    next(iterator)
    resumed = restore(make(), save(iterator))
    assert elements(resumed) == elements(iterator)


def test_a_checkpoint_file_rewinds_a_finished_iterator(tmp_path):
    iterator = iter(sample())
    next(iterator)
    checkpoint = tf.train.Checkpoint(iterator=iterator)
    path = checkpoint.write(str(tmp_path / "mix"))
    rest = elements(iterator)
    checkpoint.read(path).assert_consumed()
    assert elements(iterator) == rest


def test_a_checkpoint_of_another_number_of_inputs_is_refused():
    state = save(iter(dataops.sample_from_datasets(inputs(), seed=1)))
    with pytest.raises(tf.errors.FailedPreconditionError, match="mix of 3 datasets.* has 2"):
        restore(dataops.sample_from_datasets(inputs()[:2], seed=1), state)


@pytest.mark.parametrize("make", [choose, sample])
def test_a_state_that_is_cut_or_of_another_kind_is_refused(make):
    state = save(iter(make()))
    changes = [lambda own, cut=cut: own[:-cut] for cut in (1, 3, 8, 12, 20, 30, 99)]
    changes += [lambda own: None, lambda own: 7, lambda own: [own, own]]
    for change in changes:
        with pytest.raises(tf.errors.FailedPreconditionError, match="no valid state"):
            restore(make(), tampered(state, "dataops_state", change))


@pytest.mark.parametrize("make", [choose, sample])
@pytest.mark.parametrize(
    "place", [0, 8, 19, 24, 31, 33], ids=["version", "ended", "picks", "count", "huge", "exhausted"]
)
def test_a_state_with_an_impossible_field_is_refused(make, place):
    def spoil(own):
        return own[:place] + b"\x80" + own[place + 1 :]

    with pytest.raises(tf.errors.FailedPreconditionError, match="checkpoint"):
        restore(make(), tampered(save(iter(make())), "dataops_state", spoil))
