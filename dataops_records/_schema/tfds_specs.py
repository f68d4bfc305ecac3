"""Chooses the specs that read the features of a TFDS dataset, for `tfds_features`.

TFDS stores each leaf as one flat list, with the values of all steps of a sequence one after the
other. An image or an encoded tensor is one bytes value in that list. There are two exceptions:

- A tensor with several unknown sizes is stored as NAME/value and NAME/shape.
- In a sequence of sequences, [[7, 8], [9]] is stored as NAME/ragged_flat_values = [7, 8, 9] and
  NAME/ragged_row_lengths_0 = [2, 1].
"""

from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any, NamedTuple

from dataops_records._schema.decoded import ArrayFeature, ImageFeature
from dataops_records._schema.specs import FixedLenFeature, VarLenFeature
from dataops_records._schema.tfds_json import Leaf, Shape

_FLOATS = ("float16", "bfloat16", "float32", "float64")
_INTEGERS = ("bool", *(f"{sign}int{bits}" for sign in ("", "u") for bits in (8, 16, 32, 64)))
_LIST_DTYPES = ("int64", "float32", "bytes")

# Gives the dtype of each feature in one record. Only features of unknown classes need it.
StoredDtypes = Callable[[], Mapping[str, str]]


class Entry(NamedTuple):
    name: str
    spec: Any  # None if the feature is left out.
    caveat: str = ""  # How it differs from what TFDS gives.


def _list_dtype(dtype: str) -> str:
    return "float32" if dtype in _FLOATS else "int64" if dtype in _INTEGERS else "bytes"


def _as_bytes(leaf: Leaf, reason: str) -> Leaf:
    caveat = f"{reason}, so it gives its bytes"
    return Leaf(leaf.name, leaf.levels, "list", is_optional=leaf.is_optional, caveat=caveat)


def _stored_parts(leaf: Leaf) -> Iterator[Leaf]:
    """The leaf in a form that a spec can read, if its sequences are left aside."""
    if leaf.encoding == "image":
        channels = leaf.shape[-1] if len(leaf.shape) == 3 else None
        if leaf.dtype == "float32" and channels == 1:
            caveat = 'it gives the four bytes of each float as channels; use .view("float32")'
            yield leaf._replace(shape=(*leaf.shape[:2], 4), dtype="uint8", caveat=caveat)
        elif leaf.dtype in ("uint8", "uint16") and channels in (1, 2, 3, 4):
            yield leaf
        else:
            yield _as_bytes(leaf, f"it is a {leaf.dtype} image of the shape {list(leaf.shape)}")
    elif leaf.shape.count(None) > 1:
        caveat = "it has several unknown sizes, so its values are flat, and NAME/shape has those"
        yield Leaf(f"{leaf.name}/shape", leaf.levels, "list", (len(leaf.shape),), "int32")
        yield from _stored_parts(
            leaf._replace(name=f"{leaf.name}/value", shape=(None,), caveat=caveat)
        )
    elif leaf.encoding != "list" and leaf.dtype not in (*_FLOATS, *_INTEGERS):
        yield _as_bytes(leaf, f"its dtype is {leaf.dtype}")
    elif leaf.encoding != "list" and leaf.is_optional and not leaf.levels:
        yield _as_bytes(leaf, "it is optional")
    elif leaf.encoding == "list" and leaf.dtype == "uint64":
        yield leaf._replace(dtype="int64", caveat='it is stored as int64; use .view("uint64")')
    else:
        yield leaf


def _image(leaf: Leaf, key: str | None) -> ImageFeature:
    height, width, channels = leaf.shape
    return ImageFeature(
        (height, width) if height and width else None,
        channels or 3,
        interpolation="nearest" if leaf.is_mask else "bilinear",
        dtype=leaf.dtype,
        key=key,
    )


def _missing_value(dtype: str, shape: Shape) -> Any:
    """As TFDS fills an optional feature: with the lowest number of its dtype."""
    if shape:
        return [_missing_value(dtype, shape[1:])] * (shape[0] or 0)
    if dtype in _FLOATS:
        return -65504.0 if dtype == "float16" else -(2 - 2**-23) * 2.0**127
    if dtype in _INTEGERS:
        return -(2 ** (int(dtype[3:]) - 1)) if dtype.startswith("int") else 0
    return b""


def _is_array_shape(shape: Shape) -> bool:
    """Whether an ArrayFeature can have it."""
    return 0 not in shape and None not in shape[1:]


def _of_record(name: str, leaf: Leaf, steps: Shape) -> Entry:
    """`steps` has the length of the sequence around the leaf, if there is one."""
    if leaf.encoding == "image":
        if not steps:
            return Entry(name, _image(leaf, None), leaf.caveat)
        leaf = _as_bytes(leaf, "it is a sequence of images")
    elif leaf.encoding != "list" and steps:
        if None in leaf.shape:
            leaf = _as_bytes(leaf, f"it is a sequence of {leaf.encoding} arrays of varying size")
        else:
            steps = (None,)  # Only a ragged ArrayFeature takes several bytes values.
    shape, dtype, caveat = (*steps, *leaf.shape), leaf.dtype, leaf.caveat
    if not _is_array_shape(shape) or (dtype == "bytes" and None in shape and len(shape) > 1):
        shape, caveat = (None,), f"its shape is {list(shape)}, so its values are flat"
    sizes = tuple(size for size in shape if size is not None)
    if leaf.is_optional and not steps and sizes == shape:
        if dtype not in _LIST_DTYPES:
            caveat = f"it is optional, so it is {_list_dtype(dtype)} and not {dtype}"
        default = _missing_value(dtype, shape)
        return Entry(name, FixedLenFeature(sizes, _list_dtype(dtype), default), caveat)
    if leaf.encoding == "list" and dtype in _LIST_DTYPES:
        if sizes == shape:
            return Entry(name, FixedLenFeature(sizes, dtype), caveat)
        if not sizes:
            return Entry(name, VarLenFeature(dtype), caveat)
    return Entry(name, ArrayFeature(shape, dtype, encoding=leaf.encoding), caveat)


def _values_key(leaf: Leaf) -> str:
    return f"{leaf.name}/ragged_flat_values" if len(leaf.levels) > 1 else leaf.name


def _is_within(name: str, outer: str) -> bool:
    return not outer or f"{name}/".startswith(f"{outer}/")


def record_entries(leaves: Iterable[Leaf], stored: StoredDtypes) -> Iterator[Entry]:
    """Specs for whole records, by their stored names."""
    for whole in leaves:
        if whole.encoding == "unknown":
            reason = whole.caveat or "its encoding is unknown"
            if not (keys := sorted(key for key in stored() if _is_within(key, whole.name))):
                yield Entry(whole.name, None, f"{reason}, so it is left out")
            for key in keys:
                yield Entry(key, VarLenFeature(stored()[key]), f"{reason}, so it is as stored")
            continue
        for leaf in _stored_parts(whole):
            if len(leaf.levels) < 2:
                yield _of_record(leaf.name, leaf, tuple(level.length for level in leaf.levels))
                continue
            name, spec, other = _of_record(_values_key(leaf), leaf, (None,))
            caveat = "it is a sequence of sequences, which NAME/ragged_row_lengths_N divide"
            yield Entry(name, spec, f"{caveat}; {other}" if other else caveat)
            for depth in range(len(leaf.levels) - 1):
                yield Entry(f"{leaf.name}/ragged_row_lengths_{depth}", VarLenFeature("int64"))


def _of_step(leaf: Leaf, under: str) -> Entry:
    key = _values_key(leaf)
    name = leaf.name[len(under) :].removeprefix("/") or under.rpartition("/")[2]
    has_inner_steps = not _is_within(under, leaf.levels[-1].name)
    if has_inner_steps or (leaf.encoding == "list" and not all(leaf.shape)):
        return Entry(leaf.name, None, "its steps vary in length, so only under=None gives it")
    if leaf.encoding == "image":
        return Entry(name, _image(leaf, key), leaf.caveat)
    if not _is_array_shape(leaf.shape):
        leaf = _as_bytes(leaf, f"its shape is {list(leaf.shape)}")
    if leaf.dtype == "bytes":  # A FixedLenFeature has no `key`.
        return Entry(key, FixedLenFeature(tuple(filter(None, leaf.shape)), "bytes"), leaf.caveat)
    spec = ArrayFeature(leaf.shape, leaf.dtype, encoding=leaf.encoding, key=key)
    return Entry(name, spec, leaf.caveat)


def step_entries(leaves: list[Leaf], under: str) -> Iterator[Entry]:
    """Specs for one step of the sequence `under`, or of the dict `under` within a sequence."""
    chosen = [leaf for leaf in leaves if _is_within(leaf.name, under)]
    if not chosen or not all(
        leaf.levels and _is_within(under, leaf.levels[0].name) for leaf in chosen
    ):
        names = sorted({level.name for leaf in leaves for level in leaf.levels})
        raise ValueError(f"`under` must name one of the sequences {names}, got {under!r}")
    for leaf in chosen:
        if leaf.encoding == "unknown":
            reason = leaf.caveat or "its encoding is unknown"
            yield Entry(leaf.name, None, f"{reason}, so only under=None gives it")
        else:
            yield from (_of_step(part, under) for part in _stored_parts(leaf))
