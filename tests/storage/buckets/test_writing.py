"""Writing to buckets."""

import random
import tempfile

import pytest
from command_line import dataops as command
from records import flat, numbered, write

import tensorflow_dataops as dataops
from dataops_records._storage.buckets import client
from dataops_records._write import shards

every_cloud = pytest.mark.parametrize("scheme", ["s3", "gs", "az"])
LARGE = [random.Random(number).randbytes(100_000) for number in range(12)]


@pytest.fixture(autouse=True)
def local_folder(tmp_path, monkeypatch):
    """Nothing may stay in the folder for temporary files."""
    (folder := tmp_path / "local").mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(folder))
    monkeypatch.setattr(client, "_UPLOAD_PART_BYTES", 200_000)
    yield folder
    assert not list(folder.glob(".dataops-*"))


def read(files):
    return flat(dataops.load(files, 100).as_numpy_iterator())


def objects(store):
    return sorted(path.name for path in store.bucket.rglob("*") if path.is_file())


@every_cloud
@pytest.mark.parametrize("records", [numbered(5), LARGE], ids=["whole", "in parts"])
def test_shards_arrive_with_their_indexes(store, scheme, records):
    folder, indexes = f"{scheme}://b/a b/é", f"{scheme}://b/indexes"
    paths = dataops.write(folder, iter(records), shards=2, compression="GZIP", index_dir=indexes)
    assert paths == [f"{folder}/part-0000{n}-of-00002.tfrecord.gz" for n in range(2)]
    assert dataops.count(folder, index_dir=indexes) == len(records)
    assert not [target for method, target, _ in store.log if method == "GET" and ".gz" in target]
    assert read(folder) == records


def test_shards_whose_number_is_not_known(store, monkeypatch):
    monkeypatch.setattr(shards, "SHARD_BYTES", 150_000)
    assert len(dataops.write("s3://b", LARGE)) == len(objects(store)) == 6
    assert read("s3://b") == LARGE


def test_few_shards_are_on_the_local_disk_at_once(store, local_folder):
    counts = []
    store.fault = lambda _: counts.append(len(list(local_folder.glob(".dataops-*/*.tmp"))))
    dataops.write("s3://b", numbered(30), shards=30)
    assert 0 < max(counts) <= 5


def test_a_record_writer_and_convert(store, tmp_path):
    with dataops.RecordWriter("s3://b/one") as writer:
        writer.write_many(LARGE)
    with pytest.raises(FileExistsError):
        dataops.RecordWriter("s3://b/one")
    with pytest.raises(ValueError, match="must name a file"):
        dataops.RecordWriter("s3://b")
    arguments = "convert", "s3://b/one", write(tmp_path / "two", [b"2"]), "--out", "gs://b/out/"
    assert [command(*arguments).code for _ in range(2)] == [0, 2]
    assert read("gs://b/out") == [*LARGE, b"2"]


@every_cloud
@pytest.mark.parametrize("records", [[b"small"], LARGE], ids=["whole", "in parts"])
def test_an_object_that_appears_meanwhile_is_left_alone(store, scheme, records):
    writer = dataops.RecordWriter(f"{scheme}://b/a")
    writer.write_many(records)
    (store.bucket / "a").write_text("theirs")
    with pytest.raises(FileExistsError):
        writer.close()
    assert (store.bucket / "a").read_text() == "theirs"


def test_failing_requests_are_tried_again(store):
    store.failing = 0.2
    paths = dataops.write("s3://b/out", LARGE, shards=3)
    store.failing = 0
    assert read(paths) == LARGE


@every_cloud
def test_a_refused_upload_takes_the_others_back(store, scheme):
    def refuse(request):
        is_chosen = "00002" in request.path and request.command == "PUT"
        return is_chosen and request.refuse(403, "AccessDenied")

    store.fault = refuse
    with pytest.raises(OSError, match="part-00002.*access is denied"):
        dataops.write(f"{scheme}://b/out", LARGE, shards=3)
    assert (objects(store), store.uploads) == ([], {})


def test_a_missing_bucket_is_noticed_before_any_work(store):
    with pytest.raises(OSError, match="no such object or bucket"):
        dataops.write("s3://absent/out", (pytest.fail("it was read") for _ in "a"))


def test_a_web_address_is_refused(store):
    with pytest.raises(ValueError, match="must be a local path"):
        dataops.write(f"{store.address}/b/out", [b""])


def test_verify_and_convert_look_at_a_whole_folder(store):
    dataops.write("s3://b/d", numbered(3), shards=3)
    assert command("convert", "s3://b/d/", "--out", "s3://b/d/new").code == 2
    assert command("verify", "s3://b/d/part-0000[01]*").code == 0
    (store.bucket / "d/part-00001-of-00003.tfrecord").unlink()
    assert command("verify", "s3://b/d").code == 1
