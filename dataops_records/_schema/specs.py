"""The feature specs that users write, and the one function that reads them.

TensorFlow's specs have the names and fields of ours, so both are read alike, without importing it.
"""

from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from dataops_records._schema.decoded import DecodedSpec, ImageFeature, describe
from dataops_records._schema.fields import SpecError, dtype_name, naming, shape_of
from dataops_records._schema.schema import Column, Schema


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


def kind_of(spec: Any) -> str | None:
    """The name of the spec's class, or of the one that it derives from."""
    # A tf.Module wraps its tuples in a proxy, which `type` does not see through.
    bases = spec.__class__.__mro__
    return next((base.__name__ for base in bases if base.__name__ in _READERS), None)


def is_composite(key: str, spec: Any) -> bool:
    """Whether its value is built from other keys than its own, which only TensorFlow does."""
    if kind_of(spec) == "RaggedFeature":
        return bool(spec.partitions) or spec.value_key not in (None, key)
    return kind_of(spec) == "SparseFeature"


def _fixed_len(key: str, spec: Any, is_list: bool) -> Iterator[Column]:
    if -1 in (shape := shape_of(spec.shape)):
        raise SpecError(
            f"each size of the shape must be known, got {spec.shape!r}. FixedLenSequenceFeature "
            "takes any number of steps."
        )
    yield Column(key, dtype_name(spec.dtype), shape, default=spec.default_value)


def _fixed_len_sequence(key: str, spec: Any, is_list: bool) -> Iterator[Column]:
    dtype, shape, padding = dtype_name(spec.dtype), shape_of(spec.shape), spec.default_value
    if is_list:
        if padding is not None:
            raise ValueError("a feature list cannot have a `default_value`")
        yield Column(key, dtype, shape, bool(spec.allow_missing))
    elif not spec.allow_missing:
        raise ValueError("outside sequence_features, it needs allow_missing=True")
    else:
        zero = b"" if dtype == "bytes" else 0
        yield Column(key, dtype, (-1, *shape), default=zero if padding is None else padding)


def _var_len(key: str, spec: Any, is_list: bool) -> Iterator[Column]:
    yield Column(key, dtype_name(spec.dtype), None, is_sparse=not isinstance(spec, VarLenFeature))


def _ragged(key: str, spec: Any, is_list: bool) -> Iterator[Column]:
    narrow = dtype_name(spec.row_splits_dtype) == "int32"
    value_key = key if spec.value_key is None else spec.value_key
    yield Column(value_key, dtype_name(spec.dtype), None, int32_splits=narrow)
    for partition in spec.partitions:
        if hasattr(partition, "key"):  # A uniform row length is not stored.
            yield Column(partition.key, "int64", None, int32_splits=narrow)


def _sparse(key: str, spec: Any, is_list: bool) -> Iterator[Column]:
    if not spec.index_key or not spec.value_key:
        raise ValueError("a SparseFeature needs an index_key and a value_key")
    for index_key in (
        [spec.index_key] if isinstance(spec.index_key, str) else sorted(spec.index_key)
    ):
        yield Column(index_key, "int64", None, is_sparse=True)
    yield Column(spec.value_key, dtype_name(spec.dtype), None, is_sparse=True)


_READERS = {
    "FixedLenFeature": _fixed_len,
    "FixedLenSequenceFeature": _fixed_len_sequence,
    "VarLenFeature": _var_len,
    "RaggedFeature": _ragged,
    "SparseFeature": _sparse,
}
_KINDS_OF_LISTS = ("FixedLenSequenceFeature", "VarLenFeature", "RaggedFeature")

# Gives a column the form that one framework's parser takes. Its arguments are the column, whose
# `default` is still the user's value, and whether that is a feature list.
Adapt = Callable[[Column, bool], Column]


def _columns(specs: Mapping[str, Any], is_list: bool, adapt: Adapt) -> tuple[Column, ...]:
    kinds = _KINDS_OF_LISTS if is_list else tuple(_READERS)
    columns: dict[str | bytes, Column] = {}
    for key, spec in specs.items():
        with naming(key):
            if (kind := kind_of(spec)) is None or kind not in kinds:
                others = "" if is_list else ", ArrayFeature, ImageFeature"
                raise SpecError(f"expected one of {', '.join(kinds)}{others}; got {spec!r}")
            for column in _READERS[kind](key, spec, is_list):
                column = adapt(column, is_list)
                earlier = columns.setdefault(column.key, column)
                if earlier is not column and (
                    "dense" in (column.layout, earlier.layout) or earlier != column
                ):
                    raise ValueError(f"another spec reads {column.key!r} in another way")
    return tuple(columns.values())


def read_specs(
    features: Mapping[str, Any] | None,
    lists: Mapping[str, Any] | None,
    adapt: Adapt,
    *,
    pads: bool = False,
) -> Schema:
    """With `lists`, even empty ones, records are SequenceExamples."""
    for specs in (features, lists):
        if not isinstance(specs, Mapping | None):
            raise TypeError(f"features must be a dict of specs, got {specs!r}")
    if not features and not lists:
        names = "`features`" if lists is None else "`features` or `sequence_features`"
        reason = ", beside which pad_remainder puts `valid`" if pads else ""
        raise ValueError(f"{names} must name at least one feature{reason}")
    plain = dict(features or {})
    decoded = {
        name: plain.pop(name) for name in list(plain) if isinstance(plain[name], DecodedSpec)
    }
    schema = Schema(
        _columns(plain, False, adapt),
        None if lists is None else _columns(lists, True, adapt),
        describe(decoded, in_context=lists is not None),
        pads,
    )
    for name, spec in decoded.items():
        if pads and isinstance(spec, ImageFeature) and spec.size is None:
            raise ValueError(
                f"feature {name!r}: pad_remainder needs its `size`, since a batch may be all "
                "padding. Images that have that size already are not resized."
            )
    taken = set(plain)
    for output in schema.decoded_outputs():
        if output.name in taken and not output.is_row_splits:
            raise ValueError(
                f"feature {output.name!r} has the name of an output that `load` adds. An "
                "ArrayFeature or ImageFeature can read it under another name, with `key=`."
            )
        taken.add(output.name)
    return schema
