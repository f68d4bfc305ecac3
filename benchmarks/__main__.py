"""Runs the benchmark and prints a Markdown table."""

import argparse
import os
import re
from pathlib import Path

import tensorflow_dataops as dataops
from benchmarks import chart
from benchmarks.cases import cases
from benchmarks.measure import CORES


def main() -> None:
    parser = argparse.ArgumentParser(prog="make bench ARGS=", description=__doc__)
    parser.add_argument("--only", default="", metavar="REGEX", help="run the cases that match")
    parser.add_argument("--rounds", type=int, default=5, help="pairs of runs for each case")
    parser.add_argument("--data", type=Path, default=Path("build/bench"), help="takes 8 GB")
    parser.add_argument("--chart", type=Path, default=Path("docs/speed.svg"), help="of a full run")
    arguments = parser.parse_args()
    os.environ["XDG_CACHE_HOME"] = str(arguments.data.resolve())

    print(f"{CORES} cores, {dataops.build_info()}\n")
    print("| Case | Ratio | Target | Figures |\n|---|---|---|---|")
    headlines = {}
    for case in cases():
        if not re.search(arguments.only, case.name):
            continue
        try:
            result = case.run(arguments.data, arguments.rounds)
        except ModuleNotFoundError as error:
            print(f"| {case.name} | | | skipped: {error.name} is not installed |")
            continue
        met = result.ratio <= case.target if case.at_most else result.ratio >= case.target
        target = f"{'≤' if case.at_most else '≥'} {case.target}{'' if met else ', **missed**'}"
        print(f"| {case.name} | {result.ratio:.2f} | {target} | {result.detail} |", flush=True)
        if case.headline:
            headlines[case.name] = result.ratio
    if not arguments.only:
        chart.draw(headlines, arguments.chart)


main()
