"""Against SeaweedFS, which checks signatures. `make test-s3` installs it and sets WEED."""

import json
import os
import subprocess
import time
from pathlib import Path

import pytest
import tensorflow as tf
from pipelines import elements
from records import flat, numbered, write

import tensorflow_dataops as dataops
from benchmarks.object_store import settings_for

pytestmark = pytest.mark.skipif(not os.environ.get("WEED"), reason="needs `make test-s3`")
SETTINGS = settings_for("http://127.0.0.1:8333")
KEYS = ["d/a b+c%41é.rec", "d/large.rec", "d/x/packed.gz"]


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    if not os.environ.get("ONLY_LOOPBACK"):
        pytest.skip("needs the network of build_support/on_loopback.sh")
    import boto3
    import botocore

    folder = tmp_path_factory.mktemp("seaweedfs")
    key, secret = SETTINGS["AWS_ACCESS_KEY_ID"], SETTINGS["AWS_SECRET_ACCESS_KEY"]
    user = {
        "name": "tester",
        "credentials": [{"accessKey": key, "secretKey": secret}],
        "actions": ["Admin", "Read", "Write", "List"],
    }
    (folder / "s3.json").write_text(json.dumps({"identities": [user]}))
    options = (
        "-ip=127.0.0.1 -ip.bind=127.0.0.1 -dir=. -s3 -s3.config=s3.json -master.telemetry=false"
    )
    options += " -master.volumeSizeLimitMB=64 -volume.max=20"
    with subprocess.Popen([os.environ["WEED"], "server", *options.split()], cwd=folder) as process:
        try:
            s3 = boto3.client(
                "s3",
                "us-east-1",
                endpoint_url=SETTINGS["AWS_ENDPOINT_URL"],
                aws_access_key_id=key,
                aws_secret_access_key=secret,
                config=botocore.config.Config(signature_version="s3v4"),
            )
            for _ in range(60):
                try:
                    s3.create_bucket(Bucket="data")
                    break
                except (botocore.exceptions.BotoCoreError, botocore.exceptions.ClientError):
                    assert process.poll() is None
                    time.sleep(0.5)
            records = [numbered(3), numbered(2000, size=10_000), numbered(5)]
            for name, own in zip(KEYS, records, strict=True):
                path = write(folder / "upload", own, "GZIP" * name.endswith(".gz"))
                s3.upload_file(path, "data", name)
            s3.put_object(Bucket="data", Key="d/empty/")
            yield s3, records
        finally:
            process.kill()


@pytest.fixture(autouse=True)
def settings(no_real_cloud, monkeypatch):
    for name, value in SETTINGS.items():
        monkeypatch.setenv(name, value)


def test_reading(server):
    _, records = server
    assert elements(dataops.TFRecordDataset([f"s3://data/{key}" for key in KEYS])) == flat(records)
    for files in "s3://data/d", "s3://data/**/*.*":
        assert flat(elements(dataops.load(files, 100))) == flat(records)
    assert dataops.count("s3://data/d/a b+*") == 3
    assert dataops.count("s3://data/d/lar*") == 2000


def test_indexes_in_the_bucket(server, tmp_path):
    assert dataops.build_index("s3://data/d", index_dir="s3://data/indexes") == 2008
    dataset = dataops.load(
        "s3://data/d", 100, shuffle="window", index="require", index_dir="s3://data/indexes"
    )
    assert sorted(flat(elements(dataset))) == sorted(flat(server[1]))
    assert not list(Path(tmp_path).rglob("*.index"))


def test_a_signed_address(server):
    s3, records = server
    address = s3.generate_presigned_url("get_object", {"Bucket": "data", "Key": KEYS[0]})
    assert elements(dataops.TFRecordDataset(address)) == records[0]


def test_a_wrong_secret_is_refused_and_not_shown(server, monkeypatch):
    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", "wrong-secret")
    with pytest.raises(tf.errors.PermissionDeniedError, match="AWS_ACCESS_KEY_ID") as raised:
        dataops.count("s3://data/d/*")
    assert "wrong-secret" not in str(raised.value) and "dummy-key" not in str(raised.value)


def test_a_replaced_object_is_an_error(server):
    s3, _ = server
    s3.copy_object(Bucket="data", Key="changing", CopySource=f"data/{KEYS[0]}")
    source = dataops.RecordSource("s3://data/changing")
    assert source[0] == b"0"
    s3.copy_object(Bucket="data", Key="changing", CopySource=f"data/{KEYS[2]}")
    with pytest.raises(OSError, match="replaced while"):
        source[0]


def test_writing(server):
    s3, (small, large, _) = server
    for name, records in ("whole", small), ("in parts+é", large):
        paths = dataops.write(f"s3://data/{name}", records, shards=2, index_dir="s3://data/written")
        loaded = dataops.load(paths, 100, index="require", index_dir="s3://data/written")
        assert flat(elements(loaded)) == records
        with pytest.raises(FileExistsError):
            dataops.write(f"s3://data/{name}", records)

        writer = dataops.RecordWriter(f"s3://data/{name}/late")
        writer.write_many(records)
        s3.put_object(Bucket="data", Key=f"{name}/late", Body=b"theirs")
        with pytest.raises(FileExistsError):
            writer.close()
        assert s3.get_object(Bucket="data", Key=f"{name}/late")["Body"].read() == b"theirs"
    assert not s3.list_multipart_uploads(Bucket="data").get("Uploads")
