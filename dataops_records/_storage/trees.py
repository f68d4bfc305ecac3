"""The folders that patterns are matched against: local ones, and those behind a scheme."""

import os
import re
import stat
from collections.abc import Callable, Mapping
from typing import Protocol

_SCHEME = re.compile(rb"[a-zA-Z][a-zA-Z0-9+.-]*://[^/]*/?")


class Tree(Protocol):
    def is_folder(self, path: bytes) -> bool | None:
        """None if there is nothing of this name."""

    def entries(self, folder: bytes, prefix: bytes = b"") -> Mapping[bytes, bool]:
        """Whether each name is a folder. Those that do not begin with `prefix` may be left out."""

    def identity(self, folder: bytes) -> bytes:
        """The same for all links to one folder."""

    def read(self, path: bytes) -> bytes:
        """All of a small file."""


class LocalTree:
    def is_folder(self, path: bytes) -> bool | None:
        try:
            return stat.S_ISDIR(os.stat(path).st_mode)
        except (FileNotFoundError, NotADirectoryError):
            return False if os.path.islink(path) else None
        except (OSError, ValueError):
            return False  # Reading it will tell what is wrong.

    def entries(self, folder: bytes, prefix: bytes = b"") -> Mapping[bytes, bool]:
        with os.scandir(folder or b".") as found:
            return {
                entry.name: os.path.isdir(entry.path) if entry.is_symlink() else entry.is_dir()
                for entry in found
            }

    def identity(self, folder: bytes) -> bytes:
        return os.path.realpath(folder)

    def read(self, path: bytes) -> bytes:
        with open(path, "rb") as file:
            return file.read()


def root_of(path: bytes) -> bytes:
    """The scheme and host that `path` begins with, or nothing if it is local."""
    found = _SCHEME.match(path)
    return found[0] if found else b""


# Makes the tree for schemes that this package does not know. Importing the TensorFlow side sets it.
host_tree: Callable[[], Tree] | None = None


def other_tree(path: bytes) -> Tree:
    """For a path that no bucket client takes."""
    if not root_of(path):
        return LocalTree()
    if host_tree is None:
        name = os.fsdecode(path)
        raise FileNotFoundError(f"{name}: only TensorFlow can open this; use tensorflow_dataops")
    return host_tree()
