"""Finds the client for a path, and repeats a request for as long as its errors are transient."""

import importlib.util
import os
import random
import threading
import time
from collections.abc import Callable
from typing import TypeVar

from dataops_records._storage.buckets.addresses import is_web, whole_address
from dataops_records._storage.buckets.aws import S3Bucket
from dataops_records._storage.buckets.azure import AzureBucket
from dataops_records._storage.buckets.bucket import Bucket
from dataops_records._storage.buckets.environment import current_settings
from dataops_records._storage.buckets.errors import BucketError, Code, RequestError, explain
from dataops_records._storage.buckets.gcs import GoogleBucket

DEADLINE_SECONDS = 60.0  # For trying again, from the first failure.
_CLOUDS = {"s3": S3Bucket, "gs": GoogleBucket, "az": AzureBucket}

Result = TypeVar("Result")

# By scheme and name, each with the settings that it was made under.
_buckets: dict[tuple[str, str], tuple[Bucket, list[tuple[str, str]]]] = {}
_creating = threading.Lock()
_first_process = 0  # That used obstore.


def request(
    path: bytes,
    attempt: Callable[[Bucket, str], Result],
    *,
    is_wanted: Callable[[], bool] | None = None,
) -> Result:
    """Calls `attempt` with the path's bucket and key until it succeeds. Raises only BucketError.

    Reads and uploads give `is_wanted`. They follow another request, so they do not spend time on
    looking for changed settings.
    """
    bucket, key = locate(path, checks_settings=is_wanted is None)
    deadline, pause, has_moved = None, 0.1, False
    while not bucket.leaves_to_tensorflow():
        try:
            result = attempt(bucket, key)
            bucket.has_answered = True
            return result
        except BucketError:
            raise
        except Exception as error:
            if bucket.leaves_to_tensorflow(error):
                break
            if not has_moved and (has_moved := bucket.follow_to_region(error)):
                continue
            failure = explain(path, error, bucket.has_answered)
        deadline = deadline or time.monotonic() + DEADLINE_SECONDS
        goes_on = time.monotonic() + pause < deadline and (is_wanted is None or is_wanted())
        if failure.status_code != Code.DEADLINE_EXCEEDED or not goes_on:
            raise failure
        time.sleep(random.Random().uniform(pause / 2, pause))
        pause = min(2 * pause, 5)
    reason = "these credentials or settings need TensorFlow's own client; use tensorflow_dataops"
    raise BucketError(path, Code.UNIMPLEMENTED, reason)


def locate(path: bytes, *, checks_settings: bool = True) -> tuple[Bucket, str]:
    """The client for `path`, and the key to give it."""
    global _first_process
    if _first_process not in (0, os.getpid()):
        reason = (
            "buckets cannot be read after a fork once the parent has read one; start processes "
            'with "spawn", as with multiprocessing_context="spawn" in PyTorch'
        )
        raise BucketError(path, Code.FAILED_PRECONDITION, reason)
    scheme, name, key = _split(path)
    if not checks_settings and (known := _buckets.get((scheme, name))):
        return known[0], key
    settings = current_settings()
    _first_process = os.getpid()
    with _creating:
        if (known := _buckets.get((scheme, name))) is None or known[1] != settings:
            known = _buckets[scheme, name] = _new_bucket(path, scheme, name), settings
    return known[0], key


def _split(path: bytes) -> tuple[str, str, str]:
    """The scheme, the bucket or server, and the key."""
    try:
        scheme, _, rest = path.decode().partition("://")
    except ValueError:
        raise BucketError(path, Code.INVALID_ARGUMENT, "this is not a valid address") from None
    name, _, key = rest.partition("/")
    if not is_web(path):
        return scheme, name, key
    if (address := whole_address(path)) is None:
        reason = (
            "its query or password was left in the process that it was given to; "
            "give the address again"
        )
        raise BucketError(path, Code.FAILED_PRECONDITION, reason)
    return scheme, name, address


def _new_bucket(path: bytes, scheme: str, name: str) -> Bucket:
    if importlib.util.find_spec("obstore") is None:
        code = Code.UNIMPLEMENTED if scheme == "gs" else Code.FAILED_PRECONDITION
        raise BucketError(path, code, "this needs the package obstore, and so Python 3.11 or later")
    try:
        if scheme in _CLOUDS:
            return _CLOUDS[scheme](name)
        from dataops_records._storage.buckets.web import WebServer  # `requests` is slow to import.

        return WebServer(name)
    except RequestError as error:
        raise BucketError(path, error.code, str(error)) from None
    except Exception as error:  # Its text may quote a secret.
        reason = f"the cloud's settings or credentials cannot be used ({type(error).__name__})"
        raise BucketError(path, Code.FAILED_PRECONDITION, reason) from None
