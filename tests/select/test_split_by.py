"""`split(by=)`."""

import hashlib
import itertools
import logging
import pickle
import shutil
import struct
from fractions import Fraction

import numpy as np
import pytest
import tensorflow as tf
from numbered_examples import ID, add_file, column, example, ids_of
from pipelines import serialised
from records import crc32c, flip, offsets, write

import dataops_records as records
import tensorflow_dataops as dataops

FRACTIONS = [0.5, 0.3, 0.2]


def mixed(x):
    x = (x ^ x >> 30) * 0xBF58476D1CE4E5B9 % 2**64
    x = (x ^ x >> 27) * 0x94D049BB133111EB % 2**64
    return x ^ x >> 31


def part_of(record, by, seed):
    """Version 1 of the rule, which users' splits depend on."""
    feature = tf.train.Example.FromString(record).features.feature[by]
    strings = [record] if by == "*" else feature.bytes_list.value
    words = [len(value) << 32 | crc32c(value) for value in strings]
    words += [value % 2**64 for value in feature.int64_list.value]
    words += [int.from_bytes(struct.pack("<f", x), "little") for x in feature.float_list.value]
    key = hashlib.blake2b(struct.pack("<3q", seed, 500_000, 800_000), digest_size=8)
    point = int.from_bytes(key.digest(), "little")
    for word in words:
        point = mixed(mixed((point + 0x9E3779B97F4A7C15) % 2**64) ^ word)
    return sum(point >= Fraction(end) * 2**64 for end in itertools.accumulate(FRACTIONS[:-1]))


@pytest.mark.parametrize("by, seed", [("user", 0), ("name", 1), ("place", -5), ("*", 2**62)])
def test_the_rule_never_changes(tmp_path, by, seed):
    add_file(tmp_path, "a", range(101))
    add_file(tmp_path, "b", [])
    add_file(tmp_path, "c", range(101, 300), "GZIP")
    expected = [part_of(example(number), by, seed) for number in range(300)]
    for index, part in enumerate(records.split(tmp_path, FRACTIONS, seed, by=by)):
        own = [number for number in range(300) if expected[number] == index]
        assert len(part) == records.count(part) == len(own) > 0
        assert ids_of(pickle.loads(pickle.dumps(part))) == own
        assert sorted(ids_of(part, shuffle=True, window_bytes=2000)) == own


def test_new_files_move_no_record_and_are_all_that_is_read(tmp_path, caplog):
    def parts():
        caplog.clear()
        found = [ids_of(part) for part in records.split(tmp_path, [0.8, 0.1], by="id")]
        return found, [message for message in caplog.messages if "split(by=" in message]

    caplog.set_level(logging.WARNING)
    add_file(tmp_path, "m", range(5000))
    before, read = parts()
    assert len(read) == 1
    assert [len(part) / 5000 for part in before] == pytest.approx([0.8, 0.1], abs=0.02)
    assert parts() == (before, [])

    add_file(tmp_path, "a", range(5000, 5250))
    start = records.stats()["records"]
    assert len(records.split(tmp_path, [0.8, 0.1], by="id")[0]) > len(before[0])
    assert records.stats()["records"] - start == 250
    assert [[number for number in part if number < 5000] for part in parts()[0]] == before


def test_a_rewritten_file_or_a_broken_side_file_is_read_again(tmp_path):
    data, indexes = tmp_path / "data", tmp_path / "indexes"

    def check(ids):
        (part, *_) = records.split(data, FRACTIONS, by="user")
        expected = [number for number in ids if part_of(example(number), "user", 0) == 0]
        assert ids_of(part, index_dir=indexes) == expected

    add_file(data, "a", range(200, 300))
    check(range(200, 300))
    (kept,) = (indexes / "splits").iterdir()
    for damage in (lambda: flip(kept, 20), lambda: kept.write_bytes(kept.read_bytes()[:-2])):
        damage()
        check(range(200, 300))
    add_file(data, "a", range(301, 401))
    check(range(301, 401))
    shutil.rmtree(indexes / "splits")
    (indexes / "splits").touch()  # Now nothing can be kept there.
    check(range(301, 401))


def test_a_selection_is_split_as_its_files_are(tmp_path):
    add_file(tmp_path, "a", range(100))
    add_file(tmp_path, "b", range(100, 200))
    write(tmp_path / "c", [b"no Example"])
    chosen = np.random.default_rng(0).integers(200, size=150).tolist()
    for index, part in enumerate(
        records.split(records.select(tmp_path, chosen), FRACTIONS, by="name")
    ):
        own = [number for number in chosen if part_of(example(number), "name", 0) == index]
        assert ids_of(part) == own
        halves = records.split(part, [0.5, 0.5], 1, by="id")
        assert sorted(ids_of(records.concatenate(halves))) == sorted(own)


def test_a_part_can_be_split_again_by_the_same_feature(tmp_path, caplog):
    add_file(tmp_path, "a", range(2000))
    train, _ = records.split(tmp_path, [0.8, 0.2], by="id")
    fit, validation = records.split(train, [0.9, 0.1], by="id")
    assert len(validation) / len(train) == pytest.approx(0.1, abs=0.03)
    assert ids_of(records.split(train, [np.float32(0.9)], by="id")[0]) == ids_of(fit)
    assert "another seed" not in caplog.text
    assert len(records.split(train, [0.8, 0.2], by="id")[1]) == 0
    assert "another seed" in caplog.text


def test_context_features_count_and_packing_does_not(tmp_path):
    sequence = tf.train.SequenceExample()
    sequence.context.feature["user"].int64_list.value.append(5)
    sequence.feature_lists.feature_list["user"].feature.add().int64_list.value.append(6)
    unpacked = b"\x0a\x0e\x0a\x0c\x0a\x04user\x12\x04\x1a\x02\x08\x05"
    write(tmp_path / "a", [sequence.SerializeToString(), unpacked, example(24)])
    sizes = [len(part) for part in records.split(tmp_path, [0.01] * 100, by="user")]
    assert max(sizes) == 3


def test_a_record_without_the_value_is_named(tmp_path):
    path = write(tmp_path / "a", [example(0), example(1), b"", example(3)])
    with pytest.raises(ValueError, match=f"{path}: record 2: .*'user'"):
        len(records.split(path, FRACTIONS, by="user")[1])
    with pytest.raises(ValueError, match=f"{path}: record 2: .*'user'"):
        len(records.split(records.select(path, "[1:]"), FRACTIONS, by="user")[1])
    assert sum(map(len, records.split(records.select(path, [0, 1, 3]), FRACTIONS, by="user"))) == 3
    with pytest.raises(TypeError, match="`by`"):
        records.split(path, FRACTIONS, by=["user"])


def test_the_first_part_reports_damage(tmp_path):
    path = add_file(tmp_path, "a", range(60))
    flip(path, offsets([example(number) for number in range(60)])[9] + 20)
    parts = records.split(path, FRACTIONS, by="id")
    with pytest.raises(records.DataLossError, match="record 9"):
        ids_of(parts[0])
    found = ids_of(parts[0], on_corruption="skip") + ids_of(parts[1]) + ids_of(parts[2])
    assert sorted(found) == [number for number in range(60) if number != 9]


def test_tensorflow_reads_and_mixes_the_parts(tmp_path):
    add_file(tmp_path, "a", range(200))
    first, second = dataops.split(tmp_path, [0.5, 0.5], by="user")
    assert column(serialised(dataops.load(first, 16, features=ID))) == ids_of(first)
    both = dataops.mix([first, second], [len(first), len(second)])
    assert sorted(column(dataops.load(both, 16, features=ID, shuffle=True))) == list(range(200))
