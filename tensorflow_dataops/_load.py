"""Batches with an exact length, a true shuffle and instant resume."""

import functools
import itertools
from collections.abc import Mapping
from typing import Any

import tensorflow as tf

from dataops_records import _native
from dataops_records._buckets.addresses import is_remote
from dataops_records._errors import logger
from dataops_records._indexing import Indexer
from dataops_records._paths import Files, PathLike, index_folder
from tensorflow_dataops import _tf_private
from tensorflow_dataops._arguments import corruption_limit, integer
from tensorflow_dataops._indexing import expand, manifest_input, tensorflow_errors
from tensorflow_dataops._parsing import FeatureColumns
from tensorflow_dataops._plugin import kernels

_SHUFFLES = (None, "global", "window")  # In the op's numbering.
# More than any run has. The op stops at the first unit of work that lies past its end.
_UNITS = 2**62
_calls = itertools.count(1)


class LoadedDataset(_tf_private.OpDataset):
    """What `load` returns.

    Attributes:
        num_records: The records of one epoch, over all shards.
        steps_per_epoch: The steps of a whole epoch. A step gives each replica one batch.
        is_sharded: Whether this is one of several shards.
    """

    def __init__(
        self, batches: tf.data.Dataset, records: int, schedule: _native.Schedule, is_sharded: bool
    ) -> None:
        super().__init__(_tf_private.handle_of(batches), batches.element_spec, [batches])
        self.num_records = records
        self.steps_per_epoch = schedule.steps_per_epoch
        self.is_sharded = is_sharded
        self._schedule = schedule

    def position_after(self, steps: int) -> int:
        """The `start` for a run that goes on after this one has taken `steps` steps."""
        return self._schedule.position_after(integer("steps", steps))


def _shuffle_number(shuffle: Any) -> int:
    if shuffle is False:
        return 0
    if shuffle not in _SHUFFLES:
        raise ValueError(
            f'shuffle={shuffle!r} is not one of None, "global" and "window". Choose "global" for '
            'uncompressed files on fast storage, and "window" for compressed or remote ones.'
        )
    return _SHUFFLES.index(shuffle)


@functools.cache
def _warn_of_a_request_a_record() -> None:
    logger.warning(
        'In a bucket, shuffle="global" makes a request for each record, which is slow and may cost '
        'money. shuffle="window" reads large pieces.'
    )


def _share(shard: Any) -> dict[str, int]:
    """Which input pipeline this is, of how many, and how many replicas each one feeds."""
    each = 1
    if isinstance(shard, tf.distribute.InputContext):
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
    return {
        "pipeline": integer("the shard index", index),
        "pipelines": integer("the shard count", count, 1),
        "replicas_each": max(each, 1),
    }


def _batches(
    arguments: dict[str, Any], columns: FeatureColumns | None, name: str | None
) -> tf.data.Dataset:
    batch_size, drop_remainder = arguments["batch_size"], arguments["drop_remainder"]
    rows = batch_size if drop_remainder else None
    specs = columns.specs(rows) if columns else [tf.TensorSpec([rows], tf.string)]
    outputs = _tf_private.output_attributes(tuple(specs))
    units = tf.data.Dataset.range(_UNITS)
    sharded = arguments["pipelines"] > 1
    handle = (kernels.data_ops_sharded_load_dataset if sharded else kernels.tf_record_dataset_v902)(
        _tf_private.handle_of(units),
        **arguments,
        parse=columns is not None,
        **(columns.op_arguments() if columns else {"dense_defaults": []}),
        metadata=_tf_private.metadata(name),
        **outputs,
    )
    handle = kernels.batch_dataset_v900(handle, batch_size, drop_remainder, **outputs)
    if columns is None:
        return _tf_private.OpDataset(handle, specs[0], [units])
    if columns.all_dense:
        by_key = dict(zip(columns.dense_keys, specs, strict=True))
        return _tf_private.OpDataset(handle, by_key, [units])
    assemble = tf.autograph.experimental.do_not_convert(lambda *flat: columns.assemble(flat))
    return _tf_private.OpDataset(handle, tuple(specs), [units]).map(assemble)


def load(
    files: Files,
    batch_size: int,
    *,
    features: Mapping[str, Any] | None = None,
    shuffle: str | None = None,
    seed: Any = 0,
    epochs: int | None = 1,
    shard: tuple[int, int] | tf.distribute.InputContext | None = None,
    start: int = 0,
    drop_remainder: bool = False,
    window_bytes: int = 256 * 2**20,
    index: str = "build",
    index_dir: PathLike | None = None,
    on_corruption: str = "raise",
    max_corruptions: int = 100,
    max_record_bytes: int = 2**31,
    num_threads: int | None = None,
    name: str | None = None,
) -> LoadedDataset:
    """Returns batches of records whose order depends on the arguments and the data alone.

    Every iterator replays the same stream. To train for several epochs, pass `epochs=None` here and
    `steps_per_epoch=dataset.steps_per_epoch` to `fit`.

    Args:
        files: A path, glob or folder, or a list of them.
        batch_size: Records in a batch of this shard, or of one replica.
        features: As for `tf.io.parse_example`. None yields the serialized records.
        shuffle: None for file order. "global" permutes all records anew each epoch, and needs
            uncompressed files. "window" reads large pieces in shuffled order and mixes them.
        seed: An integer, or a scalar int64 tensor. All shards need the same one.
        epochs: How many there are in all, counted from position 0. None repeats for ever.
        shard: `(index, count)` or a `tf.distribute.InputContext`. All shards yield equally many
            batches.
        start: The position to begin at, as `position_after` gives it.
        drop_remainder: Whether to drop each epoch's incomplete step.
        window_bytes: How much "window" mixes at once. Two windows are in memory.
        index: "build" indexes the files that have no index, and "require" fails instead.
        index_dir: Where indexes are kept. The default is the user's cache folder.
        on_corruption: "raise" raises DataLossError for each damaged range, and "skip" logs it.
            Either way, its batch follows without it.
        max_corruptions: How many distinct ranges "skip" passes before it raises.
        max_record_bytes: A longer record counts as damaged.
        num_threads: How many threads read and parse, at most 32. The default follows the cores.
        name: A name for the dataset.
    """
    if index not in ("build", "require"):
        raise ValueError(f'index must be "build" or "require", got {index!r}')
    if on_corruption == "skip" and drop_remainder:
        raise ValueError(
            'on_corruption="skip" shortens batches, but drop_remainder=True promises full ones'
        )
    cutting: dict[str, Any] = {
        "batch_size": integer("batch_size", batch_size, 1),
        "epochs": None if epochs is None else integer("epochs", epochs),
        "start": integer("start", start),
        **_share(shard),
        "drop_remainder": bool(drop_remainder),
    }
    reading: dict[str, Any] = {
        "shuffle": _shuffle_number(shuffle),
        "seed": tf.cast(seed, tf.int64) if tf.is_tensor(seed) else integer("seed", seed, -(2**63)),
        "window_bytes": integer("window_bytes", window_bytes, 1),
        "build_index": index == "build",
        "index_dir": index_folder(index_dir),
        "max_corruptions": corruption_limit(on_corruption, max_corruptions),
        "max_record_bytes": integer("max_record_bytes", max_record_bytes),
        "num_threads": 0 if num_threads is None else integer("num_threads", num_threads, 1),
    }
    columns = None if features is None else FeatureColumns(features)

    indexer = Indexer(
        reading["index_dir"],
        may_build=reading["build_index"],
        max_record_bytes=reading["max_record_bytes"],
    )
    with tensorflow_errors():
        manifest = indexer.manifest(expand(files), announce=True)
    if shuffle == "global" and any(map(is_remote, manifest.paths)):
        _warn_of_a_request_a_record()
    schedule = _native.plan_load(*manifest, shuffle=reading["shuffle"], **cutting)
    arguments = {
        "filenames": tf.constant(manifest.paths, tf.string),
        "manifest": manifest_input(manifest),
        **cutting,
        "epochs": -1 if epochs is None else cutting["epochs"],
        **reading,
        # A function keeps its constants, and equal functions must stay equal.
        "call": next(_calls) if tf.executing_eagerly() else 0,
    }
    batches = _batches(arguments, columns, name)
    is_sharded = cutting["pipelines"] > 1
    if shard is not None:
        options = tf.data.Options()
        options.experimental_distribute.auto_shard_policy = tf.data.experimental.AutoShardPolicy.OFF
        batches = batches.with_options(options)
    records = sum(summary.slots for summary in manifest.summaries)
    return LoadedDataset(batches, records, schedule, is_sharded)
