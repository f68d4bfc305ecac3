"""Tells `TFRecordLoader` when Accelerate, Lightning or torchdata is driving it.

They use a dataset's ordinary methods with another meaning than a training loop does, and pass
nothing that says so. Only the call stack tells them apart. None of them is imported here.
"""

import inspect
from collections.abc import Iterator
from types import FrameType
from typing import Any

_ACCELERATE = "accelerate.data_loader"


def _frames(module: str) -> Iterator[FrameType]:
    """The callers in `module` and its submodules, innermost first."""
    frame = inspect.currentframe()
    while frame := frame and frame.f_back:
        if str(frame.f_globals.get("__name__")).startswith(module):
            yield frame


def _accelerate_objects() -> list[Any]:
    return [frame.f_locals.get("self") for frame in _frames(_ACCELERATE)]


def _is_dispatcher(caller: Any) -> bool:
    """That is the default: rank 0 reads, joins a batch for each rank, and sends out the parts."""
    return type(caller).__name__ == "DataLoaderDispatcher"


def is_stateful_data_loader() -> bool:
    """It loads a state only when an iteration begins, and so after the loop's `set_epoch`."""
    return any(_frames("torchdata.stateful_dataloader"))


def is_lightning() -> bool:
    return any(_frames("lightning.pytorch")) or any(_frames("pytorch_lightning"))


def is_accelerate() -> bool:
    return any(_frames(_ACCELERATE))


def iterating_accelerate_loader() -> Any:
    """The result of `accelerator.prepare` whose `__iter__` is running, or None."""
    frames = (frame for frame in _frames(_ACCELERATE) if frame.f_code.co_name == "__iter__")
    return next((frame.f_locals["self"] for frame in frames), None)


def accelerate_shards() -> bool:
    """Whether Accelerate divides these batches among the ranks."""
    return any(
        _is_dispatcher(caller) or type(caller).__name__ == "IterableDatasetShard"
        for caller in _accelerate_objects()
    )


def accelerate_slices_tensors(dataset: Any) -> bool:
    """Whether it cuts every tensor of `dataset` to the batch size, as it does even on one rank."""
    return any(
        _is_dispatcher(caller)
        and caller.dataset is dataset
        and getattr(caller.collate_fn, "__name__", "") == "default_convert"
        and getattr(vars(caller).get("slice_fn"), "__name__", "") == "slice_tensors"
        for caller in _accelerate_objects()
    )


def batches_used(prepared: Any, taken: int) -> int:
    """How many of the `taken` batches Accelerate has passed on, since it reads one step ahead.

    With two ranks a step is two batches, so after the first step it has taken 4 and used 2.
    """
    joins = _is_dispatcher(prepared) and not vars(prepared).get("submesh_tp")
    step = prepared.state.num_processes if joins else 1
    # Accelerate itself asks for the state just before it takes the next step's last batch.
    return (taken if is_accelerate() else max(taken - 1, 0)) // step * step
