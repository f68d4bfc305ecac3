import numpy as np
import pytest
import tensorflow as tf
from optimize_checks import CONTEXT, FEATURES, LISTS, assert_equivalent, parse
from pipelines import Policy, auto_sharded, elements
from records import flat

import tensorflow_dataops as dataops
from tensorflow_dataops._vectorize.records import map_records

UNPADDED = {key: kind for key, kind in FEATURES.items() if key not in ("words", "pairs")}
FUNCTIONS = {
    "dense": lambda p: {"y": p["vector"] - tf.reduce_mean(p["vector"]), "one": 1},
    "sparse": lambda p: (
        p["tokens"],
        p["tokens"].dense_shape,
        tf.size(tf.sparse.to_dense(p["tokens"])),
    ),
    "ragged": lambda p: (tf.reduce_sum(p["weights"]), tf.strings.split([p["word"], "a b"])),
    "image": lambda p: tf.image.resize(tf.io.decode_png(p["png"], 3), [2, 2]),
    "autograph": lambda p: p["id"] if p["x"] > 0 else -p["id"],
    "sparse for each record": lambda p: tf.sparse.from_dense(p["matrix"]),
}


def parsed_batches(files, features=UNPADDED, drop_remainder=False):
    batches = dataops.TFRecordDataset(files).batch(8, drop_remainder)
    return batches.map(lambda batch: dataops.parse_example(batch, features))


def singly(files, features=UNPADDED):
    return tf.data.TFRecordDataset(files).map(lambda r: tf.io.parse_single_example(r, features))


@pytest.mark.parametrize("name", FUNCTIONS)
@pytest.mark.parametrize("drop", [False, True])
def test_equals_a_map_of_single_records(files, name, drop):
    mapped = map_records(parsed_batches(files, drop_remainder=drop), FUNCTIONS[name])
    assert assert_equivalent(mapped, singly(files).map(FUNCTIONS[name]).batch(8, drop)) is None


@pytest.mark.parametrize("name", FUNCTIONS)
def test_empty_batches(name):
    empty = tf.data.Dataset.from_tensors(tf.zeros([0], tf.string)).repeat(2)
    mapped = map_records(empty.map(lambda b: dataops.parse_example(b, UNPADDED)), FUNCTIONS[name])
    assert len(mapped) == 2
    assert {value.shape[0] for batch in mapped for value in tf.nest.flatten(batch)} == {0}


def test_composite_features(files):
    features = {
        "bag": tf.io.SparseFeature("places", "weights", tf.float32, 10),
        "pairs": tf.io.RaggedFeature(
            tf.int64, partitions=[tf.io.RaggedFeature.UniformRowLength(2)]
        ),
    }

    def function(p):
        return tf.sparse.to_dense(p["bag"]), tf.shape(p["pairs"])

    mapped = map_records(parsed_batches(files, features), function)
    assert elements(mapped) == elements(singly(files, features).map(function).batch(8))


def test_serialized_records(files):
    def function(record):
        return tf.size(parse(record)["words"])

    mapped = map_records(dataops.TFRecordDataset(files).batch(8), function)
    assert_equivalent(mapped, tf.data.TFRecordDataset(files).map(function).batch(8))


def test_feature_lists_have_no_padding(sequence_files):
    def function(context, lists, lengths):
        return context, tf.shape(lists["frames"]), lists["words"], lists["labels"], lengths

    def parsed(records):
        return records.map(lambda r: tf.io.parse_sequence_example(r, CONTEXT, LISTS))

    records = tf.data.TFRecordDataset(sequence_files)
    mapped = map_records(parsed(records.batch(8)), function)
    assert assert_equivalent(mapped, parsed(records).map(function).batch(8)) is None


def test_state_is_touched_in_order(files):
    seen = []

    def function(p):
        image = tf.io.decode_png(p["png"], 3)
        tf.numpy_function(lambda number, _: seen.append(number), [p["id"], image], [])
        return tf.random.uniform([], seed=3) + tf.cast(image[0, 0, 0], tf.float32)

    mapped = map_records(parsed_batches(files), function)
    assert_equivalent(mapped, singly(files).map(function).batch(8))
    assert seen == [*range(50)] * 2


def test_each_record_draws_its_own_numbers(files):
    mapped = map_records(
        parsed_batches(files, drop_remainder=True), lambda _: tf.random.normal([2])
    )
    assert len(np.unique(np.concatenate(list(mapped)), axis=0)) == 48


def test_auto_sharding_by_file(files):
    shares = auto_sharded(
        lambda: map_records(parsed_batches(files), lambda p: p["id"]), 2, Policy.FILE
    )
    assert sorted(flat(flat(shares))) == list(range(50))
