"""The compressions that can be written."""

from enum import Enum


class Compression(str, Enum):
    NONE = "none"
    GZIP = "gzip"
    ZLIB = "zlib"
    ZSTD = "zstd"

    @classmethod
    def of(cls, argument: object) -> "Compression":
        """Takes None, a name in any letter case, or a `tf.io.TFRecordOptions`."""
        name = getattr(argument, "compression_type", argument)
        if name is None or name == "":
            return cls.NONE
        try:
            return cls(name.lower() if isinstance(name, str) else name)
        except ValueError:
            raise ValueError(
                f'compression must be None, "GZIP", "ZLIB" or "ZSTD", got {name!r}'
            ) from None

    @property
    def suffix(self) -> bytes:
        return {"none": b"", "gzip": b".gz", "zlib": b".zlib", "zstd": b".zst"}[self.value]

    @property
    def core_name(self) -> str:
        return "" if self is Compression.NONE else self.name
