"""Damaged files through the datasets. cc/tests/format/damage_test.cc tries every cut and flip."""

import gzip
import os
from pathlib import Path

import pytest
import tensorflow as tf
from pipelines import elements, outcomes
from records import (
    every_compression,
    every_shuffle,
    flat,
    flip,
    header,
    numbered,
    offsets,
    run_python,
    write,
    write_shards,
)

import tensorflow_dataops as dataops

Lost = tf.errors.DataLossError
RECORDS = numbered(8, size=20)
STARTS = offsets(RECORDS)


def without(*lost):
    return [record for number, record in enumerate(RECORDS) if number not in lost]


@pytest.fixture
def path(tmp_path):
    return write(tmp_path / "data.tfrecord", RECORDS)


@pytest.mark.parametrize("within, cause", [(0, "header"), (9, "header"), (13, "payload")])
def test_reports_damage_and_goes_on(path, within, cause):
    flip(path, STARTS[3] + within)
    dataset = dataops.TFRecordDataset(path)
    assert outcomes(dataset) == [*RECORDS[:3], Lost, *RECORDS[4:]]
    with pytest.raises(Lost, match=f"{path}: record 3 at byte {STARTS[3]}: .*{cause}"):
        elements(dataset)
    assert flat(elements(dataset.batch(5).ignore_errors())) == without(3)


@every_compression
def test_every_cut_is_reported_after_the_intact_records(tmp_path, compression):
    path = Path(write(tmp_path / "a", RECORDS[:3], compression))
    data, dataset = path.read_bytes(), dataops.TFRecordDataset(path, compression)
    for size in range(1, len(data)):
        path.write_bytes(data[:size])
        seen = outcomes(dataset)
        if compression or size not in STARTS:
            assert seen.pop() is Lost, size
        assert seen == RECORDS[: len(seen) if compression else size // STARTS[1]], size


@pytest.mark.parametrize("length", [2**30, 2**34, 2**40, 2**62, 2**63, 2**64 - 1])
@pytest.mark.parametrize("compress", [bytes, gzip.compress])
def test_a_length_that_the_file_cannot_back(tmp_path, length, compress):
    (tmp_path / "a").write_bytes(compress(header(length) + b"abc"))
    assert outcomes(dataops.TFRecordDataset(tmp_path / "a")) == [Lost]


def test_skip_logs_each_range_up_to_a_limit(path, capfd):
    for number in (1, 4, 6):
        flip(path, STARTS[number] + 12)
    assert elements(dataops.TFRecordDataset(path, on_corruption="skip")) == without(1, 4, 6)
    log = capfd.readouterr().err
    assert log.count(path) == 3
    assert f"bytes {STARTS[4]} to {STARTS[5]}" in log
    with pytest.raises(Lost, match="max_corruptions=2"):
        elements(dataops.TFRecordDataset(path, on_corruption="skip", max_corruptions=2))


def test_a_damaged_member_costs_only_itself(path):
    data = Path(path).read_bytes()
    members = [gzip.compress(data[STARTS[a] : STARTS[b]]) for a, b in [(0, 3), (3, 5), (5, 8)]]
    Path(path).write_bytes(members[0] + members[1][:10] + b"\xff" * 20 + members[2])
    assert outcomes(dataops.TFRecordDataset(path)) == [*RECORDS[:3], Lost, *RECORDS[5:]]
    assert flat(elements(dataops.load(path, 4, on_corruption="skip"))) == without(3, 4)


@every_shuffle
@pytest.mark.parametrize("indexed_first", [False, True])
def test_a_skipped_record_moves_no_other(tmp_path, shuffle, indexed_first):
    # Too large for a fingerprint to cover, so an index made before the damage is still used.
    (path,), records = write_shards(tmp_path, [200], size=2000)
    arguments = {"shuffle": shuffle, "epochs": 3, "window_bytes": 100_000}
    other = {} if indexed_first else {"index_dir": tmp_path / "other"}
    intact = elements(dataops.load(path, 16, **arguments, **other))
    flip(path, offsets(records)[10] + 100)
    flip(path, offsets(records)[40])
    lost = (records[10], records[40])
    expected = [[record for record in batch if record not in lost] for batch in intact]
    skipping = dataops.load(path, 16, on_corruption="skip", max_corruptions=2, **arguments)
    assert len(skipping) == len(intact)
    assert elements(skipping) == expected
    raised = outcomes(dataops.load(path, 16, **arguments))
    assert raised.count(Lost) == 6
    assert [batch for batch in raised if batch is not Lost] == expected


def test_drop_remainder_never_yields_a_short_batch(path):
    flip(path, STARTS[1] + 12)
    assert outcomes(dataops.load(path, 4, drop_remainder=True)) == [Lost, RECORDS[4:]]


def test_damage_makes_the_cardinality_unknown(path):
    assert dataops.TFRecordDataset(path, index=True, on_corruption="skip").cardinality() == -2
    flip(path, STARTS[1] + 12)
    assert dataops.TFRecordDataset(path, index=True).cardinality() == -2


@every_compression
def test_max_record_bytes(tmp_path, compression):
    path = write(tmp_path / "a", [b"a", bytes(101), bytes(100)], compression)
    assert dataops.count(path) == 3
    assert outcomes(dataops.TFRecordDataset(path, max_record_bytes=100)) == [b"a", Lost, bytes(100)]
    assert outcomes(dataops.load(path, 3, max_record_bytes=100)) == [Lost, [b"a", bytes(100)]]


BOMB = """
import resource, sys
from dataops_records import _native
resource.setrlimit(resource.RLIMIT_AS, (2**29, 2**29))
print(next(_native.Scan(sys.argv[1].encode())).damage.cause)
print(sum(chunk.records for chunk in _native.Scan(sys.argv[1].encode())))
"""


def test_a_compression_bomb_is_refused_under_a_memory_cap(tmp_path, path):
    zeros = gzip.compress(bytes(2**24))
    bomb = gzip.compress(header(2**31 + 2**24 - 4)) + zeros * 129
    (tmp_path / "bomb").write_bytes(bomb + gzip.compress(Path(path).read_bytes()))
    cause, records = run_python("-c", BOMB, tmp_path / "bomb").splitlines()
    assert "max_record_bytes" in cause
    assert int(records) == len(RECORDS)


@pytest.mark.parametrize("make", [dataops.TFRecordDataset, lambda path: dataops.load(path, 1)])
def test_a_file_that_shrinks_is_an_error(tmp_path, make):
    (path,), records = write_shards(tmp_path, [400], size=100_000)
    iterator = iter(make(path))
    next(iterator)
    os.truncate(path, offsets(records)[390])
    with pytest.raises(Lost, match="shrank"):
        for _ in iterator:
            pass


def test_a_file_that_is_replaced_is_read_to_its_end(tmp_path):
    (path,), records = write_shards(tmp_path, [300], size=100_000)
    iterator = iter(dataops.TFRecordDataset(path))
    next(iterator)
    os.replace(write(tmp_path / "new", RECORDS), path)
    assert elements(iterator) == records[1:]


def test_names_a_file_of_another_kind(tmp_path):
    (tmp_path / "a").write_bytes(b"PAR1" + bytes(range(200)))
    with pytest.raises(Lost, match="not a TFRecord file.*Parquet"):
        elements(dataops.TFRecordDataset(tmp_path / "a"))
