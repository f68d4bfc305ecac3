"""`dataops_records.load` in a bucket: the requests of workers, and closing in mid-read."""

import pytest
from records import run_python

import dataops_records as records


def write(store, count, size):
    with records.RecordWriter(store.bucket / "a") as writer:
        for number in range(count):
            writer.write(b"%0*d" % (size, number))


@pytest.mark.parametrize("shuffle", [None, True])
def test_a_worker_makes_no_request_for_each_record_or_batch(store, shuffle):
    write(store, 6000, 4200)
    whole = records.load("s3://b/a", 8, shuffle=shuffle, window_bytes=2**22)
    store.log.clear()
    expected = [batch.tolist() for batch in whole]
    alone = len(store.log)
    store.log.clear()
    assert [batch.tolist() for batch in whole.every(1, 4)] == expected[1::4]
    assert len(store.log) <= 1.2 * alone + 8


CLOSER = """
import faulthandler, threading, time
import dataops_records as records

faulthandler.dump_traceback_later(60, exit=True)
# The index does not fit, so each thread waits for Python to fetch one page of it after another.
records.configure(memory_bytes=2**20, threads=4)
loaded = records.load("s3://b/a", 16, shuffle="global", index_dir="s3://b/indexes")
for _ in range(3):
    batches, enough = iter(loaded), records.stats()["requests"] + 20
    consumer = threading.Thread(target=list, args=[batches])
    consumer.start()
    while records.stats()["requests"] < enough:
        time.sleep(0.001)
    batches.close()
    consumer.join()
print("closed")
"""


def test_another_thread_may_close_it_while_its_threads_wait_for_the_bucket(store):
    with records.RecordWriter(store.bucket / "a") as writer:
        for number in range(150_000):
            writer.write(bytes(number % 7))
    assert run_python("-c", CLOSER).split() == ["closed"]
