"""Turns the batches of an Arrow stream into chunks of columns, with no object for a value."""

import sys
from collections.abc import Iterator
from typing import Any

import numpy as np

from dataops_records import _native
from dataops_records._write.arrow_layouts import Field, Leaf, Part, leaves
from dataops_records._write.arrow_values import Flat, either
from dataops_records._write.column import Column, errors_of_column
from dataops_records._write.columns import Columns
from dataops_records._write.kinds import UNKNOWN, Kinds
from dataops_records._write.values import simplify

# Keys in the metadata of a field.
FEATURE_LIST = b"dataops.feature_list"  # "true" for a feature list of SequenceExamples.
STORED_NAME = b"dataops.key"  # Where that is not the field's name.

_MOST_DIRECT_ROWS = 2**16  # Larger batches are encoded in slices.


class ArrowTable:
    """An opened stream, which can be iterated once."""

    def __init__(self, data: Any) -> None:
        _refuse_objects(data)
        self._stream = _native.InputStream(data.__arrow_c_stream__())
        self._schema = Field.of(self._stream.schema())
        self.has_columns = self._schema.format == "+s"  # A stream may also be one array.

    def __iter__(self) -> Iterator[Columns]:
        return map(self._chunk, self._batches())

    def tables(self) -> Iterator[_native.Table]:
        """Python's work for each column would take longer than encoding a small batch.

        So once the first has shown the names to be valid, the core takes those that it can.
        """
        direct = [each for field in self._schema.children if (each := _direct(field))]
        is_direct = len(direct) == len(self._schema.children)
        kinds, first_row = Kinds(), 0
        for batch in self._batches():
            table = _native.Table(first_row, batch.length, simplify)
            is_small = batch.length <= _MOST_DIRECT_ROWS
            if first_row and is_direct and is_small and batch.add_to(table, direct):
                yield table
            else:
                yield from self._chunk(batch).tables(kinds, first_row)
            first_row += batch.length

    def _batches(self) -> Iterator[_native.InputArray]:
        return (batch for batch in iter(self._stream.next, None) if batch.length)

    def _chunk(self, batch: _native.InputArray) -> Columns:
        return Columns(list(self._columns(Part.of(batch))), batch.length)

    def _columns(self, batch: Part) -> Iterator[Column]:
        missing = batch.missing()
        for field, array in zip(self._schema.children, batch.array.children(), strict=True):
            with errors_of_column(field.name):
                found = list(leaves(field, Part.of(array, batch.begin, batch.length)))
            for path, values in found:
                values.missing = either(missing, values.missing)
                yield _ArrowColumn(Leaf((field, *path), values))


def _direct(field: Field) -> tuple[str, str, str] | None:
    """The field as `InputArray.add_to` takes it, if its values need no conversion."""
    is_list = field.format in ("+l", "+L") or field.format.startswith("+w:")
    values = field.children[0] if is_list else field
    keys = [*field.metadata, *values.metadata]
    is_marked = any(key.startswith((b"dataops.", b"ARROW:extension")) for key in keys)
    if values.format not in ("l", "f", "u", "U", "z", "Z") or values.dictionary or is_marked:
        return None
    return field.name, values.format, field.format if is_list else ""


def _refuse_objects(data: Any) -> None:
    """Polars passes the addresses of Python objects off as strings."""
    if (polars := sys.modules.get("polars")) and isinstance(data, polars.DataFrame):
        for name, dtype in data.schema.items():
            if dtype == polars.Object:
                raise TypeError(f"column {name!r}: an Example cannot hold Python objects")


class _ArrowColumn(Column):
    def __init__(self, leaf: Leaf) -> None:
        path, values = leaf
        self.is_feature_list = any(each.metadata.get(FEATURE_LIST) == b"true" for each in path)
        names = (each.metadata.get(STORED_NAME, each.name.encode()).decode() for each in path)
        super().__init__("/".join(names), values)
        is_blank = values.missing is not None and values.missing.all()
        self.fixed_kind = UNKNOWN if is_blank else values.kind

    def has_one_dtype(self) -> bool:
        return True

    def add_to(
        self, table: _native.Table, begin: int, first_row: int, kinds: Kinds | None = None
    ) -> None:
        with errors_of_column(self.name):
            flat = self._values.take(slice(begin, begin + len(table)))
            depth = int(self.is_feature_list and bool(flat.splits))  # Of the features.
            if self.is_feature_list and not depth and self.fixed_kind:
                raise TypeError("a feature list needs a list of steps a row")
            values, splits = flat.values, _feature_splits(flat, depth, first_row + begin)
            if not self.fixed_kind:
                features = len(values) if splits is None else len(splits) - 1
                values, splits = np.zeros(0), np.zeros(features + 1, np.int64)
            elif isinstance(values, np.ndarray):
                values = np.require(self._stored(values, kinds), requirements=["C", "A"])
        steps, missing_steps = (flat.splits[0], flat.missing[1]) if depth else (None, None)
        if self.is_feature_list and not depth:
            steps = np.zeros(len(table) + 1, np.int64)
        table.add_flat_column(
            self.name, self.kind, values, splits, flat.missing[0], steps, missing_steps
        )


def _feature_splits(flat: Flat, depth: int, first_row: int) -> np.ndarray | None:
    """Joins all lists from `depth` inwards, since a feature is one flat list."""

    def row_of(position: int, level: int) -> int:
        for splits in reversed(flat.splits[:level]):
            position = int(np.searchsorted(splits, position, "right")) - 1
        return first_row + position

    for level, missing in enumerate(flat.missing):
        if level > depth and missing is not None:
            raise ValueError(
                f"row {row_of(int(missing.argmax()), level)} has a null within a list; a whole "
                "entry may be missing, but not a part of one"
            )
    if depth == len(flat.splits):
        return None
    joined = flat.splits[depth]
    for level in range(depth + 1, len(flat.splits)):
        changes = np.flatnonzero(np.diff(flat.splits[level], 2)) + 1
        if (uneven := changes[~np.isin(changes, joined)]).size:
            raise ValueError(
                f"row {row_of(int(uneven[0]), level)} has lists of different lengths, and a "
                "feature is one flat list"
            )
        joined = flat.splits[level][joined]
    return joined
