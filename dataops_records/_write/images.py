"""Stores one row's pixels as a PNG, from which an ImageFeature reads the same values."""

import io
import struct
import zlib
from typing import Any

import ml_dtypes
import numpy as np
from PIL import Image

from dataops_records._schema.decoded import ImageFeature
from dataops_records._schema.fields import dtype_name
from dataops_records._write.arrays import as_numbers, cast, is_integer, numpy_dtype
from dataops_records._write.kinds import BYTES

_PILLOW_MODES = ("L", "LA", "RGB", "RGBA", "I", "I;16")  # In others, the numbers are not levels.


def _png_of_8_bits(pixels: np.ndarray) -> bytes:
    image = Image.fromarray(pixels[..., 0] if pixels.shape[2] == 1 else pixels)
    image.save(file := io.BytesIO(), "PNG")
    return file.getvalue()


def _png_of_16_bits(pixels: np.ndarray) -> bytes:
    """Pillow writes these only in grey."""
    height, width, channels = pixels.shape
    rows = np.ascontiguousarray(pixels, ">u2").reshape(height, -1).view(np.uint8)
    # Each row begins with its filter. Number 2 stores the difference from the row above.
    filtered = np.insert(np.diff(rows, axis=0, prepend=np.uint8(0)), 0, 2, axis=1)
    colour_type = (0, 4, 2, 6)[channels - 1]
    chunks = (
        b"IHDR" + struct.pack(">IIBB3x", width, height, 16, colour_type),
        b"IDAT" + zlib.compress(filtered.tobytes()),
        b"IEND",
    )
    return b"\x89PNG\r\n\x1a\n" + b"".join(
        struct.pack(">I", len(chunk) - 4) + chunk + struct.pack(">I", zlib.crc32(chunk))
        for chunk in chunks
    )


class ImageEncoder:
    """Is called with one row's pixels, and gives a PNG of their own size."""

    kind, compresses = BYTES, True

    def __init__(self, spec: ImageFeature) -> None:
        self._spec, self._dtype = spec, numpy_dtype(dtype_name(spec.dtype))

    def __call__(self, entry: Any) -> bytes:
        if isinstance(entry, str):
            raise TypeError("expected pixels or the bytes of an image, got text; read the file")
        if isinstance(entry, Image.Image):
            if entry.mode not in _PILLOW_MODES:
                raise ValueError(f"convert this image of mode {entry.mode} to L, LA, RGB or RGBA")
            pixels = self._channels_last(np.asarray(entry), may_be_first=False)
        else:
            pixels = self._channels_last(as_numbers(entry), may_be_first=self._spec.channels_first)
        if not is_integer(pixels.dtype):
            pixels = self._levels(pixels)
        if self._dtype == np.uint16:
            return _png_of_16_bits(cast(pixels, self._dtype))
        return _png_of_8_bits(cast(pixels, np.dtype(np.uint8)))

    def _channels_last(self, given: np.ndarray, *, may_be_first: bool) -> np.ndarray:
        pixels, channels = given[..., None] if given.ndim == 2 else given, self._spec.channels
        if may_be_first and given.ndim == 3 and len(given) == channels:
            pixels = np.moveaxis(given, 0, -1)
        if pixels.ndim != 3 or pixels.shape[2] != channels or not pixels.size:
            expected = (
                f"{channels}, height, width" if may_be_first else f"height, width, {channels}"
            )
            raise ValueError(f"expected pixels of the shape [{expected}], got {list(given.shape)}")
        return pixels

    def _levels(self, floats: np.ndarray) -> np.ndarray:
        """Undoes `(pixel / 255 - mean) / std`, if reading will give these floats again."""
        if is_integer(self._dtype):
            raise TypeError(f"expected pixels of {self._dtype}, got {floats.dtype}")
        mean = np.asarray(0 if self._spec.mean is None else self._spec.mean, float)
        std = np.asarray(1 if self._spec.std is None else self._spec.std, float)
        floats = floats.astype(float)
        levels = np.clip(np.rint((floats * std + mean) * 255), 0, 255)
        read = (levels / 255 - mean) / std
        rounding = abs(read) * float(ml_dtypes.finfo(self._dtype).eps) / 2 + 1e-6 / abs(std)
        if (lost := ~(abs(floats - read) <= rounding)).any():
            raise ValueError(
                f"{floats[lost][0]} is not (pixel / 255 - mean) / std of any 8-bit pixel. Give "
                "uint8 pixels, or store floats with an ArrayFeature."
            )
        return levels.astype(np.uint8)
