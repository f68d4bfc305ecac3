"""`dataops.keras.fit`, against an uninterrupted `model.fit`."""

import json
import signal
from pathlib import Path

import keras
import numpy as np
import pytest
import tensorflow as tf
from records import run_python, start_python
from training import new_model, outcome, pairs, write_data

import tensorflow_dataops as dataops
from tensorflow_dataops._keras import backup

pytestmark = [
    pytest.mark.usefixtures("scratch_folder", "no_seed_afterwards"),
    pytest.mark.filterwarnings("ignore:Your input ran out of data"),
]


class Crash(Exception):
    pass


class Watcher(keras.callbacks.Callback):
    """Notes what it is told, and crashes after a number of calls of the training function."""

    def __init__(self, crash_after=None):
        super().__init__()
        self.crash_after, self.events, self.calls = crash_after, [], 0

    def on_train_begin(self, logs=None):
        self.events.append("begin")

    def on_epoch_begin(self, epoch, logs=None):
        self.epoch = epoch

    def on_train_batch_end(self, batch, logs=None):
        self.events.append((self.epoch, batch))
        self.calls += 1
        if self.calls == self.crash_after:
            raise Crash

    def on_train_end(self, logs=None):
        self.events.append("end")


@pytest.fixture
def data(tmp_path):
    return write_data(tmp_path / "data")


def fit(model, train, **arguments):
    return dataops.keras.fit(model, train, **{"backup_dir": "backup", "verbose": 0, **arguments})


def crash(model, train, after, callbacks=(), **arguments):
    with pytest.raises(Crash):
        fit(model, train, callbacks=[*callbacks, Watcher(after)], **arguments)


def check_resuming(train, crashes, save_freq, model=None, callbacks=list, **arguments):
    """Returns the history, and the events of the plain run and of the last resumed one."""
    model = model or {"run_eagerly": True}  # Tracing would take most of the time.
    plain, resumed = Watcher(), Watcher()
    first = new_model(**model)
    history = first.fit(
        train, verbose=0, shuffle=False, callbacks=[*callbacks(), plain], **arguments
    )
    expected = outcome(first, history)
    doomed = new_model(**model)
    for after in crashes:
        crash(doomed, train, after, callbacks(), save_freq=save_freq, **arguments)
    last = new_model(seed=1, **model)
    history = fit(last, train, save_freq=save_freq, callbacks=[*callbacks(), resumed], **arguments)
    assert outcome(last, history) == expected
    assert not list(Path("backup").iterdir())
    return history, plain.events, resumed.events


def test_callbacks_see_one_run_from_the_step_after_the_backup(data):
    _, plain, resumed = check_resuming(pairs(data), [11], 3, epochs=3, steps_per_epoch=7)
    assert resumed[1] == (1, 2)
    assert resumed == ["begin", *plain[10:]]


@pytest.mark.parametrize(
    "data_epochs, crashes, save_freq, arguments",
    [
        (None, [9], "epoch", {"epochs": 3, "steps_per_epoch": 7}),
        (None, [3, 3, 2, 2], 1, {"epochs": 5, "steps_per_epoch": 4, "initial_epoch": 1}),
        (1, [10], 2, {"epochs": 3}),
        (2, [6], 1, {"epochs": 6, "steps_per_epoch": 4}),
    ],
    ids=["by epoch", "again and again", "replayed", "running out"],
)
def test_it_ends_as_model_fit_does(data, data_epochs, crashes, save_freq, arguments):
    train = pairs(data, epochs=data_epochs, start=16).prefetch(2)
    check_resuming(train, crashes, save_freq, **arguments)


@pytest.mark.parametrize("data_epochs, steps", [(None, 7), (1, None)])
def test_steps_in_groups_and_moving_averages(data, data_epochs, steps):
    model = {"steps_per_execution": 3, "use_ema": True}
    check_resuming(pairs(data, epochs=data_epochs), [5], 2, model, epochs=3, steps_per_epoch=steps)


def test_keras_own_callbacks_remember(data):
    def callbacks():
        never = {"monitor": "val_loss", "min_delta": 1e9}  # Only the first epoch is an improvement.
        return [
            keras.callbacks.LearningRateScheduler(lambda epoch, rate: rate * 0.9),
            keras.callbacks.ReduceLROnPlateau(patience=2, **never),
            keras.callbacks.EarlyStopping(patience=4, restore_best_weights=True, **never),
        ]

    validation = pairs(data, 25, epochs=1)
    arguments = {"epochs": 9, "steps_per_epoch": 3, "validation_data": validation}
    history, _, _ = check_resuming(pairs(data), [9], 1, callbacks=callbacks, **arguments)
    assert history.epoch == [0, 1, 2, 3, 4]


class Tally(keras.Model):
    """Counts how often it has been trained on each record."""

    def __init__(self):
        super().__init__()
        self.seen = self.add_weight(shape=[50], initializer="zeros", trainable=False)
        self.built = True
        self.compile(run_eagerly=True)

    def train_step(self, data):
        ids = tf.cast(data[1][:, 0], tf.int32)
        self.seen.assign_add(tf.reduce_sum(tf.one_hot(ids, 50), axis=0))
        return {"rows": tf.size(ids)}


@pytest.mark.parametrize("batch_size", [3, 20])
def test_another_batch_size_finishes_the_epoch(data, batch_size):
    crash(Tally(), pairs(data), 10, epochs=3, save_freq=1)
    model = Tally()
    history = fit(model, pairs(data, batch_size), epochs=3)
    assert model.seen.numpy().tolist() == [3] * 50
    assert history.epoch == [0, 1, 2]


class Recorder(Tally):
    """Notes the records of each step."""

    def train_step(self, data):
        self.note(data[1].numpy().ravel().tolist())
        return super().train_step(data)


def batches_of_fit(train, **arguments):
    model, batches = Recorder(), []
    model.note = batches.append
    fit(model, train, epochs=4, **arguments)
    return batches


@pytest.mark.parametrize(
    "data_epochs, steps, initial_epoch, skipped",
    [(None, None, 1, 7), (None, 3, 2, 6), (1, 4, 1, 4), (1, 4, 2, 7)],
)
def test_initial_epoch_skips_the_earlier_epochs(data, data_epochs, steps, initial_epoch, skipped):
    train = pairs(data, epochs=data_epochs)
    whole = batches_of_fit(train, steps_per_epoch=steps)
    arguments = {"steps_per_epoch": steps, "initial_epoch": initial_epoch}
    assert batches_of_fit(train, **arguments) == whole[skipped:]
    if data_epochs is None:
        started = train.starting_at(train.state_after(skipped))
        assert batches_of_fit(started, **arguments) == whole[skipped:]


@pytest.mark.parametrize("moment", range(4, 12))
def test_a_crash_at_each_point_of_a_save(data, monkeypatch, moment):
    calls = iter(range(99))

    def crashing(function):
        def call(*arguments, **options):
            if next(calls) == moment:
                raise Crash
            return function(*arguments, **options)

        return call

    with monkeypatch.context() as patch, pytest.raises(Crash):
        patch.setattr(backup, "_sync", crashing(backup._sync))
        patch.setattr(tf.io.gfile, "rename", crashing(tf.io.gfile.rename))
        fit(Tally(), pairs(data), save_freq=2)
    model, watcher = Tally(), Watcher()
    fit(model, pairs(data), callbacks=[watcher])
    assert model.seen.numpy().tolist() == [1] * 50
    assert watcher.events[1] == (0, (moment + 1) // 4 * 2)


@pytest.mark.parametrize("backend", ["tensorflow", "jax"])
def test_kill_9_during_a_save(data, backend):
    pytest.importorskip(backend)
    script = Path(__file__).with_name("training.py")
    environment = {"KERAS_BACKEND": backend, "JAX_PLATFORMS": "cpu"}
    doomed = start_python(script, data, "backup", "die", env=environment)
    errors = doomed.communicate()[1]
    assert doomed.returncode == -signal.SIGKILL, errors
    results = json.loads(run_python(script, data, "backup", "survive", env=environment))
    assert results["backend"] == backend
    assert results["resumed"] == results["plain"]


def test_a_backup_on_another_file_system(data):
    crash(Tally(), pairs(data), 5, save_freq=2, backup_dir="ram://backup")
    model = Tally()
    fit(model, pairs(data), backup_dir="ram://backup", callbacks=[watcher := Watcher()])
    assert model.seen.numpy().tolist() == [1] * 50
    assert watcher.events[1] == (0, 4)


@pytest.mark.filterwarnings("ignore:Skipping variable loading")
def test_the_backup_of_another_run_is_refused_and_kept(data):
    crash(Tally(), pairs(data), 3, save_freq=1)
    with pytest.raises(ValueError, match="backup in backup is of another run.*seed"):
        fit(Tally(), pairs(data, seed=2))
    with pytest.raises(ValueError, match="backup in backup is of another run"):
        fit(new_model(run_eagerly=True), pairs(data))
    progress = Path("backup/progress.npz")
    progress.write_bytes(progress.read_bytes()[:-9])
    with pytest.raises(ValueError, match="progress.npz is damaged"):
        fit(Tally(), pairs(data))


@pytest.mark.parametrize("data_epochs", [None, 1])
@pytest.mark.parametrize("save_freq", [2, "epoch"])
def test_grown_data_goes_on_from_the_weights(data, data_epochs, save_freq):
    def train(records, **options):
        return pairs(dataops.select(data, slice(records)), 5, epochs=data_epochs, **options)

    crash(Tally(), train(20), 11, epochs=4, save_freq=save_freq)
    with pytest.raises(ValueError, match='on_change="next_epoch"') as refusal:
        fit(Tally(), train(50), epochs=4)
    assert "Delete" not in str(refusal.value)
    model, watcher = Tally(), Watcher()
    history = fit(model, train(50, on_change="next_epoch"), epochs=4, callbacks=[watcher])
    later = [3] if save_freq == 2 else [2, 3]
    assert history.epoch == [0, 1, *later]
    assert watcher.events[1:-1] == [(epoch, step) for epoch in later for step in range(10)]
    seen = model.seen.numpy() - len(later)
    assert (seen[:20].sum(), seen[20:].tolist()) == (50 if save_freq == 2 else 40, [0] * 30)


def test_other_files_in_the_folder_stay(data):
    fit(Tally(), pairs(data), backup_dir=Path(data).parent)
    assert [path.name for path in Path(data).parent.iterdir()] == ["data"]


def test_a_backup_keeps_the_types_of_arrays():
    tree = {"a": [np.ones((2, 3), "bfloat16"), np.float32(2)], "b": None, "c": float("inf")}
    np.testing.assert_equal(again := backup._unpack(backup._pack(tree)), tree)
    assert [value.dtype.name for value in again["a"]] == ["bfloat16", "float32"]


@pytest.mark.parametrize(
    "arguments, message",
    [
        ({"save_freq": 0}, "save_freq must be at least 1"),
        ({"save_freq": "batch"}, 'save_freq must be "epoch" or'),
        ({"backup_dir": ""}, "backup_dir is empty"),
        ({"callbacks": [keras.callbacks.BackupAndRestore("b")]}, "place of BackupAndRestore"),
    ],
)
def test_bad_arguments(data, arguments, message):
    with pytest.raises(ValueError, match=message):
        fit(Tally(), pairs(data), **arguments)


def test_datasets_that_cannot_resume_are_refused(data):
    with pytest.raises(TypeError, match="must come from dataops.load"):
        fit(Tally(), pairs(data).shuffle(3))
    with pytest.raises(ValueError, match="among the replicas"):
        fit(Tally(), pairs(data, shard=tf.distribute.InputContext(num_replicas_in_sync=2)))
    with pytest.raises(ValueError, match="no batches"):
        fit(Tally(), pairs(data, epochs=0))


def test_only_a_model_of_keras_3_is_taken(data):
    with pytest.raises(TypeError, match="model of Keras 3.*does not support tf_keras"):
        fit(tf.Module(), pairs(data))
    assert not Path("backup").exists()


def test_a_star_import_leaves_the_name_keras_alone():
    assert "keras" not in dataops.__all__
