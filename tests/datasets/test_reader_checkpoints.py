"""Iterator checkpoints of the readers."""

import random
import shutil

import pytest
import tensorflow as tf
from pipelines import (
    assert_resumes_everywhere,
    both_checkpoint_kinds,
    elements,
    outcomes,
    restore,
    save,
    tampered,
    with_checkpoints,
    without_prefetch,
)
from records import every_compression, every_shuffle, flip, numbered, offsets, write, write_shards
from tensorflow.python.data.experimental.ops.distribute import _AutoShardDataset

import tensorflow_dataops as dataops

Refused = tf.errors.FailedPreconditionError


def state_after(dataset, steps):
    iterator = iter(without_prefetch(dataset))
    for _ in range(steps):
        next(iterator)
    return save(iterator)


def resume(dataset, state):
    return restore(without_prefetch(dataset), state)


@both_checkpoint_kinds
@every_compression
def test_the_reader_resumes_everywhere(tmp_path, compression, symbolic):
    paths, _ = write_shards(tmp_path, [3, 0, 1, 4], compression)
    names = tf.data.Dataset.from_tensor_slices(paths)
    starts = tf.constant([17, 0, 17, 34], tf.int64)
    for make in (
        lambda: dataops.TFRecordDataset(names, num_parallel_reads=2),
        lambda: dataops.TFRecordDataset(paths).batch(3),
        lambda: dataops.TFRecordDataset(paths, index=True).skip(5),
        lambda: dataops.ops.TFRecordDatasetV2.create(paths, compression, 0, starts).as_dataset(),
    ):
        assert_resumes_everywhere(make, symbolic)


@both_checkpoint_kinds
@every_shuffle
def test_load_resumes_everywhere(tmp_path, shuffle, symbolic):
    paths, _ = write_shards(tmp_path, [7, 0, 6], "GZIP" if shuffle == "window" else "")

    def make():
        return dataops.load(paths, 3, shuffle=shuffle, epochs=2, window_bytes=100)

    assert_resumes_everywhere(make, symbolic)
    assert_resumes_everywhere(lambda: _AutoShardDataset(make(), 2, 1), symbolic)


@pytest.mark.parametrize("kind", ["single", "fused", "load"])
def test_resumes_around_damage(tmp_path, kind):
    (path,), records = write_shards(tmp_path, [9])
    for offset in (offsets(records)[2] + 12, offsets(records)[5]):
        flip(path, offset)
    single = dataops.TFRecordDataset(path)
    dataset = {"single": single, "fused": single.batch(4), "load": dataops.load(path, 7)}[kind]
    dataset = with_checkpoints(dataset, symbolic=False)
    expected = outcomes(dataset)
    assert expected.count(tf.errors.DataLossError) == 2
    iterator = iter(dataset)
    for position in range(len(expected)):
        assert outcomes(restore(dataset, save(iterator))) == expected[position:]
        outcomes(iterator, limit=1)


@pytest.mark.parametrize(
    "make", [dataops.TFRecordDataset, lambda paths: dataops.load(paths, 1)], ids=["reader", "load"]
)
def test_survives_a_copy_but_not_a_change(tmp_path, make):
    (path,), _ = write_shards(tmp_path, [5])
    dataset = make([path])
    state, rest = state_after(dataset, 2), elements(dataset)[2:]
    assert elements(resume(make([shutil.copy(path, tmp_path / "copy")]), state)) == rest
    for records in (numbered(5, first=5), numbered(1)):
        write(path, records)
        for onto in (dataset, make([path])):
            with pytest.raises(Refused, match="changed"):
                resume(onto, state)


def test_the_reader_resumes_in_a_file_that_has_grown(tmp_path):
    (path,), _ = write_shards(tmp_path, [3])
    state = state_after(dataops.TFRecordDataset(path), 2)
    write(path, numbered(5))
    assert elements(resume(dataops.TFRecordDataset(path), state)) == numbered(3, first=2)


def test_load_refuses_other_arguments(tmp_path):
    paths, _ = write_shards(tmp_path, [9])
    state = state_after(dataops.load(paths, 2, shuffle="global"), 1)
    for other in ({"seed": 1}, {"batch_size": 3}, {"shuffle": None}, {"start": 2}):
        with pytest.raises(Refused, match="other arguments"):
            resume(dataops.load(paths, **{"batch_size": 2, "shuffle": "global", **other}), state)


@every_shuffle
def test_the_state_of_load_is_small(tmp_path, shuffle):
    paths, _ = write_shards(tmp_path, [30] * 100, size=100)
    dataset = dataops.load(paths, 4, shuffle=shuffle, num_threads=32)
    sizes = []
    state = state_after(_AutoShardDataset(dataset, 2, 0), 5)
    tampered(state, "dataops_state", lambda own: sizes.append(len(own)) or own)
    assert 0 < sum(sizes) < 1000


@pytest.mark.parametrize("kind", ["reader", "load"])
def test_a_tampered_state_is_refused_or_harmless(tmp_path, kind):
    paths, records = write_shards(tmp_path, [3, 4, 2])
    reader = dataops.TFRecordDataset(paths, num_parallel_reads=2, index=True).batch(2)
    dataset = reader if kind == "reader" else dataops.load(paths, 2, shuffle="window")
    state, rng, refused = state_after(dataset, 1), random.Random(0), 0

    def change(own):
        at = rng.randrange(len(own) // 8) * 8
        number = rng.choice([0, 1, 2, 3, 2**40, 2**63, 2**64 - 1]).to_bytes(8, "little")
        return rng.choice([own, own, own[:at], *[own[:at] + number + own[at + 8 :]] * 3])

    for _ in range(150):
        try:
            resumed = outcomes(resume(dataset, tampered(state, "dataops_state", change)), 50)
        except tf.errors.OpError:
            refused += 1
        else:
            assert all(set(batch) <= set(records) for batch in resumed if isinstance(batch, list))
    assert refused > 20
