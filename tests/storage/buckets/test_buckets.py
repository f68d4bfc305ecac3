"""Every entry point on every kind of bucket."""

import os
import pickle
from pathlib import Path

import pytest
import tensorflow as tf
from command_line import dataops as command
from pipelines import auto_sharded, elements, restore, run_from_saved_model, save, through_service
from records import (
    every_compression,
    flat,
    output_of,
    run_python,
    start_python,
    write,
    write_shards,
)

import dataops_records
import tensorflow_dataops as dataops
from benchmarks.bucket_cases import compile_stock_client
from benchmarks.object_store import settings_for
from dataops_records._load.arguments import _warn_of_global_shuffle_in_bucket

every_cloud = pytest.mark.parametrize("root", ["s3://b", "gs://b", "az://b"])


def names(root, paths):
    return [f"{root}/{Path(path).name}" for path in paths]


def gets(store):
    return [target for method, target, _ in store.log if method == "GET"]


@pytest.mark.parametrize("root", ["s3://b", "gs://b", "az://b", "{}/b"])
@every_compression
def test_every_reader_gives_what_it_does_locally(store, root, compression):
    paths, records = write_shards(store.bucket, [30, 0, 700, 5], compression, size=300)
    files = names(root.format(store.address), paths)
    assert elements(dataops.TFRecordDataset(files)) == records
    assert dataops.count(files) == dataops_records.build_index(files) == len(records)
    assert elements(dataops.TFRecordDataset(files, index=True).skip(700)) == records[700:]
    for shuffle in [None, "window", *["global"] * (not compression)]:
        arguments = {"shuffle": shuffle, "window_bytes": 50_000, "shard": (1, 2), "start": 64}
        remote, local = (dataops.load(each, 16, **arguments) for each in (files, paths))
        assert elements(remote) == elements(local)
    source = pickle.loads(pickle.dumps(dataops_records.RecordSource(files)))
    assert source[::100] == records[::100]


def test_record_input(store):
    _, records = write_shards(store.bucket, [5, 6])
    drawn = dataops.raw_ops.RecordInput(file_pattern="s3://b/*.tfrecord", batch_size=11)
    assert sorted(drawn.numpy()) == sorted(records)


def test_every_command(store, tmp_path):
    _, records = write_shards(store.bucket, [4, 5])
    for name in "count", "verify", "inspect", "index":
        assert command(name, "s3://b", "--json").json["records"] == 9
    assert len(command("head", "s3://b/*", "-n", 6).lines) == 6
    assert command("convert", "s3://b/", "--out", tmp_path / "out").code == 0
    assert list(dataops_records.RecordSource(tmp_path / "out")) == records
    assert command("count", "s3://b/none").code == 2


KEYS = ["d/a b+c%41é.rec", "d/train-1.rec", "d/train-2.rec", "d/x/b.rec", "d/x/y/c.rec"]


@every_cloud
@pytest.mark.parametrize(
    "pattern, expected",
    [
        ("", KEYS),
        ("/d", KEYS),
        ("/d/**/*.rec", KEYS),
        ("/d/train-*", KEYS[1:3]),
        ("/d/a b+*", KEYS[:1]),
        ("/" + KEYS[0], KEYS[:1]),
        ("/d/x*", KEYS[3:]),
        ("/*/x/?.rec", KEYS[3:4]),
    ],
)
def test_globs_and_folders(store, root, pattern, expected):
    for key in [*KEYS, "d/.hidden", "d/x/_SUCCESS"]:
        (store.bucket / key).parent.mkdir(parents=True, exist_ok=True)
        write(store.bucket / key, [key.encode()])
    (store.bucket / "d/train-empty").mkdir()
    store.page, store.markers = 2, ["d/", "d/x/", "d/train-empty/"]
    assert [each.decode() for each in dataops_records.RecordSource(root + pattern)] == expected


def test_a_listing_covers_only_the_fixed_start_of_a_glob(store):
    for stem in "a", "m", "z":
        for number in range(200):
            write(store.bucket / f"{stem}-{number:03}", [b"x"])
    store.page = 50
    assert dataops.count("s3://b/m-00*") == 10
    assert sum("list-type" in target for target in gets(store)) <= 2


@pytest.mark.parametrize("is_glob", [False, True])
def test_indexing_reads_once_and_a_start_needs_one_listing(store, is_glob):
    paths, records = write_shards(store.bucket, [100] * 40, size=1000)
    files = "s3://b/*" if is_glob else names("s3://b", paths)
    dataset = dataops.load(files, 10)
    assert sum(store.sent) == sum(map(os.path.getsize, paths))
    store.log.clear()
    dataset = dataops.load(files, 10)
    assert len(store.log) == 1
    assert next(iter(dataset)).numpy().tolist() == records[:10]


@every_cloud
def test_indexes_in_a_bucket_serve_a_team_with_few_requests(store, root):
    (store.bucket / "data").mkdir()
    _, records = write_shards(store.bucket / "data", [3] * 30)
    assert command("index", f"{root}/data", "--index-dir", f"{root}/indexes").code == 0
    store.log.clear()
    dataset = dataops.load(f"{root}/data/*", 90, index="require", index_dir=f"{root}/indexes")
    assert len(store.log) <= 3
    assert elements(dataset) == [records]


INDEX_TOGETHER = """
import sys, dataops_records as r
r._index.indexer._BYTES_BETWEEN_UPDATES = 1
print("ready", flush=True)
input()
print(r.count("s3://b/data", index_dir=sys.argv[1]))
"""


@pytest.mark.parametrize("folder", ["s3://b/indexes", "gs://b/indexes", "{}/indexes"])
def test_workers_divide_the_indexing(store, tmp_path, folder):
    (store.bucket / "data").mkdir()
    write_shards(store.bucket / "data", [3] * 24)
    workers = [
        start_python("-c", INDEX_TOGETHER, folder.format(tmp_path), stdin=-1) for _ in range(3)
    ]
    for worker in workers:
        worker.stdout.readline()
    for worker in workers:
        print(file=worker.stdin, flush=True)
    assert [output_of(worker) for worker in workers] == ["72\n"] * 3
    assert sum(target.startswith("/b/data/") for target in gets(store)) == 24
    assert not list(tmp_path.rglob(".claim*"))


def test_the_claim_of_a_killed_worker_is_taken_over(store, tmp_path, monkeypatch):
    write_shards(store.bucket, [3])
    with monkeypatch.context() as killed:
        killed.setattr(dataops_records._index.claims.Claim, "release", lambda *_, **__: None)
        dataops.count("s3://b", index_dir=tmp_path / "i")
    for index in (tmp_path / "i").rglob("*.index"):
        index.unlink()
    monkeypatch.setattr(dataops_records._index.indexer, "_LEAST_TIMEOUT_SECONDS", 0.2)
    assert dataops.count("s3://b", index_dir=tmp_path / "i") == 3
    assert not list(tmp_path.rglob(".claim*"))


def test_a_global_shuffle_warns_once_and_merges_neighbours(store, caplog):
    _, records = write_shards(store.bucket, [500])
    _warn_of_global_shuffle_in_bucket.cache_clear()
    datasets = [dataops.load("s3://b", 100, shuffle="global") for _ in range(2)]
    assert caplog.text.count("shuffle=True reads large pieces") == 1
    store.log.clear()
    assert sorted(flat(elements(datasets[0]))) == sorted(records)
    assert len(gets(store)) == 5


def test_saved_models_checkpoints_and_workers(store, tmp_path):
    paths, records = write_shards(store.bucket, [8, 8])
    makers = {
        "reader": lambda: dataops.TFRecordDataset(names("s3://b", paths)).batch(4),
        "load": lambda: dataops.load("gs://b/*", 4),
    }
    batches = [records[first : first + 4] for first in range(0, 16, 4)]
    assert run_from_saved_model(makers, tmp_path / "model") == dict.fromkeys(makers, batches)
    for make in makers.values():
        iterator = iter(make())
        next(iterator)
        assert elements(restore(make(), save(iterator))) == batches[1:]
        assert sorted(through_service(make())) == sorted(batches)
        assert sorted(flat(auto_sharded(make, 2))) == sorted(batches)


FORK = """
import os, sys, dataops_records as r
if sys.argv[1] == "used":
    r.count("s3://b")
if os.fork() == 0:
    try:
        print(r.RecordSource("s3://b")[0], flush=True)
    except OSError as error:
        print(error, flush=True)
    os._exit(0)
os.wait()
"""


def test_after_a_fork_a_read_works_or_says_what_to_do(store):
    write_shards(store.bucket, [1])
    assert run_python("-c", FORK, "unused") == "b'0'\n"
    assert '"spawn"' in run_python("-c", FORK, "used")


def test_without_obstore_local_files_work_and_a_bucket_says_what_is_missing(store):
    (path,), _ = write_shards(store.bucket, [2])
    script = "import sys; sys.modules['obstore'] = None; import dataops_records as r; "
    script += "print(r.count(sys.argv[1]), flush=True); r.count('s3://b')"
    out, err = start_python("-c", script, path).communicate()
    assert out == "2\n" and "needs the package obstore" in err


def test_a_signed_address_stays_out_of_all_that_is_stored(store, tmp_path, caplog, cache_folder):
    (path,), records = write_shards(store.bucket, [9])
    store.fault = lambda request: "sig=SECRET" not in request.path and request.refuse(403, "No")
    address = f"{store.address}/b/{Path(path).name}?sig=SECRET"
    stored = []
    for dataset in dataops.load(address, 1).unbatch(), dataops.TFRecordDataset(address):
        iterator = iter(dataset)
        assert next(iterator) == records[0]
        handle = tf.data.experimental.to_variant(dataset)
        stored += [save(iterator), tf.raw_ops.DatasetToGraphV2(input_dataset=handle).numpy()]
    stored += [file.read_bytes() for file in cache_folder.rglob("*.index")]
    for use in (
        lambda: dataops.count(address.replace("sig=", "wrong=")),
        lambda: list(dataops.TFRecordDataset(address.replace("0000", "none"))),
        lambda: list(dataops.TFRecordDataset(tf.data.Dataset.from_tensors(address))),
    ):
        with pytest.raises(tf.errors.OpError) as raised:
            use()
        stored.append(str(raised.value).encode())
    assert b"SECRET" not in b"".join(stored) + caplog.text.encode()


THROUGH_TENSORFLOW = """
import sys, tensorflow as tf, tensorflow_dataops as dataops
tf.load_library(sys.argv[1])
print(dataops.count("stockgs://b/*"), sum(len(batch) for batch in dataops.load("stockgs://b", 50)))
dataops.configure(cache_bytes=2**27, cache_dir=sys.argv[2])
for shuffle in ("global", True):
    print(sum(len(batch) for batch in dataops.load("stockgs://b", 50, shuffle=shuffle)))
"""


def test_tensorflows_client_fetches_each_byte_once_a_pass_or_once_for_the_cache(
    start_server, tmp_path, monkeypatch
):
    store = start_server(tls=False)  # TensorFlow's client makes these connections, not ours.
    for name, value in settings_for(store.address).items():
        monkeypatch.setenv(name, value)
    paths, _ = write_shards(store.bucket, [700, 10, 10], size=100_000)
    compile_stock_client(tmp_path / "client.so")
    printed = run_python("-c", THROUGH_TENSORFLOW, tmp_path / "client.so", tmp_path / "cache")
    assert printed.split() == ["720"] * 4
    assert sum(store.sent) <= 3.05 * sum(map(os.path.getsize, paths))
