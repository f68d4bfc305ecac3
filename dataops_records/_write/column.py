"""Converts one column, a slice at a time, into what `_native.Table` takes."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any

import numpy as np

from dataops_records import _native
from dataops_records._write.kinds import BYTES, FLOAT, INT64, UNKNOWN, Key, Kinds
from dataops_records._write.ragged import RaggedRows, ragged_rows
from dataops_records._write.values import (
    are_whole,
    as_array,
    as_objects,
    as_series,
    exact_floats,
    from_tensor,
    has_several_types,
    rounded_integer,
    storable,
)

ROWS_HINT = "If each dict is one record, pass an iterable of them with rows=True"

Slice = tuple[np.ndarray, np.ndarray | None]  # Values, and which of their rows are missing.


def _from_series(series: Any) -> Slice:
    if isinstance(series.dtype, np.dtype) and series.dtype != object:
        return series.to_numpy(), None
    missing = series.isna().to_numpy()
    plain = getattr(series.dtype, "numpy_dtype", None)
    if plain is not None and plain.kind in "biuf":
        return series.to_numpy(plain, na_value=plain.type(0)), missing
    if hasattr(series.dtype, "pyarrow_dtype") and series.dtype.type is list:
        return as_objects(series.tolist()), missing  # One null would make floats of all lists.
    return series.astype(object).to_numpy(), missing


def _from_masked(array: Any) -> Slice:
    mask = np.ma.getmaskarray(array).reshape(len(array), -1)
    missing = np.asarray(mask.any(axis=1))
    if not mask[missing].all():
        raise ValueError("a whole row may be masked, but not a part of one")
    return array.filled(np.zeros((), array.dtype)), missing


def _kind_of(values: np.ndarray) -> int:
    """Of what `storable` gives."""
    return {"i": INT64, "f": FLOAT, "S": BYTES}.get(values.dtype.kind, UNKNOWN)


@contextmanager
def errors_of_column(name: str) -> Iterator[None]:
    try:
        yield
    except (TypeError, ValueError, OverflowError) as error:
        kind = TypeError if isinstance(error, TypeError) else ValueError
        raise kind(f"column {name!r}: {error}") from None


class Column:
    """One feature of some rows. `Columns` tells it its `kind` before it is encoded."""

    is_feature_list = False
    fixed_kind = UNKNOWN  # Set if a spec decides how the values are stored.

    def __init__(self, name: object, values: Any) -> None:
        if not isinstance(name, str):
            raise TypeError(f"column {name!r}: its name must be a str")
        if name.encode(errors="ignore").decode() != name:
            raise ValueError(f"column {name!r}: its name cannot be written as UTF-8")
        self.name, self.key, self.kind = name, Key(name, self.is_feature_list), UNKNOWN
        with errors_of_column(self.name):
            ragged = ragged_rows(values)
        self._values: Any = as_series(from_tensor(values)) if ragged is None else ragged
        if ragged is None and (
            not (hasattr(self._values, "__len__") and hasattr(self._values, "__getitem__"))
            or isinstance(self._values, str | bytes | bytearray | Mapping)
            or getattr(self._values, "ndim", 1) == 0
        ):
            raise TypeError(
                f"column {name!r} must be an array or a list with an entry for each row, "
                f"got {type(values).__name__}. {ROWS_HINT}"
            )
        self.rows = len(self._values)

    def row_bytes(self) -> int:
        """About how much converting a row takes."""
        values = self._values
        converted = 8 * int(np.prod(getattr(values, "shape", ())[1:]))
        return max(converted, getattr(values, "nbytes", 0) // max(1, self.rows))

    def _pandas_floats(self) -> np.ndarray | None:
        dtype = getattr(self._values, "dtype", None)
        is_float = isinstance(dtype, np.dtype) and dtype.kind == "f"
        return self._values.to_numpy() if is_float and hasattr(self._values, "iloc") else None

    def is_blank(self) -> bool:
        """pandas reads a column with no values as NaNs, whether it is one of text or of numbers."""
        floats = self._pandas_floats() if self.rows else None
        return floats is not None and bool(np.isnan(floats[0]) and np.isnan(floats).all())

    def restore_gaps(self, kind: int) -> None:
        """Takes NaNs for missing values, if gaps made pandas read a column of `kind` as floats."""
        if kind in (INT64, BYTES) and (floats := self._pandas_floats()) is not None:
            exact_below = 2.0 ** (np.finfo(floats.dtype).nmant + 1)
            if self.is_blank() or (kind == INT64 and are_whole(floats, exact_below)):
                self._values = self._values.astype("Int64")

    def has_one_dtype(self) -> bool:
        """Whether any slice with a value tells the kind of all."""
        values = self._values.values if isinstance(self._values, RaggedRows) else self._values
        return getattr(getattr(values, "dtype", None), "kind", "O") != "O"

    def kind_when_empty(self) -> int:
        """Ragged rows have a dtype even if none has a value."""
        if not isinstance(self._values, RaggedRows) or not self.rows:
            return UNKNOWN
        with errors_of_column(self.name):
            return _kind_of(storable(self._values.values[:0])) or BYTES

    def _slice(self, begin: int, end: int) -> Slice:
        if isinstance(self._values, RaggedRows):
            return as_objects(self._values.rows(begin, end)), None
        if hasattr(self._values, "iloc"):
            part = self._values.iloc[begin:end]
            if part.ndim == 1:
                return _from_series(part)
            return np.asarray(part.astype(object) if has_several_types(part) else part), None
        part = self._values[begin:end]
        if isinstance(part, np.ma.MaskedArray):
            return _from_masked(part)
        if hasattr(part, "to_pylist"):  # As an array, Arrow's integers with nulls would be floats.
            part = part.to_pylist()
        return np.asarray(part) if hasattr(part, "__array__") else as_objects(part), None

    def _stored(self, given: np.ndarray, kinds: Kinds | None) -> np.ndarray:
        values = storable(given)
        if kinds and (number := rounded_integer(given, values)) is not None:
            kinds.warn_of_rounding(self.key, number)
        return exact_floats(values) if values.dtype == np.int64 and self.kind == FLOAT else values

    def add_to(
        self, table: _native.Table, begin: int, first_row: int, kinds: Kinds | None = None
    ) -> None:
        """Adds the rows from `begin`. `kinds` is told if an integer is rounded.

        `first_row` is how many rows came before this chunk, for error messages.
        """
        with errors_of_column(self.name):
            given, missing = self._slice(begin, begin + len(table))
            values = self._stored(given, kinds)
            if values.dtype == object and values.ndim > 1:
                values = as_objects(values.tolist())
            has_values = missing is None or not missing.all()
            if self.kind and has_values and _kind_of(values) not in (UNKNOWN, self.kind):
                raise TypeError("its dtype differs from one row to another")
        values = np.require(values.reshape(len(values), -1), requirements=["C", "A"])
        table.add_column(self.name, values, missing, self.kind, self.is_feature_list)


class FeatureListColumn(Column):
    """One feature list of SequenceExamples. Its entries have one value or list for each step."""

    is_feature_list = True

    def __init__(self, name: object, values: Any, lengths: Any) -> None:
        """`lengths` has each row's number of steps, behind which lies padding, or is None."""
        super().__init__(name, values)
        with errors_of_column(self.name):
            self._lengths = None if lengths is None else as_array(lengths)
            if (own := self._lengths) is not None and (
                own.shape != (self.rows,) or own.dtype.kind not in "iu"
            ):
                raise ValueError(f"its lengths must be {self.rows} integers, one for each row")

    def row_bytes(self) -> int:
        return 8 * super().row_bytes()  # A step becomes an object.

    def _slice(self, begin: int, end: int) -> Slice:
        entries, missing = super()._slice(begin, end)
        lengths = [None] * len(entries) if self._lengths is None else self._lengths[begin:end]
        present = [True] * len(entries) if missing is None else ~missing
        rows = zip(storable(entries), lengths, present, strict=True)
        return as_objects([_steps(row, n) if has else None for row, n, has in rows]), missing


def _steps(entry: Any, length: int | None) -> list[Any] | None:
    if (entry := from_tensor(entry)) is None:
        return None
    if not isinstance(entry, list | tuple) and not (isinstance(entry, np.ndarray) and entry.ndim):
        raise TypeError(f"a feature list needs a list of steps a row, got {type(entry).__name__}")
    if length is not None and not 0 <= length <= len(entry):
        raise ValueError(f"a row has {len(entry)} steps, but its length is given as {length}")
    steps = entry[:length]
    if type(steps) is np.ndarray and steps.ndim == 1:
        return list(storable(steps).tolist())
    return list(steps)
