"""One of two ranks of torch.distributed. Prints the batches that each way of loading gave it."""

import json
import sys

import torch
from torch import distributed
from torch.utils.data import DataLoader

from dataops_records.torch import TFRecordLoader


def epoch(batches):
    own = []
    for batch in batches:
        distributed.all_reduce(torch.ones(1))  # Waits for the other rank, as a training step would.
        own.append(list(map(int, batch)))
    assert len(own) == len(batches)
    return own


def main(meeting, rank, *paths):
    loader = TFRecordLoader(paths, 5, shuffle=True)  # Before there is a process group.
    distributed.init_process_group("gloo", f"file://{meeting}", rank=int(rank), world_size=2)
    results = {"direct": epoch(loader)}
    for context, workers in (("fork", 2), ("spawn", 1)):
        loader.set_epoch(loader.epoch + 1)
        results[context] = epoch(
            DataLoader(loader, None, num_workers=workers, multiprocessing_context=context)
        )
    distributed.destroy_process_group()
    assert "tensorflow" not in sys.modules
    print(json.dumps(results))


if __name__ == "__main__":
    main(*sys.argv[1:])
