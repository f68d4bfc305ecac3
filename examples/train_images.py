"""Trains a small classifier on ImageNet-style shards of JPEGs, with Keras or with PyTorch.

Usage: python examples/train_images.py {keras,pytorch} [FILES] [--size 224] [--classes 1001]
Records need "image/encoded" and "image/class/label". With no files it makes some, with Pillow.
The PyTorch half needs no TensorFlow.
"""

import argparse
import io
import tempfile
from typing import Any

import numpy as np

import dataops_records as records
from dataops_records import CenterCrop, FixedLenFeature, ImageFeature, RandomResizedCrop

BATCH, LEARNING_RATE = 32, 0.01
LABEL = "image/class/label"
COLOURS = np.array([[160, 110, 110], [110, 160, 110], [110, 110, 160], [150, 150, 100]])


def write_shards(folder: str) -> str:
    """Noisy pictures of many sizes, whose class is their colour."""
    from PIL import Image

    rng = np.random.default_rng(0)

    def record(label: int) -> dict[str, Any]:
        pixels = rng.normal(COLOURS[label], 40, size=(*rng.integers(40, 80, size=2), 3))
        Image.fromarray(pixels.clip(0, 255).astype("uint8")).save(jpeg := io.BytesIO(), "JPEG")
        return {"image/encoded": jpeg.getvalue(), LABEL: label}

    rows = (record(number % len(COLOURS)) for number in range(500))
    records.write(folder, rows, rows=True, shards=4)
    return folder


def features(size: int, *, training: bool, channels_first: bool = False) -> dict[str, Any]:
    image = ImageFeature(
        (size, size),
        key="image/encoded",
        crop=RandomResizedCrop() if training else CenterCrop(),
        flip=training,
        dtype="float32",
        mean=(0.485, 0.456, 0.406),
        std=(0.229, 0.224, 0.225),
        channels_first=channels_first,
    )
    return {"image": image, LABEL: FixedLenFeature([], "int64")}


def with_keras(train_part: Any, test_part: Any, size: int, classes: int, epochs: int) -> float:
    import keras

    import tensorflow_dataops as dataops

    train = dataops.load(
        train_part, BATCH, features=features(size, training=True), shuffle=True, epochs=None
    ).map(lambda batch: (batch["image"], batch[LABEL]))
    # The last batch is filled up with zeros. As weights, `valid` keeps those out of the metric.
    test = dataops.load(
        test_part, BATCH, features=features(size, training=False), pad_remainder=True
    ).map(lambda batch: (batch["image"], batch[LABEL], batch["valid"]))

    keras.utils.set_random_seed(0)
    model = keras.Sequential(
        [
            keras.Input((size, size, 3)),
            keras.layers.Conv2D(16, 3, strides=2, activation="relu"),
            keras.layers.Conv2D(32, 3, strides=2, activation="relu"),
            keras.layers.GlobalAveragePooling2D(),
            keras.layers.Dense(classes),
        ]
    )
    loss = keras.losses.SparseCategoricalCrossentropy(from_logits=True)
    model.compile(keras.optimizers.Adam(LEARNING_RATE), loss, weighted_metrics=["accuracy"])
    model.fit(train, epochs=epochs, steps_per_epoch=train.steps_per_epoch, shuffle=False, verbose=2)
    return model.evaluate(test, verbose=0, return_dict=True)["accuracy"]


def with_pytorch(train_part: Any, test_part: Any, size: int, classes: int, epochs: int) -> float:
    import torch
    from torch import nn

    from dataops_records.torch import TFRecordLoader

    device = torch.device("cuda" if torch.cuda.is_available() else "cpu")
    train = TFRecordLoader(
        train_part,
        BATCH,
        features=features(size, training=True, channels_first=True),
        shuffle=True,
        pin_memory=device.type == "cuda",
    )
    test = TFRecordLoader(
        test_part,
        BATCH,
        features=features(size, training=False, channels_first=True),
        pad_remainder=True,
    )

    torch.manual_seed(0)
    model = nn.Sequential(
        *(nn.Conv2d(3, 16, 3, stride=2), nn.ReLU()),
        *(nn.Conv2d(16, 32, 3, stride=2), nn.ReLU()),
        *(nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(32, classes)),
    ).to(device)
    optimizer = torch.optim.Adam(model.parameters(), LEARNING_RATE)
    for epoch in range(epochs):
        train.set_epoch(epoch)  # A new order, and new crops.
        for batch in train:
            images, labels = (batch[key].to(device, non_blocking=True) for key in ("image", LABEL))
            optimizer.zero_grad()
            (loss := nn.functional.cross_entropy(model(images), labels)).backward()
            optimizer.step()
        print(f"Epoch {epoch + 1}/{epochs}: loss {loss.item():.3f}")

    right = 0
    with torch.no_grad():
        for batch in test:
            guesses = model(batch["image"].to(device)).argmax(1).cpu()
            right += int(((guesses == batch[LABEL]) & batch["valid"]).sum())
    return right / test.num_records


def main(argv: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("framework", choices=["keras", "pytorch"])
    parser.add_argument("files", nargs="*", help="paths, globs or folders")
    parser.add_argument("--size", type=int, default=32, help="the side of a crop")
    parser.add_argument("--classes", type=int, default=1001, help="the largest label, plus 1")
    parser.add_argument("--epochs", type=int, default=4)
    asked = parser.parse_args(argv)
    classes = asked.classes if asked.files else len(COLOURS)
    run = with_keras if asked.framework == "keras" else with_pytorch
    with tempfile.TemporaryDirectory() as folder:
        train_part, test_part = records.split(asked.files or write_shards(folder), [0.9, 0.1])
        print(f"Accuracy: {run(train_part, test_part, asked.size, classes, asked.epochs):.3f}")


if __name__ == "__main__":
    main()
