"""TFRecordDataset and the TFRecordDatasetV2 op on intact files."""

import os
import random
from pathlib import Path

import numpy as np
import pytest
import tensorflow as tf
from pipelines import (
    Policy,
    assert_runs_in_every_mode,
    assert_times_out,
    auto_sharded,
    elements,
    outcomes,
    run_from_saved_model,
)
from records import COMPRESS, every_compression, flat, numbered, offsets, write, write_shards
from tensorflow.python.data.experimental.ops.distribute import compute_batch_size

import tensorflow_dataops as dataops

errors = tf.errors


def raw(filenames, compression="", buffer_size=-1, byte_offsets=()):
    byte_offsets = tf.constant(byte_offsets, tf.int64)
    op = dataops.ops.TFRecordDatasetV2
    return op.create(filenames, compression, buffer_size, byte_offsets).as_dataset()


@pytest.mark.parametrize("seed", range(30))
def test_matches_stock(tmp_path, seed):
    rng = random.Random(seed)
    compression = rng.choice(list(COMPRESS))
    paths = []
    for number in range(rng.randrange(7)):
        sizes = [rng.choice([0, 1, 22, 23, 300, 5000, 40_000]) for _ in range(rng.randrange(25))]
        paths.append(write(tmp_path / str(number), map(rng.randbytes, sizes), compression))
    arguments = (compression, rng.choice([None, 0, 1, 10_000]), rng.choice([None, 1, 2, 3, 9]))
    stock = tf.data.TFRecordDataset(paths, *arguments)
    ours = dataops.TFRecordDataset(paths, *arguments)
    assert elements(ours) == elements(stock)
    assert elements(dataops.TFRecordDataset(paths, None, *arguments[1:])) == elements(stock)
    size, drop = rng.randrange(1, 20), rng.random() < 0.5
    assert ours.batch(size, drop).element_spec == stock.batch(size, drop).element_spec
    assert elements(ours.batch(size, drop)) == elements(stock.batch(size, drop))
    assert elements(ours.skip(size).shard(3, 1)) == elements(stock.skip(size).shard(3, 1))


def test_large_files_keep_their_order(tmp_path):
    rng = random.Random(0)
    # Payloads that hold records of their own mislead a thread that starts in mid-file.
    nested = Path(write(tmp_path / "inner", numbered(3000))).read_bytes()
    records = [rng.choice([nested, rng.randbytes(999), b""]) for _ in range(300)]
    records.insert(150, rng.randbytes(5_000_000))
    path = write(tmp_path / "outer", records)
    assert flat(elements(dataops.TFRecordDataset([path, path]).batch(7))) == records * 2


def test_takes_every_kind_of_name(tmp_path):
    paths, records = write_shards(tmp_path, [2, 3])
    names = tf.data.Dataset.from_tensor_slices(paths)
    for filenames in (
        [Path(paths[0]), paths[1]],
        [[paths[0]], [paths[1]]],
        tuple(map(os.fsencode, paths)),
        np.array(paths),
        tf.constant(paths),
        names,
        names.filter(lambda _: True),
    ):
        assert elements(dataops.TFRecordDataset(filenames)) == records
    assert elements(dataops.TFRecordDataset(Path(paths[0]))) == records[:2]
    assert elements(dataops.TFRecordDataset([])) == []
    assert elements(names.flat_map(dataops.TFRecordDataset)) == records
    assert elements(dataops.TFRecordDataset(paths, num_parallel_reads=tf.data.AUTOTUNE)) == records


def test_reads_what_tensorflow_can_open(tmp_path):
    path = f"ram://{tmp_path.name}/a.tfrecord"
    tf.io.gfile.makedirs(os.path.dirname(path))
    write(path, numbered(5), "GZIP")
    assert elements(dataops.TFRecordDataset(path)) == numbered(5)
    assert outcomes(dataops.TFRecordDataset(path + "x")) == [errors.NotFoundError]


def test_detects_compression_for_each_file(tmp_path):
    paths = [write(tmp_path / f"f{name}", [name.encode()], name) for name in COMPRESS]
    assert elements(dataops.TFRecordDataset(paths)) == [b"", b"GZIP", b"ZLIB"]
    assert elements(dataops.TFRecordDataset(paths[1], "gzip")) == [b"GZIP"]
    with pytest.raises(errors.DataLossError, match="has GZIP compression"):
        elements(dataops.TFRecordDataset(paths[1], ""))


@pytest.mark.parametrize("length", [0x8B1F, 0x088B1F, 0x9C78])
def test_a_length_that_resembles_a_signature_is_plain(tmp_path, length):
    path = write(tmp_path / "a", [bytes(length)])
    assert elements(dataops.TFRecordDataset(path)) == [bytes(length)]


@pytest.mark.parametrize("compression", ["GZIP", "ZLIB"])
def test_reads_joined_streams_and_empty_members(tmp_path, compression):
    path = Path(write(tmp_path / "a", numbered(6)))
    data = path.read_bytes()
    parts = [b"", data[:20], b"", data[20:51], data[51:], b""]
    path.write_bytes(b"".join(map(COMPRESS[compression], parts)))
    assert elements(dataops.TFRecordDataset(path)) == numbered(6)


@pytest.mark.parametrize(
    "arguments, error, text",
    [
        ({"filenames": [1]}, TypeError, "filenames"),
        ({"filenames": tf.data.Dataset.range(2)}, TypeError, "scalar strings"),
        ({"filenames": tf.data.Dataset.from_tensors(["a"])}, TypeError, "scalar strings"),
        ({"filenames": tf.data.Dataset.from_tensors("a"), "index": True}, ValueError, "index"),
        ({"compression_type": "LZ4"}, errors.InvalidArgumentError, "compression_type"),
        ({"buffer_size": -2}, errors.InvalidArgumentError, "buffer_size"),
        ({"num_parallel_reads": 0}, errors.InvalidArgumentError, "num_parallel_reads"),
        ({"num_parallel_reads": -2}, errors.InvalidArgumentError, "num_parallel_reads"),
        ({"byte_offsets": [0]}, errors.InvalidArgumentError, "byte_offsets"),
        ({"byte_offsets": [0, -1]}, errors.InvalidArgumentError, "negative"),
        ({"name": "not a name"}, ValueError, "name"),
        ({"on_corruption": "ignore"}, ValueError, "on_corruption"),
        ({"max_corruptions": -1}, ValueError, "max_corruptions"),
    ],
)
def test_refuses_bad_arguments(arguments, error, text):
    with pytest.raises(error, match=text):
        dataops.TFRecordDataset(**{"filenames": ["a", "b"], **arguments})


@pytest.mark.parametrize("scheme", ["", "file://"])
def test_says_that_a_glob_is_taken_literally(tmp_path, scheme):
    write(tmp_path / "a", numbered(3))
    with pytest.raises(errors.NotFoundError, match="taken literally"):
        elements(dataops.TFRecordDataset(f"{scheme}{tmp_path}/*"))


def test_says_how_to_get_a_length(tmp_path):
    path = write(tmp_path / "a", numbered(3))
    with pytest.raises(TypeError, match="only with index=True"):
        len(dataops.TFRecordDataset(path))
    assert len(dataops.TFRecordDataset(path, index=True)) == 3


def test_survives_huge_sizes(tmp_path):
    paths, records = write_shards(tmp_path, [1, 1])
    assert elements(dataops.TFRecordDataset(paths, "", 2**62, 2**62).batch(2**62)) == [records]


def test_goes_on_after_a_file_that_cannot_be_read(tmp_path):
    (path,), records = write_shards(tmp_path, [1])
    os.mkfifo(tmp_path / "pipe")
    names = [tmp_path / "*", "", tmp_path, path + "\0x", tmp_path / "pipe", path]
    dataset = dataops.TFRecordDataset(names)
    assert outcomes(dataset) == [
        *[errors.NotFoundError] * 2,
        errors.FailedPreconditionError,
        errors.InvalidArgumentError,
        errors.FailedPreconditionError,
        *records,
    ]
    assert elements(dataset.ignore_errors()) == records


def test_an_error_among_the_names_keeps_its_place(tmp_path):
    paths, records = write_shards(tmp_path, [1, 1])
    names = tf.data.Dataset.from_tensor_slices([0, 5, 1]).map(lambda i: tf.gather(paths, i))
    expected = [records[0], errors.InvalidArgumentError, records[1]]
    assert outcomes(dataops.TFRecordDataset(names)) == expected


@every_compression
def test_byte_offsets(tmp_path, compression):
    records = numbered(5, size=30)
    path, starts = write(tmp_path / "a", records, compression), offsets(records)
    for first, offset in enumerate(starts):
        assert elements(raw(path, compression, byte_offsets=offset)) == records[first:]
    both = raw([path, path], compression, byte_offsets=[starts[4], starts[3], 7])
    assert elements(both) == records[4:] + records[3:]
    for offset in (1, starts[-1] - 3, starts[-1] + 1, 2**63 - 1):
        with pytest.raises(errors.OpError, match="byte_offsets"):
            elements(dataops.TFRecordDataset(path, byte_offsets=offset))


@pytest.mark.parametrize(
    "arguments",
    [([["a"]], "", -1, [[0]]), (["a"], "", -1, 0), ("a", "", -1, [0]), ("a", [""], -1, 0)],
)
def test_the_op_refuses_wrong_ranks(arguments):
    with pytest.raises(errors.InvalidArgumentError):
        raw(*arguments)


def makers(paths):
    return {
        "raw": lambda: raw(paths),
        "everyday": lambda: dataops.TFRecordDataset(paths),
        "indexed": lambda: dataops.TFRecordDataset(paths, index=True),
        "fused": lambda: dataops.TFRecordDataset(paths).batch(2).unbatch(),
        "load": lambda: dataops.load(paths, 2).unbatch(),
        "in_function": lambda: tf.data.Dataset.from_tensors(paths).flat_map(raw),
    }


@pytest.mark.parametrize("kind", makers([]))
def test_runs_in_every_mode(tmp_path, kind):
    paths, records = write_shards(tmp_path, [2, 3])
    assert_runs_in_every_mode(makers(paths)[kind], records)


def test_a_saved_model_reads_files_in_a_new_process(tmp_path, monkeypatch):
    paths, records = write_shards(tmp_path, [2, 3])
    functions = makers(paths)
    functions["input"] = lambda: dataops.raw_ops.RecordInput(file_pattern=paths[0], batch_size=2)
    results = run_from_saved_model(functions, tmp_path / "model")
    assert sorted(results.pop("input")) == records[:2]
    assert results == dict.fromkeys(makers(paths), records)


def test_an_endless_run_of_empty_files_ends(tmp_path):
    (empty,), _ = write_shards(tmp_path, [0])

    def endless():
        return dataops.TFRecordDataset(tf.data.Dataset.from_tensors(empty).repeat())

    with pytest.raises(errors.FailedPreconditionError, match="100000 files in a row"):
        elements(endless())
    assert_times_out(lambda: endless().ignore_errors().get_single_element())


PIPELINES = {
    "list": lambda paths: dataops.TFRecordDataset(paths).shuffle(50).batch(1),
    "fused": lambda paths: dataops.TFRecordDataset(paths, num_parallel_reads=2).batch(2).shuffle(9),
    "names": lambda paths: dataops.TFRecordDataset(tf.data.Dataset.list_files(paths)).batch(2),
    "interleave": lambda paths: tf.data.Dataset.list_files(paths).interleave(
        lambda name: dataops.TFRecordDataset(name).batch(2)
    ),
    "rebatch": lambda paths: dataops.rebatch(
        dataops.TFRecordDataset(paths).batch(4), num_replicas=2
    ).shuffle(9),
    "load": lambda paths: dataops.load(paths, 2, shuffle="global").shuffle(9),
}


@pytest.mark.parametrize("policy", [Policy.AUTO, Policy.FILE])
@pytest.mark.parametrize("kind", PIPELINES)
def test_auto_sharding_gives_each_record_once(tmp_path, kind, policy):
    paths, records = write_shards(tmp_path, [5, 3, 8, 1])
    shares = [flat(share) for share in auto_sharded(lambda: PIPELINES[kind](paths), 2, policy)]
    assert all(shares)
    assert sorted(flat(shares)) == sorted(records)


def test_offsets_follow_their_files_through_sharding(tmp_path):
    paths, records = write_shards(tmp_path, [3, 3])
    shares = auto_sharded(lambda: dataops.TFRecordDataset(paths, byte_offsets=[17, 34]), 2)
    assert shares == [records[1:3], records[5:]]


def test_tensorflow_finds_the_batch_size(tmp_path):
    paths, _ = write_shards(tmp_path, [3])
    assert compute_batch_size(dataops.TFRecordDataset(paths).batch(7)) == 7
    assert compute_batch_size(dataops.load(paths, 7)) == 7


def test_records_outlive_their_reader(tmp_path):
    paths, records = write_shards(tmp_path, [40], size=20_000)
    batches = list(dataops.TFRecordDataset(paths).batch(8))
    singles = list(dataops.TFRecordDataset(paths))
    other = write(tmp_path / "other", [bytes(20_000)] * 400)
    assert len(elements(dataops.TFRecordDataset(other))) == 400
    assert flat(elements(batches)) == elements(singles) == records


@pytest.mark.parametrize("parallel_reads", [None, 3])
def test_lone_records_of_every_size_outlive_their_reader(tmp_path, parallel_reads):
    """They are packed into slabs until 32 MiB of those are kept, and then allocated singly."""
    rng = random.Random(0)
    sizes = [*range(70), 2**14 - 1, 2**14, *(rng.randrange(2**14) for _ in range(1700))]
    paths = [write(tmp_path / str(i), map(rng.randbytes, sizes)) for i in range(3)]
    kept = list(dataops.TFRecordDataset(paths, num_parallel_reads=parallel_reads))
    expected = elements(tf.data.TFRecordDataset(paths, num_parallel_reads=parallel_reads))
    assert elements(kept) == expected
    survivors = kept[::50]
    del kept
    assert len(elements(dataops.TFRecordDataset(paths[::-1]))) == len(expected)
    assert elements(survivors) == expected[::50]


def test_stock_ops_take_lone_records(tmp_path):
    path = write(tmp_path / "a", [b"%*d" % (size, size) for size in range(1, 60)])

    def results(api):
        def use(record):
            return tf.strings.to_number(record), record + "!", tf.io.serialize_tensor(record)

        records = api.TFRecordDataset(path).shuffle(20, seed=1).cache()
        return elements(records.map(use, 2).padded_batch(7).repeat(2))

    assert results(dataops) == results(tf.data)
