"""The `features` of `write`: encodes the columns that they name, and checks that they read back."""

import sys
from collections.abc import Iterable, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from typing import Any

from dataops_records import _native
from dataops_records._base.limits import configure
from dataops_records._schema.arrays import array_parser, array_schema
from dataops_records._schema.decoded import DecodedSpec, ImageFeature, whole_image
from dataops_records._write.arrays import ArrayEncoder
from dataops_records._write.column import Column, errors_of_column
from dataops_records._write.columns import Columns
from dataops_records._write.images import ImageEncoder
from dataops_records._write.kinds import BYTES, FLOAT, INT64, Key, Kinds
from dataops_records._write.ragged import RaggedRows
from dataops_records._write.values import as_objects, entry_bytes, from_tensor

_KINDS = {"int64": INT64, "float32": FLOAT, "bytes": BYTES}
_LEAST_BYTES_FOR_THREADS = 2**14  # Smaller rows spend their time in Python, on one thread anyway.
_SAMPLED_ROWS = 32


class _EncodedColumn(Column):
    """A column of images or arrays, under its stored name."""

    def __init__(self, column: Column, key: str, encoder: ArrayEncoder | ImageEncoder) -> None:
        vars(self).update(vars(column))
        self.key, self.fixed_kind, self._encoder = Key(key, False), encoder.kind, encoder

    def is_blank(self) -> bool:
        return False

    def restore_gaps(self, kind: int) -> None:
        """Here a NaN is always a value."""

    def row_bytes(self) -> int:
        sampled = range(0, self.rows, self.rows // _SAMPLED_ROWS + 1)
        return max((entry_bytes(self._entries(row, row + 1)[0]) for row in sampled), default=0)

    def _entries(self, begin: int, end: int) -> list[Any]:
        if isinstance(self._values, RaggedRows):
            return self._values.rows(begin, end, keeps_dtype=True)
        with errors_of_column(self.name):
            values, missing = self._slice(begin, end)
        if missing is None:
            return list(values)
        return [None if gone else value for value, gone in zip(values, missing, strict=True)]

    def _encode(self, row: int, entry: Any) -> Any:
        """Bytes pass as they are, and `Features.checked` decodes them."""
        try:
            entry = from_tensor(entry)
            if entry is None or entry is getattr(sys.modules.get("pandas"), "NA", None):
                raise ValueError("it is missing, and its spec needs a value in every record")
            if isinstance(entry, bytes | bytearray | memoryview) and self.kind == BYTES:
                return bytes(entry)
            return self._encoder(entry)
        except (TypeError, ValueError, OverflowError) as error:
            kind = TypeError if isinstance(error, TypeError) else ValueError
            raise kind(f"column {self.name!r}, row {row}: {error}") from None

    def add_to(
        self, table: _native.Table, begin: int, first_row: int, kinds: Kinds | None = None
    ) -> None:
        entries = self._entries(begin, begin + len(table))
        rows = range(first_row + begin, first_row + begin + len(table))
        is_slow = self._encoder.compresses and not isinstance(entries[0], bytes)
        if is_slow and entry_bytes(entries[0]) >= _LEAST_BYTES_FOR_THREADS:
            with ThreadPoolExecutor(configure()["threads"]) as pool:
                stored = list(pool.map(self._encode, rows, entries))
        else:
            stored = list(map(self._encode, rows, entries))
        table.add_column(self.key.name, as_objects(stored).reshape(-1, 1), None, self.kind, False)


class Features:
    """One call's specs."""

    def __init__(self, specs: Mapping[str, Any]) -> None:
        self._plain = array_schema(specs, None).features
        self._encoders: dict[str, tuple[str, ArrayEncoder | ImageEncoder]] = {}
        checks = dict(specs)
        for name, spec in specs.items():
            if isinstance(spec, DecodedSpec):
                key = name if spec.key is None else spec.key
                if isinstance(spec, ImageFeature):
                    self._encoders[name], checks[name] = (key, ImageEncoder(spec)), whole_image(key)
                else:
                    self._encoders[name] = key, ArrayEncoder(spec)
        for key, encoder in list(self._encoders.values()):  # A column may have the stored name too.
            self._encoders.setdefault(key, (key, encoder))
        self._parser = array_parser(array_schema(checks, None))

    def kinds(self) -> Kinds:
        """So that integers become floats where a spec says so."""
        return Kinds({Key(str(each.key), False): _KINDS[each.dtype] for each in self._plain})

    def apply(self, chunk: Columns) -> Columns:
        columns = [
            _EncodedColumn(column, *self._encoders[column.name])
            if column.name in self._encoders and not column.is_feature_list
            else column
            for column in chunk.columns
        ]
        by_key: dict[Key, Column] = {}
        for column in columns:
            if (other := by_key.setdefault(column.key, column)) is not column:
                raise ValueError(
                    f"the columns {other.name!r} and {column.name!r} would both be stored as "
                    f"{column.key.name!r}; leave one out, or give it another `key`"
                )
        return Columns(columns, chunk.rows)

    def checked(self, batches: Iterable[list[bytes] | _native.Table]) -> Iterator[list[bytes]]:
        """Raises ValueError for the first record that the specs cannot read."""
        first_row = 0
        for batch in batches:
            records = batch if isinstance(batch, list) else batch.encode()
            for row, problem in self._parser.mismatches(records) if records else ():
                raise ValueError(f"row {first_row + row} does not fit `features`: {problem}")
            first_row += len(records)
            yield records
