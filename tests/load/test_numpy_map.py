"""The `map` of `dataops_records.load`: the form of its batches, and its errors."""

import re
import traceback

import ml_dtypes
import numpy as np
import pytest

import dataops_records as records

FEATURES = {"id": records.FixedLenFeature([], "int64"), "ids": records.VarLenFeature("int64")}
ID = {"id": FEATURES["id"]}
LENGTHS = [9, 7, 5, 1, 8, 6, 0, 2, 9, 9, 3]


def write(path, lengths=LENGTHS, first=0):
    ids = [np.arange(1, length + 1) for length in lengths]
    with records.RecordWriter(path) as writer:
        for record in records.encode_examples({"id": first + np.arange(len(ids)), "ids": ids}):
            writer.write(record)
    return path


@pytest.fixture
def path(tmp_path):
    return write(tmp_path / "a")


def rows(ragged):
    return [row.tolist() for row in np.split(ragged.values, ragged.row_splits[1:-1])]


def crop_or_pad(record):
    ids = record["ids"]
    return ids[:4] if len(ids) > 4 else np.pad(ids, (0, 4 - len(ids)))


@pytest.mark.parametrize("batch_size", [1, 2, 3])
def test_rows_that_are_cropped_or_padded_are_always_an_array(path, batch_size):
    expected = [[n if n <= length else 0 for n in range(1, 5)] for length in LENGTHS]
    for start in range(len(LENGTHS)):
        batches = list(
            records.load(path, batch_size, features=FEATURES, map=crop_or_pad, start=start)
        )
        assert {type(batch) for batch in batches} == {np.ndarray}
        assert np.concatenate(batches).tolist() == expected[start:]


@pytest.mark.parametrize("filler", [[], [-1], np.full(2, -1)], ids=str)
def test_rows_that_keep_their_lengths_are_always_ragged(path, filler):
    def fill(record):
        return record["ids"] if len(record["ids"]) else filler

    for start, length in enumerate(LENGTHS):
        batch = next(iter(records.load(path, 1, features=FEATURES, map=fill, start=start)))
        assert type(batch.values) is np.ndarray and batch.values.dtype == np.int64
        assert rows(batch) == [list(range(1, length + 1)) or list(filler)]


@pytest.mark.parametrize("features", [ID, FEATURES], ids=["dense", "ragged"])
def test_an_empty_first_batch_has_the_form_of_the_others(path, features):
    def prepare(record):
        if record["id"] == 0:
            raise ValueError("The next record must tell the form.")
        return {"x": np.full(3, record["id"], "float32"), "rest": (b"text", record.get("ids", 0))}

    shares = [
        next(iter(records.load(path, 2, features=features, map=prepare, start=10, shard=(n, 2))))
        for n in range(2)
    ]
    empty, full = sorted(shares, key=lambda batch: len(batch["x"]))
    assert (empty["x"].shape, full["x"].shape, empty["x"].dtype) == ((0, 3), (1, 3), np.float32)
    assert empty["rest"][0].dtype == object
    assert type(empty["rest"][1]) is type(full["rest"][1])


def test_the_dtype_does_not_follow_the_batch(path, caplog):
    def prepare(record):
        return np.float32(0.5) if record["id"] % 4 == 0 else 0.0, 0.5 if record["id"] == 0 else 1

    batches = list(records.load(path, 2, features=ID, map=prepare))
    assert {(a.dtype.name, b.dtype.name) for a, b in batches} == {("float32", "float64")}
    assert not caplog.text.count("one dtype")
    late = records.load(path, 2, features=ID, map=lambda record: 0.5 if record["id"] > 5 else 1)
    assert np.concatenate(list(late)).tolist() == [1] * 6 + [0.5] * 5
    assert caplog.text.count("one dtype") == 1


@pytest.mark.parametrize("batch_size", [1, 4])
@pytest.mark.parametrize("other", [{"x": 1, "y": 2}, {}, (1,), 1, {"x": {"y": 1}}], ids=str)
def test_other_keys_are_refused(path, batch_size, other):
    def prepare(record):
        return other if record["id"] == 2 else {"x": 1}

    with pytest.raises(ValueError, match=f"{path}: record 2 .*as before"):
        list(records.load(path, batch_size, features=ID, map=prepare))


def test_shapes_may_differ_between_batches(path):
    batches = records.load(path, 1, features=FEATURES, map=lambda record: np.array(record["ids"]))
    assert [batch.shape for batch in batches] == [(1, length) for length in LENGTHS]


@pytest.mark.parametrize("shuffle", [None, "global", "window", True])
@pytest.mark.parametrize("kind", [ZeroDivisionError, KeyError, FileNotFoundError, StopIteration])
def test_an_error_names_the_file_and_the_record(tmp_path, shuffle, kind):
    paths = [write(tmp_path / "a"), write(tmp_path / "b", first=100)]

    def prepare(record):
        if record["id"] == 104:
            raise kind("no good")
        return record["id"]

    # Only record 4 of each file fits, so the rows before the bad one are dropped.
    features = {**ID, "ids": records.FixedLenFeature([8], "int64")}
    options = {"features": features, "on_mismatch": "skip", "shuffle": shuffle}
    iterator = iter(records.load(paths, 6, map=prepare, **options))
    with pytest.raises(RuntimeError if kind is StopIteration else kind) as caught:
        list(iterator)
    shown = "".join(traceback.format_exception(caught.value))
    assert re.search(f"`map` .* for {paths[1]}: record 4 ", shown) and "no good" in shown
    assert kind is not KeyError or caught.value.args[0] == "no good"


def test_bfloat16_is_kept(path):
    def prepare(record):
        return ml_dtypes.bfloat16(record["id"]), record["ids"].astype(ml_dtypes.bfloat16)

    ((ids, ragged),) = records.load(path, 11, features=FEATURES, map=prepare)
    assert ids.dtype == ragged.values.dtype == ml_dtypes.bfloat16
    assert ids.tolist() == list(range(11)) and list(map(len, rows(ragged))) == LENGTHS


def test_looking_at_the_first_records_draws_no_random_numbers(path):
    np.random.seed(0)
    expected = np.random.randint(100, size=11).tolist()
    np.random.seed(0)
    (batch,) = records.load(path, 11, features=FEATURES, map=lambda _: np.random.randint(100))
    assert batch.tolist() == expected


def test_integers_are_not_rounded_to_the_floats_of_an_earlier_batch(path):
    def large(record):
        return 2**53 + 1 if record["id"] else np.nan

    *_, last = records.load(path, 10, features=ID, map=large)
    assert last.tolist() == [2**53 + 1]
