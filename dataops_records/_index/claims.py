"""Lets the Indexers of workers that share an `index_dir` divide the indexing among them.

Claims only save work, so a folder that cannot be written is no error.
"""

import os
import time
from collections.abc import Sequence
from contextlib import suppress

from dataops_records._index.keys import digest
from dataops_records._storage.buckets import client
from dataops_records._storage.buckets.addresses import is_remote
from dataops_records._storage.buckets.errors import Code
from dataops_records._storage.buckets.tree import interruptibly
from dataops_records._storage.trees import root_of


class Claim:
    """An empty file that tells other workers that somebody is indexing a group of data files.

    A claim that is held for too long probably belongs to a killed worker. The others then compete
    for its successor (`.claim-X`, then `.claim-X-1`, ...), so that only one of them takes over.
    """

    def __init__(self, folder: bytes, keys: Sequence[str], timeout_seconds: float) -> None:
        name = b".claim-" + digest(" ".join(keys).encode())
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
