"""`load` as a PyTorch dataset. No other module imports PyTorch."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import torch
from torch import distributed
from torch.utils.data import IterableDataset, default_convert, get_worker_info

from dataops_records import Batches, load
from dataops_records._base.arguments import integer

__all__ = ["TFRecordLoader"]

_MAX_WORKERS = 4096


def _worker() -> tuple[int, int]:
    info = get_worker_info()
    return (0, 1) if info is None else (info.id, info.num_workers)


def _in_worker() -> bool:
    return get_worker_info() is not None


class _Shared:
    """Integers that a DataLoader's workers share with their parent, whether forked or spawned."""

    def __init__(self, *values: int) -> None:
        self.cells = torch.tensor(values, dtype=torch.int64, device="cpu").share_memory_()

    def __setstate__(self, state: dict[str, Any]) -> None:
        self.cells = state["cells"].share_memory_()  # A plain pickle or a copy is not shared yet.

    @property
    def value(self) -> int:
        return int(self.cells[0])

    @value.setter
    def value(self, value: int) -> None:
        self.cells[0] = value


class _Resume:
    """A loaded state, which holds for one iteration."""

    def __init__(self, state: Mapping[str, Any]) -> None:
        self.state = dict(state)
        # Workers may be new for each iteration, so their own memory cannot count.
        self._begun = _Shared(*[0] * _MAX_WORKERS)

    def _own_counts(self) -> Any:
        return self._begun.cells[_worker()[0]] if _in_worker() else self._begun.cells

    @property
    def iterations(self) -> int:
        """How many have begun since."""
        return int(self._own_counts().max())

    def count_iteration(self) -> None:
        self._own_counts().add_(1)


@dataclass
class _Progress:
    """How far a process has come through its batches of `run`: first, first + stride, and so on."""

    run: Batches
    epoch: int
    first: int
    stride: int
    taken: int = 0

    def state_after(self, taken: int) -> str:
        step, end = self.first + taken * self.stride, self.run.plan.batches
        return self.run.state_after(step if end is None else min(step, end))


class _Tensors(Iterator[Any]):
    """Not a generator, which could not go on after an error."""

    def __init__(self, progress: _Progress) -> None:
        self._progress = progress
        self._arrays = iter(progress.run.every(progress.first, progress.stride))

    def __next__(self) -> Any:
        try:
            return default_convert(next(self._arrays))
        finally:
            self._progress.taken = self._arrays.taken

    def close(self) -> None:
        self._arrays.close()


def _missed_state() -> Iterator[Any]:
    """Fails at the first batch, because an error in `__iter__` would kill a persistent worker."""
    yield from ()
    raise RuntimeError(
        "load_state_dict cannot reach persistent workers that are already running. Make a new "
        "DataLoader after it."
    )


class TFRecordLoader(IterableDataset):
    """Batches of tensors: each iteration is one epoch of `dataops_records.load`.

    Iterate over it directly, since it reads ahead on threads of its own. Under a `DataLoader`, pass
    `batch_size=None`; any number of workers then gives the same batches in the same order.

    Numbers become tensors without a copy, and bytes stay NumPy arrays of `bytes`.

    Args:
        files: As for `load`.
        batch_size: Records in a batch of this rank.
        shard: `(index, count)`. The default is this process's rank and the world size, if
            `torch.distributed` is initialised when iteration begins.
        epochs: How many passes over the data one iteration makes. None repeats for ever.
        start: A position or state of `load`, where the first iteration begins.
        **options: The other arguments of `load`, such as `features`, `shuffle` and `seed`.
    """

    def __init__(
        self,
        files: Any,
        batch_size: int,
        *,
        shard: tuple[int, int] | None = None,
        epochs: int | None = 1,
        start: int | str = 0,
        **options: Any,
    ) -> None:
        self._passes = None if epochs is None else integer("epochs", epochs, 1)
        self._batches = load(files, batch_size, shard=shard, epochs=epochs, **options)
        self._given_shard = shard
        self._parents_shard = (0, 1)
        self._chosen_epoch = _Shared(-1)  # Shared, so that it reaches persistent workers.
        self._read_by_workers = _Shared(False)
        self._loads, self._loads_seen = _Shared(0), 0
        self._resume: _Resume | None = None
        self._progress: _Progress | None = None
        if start:
            position = self._batches.replace(start=start, epochs=None).plan.position
            epoch = position // (self._passes * self.num_records) if self._passes else 0
            self.load_state_dict({"epoch": epoch, "start": start, "worker": None})

    @property
    def num_records(self) -> int:
        """The records of one epoch, over all ranks."""
        return self._batches.num_records

    @property
    def epoch(self) -> int:
        """The epoch that the next iteration gives."""
        if state := self._loaded_state(iterations=0):
            return state["epoch"]
        return max(self._chosen_epoch.value, 0)

    def set_epoch(self, epoch: int) -> None:
        """Chooses the order of the next iterations. A state of this same epoch stays loaded."""
        epoch = integer("epoch", epoch)
        if epoch != self.epoch or not self._loaded_state(iterations=0):
            self._resume = None
        self._chosen_epoch.value = epoch
        self._forget_progress()

    def __len__(self) -> int:
        """The batches of a whole iteration, which are as many on every rank."""
        return len(self._run(self.epoch))

    def __iter__(self) -> Iterator[Any]:
        if _in_worker() and self._loads_seen != self._loads.value:
            return _missed_state()
        self._progress = self._progress_from(self._loaded_state(iterations=0))
        self._read_by_workers.value = _in_worker()
        if self._resume:
            self._resume.count_iteration()
        return _Tensors(self._progress)

    def state_dict(self, steps: int | None = None) -> dict[str, Any]:
        """Where the latest iteration stands, or where the next will begin. It is plain JSON.

        Args:
            steps: How many batches of that iteration have been used, if not all that it gave.
                A plain `DataLoader` with workers needs this, because they read ahead.
        """
        if self._read_by_workers.value and not _in_worker():
            if steps is None:
                raise RuntimeError(
                    "A DataLoader's workers read ahead, so this process cannot know where training "
                    "stands. Call state_dict(steps) with the number of batches that this iteration "
                    "has given you, or use torchdata's StatefulDataLoader and its state_dict()."
                )
            progress = self._progress_from(self._loaded_state(iterations=1))
        else:
            progress = self._progress or self._progress_from(self._loaded_state(iterations=0))
        start = progress.state_after(progress.taken if steps is None else integer("steps", steps))
        return {"epoch": progress.epoch, "start": start, "worker": self._worker_layout()}

    def load_state_dict(self, state: Mapping[str, Any]) -> None:
        """Makes the next iteration go on from `state`, which must be of the same data and order."""
        if not isinstance(state, Mapping) or set(state) != {"epoch", "start", "worker"}:
            raise ValueError(f"{state!r} did not come from TFRecordLoader.state_dict()")
        if state["worker"] not in (None, self._worker_layout()):
            raise ValueError(
                f"This state is for {state['worker']}, not {self._worker_layout() or 'no workers'}."
                " Only a state saved with num_workers=0, or by state_dict(steps), can change those."
            )
        self._run(integer("epoch", state["epoch"]), state["start"])  # Refuses other data now.
        if not _in_worker():
            self._loads.value = self._loads_seen = self._loads.value + 1
        elif self._resume:
            self._resume.count_iteration()  # The parent's is superseded.
        self._resume = _Resume(state)
        # StatefulDataLoader loads late: after a finished epoch, the next may be chosen by now.
        if self._chosen_epoch.value < 0:
            self._chosen_epoch.value = state["epoch"]
        self._forget_progress()

    def __getstate__(self) -> dict[str, Any]:
        # A spawned worker is in no process group.
        return {**vars(self), "_parents_shard": self._shard(), "_progress": None}

    def _shard(self) -> tuple[int, int]:
        if self._given_shard is not None:
            return self._given_shard
        if distributed.is_available() and distributed.is_initialized():
            return distributed.get_rank(), distributed.get_world_size()
        return self._parents_shard

    def _worker_layout(self) -> str | None:
        """What must not change while several workers each keep a place in the same stream."""
        index, count = _worker()
        if count == 1:
            return None
        size, shards = self._batches.plan.batch_size, self._shard()[1]
        return f"worker {index} of {count}, with batches of {size} on {shards} shards"

    def _run(self, epoch: int, start: int | str | None = None) -> Batches:
        passes = self._passes or 1
        return self._batches.replace(
            start=epoch * passes * self.num_records if start is None else start,
            epochs=None if self._passes is None else (epoch + 1) * passes,
            shard=self._shard(),
        )

    def _loaded_state(self, iterations: int) -> dict[str, Any] | None:
        """The state that was loaded, unless more than `iterations` have begun since."""
        resume = self._resume
        return resume.state if resume and resume.iterations <= iterations else None

    def _progress_from(self, state: Mapping[str, Any] | None) -> _Progress:
        index, count = _worker()
        if state is None:
            return _Progress(self._run(self.epoch), self.epoch, index, count)
        # A worker's own state already points at its next batch.
        first = 0 if state["worker"] else index
        return _Progress(self._run(state["epoch"], state["start"]), state["epoch"], first, count)

    def _forget_progress(self) -> None:
        self._progress = None
        self._read_by_workers.value = False
