"""`rows=True`, and how a user who needs it hears of it."""

import numpy as np
import pytest
import tensorflow as tf

from dataops_records import RecordSource, encode_examples, load, write
from dataops_records._write import rows as row_chunks

pytestmark = pytest.mark.usefixtures("scratch_folder")
ROWS = [
    {"ids": [1, 2, 3], "label": 1, "text": "é"},
    {"label": 0, "ids": np.array([[4], [5]]), "text": None},
    {},
    {"ids": [], "late": 0.5},
]
COLUMNS = {
    "ids": [[1, 2, 3], [4, 5], None, []],
    "label": [1, 0, None, None],
    "text": ["é", None, None, None],
    "late": [None, None, None, 0.5],
}


def parsed(records):
    return list(map(tf.train.Example.FromString, records))


@pytest.mark.parametrize("shards", [None, 3])
@pytest.mark.parametrize("container", [list, iter])
def test_each_dict_is_one_record(container, shards):
    expected = encode_examples(COLUMNS)
    assert list(RecordSource(write("out", container(ROWS), rows=True, shards=shards))) == expected
    assert encode_examples(ROWS, rows=True) == expected
    assert list(RecordSource(write("none", container([]), rows=True))) == []


def test_rows_among_records_and_in_many_chunks(monkeypatch):
    monkeypatch.setattr(row_chunks, "_CHUNK_BYTES", 1)
    rows, expected = [ROWS[0], b"", *ROWS[1:3]], encode_examples(COLUMNS)
    stored = RecordSource(write("out", rows, rows=True))
    assert parsed(stored) == parsed([expected[0], b"", *expected[1:3]])
    with pytest.raises(ValueError, match="column 'label', row 4"):
        write("bad", iter([*rows, {"label": 2**63}]), rows=True)


def test_a_generator_may_reuse_its_row():
    def rows(row):
        for number in range(3):
            row["list"][0][0] = row["array"][0] = row["bytes"][0] = row["n"] = number
            yield row

    row = {"list": [[0]], "array": np.zeros(1, int), "bytes": bytearray(1), "n": 0}
    expected = dict.fromkeys(row, range(3)) | {"bytes": [b"\0", b"\1", b"\2"]}
    assert list(RecordSource(write("out", rows(row), rows=True))) == encode_examples(expected)


def test_a_dataset_of_single_records():
    records = encode_examples({"ids": [[1, 2], []], "text": [b"a\0", b""]})
    specs = {"ids": tf.io.VarLenFeature(tf.int64), "text": tf.io.FixedLenFeature([], tf.string)}
    rows = [tf.io.parse_single_example(record, specs) for record in records]
    for number, data in enumerate([rows, iter(rows)]):
        assert list(RecordSource(write(f"out{number}", data, rows=True))) == records


@pytest.mark.parametrize("row", [{"a": 1}, {"a": "text"}, {"a": [1], "b": [1, 2]}])
def test_the_error_for_a_row_names_the_option(row):
    for data in row, [row]:
        with pytest.raises((TypeError, ValueError), match="rows=True"):
            write("out", data)
    with pytest.raises(TypeError, match="not one dict"):
        write("out", row, rows=True)


@pytest.mark.parametrize(
    ("chunks", "rows", "warnings"),
    [
        ([{"ids": [1, 2, 3], "mask": [1, 1, 0]}] * 30, None, 1),
        ([{"ids": np.arange(n)} for n in range(30)], None, 1),
        ([{"ids": [1, 2, 3]}] * 30, False, 0),
        ([{"ids": [1, 2, 3]}] * 3, None, 0),
        ([{"ids": [[1], [2]], "label": [1, 0]}] * 30, None, 0),
        ([{"ids": [1] * 1000}] * 12, None, 0),
    ],
)
def test_small_chunks_that_look_like_rows_are_warned_of_once(chunks, rows, warnings, caplog):
    stored = RecordSource(write("out", chunks, rows=rows))
    assert len(stored) == sum(len(chunk["ids"]) for chunk in chunks)
    assert caplog.text.count("rows=True") == warnings


def test_the_batches_of_load_are_not_warned_of(caplog):
    specs = {"n": tf.io.FixedLenFeature([], tf.int64)}
    write("b", load(write("a", {"n": range(19)}), 2, features=specs, epochs=3))
    assert not caplog.text
