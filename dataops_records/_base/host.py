"""Tells the core how many processes share this host, so that its default limits are their part."""

import os
import sys
from functools import lru_cache

from dataops_records import _native

_MOST_RANKS = 2**20


def follow_host() -> None:
    """Called before each use, since a process may become a rank or a worker after the import."""
    _divide(_ranks(), _workers(), os.getpid(), len(os.sched_getaffinity(os.getpid())))


@lru_cache(maxsize=1)
def _divide(ranks: int, workers: int, _process: int, _cores: int) -> None:
    """Reads the files of the control groups, so only when something has changed."""
    _native.divide_machine(ranks, workers)


def _ranks() -> int:
    """The variable is that of launchers such as torchrun, so nonsense in it is passed over."""
    try:
        return min(max(int(os.environ.get("LOCAL_WORLD_SIZE", 1)), 1), _MOST_RANKS)
    except ValueError:
        return 1


def _workers() -> int:
    """Of the PyTorch DataLoader that this process works for."""
    get_worker_info = getattr(sys.modules.get("torch.utils.data"), "get_worker_info", None)
    info = get_worker_info() if get_worker_info else None
    return info.num_workers if info else 1
