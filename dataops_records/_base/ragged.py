"""Rows of varying length in a batch."""

from typing import TYPE_CHECKING, Any, NamedTuple

if TYPE_CHECKING:
    import numpy as np


class Ragged(NamedTuple):
    """Rows of varying length: row `i` is `values[row_splits[i] : row_splits[i + 1]]`."""

    values: Any  # An array, or a Ragged with a row for each step of a feature list.
    row_splits: "np.ndarray"
