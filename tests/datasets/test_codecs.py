"""zstd and Snappy: every reader takes them, and damage in them is reported as in GZIP."""

import struct
from pathlib import Path

import pytest
import tensorflow as tf
import zstandard
from command_line import dataops as command
from compressed import noisy, skippable_frame, snappy_blocks, stock_snappy, write_as, zstd_frames
from pipelines import elements, outcomes
from records import flat, flip, numbered, write

import dataops_records
import tensorflow_dataops as dataops

pytestmark = pytest.mark.usefixtures("scratch_folder")
NAMES = {"one frame": "ZSTD", "frames": "ZSTD", "SNAPPY": "SNAPPY", "Hadoop": "SNAPPY"}
every_codec = pytest.mark.parametrize("codec", NAMES)
RECORDS = noisy(1500)
LOST = tf.errors.DataLossError


def framed(records):
    return Path(write("plain", records)).read_bytes()


@every_codec
def test_every_reader(codec):
    records = [*RECORDS, b"", bytes(range(256)) * 5000, b"last"]
    path = write_as("a", records, codec)
    for declared in (None, NAMES[codec].lower()):
        assert elements(dataops.TFRecordDataset(path, declared)) == records
    assert dataops.count(path) == len(records)
    assert flat(elements(dataops.load(path, 100))) == records
    assert sorted(flat(elements(dataops.load(path, 100, shuffle="window")))) == sorted(records)
    assert dataops_records.RecordSource(path)[::-7] == records[::-7]
    drawn = dataops.raw_ops.RecordInput(
        file_pattern=path, batch_size=len(records), compression_type=NAMES[codec]
    )
    assert sorted(drawn.numpy()) == sorted(records)
    for name in ("count", "verify"):
        (file,) = command(name, path, "--json").json["files"]
        assert (file["compression"], file["records"]) == (NAMES[codec].lower(), len(records))
    (shard,) = command("convert", path, "--out", "out", "--json").json["shards"]
    assert elements(tf.data.TFRecordDataset(shard["path"])) == records
    with pytest.raises(LOST, match=f"has {NAMES[codec]} compression"):
        elements(dataops.TFRecordDataset(path, "GZIP"))


def test_snappy_gives_what_stock_gives():
    path = write_as("a", RECORDS, "SNAPPY")
    ours, stock = (api.TFRecordDataset(path, "SNAPPY") for api in (dataops, tf.data))
    assert elements(ours) == elements(stock)


def test_a_hadoop_group_may_hold_several_blocks():
    blocks, sizes = zip(*snappy_blocks(stock_snappy("a", RECORDS)), strict=True)
    Path("a").write_bytes(struct.pack(">I", sum(sizes)) + b"".join(blocks))
    assert elements(dataops.TFRecordDataset("a")) == RECORDS


@pytest.mark.parametrize("content", [bytes(4), zstandard.compress(b""), skippable_frame(b"x" * 9)])
def test_files_without_records(content):
    Path("a").write_bytes(content)
    assert elements(dataops.TFRecordDataset("a")) == []
    assert dataops.count("a") == 0


@every_codec
def test_a_cut_is_an_error_after_the_records_before_it(codec):
    path = Path(write_as("a", RECORDS, codec))
    path.write_bytes(path.read_bytes()[: path.stat().st_size // 2])
    *read, last = outcomes(dataops.TFRecordDataset("a"), limit=2000)
    assert (read, last) == (RECORDS[: len(read)], LOST)
    assert len(read) > len(RECORDS) // 3
    with pytest.raises(LOST, match=f"{NAMES[codec]} stream is truncated"):
        dataops.count("a")


@pytest.mark.parametrize("codec", ["frames", "SNAPPY", "Hadoop"])
def test_reading_goes_on_behind_a_ruined_member(codec):
    data = bytearray(Path(write_as("a", RECORDS, codec)).read_bytes())
    data[len(data) // 3 : len(data) // 3 + 5000] = b"\xee" * 4000
    Path("a").write_bytes(data)
    read = elements(dataops.TFRecordDataset("a", on_corruption="skip"))
    assert read == sorted(set(read) & set(RECORDS))
    assert read[-500:] == RECORDS[-500:]
    assert len(RECORDS) * 0.7 < len(read) < len(RECORDS)
    assert flat(elements(dataops.load("a", 64, on_corruption="skip"))) == read
    assert list(dataops_records.RecordSource("a", on_corruption="skip")) == read
    assert command("verify", "a").code == 1


def test_the_checksum_of_a_zstd_frame_counts():
    Path("a").write_bytes(*zstd_frames(framed(numbered(3)), 999))
    flip("a", Path("a").stat().st_size - 1)
    assert outcomes(dataops.TFRecordDataset("a")) == [*numbered(3), LOST]


def test_a_huge_zstd_window_is_refused():
    settings = zstandard.ZstdCompressionParameters(window_log=30, write_content_size=False)
    packer = zstandard.ZstdCompressor(compression_params=settings).compressobj()
    Path("a").write_bytes(packer.compress(framed(numbered(3))) + packer.flush())
    with pytest.raises(LOST, match="128 MiB"):
        dataops.count("a")


def test_a_huge_snappy_block_is_refused_from_its_sizes():
    claim = struct.pack(">I", 2**29) + b"\x80\x80\x80\x80\x04" + bytes(99)
    Path("a").write_bytes(stock_snappy("a", numbered(3)) + claim)
    dataset = dataops.TFRecordDataset("a", max_record_bytes=1000)
    assert outcomes(dataset) == [*numbered(3), LOST]
    with pytest.raises(LOST, match="max_record_bytes"):
        elements(dataset)


def test_what_is_packed_must_be_records():
    Path("a").write_bytes(zstandard.compress(b'{"a": 1}\n' * 9))
    with pytest.raises(LOST, match="JSON"):
        dataops.count("a", on_corruption="skip")
