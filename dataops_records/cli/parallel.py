"""Works on several files at once. Threads suffice, because the core releases the GIL."""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import TypeVar

from dataops_records import _native, configure
from dataops_records._base.progress import progress_bar

_FILES_AT_ONCE_WHEN_SLOW = 32  # Their threads mostly wait.

Result = TypeVar("Result")


def cores() -> int:
    return configure()["threads"]


@dataclass
class Job:
    """One file's share of the cores and of the progress bar."""

    path: bytes
    size: int
    spare_threads: int
    _advance: Callable[[int], None]
    _reached: int = 0

    def reach(self, offset: int) -> None:
        if (offset := min(offset, self.size)) > self._reached:
            self._advance(offset - self._reached)
            self._reached = offset


def for_each_file(
    description: str, paths: Sequence[bytes], work: Callable[[Job], Result]
) -> list[Result]:
    """The result of `work` for each file, in order."""
    measured, storage_is_slow = _native.measure(paths)
    sizes = [size for size, _ in measured]
    spare_threads = max(0, cores() // max(1, len(paths)) - 1)
    with progress_bar(description, sum(sizes)) as advance:

        def do(path: bytes, size: int) -> Result:
            job = Job(path, size, spare_threads, advance)
            result = work(job)
            job.reach(size)
            return result

        pool = ThreadPoolExecutor(max(_FILES_AT_ONCE_WHEN_SLOW * storage_is_slow, cores()))
        try:
            return list(pool.map(do, paths, sizes))
        finally:
            # Ctrl-C must not wait for the end of a large file.
            pool.shutdown(wait=False, cancel_futures=True)
