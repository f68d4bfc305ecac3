"""Ctrl-C, exit and fork, while a read is under way."""

import gzip
import select
import signal
import time
from pathlib import Path

import pytest
from records import run_python, start_python, write, write_shards

INTERRUPTED = """
import signal, sys
signal.signal(signal.SIGINT, signal.default_int_handler)  # A background job ignores it.
import tensorflow as tf
import tensorflow_dataops as dataops
path = sys.argv[1]
for call in sys.argv[2:]:
    try:
        print("ready", flush=True)
        eval(call)
    except KeyboardInterrupt:
        print("interrupted", flush=True)
"""


@pytest.fixture(scope="module")
def endless(tmp_path_factory):
    """A small file that takes minutes to read."""
    path = tmp_path_factory.mktemp("process") / "endless"
    member = gzip.compress(Path(write(path, [b""])).read_bytes() * 2**22)
    path.write_bytes(member * 1500)
    return path


LONG_CALLS = [
    "dataops.load(path, 1)",
    "dataops.count(path)",
    "next(iter(dataops.TFRecordDataset(path).skip(2**31 - 1).skip(2**31 - 1)))",
    "dataops.cardinality(dataops.TFRecordDataset(path), exact=True)",
    "dataops.cardinality(tf.data.Dataset.counter().filter(lambda _: True), exact=True)",
]


def test_ctrl_c_ends_a_long_call(endless):
    with start_python("-c", INTERRUPTED, endless, *LONG_CALLS) as process:
        try:
            for call in LONG_CALLS:
                assert process.stdout.readline() == "ready\n"
                time.sleep(0.7)
                process.send_signal(signal.SIGINT)
                assert select.select([process.stdout], [], [], 15)[0], call
                assert process.stdout.readline() == "interrupted\n", call
            process.communicate(timeout=15)
        finally:
            process.kill()


READ_WHILE_EXITING = """
import sys, threading, time
import dataops_records

def read():
    source = dataops_records.RecordSource(sys.argv[1:])
    while True:
        source[:]

for _ in range(3):
    threading.Thread(target=read, daemon=True).start()
time.sleep(0.2)
"""


def test_python_exits_while_daemon_threads_read(tmp_path):
    paths, _ = write_shards(tmp_path, [50, 50], size=5000)
    for _ in range(6):
        assert run_python("-c", READ_WHILE_EXITING, *paths) == ""


FORK_WHILE_READING = """
import os, sys, threading
import dataops_records
source = dataops_records.RecordSource(sys.argv[1:])
expected = source[:]

def read():
    while True:
        dataops_records.RecordSource(sys.argv[1:])[::3]

threading.Thread(target=read, daemon=True).start()
for _ in range(30):
    if (child := os.fork()) == 0:
        os._exit(source[:] != expected or dataops_records.count(sys.argv[1:]) != len(expected))
    assert os.waitpid(child, 0)[1] == 0
"""


def test_a_fork_inherits_no_lock_and_no_read(tmp_path):
    paths, _ = write_shards(tmp_path, [20] * 20, size=5000)
    assert run_python("-c", FORK_WHILE_READING, *paths) == ""
