"""Some of a file's records, which the commands read through its index. `selecting` makes them."""

from collections.abc import Iterator
from typing import NamedTuple

from dataops_records import _native
from dataops_records._base.errors import DataLossError
from dataops_records._index.indexer import Summary

_FIRST_READ, _BYTES_AT_ONCE = 16, 8 * 2**20


class Picked(NamedTuple):
    """What one read gave, as far as possible in the terms of a `_native.Chunk`."""

    numbers: list[int]  # Of the intact records, in their file.
    contents: list[bytes]
    damaged: list[int]

    @property
    def records(self) -> int:
        return len(self.contents)

    def payloads(self) -> list[bytes]:
        return self.contents

    def sizes(self) -> list[int]:
        return list(map(len, self.contents))


class Part(bytes):
    """The path of a file of which only some records are wanted. It stands wherever a path does."""

    file: bytes  # The path as it was found, which a manifest may have listed.
    catalog: _native.Catalog
    selected: _native.SelectedSlots
    numbers: range  # In `selected`.
    first_slot: int  # Of the file, in `catalog`.
    summary: Summary

    def read(self) -> Iterator[Picked]:
        most = 1 + _BYTES_AT_ONCE * self.summary.slots // max(self.summary.stream_bytes, 1)
        rest, step = self.numbers, min(_FIRST_READ, most)
        while rest:
            picked = Picked([], [], [])
            self._read_into(picked, self.selected.at(rest[:step]))
            yield picked
            rest, step = rest[step:], min(8 * step, most)

    def _read_into(self, picked: Picked, slots: list[int]) -> None:
        try:
            picked.contents.extend(self.catalog.read(slots))
            picked.numbers.extend(slot - self.first_slot for slot in slots)
        except DataLossError:
            if half := len(slots) // 2:
                self._read_into(picked, slots[:half])
                self._read_into(picked, slots[half:])
            else:
                picked.damaged.append(slots[0] - self.first_slot)
