"""Dicts that are one record each: `rows=True`, and the warning that it may have been forgotten."""

import sys
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

import numpy as np

from dataops_records._base.errors import logger
from dataops_records._write.columns import Columns
from dataops_records._write.values import entry_bytes, from_tensor

_CHUNK_BYTES = 8 * 2**20
_BYTES_PER_VALUE = 32
_SCALARS = frozenset({bool, int, float, str, bytes, type(None)})
_CHUNKS_BEFORE_WARNING, _LARGE_CHUNK_ROWS = 10, 1000


def rows_in_chunks(items: Iterable[Any]) -> Iterator[Any]:
    """Joins consecutive dicts into `Columns`. Other items pass unchanged."""
    rows: list[Mapping[Any, Any]] = []
    size = 0
    for item in items:
        if is_row := isinstance(item, Mapping):
            copies = {name: _copy(entry) for name, entry in item.items()}
            rows.append({name: entry for name, (entry, _) in copies.items()})
            size += sys.getsizeof(rows[-1]) + sum(own for _, own in copies.values())
        if rows and (size >= _CHUNK_BYTES or not is_row):
            yield Columns.of_rows(rows)
            rows, size = [], 0
        if not is_row:
            yield item
    yield Columns.of_rows(rows)


def _copy(entry: Any) -> tuple[Any, int]:
    """A generator may reuse its lists and arrays. Also gives about how many bytes they take."""
    if type(entry) in (list, tuple):
        if (types := set(map(type, entry))) <= _SCALARS - {str, bytes}:
            return list(entry), _BYTES_PER_VALUE * (len(entry) + 2)
        if types <= {str, bytes}:
            return list(entry), _BYTES_PER_VALUE * 2 * len(entry) + sum(map(len, entry))
        copies = list(map(_copy, entry))
        return [each for each, _ in copies], sum(size for _, size in copies)
    if type(entry) not in _SCALARS:
        entry = from_tensor(entry)
    if isinstance(entry, bytes | str | bytearray | memoryview):
        entry = entry if isinstance(entry, str) else bytes(entry)
        return entry, _BYTES_PER_VALUE + len(entry)
    size = 4 * _BYTES_PER_VALUE + entry_bytes(entry)
    if isinstance(entry, np.ndarray) and entry.dtype == object:
        size += sum(map(sys.getsizeof, entry.flat))
    return entry.copy() if hasattr(entry, "copy") else entry, size


class RowsDetector:
    """Warns once if the first chunks of a `write` are all small, with one flat list a feature.

    Batches of scalar features have that form too. They are arrays, and all but the last are equally
    long, so arrays count only if their lengths vary.
    """

    def __init__(self) -> None:
        self._is_watching, self._chunks, self._has_arrays = True, 0, False
        self._lengths: set[int] = set()

    def add(self, table: Any, rows: int) -> None:
        self._is_watching = (
            self._is_watching
            and isinstance(table, Mapping)
            and rows < _LARGE_CHUNK_ROWS
            and all(map(_is_flat, table.values()))
        )
        if not self._is_watching:
            return
        self._chunks += 1
        self._lengths.add(rows)
        self._has_arrays |= not all(isinstance(each, list | tuple) for each in table.values())
        if self._chunks >= _CHUNKS_BEFORE_WARNING:
            self._is_watching = False
            if not self._has_arrays or len(self._lengths) > 2:
                logger.warning(
                    "write takes each dict for columns, so the last one gave %d records. If each "
                    "dict is one record, pass rows=True. If not, rows=False ends this warning.",
                    rows,
                )


def _is_flat(values: Any) -> bool:
    if type(values) in (list, tuple):
        return all(type(each) in _SCALARS or isinstance(each, np.generic) for each in values)
    is_array = hasattr(values, "__array__") and not hasattr(values, "iloc")
    return is_array and len(getattr(values, "shape", ())) == 1
