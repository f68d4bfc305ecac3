"""The client for `https://` and `http://`. Its keys are whole addresses.

Opening a file follows its redirects here, one at a time, so that each server gets only its own
credentials. Reads then go straight to the final address.
"""

import base64
import functools
import re
from typing import Any, NamedTuple
from urllib.parse import unquote_to_bytes, urljoin, urlsplit

import requests

from dataops_records._base.http_headers import configured_headers
from dataops_records._storage.buckets import direct_http
from dataops_records._storage.buckets.bucket import (
    Bucket,
    ByteRange,
    ObjectInfo,
    Reply,
    get_from,
    store_options,
)
from dataops_records._storage.buckets.errors import Code, RequestError, is_unusable_reply, status_of

_MOST_REDIRECTS = 10
_DEFAULT_PORTS = {"http": 80, "https": 443}
# obstore spells such a path as it is, so that all of these on one server can share a store.
_SIMPLE_URL = re.compile(r"(https?://[^/?#]+)((?:/[\w~=,+-][\w.~=,+-]*)+)", re.ASCII)


class _Origin(NamedTuple):
    scheme: str
    host: str
    port: int


class WebServer(Bucket):
    def __init__(self, name: str) -> None:
        super().__init__(name)
        self._targets: dict[str, str] = {}  # Where the redirects of each address ended.
        self._direct_keys: set[str] = set()  # Files that obstore could not read.
        self._store_at = functools.lru_cache(256)(_new_store)

    def describe(self, key: str) -> ObjectInfo:
        response = self._follow(key, key, (0, 1))  # An address is signed for one method: GET.
        is_empty = response.status_code == 200 and response.headers.get("content-length") == "0"
        if is_empty or response.status_code == 416:
            response.close()
            return ObjectInfo(0, "W/empty")
        info = direct_http.reply_of(response, (0, 1)).info
        direct_http.short_body(response)
        return info

    def get(
        self, key: str, byte_range: ByteRange | None = None, version: str | None = None
    ) -> Reply:
        if byte_range and (target := self._targets.get(key)):
            try:
                return self._get_at(target, key, byte_range, version)
            except Exception as error:
                if is_unusable_reply(error):  # Perhaps it only lacks Content-Length.
                    self._direct_keys.add(key)
                # A redirect often leads to a signed address, which expires.
                elif status_of(error) not in (400, 401, 403, 404, 410):
                    raise
        return direct_http.reply_of(self._follow(key, key, byte_range), byte_range)

    def _get_at(
        self, target: str, address: str, byte_range: ByteRange, version: str | None
    ) -> Reply:
        # obstore gets no secret of the user's. If the server began to redirect, it would pass
        # headers on, and a query too, in Referer.
        has_query = "?" in address and "?" in target and _origin(address) == _origin(target)
        if has_query or _credentials(address, target) or address in self._direct_keys:
            return direct_http.reply_of(self._follow(address, target, byte_range), byte_range)
        simple = _SIMPLE_URL.fullmatch(target)
        base, key = simple.groups() if simple else (target, "")
        return get_from(self._store_at(base), key, byte_range, version)

    def _follow(self, address: str, url: str, byte_range: ByteRange | None) -> requests.Response:
        """Requests `url` on behalf of the user's `address`, and notes where the redirects end."""
        for _ in range(_MOST_REDIRECTS + 1):
            headers = _credentials(address, url) | {"accept-encoding": "identity"}
            response = direct_http.send("GET", _without_login(url), headers, byte_range)
            if not response.is_redirect:
                if response.ok:
                    self._targets[address] = url if "@" in urlsplit(url).netloc else response.url
                return response
            direct_http.short_body(response)
            # Python has decoded the header as Latin-1, but servers send UTF-8.
            location = response.headers["location"].encode("latin-1").decode(errors="replace")
            url = urljoin(response.url, location).partition("#")[0]
            if urlsplit(url).scheme not in _DEFAULT_PORTS:
                raise RequestError("the server redirects to something that is not a web address")
        raise RequestError(f"the server redirects more than {_MOST_REDIRECTS} times")


def _new_store(url: str) -> Any:
    from obstore.store import HTTPStore

    return HTTPStore(url, **store_options())


def _origin(url: str) -> _Origin:
    parts = urlsplit(url)
    host = parts.hostname or ""
    host = f"[{host}]" if ":" in host else host.encode("idna").decode()
    return _Origin(parts.scheme, host, parts.port or _DEFAULT_PORTS[parts.scheme])


def _without_login(url: str) -> str:
    parts = urlsplit(url)
    return parts._replace(netloc=parts.netloc.rpartition("@")[2]).geturl()


def _credentials(address: str, url: str) -> dict[str, str]:
    """The headers for `url`, which is the user's `address` or where that redirects to.

    With headers for "a.org" and the address https://me:pw@a.org/x, a redirect to https://a.org/y
    gets them and the password. https://b.org, https://a.org:81 and http://a.org get neither.
    """
    first, here = _origin(address), _origin(url)
    if (first.scheme, here.scheme) == ("https", "http"):
        return {}
    try:
        by_host = configured_headers()
    except (TypeError, ValueError) as error:
        raise RequestError(str(error), Code.INVALID_ARGUMENT) from None
    is_standard_https = (here.scheme, here.port) == ("https", 443)
    is_same = here == first or (is_standard_https and first == ("http", here.host, 80))
    headers = dict(by_host.get(here.host, {})) if is_same or is_standard_https else {}
    headers |= by_host.get(f"{here.host}:{here.port}", {})
    login = urlsplit(address if is_same and not urlsplit(url).username else url)
    if login.username or login.password:
        pair = unquote_to_bytes(f"{login.username}:{login.password or ''}")
        headers["authorization"] = "Basic " + base64.b64encode(pair).decode()
    return headers
