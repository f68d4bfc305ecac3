"""Divides a stream of records into shards, in order, and names them."""

import os
import re
import sys
from collections.abc import Collection, Iterable, Iterator, Sequence

from dataops_records import _native
from dataops_records._base.errors import DataLossError
from dataops_records._storage.buckets.addresses import is_remote
from dataops_records._storage.buckets.tree import BucketTree
from dataops_records._storage.paths import as_text
from dataops_records._storage.trees import LocalTree
from dataops_records._write.compression import Compression
from dataops_records._write.output import Output
from dataops_records._write.sources import Batch
from dataops_records._write.staging import Staging

MAX_SHARDS = 99_999
SHARD_BYTES = 256 * 2**20  # Before compression, where no number of shards is given.


def check_prefix(argument: str, prefix: bytes) -> None:
    if not prefix or b"/" in prefix or b"\0" in prefix or prefix.startswith(b"."):
        raise ValueError(f'{argument} must be a file name that has no "/" and is not hidden')


def check_free(folder: bytes, prefix: bytes, own: Collection[bytes] = ()) -> None:
    """Refuses shards of any count or compression, since a glob would mix them with ours."""
    if not is_remote(folder) and not os.path.isdir(folder):
        return
    suffixes = b"|".join(re.escape(compression.suffix) for compression in Compression)
    shard = re.compile(re.escape(prefix) + rb"-\d+-of-\d+\.tfrecord(%s)" % suffixes)
    names = (BucketTree() if is_remote(folder) else LocalTree()).entries(folder, prefix)
    if taken := set(filter(shard.fullmatch, names)).difference(own):
        raise FileExistsError(
            f"{as_text(os.path.join(folder, min(taken)))} exists, and writing neither overwrites "
            "shards nor mixes with them; choose another folder or prefix"
        )


def even_counts(records: int, shards: int) -> list[int]:
    each, extra = divmod(records, shards)
    return [each + (number < extra) for number in range(shards)]


class _Splitter:
    """Hands out a stream of batches so many records or bytes at a time."""

    def __init__(self, batches: Iterable[Batch]) -> None:
        self._batches = iter(batches)
        self._batch: Batch = []
        self._next = self.records = 0

    def has_more(self) -> bool:
        while self._next == len(self._batch):
            if (batch := next(self._batches, None)) is None:
                return False
            self._batch, self._next = batch, 0
        return True

    def write_to(
        self, writer: _native.Writer, records: int = sys.maxsize, size: int = sys.maxsize
    ) -> None:
        while records > 0 and writer.size < size and self.has_more():
            end = min(len(self._batch), self._next + records)
            done = writer.write_some(self._batch, self._next, end, size) - self._next
            self._next += done
            self.records += done
            records -= done


def shard_names(prefix: bytes, count: int, compression: Compression) -> list[bytes]:
    digits = max(5, len(str(count)))
    return [
        b"%s-%0*d-of-%0*d.tfrecord%s" % (prefix, digits, number, digits, count, compression.suffix)
        for number in range(count)
    ]


def write_shards(
    output: Output,
    prefix: bytes,
    batches: Iterator[Batch],
    counts: Sequence[int] | None,
    shard_bytes: int | None = None,
) -> dict[bytes, int]:
    """Writes and publishes shards of these `counts` of records, or else of `shard_bytes` each.

    Returns:
        The path of each, and how many records it has.
    """
    splitter = _Splitter(batches)
    if counts is None:
        counts = []
        while splitter.has_more() or not counts:
            before = splitter.records
            splitter.write_to(writer := output.begin_file(), size=shard_bytes or SHARD_BYTES)
            output.end_file(writer, None)
            counts.append(splitter.records - before)
        names = shard_names(prefix, len(counts), output.compression)
    else:
        names = shard_names(prefix, len(counts), output.compression)
        for name, count in zip(names, counts, strict=True):
            splitter.write_to(writer := output.begin_file(), records=count)
            output.end_file(writer, name)
        # If records are left over, the stream may be about to raise an error that says why.
        has_more = splitter.has_more()
        for _ in batches:
            pass
        if has_more or splitter.records != sum(counts):
            raise DataLossError("the number of records changed while they were being written")
    check_free(output.folder, prefix, names)  # Hours may have passed.
    output.publish(names)
    paths = (os.path.join(output.folder, name) for name in names)
    return dict(zip(paths, counts, strict=True))


def counted(batches: Iterable[Batch], staging: Staging) -> tuple[int, Iterator[Batch]]:
    """The number of records and the same records, which go through temporary files."""
    splitter, paths = _Splitter(batches), []
    while splitter.has_more():
        paths.append(staging.new_path())
        writer = _native.Writer(paths[-1], "", os.fsdecode(staging.location), False)
        try:
            splitter.write_to(writer, size=SHARD_BYTES)
            writer.finish()
        finally:
            writer.abandon()

    def read_back() -> Iterator[Batch]:
        for path in paths:
            for chunk in _native.Scan(path, 1):
                if chunk.damage:
                    raise DataLossError(f"{as_text(path)}: {chunk.damage.cause}")
                yield chunk.payloads()
            os.unlink(path)

    return splitter.records, read_back()
