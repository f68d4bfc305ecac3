"""What the two `load` functions do differently for rows."""

import json
from collections.abc import Callable, Iterator, Sequence
from typing import Any

from dataops_records import _native
from dataops_records._base.errors import DataLossError, logger
from dataops_records._schema.fields import SpecError
from dataops_records._schema.schema import Column, Schema
from dataops_records._select.filters import words
from dataops_records._select.rows import Rows

_MARK = b"DOPSROWS"  # For cc/core/load/row_source.cc.
_INVALID_ARGUMENT, _DATA_LOSS = 3, 15  # The core's codes, by which TensorFlow's errors are chosen.


def columns_as_text(columns: Sequence[Column]) -> str:
    return json.dumps([c._replace(default=[value.hex() for value in c.default]) for c in columns])


def _columns_of(text: str) -> Iterator[Column]:
    for column in map(Column._make, json.loads(text)):
        shape = None if column.shape is None else tuple(column.shape)
        yield column._replace(shape=shape, default=tuple(map(bytes.fromhex, column.default)))


def for_numpy(column: Column) -> Column:
    return Column(column.key, column.dtype, None) if column.shape is None else column


def check_names(schema: Schema) -> None:
    taken = {column.key for column in schema.features}
    strings = {column.key for column in schema.features if column.dtype == "bytes"}
    for output in schema.decoded_outputs():
        if output.name in taken and not output.is_row_splits:
            advice = (
                "Store the strings under another name, since they cannot be read"
                if output.name in strings
                else "An ArrayFeature or ImageFeature can read a feature under another name,"
            )
            raise ValueError(
                f"a batch would have {output.name!r} twice, among its features, its `context` and "
                f"what it adds. {advice} with key={output.name!r}."
            )
        taken.add(output.name)


def row_schema(
    sources: Sequence[Rows],
    features: Any,
    lists: Any,
    *,
    pads: bool,
    adapt: Callable[[Column], Column],
) -> Schema:
    """`adapt` gives a column the form that a parser takes. Its default is in NumPy's form."""
    if features is not None or lists is not None:
        raise SpecError("rows have their features already, so `load` takes no `features` for them")
    first = sources[0]
    columns = tuple(map(adapt, _columns_of(first.columns)))
    schema = Schema(columns, decoded=first.decoded, pads=pads, rows=first.spec)
    check_names(schema)
    for name, _, shape in _native.RowSpec(first.spec).outputs(1) if pads else ():
        if -1 in shape:
            raise ValueError(
                f"feature {name!r}: pad_remainder needs its `size`, since a batch may be all "
                "padding. Images that have that size already are not resized."
            )
    return schema


def are_random(sources: Sequence[Rows]) -> bool:
    return any(_native.RowSpec(source.spec).is_random for source in sources)


def check_bad_records(sources: Sequence[Rows], max_corruptions: int, max_mismatches: int) -> None:
    """For those that were bad when they were counted. A limit of -1 raises."""
    damage = [(each.totals.damaged, each.damage) for each in sources]
    mismatches = [(each.totals.mismatched, each.mismatch) for each in sources]
    for found, limit, argument, kind, code in (
        (damage, max_corruptions, "on_corruption", DataLossError, _DATA_LOSS),
        (mismatches, max_mismatches, "on_mismatch", ValueError, _INVALID_ARGUMENT),
    ):
        if not (count := sum(number for number, _ in found)):
            continue
        first = next(problem for number, problem in found if number)
        if count <= limit:
            logger.warning("Skipping %d bad record(s), which have no steps: %s", count, first)
            continue
        advice = (
            f'{argument}="skip" passes them'
            if limit < 0
            else f"that is more than max_corruptions={limit} allows. Raise it to pass them."
        )
        error: Any = kind(f"{first}. {count} such record(s) have no steps, and {advice}")
        error.status_code = code
        raise error


def describe_rows(sources: Sequence[Rows], selection: bytes) -> bytes:
    """The core's `selection` argument, given the one that describes the sources' records."""
    texts = [selection, *(text for source in sources for text in (source.spec, source.layout))]
    return _MARK + b"".join(words(len(text)) + text for text in texts)
