"""How well the work spreads over cores."""

import os
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

import dataops_records
import tensorflow_dataops as dataops
from benchmarks import stock
from benchmarks.decode_cases import jpeg_files
from benchmarks.measure import CORES, Case, Contest, Result, Unavailable, alternate, consume, race
from benchmarks.workloads import CLICKS, SMALL, TOKENS

_WRITTEN_ROWS = 400_000
_IN_MEMORY = "/dev/shm"
_MIXED_BATCHES = 1500
_SAMPLES_A_ROUND = 400  # At the kernel's tick, which is commonly 4 ms of CPU time.
# Queues are as long as on a large host, and so is the work under a lock that walks them.
_LEAST_THREADS = 32

_FILES: dict[str, tuple[str, Callable[[Path], Sequence[str]]]] = {
    "read small": ("read", SMALL.files),
    "read clicks, GZIP": ("read", partial(CLICKS.files, compressed=True)),
    "parse clicks": ("clicks", CLICKS.files),
    "parse tokens": ("tokens", TOKENS.files),
    "shuffle=True, tokens": ("shuffle", TOKENS.files),
    "global shuffle, tokens": ("global", TOKENS.files),
    "JPEG": ("images", partial(jpeg_files, 500)),
    "scan clicks": ("scan", CLICKS.files),
    "write clicks": ("write", CLICKS.files),
}


def _serial_share(name: str, data: Path, rounds: int) -> Result:
    path, files = _FILES[name]
    with tempfile.TemporaryDirectory() as scratch:
        source, library = Path(__file__).with_name("serial_sampler.c"), f"{scratch}/sampler.so"
        subprocess.run(["cc", "-O2", "-shared", "-fPIC", source, "-o", library], check=True)
        threads = str(max(CORES, _LEAST_THREADS))
        env = {**os.environ, "LD_PRELOAD": library, "DATAOPS_THREADS": threads}
        arguments = [path, str(rounds * _SAMPLES_A_ROUND), *files(data)]
        command = [sys.executable, "-m", "benchmarks.hot_paths", *arguments]
        free, locks, gil = map(int, subprocess.check_output(command, env=env).split())
    total = free + locks + gil
    detail = f"% of CPU time: {locks / total:.1%} under locks, {gil / total:.1%} under the GIL"
    return Result(100 * (locks + gil) / total, f"{detail}; {total} samples")


@contextmanager
def _on_cores(count: int) -> Iterator[None]:
    def bind(cores: Sequence[int]) -> None:
        for thread in os.listdir("/proc/self/task"):
            with suppress(ProcessLookupError):
                os.sched_setaffinity(int(thread), cores)

    allowed, threads = sorted(os.sched_getaffinity(0)), dataops.configure()["threads"]
    bind(allowed[:count])
    dataops.configure(threads=count)
    try:
        yield
    finally:
        bind(allowed)
        dataops.configure(threads=threads)


def _columns(data: Path) -> dict[str, np.ndarray]:
    """With strings as dtype S, which is the fastest form for NumPy."""
    loaded = dataops_records.load(CLICKS.files(data), _WRITTEN_ROWS, features=CLICKS.features)
    batch = next(iter(loaded))
    return {key: each.astype("S") if each.dtype == object else each for key, each in batch.items()}


def _race_writes(ours: tuple[Any, int], theirs: tuple[Any, int], name: str, rounds: int) -> Result:
    """Each side is a table and a number of cores.

    The files go to memory, since `write` waits for the disk, which is often the slowest part.
    """
    if not os.path.isdir(_IN_MEMORY) or shutil.disk_usage(_IN_MEMORY).free < 2**29:
        raise Unavailable(f"it needs 512 MiB in {_IN_MEMORY}")
    with tempfile.TemporaryDirectory(dir=_IN_MEMORY) as scratch:
        folder, indexes = f"{scratch}/out", f"{scratch}/out/indexes"

        def write(table: Any, cores: int) -> int:
            with _on_cores(cores):
                paths = dataops.write(folder, table, index_dir=indexes)
            return dataops.count(paths, index_dir=indexes)

        first, second = partial(write, *ours), partial(write, *theirs)
        clear = partial(shutil.rmtree, folder, ignore_errors=True)
        first()  # Pays for imports and threads.
        ratio, fast, slow = alternate(first, second, rounds, clear)
    return Result(ratio, f"{fast / 1e6:.2f} M against {slow / 1e6:.2f} M records/s ({name})")


def _two_cores(data: Path, rounds: int) -> Result:
    if CORES < 2:
        raise Unavailable("it needs two cores")
    columns = _columns(data)
    return _race_writes((columns, 2), (columns, 1), "one core", rounds)


def _from_arrow(batch: int, data: Path, rounds: int) -> Result:
    import pyarrow

    columns = _columns(data)
    table = pyarrow.Table.from_batches(pyarrow.table(columns).to_batches(batch))
    return _race_writes((table, CORES), (columns, CORES), "NumPy columns", rounds)


def _endless_mix(data: Path) -> Contest:
    files = CLICKS.files(data)
    mixed = dataops.mix([files[:3], files[3:6], files[6:]], [3, 3, 2])
    ours, plain = (
        dataops.load(each, CLICKS.batch, features=CLICKS.features, epochs=None).take(_MIXED_BATCHES)
        for each in (mixed, files)
    )
    return Contest(consume(stock.untuned(ours)), {"plain load": consume(stock.untuned(plain))})


def cases() -> Iterator[Case]:
    yield Case("write to memory, two cores against one", 1.6, _two_cores)
    yield Case("write to memory from Arrow", 0.9, partial(_from_arrow, _WRITTEN_ROWS))
    yield Case("write to memory from Arrow, in batches of 2048", 0.9, partial(_from_arrow, 2048))
    yield race("endless mix of three against plain load", 0.8, _endless_mix)
    for name in _FILES:
        yield Case(f"serial share: {name}", 2, partial(_serial_share, name), at_most=True)
