"""Times contenders side by side."""

import mmap
import os
import statistics
import time
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import tensorflow as tf

CORES = len(os.sched_getaffinity(0))
# Does the work once and returns how much that was, in a unit that all contenders share.
Run = Callable[[], float]


class Unavailable(Exception):
    """A case cannot run on this machine."""


@dataclass(frozen=True)
class Contest:
    ours: Run
    rivals: Mapping[str, Run]  # The fastest is the baseline.
    unit: str = "records"
    files: Sequence[str] = ()  # If given, a bare read of them is timed too.
    prepare: Callable[[], object] = tuple  # Comes before each run, and is not timed.


@dataclass(frozen=True)
class Result:
    ratio: float
    detail: str


@dataclass(frozen=True)
class Case:
    name: str
    target: float
    run: Callable[[Path, int], Result]  # Takes the data folder and the number of rounds.
    at_most: bool = False
    headline: bool = False
    contest: Callable[[Path], Contest] | None = None  # If `run` only compares this.


def race(name: str, target: float, make: Callable[[Path], Contest], headline: bool = False) -> Case:
    def run(data: Path, rounds: int) -> Result:
        return compare(make(data), rounds)

    return Case(name, target, run, headline=headline, contest=make)


def consume(dataset: tf.data.Dataset) -> Run:
    """Counts the rows of all batches with `Dataset.reduce`."""

    def add(total: tf.Tensor, element: tf.Tensor) -> tf.Tensor:
        return total + tf.shape(tf.nest.flatten(element)[0], tf.int64)[0]

    step = tf.autograph.experimental.do_not_convert(add)
    reduce = tf.function(
        lambda: dataset.reduce(np.int64(0), step), autograph=False
    ).get_concrete_function()
    return lambda: int(reduce())


def bare_read(paths: Sequence[str]) -> int:
    """Reads the files on all cores, checks nothing, and returns their bytes."""

    def read(path: str) -> int:
        # Page-aligned, because some CPUs copy several times slower into other buffers.
        with mmap.mmap(-1, 2**20) as buffer, open(path, "rb", buffering=0) as file:
            return sum(iter(lambda: file.readinto(buffer), 0))

    with ThreadPoolExecutor(CORES) as pool:
        return sum(pool.map(read, paths))


def rate(run: Run, prepare: Callable[[], object] = tuple) -> float:
    prepare()
    begin = time.perf_counter()
    amount = run()
    return amount / (time.perf_counter() - begin)


def _si(amount: float) -> str:
    size, prefix = next(
        ((size, prefix) for size, prefix in [(1e9, "G"), (1e6, "M"), (1e3, "k")] if amount >= size),
        (1, ""),
    )
    return f"{amount / size:.3g} {prefix}"


def alternate(
    first: Run, second: Run, rounds: int, prepare: Callable[[], object] = tuple
) -> tuple[float, float, float]:
    """The median ratio of the two rates over `rounds` pairs of runs, and each median rate."""
    pairs = [(rate(first, prepare), rate(second, prepare)) for _ in range(rounds)]
    first_rate, second_rate = (statistics.median(rates) for rates in zip(*pairs, strict=True))
    return statistics.median(a / b for a, b in pairs), first_rate, second_rate


def compare(contest: Contest, rounds: int) -> Result:
    """Ours against the best of the rivals."""
    amount = contest.ours()
    # The first run also traces and optimises the graph, so the second one picks the baseline.
    trials = {}
    for name, run in contest.rivals.items():
        if (found := run()) != amount:
            raise AssertionError(f"{name} did {found} {contest.unit}, and ours {amount}")
        trials[name] = rate(run, contest.prepare) if len(contest.rivals) > 1 else 0
    best = max(trials, key=trials.__getitem__)
    ratio, ours, theirs = alternate(contest.ours, contest.rivals[best], rounds, contest.prepare)
    detail = f"{_si(ours)} against {_si(theirs)} {contest.unit}/s ({best})"
    if contest.files:
        bare = statistics.median(rate(lambda: bare_read(contest.files)) for _ in range(rounds))
        size = sum(map(os.path.getsize, contest.files))
        detail += f"; {_si(ours / amount * size)}B/s, bare read {_si(bare)}B/s"
    return Result(ratio, detail)
