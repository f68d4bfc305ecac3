"""`configure`, `stats`, and what the process holds under its limits."""

import ctypes
import json
import os
import time
from contextlib import suppress
from pathlib import Path

import pytest
import tensorflow as tf
import zstandard
from example_wire import INT64, example, feature
from pipelines import elements
from records import every_shuffle, flat, flip, run_python, start_python, write, write_shards

import dataops_records
import tensorflow_dataops as dataops
from dataops_records import _native


@pytest.fixture(autouse=True)
def restore_limits():
    usual = dataops.configure()
    yield
    dataops.configure(**usual)


def test_both_packages_share_the_limits():
    before = dataops.configure()
    dataops_records.configure(threads=7)
    assert dataops.configure() == {**before, "threads": 7}


@pytest.mark.parametrize(
    "bad", [{"threads": 0}, {"threads": 1.5}, {"memory_bytes": 512}, {"open_files": 2**70}]
)
def test_a_bad_limit_changes_nothing(bad):
    before = dataops.configure()
    with pytest.raises((TypeError, ValueError), match=next(iter(bad))):
        dataops.configure(**{"threads": 9, **bad})
    assert dataops.configure() == before


def test_limits_come_from_the_environment():
    script = "import dataops_records as r; print(*[*r.configure().values()][:3])"
    limits = {"DATAOPS_THREADS": "3", "DATAOPS_MEMORY_BYTES": "9000000", "DATAOPS_OPEN_FILES": "5"}
    assert run_python("-c", script, env=limits) == "3 9000000 5\n"
    refused = start_python("-c", script, env={"DATAOPS_MEMORY_BYTES": "2GB"})
    assert "DATAOPS_MEMORY_BYTES must be a whole number" in refused.communicate()[1]


@every_shuffle
def test_the_least_limits_let_a_larger_record_through(tmp_path, shuffle):
    paths, records = write_shards(tmp_path, [2, 3, 1], size=3 * 2**20)
    dataops.configure(threads=1, memory_bytes=2**20, open_files=1)
    assert sorted(flat(elements(dataops.load(paths, 2, shuffle=shuffle)))) == records
    assert sorted(elements(dataops.TFRecordDataset(paths, num_parallel_reads=3))) == records


def open_in(folder):
    """Once reading ahead has ended, since a read that is in flight keeps its descriptor."""
    requests = None
    while requests != (requests := dataops.stats()["requests"]):
        time.sleep(0.3)
    links = [os.path.realpath(link) for link in Path("/proc/self/fd").iterdir()]
    return sum(link.startswith(str(folder)) for link in links)


def test_idle_and_busy_readers_keep_within_open_files(tmp_path):
    paths, records = write_shards(tmp_path, [40] * 60, size=20_000)
    dataops.configure(open_files=8)
    idle = [iter(dataops.TFRecordDataset(paths, num_parallel_reads=30)) for _ in range(3)]
    heads = [[next(each).numpy() for _ in range(30)] for each in idle]
    assert 0 < open_in(tmp_path) <= 8
    busy = iter(dataops.load(paths, 100, shuffle="global"))
    assert sorted(flat(elements(busy))) == sorted(records)
    assert open_in(tmp_path) <= 8
    assert sorted(heads[0] + elements(idle[0])) == sorted(records)


def test_a_file_that_was_replaced_while_closed_is_an_error(tmp_path):
    paths, records = write_shards(tmp_path, [3, 3])
    dataops.configure(open_files=1)
    source = dataops_records.RecordSource(paths)
    assert [source[0], source[3]] == [records[0], records[3]]
    os.rename(write(tmp_path / "new", [b"7", b"8", b"9"]), paths[0])
    with pytest.raises(OSError, match="has changed"):
        source[0]


HOLD = """
import json, os, re, sys, time
import tensorflow as tf
import tensorflow_dataops as dataops

def status(name):
    return int(re.search(name + r":\\s*(\\d+)", open("/proc/self/status").read())[1])

path = sys.argv[1]
dataops.count(path)
next(iter(tf.data.TFRecordDataset(path).batch(2)))
before = status("VmRSS"), status("Threads")
iterator = iter({})
for _ in range({}):
    next(iterator)
time.sleep(0.3)
print(json.dumps([(status("VmHWM") - before[0]) / 1024, status("Threads") - before[1]]))
"""


def test_many_readers_share_threads_and_memory(tmp_path):
    (path,), _ = write_shards(tmp_path, [10_000], size=1000)
    names = "tf.data.Dataset.from_tensors(path).repeat(256)"
    pipeline = f"{names}.interleave(dataops.TFRecordDataset, 256).batch(256)"
    megabytes, threads = json.loads(run_python("-c", HOLD.format(pipeline, 600), path))
    assert megabytes < 300 and threads < 70


def test_read_ahead_counts_bytes(tmp_path):
    (path,), _ = write_shards(tmp_path, [100], size=2**20)
    script = HOLD.format("dataops.load(path, 50, epochs=None, num_threads=8)", 5)
    limits = {"DATAOPS_MEMORY_BYTES": str(160 * 2**20), "DATAOPS_THREADS": "8"}
    megabytes, _ = json.loads(run_python("-c", script, path, env=limits))
    assert megabytes < 160 + 2 * 50


SCAN = """
import re, sys
from dataops_records import _native, count
from dataops_records.cli.app import run

def status(name):
    return int(re.search(name + r":\\s*(\\d+)", open("/proc/self/status").read())[1]) // 1024

before, paths = status("VmRSS"), sys.argv[1:]
assert count(paths) == 2 * len(paths) and run(["verify", *paths]) == 0
print(status("VmHWM") - before)
"""


def test_files_of_records_beyond_the_budget_are_scanned_a_record_at_a_time(tmp_path):
    megabytes = 33  # From 32 on, malloc keeps nothing that was freed.
    packed = zstandard.compress(_native.frame([bytes(megabytes * 2**20)]))
    paths = [tmp_path / f"{number}.tfrecord" for number in range(8)]
    for path in paths:
        path.write_bytes(2 * packed)
    limits = {"DATAOPS_MEMORY_BYTES": str(16 * 2**20), "DATAOPS_THREADS": "8"}
    # Each of 8 threads has a decoder, and one record is being freed. On a busy machine a thread may
    # lose its core before it frees its record, so the best of a few runs counts.
    grown = (int(run_python("-c", SCAN, *paths, env=limits).split()[-1]) for _ in range(5))
    assert any(each < 5 * megabytes for each in grown)


RINGS = """
import os, sys, dataops_records
source = dataops_records.RecordSource(sys.argv[1])
assert len(source[::2]) == 10
print([os.path.realpath(f"/proc/self/fd/{number}") for number in os.listdir("/proc/self/fd")])
"""


def allows_io_uring(path):
    """Asks the kernel itself, so that a fault of ours is not taken for a refusal."""
    io_uring_setup, parameters = 425, ctypes.create_string_buffer(120)
    if (ring := ctypes.CDLL(None).syscall(io_uring_setup, 1, parameters)) < 0:
        return False
    os.close(ring)
    with open(path, "rb") as file, suppress(OSError):
        return os.preadv(file.fileno(), [bytearray(1)], 0, os.RWF_NOWAIT) == 1
    return False


@pytest.mark.parametrize("setting", ["0", "1"])
def test_io_uring_can_be_turned_off(tmp_path, setting):
    # Records that lie close together would be one read, which needs no ring.
    (path,), _ = write_shards(tmp_path, [20], size=20_000)
    if not allows_io_uring(path):
        pytest.skip("this kernel or file system has no io_uring")
    descriptors = run_python("-c", RINGS, path, env={"DATAOPS_IO_URING": setting})
    assert ("[io_uring]" in descriptors) == (setting == "1")


def change_of_stats(action):
    before = dataops.stats()
    action()
    return {name: value - before[name] for name, value in dataops.stats().items()}


def test_stats(tmp_path):
    records = [example(("x", feature(INT64, [number]))) for number in range(100)]
    packed, plain = write(tmp_path / "z", records, "GZIP"), write(tmp_path / "a", records)
    features = {"x": tf.io.FixedLenFeature([], tf.int64)}
    dataset = dataops.load(packed, 10, features=features)
    done = change_of_stats(lambda: list(dataset))
    assert (done["records"], done["damaged_ranges"], done["mismatched_records"]) == (100, 0, 0)
    assert done["bytes_read"] >= os.path.getsize(packed) and done["requests"] > 0
    assert min(done[f"{name}_seconds"] for name in ("reading", "inflating", "parsing")) > 0

    skipping = dataops.TFRecordDataset(flip(plain, 14), on_corruption="skip")
    done = change_of_stats(lambda: list(skipping))
    assert (done["records"], done["damaged_ranges"], done["inflating_seconds"]) == (99, 1, 0)

    wrong = dataops.load(packed, 100, features={"y": features["x"]}).ignore_errors()
    assert change_of_stats(lambda: list(wrong))["mismatched_records"] == 1
