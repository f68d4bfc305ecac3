"""Seeks in compressed files give the records that reading gives, and read little."""

import shutil
import struct
import zlib
from pathlib import Path

import pytest
import tensorflow as tf
from command_line import dataops as command
from compressed import noisy, share_read, write_as
from pipelines import elements, restore, save
from records import crc32c, flat, flip, write

import dataops_records
import tensorflow_dataops as dataops
from dataops_records import RecordSource

RECORDS = noisy(16_000)  # 32 MB
LATE = 15_000
every_codec = pytest.mark.parametrize("codec", ["GZIP", "ZLIB", "frames", "SNAPPY", "Hadoop"])


@pytest.fixture(scope="module")
def file_of(tmp_path_factory):
    folder = tmp_path_factory.mktemp("data")

    def file_of(codec):
        path = folder / codec
        return str(path) if path.exists() else write_as(path, RECORDS, codec)

    return file_of


def indexed(path):
    assert dataops.count(path) == len(RECORDS)
    return path


def index_in(folder):
    (index,) = folder.glob("by-stamp/*")
    return index


def points_section(index):
    """Where it begins and ends, as docs/index-format.md says."""
    pages = -(-struct.unpack_from("<Q", index, 56)[0] // 256)
    return struct.unpack_from("<Q", index, len(index) - 12)[0], len(index) - 4 - 8 * pages


def version(folder):
    return index_in(folder).read_bytes()[8]


def make_version_1(folder):
    index = index_in(folder).read_bytes()
    begin, end = points_section(index)
    head = index[:8] + struct.pack("<QQ", 1, len(index) - (end - begin)) + index[24:80]
    index_in(folder).write_bytes(
        head + struct.pack("<I", crc32c(head)) + index[84:begin] + index[end:]
    )


def untuned(dataset):
    options = tf.data.Options()
    options.autotune.enabled = False
    return dataset.with_options(options)


@every_codec
def test_points_take_at_most_two_percent(file_of, cache_folder, codec):
    path = indexed(file_of(codec))
    begin, end = points_section(index_in(cache_folder).read_bytes())
    assert 500 < end - begin <= Path(path).stat().st_size * 0.02


@pytest.mark.parametrize(
    "settings, flush",
    [
        ({"level": 0}, zlib.Z_NO_FLUSH),
        ({"level": 1, "memLevel": 1}, zlib.Z_NO_FLUSH),  # Tiny blocks.
        ({"level": 1, "wbits": 9}, zlib.Z_PARTIAL_FLUSH),
        ({"level": 1, "strategy": zlib.Z_FIXED}, zlib.Z_SYNC_FLUSH),
        ({"level": 1, "strategy": zlib.Z_HUFFMAN_ONLY}, zlib.Z_FULL_FLUSH),
        ({"level": 4, "memLevel": 9, "wbits": 31}, zlib.Z_BLOCK),
    ],
)
def test_points_in_every_kind_of_block(tmp_path, settings, flush):
    records = [*RECORDS[:2000], bytes(5_000_000), *RECORDS[2000:4000]]
    plain, packer = Path(write(tmp_path / "a", records)).read_bytes(), zlib.compressobj(**settings)
    pieces = (plain[at : at + 70_001] for at in range(0, len(plain), 70_001))
    packed = b"".join(packer.compress(piece) + packer.flush(flush) for piece in pieces)
    (path := tmp_path / "a").write_bytes(packed + packer.flush())
    source = RecordSource(path)
    with share_read(path) as read:
        assert source[-1] == records[-1]
    assert read.share < 0.4
    assert [source[n] for n in range(4000, 0, -250)] == records[4000:0:-250]
    assert elements(dataops.TFRecordDataset(str(path), index=True)) == records


SEEKS = {
    "RecordSource": lambda path: RecordSource(path)[LATE:],
    "skip": lambda path: elements(dataops.TFRecordDataset(path, index=True).skip(LATE)),
    "start": lambda path: flat(elements(dataops.load(path, 100, start=LATE))),
}


@every_codec
@pytest.mark.parametrize("seek", SEEKS)
def test_a_seek_leaves_out_what_comes_before(file_of, codec, seek):
    path = indexed(file_of(codec))
    with share_read(path) as read:
        assert SEEKS[seek](path) == RECORDS[LATE:]
    assert read.share < 0.3


@every_codec
def test_a_file_that_is_divided_among_threads(file_of, codec):
    dataset = dataops.TFRecordDataset([file_of(codec)] * 2, index=True)
    assert flat(elements(dataset.batch(999))) == RECORDS * 2


def test_at(file_of):
    dataset = dataops.TFRecordDataset(path := file_of("GZIP"), index=True)
    with share_read(path) as read:
        assert [tf.data.experimental.at(dataset, n) for n in (LATE, 7)] == [
            RECORDS[LATE],
            RECORDS[7],
        ]
    assert read.share < 0.15


@pytest.mark.parametrize("codec", ["GZIP", "frames", "one frame"])
@pytest.mark.parametrize("index", [True, False])
@pytest.mark.parametrize("passed", [LATE, len(RECORDS)])
def test_a_checkpoint_resumes_from_a_point(file_of, codec, index, passed):
    path = indexed(file_of(codec))
    dataset = untuned(dataops.TFRecordDataset(path, index=index).batch(1000))
    iterator = iter(dataset)
    for _ in range(passed // 1000):
        next(iterator)
    state = save(iterator)
    del iterator
    with share_read(path) as read:
        state = save(restore(dataset, state))  # Before anything was read.
        assert flat(elements(restore(dataset, state))) == RECORDS[passed:]
    assert read.share < (1.1 if codec == "one frame" else 0.3)


def test_resuming_builds_no_index_unasked(file_of, cache_folder):
    dataset = untuned(dataops.TFRecordDataset(file_of("GZIP")).batch(LATE))
    next(iterator := iter(dataset))
    assert elements(restore(dataset, save(iterator))) == [RECORDS[LATE:]]
    assert not cache_folder.exists()


@pytest.mark.parametrize("codec", ["GZIP", "one frame"])
def test_reading_in_order_inflates_once(file_of, codec):
    source = RecordSource(path := file_of(codec))
    with share_read(path) as read:
        assert [source[n] for n in range(0, len(source), 3)] == RECORDS[::3]
    assert read.share < 1.1


def test_shards_read_their_parts(file_of):
    path = indexed(file_of("GZIP"))
    with share_read(path) as read:
        shards = [elements(dataops.load(path, 2000, shard=(i, 8))) for i in range(8)]
    assert flat(flat(shards)) == RECORDS
    assert read.share < 2


@pytest.mark.parametrize("seek", SEEKS)
def test_version_1_gains_points_when_they_are_needed(file_of, cache_folder, seek):
    path = indexed(file_of("GZIP"))
    make_version_1(cache_folder)
    assert RecordSource(indexed(path))[5] == RECORDS[5]
    assert version(cache_folder) == 1
    assert SEEKS[seek](path) == RECORDS[LATE:]
    assert version(cache_folder) == 2


def test_version_1_stays_if_building_is_forbidden_until_the_command_runs(file_of, cache_folder):
    path = indexed(file_of("GZIP"))
    order = elements(dataops.load(path, 500, shuffle="window", window_bytes=2**22, seed=4))
    make_version_1(cache_folder)
    assert flat(elements(dataops.load(path, 100, start=LATE, index="require"))) == RECORDS[LATE:]
    arguments = {"shuffle": "window", "window_bytes": 2**22, "seed": 4, "index": "require"}
    assert elements(dataops.load(path, 500, **arguments)) == order
    assert version(cache_folder) == 1
    assert command("index", path).code == 0
    assert version(cache_folder) == 2


def test_plain_files_keep_version_1(tmp_path, cache_folder):
    dataops.count(write(tmp_path / "a", RECORDS[:9]))
    assert version(cache_folder) == 1


@pytest.mark.parametrize("use", [*SEEKS, "build_index"])
@pytest.mark.parametrize("part", ["windows", "entries"])
def test_a_damaged_point_is_rebuilt(file_of, cache_folder, use, part):
    path = indexed(file_of("GZIP"))
    intact = index_in(cache_folder).read_bytes()
    begin, end = points_section(intact)
    for offset in range(begin, end - 2000, 3000) if part == "windows" else [end - 50]:
        flip(index_in(cache_folder), offset)
    if use == "build_index":
        dataops_records.build_index(path)
    else:
        assert SEEKS[use](path) == RECORDS[LATE:]
    assert index_in(cache_folder).read_bytes() == intact


def test_a_graph_that_requires_indexes_reads_compressed_files_without(file_of, cache_folder):
    dataset = dataops.load(indexed(file_of("GZIP")), 100, start=LATE, index="require")
    shutil.rmtree(cache_folder)
    assert flat(elements(dataset)) == RECORDS[LATE:]
    assert not cache_folder.exists()


@pytest.mark.parametrize("old", [False, True])
def test_records_behind_a_broken_member_are_found(tmp_path, cache_folder, old):
    first, second = (
        Path(write_as(tmp_path / "a", part, "GZIP")).read_bytes()
        for part in (RECORDS[:300], RECORDS[300:600])
    )
    (tmp_path / "a").write_bytes(first[:100_000] + second)
    read = elements(dataops.TFRecordDataset(str(tmp_path / "a"), on_corruption="skip"))
    assert read[-300:] == RECORDS[300:600]
    dataops.count(tmp_path / "a", on_corruption="skip")
    if old:
        make_version_1(cache_folder)
    assert RecordSource(tmp_path / "a", on_corruption="skip")[::-1] == read[::-1]
    with pytest.raises(dataops_records.DataLossError, match="of the uncompressed data"):
        list(RecordSource(tmp_path / "a"))


def test_later_damage_costs_the_records_up_to_the_next_point(file_of, tmp_path):
    path = indexed(shutil.copy(file_of("GZIP"), tmp_path / "a"))
    with open(path, "r+b") as file:
        file.seek(1_000_000)  # Between two samples.
        file.write(bytes(5000))
    arguments = {"index": "require", "on_corruption": "skip", "max_corruptions": 2000}
    read = flat(elements(dataops.load(path, 100, **arguments)))
    assert read == sorted(set(read) & set(RECORDS))
    assert len(RECORDS) - 1500 < len(read) < len(RECORDS)
    with pytest.raises(tf.errors.DataLossError):
        elements(dataops.load(path, 100, index="require"))
