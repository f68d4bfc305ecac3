"""Finds the values in the buffers of an Arrow array, by the format of its type."""

import json
from collections.abc import Iterator
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from dataops_records import _native
from dataops_records._write.arrow_values import (
    Lists,
    Mask,
    Numbers,
    Picks,
    Strings,
    Values,
    either,
)

_NUMBERS = dict(
    zip(
        "cCsSiIlLefg",
        ["i1", "u1", "i2", "u2", "i4", "u4", "i8", "u8", "f2", "f4", "f8"],
        strict=True,
    )
)
_STRING_OFFSETS = {"u": "i4", "z": "i4", "U": "i8", "Z": "i8"}
_LIST_OFFSETS = {"+l": "i4", "+m": "i4", "+L": "i8", "+vl": "i4", "+vL": "i8"}
_REFUSED = {"t": "dates and times", "d:": "decimals", "+u": "unions"}


class Field(NamedTuple):
    name: str
    format: str
    metadata: dict[bytes, bytes]
    children: list["Field"]
    dictionary: "Field | None"

    @classmethod
    def of(cls, described: tuple[Any, ...]) -> "Field":
        """Takes what `_native.InputStream.schema` gives."""
        name, form, metadata, children, dictionary = described
        return cls(
            name, form, metadata, list(map(cls.of, children)), dictionary and cls.of(dictionary)
        )


class Leaf(NamedTuple):
    """A column, or a field within its structs."""

    path: tuple[Field, ...]  # The fields of the structs that lead to it.
    values: Values


class Part(NamedTuple):
    """Some entries of an array."""

    array: _native.InputArray
    begin: int  # In its buffers, so with its own offset.
    length: int

    @classmethod
    def of(cls, array: _native.InputArray, begin: int = 0, length: int | None = None) -> "Part":
        length = array.length if length is None else length
        if length and not 0 <= begin <= begin + length <= array.length:
            raise ValueError("its offsets lie outside its values")
        return cls(array, array.offset + begin if length else 0, length)

    def items(self, buffer: int, dtype: str, width: int = 1) -> np.ndarray:
        size = np.dtype(dtype).itemsize * width
        whole = self.array.buffer(buffer, (self.begin + self.length) * size)
        return whole[self.begin * size :].view(dtype)

    def offsets(self, dtype: str) -> np.ndarray:
        """An array with no entries need have no buffer."""
        with_end = self._replace(length=self.length + 1)
        return with_end.items(1, dtype) if self.length else np.zeros(1, dtype)

    def bits(self, buffer: int) -> np.ndarray:
        packed = self.array.buffer(buffer, (self.begin + self.length + 7) // 8)[self.begin // 8 :]
        return np.unpackbits(packed, bitorder="little")[self.begin % 8 :][: self.length].view(bool)

    def missing(self) -> Mask:
        return ~self.bits(0) if self.array.may_have_nulls else None


def leaves(field: Field, part: Part) -> Iterator[Leaf]:
    """One for each field of a struct, also in a list or dictionary, and otherwise just one."""
    if field.dictionary:
        picks = part.items(1, _NUMBERS[field.format])
        yield from _picked(part.missing(), picks, field.dictionary, part.array.dictionary())
    elif field.format == "+r":
        ends, choices = part.array.children()
        run_ends = Part.of(ends).items(1, _NUMBERS[field.children[0].format])
        picks = np.searchsorted(run_ends, np.arange(part.begin, part.begin + part.length), "right")
        yield from _picked(None, picks, field.children[1], choices)
    elif field.format == "+s":
        missing = part.missing()
        for child, array in zip(field.children, part.array.children(), strict=True):
            for path, values in leaves(child, Part.of(array, part.begin, part.length)):
                yield Leaf((child, *path), replace(values, missing=either(missing, values.missing)))
    elif field.format in _LIST_OFFSETS or field.format.startswith("+w:"):
        yield from _lists(field, part)
    else:
        yield Leaf((), _scalars(field, part))


def _nulls(length: int) -> Values:
    return Values(length, np.ones(length, bool))


def _picked(
    missing: Mask, picks: np.ndarray, field: Field, array: _native.InputArray
) -> Iterator[Leaf]:
    for path, choices in leaves(field, Part.of(array)):
        # Nulls need no choices, and are taken as the first.
        yield Leaf(path, Picks(len(picks), missing, picks, choices if len(choices) else _nulls(1)))


def _lists(field: Field, part: Part) -> Iterator[Leaf]:
    (array,) = part.array.children()
    if field.format.startswith("+v"):
        begins = part.items(1, _LIST_OFFSETS[field.format])
        ends = begins + part.items(2, _LIST_OFFSETS[field.format]).astype(np.int64)
        first, last = 0, array.length
    else:
        if field.format in _LIST_OFFSETS:
            offsets = part.offsets(_LIST_OFFSETS[field.format])
        else:
            offsets = np.arange(part.begin, part.begin + part.length + 1) * int(field.format[3:])
        begins, ends, first, last = offsets[:-1], offsets[1:], int(offsets[0]), int(offsets[-1])
    shape = _tensor_shape(field)
    for path, inner in leaves(field.children[0], Part.of(array, first, last - first)):
        if len(shape) > 1 and all(shape):
            for size in reversed(shape):
                offsets = np.arange(0, len(inner) + 1, size)
                inner = Lists(len(offsets) - 1, None, offsets[:-1], offsets[1:], 0, inner)
            yield Leaf(path, replace(inner, missing=part.missing()))
        else:
            yield Leaf(path, Lists(part.length, part.missing(), begins, ends, first, inner))


def _extension(field: Field) -> bytes:
    return field.metadata.get(b"ARROW:extension:name", b"")


def _tensor_shape(field: Field) -> list[int]:
    """Of Arrow's tensors, which are stored as flat lists. Empty for any other type."""
    if _extension(field) != b"arrow.fixed_shape_tensor":
        return []
    tensor = json.loads(field.metadata[b"ARROW:extension:metadata"])
    if (order := tensor.get("permutation") or []) != sorted(order):
        raise TypeError("its tensors have a permutation; store them in row-major order")
    return list(tensor["shape"])


def _scalars(field: Field, part: Part) -> Values:
    form, length = field.format, part.length
    if _extension(field) == b"arrow.opaque":  # Bytes that only their database can read.
        form = "arrow.opaque"
    if form == "n":
        return _nulls(length)
    if form == "b":
        return Numbers(length, part.missing(), part.bits(1))
    if form in _NUMBERS:
        return Numbers(length, part.missing(), part.items(1, _NUMBERS[form]))
    if form in _STRING_OFFSETS:
        offsets = part.offsets(_STRING_OFFSETS[form])
        data = part.array.buffer(2, max(0, int(offsets[-1])))
        return Strings(length, part.missing(), offsets, [data])
    if form in ("vu", "vz"):
        count = part.array.buffers - 3  # The last buffer has the sizes of these.
        sizes = part.array.buffer(count + 2, 8 * max(0, count)).view("i8").tolist()
        buffers = [part.array.buffer(2 + number, size) for number, size in enumerate(sizes)]
        return Strings(length, part.missing(), part.items(1, "u4", 4).reshape(-1, 4), buffers)
    if form.startswith("w:"):
        size = int(form[2:])
        return Strings(length, part.missing(), part.items(1, "u1", size).reshape(length, size), [])
    known = (name for start, name in _REFUSED.items() if form.startswith(start))
    name = next(known, f"the Arrow type {form!r}")
    raise TypeError(f"an Example cannot hold {name}; cast the column to numbers or strings")
