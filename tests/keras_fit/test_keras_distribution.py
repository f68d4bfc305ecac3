"""`load` under keras.distribution with the JAX back end, as two real processes on loopback."""

import json
from pathlib import Path

import pytest
from records import free_addresses, outputs_of, start_python
from training import write_data


def test_two_processes_train_on_each_record_once_an_epoch(tmp_path):
    pytest.importorskip("jax")
    data, (address,) = write_data(tmp_path / "data", 48), free_addresses(1)
    script = Path(__file__).with_name("keras_process.py")
    environment = {"KERAS_BACKEND": "jax", "JAX_PLATFORMS": "cpu"}
    processes = [
        start_python(script, address, rank, data, tmp_path, env=environment) for rank in range(2)
    ]
    for output in outputs_of(processes):
        results = json.loads(output.splitlines()[-1])
        assert list(results["tallies"].values()) == [[2] * 48] * 4
        assert results["padded"] == [2 + 2 * 2] + [2] * 47  # Padding has the id 0.
        refusals = results["refusals"]
        assert "must share one backup_dir" in refusals["separate backups"]
        assert refusals["twice"].startswith("InvalidArgumentError")
        assert "auto_shard_dataset to False" in refusals["twice"]
        assert "auto_shard_dataset=False" in refusals["uneven"]
