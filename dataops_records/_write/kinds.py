"""Keeps each feature of one kind (integers, floats or strings) through all chunks of a `write`."""

from collections.abc import Mapping
from typing import NamedTuple

from dataops_records import _native
from dataops_records._base.errors import logger

INT64, FLOAT, BYTES = _native.Table.KINDS
UNKNOWN = 0  # No value has been seen.
_NAMES = {INT64: "integers", FLOAT: "floats", BYTES: "strings"}


class Key(NamedTuple):
    name: str
    is_feature_list: bool


class Kinds:
    """What each feature has held so far."""

    def __init__(self, of_specs: Mapping[Key, int] | None = None) -> None:
        self._of_specs = of_specs or {}
        self._kinds = dict(self._of_specs)
        self._warned: set[Key] = set()

    def of(self, key: Key) -> int:
        return self._kinds.get(key, UNKNOWN)

    def known(self) -> dict[Key, int]:
        return {key: kind for key, kind in self._kinds.items() if kind != UNKNOWN}

    def add(self, key: Key, found: int, first_row: int) -> int:
        """Notes what the rows from `first_row` hold, and returns the kind to store them as."""
        kind = self._kinds[key] = self.of(key) or found
        if found not in (UNKNOWN, kind) and (found, kind) != (INT64, FLOAT):
            if key in self._of_specs:
                raise TypeError(
                    f"column {key.name!r} has {_NAMES[found]}, but its spec reads {_NAMES[kind]}"
                )
            raise TypeError(
                f"column {key.name!r} has {_NAMES[found]} in the rows from {first_row}, but had "
                f"{_NAMES[kind]} before; give it one dtype throughout"
            )
        return kind

    def warn_of_rounding(self, key: Key, number: int) -> None:
        if key not in self._warned:
            self._warned.add(key)
            logger.warning(
                "Column %r has whole numbers as floats, and float32 rounds some, such as %d. If "
                'they are ids, give the column an integer dtype: "Int64" in pandas allows gaps.',
                key.name,
                number,
            )
