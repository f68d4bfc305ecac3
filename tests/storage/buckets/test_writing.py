"""Writing to buckets."""

import random
import tempfile
import time

import pytest
from command_line import dataops as command
from records import flat, numbered, write

import tensorflow_dataops as dataops
from dataops_records._storage.buckets import bucket, client, creation, retries
from dataops_records._write import shards

every_cloud = pytest.mark.parametrize("scheme", ["s3", "gs", "az"])
LARGE = [random.Random(number).randbytes(100_000) for number in range(12)]
both_sizes = pytest.mark.parametrize("records", [[b"small"], LARGE], ids=["whole", "in parts"])


@pytest.fixture(autouse=True)
def local_folder(tmp_path, monkeypatch):
    """Nothing may stay in the folder for temporary files."""
    (folder := tmp_path / "local").mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(folder))
    monkeypatch.setattr(creation, "_PART_BYTES", 200_000)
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
@both_sizes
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
def test_a_refused_upload_deletes_the_others(store, scheme):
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


def creates_the_object(request):
    """Whether this is the one request of an upload, or its last."""
    if "partNumber" in request.path or "blockid" in request.path:
        return False
    return request.command == "PUT" or (request.command == "POST" and "uploadId" in request.path)


@every_cloud
@pytest.mark.parametrize("records", [LARGE[:1], LARGE], ids=["whole", "in parts"])
def test_an_upload_may_take_longer_than_a_read_may_stall(store, monkeypatch, scheme, records):
    monkeypatch.setattr(bucket, "STALL_SECONDS", 0.2)
    store.fault = lambda request: request.command == "PUT" and time.sleep(0.25)
    dataops.write(f"{scheme}://b/out", records, shards=1)
    client.write(f"{scheme}://b/index".encode(), LARGE[0])
    assert read(store.bucket / "out") == records
    targets = [target for method, target, _ in store.log if method == "PUT"]
    assert len(targets) == len(set(targets))


def test_the_time_for_retries_starts_at_the_first_failure(store, monkeypatch):
    monkeypatch.setattr(retries, "DEADLINE_SECONDS", 0.2)
    delays = [0.2]
    store.fault = lambda r: (
        r.command == "PUT" and delays and (time.sleep(delays.pop()) or r.refuse(503, "SlowDown"))
    )
    assert read(dataops.write("s3://b/out", [b"x"])) == [b"x"]


@every_cloud
@both_sizes
def test_an_upload_that_is_stored_but_answered_with_503_succeeds(store, scheme, records):
    store.fault = lambda request: setattr(request, "fails_afterwards", creates_the_object(request))
    assert read(dataops.write(f"{scheme}://b/out", records, shards=1)) == records
    assert len(objects(store)) == 1


def test_a_claim_that_is_stored_but_answered_with_503_is_ours(store):
    store.fault = lambda request: setattr(request, "fails_afterwards", request.command == "PUT")
    client.write(b"s3://b/claim", b"", only_new=True)
    store.fault = lambda _: False
    with pytest.raises(OSError, match="exists already"):
        client.write(b"s3://b/claim", b"", only_new=True)


@every_cloud
def test_after_a_503_another_writers_object_is_still_not_ours(store, scheme):
    def lose_the_race(request):
        if request.command == "PUT" and not objects(store):
            write(store.bucket / "a", [b"them"])
            return request.refuse(503, "SlowDown")

    store.fault = lose_the_race
    with pytest.raises(FileExistsError), dataops.RecordWriter(f"{scheme}://b/a") as writer:
        writer.write(b"ours")
    assert read(store.bucket / "a") == [b"them"]


def test_a_delete_that_is_done_but_answered_with_503_does_not_stop_the_cleanup(store):
    def fail(request):
        is_there = (store.folder / request.path[1:]).exists()
        request.fails_afterwards = request.command == "DELETE" and is_there
        return "00002" in request.path and request.command == "PUT" and request.refuse(403, "No")

    store.fault = fail
    with pytest.raises(OSError, match="access is denied"):
        dataops.write("s3://b/out", numbered(3), shards=3)
    assert objects(store) == []


@pytest.mark.parametrize("status", [501, 400], ids=["B2", "OSS"])
def test_a_store_without_conditional_puts(store, status):
    store.fault = lambda r: "If-None-Match" in r.headers and r.refuse(status, "NotImplemented")
    assert read(dataops.write("s3://b/out", numbered(12), shards=12)) == numbered(12)
    assert 0 < sum("if-none-match" in headers for _, _, headers in store.log) <= 4
    writer = dataops.RecordWriter("s3://b/a")
    (store.bucket / "a").write_text("theirs")
    with pytest.raises(FileExistsError):
        writer.close()
    assert (store.bucket / "a").read_text() == "theirs"


def test_a_conflict_between_conditional_puts_is_retried(store):
    refusals = [409]
    store.fault = lambda r: (
        r.command == "PUT" and refusals and r.refuse(refusals.pop(), "ConditionalRequestConflict")
    )
    assert read(dataops.write("s3://b/out", [b"x"])) == [b"x"]
