"""`parse_sequence_example` against TensorFlow's."""

import math
import random
import re

import numpy as np
import pytest
import tensorflow as tf
from example_wire import BYTES, FLOAT, INT64, Writer, example, feature, feature_lists, field
from parsing_checks import DTYPES, KEYS, KINDS, REAL_FILES, comparable, outcome

from tensorflow_dataops import parse_sequence_example
from tensorflow_dataops._parsing.tensor_schema import TensorSchema, op_arguments
from tensorflow_dataops._runtime.plugin import kernels

Steps = tf.io.FixedLenSequenceFeature
ONE, TWO = feature(INT64, [1]), feature(INT64, [2, 3])
CONTEXT = {
    "id": tf.io.FixedLenFeature([], tf.int64),
    "sparse": tf.io.VarLenFeature(tf.int64),
    "ragged": tf.io.RaggedFeature(tf.int64),
}
LISTS = {
    "pairs": Steps([2], tf.int64),
    "sparse": tf.io.VarLenFeature(tf.int64),
    "ragged": tf.io.RaggedFeature(tf.int64),
}
GOOD = example(("id", ONE), ("sparse", TWO), ("ragged", TWO)) + feature_lists(
    ("pairs", [TWO, TWO]), ("sparse", [ONE, b"", TWO]), ("ragged", [TWO, ONE])
)


def assert_same(serialized, context, lists):
    """Returns whether the input was valid."""
    ours = outcome(parse_sequence_example, serialized, context, lists)
    theirs = outcome(tf.io.parse_sequence_example, serialized, context, lists)
    assert ours == theirs, (serialized, context, lists)
    return ours != "invalid"


def refused(message):
    return pytest.raises(tf.errors.InvalidArgumentError, match=re.escape(message))


class SequenceWriter(Writer):
    """Keeps to what TensorFlow takes in a SequenceExample, unless it does damage."""

    def entry(self, key, value):
        fields = [self.field(1, key.encode()), self.field(2, value)]
        if self.spoilt():
            fields = self.rng.choices(fields, k=self.rng.randint(0, 3))
        return self.field(1, b"".join(fields))

    def unknown_field(self):
        # Field 2 holds the feature lists.
        return unknown if (unknown := super().unknown_field())[0] != 0x12 else b""


class Problem:
    """Random features, and a source of records that fit them unless the writer does damage."""

    def __init__(self, writer):
        self.writer, self.rng = writer, writer.rng
        keys = self.rng.sample(KEYS, 5)
        self.kinds = {key: self.rng.choice(list(DTYPES)) for key in keys}
        self.context = {k: self._spec(k, False) for k in keys[: self.rng.randint(0, 3)]}
        self.lists = {k: self._spec(k, True) for k in self.rng.sample(keys, self.rng.randint(1, 4))}

    def _spec(self, key, is_list):
        rng, dtype = self.rng, DTYPES[self.kinds[key]]
        shape = rng.choice([[], [], [1], [3], [2, 2], [40]])
        default = np.full(shape, {BYTES: b"pad", FLOAT: 1.5, INT64: -7}[self.kinds[key]]).tolist()
        dense = [
            Steps(shape, dtype, optional)
            if is_list
            else tf.io.FixedLenFeature(shape, dtype, default if optional else None)
            for optional in (False, True)
        ]
        ragged = tf.io.RaggedFeature(dtype, row_splits_dtype=rng.choice([tf.int32, tf.int64]))
        return rng.choice([*dense, tf.io.VarLenFeature(dtype), ragged])

    def _feature(self, key, spec):
        rng, writer = self.rng, self.writer
        dense = hasattr(spec, "shape")
        if writer.spoilt() or (writer.odd() and not dense):
            return b""
        count = math.prod(spec.shape) if dense else rng.choice([0, 1, 1, 2, 3, 30])
        kind = rng.choice(list(DTYPES)) if writer.spoilt() else self.kinds[key]
        count = max(0, count + writer.spoilt() * rng.choice([-1, 1]))
        return writer.feature(kind, writer.values(kind, count), not writer.odd())

    def _steps(self, key, spec):
        steps = range(self.rng.choice([0, 1, 2, 6]))
        return b"".join(self.writer.field(1, self._feature(key, spec)) for _ in steps)

    def _entries(self, specs, write):
        entries = []
        for key in self.kinds:
            spec = specs.get(key)
            optional = not hasattr(spec, "shape") or spec[2] not in (None, False)
            if (not optional and not self.writer.spoilt()) or self.rng.random() < 0.8:
                entries += [(key, write(key, spec)) for _ in range(1 + self.writer.odd())]
        self.rng.shuffle(entries)
        return entries

    def record(self):
        maps = [
            self.writer.example(self._entries(self.context, self._feature)),
            self.writer.example(self._entries(self.lists, self._steps), 2),
        ]
        return b"".join(reversed(maps) if self.writer.odd() else maps)


@pytest.mark.parametrize("oddity", [0, 0.1])
def test_random_valid_records(oddity):
    rng = random.Random(1)
    for _ in range(100):
        problem = Problem(SequenceWriter(rng, oddity))
        records = [problem.record() for _ in range(rng.choice([1, 2, 5, 18]))]
        assert assert_same(records, problem.context, problem.lists)
        assert assert_same(records[0], problem.context, problem.lists)


def test_random_damaged_records():
    rng, valid = random.Random(2), 0
    for _ in range(150):
        problem = Problem(SequenceWriter(rng, 0.05, 0.004))
        for _ in range(5):
            valid += assert_same([problem.record()], problem.context, problem.lists)
    assert 150 < valid < 650


@pytest.mark.parametrize("serialized", [[GOOD], GOOD, [GOOD, b""], [GOOD + GOOD]])
def test_either_kind_of_feature_may_be_left_out(serialized):
    serialized = tf.constant(serialized, tf.string)
    for context, lists in [(CONTEXT, LISTS), (CONTEXT, None), (None, LISTS), ({}, LISTS)]:
        assert_same(serialized, context, lists)


def test_an_empty_batch():
    empty = tf.constant([], tf.string)
    assert assert_same(empty, {key: CONTEXT[key] for key in ("sparse", "ragged")}, LISTS)
    assert parse_sequence_example(empty, CONTEXT)[0]["id"].shape == [0]  # Stock refuses this.


def test_random_changes_of_one_byte():
    rng, valid = random.Random(5), 0
    for _ in range(60):
        problem = Problem(SequenceWriter(rng, 0.02))
        for record in filter(None, (bytearray(problem.record()) for _ in range(5))):
            place = rng.randrange(len(record))
            record[place : place + 1] = rng.choices([0, 1, 2, 10, 18, 26, 255], k=rng.randint(0, 2))
            valid += assert_same([bytes(record)], problem.context, problem.lists)
    assert 20 < valid < 280


def test_a_batch_that_threads_share():
    problem = Problem(SequenceWriter(random.Random(3)))
    problem.lists |= {key: problem._spec(key, True) for key in problem.kinds}
    records = [problem.record() for _ in range(50)]
    records *= 2**21 // sum(map(len, records)) + 1
    assert assert_same(records, problem.context, problem.lists)


def test_ragged_features_with_partitions():
    lengths = tf.io.RaggedFeature.RowLengths("lengths")
    features = {
        "parts": tf.io.RaggedFeature(tf.int64, "values", [lengths]),
        "pairs": tf.io.RaggedFeature(tf.int64, "values", [tf.io.RaggedFeature.UniformRowLength(2)]),
    }
    halves = feature(INT64, [1, 1])
    record = example(("values", TWO), ("lengths", halves))
    record += feature_lists(("values", [TWO, TWO]), ("lengths", [halves, feature(INT64, [2])]))
    assert assert_same([record, record], features, features)
    assert assert_same(record, features, features)


@pytest.mark.parametrize("shape", [[], [None], [3]])
def test_static_shapes(shape):
    def specs(parse):
        traced = tf.function(lambda records: parse(records, CONTEXT, LISTS), autograph=False)
        outputs = traced.get_concrete_function(tf.TensorSpec(shape, tf.string)).structured_outputs
        return tf.nest.map_structure(tf.type_spec_from_value, outputs)

    assert specs(parse_sequence_example) == specs(tf.io.parse_sequence_example)


def test_in_a_pipeline():
    def batches(parse):
        records = tf.data.Dataset.from_tensors(GOOD).repeat(5).batch(2)
        return [comparable(batch) for batch in records.map(lambda x: parse(x, CONTEXT, LISTS))]

    assert batches(parse_sequence_example) == batches(tf.io.parse_sequence_example)


def test_specs_describe_the_columns():
    columns = TensorSchema(CONTEXT, LISTS)
    counts = {"num_sparse": 1, "num_list_dense": 1, "num_list_sparse": 1}
    outputs = kernels.data_ops_parse_sequence_example(
        [GOOD] * 3, [], **counts, **op_arguments(columns.schema)
    )
    for spec, column in zip(columns.specs(3), tf.nest.flatten(outputs), strict=True):
        assert spec.is_compatible_with(column)


@pytest.mark.parametrize(
    ("record", "message"),
    [
        (feature_lists(("pair", [TWO])), "'pairs' is required without allow_missing=True"),
        (feature_lists(("pair", [TWO])), "the record has 'pair'"),
        (feature_lists(("pairs", [TWO, ONE])), "at step 1 has the wrong length: expected 2 values"),
        (feature_lists(("pairs", [b""])), "at step 0 has the wrong length"),
        (feature_lists(("pairs", [feature(FLOAT, [1, 2])])), "expected int64_list, found float"),
        (feature_lists(("pairs", [TWO + b"\xff"])), "at step 1 is malformed"),
        (field(2, b"\xff"), "malformed SequenceExample: expected an entry"),
        (example(("id", b"")), "feature 'id' has the wrong length: expected 1 value, found 0"),
    ],
)
def test_messages(record, message):
    records = [GOOD, example(("id", ONE)) + record, b""]
    assert not assert_same(records[:2], CONTEXT, LISTS)
    with refused(message) as error:
        parse_sequence_example(records, CONTEXT, LISTS, ["a", "b", "c"])
    assert "row 1 (b): " in error.value.message


def test_a_huge_shape_is_refused_before_it_is_allocated():
    with refused("expected 1073741824 values, found 2"):
        parse_sequence_example([GOOD] * 4096, None, {"pairs": Steps([2**30], tf.int64)})


@pytest.mark.parametrize(
    ("serialized", "context", "lists"),
    [
        ([GOOD], None, None),
        ([GOOD], {}, {}),
        ([GOOD], LISTS, None),
        ([GOOD], None, CONTEXT),
        ([GOOD], {"x": tf.io.SparseFeature("i", "v", tf.int64, 3)}, None),
        ([GOOD], {"id": tf.io.FixedLenFeature([], tf.int64, [1, 2])}, None),
        ([GOOD], None, {"pairs": Steps([2], tf.int64, True, 7)}),
        ([GOOD], None, {"pairs": Steps([2], tf.int32)}),
        ([GOOD], None, {"pairs": Steps([None], tf.int64)}),
        ([[GOOD]], CONTEXT, LISTS),
        ([1], CONTEXT, LISTS),
    ],
)
def test_bad_arguments_raise_what_stock_raises(serialized, context, lists):
    with pytest.raises(Exception) as stock:  # noqa: B017
        tf.io.parse_sequence_example(serialized, context, lists)
    with pytest.raises(stock.type):
        parse_sequence_example(serialized, context, lists)


@pytest.mark.skipif(not REAL_FILES.is_dir(), reason="needs ../shared/real-files")
@pytest.mark.parametrize(
    ("name", "compression"),
    [
        ("ml4ir_sequence.tfrecord", ""),
        ("tfx_sequence.gz", "GZIP"),
        ("torchdata_sequence_example.tfrecord", ""),
    ],
)
def test_real_files(name, compression):
    records = next(iter(tf.data.TFRecordDataset(str(REAL_FILES / name), compression).batch(5000)))
    context, lists, widths = {}, {}, {}
    for record in map(tf.train.SequenceExample.FromString, records.numpy()[:200]):
        for key, value in record.context.feature.items():
            if kind := value.WhichOneof("kind"):
                context[key] = DTYPES[KINDS[kind]]
        for key, steps in record.feature_lists.feature_list.items():
            for step in steps.feature:
                if kind := step.WhichOneof("kind"):
                    lists[key] = DTYPES[KINDS[kind]]
                    widths.setdefault(key, len(getattr(step, kind).value))
    for layout in tf.io.VarLenFeature, tf.io.RaggedFeature:
        both = ({key: layout(dtype) for key, dtype in found.items()} for found in (context, lists))
        assert assert_same(records, *both)
    dense = [{key: Steps([max(1, widths[key])], dtype, True)} for key, dtype in lists.items()]
    assert sum(assert_same(records[:n], None, each) for each in dense for n in (1, 5000)) > 0
