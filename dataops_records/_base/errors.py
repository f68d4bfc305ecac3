"""How this package reports trouble."""

import errno
import logging
import os

logger = logging.getLogger("dataops")


class DataLossError(OSError):
    """A file is damaged, or is not a TFRecord file."""

    __module__ = "dataops_records"


def already_exists(path: bytes) -> FileExistsError:
    return FileExistsError(errno.EEXIST, "it exists, and is never overwritten", os.fsdecode(path))


def skips_damage(on_corruption: str) -> bool:
    """Checks the `on_corruption` argument."""
    if on_corruption not in ("raise", "skip"):
        raise ValueError(f'on_corruption must be "raise" or "skip", got {on_corruption!r}')
    return on_corruption == "skip"
