"""One iteration over a `TFRecordLoader`, in one process."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch.utils.data import default_convert

from dataops_records._base.ragged import Ragged
from dataops_records._load.batches import Batches, BatchIterator
from dataops_records._torch.pinning import PinnedBatches, Source


@dataclass
class Progress:
    """How far a process has come through its batches of `run`: first, first + stride, and so on.

    Attributes:
        next_worker: The worker that a DataLoader would ask next after the last batch of `run`.
    """

    run: Batches
    epoch: int
    first: int
    stride: int
    next_worker: int
    taken: int = 0

    def state_after(self, taken: int) -> str:
        step, end = self.first + taken * self.stride, self.run.plan.batches
        return self.run.state_after(step if end is None else min(step, end))


@dataclass
class Iteration:
    """Shared by an iterator and its loader, which may replace `progress` to restart the iterator.

    Attributes:
        is_early: Whether a framework made the iterator before it chose the epoch.
    """

    progress: Progress
    is_early: bool = False
    has_begun: bool = False


def _tensors(batch: Any, allows_ragged: bool) -> Any:
    if isinstance(batch, Ragged) and not allows_ragged:
        raise ValueError(
            "Accelerate would cut a Ragged's values to the batch size. Leave the TFRecordLoader "
            "out of accelerator.prepare, or pad the feature with `map`."
        )
    if isinstance(batch, Mapping):
        return {key: _tensors(value, allows_ragged) for key, value in batch.items()}
    if isinstance(batch, tuple):
        values = [_tensors(value, allows_ragged) for value in batch]
        return type(batch)(*values) if hasattr(batch, "_fields") else values
    if isinstance(batch, np.ndarray) and batch.dtype.type.__module__.startswith("ml_dtypes"):
        dtype = getattr(torch, batch.dtype.name, None)
        if dtype is None or not dtype.is_floating_point:
            raise TypeError(f"`map` returned {batch.dtype.name}, which PyTorch does not have")
        return torch.from_numpy(batch.view(f"i{batch.itemsize}")).view(dtype)
    return default_convert(batch)


class TensorBatches:
    """The batches of a `BatchIterator` as tensors."""

    def __init__(self, arrays: BatchIterator, allows_ragged: bool) -> None:
        self._arrays, self._allows_ragged = arrays, allows_ragged

    def __next__(self) -> Any:
        return _tensors(next(self._arrays), self._allows_ragged)

    @property
    def taken(self) -> int:
        return self._arrays.taken

    def close(self) -> None:
        self._arrays.close()


class TensorIterator(Iterator[Any]):
    """Not a generator, which could not go on after an error."""

    def __init__(
        self,
        iteration: Iteration,
        on_first_batch: Callable[[], None],
        *,
        allows_ragged: bool,
        pins: bool,
    ) -> None:
        self._iteration, self._on_first_batch = iteration, on_first_batch
        self._allows_ragged, self._pins = allows_ragged, pins
        self._is_closed = False
        self._open()

    def _open(self) -> None:
        self._progress = progress = self._iteration.progress
        arrays = iter(progress.run.every(progress.first, progress.stride))
        self._batches: Source = TensorBatches(arrays, self._allows_ragged)
        if self._pins:
            # A `map` that ran ahead would draw random numbers that a checkpoint then lacks.
            self._batches = PinnedBatches(self._batches, reads_ahead=not arrays.has_map)

    def __next__(self) -> Any:
        if self._progress is not self._iteration.progress and not self._is_closed:
            self._open()
        if not self._iteration.has_begun:
            self._iteration.has_begun = True
            self._on_first_batch()
        try:
            return next(self._batches)
        finally:
            self._progress.taken = self._batches.taken

    def close(self) -> None:
        self._is_closed = True
        self._batches.close()


def missed_state() -> Iterator[Any]:
    """Fails at the first batch, because an error in `__iter__` would kill a persistent worker."""
    yield from ()
    raise RuntimeError(
        "load_state_dict cannot reach persistent workers that are already running. Make a new "
        "DataLoader after it."
    )
