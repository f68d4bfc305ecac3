"""Checks the arguments of `pack` and `sliding_windows`, for cc/core/rows/row_spec.cc."""

import numbers
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NamedTuple

from dataops_records import _native
from dataops_records._base.arguments import integer
from dataops_records._schema.arrays import array_schema
from dataops_records._schema.decoded import (
    ArrayFeature,
    DecodedSpec,
    ImageFeature,
    array_dtype,
    describe,
)
from dataops_records._schema.fields import SpecError, dtype_name, naming, shape_of
from dataops_records._schema.schema import Column, Schema
from dataops_records._schema.specs import FixedLenFeature, kind_of
from dataops_records._select.filters import words

Features = str | Iterable[str] | Mapping[str, Any]

_VERSION = 1
_MAX_LENGTH = 2**24
# In the core's numbering.
_METHODS = ("best_fit", "concatenate")
_WINDOWS = len(_METHODS)
_TOO_LONG = ("split", "truncate", "drop", "raise")
_EDGES = ("drop", "repeat", "zeros")


class Step(NamedTuple):
    """One feature. Bytes have the spec of an array, of which only the shape counts."""

    spec: DecodedSpec
    is_bytes: bool = False


class RowSpec(NamedTuple):
    description: bytes
    parsed: Schema  # What the core leaves to a parser: the context, and the steps that are bytes.


def _text(data: bytes) -> bytes:
    return words(len(data)) + data


def _choice(name: str, value: Any, choices: Sequence[str]) -> int:
    if not isinstance(value, str) or value not in choices:
        listed = ", ".join(f'"{each}"' for each in choices)
        raise ValueError(f"{name} must be one of {listed}, got {value!r}")
    return choices.index(value)


def _step(spec: Any) -> Step:
    if isinstance(spec, DecodedSpec):
        return Step(spec)
    if (kind := kind_of(spec)) not in ("FixedLenFeature", "FixedLenSequenceFeature"):
        hint = " A token is FixedLenFeature([], 'int64')." if kind else ""
        raise SpecError(
            "expected the spec of one step: a FixedLenFeature, ArrayFeature or ImageFeature; got "
            f"{spec!r}.{hint}"
        )
    if spec.default_value is not None:
        raise ValueError("a step cannot have a `default_value`")
    if (dtype := dtype_name(spec.dtype)) not in ("int64", "float32", "bytes"):
        raise ValueError(
            f'the dtype must be "int64", "float32" or "bytes", got {dtype!r}. An ArrayFeature with '
            'encoding="list" narrows a list.'
        )
    shape = [None if size < 0 else size for size in shape_of(spec.shape)]
    is_bytes = dtype == "bytes"
    return Step(ArrayFeature(shape, "uint8" if is_bytes else dtype, encoding="list"), is_bytes)


def _steps(features: Features) -> dict[str, Step]:
    """Sorted by name, so that equal dicts give equal states."""
    names = [features] if isinstance(features, str) else features
    if not isinstance(names, Iterable) or not all(isinstance(n, str) for n in (names := [*names])):
        raise TypeError(
            f"`features` must be a name, a list of names or a dict of specs, got {features!r}"
        )
    if not names:
        raise ValueError("`features` must name at least one feature")
    steps = {}
    for name in sorted(names):
        with naming(name):
            is_bare = not isinstance(features, Mapping)
            steps[name] = _step(FixedLenFeature([], "int64") if is_bare else features[name])  # type: ignore[index]
    return steps


def _by_feature(argument: str, value: Any, steps: Mapping[str, Step]) -> Mapping[str, Any]:
    if not isinstance(value, Mapping):
        return dict.fromkeys(steps, value)
    if set(value) != set(steps):
        raise ValueError(f"`{argument}` must name each of {list(steps)}, got {list(value)}")
    return value


def _fill(argument: str, value: Any, step: Step) -> bytes:
    """One value, as the feature's output holds it."""
    import numpy as np  # The command line starts faster without it.

    if step.is_bytes:
        if not isinstance(value, str | bytes) and not (isinstance(value, int) and value == 0):
            raise TypeError(f"`{argument}` must be bytes or text, got {value!r}")
        return value.encode() if isinstance(value, str) else value or b""
    spec = step.spec
    dtype = dtype_name(spec.dtype) if isinstance(spec, ImageFeature) else array_dtype(spec)
    if dtype == "bfloat16":
        import ml_dtypes  # noqa: F401  It registers the name.
    number = np.asarray(value).item() if getattr(value, "ndim", None) == 0 else value
    if not isinstance(number, numbers.Real):
        raise TypeError(f"`{argument}` must be one number, got {value!r}")
    try:
        with np.errstate(all="ignore"):
            stored = np.asarray(number).astype(dtype)
            if "float" in dtype:
                fits = np.isfinite(stored) == np.isfinite(float(number))
            else:
                fits = stored.item() == number
    except OverflowError:
        fits = False
    if not fits:
        raise ValueError(f"{argument}={value!r} does not fit {dtype}")
    return bytes(stored.tobytes())


def _described(steps: Mapping[str, Step]) -> bytes:
    described = describe({name: step.spec for name, step in steps.items()}, in_context=False)
    _native.DecodePlan(described)  # It checks the dtypes.
    return _text(described)


def _bytes_columns(steps: Mapping[str, Step], lengths: Mapping[str, int]) -> list[Column]:
    return [
        Column(name, "bytes", (lengths[name], *shape_of(step.spec.shape)))
        for name, step in steps.items()
        if step.is_bytes and isinstance(step.spec, ArrayFeature)
    ]


def of_pack(
    features: Features, length: int, method: str, too_long: str, eos: Any, pad: Any
) -> RowSpec:
    steps, length = _steps(features), integer("length", length, 1)
    choices = _choice("method", method, _METHODS), length, _choice("too_long", too_long, _TOO_LONG)
    parts = [words(_VERSION, *choices, eos is not None), _described(steps)]
    fills = {"pad": pad, "eos": pad if eos is None else eos}
    for argument, value in fills.items():
        if len(steps) > 1 and not isinstance(value, Mapping):
            example = dict.fromkeys(steps, value)
            raise TypeError(
                f"with several features, `{argument}` must be a dict that names each, so that no "
                f"label gets a token's value by accident. Such a dict is {example}."
            )
        fills[argument] = _by_feature(argument, value, steps)
    for name, step in steps.items():
        with naming(name):
            filled = (_text(_fill(each, values[name], step)) for each, values in fills.items())
            parts += [words(step.is_bytes), *filled]
    columns = _bytes_columns(steps, dict.fromkeys(steps, length))
    return RowSpec(b"".join(parts), Schema(tuple(columns)))


def _offsets(value: Any) -> list[int]:
    if isinstance(value, str | bytes | set | frozenset):
        raise TypeError(f"`offsets` must be a number or a list of numbers, got {value!r}")
    if not isinstance(value, Iterable) or getattr(value, "ndim", None) == 0:
        value = range(integer("offsets", value, 1))
    offsets = []
    for offset in value:
        offsets.append(integer("an offset", offset, -(2**63)))
        if len(offsets) > _MAX_LENGTH or (isinstance(value, range) and value[_MAX_LENGTH:]):
            raise ValueError(f"there can be at most {_MAX_LENGTH} offsets")
    return offsets


def _context(specs: Mapping[str, Any] | None) -> tuple[Schema, set[str]]:
    """Its schema, and the keys that it reads."""
    if specs is None or (isinstance(specs, Mapping) and not specs):
        return Schema(()), set()
    if not isinstance(specs, Mapping) or not all(isinstance(name, str) for name in specs):
        raise TypeError(f"`context` must be a dict of specs by name, got {specs!r}")
    schema = array_schema(dict(sorted(specs.items())), None)
    return schema, {getattr(spec, "key", None) or name for name, spec in specs.items()}


def of_windows(
    features: Features, offsets: Any, stride: int, edges: str, context: Mapping[str, Any] | None
) -> RowSpec:
    steps, (parsed, keys) = _steps(features), _context(context)
    choices = integer("stride", stride, 1), _choice("edges", edges, _EDGES)
    parts = [words(_VERSION, _WINDOWS, *choices, len(keys))]
    parts += [_text(key.encode()) for key in sorted(keys)]
    parts += [_text(_native.blank_record(parsed.features)), _described(steps)]
    if isinstance(offsets, Mapping):
        listed = {}
        for name, value in _by_feature("offsets", offsets, steps).items():
            with naming(name):
                listed[name] = _offsets(value)
    else:
        listed = dict.fromkeys(steps, _offsets(offsets))
    for name, step in steps.items():
        if step.is_bytes and name in keys:
            raise ValueError(f"feature {name!r} cannot be read both by step and as `context`")
        parts.append(words(step.is_bytes, len(listed[name]), *listed[name]))
    columns = _bytes_columns(steps, {name: len(each) for name, each in listed.items()})
    return RowSpec(b"".join(parts), parsed._replace(features=(*parsed.features, *columns)))
