"""Keras training that resumes in mid-epoch after a crash."""

import os
from typing import Any

import keras
import tensorflow as tf

from dataops_records._internal import PathLike, integer, logger
from tensorflow_dataops._datasets.load import LoadedDataset
from tensorflow_dataops._keras import processes
from tensorflow_dataops._keras.backup import Backup
from tensorflow_dataops._keras.run import Run, restore_model
from tensorflow_dataops._keras.schedule import Progress, Schedule, initial_progress

__all__ = ["fit"]


def _check_keras_3(model: Any) -> None:
    if not isinstance(model, keras.Model):
        raise TypeError(
            f"model must be a model of Keras 3, got {model!r}. dataops.keras.fit "
            "does not support tf_keras, which is tf.keras under TF_USE_LEGACY_KERAS=1. There, "
            "call model.fit, and resume with state_after and load(start=)."
        )


def _check_one_batch_a_step(model: keras.Model, train: LoadedDataset) -> None:
    """Refuses whatever would rebatch the data, since steps could then not be counted."""
    several = (tf.distribute.MultiWorkerMirroredStrategy, tf.distribute.ParameterServerStrategy)
    if isinstance(strategy := getattr(model, "distribute_strategy", None), several):
        raise ValueError(
            f"dataops.keras.fit cannot count steps under {type(strategy).__name__}. Use "
            "keras.distribution, or a loop of your own with state_after."
        )
    distribution, plan = keras.distribution.distribution(), train.plan
    if plan.shard.replicas_each > 1:
        raise ValueError("Keras divides each batch among the replicas, so shard= must not do that")
    divides = distribution and distribution.auto_shard_dataset and processes.count() > 1
    is_even = train.is_padded or plan.drop_remainder or plan.num_records % plan.batch_size == 0
    if divides and (train.is_sharded or not is_even):
        raise ValueError(
            "With several processes, pass auto_shard_dataset=False to the distribution, and shard= "
            "and drop_remainder=True or pad_remainder=True to load."
        )


def _callback_list(callbacks: Any) -> list[keras.callbacks.Callback]:
    if isinstance(callbacks, keras.callbacks.CallbackList):
        callbacks = callbacks.callbacks
    flat = keras.tree.flatten(callbacks or [])
    if any(isinstance(callback, keras.callbacks.BackupAndRestore) for callback in flat):
        raise ValueError("dataops.keras.fit takes the place of BackupAndRestore. Leave that out.")
    return flat


def _resume(
    model: keras.Model,
    train: LoadedDataset,
    backup: Backup,
    saved: dict[str, Any],
    arguments: dict[str, Any],
) -> None:
    progress = Progress(**saved["place"])
    try:
        position = train.starting_at(progress.state).plan.position
    except ValueError as error:
        raise backup.of_another_run(error) from error
    logger.warning(
        f"Going on from {backup.folder}: epoch {progress.epoch + 1}, position {position}"
    )
    # One step, which the backup undoes, builds any model with all its optimizers and metrics.
    step = {name: arguments[name] for name in ("class_weight", "shuffle") if name in arguments}
    model.fit(train, steps_per_epoch=1, verbose=0, **step)
    try:
        restore_model(model, backup, saved)
    except ValueError as error:
        raise backup.of_another_run(error) from error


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
            endless, `steps_per_epoch` defaults to `train.steps_per_epoch`.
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
    _check_one_batch_a_step(model, train)
    save_every = None if save_freq == "epoch" else integer("save_freq", save_freq, 1)
    arguments = {"shuffle": False, **fit_arguments}
    callbacks = _callback_list(arguments.pop("callbacks", None))
    steps = arguments.pop("steps_per_epoch", None) or train.plan.batches or train.steps_per_epoch
    schedule = Schedule(
        train,
        integer("epochs", arguments.pop("epochs", 1)),
        integer("steps_per_epoch", steps, 1),
        model.steps_per_execution,
    )
    first = initial_progress(schedule, integer("initial_epoch", arguments.pop("initial_epoch", 0)))

    backup = Backup(os.fsdecode(backup_dir))
    saved = backup.read()
    progress = Progress(**saved["place"]) if saved else first
    if not processes.all_agree(repr(progress)):
        raise ValueError("The processes found different backups. They must share one backup_dir.")
    if saved:
        _resume(model, train, backup, saved, arguments)
    verbose = arguments.get("verbose", "auto")
    run = Run(model, schedule, backup, save_every=save_every, callbacks=callbacks, verbose=verbose)
    history = run.fit(progress, saved, arguments)
    backup.remove()
    return history
