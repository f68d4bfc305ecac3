"""`dataops.load` gives the rows that NumPy gets, wherever a dataset may run."""

import keras
import numpy as np
import pipelines
import pytest
import tensorflow as tf
from pipelines import elements, plain
from records import flip
from steps import sequences, write_steps, write_tokens

import dataops_records as records
import tensorflow_dataops as dataops

SHUFFLED = {"shuffle": True, "seed": 2, "window_bytes": 5000}


@pytest.fixture
def packed(tmp_path):
    return dataops.pack(write_tokens(tmp_path, np.arange(30) % 7, files=2)[0], "ids", 8, eos=99)


def only_ids(dataset):
    return dataset.map(lambda batch: batch["ids"])


@pytest.mark.parametrize("options", [{}, SHUFFLED, {"pad_remainder": True, "record_numbers": True}])
def test_both_packages_give_the_same(packed, options):
    dataset = dataops.load(packed, 4, **options)
    assert elements(dataset) == elements(records.load(packed, 4, **options))
    assert dataset.cardinality() == -(-dataops.count(packed) // 4)
    rows = 4 if "pad_remainder" in options else None
    assert dataset.element_spec["segment_ids"] == tf.TensorSpec([rows, 8], tf.int32)


def test_a_context_has_tensorflows_own_kinds(tmp_path):
    path = write_steps(tmp_path / "a", ids=sequences([2, 1]), a=sequences([1, 2]), b=[b"x", b"y"])
    context = {
        "a": tf.io.VarLenFeature(tf.int64),
        "b": tf.io.RaggedFeature(tf.string),
        "c": tf.io.FixedLenFeature([2], tf.float32, [1.0, 2.0]),
        "d": tf.io.FixedLenFeature([], tf.string, "none"),
    }
    (batch,) = dataops.load(dataops.sliding_windows(path, "ids", 1, context=context), 3)
    stored = list(records.RecordSource(path))
    expected = tf.io.parse_example([stored[0], stored[0], stored[1]], context)
    assert plain(batch) == plain(expected) | {"ids": [[1], [2], [3]], "step": [0, 1, 0]}


def test_rows_run_in_every_mode_and_in_a_saved_model(packed, tmp_path):
    def make():
        return only_ids(dataops.load(packed, 4, drop_remainder=True, **SHUFFLED))

    expected = [b["ids"].tolist() for b in records.load(packed, 4, drop_remainder=True, **SHUFFLED)]
    pipelines.assert_runs_in_every_mode(make, expected)
    module = tf.Module()
    module.run = tf.function(lambda: make().batch(100).get_single_element(), input_signature=[])
    tf.saved_model.save(module, str(tmp_path / "model"))
    assert plain(tf.saved_model.load(str(tmp_path / "model")).run()) == expected


@pipelines.both_checkpoint_kinds
def test_an_iterator_resumes_from_a_checkpoint(packed, symbolic):
    pipelines.assert_resumes_everywhere(lambda: dataops.load(packed, 6, **SHUFFLED), symbolic)


@pytest.mark.parametrize("options", [{}, SHUFFLED])
def test_workers_divide_the_rows(tmp_path, options):
    paths, _ = write_tokens(tmp_path, np.arange(1500) % 9, files=2)
    rows = dataops.sliding_windows(paths, "ids", 3)

    def make():
        return only_ids(dataops.load(rows, 64, **options))

    expected = sorted(elements(make()))
    shares = pipelines.auto_sharded(make, 3)
    assert all(shares)
    assert sorted(batch for share in shares for batch in share) == expected
    assert sorted(pipelines.through_service(make())) == expected


def test_a_strategy_gives_every_row(packed):
    strategy = tf.distribute.MirroredStrategy(["CPU:0"])
    dataset = dataops.load(packed, 4, pad_remainder=True, **SHUFFLED)
    step = tf.function(lambda batch: strategy.run(lambda own: own["ids"], [batch]))
    seen = [plain(step(batch)) for batch in strategy.experimental_distribute_dataset(dataset)]
    assert seen == elements(only_ids(dataset))


def test_a_map_gets_one_row(packed):
    def shifted(row):
        return row["ids"][:-1], row["ids"][1:]

    ours = elements(dataops.load(packed, 4, map=shifted))
    assert ours == elements(records.load(packed, 4, map=shifted))


def test_bad_records_raise_tensorflows_errors(tmp_path):
    (path,), _ = write_tokens(tmp_path, [3, 4])
    with pytest.raises(tf.errors.InvalidArgumentError, match="'labels' is required"):
        dataops.load(dataops.pack(path, "labels", 4), 1)
    with pytest.raises(tf.errors.DataLossError):
        dataops.load(dataops.pack(flip(path, 14), "ids", 4), 1)
    with pytest.raises(tf.errors.NotFoundError):
        dataops.pack(tmp_path / "missing", "ids", 4)


def test_keras_fit_resumes_on_rows(packed, tmp_path, no_seed_afterwards):
    train = dataops.load(packed, 4, epochs=None, drop_remainder=True, **SHUFFLED)
    train = train.map(lambda batch: (batch["position_ids"], batch["segment_ids"]))

    def fail(epoch, _):
        if epoch == 1:
            raise KeyError

    def weights(folder, *callbacks):
        keras.utils.set_random_seed(0)
        model = keras.Sequential([keras.Input([8]), keras.layers.Dense(8)])
        model.compile(keras.optimizers.SGD(1e-3), "mse", run_eagerly=True)
        options = {"epochs": 2, "steps_per_epoch": 2, "callbacks": callbacks, "verbose": 0}
        dataops.keras.fit(model, train, backup_dir=tmp_path / folder, **options)
        return model.get_weights()

    with pytest.raises(KeyError):
        weights("a", keras.callbacks.LambdaCallback(on_epoch_end=fail))
    np.testing.assert_equal(weights("a"), weights("b"))
