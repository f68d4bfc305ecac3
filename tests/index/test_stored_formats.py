"""What users store must open in every later release, so these bytes may never change."""

import hashlib

import pytest
import tensorflow as tf
from pipelines import elements, restore, save, tampered
from records import write_shards

import tensorflow_dataops as dataops


def test_the_index(tmp_path, cache_folder):
    paths, _ = write_shards(tmp_path, [20_000])
    dataops.build_index(paths)
    (index,) = cache_folder.glob("*.index")
    assert (index.name, hashlib.sha256(index.read_bytes()).hexdigest()[:16]) == (
        "408890-2c42b7a72d49eda3.index",
        "2e460e913bc5db96",
    )


@pytest.mark.parametrize(
    "make, stored",
    [
        (
            lambda paths: dataops.TFRecordDataset(paths),
            "1 0 1 1 0 1 0 1 0 3 0 0 2 22 55 31d5db7fc30a2f2c",
        ),
        (
            lambda paths: dataops.load(paths, 1, shuffle="global"),
            "1 0 0 67962e79caab7ba2 82a089411332ff47 0 1 2 5",
        ),
    ],
    ids=["reader", "load"],
)
def test_an_iterator_state_after_two_elements(tmp_path, make, stored):
    paths, _ = write_shards(tmp_path, [5])
    untuned = tf.data.Options()
    untuned.autotune.enabled = False  # Or a prefetch would run ahead.
    dataset = make(paths).with_options(untuned)
    iterator = iter(dataset)
    next(iterator)
    state = b"".join(int(word, 16).to_bytes(8, "little") for word in stored.split())
    resumed = restore(dataset, tampered(save(iterator), "dataops_state", lambda _: state))
    assert elements(resumed) == elements(dataset)[2:]


@pytest.mark.parametrize(
    "shard, now, then",
    [
        (None, "TFRecordDatasetV903", "TFRecordDatasetV902"),
        ((1, 2), "DataOps>ShardedLoadDatasetV2", "DataOps>ShardedLoadDataset"),
    ],
)
def test_a_graph_with_the_first_releases_load(tmp_path, shard, now, then):
    paths, _ = write_shards(tmp_path, [9, 4])
    dataset = dataops.load(paths, 2, shuffle="window", seed=3, shard=shard)
    saved = tf.raw_ops.DatasetToGraphV2(input_dataset=tf.data.experimental.to_variant(dataset))
    graph = tf.compat.v1.GraphDef.FromString(saved.numpy())
    (node,) = (node for node in graph.node if node.op == now)
    node.op = then
    del node.input[-3:]
    for name in [name for name in node.attr if name.startswith(("list_", "sequence_"))]:
        del node.attr[name]
    handle = tf.raw_ops.DatasetFromGraph(graph_def=graph.SerializeToString())
    old = tf.data.experimental.from_variant(handle, dataset.element_spec)
    assert elements(old) == elements(dataset)
