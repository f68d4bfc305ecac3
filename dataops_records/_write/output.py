"""New files in one folder, which appear whole or not at all, and with their indexes."""

import os
import tempfile
from collections.abc import Sequence
from functools import partial
from pathlib import Path

from dataops_records import _native
from dataops_records._base.errors import logger
from dataops_records._storage.buckets.addresses import is_remote, is_web
from dataops_records._storage.buckets.serving import serve_if_needed
from dataops_records._storage.buckets.uploads import Uploads
from dataops_records._storage.paths import PathLike, absolute, local_form
from dataops_records._storage.trees import root_of
from dataops_records._write.compression import Compression
from dataops_records._write.staging import Staging, errors_naming


def destination(argument: str, path: PathLike) -> bytes:
    """`path` as bytes, if it is a path that can be written to."""
    name = local_form(os.fsencode(path))
    if not name or (root_of(name) and (is_web(name) or not is_remote(name))):
        raise ValueError(f"{argument} must be a local path, or begin with gs://, s3:// or az://")
    return name


class Output:
    """Writes one file after another. Whatever has not been published is removed on exit.

    A file for a bucket is written to the local folder for temporary files first.
    """

    def __init__(self, folder: bytes, compression: Compression, index_folder: bytes) -> None:
        serve_if_needed([folder])
        self.folder, self.compression = folder, compression
        self._index_folder = index_folder and absolute(index_folder)
        self._uploads = Uploads() if is_remote(folder) else None
        self.staging = Staging(tempfile.gettempdirb() if self._uploads else folder)
        self._writer: _native.Writer | None = None
        self._temporary = b""
        self._waiting: list[bytes] = []  # Complete, but neither published nor being uploaded.

    def __enter__(self) -> "Output":
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        try:
            if self._writer:
                self._writer.abandon()
            if self._uploads:
                self._uploads.undo()
        finally:
            self.staging.remove()

    def begin_file(self) -> _native.Writer:
        self._temporary, folder = self.staging.new_path(), os.fsdecode(self.staging.location)
        self._writer = _native.Writer(
            self._temporary,
            self.compression.core_name,
            folder,
            self.staging.can_rename and not self._uploads,
        )
        return self._writer

    def end_file(self, writer: _native.Writer, name: bytes | None) -> None:
        """Give a name for every file or for none. With it, an upload need not wait for the rest."""
        index = writer.finish()
        # On disk, since all indexes together grow with the data.
        with errors_naming(self.staging.location):
            index_of(self._temporary).write_bytes(index)
        self.add_file(self._temporary, name)

    def add_file(self, temporary: bytes, name: bytes | None) -> None:
        """The same for a complete file in `staging`, which may be of any format."""
        if self._uploads and name:
            self._upload(self._uploads, temporary, name)
        else:
            self._waiting.append(temporary)

    def publish(self, names: Sequence[bytes]) -> None:
        """Takes the name of every file, in order."""
        waiting = dict(zip(self._waiting, names if self._waiting else [], strict=True))
        if self._uploads:
            for temporary, name in waiting.items():
                self._upload(self._uploads, temporary, name)
            self._uploads.commit()
        else:
            for temporary, path in zip(waiting, self.staging.publish_new(waiting), strict=True):
                self._keep_index(temporary, path)

    def _upload(self, uploads: Uploads, temporary: bytes, name: bytes) -> None:
        path = os.path.join(self.folder, name)
        uploads.move(temporary, path, partial(self._keep_index, temporary, path))

    def _keep_index(self, temporary: bytes, path: bytes) -> None:
        try:
            if (index := index_of(temporary)).exists():
                _native.keep_index(path, index.read_bytes(), self._index_folder)
        except OSError as error:  # The file is whole, and its first reader will index it.
            logger.warning("A file was written, but not its index: %s", error)


def index_of(temporary: bytes) -> Path:
    return Path(os.fsdecode(temporary) + ".index")
