"""`write`, with stock TensorFlow as the reader."""

import errno
import gzip
import os
import random
import signal
import zlib
from pathlib import Path

import numpy as np
import pytest
import tensorflow as tf
from records import every_compression, flat, numbered, run_python, start_python
from records import write as write_with_stock

import dataops_records
import tensorflow_dataops as dataops
from dataops_records._write import shards as sharding

pytestmark = pytest.mark.usefixtures("scratch_folder")
CODECS = [None, "GZIP", "ZLIB", "ZSTD"]


def read(paths, compression=""):
    return [list(tf.compat.v1.io.tf_record_iterator(path, compression)) for path in paths]


def mixed_sizes():
    """Several blocks, with records across their ends, and one that ends with a block."""
    rng = random.Random(0)
    sizes = [2**20 - 16, 0, 2_200_000, *(rng.randrange(3000) for _ in range(700))]
    return [rng.randbytes(size // 2).hex().encode() for size in sizes]


@every_compression
@pytest.mark.parametrize("records", [mixed_sizes(), [bytes(2**20 - 16)], []], ids=len)
def test_the_stream_is_stocks(records, compression):
    (path,) = dataops.write("out", records, compression=compression)
    suffix = {"": "", "GZIP": ".gz", "ZLIB": ".zlib"}[compression]
    assert path == f"out/part-00000-of-00001.tfrecord{suffix}"
    assert os.listdir("out") == [Path(path).name]
    assert list(tf.data.TFRecordDataset(path, compression).as_numpy_iterator()) == records
    inflate = {"": bytes, "GZIP": gzip.decompress, "ZLIB": zlib.decompress}[compression]
    assert inflate(Path(path).read_bytes()) == Path(write_with_stock("stock", records)).read_bytes()


@pytest.mark.parametrize("compression", CODECS)
@pytest.mark.parametrize("records", [mixed_sizes(), []], ids=len)
def test_no_scan_is_needed(records, compression, cache_folder):
    paths = dataops.write("out", records, shards=2, compression=compression, index_dir="indexes")
    written = {path: path.stat().st_ino for path in Path("indexes").rglob("*.index")}
    before = dataops.stats()["bytes_read"]
    assert dataops.count(paths, index_dir="indexes") == len(records)
    assert dataops.stats()["bytes_read"] - before < 200_000  # Samples.
    assert dataops.build_index(paths, index_dir="indexes") == len(records)
    assert list(dataops.TFRecordDataset(paths).as_numpy_iterator()) == records
    source = dataops.RecordSource(paths, index_dir="indexes")
    for number in range(len(records))[::-50]:
        assert source[number] == records[number]
    assert {path: path.stat().st_ino for path in Path("indexes").rglob("*.index")} == written
    assert not cache_folder.exists()


@pytest.mark.parametrize("compression", CODECS[1:])
def test_a_late_record_is_read_without_the_earlier_ones(compression):
    rng = random.Random(1)
    records = [rng.randbytes(100_000) for _ in range(100)]
    source = dataops.RecordSource(dataops.write("out", records, compression=compression))
    before = dataops.stats()["bytes_read"]
    assert source[-1] == records[-1]
    assert dataops.stats()["bytes_read"] - before < 3_000_000


@pytest.mark.parametrize("compression", CODECS)
def test_a_file_depends_on_its_records_alone(compression):
    records, threads, contents = mixed_sizes(), dataops.configure()["threads"], set()
    try:
        for count, data in [(1, records), (7, iter(records)), (2, [records[:9], records[9:]])]:
            dataops.configure(threads=count)
            (path,) = dataops.write(f"out{count}", data, compression=compression)
            contents.add(Path(path).read_bytes())
    finally:
        dataops.configure(threads=threads)
    assert len(contents) == 1


COLUMNS = {"n": np.arange(11), "text": [f"row {n}" for n in range(11)]}
SOURCES = {
    "columns": lambda: COLUMNS,
    "chunks": lambda: ({k: v[n : n + 4] for k, v in COLUMNS.items()} for n in (0, 4, 11, 8)),
    "records": lambda: dataops.encode_examples(COLUMNS),
    "generator": lambda: map(bytearray, dataops.encode_examples(COLUMNS)),
    "mixed": lambda: [dataops.encode_examples(COLUMNS)[0], {k: v[1:] for k, v in COLUMNS.items()}],
    "dataset of columns": lambda: tf.data.Dataset.from_tensor_slices(COLUMNS).batch(5),
    "dataset of records": lambda: tf.data.Dataset.from_tensor_slices(SOURCES["records"]()),
    "dataset of batches": lambda: SOURCES["dataset of records"]().batch(3),
}


@pytest.mark.parametrize("source", SOURCES)
@pytest.mark.parametrize("sizes", [[11], [4, 4, 3], [1] * 11 + [0]], ids=len)
def test_shards_are_even_and_keep_the_order(source, sizes, monkeypatch):
    monkeypatch.setattr(sharding, "SHARD_BYTES", 200)
    paths = dataops.write(Path("a/b"), SOURCES[source](), shards=len(sizes), prefix="train")
    assert paths == [f"a/b/train-{n:05}-of-{len(sizes):05}.tfrecord" for n in range(len(sizes))]
    assert list(map(len, read(paths))) == sizes
    assert flat(read(paths)) == dataops.encode_examples(COLUMNS)
    assert len(os.listdir("a/b")) == len(sizes)


@pytest.mark.parametrize(("count", "sizes"), [(7, [3, 3, 1]), (6, [3, 3]), (0, [0])])
def test_by_default_shards_have_a_size(count, sizes, monkeypatch):
    monkeypatch.setattr(sharding, "SHARD_BYTES", 100)
    paths = dataops.write("out", iter(numbered(count, size=24)))
    assert list(map(len, read(paths))) == sizes
    assert paths[0] == f"out/part-00000-of-{len(sizes):05}.tfrecord"


def test_a_generator_may_reuse_its_arrays():
    def chunks(array):
        for array[:] in range(3):
            yield {"x": array}

    expected = dataops.encode_examples({"x": [0, 0, 1, 1, 2, 2]})
    assert read(dataops.write("out", chunks(np.zeros(2, np.int64)))) == [expected]


def test_a_column_keeps_its_type_from_chunk_to_chunk():
    chunks = [{"x": [None]}, {"x": [0.5]}, {"x": np.array([1])}, {"x": [2, []]}]
    expected = dataops.encode_examples({"x": [None, 0.5, 1, 2, []]})
    assert read(dataops.write("out", chunks)) == [expected]
    with pytest.raises(TypeError, match="'x' has floats in the rows from 2, but had integers"):
        dataops.write("other", [{"x": [1, 2]}, {"x": [0.5]}])
    with pytest.raises(ValueError, match="column 'x', row 3: "):
        dataops.write("other", [b"", {"x": [1]}, {"x": [1, 2**63]}])
    assert os.listdir("other") == []


@pytest.mark.parametrize(
    ("arguments", "error"),
    [
        ({"folder": ""}, ValueError),
        ({"folder": "hdfs://host/a"}, ValueError),
        ({"shards": 0}, ValueError),
        ({"shards": 100_000}, ValueError),
        ({"shards": 1.5}, TypeError),
        ({"compression": "SNAPPY"}, ValueError),
        ({"prefix": "../up"}, ValueError),
        ({"prefix": ".hidden"}, ValueError),
        ({"data": b"one record"}, TypeError),
        ({"data": None}, TypeError),
        ({"data": np.array([b"a\0"])}, TypeError),
        ({"data": {"a": [1], "b": []}}, ValueError),
    ],
)
def test_wrong_arguments_make_nothing(arguments, error):
    with pytest.raises(error):
        dataops.write(**{"folder": "out", "data": [b""], **arguments})
    assert os.listdir() == []


@pytest.mark.parametrize(
    ("item", "text"),
    [("text", "got str"), (tf.train.Example(), "SerializeToString"), ({"a": 1}, "each row")],
)
def test_items_that_are_not_records(item, text):
    with pytest.raises(TypeError, match=text):
        dataops.write("out", [b"", item])
    assert os.listdir("out") == []


def test_nothing_is_overwritten_or_mixed_in():
    paths = dataops.write("out", numbered(4), shards=2)
    for options in {"shards": 2}, {"shards": 3}, {"compression": "zstd"}:
        with pytest.raises(FileExistsError, match=paths[0]):
            dataops.write("out", [b"new"], **options)
    dataops.write("out", [b"new"], prefix="part-b")
    assert flat(read(paths)) == numbered(4)


@pytest.mark.parametrize("has_links", [True, False])
@pytest.mark.parametrize("name", ["part-00001-of-00002.tfrecord", "part-00000-of-00009.tfrecord"])
def test_a_shard_that_appears_meanwhile_is_left_alone(name, has_links, monkeypatch):
    def records():
        yield b"ours"
        Path("out", name).write_text("theirs")

    def refuse(*_):
        raise PermissionError(errno.EPERM, "no links here")

    if not has_links:
        monkeypatch.setattr(os, "link", refuse)
    with pytest.raises(FileExistsError, match=name):
        dataops.write("out", records(), shards=2)
    assert [(path.name, path.read_text()) for path in Path("out").iterdir()] == [(name, "theirs")]
    assert read(dataops.write("other", [b"ours"])) == [[b"ours"]]


def test_an_error_of_the_source_passes_unchanged(monkeypatch):
    monkeypatch.setattr(sharding, "SHARD_BYTES", 2**20)

    def records():
        yield from numbered(3, size=2**20)
        raise ConnectionResetError(errno.ECONNRESET, "the database went away")

    with pytest.raises(ConnectionResetError, match="went away$"):
        dataops.write("out", records(), compression="GZIP")
    assert os.listdir("out") == []


def test_an_index_folder_that_cannot_be_written_costs_no_data(caplog):
    Path("file").touch()
    assert read(dataops.write("out", [b"a"], index_dir="file/indexes")) == [[b"a"]]
    assert "Cannot write an index" in caplog.text


def test_a_full_disk_leaves_nothing():
    script = """
import os, resource, dataops_records
resource.setrlimit(resource.RLIMIT_FSIZE, (1_500_000, 1_500_000))
for compression in None, "GZIP", "ZLIB", "ZSTD":
    for size in 2**20 + 500_000, 20 * 2**20:
        try:
            dataops_records.write("out", [b"", os.urandom(size)], shards=2, compression=compression)
        except OSError as error:
            print(error.errno, error.filename, os.listdir("out"))
"""
    assert run_python("-c", script).splitlines() == [f"{errno.EFBIG} out []"] * 8


def test_a_killed_process_leaves_no_shard():
    script = """
import os, dataops_records
dataops_records._write.shards.SHARD_BYTES = 2**20
def records():
    yield from [bytes(2**20)] * 5
    os.kill(os.getpid(), 9)
dataops_records.write("out", records())
"""
    process = start_python("-c", script)
    process.communicate()
    assert process.returncode == -signal.SIGKILL
    with pytest.raises(FileNotFoundError):
        dataops_records.count("out")
    assert dataops_records.count(dataops.write("out", [b"again"])) == 1


def test_memory_is_bounded_and_tensorflow_is_not_needed():
    script = """
import re, sys, numpy as np, dataops_records
def peak():
    return int(re.search(r"VmHWM:\\s*(\\d+)", open("/proc/self/status").read())[1]) // 1024
dataops_records.configure(threads=2)
before = peak()
images = np.broadcast_to(np.zeros(10_000, np.float16), (6000, 10_000))
dataops_records.write("a", {"image": images, "same": list(images)}, compression="ZSTD")
dataops_records.write("b", (bytes(10_000) for _ in range(20_000)), compression="ZSTD", shards=2)
print(peak() - before, "tensorflow" in sys.modules)
"""
    megabytes, has_tensorflow = run_python("-c", script).split()
    assert int(megabytes) < 100 and has_tensorflow == "False"
