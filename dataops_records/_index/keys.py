"""The names under which workers that share an `index_dir` refer to data files."""

import hashlib
import os
from collections.abc import Sequence

from dataops_records import _native


def file_key(size: int, metadata_hash: int) -> str:
    """It changes when the file is written."""
    return f"{size}-{metadata_hash:016x}"


def file_keys(paths: Sequence[bytes]) -> list[str]:
    return [file_key(*each) for each in _native.measure(paths)[0]]


def have_indexes(folder: bytes, keys: Sequence[str]) -> list[bool]:
    """Whether something is stored as the index of each file. It opens no data file."""
    paths = [os.path.join(folder, b"by-stamp/%s.index" % key.encode()) for key in keys]
    return [size > 0 for size, _ in _native.measure(paths)[0]]


def digest(data: bytes) -> bytes:
    return hashlib.blake2b(data, digest_size=16).hexdigest().encode()
