"""Records of images and arrays for the benchmark, made from fixed seeds and kept between runs."""

import io
from collections.abc import Callable
from pathlib import Path

import numpy as np
import tensorflow as tf
from PIL import Image

import dataops_records
from benchmarks.measure import Unavailable

KEY, LABEL = "image/encoded", "image/class/label"
_PHOTOGRAPHS = Path("/usr/share/backgrounds/mate/nature")
Make = Callable[[np.random.Generator, int], list[bytes]]


def _scenes(rng: np.random.Generator, count: int, width: int, *, square: bool) -> list[Image.Image]:
    """Large parts of real photographs, each shrunk to `width`."""
    if not (paths := sorted(_PHOTOGRAPHS.glob("*.jpg"))):
        raise Unavailable("it needs the photographs of Debian's mate-backgrounds")
    scenes = []
    for path, numbers in zip(paths, np.array_split(range(count), len(paths)), strict=True):
        photo = Image.open(path).convert("RGB")
        for _ in numbers:
            shape = 1 if square else rng.uniform(0.66, 0.8)
            across = min(photo.width * rng.uniform(0.6, 1), photo.height / shape) - 1
            left, top = rng.uniform(0, [photo.width - across, photo.height - across * shape])
            box = (left, top, left + across, top + across * shape)
            size = (width, round(width * shape))
            scenes.append(photo.resize(size, Image.Resampling.BICUBIC, box))
    return scenes


def _saved(image: Image.Image, format: str, **settings: int) -> bytes:
    image.save(out := io.BytesIO(), format, **settings)
    return out.getvalue()


def jpegs(long_side: int) -> Make:
    """As in ImageNet, a quarter are upright, and most have a high quality and full colour."""

    def encode(scene: Image.Image, rng: np.random.Generator) -> bytes:
        scene = scene.transpose(Image.Transpose.ROTATE_90) if rng.random() < 0.25 else scene
        quality, subsampling = (96, 0) if rng.random() < 0.7 else (90, 2)
        return _saved(scene, "JPEG", quality=quality, subsampling=subsampling)

    return lambda rng, count: [
        encode(scene, rng) for scene in _scenes(rng, count, long_side, square=False)
    ]


def pngs(side: int, mode: str) -> Make:
    return lambda rng, count: [
        _saved(scene.convert(mode), "PNG") for scene in _scenes(rng, count, side, square=True)
    ]


def raw_arrays(rng: np.random.Generator, count: int) -> list[bytes]:
    return [rng.bytes(100 * 221 * 6) for _ in range(count)]


def tensors(rng: np.random.Generator, count: int) -> list[bytes]:
    return [tf.io.serialize_tensor(row).numpy() for row in rng.random((count, 1024), np.float32)]


def files(folder: Path, make: Make, distinct: int, count: int) -> list[str]:
    """Eight files with `count` records in all, which repeat `distinct` values."""
    if not folder.exists():
        rng = np.random.default_rng(0)
        values = np.array(make(rng, distinct), object)[rng.permutation(count) % distinct]
        dataops_records.write(folder, {KEY: values, LABEL: np.arange(count) % 1000}, shards=8)
    return sorted(map(str, folder.glob("*-of-*")))
