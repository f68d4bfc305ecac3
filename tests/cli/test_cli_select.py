"""`--select`, what `head` leaves out, and `convert --shard-bytes` and `--sample`."""

import io
import os
import sys
from pathlib import Path

import pytest
import tensorflow as tf
from command_line import COMPRESSIONS, dataops, numbered, read, strict_json, write
from pictures import encoded, picture, write_images
from records import flip
from tfds_folders import edit_info, tfds_folder

import dataops_records
from dataops_records.cli.app import run

pytestmark = pytest.mark.usefixtures("scratch_folder")


def shards(folder="out"):
    return [read(path) for path in sorted(Path(folder).iterdir())]


def converted(*arguments, out="out"):
    result = dataops("convert", *arguments, "--out", out)
    assert result.code == 0, result.err
    return sum(shards(out), [])


def places(result):
    return [(os.path.basename(line["path"]), line["record"]) for line in result.lines]


@pytest.fixture
def data():
    for name, first, compression in zip("abc", (0, 100, 200), COMPRESSIONS, strict=True):
        write(Path("data", name), numbered(100, first), compression)
    return "data"


@pytest.mark.parametrize(
    "part, numbers",
    [
        ("[95:205]", [*range(95, 205)]),
        ("[-1%:]+[:2]+[150:151]", [297, 298, 299, 0, 1, 150]),
        ("[:50]+[:50]", [*range(50)] * 2),
        ("[:]", [*range(300)]),
    ],
)
def test_every_command_takes_just_those_records(data, part, numbers):
    for command in (["count"], ["verify"], ["verify", "--decode"], ["inspect"]):
        result = dataops(*command, data, "--select", part, "--json")
        assert (result.code, result.json["records"]) == (0, len(numbers))
    shown = places(dataops("head", data, "--select", part, "-n", 120))
    assert shown == [("abc"[n // 100], n % 100) for n in numbers[:120]]
    expected = [numbered(1, n)[0] for n in numbers]
    assert converted(data, "--select", part) == expected
    assert sorted(converted(data, "--select", part, "--shuffle", out="mixed")) == sorted(expected)


def test_it_goes_straight_to_the_records():
    write(Path("a"), [bytes(1000)] * 5000)
    dataops("index", "a", "--index-dir", "indexes")
    before = dataops_records.stats()["bytes_read"]
    result = dataops("head", "a", "--select", "[4000:]", "-n", 2, "--index-dir", "indexes")
    assert places(result) == [("a", 4000), ("a", 4001)]
    assert dataops_records.stats()["bytes_read"] - before < 500_000


def test_splits_of_tfds():
    folder = tfds_folder(Path("toy"), {"train": [10, 10], "test": [5], "other": [1, 1]})
    next(folder.glob("*-other.*")).unlink()
    assert dataops("count", folder, "--select", "train[25%:]+test", "--json").json["records"] == 20
    assert dataops("verify", folder, "--select", "test").code == 0
    assert (
        len(dataops("index", folder, "--select", "train[:3]+train[:3]", "--json").json["files"])
        == 1
    )
    assert converted(folder, "--select", "train[8:12]") == [b"8", b"9", b"10", b"11"]
    assert dataops("count", folder, "--select", "other").code == 1
    result = dataops("count", folder, "--select", "valid")
    assert result.code == 2 and "'train', 'test'" in result.err
    edit_info(folder, lambda info: info["splits"][1].update(shardLengths=["6"]))
    result = dataops("count", folder, "--select", "test")
    assert result.code == 1 and "dataset_info.json says 6" in result.err


@pytest.mark.parametrize("is_indexed", [False, True])
def test_only_the_damage_among_them_counts(is_indexed):
    path = write(Path("a"), numbered(100))
    if is_indexed:
        dataops("index", path)
    for number in (5, 40):
        flip(path, 36 * number + 20)
    assert dataops("verify", path, "--select", "[6:40]").code == 0
    result = dataops("verify", path, "--select", "[30:]", "--json")
    (lost,) = result.json["files"][0]["damage"]
    assert (result.code, result.json["records"]) == (1, 69)
    assert (lost["record"], lost["begin"], lost["end"]) == (40, 1440, 1476)
    assert dataops("count", path, "--select", "[30:]", "--json").json["records"] == 69
    result = dataops("head", path, "--select", "[39:42]")
    assert (result.code, places(result)) == (1, [("a", 39), ("a", 41)])
    assert dataops("convert", path, "--select", "[39:42]", "--out", "out").code == 1
    assert converted(path, "--select", "[39:42]", "--drop-damaged") == numbered(3, 39)[::2]


def test_a_bad_image_keeps_its_number():
    images = [encoded(picture(8, 8, n)) for n in range(9)]
    path = write_images("images", [*images[:7], images[7][:-30], images[8]])
    result = dataops("verify", path, "--decode", "--select", "[3:]", "--json")
    assert [bad["record"] for bad in result.json["files"][0]["undecodable"]] == [7]


def test_a_manifest_of_a_selection(data):
    assert dataops("index", data, "--select", "[95:205]", "--manifest", "m.dataops").code == 0
    assert list(dataops_records.RecordSource("m.dataops")) == numbered(110, 95)
    assert dataops("count", "m.dataops", "--json").json["records"] == 110
    assert places(dataops("head", "m.dataops", "--select", "[4:6]")) == [("a", 99), ("b", 0)]
    assert converted("m.dataops") == numbered(110, 95)
    assert dataops("index", data, "--select", "[:301]", "--manifest", "n.dataops").code == 2


def test_a_selection_that_jumps_between_files_counts_each_once(data):
    numbers = [number * 107 % 300 for number in range(60)] + [0]
    dataops_records.save_manifest(dataops_records.select(data, numbers), "m.dataops")
    each = [sum(number // 100 == file for number in numbers) for file in range(3)]
    for command in ("count", "verify", "inspect"):
        files = dataops(command, "m.dataops", "--json").json["files"]
        assert [file["records"] for file in files] == each
    assert places(dataops("head", "m.dataops", "-n", "4")) == [
        ("abc"[number // 100], number % 100) for number in numbers[:4]
    ]
    assert converted("m.dataops") == [numbered(300)[number] for number in numbers]
    assert list(map(len, shards())) == [21, 20, 20]


def test_no_records(data):
    for command in (["count"], ["verify", "--decode"], ["inspect"]):
        result = dataops(*command, data, "--select", "[5:5]", "--json")
        assert (result.code, result.json["records"]) == (0, 0)
    assert dataops("head", data, "--select", "[5:5]")[:2] == (0, "")


@pytest.mark.parametrize(
    "options, message",
    [
        (["--select", "5"], "not a TFDS folder"),
        (["--select", "[5"], "not a part"),
        (["--select", ""], "not a part"),
        (["--select", "[:301]"], "300 records"),
        (["--select", "[5:5]"], "nothing to convert"),
        (["--sample", "0"], "--sample must be"),
        (["--sample", "1.5"], "--sample must be"),
        (["--shard-bytes", "0"], "--shard-bytes must be"),
        (["--shard-bytes", "1XB"], "--shard-bytes must be"),
        (["--shard-bytes", "1M", "--shards", "2"], "not both"),
    ],
)
def test_wrong_use(data, options, message):
    result = dataops("convert", data, "--out", "out", *options)
    assert (result.code, os.listdir()) == (2, [data])
    assert message in result.err


@pytest.mark.parametrize("size, each", [("3600", 100), ("1kB", 28), ("2KiB", 57), ("1G", 300)])
def test_shard_bytes(data, size, each):
    result = dataops("convert", data, "--out", "out", "--shard-bytes", size, "--json")
    assert shards() == [numbered(300)[begin : begin + each] for begin in range(0, 300, each)]
    assert [shard["records"] for shard in result.json["shards"]] == list(map(len, shards()))


def test_sample(data):
    part, _ = dataops_records.split(data, [0.1, 0.9], seed=7)
    expected = list(dataops_records.RecordSource(part))
    for amount in ("30", "0.1", "10%"):
        assert converted(data, "--sample", amount, "--seed", 7, out=f"s{amount}") == expected
    assert len(shards("s30")) == 1
    assert converted(data, "--sample", 30) != expected
    assert converted(data, "--sample", 301, out="all") == numbered(300)
    both = converted(data, "--select", "[-20:]", "--sample", 9, "--shards", 3, out="both")
    assert list(map(len, shards("both"))) == [3, 3, 3]
    assert set(both) < set(numbered(20, 280))


def episode():
    made = tf.train.SequenceExample()
    features = made.context.feature
    features["id"].int64_list.value.append(7)
    features["a,b"].bytes_list.value.append("é".encode() * 5000)
    features["images"].bytes_list.value.extend([b"\xff" * 3000] * 50)
    for _ in range(50):
        made.feature_lists.feature_list["action"].feature.add().float_list.value.extend(range(99))
    return write(Path("a"), [made.SerializeToString()])


def test_head_prints_the_features_that_are_named():
    path = episode()
    (line,) = dataops("head", path, "--features", "id").lines
    assert (line["context"], line["feature_lists"]) == ({"id": {"int64": [7]}}, {})
    result = dataops("head", path, "--features", "id,action", "--features", "a,b")
    assert [*result.json["context"], *result.json["feature_lists"]] == ["a,b", "id", "action"]
    assert result.err == ""
    assert "has 'idd';" in dataops("head", path, "--features", "id,idd").err
    assert dataops("head", path, "--features", "id", "--raw").code == 2


def test_head_shortens_values_only_on_a_terminal(monkeypatch):
    class Terminal(io.StringIO):
        def isatty(self):
            return True

    def on_terminal(*options):
        monkeypatch.setattr(sys, "stdout", screen := Terminal())
        assert run(["head", "a", *options]) == 0
        return screen.getvalue()

    whole = dataops("head", episode()).out
    assert on_terminal("--full") == whole
    assert len(whole) > 200_000 and len(on_terminal()) < 2000 and len(on_terminal("--raw")) < 200
    line = strict_json(on_terminal())
    assert line["context"]["id"] == {"int64": [7]}
    assert line["context"]["a,b"]["bytes"][0].endswith("é... (10,000 bytes)")
    assert line["context"]["images"]["bytes"][-1] == "... (50 in all)"
    assert line["feature_lists"]["action"][0]["float"][-2:] == [9, "... (99 in all)"]
