"""Which records a call of `load` yields and when, with or without TensorFlow."""

import hashlib
import itertools
from dataclasses import dataclass, fields, replace
from enum import IntEnum
from functools import cached_property
from typing import Any, NamedTuple

from dataops_records import _native
from dataops_records._base.arguments import integer
from dataops_records._base.errors import logger
from dataops_records._index.indexer import Manifest
from dataops_records._load.state import Layout, Order, State
from dataops_records._select.filters import words


class Shuffle(IntEnum):
    """In the core's numbering."""

    NONE = 0
    GLOBAL = 1
    INTERLEAVED = 2  # shuffle="window"
    STRIPED = 3  # shuffle=True
    # For pickles of earlier releases: some versions of Python store a member by its name.
    LANES = 2
    PIECES = 3


SHUFFLE_ARGUMENTS = (None, "global", "window", True)


class Shard(NamedTuple):
    """Which input pipeline this is, of how many, and how many replicas each one feeds."""

    pipeline: int = 0
    pipelines: int = 1
    replicas_each: int = 1


def _digest(data: bytes) -> str:
    return hashlib.blake2b(data, digest_size=6).hexdigest()


@dataclass(frozen=True, repr=False)
class Plan:
    """Immutable and picklable.

    Attributes:
        batch_size: Records in a full batch.
        epochs: How many there are, counted from position 0; or None for ever.
        drop_remainder: Whether each epoch's incomplete step is dropped.
        position: How many records of all epochs and shards lie before the first batch.
    """

    manifest: Manifest
    selection: bytes
    shuffle: Shuffle
    seed: int | None  # None if only a graph knows it.
    window_bytes: int
    batch_size: int
    epochs: int | None
    shard: Shard
    drop_remainder: bool
    position: int = 0
    history: Layout = ()
    has_random_features: bool = False
    on_change: str = "raise"

    def __getstate__(self) -> dict[str, Any]:
        return {field.name: getattr(self, field.name) for field in fields(self)}

    def core_arguments(self) -> dict[str, Any]:
        """As the core and the op name them, apart from the manifest."""
        return {
            "selection": self.selection,
            "shuffle": int(self.shuffle),
            "seed": self.seed or 0,
            "window_bytes": self.window_bytes,
            "batch_size": self.batch_size,
            "epochs": self.epochs,
            "start": self.position,
            "history": words(*itertools.chain(*self.history)),
            **self.shard._asdict(),
            "drop_remainder": self.drop_remainder,
        }

    @cached_property
    def core(self) -> _native.LoadPlan:
        return _native.LoadPlan(*self.manifest, **self.core_arguments())

    @property
    def num_records(self) -> int:
        """The records of one epoch, over all shards."""
        return self.core.records

    @property
    def steps_per_epoch(self) -> int:
        """The steps of a whole epoch. A step gives each replica one batch."""
        return self.core.steps_per_epoch

    @property
    def batches(self) -> int | None:
        """How many this shard yields, or None if they never end."""
        return self.core.batches

    def position_after(self, steps: int) -> int:
        return self.core.position_after(integer("steps", steps))

    def state_after(self, steps: int) -> str:
        position = self.position_after(steps)
        offset = position % max(self.num_records, 1)
        layout: Layout = ()
        if offset and self.shuffle == Shuffle.INTERLEAVED:
            layout = self._steps()
        elif offset and self.shuffle == Shuffle.STRIPED:
            layout = self._runs(self.history if self.position >= position - offset else (), offset)
        state = State(self._order, position, layout)
        return str(state if state.shows_first_epoch() else state._replace(records=self.num_records))

    def is_of_other_data(self, start: int | str | None) -> bool:
        """Whether `start` is a state of other files or another selection, but of this order."""
        return isinstance(start, str) and State.parse(start).has_other_data(self._order)

    def skips_to_next_epoch(self, start: int | str | None) -> bool:
        return self.on_change == "next_epoch" and self.is_of_other_data(start)

    def _epoch_after(self, state: State) -> int:
        epoch = state.epochs_begun(self.num_records)
        epoch = epoch if self.epochs is None else min(epoch, self.epochs)
        logger.warning(
            f"The data has changed since `start` was saved. Going on with {self.num_records} "
            f"records, from the beginning of epoch {epoch}, counted from 0."
        )
        return epoch

    def starting_at(self, start: int | str) -> "Plan":
        """The same from a position or a state. Raises ValueError if anything does not fit."""
        if self.skips_to_next_epoch(start):
            whole = replace(self, position=0, history=())
            start = whole._epoch_after(State.parse(str(start))) * whole.num_records
        if not isinstance(start, str):
            plan = replace(self, position=integer("start", start), history=())
        else:
            state = State.parse(start)
            state.check(self._order)
            if self.shuffle == Shuffle.INTERLEAVED and state.layout not in ((), self._steps()):
                raise ValueError(
                    "`start` was saved with another batch size, shard count or drop_remainder, "
                    'which shuffle="window" allows only between epochs. shuffle=True always does.'
                )
            history = state.layout if self.shuffle == Shuffle.STRIPED else ()
            plan = replace(self, position=state.position, history=history)
        return plan.checked()

    def checked(self) -> "Plan":
        _ = self.core
        return self

    def settled(self) -> "Plan":
        """The same with its progress in `history`, so that the shard may be replaced."""
        if self.shuffle != Shuffle.STRIPED:
            return self
        return replace(
            self, history=self._runs(self.history, self.position % max(self.num_records, 1))
        )

    def _steps(self) -> Layout:
        return ((self.batch_size, *self.shard[1:], int(self.drop_remainder)),)

    def _runs(self, earlier: Layout, offset: int) -> Layout:
        """The `earlier` runs of an epoch, and this one, which took the rest up to `offset`."""
        _, pipelines, each = self.shard
        if earlier and earlier[-1][:2] == (pipelines, each):  # Equal layouts merge into one run.
            earlier = earlier[:-1]
        taken = (offset - sum(a * b * c for a, b, c in earlier)) // (pipelines * each)
        return (*earlier, (pipelines, each, taken)) if taken else earlier

    @property
    def _is_seeded(self) -> bool:
        return bool(self.shuffle) or self.has_random_features

    @cached_property
    def _order(self) -> Order:
        if self._is_seeded and self.seed is None:
            raise ValueError("a state holds the seed, which therefore cannot be a symbolic tensor")
        contents = (words(each.size, each.hash, each.slots) for each in self.manifest.summaries)
        return Order(
            shuffle=str(SHUFFLE_ARGUMENTS[self.shuffle]),
            window_bytes=str(self.window_bytes) if self.shuffle >= Shuffle.INTERLEAVED else "",
            seed=str(self.seed) if self._is_seeded else "",
            files=_digest(b"".join(contents)),
            selection=_digest(self.selection) if self.selection else "",
        )
