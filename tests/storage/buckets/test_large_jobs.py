"""What a rank asks of a bucket, with a manifest and in later epochs. The server counts."""

import collections
import os
import shutil
from urllib.parse import unquote

import pytest
from records import flat, numbered, write, write_shards

import dataops_records as records
from benchmarks.virtual_files import VirtualFiles


def read(source, **options):
    return flat(batch.tolist() for batch in records.load(source, 50, **options))


def requests_since(store, first):
    """How many requests of each method and kind, which is "data", "index", "list" or "other"."""

    def kind_of(target):
        if "prefix" in (target := unquote(target)):
            return "list"
        return "index" if target.endswith(".index") else "data" if "/data/" in target else "other"

    return collections.Counter((method, kind_of(target)) for method, target, _ in store.log[first:])


@pytest.fixture
def files(store):
    """Twenty files of 50 records."""
    (store.bucket / "set/data").mkdir(parents=True)
    write_shards(store.bucket / "set/data", [50] * 20)
    return store.bucket / "set/data"


@pytest.fixture
def memory_limit():
    usual = records.configure()["memory_bytes"]
    yield lambda size: records.configure(memory_bytes=size)
    records.configure(memory_bytes=usual)


@pytest.mark.parametrize("root", ["s3://b", "gs://b", "az://b"])
@pytest.mark.parametrize("index", ["build", "require"])
def test_a_reader_touches_only_its_own_files(store, files, root, index):
    records.save_manifest(f"{root}/set/data", name := f"{root}/set/a.dataops")
    first = len(store.log)
    assert records.count(name) == 1000
    assert requests_since(store, first) == {("GET", "other"): 1}
    first = len(store.log)
    assert read(records.select(name, "[300:400]"), index=index) == numbered(100, first=300)
    asked = requests_since(store, first)
    assert set(asked) == {("GET", "other"), ("GET", "index"), ("GET", "data")}
    assert asked["GET", "index"] == asked["GET", "data"] == 2
    first = len(store.log)
    own = read(name, shard=(7, 10), index=index)
    assert own == [*numbered(50, first=350), *numbered(50, first=850)]
    assert requests_since(store, first) == asked


def test_a_manifest_that_was_uploaded_with_its_data(store, tmp_path):
    (folder := tmp_path / "set/data").mkdir(parents=True)
    write_shards(folder, [50] * 4)
    large = [os.urandom(2**18) for _ in range(5)]
    write(folder / "large", large)
    records.save_manifest(folder, folder.parent / "a.dataops")
    shutil.copytree(folder.parent, store.bucket / "set")
    assert read("s3://b/set/a.dataops") == [*numbered(200), *large]
    assert read(f"{store.address}/b/set/a.dataops") == [*numbered(200), *large]
    assert {method for method, _, _ in store.log} <= {"GET", "HEAD"}  # Nothing is indexed again.
    first = len(store.log)
    read(records.select("s3://b/set/a.dataops", "[:50]"), shuffle=True)
    assert sum(requests_since(store, first).values()) == 1 + 3

    write(store.bucket / "set/data/0001.tfrecord", numbered(50, first=50)[::-1])
    with pytest.raises(OSError, match=r"0001\.tfrecord: the file has changed"):
        read("s3://b/set/a.dataops")


@pytest.mark.parametrize("change", ["one byte", "shorter", "emptied", "deleted"])
def test_a_changed_object_is_refused_by_name(store, files, change):
    write(last := files / "9999", stored := [bytes(10_000)] * 100)
    records.save_manifest("s3://b/set/data", name := "s3://b/set/a.dataops")
    stored[7] = b"x" + bytes(9_999)  # Which the fingerprint does not cover.
    write(last, {"one byte": stored, "shorter": stored[:50]}.get(change, []))
    if change == "deleted":
        last.unlink()
    assert read(records.select(name, "[:1000]")) == numbered(1000)
    reason = "" if change == "deleted" else ".*has changed"
    with pytest.raises(OSError, match=f"set/data/9999{reason}"):
        read(name, on_corruption="skip")


@pytest.mark.parametrize("fault", ["deleted", "emptied", "flipped"])
def test_lost_indexes_are_built_again(store, files, fault):
    records.save_manifest("s3://b/set/data/000[01]*", name := "s3://b/set/a.dataops")
    for index in list(store.bucket.rglob("*.index")):
        good = index.read_bytes()
        index.unlink()
        if fault != "deleted":
            index.write_bytes(b"" if fault == "emptied" else good[:90] + b"\xff" + good[91:])
    assert read(name) == numbered(100)


@pytest.mark.parametrize("source", ["s3://b/set/data", "s3://b/set/a.dataops"])
def test_later_epochs_ask_for_data_alone(store, files, source):
    pytest.importorskip("torch")
    from dataops_records.torch import TFRecordLoader

    records.save_manifest("s3://b/set/data", "s3://b/set/a.dataops", index_dir="s3://b/indexes")
    loader = TFRecordLoader(source, 50, shuffle=True, index_dir="s3://b/indexes")
    unfinished = iter(loader)
    for _ in range(19):
        next(unfinished)
    first = len(store.log)
    for epoch in (1, 2):
        loader.set_epoch(epoch)
        assert sorted(flat(batch.tolist() for batch in loader)) == sorted(numbered(1000))
    assert set(requests_since(store, first)) == {("GET", "data")}


@pytest.mark.parametrize("cache_bytes", [0, 2**24])
@pytest.mark.parametrize("compression", [None, "gzip"])
def test_an_object_may_be_uploaded_again_between_epochs_unless_it_differs(
    store, compression, cache_bytes, tmp_path
):
    def upload(content):
        with records.RecordWriter(store.bucket / "new", compression=compression) as writer:
            for record in content:
                writer.write(record)
        (store.bucket / "new").replace(store.bucket / "a")

    records.configure(cache_dir=tmp_path / "cache", cache_bytes=cache_bytes)
    upload(numbered(100))
    batches = records.load("s3://b/a", 100)
    for _ in range(2):
        assert [batch.tolist() for batch in batches] == [numbered(100)]
        upload(numbered(100))
    upload(numbered(100)[::-1])
    with pytest.raises(OSError, match="s3://b/a: the file has changed"):
        list(batches)


def test_an_explicit_index_folder_opens_no_file_again(store, files, tmp_path, monkeypatch):
    monkeypatch.setattr("dataops_records._storage.buckets.client._LISTING_SECONDS", 0)
    costs = []
    for index_dir in (None, tmp_path / "indexes", "s3://b/indexes"):
        for _ in ("cold", "warm"):
            first = len(store.log)
            assert records.count("s3://b/set/data", index_dir=index_dir) == 1000
            asked = requests_since(store, first)
            costs.append((asked["HEAD", "data"], asked["GET", "data"]))
    assert costs == costs[:2] * 3
    assert costs[1] == (20, 0)


@pytest.fixture
def virtual(store):
    """Files of 100,000 records each."""
    files = VirtualFiles(store.folder, 100_000, range(4, 40))
    store.virtual = files.objects
    return files


def numbers_of(batch):
    return [int.from_bytes(record[:4], "little") for record in batch]


def test_a_rank_of_a_thousand_shuffles_a_billion_records(store, virtual):
    name = virtual.manifest(10_000)
    with records.load(name, 256, shuffle=True, shard=(7, 1000), window_bytes=2**23) as batches:
        assert batches.num_records == 10**9
        found = numbers_of(next(iter(batches)))
    assert len({number // 10_000 for number in found}) == 10
    asked = requests_since(store, 0)
    assert set(asked) == {("GET", "other"), ("GET", "index"), ("GET", "data")}
    assert sum(asked.values()) < 400


@pytest.mark.parametrize("mixes", [False, True])
def test_the_first_batch_comes_before_the_rest_of_many_small_files(store, mixes):
    """The 300 files are one window, and the rank's epoch has records of most."""

    def batches(files):
        source = records.mix([files, records.select(files, "[:40]")], [3, 1]) if mixes else files
        return records.load(source, 16, shuffle=True, shard=(7, 20))

    virtual = VirtualFiles(store.folder, 20, range(4, 40))
    store.virtual = virtual.objects
    expected = [batch.tolist() for batch in batches([virtual.objects["b/data/"]] * 300)]
    assert [batch.tolist() for batch in batches(virtual.manifest(300))] == expected
    # In file order, the first requests would all be for the first files.
    asked = [int(target.rpartition("/")[2]) for _, target, _ in store.log if "/data/" in target]
    assert max(asked[:40]) > 200


def test_an_index_that_was_evicted_costs_one_more_request(store, virtual, memory_limit):
    """The indexes of these 256 files take 27 MB, and their budget is 2."""
    numbers = [file * 100_000 + at for file in range(256) for at in range(70_000, 70_200)]
    source = records.select(virtual.manifest(256), numbers)
    memory_limit(2**24)
    first = len(store.log)
    assert numbers_of(read(source)) == [number % 100_000 for number in numbers]
    assert requests_since(store, first)["GET", "index"] <= 2 * 256


def test_a_large_index_is_fetched_in_pieces(store):
    virtual = VirtualFiles(store.folder, 600_000, range(4, 6))
    store.virtual = virtual.objects
    source = records.select(virtual.manifest(1), "[400000:400100]")
    store.sent.clear()
    assert numbers_of(read(source)) == list(range(400_000, 400_100))
    assert sum(store.sent) < virtual.objects["b/indexes/by-stamp/"].stat().st_size / 8


def test_the_cache_hides_no_change(store, files, tmp_path):
    records.save_manifest("s3://b/set/data", name := "s3://b/set/a.dataops")
    records.configure(cache_dir=tmp_path / "cache", cache_bytes=2**26)
    assert read(name) == numbered(1000)
    first = len(store.log)
    assert read(name) == numbered(1000)
    assert not {("GET", "data"), ("GET", "index")} & set(requests_since(store, first))
    write(files / "0001.tfrecord", numbered(50, first=50)[::-1])
    with pytest.raises(OSError, match=r"0001\.tfrecord: the file has changed"):
        read(name)
