"""The Python threads that take the core's bucket requests from its queue and answer them."""

import atexit
import os
import struct
import threading
from collections.abc import Iterable

from dataops_records import _native
from dataops_records._storage.buckets import client
from dataops_records._storage.buckets.addresses import is_remote
from dataops_records._storage.buckets.errors import BucketError, Code
from dataops_records._storage.buckets.tree import BucketTree
from dataops_records._storage.patterns import has_wildcard, match

_MOST_THREADS = 96  # Each has one request in flight.
_DESCRIBE, _READ, _WRITE, _MATCH, _RECALL, _READ_START = range(6)


class _Threads:
    """A pool that grows on demand: when its last idle thread takes a call, it starts another."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._count = self._idle = 0
        _native.set_serving(True)
        # Later, Python would stop these threads while a reader may still wait for one.
        atexit.register(_native.set_serving, False)
        self._keep_one_idle()

    def _keep_one_idle(self) -> None:
        with self._lock:
            if self._idle > 0 or self._count == _MOST_THREADS:
                return
            self._count, self._idle = self._count + 1, 1
        try:
            threading.Thread(target=self._serve, name="dataops-bucket", daemon=True).start()
        except RuntimeError:  # The system has no more threads; the running ones will do.
            with self._lock:
                self._count, self._idle = self._count - 1, self._idle - 1

    def _serve(self) -> None:
        while call := _native.take_remote_call():
            with self._lock:
                self._idle -= 1
            self._keep_one_idle()
            _answer(call)
            with self._lock:
                self._idle += 1


def _answer(call: _native.RemoteCall) -> None:
    try:
        if call.kind == _READ:
            client.read(call)
            call.answer(b"")
        elif call.kind == _RECALL and client.may_recall(call.path):
            call.answer(call.text)
        elif call.kind in (_DESCRIBE, _RECALL, _READ_START):
            reads = call.kind == _READ_START
            size, version = (
                client.read_start(call) if reads else client.describe_for_reading(call.path)
            )
            call.answer(struct.pack("<Q", size) + version.encode())
        elif call.kind == _MATCH:
            call.answer(b"".join(path + b"\0" for path in _matches(call.path)))
        else:
            client.write(call.path, call.text)
            call.answer(b"")
    except BucketError as error:
        call.fail(error.status_code, str(error))
    except BaseException as error:  # Such as a panic in obstore. Its caller must not wait for ever.
        call.fail(
            Code.DEADLINE_EXCEEDED,
            str(BucketError(call.path, Code.DEADLINE_EXCEEDED, type(error).__name__)),
        )


def _matches(pattern: bytes) -> list[bytes]:
    tree = BucketTree()
    found = match(pattern, tree) if has_wildcard(pattern) else {pattern: tree.is_folder(pattern)}
    return [path for path, is_folder in found.items() if is_folder is False]


_serving: dict[int, object] = {}  # By process.


def serve() -> None:
    """Lets the core reach buckets. Later calls in the same process do nothing."""
    token = object()
    if _serving.setdefault(os.getpid(), token) is token:
        _Threads()


def serve_if_needed(paths: Iterable[bytes]) -> None:
    """A program with local files gets no thread, which would make forking it unsafe."""
    if any(map(is_remote, paths)):
        serve()
