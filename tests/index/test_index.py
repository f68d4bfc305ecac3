"""Indexes, and what they give TFRecordDataset."""

import os
import random
import shutil
import struct
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
import tensorflow as tf
from pipelines import elements
from records import every_compression, flip, numbered, offsets, write, write_shards
from tensorflow.python.data.experimental.ops.distribute import _AutoShardDataset

import dataops_records
import tensorflow_dataops as dataops

both_packages = pytest.mark.parametrize("package", [dataops, dataops_records], ids=["tf", "local"])
LOST = (tf.errors.DataLossError, dataops_records.DataLossError)


@both_packages
@every_compression
def test_count(tmp_path, package, compression, cache_folder):
    paths, _ = write_shards(tmp_path, [0, 255, 256, 257], compression)
    assert package.count(tmp_path / "*") == package.build_index(paths) == 768
    assert package.count([paths[1], Path(paths[1])]) == 510
    assert package.count([]) == 0
    assert len(os.listdir(tmp_path)) == len(list(cache_folder.glob("*.index"))) == 4
    for missing in ("none*", "none", "none/*"):
        with pytest.raises((FileNotFoundError, tf.errors.NotFoundError), match="none"):
            package.count(tmp_path / missing)


@both_packages
def test_a_name_may_hold_the_characters_of_a_glob(tmp_path, package):
    assert package.count(write(tmp_path / "a [1], é", numbered(3))) == 3


@both_packages
def test_count_on_damaged_data(tmp_path, package):
    (path,), _ = write_shards(tmp_path, [5])
    flip(path, 17 + 12)
    for _ in range(2):
        with pytest.raises(LOST, match="record 1 at byte 17"):
            package.count(path)
        assert package.count(path, on_corruption="skip") == 4


def test_a_repair_that_keeps_the_fingerprint_is_noticed(tmp_path):
    (path,), _ = write_shards(tmp_path, [200], size=2000)
    flip(path, 20_000)
    assert dataops.count(path, on_corruption="skip") == 199
    flip(path, 20_000)
    assert dataops.count(path) == 200


def test_an_index_serves_a_copy_and_both_packages(tmp_path, cache_folder):
    (path,), _ = write_shards(tmp_path, [5])
    dataops_records.build_index(path)
    copy = shutil.copy(path, tmp_path / "copy")
    assert len(dataops.load(copy, 1, index="require")) == 5
    write(copy, numbered(5, first=5))
    with pytest.raises(tf.errors.FailedPreconditionError, match="require"):
        dataops.load(copy, 1, index="require")


def test_the_format_is_as_documented(tmp_path):
    rng = random.Random(0)
    records = [bytes(rng.randrange(3000)) for _ in range(600)]
    dataops.build_index(write(tmp_path / "a", records), index_dir=tmp_path / "i")
    (stored,) = (tmp_path / "i").glob("*.index")
    index = stored.read_bytes()
    magic, version, size, _, _, _, _, slots, _, _ = struct.unpack_from("<8s9Q", index)
    assert (magic, version, size, slots) == (b"DATAOPSI", 1, len(index), 600)
    assert size < 4 * slots
    page_ends, ends = struct.unpack_from("<3Q", index, size - 28), []
    for page, count in zip((84, *page_ends), (256, 256, 88), strict=False):
        first, step, width = struct.unpack_from("<QQB", index, page)
        for row in range(count):
            entry = int.from_bytes(index[page + 17 + row * width :][:width], "little")
            ends.append(first + (row + 1) * step + entry // 2)
    assert ends == offsets(records)[1:]


@pytest.mark.parametrize("harm", ["cut", "header", "page", "other", "empty", "deleted"])
def test_a_bad_index_is_rebuilt(tmp_path, cache_folder, harm):
    (path, other), records = write_shards(tmp_path, [600, 600])
    dataset = dataops.load(path, 600)
    (index,) = cache_folder.glob("by-stamp/*")
    good = index.read_bytes()
    dataops.count(other, index_dir=tmp_path / "other")
    (others,) = (tmp_path / "other").glob("*.index")
    for use in (lambda: elements(dataset) == [records[:600]], lambda: dataops.build_index(path)):
        {
            "cut": lambda: os.truncate(index, len(good) - 1),
            "header": lambda: flip(index, 60),
            "page": lambda: flip(index, 200),
            "other": lambda: shutil.copy(others, index),
            "empty": lambda: os.truncate(index, 0),
            "deleted": index.unlink,
        }[harm]()
        assert use()
        assert index.read_bytes() == good


def test_concurrent_builders_leave_one_whole_index(tmp_path, cache_folder):
    (path,), _ = write_shards(tmp_path, [20_000])
    with ThreadPoolExecutor(8) as pool:
        assert set(pool.map(dataops_records.count, [path] * 8)) == {20_000}
    assert len(os.listdir(cache_folder)) - 1 == len(os.listdir(cache_folder / "by-stamp")) == 1


def test_an_unwritable_folder_warns_once(tmp_path, caplog):
    paths, records = write_shards(tmp_path, [3, 4])
    dataset = dataops.load(paths, 7, index_dir=Path(paths[0]) / "below a file")
    assert elements(dataset) == elements(dataset) == [records]
    assert caplog.text.count("Cannot write an index") == 1


def test_data_and_indexes_on_another_file_system(tmp_path):
    folder = f"ram://{tmp_path.name}"
    tf.io.gfile.makedirs(folder)
    write(f"{folder}/a.tfrecord", numbered(5))
    assert dataops.count(f"{folder}/*.tfrecord", index_dir=f"{folder}/indexes") == 5
    dataset = dataops.load(
        f"{folder}/*.tfrecord", 5, index="require", index_dir=f"{folder}/indexes"
    )
    assert elements(dataset) == [numbered(5)]


def test_the_length_carries_through(tmp_path):
    paths, _ = write_shards(tmp_path, [5, 0, 6])
    assert dataops.TFRecordDataset(paths).cardinality() == -2
    dataset = dataops.TFRecordDataset(paths, index=True)
    assert len(dataset) == 11
    assert len(dataset.batch(4).map(tf.strings.length)) == 3
    assert len(dataset.batch(4, drop_remainder=True)) == 2
    assert len(dataops.rebatch(dataset.batch(4), num_replicas=2)) == 6
    assert len(dataops.sample_from_datasets([dataset, dataset], seed=1)) == 22
    for worker in range(2):
        share = _AutoShardDataset(dataset, 2, worker)
        assert share.cardinality() == len(elements(share))


@every_compression
def test_skip_and_offsets_with_an_index(tmp_path, compression):
    paths, records = write_shards(tmp_path, [5, 0, 6], compression)
    dataset = dataops.TFRecordDataset(paths, index=True, byte_offsets=[34, 0, 17])
    records = records[2:5] + records[6:]
    assert len(dataset) == len(records)
    for count in range(10):
        assert elements(dataset.skip(count)) == records[count:]
        assert elements(dataset.batch(3).skip(count)) == elements(dataset.batch(3))[count:]
    with pytest.raises(tf.errors.InvalidArgumentError, match="byte_offsets"):
        dataops.TFRecordDataset(paths, index=True, byte_offsets=[1, 0, 0])


def test_skip_reads_nothing_that_it_passes(tmp_path):
    (path,), records = write_shards(tmp_path, [200], size=2000)
    dataset = dataops.TFRecordDataset(path, index=True)
    flip(path, offsets(records)[10])
    assert elements(dataset.skip(190)) == records[190:]
    with pytest.raises(tf.errors.DataLossError, match="record 10 "):
        tf.data.experimental.at(dataset, 10)


def test_random_access(tmp_path):
    paths, records = write_shards(tmp_path, [2, 0, 3])
    dataset, at = dataops.TFRecordDataset(paths, index=True), tf.data.experimental.at
    assert [at(dataset, index) for index in range(5)] == records
    assert at(dataset.batch(3), 1).numpy().tolist() == records[3:]
    for index in (-1, 5):
        with pytest.raises(tf.errors.OutOfRangeError):
            at(dataset, index)
    compressed = dataops.TFRecordDataset(write(tmp_path / "z", records, "GZIP"), index=True)
    assert [at(compressed, index) for index in reversed(range(5))] == records[::-1]


def twins(folder):
    """Two files of one size, which differ only between the samples."""
    a = numbered(4000, size=1000)
    c = [*a[:200], bytes(492), bytes(492), *a[201:]]
    return (write(folder / "a", a), a), (write(folder / "c", c), c)


def test_files_with_one_fingerprint_do_not_share_an_index(tmp_path):
    both = twins(tmp_path)
    for _ in range(2):
        for path, records in both:
            assert dataops.count(path) == len(records)
            assert dataops_records.RecordSource(path)[3000] == records[3000]
    for path, records in both:
        assert elements(dataops.load(path, 5000, index="require")) == [records]


def test_a_rewrite_in_place_is_noticed_though_its_time_is_set_back(tmp_path):
    (a, _), (c, _) = twins(tmp_path)
    datasets = dataops.load(a, 5000), dataops.TFRecordDataset(a, index=True).batch(5000)
    before = os.stat(a)
    shutil.copyfile(c, a)
    os.utime(a, ns=(before.st_atime_ns, before.st_mtime_ns))
    for dataset in datasets:
        with pytest.raises(tf.errors.FailedPreconditionError, match="has changed"):
            list(dataset)
    assert dataops.count(a) == 4001


def test_an_indexed_file_is_not_scanned_again(tmp_path):
    (path, _), _ = twins(tmp_path)
    dataops.count(path)
    before = dataops.stats()["bytes_read"]
    dataops.count(path)
    assert dataops.stats()["bytes_read"] - before < 100_000
