"""Batches with an exact length, a true shuffle and instant resume."""

import itertools
from collections.abc import Callable, Mapping
from typing import Any

import tensorflow as tf

from dataops_records._internal import (
    MAX_RECORD_BYTES,
    WINDOW_BYTES,
    PathLike,
    Plan,
    Records,
    plan_load,
    resolved,
    row_sources,
    seed_of,
)
from tensorflow_dataops._datasets.indexing import manifest_input, refuse_tensors, tensorflow_errors
from tensorflow_dataops._datasets.rows import RowTensorSchema
from tensorflow_dataops._parsing.tensor_schema import TensorSchema, load_arguments
from tensorflow_dataops._parsing.unpadding import Unpadding
from tensorflow_dataops._runtime import tf_private
from tensorflow_dataops._runtime.plugin import kernels
from tensorflow_dataops._vectorize.records import RecordMap

# More than any run has. The op stops at the first unit of work that lies past its end.
_UNITS = 2**62
_calls = itertools.count(1)


class LoadedDataset(tf_private.OpDataset):
    """What `load` returns, and `map`, `prefetch` and `with_options` make of that.

    Attributes:
        num_records: The records of one epoch, over all shards.
        steps_per_epoch: The steps of a whole epoch. A step gives each replica one batch.
        is_sharded: Whether this is one of several shards.
        is_padded: Whether `pad_remainder` fills short batches up.
        plan: Its `batch_size`, `epochs` and `position`, which is where it starts.
    """

    def __init__(
        self,
        plan: Plan,
        build: Callable[[Plan], tf.data.Dataset],
        batches: tf.data.Dataset,
        *,
        is_padded: bool = False,
    ) -> None:
        super().__init__(tf_private.handle_of(batches), batches.element_spec, [batches])
        self.num_records = plan.num_records
        self.steps_per_epoch = plan.steps_per_epoch
        self.is_sharded = plan.shard.pipelines > 1
        self.is_padded = is_padded
        self.plan = plan
        self._build = build
        self._batches = batches

    def position_after(self, steps: int) -> int:
        """How many records lie behind a run that has taken `steps` steps."""
        return self.plan.position_after(steps)

    def state_after(self, steps: int) -> str:
        """The `start` for a run that goes on after this one has taken `steps` steps."""
        return self.plan.state_after(steps)

    def starting_at(self, start: int | str) -> "LoadedDataset":
        """The same pipeline with another `start`."""
        return self._with_plan(self.plan.starting_at(start))

    def _with_plan(self, plan: Plan) -> "LoadedDataset":
        return LoadedDataset(plan, self._build, self._build(plan), is_padded=self.is_padded)

    def map(self, *arguments: Any, **keywords: Any) -> "LoadedDataset":
        return self._then(lambda batches: batches.map(*arguments, **keywords))

    def prefetch(self, *arguments: Any, **keywords: Any) -> "LoadedDataset":
        return self._then(lambda batches: batches.prefetch(*arguments, **keywords))

    def with_options(self, *arguments: Any, **keywords: Any) -> "LoadedDataset":
        return self._then(lambda batches: batches.with_options(*arguments, **keywords))

    def _then(self, step: Callable[[tf.data.Dataset], tf.data.Dataset]) -> "LoadedDataset":
        build = self._build
        return LoadedDataset(
            self.plan, lambda plan: step(build(plan)), step(self._batches), is_padded=self.is_padded
        )


def _flat_specs(plan: Plan, columns: TensorSchema | None) -> list[tf.TensorSpec]:
    rows = plan.batch_size if _is_full(plan, columns) else None
    return columns.specs(rows) if columns else [tf.TensorSpec([rows], tf.string)]


def _is_full(plan: Plan, columns: TensorSchema | None) -> bool:
    return plan.drop_remainder or (columns is not None and columns.schema.pads)


def _parsed_spec(plan: Plan, columns: TensorSchema | None, unpadding: Unpadding | None) -> Any:
    """The spec of the batches that `map` works on, which is needed before their op is made."""
    specs = _flat_specs(plan, columns)
    if columns is None:
        return specs[0]
    if names := columns.dense_names():
        return dict(zip(names, specs, strict=True))

    @tf.autograph.experimental.do_not_convert
    def assemble(*flat: tf.Tensor) -> Any:
        batch = columns.assemble(flat)
        return unpadding.reshape(batch) if unpadding else batch

    return tf_private.trace_as_map(assemble, tuple(specs))[1]


def _batches(
    plan: Plan,
    arguments: dict[str, Any],
    columns: TensorSchema | None,
    name: str | None,
) -> tf.data.Dataset:
    is_full, specs = _is_full(plan, columns), _flat_specs(plan, columns)
    outputs = tf_private.output_attributes(tuple(specs))
    units = tf.data.Dataset.range(_UNITS)
    sharded = plan.shard.pipelines > 1
    op = kernels.data_ops_sharded_load_dataset_v2 if sharded else kernels.tf_record_dataset_v903
    handle = op(
        tf_private.handle_of(units),
        filenames=tf.constant(plan.manifest.paths, tf.string),
        manifest=manifest_input(plan.manifest),
        **plan.core_arguments()
        | {"epochs": -1 if plan.epochs is None else plan.epochs}
        | arguments,
        # A function keeps its constants, and equal functions must stay equal.
        call=next(_calls) if tf.executing_eagerly() else 0,
        parse=columns is not None,
        **(load_arguments(columns.schema) if columns else {"dense_defaults": []}),
        metadata=tf_private.metadata(name),
        **outputs,
    )
    handle = kernels.batch_dataset_v900(handle, plan.batch_size, is_full, **outputs)
    if columns is None:
        return tf_private.OpDataset(handle, specs[0], [units])
    if names := columns.dense_names():
        by_key = dict(zip(names, specs, strict=True))
        return tf_private.OpDataset(handle, by_key, [units])
    assemble = tf.autograph.experimental.do_not_convert(lambda *flat: columns.assemble(flat))
    return tf_private.OpDataset(handle, tuple(specs), [units]).map(assemble)


def _without_auto_sharding(batches: tf.data.Dataset) -> tf.data.Dataset:
    options = tf.data.Options()
    options.experimental_distribute.auto_shard_policy = tf.data.experimental.AutoShardPolicy.OFF
    return batches.with_options(options)


def load(
    files: Records,
    batch_size: int,
    *,
    features: Mapping[str, Any] | None = None,
    sequence_features: Mapping[str, Any] | None = None,
    map: Callable[..., Any] | None = None,
    shuffle: bool | str | None = None,
    seed: Any = 0,
    epochs: int | None = 1,
    shard: tuple[int, int] | tf.distribute.InputContext | None = None,
    start: int | str = 0,
    drop_remainder: bool = False,
    pad_remainder: bool = False,
    record_numbers: bool = False,
    window_bytes: int = WINDOW_BYTES,
    index: str = "build",
    index_dir: PathLike | None = None,
    on_corruption: str = "raise",
    on_mismatch: str = "raise",
    on_change: str = "raise",
    max_corruptions: int = 100,
    max_record_bytes: int = MAX_RECORD_BYTES,
    num_threads: int | None = None,
    name: str | None = None,
) -> LoadedDataset:
    """Returns batches of records whose order depends on the arguments and the data alone.

    Every iterator replays the same stream. To train for several epochs, pass `epochs=None` here and
    `steps_per_epoch=dataset.steps_per_epoch` to `fit`.

    Args:
        files: A path, glob or folder, a list of them, or what `select`, `split` or `mix` gives.
            The rows of `pack` or `sliding_windows` take the place of records, with no `features`.
        batch_size: Records in a batch of this shard, or of one replica.
        features: As for `tf.io.parse_example`, and also `ImageFeature` and `ArrayFeature`. None
            yields the serialized records.
        sequence_features: The feature lists of SequenceExamples, whose context is then `features`.
            A batch is the triple that `tf.io.parse_sequence_example` returns.
        map: A function of one parsed record. It runs on whole batches where that gives the same.
            Its errors name the file and the record.
        shuffle: True for a new order each epoch, on any storage. None for file order. "global"
            permutes all records, and needs uncompressed files. "window" is an older order.
        seed: An integer, or a scalar int64 tensor. All shards need the same one.
        epochs: How many there are in all, counted from position 0. None repeats for ever.
        shard: `(index, count)` or a `tf.distribute.InputContext`. All shards yield equally many
            batches.
        start: Where to begin: what `state_after` gives, or a position.
        drop_remainder: Whether to drop each epoch's incomplete step.
        pad_remainder: Whether to fill short batches up with zeros, and add the bool vector `valid`.
            `map` is not called for that padding: its results are padded instead.
        record_numbers: Whether to add the int64 vectors `record_number`, which counts within
            `files` as `select` does, and `epoch`. It needs `features`, and refuses a mix.
        window_bytes: How much a shuffle mixes at once. Two windows are in memory.
        index: "build" indexes the files that have no index, and "require" fails instead.
        index_dir: Where indexes are kept. The default is the user's cache folder.
        on_corruption: "raise" raises DataLossError for each damaged range, and "skip" logs it.
            Either way, its batch follows without it.
        on_mismatch: For a record that does not fit `features`, "raise" raises InvalidArgumentError
            in place of its batch. "skip" logs it, and yields the batch without it.
        on_change: For a `start` that was saved with other files or another selection, "raise"
            raises ValueError. "next_epoch" logs it, and begins the epoch that follows.
        max_corruptions: How many distinct ranges, and how many such records, "skip" passes.
        max_record_bytes: A longer record counts as damaged.
        num_threads: How many threads read and parse, at most. The default follows the cores.
        name: A name for the dataset.
    """
    if map is not None and not callable(map):
        raise TypeError(f"`map` must be a function, got {map!r}")
    is_raw = (
        features is None and sequence_features is None and not (pad_remainder or record_numbers)
    )
    with tensorflow_errors():
        files = resolved(refuse_tensors(files))
    columns: TensorSchema | None = None
    if rows := row_sources(files):
        columns = RowTensorSchema(rows, features, sequence_features, pads=bool(pad_remainder))
    elif not is_raw:
        columns = TensorSchema(features, sequence_features, pads=bool(pad_remainder))
    if columns and record_numbers:
        columns = columns.with_schema(columns.schema.numbered())
    unpadding = Unpadding(columns) if columns and map and sequence_features is None else None
    columns = unpadding.ragged if unpadding else columns
    seed = tf.cast(seed, tf.int64) if tf.is_tensor(seed) else seed_of(seed)
    known_seed = tf.get_static_value(seed)
    plan, reading = plan_load(
        files,
        batch_size,
        shuffle=shuffle,
        seed=None if known_seed is None else seed_of(known_seed),
        epochs=epochs,
        shard=shard,
        start=start,
        drop_remainder=drop_remainder,
        schema=columns.schema if columns else None,
        window_bytes=window_bytes,
        index=index,
        index_dir=index_dir,
        on_corruption=on_corruption,
        on_mismatch=on_mismatch,
        on_change=on_change,
        max_corruptions=max_corruptions,
        max_record_bytes=max_record_bytes,
        num_threads=num_threads,
        file_errors=tensorflow_errors,
    )

    def build(plan: Plan) -> tf.data.Dataset:
        arguments = reading._asdict() | {"seed": seed}
        if map is None:
            batches = _batches(plan, arguments, columns, name)
        else:
            spec = _parsed_spec(plan, columns, unpadding)
            decoded = columns.schema.decoded_outputs() if columns else []
            ragged = [output.name for output in decoded if output.is_row_splits]
            mapping = RecordMap(spec, map, pads=bool(pad_remainder), ragged_arrays=ragged)
            batches = _batches(plan, arguments | {"keep_origins": mapping.may_fail}, columns, name)
            batches = unpadding.in_steps(batches) if unpadding else batches
            batches = mapping.apply(batches, has_origins=mapping.may_fail)
        return batches if shard is None else _without_auto_sharding(batches)

    return LoadedDataset(plan, build, build(plan), is_padded=bool(pad_remainder))
