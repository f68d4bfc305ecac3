"""Trains a small Keras model, is killed in mid-epoch, and resumes at the exact record.

Usage: python examples/resume_training.py FOLDER. It runs itself twice as a child process.
"""

import os
import signal
import subprocess
import sys
from pathlib import Path

import keras
import numpy as np
import tensorflow as tf

import tensorflow_dataops as dataops

FEATURES = {
    "id": tf.io.FixedLenFeature([], tf.int64),
    "x": tf.io.FixedLenFeature([4], tf.float32),
    "y": tf.io.FixedLenFeature([], tf.float32),
}


def write_data(path: Path) -> None:
    with tf.io.TFRecordWriter(str(path)) as writer:
        for number, x in enumerate(np.random.default_rng(0).normal(size=(1000, 4))):
            example = tf.train.Example()
            example.features.feature["id"].int64_list.value.append(number)
            example.features.feature["x"].float_list.value.extend(x)
            example.features.feature["y"].float_list.value.append(x.sum())
            writer.write(example.SerializeToString())


def train(folder: Path, die_after: int | None) -> None:
    keras.utils.set_random_seed(0)
    model = keras.Sequential([keras.Input([4]), keras.layers.Dense(1)])
    model.compile(keras.optimizers.SGD(0.01), "mse")
    # One checkpoint holds both, so the weights and the position cannot disagree.
    position = tf.Variable(0, dtype=tf.int64)
    checkpoint = tf.train.Checkpoint(weights=[w.value for w in model.weights], position=position)
    manager = tf.train.CheckpointManager(checkpoint, str(folder / "checkpoints"), max_to_keep=1)
    manager.restore_or_initialize()

    batches = dataops.load(
        folder / "*.tfrecord",
        50,
        features=FEATURES,
        shuffle="global",
        epochs=3,
        start=int(position),
    )
    for step, batch in enumerate(batches, start=1):
        if step == 1:
            print(f"Starting at position {int(position)}, record {int(batch['id'][0])}", flush=True)
        model.train_on_batch(batch["x"], batch["y"])
        if step % 5 == 0:
            position.assign(batches.position_after(step))
            manager.save()
        if step == die_after:
            os.kill(os.getpid(), signal.SIGKILL)
    print("Weights:", model.get_weights()[0].ravel().tolist())


def main(folder: str, role: str = "parent") -> None:
    if role != "parent":
        return train(Path(folder), die_after=27 if role == "doomed" else None)
    os.makedirs(folder, exist_ok=True)
    write_data(Path(folder) / "train.tfrecord")
    killed = subprocess.run([sys.executable, __file__, folder, "doomed"])
    print(f"The first run ended with status {killed.returncode}", flush=True)
    subprocess.run([sys.executable, __file__, folder, "survivor"], check=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
