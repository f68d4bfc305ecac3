"""Races this build against another, each in a process of its own."""

import statistics
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, cast

from benchmarks.measure import Unavailable, rate

_REFUSED = "refused: "


class Build:
    def __init__(self, process: "subprocess.Popen[str]") -> None:
        self._requests, self._replies = cast(IO[str], process.stdin), cast(IO[str], process.stdout)

    def rate(self, case: str) -> float:
        print(case, file=self._requests, flush=True)
        if (reply := self._replies.readline().strip()).startswith(_REFUSED):
            raise Unavailable(reply)
        return float(reply)


@contextmanager
def build_in(folder: Path, data: Path) -> Iterator[Build]:
    """`folder` holds the two packages, with their libraries."""
    command = [sys.executable, "-m", __name__, str(folder.resolve()), str(data)]
    with subprocess.Popen(
        command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True
    ) as process:
        yield Build(process)


def speed_ratio(ours: Build, theirs: Build, case: str, rounds: int) -> float:
    return statistics.median(ours.rate(case) / theirs.rate(case) for _ in range(rounds))


def _serve(folder: str, data: str) -> None:
    sys.path.insert(0, folder)
    from benchmarks.cases import cases

    contests = {case.name: case.contest for case in cases() if case.contest}
    runs = {}
    for name in map(str.strip, sys.stdin):
        if name not in runs:
            try:
                runs = {name: contests[name](Path(data)).ours}
                runs[name]()  # The first run also optimises the graph.
            except (TypeError, ValueError) as error:  # An older build lacks an argument.
                if Path(folder) == Path.cwd():
                    raise  # In this checkout it is a fault.
                print(f"{_REFUSED}{error!r}", flush=True)
                continue
        # Short runs are repeated, or the ratio would be one of noise.
        rates = [rate(runs[name]) for _ in range(3)]
        print(statistics.median(rates), flush=True)


if __name__ == "__main__":
    _serve(*sys.argv[1:])
