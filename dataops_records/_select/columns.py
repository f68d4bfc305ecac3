"""Reads the record numbers or the mask that `select` is given, whichever library holds them."""

from typing import Any

import numpy as np


def _only_column(columns: Any) -> Any:
    if len(columns) != 1:
        raise TypeError(f"`part` must be one column, got a table of {len(columns)}")
    return columns[0]


def _from_arrow(part: Any) -> Any:
    """For what offers nothing but Arrow's interface, such as a result of DuckDB."""
    try:
        import pyarrow
    except ImportError as error:
        raise ImportError(
            f"`select` needs pyarrow to read a {type(part).__name__}. Or pass a NumPy vector, "
            "such as a column of DuckDB's fetchnumpy()."
        ) from error

    streams = hasattr(part, "__arrow_c_stream__")
    column = pyarrow.chunked_array(part) if streams else pyarrow.array(part)
    return _only_column(column.flatten()) if pyarrow.types.is_struct(column.type) else column


def vector_of(part: Any) -> np.ndarray:
    """Integers or bools, unless it is empty."""
    is_arrow = hasattr(part, "__arrow_c_stream__") or hasattr(part, "__arrow_c_array__")
    if is_arrow and not hasattr(type(part), "__array__"):
        part = _from_arrow(part)
    values = np.asarray(part)
    if values.ndim == 2 and hasattr(part, "columns"):
        values = _only_column(values.T)
    # Columns with nulls arrive as floats or objects.
    has_nulls = np.ma.is_masked(part) or (values.dtype.kind == "f" and np.isnan(values).any())
    if values.ndim == 1 and values.dtype == object:
        has_nulls = any(type(each).__name__ in ("NoneType", "NAType") for each in values)
        values = np.array(values.tolist())
    if has_nulls and values.ndim == 1:
        raise ValueError("`part` has nulls. Drop them, or in a mask make them false.")
    if values.ndim != 1 or (values.size and values.dtype.kind not in "iub"):
        raise TypeError(
            "`part` must be a string, a slice, a vector of record numbers or a boolean mask, got "
            f"{values.dtype} of shape {values.shape}"
        )
    return values
