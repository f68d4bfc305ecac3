"""One of two ranks of torch.distributed. Prints what each way of loading gave it."""

import copy
import json
import os
import sys
from pathlib import Path

import torch
from torch import distributed
from torch.utils.data import DataLoader
from torch_training import checkpoints, ids, lightning_fit, new


def epoch(batches):
    own = []
    for batch in batches:
        distributed.all_reduce(torch.ones(1))  # Waits for the other rank, as a training step would.
        own.append(batch["id"].tolist())
    assert len(own) == len(batches)
    return own


def with_pytorch(loader):
    results = {"direct": epoch(loader)}
    for context, workers in (("fork", 2), ("spawn", 1)):
        loader.set_epoch(loader.epoch + 1)
        results[context] = epoch(
            DataLoader(loader, None, num_workers=workers, multiprocessing_context=context)
        )
    return results


def with_accelerate(data):
    import accelerate

    def prepare(loader, batch_size=None, **options):
        config = accelerate.DataLoaderConfiguration(**options)
        accelerator = accelerate.Accelerator(cpu=True, dataloader_config=config)
        assert accelerator.num_processes == 2
        return accelerator.prepare(DataLoader(loader, batch_size))

    def refusal(*arguments, **options):
        try:
            return ids(prepare(*arguments, **options))
        except ValueError as error:
            return str(error)

    def resumed(**options):
        """The rest of the epoch after each step, from the state of rank 0."""

        def start():
            prepared = prepare(loader := new(data, shard=(0, 1)), **options)
            return prepared, prepared if options else loader

        prepared, stateful = start()
        states = [copy.deepcopy(stateful.state_dict()) for _ in prepared]
        distributed.broadcast_object_list(states)
        for state in states:
            prepared, stateful = start()
            stateful.load_state_dict(state)
            yield ids(prepared)

    whole = prepare(new(data, shard=(0, 1)))
    return {
        "refusals": [
            refusal(new(data)),
            refusal(new(data, shard=(distributed.get_rank(), 2))),
            refusal(new(data), 1, dispatch_batches=False),
        ],
        "epochs": [ids(whole), ids(whole)],
        "resumed": [list(resumed()), list(resumed(use_stateful_dataloader=True))],
    }


def with_lightning(data, folder):
    options = {"devices": 2, "strategy": "ddp", "max_epochs": 2, "default_root_dir": folder}
    saving = checkpoints(folder, every_n_train_steps=2)
    return {
        "whole": lightning_fit(new(data), callbacks=[saving], **options),
        "resumed": lightning_fit(new(data), ckpt_path=Path(folder, "2.ckpt"), **options),
    }


def main(folder, data, *libraries):
    loader = new(data)  # Before there is a process group.
    rank = int(os.environ["RANK"])
    distributed.init_process_group("gloo", f"file://{folder}/store", rank=rank, world_size=2)
    results = {"torch": with_pytorch(loader)}
    assert "tensorflow" not in sys.modules
    if "accelerate" in libraries:
        results["accelerate"] = with_accelerate(data)
    if "lightning" in libraries:
        results["lightning"] = with_lightning(data, folder)
    print(json.dumps(results))


if __name__ == "__main__":
    main(*sys.argv[1:])
