"""`dataops convert`.

The input is read twice. The first pass finds all damage before anything is written, and gives the
counts that cut the records into even shards without changing their order.
"""

import os
import random
import re
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

from dataops_records._errors import DataLossError
from dataops_records._progress import progress_bar
from dataops_records.cli.output import UsageError, as_text, complain, plural, say, say_json
from dataops_records.cli.parallel import cores
from dataops_records.cli.reports import (
    FRAMING_BYTES,
    FileReport,
    all_ok,
    complain_of,
    reports_to_json,
    total_records,
)
from dataops_records.cli.shard_file import Compression, write_shard
from dataops_records.cli.shuffling import shuffled
from dataops_records.cli.staging import Staging
from dataops_records.cli.verifying import check_files


class Options(NamedTuple):
    folder: bytes
    prefix: bytes
    compression: Compression
    shards: int | None  # None: one for each input.
    shuffle_seed: int | None  # None: keep the order.
    drop_damaged: bool


def _check_destination(options: Options) -> None:
    """No existing name is ever written to, which keeps the inputs safe however they are linked."""
    folder = options.folder
    if not options.prefix or b"/" in options.prefix or options.prefix.startswith(b"."):
        raise UsageError('--prefix must be a file name that has no "/" and is not hidden')
    if not folder or b"://" in folder:
        raise UsageError("--out must name a local folder")
    if not os.path.lexists(folder):
        return
    if not os.path.isdir(folder):
        raise UsageError(f"--out {as_text(folder)} is not a folder")
    # Shards of another count or compression would not be overwritten, but a glob would mix them in.
    shard_name = re.compile(re.escape(options.prefix) + rb"-\d+-of-\d+\.tfrecord(\.gz|\.zlib)?")
    if taken := sorted(filter(shard_name.fullmatch, os.listdir(folder))):
        raise UsageError(
            f"{as_text(os.path.join(folder, taken[0]))} exists, and convert neither overwrites "
            "shards nor mixes with them; choose another --out or --prefix"
        )


def _obstacle(reports: Sequence[FileReport], drop_damaged: bool) -> str | None:
    """Why these files cannot be converted."""
    if all_ok(reports):
        return None
    if any(r.error or any(lost.is_foreign_file for lost in r.damage) for r in reports):
        return "leave out the files that are unreadable or of another kind"
    if not total_records(reports):
        return "no record is intact"
    return None if drop_damaged else "--drop-damaged converts the intact records"


def _reread(reports: Sequence[FileReport], advance: Callable[[int], None]) -> Iterator[list[bytes]]:
    for first in reports:
        again = FileReport(first.path)
        for chunk in again.read(cores() - 1):
            yield chunk.payloads()
            advance(chunk.end - chunk.begin)
        if again != first:
            raise DataLossError(again.error or f"{first.name}: it changed during the conversion")


class _Cutter:
    """Hands out a stream of batches so many records at a time."""

    def __init__(self, batches: Iterator[list[bytes]]) -> None:
        self._batches = batches
        self._held: list[bytes] = []

    def take(self, records: int) -> Iterator[list[bytes]]:
        while records > len(self._held):
            records -= len(self._held)
            yield self._held
            self._held = next(self._batches)
        yield self._held[:records]
        del self._held[:records]

    def finish(self) -> None:
        """Lets the stream make the checks that come at its end."""
        for _ in self._batches:
            pass


def _plan(reports: Sequence[FileReport], options: Options) -> dict[bytes, int]:
    """The path of each shard, and how many records it gets."""
    if options.shards is None and options.shuffle_seed is None:
        counts = [report.records for report in reports]
    else:
        shards = options.shards or len(reports)
        each, extra = divmod(total_records(reports), shards)
        counts = [each + (number < extra) for number in range(shards)]
    stem, suffix = os.path.join(options.folder, options.prefix), options.compression.suffix
    return {
        b"%s-%05d-of-%05d.tfrecord%s" % (stem, number, len(counts), suffix): records
        for number, records in enumerate(counts)
    }


def _write(reports: Sequence[FileReport], plan: dict[bytes, int], options: Options) -> None:
    size = sum(report.stream_bytes for report in reports)
    passes = 1 if options.shuffle_seed is None else 2
    with Staging(options.folder) as staging, progress_bar("Converting", passes * size) as advance:
        batches = _reread(reports, advance)
        if options.shuffle_seed is not None:
            rng = random.Random(options.shuffle_seed)
            batches = shuffled(batches, total_records(reports), size, rng, staging.new_path)
            batches = _metered(batches, advance)
        cutter = _Cutter(batches)
        finals = {staging.new_path(): final for final in plan}
        for aside, final in finals.items():
            write_shard(aside, cutter.take(plan[final]), options.compression)
        cutter.finish()
        _check_destination(options)  # Hours may have passed.
        staging.publish(finals)


def _metered(
    batches: Iterator[list[bytes]], advance: Callable[[int], None]
) -> Iterator[list[bytes]]:
    for batch in batches:
        yield batch
        advance(sum(map(len, batch)) + FRAMING_BYTES * len(batch))


def convert(paths: Sequence[bytes], options: Options, *, as_json: bool) -> bool:
    _check_destination(options)
    reports = check_files(paths)
    complain_of(reports)
    plan: dict[bytes, int] = {}
    if obstacle := _obstacle(reports, options.drop_damaged):
        complain(f"nothing was written: {obstacle}")
    else:
        plan = _plan(reports, options)
        _write(reports, plan, options)

    if as_json:
        shards = [{"path": as_text(path), "records": records} for path, records in plan.items()]
        written = {"ok": not obstacle, "records": sum(plan.values()), "shards": shards}
        say_json(reports_to_json(reports) | written)
    elif not obstacle:
        ranges = sum(len(report.damage) for report in reports)
        dropped = f"; dropped {plural(ranges, 'damaged range')}" if ranges else ""
        records, folder = plural(total_records(reports), "record"), as_text(options.folder)
        say(f"Wrote {records} to {plural(len(plan), 'shard')} in {folder}{dropped}")
    return not obstacle
