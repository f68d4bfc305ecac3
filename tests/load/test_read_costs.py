"""What `load` asks of storage, and how much it holds at once, counted in requests and bytes."""

import random
import shutil
import time
from collections import Counter
from contextlib import contextmanager

import pytest

import dataops_records as records


def write(path, sizes, compression=""):
    """Records that begin with their number, and do not compress."""
    noise = random.Random(0)
    made = [b"%07d" % number + noise.randbytes(size) for number, size in enumerate(sizes)]
    with records.RecordWriter(path, compression) as writer:
        for record in made:
            writer.write(record)
    return made


def flat(batches):
    return [record for batch in batches for record in batch]


@contextmanager
def counting():
    counted, before = Counter(), Counter(records.stats())
    yield counted
    counted.update(Counter(records.stats()) - before)


@pytest.fixture
def memory_bytes():
    usual = records.configure()
    yield lambda size: records.configure(memory_bytes=size)
    records.configure(**usual)


@pytest.mark.parametrize("workers", [4, 32])
def test_a_worker_makes_no_more_requests_than_the_whole(tmp_path, workers):
    write(tmp_path / "a", [100] * 40_000)
    whole = records.load(tmp_path / "a", 64, shuffle=True, window_bytes=2**19)
    with counting() as alone:
        expected = [batch.tolist() for batch in whole]
    with counting() as worker:
        assert [batch.tolist() for batch in whole.every(1, workers)] == expected[1::workers]
    assert worker["requests"] <= 1.1 * alone["requests"]


def test_workers_read_large_records_once_between_them(tmp_path):
    write(tmp_path / "a", [8000] * 1000)
    whole = records.load(tmp_path / "a", 8, shuffle=True, window_bytes=2**19)
    with counting() as together:
        assert sum(len(flat(whole.every(index, 4))) for index in range(4)) == 1000
    assert together["bytes_read"] < 1.1 * (tmp_path / "a").stat().st_size


@pytest.mark.parametrize("shuffle", [None, True])
@pytest.mark.parametrize("size, window_bytes", [(100, 2**28), (1000, 2**21)])
def test_parts_of_the_same_file_share_their_reads(tmp_path, shuffle, size, window_bytes):
    write(tmp_path / "a", [size] * 18_000, "ZSTD")
    mixed = records.mix(records.split(tmp_path / "a", [1 / 60] * 60), [1] * 60)
    batches = records.load(mixed, 256, shuffle=shuffle, window_bytes=window_bytes)
    with counting() as cost:
        assert len({record[:7] for record in flat(batches)}) == 18_000
    assert cost["bytes_read"] < 2.5 * (tmp_path / "a").stat().st_size


@pytest.mark.parametrize("seed", range(12))
def test_sharing_reads_changes_no_batch(tmp_path, memory_bytes, seed):
    """Plain copies under other names share nothing, and have the same order."""
    choose = random.Random(seed)
    sizes = [choose.randrange(600) for _ in range(1500)]
    write(tmp_path / "packed", sizes, "ZSTD")
    write(tmp_path / "plain", sizes)
    fractions = [0.02, 0.08, 0.2, 0.2, 0.2, 0.25]
    picks = choose.choices(range(1500), k=choose.choice([5, 900]))
    weights = [choose.choice([1, 2, 30]) for _ in range(8)]
    options = {
        "batch_size": choose.choice([7, 64]),
        "shuffle": seed % 3 > 0,
        "window_bytes": choose.choice([2**17, 2**19, 2**28]),
        "shard": choose.choice([None, (1, 3)]),
        "epochs": 2,
        "start": 3 * choose.randrange(300),
    }
    every = choose.choice([(0, 1), (2, 3)])
    memory_bytes(choose.choice([2**20, 2**21, 2**30]))

    def load(paths):
        parts = [records.split(paths[index], fractions)[index] for index in range(6)]
        parts += [records.select(paths[6], picks), records.select(tmp_path / "plain", "[:700]")]
        return records.load(records.mix(parts, weights), **options)

    copies = [shutil.copy(tmp_path / "plain", tmp_path / f"copy{index}") for index in range(7)]
    expected = [batch.tolist() for batch in load(copies)][every[0] :: every[1]]
    assert [batch.tolist() for batch in load([tmp_path / "packed"] * 7).every(*every)] == expected


def test_a_permutation_of_a_compressed_file_is_read_in_one_pass(tmp_path):
    made = write(tmp_path / "a", [200] * 30_000, "ZSTD")
    order = random.Random(0).sample(range(len(made)), len(made))
    batches = records.load(records.select(tmp_path / "a", order), 100)
    with counting() as cost:
        assert flat(batches) == [made[number] for number in order]
    assert cost["bytes_read"] < 1.2 * (tmp_path / "a").stat().st_size


SORTED_BY_LENGTH = [3] * 50_000 + [2**16] * 300


@pytest.mark.parametrize(
    "compression, shuffle, part",
    [
        ("ZSTD", None, None),
        ("GZIP", None, None),
        ("ZSTD", None, range(50_000, 50_300)),
        ("ZSTD", None, range(50_299, 40_000, -1)),
        ("", True, range(50_000, 50_300)),
        ("", "window", None),
    ],
)
def test_long_records_at_the_end_are_not_read_at_once(
    tmp_path, memory_bytes, compression, shuffle, part
):
    made = write(tmp_path / "a", SORTED_BY_LENGTH, compression)
    files = tmp_path / "a" if part is None else records.select(tmp_path / "a", list(part))
    memory_bytes(2**22)
    # With no other threads, all reading happens within the call that needs it.
    batches = records.load(files, 8, shuffle=shuffle, window_bytes=2**21, num_threads=1)
    loaded, largest, before = [], 0, records.stats()["bytes_read"]
    for batch in batches:
        loaded.extend(batch)
        read = records.stats()["bytes_read"]
        largest, before = max(largest, read - before), read
    assert largest < 6 * 2**20
    assert sorted(loaded) == (made if part is None else [made[number] for number in sorted(part)])


def test_batches_of_long_records_are_not_read_ahead_on_the_estimate_of_short_ones(
    tmp_path, memory_bytes
):
    write(tmp_path / "a", [3] * 6400 + [2**16] * 320)
    memory_bytes(2**22)
    batches = iter(records.load(tmp_path / "a", 64))
    with counting() as cost:
        assert all(len(next(batches)[0]) == 10 for _ in range(99))
        requests = None
        while requests != (requests := records.stats()["requests"]):
            time.sleep(0.05)
    assert cost["bytes_read"] < 2**21
    assert len(flat(batches)) == 64 + 320
