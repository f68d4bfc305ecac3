"""The values of one column of an Arrow batch, as NumPy views, and how to take some of its rows.

Every layout comes down to five classes. Nulls, slices and offsets that skip values end here: what
`take` gives has only the values of the entries asked for.
"""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from dataops_records import _native
from dataops_records._write.kinds import BYTES, FLOAT, INT64, UNKNOWN
from dataops_records._write.values import as_objects

Mask = np.ndarray | None  # Which entries are null. None if none is.
Where = slice | np.ndarray  # A range, or positions.


def either(first: Mask, second: Mask) -> Mask:
    return second if first is None else first if second is None else first | second


class Flat(NamedTuple):
    """The values [7, 8, 9] with the splits [[0, 1, 3], [0, 2, 2, 3]] are [[7, 8]] and [[], [9]]."""

    values: np.ndarray | _native.InputStrings
    splits: list[np.ndarray]  # Outermost first. Each goes from 0 to the size of the next.
    missing: list[Mask]  # For each depth of lists, and then for the values.


@dataclass
class Values:
    """The base class, which is also Arrow's type of nothing but nulls."""

    length: int
    missing: Mask

    def __len__(self) -> int:
        return self.length

    @property
    def kind(self) -> int:
        return UNKNOWN

    @property
    def nbytes(self) -> int:
        """About how much all of it takes in records."""
        return 8 * self.length

    def take(self, where: Where, hidden: Mask = None) -> Flat:
        """Those of the entries that are `hidden` count as nulls, and are not looked at."""
        missing = either(hidden, None if self.missing is None else self.missing[where])
        return self._take(where, missing if missing is not None and missing.any() else None)

    def _take(self, where: Where, missing: Mask) -> Flat:
        return Flat(np.zeros(0 if missing is None else len(missing), np.int64), [], [missing])

    def __getitem__(self, rows: slice) -> np.ndarray:
        """An object for each row, for specs that encode one row at a time."""
        flat = self.take(slice(*rows.indices(self.length)[:2]))
        if any(missing is not None for missing in flat.missing[1:]):
            raise ValueError("a whole entry may be null, but not a part of one")
        entries: Any = flat.values if isinstance(flat.values, np.ndarray) else flat.values.tolist()
        for splits in map(np.ndarray.tolist, reversed(flat.splits)):
            entries = [entries[begin:end] for begin, end in zip(splits, splits[1:], strict=False)]
        objects = as_objects(entries)
        if flat.missing[0] is not None:
            objects[flat.missing[0]] = None
        return objects


@dataclass
class Numbers(Values):
    numbers: np.ndarray

    @property
    def kind(self) -> int:
        return FLOAT if self.numbers.dtype.kind == "f" else INT64

    def _take(self, where: Where, missing: Mask) -> Flat:
        numbers = self.numbers[where]
        if missing is not None:  # Anything may lie under a null, such as too large a number.
            numbers = np.where(missing, numbers.dtype.type(0), numbers)
        return Flat(numbers, [], [missing])


@dataclass
class Strings(Values):
    """The fields are those of `_native.InputStrings`."""

    items: np.ndarray
    buffers: list[np.ndarray]

    @property
    def kind(self) -> int:
        return BYTES

    @property
    def nbytes(self) -> int:
        if self.items.ndim == 1:
            return self.items.nbytes + max(0, int(self.items[-1]) - int(self.items[0]))
        if self.items.itemsize == 1 or not self.length:
            return self.items.nbytes
        sampled = self.items[:: self.length // 64 + 1, 0]
        return self.items.nbytes + int(sampled.sum()) * self.length // len(sampled)

    def _take(self, where: Where, missing: Mask) -> Flat:
        if isinstance(where, slice):
            items, picks = self.items[where.start : where.stop + (self.items.ndim == 1)], None
        else:
            items, picks = self.items, where
        if missing is not None and self.items.ndim == 2 and self.items.itemsize > 1:
            items, picks = self.items[where].copy(), None
            items[missing] = 0  # A null's view may point anywhere.
        return Flat(_native.InputStrings(items, self.buffers, picks), [], [missing])


@dataclass
class Lists(Values):
    """Entry i is the values of `inner` from `begins[i] - base` to `ends[i] - base`."""

    begins: np.ndarray
    ends: np.ndarray
    base: int
    inner: Values

    @property
    def kind(self) -> int:
        return self.inner.kind

    @property
    def nbytes(self) -> int:
        return 8 * self.length + self.inner.nbytes

    def _take(self, where: Where, missing: Mask) -> Flat:
        begins = self.begins[where].astype(np.int64) - self.base
        sizes = self.ends[where].astype(np.int64) - self.base - begins
        if missing is not None:
            sizes[missing] = 0
        splits = np.zeros(len(sizes) + 1, np.int64)
        np.cumsum(sizes, out=splits[1:])
        used = sizes != 0
        begins, sizes = begins[used], sizes[used]
        if ((begins < 0) | (sizes < 0) | (sizes > len(self.inner) - begins)).any():
            raise ValueError("its offsets lie outside its values")
        shifts = begins - splits[:-1][used]
        first = int(shifts[0]) if len(shifts) else 0
        inner = self.inner.take(
            slice(first, first + int(splits[-1]))
            if (shifts == first).all()
            else np.repeat(shifts, sizes) + np.arange(splits[-1])
        )
        return Flat(inner.values, [splits, *inner.splits], [missing, *inner.missing])


@dataclass
class Picks(Values):
    """Entry i is entry `picks[i]` of `choices`, as in a dictionary or with run ends."""

    picks: np.ndarray
    choices: Values

    @property
    def kind(self) -> int:
        return self.choices.kind

    @property
    def nbytes(self) -> int:
        return self.length * (self.choices.nbytes // max(1, len(self.choices)))

    def _take(self, where: Where, missing: Mask) -> Flat:
        picks = self.picks[where].astype(np.int64)
        if missing is not None:
            picks[missing] = 0
        if picks.view(np.uint64).max(initial=0) >= len(self.choices):
            raise ValueError("its indices lie outside its dictionary")
        return self.choices.take(picks, missing)
