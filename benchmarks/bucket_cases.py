"""The cases of a bucket: 30 ms to the first byte, and 100 MB/s for each reply."""

import functools
import os
import subprocess
import sys
import tempfile
import urllib.request
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from unittest import mock

import tensorflow as tf

import tensorflow_dataops as dataops
from benchmarks import memory, stock
from benchmarks.measure import Case, Contest, Result, Run, Unavailable, compare, consume
from benchmarks.object_store import settings_for
from benchmarks.storage_cases import LAYOUTS, READERS, Reader, first_batch
from benchmarks.workloads import CLICKS, SMALL_FILES, Workload

Measure = Callable[[Sequence[str], int], Result]


def compile_stock_client(library: Path) -> None:
    """TensorFlow's own client for GCS, which serves stockgs:// from the server in SLOW_STORE."""
    if not library.exists():
        source, include = Path(__file__).with_name("stock_client.cc"), tf.sysconfig.get_include()
        folders = (include, f"{include}/external/curl/include", f"{include}/include")
        flags = ["-std=c++17", "-O1", "-DNDEBUG", "-fPIC", "-shared", "-w"]
        flags += [f"-isystem{folder}" for folder in folders]
        subprocess.run(
            ["g++", *flags, source, *tf.sysconfig.get_link_flags(), "-o", library], check=True
        )


@functools.cache
def _load_stock_client(data: Path) -> None:
    compile_stock_client(library := data / f"stock_client-{tf.__version__}.so")
    tf.load_library(str(library))
    os.environ[memory.LIBRARY_VARIABLE] = str(library)


@contextmanager
def _served(files: Sequence[str], failing: float = 0) -> Iterator[dict[str, str]]:
    """Serves `files` in the bucket "b", from a process of its own."""
    if not os.environ.get("ONLY_LOOPBACK"):
        raise Unavailable("this needs a network with only loopback; see on_loopback.sh")
    with tempfile.TemporaryDirectory(dir=Path(files[0]).parent) as folder:
        Path(folder, "b").mkdir()
        for path in files:
            os.link(path, Path(folder, "b", Path(path).name))
        command = [sys.executable, "-m", "benchmarks.object_store", folder, str(failing)]
        with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
            try:
                yield settings_for(next(server.stdout or iter([])).strip())
            finally:
                server.terminate()


def _in_bucket(measure: Measure, workload: Workload, data: Path, rounds: int) -> Result:
    files = workload.files(data)
    with _served(files) as settings:
        os.environ.update(settings)
        _load_stock_client(data)
        return measure([f"gs://b/{Path(path).name}" for path in files], rounds)


def _stock_names(files: Sequence[str]) -> list[str]:
    return ["stock" + path for path in files]


def _stock(files: Sequence[str]) -> dict[str, Run]:
    # That client has a buffer of its own, so the size of reads makes no difference.
    return stock.for_slow_storage(
        _stock_names(files), CLICKS.batch, kilobytes=[256], at_once=[8, 16]
    )


def _speed(reader: Reader, files: Sequence[str], rounds: int) -> Result:
    return compare(Contest(consume(stock.untuned(reader(files))), _stock(files)), rounds)


def _through_tensorflow(reader: Reader, files: Sequence[str], rounds: int) -> Result:
    return _speed(lambda _: reader(_stock_names(files)), files, rounds)


def _memory_through_tensorflow(files: Sequence[str], _: int) -> Result:
    ours = memory.peaks("batch", _stock_names(files)).megabytes
    theirs = memory.peaks("16 files", _stock_names(files), stock=True).megabytes
    return Result(ours / theirs, f"{ours:.0f} against {theirs:.0f} MB")


def _sent() -> int:
    with urllib.request.urlopen(os.environ["SLOW_STORE"] + "/-/sent") as reply:
        return int(reply.read())


def _bytes_fetched(workload: Workload, data: Path, _: int) -> Result:
    size = sum(map(os.path.getsize, workload.files(data)))

    def measure(files: Sequence[str], _: int) -> Result:
        def share(*datasets: tf.data.Dataset) -> float:
            before = _sent()
            for dataset in datasets:
                consume(dataset)()
            return (_sent() - before) / size

        def shards(shuffle: str | None) -> list[tf.data.Dataset]:
            return [
                dataops.load(files, CLICKS.batch, shuffle=shuffle, shard=(i, 8)) for i in range(8)
            ]

        shares = {name: share(reader(files)) for name, reader in READERS.items()}
        shares |= {"8 shards": share(*shards(None)), "8 shuffled shards": share(*shards("window"))}
        detail = ", ".join(f"{name} {value:.2f}" for name, value in shares.items())
        return Result(max(shares.values()), detail)

    return _in_bucket(measure, workload, data, 1)


def _failing(workload: Workload, data: Path, rounds: int) -> Result:
    files = workload.files(data)

    def run(settings: dict[str, str]) -> Run:
        os.environ.update(settings)
        names = [f"gs://b/{Path(path).name}" for path in files]
        read = consume(stock.untuned(READERS["load"](names)))
        return mock.patch.dict(os.environ, settings)(read)

    with _served(files) as sound, _served(files, failing=0.05) as faulty:
        return compare(Contest(run(faulty), {"no failures": run(sound)}), rounds)


@contextmanager
def _cache(data: Path, size: int) -> Iterator[None]:
    before = dataops.configure()
    with tempfile.TemporaryDirectory(dir=data) as folder:
        dataops.configure(cache_bytes=size, cache_dir=folder)
        try:
            yield
        finally:
            dataops.configure(cache_bytes=before["cache_bytes"], cache_dir=before["cache_dir"])


def _epoch_two(reader: Reader, workload: Workload, data: Path, rounds: int) -> Result:
    local = workload.files(data)

    def measure(files: Sequence[str], rounds: int) -> Result:
        ours, theirs = (consume(stock.untuned(reader(names))) for names in (files, local))
        ours()
        os.sync()  # Writing the cache back would take cores from both sides.
        before = _sent()
        result = compare(Contest(ours, {"local files": theirs}), rounds)
        if fetched := _sent() - before:
            raise AssertionError(f"later epochs fetched {fetched} bytes")
        return result

    with _cache(data, 2 * workload.size):
        return _in_bucket(measure, workload, data, rounds)


def _half_cached(workload: Workload, data: Path, rounds: int) -> Result:
    size = sum(map(os.path.getsize, workload.files(data)))

    def measure(files: Sequence[str], rounds: int) -> Result:
        def hits(seed: int) -> float:
            before = _sent()
            consume(dataops.load(files, CLICKS.batch, shuffle=True, seed=seed))()
            return 1 - (_sent() - before) / size

        dataops.build_index(files)
        with _cache(data, size // 2):
            later = [hits(seed) for seed in range(1 + rounds)][1:]
        return Result(min(later), "of the bytes are not fetched, in the worst later epoch")

    return _in_bucket(measure, workload, data, rounds)


def cases() -> Iterator[Case]:
    for layout, workload in LAYOUTS.items():
        yield from _cases_of(layout, workload)


def _cases_of(layout: str, workload: Workload) -> Iterator[Case]:
    def case(name: str, target: float, measure: Measure, at_most: bool = False) -> Case:
        run = partial(_in_bucket, measure, workload)
        return Case(f"bucket, {layout}: {name}", target, run, at_most=at_most)

    for name, reader in READERS.items():
        yield case(name, 2 if "shuffle" in name else 2.5, partial(_speed, reader))
        if workload is SMALL_FILES:
            seconds = 3 if "shuffle" in name else 1
            yield case(f"first batch, {name}", seconds, partial(first_batch, reader), True)
    yield Case(f"bucket, {layout}: bytes fetched", 1.1, partial(_bytes_fetched, workload), True)
    yield Case(f"bucket, {layout}: 5% of requests fail", 0.7, partial(_failing, workload))
    for name in ("TFRecordDataset", "load"):
        yield case(f"TensorFlow's client, {name}", 0.9, partial(_through_tensorflow, READERS[name]))
    yield case("TensorFlow's client, memory", 1, _memory_through_tensorflow, True)
    for name in ("TFRecordDataset", "load", "shuffle=True"):
        run = partial(_epoch_two, READERS[name], workload)
        yield Case(f"cache, {layout}: epoch two, {name}", 0.8, run)
    yield Case(f"cache, {layout}: hits with half the data", 0.4, partial(_half_cached, workload))
