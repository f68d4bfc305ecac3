"""Random access to records, for PyTorch, Grain and plain Python."""

import bisect
import hashlib
import operator
import os
from collections.abc import Iterable, Iterator
from typing import Any, SupportsIndex, overload

from dataops_records import _native
from dataops_records._base.errors import DataLossError, skips_damage
from dataops_records._index.indexer import Indexer
from dataops_records._storage.buckets.serving import serve_if_needed
from dataops_records._storage.paths import Files, PathLike, absolute, expand, index_folder

_ITERATION_BYTES = 2**20


class RecordSource:
    """The records of TFRecord files, as a read-only sequence of bytes.

    It can be pickled, shared by threads and used after a fork. Every read checks the CRCs.
    In a compressed file a read first inflates up to its record, so shuffled reads are slow there.

    Args:
        files: A path, glob or folder, or a list of them. Files with no index are indexed now.
        index_dir: Where indexes are kept. The default is the user's cache folder.
        on_corruption: With "raise", a damaged range takes one index, and reading it raises
            DataLossError. With "skip", the ranges that indexing found are left out.
    """

    def __init__(
        self, files: Files, *, index_dir: PathLike | None = None, on_corruption: str = "raise"
    ) -> None:
        skips = skips_damage(on_corruption)
        folder = index_folder(index_dir)
        # Absolute, because a worker may have another working directory.
        self._paths = [absolute(path) for path in expand(files)]
        self._folder = folder and absolute(folder)
        manifest = Indexer(self._folder).manifest(self._paths, announce=True)
        self._summaries = [tuple(row) for row in manifest.summaries]
        self._catalogs: dict[int, _native.Catalog] = {}
        damaged = self._catalog().damaged_slots()
        # For each range left out, the index of the first record after it.
        self._gaps = [slot - earlier for earlier, slot in enumerate(damaged)] if skips else []
        self._length = sum(row[3] for row in self._summaries) - len(self._gaps)

    def _catalog(self) -> _native.Catalog:
        # A fork may copy a catalog while another thread holds its lock.
        pid = os.getpid()
        if (catalog := self._catalogs.get(pid)) is None:
            serve_if_needed([*self._paths, self._folder])
            catalog = _native.Catalog(self._paths, self._summaries, self._folder)
            self._catalogs = {pid: catalog}
        return catalog

    def _slot(self, index: SupportsIndex) -> int:
        number = operator.index(index)
        if not -self._length <= number < self._length:
            raise IndexError(f"record {number} is out of range: there are {self._length}")
        number %= self._length
        return number + bisect.bisect_right(self._gaps, number)

    def __len__(self) -> int:
        return self._length

    @overload
    def __getitem__(self, index: SupportsIndex) -> bytes: ...
    @overload
    def __getitem__(self, index: slice) -> list[bytes]: ...
    def __getitem__(self, index: SupportsIndex | slice) -> bytes | list[bytes]:
        if isinstance(index, slice):
            read = self._read if self._has_own_getitem_only() else self.__getitems__
            return read(range(self._length)[index])
        return self._read([index])[0]

    def __getitems__(self, indices: Iterable[SupportsIndex]) -> list[bytes]:
        """Reads many records in one call, which is faster. A subclass's `__getitem__` counts."""
        if self._has_own_getitem_only():
            return [self[index] for index in indices]
        return self._read(indices)

    def _has_own_getitem_only(self) -> bool:
        kind = type(self)
        return (
            kind.__getitem__ is not RecordSource.__getitem__
            and kind.__getitems__ is RecordSource.__getitems__
        )

    def _read(self, indices: Iterable[SupportsIndex]) -> list[bytes]:
        return self._catalog().read([self._slot(index) for index in indices])

    def __iter__(self) -> Iterator[bytes]:
        size = sum(row[5] for row in self._summaries)
        step = max(1, _ITERATION_BYTES * self._length // max(1, size))
        for begin in range(0, self._length, step):
            indices = range(begin, min(begin + step, self._length))
            records: Iterable[bytes]
            try:
                records = self.__getitems__(indices)
            except DataLossError:  # The records before the damage come first.
                records = (self[index] for index in indices)
            yield from records

    def __getstate__(self) -> dict[str, Any]:
        return {**self.__dict__, "_catalogs": {}}

    def __repr__(self) -> str:
        # Grain compares this text when it restores a checkpoint, so it depends on the data alone.
        digest = hashlib.blake2b(repr(self._summaries).encode(), digest_size=8).hexdigest()
        return f"RecordSource({len(self._paths)} files, {self._length} records, {digest})"
