"""Workers that share an `index_dir` claim groups of files, and leave each other's claims alone."""

import os

import pytest
from records import write_shards

import dataops_records
from dataops_records._index import claims, indexer, keys


def claim(tmp_path, timeout_seconds):
    return claims.Claim(bytes(tmp_path), ["a file"], timeout_seconds)


def test_one_worker_takes_over_and_the_others_wait_for_it(tmp_path, monkeypatch):
    now = 0
    monkeypatch.setattr(claims.time, "monotonic", lambda: now)
    killed, *waiting = (claim(tmp_path, 10) for _ in range(4))
    assert killed.take()
    assert [each.take() for each in waiting] == [False, False, False]
    now = 11
    assert [each.take() for each in waiting] == [True, False, False]
    waiting[0].release(is_indexed=True)
    assert not os.listdir(tmp_path)


def test_a_worker_that_fails_leaves_the_claim_of_a_slow_one(tmp_path):
    slow, impatient = claim(tmp_path, 10), claim(tmp_path, 0)
    assert slow.take()
    held = os.listdir(tmp_path)
    while not impatient.take():
        pass
    impatient.release(is_indexed=False)
    assert os.listdir(tmp_path) == held


def test_a_worker_that_could_not_ask_deletes_nothing(tmp_path, monkeypatch):
    (path,), _ = write_shards(tmp_path, [3])
    owner = claims.Claim(bytes(tmp_path / "i"), keys.file_keys([path.encode()]), 10)
    assert owner.take()

    def refuse(*_):
        raise OSError("too many open files")

    monkeypatch.setattr(claims, "open", refuse, raising=False)
    assert dataops_records.count(path, index_dir=tmp_path / "i") == 3
    assert len(list((tmp_path / "i").glob(".claim-*"))) == 1


def test_a_failure_to_index_releases_the_claim(tmp_path):
    (tmp_path / "a").write_text("not records")
    with pytest.raises(dataops_records.DataLossError):
        indexer.Indexer(bytes(tmp_path / "i")).manifest([bytes(tmp_path / "a")])
    assert not os.listdir(tmp_path / "i")
