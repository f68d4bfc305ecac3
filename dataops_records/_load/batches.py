"""The batches of `tensorflow_dataops.load`, as NumPy arrays."""

import contextlib
import os
import weakref
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

from dataops_records import _native
from dataops_records._base.arguments import integer
from dataops_records._base.errors import DataLossError
from dataops_records._base.ragged import Ragged
from dataops_records._index.indexer import MAX_RECORD_BYTES
from dataops_records._load.arguments import (
    WINDOW_BYTES,
    Reading,
    epochs_of,
    plan_load,
    seed_of,
    shard_of,
)
from dataops_records._load.plan import Plan, Shard, Shuffle
from dataops_records._load.process import prepare_process, with_absolute_paths
from dataops_records._rows.loading import for_numpy, row_schema
from dataops_records._schema.arrays import array_parser, array_schema, packs_strings
from dataops_records._schema.schema import Assembler, Column, Schema
from dataops_records._select.manifests import resolved
from dataops_records._select.rows import row_sources
from dataops_records._select.selection import Records
from dataops_records._storage.paths import PathLike

_SAME: Any = object()
_LONGEST_STRIDE = 2**31
_MAX_SAMPLED_RECORDS = 256  # With those that are damaged, or for which `map` fails.
_SAMPLE_WINDOW_BYTES = 2**20


def _first_records(batches: "Batches", columns: Schema | None) -> Iterator[Any]:
    """Batches of one record, which are the same whatever the shard, the order and the start."""
    plan = replace(
        batches.plan,
        shuffle=Shuffle.NONE,
        window_bytes=_SAMPLE_WINDOW_BYTES,
        batch_size=1,
        epochs=1,
        shard=Shard(),
        position=0,
        history=(),
    )
    # Bad records raise, so that they are not logged twice.
    reading = batches._reading._replace(max_corruptions=-1, max_mismatches=-1, num_threads=1)
    with Batches(plan, reading, columns, None) as records:
        iterator = iter(records)
        for _ in range(_MAX_SAMPLED_RECORDS):
            with contextlib.suppress(DataLossError, ValueError, StopIteration):
                yield next(iterator)


def _completed(columns: Any) -> tuple[Column, ...]:
    return tuple(Column(*each) for each in columns)


class BatchIterator:
    """Reads ahead on the process's threads. After an error it can go on with the next batch."""

    def __init__(self, batches: "Batches") -> None:
        self._batches, plan, reading = batches, batches.plan, batches._reading
        self._columns, self._map = batches._columns, None
        if batches._function is not None:
            from dataops_records._load.record_map import RecordMap  # It imports NumPy.

            self._map = RecordMap(batches._function, self._columns)
            self._columns = self._map.columns
        prepare_process(plan, reading)
        packs = batches._packs_strings
        parser = (
            array_parser(self._columns or Schema(()), packs) if self._columns or packs else None
        )
        self._assemble = Assembler(self._columns, Ragged) if self._columns else None
        self._stream = _native.BatchStream(
            plan.core,
            parser,
            batches._first,
            batches._stride,
            reading,
            kept=batches._kept.setdefault(os.getpid(), _native.KeptCatalog()),
            record_numbers=bool(self._columns and self._columns.numbers),
        )
        if self._map:
            self._stream.keep_origins()

    def __iter__(self) -> "BatchIterator":
        return self

    def __next__(self) -> Any:
        if self._map and self._map.has_ragged_input:
            self._sampled_template()  # First, so that an error in reading costs no batch.
        arrays = self._stream.next()
        batch = self._assemble(arrays) if self._assemble else arrays[0]
        return self._map(batch, self._stream.origin, self._sampled_template) if self._map else batch

    def _sampled_template(self) -> Any:
        cache = self._batches._map_cache
        if self._map and "template" not in cache:
            cache["template"] = self._map.sample(_first_records(self._batches, self._columns))
        return cache["template"]

    @property
    def has_map(self) -> bool:
        return self._map is not None

    @property
    def taken(self) -> int:
        """How many batches it has given, or lost to an error."""
        return self._stream.taken

    def close(self) -> None:
        """Ends it, from any thread, and releases its files and memory."""
        self._stream.close()


@dataclass(eq=False, repr=False)
class Batches:
    """What `load` returns. It can be pickled, and each iterator replays it from its start.

    Attributes:
        plan: Its `batch_size`, `epochs` and `position`, which is where it starts.
    """

    plan: Plan
    _reading: Reading
    _columns: Schema | None
    _function: Callable[..., Any] | None
    _first: int = 0
    _stride: int = 1
    _packs_strings: bool = False
    _map_cache: dict[str, Any] = field(default_factory=dict)  # Shared with what `replace` gives.
    _kept: dict[int, _native.KeptCatalog] = field(default_factory=dict)  # Likewise; by process.
    _iterators: "weakref.WeakSet[BatchIterator]" = field(
        default_factory=weakref.WeakSet, init=False
    )

    def __post_init__(self) -> None:
        # Pickle's protocols 0 and 1 restore a named tuple without the fields that were added since.
        self._reading = Reading(*self._reading)
        if self._columns:
            schema = Schema(*self._columns)
            lists = schema.lists and _completed(schema.lists)
            self._columns = schema._replace(features=_completed(schema.features), lists=lists)

    def __iter__(self) -> BatchIterator:
        self._iterators.add(iterator := BatchIterator(self))
        return iterator

    def __len__(self) -> int:
        if self.plan.batches is None:
            raise TypeError("with epochs=None the batches never end; see steps_per_epoch")
        return len(range(self._first, self.plan.batches, self._stride))

    def __bool__(self) -> bool:
        return self.plan.batches is None or len(self) > 0

    @property
    def num_records(self) -> int:
        """The records of one epoch, over all shards."""
        return self.plan.num_records

    @property
    def steps_per_epoch(self) -> int:
        """The batches of a whole epoch, for each shard."""
        return self.plan.steps_per_epoch

    def position_after(self, steps: int) -> int:
        """How many records a run has read once it has taken `steps` batches from each shard."""
        return self.plan.position_after(steps)

    def state_after(self, steps: int) -> str:
        """The `start` for a run that goes on after this one has taken `steps` batches."""
        return self.plan.state_after(steps)

    def replace(
        self,
        *,
        start: int | str = _SAME,
        epochs: int | None = _SAME,
        shard: Any = _SAME,
        seed: int = _SAME,
    ) -> "Batches":
        """The same with other arguments. It opens no file."""
        asked = {"epochs": (epochs, epochs_of), "shard": (shard, shard_of), "seed": (seed, seed_of)}
        changes: dict[str, Any] = {
            name: check(value) for name, (value, check) in asked.items() if value is not _SAME
        }
        if start is _SAME:
            plan = replace(self.plan.settled(), **changes).checked()
        else:
            plan = replace(self.plan, **changes).starting_at(start)
        return replace(self, plan=plan)

    def every(self, index: int, count: int) -> "Batches":
        """Only the batches `index`, `index + count` and so on, for one of `count` workers."""
        index, count = integer("index", index), integer("count", count, 1)
        if index >= count or count * self._stride > _LONGEST_STRIDE:
            raise ValueError(
                f"expected index < count <= {_LONGEST_STRIDE}, got {index} and {count}"
            )
        return replace(
            self, _first=self._first + index * self._stride, _stride=self._stride * count
        )

    def close(self) -> None:
        """Closes the iterators that exist."""
        for iterator in list(self._iterators):
            iterator.close()
        self._kept.pop(os.getpid(), None)

    def __enter__(self) -> "Batches":
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def __reduce__(self) -> tuple[Any, ...]:
        kept = (self.plan, self._reading, self._columns, self._function, self._first, self._stride)
        return Batches, (*kept, self._packs_strings)


def load(
    files: Records,
    batch_size: int,
    *,
    features: Mapping[str, Any] | None = None,
    sequence_features: Mapping[str, Any] | None = None,
    map: Callable[..., Any] | None = None,
    shuffle: bool | str | None = None,
    seed: int = 0,
    epochs: int | None = 1,
    shard: Any = None,
    start: int | str = 0,
    drop_remainder: bool = False,
    pad_remainder: bool = False,
    record_numbers: bool = False,
    strings: str = "objects",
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
) -> Batches:
    """Returns the batches of `tensorflow_dataops.load`, which explains the arguments, for NumPy.

    A batch is a dict of arrays and `Ragged`s; with `sequence_features` the three dicts of context,
    feature lists and their lengths; and with neither, an array of serialized records. Bytes come in
    arrays of objects, or with `strings="packed"`, which is faster, in a `Ragged` of uint8 with a
    row a value. `map` is plain Python, and runs on the caller's thread. `name` has no effect.

    Raises:
        DataLossError: While iterating, for damaged data.
        ValueError: For a bad argument; and while iterating, for a record that does not fit.
    """
    if map is not None and not callable(map):
        raise TypeError(f"`map` must be a function, got {map!r}")
    packs = packs_strings(strings, map)
    is_raw = (
        features is None and sequence_features is None and not (pad_remainder or record_numbers)
    )
    files, columns, pads = resolved(files), None, bool(pad_remainder)
    if rows := row_sources(files):
        columns = row_schema(rows, features, sequence_features, pads=pads, adapt=for_numpy)
    elif not is_raw:
        columns = array_schema(features, sequence_features, pads=pads)
    columns = columns.numbered() if columns and record_numbers else columns
    plan, reading = plan_load(
        files,
        batch_size,
        shuffle=shuffle,
        seed=seed_of(seed),
        epochs=epochs,
        shard=shard,
        start=start,
        drop_remainder=drop_remainder,
        schema=columns,
        window_bytes=window_bytes,
        index=index,
        index_dir=index_dir,
        on_corruption=on_corruption,
        on_mismatch=on_mismatch,
        on_change=on_change,
        max_corruptions=max_corruptions,
        max_record_bytes=max_record_bytes,
        num_threads=num_threads,
    )
    return Batches(*with_absolute_paths(plan, reading), columns, map, _packs_strings=packs)
