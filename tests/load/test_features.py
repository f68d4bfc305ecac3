"""What `load` does with the contents of records: feature lists, mismatches and `map`."""

import numpy as np
import pytest
import tensorflow as tf
from pipelines import auto_sharded, elements, outcomes, plain, serialised
from records import every_shuffle, flat, write

import dataops_records as records
import tensorflow_dataops as dataops


def fill(features, number):
    features["id"].int64_list.value.append(number)
    features["pair"].float_list.value.extend([number, -0.5])
    features["text"].bytes_list.value.append(b"%d\0" % number * (1 + number % 4 * 900))
    features["words"].bytes_list.value.extend([b"w\0"] * (number % 3))
    features["steps"].int64_list.value.extend(range(number % 4 * 2))


def example(number):
    message = tf.train.Example()
    fill(message.features.feature, number)
    return message.SerializeToString()


def sequence(number):
    message = tf.train.SequenceExample()
    fill(message.context.feature, number)
    lists = message.feature_lists.feature_list
    for step in range(number % 4):
        lists["points"].feature.add().float_list.value.extend([number, step])
        lists["names"].feature.add().bytes_list.value.append(b"n%d" % step)
        lists["tags"].feature.add().int64_list.value.extend(range(step))
    return message.SerializeToString()


ID = {"id": tf.io.FixedLenFeature([], tf.int64)}
CONTEXT = {
    **ID,
    "pair": tf.io.FixedLenFeature([1, 2], tf.float32),
    "text": tf.io.FixedLenFeature([], tf.string),
    "absent": tf.io.FixedLenFeature([2], tf.string, ["a", b"b\0"]),
    "none": tf.io.FixedLenFeature([], tf.float32, 3),
    "words": tf.io.VarLenFeature(tf.string),
}
FEATURES = {**CONTEXT, "steps": tf.io.FixedLenSequenceFeature([2], tf.int64, True, -1)}
LISTS = {
    "points": tf.io.FixedLenSequenceFeature([2], tf.float32, allow_missing=True),
    "names": tf.io.FixedLenSequenceFeature([], tf.string, allow_missing=True),
    "tags": tf.io.VarLenFeature(tf.int64),
}


def as_lists(value):
    """NumPy's batches, and TensorFlow's with ragged tensors."""
    if isinstance(value, records.Ragged):
        values, splits = as_lists(value.values), value.row_splits
        return [values[begin:end] for begin, end in zip(splits, splits[1:], strict=False)]
    if isinstance(value, dict):
        return {key: as_lists(each) for key, each in value.items()}
    return tuple(map(as_lists, value)) if isinstance(value, tuple) else plain(value)


def ragged(specs):
    return {
        key: tf.io.RaggedFeature(spec.dtype) if isinstance(spec, tf.io.VarLenFeature) else spec
        for key, spec in specs.items()
    }


@pytest.mark.parametrize(
    "arguments", [{"drop_remainder": True}, {"shard": (1, 3), "shuffle": True}]
)
def test_feature_lists_are_parsed_as_by_stock(tmp_path, arguments):
    path = write(tmp_path / "a", map(sequence, range(11)))
    lists = {**LISTS, "again": tf.io.RaggedFeature(tf.int64, value_key="other")}
    ours = dataops.load(path, 3, features=CONTEXT, sequence_features=lists, **arguments)
    stock = dataops.load(path, 3, **arguments).map(
        lambda batch: tf.io.parse_sequence_example(batch, CONTEXT, lists)
    )
    for index, theirs in enumerate(tf.nest.flatten(stock.element_spec)):
        assert theirs.is_compatible_with(tf.nest.flatten(ours.element_spec)[index])
    assert list(map(plain, serialised(ours))) == elements(stock)


@every_shuffle
@pytest.mark.parametrize(
    "make, features, lists",
    [
        (example, None, None),
        (example, FEATURES, None),
        (sequence, CONTEXT, LISTS),
        (sequence, None, LISTS),
    ],
)
def test_numpy_batches_are_those_of_tensorflow(tmp_path, shuffle, make, features, lists):
    path = write(tmp_path / "a", map(make, range(19)))
    usual = {"shuffle": shuffle, "seed": 5, "epochs": 2, "shard": (2, 3), "window_bytes": 9000}
    ours = records.load(path, 3, features=features, sequence_features=lists, **usual)
    specs = {
        "features": features and ragged(features),
        "sequence_features": lists and ragged(lists),
    }
    theirs = dataops.load(path, 3, **specs, **usual)
    assert list(map(as_lists, ours)) == list(map(as_lists, theirs))
    assert list(map(as_lists, records.load(path, 3, **specs, **usual))) == list(
        map(as_lists, theirs)
    )
    assert ours.state_after(2) == theirs.state_after(2)


@pytest.fixture
def mismatched(tmp_path):
    written = [example(number) for number in range(12)]
    written[4], written[5], written[10] = b"\xff", b"", example(10)[:-1]
    return [write(tmp_path / "a", written[:5]), write(tmp_path / "b", written[5:], "GZIP")]


@pytest.mark.parametrize("shuffle", [None, True])
def test_a_mismatch_costs_its_own_record(mismatched, shuffle, capfd, caplog):
    arguments = {"features": ID, "shuffle": shuffle, "on_mismatch": "skip", "epochs": 2}
    before = dataops.stats()["mismatched_records"]
    dataset = dataops.load(mismatched, 4, **arguments)
    batches = [batch["id"] for batch in elements(dataset)]
    assert len(batches) == len(dataset) == 6
    assert sorted(flat(batches)) == sorted([0, 1, 2, 3, 6, 7, 8, 9, 11] * 2)
    assert dataops.stats()["mismatched_records"] - before == 6
    assert [batch["id"].tolist() for batch in records.load(mismatched, 4, **arguments)] == batches
    for log in (capfd.readouterr().err, caplog.text):
        for place in ("a: record 4", "b: record 0", "b: record 5"):
            assert log.count(place) == 1


def test_mismatches_are_bounded(mismatched):
    dataset = dataops.load(mismatched, 6, features=ID, on_mismatch="skip", max_corruptions=2)
    first, error, second = outcomes(dataset)
    assert (first["id"], second["id"]) == ([0, 1, 2, 3], [6, 7, 8, 9, 11])
    assert error is tf.errors.InvalidArgumentError


def test_a_mismatch_is_a_value_error_that_costs_its_batch(mismatched):
    batches = iter(records.load(mismatched, 3, features=ID))
    next(batches)
    with pytest.raises(ValueError, match="a: record 4"):
        next(batches)
    assert batches.taken == 2
    assert next(batches)["id"].tolist() == [6, 7, 8]


def prepared(record):
    scale = 2.0 if record["id"] > 2 else 1.0  # AutoGraph converts it.
    words = tf.shape(tf.sparse.to_dense(record["words"]))[0]
    steps = tf.shape(record["steps"]), tf.reduce_sum(record["steps"])
    return {"pair": record["pair"] * scale, "words": words, "steps": steps}, record["id"]


@pytest.mark.parametrize(
    "arguments", [{"drop_remainder": True}, {"shard": (2, 3), "shuffle": True}]
)
def test_map_takes_one_record_as_stock_parses_it(tmp_path, arguments):
    path = write(tmp_path / "a", map(example, range(20)))
    ours = dataops.load(path, 3, features=FEATURES, map=prepared, **arguments)
    raw = dataops.load(path, 3, **arguments)
    stock = raw.unbatch().map(lambda record: prepared(tf.io.parse_single_example(record, FEATURES)))
    stock = stock.batch(3, "drop_remainder" in arguments)
    assert ours.element_spec == stock.element_spec
    assert (len(ours), ours.state_after(1)) == (len(raw), raw.state_after(1))
    assert [len(ids) for _, ids in elements(ours)] == list(map(len, elements(raw)))
    assert elements(ours.unbatch()) == elements(stock.unbatch())
    assert elements(ours.starting_at(ours.state_after(1))) == elements(ours)[1:]


def test_map_takes_serialized_records_and_sequences_and_is_auto_sharded(tmp_path):
    path = write(tmp_path / "a", map(sequence, range(9)))
    assert flat(elements(dataops.load(path, 2, map=tf.strings.length))) == [
        len(sequence(n)) for n in range(9)
    ]

    def make():
        def count(context, lists, _):
            return [context["id"], tf.shape(lists["points"], tf.int64)[0]]

        return dataops.load(path, 2, features=ID, sequence_features=LISTS, map=count)

    shares = auto_sharded(make, 2)
    pairs = [pair for ids, steps in flat(shares) for pair in zip(ids, steps, strict=True)]
    assert all(shares) and sorted(pairs) == [(n, n % 4) for n in range(9)]


def test_numpy_map_sees_one_record_without_padding(tmp_path):
    path = write(tmp_path / "a", map(example, range(7)))

    def prepare(record):
        assert record["steps"].shape == (record["id"] % 4, 2)
        return {"text": record["text"], "words": record["words"][:1]}, record["pair"].sum()

    batches = list(records.load(path, 3, features=FEATURES, map=prepare, shard=(1, 2)))
    inputs, sums = batches[0]
    assert sums.dtype == np.float32 and sums.tolist() == [2.5, 3.5, 4.5]
    assert inputs["text"][1] == b"4\0"
    assert as_lists(inputs["words"]) == [[], [b"w\0"], [b"w\0"]]
    assert as_lists(batches[1]) == ({"text": [], "words": []}, [])
    assert flat(records.load(path, 3, map=len)) == [len(example(n)) for n in range(7)]
    with pytest.raises(ValueError, match="make no batch"):
        list(records.load(path, 3, features=FEATURES, map=lambda record: record["steps"]))


def test_numpy_map_takes_the_triple_of_a_sequence(tmp_path):
    path = write(tmp_path / "a", map(sequence, range(7)))
    specs = {"features": ID, "sequence_features": LISTS}
    (whole,) = records.load(path, 7, **specs)
    (mapped,) = records.load(
        path,
        7,
        map=lambda _, lists, lengths: (lists["tags"], len(lists["points"]), lengths),
        **specs,
    )
    assert as_lists(mapped) == as_lists((whole[1]["tags"], whole[2]["points"], whole[2]))


@pytest.mark.parametrize(
    "spec, error, text",
    [
        (records.FixedLenFeature([], "int32"), ValueError, "dtype"),
        (records.FixedLenFeature([None], "int64"), TypeError, "shape"),
        (records.FixedLenFeature([2**20] * 2, "int64"), ValueError, "2\\^31"),
        (records.FixedLenFeature([2], "int64", 1), ValueError, "2 value"),
        (records.FixedLenFeature([], "int64", 0.5), TypeError, "cast"),
        (records.FixedLenFeature([], "bytes", 1), TypeError, "bytes"),
        (records.FixedLenSequenceFeature([], "int64"), ValueError, "allow_missing"),
        (tf.io.SparseFeature("i", "v", tf.int64, 3), TypeError, "VarLenFeature"),
        ("int64", TypeError, "FixedLenFeature"),
    ],
)
def test_bad_specs_name_the_feature(tmp_path, spec, error, text):
    with pytest.raises(error, match=f"mine.*{text}"):
        records.load(write(tmp_path / "a", []), 1, features={"mine": spec})
