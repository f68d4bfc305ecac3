"""Stacks the results of `map`, one for each record, into a batch. `RecordMap` calls it.

A *template* is a batch of no records. It fixes the keys, the dtypes, and which results are ragged,
so that these do not depend on the records that happen to share a batch.
"""

import sys
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from dataops_records._base.errors import logger
from dataops_records._base.ragged import Ragged


class VaryingRow(np.ndarray):
    """One record's values of a VarLenFeature. Slices and arithmetic keep the type."""


class Misfit(Exception):
    """The result in `row` cannot join the batch."""

    def __init__(self, row: int, problem: str) -> None:
        super().__init__(problem)
        self.row = row


def _keys(value: Any) -> Any:
    """The keys of a dict, the indices of a tuple, or None for anything else."""
    if isinstance(value, np.ndarray | np.generic | Ragged):
        return None
    if isinstance(value, tuple):
        return range(len(value))
    return value.keys() if isinstance(value, Mapping) else None


def _describe(value: Any) -> str:
    if (keys := _keys(value)) is None:
        return "a single value"
    return f"a tuple of {len(keys)}" if isinstance(value, tuple) else f"the keys {list(keys)}"


def _rebuilt(like: Any, convert: Callable[[Any], Any]) -> Any:
    """A dict or tuple like `like`, with what `convert` gives for each key or index."""
    if isinstance(like, Mapping):
        return {key: convert(key) for key in like}
    values = [convert(index) for index in range(len(like))]
    return type(like)(*values) if hasattr(like, "_fields") else tuple(values)


def _splits(lengths: Sequence[int] | np.ndarray) -> np.ndarray:
    return np.concatenate([[0], np.cumsum(lengths, dtype=np.int64)], dtype=np.int64)


def _is_torch_only(value: Any) -> bool:
    """Whether it is a PyTorch tensor of a dtype that NumPy lacks, such as bfloat16."""
    torch = sys.modules.get("torch")
    return (
        torch is not None
        and isinstance(value, torch.Tensor)
        and value.is_floating_point()
        and value.dtype not in (torch.float16, torch.float32, torch.float64)
    )


def _common_dtype(values: Sequence[Any]) -> np.dtype:
    """As in NumPy's arithmetic, `0.0` does not widen a float32. Nor does `[]` widen anything."""
    if any(isinstance(value, bytes | str) for value in values):
        return np.dtype(object)  # NumPy's own strings lose trailing NULs.
    numbers = [kind() for kind in set(map(type, values)) & {int, float}]
    arrays = [np.asarray(value) for value in values if type(value) not in (int, float)]
    dtypes = {array.dtype for array in arrays if array.size} or {array.dtype for array in arrays}
    try:
        return np.result_type(*dtypes, *numbers)
    except TypeError:
        return np.dtype(object)


def template_of(results: Sequence[Any]) -> Any:
    """The template that some results suggest. They need not fit into one batch."""
    first, keys = results[0], _keys(results[0])
    results = [
        each
        for each in results
        if _keys(each) == keys
        and isinstance(each, Ragged) == isinstance(first, Ragged)
        and _is_torch_only(each) == _is_torch_only(first)
    ]
    if keys is not None:
        return _rebuilt(first, lambda key: template_of([each[key] for each in results]))
    if _is_torch_only(first):
        return first.new_empty((0, *first.shape))
    if isinstance(first, Ragged):
        flat = [np.asarray(each.values).view(VaryingRow) for each in results]
        return Ragged(template_of(flat), _splits([]))
    varying = [each.shape for each in results if isinstance(each, VaryingRow) and each.ndim]
    # A function that slices long rows and pads short ones returns both classes, in one shape.
    is_padded = len(varying) < len(results) and len(set(map(np.shape, results))) == 1
    if varying and not is_padded:
        return Ragged(np.empty((0, *varying[0][1:]), _common_dtype(results)), _splits([]))
    return np.empty((0, *np.shape(first)), _common_dtype(results))


def padded(batch: Any, valid: np.ndarray) -> Any:
    """From a batch with a row for each True in `valid`, one with zeros or empty rows between."""
    if _keys(batch) is not None:
        return _rebuilt(batch, lambda key: padded(batch[key], valid))
    if isinstance(batch, Ragged):
        return Ragged(batch.values, _splits(padded(np.diff(batch.row_splits), valid)))
    shape = (len(valid), *batch.shape[1:])
    if not isinstance(batch, np.ndarray):
        full = batch.new_zeros(shape)
        full[valid.nonzero()[0].tolist()] = batch
        return full
    full = np.zeros(shape, batch.dtype)
    if batch.dtype == object:
        full.fill("" if batch.size and isinstance(batch.flat[0], str) else b"")
    full[valid] = batch
    return full


class Stacker:
    """Makes the batches of one iterator, all in the form of `template`."""

    def __init__(self, template: Any) -> None:
        self._template = template
        self._widened: set[str] = set()

    def stack(self, results: Sequence[Any]) -> Any:
        """Raises Misfit."""
        return self._stack(results, self._template, "the result")

    def _stack(self, values: Sequence[Any], like: Any, name: str) -> Any:
        keys = _keys(like)
        for row, value in enumerate(values):
            if _keys(value) != keys:
                raise Misfit(row, f"{name} is {_describe(value)}, not {_describe(like)} as before")
        if keys is not None:
            return _rebuilt(
                like,
                lambda key: self._stack(
                    [value[key] for value in values], like[key], f"{name}[{key!r}]"
                ),
            )
        if isinstance(like, Ragged):
            return self._stack_ragged(values, like, name)
        return self._stack_dense(values, like, name)

    def _stack_ragged(self, values: Sequence[Any], like: Ragged, name: str) -> Ragged:
        is_nested = isinstance(like.values, Ragged)
        for row, value in enumerate(values):
            if isinstance(value, Ragged) != is_nested:
                raise Misfit(row, f"{name} is a Ragged for some records only")
        if is_nested:
            flat = self._stack_ragged([value.values for value in values], like.values, name).values
            steps = [np.diff(value.row_splits) for value in values]
            inner = Ragged(flat, _splits(np.concatenate([np.empty(0, np.int64), *steps])))
            return Ragged(inner, _splits(list(map(len, steps))))
        rows = [np.asarray(value) for value in values]
        filled = [each for each in rows if each.ndim and len(each)] or [like.values]
        for row, each in enumerate(rows):
            if not each.ndim or (len(each) and each.shape[1:] != filled[0].shape[1:]):
                raise Misfit(row, f"{name} has the shape {each.shape}, which fits no ragged row")
        flat = self._cast(np.concatenate(filled), like.values.dtype, name)
        return Ragged(flat, _splits(list(map(len, rows))))

    def _stack_dense(self, values: Sequence[Any], like: Any, name: str) -> Any:
        if not values:
            return like[[]]  # A copy.
        shapes = [tuple(np.shape(value)) for value in values]
        for row, shape in enumerate(shapes):
            if shape != shapes[0]:
                raise Misfit(
                    row, f"{name} has the shapes {shapes[0]} and {shape}, which make no batch"
                )
        if not isinstance(like, np.ndarray):
            torch = sys.modules["torch"]
            return torch.stack([torch.as_tensor(value, dtype=like.dtype) for value in values])
        if like.dtype == object or isinstance(values[0], bytes | str):
            return np.array(values, object)
        return self._cast(np.array(values), like.dtype, name)

    def _cast(self, array: np.ndarray, dtype: np.dtype, name: str) -> np.ndarray:
        """To the template's dtype, unless that would change more than the precision of floats."""
        if array.dtype == dtype or dtype.kind in "SU":
            return array
        if array.dtype.kind not in "OSU" or dtype.kind == "O":
            with np.errstate(invalid="ignore"):
                cast = array.astype(dtype)
                # Both ways, since comparing an integer with a float rounds the integer.
                is_exact = np.array_equal(cast, array) and (
                    array.dtype.kind not in "iu" or np.array_equal(cast.astype(array.dtype), array)
                )
            if array.dtype.kind == dtype.kind == "f" or is_exact:
                return cast
        if name not in self._widened:
            self._widened.add(name)
            logger.warning(
                f"`map` must return one dtype, but {name} is {array.dtype} in some batches and "
                f"{dtype} in others. Convert it with np.asarray(value, dtype)."
            )
        return array
