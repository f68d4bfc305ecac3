"""Reads a file, and records what is in it and what is wrong with it."""

import functools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from dataops_records import _native
from dataops_records._base.errors import DataLossError
from dataops_records._storage.manifest_file import ListedPath
from dataops_records.cli.output import Json, as_text, explain, warn
from dataops_records.cli.parallel import Job
from dataops_records.cli.parts import Part, Picked

FRAMING_BYTES = 16  # A record's length and its two checksums.
UNREADABLE = (OSError, ValueError)  # The core raises the second for a name that is too long.
# By the number in a Summary.
COMPRESSIONS = ("none", "gzip", "zlib", "zstd", "snappy", "snappy")

Chunk = _native.Chunk | Picked


class DamagedRange(NamedTuple):
    record: int  # Numbered as in the readers' errors: each earlier range counts as one record.
    begin: int
    end: int
    cause: str

    @property
    def is_other_format(self) -> bool:
        return self.cause.startswith("this is not a TFRecord file")


@dataclass
class FileReport:
    path: bytes  # If it is a Part, the report covers only its records.
    compression: str = "none"
    records: int = 0  # The intact ones.
    stream_bytes: int = 0  # After inflating.
    damage: list[DamagedRange] = field(default_factory=list)
    error: str | None = None  # Names the file.

    @property
    def name(self) -> str:
        return as_text(self.path)

    @property
    def ok(self) -> bool:
        return not self.damage and self.error is None

    def read(self, spare_threads: int = 0, stride: int = 0) -> Iterator[Chunk]:
        """The file's chunks. Each is added to this report after the caller has seen it.

        After each, up to `stride` intact bytes go into the report without being yielded.
        """
        try:
            if isinstance(self.path, Part):
                yield from self._pick(self.path)
            else:
                yield from self._scan(spare_threads, stride)
        except UNREADABLE as error:
            self.error = explain(error)

    def numbers_in(self, chunk: Chunk) -> Sequence[int]:
        """The numbers, in the file, of the records that `read` has just given."""
        if isinstance(chunk, Picked):
            return chunk.numbers
        first = self.records + len(self.damage)
        return range(first, first + chunk.records)

    def _scan(self, spare_threads: int, stride: int) -> Iterator[_native.Chunk]:
        if isinstance(path := self.path, ListedPath):
            _native.Catalog([path], [path.summary], path.index_dir).check_all()
        scan = _native.Scan(self.path, spare_threads)
        for chunk in scan:
            self.compression = scan.compression.lower() or "none"
            yield chunk
            self.records += chunk.records
            self.stream_bytes = chunk.end
            if lost := chunk.damage:
                number = self.records + len(self.damage)
                self.damage.append(DamagedRange(number, lost.begin, lost.end, lost.cause))
            chunk.release()  # Each of many threads would keep a record, however large.
            records, passed = scan.skip_intact(stride)
            self.records += records
            self.stream_bytes += passed
        self.compression = scan.compression.lower() or "none"  # It may have no chunks.

    def _pick(self, part: Part) -> Iterator[Picked]:
        self.compression = COMPRESSIONS[part.summary.compression]
        # Only a scan tells a range's bytes and its cause.
        whole_file = functools.cache(lambda: check_path(part.file))
        for picked in part.read():
            for number in picked.damaged:
                if not (before := [each for each in whole_file().damage if each.record <= number]):
                    raise DataLossError(f"{self.name}: record {number} cannot be read")
                self.damage.append(before[-1]._replace(record=number))
            yield picked
            self.records += picked.records
            self.stream_bytes += framed_size(picked)

    def read_as(self, job: Job, stride: int = 0) -> Iterator[Chunk]:
        """Like `read`, and moves the progress bar."""
        for chunk in self.read(job.spare_threads, stride):
            if self.compression == "none":  # Otherwise these are not offsets in the file.
                job.reach(self.stream_bytes + framed_size(chunk))
            yield chunk

    def problems(self) -> Iterator[str]:
        """A line for each damaged range and for the error."""
        stream = "" if self.compression == "none" else " of the uncompressed data"
        for lost in self.damage:
            where = f"record {lost.record}, bytes {lost.begin} to {lost.end}{stream}: "
            yield f"{self.name}: {'' if lost.is_other_format else where}{lost.cause}"
        if self.error is not None:
            yield self.error

    def to_json(self) -> Json:
        return {
            "path": self.name,
            "ok": self.ok,
            "compression": self.compression,
            "records": self.records,
            "damage": [lost._asdict() for lost in self.damage],
            "error": self.error,
        }


def framed_size(chunk: Chunk) -> int:
    """Its bytes in a plain file."""
    if isinstance(chunk, Picked):
        return sum(chunk.sizes()) + FRAMING_BYTES * chunk.records
    return chunk.end - chunk.begin


def check_file(job: Job) -> FileReport:
    report = FileReport(job.path)
    for _ in report.read_as(job, stride=64 * 2**20):
        pass
    return report


def check_path(path: bytes) -> FileReport:
    return check_file(Job(path, 0, 0, lambda _: None))


def all_ok(reports: Sequence[FileReport]) -> bool:
    return all(report.ok for report in reports)


def total_records(reports: Sequence[FileReport]) -> int:
    return sum(report.records for report in reports)


def warn_of_problems(reports: Sequence[FileReport]) -> None:
    for report in reports:
        for problem in report.problems():
            warn(problem)


def reports_to_json(reports: Sequence[FileReport]) -> Json:
    """What the JSON results of all commands share."""
    files = [report.to_json() for report in reports]
    return {"ok": all_ok(reports), "records": total_records(reports), "files": files}
