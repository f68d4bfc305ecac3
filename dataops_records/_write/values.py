"""Turns values into the three types that an Example has: int64, float32 and bytes."""

import sys
from typing import Any

import numpy as np


def from_tensor(value: Any) -> Any:
    """A tensor of TensorFlow or PyTorch as NumPy's, and anything else unchanged."""
    if not hasattr(value, "numpy"):
        return value
    if hasattr(value, "detach"):  # PyTorch's, which may be on a GPU, or of a type that NumPy lacks.
        value = value.detach().cpu()
        if value.is_floating_point() and value.element_size() < 4:
            value = value.float()
    return value.numpy()


def as_array(values: Any) -> np.ndarray:
    if isinstance(values, list | tuple):  # NumPy would round integers and cut strings short.
        return np.array(values, np.int64) if set(map(type, values)) <= {int} else as_objects(values)
    values = from_tensor(values)  # A scalar string tensor gives bytes.
    return np.asarray(values, object if isinstance(values, bytes) else None)


def as_objects(entries: Any) -> np.ndarray:
    return np.fromiter(entries, object, len(entries))


def entry_bytes(entry: Any) -> int:
    """About how much memory one row's array, string, image or nested list takes."""
    if isinstance(entry, bytes | bytearray | str):
        return len(entry)
    if isinstance(entry, list | tuple):
        return len(entry) * entry_bytes(entry[0]) if entry else 0
    if hasattr(entry, "getbands"):  # An image of Pillow.
        return 4 * int(entry.width * entry.height)
    return int(getattr(from_tensor(entry), "nbytes", 8))


def as_series(values: Any) -> Any:
    """Of pandas's vectors, only a Series can tell its gaps without turning integers into floats."""
    pandas = sys.modules.get("pandas")
    if pandas and isinstance(values, pandas.MultiIndex):
        return values
    if pandas and isinstance(values, pandas.Index | pandas.api.extensions.ExtensionArray):
        return pandas.Series(values, dtype=values.dtype)
    return values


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


def exact_floats(integers: np.ndarray) -> np.ndarray:
    floats = integers.astype(np.float32)
    with np.errstate(invalid="ignore"):
        rounded = integers[(floats.astype(np.int64) != integers) | (floats >= 2.0**63)]
    if rounded.size:
        raise ValueError(
            f"the feature holds floats, and a float32 would round the integer {rounded[0]}; give "
            "it integers alone, or convert this one to a float"
        )
    return floats


def are_whole(floats: np.ndarray, limit: float) -> bool:
    """Whether all but the NaNs are integers of less than `limit`."""
    return bool((np.isnan(floats) | ((floats == np.trunc(floats)) & (abs(floats) < limit))).all())


def rounded_integer(wide: np.ndarray, narrow: np.ndarray) -> int | None:
    """If `wide` holds integers as floats, as pandas does around gaps: one that `narrow` lost."""
    # The first few settle it for most columns.
    if wide.dtype.kind != "f" or wide.itemsize <= 4 or not are_whole(wide.flat[:16], 2.0**63):
        return None
    rounded = wide[(wide != narrow) & ~np.isnan(wide)]
    return int(rounded[0]) if rounded.size and are_whole(wide, 2.0**63) else None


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
    if hasattr(value, "dense_shape") or hasattr(value, "row_splits"):
        return _flatten(_values_of_one_record(value))
    if isinstance(value, list | tuple | range):
        parts = list(map(_flatten, value))
        if len(shapes := {shape for shape, _ in parts}) > 1:
            raise ValueError("it has lists of different lengths, and a feature is one flat list")
        return (len(parts), *next(iter(shapes), ())), [each for _, part in parts for each in part]
    if value is None or np.ma.is_masked(value):
        raise ValueError("a whole entry may be missing, but not a part of one")
    # As arrays, the integers of these two would be floats if one were missing.
    if hasattr(value, "to_pylist"):
        return _flatten(value.to_pylist())
    if hasattr(value := as_series(value), "iloc") and has_several_types(value):
        return _flatten(value.astype(object).where(value.notna(), None).to_numpy())
    if not hasattr(value, "__array__"):
        raise TypeError(f"an Example cannot hold a {type(value).__name__}")
    array = storable(as_array(value))
    return (
        _flatten(array.tolist()) if array.dtype == object else (array.shape, array.ravel().tolist())
    )


def has_several_types(table: Any) -> bool:
    """Whether a Series or DataFrame has columns of different dtypes, or a dtype with gaps."""
    dtypes = set(table.dtypes) if table.ndim == 2 else {table.dtype}
    return len(dtypes) > 1 or not all(isinstance(dtype, np.dtype) for dtype in dtypes)


def _values_of_one_record(value: Any) -> np.ndarray:
    """Parsing a single record gives a VarLenFeature as a SparseTensor of one dimension."""
    if hasattr(value, "dense_shape"):
        indices = as_array(value.indices)
        if indices.shape[1] == 1 and (indices[:, 0] == np.arange(len(indices))).all():
            return as_array(value.values)
    elif hasattr(value, "to_list"):  # A RaggedTensor, whose rows may be equally long.
        return as_objects(value.to_list())
    raise TypeError(f"a {type(value).__name__} can be a whole column, but not one entry")
