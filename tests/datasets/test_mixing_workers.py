"""Mixes that are divided among workers, by auto-sharding or by tf.data service."""

import pytest
import tensorflow as tf
from pipelines import Policy, auto_sharded, elements, through_service

import tensorflow_dataops as dataops

Dataset = tf.data.Dataset
EVERYTHING = [*range(20), *range(100, 110)]


def inputs():
    return [Dataset.range(20), Dataset.range(100, 110)]


def choose(datasets):
    return dataops.choose_from_datasets(datasets, Dataset.range(2).repeat(), False)


def sample(datasets):
    return dataops.sample_from_datasets(datasets)


def seeded_sample(datasets):
    return dataops.sample_from_datasets(datasets, seed=1)


def sample_by_dataset(datasets):
    return dataops.sample_from_datasets(datasets, Dataset.from_tensors([0.5, 0.5]).repeat())


every_mixer = pytest.mark.parametrize("mix", [choose, sample, seeded_sample, sample_by_dataset])


def together(shares):
    return sorted(element for share in shares for element in share)


def with_policy(dataset, policy):
    options = tf.data.Options()
    options.experimental_distribute.auto_shard_policy = policy
    return dataset.with_options(options)


@every_mixer
@pytest.mark.parametrize("policy", [Policy.AUTO, Policy.DATA], ids=["AUTO", "DATA"])
def test_sharding_by_element_delivers_each_element_once(mix, policy):
    def make():
        return mix([dataset.shuffle(10, seed=1) for dataset in inputs()])

    assert together(auto_sharded(make, 3, policy)) == EVERYTHING


def test_an_unseeded_mix_is_divided_correctly_behind_other_steps():
    def make():
        return sample(inputs()).map(lambda x: x).batch(4).prefetch(1)

    assert together(together(auto_sharded(make, 2))) == EVERYTHING


@every_mixer
@pytest.mark.parametrize("policy", [Policy.AUTO, Policy.FILE], ids=["AUTO", "FILE"])
def test_a_mix_of_file_names_is_sharded_by_file(mix, policy, tmp_path):
    paths = [str(tmp_path / str(number)) for number in range(6)]
    for path in paths:
        with tf.io.TFRecordWriter(path) as writer:
            writer.write(path)

    def make():
        names = mix([Dataset.from_tensor_slices(part) for part in (paths[:2], paths[2:])])
        return tf.data.TFRecordDataset(names)

    assert together(auto_sharded(make, 2, policy)) == [path.encode() for path in paths]


@every_mixer
def test_sharding_a_mix_of_unseeded_shuffles_is_refused(mix):
    def make():
        return mix([dataset.shuffle(10).map(lambda x: x) for dataset in inputs()])

    assert sorted(elements(make())) == EVERYTHING
    assert together(auto_sharded(make, 1)) == EVERYTHING
    with pytest.raises(tf.errors.FailedPreconditionError, match="without a seed"):
        auto_sharded(make, 2)


def test_sharding_a_mix_with_an_unseeded_selector_is_refused():
    def make():
        return dataops.choose_from_datasets(inputs(), Dataset.random().map(lambda x: x % 2), False)

    with pytest.raises(tf.errors.FailedPreconditionError, match="without a seed"):
        auto_sharded(make, 2)


def test_an_endless_mix_of_unseeded_shuffles_may_be_sharded():
    def make():
        return sample([dataset.shuffle(10).repeat() for dataset in inputs()]).take(6)

    assert [len(share) for share in auto_sharded(make, 2)] == [3, 3]


@every_mixer
def test_sharded_beside_unsharded_inputs_are_refused(mix):
    sharded, other = inputs()
    sharded.is_sharded = True
    with pytest.raises(ValueError, match="dataset 1 of the mix .* dataset 0 is not sharded"):
        mix([other, sharded.map(lambda x: x)])
    for accepted in (sharded, other.shard(2, 0), with_policy(other, Policy.OFF)):
        mix([sharded, accepted])


@every_mixer
def test_the_service_delivers_each_element_once_under_dynamic_sharding(mix):
    assert sorted(through_service(mix(inputs()))) == EVERYTHING


def test_the_service_divides_inputs_that_have_several_sources():
    def make(mix):
        pairs = Dataset.zip(Dataset.range(200, 205), Dataset.range(5)).map(lambda x, _: x)
        return mix([sample(inputs()), pairs])

    assert sorted(through_service(make(choose), workers=1)) == [*EVERYTHING, *range(200, 205)]


@pytest.mark.parametrize("mix", [choose, sample])
def test_the_service_runs_the_whole_mix_on_each_worker_without_sharding(mix):
    assert sorted(through_service(mix(inputs()), sharding="OFF")) == sorted(EVERYTHING * 2)
