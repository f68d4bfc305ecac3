"""HTTP through `requests`, for what obstore cannot do.

obstore hides the headers of a reply, follows redirects unasked, and refuses a reply without
Content-Length. It is still preferred for reading, because it receives without the GIL.
"""

import re
import ssl
from collections.abc import Iterator, Mapping
from email.utils import parsedate_to_datetime

import requests
import urllib3

from dataops_records._storage.buckets import bucket
from dataops_records._storage.buckets.bucket import ByteRange, ObjectInfo, Reply, object_info
from dataops_records._storage.buckets.errors import (
    NO_RANGES,
    HttpError,
    NetworkError,
    RequestError,
)

# Unlike a session, an adapter keeps no cookies, reads no ~/.netrc and follows no redirects.
_adapter = requests.adapters.HTTPAdapter(
    pool_maxsize=128,
    max_retries=urllib3.Retry(connect=2, read=1, other=0, respect_retry_after_header=False),
)


def send(
    method: str,
    url: str,
    headers: Mapping[str, str],
    byte_range: ByteRange | None = None,
    ca_file: str | None = None,
) -> requests.Response:
    """Returns when the headers have come. It trusts the system's authorities, as obstore does."""
    headers = {"user-agent": "tensorflow-dataops", **headers}
    if byte_range:
        headers["range"] = f"bytes={byte_range[0]}-{byte_range[1] - 1}"
    request = requests.Request(method, url, headers).prepare()
    system = ssl.get_default_verify_paths()
    try:
        return _adapter.send(
            request,
            stream=True,
            timeout=(bucket.CONNECT_SECONDS, bucket.STALL_SECONDS),
            verify=ca_file or system.cafile or system.capath or True,
            proxies=requests.utils.get_environ_proxies(url, None),
        )
    except (requests.RequestException, urllib3.exceptions.HTTPError) as error:
        raise NetworkError(repr(error)) from None


def reply_of(response: requests.Response, byte_range: ByteRange | None) -> Reply:
    """Raises unless `response` has the range that was asked for, or all if none was."""
    if response.status_code >= 300:
        raise HttpError(response.status_code, short_body(response))
    size = int(response.headers.get("content-length", -1))
    if byte_range:
        sent = re.fullmatch(r"bytes (\d+)-\d+/(\d+)", response.headers.get("content-range", ""))
        if response.status_code != 206 or not sent or int(sent[1]) != byte_range[0]:
            response.close()
            raise RequestError(NO_RANGES)
        size = int(sent[2])
    return Reply(info_of(response, size), chunks_of(response))


def info_of(response: requests.Response, size: int) -> ObjectInfo:
    try:
        modified = parsedate_to_datetime(response.headers.get("last-modified", "")).timestamp()
    except ValueError:
        modified = 0.0
    return object_info(size, response.headers.get("etag"), modified)


def chunks_of(response: requests.Response) -> Iterator[bytes]:
    """The body as it was sent, not inflated. Reading all of it frees the connection for reuse."""
    with response:
        try:
            yield from response.raw.stream(bucket.CHUNK_BYTES, decode_content=False)
        except urllib3.exceptions.HTTPError as error:
            raise NetworkError(repr(error)) from None


def short_body(response: requests.Response) -> str:
    """Finishes with a response whose body should be small, and returns the start of that."""
    return next(chunks_of(response), b"").decode(errors="replace")
