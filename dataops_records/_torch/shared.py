"""What a `TFRecordLoader` shares with the copies of it in a DataLoader's workers."""

import os
import weakref
from collections.abc import Mapping
from typing import Any

import torch
from torch.utils.data import get_worker_info

_MAX_WORKERS = 4096


def worker() -> tuple[int, int]:
    """This worker's index and the number of workers, or `(0, 1)` outside a worker."""
    info = get_worker_info()
    return (0, 1) if info is None else (info.id, info.num_workers)


def in_worker() -> bool:
    return get_worker_info() is not None


class SharedInts:
    """Integers that a DataLoader's workers share with their parent, whether forked or spawned.

    Any other child process, such as a rank of `torch.multiprocessing.spawn`, gets its own copy.
    """

    def __init__(self, *values: int) -> None:
        self._adopt(torch.tensor(values, dtype=torch.int64, device="cpu"), os.getpid())

    def _adopt(self, tensor: torch.Tensor, owner: int) -> None:
        self._tensor, self._owner = tensor.share_memory_(), owner
        _ALL_SHARED.add(self)

    def __getstate__(self) -> dict[str, Any]:
        return {"cells": self.tensor, "owner": self._owner}

    def __setstate__(self, state: dict[str, Any]) -> None:
        self._adopt(state["cells"], state.get("owner", os.getpid()))

    @property
    def tensor(self) -> torch.Tensor:
        if self._owner != os.getpid() and not in_worker():
            self._adopt(self._tensor.clone(), os.getpid())
        return self._tensor

    @property
    def value(self) -> int:
        return int(self.tensor[0])

    @value.setter
    def value(self, value: int) -> None:
        self.tensor[0] = value


def _copy_inherited() -> None:
    """A rank must have its own copies before it forks its workers."""
    for shared in list(_ALL_SHARED):
        _ = shared.tensor


_ALL_SHARED: "weakref.WeakSet[SharedInts]" = weakref.WeakSet()
os.register_at_fork(before=_copy_inherited)


class LoadedState:
    """What `load_state_dict` was given, which holds for one iteration."""

    def __init__(self, state: Mapping[str, Any]) -> None:
        self.state = dict(state)
        # A count for each worker. Workers may be new for each iteration, so it must be shared.
        self._begun = SharedInts(*[0] * _MAX_WORKERS)

    def _own_counts(self) -> torch.Tensor:
        return self._begun.tensor[worker()[0]] if in_worker() else self._begun.tensor

    @property
    def iterations(self) -> int:
        """How many have begun since it was loaded."""
        return int(self._own_counts().max())

    def count_iteration(self) -> None:
        self._own_counts().add_(1)
