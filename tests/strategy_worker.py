"""One worker of a MultiWorkerMirroredStrategy. Prints the records that each pipeline gave it."""

import json
import sys

import tensorflow as tf

import tensorflow_dataops as dataops

strategy = tf.distribute.MultiWorkerMirroredStrategy()
pattern, compressed = sys.argv[1:]
paths = sorted(tf.io.gfile.glob(pattern))


@tf.function(reduce_retracing=True)
def all_reduce(batch):
    """Waits for the other worker, as a training step would."""
    return strategy.reduce("SUM", strategy.run(tf.size, args=(batch,)), axis=None)


def run(distributed):
    own, total = [], 0
    for batch in distributed:
        total += int(all_reduce(batch))
        own += map(int, strategy.experimental_local_results(batch)[0].numpy())
    return {"own": own, "total": total}


datasets = {
    "reader": lambda: dataops.TFRecordDataset(paths).batch(4),
    "indexed": lambda: dataops.TFRecordDataset(paths, index=True).batch(4),
    "unseeded": lambda: (
        dataops.TFRecordDataset(tf.data.Dataset.list_files(pattern)).shuffle(100).batch(4)
    ),
    "load": lambda: dataops.load(pattern, 4, shuffle="global"),
    "windows": lambda: dataops.load(compressed, 4, shuffle="window", window_bytes=70),
}
results = {
    name: run(strategy.experimental_distribute_dataset(make())) for name, make in datasets.items()
}
for shuffle in ("global", "window"):
    results[f"context {shuffle}"] = run(
        strategy.distribute_datasets_from_function(
            lambda context, mode=shuffle: dataops.load(pattern, 3, shuffle=mode, shard=context)
        )
    )
worker = strategy.cluster_resolver.task_id
already_sharded = dataops.load(pattern, 4, shuffle="global", shard=(worker, 2))
results["twice"] = run(strategy.experimental_distribute_dataset(already_sharded))
print(json.dumps(results))
