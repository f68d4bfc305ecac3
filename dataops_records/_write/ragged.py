"""Reads rows of varying length: a `Ragged`, or TensorFlow's RaggedTensor or SparseTensor."""

import itertools
from typing import Any

import numpy as np

from dataops_records._write.values import as_array, storable


class RaggedRows:
    """Flat values, and the offsets that group them, outermost first.

    The values [7, 8, 9] with the splits [[0, 2, 2, 3]] are the rows [7, 8], [] and [9]. With
    [[0, 1, 3], [0, 2, 2, 3]] they are the rows [[7, 8]] and [[], [9]].
    """

    def __init__(self, values: np.ndarray, splits: list[np.ndarray]) -> None:
        sizes = [*(len(inner) - 1 for inner in splits[1:]), len(values)]
        for own, size in zip(splits, sizes, strict=True):
            is_vector = own.ndim == 1 and own.size and own.dtype.kind in "iu"
            if not is_vector or own[0] < 0 or own[-1] > size or (own[1:] < own[:-1]).any():
                raise ValueError(f"its row_splits must be rising integers from 0 to {size}")
        self.values, self._splits = values, splits

    def __len__(self) -> int:
        return len(self._splits[0]) - 1

    @property
    def nbytes(self) -> int:
        """About how much its rows take as objects."""
        return 8 * self.values.size + 128 * sum(map(len, self._splits))

    def rows(self, begin: int, end: int, depth: int = 0, *, keeps_dtype: bool = False) -> list[Any]:
        """Each is an array of numbers, a list of strings, or a list of those."""
        splits = self._splits[depth][begin : end + 1]
        first, last = int(splits[0]), int(splits[-1])
        inner: Any
        if depth + 1 < len(self._splits):
            inner = self.rows(first, last, depth + 1, keeps_dtype=keeps_dtype)
        elif keeps_dtype:
            inner = self.values[first:last]
        else:
            inner = storable(self.values[first:last])
            inner = inner if inner.dtype.kind in "if" else inner.tolist()
        return [inner[a:b] for a, b in itertools.pairwise((splits - first).tolist())]


def ragged_rows(column: Any) -> RaggedRows | None:
    """None if `column` is of another type. It goes by attributes, so as to import no framework."""
    if hasattr(column, "dense_shape"):
        return _from_sparse(*map(as_array, (column.values, column.indices, column.dense_shape)))
    splits = []
    while hasattr(column, "row_splits"):
        splits.append(as_array(column.row_splits))
        column = column.values
    return RaggedRows(as_array(column), splits) if splits else None


def _splits_of(lengths: np.ndarray) -> np.ndarray:
    return np.concatenate([[0], np.cumsum(lengths)], dtype=np.int64)


def _from_sparse(values: np.ndarray, indices: np.ndarray, shape: np.ndarray) -> RaggedRows:
    """Indices are (row, offset), or (row, step, offset) in a feature list."""
    if len(shape) not in (2, 3):
        raise TypeError(f"a SparseTensor must have 2 dimensions, or 3 with steps, got {len(shape)}")
    if ((indices < 0) | (indices >= shape)).any():
        raise ValueError("its indices lie outside its dense_shape")
    groups, count, splits = indices[:, 0], int(shape[0]), []
    if len(shape) == 3:  # Nothing tells of empty steps at the end of a row.
        steps = np.zeros(count, np.int64)
        np.maximum.at(steps, groups, indices[:, 1] + 1)
        splits.append(_splits_of(steps))
        groups, count = splits[0][groups] + indices[:, 1], int(steps.sum())
    splits.append(_splits_of(np.bincount(groups, minlength=count)))
    offsets = np.arange(len(indices)) - splits[-1][groups]
    if (groups[1:] < groups[:-1]).any() or (offsets != indices[:, -1]).any():
        raise ValueError(
            "its indices have gaps or are out of order, which a feature cannot store; write the "
            "indices and the values as two columns"
        )
    return RaggedRows(values, splits)
