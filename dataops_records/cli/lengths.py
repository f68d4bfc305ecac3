"""What `dataops inspect` says of the lengths of lists: their quantiles, and how they would pack."""

import bisect
import itertools
from collections import Counter
from collections.abc import Iterator
from typing import NamedTuple

from dataops_records._rows.functions import pack
from dataops_records._schema.specs import FixedLenFeature
from dataops_records._select.selection import Selection
from dataops_records.cli.feature_stats import DatasetStats
from dataops_records.cli.output import Json, as_text, print_line, print_table, warn

_PERCENTS = (1, 10, 25, 50, 75, 90, 99)
_DTYPES = {"int64": "int64", "float": "float32", "bytes": "bytes"}


def _quantiles(counts: Counter[int]) -> dict[str, int]:
    """For each percentage, the least length that so many records do not exceed."""
    lengths = sorted(counts)
    seen = [100 * n for n in itertools.accumulate(counts[length] for length in lengths)]
    return {f"{p}%": lengths[bisect.bisect_left(seen, p * counts.total())] for p in _PERCENTS}


def quantiles(dataset: DatasetStats) -> dict[str, dict[str, int]]:
    """Of each list whose length varies. The length of a feature list is its number of steps."""
    lists = [(name, stats, stats.length) for name, stats in dataset.features.items()]
    lists += [(name, stats, stats.steps) for name, stats in dataset.feature_lists.items()]
    return {
        as_text(name): _quantiles(stats.lengths)
        for name, stats, lengths in sorted(lists, key=lambda entry: entry[0])
        if stats.lengths and lengths.only is None
    }


def print_quantiles(by_name: dict[str, dict[str, int]]) -> None:
    if by_name:
        print_line()
        print_line("Quantiles of the lengths that vary:")
        rows = [[*map(str, values.values()), name] for name, values in by_name.items()]
        print_table([[*(f"{percent}%" for percent in _PERCENTS), "feature"], *rows])


def _step_specs(dataset: DatasetStats) -> Iterator[tuple[bytes, FixedLenFeature]]:
    """The spec of one step of each feature that holds several."""
    for name, stats in sorted(dataset.features.items()):
        if len(stats.kinds) == 1 and (stats.length.max or 0) > 1:
            yield name, FixedLenFeature([], _DTYPES[min(stats.kinds)])
    for name, stats in sorted(dataset.feature_lists.items()):
        if len(stats.kinds) == 1 and (size := stats.length.only):
            yield name, FixedLenFeature([size] if size > 1 else [], _DTYPES[min(stats.kinds)])


class Packing(NamedTuple):
    """What `--pack` asks for."""

    files: list[bytes] | Selection
    length: int
    index_dir: str | None

    def summaries(self, dataset: DatasetStats) -> Json:
        """Of `pack` on each list by itself, over all records."""
        results = {}
        for name, spec in _step_specs(dataset):
            try:
                rows = pack(
                    self.files, {name.decode(): spec}, self.length, index_dir=self.index_dir
                )
            except ValueError as error:
                warn(f"cannot pack {as_text(name)}: {error}")
            else:
                results[as_text(name)] = rows.summary()
        return results

    def print(self, summaries: Json) -> None:
        table = [["rows", "steps", "padding", "bad records", "feature"]]
        for name, summary in summaries.items():
            share = summary["padding"] / max(summary["rows"] * self.length, 1)
            rows, steps, bad = (f"{summary[key]:,}" for key in ("rows", "steps", "bad_records"))
            table.append([rows, steps, f"{share:.2%}", bad, name])
        print_line()
        print_line(f"Packed into rows of {self.length:,}:")
        print_table(table)
