"""The training loop of `keras.fit`: it saves backups, and shows callbacks one continuous run."""

from collections.abc import Iterator
from dataclasses import asdict
from typing import Any

import keras

from tensorflow_dataops._keras.backup import Backup
from tensorflow_dataops._keras.processes import Processes
from tensorflow_dataops._keras.schedule import FitCall, Progress, Schedule

# What Keras' own callbacks carry from one epoch to the next.
_CALLBACK_STATE = {
    "EarlyStopping": ("wait", "best", "best_epoch", "best_weights"),
    "History": ("epoch", "history"),
    "ModelCheckpoint": ("best",),
    "ReduceLROnPlateau": ("wait", "best", "cooldown_counter"),
    "SwapEMAWeights": ("_ema_weights_in_model",),
}


def _other_variables(model: keras.Model) -> list[keras.Variable]:
    """What `save_weights` leaves out: the seeds of dropout and the like, and running metrics."""
    weights = set(map(id, model.weights))
    return [each for each in model.variables if id(each) not in weights] + model.metrics_variables


def restore_model(
    model: keras.Model, backup: Backup, processes: Processes, saved: dict[str, Any]
) -> None:
    backup.load_weights(model)
    variables = _other_variables(model)
    if [each.shape for each in variables] != [value.shape for value in saved["variables"]]:
        raise ValueError("The model has other metrics or other random layers")
    for variable, value in zip(variables, saved["variables"], strict=True):
        variable.assign(value)
    processes.restore_replicas(saved.get("replicas", {}))  # Earlier releases did not store them.


class Run(keras.callbacks.CallbackList):
    """Forwards the events of `model.fit` to the callbacks, and saves after they have all run."""

    def __init__(
        self,
        model: keras.Model,
        schedule: Schedule,
        backup: Backup,
        processes: Processes,
        *,
        save_every: int | None,
        callbacks: list[keras.callbacks.Callback],
        verbose: int | str,
    ) -> None:
        params = {"verbose": verbose, "epochs": schedule.epochs, "steps": schedule.steps_per_epoch}
        super().__init__(
            callbacks, add_history=True, add_progbar=verbose != 0, model=model, **params
        )
        self._schedule, self._backup, self._save_every = schedule, backup, save_every
        self._processes, self._has_begun = processes, False
        self._unsaved_steps = 0

    def fit(
        self, progress: Progress, saved: dict[str, Any] | None, arguments: dict[str, Any]
    ) -> keras.callbacks.History:
        """Trains from `progress` to the end. `saved` is the backup that the model now holds."""
        self._progress, self._saved = progress, saved
        while True:
            self._call = call = FitCall(self._schedule, self._progress)
            history = self._processes.fit(
                self.model,
                call.data,
                initial_epoch=call.first_epoch,
                epochs=call.end_epoch,
                steps_per_epoch=call.steps,
                callbacks=self,
                **arguments,
            )
            if self._is_last_call() or self.model.stop_training:
                return history
            # `model.fit` ends by replacing the weights with the optimizer's moving averages.
            self.model.set_weights(self._weights_at_end)
            del self._weights_at_end

    def on_train_begin(self, logs: Any = None) -> None:
        if not self._has_begun:
            self._has_begun = True
            super().on_train_begin(logs)
            self._restore_callbacks()

    def on_epoch_begin(self, epoch: int, logs: Any = None) -> None:
        self._epoch = epoch
        super().on_epoch_begin(epoch, logs)
        if self._saved and self._progress.epoch == epoch and self._progress.epoch_end is not None:
            # This epoch had begun before: its metrics go on, and its learning rate is already set.
            restore_model(self.model, self._backup, self._processes, self._saved)
            self._restore_callbacks()
        self._saved = None

    def on_train_batch_begin(self, batch: int, logs: Any = None) -> None:
        super().on_train_batch_begin(self._call.skipped + batch, logs)

    def on_train_batch_end(self, batch: int, logs: Any = None) -> None:
        super().on_train_batch_end(self._call.skipped + batch, logs)
        self._unsaved_steps += self._schedule.steps_per_execution
        is_due = self._save_every is not None and self._unsaved_steps >= self._save_every
        # After an epoch's last step, the save waits for validation and the callbacks.
        if is_due and (progress := self._call.progress_within(self._epoch, batch + 1)):
            self._save(progress)

    def on_epoch_end(self, epoch: int, logs: Any = None) -> None:
        super().on_epoch_end(epoch, logs)
        self._progress = self._call.progress_after(epoch)
        if self._save_every is None or self._unsaved_steps >= self._save_every:
            self._save(self._progress)
        if epoch + 1 == self._call.end_epoch and not self._is_last_call():
            self._weights_at_end = self.model.get_weights()

    def on_train_end(self, logs: Any = None) -> None:
        if self._is_last_call() or self.model.stop_training:
            super().on_train_end(logs)

    def _is_last_call(self) -> bool:
        return self._call.end_epoch == self._schedule.epochs

    def _stateful_callbacks(
        self,
    ) -> Iterator[tuple[str, keras.callbacks.Callback, tuple[str, ...]]]:
        """Each with its key in a backup, such as "History 0", and the attributes to save."""
        for kind, names in _CALLBACK_STATE.items():
            own = [
                each for each in self.callbacks if isinstance(each, getattr(keras.callbacks, kind))
            ]
            for number, callback in enumerate(own):
                yield f"{kind} {number}", callback, names

    def _restore_callbacks(self) -> None:
        if self._saved:
            for key, callback, _ in self._stateful_callbacks():
                vars(callback).update(self._saved["callbacks"].get(key, {}))

    def _save(self, progress: Progress) -> None:
        self._unsaved_steps = 0
        # A stop is not saved: a run that goes on from the last backup will come to it again.
        if self.model.stop_training:
            return
        saved = {
            "place": asdict(progress),
            "variables": [variable.numpy() for variable in _other_variables(self.model)],
            "replicas": self._processes.replica_values(),
            "callbacks": {
                key: {name: getattr(callback, name) for name in names}
                for key, callback, names in self._stateful_callbacks()
            },
        }
        self._backup.write(self.model, saved)
