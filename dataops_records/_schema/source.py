"""Writes a spec as the Python that makes it, which `dataops inspect` prints."""

import dataclasses
from typing import Any

from dataops_records._schema.schema import Column

_DTYPES = {"bytes": "tf.string", "float32": "tf.float32", "int64": "tf.int64"}


def spec_source(column: Column, *, is_list: bool, for_numpy: bool) -> str:
    """For a column with no default and no padding."""
    module, dtype = (
        ("dataops", repr(column.dtype)) if for_numpy else ("tf.io", _DTYPES[column.dtype])
    )
    if column.shape is None:
        return f"{module}.{'VarLen' if column.is_sparse else 'Ragged'}Feature({dtype})"
    missing = ", allow_missing=True" if column.may_be_missing else ""
    kind = "FixedLenSequenceFeature" if is_list else "FixedLenFeature"
    return f"{module}.{kind}({list(column.shape)}, {dtype}{missing})"


def decoded_source(spec: Any) -> str:
    """For an ImageFeature, an ArrayFeature or a crop. Arguments with their default are left out."""
    arguments = []
    for number, field in enumerate(dataclasses.fields(spec)):
        if (value := getattr(spec, field.name)) != field.default:
            text = decoded_source(value) if dataclasses.is_dataclass(value) else repr(value)
            is_positional = field.default is dataclasses.MISSING or not (number or field.kw_only)
            arguments.append(text if is_positional else f"{field.name}={text}")
    return f"dataops.{type(spec).__name__}({', '.join(arguments)})"
