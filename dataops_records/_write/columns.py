"""Hands a dict of arrays or a DataFrame to the encoder, a few megabytes at a time."""

from collections.abc import Iterator, Mapping
from typing import Any

from dataops_records import _native
from dataops_records._write.column import ROWS_HINT, Column, FeatureListColumn
from dataops_records._write.kinds import BYTES, FLOAT, Kinds
from dataops_records._write.values import simplify

_SLICE_BYTES = 8 * 2**20  # Of all columns, once converted.
_MAX_SLICE_ROWS = 2**14


def _slices_at_once() -> int:
    """One for each thread, since they all wait while Python prepares the next."""
    threads, memory_bytes, _ = _native.limits()
    return max(1, min(threads, memory_bytes // 16 // _SLICE_BYTES))


class Columns:
    """Checked columns of equal length: one chunk of the data."""

    def __init__(self, columns: list[Column], rows: int | None = None) -> None:
        """Without a column, `rows` says how many empty records there are."""
        if rows is None and not columns:
            raise ValueError("there must be at least one column")
        self.columns, keys = columns, set()
        self.rows = columns[0].rows if rows is None else rows
        for column in columns:
            if column.key in keys:
                raise ValueError(f"column {column.name!r} is given twice")
            if column.rows != self.rows:
                raise ValueError(
                    f"column {column.name!r} has {column.rows} rows, "
                    f"but {columns[0].name!r} has {self.rows}. {ROWS_HINT}"
                )
            keys.add(column.key)
        row_bytes = sum(column.row_bytes() for column in columns)
        self._step = min(_MAX_SLICE_ROWS, _SLICE_BYTES // (row_bytes + 1) + 1)
        if all(column.has_one_dtype() for column in columns):  # The size of objects is not known.
            self._step *= _slices_at_once()

    @classmethod
    def of(cls, table: Any) -> "Columns":
        """Takes a dict, a DataFrame, or the context, feature lists and lengths of `load`."""
        context, lists, lengths = table if isinstance(table, list | tuple) else (table, {}, {})
        if others := [name for name in lengths if name not in lists]:
            raise ValueError(
                "three dicts in one item are the context, feature lists and lengths of "
                f"SequenceExamples, but the third has {others[0]!r} and the second does not"
            )
        columns = [Column(name, values) for name, values in context.items()]
        columns += [FeatureListColumn(name, lists[name], lengths.get(name)) for name in lists]
        return cls(columns)

    @classmethod
    def of_rows(cls, rows: list[Mapping[Any, Any]] | tuple[Mapping[Any, Any], ...]) -> "Columns":
        names = dict.fromkeys(name for row in rows for name in row)
        return cls([Column(name, [row.get(name) for row in rows]) for name in names], len(rows))

    def tables(self, kinds: Kinds, first_row: int = 0) -> Iterator[_native.Table]:
        """The rows, in order.

        Args:
            kinds: What each column has held so far, which it must go on holding. It is updated.
            first_row: How many rows came before, for error messages.
        """
        for column in self.columns:
            column.restore_gaps(earlier := kinds.of(column.key))
            found = self.kind_of(column, first_row) or earlier or column.kind_when_empty()
            column.kind = kinds.add(column.key, found, first_row)
        return self._slices(self.columns, first_row, kinds)

    def _slices(
        self, columns: list[Column], first_row: int, kinds: Kinds | None = None
    ) -> Iterator[_native.Table]:
        for begin in range(0, self.rows, self._step):
            table = _native.Table(first_row + begin, min(self._step, self.rows - begin), simplify)
            for column in columns:
                column.add_to(table, begin, first_row, kinds)
            yield table

    def kind_of(self, column: Column, first_row: int) -> int:
        """One float anywhere makes floats of a column's integers."""
        if found := column.fixed_kind:
            return found
        for table in self._slices([column], first_row):
            kind = table.find_kind()
            if kind == FLOAT or not found:
                found = kind
            if found in (FLOAT, BYTES) or (found and column.has_one_dtype()):
                break
        return found
