"""Finds what checksums cannot: whole files, or records at a file's end, that are missing.

`verify` and `convert` compare the files with what their names (`-of-00004`) and TFDS's
dataset_info.json say. A file that exists, but that the user has left out, is not missing.
"""

import functools
import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from typing import NamedTuple

from dataops_records._select import tfds
from dataops_records._storage.paths import Found, as_text, names_in
from dataops_records._storage.shard_sets import incomplete_sets
from dataops_records.cli.output import Json, plural
from dataops_records.cli.parts import Part
from dataops_records.cli.reports import FileReport


class Gap(NamedTuple):
    path: bytes  # The first file that it concerns.
    cause: str

    def __str__(self) -> str:
        return f"{as_text(self.path)}: {self.cause}"

    def to_json(self) -> Json:
        return {"path": as_text(self.path), "cause": self.cause}


class TfdsSplit(NamedTuple):
    folder: bytes
    name: str
    paths: list[bytes]
    lengths: list[int]  # Empty if they are not stated.
    is_in_whole_folder: bool  # Whether its folder was given, and not just its files.


def tfds_splits(found: Found) -> list[TfdsSplit]:
    """All splits of the TFDS folders that were given, and those that any other file belongs to."""
    whole = {os.path.dirname(p) for p in found.side_files if os.path.basename(p) == tfds.INFO}
    given = set(map(_key, found.paths))
    # Any other folder would cost a bucket a request for nothing.
    others = {os.path.dirname(p) for p in found.paths if b".tfrecord" in os.path.basename(p)}
    splits = []
    for folder in sorted(whole | others):
        # It is not TFDS's. But a dataset_info.json that is there must be readable.
        with suppress(ValueError, FileNotFoundError if folder in whole else OSError):
            for name, split in tfds.splits_of(folder).items():
                paths = split.paths()
                if folder in whole or not given.isdisjoint(map(_key, paths)):
                    splits.append(TfdsSplit(folder, name, paths, split.lengths, folder in whole))
    return splits


def find_gaps(
    found: Found, splits: Sequence[TfdsSplit], reports: Sequence[FileReport]
) -> list[Gap]:
    """`splits` is what `tfds_splits` gives, and `reports` has one for each file."""
    by_path = {_key(report.path): report for report in reports}
    gaps = [gap for split in splits for gap in _wrong_lengths(split, by_path)]
    if found.is_one_file:  # Whoever names one shard means that one.
        return gaps
    listing = functools.cache(_listing)
    of_tfds = {_key(path) for split in splits for path in split.paths}
    for split in splits:
        others = [path for path in split.paths if _key(path) not in by_path]
        gaps += _missing(others, len(split.paths), f"the split {split.name!r}", listing)
    for shards in incomplete_sets(path for path in found.paths if _key(path) not in of_tfds):
        gaps += _missing(shards.others(), int(shards.total), "its set", listing)
    return gaps


def _key(path: bytes) -> bytes:
    """The same for `d/a` and `d//a`."""
    return os.path.join(*os.path.split(path))


def _listing(folder: bytes) -> set[bytes] | None:
    try:
        return names_in(folder)
    except FileNotFoundError:
        return set()
    except (OSError, ValueError):  # A web server, or no right to list.
        return None


def _missing(
    paths: Iterable[bytes], total: int, owner: str, listing: Callable[[bytes], set[bytes] | None]
) -> list[Gap]:
    """One gap for all of `paths` that are known not to exist."""
    absent = [
        path
        for path in paths
        if (names := listing(os.path.dirname(path))) is not None
        and os.path.basename(path) not in names
    ]
    cause = f"no such file; {owner} lacks {len(absent):,} of {plural(total, 'shard')}"
    return [Gap(path, cause) for path in absent[:1]]


def _wrong_lengths(split: TfdsSplit, reports: dict[bytes, FileReport]) -> Iterator[Gap]:
    for path, length in zip(split.paths, split.lengths, strict=False):
        # A damaged file has been reported, and nobody knows how many records the damage took.
        if not (report := reports.get(_key(path))) or not report.ok:
            continue
        found = report.path.summary.slots if isinstance(report.path, Part) else report.records
        if found != length:
            records = plural(found, "record")
            yield Gap(path, f"it holds {records}, but dataset_info.json says {length:,}")
