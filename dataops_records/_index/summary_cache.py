"""Saves the Indexer a request for each file's index when `index_dir` is in a bucket.

It only saves work, so a cache that cannot be read or written is no error.
"""

import json
import os
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

from dataops_records._index.keys import digest, file_keys
from dataops_records._storage.buckets import client
from dataops_records._storage.buckets.addresses import is_remote
from dataops_records._storage.buckets.errors import BucketError
from dataops_records._storage.buckets.tree import interruptibly
from dataops_records._storage.manifest_file import ListedPath


class SummaryCache:
    """JSON files in a bucket, each of which holds the summaries of many data files."""

    def __init__(self, folder: bytes, paths: Sequence[bytes]) -> None:
        self._folder = os.path.join(folder, b"summaries/")
        # A manifest has the summaries of the files that it lists.
        self._paths = {n: path for n, path in enumerate(paths) if not isinstance(path, ListedPath)}
        self._is_used = is_remote(folder) and bool(self._paths)
        self._known = interruptibly(self._read_all) if self._is_used else {}

    def rows(self) -> list[tuple[int, Sequence[int], str]]:
        """The number, the summary and the key of each path that is known."""
        if not self._known:
            return []
        keys = zip(self._paths, file_keys(list(self._paths.values())), strict=True)
        return [(number, self._known[key], key) for number, key in keys if key in self._known]

    def store(self, keys: Sequence[str], rows: Sequence[Sequence[int] | None]) -> None:
        """Given all paths' keys and summaries, it stores those that were not known."""
        found = ((keys[number], rows[number]) for number in self._paths)
        new = {key: row for key, row in found if row and key not in self._known}
        if new and self._is_used:
            data = json.dumps(new, sort_keys=True).encode()
            with suppress(BucketError):
                interruptibly(lambda: client.write(self._folder + digest(data) + b".json", data))

    def _read(self, name: bytes) -> dict[str, list[int]]:
        with suppress(BucketError):
            if name == digest(data := client.read_whole(self._folder + name)) + b".json":
                return json.loads(data)
        return {}

    def _read_all(self) -> dict[str, list[int]]:
        with suppress(BucketError), ThreadPoolExecutor(16) as pool:
            packs = pool.map(self._read, client.list_folder(self._folder))
            return {key: row for pack in packs for key, row in pack.items()}
        return {}
