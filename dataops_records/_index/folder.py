"""What the users of one `index_dir` leave there for each other, beside the indexes.

All of it only saves work, so a folder that cannot be read or written is no error.
"""

import hashlib
import json
import os
import time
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
    """An empty file that tells other workers that somebody is indexing a group of data files.

    A claim that is held for too long probably belongs to a killed worker. The others then compete
    for its successor (`.claim-X`, then `.claim-X-1`, ...), so that only one of them takes over.
    """

    def __init__(self, folder: bytes, stamps: Sequence[str], timeout_seconds: float) -> None:
        name = b".claim-" + _digest(" ".join(stamps).encode())
        is_shared = folder and (is_remote(folder) or not root_of(folder))
        self._paths = [os.path.join(folder, name)] if is_shared else []  # The last is the current.
        self._timeout_seconds = timeout_seconds
        self._refused_at: float | None = None
        self._is_owned = False

    def take(self) -> bool:
        """False if somebody else has it."""
        while self._paths:
            try:
                _create(self._paths[-1])
                self._is_owned = True
                break
            except OSError as error:
                code = getattr(error, "status_code", None)
                if not isinstance(error, FileExistsError) and code != Code.ALREADY_EXISTS:
                    break  # Work goes on without a claim.
            if self._refused_at is None:
                self._refused_at = time.monotonic()
            if time.monotonic() - self._refused_at < self._timeout_seconds:
                return False
            self._paths.append(b"%s-%d" % (self._paths[0], len(self._paths)))
            self._refused_at = None
        return True

    def release(self, *, is_indexed: bool) -> None:
        """The claims that it took over go only if the work is done: their owners may be alive."""
        if not self._is_owned:
            return
        for path in self._paths if is_indexed else self._paths[-1:]:
            with suppress(OSError):
                _delete(path)


def _create(path: bytes) -> None:
    if is_remote(path):
        interruptibly(lambda: client.write(path, b"", only_new=True))
    else:
        with suppress(FileExistsError):
            os.makedirs(os.path.dirname(path))
        open(path, "xb").close()


def _delete(path: bytes) -> None:
    if is_remote(path):
        interruptibly(lambda: client.delete(path))
    else:
        os.unlink(path)
