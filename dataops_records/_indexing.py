"""Indexes files and counts their records."""

import os
from collections.abc import Callable, Iterator, Sequence
from enum import IntEnum
from typing import NamedTuple

from dataops_records import _native
from dataops_records._errors import logger, skips_damage
from dataops_records._paths import Files, PathLike, expand, index_folder
from dataops_records._progress import progress_bar

_BYTES_BETWEEN_UPDATES = 256 * 2**20


class Summary(NamedTuple):
    """What an index's header says. With no index, all but `size` is -1."""

    size: int
    hash: int
    compression: int  # 0 is none.
    slots: int  # Each intact record and each damaged range is one.
    damaged: int
    stream_bytes: int


class Depth(IntEnum):
    """How far a survey goes."""

    LOOK_UP = 0  # Reads the headers of indexes.
    BUILD = 1  # Builds those that are missing.
    CHECK = 2  # Reads all of each index.


# Summarises files. The core does this, through the bindings or through a TensorFlow op.
Survey = Callable[[Sequence[bytes], Depth], Sequence[Sequence[int]]]


def local_survey(folder: bytes, *, strict: bool) -> Survey:
    """If `strict`, a damaged file raises DataLossError."""
    return lambda paths, depth: _native.survey(paths, folder, depth, strict)


def _groups(missing: Sequence[int], summaries: Sequence[Summary]) -> Iterator[list[int]]:
    """Enough files at a time to keep the cores busy, and few enough to move the progress bar."""
    cores = len(os.sched_getaffinity(0))
    group, size = [], 0
    for number in missing:
        group.append(number)
        size += summaries[number].size
        if size >= _BYTES_BETWEEN_UPDATES and len(group) % cores == 0:
            yield group
            group, size = [], 0
    if group:
        yield group


def summarise(
    paths: Sequence[bytes], survey: Survey, *, check: bool = False, announce: bool = False
) -> list[Summary]:
    """The summary of each file, after building the indexes that are missing.

    Args:
        paths: The files.
        survey: Does the work.
        check: Whether to read all of each index, and not just its header.
        announce: Whether to log what is being indexed, for callers who did not ask for it.
    """
    summaries = [Summary(*row) for row in survey(paths, Depth.CHECK if check else Depth.LOOK_UP)]
    missing = [number for number, summary in enumerate(summaries) if summary.slots < 0]
    if missing:
        size = sum(summaries[number].size for number in missing)
        if announce:
            first = os.fsdecode(paths[missing[0]])
            others = f" and {len(missing) - 1} more" if len(missing) > 1 else ""
            logger.warning("Indexing %s%s (%.1f MB), once", first, others, size / 1e6)
        with progress_bar("Indexing", size) as advance:
            for group in _groups(missing, summaries):
                rows = survey([paths[number] for number in group], Depth.BUILD)
                for number, row in zip(group, rows, strict=True):
                    summaries[number] = Summary(*row)
                    advance(row[0])
    for path, summary in zip(paths, summaries, strict=True):
        if summary.damaged:
            message = "%s has %d damaged range(s); `dataops verify` lists them"
            logger.warning(message, os.fsdecode(path), summary.damaged)
    return summaries


def intact_records(summaries: Sequence[Summary]) -> int:
    return sum(summary.slots - summary.damaged for summary in summaries)


def count(files: Files, *, index_dir: PathLike | None = None, on_corruption: str = "raise") -> int:
    """Returns the number of records. A file with no index is scanned, and gets one.

    Args:
        files: A path or glob, or a list of them.
        index_dir: Where indexes are kept. The default is the user's cache folder.
        on_corruption: "raise", or "skip" to count the intact records of damaged files.

    Raises:
        DataLossError: If a file is damaged and `on_corruption` is "raise".
    """
    survey = local_survey(index_folder(index_dir), strict=not skips_damage(on_corruption))
    return intact_records(summarise(expand(files), survey))


def build_index(
    files: Files, *, index_dir: PathLike | None = None, on_corruption: str = "raise"
) -> int:
    """Like `count`, but also reads existing indexes in full and rebuilds any that is corrupt."""
    survey = local_survey(index_folder(index_dir), strict=not skips_damage(on_corruption))
    return intact_records(summarise(expand(files), survey, check=True))
