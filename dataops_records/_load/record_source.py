"""Random access to records, for PyTorch, Grain and plain Python."""

import bisect
import hashlib
import operator
import os
from collections.abc import Iterable, Iterator
from functools import cached_property
from typing import Any, SupportsIndex, overload

from dataops_records import _native
from dataops_records._base.errors import DataLossError, skips_damage
from dataops_records._index.hints import file_hints, hinted_folders
from dataops_records._index.indexer import Indexer
from dataops_records._select.manifests import resolved
from dataops_records._select.rows import Rows
from dataops_records._select.selection import Mix, Selection, describe, paths_of
from dataops_records._storage.buckets.serving import serve_if_needed
from dataops_records._storage.paths import Files, PathLike, absolute, index_folder

_ITERATION_BYTES = 2**20


class RecordSource:
    """The records of TFRecord files, as a read-only sequence of bytes.

    It can be pickled, shared by threads and used after a fork. Every read checks the CRCs.
    In a compressed file a read first inflates up to its record, so shuffled reads are slow there.

    Args:
        files: A path, glob or folder, a list of them, or a selection. Files with no index are
            indexed now.
        index_dir: Where indexes are kept. The default is the user's cache folder.
        on_corruption: With "raise", a damaged range takes one index, and reading it raises
            DataLossError. With "skip", the ranges that indexing found are left out.
    """

    _selection = _hints = b""  # For stored pickles.

    def __init__(
        self,
        files: Files | Selection,
        *,
        index_dir: PathLike | None = None,
        on_corruption: str = "raise",
    ) -> None:
        files = resolved(files)
        if isinstance(files, Mix | Rows):
            raise TypeError(
                "RecordSource takes records in one order, and so neither a mix nor rows"
            )
        skips = skips_damage(on_corruption)
        folder = index_folder(index_dir)
        # Absolute, because a worker may have another working directory.
        paths = [absolute(path) for path in paths_of(files)]
        self._folder = folder and absolute(folder)
        self._paths, self._hints = [bytes(path) for path in paths], file_hints(paths, self._folder)
        indexer = Indexer(self._folder)
        manifest = indexer.manifest(paths, announce=True)
        self._selection = describe(files, manifest, indexer)
        self._summaries = [tuple(row) for row in manifest.summaries]
        self._catalogs: dict[int, _native.Catalog] = {}
        damaged = self._selected.numbers_of(self._catalog().damaged_slots()) if skips else []
        # For each range left out, the index of the first record after it.
        self._gaps = [number - earlier for earlier, number in enumerate(damaged)]
        self._length = len(self._selected) - len(self._gaps)

    @cached_property
    def _selected(self) -> _native.SelectedSlots:
        return _native.SelectedSlots(self._paths, self._summaries, self._selection)

    def _catalog(self) -> _native.Catalog:
        # A fork may copy a catalog while another thread holds its lock.
        pid = os.getpid()
        if (catalog := self._catalogs.get(pid)) is None:
            serve_if_needed([*self._paths, self._folder, *hinted_folders(self._hints)])
            catalog = _native.Catalog(self._paths, self._summaries, self._folder, self._hints)
            self._catalogs = {pid: catalog}
        return catalog

    def _number(self, index: SupportsIndex) -> int:
        """Counted with the damaged ranges."""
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
        return self._catalog().read(self._selected.at([self._number(index) for index in indices]))

    def __iter__(self) -> Iterator[bytes]:
        slots, size = (sum(row[field] for row in self._summaries) for field in (3, 5))
        step = max(1, _ITERATION_BYTES * slots // max(1, size))
        for begin in range(0, self._length, step):
            indices = range(begin, min(begin + step, self._length))
            records: Iterable[bytes]
            try:
                records = self.__getitems__(indices)
            except DataLossError:  # The records before the damage come first.
                records = (self[index] for index in indices)
            yield from records

    def __getstate__(self) -> dict[str, Any]:
        state = {**self.__dict__, "_catalogs": {}}
        state.pop("_selected", None)
        return state

    def __repr__(self) -> str:
        # Grain compares this text when it restores a checkpoint, so it depends on the data alone.
        contents = repr(self._summaries).encode() + self._selection
        digest = hashlib.blake2b(contents, digest_size=8).hexdigest()
        return f"RecordSource({len(self._paths)} files, {self._length} records, {digest})"
