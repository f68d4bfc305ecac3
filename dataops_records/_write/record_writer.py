"""Writes one file, a record at a time."""

import os
import threading
import weakref
from collections.abc import Iterable

from dataops_records._base.errors import already_exists, logger
from dataops_records._storage.buckets import client
from dataops_records._storage.buckets.addresses import is_remote
from dataops_records._storage.buckets.tree import interruptibly
from dataops_records._storage.paths import PathLike, as_text
from dataops_records._write.compression import Compression
from dataops_records._write.output import Output, destination
from dataops_records._write.sources import as_record, check_items


class RecordWriter:
    """Takes the place of `tf.io.TFRecordWriter`. Several threads may share one.

    The file appears, with its index, when the writer is closed. If a `with` block ends in an
    exception, or the writer is never closed, there is no file.

    Args:
        path: A local path or one in a bucket.
        compression: None, "GZIP", "ZLIB" or "ZSTD". Stock TensorFlow cannot read the last.

    Raises:
        FileExistsError: If `path` exists.
    """

    __module__ = "dataops_records"

    def __init__(self, path: PathLike, compression: str | None = None) -> None:
        target, codec = destination("path", path), Compression.of(compression)
        folder, self._name = os.path.split(target)
        if not self._name or is_remote(target) != is_remote(folder) or b"\0" in target:
            raise ValueError(f"path must name a file, got {as_text(target)!r}")
        if (
            interruptibly(lambda: client.exists(target))
            if is_remote(target)
            else os.path.lexists(target)
        ):
            raise already_exists(target)
        self._lock = threading.RLock()  # A signal's handler may close the writer.
        self._process = os.getpid()
        self._output = Output(folder or b".", codec, b"")
        try:
            self._writer = self._output.begin_file()
        except BaseException:
            self._output.close()
            raise
        self._unclosed = weakref.finalize(self, _discard, self._output, target, self._process)

    def __enter__(self) -> "RecordWriter":
        return self

    def __exit__(self, kind: object, *_: object) -> None:
        self._end(publish=kind is None)

    def write(self, record: bytes) -> None:
        """Adds one serialized record."""
        with self._lock:
            self._writer.write(record if type(record) is bytes else as_record(record))

    def write_many(self, records: Iterable[bytes]) -> None:
        """Adds serialized records, with none of another thread's between them."""
        check_items("records", records, "an iterable of records")
        with self._lock:
            for record in records:
                self._writer.write(record if type(record) is bytes else as_record(record))

    def flush(self) -> None:
        """Does nothing, since nobody can read the file until it is closed."""

    def close(self) -> None:
        """Completes the file and gives it its name. Further calls do nothing."""
        self._end(publish=True)

    def _end(self, *, publish: bool) -> None:
        with self._lock:
            if os.getpid() != self._process:
                raise OSError("a RecordWriter must be closed by the process that made it")
            if self._unclosed.detach():
                with self._output:
                    if publish:
                        self._output.end_file(self._writer, self._name)
                        self._output.publish([self._name])


def _discard(output: Output, path: bytes, process: int) -> None:
    if os.getpid() == process:
        output.close()
        logger.warning(
            "%s was not written, because its RecordWriter was never closed", as_text(path)
        )
