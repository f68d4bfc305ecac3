"""What to take from Examples without TensorFlow, and the NumPy arrays that it becomes."""

import math
from collections.abc import Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

from dataops_records import _native
from dataops_records._base.arguments import integer

if TYPE_CHECKING:
    import numpy as np

_DTYPES = {"int64": "int64", "int": "int64", "float32": "float32", "float": "float32"}
_DTYPES |= {"bytes": "bytes", "string": "bytes", "bytes_": "bytes"}


class FixedLenFeature(NamedTuple):
    """Values of one shape in every record. With no `default_value`, a record must have them."""

    shape: Sequence[int]
    dtype: Any  # "int64", "float32" or "bytes".
    default_value: Any = None


class VarLenFeature(NamedTuple):
    """Any number of values, which come as a `Ragged`."""

    dtype: Any


class FixedLenSequenceFeature(NamedTuple):
    """Any number of steps of one shape, padded to the batch's longest."""

    shape: Sequence[int]
    dtype: Any
    allow_missing: bool = False
    default_value: Any = None  # What to pad with. A feature list cannot have one.


class Ragged(NamedTuple):
    """Rows of varying length: row `i` is `values[row_splits[i] : row_splits[i + 1]]`."""

    values: Any  # An array, or a Ragged with a row for each step of a feature list.
    row_splits: "np.ndarray"


class Column(NamedTuple):
    """A feature that has been checked, in terms that can be pickled without TensorFlow."""

    key: str
    dtype: str
    shape: tuple[int, ...] | None  # None if it is ragged. A first size of -1 asks for padding.
    may_be_missing: bool = False
    default: tuple[bytes, ...] = ()


def _dtype_of(dtype: Any) -> str:
    name = getattr(dtype, "name", None) or getattr(dtype, "__name__", dtype)
    if not isinstance(name, str) or name not in _DTYPES:
        raise ValueError(f'the dtype must be "int64", "float32" or "bytes", got {dtype!r}')
    return _DTYPES[name]


def _shape_of(shape: Any) -> tuple[int, ...]:
    sizes = shape if hasattr(shape, "__iter__") else [shape]
    return tuple(integer("each size of the shape", size, 1) for size in sizes)


def _default_of(value: Any, dtype: str, count: int) -> tuple[bytes, ...]:
    import numpy as np  # The command line starts faster without it.

    value = value.numpy() if hasattr(value, "numpy") else value
    values = np.asarray(value, object if dtype == "bytes" else None).ravel()
    if values.size != count:
        raise ValueError(f"the default_value must hold {count} value(s), got {values.size}")
    if dtype != "bytes":
        return (values.astype(dtype, casting="same_kind").tobytes(),)
    if not all(isinstance(each, str | bytes) for each in values):
        raise TypeError(f"the default_value must be bytes or text, got {value!r}")
    return tuple(each.encode() if isinstance(each, str) else each for each in values)


def _column(key: str, spec: Any, *, is_list: bool) -> Column:
    """TensorFlow's specs have the names and fields of ours."""
    kinds = {kind.__name__ for kind in type(spec).__mro__}
    if "VarLenFeature" in kinds or (
        "RaggedFeature" in kinds and not spec.partitions and spec.value_key in (None, key)
    ):
        return Column(key, _dtype_of(spec.dtype), None)
    if "FixedLenSequenceFeature" not in kinds and (is_list or "FixedLenFeature" not in kinds):
        others = "" if is_list else "FixedLenFeature, "
        raise TypeError(
            f"expected a {others}FixedLenSequenceFeature or VarLenFeature, got {spec!r}"
        )
    dtype, shape, default = _dtype_of(spec.dtype), _shape_of(spec.shape), spec.default_value
    if "FixedLenFeature" in kinds:
        fill = () if default is None else _default_of(default, dtype, math.prod(shape))
        return Column(key, dtype, shape, default=fill)
    if is_list:
        if default is not None:
            raise ValueError("a feature list cannot have a default_value")
        return Column(key, dtype, shape, bool(spec.allow_missing))
    if not spec.allow_missing:
        raise ValueError("outside sequence_features, it needs allow_missing=True")
    padding = (b"" if dtype == "bytes" else 0) if default is None else default
    return Column(key, dtype, (-1, *shape), default=_default_of(padding, dtype, 1))


def _columns(specs: Mapping[str, Any] | None, *, is_list: bool) -> Iterator[Column]:
    if not isinstance(specs, Mapping | None):
        raise TypeError(f"features must be a dict of specs, got {specs!r}")
    for key, spec in (specs or {}).items():
        try:
            yield _column(key, spec, is_list=is_list)
        except (TypeError, ValueError) as error:
            kind = TypeError if isinstance(error, TypeError) else ValueError
            raise kind(f"feature {key!r}: {error}") from None


class Columns(NamedTuple):
    """All that is asked of Examples, or with `lists` of SequenceExamples."""

    features: tuple[Column, ...]
    lists: tuple[Column, ...] | None

    @classmethod
    def of(cls, features: Mapping[str, Any] | None, lists: Mapping[str, Any] | None) -> "Columns":
        columns = cls(
            tuple(_columns(features, is_list=False)),
            None if lists is None else tuple(_columns(lists, is_list=True)),
        )
        if not columns.features and not columns.lists:
            raise ValueError("`features` or `sequence_features` must name at least one feature")
        columns.parser()  # The core has checks of its own.
        return columns

    def parser(self) -> _native.ArrayParser:
        return _native.ArrayParser(
            [column[:4] for column in self.features],
            None if self.lists is None else [column[:4] for column in self.lists],
            [column.default for column in self.features if column.shape is not None],
        )

    def assemble(self, arrays: list[Any]) -> Any:
        """A batch, from the parser's outputs."""
        rest = iter(arrays)
        features, _ = _assemble(self.features, rest, is_list=False)
        return (
            features
            if self.lists is None
            else (features, *_assemble(self.lists, rest, is_list=True))
        )


def _assemble(
    columns: Sequence[Column], arrays: Iterator[Any], *, is_list: bool
) -> tuple[dict[str, Any], dict[str, Any]]:
    found = {column.key: next(arrays) for column in columns if column.shape is not None}
    lengths = {key: next(arrays) for key in found} if is_list else {}
    if len(found) < len(columns):
        values = {column.key: next(arrays) for column in columns if column.shape is None}
        row_splits = {key: next(arrays) for key in values}
        for key, flat in values.items():
            found[key] = Ragged(Ragged(flat, next(arrays)) if is_list else flat, row_splits[key])
    return found, lengths
