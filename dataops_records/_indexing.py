"""Indexes files and counts their records."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from enum import IntEnum
from typing import NamedTuple

from dataops_records import _native
from dataops_records._errors import logger, skips_damage
from dataops_records._paths import Files, PathLike, as_text, expand, index_folder
from dataops_records._process import configure
from dataops_records._progress import progress_bar

MAX_RECORD_BYTES = 2**31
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
    BUILD = 1  # Builds them anew.
    CHECK = 2  # Reads all of each index.


class Manifest(NamedTuple):
    """Indexed files, in order."""

    paths: list[bytes]
    summaries: list[Summary]


@dataclass(frozen=True)
class Indexer:
    """Finds and builds the indexes in one folder."""

    folder: bytes
    strict: bool = False  # Whether a damaged file raises DataLossError.
    may_build: bool = True
    max_record_bytes: int = MAX_RECORD_BYTES

    def survey(self, paths: Sequence[bytes], depth: Depth) -> list[Summary]:
        options = (self.strict, self.may_build, self.max_record_bytes)
        return [Summary(*row) for row in _native.survey(paths, self.folder, depth, *options)]

    def manifest(
        self, paths: Sequence[bytes], *, check: bool = False, announce: bool = False
    ) -> Manifest:
        """Builds the indexes that are missing.

        Args:
            paths: The files.
            check: Whether to read all of each index, and not just its header.
            announce: Whether to log what is being indexed, for callers who did not ask for it.
        """
        summaries = self.survey(paths, Depth.CHECK if check else Depth.LOOK_UP)
        if missing := [number for number, summary in enumerate(summaries) if summary.slots < 0]:
            size = sum(summaries[number].size for number in missing)
            if announce and self.may_build:
                first = as_text(paths[missing[0]])
                others = f" and {len(missing) - 1} more" if len(missing) > 1 else ""
                logger.warning("Indexing %s%s (%.1f MB), once", first, others, size / 1e6)
            with progress_bar("Indexing", size) as advance:
                for group in _groups(missing, summaries):
                    built = self.survey([paths[number] for number in group], Depth.BUILD)
                    for number, summary in zip(group, built, strict=True):
                        summaries[number] = summary
                        advance(summary.size)
        for path, summary in zip(paths, summaries, strict=True):
            if summary.damaged:
                message = "%s has %d damaged range(s); `dataops verify` lists them"
                logger.warning(message, as_text(path), summary.damaged)
        return Manifest(list(paths), summaries)


def _groups(missing: Sequence[int], summaries: Sequence[Summary]) -> Iterator[list[int]]:
    """Enough files at a time to keep the cores busy, and few enough to move the progress bar."""
    cores = configure()["threads"]
    group, size = [], 0
    for number in missing:
        group.append(number)
        size += summaries[number].size
        if size >= _BYTES_BETWEEN_UPDATES and len(group) % cores == 0:
            yield group
            group, size = [], 0
    if group:
        yield group


def intact_records(summaries: Sequence[Summary]) -> int:
    return sum(summary.slots - summary.damaged for summary in summaries)


def count(files: Files, *, index_dir: PathLike | None = None, on_corruption: str = "raise") -> int:
    """Returns the number of records. A file with no index is scanned, and gets one.

    Args:
        files: A path, glob or folder, or a list of them.
        index_dir: Where indexes are kept. The default is the user's cache folder.
        on_corruption: "raise", or "skip" to count the intact records of damaged files.

    Raises:
        DataLossError: If a file is damaged and `on_corruption` is "raise".
    """
    indexer = Indexer(index_folder(index_dir), strict=not skips_damage(on_corruption))
    return intact_records(indexer.manifest(expand(files)).summaries)


def build_index(
    files: Files, *, index_dir: PathLike | None = None, on_corruption: str = "raise"
) -> int:
    """Like `count`, but also reads existing indexes in full and rebuilds any that is corrupt."""
    indexer = Indexer(index_folder(index_dir), strict=not skips_damage(on_corruption))
    return intact_records(indexer.manifest(expand(files), check=True).summaries)
