"""The ways to narrow down records, and their description for cc/core/load/selection.cc.

The `apply` of each gives the core's filters that narrow `size` records down in its way, and how
many remain. Seeded splits depend on every detail here, so none may change.
"""

import hashlib
import itertools
import re
import struct
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, NamedTuple

if TYPE_CHECKING:  # The command line starts faster without it.
    import numpy as np

MAX_LISTED = 2**27  # A graph holds the list, and protobuf allows it 2 GB.
_RUNS, _LIST, _SAMPLE, _MASK, _PARTS = range(5)
_BOUND = r"(?:(-?[\d_.]+)(%|shard)?)?"
_TERM = re.compile(rf"([\w-]*)(?:\[\s*{_BOUND}\s*(:?)\s*{_BOUND}\s*\])?")


def words(*numbers: int) -> bytes:
    return struct.pack(f"<{len(numbers)}q", *numbers)


def _runs(ranges: Sequence[range]) -> tuple[list[bytes], int]:
    runs = [words(run[0], len(run), run.step if len(run) > 1 else 1) for run in ranges if run]
    return [words(_RUNS, len(runs)) + b"".join(runs)], sum(map(len, ranges))


class Term(NamedTuple):
    """One of the parts that `+` joins, such as `train[10%:20%]`."""

    text: str
    name: str
    unit: str  # "", "%" or "shard".
    begin: float | None
    end: float | None

    def among(self, size: int, shard_lengths: Sequence[int] = ()) -> range:
        """Its records, rounded as TFDS does."""

        def number_at(bound: float | None, default: int) -> int:
            if bound is None:
                return default
            if self.unit == "shard":
                return sum(shard_lengths[: int(bound)])
            number = round(bound * size / 100) if self.unit == "%" else int(bound)
            if abs(number) > size:
                raise ValueError(f"{self.text!r} reaches beyond the {size} records that there are")
            return number + size if number < 0 else number

        # TFDS counts an end of 0 shards from the back, so that [-1shard] is the last one.
        end = None if self.unit == "shard" and self.end == 0 else self.end
        return range(number_at(self.begin, 0), number_at(end, size))


def _term(text: str) -> Term:
    if not text or not (found := _TERM.fullmatch(text)):
        raise ValueError
    name, begin, begin_unit, colon, end, end_unit = found.groups()
    units = {unit or "" for bound, unit in ((begin, begin_unit), (end, end_unit)) if bound}
    unit = begin_unit or end_unit or ""
    bounds = [(float if unit == "%" else int)(bound) if bound else None for bound in (begin, end)]
    if colon == "":  # One shard.
        if end or unit != "shard":
            raise ValueError
        bounds[1] = int(begin) + 1
    too_large = unit == "%" and any(abs(bound or 0) > 100 for bound in bounds)
    if too_large or len(units - {""}) > 1 or (unit == "shard" and not name):
        raise ValueError
    return Term(text, name, unit, *bounds)


def parse_terms(text: str) -> tuple[Term, ...]:
    try:
        return tuple(_term(each.strip()) for each in text.split("+"))
    except ValueError:
        raise ValueError(
            f'{text!r} is not a part such as "[:80%]", "[100:200]" or, in a TFDS folder, '
            '"train[10%:20%]+test"'
        ) from None


@dataclass(frozen=True)
class Terms:
    terms: tuple[Term, ...]

    def apply(self, size: int) -> tuple[list[bytes], int]:
        return _runs([term.among(size) for term in self.terms])


@dataclass(frozen=True)
class Slices:
    """Each is the start, stop and step of a Python slice."""

    slices: tuple[tuple[int | None, ...], ...]

    def apply(self, size: int) -> tuple[list[bytes], int]:
        return _runs([range(size)[slice(*each)] for each in self.slices])


@dataclass(frozen=True)
class Listed:
    numbers: bytes = field(repr=False)  # Little-endian int64.

    @classmethod
    def of(cls, numbers: "np.ndarray") -> "Listed":
        if numbers.size > MAX_LISTED:
            raise ValueError(
                f"at most {MAX_LISTED} records can be listed, got {numbers.size}. A boolean mask "
                "can name more."
            )
        if numbers.size and numbers.max() >= 2**63:
            raise ValueError(f"there is no record {numbers.max()}")
        return cls(numbers.astype("<i8").tobytes())

    def apply(self, size: int) -> tuple[list[bytes], int]:
        import numpy as np

        numbers = np.frombuffer(self.numbers, "<i8")
        if (beyond := numbers[(numbers < -size) | (numbers >= size)]).size:
            raise ValueError(f"record {beyond[0]} is out of range: there are {size}")
        listed = np.where(numbers < 0, numbers + size, numbers)
        return [words(_LIST, listed.size) + listed.tobytes()], listed.size


@dataclass(frozen=True)
class Mask:
    bits: bytes = field(repr=False)  # Record n is bit n % 8 of byte n // 8.
    size: int
    count: int  # Of the bits that are set.

    @classmethod
    def of_pieces(cls, pieces: Iterable["np.ndarray"]) -> "Mask":
        """Of boolean vectors, one after the other, which need not all be in memory at once."""
        import numpy as np

        packed, rest, size, count = [], np.zeros(0, bool), 0, 0
        for piece in pieces:
            size, count = size + piece.size, count + int(np.count_nonzero(piece))
            whole, rest = np.split(np.concatenate([rest, piece]), [(rest.size + piece.size) & ~7])
            packed.append(np.packbits(whole, bitorder="little").tobytes())
        return cls(b"".join([*packed, np.packbits(rest, bitorder="little").tobytes()]), size, count)

    def apply(self, size: int) -> tuple[list[bytes], int]:
        if size != self.size:
            raise ValueError(f"the mask has {self.size} values, but there are {size} records")
        return [words(_MASK, len(self.bits)) + self.bits], self.count


def joined(parts: Sequence[tuple[int, Sequence[bytes]]]) -> bytes:
    """The core's filter in which each part takes so many of the next records, and filters them."""
    described = (words(size, len(filters)) + b"".join(filters) for size, filters in parts)
    return words(_PARTS, len(parts)) + b"".join(described)


@dataclass(frozen=True)
class Share:
    """One part of a split. The parts are halved again and again, each time by a random sample."""

    fractions: tuple[float, ...]  # They add up to 1.
    index: int
    seed: int

    def apply(self, size: int) -> tuple[list[bytes], int]:
        inner = (min(round(size * end), size) for end in itertools.accumulate(self.fractions[:-1]))
        bounds = [0, *inner, size]
        filters, low, high = [], 0, len(self.fractions)
        while high - low > 1:
            middle = (low + high) // 2
            key = hashlib.blake2b(words(self.seed, size, low, high), digest_size=8).digest()
            takes_others = self.index >= middle
            filters.append(words(_SAMPLE, bounds[middle] - bounds[low]) + key + words(takes_others))
            low, high = (middle, high) if takes_others else (low, middle)
        return filters, bounds[high] - bounds[low]
