"""Which steps `optimize` moves, fuses and leaves alone."""

import os
import threading

import numpy as np
import pytest
import tensorflow as tf
from optimize_checks import (
    AUTOTUNE,
    assert_equivalent,
    check,
    example,
    optimized,
    parse,
    parse_id,
    write_files,
)
from pipelines import elements, outcomes
from records import every_compression, flat, flip, offsets, write, write_shards

import tensorflow_dataops as dataops
from tensorflow_dataops._runtime import tf_private
from tensorflow_dataops._vectorize.records import map_records

pytestmark = pytest.mark.usefixtures("without_autograph")

Dataset, Records = tf.data.Dataset, tf.data.TFRecordDataset
ALL_FILES = "Our reader reads all the files"


def ids(files):
    return Records(files).map(parse_id)


@pytest.mark.parametrize(
    "arguments",
    [
        {},
        {"num_parallel_calls": AUTOTUNE},
        {"num_parallel_calls": 1},
        {"cycle_length": 1, "block_length": 3},
        {"cycle_length": 3, "block_length": 4},
        {"cycle_length": 50, "block_length": 2, "num_parallel_calls": 2},
    ],
)
def test_interleave_keeps_its_order(tmp_path, arguments):
    paths, _ = write_shards(tmp_path, [8, 0, 3, 12, 1, 0, 4, 9, 2])
    dataset = Dataset.from_tensor_slices(paths).interleave(Records, **arguments)
    assert ALL_FILES in check(dataset)
    check(dataset.skip(7).batch(5))


@every_compression
@pytest.mark.parametrize("reads", [None, 3, AUTOTUNE])
def test_the_stock_reader_is_replaced(tmp_path, compression, reads):
    paths, _ = write_shards(tmp_path, [5, 2, 0, 7], compression)
    assert ALL_FILES in check(Records(paths, compression, num_parallel_reads=reads))


def test_the_reader_takes_a_block_length(tmp_path):
    paths, _ = write_shards(tmp_path, [5, 2, 7])
    ours = dataops.TFRecordDataset(paths, num_parallel_reads=2, block_length=3, index=True)
    stock = Dataset.from_tensor_slices(paths).interleave(Records, 2, 3)
    assert elements(ours.skip(4)) == elements(stock.skip(4))
    with pytest.raises(ValueError, match="block_length"):
        dataops.TFRecordDataset(paths, block_length=0)


def test_functions_that_do_more_than_read(files):
    names, scale = Dataset.from_tensor_slices(files), tf.constant(np.arange(200))
    mapping = names.interleave(lambda n: Records(n).map(parse_id).map(lambda i: i * scale), 2)
    assert "the map moves out" in check(mapping.batch(8))
    assert ALL_FILES in check(names.flat_map(lambda n: Records(n).map(tf.strings.length)))
    assert ALL_FILES in check(names.interleave(dataops.TFRecordDataset, 3))
    numbered = Dataset.zip(Dataset.range(5), names)
    assert ALL_FILES in check(numbered.flat_map(lambda _, n: Records(tf.strings.strip(n))))
    for function in (
        lambda i, n: Records(n).skip(i),
        lambda i, n: Records(n).map(lambda record: parse_id(record) + i),
        lambda i, n: Records([n, n]),
    ):
        assert "reads each file" in check(numbered.interleave(function, 2))


@pytest.mark.parametrize("calls", [None, 2])
def test_checks_inside_an_interleave_still_raise(files, calls):
    def checking(name):
        tf.Assert(name != files[3], [name])
        return Records(name)

    def discarding(name):
        pairs = Records(name).map(lambda record: (record, 1 // (parse_id(record) - 30)))
        return pairs.map(lambda record, _: record)

    for function in (checking, discarding):
        dataset = Dataset.from_tensor_slices(files).interleave(function, 2, 1, calls)
        dataset = dataset.map(parse_id).batch(8)
        assert assert_equivalent(optimized(dataset), dataset) is tf.errors.InvalidArgumentError


@pytest.mark.parametrize(
    "read",
    [
        lambda names: names.interleave(Records, 2, num_parallel_calls=2),
        lambda names: names.interleave(Records, 2),
        lambda names: names.flat_map(Records),
        lambda names: Records(names, num_parallel_reads=2),
        lambda names: Records(names, num_parallel_reads=AUTOTUNE),
    ],
)
def test_endless_names_keep_the_cardinality(files, read):
    def make():
        return read(Dataset.from_tensor_slices(files).repeat())

    for dataset in (
        make().take(60),
        make().map(parse_id).batch(8).take(3),
        make().map(parse_id).take(3),
    ):
        assert ALL_FILES in check(dataset)
    assert tf.function(lambda: optimized(make()).cardinality())() == make().cardinality()


@pytest.mark.parametrize("size", [1, 7, 50, 1000])
@pytest.mark.parametrize("reshuffle", [True, False])
@pytest.mark.parametrize("epochs", [None, 3])
def test_a_seeded_shuffle_keeps_its_order_in_every_epoch(files, size, reshuffle, epochs):
    dataset = ids(files).shuffle(size, seed=size, reshuffle_each_iteration=reshuffle)
    dataset = dataset.repeat(epochs) if epochs else dataset
    assert "Our shuffle" in check(dataset.batch(16), epochs=3)


def test_endless_shuffles(files):
    names = Dataset.list_files(files, seed=4)
    shuffled = names.interleave(Records, 2).shuffle(20, seed=1).map(parse_id)
    check(shuffled.repeat().batch(16).take(20))
    assert optimized(shuffled.repeat().batch(16)).cardinality() == tf.data.INFINITE_CARDINALITY
    assert elements(optimized(ids(files[1]).shuffle(4).repeat().batch(8))) == []


def test_an_unseeded_shuffle_differs_between_epochs(files):
    result = optimized(ids(files).shuffle(50).batch(8))
    first, second = flat(elements(result)), flat(elements(result))
    assert first != second and sorted(first) == sorted(second) == list(range(50))


@pytest.mark.parametrize(
    "freeze",
    [lambda d: d.shuffle(50, reshuffle_each_iteration=False), lambda d: d.shuffle(50).cache()],
)
def test_a_random_split_stays_disjoint(files, freeze):
    frozen = freeze(Records(files))
    list(frozen)
    parts = [optimized(part.map(parse_id).batch(8)) for part in (frozen.take(30), frozen.skip(30))]
    assert sorted(flat(elements(parts[0]) + elements(parts[1]))) == list(range(50))


def test_a_step_that_feeds_two_is_still_shared(files):
    records = Records(files).shuffle(10, seed=1, reshuffle_each_iteration=False)
    check(Dataset.zip({"a": records.map(parse_id).batch(8), "b": records.batch(8)}))


@pytest.mark.parametrize(
    "finish",
    [
        lambda d: d.cache().shuffle(9, seed=1).batch(8),
        lambda d: d.concatenate(d.take(3)).batch(8),
        lambda d: d.window(4).flat_map(lambda window: window.batch(4)),
        lambda d: d.batch(8, num_parallel_calls=2).unbatch().batch(3, num_parallel_calls=2),
        lambda d: d.take_while(lambda number: number < 30),
        lambda d: d.enumerate(),
        lambda d: Dataset.sample_from_datasets([d, Dataset.range(9)], seed=2),
        lambda d: d.map(tf.range).bucket_by_sequence_length(tf.size, [20], [4, 3]),
        lambda d: d.apply(tf.data.experimental.assert_cardinality(50)).map(tf.square),
        lambda d: d.shuffle(200_000, seed=1).batch(8),
    ],
)
def test_other_steps_get_a_faster_input(files, finish):
    assert "our parser" in check(finish(ids(files)), epochs=2)


def test_a_cache_in_a_file(files, tmp_path):
    result = optimized(ids(files).cache(str(tmp_path / "cache")))
    assert elements(result) == list(range(50))
    assert elements(Dataset.range(0).cache(str(tmp_path / "cache"))) == list(range(50))


def test_maps_move_past_a_filter(files):
    parsed = Records(files).map(parse).filter(lambda p: tf.size(p["tokens"].values) > 0)
    text = check(parsed.map(lambda p: tf.sparse.to_dense(p["tokens"])[-1]).batch(8))
    assert "decides for many records" in text and "for each record" not in text
    images = Records(files).map(lambda record: tf.io.decode_png(parse(record)["png"]))
    assert "filter: left alone. DecodePng" in check(images.filter(lambda i: tf.shape(i)[0] > 3))


def test_tensors_in_memory(files):
    dataset = Dataset.from_tensor_slices((np.arange(40.0).reshape(20, 2), np.arange(20)))
    check(dataset.map(lambda x, y: (x / tf.reduce_sum(x), tf.one_hot(y, 20))).batch(8))


def test_options_stay(files):
    options = tf.data.Options()
    options.threading.private_threadpool_size = 1
    options.experimental_optimization.map_fusion = True
    images = Records(files).with_options(options).map(lambda r: tf.io.decode_png(parse(r)["png"]))
    check(images.map(lambda image: image[0, 0]).batch(8))


def test_functions_are_not_called_again(files):
    dataset = ids(files)
    for step in (1, 10):
        dataset = dataset.map(lambda number: number + step)  # noqa: B023
    assert flat(elements(optimized(dataset.batch(8)))) == list(range(11, 61))


def test_optimizing_twice(files):
    dataset = (
        Records(files)
        .batch(8)
        .map(lambda b: tf.io.parse_example(b, {"id": tf.io.VarLenFeature(tf.int64)}))
    )
    assert_equivalent(dataops.optimize(optimized(dataset).map(lambda p: p)), dataset)


def test_each_record_draws_its_own_numbers(files):
    noisy = ids(files).map(lambda number: (number, tf.random.normal([3])))
    dataset = noisy.repeat(2).batch(10, drop_remainder=True)
    assert "draws random numbers" in dataops.explain(dataset)
    assert len(np.unique(np.concatenate([x for _, x in optimized(dataset)]), axis=0)) == 100


def test_seeded_numbers_are_drawn_in_the_same_order(files):
    def noisy(record):
        return parse(record)["x"] + tf.random.uniform([], seed=5)

    assert "seeded random" in check(Records(files).map(noisy).shuffle(9, seed=1).batch(8), epochs=2)
    check(Records(files).map(tf.identity).map(noisy).skip(5).batch(8))


def test_state_is_touched_as_before(files):
    total, seen = tf.Variable(0, dtype=tf.int64), []

    def note(number):
        tf.py_function(lambda n: seen.append(int(n)), [number], [])
        return total.assign_add(number)

    dataset = ids(files).map(note).skip(45).batch(8)
    assert "calls Python" in dataops.explain(dataset)
    assert elements(optimized(dataset)) == [np.cumsum(range(50))[45:].tolist()]
    assert seen == list(range(50))


def test_a_table_that_changes_is_read_in_order(files):
    table = tf.lookup.experimental.MutableHashTable(tf.int64, tf.int64, -1)

    def remember(number):
        before = table.lookup(number - 1)
        table.insert(number, number)
        return before

    dataset = ids(files).map(remember).batch(8)
    assert dataops.optimize(dataset) is dataset
    assert flat(elements(map_records(ids(files).batch(8), remember))) == list(range(-1, 49))


def test_an_unseeded_shuffle_is_still_known_to_be_one(files):
    for seed in (None, 1):
        steps = tf_private.upstream(optimized(ids(files).shuffle(9, seed).batch(8)))
        assert any(map(tf_private.is_unseeded_shuffle, steps)) == (seed is None)


def test_what_is_left_alone(files, tmp_path):
    def numbers():
        yield from map(example, range(3))

    generated = Dataset.from_generator(numbers, output_signature=tf.TensorSpec([], tf.string))
    for dataset, reason in [
        (ids(files).batch(8).ignore_errors(), "would cost other records"),
        (generated.map(parse_id), "nothing is read early"),
        (Records(files, "gzip"), "compression_type"),
        (Dataset.range(9).map(tf.square).batch(2), "too small"),
        (dataops.load(files, 8), "changes 0 of"),
    ]:
        assert dataops.optimize(dataset) is dataset
        assert reason in " ".join(dataops.explain(dataset).split())
    with pytest.raises(TypeError, match="tf.data.Dataset"):
        dataops.optimize([1, 2])


def test_a_pipe_keeps_the_stock_reader(tmp_path):
    os.mkfifo(tmp_path / "pipe")
    dataset = Records(str(tmp_path / "pipe"))
    assert dataops.optimize(dataset) is dataset


def test_without_a_batch_each_error_stays_in_its_place(tmp_path):
    records = [b"bad" if number in (3, 299) else example(number % 9) for number in range(300)]
    parsed = Records(write(tmp_path / "a", records)).map(
        lambda r: parse(r, ["id", "tokens", "words"])
    )
    for dataset in (parsed, parsed.filter(lambda p: p["id"] > 4), parsed.cache().take(3)):
        assert outcomes(optimized(dataset)) == outcomes(dataset)


def test_records_before_damage_are_not_lost(tmp_path):
    (path,) = write_files(tmp_path, example, [20])
    flip(path, offsets(list(map(example, range(20))))[19] + 20)
    for dataset in (ids(path), ids(path).batch(8), ids(path).shuffle(4, seed=1).batch(8)):
        assert assert_equivalent(optimized(dataset), dataset) is tf.errors.DataLossError


def test_large_records_are_grouped_by_size(tmp_path):
    def large(number):
        return tf.train.Example(
            features={"feature": {"raw": {"bytes_list": {"value": [bytes([number]) * 400_000]}}}}
        ).SerializeToString()

    records = Records(write_files(tmp_path, large, [9])).shuffle(3, seed=1)
    check(records.map(lambda record: parse(record, ["raw"])))


def test_iterators_share_nothing(files):
    result, found = optimized(ids(files).batch(8)), []
    threads = [threading.Thread(target=lambda: found.append(elements(result))) for _ in range(4)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    assert list(map(flat, found)) == [list(range(50))] * 4
