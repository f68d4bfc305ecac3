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
    """Until `commit` has returned, `undo` takes them all back."""

    def __init__(self) -> None:
        self._pool = ThreadPoolExecutor(_AT_ONCE, "dataops-upload")
        self._pending: deque[Future[None]] = deque()
        self._arrived: list[bytes] = []
        self._given_up = threading.Event()

    def move(self, source: bytes, path: bytes, afterwards: Callable[[], None]) -> None:
        """Waits if many are under way, which bounds the room that local files take."""

        def run() -> None:
            client.upload(source, path, lambda: not self._given_up.is_set())
            self._arrived.append(path)
            os.unlink(source)
            afterwards()

        self._wait_until(_AT_ONCE - 1)
        self._pending.append(self._pool.submit(run))

    def commit(self) -> None:
        self._wait_until(0)
        self._arrived.clear()

    def undo(self) -> None:
        self._given_up.set()
        self._pool.shutdown(cancel_futures=True)
        with suppress(BucketError):  # The error that led here is the one to report.
            while self._arrived:
                client.delete(self._arrived.pop())

    def _wait_until(self, pending: int) -> None:
        while len(self._pending) > pending:
            self._pending.popleft().result()
