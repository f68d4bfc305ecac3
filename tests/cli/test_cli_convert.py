"""`dataops convert`."""

import gzip
import itertools
import os
import random
import signal
import tracemalloc
import zlib
from collections import Counter
from pathlib import Path

import pytest
import tensorflow as tf
from command_line import COMPRESSIONS, dataops, finish, numbered, read, start, write
from records import flip

from dataops_records.cli import converting, shuffling

pytestmark = pytest.mark.usefixtures("scratch_folder")


def shards(folder="out", compression="none"):
    return [read(path, compression) for path in sorted(Path(folder).iterdir())]


def records(folder="out", compression="none"):
    return [payload for shard in shards(folder, compression) for payload in shard]


@pytest.mark.parametrize("compression", COMPRESSIONS)
def test_each_input_becomes_a_shard_that_stock_reads(compression):
    rng = random.Random(0)
    # The first is longer than a block of the compressor, and the second exactly as long.
    contents = [[rng.randbytes(n) for n in (0, 2_200_000, 7)], [bytes(2**20 - 16)], []]
    inputs = [
        write(Path(name), *both) for name, *both in zip("abc", contents, COMPRESSIONS, strict=True)
    ]
    result = dataops(
        "convert", *inputs, "--out", "out", "--compression", compression.upper(), "--json"
    )
    assert (result.code, result.err, result.json["records"]) == (0, "", 4)
    suffix = {"none": "", "gzip": ".gz", "zlib": ".zlib"}[compression]
    paths = [f"out/part-0000{n}-of-00003.tfrecord{suffix}" for n in range(3)]
    assert [shard["path"] for shard in result.json["shards"]] == paths
    assert shards("out", compression) == contents
    stock = tf.data.TFRecordDataset(paths, COMPRESSIONS[compression])
    assert list(stock.as_numpy_iterator()) == sum(contents, [])
    # These check the trailer.
    inflate = {"none": bytes, "gzip": gzip.decompress, "zlib": zlib.decompress}[compression]
    assert inflate(Path(paths[0]).read_bytes()) == inputs[0].read_bytes()


@pytest.mark.parametrize(
    "sizes", [[11], [6, 5], [3, 3, 3, 2], [1] * 11, [1] * 11 + [0, 0]], ids=lambda s: str(len(s))
)
def test_shards_are_even_and_keep_the_order(sizes):
    write(Path("a"), numbered(3))
    write(Path("b"), [])
    write(Path("c"), numbered(8, first=3), "gzip")
    assert dataops("convert", "a", "b", "c", "--out", "out", "--shards", len(sizes)).code == 0
    assert list(map(len, shards())) == sizes
    assert records() == numbered(11)


@pytest.mark.parametrize(
    "memory", [2**20, 5000, 1], ids=["in memory", "in partitions", "partitions of one"]
)
def test_a_shuffle_depends_on_the_seed_and_the_records_alone(memory, monkeypatch):
    monkeypatch.setattr(shuffling, "MEMORY_BYTES", memory)
    monkeypatch.setattr(shuffling, "_MAX_PARTITIONS", 4)
    write(Path("whole"), numbered(200))
    write(Path("halves/a"), numbered(50), "gzip")
    write(Path("halves/b"), numbered(150, first=50), "zlib")
    for source, out, seed in ("whole", "x", 1), ("halves", "y", 1), ("whole", "z", 2):
        assert dataops("convert", source, "--out", out, "--shuffle", "--seed", seed).code == 0
    assert records("x") == records("y") != records("z")
    assert sorted(records("x")) == numbered(200)
    assert list(map(len, shards("y"))) == [100, 100]
    assert 35 < len(set(shards("y")[0]) & set(numbered(100))) < 65


def test_every_order_is_equally_likely_through_partitions(monkeypatch):
    monkeypatch.setattr(shuffling, "MEMORY_BYTES", 150)  # Two of these records.
    paths = (b"%d" % n for n in itertools.count())
    orders = Counter()
    for seed in range(600):
        batches = shuffling.shuffled(
            [[b"a", b"b", b"c"]], 3, 51, random.Random(seed), paths.__next__
        )
        orders[b"".join(sum(batches, []))] += 1
    assert len(orders) == 6 and all(70 < times < 130 for times in orders.values())


def test_shuffling_compressed_input_needs_little_memory(monkeypatch):
    monkeypatch.setattr(shuffling, "MEMORY_BYTES", 2**21)
    write(Path("a"), [bytes(10_000)] * 4000, "gzip")
    tracemalloc.start()
    result = dataops("convert", "a", "--out", "out", "--shuffle", "--json")
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert result.json["records"] == 4000
    assert peak < 10_000_000  # A quarter of the data.


def test_damage_fails_unless_it_may_be_dropped():
    flip(flip(write(Path("a"), numbered(6)), 36 + 15), 4 * 36)
    result = dataops("convert", "a", "--out", "out", "--json")
    assert (result.code, result.json["ok"], result.json["shards"]) == (1, False, [])
    assert "--drop-damaged" in result.err
    assert not Path("out").exists()
    result = dataops("convert", "a", "--out", "out", "--drop-damaged")
    assert (result.code, result.err.count("a: record")) == (0, 2)
    assert "dropped 2 damaged ranges" in result.out
    assert records() == [numbered(6)[n] for n in (0, 2, 3, 5)]


def test_files_of_another_kind_are_not_dropped_as_damage():
    write(Path("good"), numbered(1))
    Path("pointer").write_text("version https://git-lfs.github.com/spec/v1\n")
    Path("table").write_text("a,b,c\n" * 9)
    for inputs in ["good", "pointer"], ["table"]:
        assert dataops("convert", *inputs, "--out", "out", "--drop-damaged").code == 1
        assert not Path("out").exists()


@pytest.mark.parametrize(
    "route", ["same path", "linked input", "linked folder", "symlink", "hard link"]
)
def test_the_input_is_never_overwritten(route):
    shard = write(Path("data/part-00000-of-00001.tfrecord"), numbered(5))
    source, out = shard, Path("out")
    if route == "same path":
        out = shard.parent
    elif route == "linked input":
        source, out = Path("link"), shard.parent
        source.symlink_to(shard)
    elif route == "linked folder":
        out.symlink_to("data")
    else:
        out.mkdir()
        (os.symlink if route == "symlink" else os.link)(shard.absolute(), out / shard.name)
    result = dataops("convert", source, "--out", out, "--shuffle")
    assert result.code == 2
    assert "neither overwrites" in result.err
    assert shards("data") == [numbered(5)]


def test_new_shards_do_not_mix_with_old_ones():
    write(Path("a"), numbered(4))
    assert dataops("convert", "a", "--out", "out", "--shards", 2).code == 0
    assert dataops("convert", "a", "--out", "out", "--shards", 3).code == 2
    assert dataops("convert", "a", "--out", "out", "--prefix", "test").code == 0
    assert len(shards()) == 3


@pytest.mark.parametrize(
    "options",
    [
        [],
        ["--out", "a"],
        ["--out", ""],
        ["--out", "out", "--shards", "0"],
        ["--out", "out", "--compression", "snappy"],
        ["--out", "out", "--seed", "1"],
        ["--out", "out", "--prefix", "../up"],
    ],
)
def test_wrong_use_writes_nothing(options):
    write(Path("a"), numbered(1))
    assert dataops("convert", "a", *options).code == 2
    assert os.listdir() == ["a"]


@pytest.mark.parametrize("shuffle", [[], ["--shuffle"]])
@pytest.mark.parametrize("records_later", [4, 6])
def test_an_input_that_changes_between_the_passes(records_later, shuffle, monkeypatch):
    def check_and_change(paths, check=converting.check_files):
        reports = check(paths)
        write(Path("a"), numbered(records_later))
        return reports

    monkeypatch.setattr(converting, "check_files", check_and_change)
    write(Path("a"), numbered(5))
    result = dataops("convert", "a", "--out", "out", *shuffle)
    assert (result.code, os.listdir("out")) == (1, [])
    assert "a: it changed during the conversion" in result.err


def test_zstd_is_written_with_its_index_and_read_back():
    write(Path("a"), numbered(100_000))
    assert (
        dataops("convert", "a", "--out", "z", "--compression", "zstd", "--index-dir", "i").code == 0
    )
    assert os.listdir("z") == ["part-00000-of-00001.tfrecord.zst"]
    assert len(os.listdir("i/by-stamp")) == 1
    assert dataops("verify", "z", "--json").json["files"][0]["compression"] == "zstd"
    assert dataops("convert", "z", "--out", "out").code == 0
    assert records() == numbered(100_000)


def test_a_full_disk_leaves_nothing():
    write(Path("a"), numbered(1))
    write(Path("b"), numbered(10_000))
    limit = "import resource; resource.setrlimit(resource.RLIMIT_FSIZE, (100_000, 100_000))"
    result = finish(start("convert", "a", "b", "--out", "out", before=limit))
    assert result == (1, "", "dataops: out: File too large\n")
    assert os.listdir("out") == []


SIGNAL_IN_SECOND_SHARD = """
import signal
from dataops_records import _native

def write_some(writer, payloads, *rest, write_some=_native.Writer.write_some):
    if b"last" in payloads:
        signal.raise_signal({number})
    return write_some(writer, payloads, *rest)

_native.Writer.write_some = write_some
signal.signal(signal.SIGINT, signal.default_int_handler)  # A background job inherits SIG_IGN.
"""


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL])
def test_a_signal_leaves_no_shard(number):
    write(Path("a"), numbered(3))
    write(Path("b"), [*numbered(3), b"last"])
    command = "convert", "a", "b", "--out", "out"
    result = finish(start(*command, before=SIGNAL_IN_SECOND_SHARD.format(number=int(number))))
    assert result == (-number, "", "")
    left = [name[:9] for name in os.listdir("out")]
    assert left == ([".dataops-"] if number == signal.SIGKILL else [])
    assert dataops(*command).code == 0
    assert dataops("verify", "out", "--json").json["records"] == 7
