"""Presents a bucket's keys as folders, for expanding globs and folder names."""

import os
import threading
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping
from concurrent.futures import Future
from typing import TypeVar

from dataops_records._storage.buckets import client
from dataops_records._storage.buckets.addresses import is_web
from dataops_records._storage.buckets.bucket import ObjectInfo
from dataops_records._storage.buckets.errors import BucketError, Code

_FEWEST_WORTH_A_LISTING = 8

Result = TypeVar("Result")


def interruptibly(call: Callable[[], Result]) -> Result:
    """Python cannot answer Ctrl-C while its main thread is inside obstore."""
    future: Future[Result] = Future()

    def run() -> None:
        try:
            future.set_result(call())
        except BaseException as error:
            future.set_exception(error)

    threading.Thread(target=run, daemon=True).start()
    return future.result()


class BucketTree:
    """Caches every answer, so make a new one for each `files` argument."""

    def __init__(self) -> None:
        self._objects: set[bytes] = set()
        self._folders: dict[bytes, dict[bytes, bool]] = {}

    def expect(self, paths: Iterable[bytes]) -> None:
        """Asks about many names of one folder with one listing."""
        names = defaultdict(list)
        for path in paths:
            folder, _, name = path.rpartition(b"/")
            if not is_web(path) and not folder.endswith(b"/"):
                names[folder + b"/"].append(name)
        for folder, group in names.items():
            if len(group) >= _FEWEST_WORTH_A_LISTING:
                try:
                    self._list_range(folder, min(group), max(group))
                except BucketError as error:  # One may be allowed to read, but not to list.
                    if error.status_code not in (Code.PERMISSION_DENIED, Code.UNIMPLEMENTED):
                        raise

    def is_folder(self, path: bytes) -> bool | None:
        if is_web(path):
            return False if self._is_object(path) else None
        names_a_folder = path.endswith(b"/") or path.count(b"/") == 2
        try:
            if not names_a_folder and self._is_object(path):
                return False
        except BucketError as error:
            # The right to read and list "data/*" does not cover the key "data".
            if error.status_code != Code.PERMISSION_DENIED or not self._has_entries(path):
                raise
        return True if self.entries(path) else None

    def entries(self, folder: bytes, prefix: bytes = b"") -> Mapping[bytes, bool]:
        folder = os.path.join(folder, b"")
        if is_web(folder):
            raise BucketError(
                folder, Code.INVALID_ARGUMENT, "a web server lists no files; name each"
            )
        if prefix and (entries := self._list_range(folder, prefix, prefix)) is not None:
            return entries
        if folder not in self._folders:
            found = interruptibly(lambda: client.list_folder(folder))
            for name, info in found.items():
                if info:
                    self._note(folder + name, info)
            self._folders[folder] = {name: info is None for name, info in found.items()}
        return self._folders[folder]

    def identity(self, folder: bytes) -> bytes:
        return folder.rstrip(b"/")

    def read(self, path: bytes) -> bytes:
        return interruptibly(lambda: client.read_whole(path))

    def _has_entries(self, folder: bytes) -> bool:
        try:
            return bool(self.entries(folder))
        except BucketError as error:
            if error.status_code != Code.PERMISSION_DENIED:
                raise
            return False

    def _note(self, path: bytes, info: ObjectInfo) -> None:
        self._objects.add(path)
        client.remember(path, info)

    def _is_object(self, path: bytes) -> bool:
        if path not in self._objects:
            try:
                self._note(path, interruptibly(lambda: client.describe(path, afresh=True)))
            except BucketError as error:
                if error.status_code != Code.NOT_FOUND:
                    raise
        return path in self._objects

    def _list_range(self, folder: bytes, first: bytes, last: bytes) -> dict[bytes, bool] | None:
        if (found := interruptibly(lambda: client.list_range(folder, first, last))) is None:
            return None
        entries: dict[bytes, bool] = {}
        for key, info in found.items():
            name, slash, _ = key.partition(b"/")
            # obstore drops the slash that ends a folder's marker, which is empty.
            if slash or (info.size == 0 and not self._is_object(folder + name)):
                entries[name] = True
            else:
                entries.setdefault(name, False)
                self._note(folder + name, info)
        return entries
