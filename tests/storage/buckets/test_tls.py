"""Connections through TLS. `make test-tls` runs the other tests of this folder through it too."""

import pytest
from records import numbered

import dataops_records
from benchmarks.object_store import settings_for


@pytest.fixture
def store(start_server, monkeypatch):
    server = start_server(tls=True)
    for name, value in settings_for(server.address).items():
        monkeypatch.setenv(name, value)
    dataops_records.write(server.bucket, numbered(3), shards=1)
    return server


@pytest.mark.parametrize("root", ["s3://b", "gs://b", "az://b", "{}/b"])
def test_only_a_trusted_certificate_is_accepted(store, monkeypatch, root):
    path = root.format(store.address) + "/part-00000-of-00001.tfrecord"
    assert list(dataops_records.RecordSource(path)) == numbered(3)
    monkeypatch.delenv("SSL_CERT_FILE")
    store.log.clear()
    with pytest.raises(OSError, match="certificate is not trusted.*(AWS_CA_BUNDLE|SSL_CERT_FILE)"):
        dataops_records.count(path)
    assert not store.log


@pytest.mark.parametrize("is_in_profile", [False, True])
def test_aws_ca_bundle(store, authority, tmp_path, monkeypatch, is_in_profile):
    monkeypatch.delenv("SSL_CERT_FILE")
    if is_in_profile:
        (tmp_path / "config").write_text(f"[default]\nca_bundle = {authority.file}\n")
        monkeypatch.setenv("AWS_CONFIG_FILE", str(tmp_path / "config"))
    else:
        monkeypatch.setenv("AWS_CA_BUNDLE", authority.file)
    paths = dataops_records.write("s3://b/out", numbered(5))
    assert list(dataops_records.RecordSource(paths)) == numbered(5)
    monkeypatch.setenv("AWS_CA_BUNDLE", str(tmp_path / "absent"))
    with pytest.raises(OSError, match="AWS_CA_BUNDLE.*absent: No such file"):
        dataops_records.count(paths)
