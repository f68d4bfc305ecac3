"""A small training job. As a script, it runs one that can be killed, and prints its weights."""

import json
import os
import signal
import sys

import keras
import numpy as np
import tensorflow as tf

import tensorflow_dataops as dataops

FEATURES = {"id": tf.io.FixedLenFeature([], tf.int64), "x": tf.io.FixedLenFeature([3], tf.float32)}


def write_data(path, count=50):
    with tf.io.TFRecordWriter(str(path)) as writer:
        for number, x in enumerate(np.random.default_rng(0).normal(size=(count, 3))):
            example = tf.train.Example()
            example.features.feature["id"].int64_list.value.append(number)
            example.features.feature["x"].float_list.value.extend(x)
            writer.write(example.SerializeToString())
    return str(path)


def pairs(path, batch_size=8, **options):
    options = {"shuffle": True, "seed": 1, "epochs": None, **options}
    batches = dataops.load(path, batch_size, features=FEATURES, **options)
    return batches.map(lambda batch: (batch["x"], tf.cast(batch["id"][:, None], tf.float32)))


def new_model(seed=0, use_ema=False, **options):
    """It has every kind of state: weights, moving statistics, a random seed and momentum."""
    keras.utils.set_random_seed(seed)
    layers = keras.layers
    model = keras.Sequential(
        [layers.Dense(4), layers.BatchNormalization(), layers.Dropout(0.3), layers.Dense(1)]
    )
    optimizer = keras.optimizers.SGD(1e-3, momentum=0.9, use_ema=use_ema, ema_momentum=0.5)
    model.compile(optimizer, "mse", metrics=["mae"], **options)
    return model


def outcome(model, history):
    weights = [weight.tolist() for weight in model.get_weights()]
    return {"weights": weights, "epochs": history.epoch, "history": history.history}


def die():
    os.kill(os.getpid(), signal.SIGKILL)


def die_in_save(model, number):
    """Dies with half of the weights file written."""
    save, saves = type(model).save_weights, []

    def save_weights(self, path):
        save(self, path)
        saves.append(path)
        if len(saves) == number:
            os.truncate(path, os.path.getsize(path) // 2)
            die()

    type(model).save_weights = save_weights


def main(path, backup_dir, fate):
    # A survivor with other weights and seeds shows that all of them come from the backup.
    model = new_model(seed=int(fate == "survive"))
    if fate == "die":
        die_in_save(model, 5)
    results = {}
    history = dataops.keras.fit(
        model, pairs(path), backup_dir=backup_dir, save_freq=2, epochs=3, verbose=0
    )
    results["resumed"] = outcome(model, history)
    model = new_model()
    history = model.fit(pairs(path), epochs=3, steps_per_epoch=7, verbose=0, shuffle=False)
    results["plain"] = outcome(model, history)
    print(json.dumps({"backend": keras.backend.backend(), **results}))


if __name__ == "__main__":
    main(*sys.argv[1:])
