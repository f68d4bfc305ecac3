"""What `load` returns, `write` stores as the same records. Protobuf is the oracle."""

import random

import numpy as np
import pytest
import tensorflow as tf
from records import write as write_with_stock

import dataops_records
import tensorflow_dataops as dataops
from dataops_records import Ragged, encode_examples
from dataops_records._write import columns as column_slices

pytestmark = pytest.mark.usefixtures("scratch_folder")
DRAW = {
    "int64_list": (tf.int64, lambda rng: rng.getrandbits(rng.randint(1, 64)) // 2 - 5),
    "float_list": (tf.float32, lambda rng: rng.choice([rng.uniform(-9, 9), 2.0**40, np.inf])),
    "bytes_list": (tf.string, lambda rng: rng.randbytes(rng.choice([0, 2, 130])) + b"\0"),
}


def feature(rng, kind, count):
    return tf.train.Feature(**{kind: {"value": [DRAW[kind][1](rng) for _ in range(count)]}})


def random_data(rng, has_lists):
    """Messages, and specs that read all of them."""
    messages = [tf.train.SequenceExample(context={}) for _ in range(rng.choice([1, 7, 30]))]
    features, lists = {}, {}
    for name in "abcd"[: rng.randint(0 if has_lists else 1, 4)]:
        kind, shape = rng.choice(list(DRAW)), rng.choice([None, None, [], [2], [2, 3]])
        dtype, varying = DRAW[kind][0], rng.choice([tf.io.VarLenFeature, tf.io.RaggedFeature])
        features[name] = varying(dtype) if shape is None else tf.io.FixedLenFeature(shape, dtype)
        for message in messages:
            count = rng.choice([0, 0, 1, 2, 5]) if shape is None else int(np.prod(shape))
            message.context.feature[name].CopyFrom(feature(rng, kind, count))
    for name in "axy"[: rng.randint(1, 3) * has_lists]:
        kind, shape = rng.choice(list(DRAW)), rng.choice([None, None, [], [2], [2, 2]])
        dtype, varying = DRAW[kind][0], rng.choice([tf.io.VarLenFeature, tf.io.RaggedFeature])
        is_sparse = shape is None and varying is tf.io.VarLenFeature
        lists[name] = (
            varying(dtype) if shape is None else tf.io.FixedLenSequenceFeature(shape, dtype)
        )
        for message in messages:
            counts = [
                rng.choice([0, 1, 3]) if shape is None else int(np.prod(shape))
                for _ in range(rng.choice([0, 0, 1, 4]))
            ]
            if is_sparse and counts:  # A SparseTensor cannot tell of empty steps at the end.
                counts[-1] += 1
            steps = message.feature_lists.feature_list[name].feature
            steps.extend([feature(rng, kind, count) for count in counts])
    return messages, {"features": features, "sequence_features": lists or None}


def torch_load(*arguments, **options):
    pytest.importorskip("torch")
    from dataops_records.torch import TFRecordLoader

    return TFRecordLoader(*arguments, **options)


LOADERS = {"numpy": dataops_records.load, "torch": torch_load, "tensorflow": dataops.load}


def stored(paths):
    return list(map(tf.train.SequenceExample.FromString, dataops_records.RecordSource(paths)))


@pytest.mark.parametrize("has_lists", [False, True])
@pytest.mark.parametrize("loader", LOADERS)
def test_random_batches(loader, has_lists, monkeypatch):
    for seed in range(10):
        rng = random.Random(seed)
        monkeypatch.setattr(column_slices, "_MAX_SLICE_ROWS", rng.choice([1, 3, 100]))
        messages, specs = random_data(rng, has_lists)
        path = write_with_stock(f"in{seed}", [each.SerializeToString() for each in messages])
        batches = LOADERS[loader](path, rng.choice([1, 2, 3, 16]), **specs)
        assert (
            stored(dataops.write(f"out{seed}", batches, shards=rng.choice([None, 2]))) == messages
        )
        batch = next(iter(LOADERS[loader](path, 30, **specs)))
        assert stored(dataops.write(f"one{seed}", batch)) == messages
        assert encode_examples(batch) == list(dataops_records.RecordSource(f"one{seed}"))


@pytest.mark.parametrize("form", ["raw", "features", "lists"])
@pytest.mark.parametrize("loader", LOADERS)
def test_shards_with_empty_batches(loader, form):
    rng = random.Random(form)
    messages, specs = random_data(rng, form == "lists")
    path = write_with_stock("in", [messages[0].SerializeToString()])
    specs = {} if form == "raw" else specs
    for shard, expected in enumerate([messages[:1], []]):
        assert len(dataops_records.load(path, 4, shard=(shard, 2))) == 1
        batches = LOADERS[loader](path, 4, shard=(shard, 2), **specs)
        assert stored(dataops.write(f"out{shard}", batches)) == expected


def test_an_endless_load_is_refused():
    path = write_with_stock("in", [b""])
    with pytest.raises(ValueError, match="epochs=None"):
        dataops.write("out", dataops_records.load(path, 1, epochs=None))


def test_tensors_that_numpy_cannot_view():
    torch = pytest.importorskip("torch")
    values = torch.tensor([0.5, 2], dtype=torch.bfloat16, requires_grad=True)
    expected = encode_examples({"x": [0.5, 2]})
    for column in values, list(values), Ragged(values, torch.arange(3)):
        assert encode_examples({"x": column}) == expected


def test_three_chunks_are_not_a_batch_of_sequences():
    for chunk in {"x": np.ones((2, 2), int)}, {"x": np.ones(2, int)}:
        assert len(stored(dataops.write(f"out{chunk['x'].ndim}", (chunk,) * 3))) == 6


def test_feature_lists_from_python_lists():
    (record, missing) = encode_examples(({}, {"x": [[1, [], [2, 0.5], None], None]}, {}))
    steps = [{"float_list": {"value": values}} for values in ([1], [], [2, 0.5])] + [{}]
    expected = tf.train.SequenceExample(context={}, feature_lists={"feature_list": {}})
    assert missing == expected.SerializeToString()
    expected.feature_lists.feature_list["x"].CopyFrom(tf.train.FeatureList(feature=steps))
    assert record == expected.SerializeToString()


@pytest.mark.parametrize(
    ("batch", "text"),
    [
        (lambda: {"x": Ragged(np.arange(3), np.array([0, 4]))}, "row_splits"),
        (lambda: {"x": Ragged(np.arange(3), np.array([0, 2, 1]))}, "row_splits"),
        (lambda: {"x": Ragged(np.arange(3), np.array([], int))}, "row_splits"),
        (lambda: {"x": [Ragged(np.arange(2), np.array([0, 2]))]}, "whole column"),
        (lambda: {"x": tf.ragged.constant([[[1], [2, 3]]])}, "different lengths"),
        (lambda: {"x": tf.SparseTensor([[0, 1]], [5], [1, 2])}, "gaps"),
        (lambda: {"x": tf.SparseTensor([[1, 0], [0, 0]], [5, 6], [2, 1])}, "out of order"),
        (lambda: {"x": tf.SparseTensor([[3, 0]], [5], [1, 2])}, "outside"),
        (lambda: {"x": tf.SparseTensor([[0]], [5], [1])}, "2 dimensions"),
        (lambda: ({}, {"x": np.ones((1, 2))}, {"x": [3]}), "2 steps"),
        (lambda: ({}, {"x": np.ones((1, 2))}, {"x": [1, 1]}), "one for each row"),
        (lambda: ({}, {"x": [1]}, {}), "list of steps"),
        (lambda: ({}, {"x": [[1, "a"]]}, {}), "both strings and numbers"),
    ],
)
def test_what_cannot_be_stored_is_refused(batch, text):
    with pytest.raises((TypeError, ValueError), match=f"column 'x'.*{text}"):
        encode_examples(batch())
