"""`dataops convert` to and from Parquet."""

import random
import struct
import sys
from pathlib import Path

import pytest
import tensorflow as tf
from command_line import dataops, read, write
from records import flip

from dataops_records.cli import parquet_files

pa = pytest.importorskip("pyarrow")
pq = pytest.importorskip("pyarrow.parquet")
pytestmark = pytest.mark.usefixtures("scratch_folder")

FLOATS = [0.0, -0.0, 1e-45, 3.4e38, float("inf"), float("nan"), 0.1]
VALUES = {
    "int64_list": [0, -1, 2**63 - 1, -(2**63), 2**53 + 1],
    "float_list": FLOATS,
    "bytes_list": [b"", b"a\0", "größer".encode()],
}


def example(**features):
    kinds = {int: "int64_list", float: "float_list", bytes: "bytes_list"}
    stored = {key: {kinds[type(value)]: {"value": [value]}} for key, value in features.items()}
    return tf.train.Example(features={"feature": stored}).SerializeToString()


def random_record(rng, has_lists):
    def feature(kind, sizes):
        return {kind: {"value": rng.choices(VALUES[kind], k=rng.choice(sizes))}}

    context, lists = {}, {}
    for kind in VALUES:
        for name, sizes in {"one": [1], "a.b/some": [0, 1, 3], "none": [0]}.items():
            if rng.random() < 0.8:
                context[f"{name} {kind}"] = feature(kind, sizes)
            if has_lists and rng.random() < 0.8:
                steps = [feature(kind, sizes) for _ in range(rng.randrange(3))]
                lists[f"{name} {kind}"] = {"feature": steps}
    if rng.random() < 0.02:
        context |= {"rare": {"bytes_list": {"value": [b"\xff"]}}, "": feature("int64_list", [1])}
        context["nul\0"] = feature("int64_list", [1])
    record = tf.train.SequenceExample(
        context={"feature": context}, feature_lists={"feature_list": lists}
    )
    return record.SerializeToString()


def values(record):
    """By their bytes, which tell NaNs and zeros apart."""
    parsed = tf.train.SequenceExample.FromString(record)
    maps = parsed.context.feature, parsed.feature_lists.feature_list
    return [{key: value.SerializeToString() for key, value in each.items()} for each in maps]


def shards(folder):
    return [list(map(values, read(path))) for path in sorted(Path(folder).iterdir())]


def convert(*arguments):
    result = dataops("convert", *arguments)
    assert result.code == 0, result.err
    return result


@pytest.fixture
def numbers():
    for shard in range(2):
        write(Path(f"in/{shard}"), [example(n=50 * shard + n) for n in range(50)])


@pytest.mark.parametrize("has_lists", [False, True])
def test_there_and_back_keeps_every_value(monkeypatch, has_lists):
    monkeypatch.setattr(parquet_files, "_ROW_GROUP_BYTES", 1)
    rng = random.Random(0)
    for name, count, compression in ("a", 200, "gzip"), ("b", 0, "none"), ("c", 150, "none"):
        originals = [random_record(rng, has_lists) for _ in range(count)]
        write(Path("in", name), originals, compression)
        write(Path("plain", name), originals)
    there = convert("in", "--out", "tables", "--format", "parquet", "--json").json
    assert there["shards"] == [
        {"path": f"tables/part-0000{n}-of-00003.parquet", "records": count}
        for n, count in enumerate([200, 0, 150])
    ]
    assert convert("tables", "--out", "back", "--json").json["records"] == 350
    assert shards("back") == shards("plain")


def test_the_bits_of_a_nan_are_kept():
    nans = [struct.pack("<I", bits) for bits in (0x7FC00000, 0xFFC00001, 0x7FC12345)]
    originals = [example(x=1.5).replace(struct.pack("<f", 1.5), nan) for nan in nans * 3]
    convert(write(Path("in"), originals), "--out", "x.parquet")
    convert("x.parquet", "--out", "back")
    assert read(*Path("back").iterdir()) == originals


def test_one_file_is_an_ordinary_table_and_is_never_overwritten(numbers):
    convert("in", "--out", "all.parquet")
    assert pq.read_table("all.parquet").to_pydict() == {"n": list(range(100))}
    convert("in", "--out", "out", "--to", "parquet", "--compression", "gzip")
    for again in ["all.parquet"], ["out", "--format", "parquet", "--shards", 5]:
        result = dataops("convert", "in", "--out", *again)
        assert result.code == 2 and "exists" in result.err
    assert sorted(map(str, Path().iterdir())) == ["all.parquet", "in", "out"]


@pytest.mark.parametrize(
    "options",
    [
        ["--shards", 3],
        ["--shard-bytes", 700],
        ["--shuffle", "--seed", 4],
        ["--select", "[40:70]", "--shards", 2],
        ["--sample", 10, "--shuffle"],
    ],
)
def test_options_mean_the_same_in_every_direction(numbers, options):
    convert("in", "--out", "expected", *options)
    convert("in", "--out", "chosen", "--format", "parquet", *options)
    convert("chosen", "--out", "first")
    convert("in", "--out", "all", "--format", "parquet")
    convert("all", "--out", "second", *options)
    assert shards("first") == shards("second") == shards("expected")


def test_damage_is_dropped_only_if_asked(numbers):
    flip("in/0", 14)
    assert dataops("convert", "in", "--out", "x.parquet").code == 1
    convert("in", "--out", "x.parquet", "--drop-damaged")
    assert pq.read_table("x.parquet")["n"].to_pylist() == list(range(1, 100))


def test_the_names_of_folders_are_features():
    table = pa.table({"day": [7, 8, None], "code": ["007", "a/b", "7"], "x": [1, 2, 3]})
    pq.write_to_dataset(table, "in", partition_cols=["day", "code"])
    convert("in", "--out", "out", "--shards", 1)
    rows = (
        example(day=7, code=b"007", x=1),
        example(day=8, code=b"a/b", x=2),
        example(code=b"7", x=3),
    )
    assert shards("out") == [list(map(values, rows))]


@pytest.mark.parametrize(
    ("records", "message"),
    [
        ([example(x=1), example(x=0.5)], "'x' is"),
        ([example(x=1), b"\xff\xff"], "record 1"),
        ([example()], "no record has a feature"),
    ],
)
def test_records_that_a_table_cannot_hold_are_refused(records, message):
    result = dataops("convert", write(Path("in"), records), "--out", "out", "--format", "parquet")
    assert result.code == 1 and message in result.err and not list(Path("out").iterdir())


def test_tables_that_cannot_be_converted_are_named():
    pq.write_table(pa.table({"x": range(1000)}), "good", compression=None, write_page_checksum=True)
    pq.write_table(pa.table({"x": ["a"]}), "text.parquet")
    pq.write_table(pa.table({"when": pa.array([1], pa.date32())}), "dates.parquet")
    Path("cut.parquet").write_bytes(Path("good").read_bytes()[:-9])
    Path("flipped.parquet").write_bytes(Path("good").read_bytes())
    flip("flipped.parquet", 500)
    problems = {"text": "has strings", "dates": "'when'", "cut": "magic", "flipped": "CRC"}
    for name, problem in problems.items():
        result = dataops("convert", "good", f"{name}.parquet", "--out", "out", "--json")
        assert (result.code, result.json["ok"]) == (1, False)
        assert f"{name}.parquet: " in result.err and problem in result.err
        assert not list(Path("out").iterdir())


def test_wrong_use(numbers, monkeypatch):
    convert("in", "--out", "x.parquet")
    for arguments, message in [
        (["in", "x.parquet", "--out", "out"], "each kind on its own"),
        (["x.parquet", "--out", "y.parquet"], "Parquet already"),
        (["in", "--out", "y.parquet", "--compression", "zlib"], "no zlib"),
        (["in", "--out", "in/y.parquet"], "within the input"),
    ]:
        result = dataops("convert", *arguments)
        assert result.code == 2 and message in result.err
    monkeypatch.setitem(sys.modules, "pyarrow.parquet", None)
    assert "[parquet]" in dataops("convert", "x.parquet", "--out", "out").err
