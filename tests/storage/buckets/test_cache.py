"""The disk cache: what it saves, what it evicts, and what can go wrong with it."""

import os
import random
import shutil
import stat
import threading
from collections import Counter
from contextlib import contextmanager
from pathlib import Path
from unittest import mock

import pytest
from command_line import dataops as command
from pipelines import elements
from records import flat, outputs_of, run_python, start_python, write_shards

import dataops_records as records
import tensorflow_dataops as dataops
from dataops_records._storage.buckets import client

MIB, BLOCK = 2**20, 2**17


@pytest.fixture(autouse=True)
def cache(tmp_path, no_real_cloud):
    """The folder of the cache's files."""
    records.configure(cache_bytes=64 * MIB, cache_dir=tmp_path / "cache")
    return tmp_path / f"cache/blocks-v1-{os.geteuid()}"


def fill(folder, megabytes, files=4, compression=""):
    """Records of 10 kB. Returns them, and the size of the files."""
    folder.mkdir(exist_ok=True)
    paths, written = write_shards(folder, [105 * megabytes // files] * files, compression, 10_000)
    return written, sum(map(os.path.getsize, paths))


def read(files, **arguments):
    return flat(batch.tolist() for batch in records.load(files, 32, **arguments))


@contextmanager
def costs():
    """What `stats` gained in the block, and the bytes that were "fetched".

    The server's count would depend on timing, since a slow request is made twice.
    """
    counted, before = Counter(), Counter(records.stats())
    with mock.patch.object(client, "read", wraps=client.read) as spy:
        yield counted
    calls = {each.args[0] for each in spy.call_args_list}
    counted.update(Counter(records.stats()) - before, fetched=sum(call.size for call in calls))


def fetched(files, expected, **arguments):
    """The bytes that an epoch takes from the server."""
    with costs() as cost:
        assert sorted(read(files, **arguments)) == sorted(expected)
    return cost["fetched"]


def disk_use(cache):
    sizes = [file.stat() for file in [cache, *cache.iterdir()]]
    return max(sum(size.st_size for size in sizes), sum(size.st_blocks * 512 for size in sizes))


@pytest.mark.parametrize(
    ("root", "compression"), [("s3://b", ""), ("gs://b", "GZIP"), ("az://b", "ZLIB"), ("{}/b", "")]
)
def test_all_readers_together_fetch_unindexed_data_once(store, root, compression):
    paths, written = write_shards(store.bucket, [30, 0, 900, 5], compression, size=700)
    files = [f"{root.format(store.address)}/{Path(path).name}" for path in paths]
    with costs() as cost:
        assert read(files) == elements(dataops.TFRecordDataset(files)) == written
        for shuffle in [True, "window", *["global"] * (not compression)]:
            arguments = {"shuffle": shuffle, "window_bytes": 50_000}
            remote, local = (dataops.load(each, 16, **arguments) for each in (files, paths))
            assert elements(remote) == elements(local)
        assert records.RecordSource(files)[::100] == written[::100]
        assert command("verify", *files).code == 0
    assert cost["fetched"] == sum(map(os.path.getsize, paths))


def test_stats_count_hits_and_misses(store):
    written, size = fill(store.bucket, 2)
    files = [f"s3://b/{name}" for name in sorted(os.listdir(store.bucket))]
    with costs() as first:
        assert elements(dataops.TFRecordDataset(files)) == written
    with costs() as second:
        assert elements(dataops.TFRecordDataset(files)) == written
    assert first["cache_miss_bytes"] == first["bytes_read"] == first["fetched"] == size
    assert second["cache_miss_bytes"] == second["requests"] == second["fetched"] == 0
    assert second["cache_hit_bytes"] >= size


def test_it_is_off_by_default_and_can_be_turned_off(store, cache):
    show = "import dataops_records as r; print(r.configure()['cache_bytes'])"
    assert run_python("-c", show, env={"DATAOPS_CACHE_BYTES": ""}) == "0\n"
    written, size = fill(store.bucket, 1)
    records.configure(cache_bytes=0)
    assert fetched("s3://b/", written) >= 2 * size
    assert not cache.parent.exists()


@pytest.mark.parametrize(
    "bad",
    [{"cache_bytes": each} for each in (-1, 1000, 1e9, 2**60)]
    + [{"cache_dir": each} for each in ("", "s3://b/cache", "a\0", 3)],
)
def test_a_bad_setting_changes_nothing(bad):
    before = records.configure()
    with pytest.raises((TypeError, ValueError), match=next(iter(bad))):
        records.configure(**{"threads": 9, "cache_bytes": MIB, "cache_dir": "other", **bad})
    assert records.configure() == before


def test_a_new_version_takes_the_place_of_the_old(store, cache):
    records.configure(cache_bytes=5 * MIB)
    old, size = fill(store.bucket, 4, files=1)
    assert read("s3://b/") == old
    new = [record.replace(b" ", b"x") for record in old]
    with records.RecordWriter(store.folder / "new") as writer:
        for record in new:
            writer.write(record)
    os.replace(store.folder / "new", store.bucket / "0000.tfrecord")
    assert fetched("s3://b/", new) == size
    assert fetched("s3://b/", new) == 0


def test_a_listing_does_not_hide_a_new_version(store):
    old, _ = fill(store.bucket, 1, files=1)
    assert read("s3://b/") == old
    _, new = write_shards(store.bucket, [3])
    assert read("s3://b/0000.tfrecord") == new


def test_an_object_with_no_version_is_not_kept(store):
    def without_version(handler):
        reply = handler.reply
        handler.reply = lambda *given, ETag, Last_Modified, **rest: reply(*given, **rest)
        del handler.headers["If-Match"]
        handler._send(store.bucket / "0000.tfrecord")
        del handler.reply
        return True

    written, size = fill(store.bucket, 1, files=1)
    store.fault = without_version
    for _ in range(2):
        assert fetched(f"{store.address}/b/0000.tfrecord", written) >= size


def test_a_large_file_that_seems_cached_may_still_have_gaps(store, cache):
    written, size = fill(store.bucket, 33, files=1)
    records.build_index("s3://b/")
    os.truncate(cache / "data-0", (cache / "data-0").stat().st_size - BLOCK)
    assert 0 < fetched("s3://b/", written) < size / 10
    assert fetched("s3://b/", written) == 0


def test_data_that_nearly_fills_it_is_all_kept(store):
    records.configure(cache_bytes=36 * MIB)
    written, size = fill(store.bucket, 32)
    assert fetched("s3://b/", written) == size
    assert fetched("s3://b/", written, shuffle=True) == 0


@pytest.mark.parametrize(
    "order",
    [{}, {"shuffle": True}, {"shuffle": True, "window_bytes": 4 * MIB}, {"shuffle": "global"}],
)
def test_a_cache_of_half_the_data_stays_within_its_size_and_hits_in_proportion(store, cache, order):
    records.configure(cache_bytes=4 * MIB)
    written, size = fill(store.bucket, 8, files=2)
    records.build_index("s3://b/")
    for seed in range(2):
        assert fetched("s3://b/", written, seed=seed, **order) < 0.6 * size
        assert disk_use(cache) <= 4 * MIB


def test_new_data_displaces_old_but_data_read_in_turns_does_not(store):
    records.configure(cache_bytes=9 * MIB)
    old, _ = fill(store.bucket / "old", 8)
    new, size = fill(store.bucket / "new", 6)
    assert read("s3://b/old/") == old
    assert fetched("s3://b/new/", new) < 1.05 * size
    for _ in range(2):
        assert fetched("s3://b/old/", old) > 0
        assert fetched("s3://b/new/", new) < 0.25 * size


def test_a_new_size_holds_and_keeps_some(store, cache):
    written, size = fill(store.bucket, 16)
    for megabytes, most in [(32, 1), (24, 0.6), (8, 0.9), (1, 2), (2**20, 1)]:
        records.configure(cache_bytes=megabytes * MIB)
        assert fetched("s3://b/", written) <= most * size
        assert disk_use(cache) <= megabytes * MIB
    assert fetched("s3://b/", written) == 0


def scramble(file, rng):
    size = file.stat().st_size
    with file.open("r+b") as opened:
        for offset in range(0, size, max(size // 50, 97)):
            opened.seek(offset)
            opened.write(rng.randbytes(3))


def swap_halves(file, _):
    """Whole, valid blocks and entries end up in the wrong slots."""
    data, unit = file.read_bytes(), 176 if file.name == "entries" else BLOCK
    middle = len(data) // unit // 2 * unit
    file.write_bytes(data[middle:] + data[:middle])


DAMAGE = {
    "scrambled": scramble,
    "swapped": swap_halves,
    "cut": lambda file, rng: os.truncate(file, rng.randrange(file.stat().st_size)),
    "deleted": lambda file, _: file.unlink(),
}


@pytest.mark.parametrize("damage", DAMAGE)
@pytest.mark.parametrize("names", ["entries", "data-*", "*"])
def test_damage_costs_a_fetch_and_is_repaired(store, cache, damage, names):
    records.configure(cache_bytes=8 * MIB)
    written, _ = fill(store.bucket, 3, files=1)
    assert read("s3://b/") == written
    rng = random.Random(0)
    for file in sorted(cache.glob(names)):
        DAMAGE[damage](file, rng)
    assert fetched("s3://b/", written) > 0
    assert fetched("s3://b/", written, shuffle="global") == 0


def test_it_may_be_cleared_or_deleted_under_a_reader(store, cache):
    written, _ = fill(store.bucket, 4)
    source = records.RecordSource("s3://b/")
    assert source[:] == written
    assert command("cache", "--clear").code == 0
    assert source[:] == written
    shutil.rmtree(cache.parent)
    assert source[:] == read("s3://b/") == written
    assert fetched("s3://b/", written) == 0


READER = """
import sys, dataops_records as records
print(sum(map(len, records.load("s3://b/", 32, shuffle=True, seed=int(sys.argv[1])))))
"""


def test_processes_fetch_each_block_once_between_them(store):
    written, size = fill(store.bucket, 24)
    store.delay = 0.2  # So that they overlap.
    script = READER + "print(records.stats()['bytes_read'])"
    readers = [start_python("-c", script, seed) for seed in range(3)]
    counts, sizes = zip(*(map(int, out.split()) for out in outputs_of(readers)), strict=True)
    assert counts == (len(written),) * 3
    assert size <= sum(sizes) < 1.02 * size  # With the indexes.


def test_a_killed_process_leaves_its_blocks_to_the_others(store):
    written, size = fill(store.bucket, 2, files=1)
    has_claimed, is_dead = threading.Event(), threading.Event()

    def stall(handler):
        if "Range" not in handler.headers or has_claimed.is_set():
            return False
        has_claimed.set()
        return is_dead.wait()

    store.fault = stall
    with start_python("-c", READER, 0) as doomed:
        assert has_claimed.wait(240)
        killer = threading.Timer(0.3, lambda: (doomed.kill(), is_dead.set()))
        killer.start()
        assert fetched("s3://b/", written) == size
        killer.join()


@pytest.mark.parametrize("room", [0, 5000, 3 * BLOCK // 2])
def test_a_full_disk_costs_only_fetches(store, room):
    written, size = fill(store.bucket, 4)
    records.build_index("s3://b/")
    command("cache", "--clear")
    limit = f"import resource; resource.setrlimit(resource.RLIMIT_FSIZE, ({room}, {room}))"
    assert run_python("-c", limit + READER, 0) == f"{len(written)}\n"
    assert 0.5 * size < fetched("s3://b/", written) <= size
    assert fetched("s3://b/", written) == 0


def test_a_failed_fetch_is_an_error_and_keeps_nothing(store):
    written, size = fill(store.bucket, 1)
    store.fault = lambda handler: "Range" in handler.headers and handler.refuse(403, "AccessDenied")
    with pytest.raises(PermissionError, match="s3://b/0000"):
        read("s3://b/0000.tfrecord")
    store.fault = lambda _: False
    assert fetched("s3://b/", written) == size


@pytest.mark.filterwarnings("ignore:This DataLoader will create")
def test_four_workers_fetch_shuffled_data_once(store):
    data = pytest.importorskip("torch.utils.data")
    from dataops_records.torch import TFRecordLoader

    written, size = fill(store.bucket, 8)
    loader = TFRecordLoader("s3://b/", 8, shuffle=True)
    assert len(loader) == len(written) // 8
    command("cache", "--clear")
    workers = data.DataLoader(loader, None, num_workers=4, multiprocessing_context="spawn")
    store.sent.clear()
    assert sorted(flat(workers)) == sorted(written)
    assert size <= sum(store.sent) <= 2 * size  # A slow request is made twice.


def test_its_files_are_the_users_alone(store, cache):
    written, _ = fill(store.bucket, 1)
    cache.mkdir(0o777, parents=True)
    assert read("s3://b/") == written
    assert stat.S_IMODE(cache.stat().st_mode) == 0o700
    assert {stat.S_IMODE(file.stat().st_mode) for file in cache.iterdir()} == {0o600}


@pytest.mark.parametrize("obstacle", ["link", "file"])
def test_a_folder_that_cannot_be_used_is_named(store, cache, tmp_path, obstacle):
    fill(store.bucket, 1)
    (tmp_path / "other").mkdir()
    (tmp_path / "other/kept").write_text("kept")
    if obstacle == "link":
        cache.parent.mkdir()
        cache.symlink_to(tmp_path / "other")
    else:
        cache.parent.touch()
    with pytest.raises(Exception, match=f"cannot keep the cache in {cache}.*cache_dir"):
        read("s3://b/")
    assert command("cache", "--clear").code == 1
    assert [file.read_text() for file in (tmp_path / "other").iterdir()] == ["kept"]


def test_the_command_shows_and_clears_it(store, cache, tmp_path):
    written, size = fill(store.bucket, 2)
    assert command("cache", "--json").json["bytes"] == 0
    assert read("s3://b/") == written
    shown = command("cache", "--json").json
    assert (shown["folder"], shown["cache_bytes"]) == (str(cache.parent), 64 * MIB)
    assert size <= shown["bytes"] < 1.1 * size
    assert " 0 bytes in use" in command("cache", "--cache-dir", tmp_path).out
    assert command("cache", "--cache-dir", "s3://b/").code == 2
    assert command("cache", "--clear", "--json").json["freed_bytes"] >= size
    assert command("cache", "--json").json["bytes"] == 0
    assert fetched("s3://b/", written) == size
