"""The requests that are made of a bucket. Each blocks, and raises only BucketError."""

import importlib.util
import os
import random
import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import Any, NamedTuple, TypeVar
from urllib.parse import unquote, urlsplit

from dataops_records import _native
from dataops_records._base.errors import already_exists
from dataops_records._storage.buckets import clouds
from dataops_records._storage.buckets.addresses import is_web, whole_address
from dataops_records._storage.buckets.errors import REPLACED, BucketError, Code, explain, status_of

DEADLINE_SECONDS = 60.0  # For trying again.
# What a listing says is believed for this long. A read would notice a change anyway.
_LISTING_SECONDS = 10.0
# Parts of this size stay in the cache, where a whole reply would need fresh pages.
_PART_BYTES = 2**18
_UPLOAD_PART_BYTES, _MOST_UPLOAD_PARTS = 8 * 2**20, 9_000  # S3 allows 10,000.

Result = TypeVar("Result")


class Facts(NamedTuple):
    size: int
    version: str  # The ETag, or else the time.


@dataclass
class _Server:
    store: Any
    settings: list[tuple[str, str]]
    has_answered: bool = False
    is_for_tensorflow: bool = False


_servers: dict[tuple[str, str], _Server] = {}
_listed: dict[bytes, tuple[float, Facts]] = {}
_creating = threading.Lock()
_first_process = 0  # That used obstore.


def _split(path: bytes) -> tuple[str, str, str]:
    """The scheme, the bucket or server, and the key."""
    if not is_web(path):
        scheme, _, rest = path.decode().partition("://")
        bucket, _, key = rest.partition("/")
        return scheme, bucket, key
    if (address := whole_address(path)) is None:
        reason = "its query was left in the process that it was given to; give the address again"
        raise BucketError(path, Code.FAILED_PRECONDITION, reason)
    parts = urlsplit(address)
    if parts.query:  # A signature covers the path as it is spelled.
        return parts.scheme, address, ""
    return parts.scheme, f"{parts.scheme}://{parts.netloc}", unquote(parts.path[1:])


def _server(path: bytes, scheme: str, place: str, *, looks_again: bool) -> _Server:
    global _first_process
    if _first_process not in (0, os.getpid()):
        reason = (
            "buckets cannot be read after a fork once the parent has read one; start processes "
            'with "spawn", as with multiprocessing_context="spawn" in PyTorch'
        )
        raise BucketError(path, Code.FAILED_PRECONDITION, reason)
    if not looks_again and (known := _servers.get((scheme, place))):
        return known
    settings = [
        (name, os.environ[name]) for name in os.environ if name.startswith(clouds.SETTING_PREFIXES)
    ]
    _first_process = os.getpid()
    with _creating:
        if (known := _servers.get((scheme, place))) is None or known.settings != settings:
            if known:  # The same names may now mean other objects.
                _listed.clear()
            known = _servers[scheme, place] = _new_server(path, scheme, place, settings)
    return known


def _new_server(path: bytes, scheme: str, place: str, settings: list[tuple[str, str]]) -> _Server:
    if importlib.util.find_spec("obstore") is None:
        code = Code.UNIMPLEMENTED if scheme == "gs" else Code.FAILED_PRECONDITION
        raise BucketError(path, code, "this needs the package obstore, and so Python 3.11 or later")
    try:
        if scheme == "gs" and clouds.insists_on_tensorflow():
            raise clouds.ForTensorFlow
        return _Server(clouds.new_store(scheme, place), settings)
    except clouds.ForTensorFlow:
        return _Server(None, settings, is_for_tensorflow=True)
    except Exception as error:  # Its text may quote a secret.
        needs = "; az:// needs AZURE_STORAGE_ACCOUNT_NAME" if scheme == "az" else ""
        reason = (
            f"the cloud's settings or credentials cannot be used ({type(error).__name__}){needs}"
        )
        raise BucketError(path, Code.FAILED_PRECONDITION, reason) from None


def _request(
    path: bytes,
    call: Callable[[Any, str], Result],
    *,
    is_wanted: Callable[[], bool] | None = None,
) -> Result:
    """Calls `call` with a store and a key until it succeeds, or the deadline passes."""
    try:
        scheme, place, key = _split(path)
    except ValueError:
        raise BucketError(path, Code.INVALID_ARGUMENT, "this is no valid address") from None
    server = _server(path, scheme, place, looks_again=is_wanted is None)
    deadline, pause = time.monotonic() + DEADLINE_SECONDS, 0.1
    while not server.is_for_tensorflow:
        try:
            result = call(server.store, key)
            server.has_answered = True
            return result
        except BucketError:
            raise
        except Exception as error:
            failure = explain(path, error, server.has_answered)
        # A notebook may have handed its credentials to TensorFlow's client alone.
        if (
            scheme == "gs"
            and failure.status_code == Code.PERMISSION_DENIED
            and not server.has_answered
        ):
            server.is_for_tensorflow = not (
                clouds.gcs_has_credentials() or "GOOGLE_BASE_URL" in os.environ
            )
            if server.is_for_tensorflow:
                failure.status_code = Code.UNIMPLEMENTED
        goes_on = time.monotonic() + pause < deadline and (is_wanted is None or is_wanted())
        if failure.status_code != Code.DEADLINE_EXCEEDED or not goes_on:
            raise failure
        time.sleep(random.Random().uniform(pause / 2, pause))
        pause = min(2 * pause, 5)
    reason = "these credentials or settings need TensorFlow's own client; use tensorflow_dataops"
    raise BucketError(path, Code.UNIMPLEMENTED, reason)


def _facts(meta: Any) -> Facts:
    # Azure quotes an ETag in a header, but not in a listing.
    tag = (meta["e_tag"] or "").strip('"')
    return Facts(meta["size"], tag or f"W/{meta['last_modified'].timestamp()}")


def remember(path: bytes, facts: Facts) -> None:
    """Spares the open that follows a request."""
    now = time.monotonic()
    if len(_listed) % 4096 == 4095:
        for old, (until, _) in list(_listed.items()):
            if until < now:
                _listed.pop(old, None)
    _listed[path] = now + _LISTING_SECONDS, facts


def describe(path: bytes, *, afresh: bool = False) -> Facts:
    if path in _listed and not afresh:
        _server(path, *_split(path)[:2], looks_again=True)
        until, facts = _listed.get(path, (0, None))
        if facts and time.monotonic() < until:
            return facts
    _listed.pop(path, None)

    def ask(store: Any, key: str) -> Facts:
        if is_web(path):  # An address is signed for one method, which is GET.
            try:
                return _facts(store.get(key, options={"range": (0, 1)}).meta)
            except Exception as error:
                if status_of(error) != 416:
                    raise
                return Facts(0, "W/empty")
        return _facts(store.head(key))

    return _request(path, ask)


def read(call: _native.RemoteCall) -> None:
    """Fills `call` with exactly its bytes of the version that it names, unless it is given up."""
    path, version, size = call.path, call.text.decode(), call.size
    options: dict[str, Any] = {"range": (call.offset, call.offset + size)}
    if not version.startswith("W/"):  # A weak tag never matches.
        options["if_match"] = f'"{version}"'

    def ask(store: Any, key: str) -> None:
        result = store.get(key, options=options)
        if _facts(result.meta).version != version:
            raise BucketError(path, Code.FAILED_PRECONDITION, REPLACED)
        received = 0
        for part in result.stream(min_chunk_size=_PART_BYTES):
            if not call.fill(received, part):
                return
            received += len(part)
        if received != size:
            reason = f"the server sent {received} bytes for a range of {size}"
            raise BucketError(path, Code.DEADLINE_EXCEEDED, reason)

    try:
        _request(path, ask, is_wanted=lambda: call.is_wanted)
    except BucketError:
        _listed.pop(path, None)
        raise


def read_whole(path: bytes) -> bytes:
    return _request(path, lambda store, key: bytes(store.get(key).bytes()))


def write(path: bytes, data: bytes, *, only_new: bool = False) -> None:
    _listed.pop(path, None)
    mode = "create" if only_new else "overwrite"
    _request(path, lambda store, key: store.put(key, data, mode=mode))


def exists(path: bytes) -> bool:
    try:
        describe(path, afresh=True)
    except BucketError as error:
        if error.status_code != Code.NOT_FOUND:
            raise
        return False
    return True


def upload(source: bytes, path: bytes, is_wanted: Callable[[], bool]) -> None:
    """Copies a local file to a new object, which appears only when it is complete."""
    size = os.path.getsize(source)
    part_bytes = max(_UPLOAD_PART_BYTES, size // _MOST_UPLOAD_PARTS)

    def ask(store: Any, key: str) -> None:
        refusal: list[BucketError] = []  # obstore would hide it in an error of its own.

        def parts() -> Iterator[bytes]:
            while is_wanted() and (part := file.read(part_bytes)):
                yield part
            # obstore cannot make an upload in parts conditional, so this comes just before its end.
            # It needs a thread that is not inside obstore already.
            try:
                with ThreadPoolExecutor(1) as aside:
                    if not is_wanted() or aside.submit(exists, path).result():
                        raise BucketError(path, Code.ALREADY_EXISTS, "it exists already")
            except BucketError as error:
                refusal.append(error)
                raise

        with open(source, "rb") as file:
            try:
                if size <= part_bytes:
                    store.put(key, file.read(), mode="create")
                else:
                    store.put(key, parts(), chunk_size=part_bytes, max_concurrency=4)
            except Exception as error:
                raise (refusal[0] if refusal else error) from None

    _listed.pop(path, None)
    try:
        _request(path, ask, is_wanted=is_wanted)
    except BucketError as error:
        raise already_exists(path) if error.status_code == Code.ALREADY_EXISTS else error from None


def delete(path: bytes) -> None:
    _listed.pop(path, None)
    _request(path, lambda store, key: store.delete(key))


def list_folder(folder: bytes) -> dict[bytes, Facts | None]:
    """The names in `folder`, which ends in a slash. Folders have no facts."""

    def ask(store: Any, key: str) -> dict[bytes, Facts | None]:
        found = store.list_with_delimiter(key or None)
        names: dict[str, Facts | None] = {each["path"]: _facts(each) for each in found["objects"]}
        names |= dict.fromkeys(found["common_prefixes"])
        # The folder's own marker has no name left.
        return {
            name[len(key) :].encode(): facts for name, facts in names.items() if name[len(key) :]
        }

    return _request(folder, ask)


def list_range(folder: bytes, first: bytes, last: bytes) -> dict[bytes, Facts]:
    """The objects at any depth below `folder`, from the name `first` to all that begin with `last`.

    obstore takes whole folders as prefixes, so this starts at an offset and stops early instead.
    """

    def ask(store: Any, key: str) -> dict[bytes, Facts]:
        start = first.decode("utf-8", "ignore")
        offset = (
            key + start[:-1] + (chr(ord(start[-1]) - 1) + "~" if start[-1:] > "0" else "")
        ).rstrip("/.")
        pages = store.list(key or None, offset=offset or None, chunk_size=50)
        metas: Iterator[Any] = (meta for page in pages for meta in page)
        found = {}
        for meta in metas:
            name = meta["path"][len(key) :].encode()
            if name[: len(last)] > last:
                break
            if name >= first:
                found[name] = _facts(meta)
        return found

    return _request(folder, ask)
