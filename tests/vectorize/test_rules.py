"""Each rule for an op, against the same function on single records."""

import numpy as np
import pytest
import tensorflow as tf
from optimize_checks import (
    CONTEXT,
    FEATURES,
    LISTS,
    assert_equivalent,
    check,
    optimized,
    parse,
)

import tensorflow_dataops as dataops
from tensorflow_dataops._runtime.plugin import kernels

pytestmark = pytest.mark.usefixtures("without_autograph")

TABLE = tf.lookup.StaticHashTable(tf.lookup.KeyValueTensorInitializer([b"a", b"sat"], [4, 5]), -1)
VOCABULARY = tf.lookup.StaticVocabularyTable(
    tf.lookup.KeyValueTensorInitializer([b"a", b"sat"], tf.constant([0, 1], tf.int64)), 3
)
EMBEDDING = tf.random.stateless_normal([10, 3], [1, 2])


def dense(record):
    parsed = parse(record)
    return {**parsed, "tokens": tf.sparse.to_dense(parsed["tokens"])}


def checked(value):
    tf.debugging.assert_less(value, tf.constant(1000, value.dtype))
    return value


# Each gives tensors of a fixed shape.
FIXED = {
    "arithmetic": lambda p: (
        p["x"] * p["vector"] + [1, 2, 3, 4],
        p["matrix"] // (p["id"] + 1) % [[2], [3]],
        tf.where(p["x"] > 0, p["vector"], 0.5),
        tf.clip_by_value(p["vector"], -1, 1),
        tf.add_n([p["vector"], p["vector"], tf.ones(4)]),
        tf.compat.v1.where(p["vector"] > 0, p["vector"], tf.zeros(4)),
        tf.nn.softmax(p["vector"]),
        tf.bitcast(p["x"], tf.uint8),
        tf.constant([1, 2]),
    ),
    "strings": lambda p: (
        tf.strings.to_hash_bucket_fast(tf.strings.lower(p["word"]), 100),
        tf.strings.join([p["word"], "-", tf.strings.as_string(p["id"])]),
        tf.strings.regex_replace(tf.strings.substr(p["word"], 0, 3), "a", "b"),
        tf.strings.reduce_join(tf.strings.as_string(p["matrix"]), axis=1),
        TABLE.lookup(p["word"]),
        VOCABULARY.lookup(p["word"]),
    ),
    "reductions": lambda p: (
        p["vector"] - tf.reduce_mean(p["vector"]),
        tf.reduce_sum(p["matrix"]),
        tf.reduce_max(p["matrix"], 0, keepdims=True),
        tf.reduce_sum(p["x"]),
        tf.argmax(p["vector"]),
        tf.cumsum(p["matrix"], -1, reverse=True),
        tf.reverse(p["matrix"], [0]),
        tf.math.l2_normalize(p["vector"]),
    ),
    "reductions of lists": lambda p: (
        tf.reduce_sum(p["tokens"]),
        tf.reduce_mean(p["weights"]),
        tf.reduce_max(p["tokens"], keepdims=True),
        tf.reduce_min(p["pairs"], 0),
        tf.reduce_min(p["pairs"]),
        tf.reduce_any(p["tokens"] > 7),
        tf.reduce_all(p["tokens"] > 1),
        tf.size(p["pairs"]),
        tf.shape(p["pairs"]),
    ),
    "shapes": lambda p: (
        tf.reshape(p["matrix"], [-1]),
        tf.transpose(p["matrix"]),
        tf.squeeze(p["vector"][None, :, None]),
        tf.stack([p["x"], 1.0, p["vector"][-1]]),
        tf.concat([p["matrix"], [[1], [2]]], 1),
        tf.pad(p["matrix"], [[1, 0], [0, 2]], constant_values=3),
        tf.tile(p["vector"], [2]),
        tf.fill([2, 2], p["x"]),
        tf.one_hot(p["matrix"], 4, axis=1),
        tf.one_hot(p["maybe"], 5),
    ),
    "slices": lambda p: (
        p["matrix"][::-1, 1:],
        p["matrix"][..., 0],
        EMBEDDING[p["maybe"]],
        p["vector"][tf.cast(p["id"] % 4, tf.int32)],
        tf.slice(p["matrix"], [0, 1], [1, -1]),
        tf.gather(p["vector"], [3, 0]),
        tf.gather(p["matrix"], p["id"] % 3, axis=1),
        tf.gather(EMBEDDING, p["id"] % 10),
        *tf.unstack(p["matrix"], axis=1),
        *tf.split(p["vector"], 2),
        *tf.split(p["vector"], [1, 3]),
    ),
    "bytes": lambda p: (
        tf.reshape(tf.io.decode_raw(p["raw"], tf.uint8), [2, 2, 3]),
        tf.io.decode_raw(p["raw"], tf.int16, little_endian=False),
        tf.ensure_shape(tf.io.decode_raw(p["raw"], tf.int32), [3]),
        tf.io.decode_raw(p["audio"], tf.uint8, fixed_length=6),
    ),
    "fixed length": lambda p: tf.pad(p["tokens"][:4], [[0, 4 - tf.size(p["tokens"][:4])]]),
    "branches": lambda p: (
        checked(p["id"]),
        tf.cond(p["maybe"] > 0, lambda: p["matrix"] // p["maybe"], lambda: -p["matrix"]),
        tf.cond(tf.size(p["tokens"]) > 0, lambda: p["tokens"][-1], lambda: p["id"]),
    ),
    "indices": lambda p: (
        tf.compat.v1.sparse_to_dense(p["tokens"], [10], 1, validate_indices=False),
        tf.compat.v1.sparse_to_dense(p["id"] % 5, [5], p["x"]),
        tf.scatter_nd(p["tokens"][:, None], tf.ones_like(p["tokens"]), [10]),
        tf.tensor_scatter_nd_update(tf.zeros(10), p["tokens"][:, None], p["weights"]),
        tf.gather_nd(p["matrix"], [[1, 2], [0, 0]]),
        tf.math.bincount(tf.cast(p["tokens"], tf.int32), minlength=4, maxlength=4)[3],
        tf.reduce_max(tf.one_hot(p["tokens"], 10), 0),
    ),
    "more along an axis": lambda p: (
        tf.roll(p["matrix"], 1, 1),
        tf.sort(p["matrix"]),
        tf.pad(p["vector"], [[2, 1]], "reflect"),
        tf.broadcast_to(p["vector"], [2, 4]),
        tf.matmul(p["vector"][None], EMBEDDING[:4]),
        tf.searchsorted([-1.0, 0.0, 1.0], p["vector"]),
        tf.strings.reduce_join(p["words"], separator="+"),
        tf.sequence_mask(tf.size(p["tokens"]), 6),
    ),
    "pieces of a fixed length": lambda p: (
        tf.strings.split(p["words"]).to_tensor("?", shape=[2, 3]),
        tf.RaggedTensor.from_tensor(p["tokens"][None]).to_tensor(shape=[1, 5]),
    ),
    "calls": lambda p: tf.function(lambda v: tf.function(tf.square)(v) + p["x"])(p["vector"]),
}
# Each gives tensors whose first dimension varies.
VARYING = {
    "arithmetic": lambda p: (
        tf.cast(p["tokens"], tf.float32) * p["weights"] + p["x"],
        p["weights"] / tf.reduce_sum(p["weights"]),
        p["pairs"] + p["matrix"][0, :2],
        tf.ones_like(p["tokens"]),
        tf.strings.join([p["words"], "!"]),
        TABLE.lookup(p["words"]),
        VOCABULARY.lookup(p["words"]),
        tf.one_hot(p["tokens"], 10),
        tf.gather(EMBEDDING, p["tokens"]),
        tf.reduce_sum(p["pairs"], 1),
    ),
    "slices": lambda p: (
        p["tokens"][1:],
        p["tokens"][:-1],
        p["tokens"][-3:2],
        p["tokens"][: p["maybe"]],
        p["pairs"][1:, 0],
        p["tokens"][..., None],
        tf.slice(p["pairs"], [0, 1], [-1, 1]),
        *tf.unstack(p["pairs"], axis=1),
    ),
    "shapes": lambda p: (
        tf.concat([[101], p["tokens"], [p["id"]], p["tokens"]], 0),
        tf.concat([p["pairs"], p["pairs"] + 1], 1),
        tf.stack([p["tokens"], -p["tokens"]], 1),
        tf.reshape(p["pairs"], [-1]),
        tf.squeeze(tf.expand_dims(p["words"], 1), 1),
        tf.pad(p["tokens"], [[1, 2]]),
        tf.range(tf.size(p["tokens"])),
        tf.ones(tf.shape(p["tokens"])),
        tf.cond(p["x"] > 0, lambda: p["tokens"], lambda: p["matrix"][0]),
    ),
    "words": lambda p: (
        tf.strings.split(p["word"]),
        tf.strings.split(p["word"], "a", maxsplit=1),
        tf.strings.split(p["words"]).values,
        tf.strings.split(p["words"]).row_lengths(),
        tf.strings.split(p["words"], "t").to_tensor(shape=[None, 2]),
        tf.strings.to_number(tf.strings.split(tf.strings.as_string(p["x"]), "."), tf.int32),
        tf.strings.ngrams(tf.strings.split(p["word"]), 2),
    ),
    "letters": lambda p: (
        tf.strings.bytes_split(p["word"]),
        tf.strings.unicode_decode(p["raw"], "UTF-8"),
        tf.strings.unicode_split(p["word"], "UTF-8"),
    ),
    "choices": lambda p: (
        tf.boolean_mask(p["words"], p["words"] != "a"),
        tf.boolean_mask(p["pairs"], p["pairs"][:, 0] > 3),
        tf.boolean_mask(p["vector"], p["vector"] > 0),
        tf.where(p["pairs"] > 4),
        tf.gather(p["vector"], p["tokens"] % 4),
        tf.gather_nd(p["pairs"], tf.where(p["pairs"] > 4)),
    ),
    "orders": lambda p: (
        tf.roll(p["tokens"], 2, 0),
        tf.reverse(p["words"], [0]),
        tf.cumsum(p["tokens"], exclusive=True),
        p["tokens"][::-2],
        tf.repeat(p["tokens"], 2),
        tf.pad(p["pairs"], [[1, p["id"] % 3], [0, 0]]),
        tf.fill([tf.size(p["words"]), 2], p["x"]),
    ),
    "bytes": lambda p: tf.cast(tf.io.decode_raw(p["audio"], tf.int16), tf.float32) / 32768,
}


def mapped(files, function):
    return tf.data.TFRecordDataset(files).map(lambda r: function(dense(r)))


@pytest.mark.parametrize("name", FIXED)
def test_ops_with_fixed_shapes_are_batched(files, name):
    assert "for each record" not in check(mapped(files, FIXED[name]).batch(16))


@pytest.mark.parametrize("name", VARYING)
def test_ops_on_lists_are_batched(files, name):
    text = check(mapped(files, VARYING[name]).padded_batch(16))
    assert "for each record" not in text and "whole batches" in text


@pytest.mark.parametrize("end", ["batch", "ragged_batch", "take"])
def test_sparse_and_ragged_results(files, end):
    features = {
        "tokens": tf.io.VarLenFeature(tf.int64),
        "bag": tf.io.SparseFeature("places", "weights", tf.float32, 10),
    }

    def function(record):
        parsed, lists = tf.io.parse_single_example(record, features), dense(record)
        result = {**parsed, "none": None, "bag as dense": tf.sparse.to_dense(parsed["bag"])}
        result["nested"] = tf.RaggedTensor.from_row_lengths(
            lists["tokens"], [tf.size(lists["tokens"]), 0]
        )
        return (
            {**result, "pairs": lists["pairs"], "words": lists["words"]}
            if end != "batch"
            else result
        )

    check(getattr(tf.data.TFRecordDataset(files).map(function), end)(16))


@pytest.mark.parametrize("end", ["batch", "take"])
def test_sparse_tensors_from_dense_ones_and_back(files, end):
    def function(record):
        p = parse(record)
        lists = (p["matrix"], p["vector"], p["pairs"], p["words"])
        return *map(tf.sparse.from_dense, lists), tf.sparse.to_indicator(p["tokens"], 10)

    dataset = getattr(tf.data.TFRecordDataset(files).map(function), end)(16)
    assert "for each record" not in check(dataset)


def test_ragged_results_of_splitting(files):
    words = mapped(files, lambda p: (tf.strings.split(p["words"]), tf.strings.split(p["word"])))
    assert "for each record" not in check(words.ragged_batch(16))


@pytest.mark.parametrize("api", [tf.io, dataops])
@pytest.mark.parametrize("end", ["ragged_batch", "take"])
def test_sequence_examples(sequence_files, api, end):
    parsed = tf.data.TFRecordDataset(sequence_files).map(
        lambda record: api.parse_sequence_example(record, CONTEXT, LISTS)
    )
    text = check(getattr(parsed, end)(16))
    assert "our parser" in text and "for each record" not in text


def test_single_sequence_examples_are_padded(sequence_files):
    def frames(record):
        context, lists = tf.io.parse_single_sequence_example(record, CONTEXT, LISTS)
        return context["id"], lists["frames"] * 2

    check(tf.data.TFRecordDataset(sequence_files).map(frames).padded_batch(8))


def test_parsers_of_batches_are_replaced(files, sequence_files):
    batches = tf.data.TFRecordDataset(files).batch(7)
    assert "Our parser takes" in check(batches.map(lambda b: tf.io.parse_example(b, FEATURES)))
    batches = tf.data.TFRecordDataset(sequence_files).batch(7)
    parsed = batches.map(lambda b: tf.io.parse_sequence_example(b, CONTEXT, LISTS), 2)
    assert "Our parser takes" in check(parsed)


@pytest.mark.parametrize(
    "arguments",
    [
        {"padded_shapes": ([8], [None, 2], [6]), "drop_remainder": True},
        {"padding_values": (tf.constant(-1, tf.int64), tf.constant(9, tf.int64), 0.5)},
        {"padded_shapes": ([None], [4, 3], [4])},
    ],
)
def test_padding(files, arguments):
    lists = mapped(files, lambda p: (p["tokens"] + 1, p["pairs"], p["vector"]))
    check(lists.padded_batch(8, **arguments))


def test_what_cannot_be_batched_runs_for_each_record(files):
    def function(p):
        image = tf.image.resize(tf.io.decode_png(p["png"], 3), [4, 4], "area") * p["x"]
        return image, tf.sort(p["tokens"]), tf.strings.split(p["word"]), p["id"] + 1

    text = check(mapped(files, function).padded_batch(8))
    assert "to ResizeArea, which runs for each record" in text
    check(mapped(files, lambda p: tf.io.decode_png(p["png"], 3)).padded_batch(8))
    check(mapped(files, lambda p: tf.io.decode_png(p["png"], 3)).ragged_batch(8))
    check(mapped(files, lambda p: tf.map_fn(lambda v: v * p["x"], p["vector"])).batch(8))


def test_shapes_that_only_broadcast_row_by_row(files, capfd):
    dataset = mapped(files, lambda p: p["tokens"] + tf.concat([p["tokens"], [1]], 0)[:1])
    check(dataset.padded_batch(8))
    assert "goes on record by record" in capfd.readouterr().err


@pytest.mark.parametrize("splits", [[], [1, 3], [0, 4], [0, 2, 1, 3], [[0, 3]]])
def test_the_kernels_refuse_splits_that_do_not_fit(splits):
    with pytest.raises(tf.errors.InvalidArgumentError):
        kernels.data_ops_pad_rows([1, 2, 3], tf.constant(splits, tf.int64), 0, length=-1)


@pytest.mark.parametrize(
    "function",
    [
        lambda p: checked(p["id"] * 40),
        lambda p: 100 // (p["id"] - 30),
        lambda p: p["tokens"][0],
        lambda p: p["tokens"],
        lambda p: tf.gather(p["tokens"], [2]),
        lambda p: tf.compat.v1.sparse_to_dense(p["tokens"], [9], 1, validate_indices=False),
        lambda p: tf.compat.v1.sparse_to_dense(p["tokens"], [10], 1),
        lambda p: tf.strings.to_number(tf.strings.split(p["word"]))[:0],
        lambda p: tf.reshape(tf.io.decode_raw(p["audio"], tf.uint8), [4]),
        lambda p: tf.io.decode_raw(p["audio"], tf.int32)[:0],
        lambda p: tf.io.decode_png(tf.where(p["id"] == 30, "no", p["png"]))[0, 0],
        lambda p: tf.io.decode_png(p["png"]),
    ],
)
def test_errors_are_the_same(files, function):
    dataset = mapped(files, function).batch(8)
    assert assert_equivalent(optimized(dataset), dataset) is tf.errors.InvalidArgumentError


def test_a_list_too_long_to_pad_is_not_cut(files):
    dataset = mapped(files, lambda p: p["tokens"]).padded_batch(8, [5])
    assert assert_equivalent(optimized(dataset), dataset) is tf.errors.DataLossError


def test_lines_of_csv(tmp_path):
    (tmp_path / "a.csv").write_text("".join(f"{i},w{i},{i / 4}\n" for i in range(30)))
    lines = tf.data.TextLineDataset(str(tmp_path / "a.csv")).skip(1)
    check(lines.map(lambda line: tf.io.decode_csv(line, [0, "", 0.0])).batch(8))


def failing(p):
    return tf.strings.to_number(tf.where(p["id"] == 30, "no", "1"))


@pytest.mark.parametrize(
    ("first", "second"),
    [
        (lambda p: (p["id"], failing(p)), lambda number, _: number),
        (lambda p: (p["id"], failing(p)), lambda _, x: tf.zeros_like(x)),
        (lambda p: (p["id"], tf.io.decode_png(p["word"])), lambda number, _: number),
        (lambda p: (p["id"], tf.strings.to_number("no")), lambda number, _: number),
        (lambda p: tf.size(tf.strings.to_number(p["words"])), lambda size: size),
    ],
)
@pytest.mark.parametrize("end", ["batch", "take"])
def test_an_unused_result_still_raises(files, first, second, end):
    records = tf.data.TFRecordDataset(files)
    dataset = records.map(lambda r: first(parse(r))).map(second)
    dataset = getattr(dataset, end)(40)
    assert assert_equivalent(optimized(dataset), dataset) is tf.errors.InvalidArgumentError


def test_a_check_raises_though_no_result_is_computed_for_each_record(files):
    def function(p):
        tf.Assert(tf.sort(p["matrix"][0])[0] < 2, [0])
        return p["id"]

    dataset = mapped(files, function).batch(8)
    assert assert_equivalent(optimized(dataset), dataset) is tf.errors.InvalidArgumentError


def test_the_absolute_values_of_a_spectrum(files):
    parts = tf.constant([0, -3, 4, 1e-30, 2e38, float("inf"), float("nan")])
    numbers = tf.complex(*tf.meshgrid(parts, parts))
    np.testing.assert_allclose(kernels.data_ops_complex_abs(numbers), tf.abs(numbers), rtol=1e-6)
    check(mapped(files, lambda p: tf.abs(tf.signal.rfft(p["vector"]))).batch(16))
