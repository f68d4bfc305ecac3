"""One of two processes under keras.distribution. Prints what each way of loading trained on."""

import json
import sys
from pathlib import Path

import jax

address, rank, path, backup_dir = sys.argv[1], int(sys.argv[2]), *sys.argv[3:]
jax.distributed.initialize(
    address, 2, rank, coordinator_bind_address=address, cluster_detection_method="deactivate"
)

import keras  # noqa: E402
from training import pairs  # noqa: E402

import tensorflow_dataops as dataops  # noqa: E402


class Tally(keras.Model):
    """Counts how often all processes together have trained on each record."""

    def __init__(self):
        super().__init__()
        self.seen = self.add_weight(shape=[48], initializer="zeros", trainable=False)
        self.weight = self.add_weight(shape=[], initializer="ones")
        self.compile("sgd", "mse")

    def call(self, x):
        return x[:, :1] * self.weight

    def compute_loss(self, x, y, y_pred, sample_weight=None, training=True):
        self.seen.assign_add(keras.ops.one_hot(y[:, 0].astype("int32"), 48).sum(axis=0))
        return y_pred.sum()


class Crash(keras.callbacks.Callback):
    def on_train_batch_end(self, batch, logs=None):
        if batch == 4:
            raise InterruptedError


def plain(train):
    model = Tally()
    model.fit(train, epochs=2, steps_per_epoch=train.steps_per_epoch, verbose=0, shuffle=False)
    return model.seen.numpy().tolist()


def resumed(train, folder):
    arguments = {"backup_dir": Path(backup_dir, folder), "save_freq": 3, "epochs": 2, "verbose": 0}
    try:
        dataops.keras.fit(Tally(), train, callbacks=[Crash()], **arguments)
    except InterruptedError:
        steps = []
        note = keras.callbacks.LambdaCallback(
            on_train_batch_end=lambda step, logs: steps.append(step)
        )
        dataops.keras.fit(model := Tally(), train, callbacks=[note], **arguments)
        assert steps[0] == 3
        return model.seen.numpy().tolist()


def refusal(function, *arguments):
    try:
        function(*arguments)
    except Exception as error:
        return f"{type(error).__name__}: {error}"


whole = pairs(path, 8, drop_remainder=True)
own = pairs(path, 4, shard=(rank, 2), drop_remainder=True)
keras.distribution.set_distribution(keras.distribution.DataParallel(auto_shard_dataset=False))
tallies = {"shard=": plain(own), "shard=, resumed": resumed(own, "own")}
refusals = {"separate backups": refusal(resumed, own, str(rank))}
keras.distribution.set_distribution(keras.distribution.DataParallel())
tallies |= {"automatic": plain(whole), "automatic, resumed": resumed(whole, "whole")}
refusals["twice"] = refusal(plain, own)
refusals["uneven"] = refusal(resumed, pairs(path, 10), "uneven")
padded = resumed(pairs(path, 10, pad_remainder=True), "padded")
print(json.dumps({"tallies": tallies, "padded": padded, "refusals": refusals}))
