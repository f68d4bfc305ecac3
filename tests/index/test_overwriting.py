"""A file that is overwritten in place while it is being read gives its old records or an error."""

import os
import shutil
import time
from pathlib import Path

import pytest
import tensorflow as tf
from records import numbered, write

import dataops_records
import tensorflow_dataops as dataops

SIZE = 20_000
OLD = numbered(600, size=SIZE)
READERS = {
    "load": lambda path: (batch[0] for batch in dataops_records.load(path, 1, epochs=9)),
    "global": lambda path: (
        batch[0] for batch in dataops_records.load(path, 1, epochs=9, shuffle="global")
    ),
    "RecordSource": lambda path: iter(dataops_records.RecordSource(path)),
    "TFRecordDataset": lambda path: dataops.TFRecordDataset(path).as_numpy_iterator(),
}


@pytest.fixture(autouse=True)
def little_read_ahead():
    before = dataops.configure()["memory_bytes"]
    dataops.configure(memory_bytes=2**24)
    yield
    dataops.configure(memory_bytes=before)


@pytest.mark.parametrize("reader", READERS)
@pytest.mark.parametrize("count", [len(OLD), len(OLD) + 1])
def test_no_new_record_is_given(tmp_path, reader, count):
    path = write(tmp_path / "old", OLD)
    new = write(tmp_path / "new", numbered(count, first=1000, size=SIZE))
    records = READERS[reader](path)
    seen = [next(records)]
    shutil.copyfile(new, path)
    errors = (OSError, tf.errors.FailedPreconditionError, tf.errors.DataLossError)
    with pytest.raises((*errors, dataops_records.DataLossError), match=r"has changed|shrank"):
        seen.extend(records)
    assert set(seen) <= set(OLD)


def test_the_error_stays(tmp_path):
    source = dataops_records.RecordSource(path := write(tmp_path / "old", numbered(3)))
    assert source[0] == b"0"
    shutil.copyfile(write(tmp_path / "new", numbered(3, first=5)), path)
    for _ in range(3):
        with pytest.raises(OSError, match="has changed"):
            source[0]


@pytest.mark.parametrize("reader", ["RecordSource", "TFRecordDataset"])
def test_a_file_may_be_touched_and_appended_to(tmp_path, reader):
    records = READERS[reader](path := write(tmp_path / "a", OLD))
    seen = [next(records)]
    os.utime(path)
    seen += [next(records) for _ in range(100)]
    with open(path, "ab") as file:
        file.write(b"more")
    assert [*seen, *records] == OLD


@pytest.mark.parametrize(
    "then",
    [
        lambda path: Path(path).read_bytes(),
        lambda path: os.chmod(path, 0o444),
        lambda path: os.utime(path, (5, 5)),
    ],
)
def test_a_touched_file_may_be_read_or_given_other_times(tmp_path, then):
    records = READERS["RecordSource"](path := write(tmp_path / "a", OLD))
    first = next(records)
    os.utime(path)
    time.sleep(0.02)  # File times advance in ticks.
    then(path)
    assert [first, *records] == OLD
