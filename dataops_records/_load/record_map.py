"""Applies the `map` of `load` to each record of a NumPy batch. `BatchIterator` calls it."""

import contextlib
import itertools
import random
import sys
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from dataops_records._base.ragged import Ragged
from dataops_records._load.stacking import Misfit, Stacker, VaryingRow, padded, template_of
from dataops_records._schema.schema import Schema

_SAMPLE_RECORDS = 32


def _row(value: Any, row: int) -> Any:
    if not isinstance(value, Ragged):
        return value[row]
    begin, end = value.row_splits[row : row + 2]
    if not isinstance(value.values, Ragged):
        return value.values[begin:end].view(VaryingRow)
    splits = value.values.row_splits[begin : end + 1]
    return Ragged(value.values.values[splits[0] : splits[-1]], splits - splits[0])


def _count_rows(batch: Any) -> int:
    if isinstance(batch, tuple):
        batch = batch[0] or batch[1]
    if isinstance(batch, Mapping):
        batch = next(iter(batch.values()))
    return len(batch.row_splits) - 1 if isinstance(batch, Ragged) else len(batch)


def _add_context(error: Exception, context: str) -> None:
    """Changes the message if the exception is no more than that, and otherwise adds a note."""
    is_plain = type(error).__str__ is Exception.__str__ and list(map(type, error.args)) == [str]
    if is_plain:
        error.args = (f"{error.args[0]} [{context}]",)
    elif sys.version_info >= (3, 11):
        error.add_note(context)
    else:
        error.args = (*error.args, context)


@contextlib.contextmanager
def _keeping_random_states() -> Iterator[None]:
    """So that extra calls of a `map` do not change what its later calls draw."""
    torch = sys.modules.get("torch")
    python_state, numpy_state = random.getstate(), np.random.get_state()
    with torch.random.fork_rng(devices=[]) if torch else contextlib.nullcontext():
        try:
            yield
        finally:
            random.setstate(python_state)
            np.random.set_state(numpy_state)


class RecordMap:
    """The `map` of one iterator.

    Attributes:
        columns: What to parse for it.
        has_ragged_input: Whether the function gets rows of varying length. If so, one batch cannot
            tell whether a result is ragged, and `sample` must.
    """

    def __init__(self, function: Callable[..., Any], columns: Schema | None) -> None:
        self._function = function
        self._steps: dict[Any, tuple[int, ...]] = {}
        self._stacker: Stacker | None = None
        self._pads = bool(columns and columns.pads)
        self.has_ragged_input = columns is not None and (
            any(column.shape is None for column in columns.features)
            or any(output.is_row_splits for output in columns.decoded_outputs())
        )
        self.columns = columns
        if columns:  # A record must not see the padding that others cause.
            self._steps = {c.key: c.shape for c in columns.features if c.shape and c.shape[0] < 0}
            unpadded = (
                c._replace(shape=None) if c.key in self._steps else c for c in columns.features
            )
            self.columns = columns._replace(features=tuple(unpadded))

    def _valid(self, batch: Any) -> np.ndarray | None:
        """Which rows are records, if there may be padding."""
        return (batch[0] if isinstance(batch, tuple) else batch)["valid"] if self._pads else None

    def _rows(self, batch: Any) -> Sequence[int]:
        valid = self._valid(batch)
        return range(_count_rows(batch)) if valid is None else np.flatnonzero(valid).tolist()

    def _features(self, batch: Mapping[str, Any], row: int) -> dict[str, Any]:
        record = {key: _row(value, row) for key, value in batch.items()}
        return record | {
            key: np.asarray(record[key]).reshape(shape) for key, shape in self._steps.items()
        }

    def _call(self, batch: Any, row: int) -> Any:
        if isinstance(batch, np.ndarray):
            return self._function(batch[row])
        if isinstance(batch, Mapping):
            return self._function(self._features(batch, row))
        context, lists, all_lengths = batch
        lengths = {key: each[row] for key, each in all_lengths.items()}
        own = {key: _row(value, row) for key, value in lists.items()}
        own |= {key: own[key][:length] for key, length in lengths.items()}
        return self._function(self._features(context, row), own, lengths)

    def sample(self, records: Iterator[Any]) -> Any:
        """The template of the results for the first of some one-record batches, or None."""

        def results() -> Iterator[Any]:
            for record in records:
                # The error is raised when the record's own batch is taken.
                with contextlib.suppress(Exception):
                    yield from [self._call(record, row) for row in self._rows(record)]

        with _keeping_random_states():
            sample = list(itertools.islice(results(), _SAMPLE_RECORDS))
        return template_of(sample) if sample else None

    def __call__(
        self, batch: Any, origin: Callable[[int], str], sampled_template: Callable[[], Any]
    ) -> Any:
        """`origin` names a row's file and record, and `sampled_template` gives that of `sample`."""
        results, rows = [], self._rows(batch)
        for row in rows:
            try:
                results.append(self._call(batch, row))
            except StopIteration as error:  # It would end the caller's loop in silence.
                raise RuntimeError(f"`map` raised StopIteration for {origin(row)}") from error
            except Exception as error:
                _add_context(error, f"`map` failed for {origin(row)}")
                raise
        if self._stacker is None:
            template = sampled_template() if self.has_ragged_input or not results else None
            if template is None and not results:
                raise ValueError(
                    "The first batch is empty, and `map` works on none of the first records, so "
                    "the keys of that batch are unknown."
                )
            self._stacker = Stacker(template_of(results) if template is None else template)
        try:
            stacked = self._stacker.stack(results)
        except Misfit as misfit:
            raise ValueError(f"`map` of {origin(rows[misfit.row])}: {misfit}") from None
        if (valid := self._valid(batch)) is None:
            return stacked
        if len(rows) < len(valid):
            stacked = padded(stacked, valid)
        if isinstance(stacked, dict):
            stacked.setdefault("valid", valid)
        return stacked
