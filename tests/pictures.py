"""Images for tests, and what Pillow makes of them."""

import io
import struct
import zlib

import numpy as np
from PIL import Image

import dataops_records as records

FILTERS = {"bilinear": Image.BILINEAR, "bicubic": Image.BICUBIC, "nearest": Image.NEAREST}


def picture(height, width, seed=0, channels=3):
    """Noise with the spectrum of a photograph, whose detail falls off with its frequency."""
    rng = np.random.default_rng(seed)
    frequency = np.hypot(np.fft.fftfreq(height)[:, None], np.fft.rfftfreq(width)) + 0.01
    spectrum = np.fft.rfft2(rng.normal(size=(channels + 1, height, width))) / frequency**1.2
    light, *colours = np.fft.irfft2(spectrum, (height, width))
    mixed = light[..., None] + 0.4 * np.stack(colours, -1)
    return np.clip(128 + 60 * mixed / (mixed.std() + 1e-9), 0, 255).astype(np.uint8)


def encoded(pixels, format="JPEG", mode=None, **settings):
    image = Image.fromarray(pixels.squeeze(-1) if pixels.shape[2:] == (1,) else pixels)
    (image.convert(mode) if mode else image).save(out := io.BytesIO(), format, **settings)
    return out.getvalue()


def png_chunk(name, data):
    return struct.pack(">I", len(data)) + name + data + struct.pack(">I", zlib.crc32(name + data))


def png_of(rows, height, width, channels, bits=8, interlaced=False):
    """For the PNGs that Pillow cannot write. `rows` has each row's filter byte and its bytes."""
    kind = {1: 0, 2: 4, 3: 2, 4: 6}[channels]
    header = struct.pack(">IIBBBBB", width, height, bits, kind, 0, 0, interlaced)
    data = zlib.compress(rows)
    parts = [(b"IHDR", header), (b"IDAT", data[:9]), (b"IDAT", data[9:]), (b"IEND", b"")]
    return b"\x89PNG\r\n\x1a\n" + b"".join(png_chunk(*part) for part in parts)


def examples(**columns):
    return list(records.encode_examples({k: np.array(v, object) for k, v in columns.items()}))


def decoded(images, *arguments, **keywords):
    spec = records.ImageFeature(*arguments, **keywords)
    return records.parse_example(examples(image=images), {"image": spec})["image"]


def by_pillow(stored, channels=3, box=None, size=None, interpolation="bilinear", flipped=False):
    image = Image.open(io.BytesIO(stored)).convert(["L", "LA", "RGB", "RGBA"][channels - 1])
    if box is not None:
        top, left, height, width = map(int, box)
        image = image.crop((left, top, left + width, top + height))
    if size is not None:
        image = image.resize(size[::-1], FILTERS[interpolation])
    pixels = np.asarray(image).reshape(image.height, image.width, channels)
    return pixels[:, ::-1] if flipped else pixels


def mean_error(ours, expected):
    assert ours.shape == expected.shape
    return np.abs(ours.astype(float) - expected).mean()


def write_images(path, images, **columns):
    """One file, whose records have an "image" and their number as "id"."""
    table = {"image": np.array(images, object), "id": np.arange(len(images)), **columns}
    with records.RecordWriter(path) as writer:
        for record in records.encode_examples(table):
            writer.write(record)
    return str(path)
