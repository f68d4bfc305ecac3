"""`dataops convert`.

The input is read twice. The first pass finds all damage before anything is written, and gives the
counts that cut the records into even shards without changing their order.
"""

import os
import random
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

from dataops_records._base.errors import DataLossError
from dataops_records._base.progress import progress_bar
from dataops_records._storage.paths import index_folder
from dataops_records._write.compression import Compression
from dataops_records._write.output import Output, destination
from dataops_records._write.shards import check_free, check_prefix, even_counts, write_shards
from dataops_records.cli.output import UsageError, as_text, plural, print_json, print_line, warn
from dataops_records.cli.parallel import cores
from dataops_records.cli.reports import (
    FRAMING_BYTES,
    FileReport,
    all_ok,
    reports_to_json,
    total_records,
    warn_of_problems,
)
from dataops_records.cli.shuffling import shuffled
from dataops_records.cli.verifying import check_files


class Options(NamedTuple):
    folder: bytes
    prefix: bytes
    compression: Compression
    shards: int | None  # None: one for each input.
    shuffle_seed: int | None  # None: keep the order.
    drop_damaged: bool
    index_dir: str | None


def _checked(options: Options) -> tuple[bytes, bytes]:
    """The folders for shards and indexes.

    No existing name is ever written to, which keeps the inputs safe however they are linked.
    """
    try:
        folder = destination("--out", options.folder)
        check_prefix("--prefix", options.prefix)
        if os.path.lexists(folder) and not os.path.isdir(folder):
            raise UsageError(f"--out {as_text(folder)} is not a folder")
        check_free(folder, options.prefix)
        return folder, index_folder(options.index_dir)
    except (ValueError, FileExistsError) as error:
        raise UsageError(str(error)) from None


def _refusal(reports: Sequence[FileReport], drop_damaged: bool) -> str | None:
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


def _counts(reports: Sequence[FileReport], options: Options) -> list[int]:
    """How many records each shard gets."""
    if options.shards is None and options.shuffle_seed is None:
        return [report.records for report in reports]
    return even_counts(total_records(reports), options.shards or len(reports))


def _write(reports: Sequence[FileReport], output: Output, options: Options) -> dict[bytes, int]:
    """Returns the path of each shard, and how many records it has."""
    size = sum(report.stream_bytes for report in reports)
    passes = 1 if options.shuffle_seed is None else 2
    counts = _counts(reports, options)
    with progress_bar("Converting", passes * size) as advance:
        batches = _reread(reports, advance)
        if options.shuffle_seed is not None:
            rng = random.Random(options.shuffle_seed)
            batches = shuffled(batches, total_records(reports), size, rng, output.staging.new_path)
            batches = _with_progress(batches, advance)
        paths = write_shards(output, options.prefix, batches, counts)
    return dict(zip(paths, counts, strict=True))


def _with_progress(
    batches: Iterator[list[bytes]], advance: Callable[[int], None]
) -> Iterator[list[bytes]]:
    for batch in batches:
        yield batch
        advance(sum(map(len, batch)) + FRAMING_BYTES * len(batch))


def convert(paths: Sequence[bytes], options: Options, *, as_json: bool) -> bool:
    folder, indexes = _checked(options)
    reports = check_files(paths)
    warn_of_problems(reports)
    plan: dict[bytes, int] = {}
    if refusal := _refusal(reports, options.drop_damaged):
        warn(f"nothing was written: {refusal}")
    else:
        with Output(folder, options.compression, indexes) as output:
            plan = _write(reports, output, options)

    if as_json:
        shards = [{"path": as_text(path), "records": records} for path, records in plan.items()]
        written = {"ok": not refusal, "records": sum(plan.values()), "shards": shards}
        print_json(reports_to_json(reports) | written)
    elif not refusal:
        ranges = sum(len(report.damage) for report in reports)
        dropped = f"; dropped {plural(ranges, 'damaged range')}" if ranges else ""
        records = plural(total_records(reports), "record")
        print_line(f"Wrote {records} to {plural(len(plan), 'shard')} in {as_text(folder)}{dropped}")
    return not refusal
