"""The test servers. With STORE_TLS=1, which `make test-tls` sets, `store` speaks TLS."""

import os
import ssl
from contextlib import ExitStack

import pytest
import trustme

import dataops_records
from benchmarks.object_store import ObjectStore, settings_for
from dataops_records._storage.buckets import client, environment, retries

USES_TLS = bool(os.environ.get("STORE_TLS"))


@pytest.fixture(autouse=True)
def no_real_cloud(monkeypatch, tmp_path):
    if not os.environ.get("ONLY_LOOPBACK"):
        pytest.skip("needs the network of build_support/on_loopback.sh")
    pytest.importorskip("obstore")
    for name in list(os.environ):
        if name.startswith(environment.SETTING_PREFIXES) or name.lower().endswith("_proxy"):
            monkeypatch.delenv(name)
    monkeypatch.setenv("HOME", str(tmp_path))
    client._listed.clear()
    retries._buckets.clear()
    yield
    dataops_records.configure(cache_bytes=0, http_headers={})


@pytest.fixture(scope="session")
def authority(tmp_path_factory):
    """A certificate authority of our own: its `file`, and a server's `context` that it signed."""
    made = trustme.CA()
    made.file = str(tmp_path_factory.mktemp("tls") / "authority.pem")
    made.cert_pem.write_to_path(made.file)
    made.context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    made.issue_cert("127.0.0.1").configure_cert(made.context)
    return made


@pytest.fixture
def start_server(tmp_path, monkeypatch, authority, no_real_cloud):
    """Each server has its own port, and serves the same bucket "b"."""
    (tmp_path / "served/b").mkdir(parents=True)
    # This also spares each new client the parsing of the system's certificates.
    monkeypatch.setenv("SSL_CERT_FILE", authority.file)
    with ExitStack() as running:

        def start(tls=USES_TLS):
            context = authority.context if tls else None
            server = ObjectStore(tmp_path / "served", delay=0.001, stream_rate=1e10, tls=context)
            server.bucket = server.folder / "b"
            return running.enter_context(server.running())

        yield start


@pytest.fixture
def store(start_server, monkeypatch):
    """The server that every cloud's client is sent to."""
    server = start_server()
    for name, value in settings_for(server.address).items():
        monkeypatch.setenv(name, value)
    return server


@pytest.fixture(scope="session")
def service_account_key():
    """The fields of a Google key file."""
    key = trustme.CA(key_type=trustme.KeyType.RSA).private_key_pem.bytes().decode()
    fields = {"type": "service_account", "client_email": "trainer@example.com"}
    return fields | {"private_key": key, "private_key_id": "dummy"}
