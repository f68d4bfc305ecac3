import os

import pytest

from benchmarks.object_store import ObjectStore, settings_for
from dataops_records._storage.buckets import client, clouds


@pytest.fixture(autouse=True)
def no_real_cloud(monkeypatch, tmp_path):
    if not os.environ.get("ONLY_LOOPBACK"):
        pytest.skip("needs the network of build_support/on_loopback.sh")
    pytest.importorskip("obstore")
    for name in list(os.environ):
        if name.startswith(clouds.SETTING_PREFIXES) or name.lower().endswith("_proxy"):
            monkeypatch.delenv(name)
    monkeypatch.setenv("HOME", str(tmp_path))
    client._listed.clear()


@pytest.fixture
def store(tmp_path, monkeypatch, no_real_cloud):
    """A server with the bucket "b", which every client is sent to."""
    (tmp_path / "served/b").mkdir(parents=True)
    with ObjectStore(tmp_path / "served", delay=0.001, stream_rate=1e10).running() as served:
        served.bucket = served.folder / "b"
        for name, value in settings_for(served.address).items():
            monkeypatch.setenv(name, value)
        yield served
