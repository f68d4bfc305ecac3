"""`optimize` on pipelines of the kinds that public programs have, each against itself."""

import itertools
import statistics
from collections.abc import Iterator
from functools import cache, partial
from pathlib import Path

import numpy as np
import tensorflow as tf

import tensorflow_dataops as dataops
from benchmarks.measure import Case, Result, alternate
from benchmarks.pipelines import PROGRAMS
from benchmarks.pipelines.program import Program


def check(program: Program, data: Path) -> None:
    """Raises AssertionError unless `optimize` leaves the first batches as they were."""
    pairs = zip(program.dataset(data), dataops.optimize(program.dataset(data)), strict=True)
    for pair in itertools.islice(pairs, 4):
        for stock, ours in zip(*(tf.nest.flatten(each, True) for each in pair), strict=True):
            if stock.dtype.is_floating:
                np.testing.assert_allclose(ours, stock, rtol=1e-5, atol=1e-5, strict=True)
            else:
                np.testing.assert_array_equal(ours, stock, strict=True)


@cache  # The mean needs the same results.
def _race(program: Program, data: Path, rounds: int) -> Result:
    check(program, data)
    # Each round has new pipelines, so that none finds a cache filled.
    stock = [program.dataset(data) for _ in range(rounds)]
    ours = [dataops.optimize(program.dataset(data)) for _ in range(rounds)]
    # They are freed off the clock, since stock's may then wait for its tuner, by chance.
    iterators: list[Iterator[object]] = []

    def batches(datasets: list[tf.data.Dataset]) -> int:
        iterators.append(iter(datasets.pop()))
        return sum(1 for _ in iterators[-1])

    runs = partial(batches, ours), partial(batches, stock)
    ratio, after, before = alternate(*runs, rounds, iterators.clear)
    return Result(ratio, f"{after:.0f} against {before:.0f} batches/s")


def _mean(data: Path, rounds: int) -> Result:
    ratios = [_race(program, data, rounds).ratio for program in PROGRAMS]
    detail = f"{min(ratios):.2f} to {max(ratios):.1f}, median {statistics.median(ratios):.2f}"
    return Result(statistics.geometric_mean(ratios), detail)


def cases() -> Iterator[Case]:
    for program in PROGRAMS:
        yield Case(f"pipeline: {program.name}", 1, partial(_race, program))
    yield Case(f"optimize, mean of {len(PROGRAMS)} pipelines", 3.3, _mean, headline=True)
