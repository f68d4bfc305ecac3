"""`TFRecordLoader` on two real ranks. It is one test, so that the ranks start only once."""

import json
from importlib.util import find_spec
from pathlib import Path

import pytest
from records import flat, outputs_of, start_python

pytest.importorskip("torch")

from torch_training import RECORDS, epochs_of, write_data  # noqa: E402

EVERY_RECORD = list(range(RECORDS))


def check_torch(data, first, second):
    assert list(first) == ["direct", "fork", "spawn"]
    for name in first:
        assert len(first[name]) == len(second[name]) == 3
        assert sorted(flat(first[name] + second[name])) == EVERY_RECORD


def check_accelerate(data, first, second):
    for refusal in first["refusals"] + second["refusals"]:
        assert "shard=(0, 1)" in refusal and "would be lost" in refusal
    for epoch, (own, other) in enumerate(zip(first["epochs"], second["epochs"], strict=True)):
        # Accelerate fills the last step with the epoch's first record.
        order = flat(epochs_of(data, epoch))
        assert flat(flat(zip(own, other, strict=True))) == [*order, order[0]]
    for own, other in zip(first["resumed"], second["resumed"], strict=True):
        rests = [flat(flat(zip(*pair, strict=True)))[:-1] for pair in zip(own, other, strict=True)]
        order = flat(epochs_of(data, 0))
        assert rests == [order[8:], order[16:], flat(epochs_of(data, 1))]


def check_lightning(data, *ranks):
    for rank, seen in enumerate(ranks):
        assert seen["whole"] == epochs_of(data, 0, 1, shard=(rank, 2))
        assert seen["resumed"] == seen["whole"][2:]


def test_two_ranks_train_on_every_record_in_equally_many_steps(tmp_path):
    checks = {"torch": check_torch, "accelerate": check_accelerate, "lightning": check_lightning}
    libraries = list(filter(find_spec, checks))
    script, data = Path(__file__).with_name("torch_rank.py"), write_data(tmp_path / "data")
    # As torchrun sets them. The ranks meet through a file, so the port is never opened.
    world = {"WORLD_SIZE": "2", "LOCAL_WORLD_SIZE": "2", "GLOO_SOCKET_IFNAME": "lo"}
    world |= {"MASTER_ADDR": "127.0.0.1", "MASTER_PORT": "1", "OMP_NUM_THREADS": "1"}
    ranks = [
        start_python(
            script, tmp_path, data, *libraries, env={**world, "RANK": rank, "LOCAL_RANK": rank}
        )
        for rank in "01"
    ]
    first, second = (json.loads(output.splitlines()[-1]) for output in outputs_of(ranks))
    for library in libraries:
        checks[library](data, first[library], second[library])
