"""`dataops head` and `dataops inspect`."""

import base64
import random
from pathlib import Path

import numpy as np
import pytest
import tensorflow as tf
from command_line import dataops, numbered, read, write
from records import flip

REAL_FILES = Path(__file__).parents[3] / "shared" / "real-files"


pytestmark = pytest.mark.usefixtures("scratch_folder")


def feature(kind=None, *values):
    return tf.train.Feature(**({f"{kind}_list": {"value": values}} if kind else {}))


def example(features):
    return tf.train.Example(features={"feature": features}).SerializeToString()


def sequence_example(context, lists):
    lists = {name: {"feature": steps} for name, steps in lists.items()}
    message = tf.train.SequenceExample(
        context={"feature": context}, feature_lists={"feature_list": lists}
    )
    return message.SerializeToString()


def pasted(path, *options):
    """What a user gets who pastes the end of the output."""
    result = dataops("inspect", path, *options)
    assert result.code == 0
    assert all(line.isprintable() for line in result.out.split("\n"))
    source = result.out.partition("JAX and NumPy.\n")[2]
    assert source.strip() == dataops("inspect", path, "--json", *options).json["python"]
    namespace = {"tf": tf}
    exec(source, namespace)
    return namespace


def test_head_decodes_each_sort_of_record():
    features = {
        "i": feature("int64", -(2**63), 2**63 - 1),
        "f": feature("float", 0.1, float("nan"), float("inf"), -float("inf")),
        "b\x1b": feature("bytes", "é\x1b\x9b".encode(), b"\xff"),
        "empty": feature("float"),
        "unset": feature(),
    }
    sequence = sequence_example({"n": feature("int64", 1)}, {"s": [feature("int64", 2), feature()]})
    event = tf.compat.v1.Event(wall_time=1.5, step=3).SerializeToString()
    write(Path("a"), [example(features), sequence, b"\xff\xfe", event, b""])
    result = dataops("head", "a")
    assert result.out.isascii() and "\x1b" not in result.out
    decoded = {
        "i": {"int64": [-(2**63), 2**63 - 1]},
        "f": {"float": [0.1, "NaN", "Infinity", "-Infinity"]},
        "b\x1b": {"bytes": ["é\x1b\x9b", {"base64": "/w=="}]},
        "empty": {"float": []},
        "unset": {},
    }
    bodies = [
        {"features": decoded},
        {"context": {"n": {"int64": [1]}}, "feature_lists": {"s": [{"int64": [2]}, {}]}},
        {"base64": "//4="},
        {"base64": base64.b64encode(event).decode()},
        {"features": {}},
    ]
    assert result.lines == [{"path": "a", "record": n, **body} for n, body in enumerate(bodies)]
    assert dataops("head", "a", "--json") == result
    assert [
        base64.b64decode(line["base64"]) for line in dataops("head", "a", "--raw").lines
    ] == read("a")


def test_head_loses_no_bit_of_a_float():
    values = np.frombuffer(random.Random(0).randbytes(8000), np.float32)
    values = np.append(values[np.isfinite(values)], np.float32([np.finfo("f").max, 1e-45, -0.0]))
    write(Path("a"), [example({"f": feature("float", *values)})])
    printed = dataops("head", "a").json["features"]["f"]["float"]
    assert np.float32(printed).tobytes() == values.tobytes()


def test_head_counts_over_all_files_and_steps_past_damage():
    flip(write(Path("a"), numbered(3)), 50)
    write(Path("b"), numbered(30), "gzip")
    result = dataops("head", "a", "b", "-n", 4)
    numbered_records = [(line["path"], line["record"]) for line in result.lines]
    assert (result.code, numbered_records) == (1, [("a", 0), ("a", 2), ("b", 0), ("b", 1)])
    assert "a: record 1, bytes 36 to 72" in result.err
    assert dataops("head", "a", "-n", 1).code == 0
    assert dataops("head", "a", "-n", 0) == (0, "", "")
    assert len(dataops("head", "b").lines) == 10


def test_joined_examples_and_unknown_fields_decode_as_in_tensorflow():
    first, second = example({"x": feature("int64", 1)}), example({"x": feature("int64", 2)})
    write(Path("a"), [first + second + b"\x78\x01"])
    stock = tf.io.parse_example(read("a"), pasted("a")["features"])
    assert dataops("head", "a").json["features"]["x"]["int64"] == stock["x"].numpy().tolist() == [2]


def test_inspect_describes_features():
    payloads = [
        example(
            {
                "scalar": feature("int64", n),
                "vector": feature("float", 1, 2, 3),
                "varying": feature("bytes", *[b"x"] * n),
                "mixed": feature("int64" if n else "float", 1),
                "untyped": feature(),
                "hollow": feature("int64", 1) if n else feature(),
                **({"rare": feature("int64", 1)} if n == 2 else {}),
            }
        )
        for n in range(4)
    ]
    write(Path("a"), payloads)
    found = dataops("inspect", "a", "--json").json
    sizes = list(map(len, payloads))
    assert found["record_bytes"] == {"min": min(sizes), "max": max(sizes), "mean": np.mean(sizes)}
    varying = {"types": ["bytes"], "length": {"min": 0, "max": 3}, "present": 4}
    assert found["features"]["varying"] == varying
    assert found["features"]["rare"]["present"] == 1
    assert "'mixed' is left out: it is both float and int64" in found["python"]
    features = pasted("a")["features"]
    assert features == {
        "scalar": tf.io.FixedLenFeature([], tf.int64),
        "vector": tf.io.FixedLenFeature([3], tf.float32),
        "varying": tf.io.VarLenFeature(tf.string),
        "hollow": tf.io.VarLenFeature(tf.int64),
        "rare": tf.io.VarLenFeature(tf.int64),
    }
    assert tf.io.parse_example(payloads, features)["scalar"].numpy().tolist() == [0, 1, 2, 3]


def test_odd_feature_names_survive_pasting():
    names = ["it's", 'a"b', "a\\", "x\n}", "\x1b[2J", "[red]", "größe", "\u202e", "\0", "", "a/b c"]
    payload = example({name: feature("int64", n) for n, name in enumerate([*names, "@@"])})
    write(Path("a"), [payload.replace(b"@@", b"\xff\n")])
    parsed = tf.io.parse_example(read("a"), pasted("a")["features"])
    assert {name: int(value[0]) for name, value in parsed.items()} == {
        name: n for n, name in enumerate(names)
    }
    assert "its name is not UTF-8" in dataops("inspect", "a").out
    assert "\\xff\n" in dataops("head", "a").json["features"]


def test_sequence_examples_parse_with_the_pasted_dicts():
    payloads = [
        sequence_example(
            {"id": feature("int64", n)},
            {
                "pairs": [feature("float", 1, 2)] * n,
                "ragged": [feature("int64", *range(step)) for step in range(n + 1)],
                **({"rare": [feature("bytes", b"x")]} if n == 1 else {}),
            },
        )
        for n in range(3)
    ]
    specs = pasted(write(Path("a"), payloads))
    assert specs["sequence_features"] == {
        "pairs": tf.io.FixedLenSequenceFeature([2], tf.float32),
        "ragged": tf.io.VarLenFeature(tf.int64),
        "rare": tf.io.FixedLenSequenceFeature([], tf.string, allow_missing=True),
    }
    *_, steps = tf.io.parse_sequence_example(
        payloads, specs["features"], specs["sequence_features"]
    )
    assert steps["pairs"].numpy().tolist() == [0, 1, 2]
    assert tf.io.parse_example(payloads, specs["features"])["id"].numpy().tolist() == [0, 1, 2]


def test_inspect_says_when_records_are_not_examples():
    write(Path("a"), numbered(3))
    result = dataops("inspect", "a")
    assert result.code == 0
    assert "The records are not Examples" in result.out and "features = " not in result.out
    write(Path("b"), [example({"x": feature("int64", 1)})])
    assert "Some records are not Examples (3 of" in dataops("inspect", "a", "b").out


def test_a_sample_is_declared_and_includes_the_shortest_and_longest_record():
    payloads = [example({"x": feature("int64", 1), "y": feature("int64", 1)})] * 100
    payloads[50] = example({"x": feature("int64", 1, 2), "y": feature("int64", 1)})
    payloads[70] = example({"x": feature("int64", 1)})
    write(Path("a"), payloads)
    assert "7 Example (a sample" in dataops("inspect", "a", "--sample", 5).out
    tf.io.parse_example(payloads, pasted("a", "--sample", 5)["features"])
    assert dataops("inspect", "a", "--sample", 5, "--all", "--json").json["decoded"] == 100


@pytest.mark.skipif(not REAL_FILES.is_dir(), reason="needs ../shared/real-files")
def test_the_dicts_for_real_files_parse_them():
    for file in dataops("verify", REAL_FILES, "--json").json["files"]:
        path = Path(file["path"])
        if path.name.startswith(("grain", "nucleus", "ranking", "tensorboard")):
            assert "not Examples" in dataops("inspect", path).out
            continue
        specs, payloads = pasted(path), read(path, file["compression"])
        parser = specs.get("dataops", tf.io)  # Only this package decodes images and arrays.
        parser.parse_example(payloads, specs["features"])
        if "sequence_features" in specs:
            parser.parse_sequence_example(payloads, specs["features"], specs["sequence_features"])


def test_a_list_of_examples_is_not_an_example():
    listed = example({"rank": feature("int64", 1)})
    write(Path("a"), [tf.train.BytesList(value=[listed, listed]).SerializeToString()])
    out = dataops("inspect", "a").out
    assert "not Examples" in out and "rank" not in out
