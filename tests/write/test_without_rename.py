"""Writing to a mount that behaves as mountpoint-s3 does: no link, no rename, perhaps no delete."""

import errno
import os
import shutil
import tempfile
from pathlib import Path

import pytest
from command_line import dataops as command

from dataops_records import RecordSource, RecordWriter, write

RECORDS = [b"a", b"b", b"c"]


class Mount:
    """Refuses those calls for any path below `mount`."""

    def __init__(self, monkeypatch):
        self._monkeypatch = monkeypatch
        self.refuse(errno.ENOSYS, "rename", "replace")
        self.refuse(errno.EPERM, "link", "symlink", "chmod")

    def refuse(self, number, *names):
        for name in names:
            self._monkeypatch.setattr(os, name, self._refusing(number, getattr(os, name)))

    @staticmethod
    def _refusing(number, call):
        def refusing(path, *rest, **options):
            if (folder := options.get("dir_fd")) is not None:
                full = os.path.join(os.readlink(f"/proc/self/fd/{folder}"), os.fsdecode(path))
            else:
                full = os.fsdecode(path)
            if Path(full).resolve().is_relative_to(Path("mount").resolve()):
                raise OSError(number, os.strerror(number), path)
            return call(path, *rest, **options)

        return refusing


@pytest.fixture(params=["may delete", "may not delete"])
def mount(request, scratch_folder, monkeypatch):
    os.mkdir("tmp")
    monkeypatch.setattr(tempfile, "tempdir", os.path.abspath("tmp"))
    mount = Mount(monkeypatch)
    mount.may_delete = request.param == "may delete"
    if not mount.may_delete:
        mount.refuse(errno.EPERM, "unlink", "remove")
    yield mount
    assert os.listdir("tmp") == []


def left():
    return sorted(str(path) for path in Path("mount").rglob("*"))


@pytest.mark.parametrize("shards", [None, 4])
def test_only_the_shards_reach_the_mount(mount, shards):
    paths = write("mount", iter(RECORDS), shards=shards, compression="ZSTD")
    assert left() == paths
    assert list(RecordSource(paths)) == RECORDS
    with pytest.raises(FileExistsError):
        write("mount", RECORDS)


def test_the_other_writers(mount):
    with RecordWriter("mount/a") as writer:
        writer.write_many(RECORDS)
    assert command("convert", "mount/a", "--out", "mount/b", "--shuffle").code == 0
    assert left() == ["mount/a", "mount/b", "mount/b/part-00000-of-00001.tfrecord"]
    assert sorted(RecordSource("mount/b")) == RECORDS


def test_a_file_that_appears_meanwhile_is_left_alone(mount):
    with pytest.raises(FileExistsError), RecordWriter("mount/a"):
        Path("mount/a").write_text("theirs")
    assert Path("mount/a").read_text() == "theirs"


def test_an_error_of_the_source_leaves_nothing(mount):
    with pytest.raises(TypeError):
        write("mount", [b"a", None], shards=2)
    assert left() == []


def test_a_failed_upload_is_taken_back_or_reported(mount, monkeypatch, caplog):
    def fail_in_second(source, target, size, copy=shutil.copyfileobj):
        if b"00001-of" in target.name:
            raise OSError(errno.EIO, "upload failed")
        copy(source, target, size)

    monkeypatch.setattr(shutil, "copyfileobj", fail_in_second)
    with pytest.raises(OSError, match="upload failed: 'mount/part-00001"):
        write("mount", RECORDS, shards=3)
    assert len(left()) == (0 if mount.may_delete else 2)
    assert all(f"{path} is left from a failed write" in caplog.text for path in left())
