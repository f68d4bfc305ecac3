"""The names under which workers that share an `index_dir` refer to data files."""

import hashlib
from collections.abc import Sequence

from dataops_records import _native


def file_keys(paths: Sequence[bytes]) -> list[str]:
    """Each file's size and metadata hash, which change when it is written."""
    return [f"{size}-{hashed:016x}" for size, hashed in _native.measure(paths)[0]]


def digest(data: bytes) -> bytes:
    return hashlib.blake2b(data, digest_size=16).hexdigest().encode()
