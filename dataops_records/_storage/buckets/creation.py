"""Creates an object without overwriting one, for `client.upload` and `client.write`.

A request may store the object and still fail, as when the reply is a 503 or is lost. The next try
would then find "another" object in its way. So after such a failure, an object that holds exactly
our bytes counts as ours.
"""

import os
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import BinaryIO

from dataops_records._storage.buckets.bucket import Bucket
from dataops_records._storage.buckets.errors import (
    EXISTS,
    BucketError,
    Code,
    is_not_implemented,
    status_of,
)
from dataops_records._storage.buckets.retries import request

_PART_BYTES, _MOST_PARTS = 8 * 2**20, 9_000  # S3 allows 10,000.
_PARTS_AT_ONCE = 4


def create(path: bytes, content: BinaryIO, is_wanted: Callable[[], bool]) -> None:
    request(path, _Creation(path, content, is_wanted).attempt, is_wanted=is_wanted)


class _Creation:
    def __init__(self, path: bytes, content: BinaryIO, is_wanted: Callable[[], bool]) -> None:
        self._path, self._content, self._is_wanted = path, content, is_wanted
        self._size = content.seek(0, os.SEEK_END)
        self._part_bytes = max(_PART_BYTES, self._size // _MOST_PARTS)
        self._may_be_stored = False

    def attempt(self, bucket: Bucket, key: str) -> None:
        if self._is_stored(bucket, key):
            return
        self._content.seek(0)
        try:
            if self._size <= self._part_bytes:
                self._put_whole(bucket, key)
            else:
                self._put_in_parts(bucket, key)
        except Exception:
            if not self._is_stored(bucket, key):
                raise

    def _put_whole(self, bucket: Bucket, key: str) -> None:
        data = self._content.read()
        if bucket.has_conditional_put:
            try:
                # obstore's own retries would hide that an earlier request may have succeeded.
                bucket.upload_store(self._size, retries=False).put(key, data, mode="create")
                return
            except Exception as error:
                if not is_not_implemented(error):
                    self._may_be_stored |= not 300 <= status_of(error) < 500
                    raise
            bucket.has_conditional_put = False  # As with Backblaze B2 and Alibaba's OSS.
        self._check_before_last_request()
        bucket.upload_store(self._size).put(key, data, use_multipart=False)

    def _put_in_parts(self, bucket: Bucket, key: str) -> None:
        refusals: list[BucketError] = []  # obstore would hide one in an error of its own.

        def parts() -> Iterator[bytes]:
            while self._is_wanted() and (part := self._content.read(self._part_bytes)):
                yield part
            try:
                # A request needs a thread that is not inside obstore already.
                with ThreadPoolExecutor(1) as pool:
                    pool.submit(self._check_before_last_request).result()
            except BucketError as error:
                refusals.append(error)
                raise

        store = bucket.upload_store(self._part_bytes)
        try:
            store.put(key, parts(), chunk_size=self._part_bytes, max_concurrency=_PARTS_AT_ONCE)
        except Exception as error:
            raise (refusals[0] if refusals else error) from None

    def _check_before_last_request(self) -> None:
        """Stands in for a conditional PUT, which obstore cannot make in parts."""
        if not self._is_wanted() or request(self._path, Bucket.exists, is_wanted=self._is_wanted):
            raise BucketError(self._path, Code.ALREADY_EXISTS, EXISTS)
        self._may_be_stored = True

    def _is_stored(self, bucket: Bucket, key: str) -> bool:
        if not self._may_be_stored or not bucket.exists(key):
            return False
        info, chunks = bucket.get(key)
        self._content.seek(0)
        return (
            info.size == self._size
            and all(bytes(chunk) == self._content.read(len(chunk)) for chunk in chunks)
            and self._content.tell() == self._size
        )
