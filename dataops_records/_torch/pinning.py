"""Copies the batches of `TFRecordLoader(pin_memory=True)` into page-locked memory."""

import warnings
from collections import deque
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any, Protocol

import torch

from dataops_records._torch.shared import in_worker


class Source(Protocol):
    """Batches of tensors. `taken` counts those that it has given, or lost to an error."""

    def __next__(self) -> Any: ...

    @property
    def taken(self) -> int: ...

    def close(self) -> None: ...


def can_pin() -> bool:
    """Warns if not, as a DataLoader does."""
    if in_worker():
        reason = "a worker's batches are copied on their way out. Pass it to the DataLoader"
    elif not torch.accelerator.is_available():
        reason = "there is no accelerator"
    elif getattr(torch.accelerator.current_accelerator(), "type", None) == "mps":
        reason = "PyTorch cannot pin memory for MPS"
    else:
        return True
    warnings.warn(f"TFRecordLoader ignores pin_memory=True: {reason}.", stacklevel=3)
    return False


def _pinned(batch: Any) -> Any:
    if hasattr(batch, "pin_memory"):  # A tensor or a Ragged.
        return batch.pin_memory()
    if isinstance(batch, dict):
        return {key: _pinned(value) for key, value in batch.items()}
    if isinstance(batch, list):
        return list(map(_pinned, batch))
    return type(batch)(*map(_pinned, batch)) if hasattr(batch, "_fields") else batch


def _prepare_thread(device: int) -> None:
    torch.set_num_threads(1)  # Or each copy would take all cores from the decoders.
    torch.accelerator.set_device_index(device)  # Or every rank would claim memory on device 0.


class PinnedBatches:
    """With `reads_ahead`, a thread pins the next batch while the caller trains on this one.

    That thread only copies. The caller still waits for the files, so Ctrl-C and exit work as ever.
    """

    def __init__(self, source: Source, *, reads_ahead: bool) -> None:
        self._source, self._depth = source, 2 if reads_ahead else 1
        device = torch.accelerator.current_device_index()
        self._thread = ThreadPoolExecutor(1, "dataops_pin", _prepare_thread, (device,))
        self._queue: deque[tuple[Future[Any], int]] = deque()  # Each with `taken` after it.
        self._ends_in_error = False
        self.taken = 0

    def __next__(self) -> Any:
        queue = self._queue  # Another thread may call `close`.
        # Nothing is read past an error, so that a retry comes after the caller has seen it.
        while not queue or (len(queue) < self._depth and not self._ends_in_error):
            queue.append((self._start_next(), self._source.taken))
        result, taken = queue[0]
        result.exception()  # Waits. After Ctrl-C, the batch is still in the queue.
        queue.popleft()
        self.taken = taken
        return result.result()

    def _start_next(self) -> Future[Any]:
        try:
            batch = next(self._source)
        except Exception as error:  # StopIteration too.
            self._ends_in_error = True
            failed: Future[Any] = Future()
            failed.set_exception(error)
            return failed
        self._ends_in_error = False
        return self._thread.submit(_pinned, batch)

    def close(self) -> None:
        self._source.close()
        self._queue = deque()
