"""Trains a classifier in PyTorch on TFRecord files, with no TensorFlow, and keeps a checkpoint.

Usage: python examples/train_pytorch.py FOLDER. Stop it and run it again to see it resume.
"""

import sys
from pathlib import Path

import numpy as np
import torch

import dataops_records
from dataops_records.torch import TFRecordLoader

EPOCHS = 3
FEATURES = {
    "x": dataops_records.FixedLenFeature([8], "float32"),
    "label": dataops_records.FixedLenFeature([], "int64"),
}


def main(folder: Path) -> None:
    data, checkpoint = folder / "data", folder / "checkpoint.pt"
    if not data.exists():
        x = np.random.default_rng(0).normal(size=(10_000, 8)).astype("float32")
        dataops_records.write(data, {"x": x, "label": x[:, :4].argmax(axis=1)}, shards=4)
    train_part, test_part = dataops_records.split(data, [0.9, 0.1])
    train = TFRecordLoader(train_part, 100, features=FEATURES, shuffle=True)

    model = torch.nn.Linear(8, 4)
    optimizer = torch.optim.SGD(model.parameters(), lr=0.5)
    # One file holds all three, so that they cannot disagree.
    parts = {"model": model, "optimizer": optimizer, "train": train}
    if checkpoint.exists():
        for name, state in torch.load(checkpoint).items():
            parts[name].load_state_dict(state)
        print(f"Going on in epoch {train.epoch}")

    for epoch in range(train.epoch, EPOCHS):
        train.set_epoch(epoch)
        for step, batch in enumerate(train, start=1):
            optimizer.zero_grad()
            torch.nn.functional.cross_entropy(model(batch["x"]), batch["label"]).backward()
            optimizer.step()
            if step % 40 == 0:
                temporary = checkpoint.with_suffix(".part")
                torch.save({name: part.state_dict() for name, part in parts.items()}, temporary)
                temporary.replace(checkpoint)

    test = TFRecordLoader(test_part, 100, features=FEATURES)
    right = sum(int((model(batch["x"]).argmax(1) == batch["label"]).sum()) for batch in test)
    print(f"Accuracy: {right / test.num_records:.3f}")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
