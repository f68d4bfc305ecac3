"""Rows of varying length in a batch."""

from typing import TYPE_CHECKING, Any, NamedTuple, cast

if TYPE_CHECKING:
    import numpy as np


class Ragged(NamedTuple):
    """Rows of varying length: row `i` is `values[row_splits[i] : row_splits[i + 1]]`.

    Its methods are for `TFRecordLoader`'s batches, in which both fields are PyTorch tensors.
    """

    values: Any  # An array, or a Ragged with a row for each step of a feature list.
    row_splits: "np.ndarray"

    def to(self, *args: Any, **kwargs: Any) -> "Ragged":
        """As `torch.Tensor.to`, but a dtype is for the values alone. NumPy arrays are kept."""
        values, splits = _call(self.values, "to", *args, **kwargs), cast(Any, self.row_splits)
        if hasattr(splits, "to"):
            device = splits.new_empty(0).to(*args, **kwargs).device
            options = {name: kwargs[name] for name in ("non_blocking", "copy") if name in kwargs}
            splits = splits.to(device, **options)
        return Ragged(values, splits)

    def cpu(self) -> "Ragged":
        return self.to("cpu")

    def cuda(self, *args: Any, **kwargs: Any) -> "Ragged":
        return Ragged(*(_call(part, "cuda", *args, **kwargs) for part in self))

    def pin_memory(self) -> "Ragged":
        return Ragged(*(_call(part, "pin_memory") for part in self))


def _call(part: Any, method: str, *args: Any, **kwargs: Any) -> Any:
    """Bytes are NumPy arrays even in PyTorch's batches, and those have none of these methods."""
    return getattr(part, method)(*args, **kwargs) if hasattr(part, method) else part
