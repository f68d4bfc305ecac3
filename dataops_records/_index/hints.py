"""Tells the core what manifests say about files, for cc/core/index/file_hints.cc."""

import struct
from collections.abc import Sequence

from dataops_records._storage.manifest_file import ListedPath
from dataops_records._storage.paths import absolute

_VERSION = 1
_NUMBER = struct.Struct("<Q")


def _sized(text: bytes) -> bytes:
    return _NUMBER.pack(len(text)) + text


def file_hints(paths: Sequence[bytes], index_dir: bytes) -> bytes:
    """Nothing if no manifest lists any of `paths`. An `index_dir` replaces the manifests' own."""
    chosen = index_dir and absolute(index_dir)
    folders: dict[bytes, int] = {}
    entries = []
    for path in paths:
        if isinstance(path, ListedPath):
            number = folders.setdefault(chosen or path.index_dir, len(folders) + 1)
            entries.append(_NUMBER.pack(number) + _sized(path.version))
        else:
            entries.append(_NUMBER.pack(0))
    if not folders:
        return b""
    head = struct.pack("<QQ", _VERSION, len(folders)) + b"".join(map(_sized, folders))
    return head + _NUMBER.pack(len(paths)) + b"".join(entries)


def hinted_folders(hints: bytes) -> list[bytes]:
    """The index folders in what `file_hints` gave."""
    folders, end = [], 2 * _NUMBER.size
    for _ in range(_NUMBER.unpack_from(hints, _NUMBER.size)[0] if hints else 0):
        begin = end + _NUMBER.size
        end = begin + _NUMBER.unpack_from(hints, end)[0]
        folders.append(hints[begin:end])
    return folders


def folder_for(paths: Sequence[bytes], index_dir: bytes) -> bytes:
    """For a reader that takes no hints: `index_dir`, or else that of the first manifest."""
    listed = (path.index_dir for path in paths if isinstance(path, ListedPath))
    return index_dir or next(listed, b"")
