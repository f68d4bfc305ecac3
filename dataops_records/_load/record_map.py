"""Calls a function on each record of a NumPy batch, and batches what it returns."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from dataops_records._base.ragged import Ragged
from dataops_records._schema.schema import Schema


class VaryingRow(np.ndarray):
    """One record's values of a VarLenFeature. Slices and arithmetic keep the type."""


def _row(value: Any, row: int) -> Any:
    if not isinstance(value, Ragged):
        return value[row]
    begin, end = value.row_splits[row : row + 2]
    if not isinstance(value.values, Ragged):
        return value.values[begin:end].view(VaryingRow)
    splits = value.values.row_splits[begin : end + 1]
    return Ragged(value.values.values[splits[0] : splits[-1]], splits - splits[0])


def _splits(lengths: Any) -> np.ndarray:
    return np.concatenate([[0], np.cumsum(lengths)], dtype=np.int64)


def _rebuilt(like: Any, convert: Callable[[Any], Any]) -> Any:
    """A dict or tuple like `like`, with what `convert` gives for each key or place."""
    if isinstance(like, Mapping):
        return {key: convert(key) for key in like}
    values = [convert(place) for place in range(len(like))]
    return type(like)(*values) if hasattr(like, "_fields") else tuple(values)


def _stack(values: Sequence[Any]) -> Any:
    first = values[0]
    if isinstance(first, Ragged):
        steps = [np.diff(value.row_splits) for value in values]
        flat = np.concatenate([value.values for value in values])
        return Ragged(Ragged(flat, _splits(np.concatenate(steps))), _splits(list(map(len, steps))))
    if isinstance(first, Mapping | tuple):
        return _rebuilt(first, lambda key: _stack([value[key] for value in values]))
    if isinstance(first, VaryingRow) and first.ndim:
        return Ragged(np.asarray(np.concatenate(values)), _splits(list(map(len, values))))
    if isinstance(first, bytes | str):  # NumPy's own strings lose trailing NULs.
        return np.array(values, object)
    if len(shapes := {np.shape(value) for value in values}) > 1:
        raise ValueError(f"`map` returned the shapes {sorted(shapes)}, which make no batch")
    return np.array(values)


def _emptied(batch: Any) -> Any:
    if isinstance(batch, Ragged):
        return Ragged(_emptied(batch.values), np.zeros(1, np.int64))
    if isinstance(batch, Mapping | tuple):
        return _rebuilt(batch, lambda key: _emptied(batch[key]))
    return batch[:0].copy()


class RecordMap:
    """For one iterator."""

    def __init__(self, function: Callable[..., Any], columns: Schema | None) -> None:
        self._function = function
        self._empty: Any = None
        self._steps: dict[Any, tuple[int, ...]] = {}
        self.columns = columns
        if columns:  # A record must not see the padding that others cause.
            self._steps = {c.key: c.shape for c in columns.features if c.shape and c.shape[0] < 0}
            unpadded = (
                c._replace(shape=None) if c.key in self._steps else c for c in columns.features
            )
            self.columns = columns._replace(features=tuple(unpadded))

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

    def __call__(self, batch: Any) -> Any:
        first = batch
        while isinstance(first, Mapping | tuple) and not isinstance(first, Ragged):
            first = (
                next(iter(first.values())) if isinstance(first, Mapping) else first[0] or first[1]
            )
        rows = len(first.row_splits) - 1 if isinstance(first, Ragged) else len(first)
        if rows == 0:  # Only an earlier batch can tell what the function would return.
            return batch if self._empty is None else _emptied(self._empty)
        mapped = _stack([self._call(batch, row) for row in range(rows)])
        if self._empty is None:
            self._empty = _emptied(mapped)
        return mapped
