"""The client for `gs://`, with the credentials that Google's tools would find.

Google inflates an object that is stored with `Content-Encoding: gzip`, and then ignores ranges,
unless the request accepts gzip. So reads accept it, and no other request does, since obstore cannot
inflate a token or a listing. A large object of that kind comes without Content-Length, which
obstore refuses; `direct_http` reads those.
"""

import functools
import os
import threading
from collections.abc import Iterable, Iterator
from datetime import timedelta, timezone
from os import environ
from typing import Any
from urllib.parse import quote

from dataops_records._base.errors import logger
from dataops_records._storage.buckets import environment
from dataops_records._storage.buckets.bucket import (
    Bucket,
    ByteRange,
    ObjectInfo,
    Reply,
    get_from,
    info_of,
    store_options,
)
from dataops_records._storage.buckets.environment import has_variable, is_switched_on
from dataops_records._storage.buckets.errors import (
    Code,
    RequestError,
    is_unusable_reply,
    status_of,
)

# Rules that only TensorFlow's client follows.
_TENSORFLOW_SETTINGS = (
    "GCS_ADDITIONAL_REQUEST_HEADER",
    "GCS_ALLOWED_BUCKET_LOCATIONS",
    "GOOGLE_AUTH_TOKEN_FOR_TESTING",
)
_METADATA_SIGNS = (
    "GCE_METADATA_HOST",
    "GCE_METADATA_IP",
    "GCE_METADATA_ROOT",
    "K_SERVICE",
    "CLOUD_RUN_JOB",
)
_SCOPES = ["https://www.googleapis.com/auth/cloud-platform"]
_ACCEPT_GZIP = {"accept-encoding": "gzip"}


class GoogleBucket(Bucket):
    def __init__(self, name: str) -> None:
        super().__init__(name)
        self._is_for_tensorflow = environ.get("DATAOPS_GCS") == "tensorflow" or has_variable(
            *_TENSORFLOW_SETTINGS
        )
        self._direct_keys: set[str] = set()  # Objects that obstore could not read.
        if self._is_for_tensorflow:
            return
        project = environ.get("GOOGLE_CLOUD_QUOTA_PROJECT")
        self._headers = {"x-goog-user-project": project} if project else {}
        try:
            self._settings = _credential_settings()
            self.reset_stores()
            self._read_store = self.new_store(store_options(default_headers=_ACCEPT_GZIP))
        except Exception as error:
            if type(error).__name__ not in ("GenericError", "DefaultCredentialsError"):
                raise
            self._is_for_tensorflow = True  # These credentials are of an unknown kind.

    def new_store(self, options: dict[str, Any]) -> Any:
        from obstore.store import GCSStore

        client = options["client_options"]
        client["default_headers"] = client.get("default_headers", {}) | self._headers
        return GCSStore(self.name, **self._settings, **options)

    def leaves_to_tensorflow(self, error: Exception | None = None) -> bool:
        # A notebook may have handed its credentials to TensorFlow's client alone.
        if error and status_of(error) in (401, 403) and not self.has_answered:
            is_anonymous = "skip_signature" in self._settings
            self._is_for_tensorflow = is_anonymous and "GOOGLE_BASE_URL" not in environ
        return self._is_for_tensorflow

    def head(self, key: str) -> ObjectInfo:
        try:
            return info_of(self._read_store.head(key))
        except Exception as error:
            self._switch_to_direct(key, error)
        info, chunks = self._get_direct(key, (0, 1))
        list(chunks)  # Frees the connection.
        return info

    def get(
        self, key: str, byte_range: ByteRange | None = None, version: str | None = None
    ) -> Reply:
        if key not in self._direct_keys:
            try:
                return get_from(self._read_store, key, byte_range, version)
            except Exception as error:
                self._switch_to_direct(key, error)
        return self._get_direct(key, byte_range)

    def _switch_to_direct(self, key: str, error: Exception) -> None:
        if not is_unusable_reply(error):
            raise error
        self._direct_keys.add(key)

    def _get_direct(self, key: str, byte_range: ByteRange | None) -> Reply:
        from dataops_records._storage.buckets import direct_http

        response = direct_http.send("GET", *self._url_and_headers(key), byte_range)
        headers = response.headers
        size = headers.get("x-goog-stored-content-length") or headers.get("content-length")
        if response.status_code != 200 or headers.get("content-encoding") != "gzip" or not size:
            return direct_http.reply_of(response, byte_range)
        # These are the stored bytes, but all of them.
        begin, end = byte_range or (0, int(size))
        if begin:
            _warn_of_whole_replies(self.name)
        chunks = _between(direct_http.chunks_of(response), begin, end)
        return Reply(direct_http.info_of(response, int(size)), chunks)

    def _url_and_headers(self, key: str) -> tuple[str, dict[str, str]]:
        import obstore

        headers = _ACCEPT_GZIP | self._headers
        if not self._settings:  # obstore has a service account's key, and makes its own tokens.
            return obstore.sign(self.store, "GET", key, timedelta(hours=1)), _ACCEPT_GZIP
        if provider := self._settings.get("credential_provider"):
            headers["authorization"] = f"Bearer {provider()['token']}"
        elif token := self._settings.get("bearer_token"):
            headers["authorization"] = f"Bearer {token}"
        base = environ.get("GOOGLE_BASE_URL", "https://storage.googleapis.com").rstrip("/")
        return f"{base}/{self.name}/{quote(key)}", headers


class _TokenProvider:
    """Hands google-auth's token to obstore and to `direct_http`, and renews it when it is due."""

    def __init__(self, credentials: Any) -> None:
        self._credentials, self._lock = credentials, threading.Lock()

    def __call__(self) -> dict[str, Any]:
        from google.auth import exceptions
        from google.auth.transport.requests import Request

        with self._lock:
            try:
                if not self._credentials.valid:
                    self._credentials.refresh(Request())
            except exceptions.GoogleAuthError:
                raise RequestError("no token could be renewed", Code.DEADLINE_EXCEEDED) from None
            token, expiry = self._credentials.token, self._credentials.expiry
        return {"token": token, "expires_at": expiry and expiry.replace(tzinfo=timezone.utc)}


def _credential_settings() -> dict[str, Any]:
    if is_switched_on("GOOGLE_SKIP_SIGNATURE"):
        return {"skip_signature": True}
    if token := environ.get("GOOGLE_BEARER_TOKEN"):
        return {"bearer_token": token}
    if has_variable("GOOGLE_SERVICE_ACCOUNT"):  # obstore's own variables.
        return {}
    if _has_credentials_file():
        import google.auth

        credentials, _ = google.auth.default(default_scopes=_SCOPES)
        if hasattr(credentials, "with_always_use_jwt_access"):  # A key needs no token endpoint.
            credentials = credentials.with_always_use_jwt_access(True)
        return {"credential_provider": _TokenProvider(credentials)}
    if has_variable(*_METADATA_SIGNS) or environment.machine_is("Google"):
        from google.auth import compute_engine

        provider = _TokenProvider(compute_engine.Credentials())
        try:
            provider()
            return {"credential_provider": provider}
        except RequestError:  # A machine may have a metadata server but no account, as in Colab.
            pass
    return {"skip_signature": True}


def _has_credentials_file() -> bool:
    """Without one, `google.auth.default` would wait for a metadata server on any machine."""
    folder = environ.get("CLOUDSDK_CONFIG") or os.path.expanduser("~/.config/gcloud")
    login = os.path.join(folder, "application_default_credentials.json")
    return has_variable("GOOGLE_APPLICATION_CREDENTIALS") or os.path.exists(login)


def _between(chunks: Iterable[bytes], begin: int, end: int) -> Iterator[bytes]:
    offset = 0
    for chunk in chunks:
        if offset + len(chunk) > begin:
            yield chunk[max(begin - offset, 0) : end - offset]
        if (offset := offset + len(chunk)) >= end:
            return


@functools.cache
def _warn_of_whole_replies(bucket: str) -> None:
    logger.warning(
        f"gs://{bucket} ignores ranges for objects with Content-Encoding: gzip, so each read "
        "fetches one from its start. Remove that metadata to read them faster."
    )
