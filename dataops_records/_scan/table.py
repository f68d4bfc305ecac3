"""The columns of a scan, in the form that cc/core/arrow/table_parser.h takes."""

from collections import Counter
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from dataops_records import _native
from dataops_records._schema.schema import Schema


class TableColumn(NamedTuple):
    """One stored feature. cc/core/arrow/column.h explains the fields."""

    name: str
    key: bytes
    dtype: str  # "int64", "float32", "bytes", "text" or "null".
    shape: tuple[int, ...]
    is_list: bool
    is_inferred: bool
    is_nullable: bool
    fill: tuple[bytes, ...] = ()


class Table(NamedTuple):
    """Users' pickles hold these fields, and those of TableColumn."""

    columns: tuple[TableColumn, ...]
    names: tuple[str, ...]  # Of all that it has, in order.
    has_sequences: bool
    has_all_features: bool
    has_all_lists: bool
    is_sampled: bool
    decoded: bytes
    record_numbers: bool

    def __arrow_c_schema__(self) -> object:
        return _native.TableParser(self).schema()


def key_of(name: str | bytes) -> bytes:
    return name if isinstance(name, bytes) else name.encode()


def name_of(key: str | bytes) -> str:
    """Arrow's names are UTF-8, and end at a NUL."""
    return key_of(key).decode("utf-8", "backslashreplace").replace("\0", "\\x00")


def specified_columns(schema: Schema) -> Iterator[TableColumn]:
    for is_list, columns in ((False, schema.features), (True, schema.lists or ())):
        for each in columns:
            shape = (-1,) if each.shape is None else each.shape
            is_nullable = each.shape is None or each.is_padded or each.may_be_missing
            yield TableColumn(
                name_of(each.key),
                key_of(each.key),
                each.dtype,
                (-1, *shape) if is_list else shape,
                is_list,
                is_inferred=False,
                is_nullable=is_nullable,
                fill=() if is_nullable else each.default,
            )


def table_of(
    columns: Sequence[TableColumn],
    schema: Schema,
    asked: Sequence[str],
    asked_lists: Sequence[str],
    *,
    has_all_features: bool,
    has_all_lists: bool,
    is_sampled: bool,
    record_numbers: bool,
) -> Table:
    """Puts what was asked for by name in that order, and the rest where it is."""
    decoded = [each.name for each in schema.decoded_outputs() if not each.is_row_splits]
    context = [each.name for each in columns if not each.is_list] + decoded
    taken = set(context)
    columns = [
        each._replace(name=f"{each.name}/steps") if each.is_list and each.name in taken else each
        for each in columns
    ]
    ranks = {name: rank for rank, name in enumerate(asked)}
    list_ranks = {name: len(asked) + rank for rank, name in enumerate(asked_lists)}
    # What an image's geometry adds comes with the image.
    ranked = [(ranks.get(name, ranks.get(name.rpartition("/")[0], -1)), name) for name in context]
    for each in columns:
        if each.is_list:
            stored = name_of(each.key)
            ranked.append((list_ranks.get(stored, ranks.get(stored, len(asked))), each.name))
    names = [name for _, name in sorted(ranked, key=lambda pair: pair[0])]
    if record_numbers:
        if "record_number" in names:
            raise ValueError(
                "feature 'record_number' has the name of the column that record_numbers=True adds. "
                "Leave it out, or read it under another name with an ArrayFeature's `key=`."
            )
        names.append("record_number")
    for name, count in Counter(names).items():
        if count > 1:
            raise ValueError(f"{count} columns would be named {name!r}; ask for one of them")
    has_sequences = schema.lists is not None or any(each.is_list for each in columns)
    claims = has_all_features, has_all_lists, is_sampled
    return Table(
        tuple(columns), tuple(names), has_sequences, *claims, schema.decoded, record_numbers
    )
