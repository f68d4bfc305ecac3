"""The class form and the keyword form of the five ops."""

import dataclasses
import inspect

import pytest
import tensorflow as tf
from pipelines import elements, run_from_saved_model
from tensorflow.python.framework import op_def_registry

import tensorflow_dataops as dataops
from tensorflow_dataops import ops

Dataset = tf.data.Dataset
Interleave, Rebatch = ops.DirectedInterleaveDataset, ops.ExperimentalRebatchDataset
Cardinality = ops.ExperimentalDatasetCardinality


def interleaved(*options, name=None):
    inputs = [Dataset.range(1), tf.data.experimental.to_variant(Dataset.range(10, 13))]
    selector = Dataset.range(2).repeat()
    return Interleave.create(selector, inputs, [tf.int64], [[]], *options, name=name)


def rebatched(*options, name=None):
    return Rebatch.create(Dataset.range(4).batch(4), 2, [tf.int64], [[2]], *options, name=name)


CREATE = {
    "TFRecordDatasetV2": lambda *options, name: ops.TFRecordDatasetV2.create(
        ["file"], "", 0, [0], *options, name=name
    ),
    "RecordInput": lambda *options, name: ops.RecordInput.create("file", *options, name=name),
    "DirectedInterleaveDataset": interleaved,
    "ExperimentalRebatchDataset": rebatched,
    "ExperimentalDatasetCardinality": lambda name: Cardinality.create(Dataset.range(3), name=name),
}
ACCESSORS = {"RecordInput": "records", "ExperimentalDatasetCardinality": "cardinality"}
OPTIONS = {
    "TFRecordDatasetV2": {"metadata": b"\n\x01a"},
    "RecordInput": {
        "file_random_seed": 0,
        "file_shuffle_shift_ratio": 0.5,
        "file_buffer_size": 3,
        "file_parallelism": 4,
        "batch_size": 5,
        "compression_type": b"GZIP",
    },
    "DirectedInterleaveDataset": {"stop_on_empty_dataset": True},
    "ExperimentalRebatchDataset": {"use_fallback": False},
    "ExperimentalDatasetCardinality": {},
}


@pytest.mark.parametrize("name", CREATE)
def test_the_keyword_form_has_the_arguments_and_defaults_of_stock(name):
    ours = inspect.signature(getattr(dataops.raw_ops, name)).parameters.values()
    stock = inspect.signature(inspect.unwrap(getattr(tf.raw_ops, name))).parameters.values()
    assert [(p.name, p.default) for p in ours] == [(p.name, p.default) for p in stock]
    assert all(parameter.kind is parameter.KEYWORD_ONLY for parameter in ours)


@pytest.mark.parametrize("name", CREATE)
def test_create_makes_our_node_with_every_option(name):
    kind, values = getattr(ops, name), OPTIONS[name]
    if values:
        assert [field.name for field in dataclasses.fields(kind.Options)] == list(values)
    options = [getattr(kind, key)(value) for key, value in values.items()]
    with tf.Graph().as_default():
        result = CREATE[name](*options, name="mine")
        node = result.op()
        assert isinstance(result, kind)
        assert (node.type, node.name) == (kind.OP_NAME, "mine")
        assert {key: node.get_attr(key) for key in values} == values
        assert getattr(result, ACCESSORS.get(name, "handle"))() is node.outputs[0]
        assert tf.convert_to_tensor(result) is result.as_output() is node.outputs[0]
    assert op_def_registry.get(kind.OP_NAME).is_stateful == op_def_registry.get(name).is_stateful


def test_the_later_option_wins():
    stop = Interleave.stop_on_empty_dataset
    assert elements(interleaved().as_dataset()) == [0, 10, 11, 12]
    assert elements(interleaved(stop(False), stop(True)).as_dataset()) == [0, 10]


def test_an_option_of_another_op_is_refused():
    with pytest.raises(TypeError, match="must be a DirectedInterleaveDataset.Options"):
        interleaved(Rebatch.use_fallback(True))


def test_an_eager_result_converts_to_a_tensor_and_has_no_node():
    result = Cardinality.create(Dataset.range(3))
    assert tf.add(result, 1) == 4
    assert result.op() is None


def test_a_result_is_an_input_to_another_op():
    def chained():
        mix = Interleave.create(Dataset.range(1).repeat(), [rebatched()], [tf.int64], [[2]])
        return Cardinality.create(Rebatch.create(mix, 3, [tf.int64], [[None]])).cardinality()

    assert chained() == tf.function(chained, autograph=False)() == 6


def test_as_dataset_keeps_the_structure_of_a_dataset_and_is_flat_for_a_handle():
    batches = Dataset.from_tensors({"a": [1, 2], "b": ["x", "y"]})

    def first(source):
        result = Rebatch.create(source, 2, [tf.int32, tf.string], [[1], [1]])
        return elements(result.as_dataset())[0]

    assert first(batches) == {"a": [1], "b": [b"x"]}
    assert first(tf.data.experimental.to_variant(batches)) == ([1], [b"x"])


def test_as_dataset_decodes_sparse_and_ragged_elements():
    rows = Dataset.from_tensor_slices((tf.sparse.eye(2), tf.ragged.constant([[[1]], [[2, 3]]])))
    result = Rebatch.create(rows.batch(2), 2, [tf.variant] * 2, [None, None])
    assert elements(result.as_dataset()) == elements(rows.batch(1))


def test_use_fallback_survives_serialisation():
    handle = rebatched(Rebatch.use_fallback(False)).handle()
    graph = tf.compat.v1.GraphDef.FromString(
        tf.raw_ops.DatasetToGraphV2(input_dataset=handle).numpy()
    )
    (node,) = (node for node in graph.node if node.op == Rebatch.OP_NAME)
    assert node.attr["use_fallback"].b is False


@pytest.mark.parametrize(
    ("types", "shapes"),
    [
        ([tf.string], [[2]]),
        ([tf.int64], [[3]]),
        ([tf.int64], [[], []]),
    ],
)
def test_wrong_declared_types_and_shapes_are_errors(types, shapes):
    with pytest.raises(tf.errors.InvalidArgumentError):
        elements(Rebatch.create(Dataset.range(4).batch(4), 2, types, shapes).as_dataset())


def test_a_saved_model_runs_in_a_new_process(tmp_path):
    def inputs():
        return [Dataset.range(3), Dataset.range(10, 13)]

    makers = {
        "choose": lambda: dataops.choose_from_datasets(inputs(), Dataset.range(2).repeat()),
        "sample": lambda: dataops.sample_from_datasets(inputs(), [0.3, 0.7], seed=1),
        "rebatch": lambda: dataops.rebatch(Dataset.range(5).batch(3), num_replicas=2),
        "interleave op": lambda: interleaved().as_dataset(),
        "rebatch op": lambda: rebatched().as_dataset(),
    }
    expected = {name: elements(make()) for name, make in makers.items()}
    makers["count"] = lambda: dataops.cardinality(Dataset.range(5).filter(lambda x: x > 1), True)
    assert run_from_saved_model(makers, tmp_path) == {**expected, "count": 3}
