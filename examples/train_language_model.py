"""Trains a tiny language model in PyTorch, on packed rows from two mixed sources.

    torchrun --nproc-per-node 2 examples/train_language_model.py FOLDER --kill-after 25
    torchrun --nproc-per-node 3 examples/train_language_model.py FOLDER

The first run is killed. The second goes on from its checkpoint, with the rows that are left.
"""

import argparse
import os
import signal
from pathlib import Path

import numpy as np
import torch
from torch import distributed, nn

import dataops_records
from dataops_records.torch import TFRecordLoader

LENGTH, VOCABULARY, WIDTH = 64, 32, 32
ROWS_A_STEP = 12  # Of all ranks together, so that their number does not change the training.
IGNORED = -100


class Model(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.tokens = nn.Embedding(VOCABULARY, WIDTH)
        self.positions = nn.Embedding(LENGTH, WIDTH)
        self.block = nn.TransformerEncoderLayer(WIDTH, 1, 2 * WIDTH, 0, batch_first=True)
        self.head = nn.Linear(WIDTH, VOCABULARY)

    def forward(self, batch: dict[str, torch.Tensor]) -> torch.Tensor:
        segments = batch["segment_ids"]
        # A token sees itself and the earlier tokens of its own piece.
        visible = (segments[:, :, None] == segments[:, None, :]).tril()
        x = self.tokens(batch["input_ids"]) + self.positions(batch["position_ids"])
        return self.head(self.block(x, src_mask=~visible))


def next_tokens(batch: dict[str, torch.Tensor]) -> torch.Tensor:
    """The labels of all places but the last. No piece predicts the next one, or padding."""
    segments = batch["segment_ids"]
    goes_on = (segments[:, 1:] == segments[:, :-1]) & (segments[:, 1:] > 0)
    return batch["input_ids"][:, 1:].where(goes_on, IGNORED)


def write_texts(folder: Path) -> None:
    """Short texts that count up in ones, and long ones that count up in threes."""
    random = np.random.default_rng(0)
    for name, count, median, stride in [("web", 2000, 12, 1), ("code", 250, 40, 3)]:
        lengths = 2 + random.lognormal(np.log(median), 0.6, count).astype(int)
        texts = [
            (random.integers(VOCABULARY) + stride * np.arange(n)) % VOCABULARY for n in lengths
        ]
        dataops_records.write(folder / name, {"input_ids": texts}, shards=2)


def train(folder: Path, kill_after: int) -> None:
    rank, ranks = distributed.get_rank(), distributed.get_world_size()
    if rank == 0 and not (folder / "code").exists():
        write_texts(folder)
    distributed.barrier()
    sources = [dataops_records.pack(folder / name, "input_ids", LENGTH) for name in ("web", "code")]
    rows = dataops_records.mix(sources, [0.7, 0.3])  # Shares of the tokens.
    loader = TFRecordLoader(rows, ROWS_A_STEP // ranks, shuffle=True)

    torch.manual_seed(0)
    model = nn.parallel.DistributedDataParallel(Model())
    optimizer = torch.optim.Adam(model.parameters(), lr=0.02)
    parts = {"model": model, "optimizer": optimizer, "loader": loader}
    checkpoint, step, done = folder / "checkpoint.pt", 0, 0
    if checkpoint.exists():
        saved = torch.load(checkpoint)
        step, done = saved["step"], saved["rows"]
        for name, part in parts.items():
            part.load_state_dict(saved[name])
    if rank == 0:
        print(f"{ranks} ranks begin at step {step}", flush=True)

    for batch in loader:
        logits, labels = model(batch)[:, :-1], next_tokens(batch)
        totals = torch.tensor([len(labels), (labels != IGNORED).sum()])
        distributed.all_reduce(totals)
        # A mean over the tokens of all ranks, which average their gradients.
        loss = nn.functional.cross_entropy(logits.transpose(1, 2), labels, reduction="sum")
        loss = loss * ranks / totals[1]
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
        step, done = step + 1, done + int(totals[0])
        if rank == 0 and step % 10 == 0:  # Any rank's state serves all.
            states = {name: part.state_dict() for name, part in parts.items()}
            torch.save({**states, "step": step, "rows": done}, temporary := folder / "partial.pt")
            temporary.replace(checkpoint)
            print(f"Step {step}: loss {loss.item():.2f}", flush=True)
        if step == kill_after:
            os.kill(os.getpid(), signal.SIGKILL)
    if rank == 0:
        print(f"Trained on {done} of {loader.num_records} rows")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("folder", type=Path)
    parser.add_argument("--kill-after", type=int, default=0, metavar="STEPS")
    parser.add_argument("--init-method", default="env://", help="how the ranks find each other")
    arguments = parser.parse_args()
    rank, ranks = int(os.environ["RANK"]), int(os.environ["WORLD_SIZE"])
    distributed.init_process_group("gloo", arguments.init_method, rank=rank, world_size=ranks)
    train(arguments.folder, arguments.kill_after)
    distributed.destroy_process_group()
