"""Compressed files."""

from collections.abc import Iterator

from benchmarks.measure import Case


def cases() -> Iterator[Case]:
    yield from ()
