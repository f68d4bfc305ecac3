"""Turns values into the three types that an Example has: int64, float32 and bytes."""

import sys
from typing import Any

import numpy as np


def storable(array: np.ndarray) -> np.ndarray:
    """`array` as int64, float32, padded bytes, or objects that remain to be looked at."""
    kind = array.dtype.kind
    if kind in "SO":
        return array
    if kind == "U":
        return _from_text(array)
    if kind == "T":
        return array.astype(object)
    if kind == "u" and array.itemsize == 8 and (largest := int(array.max(initial=0))) >= 2**63:
        raise ValueError(f"{largest} does not fit in an int64")
    # The casts admit the narrow types of ml_dtypes, such as bfloat16.
    if kind in "biu" or np.can_cast(array.dtype, np.int64):
        return array.astype(np.int64, copy=False)
    if kind == "f" or np.can_cast(array.dtype, np.float32):
        try:
            with np.errstate(all="ignore", over="raise"):
                return array.astype(np.float32, copy=False)
        except FloatingPointError:
            finite = array[np.isfinite(array)]
            raise ValueError(
                f"{finite[abs(finite).argmax()]!s} does not fit in a float32"
            ) from None
    raise TypeError(f"an Example cannot hold {array.dtype}; convert it to numbers or strings")


def _from_text(array: np.ndarray) -> np.ndarray:
    """ASCII needs no object for each string."""
    characters = array.itemsize // 4
    if characters and array.dtype.isnative:
        points = np.ascontiguousarray(array).view(np.uint32)
        if points.max(initial=0) < 128:
            return points.astype(np.uint8).view(f"S{characters}")
    return array.astype(object)


def simplify(entry: object) -> Any:
    """One entry of a column as None, a flat list of plain values, or an array of numbers."""
    if entry is np.ma.masked or entry is getattr(sys.modules.get("pandas"), "NA", None):
        return None
    if type(entry) is np.ndarray and (array := storable(entry)).dtype.kind in "if":
        return np.ascontiguousarray(array)
    return _flatten(entry)[1]


def _flatten(value: Any) -> tuple[tuple[int, ...], list[Any]]:
    """The shape of `value`, and its numbers and strings."""
    if isinstance(value, bytes | str | int | float):
        return (), [value]
    if isinstance(value, bytearray | memoryview):
        return (), [bytes(value)]
    if isinstance(value, np.generic) and value.dtype.kind in "biuf" and value.itemsize <= 8:
        return (), [value.item()]
    if isinstance(value, list | tuple | range):
        parts = list(map(_flatten, value))
        if len(shapes := {shape for shape, _ in parts}) > 1:
            raise ValueError("it has lists of different lengths, and a feature is one flat list")
        return (len(parts), *next(iter(shapes), ())), [each for _, part in parts for each in part]
    if value is None or np.ma.is_masked(value):
        raise ValueError("a whole entry may be missing, but not a part of one")
    if not hasattr(value, "__array__"):
        raise TypeError(f"an Example cannot hold a {type(value).__name__}")
    array = storable(np.asarray(value))
    return (
        _flatten(array.tolist()) if array.dtype == object else (array.shape, array.ravel().tolist())
    )
