"""`parse_example`, for records that do not come from `load`."""

from collections.abc import Iterable, Mapping
from typing import Any

from dataops_records._base.ragged import Ragged
from dataops_records._schema.arrays import array_parser, array_schema
from dataops_records._schema.schema import Assembler


def parse_example(records: bytes | Iterable[bytes], features: Mapping[str, Any]) -> dict[str, Any]:
    """Returns the batch that `load` would make of serialized Examples.

    Args:
        records: Any number of them; or one, and then the values have no batch dimension.
        features: As for `load`, but with no random crop or flip.

    Raises:
        ValueError: For a bad spec, or for the first record that does not fit.
    """
    schema = array_schema(features, None)
    schema.refuse_random()
    is_single = isinstance(records, bytes | bytearray | memoryview)
    listed: list[Any] = [records] if is_single else list(records)
    for record in listed:
        if not isinstance(record, bytes | bytearray | memoryview):
            raise TypeError(f"a record must be bytes, got {type(record).__name__}")
    arrays = array_parser(schema).parse([bytes(record) for record in listed])
    batch = Assembler(schema, Ragged)(arrays)
    if not is_single:
        return batch
    return {name: row.values if isinstance(row, Ragged) else row[0] for name, row in batch.items()}
