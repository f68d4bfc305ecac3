"""Keras training that resumes in mid-epoch after a crash."""

import os
from typing import Any

import keras
import tensorflow as tf

from dataops_records._internal import PathLike, integer, logger
from tensorflow_dataops._datasets.load import LoadedDataset
from tensorflow_dataops._keras.backup import Backup
from tensorflow_dataops._keras.processes import Processes
from tensorflow_dataops._keras.run import Run, restore_model
from tensorflow_dataops._keras.schedule import (
    Progress,
    Schedule,
    initial_progress,
    progress_in_new_data,
    steps_in,
)
from tensorflow_dataops._keras.workers import Workers

__all__ = ["fit"]


def _check_keras_3(model: Any) -> None:
    if not isinstance(model, keras.Model):
        raise TypeError(
            f"model must be a model of Keras 3, got {model!r}. dataops.keras.fit "
            "does not support tf_keras, which is tf.keras under TF_USE_LEGACY_KERAS=1. There, "
            "call model.fit, and resume with state_after and load(start=)."
        )


def _processes_of(model: keras.Model) -> Processes:
    strategy = getattr(model, "distribute_strategy", None)
    if isinstance(strategy, tf.distribute.ParameterServerStrategy):
        raise ValueError(
            "dataops.keras.fit cannot count steps under ParameterServerStrategy. Use "
            "MultiWorkerMirroredStrategy, or a loop of your own with state_after."
        )
    has_workers = isinstance(strategy, tf.distribute.MultiWorkerMirroredStrategy)
    return Workers(model) if has_workers else Processes()


def _callback_list(callbacks: Any) -> list[keras.callbacks.Callback]:
    if isinstance(callbacks, keras.callbacks.CallbackList):
        callbacks = callbacks.callbacks
    flat = keras.tree.flatten(callbacks or [])
    if any(isinstance(callback, keras.callbacks.BackupAndRestore) for callback in flat):
        raise ValueError("dataops.keras.fit takes the place of BackupAndRestore. Leave that out.")
    return flat


def _going_on(train: LoadedDataset, backup: Backup, progress: Progress) -> Progress:
    """Where the run goes on, given the `progress` of its backup."""
    if train.plan.skips_to_next_epoch(progress.state):
        progress = progress_in_new_data(train, progress)
    elif train.plan.is_of_other_data(progress.state):
        raise backup.of_other_data()
    try:
        position = train.starting_at(progress.state).plan.position
    except ValueError as error:
        raise backup.of_another_run(error) from error
    logger.warning(
        f"Going on from {backup.folder}: epoch {progress.epoch + 1}, position {position}"
    )
    return progress


def fit(
    model: keras.Model,
    train: LoadedDataset,
    *,
    backup_dir: PathLike,
    save_freq: int | str = "epoch",
    **fit_arguments: Any,
) -> keras.callbacks.History:
    """Trains as `model.fit(train, **fit_arguments)` does, and survives being killed.

    Called again after a crash, it goes on from the last backup with the very next batch, and ends
    with the weights and the history of an uninterrupted run. It then removes the backup.

    Args:
        model: A compiled model of Keras 3. `tf_keras` is not supported.
        train: What `load` returns, perhaps after `map`, `prefetch` and `with_options`. If it is
            endless, `steps_per_epoch` defaults to `train.steps_per_epoch`. Under
            MultiWorkerMirroredStrategy each worker reads only its own shard of it.
        backup_dir: A folder for this run alone, which all its processes share.
        save_freq: "epoch", or the number of steps between backups.
        **fit_arguments: As for `model.fit`. `initial_epoch` skips the batches of the earlier
            epochs, unless `train` has a `start` of its own.
    """
    _check_keras_3(model)
    if not isinstance(train, LoadedDataset):
        raise TypeError(
            "train must come from dataops.load, with only map, prefetch and with_options after it. "
            f"Got {train!r}"
        )
    if train.plan.batches == 0:
        raise ValueError("train has no batches")
    if isinstance(save_freq, str) and save_freq != "epoch":
        raise ValueError(f'save_freq must be "epoch" or a number of steps, got {save_freq!r}')
    if not os.fspath(backup_dir):
        raise ValueError("backup_dir is empty")
    processes = _processes_of(model)
    train = processes.own_part(train)
    save_every = None if save_freq == "epoch" else integer("save_freq", save_freq, 1)
    arguments = {"shuffle": False, **fit_arguments}
    callbacks = _callback_list(arguments.pop("callbacks", None))
    steps = arguments.pop("steps_per_epoch", None) or steps_in(train) or train.steps_per_epoch
    schedule = Schedule(
        train,
        integer("epochs", arguments.pop("epochs", 1)),
        integer("steps_per_epoch", steps, 1),
        model.steps_per_execution,
    )
    first = initial_progress(schedule, integer("initial_epoch", arguments.pop("initial_epoch", 0)))

    backup = Backup(os.fsdecode(backup_dir), processes)
    saved = backup.read()
    progress = Progress(**saved["place"]) if saved else first
    if not processes.all_agree(repr(progress) + train.state_after(0)):
        raise ValueError(
            "The processes found different backups or different data. They must share one "
            "backup_dir, and load the same files with the same seed."
        )
    verbose = arguments.get("verbose", "auto")
    with processes.training():
        if saved:
            progress = _going_on(train, backup, progress)
            # One step, which the backup undoes, builds any model with its optimizers and metrics.
            step = {key: arguments[key] for key in ("class_weight", "shuffle") if key in arguments}
            processes.fit(model, train, steps_per_epoch=1, verbose=0, **step)
            try:
                restore_model(model, backup, processes, saved)
            except ValueError as error:
                raise backup.of_another_run(error) from error
        options = {"save_every": save_every, "callbacks": callbacks, "verbose": verbose}
        history = Run(model, schedule, backup, processes, **options).fit(progress, saved, arguments)
    backup.remove()
    return history
