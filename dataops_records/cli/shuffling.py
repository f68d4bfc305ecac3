"""Shuffles more records than memory holds.

Each record goes to a random partition, a temporary file. Each partition is shuffled in the same
way until it fits in memory. Every order is equally likely (the method of Rao and Sandelius). Random
numbers are drawn record by record, so the order does not depend on where batches begin.
"""

import os
import random
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack
from dataclasses import dataclass

from dataops_records import _native
from dataops_records._base.errors import DataLossError
from dataops_records.cli.reports import FileReport

# Seeded orders depend on these three.
MEMORY_BYTES = 128 * 2**20
_BYTES_PER_OBJECT = 48  # What Python adds to each record.
_MAX_PARTITIONS = 64  # They are open at once.

_BATCH_BYTES = 2**20

Batches = Iterable[list[bytes]]


@dataclass
class _Partition:
    path: bytes
    records: int = 0
    size: int = 0

    def consume(self) -> Iterator[list[bytes]]:
        report = FileReport(self.path)
        for chunk in report.read():
            yield chunk.payloads()
        if not report.ok or report.records != self.records:
            raise DataLossError(next(report.problems(), f"{report.name}: records are missing"))
        os.remove(self.path)


def _scatter(batches: Batches, partitions: list[_Partition], rng: random.Random) -> None:
    with ExitStack() as stack:
        files = [stack.enter_context(open(partition.path, "xb")) for partition in partitions]
        for batch in batches:
            groups: list[list[bytes]] = [[] for _ in partitions]
            for payload, group in zip(batch, rng.choices(groups, k=len(batch)), strict=True):
                group.append(payload)
            for partition, file, group in zip(partitions, files, groups, strict=True):
                partition.records += len(group)
                partition.size += file.write(_native.frame(group))


def _in_batches(payloads: list[bytes]) -> Iterator[list[bytes]]:
    begin = size = 0
    for end, payload in enumerate(payloads, start=1):
        size += len(payload) + _BYTES_PER_OBJECT
        if size >= _BATCH_BYTES or end == len(payloads):
            yield payloads[begin:end]
            begin, size = end, 0


def shuffled(
    batches: Batches, records: int, size: int, rng: random.Random, new_path: Callable[[], bytes]
) -> Iterator[list[bytes]]:
    """The records of `batches` in a random order.

    Args:
        batches: The input.
        records: How many records it has.
        size: How many bytes they fill in a plain file.
        rng: Decides the order.
        new_path: Gives names for temporary files.
    """
    memory = size + records * _BYTES_PER_OBJECT
    if memory <= MEMORY_BYTES or records <= 1:
        payloads = [payload for batch in batches for payload in batch]
        rng.shuffle(payloads)
        yield from _in_batches(payloads)
        return
    # Half full on average, so that hardly any has to be divided again.
    partitions = [
        _Partition(new_path()) for _ in range(min(_MAX_PARTITIONS, 2 * memory // MEMORY_BYTES + 1))
    ]
    try:
        _scatter(batches, partitions, rng)
    except OSError as error:
        if error.strerror and error.filename is None:  # A failed write names no file.
            error.filename = os.path.dirname(partitions[0].path)
        raise
    for partition in partitions:
        yield from shuffled(partition.consume(), partition.records, partition.size, rng, new_path)
