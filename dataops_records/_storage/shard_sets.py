"""Tells from the names of shards whether some of a set are missing."""

import os
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from typing import NamedTuple

_SHARD = re.compile(rb"(.*-)(\d{5,6})(-of-(\d{5,6})(?!\d)[^/]*)", re.DOTALL)


class ShardSet(NamedTuple):
    """Files that are named like `t-00001-of-00003` and differ in their number alone."""

    stem: bytes
    tail: bytes
    total: bytes  # As it is spelled.
    numbers: set[int]

    def others(self) -> Iterator[bytes]:
        """The paths of the shards that are not among `numbers`."""
        total = int(self.total)
        first = 1 if total in self.numbers else 0  # Some writers count from 1.
        for number in range(first, first + total):
            if number not in self.numbers:
                yield b"%s%0*d%s" % (self.stem, len(self.total), number, self.tail)


def incomplete_sets(paths: Iterable[bytes]) -> list[ShardSet]:
    """The sets that have some of their shards among `paths`, but not all."""
    sets: defaultdict[tuple[bytes, bytes, bytes], set[int]] = defaultdict(set)
    for path in paths:
        if shard := _SHARD.fullmatch(path):
            sets[shard[1], shard[3], shard[4]].add(int(shard[2]))
    by_name: defaultdict[tuple[bytes, bytes], list[ShardSet]] = defaultdict(list)
    for (stem, tail, total), numbers in sets.items():
        if len(numbers) < int(total):
            by_name[os.path.basename(stem), tail].append(ShardSet(stem, tail, total, numbers))
    return [part for parts in by_name.values() if not _is_one_set(parts) for part in parts]


def _is_one_set(parts: list[ShardSet]) -> bool:
    """A set may be spread over folders, such as one on each disk. Each shard then occurs once."""
    numbers = [number for part in parts for number in part.numbers]
    return len(numbers) == len(set(numbers)) == int(parts[0].total)
