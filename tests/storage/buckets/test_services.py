"""Replies that are particular to S3, Google or Azure."""

import json
from email.utils import formatdate
from urllib.parse import parse_qs, unquote, urlsplit

import pytest
from compressed import noisy
from records import numbered, write, write_shards

import dataops_records
from dataops_records._storage.buckets import client, gcs, retries

every_cloud = pytest.mark.parametrize("root", ["s3://b", "gs://b", "az://b"])


def read(files, **options):
    return list(dataops_records.RecordSource(files, **options))


def error_body(code, more=""):
    return f"<Error><Code>{code}</Code>{more}</Error>"


@pytest.mark.parametrize("files", ["s3://b/0000.tfrecord", "s3://b/0*", "s3://b"])
@pytest.mark.parametrize("status", [301, 400])
def test_a_bucket_in_another_region_is_followed(store, files, status):
    _, records = write_shards(store.bucket, [5])
    refused = []

    def insist(request):
        if "/eu-north-1/" in request.headers.get("Authorization", ""):
            return False
        refused.append(request)
        if status == 400:
            body = error_body("AuthorizationHeaderMalformed", "<Region>eu-north-1</Region>")
            return request.reply(400, body)
        return request.reply(301, error_body("PermanentRedirect"), x_amz_bucket_region="eu-north-1")

    store.fault = insist
    assert read(files) == records
    assert read(dataops_records.write("s3://b/out", records)) == records
    assert len(refused) <= 2


def test_a_region_that_is_no_name_is_not_followed(store):
    store.fault = lambda request: request.reply(301, x_amz_bucket_region="example.com/")
    with pytest.raises(OSError, match="another region"):
        read("s3://b/a")
    assert "example.com" not in str(store.log)


@pytest.mark.parametrize("method", ["HEAD", "GET", "PUT"])
def test_request_timeout_is_retried(store, method):
    refusals = [400, 400]
    store.fault = lambda r: (
        r.command == method and refusals and r.refuse(refusals.pop(), "RequestTimeout")
    )
    assert read(dataops_records.write("s3://b/out", numbered(5))) == numbered(5)
    assert not refusals


@every_cloud
def test_the_right_to_one_prefix_is_enough(store, root):
    """With such a policy, every key that is outside the prefix or missing gets 403."""
    for folder in "x", "y":
        (store.bucket / "data" / folder).mkdir(parents=True)
    _, records = write_shards(store.bucket / "data/x", [3, 4])

    def enforce(request):
        address = urlsplit(request.path)
        prefix = parse_qs(address.query).get("prefix", [""])[0]
        key = unquote(address.path).removeprefix("/b/")
        is_read = request.command in ("HEAD", "GET")
        may = prefix.startswith("data/") or not is_read or (store.bucket / key).is_file()
        return not may and request.refuse(403, "AccessDenied")

    store.fault = enforce
    for files in "data", "data/x", "data/x/000?.tfrecord", "data/*/0000.tfrecord":
        expected = records[:3] if "0000" in files else records
        assert read(f"{root}/{files}") == expected
    with pytest.raises(FileNotFoundError):
        read(f"{root}/data/absent")
    with pytest.raises(OSError, match="access is denied"):
        read(f"{root}/elsewhere")
    assert read(f"{root}/data/x", index_dir=f"{root}/data/indexes") == records
    with dataops_records.RecordWriter(f"{root}/data/new") as writer:
        writer.write(b"new")
    assert read(store.bucket / "data/new") == [b"new"]


@pytest.fixture
def beside_bad_keys(store):
    (store.bucket / "d/train-logs").mkdir(parents=True)
    (store.bucket / "d/train-logs/.x").touch()
    for number in range(10):
        write(store.bucket / f"d/train-{number}.rec", [b"%d" % number])
    return numbered(10)


@every_cloud
def test_a_key_with_two_slashes_in_a_sub_folder_does_no_harm(store, beside_bad_keys, root):
    store.markers = ["d/train-logs//.x"]
    assert read(f"{root}/d/train-*.rec") == beside_bad_keys
    assert read([f"{root}/d/train-{number}.rec" for number in range(10)]) == beside_bad_keys


@pytest.mark.parametrize("files", ["d", "d/*.rec", "**/train-?.rec"])
def test_s3_passes_over_a_key_with_two_slashes_and_says_so(store, beside_bad_keys, files, caplog):
    store.page, store.markers = 4, ["d//train-0.rec", "d/./train-0.rec"]
    assert read(f"s3://b/{files}") == beside_bad_keys
    assert caplog.text.count("passing over 's3://b/d/") == 1


@pytest.mark.parametrize("files", ["gs://b/d", "az://b/d", "s3://b/d//train-0.rec"])
def test_a_key_with_two_slashes_is_named_as_the_cause(store, beside_bad_keys, files):
    store.markers = ["d//train-0.rec"]
    with pytest.raises((OSError, ValueError), match='has "//".*rename'):
        read(files)


@pytest.mark.parametrize(
    "scheme, status, code, message",
    [
        ("s3", 400, "ExpiredToken", "credentials have expired"),
        ("s3", 403, "RequestTimeTooSkewed", "clock is wrong"),
        ("s3", 403, "AccessDenied", "AWS_REQUEST_PAYER=true"),
        ("s3", 403, "InvalidObjectState", "is archived"),
        ("gs", 400, "UserProjectMissing", "GOOGLE_CLOUD_QUOTA_PROJECT"),
        ("az", 409, "BlobArchived", "is archived"),
        ("az", 409, "BlobBeingRehydrated", "still being restored"),
        ("az", 409, "ContainerBeingDeleted", r"answers 409 \(ContainerBeingDeleted"),
    ],
)
@pytest.mark.parametrize("only_reads", [False, True])
def test_an_error_names_its_cause(store, scheme, status, code, message, only_reads):
    write_shards(store.bucket, [2])
    store.fault = lambda r: (not only_reads or "Range" in r.headers) and r.refuse(status, code)
    with pytest.raises(OSError, match=message):
        read(f"{scheme}://b/0000.tfrecord")


@pytest.mark.parametrize(
    "scheme, variable, value, header, sent",
    [
        ("s3", "AWS_REQUEST_PAYER", "true", "x-amz-request-payer", "requester"),
        ("gs", "GOOGLE_CLOUD_QUOTA_PROJECT", "ours", "x-goog-user-project", "ours"),
    ],
)
def test_the_requester_can_pay(store, monkeypatch, scheme, variable, value, header, sent):
    monkeypatch.setenv(variable, value)
    store.fault = lambda r: r.headers[header] != sent and r.refuse(403, "AccessDenied")
    dataops_records.write(f"{scheme}://b/out", numbered(3))
    assert read(f"{scheme}://b/out") == numbered(3)


def serve_encoded(path, gives_ranges):
    """As Google serves a large object with `Content-Encoding: gzip`: without Content-Length."""
    data, stat = path.read_bytes(), path.stat()

    def serve(request):
        if not urlsplit(request.path).path.endswith("/b/a"):
            return False
        if "Authorization" not in request.headers and "X-Goog-Signature" not in request.path:
            return request.refuse(403, "AccessDenied")
        headers = {
            "ETag": f'"{stat.st_size:x}-{stat.st_mtime_ns:x}"',
            "Last_Modified": formatdate(stat.st_mtime, usegmt=True),
            "Transfer_Encoding": "chunked",
            "x_goog_stored_content_length": str(len(data)),
        }
        if request.headers["Accept-Encoding"] != "gzip":
            return request.reply(200, "inflated", **headers)
        if not gives_ranges or "Range" not in request.headers:
            return request.reply(200, data, Content_Encoding="gzip", **headers)
        first, last = map(int, request.headers["Range"].removeprefix("bytes=").split("-"))
        headers["Content_Range"] = f"bytes {first}-{last}/{len(data)}"
        return request.reply(206, data[first : last + 1], Content_Encoding="gzip", **headers)

    return serve


@pytest.mark.parametrize("files", ["gs://b/a", "gs://b/*"])
@pytest.mark.parametrize("gives_ranges", [True, False])
def test_a_large_google_object_with_content_encoding(store, files, gives_ranges, caplog):
    records = noisy(400)
    write(store.bucket / "a", records, "GZIP")
    store.fault = serve_encoded(store.bucket / "a", gives_ranges)
    gcs._warn_of_whole_replies.cache_clear()
    assert read(files) == records
    stored = (store.bucket / "a").read_bytes()
    assert client.read_whole(b"gs://b/a") == stored
    _, chunks = retries.request(b"gs://b/a", lambda bucket, key: bucket.get(key, (5, 300_000)))
    assert b"".join(chunks) == stored[5:300_000]
    assert caplog.text.count("ignores ranges") == (not gives_ranges)


def test_such_an_object_with_a_key_that_only_obstore_reads(store, service_account_key, monkeypatch):
    write(store.bucket / "a", numbered(5), "GZIP")
    store.fault = serve_encoded(store.bucket / "a", True)
    monkeypatch.delenv("GOOGLE_BEARER_TOKEN")
    monkeypatch.setenv("GOOGLE_SERVICE_ACCOUNT_KEY", json.dumps(service_account_key))
    assert read("gs://b/a") == numbered(5)


def test_google_is_asked_for_gzip_only_when_an_object_is_read(store):
    dataops_records.write("gs://b/out", numbered(3))
    assert read("gs://b/out") == numbered(3)
    for method, target, headers in store.log:
        is_read = method in ("HEAD", "GET") and "?" not in target
        assert (headers.get("accept-encoding") == "gzip") == is_read
