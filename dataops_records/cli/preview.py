"""`dataops inspect --preview`: draws the first images, with their labels, on one sheet.

It is imported only for that option, since it needs NumPy and Pillow.
"""

import functools
import itertools
import os
import re
import unicodedata
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from PIL import Image, ImageDraw, ImageFont

from dataops_records import ImageFeature, _native, parse_example
from dataops_records._base import examples
from dataops_records._storage.paths import read_small
from dataops_records.cli.feature_stats import DatasetStats
from dataops_records.cli.output import as_text, printable
from dataops_records.cli.reports import FileReport

_TILES, _COLUMNS = 32, 8
_MAX_RECORDS = 10_000  # To look for images in.
_SIDE, _GAP, _LINE = 160, 10, 15  # In pixels.
_LABEL_NAMES = ("label", "class", "categor", "caption", "instruction", "text")  # Best first.


class _Tile(NamedTuple):
    stored: bytes
    feature: str
    label: str


def _label_features(dataset: DatasetStats) -> list[bytes]:
    """At most two features whose names suggest labels, or else a lone number or string."""
    usable = [
        name
        for name, stats in sorted(dataset.features.items())
        if stats.length.max and stats.contents.is_text
    ]

    def rank(name: bytes) -> tuple[int, int]:
        words = (i for i, word in enumerate(_LABEL_NAMES) if word.encode() in name.lower())
        is_text = "bytes" in dataset.features[name].kinds and not name.endswith(b"synset")
        return min(words, default=len(_LABEL_NAMES)), not is_text

    named = sorted((name for name in usable if rank(name)[0] < len(_LABEL_NAMES)), key=rank)
    if whole := [name for name in named if b"/object" not in b"/" + name]:  # Not those of boxes.
        named = whole
    others = (
        name
        for name in usable
        if dataset.features[name].length.max == 1
        and not re.search(rb"height|width|channels|format|colorspace", name)
    )
    return named[:2] or list(itertools.islice(others, 1))


@functools.lru_cache(16)
def _class_names(folder: bytes, feature: bytes) -> list[str]:
    """TFDS keeps them beside the data. Its file has "-" between the names of nested dicts."""
    try:
        text = read_small(os.path.join(folder, feature.replace(b"/", b"-") + b".labels.txt"))
    except (OSError, ValueError):
        return []
    return [line.strip() for line in as_text(text).split("\n") if line.strip()]


def _label(example: examples.Example, names: Sequence[bytes], path: bytes) -> str:
    parts = []
    for name in filter(example.features.__contains__, names):
        kind, values = example.features[name]
        if kind == "bytes":
            texts = [as_text(value[:200]) for value in values[:8]]
        elif kind == "int64":
            is_tfds = b".tfrecord-" in os.path.basename(path)
            classes = _class_names(os.path.dirname(path), name) if is_tfds else []
            texts = [f"{n} {classes[n]}" if 0 <= n < len(classes) else str(n) for n in values[:8]]
        else:
            texts = [f"{value:.4g}" for value in values[:8]]
        parts.append(", ".join(dict.fromkeys(texts)))
    return " ".join(parts)


def _tiles(paths: Sequence[bytes], dataset: DatasetStats) -> Iterator[_Tile]:
    """For each record, the first image of each feature that has images."""
    labels = _label_features(dataset)
    features, lists = (
        [name for name, stats in sorted(group.items()) if stats.contents.encodings.get("image")]
        for group in (dataset.features, dataset.feature_lists)
    )
    records = (
        (path, record)
        for path in (paths if features or lists else ())
        for chunk in FileReport(path).read()
        for record in chunk.payloads()
    )
    for path, record in itertools.islice(records, _MAX_RECORDS):
        if (example := examples.decode(record)) is None:
            continue
        found = [(name, example.features[name]) for name in features if name in example.features]
        steps = example.feature_lists or {}
        found += [(name, steps[name][0]) for name in lists if steps.get(name)]
        for name, (kind, values) in found:
            if kind == "bytes" and values:
                shown = as_text(name) if len(features) + len(lists) > 1 else ""
                yield _Tile(values[0], shown, _label(example, labels, path))


def _thumbnail(stored: bytes) -> tuple[Image.Image, str]:
    """Decoded as `load` would, and a description. Raises ValueError if it cannot be."""
    name, height, width, *_ = _native.image_header(stored)
    scale = _SIDE / max(height, width)
    size = max(1, round(height * scale)), max(1, round(width * scale))
    spec = ImageFeature(size, 4, interpolation="nearest" if scale > 2 else "bilinear")
    pixels = parse_example(examples.of_one_value(b"image", stored), {"image": spec})["image"]
    return Image.fromarray(pixels), f"{name}, {height} x {width}"


def _in_ascii(text: str) -> str:
    """Pillow's own font has no other letters. Accents are dropped, and the rest is escaped."""
    bare = "".join(c for c in unicodedata.normalize("NFKD", text) if not unicodedata.combining(c))
    return printable(bare).encode("ascii", "backslashreplace").decode()


def draw_preview(paths: Sequence[bytes], dataset: DatasetStats, target: str) -> int:
    """Returns how many images it shows. With none, it writes no file."""
    if not (tiles := list(itertools.islice(_tiles(paths, dataset), _TILES))):
        return 0
    font = ImageFont.load_default(12)
    across, down = _SIDE + _GAP, _SIDE + _GAP + _LINE * (3 if tiles[0].feature else 2)
    columns, rows = min(len(tiles), _COLUMNS), -(-len(tiles) // _COLUMNS)
    sheet = Image.new("RGB", (_GAP + columns * across, _GAP + rows * down), "white")
    draw = ImageDraw.Draw(sheet)
    for number, tile in enumerate(tiles):
        left, top = _GAP + number % _COLUMNS * across, _GAP + number // _COLUMNS * down
        draw.rectangle((left, top, left + _SIDE - 1, top + _SIDE - 1), "#e8e8e8")
        try:
            image, description = _thumbnail(tile.stored)
            corner = left + (_SIDE - image.width) // 2, top + (_SIDE - image.height) // 2
            sheet.paste(image, corner, image)
        except ValueError:
            description = f"{len(tile.stored):,} bytes"
            middle = left + _SIDE // 2, top + _SIDE // 2
            draw.text(middle, "cannot be decoded", "#c00000", font, anchor="mm")
        lines = (tile.label, "black"), (description, "#666666"), (tile.feature, "#666666")
        for line, (text, colour) in enumerate(lines):
            text = _in_ascii(text[:60])
            while draw.textlength(text, font) > _SIDE:
                text = text[:-4] + "..."
            draw.text((left, top + _SIDE + 2 + line * _LINE), text, colour, font)
    sheet.save(target, "PNG")
    return len(tiles)
