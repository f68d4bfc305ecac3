"""Checks the arguments of `scan`, and turns them into a plan and a table's columns."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any

from dataops_records import _native
from dataops_records._base.arguments import corruption_limit, integer
from dataops_records._index.indexer import MAX_RECORD_BYTES, Summary
from dataops_records._load.arguments import WINDOW_BYTES, Reading, plan_load
from dataops_records._load.plan import Plan
from dataops_records._load.process import with_absolute_paths
from dataops_records._scan.inference import Inference
from dataops_records._scan.samples import Runs, Sample
from dataops_records._scan.stream import Scan
from dataops_records._scan.table import Table, key_of, name_of, specified_columns, table_of
from dataops_records._schema.arrays import array_schema
from dataops_records._schema.schema import Schema
from dataops_records._select.manifests import resolved
from dataops_records._select.rows import Rows
from dataops_records._select.selection import Mix, Records, refuse_mix
from dataops_records._storage.paths import PathLike, absolute, index_folder

Features = Mapping[str, Any] | Iterable[str] | None

# By default a batch is parsed while its records are in the cache, and is large enough that the
# consumer's work for each batch does not count.
_BATCH_BYTES, _MOST_ROWS = 2 * 2**20, 2**16
_BYTES_OF_A_NULL = 8
# For where some files have far larger records than the others.
_HEAVIEST_BATCH_BYTES = 64 * 2**20


def _keys(argument: str, features: Features) -> list[bytes]:
    if features is None:
        return []
    if isinstance(features, Iterable) and not isinstance(features, str | bytes):
        names = list(features)
        if all(isinstance(name, str | bytes) for name in names):
            if len(set(keys := list(map(key_of, names)))) < len(keys):
                raise ValueError(f"`{argument}` names a feature twice: {names}")
            return sorted(keys) if isinstance(features, set | frozenset) else keys
    raise TypeError(
        f"`{argument}` must be a dict of specs, a list of names or None, got {features!r}"
    )


def _schema_of_specs(features: Features, lists: Features) -> Schema:
    specs, list_specs = (each if isinstance(each, Mapping) else {} for each in (features, lists))
    if specs or list_specs:
        return array_schema(specs, None if lists is None else list_specs)
    return Schema((), None if lists is None else ())


def _rows_of_heaviest_batch(summaries: Sequence[Summary]) -> int:
    """How many of the largest records fit into a batch, beside the one that it must have."""
    files = [(max(s.stream_bytes // s.slots, 1), s.slots) for s in summaries if s.slots]
    rows, room = 0, _HEAVIEST_BATCH_BYTES + max(files, default=(0, 0))[0]
    for record_bytes, records in sorted(files, reverse=True):
        if record_bytes * records > room:
            return rows + room // record_bytes
        rows, room = rows + records, room - record_bytes * records
    return _MOST_ROWS


def _default_batch_size(plan: Plan, table: Table | None) -> int:
    """A power of two, so that batches divide evenly into a consumer's own."""
    summaries = plan.manifest.summaries
    stored = sum(s.stream_bytes for s in summaries) // max(sum(s.slots for s in summaries), 1)
    decoded = _native.DecodePlan(table.decoded).row_bytes if table and table.decoded else 0
    row_bytes = max(stored + decoded, _BYTES_OF_A_NULL * (len(table.names) if table else 0), 1)
    # Decoding takes long for its bytes, and threads share a batch of it.
    rows = (8 if decoded else 1) * _BATCH_BYTES // row_bytes
    rows = min(rows, _rows_of_heaviest_batch(summaries))
    return 1 << (min(max(rows, 1), _MOST_ROWS).bit_length() - 1)


class Request:
    """All arguments of `scan` but the files. It can be pickled."""

    def __init__(
        self,
        features: Features,
        *,
        sequence_features: Features,
        batch_size: int | None,
        record_numbers: bool,
        infer_records: int | None,
        index_dir: PathLike | None,
        on_corruption: str,
        on_mismatch: str,
        max_corruptions: int,
    ) -> None:
        self._keys = _keys("features", features)
        self._list_keys = _keys("sequence_features", sequence_features)
        if not (self._keys or self._list_keys or record_numbers or features is None):
            raise ValueError("`features` or `sequence_features` must name at least one feature")
        self._schema = _schema_of_specs(features, sequence_features)
        self._wants_all = features is None
        self._inferred = [] if isinstance(features, Mapping) else self._keys
        self._inferred_lists = [] if isinstance(sequence_features, Mapping) else self._list_keys
        self._batch_size = None if batch_size is None else integer("batch_size", batch_size, 1)
        self.record_numbers = bool(record_numbers)
        self.infer_records = (
            None if infer_records is None else integer("infer_records", infer_records, 1)
        )
        folder = index_folder(index_dir)
        self.index_dir = folder and absolute(folder)
        if on_mismatch not in ("raise", "skip"):
            raise ValueError(f'on_mismatch must be "raise" or "skip", got {on_mismatch!r}')
        corruption_limit(on_corruption, max_corruptions)
        self._on_corruption, self._on_mismatch = on_corruption, on_mismatch
        self._max_corruptions = max_corruptions

    @property
    def infers(self) -> bool:
        return bool(self._wants_all or self._inferred or self._inferred_lists)

    def table(self, sample: Sample) -> Table:
        columns, is_sampled = list(specified_columns(self._schema)), False
        either = self._schema.lists is None
        if self.infers:
            inference = Inference(sample, self.infer_records, self._on_mismatch == "skip")
            keys = None if self._wants_all else self._inferred
            inferred, is_sampled = inference.columns(keys, self._inferred_lists, either=either)
            columns += inferred
        return table_of(
            columns,
            self._schema,
            list(map(name_of, self._keys)),
            list(map(name_of, self._list_keys)),
            has_all_features=self._wants_all,
            has_all_lists=self._wants_all and either,
            is_sampled=is_sampled,
            record_numbers=self.record_numbers,
        )

    def scan(self, files: Records, table: Table | None = None) -> Scan:
        """Indexes the files. Without a `table`, the columns are found from them."""
        plan, reading = self._plan(files)
        if table is None:
            surveyed = replace(plan, batch_size=_default_batch_size(plan, None))
            table = self.table(Runs(surveyed, reading))
        plan = replace(plan, batch_size=self._batch_size or _default_batch_size(plan, table))
        return Scan(plan.checked(), reading, table)

    def _plan(self, files: Records) -> tuple[Plan, Reading]:
        files = resolved(files)
        if isinstance(files.sources[0] if isinstance(files, Mix) else files, Rows):
            raise TypeError("scan reads records, and not the rows of `pack` or `sliding_windows`")
        plan, reading = plan_load(
            files,
            1,
            shuffle=None,
            seed=0,
            epochs=1,
            shard=None,
            start=0,
            drop_remainder=False,
            schema=self._schema,
            window_bytes=WINDOW_BYTES,
            index="build",
            index_dir=self.index_dir or None,
            on_corruption=self._on_corruption,
            on_mismatch=self._on_mismatch,
            max_corruptions=self._max_corruptions,
            max_record_bytes=MAX_RECORD_BYTES,
            num_threads=None,
        )
        if self.record_numbers:
            refuse_mix(plan.selection)
        return with_absolute_paths(plan, reading)
