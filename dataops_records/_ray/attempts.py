"""Keeps what Ray's write tasks have written hidden, until it is known which attempts count.

Ray may run a task twice, and the two attempts may get different rows. So each attempt has files of
its own, in a hidden folder that readers pass over. Only those of the attempts whose results Ray
has kept become shards.
"""

import os
import shutil
import uuid
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

import ray

from dataops_records import _native
from dataops_records._base.errors import already_exists, logger
from dataops_records._storage.buckets import client
from dataops_records._storage.buckets.addresses import is_remote
from dataops_records._storage.buckets.errors import BucketError
from dataops_records._storage.buckets.serving import serve_if_needed
from dataops_records._storage.paths import as_text, read_small
from dataops_records._write.compression import Compression
from dataops_records._write.output import Output, index_of
from dataops_records._write.staging import Staging

_INDEX = b".index"


class _AttemptOutput(Output):
    """Puts each index beside its file, since the name that it is kept under is not known yet."""

    def _keep_index(self, temporary: bytes, path: bytes) -> None:
        index = index_of(temporary).read_bytes()
        if is_remote(path):
            client.write(path + _INDEX, index)
        else:
            Path(os.fsdecode(path + _INDEX)).write_bytes(index)


def _copy_object(source: bytes, target: bytes) -> bool:
    """False if other bytes are there. The same bytes are from an earlier attempt at this."""
    serve_if_needed([source])
    data = client.read_whole(source)
    if client.exists(target):
        return client.read_whole(target) == data
    client.write(target, data, only_new=True)
    return True


def _copy_objects(targets: Mapping[bytes, bytes]) -> None:
    """A bucket cannot rename, so the cluster copies. It leaves all of the targets or none."""
    copy = ray.remote(_copy_object)
    copies = [copy.remote(source, target) for source, target in targets.items()]
    try:
        for target, is_ours in zip(targets.values(), ray.get(copies), strict=True):
            if not is_ours:
                raise already_exists(target)
    except BaseException:
        for target, done in zip(targets.values(), copies, strict=True):
            with suppress(ray.exceptions.RayError, BucketError):
                if ray.get(done):
                    client.delete(target)
        raise


class Attempts:
    """The hidden folder of one write to `folder`. It can be pickled."""

    def __init__(self, folder: bytes) -> None:
        self._folder = folder
        self._hidden = os.path.join(folder, b".dataops-ray-" + uuid.uuid4().hex.encode())

    def create(self) -> None:
        if not is_remote(self._hidden):
            os.makedirs(self._hidden, exist_ok=True)

    def new_output(self, compression: Compression) -> tuple[Output, bytes]:
        """Where one attempt writes, and the prefix of its files."""
        if not is_remote(self._hidden) and not os.path.isdir(self._hidden):
            raise FileNotFoundError(
                f"this node does not see what the driver sees in {as_text(self._folder)}; write to "
                "a bucket, or to storage that all nodes share"
            )
        return _AttemptOutput(self._hidden, compression, b""), uuid.uuid4().hex.encode()

    def publish(self, names: Mapping[bytes, bytes], index_folder: bytes) -> list[bytes]:
        """Gives attempts' files these names in the folder, all or none, and returns the paths."""
        paths = [os.path.join(self._folder, name) for name in names.values()]
        if is_remote(self._folder):
            _copy_objects(dict(zip(names, paths, strict=True)))
        else:
            with Staging(self._folder) as staging:
                staging.publish_new(names)
        for written, path in zip(names, paths, strict=True):
            try:
                _native.keep_index(path, read_small(written + _INDEX), index_folder)
            except OSError as error:  # The file is whole, and its first reader will index it.
                logger.warning("A file was written, but not its index: %s", error)
        return paths

    def remove(self) -> None:
        if not is_remote(self._hidden):
            shutil.rmtree(self._hidden, ignore_errors=True)
            return
        try:
            for name in client.list_folder(self._hidden + b"/"):
                client.delete(os.path.join(self._hidden, name))
        except BucketError as error:
            logger.warning("%s is left, and can be deleted: %s", as_text(self._hidden), error)
