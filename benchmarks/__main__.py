"""Runs the benchmark and prints a Markdown table."""

import argparse
import os
import re
import sys
from collections.abc import Iterator
from contextlib import ExitStack
from dataclasses import replace
from functools import partial
from pathlib import Path

import tensorflow_dataops as dataops
from benchmarks import (
    against,
    bucket_cases,
    cases,
    chart,
    codec_cases,
    cores_cases,
    decode_cases,
    large_job_cases,
    numpy_cases,
    optimize_cases,
    order_cases,
    parse_write_cases,
    pipeline_cases,
    row_cases,
    scaling,
    scan_cases,
    storage_cases,
)
from benchmarks.measure import CORES, Case, Result, Unavailable

_GROUPS = (
    pipeline_cases,
    optimize_cases,
    cases,
    decode_cases,
    parse_write_cases,
    codec_cases,
    order_cases,
    cores_cases,
    numpy_cases,
    scan_cases,
    row_cases,
    storage_cases,
    bucket_cases,
    large_job_cases,
)


def _against(folder: Path, data: Path, stack: ExitStack) -> Iterator[Case]:
    ours, theirs = (stack.enter_context(against.build_in(each, data)) for each in (Path(), folder))

    def run(name: str, _: Path, rounds: int) -> Result:
        return Result(against.speed_ratio(ours, theirs, name, rounds), f"against {folder.name}")

    for case in cases.cases():
        if case.contest and not case.name.startswith("against"):  # Those repeat other cases.
            yield replace(case, target=0.9, run=partial(run, case.name))


def _report(case: Case, data: Path, rounds: int) -> float | None:
    try:
        result = case.run(data, rounds)
    except (ModuleNotFoundError, Unavailable) as error:
        print(f"| {case.name} | | | skipped: {error} |")
        return None
    met = result.ratio <= case.target if case.at_most else result.ratio >= case.target
    target = f"{'≤' if case.at_most else '≥'} {case.target}{'' if met else ', **missed**'}"
    print(f"| {case.name} | {result.ratio:.2f} | {target} | {result.detail} |", flush=True)
    return result.ratio


def main() -> None:
    parser = argparse.ArgumentParser(prog="make bench ARGS=", description=__doc__)
    parser.add_argument("--only", default="", metavar="REGEX", help="run the cases that match")
    parser.add_argument("--rounds", type=int, default=5, help="pairs of runs for each case")
    parser.add_argument("--data", type=Path, default=Path("build/bench"), help="takes 18 GB")
    parser.add_argument(
        "--chart",
        type=Path,
        default=Path("docs/speed.svg"),
        help="not drawn with --only or --cores",
    )
    parser.add_argument("--headlines", action="store_true", help="run only the chart's cases")
    parser.add_argument("--against", type=Path, metavar="DIR", help="race a built checkout instead")
    parser.add_argument(
        "--cores",
        type=scaling.core_counts,
        default=[],
        metavar="1,2,4",
        help="run once on each number of cores",
    )
    parser.add_argument("--is-part", action="store_true", help=argparse.SUPPRESS)  # Of --cores.
    arguments = parser.parse_args()
    if arguments.cores and not arguments.is_part:
        return scaling.run(arguments.cores, [*sys.argv[1:], "--is-part"])
    data = arguments.data.resolve()
    os.environ["XDG_CACHE_HOME"] = str(data)

    print(f"{CORES} cores, {dataops.build_info()}\n")
    print("| Case | Result | Target | Figures |\n|---|---|---|---|")
    headlines = {}
    with ExitStack() as stack:
        usual = [case for group in _GROUPS for case in group.cases()]
        for case in _against(arguments.against, data, stack) if arguments.against else usual:
            if re.search(arguments.only, case.name) and (case.headline or not arguments.headlines):
                ratio = _report(case, data, arguments.rounds)
                if case.headline and ratio is not None:
                    headlines[case.name] = ratio
    if not (arguments.only or arguments.against or arguments.cores):
        chart.draw(headlines, arguments.chart)


main()
