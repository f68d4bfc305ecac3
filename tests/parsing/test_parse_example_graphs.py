"""`parse_example` in functions, pipelines, sessions and saved models."""

import pickle
import subprocess
import sys

import pytest
import tensorflow as tf
from example_wire import BYTES, FLOAT, INT64, example, feature
from parsing_checks import comparable

from tensorflow_dataops import parse_example

NOT_RAGGED = {
    "id": tf.io.FixedLenFeature([], tf.int64),
    "box": tf.io.FixedLenFeature([2, 1], tf.float32, [[0.5], [1.5]]),
    "steps": tf.io.FixedLenSequenceFeature([2], tf.int64, allow_missing=True, default_value=-1),
    "words": tf.io.VarLenFeature(tf.string),
    "bag": tf.io.SparseFeature("places", "weights", tf.float32, 10),
}
FEATURES = {
    **NOT_RAGGED,
    "tokens": tf.io.RaggedFeature(tf.int64, row_splits_dtype=tf.int64),
    "pairs": tf.io.RaggedFeature(tf.int64, "flat", [tf.io.RaggedFeature.UniformRowLength(2)]),
}
RECORDS = [
    example(
        ("id", feature(INT64, [row])),
        *[("box", feature(FLOAT, [row, -row]))] * (row % 2),
        *((key, feature(INT64, range(2 * row))) for key in ("steps", "tokens", "flat")),
        ("words", feature(BYTES, [b"word"] * row)),
        ("places", feature(INT64, range(row, 0, -1))),
        ("weights", feature(FLOAT, range(row))),
    )
    for row in range(4)
]


def static_types(parsed):
    parts = tf.nest.flatten(parsed, expand_composites=True)
    return tf.nest.map_structure(tf.type_spec_from_value, [parsed, parts])


@pytest.mark.parametrize("shape", [[], [4], [None], None])
def test_functions_have_the_static_shapes_and_values_of_stock(shape):
    features = NOT_RAGGED if shape is None else FEATURES

    def run(parse):
        function = tf.function(lambda records: parse(records, features), autograph=False)
        traced = function.get_concrete_function(tf.TensorSpec(shape, tf.string))
        parsed = traced(tf.constant(RECORDS[3] if shape == [] else RECORDS))
        return static_types(traced.structured_outputs), comparable(parsed)

    assert run(parse_example) == run(tf.io.parse_example)


@pytest.mark.parametrize("shape", [None, [2, 2]])
def test_an_unusable_rank_is_refused_while_tracing(shape):
    for parse in (parse_example, tf.io.parse_example):
        with tf.Graph().as_default(), pytest.raises(ValueError, match="rank"):
            parse(tf.compat.v1.placeholder(tf.string, shape), FEATURES)


def test_a_default_may_be_computed():
    @tf.function(autograph=False)
    def parse(default):
        return parse_example([b""], {"x": tf.io.FixedLenFeature([], tf.int64, default)})["x"]

    assert [int(parse(tf.constant(value, tf.int64))[0]) for value in (3, 4)] == [3, 4]


@pytest.mark.parametrize("batch", [False, True])
def test_dataset_map(batch):
    records = tf.data.Dataset.from_tensor_slices(RECORDS)
    records = records.batch(3) if batch else records
    ours = records.map(lambda x: parse_example(x, FEATURES), num_parallel_calls=2)
    stock = records.map(lambda x: tf.io.parse_example(x, FEATURES))
    assert ours.element_spec == stock.element_spec
    assert list(map(comparable, ours)) == list(map(comparable, stock))


def test_v1_session():
    with tf.Graph().as_default(), tf.compat.v1.Session() as session:
        records = tf.compat.v1.placeholder(tf.string, [None])
        both = [parse(records, FEATURES) for parse in (parse_example, tf.io.parse_example)]
        parts = [tf.nest.flatten(parsed, expand_composites=True) for parsed in both]
        ours, stock = session.run(parts, {records: RECORDS})
    assert list(map(comparable, ours)) == list(map(comparable, stock))


SERVE = """
import pickle, sys
import tensorflow as tf
import tensorflow_dataops

serve = tf.saved_model.load(sys.argv[1]).signatures["serving_default"]
outputs = serve(records=tf.constant(pickle.load(sys.stdin.buffer)))
pickle.dump({name: outputs[name].numpy() for name in sorted(outputs)}, sys.stdout.buffer)
"""


def test_a_serving_signature_runs_in_a_new_process(tmp_path):
    def flat(parse, records):
        parts = tf.nest.flatten(parse(records, FEATURES), expand_composites=True)
        return {f"part_{i:02}": part for i, part in enumerate(parts)}

    @tf.function(input_signature=[tf.TensorSpec([None], tf.string)], autograph=False)
    def serve(records):
        return flat(parse_example, records)

    tf.saved_model.save(tf.Module(), str(tmp_path), signatures=serve)
    served = subprocess.run(
        [sys.executable, "-c", SERVE, str(tmp_path)],
        input=pickle.dumps(RECORDS),
        capture_output=True,
    )
    assert served.returncode == 0, served.stderr.decode()
    assert comparable(pickle.loads(served.stdout)) == comparable(flat(tf.io.parse_example, RECORDS))
