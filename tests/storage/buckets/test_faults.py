"""A bucket that fails, stalls, refuses or changes."""

import gzip
import itertools
import signal
import socket
import threading
from pathlib import Path

import pytest
import tensorflow as tf
from pipelines import elements
from records import flat, numbered, run_python, start_python, write, write_shards

import tensorflow_dataops as dataops
from dataops_records._storage.buckets import retries

FILE = "s3://b/0000.tfrecord"
READERS = [
    lambda: dataops.TFRecordDataset(FILE, on_corruption="skip").batch(10),
    lambda: dataops.load(FILE, 10, on_corruption="skip"),
]
every_reader = pytest.mark.parametrize("make", READERS, ids=["reader", "load"])


def reset(request):
    request.close_connection = True
    return True


def break_off(request):
    request.breaks_off = True
    return False


def on_reads(fault, times=None):
    count = itertools.count()
    return lambda request: (
        "Range" in request.headers and (times is None or next(count) < times) and fault(request)
    )


@every_reader
@pytest.mark.parametrize(
    "fault",
    [
        lambda r: r.refuse(503, "SlowDown"),
        lambda r: r.refuse(429, "Busy"),
        lambda r: r.refuse(500, "Oops"),
        reset,
        break_off,
    ],
    ids=["503", "429", "500", "reset", "short body"],
)
def test_transient_errors_are_retried(store, make, fault):
    _, records = write_shards(store.bucket, [30], size=1000)
    dataset = make()
    store.fault = on_reads(fault, times=12)
    assert flat(elements(dataset)) == records


@every_reader
def test_a_stalled_request_is_made_again(store, make):
    _, records = write_shards(store.bucket, [30])
    dataset, over = make(), threading.Event()
    store.fault = on_reads(lambda _: over.wait(), times=1)
    store.log.clear()
    try:
        assert flat(elements(dataset)) == records
    finally:
        over.set()


@every_reader
def test_an_outage_is_never_damage_and_costs_no_record(store, make, monkeypatch):
    _, records = write_shards(store.bucket, [30])
    iterator = iter(make())
    monkeypatch.setattr(retries, "DEADLINE_SECONDS", 0)
    store.fault = on_reads(lambda request: request.refuse(503, "SlowDown"))
    with pytest.raises(tf.errors.DeadlineExceededError, match=f"{FILE}: .*503"):
        next(iterator)
    monkeypatch.setattr(retries, "DEADLINE_SECONDS", 60)
    store.fault = lambda _: False
    assert flat(elements(iterator)) == records


@every_reader
@pytest.mark.parametrize(
    "fault, error, advice",
    [
        (lambda r: r.refuse(403, "AccessDenied"), tf.errors.PermissionDeniedError, "AWS_PROFILE"),
        (
            lambda r: r.refuse(404, "NoSuchKey"),
            tf.errors.NotFoundError,
            "check the name|no such file",
        ),
        (
            lambda r: r.refuse(301, "PermanentRedirect"),
            tf.errors.FailedPreconditionError,
            "AWS_REGION",
        ),
    ],
    ids=["403", "404", "region"],
)
def test_permanent_errors_are_raised_at_once(store, make, fault, error, advice):
    store.fault = fault
    with pytest.raises(error, match=f"{FILE}.*({advice})"):
        list(make())
    assert len(store.log) <= 4


def test_a_wrong_endpoint_is_a_prompt_error(store, monkeypatch):
    with socket.socket() as unheard:
        unheard.bind(("127.0.0.1", 0))
        monkeypatch.setenv("AWS_ENDPOINT_URL", f"http://127.0.0.1:{unheard.getsockname()[1]}")
        with pytest.raises(tf.errors.FailedPreconditionError, match="AWS_ENDPOINT_URL"):
            dataops.count(FILE)


@every_reader
@pytest.mark.parametrize("ignores_conditions", [False, True])
def test_a_replaced_object_is_an_error(store, make, ignores_conditions):
    (path,), _ = write_shards(store.bucket, [30])

    def replace(request):
        write(path, numbered(30)[::-1])
        if ignores_conditions:
            del request.headers["If-Match"]

    dataset = make()
    store.fault = on_reads(replace)
    with pytest.raises(tf.errors.FailedPreconditionError, match="replaced while"):
        list(dataset)


@every_reader
@pytest.mark.parametrize("inflates", [False, True])
def test_a_server_that_gives_no_ranges_is_named(store, make, inflates):
    (path,), _ = write_shards(store.bucket, [30], "GZIP")
    body = (gzip.decompress if inflates else bytes)(Path(path).read_bytes())
    store.fault = on_reads(lambda request: request.reply(200, body, ETag='"x"'))
    with pytest.raises(tf.errors.FailedPreconditionError, match="does not give ranges"):
        list(make())


def test_google_is_asked_for_the_stored_bytes(store):
    _, records = write_shards(store.bucket, [30], "GZIP")
    store.fault = on_reads(
        lambda r: r.headers["Accept-Encoding"] != "gzip" and r.reply(200, "inflated")
    )
    assert elements(dataops.TFRecordDataset("gs://b/0000.tfrecord")) == records


STALLED = """
import signal, threading, tensorflow_dataops as dataops
signal.signal(signal.SIGINT, signal.default_int_handler)
iterator = iter(dataops.TFRecordDataset("s3://b/0000.tfrecord"))
try:
    next(iterator)
except KeyboardInterrupt:
    print("interrupted")
"""


def test_ctrl_c_and_exit_do_not_wait_for_a_stalled_request(store):
    write_shards(store.bucket, [30])
    asked, over = threading.Event(), threading.Event()
    store.fault = on_reads(lambda _: asked.set() or over.wait())
    with start_python("-c", STALLED) as process:
        try:
            assert asked.wait(120)
            process.send_signal(signal.SIGINT)
            assert process.communicate(timeout=15)[0] == "interrupted\n"
            assert process.returncode == 0
        finally:
            process.kill()
            over.set()


def test_python_exits_in_the_midst_of_reading(store):
    write_shards(store.bucket, [200] * 8, size=10_000)
    script = "import threading, time, dataops_records as r; source = r.RecordSource('s3://b')\n"
    script += "read = lambda: [source[::5] for _ in range(10**6)]\n"
    script += "threading.Thread(target=read, daemon=True).start()\n"
    for _ in range(4):
        assert run_python("-c", script + "time.sleep(0.2)") == ""


def test_the_words_of_a_key_do_not_change_what_an_error_means(store):
    write(store.bucket / "redirect-Range-416", [b"x"])
    store.fault = on_reads(lambda request: request.refuse(503, "SlowDown"), times=7)
    assert elements(dataops.TFRecordDataset(f"{store.address}/b/redirect-Range-416")) == [b"x"]
