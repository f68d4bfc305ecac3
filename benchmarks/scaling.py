"""Runs the benchmark on several numbers of cores, and prints each case's curve."""

import argparse
import os
import re
import subprocess
import sys
from collections.abc import Sequence


def core_counts(text: str) -> list[int]:
    words = re.split(r"[,\s]+", text.strip())
    if not all(word.isdecimal() and int(word) > 0 for word in words):
        raise argparse.ArgumentTypeError("expected numbers of cores, such as 1,2,4")
    return list(dict.fromkeys(map(int, words)))


def _run_on(count: int, arguments: Sequence[str]) -> dict[str, str]:
    """Each case's result. A new process, since libraries size their thread pools at import."""
    allowed, results = sorted(os.sched_getaffinity(0)), {}
    command = [sys.executable, "-u", "-m", "benchmarks", *arguments]
    os.sched_setaffinity(0, allowed[:count])  # Of this thread, from which the child takes it.
    try:
        child = subprocess.Popen(command, stdout=subprocess.PIPE, text=True)
    finally:
        os.sched_setaffinity(0, allowed)
    with child:
        for line in child.stdout or ():
            print(line, end="", flush=True)
            if row := re.match(r"\| (.+?) \| (\d+\.\d+) \|[^|]*\| (?:(.+?) against )?", line):
                results[row[1]] = f"{row[2]} ({row[3].strip()})" if row[3] else row[2]
    if child.returncode:
        sys.exit(child.returncode)
    print()
    return results


def run(counts: Sequence[int], arguments: Sequence[str]) -> None:
    if max(counts) > (available := len(os.sched_getaffinity(0))):
        sys.exit(f"--cores asks for {max(counts)}, and this process may use {available}")
    results = [_run_on(count, arguments) for count in counts]
    print("The result on each number of cores, and our own figure:\n")
    print(f"| Case | {' | '.join(map(str, counts))} |\n|---|{'---|' * len(counts)}")
    for case in dict.fromkeys(case for each in results for case in each):
        print(f"| {case} | {' | '.join(each.get(case, '') for each in results)} |")
