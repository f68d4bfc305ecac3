"""A schema for the parser that gives NumPy arrays."""

import math
from collections.abc import Mapping
from typing import Any

from dataops_records import _native
from dataops_records._schema.schema import Column, Schema
from dataops_records._schema.specs import is_composite, read_specs


def _encoded_default(column: Column) -> tuple[bytes, ...]:
    """Its strings, or one string that holds its numbers. Unlike a tensor, this pickles anywhere."""
    import numpy as np  # The command line starts faster without it.

    value = column.default.numpy() if hasattr(column.default, "numpy") else column.default
    values = np.asarray(value, object if column.dtype == "bytes" else None).ravel()
    count = 1 if column.is_padded else math.prod(column.shape or ())
    if values.size != count:
        raise ValueError(f"the default_value must hold {count} value(s), got {values.size}")
    if column.dtype != "bytes":
        return (values.astype(column.dtype, casting="same_kind").tobytes(),)
    if not all(isinstance(each, str | bytes) for each in values):
        raise TypeError(f"the default_value must be bytes or text, got {value!r}")
    return tuple(each.encode() if isinstance(each, str) else each for each in values)


def _for_numpy(column: Column, is_list: bool) -> Column:
    if column.dtype not in ("int64", "float32", "bytes"):
        raise ValueError(f'the dtype must be "int64", "float32" or "bytes", got {column.dtype!r}')
    if column.shape is None:
        return Column(column.key, column.dtype, None)
    has_default = not is_list and column.default is not None
    return column._replace(default=_encoded_default(column) if has_default else ())


def array_parser(schema: Schema, packs: bool = False) -> _native.ArrayParser:
    defaults = [column.default for column in schema.features if column.shape is not None]
    return _native.ArrayParser(
        schema.features, schema.lists, defaults, schema.decoded, schema.pads, packs
    )


def packs_strings(strings: str, function: object) -> bool:
    """Checks the `strings` argument of `load`, whose `map` is `function`."""
    if strings not in ("objects", "packed"):
        raise ValueError(f'strings must be "objects" or "packed", got {strings!r}')
    if strings == "packed" and function is not None:
        raise ValueError('strings="packed" is for whole batches, but `map` takes single records')
    return strings == "packed"


def array_schema(
    features: Mapping[str, Any] | None, lists: Mapping[str, Any] | None, *, pads: bool = False
) -> Schema:
    schema = read_specs(features, lists, _for_numpy, pads=pads)
    for key, spec in [*(features or {}).items(), *(lists or {}).items()]:
        if is_composite(key, spec):
            raise TypeError(
                f"feature {key!r}: only TensorFlow builds {spec!r}. Ask for each key that it names "
                "as a VarLenFeature."
            )
    array_parser(schema)  # The core has checks of its own.
    return schema
