"""Works out which batches each epoch of `keras.fit` takes, and how to resume from any of them.

`model.fit` can only begin at the start of an epoch, and it restarts a finite dataset from wherever
that starts. So a resumed run calls it up to three times. With a dataset of 10 batches, 4 steps an
epoch and a backup after 2 steps, the calls train on:

1. batches 2 and 3, the rest of the epoch;
2. batches 4 to 9, the rest of the dataset, in two epochs;
3. the whole dataset, for all later epochs.
"""

import bisect
from dataclasses import dataclass

from tensorflow_dataops._datasets.load import LoadedDataset


@dataclass(frozen=True)
class Progress:
    """How far a run has come. Backups store the names of these fields."""

    epoch: int
    state: str  # The `start` of the next batch.
    epoch_end: int | None = None  # In mid-epoch, the position at which this epoch is over.


@dataclass(frozen=True)
class Schedule:
    """The data and the length of a whole run."""

    train: LoadedDataset
    epochs: int
    steps_per_epoch: int
    steps_per_execution: int


def _ceil_div(dividend: int, divisor: int) -> int:
    return -(-dividend // divisor)


def steps_in(data: LoadedDataset) -> int | None:
    """None if it is endless. A step gives one batch to each replica that `data` feeds."""
    return data.plan.batches and data.plan.batches // data.plan.shard.replicas_each


def _steps_until(data: LoadedDataset, position: int) -> int:
    """Found from positions, since the batch size or the number of shards may have changed."""
    most = max(position - data.plan.position, 0)
    if (steps := steps_in(data)) is not None:
        most = min(most, steps)
    return bisect.bisect_left(range(most), position, key=data.position_after)


class FitCall:
    """The epochs from `progress` on that one call of `model.fit` can run.

    Attributes:
        data, first_epoch, end_epoch, steps: The arguments of that call.
        skipped: The steps of the first epoch that came before.
    """

    def __init__(self, schedule: Schedule, progress: Progress) -> None:
        self._train = train = schedule.train
        data = train.starting_at(progress.state)
        left = 0 if progress.epoch_end is None else _steps_until(data, progress.epoch_end)
        # With another batch size, `drop_remainder` may leave nothing of an epoch or of the data.
        self.first_epoch = progress.epoch + (progress.epoch_end is not None and not left)
        self.data = train if data.plan.batches == 0 else data
        self._steps_in_data = steps_in(self.data)
        self.steps = left or schedule.steps_per_epoch
        self.skipped = max(schedule.steps_per_epoch - self.steps, 0)
        # Keras runs `steps_per_execution` steps at a time, even beyond the end of an epoch.
        self._stride = (
            _ceil_div(self.steps, schedule.steps_per_execution) * schedule.steps_per_execution
        )
        self.end_epoch = schedule.epochs
        if left:
            self.end_epoch = min(self.end_epoch, self.first_epoch + 1)
        elif self._steps_in_data and self.data.plan.position != train.plan.position:
            in_data = _ceil_div(self._steps_in_data, self._stride)
            self.end_epoch = min(self.end_epoch, self.first_epoch + in_data)

    def _steps_of(self, epoch: int) -> range:
        """The numbers of the batches of `data` that `epoch` takes."""
        number, batches = epoch - self.first_epoch, self._steps_in_data
        if batches is None:
            return range(number * self._stride, (number + 1) * self._stride)
        begin = number % _ceil_div(batches, self._stride) * self._stride
        return range(begin, min(begin + self._stride, batches))

    def progress_within(self, epoch: int, taken: int) -> Progress | None:
        """After this call has taken `taken` steps of `epoch`, or None if that ends the epoch."""
        steps = self._steps_of(epoch)
        if taken >= len(steps):
            return None
        return Progress(
            epoch, self.data.state_after(steps[taken]), self.data.position_after(steps.stop)
        )

    def progress_after(self, epoch: int) -> Progress:
        end = self._steps_of(epoch).stop
        if end == self._steps_in_data:
            return Progress(epoch + 1, self._train.state_after(0))
        return Progress(epoch + 1, self.data.state_after(end))


def initial_progress(schedule: Schedule, epoch: int) -> Progress:
    """Where a run without a backup begins: where a run from epoch 0 would be at `epoch`."""
    state = schedule.train.state_after(0)
    if epoch == 0 or schedule.train.plan.position:  # A `start` has skipped those epochs already.
        return Progress(epoch, state)
    return FitCall(schedule, Progress(0, state)).progress_after(epoch - 1)


def progress_in_new_data(train: LoadedDataset, progress: Progress) -> Progress:
    """For on_change="next_epoch". An epoch that had begun is over, since its end is unknown."""
    epoch = progress.epoch + (progress.epoch_end is not None)
    return Progress(epoch, train.starting_at(progress.state).state_after(0))
