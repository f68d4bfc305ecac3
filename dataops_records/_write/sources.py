"""Turns whatever can be written into batches of records."""

from collections.abc import Iterable, Iterator, Mapping
from typing import TYPE_CHECKING, Any

from dataops_records import _native

if TYPE_CHECKING:
    from dataops_records._write.columns import Columns

Batch = list[bytes] | _native.Table
_BATCH_BYTES = 2**20
_BYTES_PER_OBJECT = 48


def is_table(data: object) -> bool:
    return isinstance(data, Mapping) or (hasattr(data, "columns") and hasattr(data, "iloc"))


def columns_of(table: object) -> "Columns":
    from dataops_records._write.columns import Columns

    return Columns(table)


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
    # Its items would lack the zeros that records end with.
    if getattr(getattr(data, "dtype", None), "kind", "") == "S":
        raise TypeError(f"{argument} must not have NumPy's dtype S, which cuts records short")


def batches_of(items: Iterable[Any]) -> Iterator[Batch]:
    """Each batch must be used before the next is taken, since `items` may reuse its arrays."""
    kinds: dict[str, int] = {}
    held: list[bytes] = []
    size = rows = 0
    for item in items:
        if type(item) is bytes:
            held.append(item)
            size += len(item) + _BYTES_PER_OBJECT
        elif is_table(item):
            yield held
            columns, rows = columns_of(item), rows + len(held)
            yield from columns.tables(kinds, rows)
            held, size, rows = [], 0, rows + columns.rows
        else:
            for record in map(as_record, _records_in(item)):
                held.append(record)
                size += len(record) + _BYTES_PER_OBJECT
        if size >= _BATCH_BYTES:
            yield held
            held, size, rows = [], 0, rows + len(held)
    yield held
