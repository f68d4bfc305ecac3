"""Rows keep the promises of `load`: shuffles, shards, states, mixes and splits."""

import hashlib
import itertools
import pickle

import numpy as np
import pytest
from steps import all_rows, joined, write_steps, write_tokens

import dataops_records as records

LENGTHS = np.arange(12_000) * 7919 % 101 % 23  # Not random, so that no library can change them.
MAKERS = {
    "best_fit": lambda files: records.pack(files, "ids", 16, eos=-1),
    "concatenate": lambda files: records.pack(files, "ids", 16, method="concatenate"),
    "windows": lambda files: records.sliding_windows(files, "ids", [-1, 0, 2], stride=7),
}
every_kind = pytest.mark.parametrize("kind", MAKERS)
SMALL = {"window_bytes": 250_000, "seed": 3}


@pytest.fixture(scope="module")
def paths(tmp_path_factory):
    return write_tokens(tmp_path_factory.mktemp("tokens"), LENGTHS, files=4)[0]


def ids_of(batches):
    return [row for batch in batches for row in batch["ids"].tolist()]


def digest(source, **options):
    return hashlib.sha256(all_rows(source, **options)["ids"].tobytes()).hexdigest()[:10]


def test_layouts_and_seeded_orders_never_change(paths):
    found = {
        kind: [
            digest(make(paths)),
            digest(make(paths), shuffle=True, epochs=2),
            digest(make(paths), shuffle=True, epochs=2, **SMALL),
            records.load(make(paths), 8).state_after(1).split(".")[5],
        ]
        for kind, make in MAKERS.items()
    }
    packed = [MAKERS["best_fit"](paths[:3]), MAKERS["concatenate"](paths[3:])]
    found["others"] = [
        digest(packed[0], shuffle="global", epochs=2, seed=3),
        digest(records.mix(packed, [2, 1]), shuffle=True, **SMALL),
    ]
    assert found == {
        "best_fit": ["c11895f536", "afb2e7d476", "1a4923bae8", "2320c25f17b4"],
        "concatenate": ["2d8eec0b15", "c1682f6111", "56ee6dc69e", "c9a5068b052d"],
        "windows": ["ffb8a64cb3", "e00ac931be", "951a4fbf56", "7d8a062783b7"],
        "others": ["4e467b7217", "e6c5153ef6"],
    }


def test_the_blocks_of_tiny_records_and_of_long_ones_never_change(tmp_path):
    def state(name, lengths, method):
        path = write_steps(tmp_path / name, ids=[bytes(size) for size in lengths])
        rows = records.pack(path, {"ids": records.ArrayFeature([], "uint8")}, 256, method=method)
        return len(rows), records.load(rows, 8).state_after(1).split(".")[5]

    assert state("a", np.arange(70_000) % 3, "best_fit") == (274, "e9f9156e55fe")
    assert state("b", 100_001 + np.arange(20), "best_fit") == (7820, "6911ad774604")
    assert state("c", 100_001 + np.arange(20), "concatenate") == (7814, "13732e711eb7")


def test_the_order_of_more_records_than_a_window_takes_never_changes(tmp_path):
    paths, _ = write_tokens(tmp_path, np.arange(1000) % 3)
    rows = records.pack(paths * 530, "ids", 64)  # Above 2**19 records, and far below the bytes.
    numbers = all_rows(rows, shuffle=True, seed=3, record_numbers=True)["record_number"]
    assert hashlib.sha256(numbers.tobytes()).hexdigest()[:10] == "3915b5823c"


def test_rows_that_are_filled_with_pairs_never_change(tmp_path):
    paths, _ = write_tokens(tmp_path, 60 + np.arange(300) * 37 % 80)
    rows = records.pack(paths, "ids", 300)
    assert (len(rows), digest(rows)) == (101, "dcaf17776c")


@pytest.mark.parametrize(
    "kind, shuffle", [*itertools.product(MAKERS, [None, True]), ("best_fit", "global")]
)
def test_a_run_resumes_on_another_number_of_ranks(paths, kind, shuffle):
    rows = MAKERS[kind](paths)
    options = {"shuffle": shuffle, **SMALL}
    first = [records.load(rows, 32, shard=(rank, 4), **options) for rank in range(4)]
    assert {len(each) for each in first} == {-(-len(rows) // 128)}
    seen = [row for each in first for row in ids_of(itertools.islice(each, 21))]
    state = first[0].state_after(21)
    rest = [records.load(rows, 50, shard=(rank, 3), start=state, **options) for rank in range(3)]
    assert len({len(list(each)) for each in rest}) == 1
    seen += [row for each in rest for row in ids_of(each)]
    assert sorted(seen) == sorted(all_rows(rows)["ids"].tolist())


@every_kind
@pytest.mark.parametrize("shuffle", [None, True])
def test_the_order_depends_on_nothing_but_the_arguments(paths, tmp_path, kind, shuffle):
    options = {"shuffle": shuffle, "epochs": 2, "drop_remainder": True, **SMALL}
    batches = records.load(MAKERS[kind](paths), 100, **options)
    expected = [batch["ids"].tolist() for batch in batches]
    zipped = write_tokens(tmp_path, LENGTHS, files=4, compression="GZIP")[0]
    assert ids_of(records.load(MAKERS[kind](zipped), 100, num_threads=1, **options)) == ids_of(
        batches
    )
    third = pickle.loads(pickle.dumps(batches.every(1, 3)))
    assert [batch["ids"].tolist() for batch in third] == expected[1::3]
    resumed = batches.replace(start=batches.state_after(len(expected) - 9))
    assert [batch["ids"].tolist() for batch in resumed] == expected[-9:]


@every_kind
def test_a_shuffle_mixes_rows_from_all_over_the_data(paths, kind):
    rows = MAKERS[kind](paths)
    numbers = all_rows(rows, shuffle=True, record_numbers=True, **SMALL)["record_number"]
    assert sorted(numbers) == list(range(len(rows)))
    assert np.ptp(numbers[:64]) > len(rows) / 2
    assert np.mean(np.abs(np.diff(numbers)) == 1) < 0.01


def test_a_state_belongs_to_its_arguments(paths):
    state = records.load(records.pack(paths, "ids", 16), 8).state_after(3)
    records.load(
        records.pack(paths, {"ids": records.FixedLenFeature([], "int64")}, 16), 8, start=state
    )
    for changed in ({"length": 17}, {"eos": 0}, {"pad": 1}, {"method": "concatenate"}):
        with pytest.raises(ValueError, match="`start` was saved with"):
            records.load(records.pack(paths, "ids", **{"length": 16, **changed}), 8, start=state)


@pytest.mark.parametrize("shuffle", [None, True, "global"])
def test_a_mix_of_packed_sources_is_a_mix_by_tokens(paths, tmp_path, shuffle):
    long = write_steps(tmp_path / "a", text=[np.full(n, -1, "int64").tobytes() for n in (500, 300)])
    spec = records.ArrayFeature([], "int64", key="text")
    sources = [records.pack(paths, "ids", 16), records.pack(long, {"ids": spec}, 16)]
    mixed = records.mix(sources, [0.7, 0.3])
    assert len(mixed) == records.count(mixed) == sum(map(len, sources))
    batches = list(records.load(mixed, 200, shuffle=shuffle, drop_remainder=True, **SMALL))
    assert {(batch["ids"][:, 0] == -1).sum() for batch in batches} == {60}
    ids = joined(batches)["ids"]
    assert (ids < 0).sum() / (ids != 0).sum() == pytest.approx(0.3, abs=0.01)
    assert len(np.unique(ids[ids > 0])) == (ids > 0).sum()


@every_kind
def test_the_parts_of_a_split_share_no_record(paths, kind):
    record_of = np.repeat(np.arange(len(LENGTHS)), LENGTHS)

    def records_in(source):
        ids = all_rows(MAKERS[kind](source), shuffle=True, **SMALL)["ids"]
        return set(record_of[ids[ids > 0] - 1].tolist())

    train, test = map(records_in, records.split(paths, [0.9, 0.1]))
    assert not train & test
    assert train | test == records_in(paths)


def test_rows_follow_the_files_order_whatever_the_selections(tmp_path):
    paths, _ = write_tokens(tmp_path, [2, 2, 2], files=3)
    rows = records.pack(records.select(paths, [2, 0, 2]), "ids", 2)
    assert all_rows(rows)["ids"].tolist() == [[1, 2], [5, 6], [5, 6]]


def test_a_map_gets_one_row(paths):
    rows = MAKERS["best_fit"](paths[:1])
    pieces = records.load(rows, 500, map=lambda row: row["segment_ids"].max())
    assert np.array_equal(np.concatenate(list(pieces)), all_rows(rows)["segment_ids"].max(1))


def test_pytorch_takes_rows(paths):
    torch = pytest.importorskip("torch")
    from dataops_records.torch import TFRecordLoader

    rows = MAKERS["best_fit"](paths)
    loader = TFRecordLoader(rows, 512, shuffle=True, **SMALL)
    first = next(iter(loader))
    assert first["segment_ids"].dtype == torch.int32
    resumed = TFRecordLoader(rows, 512, shuffle=True, **SMALL)
    resumed.load_state_dict(loader.state_dict())
    assert ids_of([first, *resumed]) == ids_of(records.load(rows, 512, shuffle=True, **SMALL))
