"""Trains a small Keras model, is killed in mid-epoch, and goes on with the very next batch.

Usage: python examples/resume_training.py FOLDER [KILL_AFTER_STEPS]
Run it with a number such as 27, and then again without. It ends with the same weights as a run that
was never killed.
"""

import itertools
import os
import signal
import sys
from pathlib import Path

import keras
import numpy as np
import tensorflow as tf

import tensorflow_dataops as dataops

FEATURES = {"x": tf.io.FixedLenFeature([4], tf.float32), "y": tf.io.FixedLenFeature([], tf.float32)}


def main(folder: Path, kill_after: int) -> None:
    if not (folder / "data").exists():
        x = np.random.default_rng(0).normal(size=(1000, 4)).astype("float32")
        dataops.write(folder / "data", {"x": x, "y": x.sum(axis=1)})
    batches = dataops.load(folder / "data", 50, features=FEATURES, shuffle=True, epochs=None)
    train = batches.map(lambda batch: (batch["x"], batch["y"]))

    keras.utils.set_random_seed(0)
    model = keras.Sequential([keras.Input([4]), keras.layers.Dense(1)])
    model.compile(keras.optimizers.SGD(0.01, momentum=0.5), "mse")

    steps = itertools.count(1)

    def perhaps_die(batch: int, logs: object) -> None:
        if next(steps) == kill_after:
            os.kill(os.getpid(), signal.SIGKILL)

    crash = keras.callbacks.LambdaCallback(on_train_batch_end=perhaps_die)
    dataops.keras.fit(
        model,
        train,
        backup_dir=folder / "backup",
        save_freq=5,
        epochs=3,
        callbacks=[crash],
        verbose=2,
    )
    print("Weights:", model.get_weights()[0].ravel().tolist())


if __name__ == "__main__":
    main(Path(sys.argv[1]), int(sys.argv[2]) if sys.argv[2:] else 0)
