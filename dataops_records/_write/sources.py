"""Turns whatever can be written into batches of records.

The modules for columns import NumPy, so they are imported late: the command line needs none.
"""

from collections.abc import Iterable, Iterator, Mapping
from typing import TYPE_CHECKING, Any

from dataops_records import _native
from dataops_records._write.kinds import Kinds
from dataops_records._write.staging import Staging

if TYPE_CHECKING:
    from dataops_records._write.arrow_tables import ArrowTable
    from dataops_records._write.columns import Columns
    from dataops_records._write.features import Features

Batch = list[bytes] | _native.Table
_BATCH_BYTES = 2**20
_BYTES_PER_OBJECT = 48


def _is_table(data: object) -> bool:
    return isinstance(data, Mapping) or (hasattr(data, "iloc") and hasattr(data, "columns"))


def _is_three_dicts(data: Any) -> bool:
    """As `load` gives for `sequence_features`. PyTorch makes a list of the tuple."""
    is_three = isinstance(data, list | tuple) and len(data) == 3
    return is_three and all(isinstance(each, Mapping) for each in data)


def _is_sequence_batch(data: Any) -> bool:
    """Tells the three dicts of `load` from three chunks, in which a column keeps its rank."""
    if not _is_three_dicts(data):
        return False
    _, lists, lengths = data
    return not all(data) or all(
        len(getattr(lengths[name], "shape", ())) == 1 < len(getattr(lists.get(name), "shape", ()))
        for name in lengths
    )


def as_one_chunk(data: Any, *, rows: bool) -> "Columns | None":
    """All of `data` as columns, or None if it must be iterated."""
    if rows and isinstance(data, Mapping):
        raise TypeError("with rows=True, pass an iterable of dicts, and not one dict")
    has_rows = rows and isinstance(data, list | tuple) and all(isinstance(r, Mapping) for r in data)
    if not (has_rows or _is_table(data) or _is_sequence_batch(data)):
        return None
    from dataops_records._write.columns import Columns

    return Columns.of_rows(data) if has_rows else Columns.of(data)


def as_arrow_table(data: Any) -> "ArrowTable | None":
    """Opens the stream of a table. pandas has one too, but keeps its own rules for gaps."""
    if not hasattr(data, "__arrow_c_stream__") or _is_table(data) or hasattr(data, "iloc"):
        return None
    from dataops_records._write.arrow_tables import ArrowTable

    return table if (table := ArrowTable(data)).has_columns else None


def as_record(item: Any) -> bytes:
    if isinstance(item, bytes):
        return item
    if isinstance(item, bytearray | memoryview):
        return bytes(item)
    hint = "; call its SerializeToString()" if hasattr(item, "SerializeToString") else ""
    raise TypeError(f"a record must be bytes, got {type(item).__name__}{hint}")


def _records_in(item: Any) -> Iterable[Any]:
    """An item may also be a list, array or tensor of records."""
    if hasattr(item, "numpy"):
        item = item.numpy()
    if isinstance(item, list | tuple):
        return item
    return item.flat if hasattr(item, "flat") and item.dtype == object else [item]


def check_items(argument: str, data: Any, expected: str) -> None:
    if isinstance(data, str | bytes | bytearray | memoryview) or not (
        hasattr(data, "__iter__") or hasattr(data, "__getitem__")
    ):
        raise TypeError(f"{argument} must be {expected}, got {type(data).__name__}")
    if hasattr(data, "collect") and hasattr(data, "lazy") and not hasattr(data, "__iter__"):
        raise TypeError(f"{argument} is a lazy frame: call its collect()")
    # Its items would lack the zeros that records end with.
    if getattr(getattr(data, "dtype", None), "kind", "") == "S":
        raise TypeError(f"{argument} must not have NumPy's dtype S, which cuts records short")


def checked_features(specs: Mapping[str, Any] | None) -> "Features | None":
    if specs is None:
        return None
    from dataops_records._write.features import Features

    return Features(specs)


def batches_of_chunk(chunk: "Columns", features: "Features | None") -> Iterator[Batch]:
    if features is None:
        return chunk.tables(Kinds())
    return features.checked(features.apply(chunk).tables(features.kinds()))


def batches_of_table(table: "ArrowTable", features: "Features | None") -> Iterator[Batch]:
    def tables(specs: "Features") -> Iterator[Batch]:
        kinds, first_row = specs.kinds(), 0
        for chunk in table:
            yield from specs.apply(chunk).tables(kinds, first_row)
            first_row += chunk.rows

    return features.checked(tables(features)) if features else table.tables()


def batches_of(
    items: Iterable[Any],
    staging: Staging,
    *,
    rows: bool | None,
    features: "Features | None" = None,
    kinds: Kinds | None = None,
) -> Iterator[Batch]:
    """Each batch must be used before the next is taken, since `items` may reuse its arrays.

    `kinds`, if given, learns what the columns hold. With `features` it must be one of theirs.
    """
    chunks = _chunks_of(items, rows)
    if features is None:
        return _batches(chunks, kinds or Kinds(), staging)
    chunks = (chunk if isinstance(chunk, list) else features.apply(chunk) for chunk in chunks)
    return features.checked(_batches(chunks, kinds or features.kinds(), staging))


def _batches(
    chunks: Iterator["Columns | list[bytes]"], kinds: Kinds, staging: Staging
) -> Iterator[Batch]:
    first_row = 0
    for first in chunks:
        ready: Iterable[Columns | list[bytes]] = [first]
        if not isinstance(first, list) and any(
            not kinds.of(column.key) and column.is_blank() for column in first.columns
        ):
            from dataops_records._write.blank_columns import read_ahead

            ready = read_ahead(first, chunks, kinds, staging)
        for chunk in ready:
            if isinstance(chunk, list):
                yield chunk
                first_row += len(chunk)
            else:
                yield from chunk.tables(kinds, first_row)
                first_row += chunk.rows


def _chunks_of(items: Iterable[Any], rows: bool | None) -> Iterator["Columns | list[bytes]"]:
    from dataops_records._write.columns import Columns
    from dataops_records._write.rows import RowsDetector, rows_in_chunks

    detector = RowsDetector() if rows is None else None
    records: list[bytes] = []
    size = 0
    for item in rows_in_chunks(items) if rows else items:
        if type(item) is bytes:
            records.append(item)
            size += len(item) + _BYTES_PER_OBJECT
        elif isinstance(item, Columns) or _is_table(item) or _is_three_dicts(item):
            if records:
                yield records
                records, size = [], 0
            columns = item if isinstance(item, Columns) else Columns.of(item)
            if detector:
                detector.add(item, columns.rows)
            yield columns
        elif table := as_arrow_table(item):
            yield records
            records, size = [], 0
            yield from table
        else:
            for record in map(as_record, _records_in(item)):
                records.append(record)
                size += len(record) + _BYTES_PER_OBJECT
        if size >= _BATCH_BYTES:
            yield records
            records, size = [], 0
    yield records
