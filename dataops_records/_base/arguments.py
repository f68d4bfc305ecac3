"""Checks of the arguments that `TFRecordDataset` and `load` share."""

import operator
from typing import Any

from dataops_records._base.errors import skips_damage

_INT64_MAX = 2**63 - 1


def integer(name: str, value: Any, lowest: int = 0) -> int:
    """`value` as a Python int that an op can take. NumPy scalars and eager tensors will do."""
    try:
        number = operator.index(value)
    except (TypeError, NotImplementedError):
        raise TypeError(f"{name} must be an integer, got {value!r}") from None
    if not lowest <= number <= _INT64_MAX:
        bound = f"at least {lowest}" if number < lowest else "below 2**63"
        raise ValueError(f"{name} must be {bound}, got {number}")
    return number


def corruption_limit(on_corruption: str, max_corruptions: int) -> int:
    """The ops' `max_corruptions` input, which is -1 for "raise"."""
    limit = integer("max_corruptions", max_corruptions)
    return limit if skips_damage(on_corruption) else -1
