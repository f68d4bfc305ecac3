"""Each dataset op that TensorFlow registers is understood or passed through."""

import re

import pytest
import tensorflow as tf
from optimize_checks import assert_equivalent, optimized, parse, parse_id, rewritten
from pipelines import assert_runs_in_every_mode, elements
from tensorflow.python.data.experimental.ops import distribute, testing
from tensorflow.python.data.ops import dataset_ops

import tensorflow_dataops as dataops
from tensorflow_dataops._runtime import tf_private

pytestmark = pytest.mark.usefixtures("without_autograph")

Dataset, Records = tf.data.Dataset, tf.data.TFRecordDataset
experimental = tf.data.experimental


def raw(op, **arguments):
    """A step around an op that has no class, as a library of another party would make it."""

    def make(d):
        attributes = tf_private.output_attributes(d.element_spec)
        handle = getattr(tf.raw_ops, op)(
            input_dataset=experimental.to_variant(d), **arguments, **attributes
        )
        return tf_private.OpDataset(handle, d.element_spec, [d])

    return make


def sliding(d):
    spec = tf.TensorSpec([None], tf.int64)
    handle = tf.raw_ops.SlidingWindowDataset(
        input_dataset=experimental.to_variant(d),
        window_size=3,
        window_shift=2,
        window_stride=1,
        **tf_private.output_attributes(spec),
    )
    return tf_private.OpDataset(handle, spec, [d])


def summing():
    return experimental.Reducer(lambda _: tf.zeros([], tf.int64), tf.add, tf.identity)


def twice(number):
    return Dataset.from_tensors(number).repeat(2)


# By op, without "Experimental" and its version. Each takes a dataset of integers.
STEPS = {
    "AssertCardinality": lambda d: d.apply(experimental.assert_cardinality(50)),
    "Batch": lambda d: d.batch(8),
    "Cache": lambda d: d.cache(),
    "Concatenate": lambda d: d.concatenate(Dataset.range(3)),
    "DenseToSparseBatch": lambda d: d.batch(2).sparse_batch(4, [2]),
    "DirectedInterleave": lambda d: Dataset.choose_from_datasets([d], Dataset.range(1).repeat(9)),
    "Filter": lambda d: d.filter(lambda n: n % 2 == 0),
    "FlatMap": lambda d: d.flat_map(twice),
    "GroupByReducer": lambda d: d.apply(experimental.group_by_reducer(lambda n: n % 3, summing())),
    "GroupByWindow": lambda d: d.group_by_window(lambda n: n % 3, lambda _, w: w.skip(1), 4),
    "IgnoreErrors": lambda d: d.ignore_errors(),
    "Interleave": lambda d: d.interleave(twice, 3),
    "LegacyParallelInterleave": lambda d: d.apply(experimental.parallel_interleave(twice, 3)),
    "Map": lambda d: d.map(tf.square),
    "MapAndBatch": lambda d: d.apply(experimental.map_and_batch(tf.square, 8)),
    "MaxIntraOpParallelism": raw("MaxIntraOpParallelismDataset", max_intra_op_parallelism=1),
    "Model": raw("ModelDataset"),
    "Options": lambda d: d.with_options(tf.data.Options()),
    "PaddedBatch": lambda d: d.padded_batch(8),
    "ParallelBatch": lambda d: d.batch(8, num_parallel_calls=2),
    "ParallelInterleave": lambda d: d.interleave(twice, 3, num_parallel_calls=2),
    "ParallelMap": lambda d: d.map(tf.square, 2),
    "Prefetch": lambda d: d.apply(experimental.prefetch_to_device("/cpu:0")),
    "PrivateThreadPool": raw("PrivateThreadPoolDataset", num_threads=1),
    "Rebatch": lambda d: distribute._LegacyRebatchDataset(d.batch(8).rebatch(6), 2),
    "Repeat": lambda d: d.repeat(2),
    "Sampling": raw("SamplingDataset", rate=0.5, seed=1, seed2=2),
    "Scan": lambda d: d.scan(tf.zeros([], tf.int64), lambda total, n: (total + n, total)),
    "Shard": lambda d: d.shard(3, 1),
    "Shuffle": lambda d: d.shuffle(9, seed=1),
    "ShuffleAndRepeat": lambda d: d.apply(experimental.shuffle_and_repeat(9, 2, seed=1)).batch(8),
    "Skip": lambda d: d.skip(4),
    "Sleep": lambda d: d.apply(testing.sleep(1)),
    "SlidingWindow": sliding,
    "Take": lambda d: d.take(4),
    "TakeWhile": lambda d: d.take_while(lambda n: n < 9),
    "Unbatch": lambda d: d.batch(8).unbatch(),
    "Unique": lambda d: d.map(lambda n: n % 7).unique(),
    "Window": lambda d: d.window(3).flat_map(lambda window: window),
    "Zip": lambda d: d.enumerate(),
}
# These need the very input that they have, so nothing before them changes.
KEEPING_THEIR_INPUT = {
    "AssertNext": lambda d, _: d.apply(testing.assert_next(["Take"])).take(5),
    "AssertPrev": lambda d, _: d.take(5).apply(testing.assert_prev([("TakeDataset", {})])),
    "AutoShard": lambda d, _: distribute._AutoShardDataset(d, 2, 0),
    "NonSerializable": lambda d, _: d.apply(testing.non_serializable()),
    "Snapshot": lambda d, folder: d.snapshot(str(folder)),
}
OF_RECORDS = {"ParseExample", "GlobalShuffle"}  # They have tests of their own below.
# They have no dataset for an input, and so nothing before them.
SOURCES = """
    CSV DataService FixedLengthRecord Generator LMDB List ListSnapshotChunks Load MatchingFiles
    Random Range SnapshotChunk SnapshotNestedDatasetReader SparseTensorSlice Sql Tensor TensorSlice
    TextLine TFRecord
"""
# TensorFlow has no Python for them that `optimize` could be given: its own rewrites add them, or
# their classes are gone. They would take the way of "Sampling".
WITHOUT_PYTHON = """
    BytesProducedStats ChooseFastest ChooseFastestBranch FilterByLastComponent Finalize IndexFlatMap
    LatencyStats Optimize ParallelFilter Rewrite SetStatsAggregator ThreadPool WeightedFlatMap
"""
CONSUMERS = "InitializeTableFrom Reduce Register Save"


def numbers(files):
    options = tf.data.Options()
    options.threading.private_threadpool_size = 2
    return Records(files).map(parse_id).with_options(options).map(tf.identity)


def test_no_op_is_missing():
    matches = (re.fullmatch(r"(?:Experimental)?(\w+)Dataset(?:V\d)?", op) for op in dir(tf.raw_ops))
    listed = {*STEPS, *KEEPING_THEIR_INPUT, *OF_RECORDS}
    listed.update(f"{SOURCES} {WITHOUT_PYTHON} {CONSUMERS}".split())
    assert {match[1] for match in matches if match} - listed == set()


@pytest.mark.parametrize("op", STEPS)
def test_what_comes_before_is_optimized(files, op):
    dataset = STEPS[op](numbers(files))
    result, text = rewritten(dataset)
    assert "our parser" in text
    assert assert_equivalent(result, dataset) is None
    if op != "Prefetch":  # Its input is hidden in a function.
        graph = tf.raw_ops.DatasetToGraphV2(input_dataset=experimental.to_variant(result))
        assert b"DataOps>ParseExample" in graph.numpy()


@pytest.mark.parametrize("op", KEEPING_THEIR_INPUT)
def test_steps_that_need_their_input(files, tmp_path, op):
    dataset = KEEPING_THEIR_INPUT[op](Records(files).map(parse_id), tmp_path)
    assert rewritten(dataset)[0] is dataset


def test_a_global_shuffle_keeps_its_random_access():
    shuffle = pytest.importorskip("tensorflow.python.data.experimental.ops.global_shuffle_op")
    squares = Dataset.range(64).map(tf.square).batch(8, drop_remainder=True)
    dataset = shuffle._global_shuffle(squares, seed=1, reshuffle_each_iteration=False)
    assert rewritten(dataset)[0] is dataset


def test_parse_example_dataset(files):
    features = {
        "id": tf.io.FixedLenFeature([], tf.int64),
        "maybe": tf.io.FixedLenFeature([], tf.int64, -1),
        "words": tf.io.FixedLenSequenceFeature([], tf.string, allow_missing=True),
        "tokens": tf.io.VarLenFeature(tf.int64),
        "sparse": tf.io.SparseFeature("places", "weights", tf.float32, 10),
    }
    for wanted in (features, {"weights": tf.io.RaggedFeature(tf.float32), "id": features["id"]}):
        dataset = experimental.make_batched_features_dataset(
            files, 8, wanted, label_key="id", num_epochs=2, shuffle_seed=1
        )
        result, text = rewritten(dataset)
        assert "Our parser" in text and "Our shuffle" in text
        assert assert_equivalent(result, dataset) is None


def test_map_and_batch(files):
    fused = experimental.map_and_batch(lambda r: parse(r, ["id", "tokens"]), 8, drop_remainder=True)
    dataset = Records(files).apply(fused)
    result, text = rewritten(dataset)
    assert "runs on whole batches" in text
    assert assert_equivalent(result, dataset) is None
    assert distribute.compute_batch_size(result) == 8


@pytest.mark.parametrize("op", ["Scan", "MapAndBatch", "IgnoreErrors"])
def test_in_every_mode(files, op):
    def make():
        dataset = STEPS[op](Records(files).map(parse_id))
        return dataset if op == "MapAndBatch" else dataset.batch(8)

    assert_runs_in_every_mode(lambda: optimized(make()), elements(make()))


def test_an_unknown_step_gets_exact_floats(files):
    logs = Records(files).map(lambda record: tf.math.log(tf.abs(parse(record, ["x"])["x"])))
    assert "round differently" in rewritten(STEPS["Sampling"](logs))[1]


def test_a_class_that_hides_its_steps_is_left_alone(files):
    class Doubled(dataset_ops.UnaryUnchangedStructureDataset):
        def __init__(self, source):
            self._input_dataset = source
            super().__init__(source, experimental.to_variant(source.skip(1).repeat(2)))

    dataset = Doubled(Records(files).map(parse_id))
    assert dataops.optimize(dataset) is dataset
    traced = tf.function(
        lambda: dataops.optimize(Doubled(numbers(files))).batch(99).get_single_element()
    )
    assert traced().numpy().tolist() == elements(dataset)


def test_our_own_steps_get_a_faster_input(files):
    ids = Records(files).map(parse_id)
    dataset = dataops.sample_from_datasets([ids, Dataset.range(9)], seed=1)
    assert assert_equivalent(optimized(dataset), dataset) is None
