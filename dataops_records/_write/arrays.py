"""Stores one row's array as an ArrayFeature reads it."""

import io
import zlib
from typing import Any

import ml_dtypes
import numpy as np

from dataops_records._schema.decoded import ArrayFeature, array_dtype
from dataops_records._schema.fields import shape_of
from dataops_records._write.kinds import BYTES, FLOAT, INT64
from dataops_records._write.values import from_tensor

# The numbers of TensorFlow's DataType.
_TENSOR_DTYPES = {
    "float32": 1,
    "float64": 2,
    "int32": 3,
    "uint8": 4,
    "int16": 5,
    "int8": 6,
    "int64": 9,
    "bool": 10,
    "bfloat16": 14,
    "uint16": 17,
    "float16": 19,
    "uint32": 22,
    "uint64": 23,
}


def numpy_dtype(name: str) -> np.dtype:
    return np.dtype(ml_dtypes.bfloat16 if name == "bfloat16" else name)


def is_integer(dtype: np.dtype) -> bool:
    return dtype.kind in "biu"


def as_numbers(entry: Any) -> np.ndarray:
    """Raises TypeError unless `entry` holds real numbers alone."""
    if np.ma.is_masked(entry):
        raise ValueError("a part of it is masked")
    array = np.asarray(from_tensor(entry))
    if array.dtype == object:  # Such as an array of arrays, from Parquet.
        array = np.asarray(entry := array.tolist())
    # NumPy makes floats of [1, 2**63 + 1].
    may_be_rounded = isinstance(entry, list | tuple) and array.dtype == float
    if may_be_rounded and (array >= 2.0**63).any():
        objects = np.array(entry, object)
        if all(isinstance(each, int | np.integer) for each in objects.flat):
            array = np.array(list(map(int, objects.flat)), np.uint64).reshape(array.shape)
    if not (is_integer(array.dtype) or np.can_cast(array.dtype, np.longdouble)):
        found = type(entry).__name__ if array.ndim == 0 else array.dtype
        raise TypeError(f"expected real numbers, got {found}")
    return array


def _exactly(array: np.ndarray) -> np.ndarray:
    """On x86-64 and aarch64, a long double holds every 64-bit integer."""
    return (array if array.dtype.kind != "V" else array.astype(np.float32)).astype(np.longdouble)


def cast(array: np.ndarray, dtype: np.dtype, *, may_round: bool = True) -> np.ndarray:
    """Only a float may change, by rounding to a narrower float. Other changes raise ValueError."""
    if array.dtype == dtype:
        return array
    with np.errstate(all="ignore"):
        result = array.astype(dtype)
        if is_integer(array.dtype) != is_integer(dtype) or not np.can_cast(array.dtype, dtype):
            if may_round and not is_integer(array.dtype) and not is_integer(dtype):
                lost = np.isinf(result) & ~np.isinf(array)
            else:
                lost = (_exactly(array) != _exactly(result)) & (result == result)
            if lost.any():
                raise ValueError(f"{array[lost][0]} does not fit {dtype}")
    return result


def _varint(number: int) -> bytes:
    return bytes([number]) if number < 128 else bytes([number & 127 | 128]) + _varint(number >> 7)


def _field(number: int, content: bytes) -> bytes:
    return bytes([number << 3 | 2]) + _varint(len(content)) + content


def _serialized_tensor(array: np.ndarray) -> bytes:
    """A TensorProto has the dtype in field 1, the shape in 2 and the values in 4."""
    sizes = b"".join(_field(2, b"\x08" + _varint(size) if size else b"") for size in array.shape)
    values = _field(4, array.tobytes()) if array.size else b""
    return bytes([8, _TENSOR_DTYPES[array.dtype.name]]) + _field(2, sizes) + values


def _npy(array: np.ndarray) -> bytes:
    np.save(file := io.BytesIO(), array, allow_pickle=False)
    return file.getvalue()


def _flat_list(array: np.ndarray) -> np.ndarray:
    stored = np.dtype(np.int64 if is_integer(array.dtype) else np.float32)
    try:
        return cast(array, stored, may_round=False).ravel()
    except ValueError as error:
        raise ValueError(f'{error}, which encoding="list" stores; choose "raw"') from None


_ENCODERS: dict[str, Any] = {
    "raw": np.ndarray.tobytes,
    "zlib": lambda array: zlib.compress(array.tobytes()),
    "tensor": _serialized_tensor,
    "npy": _npy,
    "list": _flat_list,
}


class ArrayEncoder:
    """Is called with one row's entry, and gives its bytes or its flat list."""

    def __init__(self, spec: ArrayFeature) -> None:
        self._shape, self._dtype = shape_of(spec.shape), numpy_dtype(array_dtype(spec))
        self._encoding = spec.encoding
        self.compresses = spec.encoding == "zlib"
        self.kind = (
            BYTES if spec.encoding != "list" else INT64 if is_integer(self._dtype) else FLOAT
        )

    def __call__(self, entry: Any) -> bytes | np.ndarray:
        array, shape = as_numbers(entry), self._shape
        if shape[:1] == (-1,) and array.ndim:
            shape = (len(array), *shape[1:])
            array = array.reshape(shape) if array.shape == (0,) else array  # [] has no inner sizes.
        if array.shape != shape:
            expected = [None if size < 0 else size for size in self._shape]
            raise ValueError(f"expected the shape {expected}, got {list(array.shape)}")
        return _ENCODERS[self._encoding](cast(array, self._dtype))
