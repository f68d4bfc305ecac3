"""Rows that several threads encode give the file that one record after another would."""

from pathlib import Path

import numpy as np
import pytest

import dataops_records as records
from dataops_records._write import shards

ROWS = 6000


@pytest.fixture(autouse=True)
def five_threads():
    usual = records.configure()["threads"]
    records.configure(threads=5)
    yield
    records.configure(threads=usual)


def columns_with(strings):
    rng = np.random.default_rng(0)
    return {"n": rng.integers(2**40, size=ROWS), "v": np.ones((ROWS, 100)), "s": strings}


def contents(paths):
    return [Path(path).read_bytes() for path in paths]


STRINGS = {
    "padded": np.arange(ROWS).astype("S"),
    "objects": [None if row % 7 == 0 else "x" * (row % 500) for row in range(ROWS)],
    "some that need Python": ["é" if row % 2500 == 2000 else b"x" for row in range(ROWS)],
    "far larger later": [bytes(2**20 * (3000 <= row < 3040)) for row in range(ROWS)],
}


@pytest.mark.parametrize("compression", [None, "ZSTD"])
@pytest.mark.parametrize("strings", STRINGS)
def test_the_bytes_are_the_same(tmp_path, monkeypatch, strings, compression):
    monkeypatch.setattr(shards, "SHARD_BYTES", 1_500_000)
    columns = columns_with(STRINGS[strings])
    shared = records.write(tmp_path / "a", columns, compression=compression)
    one_by_one = records.write(
        tmp_path / "b", records.encode_examples(columns), compression=compression
    )
    assert len(shared) > 1 and contents(shared) == contents(one_by_one)
    assert sum(map(len, records.load(shared, 1000, shuffle=True))) == ROWS


def test_an_error_names_its_row(tmp_path):
    with pytest.raises(TypeError, match="column 's', row 5000: .* both strings and numbers"):
        records.write(tmp_path, columns_with([5 if row == 5000 else b"" for row in range(ROWS)]))
    assert not list(tmp_path.iterdir())
