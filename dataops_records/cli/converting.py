"""`dataops convert`.

The input is read twice. The first pass finds all damage before anything is written, and gives the
counts that divide the records into even shards without changing their order.
"""

import os
import random
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from typing import NamedTuple

from dataops_records._base.errors import DataLossError
from dataops_records._base.progress import progress_bar
from dataops_records._storage.paths import Found, find, index_folder
from dataops_records._storage.patterns import has_wildcard, is_hidden
from dataops_records._storage.trees import root_of
from dataops_records._write.compression import Compression
from dataops_records._write.output import Output, destination
from dataops_records._write.shards import (
    MAX_SHARDS,
    SHARD_BYTES,
    check_free,
    check_prefix,
    even_counts,
    write_shards,
)
from dataops_records.cli.completeness import TfdsSplit, find_gaps, tfds_splits
from dataops_records.cli.output import (
    Json,
    UsageError,
    as_text,
    plural,
    print_json,
    print_line,
    warn,
)
from dataops_records.cli.parallel import cores
from dataops_records.cli.parts import Part
from dataops_records.cli.reports import (
    FRAMING_BYTES,
    FileReport,
    all_ok,
    framed_size,
    reports_to_json,
    total_records,
    warn_of_problems,
)
from dataops_records.cli.selecting import Choice, narrowed
from dataops_records.cli.shuffling import shuffled
from dataops_records.cli.verifying import check_files


class Options(NamedTuple):
    folder: bytes
    prefix: bytes
    compression: Compression
    shards: int | None  # With neither this nor the next, there is one for each input.
    shard_bytes: int | None
    choice: Choice
    shuffle_seed: int | None  # None: keep the order.
    drop_damaged: bool
    allow_missing: bool
    merge_splits: bool
    index_dir: str | None


def checked_folders(options: Options) -> tuple[bytes, bytes]:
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


def _identity(folder: bytes) -> bytes:
    return folder.rstrip(b"/") if root_of(folder) else os.path.realpath(folder)


def check_outside_input(folder: bytes, found: Found) -> None:
    """Readers of an input folder would find the new shards too, and so every record twice."""
    path = _identity(folder)
    while path not in found.folders:
        path, name = os.path.split(path)
        if not name or is_hidden(name):
            return
    raise UsageError(
        f"--out {as_text(folder)} lies within the input folder {as_text(path)}, which would then "
        "hold every record twice; choose a folder outside it"
    )


def _warn_if_doubled(arguments: Sequence[str], found: Found, folder: bytes) -> None:
    """For input that was named by file or glob. Only the user knows how it will be read."""
    is_doubled = _identity(folder) in map(_identity, set(map(os.path.dirname, found.paths)))
    if not is_doubled and any(has_wildcard(os.fsencode(each)) for each in arguments):
        with suppress(OSError):
            is_doubled = len(find(arguments, lambda _: None).paths) > len(found.paths)
    if is_doubled:
        warn("the new shards lie among the input, so a folder or glob may give each record twice")


def _check_one_split(splits: Sequence[TfdsSplit]) -> None:
    """Merged splits would put the records for validation among those for training."""
    for folder in dict.fromkeys(split.folder for split in splits):
        own = [split for split in splits if split.folder == folder and split.paths]
        if len(own) < 2:
            continue
        names = ", ".join(split.name for split in own)
        message = f"the input has several splits of {as_text(folder or b'.')} ({names})"
        if own[0].is_in_whole_folder:
            glob = as_text(os.path.join(folder, os.fsencode(f"*-{own[0].name}.*")))
            raise UsageError(
                f"{message}; convert each on its own, as with '{glob}', or pass --merge-splits"
            )
        warn(f"{message}, which the new shards will merge")


def _refusal(reports: Sequence[FileReport], drop_damaged: bool) -> str | None:
    """Why these files cannot be converted."""
    if all_ok(reports):
        return None
    if any(r.error or any(lost.is_other_format for lost in r.damage) for r in reports):
        return "leave out the files that are unreadable or of another kind"
    if not total_records(reports):
        return "no record is intact"
    return None if drop_damaged else "--drop-damaged converts the intact records"


def _reread(reports: Sequence[FileReport], advance: Callable[[int], None]) -> Iterator[list[bytes]]:
    for first in reports:
        again = FileReport(first.path)
        for chunk in again.read(cores() - 1):
            yield chunk.payloads()
            advance(framed_size(chunk))
        if again != first:
            raise DataLossError(again.error or f"{first.name}: it changed during the conversion")


def shard_counts(reports: Sequence[FileReport], options: Options) -> list[int] | None:
    """How many records each shard gets, unless their bytes decide."""
    if options.shard_bytes or (options.choice.sample and not options.shards):
        size = sum(report.stream_bytes for report in reports)
        if min(total_records(reports), size / (options.shard_bytes or SHARD_BYTES)) > MAX_SHARDS:
            raise UsageError(f"--shard-bytes is too small: the limit is {MAX_SHARDS:,} shards")
        return None
    # A selection in another order than the files' comes back to each of them many times.
    is_selected = any(isinstance(report.path, Part) for report in reports)
    inputs = len({report.path for report in reports}) if is_selected else len(reports)
    if options.shards is None and options.shuffle_seed is None and inputs == len(reports):
        return [report.records for report in reports]
    return even_counts(total_records(reports), options.shards or inputs)


def write_records(
    reports: Sequence[FileReport], output: Output, options: Options
) -> dict[bytes, int]:
    """Returns the path of each shard, and how many records it has."""
    size = sum(report.stream_bytes for report in reports)
    passes = 1 if options.shuffle_seed is None else 2
    counts = shard_counts(reports, options)
    with progress_bar("Converting", passes * size) as advance:
        batches = _reread(reports, advance)
        if options.shuffle_seed is not None:
            rng = random.Random(options.shuffle_seed)
            batches = shuffled(batches, total_records(reports), size, rng, output.staging.new_path)
            batches = _with_progress(batches, advance)
        return write_shards(output, options.prefix, batches, counts, options.shard_bytes)


def _with_progress(
    batches: Iterator[list[bytes]], advance: Callable[[int], None]
) -> Iterator[list[bytes]]:
    for batch in batches:
        yield batch
        advance(sum(map(len, batch)) + FRAMING_BYTES * len(batch))


def plan_to_json(plan: dict[bytes, int]) -> Json:
    shards = [{"path": as_text(path), "records": records} for path, records in plan.items()]
    return {"records": sum(plan.values()), "shards": shards}


def describe_plan(plan: dict[bytes, int], folder: bytes) -> str:
    records, shards = plural(sum(plan.values()), "record"), plural(len(plan), "shard")
    return f"Wrote {records} to {shards} in {as_text(folder)}"


def convert(
    arguments: Sequence[str],
    found: Found,
    options: Options,
    *,
    as_json: bool,
    write: Callable[[Sequence[FileReport], Output, Options], dict[bytes, int]] = write_records,
) -> bool:
    """`found` is what the paths in `arguments` name."""
    folder, indexes = checked_folders(options)
    check_outside_input(folder, found)
    chosen = narrowed(arguments, found, options.choice, options.index_dir)
    if not chosen.paths:
        raise UsageError("no record is chosen, so there is nothing to convert")
    splits = tfds_splits(chosen)
    if not options.merge_splits:
        _check_one_split(splits)
    reports = check_files(chosen.paths)
    gaps = find_gaps(chosen, splits, reports)
    warn_of_problems(reports)
    for gap in gaps:
        warn(str(gap))
    refusal = _refusal(reports, options.drop_damaged)
    if gaps and not options.allow_missing and not refusal:
        refusal = "new shards would hide what is missing; --allow-missing converts the rest"
    plan: dict[bytes, int] = {}
    if refusal:
        warn(f"nothing was written: {refusal}")
    else:
        with Output(folder, options.compression, indexes) as output:
            plan = write(reports, output, options)
        _warn_if_doubled(arguments, found, folder)

    if as_json:
        written = {"ok": not refusal} | plan_to_json(plan)
        print_json(reports_to_json(reports) | written | {"missing": [g.to_json() for g in gaps]})
    elif not refusal:
        ranges = sum(len(report.damage) for report in reports)
        dropped = f"; dropped {plural(ranges, 'damaged range')}" if ranges else ""
        print_line(describe_plan(plan, folder) + dropped)
    return not refusal
