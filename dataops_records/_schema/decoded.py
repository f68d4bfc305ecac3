"""The specs of images and arrays, and their description for cc/core/decode/specs.cc."""

import numbers
import struct
from collections.abc import Mapping, Sequence
from dataclasses import KW_ONLY, dataclass
from typing import Any

from dataops_records._base.arguments import integer
from dataops_records._schema.fields import dtype_name, naming, shape_of

_DESCRIPTION_VERSION = 1


@dataclass(frozen=True)
class ArrayFeature:
    """An array of numbers that is stored as one bytes value, or as a list of wider numbers.

    Args:
        shape: Of one record's array. With a first size of None, rows are ragged.
        dtype: bool, any integer, float16, bfloat16, float32 or float64.
        encoding: "raw" for `array.tobytes()`, "zlib" for the same deflated, "tensor" for
            `tf.io.serialize_tensor`, "npy" for `numpy.save`, or "list" for an int64 or float list.
        key: The stored name, if it is not the one in the dict of features.
    """

    shape: Sequence[int | None]
    dtype: Any
    _: KW_ONLY
    encoding: str = "raw"
    key: str | None = None


@dataclass(frozen=True, kw_only=True)
class RandomResizedCrop:
    """A random box, drawn as torchvision does.

    Args:
        scale: The least and the most of the image's area that it has.
        ratio: The least and the most of its width over its height.
    """

    scale: tuple[float, float] = (0.08, 1.0)
    ratio: tuple[float, float] = (3 / 4, 4 / 3)


@dataclass(frozen=True, kw_only=True)
class CenterCrop:
    """The middle of the image: `fraction` of the sides of the largest box of the output's shape."""

    fraction: float = 0.875


@dataclass(frozen=True)
class Letterbox:
    """All of the image, centred and in its own proportions, on the feature's `fill`."""


@dataclass(frozen=True)
class ImageFeature:
    """A JPEG, PNG or WebP image, which is decoded, cropped, resized, flipped and normalised.

    Args:
        size: `(height, width)`. None keeps the stored size, which a batch must then share.
        channels: 1 for grey, 2 for grey and alpha, 3 for RGB, or 4 for RGB and alpha.
        crop: The part that is resized to `size`. None stretches all of the image.
        flip: Whether to mirror half of the images, at random, from left to right.
        interpolation: "bilinear" or "bicubic", which are antialiased, or "nearest" for masks.
        dtype: uint8, uint16, float16, bfloat16 or float32. Floats are `(pixel / 255 - mean) / std`.
        mean: One number, or one for each channel.
        std: Likewise.
        channels_first: Whether a batch is `[n, channels, height, width]`, as PyTorch wants it.
        fill: The pixel around a `Letterbox`: one number, or one for each channel.
        key: The stored name, if it is not the one in the dict of features.
        like: The name of another ImageFeature, whose crop and flip this one takes.
        geometry: Whether to add NAME/box, NAME/flipped and NAME/source_size to the batch.
    """

    size: tuple[int, int] | None = None
    channels: int = 3
    _: KW_ONLY
    crop: RandomResizedCrop | CenterCrop | Letterbox | None = None
    flip: bool = False
    interpolation: str = "bilinear"
    dtype: Any = "uint8"
    mean: float | Sequence[float] | None = None
    std: float | Sequence[float] | None = None
    channels_first: bool = False
    fill: float | Sequence[float] = 0
    key: str | None = None
    like: str | None = None
    geometry: bool = False


DecodedSpec = ArrayFeature | ImageFeature


def whole_image(key: str) -> ImageFeature:
    """For checking images of any size: it decodes every pixel, and keeps one."""
    return ImageFeature((1, 1), interpolation="nearest", key=key)


def _pack(*fields: int | float | str) -> bytes:
    """As the core's FieldReader takes them."""
    packed = b""
    for field in fields:
        if isinstance(field, str):
            packed += _pack(len(text := field.encode())) + text
        elif isinstance(field, float):
            packed += struct.pack("<d", field)
        else:
            packed += struct.pack("<q", min(field, 2**63 - 1))  # The core states the limits.
    return packed


def _text(name: str, value: Any) -> str:
    if not isinstance(value, str):
        raise TypeError(f"`{name}` must be text, got {value!r}")
    return value


def _flag(name: str, value: Any) -> bool:
    if value not in (False, True):
        raise TypeError(f"`{name}` must be True or False, got {value!r}")
    return bool(value)


def _reals(name: str, value: Any, *counts: int) -> list[float]:
    value = value.numpy() if hasattr(value, "numpy") else value
    value = value.tolist() if hasattr(value, "tolist") else value
    values = list(value) if isinstance(value, list | tuple) else [value]
    if not all(isinstance(each, numbers.Real) for each in values):
        raise TypeError(f"`{name}` must hold numbers, got {value!r}")
    if len(values) not in counts:
        expected = " or ".join(map(str, sorted(set(counts))))
        raise ValueError(f"`{name}` must hold {expected} number(s), got {value!r}")
    return [float(each) for each in values]


def _four_channels(name: str, value: Any, channels: int) -> list[float]:
    return (_reals(name, value, 1, channels) * 4)[:4]


def _crop_fields(crop: Any) -> list[Any]:
    if isinstance(crop, RandomResizedCrop):
        ranges = [*_reals("scale", crop.scale, 2), *_reals("ratio", crop.ratio, 2)]
        return ["RandomResizedCrop", *ranges]
    if isinstance(crop, CenterCrop):
        return ["CenterCrop", *_reals("fraction", crop.fraction, 1) * 2, 1.0, 1.0]
    if crop is None or isinstance(crop, Letterbox):
        return ["Letterbox" if crop else "", 1.0, 1.0, 1.0, 1.0]
    raise TypeError(
        f"`crop` must be RandomResizedCrop(), CenterCrop(), Letterbox() or None, got {crop!r}"
    )


def _size_fields(size: Any) -> list[int]:
    if size is None:
        return [0, 0]
    if not hasattr(size, "__len__") or len(size) != 2:
        raise TypeError(f"`size` must be (height, width), got {size!r}")
    return [integer("each side of `size`", side, 1) for side in size]


def _image_fields(spec: ImageFeature, names: list[str]) -> list[Any]:
    dtype, channels = dtype_name(spec.dtype), integer("channels", spec.channels, 1)
    if dtype.startswith("uint") and not (spec.mean is None and spec.std is None):
        raise ValueError('`mean` and `std` need a float dtype, such as dtype="float32"')
    if spec.like is not None and spec.like not in names:
        raise ValueError(f"`like` must name another ImageFeature, got {spec.like!r}")
    return [
        dtype,
        *_size_fields(spec.size),
        channels,
        *_crop_fields(spec.crop),
        _flag("flip", spec.flip),
        _text("interpolation", spec.interpolation),
        _flag("channels_first", spec.channels_first),
        *_four_channels("mean", 0 if spec.mean is None else spec.mean, channels),
        *_four_channels("std", 1 if spec.std is None else spec.std, channels),
        *_four_channels("fill", spec.fill, channels),
        0 if spec.like is None else names.index(spec.like) + 1,
        _flag("geometry", spec.geometry),
    ]


def array_dtype(spec: ArrayFeature) -> str:
    """Python's `float` means 64 bits here, as it does in NumPy, which wrote the bytes."""
    dtype = spec.dtype
    if getattr(dtype, "byteorder", "") == ">":
        raise ValueError(f"the dtype must be little-endian, got {dtype!r}")
    # Not `==` alone, by which tf.float32 equals both.
    is_float = dtype is float or (isinstance(dtype, str) and dtype == "float")
    return "float64" if is_float else dtype_name(dtype)


def _array_fields(spec: ArrayFeature) -> list[Any]:
    shape = shape_of(spec.shape)
    return [array_dtype(spec), _text("encoding", spec.encoding), len(shape), *shape]


def describe(specs: Mapping[str, DecodedSpec], *, in_context: bool) -> bytes:
    """Checks the types. The core checks the values when it reads the result."""
    if not specs:
        return b""
    described = [_pack(_DESCRIPTION_VERSION, in_context, len(specs))]
    for name, spec in specs.items():
        with naming(name):
            names = _text("a name", name), name if spec.key is None else _text("key", spec.key)
            if isinstance(spec, ImageFeature):
                described.append(_pack(*names, True, *_image_fields(spec, list(specs))))
            else:
                described.append(_pack(*names, False, *_array_fields(spec)))
    return b"".join(described)
