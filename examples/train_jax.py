"""Trains a classifier in JAX on TFRecord files, with no TensorFlow.

Usage: python examples/train_jax.py FOLDER
"""

import sys
from pathlib import Path

import jax
import jax.numpy as jnp
import numpy as np

import dataops_records

FEATURES = {
    "x": dataops_records.FixedLenFeature([8], "float32"),
    "label": dataops_records.FixedLenFeature([], "int64"),
}


def loss(weights: jax.Array, batch: dict[str, jax.Array]) -> jax.Array:
    log_chances = jax.nn.log_softmax(batch["x"] @ weights)
    return -jnp.take_along_axis(log_chances, batch["label"][:, None], axis=1).mean()


@jax.jit
def step(weights: jax.Array, batch: dict[str, jax.Array]) -> jax.Array:
    return weights - 0.5 * jax.grad(loss)(weights, batch)


def main(folder: Path) -> None:
    data = folder / "data"
    if not data.exists():
        x = np.random.default_rng(0).normal(size=(10_000, 8)).astype("float32")
        dataops_records.write(data, {"x": x, "label": x[:, :4].argmax(axis=1)}, shards=4)
    train_part, test_part = dataops_records.split(data, [0.9, 0.1])

    weights = jnp.zeros((8, 4))
    # Every batch has one shape, so the step is compiled once.
    for batch in dataops_records.load(
        train_part, 128, features=FEATURES, shuffle=True, epochs=3, drop_remainder=True
    ):
        weights = step(weights, batch)

    test = dataops_records.load(test_part, 100, features=FEATURES)
    right = sum(int(((batch["x"] @ weights).argmax(1) == batch["label"]).sum()) for batch in test)
    print(f"Accuracy: {right / test.num_records:.3f}")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
