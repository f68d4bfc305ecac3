"""One of two workers, each with two replicas. Prints what each run trained on."""

import functools
import json
import shutil
import sys

import tensorflow as tf
from tensorflow.python.distribute.collective_all_reduce_strategy import CollectiveAllReduceExtended

path, backup_dir = sys.argv[1:]
tf.config.set_logical_device_configuration(
    tf.config.list_physical_devices("CPU")[0],
    [tf.config.LogicalDeviceConfiguration()] * 2,
)
# The strategy makes replicas of several GPUs, but not of several CPUs.
CollectiveAllReduceExtended._initialize_local_devices = lambda self, resolver, worker: (
    (f"{worker}/device:CPU:0", f"{worker}/device:CPU:1"),
    "CPU",
)
strategy = tf.distribute.MultiWorkerMirroredStrategy()
rank = strategy.cluster_resolver.task_id

import keras  # noqa: E402
from training import new_model, outcome, pairs  # noqa: E402

import tensorflow_dataops as dataops  # noqa: E402


class Tally(keras.Model):
    """Counts how often all workers together have trained on each record, or tested it."""

    def __init__(self, **options):
        super().__init__()
        self.trained, self.tested = (
            self.add_weight(shape=[50], initializer="zeros", trainable=False, aggregation="sum")
            for _ in range(2)
        )
        self.compile("sgd", "mse", **options)

    def call(self, x):
        return x[:, :1]

    def count(self, counts, data):
        counts.value.assign_add(tf.reduce_sum(tf.one_hot(tf.cast(data[1][:, 0], tf.int32), 50), 0))
        return {"rows": tf.cast(tf.size(data[1]), tf.float32)}

    def train_step(self, data):
        return self.count(self.trained, data)

    def test_step(self, data):
        return self.count(self.tested, data)


class Watcher(keras.callbacks.Callback):
    def __init__(self, events):
        super().__init__()
        self.events, self.steps = events, []

    def on_train_batch_end(self, batch, logs=None):
        self.steps.append(batch)
        self.events.get(len(self.steps), lambda: None)()


def crash():
    raise InterruptedError


def copy_backup():
    """What a crash would leave. Going on spares a run, and tracing takes most of the time."""
    if rank == 0:
        shutil.copytree(backup_dir, f"{backup_dir}-copy")


def fit(make, train, events=(), folder=backup_dir, **arguments):
    with strategy.scope():
        model = make()
    arguments |= {"backup_dir": folder, "save_freq": 3, "epochs": 3, "verbose": 0}
    watcher = Watcher(dict(events))
    try:
        history = dataops.keras.fit(model, train, callbacks=[watcher], **arguments)
    except InterruptedError:
        return None
    except ValueError as error:
        return str(error)
    return outcome(model, history) | {"steps": watcher.steps}


results = {}
train, weighted = pairs(path, drop_remainder=True), {"class_weight": {3: 2.0}}
results["plain"] = fit(new_model, train, {11: copy_backup}, **weighted)
results["resumed"] = fit(lambda: new_model(seed=1), train, folder=f"{backup_dir}-copy", **weighted)

fit(Tally, pairs(path, 4, shard=(rank, 2), epochs=1), {4: crash})
validation = pairs(path, 20, epochs=1)
grouped = functools.partial(Tally, steps_per_execution=2)
results["tally"] = fit(grouped, pairs(path, 12, epochs=1), validation_data=validation)

results["uneven"] = fit(Tally, pairs(path, 7))
results["three shards"] = fit(Tally, pairs(path, shard=(rank, 3)))
results["two seeds"] = fit(Tally, pairs(path, seed=rank))
print(json.dumps(results))
