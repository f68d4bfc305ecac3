"""Hands a dict of arrays or a DataFrame to the encoder, a few megabytes at a time."""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from dataops_records import _native
from dataops_records._write.values import simplify, storable

_SLICE_BYTES = 8 * 2**20  # Of all columns, once converted.
_MAX_SLICE_ROWS = 2**14
_INT64, _FLOAT, _BYTES = _native.Table.KINDS
_KIND_NAMES = {_INT64: "integers", _FLOAT: "floats", _BYTES: "strings"}

Part = tuple[np.ndarray, np.ndarray | None]  # Values, and which of their rows are missing.


def _from_pandas(series: Any) -> Part:
    if isinstance(series.dtype, np.dtype) and series.dtype != object:
        return series.to_numpy(), None
    missing = series.isna().to_numpy()
    plain = getattr(series.dtype, "numpy_dtype", None)
    if plain is not None and plain.kind in "biuf":
        return series.to_numpy(plain, na_value=plain.type(0)), missing
    return series.astype(object).to_numpy(), missing


def _from_masked(array: Any) -> Part:
    mask = np.ma.getmaskarray(array).reshape(len(array), -1)
    missing = np.asarray(mask.any(axis=1))
    if not mask[missing].all():
        raise ValueError("a whole row may be masked, but not a part of one")
    return array.filled(np.zeros((), array.dtype)), missing


def _as_objects(entries: Any) -> np.ndarray:
    return np.fromiter(entries, object, len(entries))


class _Column:
    def __init__(self, name: object, values: Any) -> None:
        if not isinstance(name, str):
            raise TypeError(f"column {name!r}: its name must be a str")
        if name.encode(errors="ignore").decode() != name:
            raise ValueError(f"column {name!r}: its name cannot be written as UTF-8")
        self.name, self.kind = name, 0
        self.has_objects = False  # Known once a part has been added to a table.
        self._values = values.numpy() if hasattr(values, "numpy") else values
        is_sequence = hasattr(self._values, "__len__") and hasattr(self._values, "__getitem__")
        if (
            not is_sequence
            or isinstance(self._values, str | bytes | bytearray | Mapping)
            or getattr(self._values, "ndim", 1) == 0
        ):
            raise TypeError(
                f"column {name!r} must be an array or a list with an entry for each row, "
                f"got {type(values).__name__}"
            )
        self.rows = len(self._values)

    def row_bytes(self) -> int:
        """About how much converting a row takes."""
        values = self._values
        converted = 8 * int(np.prod(getattr(values, "shape", ())[1:]))
        return max(converted, getattr(values, "nbytes", 0) // max(1, self.rows))

    def _part(self, begin: int, end: int) -> Part:
        if hasattr(self._values, "iloc") and self._values.ndim == 1:
            return _from_pandas(self._values.iloc[begin:end])
        part = self._values[begin:end]
        if isinstance(part, np.ma.MaskedArray):
            return _from_masked(part)
        if hasattr(part, "to_pylist"):  # As an array, Arrow's integers with nulls would be floats.
            part = part.to_pylist()
        return np.asarray(part) if hasattr(part, "__array__") else _as_objects(part), None

    def add_to(self, table: _native.Table, begin: int) -> None:
        try:
            values, missing = self._part(begin, begin + len(table))
            values = storable(values)
        except (TypeError, ValueError) as error:
            kind = TypeError if isinstance(error, TypeError) else ValueError
            raise kind(f"column {self.name!r}: {error}") from None
        self.has_objects = values.dtype == object
        if self.has_objects and values.ndim > 1:
            values = _as_objects(values.tolist())
        elif values.dtype == np.int64 and self.kind == _FLOAT:
            values = values.astype(np.float32)
        values = np.require(values.reshape(len(values), -1), requirements=["C", "A"])
        table.add_column(self.name, values, missing, self.kind)


class Columns:
    """Checked columns of equal length."""

    def __init__(self, data: Any) -> None:
        self._columns = [_Column(name, values) for name, values in data.items()]
        if not self._columns:
            raise ValueError("there must be at least one column")
        first, names = self._columns[0], set()
        self.rows = first.rows
        for column in self._columns:
            if column.name in names:
                raise ValueError(f"column {column.name!r} is given twice")
            if column.rows != first.rows:
                raise ValueError(
                    f"column {column.name!r} has {column.rows} rows, "
                    f"but {first.name!r} has {first.rows}"
                )
            names.add(column.name)
        row_bytes = sum(column.row_bytes() for column in self._columns)
        self._step = min(_MAX_SLICE_ROWS, _SLICE_BYTES // (row_bytes + 1) + 1)

    def tables(self, kinds: dict[str, int], first_row: int = 0) -> Iterator[_native.Table]:
        """The rows, in order.

        Args:
            kinds: What each column has held so far, which it must go on holding. It is updated.
            first_row: How many rows came before, for error messages.
        """
        for column in self._columns:
            found = self._kind_of(column, first_row)
            column.kind = kinds[column.name] = kinds.get(column.name) or found
            if found not in (0, column.kind) and (found, column.kind) != (_INT64, _FLOAT):
                raise TypeError(
                    f"column {column.name!r} has {_KIND_NAMES[found]} in the rows from "
                    f"{first_row}, but had {_KIND_NAMES[column.kind]} before; "
                    "give it one dtype throughout"
                )
        return self._slices(self._columns, first_row)

    def _slices(self, columns: list[_Column], first_row: int) -> Iterator[_native.Table]:
        for begin in range(0, self.rows, self._step):
            table = _native.Table(first_row + begin, min(self._step, self.rows - begin), simplify)
            for column in columns:
                column.add_to(table, begin)
            yield table

    def _kind_of(self, column: _Column, first_row: int) -> int:
        """One float anywhere makes floats of a column's integers."""
        found = 0
        for table in self._slices([column], first_row):
            kind = table.find_kind()
            if kind == _FLOAT or not found:
                found = kind
            if found in (_FLOAT, _BYTES) or not column.has_objects:
                break
        return found
