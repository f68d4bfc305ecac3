"""Compressed files."""

import itertools
import os
import statistics
import subprocess
import sys
import zlib
from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path

import zstandard

import tensorflow_dataops as dataops
from benchmarks import release, stock
from benchmarks.measure import Case, Contest, Result, consume, race
from benchmarks.workloads import CLICKS, TOKENS, Workload

_TIME_A_COUNT = """
import sys, tempfile, time, dataops_records
with tempfile.TemporaryDirectory() as folder:
    begin = time.perf_counter()
    dataops_records.count(sys.argv[1:], index_dir=folder)
    print(time.perf_counter() - begin)
"""


def _one_member(workload: Workload, data: Path, *, size: int = 0, level: int = 6) -> str:
    """All of the workload in one GZIP file, repeated until that has `size` bytes."""
    path = data / f"{workload.name}-{workload.size}-joined-{size}.tfrecord.gz"
    if not path.exists():
        files, packer = workload.files(data), zlib.compressobj(level, wbits=31)
        with (unfinished := path.with_suffix(".part")).open("wb") as out:
            for number, file in enumerate(itertools.cycle(files)):
                if number >= len(files) and out.tell() >= size:
                    break
                out.write(packer.compress(Path(file).read_bytes()))
            out.write(packer.flush())
        unfinished.rename(path)
    return str(path)


def _as_zstd(file: str) -> str:
    """One frame at the default level, as the `zstd` command makes it."""
    if not (path := Path(f"{file}.zst")).exists():
        packer, unfinished = (
            zstandard.ZstdCompressor(write_checksum=True),
            path.with_suffix(".part"),
        )
        unfinished.write_bytes(packer.compress(Path(file).read_bytes()))
        unfinished.rename(path)
    return str(path)


def _against_stock(files: Sequence[str], batch: int) -> Contest:
    ours = consume(stock.untuned(dataops.load(files, batch)))
    return Contest(ours, stock.pipelines(files, batch, compression="GZIP"))


def _one_file(workload: Workload, data: Path) -> Contest:
    return _against_stock([_one_member(workload, data)], workload.batch)


def _eight_files(data: Path) -> Contest:
    return _against_stock(TOKENS.files(data, compressed=True), TOKENS.batch)


def _resume(data: Path) -> Contest:
    path = _one_member(TOKENS, data, size=10**9, level=1)
    late = dataops.count(path) * 9 // 10 // TOKENS.batch * TOKENS.batch

    def first_batch(start: int) -> int:
        return len(next(iter(dataops.load(path, TOKENS.batch, start=start))))

    return Contest(partial(first_batch, late), {"start=0": partial(first_batch, 0)})


def _shards(workload: Workload, data: Path, _: int) -> Result:
    files = workload.files(data, compressed=True)
    batch = 4 * 2**20 * dataops.count(files) // workload.size
    before = dataops.stats()["bytes_read"]
    for shard in range(8):
        consume(dataops.load(files, batch, shard=(shard, 8)))()
    read, size = dataops.stats()["bytes_read"] - before, sum(map(os.path.getsize, files))
    return Result(read / size, f"{read / 1e6:.0f} MB for {size / 1e6:.0f} MB of files")


def _count(workload: Workload, data: Path, rounds: int) -> Result:
    command = [sys.executable, "-c", _TIME_A_COUNT, *workload.files(data, compressed=True)]
    builds = (Path(dataops.__file__).parents[1], release.built_in(data))
    pairs = [
        [float(subprocess.check_output(command, cwd=build)) for build in builds]
        for _ in range(rounds)
    ]
    ours, theirs = (statistics.median(seconds) for seconds in zip(*pairs, strict=True))
    return Result(statistics.median(a / b for a, b in pairs), f"{ours:.2f} against {theirs:.2f} s")


def _zstd(data: Path) -> Contest:
    zstd, gzip = (
        consume(stock.untuned(dataops.TFRecordDataset(files).batch(CLICKS.batch)))
        for files in (list(map(_as_zstd, CLICKS.files(data))), CLICKS.files(data, compressed=True))
    )
    return Contest(zstd, {"our GZIP": gzip})


def cases() -> Iterator[Case]:
    for workload, target in [(TOKENS, 3), (CLICKS, 5)]:
        yield race(f"load {workload.name}, one GZIP file", target, partial(_one_file, workload))
    yield race("load tokens, eight GZIP files", 2, _eight_files)
    yield race("first batch at 90% of 1 GB of GZIP", 0.333, _resume)
    for workload in (CLICKS, TOKENS):
        name = f"bytes read by 8 shards of GZIP {workload.name}"
        yield Case(name, 2, partial(_shards, workload), at_most=True)
    for workload in (CLICKS, TOKENS):
        name = f"time to count GZIP {workload.name}, against {release.COMMIT}"
        yield Case(name, 1.2, partial(_count, workload), at_most=True)
    yield race("read clicks, zstd against GZIP", 1.3, _zstd)
