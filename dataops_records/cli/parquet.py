"""`dataops convert` to and from Parquet.

Options that choose or shuffle records work on TFRecord files. With those, the records go through
temporary ones, so they mean the same whatever the format.
"""

import os
import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from enum import Enum
from functools import partial

from dataops_records._base.progress import progress_bar
from dataops_records._storage.paths import Found, names_in
from dataops_records._storage.trees import root_of
from dataops_records._write.compression import Compression
from dataops_records._write.output import Output
from dataops_records._write.shards import even_counts, write_shards
from dataops_records._write.staging import Staging
from dataops_records.cli import converting, parquet_files
from dataops_records.cli.converting import Options
from dataops_records.cli.output import UsageError, as_text, print_json, print_line, warn
from dataops_records.cli.parquet_files import SUFFIX, ParquetInput, Unconvertible
from dataops_records.cli.parts import Part
from dataops_records.cli.reports import FileReport, all_ok, total_records
from dataops_records.cli.selecting import narrowed
from dataops_records.cli.verifying import check_files


class Format(str, Enum):
    TFRECORD = "tfrecord"
    PARQUET = "parquet"

    @classmethod
    def of_name(cls, path: str) -> "Format":
        return cls.PARQUET if os.fsencode(path).endswith(SUFFIX) else cls.TFRECORD


@contextmanager
def _scratch(staging: Staging) -> Iterator[tuple[Output, bytes]]:
    """For temporary TFRecord files, with the folder of their indexes."""
    indexes = staging.new_path()
    with Output(staging.new_path(), Compression.NONE, indexes) as output:
        yield output, indexes


@contextmanager
def _progress(rows: int, size: int) -> Iterator[Callable[[int], None]]:
    """Is told of rows, and shows bytes."""
    with progress_bar("Converting", size) as advance:
        yield lambda done: advance(done * size // max(rows, 1))


def _check_free(folder: bytes, pattern: bytes) -> None:
    names = names_in(folder) if root_of(folder) or os.path.isdir(folder) else ()
    if taken := [name for name in names if re.fullmatch(pattern, name)]:
        raise UsageError(
            f"{as_text(os.path.join(folder, min(taken)))} exists, and convert neither overwrites "
            "files nor mixes with shards; choose another --out or --prefix"
        )


def _write_parquet(
    name: bytes | None, reports: Sequence[FileReport], output: Output, options: Options
) -> dict[bytes, int]:
    """Writes the one file `name`, or else shards."""
    paths, counts = [each.path for each in reports], converting.shard_counts(reports, options)
    is_whole = all_ok(reports) and not any(isinstance(path, Part) for path in paths)
    indexes: str | bytes | None = options.index_dir
    with _scratch(output.staging) as (scratch, own_indexes):
        if counts is None or not is_whole or options.shuffle_seed is not None:
            staged = converting.write_records(reports, scratch, options)
            paths, counts, indexes = list(staged), list(staged.values()), own_indexes
        names = [name] if name else parquet_files.shard_names(options.prefix, len(counts))
        shards = dict(zip(names, counts, strict=True))
        size = sum(report.stream_bytes for report in reports)
        with _progress(total_records(reports), size) as advance:
            parquet_files.write_parquet(paths, indexes, output, shards, advance)
    return {os.path.join(output.folder, each): count for each, count in shards.items()}


def _to_parquet(arguments: Sequence[str], found: Found, options: Options, as_json: bool) -> bool:
    if options.compression == Compression.ZLIB:
        raise UsageError("Parquet has no zlib; choose --compression zstd, gzip or none")
    is_divided = (options.shards or 1) > 1 or options.shard_bytes
    name, taken = None, re.escape(options.prefix) + rb"-\d+-of-\d+" + re.escape(SUFFIX)
    if options.folder.endswith(SUFFIX) and not (is_divided or os.path.isdir(options.folder)):
        folder, name = os.path.split(options.folder)
        options = options._replace(folder=folder or b".", prefix=name, shards=1)
        taken = re.escape(name)
    _check_free(converting.checked_folders(options)[0], taken)
    write = partial(_write_parquet, name)
    return converting.convert(arguments, found, options, as_json=as_json, write=write)


def _write_records(source: ParquetInput, output: Output, options: Options) -> dict[bytes, int]:
    rows = sum(source.counts)

    def write(target: Output, counts: list[int] | None) -> dict[bytes, int]:
        with _progress(rows, source.size) as advance, parquet_files.as_unconvertible(""):
            batches = source.batches(advance)
            return write_shards(target, options.prefix, batches, counts, options.shard_bytes)

    choice = options.choice
    if options.shuffle_seed is None and choice.text is None and choice.sample is None:
        if options.shard_bytes:
            return write(output, None)
        return write(output, even_counts(rows, options.shards) if options.shards else source.counts)
    with _scratch(output.staging) as (scratch, indexes):
        staged = Found(list(write(scratch, source.counts)), set(), [])
        if not (chosen := narrowed([], staged, choice, os.fsdecode(indexes)).paths):
            raise UsageError("no record is chosen, so there is nothing to convert")
        return converting.write_records(check_files(chosen), output, options)


def _from_parquet(found: Found, options: Options, as_json: bool) -> bool:
    folder, indexes = converting.checked_folders(options)
    converting.check_outside_input(folder, found)
    with Output(folder, options.compression, indexes) as output:
        source = ParquetInput(found, output.staging)
        plan = _write_records(source, output, options)
    if as_json:
        files = zip(map(as_text, found.paths), source.counts, strict=True)
        read = [{"path": path, "ok": True, "records": rows} for path, rows in files]
        print_json({"ok": True, "files": read, "missing": []} | converting.plan_to_json(plan))
    else:
        print_line(converting.describe_plan(plan, folder))
    return True


def convert(
    arguments: Sequence[str], found: Found, options: Options, target: Format, *, as_json: bool
) -> bool:
    """Like `converting.convert`, where the input or `target` is Parquet."""
    parquet_files.require_pyarrow()
    try:
        if target == Format.TFRECORD:
            return _from_parquet(found, options, as_json)
        if parquet_files.are_parquet(found.paths):
            raise UsageError("the input is Parquet already; pass --format tfrecord")
        return _to_parquet(arguments, found, options, as_json)
    except Unconvertible as error:
        warn(f"nothing was written: {error}")
        if as_json:
            print_json({"ok": False, "error": str(error)} | converting.plan_to_json({}))
        return False
