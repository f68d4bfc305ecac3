"""The commands, their arguments and their exit codes."""

import os
import sys
from collections.abc import Sequence
from typing import Annotated

import typer

from dataops_records._select.manifests import resolved
from dataops_records._select.rows import Rows
from dataops_records._select.selection import Mix, Records, paths_of
from dataops_records._storage.paths import Found, find, warn_of_missing_shards
from dataops_records._storage.trees import root_of
from dataops_records._write.compression import Compression
from dataops_records._write.shards import MAX_SHARDS
from dataops_records.cli import (
    caching,
    converting,
    counting,
    heading,
    inspecting,
    parquet,
    verifying,
)
from dataops_records.cli.lengths import Packing
from dataops_records.cli.output import UsageError, explain, flush, warn
from dataops_records.cli.parquet import Format
from dataops_records.cli.parquet_files import are_parquet
from dataops_records.cli.quantities import byte_count, count_or_fraction
from dataops_records.cli.selecting import Choice, narrowed, saved_selection, selection_of

_app = typer.Typer(
    help="Count, check, look into and rewrite TFRecord files.",
    epilog="Exit codes: 0 for success, 1 for damaged, missing or unreadable data, 2 for wrong use.",
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)

Paths = Annotated[
    list[str],
    typer.Argument(metavar="PATH", help="Files, globs and folders.", show_default=False),
]
Json = Annotated[bool, typer.Option("--json", help="Print the result as JSON.")]
IndexDir = Annotated[
    str | None,
    typer.Option(metavar="DIR", help="Where indexes are kept.", show_default="the user's cache"),
]
Select = Annotated[
    str | None,
    typer.Option(
        metavar="PART",
        help="Only these records, such as '[100:200]', '[:10%]' or a split of a TFDS folder.",
    ),
]
AllowMissing = Annotated[
    bool,
    typer.Option("--allow-missing", help="Do not fail if shards or TFDS's records are missing."),
]


def _composite(arguments: Sequence[str], part: str | None) -> Mix | Rows | None:
    """The mix or rows in the manifest that is the only argument, if there is such a one."""
    try:
        source = resolved(list(arguments))
    except ValueError as error:
        raise UsageError(str(error)) from None
    if not isinstance(source, Mix | Rows):
        return None
    if part is not None:
        raise UsageError(f"{arguments[0]} holds a mix or rows, which --select cannot divide")
    return source


def _files_of(source: Records) -> Found:
    return Found(list(dict.fromkeys(paths_of(source))), set(), [], is_one_file=True)


def _find(arguments: Sequence[str]) -> Found:
    try:
        if (saved := saved_selection(arguments)) is not None:
            return _files_of(saved)
        found = find(arguments, warn)
    except (FileNotFoundError, ValueError) as error:
        raise UsageError(str(error)) from None
    if not found.is_one_file:
        warn_of_missing_shards(found.paths, warn)
    return found


def _chosen(
    arguments: Sequence[str], part: str | None, index_dir: str | None, first: int | None = None
) -> Found:
    choice = Choice(part, first=first, keeps_order=first is not None)
    return narrowed(arguments, _find(arguments), choice, index_dir)


def _exit(ok: bool) -> None:
    raise typer.Exit(0 if ok else 1)


@_app.command()
def count(
    paths: Paths, select: Select = None, index_dir: IndexDir = None, as_json: Json = False
) -> None:
    """Count the records of each file and of all. A file with no index gets one."""
    if (source := _composite(paths, select)) is not None:
        _exit(counting.count_source(source, paths[0], index_dir, as_json=as_json))
    _exit(counting.count(_chosen(paths, select, index_dir).paths, index_dir, as_json=as_json))


@_app.command()
def verify(
    paths: Paths,
    select: Select = None,
    decode: Annotated[
        bool, typer.Option("--decode", help="Also decode every image and array.")
    ] = False,
    allow_missing: AllowMissing = False,
    index_dir: IndexDir = None,
    as_json: Json = False,
) -> None:
    """Check every checksum, and list damaged ranges and missing shards."""
    source = _composite(paths, select)
    found = _chosen(paths, select, index_dir) if source is None else _files_of(source)
    _exit(verifying.verify(found, decode=decode, allow_missing=allow_missing, as_json=as_json))


@_app.command()
def inspect(
    paths: Paths,
    select: Select = None,
    sample: Annotated[
        int, typer.Option(min=1, metavar="N", help="Decode about this many records.")
    ] = 10_000,
    decode_all: Annotated[bool, typer.Option("--all", help="Decode every record.")] = False,
    for_numpy: Annotated[
        bool, typer.Option("--numpy", help="Print specs that need no TensorFlow.")
    ] = False,
    preview: Annotated[
        str | None, typer.Option(metavar="FILE.png", help="Draw the first images and their labels.")
    ] = None,
    pack: Annotated[
        int | None,
        typer.Option(min=1, metavar="LENGTH", help="Count the rows and padding of `pack`."),
    ] = None,
    index_dir: IndexDir = None,
    as_json: Json = False,
) -> None:
    """Describe the records and their features, and print a features dict to paste."""
    if preview is not None and (root_of(os.fsencode(preview)) or preview[-4:].lower() != ".png"):
        raise UsageError("--preview needs the name of a local file that ends in .png")
    whole = _find(paths)
    found, packing = narrowed(paths, whole, Choice(select, keeps_order=False), index_dir), None
    if pack is not None:
        chosen = selection_of(paths, whole, select)
        packing = Packing(whole.paths if chosen is None else chosen, pack, index_dir)
    records = None if decode_all else sample
    _exit(
        inspecting.inspect(found, records, preview, packing, for_numpy=for_numpy, as_json=as_json)
    )


@_app.command()
def head(
    paths: Paths,
    records: Annotated[
        int, typer.Option("--records", "-n", min=0, metavar="N", help="How many, in all.")
    ] = 10,
    select: Select = None,
    features: Annotated[
        list[str] | None, typer.Option(metavar="A,B", help="Print only these features.")
    ] = None,
    full: Annotated[
        bool, typer.Option("--full", help="Do not shorten long values on a terminal.")
    ] = False,
    index_dir: IndexDir = None,
    raw: Annotated[bool, typer.Option("--raw", help="Print Examples in base64 too.")] = False,
    _json: Annotated[bool, typer.Option("--json", help="The output is JSON either way.")] = False,
) -> None:
    """Print the first records as JSON lines."""
    if raw and features:
        raise UsageError("--features has no effect with --raw")
    shortens = not full and sys.stdout is not None and sys.stdout.isatty()
    printer = heading.Printer(raw=raw, features=features or (), shortens=shortens)
    _exit(heading.head(_chosen(paths, select, index_dir, records).paths, records, printer))


@_app.command()
def index(
    paths: Paths,
    select: Select = None,
    index_dir: IndexDir = None,
    dali: Annotated[
        bool,
        typer.Option("--dali", help="Also write DALI's text index, as NAME.idx in --index-dir."),
    ] = False,
    manifest: Annotated[
        str | None,
        typer.Option(
            metavar="NAME.dataops",
            help="Also write a manifest. Indexes then go beside it, unless --index-dir is given.",
        ),
    ] = None,
    as_json: Json = False,
) -> None:
    """Build the indexes that are missing, stale or corrupt."""
    source: Records | None = _composite(paths, select)
    if source is None:
        source = selection_of(paths, found := _find(paths), select)
    files = (found if source is None else _files_of(source)).paths
    _exit(counting.index(files, source, index_dir, manifest, export_dali=dali, as_json=as_json))


@_app.command()
def convert(
    paths: Paths,
    out: Annotated[str, typer.Option(metavar="DIR", help="The folder for the new shards.")],
    form: Annotated[
        Format | None,
        typer.Option(
            "--format",
            "--to",
            case_sensitive=False,
            help="Of the new shards. The input may be of either.",
            show_default="parquet if --out ends in .parquet, else tfrecord",
        ),
    ] = None,
    compression: Annotated[
        Compression | None,
        typer.Option(
            case_sensitive=False, help="Of the new shards.", show_default="none; zstd for Parquet"
        ),
    ] = None,
    shards: Annotated[
        int | None,
        typer.Option(
            min=1,
            max=MAX_SHARDS,
            metavar="N",
            help="Divide the records evenly among this many shards.",
            show_default="one for each input",
        ),
    ] = None,
    shard_bytes: Annotated[
        str | None,
        typer.Option(metavar="SIZE", help="End each shard at this size, such as 100MB."),
    ] = None,
    select: Select = None,
    sample: Annotated[
        str | None,
        typer.Option(metavar="N", help="Only N records at random, or a fraction such as 0.1."),
    ] = None,
    shuffle: Annotated[bool, typer.Option("--shuffle", help="Shuffle all records.")] = False,
    seed: Annotated[
        int | None,
        typer.Option(min=0, metavar="N", help="For --shuffle and --sample.", show_default="0"),
    ] = None,
    drop_damaged: Annotated[
        bool, typer.Option("--drop-damaged", help="Leave out damaged ranges instead of failing.")
    ] = False,
    allow_missing: AllowMissing = False,
    merge_splits: Annotated[
        bool, typer.Option("--merge-splits", help="Join the splits of a TFDS folder.")
    ] = False,
    prefix: Annotated[
        str, typer.Option(metavar="NAME", help="Shards are NAME-00000-of-00008.tfrecord.")
    ] = "part",
    index_dir: IndexDir = None,
    as_json: Json = False,
) -> None:
    """Rewrite files as new shards, also to and from Parquet. Never overwrites a file."""
    if seed is not None and not shuffle and sample is None:
        raise UsageError("--seed has no effect without --shuffle or --sample")
    if shards is not None and shard_bytes is not None:
        raise UsageError("give --shards or --shard-bytes, but not both")
    share = None if sample is None else count_or_fraction("--sample", sample)
    target = form or Format.of_name(out)
    usual = Compression.ZSTD if target == Format.PARQUET else Compression.NONE
    options = converting.Options(
        folder=os.fsencode(out),
        prefix=os.fsencode(prefix),
        compression=compression or usual,
        shards=shards,
        shard_bytes=None if shard_bytes is None else byte_count("--shard-bytes", shard_bytes),
        choice=Choice(select, share, seed=seed or 0),
        shuffle_seed=(seed or 0) if shuffle else None,
        drop_damaged=drop_damaged,
        allow_missing=allow_missing,
        merge_splits=merge_splits,
        index_dir=index_dir,
    )
    found = _find(paths)
    if target == Format.PARQUET or are_parquet(found.paths):
        _exit(parquet.convert(paths, found, options, target, as_json=as_json))
    _exit(converting.convert(paths, found, options, as_json=as_json))


@_app.command()
def cache(
    clear: Annotated[bool, typer.Option("--clear", help="Empty it. Running jobs go on.")] = False,
    cache_dir: Annotated[
        str | None,
        typer.Option(metavar="DIR", help="Where it is.", show_default="DATAOPS_CACHE_DIR"),
    ] = None,
    as_json: Json = False,
) -> None:
    """Show how much of what was fetched from buckets is kept on disk."""
    caching.cache(cache_dir, clear=clear, as_json=as_json)


def run(arguments: Sequence[str]) -> int:
    """Runs one command line and returns its exit code."""
    try:
        try:
            _app(list(arguments), prog_name="dataops")
        finally:
            flush()
    except SystemExit as done:  # Typer always ends so.
        return int(done.code or 0)
    except UsageError as error:
        warn(str(error))
        return 2
    except OSError as error:
        warn(explain(error))
    except MemoryError:
        warn("out of memory")
    return 1
