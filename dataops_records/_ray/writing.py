"""Writes the blocks of a Ray dataset as shards."""

import operator
import os
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any

import pyarrow as pa
from ray.data import Datasink
from ray.data.block import BlockAccessor

from dataops_records._ray.attempts import Attempts
from dataops_records._storage.paths import PathLike, absolute, index_folder
from dataops_records._write.compression import Compression
from dataops_records._write.kinds import Key, Kinds
from dataops_records._write.output import destination
from dataops_records._write.shards import (
    MAX_SHARDS,
    check_free,
    check_prefix,
    shard_names,
    write_shards,
)
from dataops_records._write.sources import batches_of, checked_features


@dataclass(frozen=True)
class _Written:
    """The result of one task."""

    task: int
    paths: list[bytes]
    kinds: dict[Key, int]


def _columns(block: BlockAccessor) -> Any:
    """Only Ray knows the shapes of its tensors, and that its Python objects are not bytes."""
    table = block.to_arrow()
    own = {
        field.name
        for field in table.schema
        if isinstance(field.type, pa.BaseExtensionType)
        and field.type.extension_name.startswith("ray.")
    }
    if not own:
        return table
    arrays = BlockAccessor.for_block(table).to_numpy(list(own))
    return {name: arrays[name] if name in own else table[name] for name in table.column_names}


def _check_kinds(results: Iterable[_Written]) -> None:
    """Each task has seen only its own rows, and no spec could read a feature of two kinds."""
    kinds: dict[Key, int] = {}
    for result in results:
        for key, kind in result.kinds.items():
            if kind and kinds.setdefault(key, kind) != kind:
                raise TypeError(
                    f"column {key.name!r} does not have the same dtype in all blocks; cast it, or "
                    "give its spec in `features`"
                )


class TFRecordDatasink(Datasink):
    """For `Dataset.write_datasink`. `dataops_records.write` explains the arguments.

    Attributes:
        paths: Of the shards, once they are written.
    """

    def __init__(
        self,
        folder: PathLike,
        *,
        features: Mapping[str, Any] | None = None,
        compression: str | None = None,
        prefix: str = "part",
        index_dir: PathLike | None = None,
        _shards: int | None = None,  # Into how many blocks the caller has divided the rows.
    ) -> None:
        self._folder = absolute(destination("folder", folder))
        self._prefix, self._compression = os.fsencode(prefix), Compression.of(compression)
        check_prefix("prefix", self._prefix)
        if _shards is not None and not 1 <= operator.index(_shards) <= MAX_SHARDS:
            raise ValueError(f"shards must be from 1 to {MAX_SHARDS}, got {_shards}")
        checked_features(features)
        self._features, self._shards = features, _shards
        self._index_folder = index_folder(index_dir)
        check_free(self._folder, self._prefix)
        self._attempts = Attempts(self._folder)
        self.paths: list[str] = []

    def on_write_start(self, schema: pa.Schema | None = None) -> None:
        self._attempts.create()

    def write(self, blocks: Iterable[Any], ctx: Any) -> _Written:
        filled = [each for each in map(BlockAccessor.for_block, blocks) if each.num_rows()]
        return self._write(ctx.task_idx, filled) if filled else _Written(ctx.task_idx, [], {})

    def _write(self, task: int, blocks: list[BlockAccessor]) -> _Written:
        specs = checked_features(self._features)
        kinds = specs.kinds() if specs else Kinds()
        counts = None if self._shards is None else [sum(each.num_rows() for each in blocks)]
        output, prefix = self._attempts.new_output(self._compression)
        with output:
            items = map(_columns, blocks)
            batches = batches_of(items, output.staging, rows=False, features=specs, kinds=kinds)
            paths = list(write_shards(output, prefix, batches, counts))
        return _Written(task, paths, kinds.known())

    def on_write_complete(self, write_result: Any) -> None:
        try:
            results = sorted(write_result.write_returns, key=lambda result: result.task)
            _check_kinds(results)
            written = [path for result in results for path in result.paths]
            self._attempts.create()  # With no rows, nothing has started.
            while len(written) < (self._shards or 1):
                written += self._write(len(written), []).paths
            names = shard_names(self._prefix, len(written), self._compression)
            check_free(self._folder, self._prefix)  # Hours may have passed.
            paths = self._attempts.publish(
                dict(zip(written, names, strict=True)), self._index_folder
            )
            self.paths = list(map(os.fsdecode, paths))
        finally:
            self._attempts.remove()

    def on_write_failed(self, error: Exception) -> None:
        self._attempts.remove()
