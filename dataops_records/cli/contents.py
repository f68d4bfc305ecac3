"""Recognises images and arrays among bytes values, and sums up their formats and sizes."""

from collections import Counter
from dataclasses import dataclass, field

from dataops_records import _native
from dataops_records.cli.output import Json, MinMax, plural

_ARRAY_NAMES = {"tensor": "serialized tensor", "npy": ".npy array"}


def encoding_of(value: bytes) -> str | None:
    """Gives "image", "npy" or "tensor" if `value` begins as one does."""
    if value.startswith((b"\xff\xd8\xff", b"\x89PNG\r\n\x1a\n")):
        return "image"
    if value.startswith(b"RIFF") and value[8:12] == b"WEBP":
        return "image"
    if value.startswith(b"\x93NUMPY"):
        return "npy"
    return "tensor" if value[:3:2] == b"\x08\x12" else None  # The tags of a dtype and a shape.


@dataclass
class ImageStats:
    formats: Counter[str] = field(default_factory=Counter)
    height: MinMax = field(default_factory=MinMax)
    width: MinMax = field(default_factory=MinMax)
    channels: set[int] = field(default_factory=set)
    bits: MinMax = field(default_factory=MinMax)
    palettes: int = 0

    def add(self, value: bytes) -> None:
        name, height, width, channels, bits, has_palette = _native.image_header(value)
        self.formats[name] += 1
        self.height.add(height)
        self.width.add(width)
        self.channels.add(channels)
        self.bits.add(bits)
        self.palettes += has_palette

    def to_json(self) -> Json:
        ranges = {name: getattr(self, name).to_json() for name in ("height", "width", "bits")}
        channels = sorted(self.channels)
        return {"formats": self.formats, **ranges, "channels": channels, "palettes": self.palettes}

    def __str__(self) -> str:
        formats = ", ".join(f"{count:,} {name}" for name, count in self.formats.most_common())
        channels = " or ".join(map(str, sorted(self.channels)))
        return (
            f"{formats}; height {self.height}, width {self.width}, channels {channels}"
            + (f", bits {self.bits}" if (self.bits.min, self.bits.max) != (8, 8) else "")
            + (f", {self.palettes:,} with a palette" if self.palettes else "")
        )


@dataclass
class ArrayStats:
    """The arrays of one encoding, dtype and rank."""

    encoding: str
    dtype: str
    shape: list[MinMax]
    count: int = 0

    def to_json(self) -> Json:
        return vars(self) | {"shape": [size.to_json() for size in self.shape]}

    def __str__(self) -> str:
        shape = ", ".join(map(str, self.shape))
        return f"{plural(self.count, _ARRAY_NAMES[self.encoding])} of {self.dtype} [{shape}]"


class Contents:
    """What the bytes values of one feature hold. Only their headers are read."""

    def __init__(self) -> None:
        self.values = 0
        self.size = MinMax()
        self.is_text = True
        self.images = ImageStats()
        self.arrays: dict[tuple[str, str, int], ArrayStats] = {}
        self.encodings: Counter[str] = Counter()  # With broken images too.
        self._empty = 0

    def add(self, value: bytes) -> None:
        self.values += 1
        self._empty += not value
        self.size.add(len(value))
        if self.is_text and not value.isascii():
            self.is_text = value.decode(errors="ignore").encode() == value
        if (encoding := encoding_of(value)) is None:
            return
        try:
            if encoding == "image":
                self.encodings[encoding] += 1
                self.images.add(value)
            else:
                self._add_array(encoding, *_native.array_header(value, encoding))
        except ValueError:  # An array of strings, say, or another protocol buffer.
            pass

    def _add_array(self, encoding: str, dtype: str, shape: list[int]) -> None:
        self.encodings[encoding] += 1
        if (stats := self.arrays.get(key := (encoding, dtype, len(shape)))) is None:
            stats = self.arrays[key] = ArrayStats(encoding, dtype, [MinMax() for _ in shape])
        stats.count += 1
        for sizes, size in zip(stats.shape, shape, strict=True):
            sizes.add(size)

    @property
    def encoding(self) -> str | None:
        """That of at least half of the values that are not empty."""
        needed = (self.values - self._empty) / 2
        return next((name for name, count in self.encodings.items() if count >= needed), None)

    @property
    def unreadable(self) -> int:
        """How many values have no header of an image or an array."""
        arrays = sum(stats.count for stats in self.arrays.values())
        return self.values - self.images.formats.total() - arrays

    def to_json(self) -> Json:
        return {
            "bytes": self.size.to_json(),
            "images": self.images.to_json() if self.images.formats else None,
            "arrays": [stats.to_json() for _, stats in sorted(self.arrays.items())],
            "other": self.unreadable,
        }

    def __str__(self) -> str:
        parts = [str(self.images)] if self.images.formats else []
        parts += [str(stats) for _, stats in sorted(self.arrays.items())]
        if self.unreadable:
            parts.append(plural(self.unreadable, "unrecognised value"))
        return "; ".join([*parts, f"{self.size} bytes"])
