"""`dataops cache`: shows and clears the disk cache. docs/cache.md describes its files."""

import errno
import os
import stat
from collections.abc import Iterator
from contextlib import suppress

from dataops_records._base.cache_settings import cache_settings, checked_folder
from dataops_records.cli.output import UsageError, print_json, print_line


def cache(cache_dir: str | None, *, clear: bool, as_json: bool) -> None:
    limit, folder = cache_settings()
    try:
        folder = folder if cache_dir is None else checked_folder("--cache-dir", cache_dir)
    except ValueError as error:
        raise UsageError(str(error)) from None
    used = freed = 0
    for file in _files(os.path.join(folder, f"blocks-v1-{os.geteuid()}")):
        size = os.fstat(file).st_blocks * 512
        if clear:  # Deleting would free nothing while a job has the file open.
            os.ftruncate(file, 0)
            freed += size
        else:
            used += size
    if as_json:
        print_json({"folder": folder, "bytes": used, "freed_bytes": freed, "cache_bytes": limit})
    elif clear:
        print_line(f"{folder}: {freed:,} bytes freed")
    else:
        setting = f"{limit:,}" if limit else "not set"
        print_line(f"{folder}: {used:,} bytes in use; DATAOPS_CACHE_BYTES is {setting}")


def _files(path: str) -> Iterator[int]:
    """Opens each in turn. It follows no link, since other users may write where the folder lies."""
    with suppress(FileNotFoundError):
        folder = os.open(path, os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW)
        try:
            if os.fstat(folder).st_uid != os.geteuid():
                raise PermissionError(errno.EPERM, "this belongs to another user", path)
            for name in os.listdir(folder):
                if stat.S_ISREG(os.lstat(name, dir_fd=folder).st_mode):
                    file = os.open(name, os.O_WRONLY | os.O_NOFOLLOW, dir_fd=folder)
                    try:
                        yield file
                    finally:
                        os.close(file)
        finally:
            os.close(folder)
