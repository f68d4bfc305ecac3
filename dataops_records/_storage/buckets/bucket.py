"""The base class of the clients for S3, Google, Azure and web servers.

A method makes one attempt and raises what the library raises. `retries.request` calls it, tries
again, and words the error. A *store* is obstore's client, with fixed timeouts and headers.
"""

from collections.abc import Iterable, Iterator
from datetime import timedelta
from typing import Any, NamedTuple

from dataops_records._storage.buckets.errors import HttpError, is_missing, status_of

CONNECT_SECONDS = 4
STALL_SECONDS = 20.0  # A read may take any time, as long as bytes keep coming.
CHUNK_BYTES = 2**18  # For a reply that comes in parts. They stay in the CPU's cache.
_LONGEST_WHOLE_REPLY = 2**24  # Only a larger record needs more, and should not be held twice.
# For one request. `write` has 16 in flight, so this suits a link of 2 Mbit/s.
_SLOWEST_UPLOAD_BYTES_PER_SECOND = 2**14
# Short, so that a wrong endpoint shows at once. `retries.request` goes on for longer.
_RETRIES = {
    "max_retries": 4,
    "retry_timeout": timedelta(seconds=10),
    "backoff": {
        "init_backoff": timedelta(milliseconds=20),
        "max_backoff": timedelta(seconds=1),
        "base": 2,
    },
}

ByteRange = tuple[int, int]  # The first offset, and the one after the last.


class ObjectInfo(NamedTuple):
    size: int
    version: str  # The ETag, or else the time.


class Reply(NamedTuple):
    info: ObjectInfo
    chunks: Iterable[Any]  # Buffers.


def object_info(size: int, etag: str | None, modified: float) -> ObjectInfo:
    # Azure quotes an ETag in a header, but not in a listing.
    return ObjectInfo(size, (etag or "").strip('"') or f"W/{modified}")


def store_options(**client_options: Any) -> dict[str, Any]:
    defaults = {
        "allow_http": True,
        "connect_timeout": timedelta(seconds=CONNECT_SECONDS),
        "read_timeout": timedelta(seconds=STALL_SECONDS),
        "timeout": timedelta(days=1),
    }
    return {"client_options": defaults | client_options, "retry_config": _RETRIES}


def get_from(store: Any, key: str, byte_range: ByteRange | None, version: str | None) -> Reply:
    options: dict[str, Any] = {"range": byte_range} if byte_range else {}
    if version and not version.startswith("W/"):  # A weak tag never matches.
        options["if_match"] = f'"{version}"'
    result = store.get(key, options=options)
    return Reply(info_of(result.meta), _chunks_of(result))


def _chunks_of(result: Any) -> Iterator[Any]:
    """obstore collects a whole reply without the GIL, but copies each part of a stream under it."""
    begin, end = result.range
    if end - begin <= _LONGEST_WHOLE_REPLY:
        yield result.bytes()
    else:
        yield from result.stream(min_chunk_size=CHUNK_BYTES)


def info_of(meta: Any) -> ObjectInfo:
    return object_info(meta["size"], meta["e_tag"], meta["last_modified"].timestamp())


class Bucket:
    has_answered = False
    has_conditional_put = True  # Until the server says otherwise.
    lists_in_order = True
    store: Any  # For all but uploads.

    def __init__(self, name: str) -> None:
        self.name = name
        self._upload_stores: dict[tuple[int, bool], Any] = {}

    def new_store(self, options: dict[str, Any]) -> Any:
        raise NotImplementedError

    def reset_stores(self) -> None:
        """A subclass calls this once it has its settings, and whenever they change."""
        self.store, self._upload_stores = self.new_store(store_options()), {}

    def upload_store(self, request_bytes: int, *, retries: bool = True) -> Any:
        """obstore's read timeout also runs while a request is sent, so it must suit the size."""
        size = 1 << max(request_bytes - 1, 2**14).bit_length()  # Rounded up, for few stores.
        if (store := self._upload_stores.get((size, retries))) is None:
            seconds = STALL_SECONDS + size / _SLOWEST_UPLOAD_BYTES_PER_SECOND
            options = store_options(read_timeout=timedelta(seconds=seconds))
            # A slow part is worth sending again, but its signature may last only five minutes.
            patient = {"retry_timeout": timedelta(minutes=4), "max_retries": 4 * retries}
            options["retry_config"] = _RETRIES | patient
            store = self._upload_stores[size, retries] = self.new_store(options)
        return store

    def follow_to_region(self, error: Exception) -> bool:
        """Whether `error` said that the bucket is elsewhere, and later requests go there."""
        return False

    def leaves_to_tensorflow(self, error: Exception | None = None) -> bool:
        """Whether TensorFlow's client should take over, given the latest error if there is one."""
        return False

    def get(
        self, key: str, byte_range: ByteRange | None = None, version: str | None = None
    ) -> Reply:
        """The caller must compare the reply's version, as a server may ignore the condition."""
        return get_from(self.store, key, byte_range, version)

    def head(self, key: str) -> ObjectInfo:
        return info_of(self.store.head(key))

    def describe(self, key: str) -> ObjectInfo:
        try:
            return self.head(key)
        except Exception as error:
            if (status := status_of(error)) not in (400, 403, 409):
                raise
        # Whoever may list only some prefixes gets 403 in place of 404.
        if status == 403 and self._listing_lacks(key):
            raise HttpError(404)
        return self.get(key, (0, 1)).info  # The reply to HEAD had no body to give the reason.

    def exists(self, key: str) -> bool:
        try:
            self.describe(key)
        except Exception as error:
            if not is_missing(error):
                raise
            return False
        return True

    def list_folder(self, folder: str) -> dict[str, ObjectInfo | None]:
        """The keys in `folder`, and its sub-folders, which have no info and no final slash."""
        found = self.store.list_with_delimiter(folder or None)
        objects = {meta["path"]: info_of(meta) for meta in found["objects"]}
        return objects | dict.fromkeys(found["common_prefixes"])

    def list_from(self, folder: str, first: str) -> Iterator[tuple[str, ObjectInfo]]:
        """The names at any depth below `folder`, in order, from `first` on.

        obstore takes only whole folders as prefixes, but it can start after a given key. For
        "train", that is "traim~", which sorts just before it.
        """
        before = first[:-1] + (chr(ord(first[-1]) - 1) + "~" if first[-1:] > "0" else "")
        offset = (folder + before).rstrip("/.")
        for page in self.store.list(folder or None, offset=offset or None, chunk_size=50):
            for meta in page:
                if (name := meta["path"][len(folder) :]) >= first:
                    yield name, info_of(meta)

    def _listing_lacks(self, key: str) -> bool:
        """False also if no listing can be had."""
        folder, slash, name = key.rpartition("/")
        try:
            if not self.lists_in_order:
                return self.list_folder(folder + slash).get(key) is None
            return next(self.list_from(folder + slash, name), ("", None))[0] != name
        except Exception as error:
            if status_of(error) == 429 or status_of(error) >= 500:
                raise
            return False
