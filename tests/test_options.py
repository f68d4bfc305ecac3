"""Our datasets under each of tf.data's options, rewrites and modes."""

import os

import pytest
import tensorflow as tf
from pipelines import elements, save
from records import run_python, write_shards

import tensorflow_dataops as dataops
from tensorflow_dataops._runtime.plugin import kernels

Dataset = tf.data.Dataset


def pipelines(paths):
    counter = tf.Variable(0)

    def stateful(batch):
        counter.assign_add(1)
        return batch

    def batches(names):
        return dataops.TFRecordDataset(names).batch(4)

    sources = {
        "reader": dataops.TFRecordDataset(paths, num_parallel_reads=2),
        "batch": batches(paths),
        "load": dataops.load(paths, 4, shuffle="global"),
        "shard": dataops.load(paths, 4, shard=(1, 2)).shard(1, 0),
        "nested": Dataset.from_tensor_slices(paths).interleave(batches, 2, num_parallel_calls=2),
        "rebatch": dataops.rebatch(batches(paths), num_replicas=2),
        "sample": dataops.sample_from_datasets([batches(paths)] * 2, seed=1),
        "choose": dataops.choose_from_datasets([batches(paths)] * 2, Dataset.range(2).repeat()),
    }
    return sources | {
        f"{name}, mapped": source.map(stateful, 2)
        .map(tf.identity)
        .filter(lambda _: True)
        .prefetch(1)
        for name, source in sources.items()
    }


def run_all(paths, options=None):
    options = options or tf.data.Options()
    return {name: elements(each.with_options(options)) for name, each in pipelines(paths).items()}


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    paths, _ = write_shards(tmp_path_factory.mktemp("options"), [9, 10, 11])
    return paths, run_all(paths)


SWITCHES = [
    f"experimental_optimization.{name}"
    for name in vars(tf.data.experimental.OptimizationOptions)
    if not name.startswith("_")
]
SETTINGS = [
    *((name, value) for name in SWITCHES for value in (True, False)),
    *((f"autotune.{name}", value) for name, value in [("enabled", False), ("ram_budget", 1)]),
    *(("autotune.autotune_algorithm", each) for each in tf.data.experimental.AutotuneAlgorithm),
    ("deterministic", True),
    ("experimental_slack", True),
    ("experimental_symbolic_checkpoint", True),
    ("experimental_warm_start", True),
    ("experimental_warm_start", False),
    ("threading.private_threadpool_size", 1),
    ("threading.max_intra_op_parallelism", 1),
]


@pytest.mark.parametrize("name, value", SETTINGS)
def test_no_option_changes_the_elements(data, name, value):
    paths, expected = data
    owner = options = tf.data.Options()
    *groups, last = name.split(".")
    for group in groups:
        owner = getattr(owner, group)
    setattr(owner, last, value)
    assert run_all(paths, options) == expected


IN_A_MODE = """
import sys
sys.path.insert(0, sys.argv[1])
import tensorflow as tf
tf.{}()
import test_options
print(test_options.{}(sys.argv[2:]))
"""
MODES = ["config.experimental.enable_op_determinism", "data.experimental.enable_debug_mode"]


@pytest.mark.parametrize("mode", MODES)
def test_no_mode_changes_the_elements(data, mode):
    paths, expected = data
    printed = run_python("-c", IN_A_MODE.format(mode, "run_all"), os.path.dirname(__file__), *paths)
    assert printed == f"{expected}\n"


def run_released_ops(paths):
    """As the first release's SavedModels hold them."""

    def batches(names):
        spec = tf.TensorSpec([None], tf.string)
        outputs = {"output_types": [spec.dtype], "output_shapes": [spec.shape]}
        handle = tf.data.experimental.to_variant(dataops.TFRecordDataset(names))
        handle = kernels.map_and_batch_dataset_v900(handle, 4, False, **outputs)
        handle = kernels.map_and_batch_dataset_v901(handle, 4, False, **outputs)
        return tf.data.experimental.from_variant(handle, spec)

    # Inside a function, nothing of ours comes between the stored op and the rewrite.
    with pytest.raises(tf.errors.InternalError, match="Could not look up function"):
        elements(Dataset.from_tensors(paths).flat_map(batches))
    return elements(batches(paths))


def test_released_ops_never_abort_with_determinism(data):
    paths, expected = data
    script = IN_A_MODE.format(MODES[0], "run_released_ops")
    printed = run_python("-c", script, os.path.dirname(__file__), *paths)
    assert printed == f"{expected['batch']}\n"


def test_no_prefetch_is_added_behind_our_batches(data):
    paths, _ = data
    for dataset in dataops.TFRecordDataset(paths).batch(4), dataops.load(paths, 4):
        state = save(iter(dataset))
        assert b"DataOps" in state and b"Prefetch" not in state


@pytest.mark.parametrize("nested", [False, True])
def test_equal_loads_share_a_snapshot(data, tmp_path, nested):
    paths, expected = data

    def make(_=None):
        return dataops.load(paths, 4, shuffle="global")

    for _ in range(2):
        dataset = Dataset.range(1).flat_map(make) if nested else make()
        assert elements(dataset.snapshot(str(tmp_path))) == expected["load"]
    assert len(os.listdir(tmp_path)) == 1


def test_sharding_twice_names_the_cure_for_keras(data):
    twice = dataops.load(data[0], 4, shard=(0, 2)).shard(1, 0).rebatch(2).shard(2, 0).shard(1, 0)
    with pytest.raises(tf.errors.InvalidArgumentError, match="auto_shard_dataset to False"):
        list(twice)
