"""The order of `shuffle=True`, and resuming from states."""

import random

import numpy as np
import pytest
import tensorflow as tf
from pipelines import assert_resumes_everywhere, both_checkpoint_kinds, elements, through_service
from records import flat, numbered, write, write_shards

import dataops_records as records
import tensorflow_dataops as dataops


def numbers(batches):
    return [int(record) for batch in batches for record in batch]


def folder(parent, name):
    (parent / name).mkdir()
    return parent / name


def test_the_order_is_pinned(tmp_path):
    """Users resume across releases, so this may never change."""
    paths, _ = write_shards(tmp_path, [9, 4, 7], size=1000)
    arguments = {"shuffle": True, "seed": 7, "epochs": 2, "window_bytes": 6000}
    first = [1, 16, 11, 17, 6, 5, 19, 3, 12, 13, 2, 0, 7, 10, 14, 8, 15, 4, 18, 9]
    second = [3, 19, 14, 12, 6, 13, 0, 11, 4, 8, 9, 17, 7, 1, 15, 16, 2, 5, 18, 10]
    assert numbers(records.load(paths, 3, **arguments)) == first + second
    half = records.load(paths, 3, shard=(1, 2), **arguments)
    assert numbers(half) == [2, 0, 7, 10, 14, 8, 15, 4, 18, 9, 9, 17, 7, 1, 15, 16, 2, 5, 18, 10]
    assert half.state_after(2) == "dataops1.True.7.6000.281e1c60a26e..12.2x1x6.f07fe3af"


@pytest.mark.parametrize("window_bytes", [1, 20_000, 2**30])
def test_the_order_ignores_compression_threads_and_the_batch_size(tmp_path, window_bytes):
    orders = []
    for compression, size, threads in [("", 7, 1), ("GZIP", 7, 4), ("ZLIB", 100, 2)]:
        paths, _ = write_shards(
            folder(tmp_path, f"in{compression}"), [700, 0, 301], compression, 90
        )
        arguments = {"epochs": 2, "window_bytes": window_bytes, "num_threads": threads}
        orders.append(numbers(records.load(paths, size, shuffle=True, **arguments)))
    assert orders[0] == orders[1] == orders[2]
    assert sorted(orders[0][:1001]) == sorted(orders[0][1001:]) == list(range(1001))


def test_data_that_fits_one_window_is_permuted_completely(tmp_path):
    paths, _ = write_shards(tmp_path, [300, 500])
    loads = [records.load(paths, 64, shuffle=kind, epochs=3) for kind in (True, "global")]
    assert numbers(loads[0]) == numbers(loads[1])


@pytest.mark.parametrize("shards", [1, 8, 64])
def test_every_shard_sees_labels_from_all_over_sorted_data(tmp_path, shards):
    paths, _ = write_shards(tmp_path, [8000] * 8, size=16)
    whole = records.load(paths, 100, shuffle=True, epochs=2, window_bytes=2**15)
    for index in range(0, shards, 7):
        order = np.array(numbers(whole.replace(shard=(index, shards)))).reshape(2, -1)
        for epoch in order:
            assert len(set(epoch // 640)) >= 50  # Of 100 labels.
        assert shards == 1 or len(np.intersect1d(*order)) < 3 * order.shape[1] / shards + 50


@pytest.mark.parametrize("window_bytes", [2**19, 2**30])
def test_shards_together_read_the_data_about_once(tmp_path, window_bytes):
    paths, _ = write_shards(tmp_path, [500] * 4, size=20_000)
    whole = records.load(paths, 8, shuffle=True, window_bytes=window_bytes)
    before = records.stats()["bytes_read"]
    order = flat(numbers(whole.replace(shard=(index, 7))) for index in range(7))
    assert sorted(order) == list(range(2000))
    assert records.stats()["bytes_read"] - before < 1.1 * 2000 * 20_016


def test_windows_are_even_where_files_differ_in_record_size(tmp_path):
    paths = [write(tmp_path / "small", numbered(3000))]
    paths.append(write(tmp_path / "large", numbered(96, first=3000, size=9000)))
    order = np.array(numbers(records.load(paths, 50, shuffle=True, window_bytes=120_000)))
    assert [(window >= 3000).sum() for window in np.array_split(order, 8)] == [12] * 8


@pytest.mark.parametrize("seed", range(40))
def test_each_remaining_record_comes_once_on_any_layout(tmp_path, seed):
    rng = random.Random(seed)
    counts = [rng.choice([0, 3, 90, 250]) for _ in range(rng.randrange(1, 5))] + [1]
    compression, size = rng.choice(["", "GZIP"]), rng.choice([0, 100, 5000])
    paths, written = write_shards(tmp_path, counts, compression, size)
    arguments = {"shuffle": True, "seed": seed, "epochs": 2}
    arguments["window_bytes"] = rng.choice([5000, 100_000, 2**28])
    start, epochs = 0, [[], []]
    for is_last in (False, False, False, False, True):
        batch_size, count, each = rng.randrange(1, 9), rng.randrange(1, 5), rng.choice([1, 1, 2])
        contexts = [tf.distribute.InputContext(count, i, count * each) for i in range(count)]
        shards = [
            records.load(paths, batch_size, shard=c, start=start, **arguments) for c in contexts
        ]
        batches = [list(shard) for shard in shards]
        (length,) = {len(own) for own in batches} | {len(shard) for shard in shards}
        steps = length // each if is_last else rng.randrange(length // each // 2 + 1)
        for step in range(steps):
            epoch = epochs[shards[0].position_after(step) // len(written)]
            epoch += flat(numbers(own[step * each : (step + 1) * each]) for own in batches)
        (start,) = {shard.state_after(steps) for shard in shards}
    assert sorted(epochs[0]) == sorted(epochs[1]) == list(range(len(written)))


def test_replacing_the_shard_keeps_what_was_taken(tmp_path):
    paths, _ = write_shards(tmp_path, [100], size=200)
    halves = [records.load(paths, 5, shuffle=True, window_bytes=1, shard=(i, 2)) for i in range(2)]
    seen = flat(numbers(list(half)[:3]) for half in halves)
    resumed = halves[0].replace(start=30)
    seen += flat(numbers(resumed.replace(shard=(i, 7))) for i in range(7))
    assert sorted(seen) == list(range(100))


def test_a_state_names_what_differs(tmp_path):
    paths, _ = write_shards(tmp_path, [20, 20])
    usual = {"files": paths, "batch_size": 4, "shuffle": True}
    state = dataops.load(**usual).state_after(3)
    assert len(state) < 80
    for change, text in [
        ({"files": paths[::-1]}, "other files"),
        ({"files": dataops.select(paths, "[:50%]")}, "another selection"),
        ({"seed": 1}, "seed=0, not 1"),
        ({"shuffle": None}, "shuffle=True, not None$"),
        ({"window_bytes": 99}, "window_bytes=268435456, not 99"),
        ({"start": state.replace(".12.", ".16.")}, "damaged"),
        ({"start": state[:-1]}, "damaged"),
        ({"start": 5, "shard": (0, 2)}, "state_after"),
    ]:
        with pytest.raises(ValueError, match=text):
            dataops.load(**{**usual, "start": state, **change})


def test_a_state_of_the_window_order_refuses_another_layout_within_an_epoch(tmp_path):
    paths, _ = write_shards(tmp_path, [20])
    first = records.load(paths, 4, shuffle="window", epochs=2)
    with pytest.raises(ValueError, match="another batch size"):
        records.load(paths, 2, shuffle="window", epochs=2, start=first.state_after(2))
    assert len(records.load(paths, 2, shuffle="window", epochs=2, start=first.state_after(5))) == 10


def test_a_symbolic_seed_has_no_state(tmp_path):
    paths, _ = write_shards(tmp_path, [20])
    assert dataops.load(paths, 4, shuffle=True, seed=tf.constant(3)).state_after(1)
    with tf.Graph().as_default(), pytest.raises(ValueError, match="symbolic"):
        seed = tf.compat.v1.placeholder(tf.int64, [])
        dataops.load(paths, 4, shuffle=True, seed=seed).state_after(1)


def test_the_state_survives_map_prefetch_and_options(tmp_path):
    paths, _ = write_shards(tmp_path, [20])
    raw = dataops.load(paths, 3, shuffle=True, epochs=2)
    train = raw.map(tf.strings.to_number).prefetch(2).with_options(tf.data.Options())
    assert (train.num_records, train.steps_per_epoch, len(train)) == (20, 7, 14)
    assert train.state_after(9) == raw.state_after(9)
    assert elements(train.starting_at(train.state_after(9))) == elements(train)[9:]
    assert elements(train.starting_at(train.state_after(14))) == []
    assert not hasattr(train.take(3), "state_after")


@both_checkpoint_kinds
def test_iterator_checkpoints_resume(tmp_path, symbolic):
    paths, _ = write_shards(tmp_path, [11, 9], "GZIP", size=1000)
    mixed = dataops.mix([dataops.select(paths[0], "[2:]"), paths[1]], [1, 2])
    arguments = {"shuffle": True, "epochs": 2, "window_bytes": 1, "shard": (1, 2)}
    assert_resumes_everywhere(lambda: dataops.load(mixed, 2, **arguments), symbolic)


@pytest.mark.parametrize("window_bytes", [1, 2**28])
def test_the_service_divides_the_same_batches(tmp_path, window_bytes):
    paths, _ = write_shards(tmp_path, [70, 90], size=500)
    dataset = dataops.load(paths, 3, shuffle=True, epochs=2, window_bytes=window_bytes)
    assert sorted(through_service(dataset)) == sorted(elements(dataset))
