"""The version that a manifest holds of a local file: its time of modification.

A fingerprint misses a write between its samples, and the time does not. But a copy may have a new
time. So times count only while the manifest is no copy itself: it lies in the folder that it was
saved in, and has the time that it was given then. A graph or a pickle may be taken to another
machine, so the version that a reader gets is `TIME MANIFEST_TIME MANIFEST_PATH`, and
cc/core/index/file_opener.cc looks at both times as it opens the file.
"""

import os
from collections.abc import Iterable
from contextlib import suppress

_WHOLLY_SAMPLED_BYTES = 64 << 10


def times_of(paths: Iterable[bytes], folder: bytes) -> dict[bytes, bytes]:
    """For a manifest in `folder`. On another disk, each host may have its own copy of a file."""
    while not os.path.exists(folder):
        folder = os.path.dirname(folder)
    device, times = os.stat(folder).st_dev, {}
    for path in paths:
        with suppress(OSError):  # Indexing reports it.
            found = os.stat(path)
            is_needed = found.st_size > _WHOLLY_SAMPLED_BYTES
            if is_needed and found.st_dev == device and found.st_mtime_ns >= 0:
                times[path] = b"%d" % found.st_mtime_ns
    return times


def witness(manifest: bytes, folder_inode: int, time: int) -> bytes:
    """What follows a file's time in its version, or nothing if the manifest has left its folder."""
    with suppress(OSError):
        if os.stat(os.path.dirname(manifest)).st_ino == folder_inode:
            return b" %d %s" % (time, manifest)
    return b""


def was_written(path: bytes, version: bytes) -> bool:
    """Whether a reader would refuse the file for its time."""
    if not version or not path.startswith(b"/"):
        return False
    time, manifest_time, manifest = version.split(b" ", 2)
    with suppress(OSError):
        is_original = os.stat(manifest).st_mtime_ns == int(manifest_time)
        return is_original and os.stat(path).st_mtime_ns != int(time)
    return False
