"""Turns the paths, globs and folders of a command line into files."""

import functools
import glob
import os
from collections.abc import Iterator, Sequence

from dataops_records._paths import expand
from dataops_records.cli.output import UsageError, as_text, complain, plural

# What data sets keep beside their shards. This goes by name: going by content would also pass over
# a shard that is ruined, or still a Git LFS pointer.
_SIDECARS = (
    *(b".crc", b".csv", b".idx", b".index", b".json", b".md", b".pbtxt"),
    *(b".tfindex", b".tsv", b".txt", b".yaml", b".yml", b"/_SUCCESS"),
)


def find_files(arguments: Sequence[str]) -> list[bytes]:
    """Raises UsageError if an argument names no file."""
    return [path for argument in arguments for path in _files_of(os.fsencode(argument))]


def _files_of(argument: bytes) -> list[bytes]:
    name = as_text(argument)
    hint = "; this command reads local files only" if "://" in name else ""
    try:
        matches = expand(argument, functools.partial(glob.glob, recursive=True))
    except FileNotFoundError:
        raise UsageError(f"no file matches {name}{hint}") from None

    files: dict[bytes, None] = {}  # `**` matches both a folder and the files in it.
    sidecars: dict[bytes, None] = {}
    for match in matches:
        try:
            os.lstat(match)
        except (FileNotFoundError, NotADirectoryError):
            raise UsageError(f"{name or repr(name)}: no such file or folder{hint}") from None
        except PermissionError:
            pass  # Reported with the other unreadable files.
        if os.path.isdir(match):
            for path in _walk(match, set()):
                (sidecars if path.endswith(_SIDECARS) else files)[path] = None
        else:
            files[match] = None
    if passed := [path for path in sidecars if path not in files]:
        others = f" and {plural(len(passed) - 1, 'other file')}" if len(passed) > 1 else ""
        complain(f"passing over {as_text(passed[0])}{others}: not named like data")
    if not files:
        raise UsageError(f"{name}: no data files in this folder")
    return list(files)


def _walk(folder: bytes, seen: set[bytes]) -> Iterator[bytes]:
    """The files at any depth that are not hidden, by name. Links are followed, but not twice."""
    if (real := os.path.realpath(folder)) in seen:
        return
    seen.add(real)
    for name in sorted(os.listdir(folder)):
        if not name.startswith(b"."):
            path = os.path.join(folder, name)
            yield from _walk(path, seen) if os.path.isdir(path) else [path]
