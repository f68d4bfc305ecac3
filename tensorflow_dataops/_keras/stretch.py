"""Which batches each epoch of a Keras run takes, and how to go on from any of them.

`model.fit` can only begin at the start of an epoch, and it restarts a finite dataset from wherever
that starts. So a resumed run takes up to three *stretches*, each one call of it: the rest of the
epoch, the rest of the dataset, and all that follows.
"""

import bisect
from dataclasses import dataclass

from tensorflow_dataops._datasets.load import LoadedDataset


@dataclass(frozen=True)
class Place:
    """Where a run stands."""

    epoch: int
    state: str  # Of the data.
    epoch_end: int | None = None  # In mid-epoch, the position at which this epoch is over.


@dataclass(frozen=True)
class Course:
    """A whole run."""

    train: LoadedDataset
    epochs: int
    steps_per_epoch: int
    steps_per_execution: int


def groups(items: int, size: int) -> int:
    return -(-items // size)


def _steps_until(data: LoadedDataset, position: int) -> int:
    """Found from positions, since the batch size or the number of shards may have changed."""
    most = max(position - data.plan.position, 0)
    if data.plan.batches is not None:
        most = min(most, data.plan.batches)
    return bisect.bisect_left(range(most), position, key=data.position_after)


class Stretch:
    """The epochs from `place` on that one call of `model.fit` can run.

    Attributes:
        data, first_epoch, end_epoch, steps: The arguments of that call.
        skipped: The steps of the first epoch that came before.
    """

    def __init__(self, course: Course, place: Place) -> None:
        self._train = train = course.train
        data = train.starting_at(place.state)
        left = 0 if place.epoch_end is None else _steps_until(data, place.epoch_end)
        # With another batch size, `drop_remainder` may leave nothing of an epoch or of the data.
        self.first_epoch = place.epoch + (place.epoch_end is not None and not left)
        self.data = train if data.plan.batches == 0 else data
        self.steps = left or course.steps_per_epoch
        self.skipped = max(course.steps_per_epoch - self.steps, 0)
        # Keras completes a group of steps even beyond the end of an epoch.
        self._stride = groups(self.steps, course.steps_per_execution) * course.steps_per_execution
        self.end_epoch = course.epochs
        if left:
            self.end_epoch = min(self.end_epoch, self.first_epoch + 1)
        elif self.data.plan.batches and self.data.plan.position != train.plan.position:
            in_data = groups(self.data.plan.batches, self._stride)
            self.end_epoch = min(self.end_epoch, self.first_epoch + in_data)

    def _steps_of(self, epoch: int) -> range:
        """In the numbering of `data`."""
        number, batches = epoch - self.first_epoch, self.data.plan.batches
        if batches is None:
            return range(number * self._stride, (number + 1) * self._stride)
        begin = number % groups(batches, self._stride) * self._stride
        return range(begin, min(begin + self._stride, batches))

    def place_within(self, epoch: int, taken: int) -> Place | None:
        """After `taken` steps of `epoch` in this stretch, unless they are all of its steps."""
        steps = self._steps_of(epoch)
        if taken >= len(steps):
            return None
        return Place(
            epoch, self.data.state_after(steps[taken]), self.data.position_after(steps.stop)
        )

    def place_after(self, epoch: int) -> Place:
        end = self._steps_of(epoch).stop
        if end == self.data.plan.batches:
            return Place(epoch + 1, self._train.state_after(0))
        return Place(epoch + 1, self.data.state_after(end))
