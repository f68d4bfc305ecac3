"""Files of other formats are named and never skipped, and odd TFRecord files are read."""

import bz2
import gzip
import io
import lzma
import struct
import tarfile
import zlib
from pathlib import Path

import pytest
import tensorflow as tf
from pipelines import elements, outcomes
from records import numbered, start_python, write

import dataops_records
import tensorflow_dataops as dataops

pytestmark = pytest.mark.usefixtures("scratch_folder")


def framed():
    return Path(write("framed", numbered(3))).read_bytes()


def tar():
    with tarfile.open(fileobj=(packed := io.BytesIO()), mode="w") as archive:
        archive.addfile(tarfile.TarInfo("empty"))
    return packed.getvalue()


OTHER_FORMATS = [
    ("Git LFS", lambda: b"version https://git-lfs.github.com/spec/v1\noid sha256:4d7a\nsize 9\n"),
    ("text", lambda: b"a,b\n1,2\n"),
    ("text", lambda: b"x^2 + y^2 begins as a ZLIB stream does\n"),
    ("text", lambda: "größe;2\n".encode("utf-16")),
    ("text", lambda: b"<html>" + b"Access denied " * 200_000),
    ("JSON", lambda: b' {"a": 1}\n' * 9),
    ("JSON", lambda: gzip.compress(b'{"a": 1}\n' * 9)),
    ("JSON", lambda: gzip.compress(b"{ }")),
    ("Parquet", lambda: b"PAR1" + bytes(50) + b"PAR1"),
    ("tar", tar),
    ("tar", lambda: gzip.compress(tar())),
    ("GZIP", lambda: gzip.compress(gzip.compress(framed()))),
    ("bzip2", lambda: bz2.compress(framed())),
    ("xz", lambda: lzma.compress(framed())),
    ("LZ4", lambda: b"\x04\x22\x4d\x18\x60\x40\x82\x33\0\0\x80" + framed() + bytes(4)),
    ("Snappy", lambda: b"\xff\x06\0\0sNaPpY" + framed()),
    ("LZ4", lambda: struct.pack(">IIBB", 51, 53, 0xF0, 36) + b"\1" * 51),
]


@pytest.mark.parametrize("name, make", OTHER_FORMATS, ids=[name for name, _ in OTHER_FORMATS])
def test_another_format_always_raises(name, make):
    Path("a").write_bytes(make())
    for use in (
        lambda: list(dataops.TFRecordDataset("a", on_corruption="skip")),
        lambda: list(dataops.load("a", 1, on_corruption="skip")),
        lambda: dataops.count("a", on_corruption="skip"),
        lambda: dataops_records.RecordSource("a", on_corruption="skip"),
    ):
        with pytest.raises((tf.errors.DataLossError, dataops_records.DataLossError), match=name):
            use()


def test_a_ruined_file_of_no_format_is_damage():
    Path("a").write_bytes(bytes(5000))
    assert dataops.count("a", on_corruption="skip") == 0


@pytest.mark.parametrize("flush", [zlib.Z_PARTIAL_FLUSH, zlib.Z_SYNC_FLUSH, zlib.Z_FULL_FLUSH])
@pytest.mark.parametrize("level", [0, 1, 6])
@pytest.mark.parametrize("count", [0, 3])
def test_a_zlib_file_that_was_flushed_before_any_record(flush, level, count):
    packer = zlib.compressobj(level)
    Path("a").write_bytes(packer.flush(flush) + packer.compress(framed() * count) + packer.flush())
    assert elements(dataops.TFRecordDataset("a")) == numbered(3) * count


@pytest.mark.parametrize("zeros", [1, 2, 512, 2**20])
def test_zeros_may_pad_a_gzip_file_but_not_stand_between_members(zeros):
    member = gzip.compress(framed())
    Path("a").write_bytes(member + bytes(zeros))
    assert elements(dataops.TFRecordDataset("a")) == numbered(3)
    Path("a").write_bytes(member + bytes(zeros) + member)
    lost = tf.errors.DataLossError
    assert outcomes(dataops.TFRecordDataset("a")) == [*numbered(3), lost, *numbered(3)]


HOLD_A_LEASE = """
import fcntl, os, signal, time
signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGIO])
try:
    fcntl.fcntl(os.open("a", os.O_RDWR), fcntl.F_SETLEASE, fcntl.F_WRLCK)
except OSError:
    raise SystemExit
print("held", flush=True)
signal.sigwait([signal.SIGIO])
time.sleep(0.2)
"""


def test_a_lease_is_waited_for():
    write("a", numbered(3))
    with start_python("-c", HOLD_A_LEASE) as holder:
        try:
            if not holder.stdout.readline():
                pytest.skip("this file system has no leases")
            assert elements(dataops.TFRecordDataset("a")) == numbered(3)
        finally:
            holder.kill()
