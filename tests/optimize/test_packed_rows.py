"""A batch that moves past buckets, caches, slices, branches and the functions of an interleave."""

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
    rewritten,
)
from pipelines import (
    Policy,
    assert_resumes_everywhere,
    assert_runs_in_every_mode,
    auto_sharded,
    elements,
    outcomes,
    restore,
    save,
    tampered,
    through_service,
    without_prefetch,
)
from records import flat, write

from tensorflow_dataops._runtime.plugin import kernels

pytestmark = pytest.mark.usefixtures("without_autograph")

Dataset, Records = tf.data.Dataset, tf.data.TFRecordDataset
NATIVE, PACKED, SLICES = "same batches natively", "holds packed rows", "hands many slices"


def ids(files):
    return Records(files).map(parse_id)


def lists(record):
    row = parse(record, ["id", "tokens", "words", "pairs", "vector"])
    return {**row, "tokens": tf.sparse.to_dense(row["tokens"])}


def composite(record):
    row = parse(record, ["id", "tokens", "weights", "word"])
    weights = row.pop("weights")
    return {**row, "nested": tf.RaggedTensor.from_row_lengths(weights, [tf.size(weights), 0])}


def length(row):
    return tf.size(row["tokens"])


def matrices(files):
    return Records(files).map(lambda record: parse(record, ["matrix"])["matrix"])


@pytest.mark.parametrize(
    "arguments",
    [
        {},
        {"drop_remainder": True},
        {
            "padded_shapes": {
                "id": [],
                "tokens": [9],
                "words": [None],
                "pairs": [4, 2],
                "vector": [6],
            },
            "padding_values": {
                "id": np.int64(0),
                "tokens": np.int64(-1),
                "words": "?",
                "pairs": np.int64(3),
                "vector": 0.5,
            },
        },
    ],
)
def test_buckets(files, arguments):
    rows = Records(files).map(lists).filter(lambda row: row["id"] != 7).shuffle(9, seed=1)
    assert NATIVE in check(
        rows.bucket_by_sequence_length(length, [2, 4], [5, 3, 2], **arguments), 2
    )


@pytest.mark.parametrize(("boundaries", "fails"), [([4, 9], False), ([4, 6], True), ([2, 9], True)])
def test_buckets_padded_to_their_boundary(files, boundaries, fails):
    rows = Records(files).map(lists)
    dataset = rows.bucket_by_sequence_length(
        length, boundaries, [4] * 3, pad_to_bucket_boundary=True
    )
    result, text = rewritten(dataset)
    assert NATIVE in text
    assert (assert_equivalent(result, dataset) is not None) == fails


def test_windows_of_several_batches(files):
    dataset = (
        Records(files)
        .map(composite)
        .group_by_window(
            lambda row: 1 - row["id"] % 4,
            lambda key, window: window.batch(3 - key, drop_remainder=True),
            window_size_func=lambda key: 7 - key,
        )
    )
    assert NATIVE in check(dataset)
    for size in (0, 2):
        bad = ids(files).group_by_window(
            lambda n: n % 2, lambda _, w, s=size: w.batch(2 - s), size or -1
        )
        with pytest.raises(tf.errors.InvalidArgumentError, match="must be positive"):
            elements(optimized(bad))


def test_a_key_that_fails(files):
    dataset = ids(files).group_by_window(lambda n: 1 // (n - 30), lambda _, w: w.batch(4), 4)
    assert assert_equivalent(optimized(dataset), dataset) is not None


def test_endless_buckets(files):
    dataset = ids(files).repeat().group_by_window(lambda n: n % 3, lambda _, w: w.batch(4), 4)
    assert assert_equivalent(optimized(dataset), dataset, limit=40) is None


@pytest.mark.parametrize(
    "finish",
    [
        lambda d: d.shuffle(50, seed=1).batch(8),
        lambda d: d.repeat(3).shuffle(20, seed=1).batch(16, drop_remainder=True),
        lambda d: d.map(lambda row: {**row, "id": row["id"] + 1}).cache().skip(3).batch(8),
        lambda d: d.filter(lambda row: row["id"] % 3 > 0).batch(8),
    ],
)
def test_a_cache_of_rows(files, finish):
    rows = Records(files).apply(tf.data.experimental.assert_cardinality(50)).map(composite)
    assert PACKED in check(finish(rows.cache()), epochs=3)


def test_a_cache_of_records_of_lists_and_of_what_runs_for_each_record(files):
    assert PACKED in check(Records(files).cache().shuffle(9, seed=1).map(parse_id).batch(8), 2)
    assert PACKED in check(Records(files).map(lists).cache().padded_batch(8), 2)
    sorted_lists = Records(files).map(lambda record: tf.unique(lists(record)["tokens"]).y)
    assert PACKED in check(sorted_lists.cache().ragged_batch(8), 2)


def test_a_cache_reads_its_files_once(tmp_path):
    path = write(tmp_path / "a", list(map(example, range(20))))
    result = optimized(ids(path).shuffle(5).cache().shuffle(20).batch(8))
    assert sorted(flat(elements(result))) == list(range(20))
    (tmp_path / "a").unlink()
    assert sorted(flat(elements(result))) == list(range(20))


def test_a_random_cache_is_shared_with_the_original(files):
    dataset = ids(files).map(lambda n: tf.random.uniform([])).cache().batch(8)
    result = optimized(dataset)
    assert elements(result) == elements(dataset) == elements(result)


def test_bad_records_raise_in_their_place(tmp_path):
    records = [b"bad" if number in (17, 299) else example(number % 9) for number in range(300)]
    path = write(tmp_path / "a", records)
    unique = Records(path).map(lambda record: tf.unique(lists(record)["tokens"]).y)
    for dataset in (
        ids(path).cache().batch(8),
        unique.cache().padded_batch(8),
        unique.bucket_by_sequence_length(tf.size, [3], [4, 4]),
        ids(path).concatenate(ids(path)).batch(8),
    ):
        assert assert_equivalent(optimized(dataset), dataset) is tf.errors.InvalidArgumentError
    for dataset in (ids(path).ignore_errors(), unique.ignore_errors().padded_batch(8)):
        assert outcomes(optimized(dataset)) == outcomes(dataset)


def test_slices(files):
    rows = Records(files).map(lists)
    tokens = rows.map(lambda row: row["tokens"])
    for dataset in (
        matrices(files).take(30).unbatch().shuffle(9, seed=1),
        Dataset.from_tensor_slices(np.arange(60).reshape(6, 5, 2)).unbatch(),
        tokens.flat_map(Dataset.from_tensor_slices),
        rows.flat_map(lambda row: Dataset.from_tensor_slices(row["words"]).map(tf.strings.length)),
        rows.interleave(lambda row: Dataset.from_tensor_slices({"a": row["pairs"] + 1}), 1, 1, 1),
    ):
        assert SLICES in check(dataset.batch(8))
    uneven = rows.map(lambda row: (row["tokens"], row["words"])).unbatch().batch(8)
    assert assert_equivalent(optimized(uneven), uneven) is tf.errors.InvalidArgumentError


def test_branches(files):
    first, second = (
        Records(part).shuffle(5, 1, False).map(lists) for part in (files[:2], files[2:])
    )
    longer = second.map(lambda row: {**row, "vector": tf.tile(row["vector"], [2])})
    for dataset in (
        Dataset.zip({"a": first, "b": (second, Dataset.range(20))}),
        first.concatenate(longer),
        Dataset.sample_from_datasets([first, second], [0.3, 0.7], seed=1),
        Dataset.sample_from_datasets([first, second], seed=1, stop_on_empty_dataset=True),
        Dataset.choose_from_datasets([first, longer], Dataset.range(2).repeat(20)),
    ):
        text = check(dataset.padded_batch(8))
        assert "taken apart again" not in text and "padded_batch: changed" in text


@pytest.mark.parametrize(
    "weights", [None, [0.1, 0.6, 0.3], tf.constant([0.5, 0, 1e-3], tf.float64)]
)
def test_the_choices_of_a_mixture_are_the_same(weights):
    sources = [Dataset.from_tensors(number).repeat() for number in range(3)]
    dataset = Dataset.sample_from_datasets(sources, weights, seed=3).batch(1500).take(2)
    assert "same choices" in check(dataset)


@pytest.mark.parametrize(
    "function",
    [
        lambda i, name: Records(name).map(composite, AUTOTUNE).repeat(2),
        lambda i, name: Records(name).shuffle(4, seed=1).map(composite).skip(i).prefetch(1),
        lambda i, name: Records(name).map(lambda record: (parse_id(record), i)),
        lambda i, name: Records(name).map(parse_id).filter(lambda n: n % 4 != i).map(tf.square),
        lambda i, name: Dataset.range(i * 3).map(lambda n: n * 2),
    ],
)
def test_maps_move_out_of_a_function(files, function):
    names = Dataset.from_tensor_slices(files).enumerate()
    text = check(names.interleave(function, 3, 2, AUTOTUNE).batch(8))
    assert "of its function" in text or "moves out" in text
    assert "batch: changed" in text


def test_a_function_that_batches(files):
    names = Dataset.from_tensor_slices(files)
    spec = {"tokens": tf.io.VarLenFeature(tf.int64)}
    for function, words in [
        (lambda name: Records(name).map(composite).batch(8), "ahead of the maps"),
        (lambda name: Records(name).map(lists).padded_batch(8), "ahead of the maps"),
        (lambda name: Records(name).batch(8).map(lambda b: tf.io.parse_example(b, spec)), "parser"),
    ]:
        assert words in check(names.interleave(function, 2))


def test_a_function_that_reads_a_share_of_the_files(files):
    names = Dataset.from_tensor_slices(files)
    shards = Dataset.range(2).interleave(lambda i: ids(names.shard(2, i)).repeat(), 4, 1, AUTOTUNE)
    assert "Our reader reads each file" in check(shards.batch(8).take(9))


SHAPES = {
    "buckets": lambda files: ids(files).group_by_window(
        lambda n: n % 3, lambda _, w: w.batch(8), 16
    ),
    "cache": lambda files: ids(files).cache().shuffle(20, seed=1).batch(16),
    "slices": lambda files: (
        matrices(files).flat_map(Dataset.from_tensor_slices).batch(48).map(lambda m: m[:, 0])
    ),
    "mixture": lambda files: Dataset.sample_from_datasets(
        [ids(files[0]), ids(files[2])], seed=1
    ).batch(16),
    "function": lambda files: (
        Dataset.from_tensor_slices(files).interleave(lambda n: ids(n).skip(1), 2).batch(16)
    ),
}


@pytest.mark.parametrize("shape", SHAPES)
def test_every_mode(files, shape):
    expected = elements(SHAPES[shape](files))
    assert_runs_in_every_mode(lambda: optimized(SHAPES[shape](files)), expected)


@pytest.mark.parametrize("shape", SHAPES)
def test_checkpoints(files, shape):
    assert_resumes_everywhere(lambda: optimized(SHAPES[shape](files)), symbolic=False)


@pytest.mark.parametrize("shape", ["cache", "function"])
def test_auto_sharding(files, shape):
    expected = auto_sharded(lambda: SHAPES[shape](files), 2, Policy.FILE)
    assert auto_sharded(lambda: optimized(SHAPES[shape](files)), 2, Policy.FILE) == expected


def test_slices_are_sharded_by_file(files):
    shares = auto_sharded(lambda: optimized(SHAPES["slices"](files)), 2, Policy.FILE)
    assert sorted(flat(flat(shares))) == sorted(flat(elements(SHAPES["slices"](files))))


def test_the_service(files):
    assert sorted(flat(through_service(optimized(SHAPES["buckets"](files))))) == list(range(50))


@pytest.mark.parametrize(
    ("key", "change"),
    [("group_2", lambda records: records[:2]), ("group_3", lambda numbers: numbers[:, :2])],
)
def test_a_damaged_checkpoint_is_refused(files, key, change):
    result = without_prefetch(
        optimized(ids(files).repeat(9).group_by_window(lambda n: n % 3, lambda _, w: w.batch(2), 2))
    )
    iterator = iter(result)
    next(iterator)
    with pytest.raises(tf.errors.FailedPreconditionError):
        restore(result, tampered(save(iterator), key, change))


def test_damaged_rows_are_refused_or_read_within_their_bounds():
    words, splits = tf.constant([b"ab", b"", b"c" * 40]), tf.constant([0, 3], tf.int64)
    packed = kernels.data_ops_pack_rows(
        1, [words, splits, [[1.0, 2.0]]], ragged_columns=[True, False]
    )
    layout = {"types": [tf.string, tf.float32], "row_shapes": [[None], [2]], "ragged_count": 1}
    assert (
        kernels.data_ops_unpack_rows(packed, **layout)[0][0].numpy().tolist()
        == words.numpy().tolist()
    )
    rng, whole, refused = np.random.default_rng(0), packed.numpy()[0], 0
    for _ in range(400):
        damaged = bytearray(whole[: rng.choice([len(whole), rng.integers(1, len(whole))])])
        damaged[rng.integers(len(damaged))] = rng.integers(256)
        try:
            (found, _), _ = kernels.data_ops_unpack_rows([bytes(damaged)], **layout)
            assert sum(map(len, found.numpy())) <= len(damaged)
        except tf.errors.InvalidArgumentError:
            refused += 1
    assert refused > 200
