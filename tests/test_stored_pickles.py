"""Pickles that a release wrote, whose classes lie in other modules today."""

import os
import pickle
import shutil
from pathlib import Path

import pytest

import dataops_records as records

STORED = Path(__file__).with_name("stored")


@pytest.fixture
def stored(tmp_path):
    shutil.copy(STORED / "data.tfrecord", tmp_path / "data")
    # Protocol 0 is text, so a path can be changed without mending a length.
    text = (STORED / "6287c4b.pickle").read_bytes()
    return pickle.loads(text.replace(b"@FOLDER@", os.fsencode(tmp_path)))


def test_selections_keep_their_records(stored):
    features = {"id": stored["specs"][0]}
    found = [next(iter(records.load(part, 50, features=features))) for part in stored["selections"]]
    assert [batch["id"].tolist() for batch in found] == [
        [0, 1, 15, 16, 17, 18, 19],
        [2, 5, 8],
        [7, 1],
        [0, 2, 3, 5, 6, 10, 11, 13, 16, 17],
    ]
    assert len(stored["mix"]) == 10


def test_batches_keep_their_order_and_features(stored):
    batches = list(stored["batches"])
    assert [each["id"].tolist() for each in batches] == [[5, 8, 18, 2], [5], [8, 19, 5, 2], [0]]
    assert batches[0]["weight"].tolist() == [0.5] * 4
    assert batches[0]["ids"].row_splits.tolist() == [0, 2, 4, 4, 6]


def test_sources_and_values_keep_their_types(stored, tmp_path):
    assert list(stored["source"]) == list(records.RecordSource(tmp_path / "data"))
    assert type(stored["ragged"]) is records.Ragged
    assert type(stored["specs"][1]) is records.VarLenFeature
    assert stored["specs"][3] == records.FixedLenSequenceFeature([], "int64", True)
