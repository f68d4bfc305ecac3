"""Turns the `files` and `index_dir` arguments into paths."""

import glob
import os
from collections.abc import Callable, Iterable

PathLike = str | bytes | os.PathLike[str] | os.PathLike[bytes]
Files = PathLike | Iterable[PathLike]


def expand(files: Files, match: Callable[[bytes], Iterable[bytes]] = glob.glob) -> list[bytes]:
    """The paths that `files` names, with each glob's matches sorted.

    Raises:
        FileNotFoundError: If a glob matches nothing.
    """
    paths = []
    for entry in [files] if isinstance(files, str | bytes | os.PathLike) else files:
        path = os.fsencode(entry)
        # A file's name may hold the characters of a glob.
        if not any(wildcard in path for wildcard in b"*?[") or os.path.lexists(path):
            paths.append(path)
        elif matches := sorted(match(path)):
            paths.extend(matches)
        else:
            raise FileNotFoundError(f"no file matches {os.fsdecode(path)}")
    return paths


def index_folder(index_dir: PathLike | None) -> bytes:
    """`index_dir` as the core takes it: empty for the user's cache folder."""
    return b"" if index_dir is None else os.fsencode(index_dir) or b"."
