"""`RecordWriter`."""

import errno
import os
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
import tensorflow as tf
from records import every_compression, numbered, run_python

import tensorflow_dataops as dataops

pytestmark = pytest.mark.usefixtures("scratch_folder")


def read(path, compression=""):
    return list(tf.compat.v1.io.tf_record_iterator(path, compression))


@every_compression
def test_it_takes_the_place_of_stocks(compression, cache_folder):
    for name, kind in ("theirs", tf.io.TFRecordWriter), ("ours", dataops.RecordWriter):
        with kind(name, tf.io.TFRecordOptions(compression)) as writer:
            writer.write(b"a")
            writer.flush()
            writer.write(b"")
        writer.close()
    assert read("ours", compression) == read("theirs", compression) == [b"a", b""]
    assert sorted(os.listdir()) == ["ours", "theirs"]
    assert os.stat("ours").st_mode == os.stat("theirs").st_mode
    assert len(list(cache_folder.glob("by-stamp/*"))) == 1


def test_the_file_appears_when_it_is_closed(monkeypatch, tmp_path):
    writer = dataops.RecordWriter(Path("new/a"))
    writer.write_many(iter(numbered(3, size=2**20)))
    writer.write_many([bytearray(b"b"), memoryview(b"c")])
    assert not Path("new/a").exists()
    monkeypatch.chdir("new")
    writer.close()
    assert read(str(tmp_path / "new/a")) == [*numbered(3, size=2**20), b"b", b"c"]
    with pytest.raises(ValueError, match="closed"):
        writer.write(b"late")


def test_an_exception_leaves_no_file():
    with pytest.raises(KeyError), dataops.RecordWriter("a", "gzip") as writer:
        writer.write(bytes(3 * 2**20))
        raise KeyError
    assert os.listdir() == []


def test_a_writer_that_is_never_closed_says_so(caplog):
    dataops.RecordWriter("a").write(b"lost")
    assert os.listdir() == []
    assert "a was not written, because its RecordWriter was never closed" in caplog.text


def test_nothing_is_overwritten():
    first, second = dataops.RecordWriter("a"), dataops.RecordWriter("a")
    first.write(b"first")
    first.close()
    for late in second.close, lambda: dataops.RecordWriter("a"):
        with pytest.raises(FileExistsError, match="never overwritten"):
            late()
    assert (os.listdir(), read("a")) == (["a"], [b"first"])


def test_a_wrong_record_spoils_nothing():
    with dataops.RecordWriter("a") as writer:
        for method, wrong in (writer.write, "text"), (writer.write_many, b"bytes"):
            with pytest.raises(TypeError):
                method(wrong)
        with pytest.raises(ValueError, match="up to 2 GiB"):
            writer.write(bytes(2**31 + 1))  # Its pages are never touched.
        writer.write(b"good")
    assert read("a") == [b"good"]


@pytest.mark.parametrize("path", ["", "folder/", "a\0b", "hdfs://host/a"])
def test_paths_that_name_no_file(path):
    with pytest.raises(ValueError, match="path must"):
        dataops.RecordWriter(path)
    assert os.listdir() == []


def test_threads_may_share_one():
    records = numbered(2000, size=5000)
    with dataops.RecordWriter("a", "ZLIB") as writer, ThreadPoolExecutor(4) as pool:
        list(pool.map(writer.write, records))
    assert sorted(read("a", "ZLIB")) == sorted(records)


def test_a_failed_write_is_never_published():
    script = """
import os, resource, dataops_records
resource.setrlimit(resource.RLIMIT_FSIZE, (100_000, resource.RLIM_INFINITY))
writer = dataops_records.RecordWriter("a")
for step in lambda: writer.write(bytes(2**24)), writer.close:
    try:
        step()
    except OSError as error:
        print(error.errno)
    resource.setrlimit(resource.RLIMIT_FSIZE, (resource.RLIM_INFINITY,) * 2)
"""
    assert run_python("-c", script).split() == [str(errno.EFBIG)] * 2
    assert os.listdir() == []


def test_a_forked_child_leaves_its_parents_writer_alone():
    script = """
import os, dataops_records
writer = dataops_records.RecordWriter("a", "GZIP")
writer.write(bytes(2**22))
if os.fork() == 0:
    for step in lambda: writer.write(b"child"), writer.close:
        try:
            step()
        except OSError:
            print("refused")
    dataops_records.write("child", [bytes(2**22)], compression="GZIP")
    raise SystemExit
assert os.wait()[1] == 0
writer.close()
"""
    assert run_python("-c", script).split() == ["refused"] * 2
    assert read("a", "GZIP") == [bytes(2**22)]
    assert dataops.count("child") == 1


def test_a_signals_handler_may_close_it():
    script = """
import os, signal, dataops_records
writer, record, count = dataops_records.RecordWriter("a", "GZIP"), os.urandom(2**24), 0
signal.signal(signal.SIGALRM, lambda *_: writer.close())
writer.write(record)
signal.setitimer(signal.ITIMER_REAL, 0.02)
try:
    while True:
        writer.write(record)
except ValueError as error:
    print(error)
"""
    assert "closed" in run_python("-c", script)
    assert len(set(read("a", "GZIP"))) == 1
