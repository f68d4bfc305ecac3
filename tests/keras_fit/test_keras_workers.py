"""`dataops.keras.fit` under MultiWorkerMirroredStrategy, as two real processes on loopback."""

import json
from pathlib import Path

from records import free_addresses, outputs_of, start_python
from training import write_data


def test_two_workers_resume_and_train_on_each_record_once_an_epoch(tmp_path):
    data, cluster = write_data(tmp_path / "data"), {"worker": free_addresses(2)}
    script, backup = Path(__file__).with_name("keras_worker.py"), tmp_path / "backup"
    tasks = [{"cluster": cluster, "task": {"type": "worker", "index": i}} for i in range(2)]
    workers = [
        start_python(script, data, backup, env={"TF_CONFIG": json.dumps(task)}) for task in tasks
    ]
    first, second = (json.loads(output.splitlines()[-1]) for output in outputs_of(workers))
    for results in (first, second):
        plain, resumed = results["plain"], results["resumed"]
        assert plain["steps"] == [*range(6)] * 3
        assert resumed == plain | {"steps": plain["steps"][9:]}
        assert results["tally"]["weights"] == [[3] * 50] * 2
        assert "4 replicas cannot share evenly" in results["uneven"]
        assert "3 shards, but there are 2 workers" in results["three shards"]
        assert "different data" in results["two seeds"]
    assert first["plain"]["history"] == second["plain"]["history"]
    assert not list(backup.iterdir())
