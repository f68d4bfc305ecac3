"""What `load` yields: lengths, orders, shards and resuming."""

import random

import numpy as np
import pytest
import tensorflow as tf
from pipelines import auto_sharded, elements, plain, serialised
from records import every_shuffle, flat, run_python, write, write_shards

import tensorflow_dataops as dataops


def numbers(dataset):
    return [int(record) for record in flat(elements(dataset))]


def steps(paths, size, workers, **arguments):
    """For each step, the batch of each worker."""
    shards = [dataops.load(paths, size, shard=(i, workers), **arguments) for i in range(workers)]
    batches = [elements(shard) for shard in shards]
    assert [len(shard) for shard in shards] == [len(own) for own in batches]
    return list(zip(*batches, strict=True))


@pytest.mark.parametrize("seed", range(80))
def test_shards_are_disjoint_complete_and_resumable(tmp_path, seed):
    rng = random.Random(seed)
    shuffle = (None, "global", "window", True)[seed % 4]
    compression = "" if shuffle == "global" else rng.choice(["", "GZIP"])
    counts = [rng.choice([0, 1, 7, 40]) for _ in range(rng.randrange(1, 12))]
    paths, records = write_shards(tmp_path, counts, compression, size=rng.choice([0, 50, 5000]))
    size, workers, drop = rng.randrange(1, 9), rng.randrange(1, 4), rng.random() < 0.3
    arguments = {
        "shuffle": shuffle,
        "seed": seed,
        "epochs": 2,
        "drop_remainder": drop,
        "window_bytes": rng.choice([1, 500, 30_000, 2**20]),
    }
    run = steps(paths, size, workers, **arguments)
    first = dataops.load(paths, size, shard=(0, workers), **arguments)
    total, step = len(records), size * workers
    assert first.num_records == total
    assert first.steps_per_epoch == len(run) / 2 == (total // step if drop else -(-total // step))
    for epoch in (run[: len(run) // 2], run[len(run) // 2 :]):
        seen = flat(flat(epoch))
        assert len(set(seen)) == len(seen) == (total - total % step if drop else total)
        assert shuffle or seen == records[: len(seen)]
        assert all(len(batch) == size for batch in flat(epoch[:-1]))
        assert not epoch or max(map(len, epoch[-1])) - min(map(len, epoch[-1])) <= 1
    done = rng.randrange(len(run) + 1)
    for start in (first.position_after(done), first.state_after(done)):
        assert steps(paths, size, workers, start=start, num_threads=1, **arguments) == run[done:]


@pytest.mark.parametrize("shuffle, compression", [(None, ""), (None, "GZIP"), ("global", "")])
def test_resumes_at_any_position_with_any_shape(tmp_path, shuffle, compression):
    paths, _ = write_shards(tmp_path, [10, 13], compression)
    stream = flat(elements(dataops.load(paths, 5, shuffle=shuffle, epochs=2)))
    for start in (0, 1, 7, 22, 23, 24, 45, 46):
        run = steps(paths, 2, 3, shuffle=shuffle, epochs=2, start=start)
        assert flat(flat(run)) == stream[start:]


@pytest.mark.parametrize("count", [0, 1, 2, 63, 64, 65, 1023, 1024, 1025])
@pytest.mark.parametrize("shuffle", ["global", "window", True])
def test_each_epoch_is_a_fresh_permutation(tmp_path, shuffle, count):
    paths, _ = write_shards(tmp_path, [count])
    order = numbers(dataops.load(paths, 100, shuffle=shuffle, epochs=2))
    assert sorted(order[:count]) == sorted(order[count:]) == list(range(count))
    assert count < 63 or order[:count] != order[count:]


@pytest.mark.parametrize(
    "shuffle, compression, expected",
    [
        ("global", "", "8 2 3 1 10 0 7 5 9 6 11 4  6 5 2 10 8 11 4 7 9 1 3 0"),
        ("window", "", "7 4 6 2 8 3 5 0 10 11 1 9  11 7 6 8 5 3 2 9 10 1 4 0"),
        ("window", "GZIP", "4 5 9 0 1 8 3 6 7 11 2 10  10 1 2 5 6 9 7 3 0 11 8 4"),
    ],
)
def test_orders_are_pinned(tmp_path, shuffle, compression, expected):
    """Users resume across releases, so these may never change."""
    paths, _ = write_shards(tmp_path, [5, 4, 3], compression)
    arguments = {"shuffle": shuffle, "seed": 7, "epochs": 2, "window_bytes": 120}
    for threads in (1, 2, 7):
        order = numbers(dataops.load(paths, 3, num_threads=threads, **arguments))
        assert order == list(map(int, expected.split()))


@pytest.mark.parametrize(
    "shuffle, compression, limit", [("global", "", 1.3), ("window", "", 4), ("window", "GZIP", 1.3)]
)
def test_data_sorted_by_label_comes_out_mixed(tmp_path, shuffle, compression, limit):
    paths, _ = write_shards(tmp_path, [2000] * 8, compression, size=8)
    dataset = dataops.load(paths, 80, shuffle=shuffle, window_bytes=96_000)
    labels = np.array(numbers(dataset)).reshape(-1, 80) // 2000
    counts = np.array([np.bincount(batch, minlength=8) for batch in labels])
    # Chi-squared over its degrees of freedom is 1 for a perfect shuffle, and 80 for none.
    assert ((counts - 10) ** 2 / 10).sum(axis=1).mean() / 7 < limit


def test_windows_stay_small_where_records_are_large(tmp_path):
    paths = [write(tmp_path / "small", [b"s"] * 3000, "GZIP")]
    paths.append(write(tmp_path / "large", [b"%9000d" % i for i in range(100)], "GZIP"))
    order = flat(elements(dataops.load(paths, 2, shuffle="window", window_bytes=100_000)))
    large = [int(record) for record in order if record != b"s"]
    assert sorted(large) == list(range(100))
    assert max(abs(place - number) for place, number in enumerate(large)) < 15


@every_shuffle
def test_an_input_context_feeds_each_replica(tmp_path, shuffle):
    paths, records = write_shards(tmp_path, [27])
    contexts = [tf.distribute.InputContext(2, index, 4) for index in range(2)]
    shards = [dataops.load(paths, 3, shuffle=shuffle, shard=context) for context in contexts]
    assert (shards[0].steps_per_epoch, shards[0].position_after(2)) == (3, 24)
    sizes = [list(map(len, elements(shard))) for shard in shards]
    assert sizes == [[3, 3, 3, 3, 1, 1], [3, 3, 3, 3, 1, 0]]
    assert sorted(numbers(shards[0]) + numbers(shards[1])) == list(range(27))


@pytest.mark.parametrize(
    "shuffle, compression",
    [(None, "GZIP"), ("window", ""), ("window", "ZLIB"), (True, ""), (True, "GZIP")],
)
@pytest.mark.parametrize("files", [1, 12])
def test_auto_sharding_divides_the_same_batches(tmp_path, shuffle, compression, files):
    paths, _ = write_shards(tmp_path, [120 // files] * files, compression, size=500)

    def make():
        return dataops.load(paths, 4, shuffle=shuffle, epochs=2, start=8, window_bytes=5000)

    shares = auto_sharded(make, 3)
    assert all(shares)
    assert sorted(flat(shares)) == sorted(elements(make()))


def test_sharding_twice_is_prevented_or_refused(tmp_path):
    paths, records = write_shards(tmp_path, [8])
    half = dataops.load(paths, 1, shard=(1, 2))
    assert auto_sharded(lambda: half, 2) == [[[record] for record in records[1::2]]] * 2
    for make in (
        lambda: half.shard(2, 0),
        lambda: tf.data.Dataset.range(1).flat_map(lambda _: half),
    ):
        with pytest.raises(tf.errors.InvalidArgumentError, match="second time"):
            auto_sharded(make, 2)
    with pytest.raises(ValueError, match="not sharded"):
        dataops.sample_from_datasets([half, dataops.load(paths, 1)], seed=0)


def test_endless_epochs(tmp_path):
    paths, _ = write_shards(tmp_path, [5])
    endless = dataops.load(paths, 2, shuffle="global", epochs=None, seed=tf.constant(3))
    assert endless.cardinality() == tf.data.INFINITE_CARDINALITY
    finite = dataops.load(paths, 2, shuffle="global", epochs=4, seed=3)
    assert elements(endless.take(12)) == elements(serialised(finite))
    assert endless.position_after(3 * 10**9 + 1) == 5 * 10**9 + 2


def test_warns_once_when_a_shuffle_is_replayed(tmp_path, capfd):
    paths, _ = write_shards(tmp_path, [5])
    for _ in range(2):
        elements(dataops.load(paths, 2, shuffle="global"))
    elements(dataops.load(paths, 2).repeat(2))
    assert "iterated again" not in capfd.readouterr().err
    elements(dataops.load(paths, 2, shuffle="global").take(3).repeat(3))
    assert capfd.readouterr().err.count("iterated again") == 1


@pytest.mark.parametrize(
    "arguments, error, text",
    [
        ({"shuffle": 1000}, ValueError, "buffer size"),
        ({"start": "12"}, ValueError, "state_after"),
        ({"map": "label"}, TypeError, "map"),
        ({"on_mismatch": "ignore"}, ValueError, "on_mismatch"),
        ({"on_mismatch": "skip", "drop_remainder": True}, ValueError, "drop_remainder"),
        ({"shuffle": "global"}, ValueError, "shuffle=True.*dataops convert"),
        ({"shuffle": "window", "start": 1}, ValueError, "step boundary"),
        ({"batch_size": 0}, ValueError, "batch_size"),
        ({"batch_size": 2**40}, ValueError, "batch_size"),
        ({"batch_size": 1.5}, TypeError, "batch_size"),
        ({"epochs": -1}, ValueError, "epochs"),
        ({"epochs": 2**62}, ValueError, "epochs"),
        ({"epochs": None, "batch_size": 9, "drop_remainder": True}, ValueError, "for ever"),
        ({"start": 6}, ValueError, "start"),
        ({"shard": (2, 2)}, ValueError, "shard index"),
        ({"shard": 2}, TypeError, "shard"),
        ({"window_bytes": 0}, ValueError, "window_bytes"),
        ({"index": True}, ValueError, "index"),
        ({"on_corruption": "skip", "drop_remainder": True}, ValueError, "drop_remainder"),
        ({"num_threads": 0}, ValueError, "num_threads"),
        ({"features": {}}, ValueError, "features"),
    ],
)
def test_refuses_bad_arguments(tmp_path, arguments, error, text):
    paths, _ = write_shards(tmp_path, [5], "GZIP")
    with pytest.raises(error, match=text):
        dataops.load(paths, **{"batch_size": 2, **arguments})


def example(number):
    message = tf.train.Example()
    features = message.features.feature
    features["id"].int64_list.value.append(number)
    features["blob"].bytes_list.value.append(b"%d" % number * 5000)
    features["some"].float_list.value.extend([0.5] * (number % 3))
    return message.SerializeToString()


DENSE = {"id": tf.io.FixedLenFeature([], tf.int64), "blob": tf.io.FixedLenFeature([], tf.string)}


@every_shuffle
@pytest.mark.parametrize(
    "some",
    [
        tf.io.FixedLenSequenceFeature([], tf.float32, allow_missing=True),
        tf.io.VarLenFeature(tf.float32),
        tf.io.RaggedFeature(tf.float32),
    ],
    ids=["dense", "sparse", "ragged"],
)
def test_features_are_parsed_as_by_stock(tmp_path, shuffle, some):
    path, features = write(tmp_path / "a", map(example, range(11))), {**DENSE, "some": some}
    for arguments in ({"drop_remainder": True}, {"shard": (2, 3)}):
        ours = dataops.load(path, 3, features=features, shuffle=shuffle, **arguments)
        stock = dataops.load(path, 3, shuffle=shuffle, **arguments).map(
            lambda batch: tf.io.parse_example(batch, features)
        )
        assert ours.element_spec == stock.element_spec
        assert len(ours) == len(stock)
        assert list(map(plain, serialised(ours))) == elements(stock)


@every_shuffle
def test_a_parse_error_names_the_file_and_record(tmp_path, shuffle):
    paths = [write(tmp_path / "a", [example(1)]), write(tmp_path / "b", [example(2), b""])]
    with pytest.raises(tf.errors.InvalidArgumentError, match=f"{paths[1]}: record 1 .*blob"):
        elements(dataops.load(paths, 3, features=DENSE, shuffle=shuffle))


MANY_FILES = """
import resource, sys
resource.setrlimit(resource.RLIMIT_NOFILE, (256, 256))
import tensorflow_dataops as dataops
for shuffle in (None, "global", "window", True):
    batches = dataops.load(sys.argv[1], 512, shuffle=shuffle)
    print(len({record for batch in batches for record in batch.numpy()}))
print(len(set(dataops.RecordSource(sys.argv[1]))))
"""


def test_5000_files_with_256_descriptors(tmp_path):
    write_shards(tmp_path, [2] * 5000)
    assert run_python("-c", MANY_FILES, tmp_path / "*").split() == ["10000"] * 5
