"""What the rest of the package asks of a bucket. Each call blocks, and raises only BucketError."""

import io
import time
from collections.abc import Callable, Iterable
from typing import Any, NamedTuple

from dataops_records import _native
from dataops_records._base.cache_settings import cache_size
from dataops_records._base.errors import already_exists
from dataops_records._storage.buckets.bucket import Bucket, ObjectInfo
from dataops_records._storage.buckets.creation import create
from dataops_records._storage.buckets.errors import (
    REPLACED,
    BucketError,
    Code,
    NetworkError,
    is_missing,
    status_of,
)
from dataops_records._storage.buckets.retries import locate, request

# What a listing says is believed for this long. A read would notice a change anyway.
_LISTING_SECONDS = 10.0


class _Listed(NamedTuple):
    until: float
    bucket: Bucket  # After a change of settings, the same path may mean another object.
    info: ObjectInfo


_listed: dict[bytes, _Listed] = {}


def remember(path: bytes, info: ObjectInfo) -> None:
    """Caches what a listing said, so that opening the object needs no request."""
    now = time.monotonic()
    if len(_listed) % 4096 == 4095:
        for old, listed in list(_listed.items()):
            if listed.until < now:
                _listed.pop(old, None)
    _listed[path] = _Listed(now + _LISTING_SECONDS, locate(path, checks_settings=False)[0], info)


def describe(path: bytes, *, afresh: bool = False) -> ObjectInfo:
    listed = None if afresh else _listed.get(path)
    if listed and time.monotonic() < listed.until and listed.bucket is locate(path)[0]:
        return listed.info
    _listed.pop(path, None)
    return request(path, lambda bucket, key: bucket.describe(key))


def describe_for_reading(path: bytes) -> ObjectInfo:
    info = describe(path)
    if cache_size() > 0:  # A read from the cache notices no change, so a listing serves only once.
        _listed.pop(path, None)
    return info


def exists(path: bytes) -> bool:
    _listed.pop(path, None)
    return request(path, Bucket.exists)


def may_recall(path: bytes) -> bool:
    """Whether a read would notice another version: not from the cache, or through TensorFlow."""
    bucket = locate(path)[0]
    return cache_size() == 0 and bucket.has_answered and not bucket.leaves_to_tensorflow()


def _fill(call: _native.RemoteCall, chunks: Iterable[Any], size: int) -> None:
    received = 0
    for chunk in chunks:
        if not call.fill(received, chunk):
            return
        received += len(chunk)
    if received != size:
        raise NetworkError(f"{received} of {size} bytes came")


def read_start(call: _native.RemoteCall) -> ObjectInfo:
    """Describes the object and fills `call` with as many of its first bytes as fit."""

    def attempt(bucket: Bucket, key: str) -> ObjectInfo:
        try:
            info, chunks = bucket.get(key, (0, call.size))
        except Exception as error:
            # An empty object has no range, and `describe` tells a missing one from a forbidden one.
            if status_of(error) not in (403, 416) or (info := bucket.describe(key)).size:
                raise
            return info
        _fill(call, chunks, min(call.size, info.size))
        return info

    return request(call.path, attempt)


def read(call: _native.RemoteCall) -> None:
    """Fills `call` with exactly its bytes of the version that it names, unless it is cancelled."""
    path, version, size = call.path, call.text.decode(), call.size

    def attempt(bucket: Bucket, key: str) -> None:
        info, chunks = bucket.get(key, (call.offset, call.offset + size), version)
        if info.version != version:
            raise BucketError(path, Code.FAILED_PRECONDITION, REPLACED)
        _fill(call, chunks, size)

    try:
        request(path, attempt, is_wanted=lambda: call.is_wanted)
    except BucketError:
        _listed.pop(path, None)
        raise


def read_whole(path: bytes) -> bytes:
    return request(path, lambda bucket, key: b"".join(bucket.get(key).chunks))


def write(path: bytes, data: bytes, *, only_new: bool = False) -> None:
    _listed.pop(path, None)
    if only_new:
        create(path, io.BytesIO(data), lambda: True)
    else:
        request(path, lambda bucket, key: bucket.upload_store(len(data)).put(key, data))


def upload(source: bytes, path: bytes, is_wanted: Callable[[], bool]) -> None:
    """Copies a local file to a new object, which appears only when it is complete."""
    _listed.pop(path, None)
    try:
        with open(source, "rb") as file:
            create(path, file, is_wanted)
    except BucketError as error:
        raise already_exists(path) if error.status_code == Code.ALREADY_EXISTS else error from None


def delete(path: bytes) -> None:
    """A missing object is no error: an earlier try may have deleted it and lost its reply."""

    def attempt(bucket: Bucket, key: str) -> None:
        try:
            bucket.store.delete(key)
        except Exception as error:
            if not is_missing(error):
                raise

    _listed.pop(path, None)
    request(path, attempt)


def list_folder(folder: bytes) -> dict[bytes, ObjectInfo | None]:
    """The names in `folder`, which ends in a slash. Sub-folders have no info."""

    def attempt(bucket: Bucket, key: str) -> dict[bytes, ObjectInfo | None]:
        names = {path[len(key) :]: info for path, info in bucket.list_folder(key).items()}
        # The folder's own marker has no name left.
        return {name.encode(): info for name, info in names.items() if name}

    return request(folder, attempt)


def list_range(folder: bytes, first: bytes, last: bytes) -> dict[bytes, ObjectInfo] | None:
    """The objects at any depth below `folder`, from the name `first` to all that begin with `last`.

    None if the bucket cannot list that range, so that `list_folder` has to do.
    """

    def attempt(bucket: Bucket, key: str) -> dict[bytes, ObjectInfo] | None:
        if not bucket.lists_in_order:
            return None
        found = {}
        for text, info in bucket.list_from(key, first.decode("utf-8", "ignore")):
            if (name := text.encode())[: len(last)] > last:
                break
            found[name] = info
        return found

    try:
        return request(folder, attempt)
    except BucketError as error:
        # A key that obstore cannot represent, anywhere below the folder, fails a whole page.
        if error.status_code != Code.INVALID_ARGUMENT:
            raise
        return None
