"""The side files that hold each record's number of steps, and records that are bad."""

import shutil
import struct
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from records import flip, offsets, write
from steps import all_rows, examples_of, pieces_of, sequences, write_steps, write_tokens

import dataops_records as records
from dataops_records._rows import counting

LENGTHS = [5, 3, 8, 2, 4, 6, 1, 7] * 400


@pytest.fixture
def counted(monkeypatch):
    """The numbers of the files whose steps get counted."""
    files, count = [], counting.Counter._count
    monkeypatch.setattr(
        counting.Counter, "_count", lambda self, n, *rest: files.append(n) or count(self, n, *rest)
    )
    return files


def test_steps_are_counted_once_for_all_uses(tmp_path, counted):
    paths, _ = write_tokens(tmp_path, LENGTHS, files=3)
    records.pack(paths, "ids", 8)
    assert sorted(counted) == [0, 1, 2]
    records.pack(records.split(paths, [0.5])[0], "ids", 9, eos=1)
    records.sliding_windows(paths[1:], "ids", 2)
    assert len(counted) == 3
    write_steps(paths[1], ids=sequences([4]))
    assert records.pack(paths[1:2], "ids", 8).summary()["steps"] == 4


def test_ranks_that_start_together_share_the_counting(tmp_path, counted, monkeypatch):
    monkeypatch.setattr(counting, "_PIECE_BYTES", 1000)
    monkeypatch.setattr(counting, "_LEAST_TIMEOUT_SECONDS", 1000)
    paths, _ = write_tokens(tmp_path / "data", LENGTHS, files=8)
    with ThreadPoolExecutor(4) as ranks:
        found = set(
            ranks.map(lambda _: records.pack(paths, "ids", 8, index_dir=tmp_path / "i"), range(4))
        )
    assert sorted(counted) == list(range(8))
    assert found.pop().summary()["steps"] == sum(LENGTHS)
    assert not found


def test_rows_remember_their_index_dir(tmp_path, cache_folder):
    paths, _ = write_tokens(tmp_path / "data", LENGTHS)
    rows = records.pack(paths, "ids", 8, index_dir=tmp_path / "indexes")
    assert len(all_rows(rows, shuffle="global")["ids"]) == records.count(rows)
    assert not cache_folder.exists()


@pytest.mark.parametrize("folders", [("i", "j"), ("i", None), (None, "j")])
def test_each_source_of_a_mix_keeps_its_index_dir(tmp_path, cache_folder, folders):
    sources = []
    for size, folder in zip((30, 50), folders, strict=True):
        paths, _ = write_tokens(tmp_path / str(size), LENGTHS[:size], files=2)
        sources.append(records.pack(paths, "ids", 8, index_dir=folder and tmp_path / folder))
    mixed, before = records.mix(sources, [1, 2]), sorted(tmp_path.rglob("*"))
    assert len(all_rows(mixed, shuffle="global", index="require")["ids"]) == records.count(mixed)
    assert sorted(tmp_path.rglob("*")) == before
    assert cache_folder.exists() == (None in folders)


def test_rows_and_their_counts_go_with_a_manifest(tmp_path, cache_folder, counted):
    sources = []
    for name in "ab":
        paths, _ = write_tokens(tmp_path / name, LENGTHS[:50])
        records.save_manifest(paths, tmp_path / name / "files.dataops")
        sources.append(records.pack(tmp_path / name / "files.dataops", "ids", 8))
        assert list((tmp_path / name).glob(".dataops-indexes/steps/*.steps"))
    mixed = records.mix(sources, [1, 2])
    records.save_manifest(mixed, tmp_path / "rows.dataops")
    assert records.count(tmp_path / "rows.dataops") == len(mixed)
    state = records.load(mixed, 4, shuffle="global").state_after(2)
    np.testing.assert_equal(
        all_rows(tmp_path / "rows.dataops", shuffle="global", start=state),
        all_rows(mixed, shuffle="global", start=state),
    )
    assert len(counted) == 2
    assert not cache_folder.exists()


def test_the_side_file_has_the_documented_bytes(tmp_path, cache_folder):
    records.pack(write_tokens(tmp_path, [3, 0, 7])[0], "ids", 8)
    (file,) = cache_folder.glob("steps/*.steps")
    fields = (b"DOPSTEPS", 1, int(file.stem, 16), 3, 0, 7)
    assert struct.unpack("<8sQQ3I", file.read_bytes()) == fields
    assert file.stem == "c64f555822d06478"


@pytest.mark.parametrize("place", [0, 8, 16, 30, -1])
def test_a_spoilt_side_file_is_made_again(tmp_path, cache_folder, place):
    paths, _ = write_tokens(tmp_path, LENGTHS)
    rows = records.pack(paths, "ids", 8)
    expected = all_rows(rows, shuffle="global")
    for file in [*cache_folder.glob("steps/**/*.steps"), *cache_folder.glob("steps/*.layout*")]:
        spoilt = bytearray(file.read_bytes())
        spoilt[place] ^= 2
        file.unlink()
        file.write_bytes(spoilt)
    np.testing.assert_equal(all_rows(rows, shuffle="global"), expected)
    assert records.pack(paths, "ids", 8) == rows


def test_counts_that_cannot_be_written_stay_in_memory(tmp_path, caplog, counted):
    paths, _ = write_tokens(tmp_path, [3, 4])
    for length in (7, 8):
        rows = records.pack(paths, "ids", length, index_dir=f"{paths[0]}/not_a_folder")
        assert len(all_rows(rows)["ids"]) == 1
    assert "Cannot write the counts of steps" in caplog.text
    assert counted == [0]


def spoil(path, tokens, record):
    flip(path, offsets(examples_of(ids=tokens))[record] + 14)


def test_a_record_that_is_damaged_when_counted_has_no_steps(tmp_path):
    (path,), tokens = write_tokens(tmp_path, LENGTHS)
    spoil(path, tokens, 1000)
    rows = records.pack(path, "ids", 8)
    assert rows.summary()["bad_records"] == 1
    with pytest.raises(records.DataLossError, match='0.tfrecord.*on_corruption="skip"'):
        records.load(rows, 4)
    with pytest.raises(records.DataLossError, match="more than max_corruptions=0 allows"):
        records.load(rows, 4, on_corruption="skip", max_corruptions=0)
    del tokens[1000]
    for shuffle in (None, True, "global"):
        batch = all_rows(rows, 1, shuffle=shuffle, on_corruption="skip", drop_remainder=True)
        assert sorted(pieces_of(batch)) == [each.tolist() for each in tokens]


def test_features_that_disagree_in_length_are_named(tmp_path, caplog):
    path = write_steps(tmp_path / "a", ids=sequences([2, 3, 1]), labels=sequences([2, 2, 1]))
    rows = records.pack(path, ["ids", "labels"], 4, pad={"ids": 0, "labels": -100})
    message = "a: record 1: its features disagree in length: 'ids' has 3 steps, and 'labels' has 2"
    assert message in caplog.text
    with pytest.raises(ValueError, match=message):
        records.load(rows, 1)
    assert all_rows(rows, on_mismatch="skip")["ids"].tolist() == [[1, 2, 6, 0]]
    with pytest.raises(ValueError, match="feature 'id' is required.*'ids'"):
        records.load(records.pack(path, "id", 4), 1)


@pytest.mark.parametrize("shuffle", [None, True, "global"])
@pytest.mark.parametrize("method", ["best_fit", "concatenate"])
def test_damage_that_comes_later_is_padding_in_its_place(tmp_path, shuffle, method):
    (path,), tokens = write_tokens(tmp_path, LENGTHS)
    rows = records.pack(path, "ids", 8, method=method)
    expected = all_rows(rows, shuffle=shuffle)
    spoil(path, tokens, 2001)
    with pytest.raises(records.DataLossError):
        all_rows(rows, shuffle=shuffle)
    batch = all_rows(rows, shuffle=shuffle, on_corruption="skip")
    kept = np.where(np.isin(expected["ids"], tokens[2001]), 0, expected["ids"])
    np.testing.assert_equal(batch["ids"], kept)
    np.testing.assert_equal(batch["segment_ids"] == 0, kept == 0)


@pytest.mark.parametrize("shuffle", [None, "global"])
def test_later_damage_without_the_counts_is_an_error_that_ends(tmp_path, cache_folder, shuffle):
    (path,), tokens = write_tokens(tmp_path, LENGTHS[:16])
    rows = records.pack(path, "ids", 8)
    shutil.rmtree(cache_folder)
    spoil(path, tokens, 2)
    iterator = iter(records.load(rows, 100, shuffle=shuffle, on_corruption="skip"))
    with pytest.raises((OSError, ValueError), match="since its steps were counted"):
        next(iterator)
    assert [batch["segment_ids"].any() for batch in iterator] == [False]


def test_a_value_that_does_not_fit_costs_only_its_piece(tmp_path):
    path = write_steps(tmp_path / "a", ids=[np.array(x) for x in ([1], [2, 300], [4])])
    rows = records.pack(path, {"ids": records.ArrayFeature([], "uint8", encoding="list")}, 4)
    with pytest.raises(ValueError, match="record 1: feature 'ids' has the value 300 at index 1"):
        all_rows(rows)
    batch = all_rows(rows, on_mismatch="skip")
    assert batch["ids"].tolist() == [[1, 0, 0, 4]]
    assert batch["segment_ids"].tolist() == [[1, 0, 0, 2]]


def test_rows_of_files_that_have_changed_are_refused(tmp_path):
    (path,), _ = write_tokens(tmp_path, [2, 3])
    rows = records.pack(path, "ids", 8)
    write(path, examples_of(ids=sequences([3, 2])))
    with pytest.raises(ValueError, match="record 0: it has 3 steps, but had 2"):
        all_rows(rows)
    write(path, examples_of(ids=sequences([3, 2, 1])))
    with pytest.raises(ValueError, match="have changed since their steps were counted"):
        records.load(rows, 1)


@pytest.mark.parametrize("dtype, other", [("int64", "float32"), ("float32", "int64")])
def test_a_list_of_the_other_kind_is_a_mismatch_when_counted(tmp_path, dtype, other):
    path = [
        write_steps(tmp_path / "a", x=[np.array([1, 2], other)]),
        write_steps(tmp_path / "b", x=[np.array([3], dtype)]),
    ]
    converted = records.pack(path, {"x": records.ArrayFeature([], dtype, encoding="list")}, 4)
    assert all_rows(converted)["x"].tolist() == [[1, 2, 3, 0]]
    features = "x" if dtype == "int64" else {"x": records.FixedLenFeature([], dtype)}
    for rows in (records.pack(path, features, 1), records.sliding_windows(path, features, 1)):
        assert rows.summary()["bad_records"] == 1
        with pytest.raises(ValueError, match="record 0: feature 'x' .*float"):
            records.load(rows, 1)
        assert all_rows(rows, on_mismatch="skip")["x"].tolist() == [[3]]


@pytest.mark.parametrize("compression", ["GZIP", "ZSTD"])
def test_later_damage_that_renumbers_the_records_is_refused(tmp_path, compression):
    documents = [{"ids": each} for each in sequences(LENGTHS[:200])]
    records.write(tmp_path / "data", documents, rows=True, compression=compression)
    (path,) = (tmp_path / "data").glob("*.tfrecord*")
    rows = records.pack(path, "ids", 8)
    flip(path, 40)
    with pytest.raises(ValueError, match="They have damage.*other numbers.*Call `pack`"):
        records.load(rows, 4, on_corruption="skip")


def test_strings_with_the_name_of_an_output_are_not_sent_to_an_array_feature():
    strings = {"step": records.FixedLenFeature([], "bytes")}
    for features, context in ((strings, None), ("ids", strings)):
        with pytest.raises(ValueError, match="Store .* under another name"):
            records.sliding_windows("unread", features, 1, context=context)
