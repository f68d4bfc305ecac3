"""Checks the arguments of `pack` and `sliding_windows`, for cc/core/rows/row_spec.cc."""

import itertools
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
from dataops_records._schema.specs import FixedLenFeature, kind_of, read_specs
from dataops_records._select.filters import words

Features = str | Iterable[str] | Mapping[str, Any]

_VERSION = 1
_MAX_LENGTH = 2**24
# In the core's numbering.
_METHODS = ("best_fit", "concatenate")
_WINDOWS = len(_METHODS)
_TOO_LONG = ("split", "truncate", "drop", "raise")
_EDGES = ("drop", "repeat", "zeros")
_AS_STORED, _BYTES, _CONVERTED = range(3)


class Step(NamedTuple):
    """One feature. Bytes have the spec of an array, of which only the shape counts."""

    spec: DecodedSpec
    reading: int = _AS_STORED

    @property
    def is_bytes(self) -> bool:
        return self.reading == _BYTES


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
        converts = isinstance(spec, ArrayFeature) and spec.encoding == "list"
        return Step(spec, _CONVERTED if converts else _AS_STORED)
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
    if dtype == "bytes":
        return Step(ArrayFeature(shape, "uint8", encoding="list"), _BYTES)
    return Step(ArrayFeature(shape, dtype, encoding="list"))


def _steps(features: Features) -> dict[str, Step]:
    """Sorted by name, so that equal dicts give equal states."""
    listed = [features] if isinstance(features, str) else features
    names = list(listed) if isinstance(listed, Iterable) else [listed]
    if not all(isinstance(name, str) for name in names):
        raise TypeError(
            f"`features` must be a name, a list of names or a dict of specs, got {features!r}"
        )
    if not names:
        raise ValueError("`features` must name at least one feature")
    token = FixedLenFeature([], "int64")
    specs = features if isinstance(features, Mapping) else dict.fromkeys(names, token)
    steps = {}
    for name in sorted(specs):
        with naming(name):
            steps[name] = _step(specs[name])
    return steps


def _by_feature(argument: str, value: Any, steps: Mapping[str, Step]) -> Mapping[str, Any]:
    if not isinstance(value, Mapping):
        return dict.fromkeys(steps, value)
    if set(value) != set(steps):
        raise ValueError(f"`{argument}` must name each of {list(steps)}, got {list(value)}")
    return value


def _fill(argument: str, value: Any, step: Step) -> bytes:
    """One value or one step, as the feature's output holds it."""
    import numpy as np  # The command line starts faster without it.

    if step.is_bytes:
        if isinstance(value, str | bytes):
            return value.encode() if isinstance(value, str) else value
        if not isinstance(value, int) or value != 0:
            raise TypeError(f"`{argument}` must be bytes or text, got {value!r}")
        return b""
    spec = step.spec
    dtype = dtype_name(spec.dtype) if isinstance(spec, ImageFeature) else array_dtype(spec)
    if dtype == "bfloat16":
        import ml_dtypes  # noqa: F401  It registers the name.
    given = np.asarray(value)
    shape = () if isinstance(spec, ImageFeature) else shape_of(spec.shape)
    is_huge = isinstance(value, int) and given.dtype.kind == "O"
    if (given.dtype.kind not in "biuf" and not is_huge) or given.shape not in ((), shape):
        a_step = f", or a step of the shape {list(shape)}" if shape else ""
        raise SpecError(f"`{argument}` must be one number{a_step}, got {value!r}")
    if not is_huge:
        with np.errstate(all="ignore"):
            stored = given.astype(dtype)
        if "float" in dtype:
            fits = np.array_equal(np.isfinite(stored), np.isfinite(given))
        else:
            fits = stored.tolist() == given.tolist()
        if fits:
            return bytes(stored.tobytes())
    raise ValueError(f"{argument}={value!r} does not fit {dtype}")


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
            raise SpecError(
                f"with several features, `{argument}` must be a dict that names each, so that no "
                f"label gets a token's value by accident. Such a dict is {example}."
            )
        fills[argument] = _by_feature(argument, value, steps)
    for name, step in steps.items():
        with naming(name):
            filled = (_text(_fill(each, values[name], step)) for each, values in fills.items())
            parts += [words(step.reading), *filled]
    columns = _bytes_columns(steps, dict.fromkeys(steps, length))
    return RowSpec(b"".join(parts), Schema(tuple(columns)))


def _offsets(value: Any) -> list[int]:
    if isinstance(value, str | bytes | set | frozenset):
        raise TypeError(f"`offsets` must be a number or a list of numbers, got {value!r}")
    if not isinstance(value, Iterable) or getattr(value, "ndim", None) == 0:
        value = range(integer("offsets", value, 1))
    if not (isinstance(value, range) and value[_MAX_LENGTH:]):
        listed = list(itertools.islice(value, _MAX_LENGTH + 1))
        if len(listed) <= _MAX_LENGTH:
            return [integer("an offset", offset, -(2**63)) for offset in listed]
    raise ValueError(f"there can be at most {_MAX_LENGTH} offsets")


def _context(specs: Mapping[str, Any] | None) -> tuple[Schema, set[str]]:
    """Its schema, and the keys that it reads."""
    if specs is None or (isinstance(specs, Mapping) and not specs):
        return Schema(()), set()
    if not isinstance(specs, Mapping) or not all(isinstance(name, str) for name in specs):
        raise TypeError(f"`context` must be a dict of specs by name, got {specs!r}")
    specs = dict(sorted(specs.items()))
    schema, asked = array_schema(specs, None), read_specs(specs, None, lambda column, _: column)
    # NumPy's parser has one kind of ragged feature. TensorFlow gives the kind that is asked for.
    columns = zip(asked.features, schema.features, strict=True)
    features = tuple(column._replace(default=own.default) for column, own in columns)
    return schema._replace(features=features), {
        getattr(spec, "key", None) or name for name, spec in specs.items()
    }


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
        parts.append(words(step.reading, len(listed[name]), *listed[name]))
    columns = _bytes_columns(steps, {name: len(each) for name, each in listed.items()})
    return RowSpec(b"".join(parts), parsed._replace(features=(*parsed.features, *columns)))
