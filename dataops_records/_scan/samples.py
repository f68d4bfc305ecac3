"""Chooses the records that columns are inferred from."""

import itertools
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Protocol

from dataops_records import _native
from dataops_records._load.arguments import Reading
from dataops_records._load.plan import Plan
from dataops_records._load.process import prepare_process

# A sample is so many runs of neighbouring records. In a bucket, each run is a request.
_LEAST_RUNS, _MOST_RUNS = 100, 1000


class Sample(Protocol):
    def survey(self, surveyor: _native.Surveyor, records: int | None) -> bool:
        """Shows it at most so many records, or all. Returns whether any were left out."""


def _spread(choices: Sequence[int], count: int) -> set[int]:
    """Up to `count` of them, evenly, with the first and the last."""
    last = len(choices) - 1
    return {choices[last * i // max(count - 1, 1)] for i in range(count)} if choices else set()


@dataclass(frozen=True)
class Runs:
    """Runs of records from all over indexed files.

    Files often differ by the day that they were written on, and a small one would lie between two
    runs. So up to half of the runs are where files begin.
    """

    plan: Plan
    reading: Reading

    def survey(self, surveyor: _native.Surveyor, records: int | None) -> bool:
        plan = self.plan
        prepare_process(plan, self.reading)
        if records is None or plan.num_records <= records:
            surveyor.add_batches(plan.core, [(0, plan.steps_per_epoch)], self.reading)
            return False
        slots = [] if plan.selection else [each.slots for each in plan.manifest.summaries]
        runs = min(max(_LEAST_RUNS, 2 * len(slots)), _MOST_RUNS, records)
        plan = replace(plan, batch_size=min(records // runs, plan.batch_size))
        length = records // runs // plan.batch_size
        # Of the batches that begin within a file, the first. A shorter file has to share one.
        starts = [
            min(-(-first // plan.batch_size), (first + count - 1) // plan.batch_size)
            for first, count in zip(itertools.accumulate(slots, initial=0), slots, strict=False)
            if count
        ]
        begins = _spread(starts, runs // 2)
        begins |= _spread(range(plan.steps_per_epoch - length + 1), runs - len(begins))
        ordered = [*sorted(begins), plan.steps_per_epoch]
        batches = [(a, min(a + length, b)) for a, b in itertools.pairwise(ordered)]
        surveyor.add_batches(plan.core, batches, self.reading)
        return True


@dataclass(frozen=True)
class Heads:
    """The first records of many files, which takes no index."""

    paths: Sequence[bytes]
    sizes: Sequence[int]

    def survey(self, surveyor: _native.Surveyor, records: int | None) -> bool:
        assert records is not None, "reading all is faster with an index"
        chosen = _spread(range(len(self.paths)), min(_LEAST_RUNS, records))
        is_partial = len(chosen) < len(self.paths)
        # The small ones come first, and leave the rest of their shares to the others.
        for done, number in enumerate(sorted(chosen, key=self.sizes.__getitem__)):
            share, slot = records // (len(chosen) - done), 0
            for chunk in _native.Scan(self.paths[number]):
                payloads = chunk.payloads()[:share]
                surveyor.add_records(self.paths[number], slot, payloads)
                share, records = share - len(payloads), records - len(payloads)
                if len(payloads) < chunk.records:
                    is_partial = True
                    break
                slot += chunk.records + bool(chunk.damage)
        return is_partial
