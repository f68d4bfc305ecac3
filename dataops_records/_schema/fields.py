"""Reads the fields that all kinds of spec have."""

import operator
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

_DTYPE_ALIASES: dict[str | int, str] = {
    **dict.fromkeys(["int", 9], "int64"),  # The numbers are those of TensorFlow's DataType.
    **dict.fromkeys(["float", 1], "float32"),
    **dict.fromkeys(["string", "bytes_", "str_", "object", "object_", 7], "bytes"),
}


class SpecError(TypeError, ValueError):
    """A spec of the wrong form. Python's custom is a TypeError, and TensorFlow's a ValueError."""


@contextmanager
def naming(key: str | bytes) -> Iterator[None]:
    """Puts the feature's name in front of a complaint about its spec."""
    try:
        yield
    except (TypeError, ValueError) as error:
        kind = next(kind for kind in (SpecError, TypeError, ValueError) if isinstance(error, kind))
        raise kind(f"feature {key!r}: {error}") from None


def dtype_name(dtype: Any) -> str:
    name = getattr(dtype, "name", None) or getattr(dtype, "__name__", dtype)
    if isinstance(name, str | int) and name in _DTYPE_ALIASES:
        return _DTYPE_ALIASES[name]
    if not isinstance(name, str):
        raise SpecError(f"expected a dtype or its name, got {dtype!r}")
    return name


def shape_of(shape: Any) -> tuple[int, ...]:
    """Unknown sizes are -1."""
    try:
        sizes = [*shape] if hasattr(shape, "__iter__") else [operator.index(shape)]
        if all(size is None or operator.index(size) >= 0 for size in sizes):
            return tuple(-1 if size is None else operator.index(size) for size in sizes)
    except TypeError:
        pass
    raise SpecError(f"the shape must be a list of sizes, got {shape!r}")
