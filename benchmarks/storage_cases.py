"""The cases of slow storage, many readers and the memory budget."""

import mmap
import os
import statistics
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

import tensorflow as tf

import tensorflow_dataops as dataops
from benchmarks import memory, stock
from benchmarks.measure import Case, Contest, Result, Run, compare, consume, race
from benchmarks.mount import slow_mount
from benchmarks.workloads import CLICKS, LARGE_FILES, SMALL_FILES, Workload

Reader = Callable[[Sequence[str]], tf.data.Dataset]
LAYOUTS = {"8 files": LARGE_FILES, "256 files": SMALL_FILES}
READERS: dict[str, Reader] = {
    "TFRecordDataset": lambda files: dataops.TFRecordDataset(files).batch(CLICKS.batch),
    "load": lambda files: dataops.load(files, CLICKS.batch),
    "window shuffle": lambda files: dataops.load(files, CLICKS.batch, shuffle="window"),
    "shuffle=True": lambda files: dataops.load(files, CLICKS.batch, shuffle=True),
}


def against_stock(reader: Reader, files: Sequence[str], rounds: int) -> Result:
    rivals = stock.for_slow_storage(files, CLICKS.batch)
    return compare(Contest(consume(stock.untuned(reader(files))), rivals), rounds)


def first_batch(reader: Reader, files: Sequence[str], rounds: int) -> Result:
    dataops.build_index(files)

    def seconds() -> float:
        begin = time.perf_counter()
        next(iter(reader(files)))
        return time.perf_counter() - begin

    return Result(statistics.median(seconds() for _ in range(rounds)), "seconds, from the call")


def _on_mount(
    measure: Callable[[Sequence[str], int], Result], workload: Workload, data: Path, rounds: int
) -> Result:
    names = [Path(path).name for path in workload.files(data)]
    with slow_mount(data) as mirror:
        return measure([str(mirror / name) for name in names], rounds)


def _many_readers(data: Path) -> Contest:
    files = CLICKS.files(data)
    ours, theirs = (memory.pipeline_run("256 readers", files, stock=side) for side in (False, True))
    return Contest(ours, {"stock": theirs})


def _beyond_stock(field: str, data: Path, _: int) -> Result:
    sides = (memory.peaks("256 readers", CLICKS.files(data), stock=side) for side in (False, True))
    ours, theirs = (getattr(peaks, field) for peaks in sides)
    return Result(ours - theirs, f"{field} more: {ours:.0f} against {theirs:.0f}")


def _large_batches(data: Path, _: int) -> Result:
    files = LARGE_FILES.files(data)
    dataops.build_index(files)
    idle, busy = (memory.peaks(name, files).megabytes for name in ("nothing", "large batches"))
    allowed = dataops.configure()["memory_bytes"] / 1e6 + 2 * 100
    return Result((busy - idle) / allowed, f"{busy - idle:.0f} of {allowed:.0f} MB")


def _parallel_read(files: Sequence[str], threads: int) -> int:
    """Reads each file in equal ranges, a thread for each, and checks nothing."""
    ranges = threads // len(files)

    def read(job: int) -> int:
        path, part = files[job // ranges], job % ranges
        pieces = -(-os.path.getsize(path) // 2**20)
        own = range(pieces * part // ranges, pieces * (part + 1) // ranges)
        with mmap.mmap(-1, 2**20) as buffer, open(path, "rb", buffering=0) as file:
            return sum(os.preadv(file.fileno(), [buffer], piece * 2**20) for piece in own)

    with ThreadPoolExecutor(threads) as pool:
        return sum(pool.map(read, range(threads)))


def _cold(reader: Reader, data: Path, rounds: int) -> Result:
    files = LARGE_FILES.files(data)
    size, ours = sum(map(os.path.getsize, files)), consume(stock.untuned(reader(files)))
    os.sync()  # Only pages that are on the disk can be dropped.

    def from_disk(run: Run) -> float:
        run()
        return size

    def drop_pages() -> None:
        for path in files:
            with open(path, "rb") as file:
                os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)

    rivals = {
        f"bare read, {threads} threads": partial(_parallel_read, files, threads)
        for threads in (8, 32, 64)
    }
    return compare(Contest(partial(from_disk, ours), rivals, "bytes", prepare=drop_pages), rounds)


def cases() -> Iterator[Case]:
    for layout, workload in LAYOUTS.items():
        for name, reader in READERS.items():
            run = partial(_on_mount, partial(against_stock, reader), workload)
            yield Case(f"mount, {layout}: {name}", 2 if "shuffle" in name else 3, run)
        run = partial(_on_mount, partial(first_batch, READERS["window shuffle"]), workload)
        yield Case(f"mount, {layout}: first shuffled batch", 2, run, at_most=True)
    yield race("256 readers", 1, _many_readers)
    yield Case("256 readers: memory", 300, partial(_beyond_stock, "megabytes"), at_most=True)
    yield Case("256 readers: threads", 70, partial(_beyond_stock, "threads"), at_most=True)
    yield Case("batches of 100 MB: memory", 1, _large_batches, at_most=True)
    for name in ("TFRecordDataset", "load"):
        yield Case(f"cold disk: {name}", 0.8, partial(_cold, READERS[name]))
