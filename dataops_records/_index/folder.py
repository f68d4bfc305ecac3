"""What the users of one `index_dir` leave there for each other, beside the indexes.

All of it only saves work, so a folder that cannot be read or written is no error.
"""

import hashlib
import json
import os
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

from dataops_records import _native
from dataops_records._storage.buckets import client
from dataops_records._storage.buckets.addresses import is_remote
from dataops_records._storage.buckets.errors import BucketError, Code
from dataops_records._storage.buckets.tree import interruptibly
from dataops_records._storage.trees import root_of


def stamps_of(paths: Sequence[bytes]) -> list[str]:
    return [f"{size}-{stamp:016x}" for size, stamp in _native.measure(paths)[0]]


def _digest(data: bytes) -> bytes:
    return hashlib.blake2b(data, digest_size=16).hexdigest().encode()


class SummaryPacks:
    """Files in a bucket that each hold the summaries of many data files, by stamp."""

    def __init__(self, folder: bytes, paths: Sequence[bytes]) -> None:
        self._place = os.path.join(folder, b"summaries/")
        self._is_used = is_remote(folder)
        self._stamps = stamps_of(paths) if self._is_used else [""] * len(paths)
        self._known = interruptibly(self._read_all) if self._is_used else {}

    def rows(self) -> Sequence[Sequence[int] | None]:
        """The summary of each path, if it is known."""
        return [self._known.get(stamp) for stamp in self._stamps]

    def leave(self, rows: Sequence[Sequence[int] | None]) -> None:
        """Stores those that were not known."""
        found = zip(self._stamps, rows, strict=True)
        new = {stamp: row for stamp, row in found if row and stamp not in self._known}
        if new and self._is_used:
            data = json.dumps(new, sort_keys=True).encode()
            with suppress(BucketError):
                interruptibly(lambda: client.write(self._place + _digest(data) + b".json", data))

    def _read(self, name: bytes) -> dict[str, list[int]]:
        with suppress(BucketError):
            if name == _digest(data := client.read_whole(self._place + name)) + b".json":
                return json.loads(data)
        return {}

    def _read_all(self) -> dict[str, list[int]]:
        with suppress(BucketError), ThreadPoolExecutor(16) as pool:
            packs = pool.map(self._read, client.list_folder(self._place))
            return {stamp: row for pack in packs for stamp, row in pack.items()}
        return {}


class Claim:
    """Tells other workers that somebody is indexing these files."""

    def __init__(self, folder: bytes, stamps: Sequence[str]) -> None:
        name = b".claim-" + _digest(" ".join(stamps).encode())
        is_shared = folder and (is_remote(folder) or not root_of(folder))
        self._path = os.path.join(folder, name) if is_shared else None

    def take(self) -> bool:
        """False if somebody else has it."""
        if (path := self._path) is None:
            return True
        try:
            if is_remote(path):
                interruptibly(lambda: client.write(path, b"", only_new=True))
            else:
                with suppress(FileExistsError):
                    os.makedirs(os.path.dirname(path))
                open(path, "xb").close()
        except OSError as error:
            code = getattr(error, "status_code", None)
            return not isinstance(error, FileExistsError) and code != Code.ALREADY_EXISTS
        return True

    def release(self) -> None:
        if path := self._path:
            with suppress(OSError):
                interruptibly(lambda: client.delete(path)) if is_remote(path) else os.unlink(path)
