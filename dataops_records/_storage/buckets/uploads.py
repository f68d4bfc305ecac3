"""Moves local files into a bucket, a few at a time and in the background."""

import os
import threading
from collections import deque
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress

from dataops_records._storage.buckets import client
from dataops_records._storage.buckets.errors import BucketError

_AT_ONCE = 4


class Uploads:
    """The uploads of one writer. Until `commit` has returned, `undo` deletes them all."""

    def __init__(self) -> None:
        self._pool = ThreadPoolExecutor(_AT_ONCE, "dataops-upload")
        self._pending: deque[Future[None]] = deque()
        self._uploaded: list[bytes] = []
        self._cancelled = threading.Event()

    def move(self, source: bytes, path: bytes, afterwards: Callable[[], None]) -> None:
        """Waits if many are in flight, which bounds the disk space that local files take."""

        def run() -> None:
            client.upload(source, path, lambda: not self._cancelled.is_set())
            self._uploaded.append(path)
            os.unlink(source)
            afterwards()

        self._wait_until(_AT_ONCE - 1)
        self._pending.append(self._pool.submit(run))

    def commit(self) -> None:
        self._wait_until(0)
        self._uploaded.clear()

    def undo(self) -> None:
        self._cancelled.set()
        self._pool.shutdown(cancel_futures=True)
        with suppress(BucketError):  # The error that led here is the one to report.
            while self._uploaded:
                client.delete(self._uploaded.pop())

    def _wait_until(self, pending: int) -> None:
        while len(self._pending) > pending:
            self._pending.popleft().result()
