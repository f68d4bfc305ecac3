"""`load(record_numbers=True)`."""

import pickle

import pytest
import tensorflow as tf
from numbered_examples import ID, add_file, column, example
from pipelines import assert_resumes_everywhere, assert_runs_in_every_mode, through_service
from records import every_shuffle, flip, offsets, write

import dataops_records as records
import tensorflow_dataops as dataops

both_packages = pytest.mark.parametrize("load", [records.load, dataops.load], ids=["numpy", "tf"])


@every_shuffle
@both_packages
def test_numbers_and_epochs_hold_across_shards_and_a_resume(tmp_path, load, shuffle):
    add_file(tmp_path, "a", range(70))
    add_file(tmp_path, "b", range(70, 100))
    options = {"features": ID, "record_numbers": True, "shuffle": shuffle, "window_bytes": 2000}
    seen = []
    for index in range(2):
        whole = load(tmp_path, 8, epochs=2, shard=(index, 2), **options)
        rest = load(tmp_path, 8, epochs=2, shard=(index, 2), start=whole.state_after(3), **options)
        batches = list(whole)[:3] + list(rest)
        assert column(batches, "record_number") == column(batches)
        seen += zip(column(batches, "epoch"), column(batches), strict=True)
    assert sorted(seen) == [(epoch, number) for epoch in range(2) for number in range(100)]


@pytest.mark.parametrize("pads", [False, True])
@both_packages
def test_skipped_records_keep_their_numbers(tmp_path, load, pads):
    payloads = [b"" if number == 4 else example(number) for number in range(10)]
    path = flip(write(tmp_path / "a", payloads), offsets(payloads)[6] + 20)
    options = {"on_corruption": "skip", "on_mismatch": "skip", "pad_remainder": pads}
    features = {**ID, "again": records.ArrayFeature([], "int32", encoding="list", key="id")}
    source = records.select(path, "[1:]")
    batches = list(load(source, 4, features=features, record_numbers=True, **options))
    expected = [0, 1, 2, 0, 4, 0, 6, 7, 8, 0, 0, 0] if pads else [0, 1, 2, 4, 6, 7, 8]
    assert column(batches, "record_number") == expected
    assert [n - 1 for n in column(batches, "again") if n] == [0, 1, 2, 4, 6, 7, 8]


@both_packages
def test_a_map_sees_them_also_in_a_context(tmp_path, load):
    path = add_file(tmp_path, "a", range(5))
    options = {"features": ID, "record_numbers": True, "epochs": 2}
    mapped = load(path, 2, map=lambda x: {"id": 10 * x["epoch"] + x["record_number"]}, **options)
    assert column(mapped) == [0, 1, 2, 3, 4, 10, 11, 12, 13, 14]
    contexts = [context for context, _, _ in load(path, 2, sequence_features={}, **options)]
    assert column(contexts, "record_number") == [0, 1, 2, 3, 4] * 2


def test_they_survive_graphs_checkpoints_the_service_and_pickles(tmp_path):
    source = dataops.select(add_file(tmp_path, "a", range(9)), "[3:]")
    options = {"features": ID, "record_numbers": True}

    def numbers():
        return dataops.load(source, 3, **options).map(lambda batch: batch["record_number"])

    assert_runs_in_every_mode(numbers, [[0, 1, 2], [3, 4, 5]])
    assert_resumes_everywhere(numbers, symbolic=False)
    assert sorted(through_service(numbers())) == [[0, 1, 2], [3, 4, 5]]
    spec = dataops.load(source, 3, drop_remainder=True, **options).element_spec
    assert spec["epoch"] == spec["record_number"] == tf.TensorSpec([3], tf.int64)
    pickled = pickle.loads(pickle.dumps(records.load(source, 4, **options)))
    assert column(pickled, "record_number") == list(range(6))


@both_packages
def test_refusals(tmp_path, load):
    path = add_file(tmp_path, "a", range(5))
    with pytest.raises(ValueError, match="mix"):
        load(records.mix([path, path], [1, 1]), 2, features=ID, record_numbers=True)
    with pytest.raises(ValueError, match="'epoch'.*key="):
        load(path, 2, features={"epoch": ID["id"]}, record_numbers=True)
    with pytest.raises(ValueError, match="at least one feature"):
        load(path, 2, record_numbers=True)
