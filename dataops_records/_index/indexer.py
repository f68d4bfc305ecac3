"""Finds or builds the indexes of a dataset's files, for `load`, `count` and every other reader."""

import itertools
import time
from collections import defaultdict, deque
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from enum import IntEnum
from typing import NamedTuple

from dataops_records import _native
from dataops_records._base.errors import logger
from dataops_records._base.limits import configure
from dataops_records._base.progress import progress_bar
from dataops_records._index.claims import Claim
from dataops_records._index.keys import file_key, have_indexes
from dataops_records._index.summary_cache import SummaryCache
from dataops_records._storage.buckets.errors import BucketError, Code
from dataops_records._storage.buckets.serving import serve_if_needed
from dataops_records._storage.file_times import was_written
from dataops_records._storage.manifest_file import ListedPath
from dataops_records._storage.paths import as_text

MAX_RECORD_BYTES = 2**31
_BYTES_BETWEEN_UPDATES = 256 * 2**20
# How long to wait for another worker's indexing.
_LEAST_TIMEOUT_SECONDS, _SLOWEST_BYTES_A_SECOND, _POLL_SECONDS = 5, 20e6, 0.1


class Summary(NamedTuple):
    """What an index's header says. With no index, all but `size` is -1."""

    size: int
    hash: int
    compression: int  # 0 is none.
    slots: int  # Each intact record and each damaged range is one.
    damaged: int
    stream_bytes: int


class IndexMode(IntEnum):
    """What `Indexer.index_files` does. The core has the same numbers."""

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

    def index_files(self, paths: Sequence[bytes], mode: IndexMode) -> list[Summary]:
        """A look-up takes a manifest's word for the files that it lists."""
        return [summary for summary, _ in self._with_keys(paths, mode)]

    def _with_keys(self, paths: Sequence[bytes], mode: IndexMode) -> list[tuple[Summary, str]]:
        """Each has the key of its file, if a look-up has opened that."""
        found: dict[int, tuple[Summary, str]] = {}
        by_folder: defaultdict[bytes, list[int]] = defaultdict(list)
        for number, path in enumerate(paths):
            if not isinstance(path, ListedPath):
                by_folder[self.folder].append(number)
                continue
            found[number] = (listed := Summary(*path.summary)), ""
            if mode != IndexMode.LOOK_UP or (self.strict and listed.damaged):
                by_folder[self.folder or path.index_dir].append(number)
        options = (self.strict, self.may_build, self.max_record_bytes)
        for folder, numbers in by_folder.items():
            rows, hashes = _native.index_files([paths[n] for n in numbers], folder, mode, *options)
            for number, row, hashed in zip(numbers, rows, hashes, strict=True):
                summary, path = Summary(*row), paths[number]
                if isinstance(path, ListedPath) and (
                    (summary.slots >= 0 and path.summary[:4] != summary[:4])
                    or was_written(path, path.version)
                ):
                    reason = "the file has changed since its manifest was saved"
                    raise BucketError(path, Code.FAILED_PRECONDITION, reason)
                found[number] = summary, file_key(summary.size, hashed)
        return [found[number] for number in range(len(paths))]

    def manifest(
        self, paths: Sequence[bytes], *, check: bool = False, announce: bool = False
    ) -> Manifest:
        """Builds the indexes that are missing.

        Args:
            paths: The files.
            check: Whether to read all of each index, and not just its header.
            announce: Whether to log what is being indexed, for callers who did not ask for it.
        """
        serve_if_needed(paths)
        mode = IndexMode.CHECK if check else IndexMode.LOOK_UP
        cache = SummaryCache(self.folder, paths)
        found = {} if check else {n: (Summary(*row), key) for n, row, key in cache.rows()}
        unknown = [number for number in range(len(paths)) if number not in found]
        found.update(zip(unknown, self._with_keys([paths[n] for n in unknown], mode), strict=True))
        summaries = [found[number][0] for number in range(len(paths))]
        keys = [found[number][1] for number in range(len(paths))]
        if missing := [number for number, summary in enumerate(summaries) if summary.slots < 0]:
            if announce and self.may_build:
                sizes = {paths[number]: summaries[number].size for number in missing}
                first, total = as_text(paths[missing[0]]), sum(sizes.values())
                others = f" and {len(sizes) - 1} more" if len(sizes) > 1 else ""
                logger.warning("Indexing %s%s (%.1f MB), once", first, others, total / 1e6)
            size = sum(summaries[number].size for number in missing)
            with progress_bar("Indexing", size) as advance:
                for number, summary in self._build(paths, summaries, keys, mode):
                    summaries[number] = summary
                    advance(summary.size)
        if self.may_build:  # Otherwise they may have been found by fingerprint alone.
            cache.store(keys, [None if summary.damaged else summary for summary in summaries])
        for path, summary in zip(paths, summaries, strict=True):
            if summary.damaged:
                message = "%s has %d damaged range(s); `dataops verify` lists them"
                logger.warning(message, as_text(path), summary.damaged)
        return Manifest(list(paths), summaries)

    def _index_some(
        self, paths: Sequence[bytes], numbers: Sequence[int], mode: IndexMode
    ) -> dict[int, Summary]:
        distinct = list(dict.fromkeys(paths[n] for n in numbers))  # A path may be listed often.
        found = dict(zip(distinct, self.index_files(distinct, mode), strict=True))
        return {number: found[paths[number]] for number in numbers}

    def _build(
        self,
        paths: Sequence[bytes],
        summaries: Sequence[Summary],
        keys: Sequence[str],
        mode: IndexMode,
    ) -> Iterator[tuple[int, Summary]]:
        """Gives the missing summaries by number. Workers with one `index_dir` divide the groups."""
        is_shared = bool(self.folder) and self.may_build
        groups: deque[tuple[list[int], Claim]] = deque()
        for group in _groups(summaries):
            if missing := [number for number in group if summaries[number].slots < 0]:
                size = sum(summaries[number].size for number in missing)
                timeout = _LEAST_TIMEOUT_SECONDS + size / _SLOWEST_BYTES_A_SECOND
                folder, own = self.folder if is_shared else b"", [keys[n] for n in group]
                groups.append((missing, Claim(folder, own, timeout)))

        refused: set[Claim] = set()
        while groups:
            missing, claim = groups.popleft()
            if not claim.take():
                if claim in refused:
                    time.sleep(_POLL_SECONDS)
                refused.add(claim)
                groups.append((missing, claim))
                continue
            is_indexed = False
            try:
                if is_shared:  # Somebody may have done it meanwhile.
                    stored = have_indexes(self.folder, [keys[number] for number in missing])
                    found = self._index_some(paths, [*itertools.compress(missing, stored)], mode)
                    found = {n: summary for n, summary in found.items() if summary.slots >= 0}
                    yield from found.items()
                    missing = [number for number in missing if number not in found]
                yield from self._index_some(paths, missing, IndexMode.BUILD).items()
                is_indexed = True
            finally:
                claim.release(is_indexed=is_indexed)


def _groups(summaries: Sequence[Summary]) -> Iterator[list[int]]:
    """Enough files at a time to keep the cores busy, and few enough to move the progress bar."""
    files_at_once = configure()["threads"]
    group, size = [], 0
    for number, summary in enumerate(summaries):
        group.append(number)
        size += summary.size
        if size >= _BYTES_BETWEEN_UPDATES and len(group) >= files_at_once:
            yield group
            group, size = [], 0
    if group:
        yield group


def intact_records(summaries: Sequence[Summary]) -> int:
    return sum(summary.slots - summary.damaged for summary in summaries)
