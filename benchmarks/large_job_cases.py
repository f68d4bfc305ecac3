"""What one rank of a large job asks of a bucket. Files are virtual, and the server counts."""

import os
import statistics
import subprocess
import sys
import time
import urllib.request
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from unittest import mock

import dataops_records
from benchmarks.measure import Case, Result, Unavailable
from benchmarks.object_store import settings_for
from benchmarks.virtual_files import VirtualFiles

_RECORDS_A_FILE, _SIZES = 100_000, range(500, 1500)


@contextmanager
def _served(data: Path) -> Iterator[tuple[VirtualFiles, Callable[[], int]]]:
    """The files, and a function that gives the number of requests so far."""
    if not os.environ.get("ONLY_LOOPBACK"):
        raise Unavailable("this needs a network with only loopback; see on_loopback.sh")
    files = VirtualFiles(folder := data / "virtual", _RECORDS_A_FILE, _SIZES)
    virtual = [f"{prefix}={path}" for prefix, path in files.objects.items()]
    command = [sys.executable, "-m", "benchmarks.object_store", str(folder), "0", *virtual]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
        try:
            address = next(server.stdout or iter([])).strip()

            def requests() -> int:
                with urllib.request.urlopen(f"{address}/-/requests") as reply:
                    return int(reply.read())

            with mock.patch.dict(os.environ, settings_for(address)):
                yield files, requests
        finally:
            server.terminate()


@cache
def _start(data: Path, rounds: int) -> tuple[float, float]:
    """The requests and seconds from the call of `load` to its first batch."""
    runs = []
    for seed in range(rounds):
        with _served(data) as (files, requests):
            name = files.manifest(10_000)
            begin = time.perf_counter()
            with dataops_records.load(
                name, 256, shuffle=True, seed=seed, shard=(7, 1000)
            ) as loaded:
                next(batches := iter(loaded))
                seconds = time.perf_counter() - begin
                runs.append((requests(), seconds))
                batches.close()
    counts, times = zip(*runs, strict=True)
    return statistics.median(counts), statistics.median(times)


def _start_requests(data: Path, rounds: int) -> Result:
    return Result(_start(data, rounds)[0], "10,000 files, a billion records, shuffle=True")


def _start_seconds(data: Path, rounds: int) -> Result:
    return Result(_start(data, rounds)[1], "the same run")


def _requests_by_size(data: Path, _rounds: int) -> Result:
    """A whole epoch of one rank, which has a million records in both jobs."""
    costs = []
    with _served(data) as (files, requests):
        for millions in (500, 5):
            name, before = files.manifest(millions * 10**6 // _RECORDS_A_FILE), requests()
            batches = dataops_records.load(name, 1024, shuffle=True, shard=(1, millions))
            size = sum(sum(map(len, batch)) for batch in batches)
            costs.append((requests() - before) / (size / 1e6))
    return Result(costs[0] / costs[1], f"{costs[0]:.2f} against {costs[1]:.2f} requests/MB")


def cases() -> Iterator[Case]:
    start = "manifest: first batch of rank 7 of 1,000"
    yield Case(f"{start}, requests", 400, _start_requests, at_most=True)
    yield Case(f"{start}, seconds", 3, _start_seconds, at_most=True)
    yield Case(
        "manifest: requests per MB, 500 M records to 5 M", 2, _requests_by_size, at_most=True
    )
