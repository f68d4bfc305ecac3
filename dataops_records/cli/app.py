"""The commands, their arguments and their exit codes."""

import os
from collections.abc import Sequence
from typing import Annotated

import typer

from dataops_records._storage.paths import Found, find, warn_of_missing_shards
from dataops_records._storage.trees import root_of
from dataops_records._write.compression import Compression
from dataops_records._write.shards import MAX_SHARDS
from dataops_records.cli import caching, converting, counting, heading, inspecting, verifying
from dataops_records.cli.output import UsageError, explain, flush, warn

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
AllowMissing = Annotated[
    bool,
    typer.Option("--allow-missing", help="Do not fail if shards or TFDS's records are missing."),
]


def _find(arguments: Sequence[str]) -> Found:
    try:
        found = find(arguments, warn)
    except (FileNotFoundError, ValueError) as error:
        raise UsageError(str(error)) from None
    if not found.is_one_file:
        warn_of_missing_shards(found.paths, warn)
    return found


def _files(arguments: Sequence[str]) -> list[bytes]:
    return _find(arguments).paths


def _exit(ok: bool) -> None:
    raise typer.Exit(0 if ok else 1)


@_app.command()
def count(paths: Paths, index_dir: IndexDir = None, as_json: Json = False) -> None:
    """Count the records of each file and of all. A file with no index gets one."""
    _exit(counting.count(_files(paths), index_dir, as_json=as_json))


@_app.command()
def verify(
    paths: Paths,
    decode: Annotated[
        bool, typer.Option("--decode", help="Also decode every image and array.")
    ] = False,
    allow_missing: AllowMissing = False,
    as_json: Json = False,
) -> None:
    """Check every checksum, and list damaged ranges and missing shards."""
    _exit(
        verifying.verify(_find(paths), decode=decode, allow_missing=allow_missing, as_json=as_json)
    )


@_app.command()
def inspect(
    paths: Paths,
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
    as_json: Json = False,
) -> None:
    """Describe the records and their features, and print a features dict to paste."""
    if preview is not None and (root_of(os.fsencode(preview)) or preview[-4:].lower() != ".png"):
        raise UsageError("--preview needs the name of a local file that ends in .png")
    records = None if decode_all else sample
    _exit(inspecting.inspect(_find(paths), records, preview, for_numpy=for_numpy, as_json=as_json))


@_app.command()
def head(
    paths: Paths,
    records: Annotated[
        int, typer.Option("--records", "-n", min=0, metavar="N", help="How many, in all.")
    ] = 10,
    raw: Annotated[bool, typer.Option("--raw", help="Print Examples in base64 too.")] = False,
    _json: Annotated[bool, typer.Option("--json", help="The output is JSON either way.")] = False,
) -> None:
    """Print the first records as JSON lines."""
    _exit(heading.head(_files(paths), records, raw=raw))


@_app.command()
def index(
    paths: Paths,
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
    _exit(counting.index(_files(paths), index_dir, manifest, export_dali=dali, as_json=as_json))


@_app.command()
def convert(
    paths: Paths,
    out: Annotated[str, typer.Option(metavar="DIR", help="The folder for the new shards.")],
    compression: Annotated[
        Compression, typer.Option(case_sensitive=False, help="Of the new shards.")
    ] = Compression.NONE,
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
    shuffle: Annotated[bool, typer.Option("--shuffle", help="Shuffle all records.")] = False,
    seed: Annotated[
        int | None, typer.Option(min=0, metavar="N", help="For --shuffle.", show_default="0")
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
    """Rewrite files as new shards. Never overwrites a file."""
    if seed is not None and not shuffle:
        raise UsageError("--seed has no effect without --shuffle")
    options = converting.Options(
        folder=os.fsencode(out),
        prefix=os.fsencode(prefix),
        compression=compression,
        shards=shards,
        shuffle_seed=(seed or 0) if shuffle else None,
        drop_damaged=drop_damaged,
        allow_missing=allow_missing,
        merge_splits=merge_splits,
        index_dir=index_dir,
    )
    _exit(converting.convert(paths, _find(paths), options, as_json=as_json))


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
