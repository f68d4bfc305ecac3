"""Checks the arguments that the two `load` functions share, and indexes the files."""

import functools
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from typing import Any, NamedTuple

from dataops_records._base.arguments import corruption_limit, integer
from dataops_records._base.errors import logger
from dataops_records._index.hints import file_hints
from dataops_records._index.indexer import Indexer
from dataops_records._load.plan import SHUFFLE_ARGUMENTS, Plan, Shard, Shuffle
from dataops_records._rows.loading import are_random, check_bad_records, describe_rows
from dataops_records._schema.schema import Schema
from dataops_records._select.manifests import resolved
from dataops_records._select.rows import in_own_folders, index_dir_for, row_sources
from dataops_records._select.selection import Records, describe, paths_of, refuse_mix
from dataops_records._storage.buckets.addresses import is_remote
from dataops_records._storage.paths import PathLike, index_folder

WINDOW_BYTES = 256 * 2**20


class Reading(NamedTuple):
    """The settings that no order depends on, as the core and the op name them."""

    build_index: bool
    index_dir: bytes
    max_corruptions: int  # This and the next are -1 to raise.
    max_mismatches: int
    max_record_bytes: int
    num_threads: int
    file_hints: bytes = b""


def shard_of(shard: Any) -> Shard:
    each = 1
    if hasattr(shard, "num_input_pipelines"):  # A tf.distribute.InputContext.
        index, count = shard.input_pipeline_id, shard.num_input_pipelines
        each, uneven = divmod(shard.num_replicas_in_sync, count)
        # Fewer replicas than pipelines: each pipeline steps on its own, as with parameter servers.
        if each and uneven:
            raise ValueError(f"{shard} does not give each input pipeline equally many replicas")
    else:
        try:
            index, count = (0, 1) if shard is None else shard
        except (TypeError, ValueError):
            raise TypeError(
                f"shard must be (index, count) or a tf.distribute.InputContext, got {shard!r}"
            ) from None
    return Shard(
        integer("the shard index", index), integer("the shard count", count, 1), max(each, 1)
    )


def epochs_of(epochs: int | None) -> int | None:
    return None if epochs is None else integer("epochs", epochs)


def seed_of(seed: int) -> int:
    return integer("seed", seed, -(2**63))


def _shuffle_of(shuffle: Any) -> Shuffle:
    if shuffle is False:
        return Shuffle.NONE
    if not isinstance(shuffle, bool | str | None) or shuffle not in SHUFFLE_ARGUMENTS:
        raise ValueError(
            f'shuffle={shuffle!r} is not one of True, None, "global" and "window". True suits all '
            "storage, and needs no buffer size."
        )
    return Shuffle(SHUFFLE_ARGUMENTS.index(shuffle))


@functools.cache
def _warn_of_global_shuffle_in_bucket() -> None:
    logger.warning(
        'In a bucket, shuffle="global" makes a request for each record, which is slow and may cost '
        "money. shuffle=True reads large pieces."
    )


def plan_load(
    files: Records,
    batch_size: int,
    *,
    shuffle: bool | str | None,
    seed: int | None,
    epochs: int | None,
    shard: Any,
    start: int | str,
    drop_remainder: bool,
    schema: Schema | None,
    window_bytes: int,
    index: str,
    index_dir: PathLike | None,
    on_corruption: str,
    on_mismatch: str,
    max_corruptions: int,
    max_record_bytes: int,
    num_threads: int | None,
    on_change: str = "raise",
    file_errors: Callable[[], AbstractContextManager[None]] = nullcontext,
) -> tuple[Plan, Reading]:
    """`seed` has been checked. `file_errors` translates the errors of reading files."""
    if index not in ("build", "require"):
        raise ValueError(f'index must be "build" or "require", got {index!r}')
    if on_mismatch not in ("raise", "skip"):
        raise ValueError(f'on_mismatch must be "raise" or "skip", got {on_mismatch!r}')
    if on_change not in ("raise", "next_epoch"):
        raise ValueError(f'on_change must be "raise" or "next_epoch", got {on_change!r}')
    rows = row_sources(files)
    for name, value in (("on_corruption", on_corruption), ("on_mismatch", on_mismatch)):
        if value == "skip" and drop_remainder and not rows and not (schema and schema.pads):
            raise ValueError(
                f'{name}="skip" shortens batches, but drop_remainder=True promises full ones. '
                "pad_remainder=True fills them up."
            )
    order = _shuffle_of(shuffle)
    batching: dict[str, Any] = {
        "window_bytes": integer("window_bytes", window_bytes, 1),
        "batch_size": integer("batch_size", batch_size, 1),
        "epochs": epochs_of(epochs),
        "shard": shard_of(shard),
        "drop_remainder": bool(drop_remainder),
        "has_random_features": (schema is not None and schema.is_random) or are_random(rows),
        "on_change": on_change,
    }
    start = start if isinstance(start, str) else integer("start", start)
    reading = Reading(
        build_index=index == "build",
        index_dir=index_folder(index_dir_for(files, index_dir)),
        max_corruptions=corruption_limit(on_corruption, max_corruptions),
        max_mismatches=corruption_limit(on_mismatch, max_corruptions),
        max_record_bytes=integer("max_record_bytes", max_record_bytes),
        num_threads=0 if num_threads is None else integer("num_threads", num_threads, 1),
    )
    indexer = Indexer(
        reading.index_dir, may_build=reading.build_index, max_record_bytes=reading.max_record_bytes
    )
    with file_errors():
        files = resolved(files)
        manifest = indexer.manifest(in_own_folders(files, paths_of(files), indexer), announce=True)
        selection = describe(files, manifest, indexer)
        check_bad_records(rows, reading.max_corruptions, reading.max_mismatches)
    if schema and schema.numbers:
        refuse_mix(selection)
    reading = reading._replace(file_hints=file_hints(manifest.paths, reading.index_dir))
    if rows:
        selection = describe_rows(rows, selection)
    if order == Shuffle.GLOBAL and any(map(is_remote, manifest.paths)):
        _warn_of_global_shuffle_in_bucket()
    if selection and order == Shuffle.INTERLEAVED:
        order = Shuffle.STRIPED  # The interleaved order takes only whole files.
    manifest = manifest._replace(paths=[bytes(path) for path in manifest.paths])  # For pickles.
    return Plan(manifest, selection, order, seed, **batching).starting_at(start), reading
