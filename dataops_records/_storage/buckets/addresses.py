"""Tells which paths are remote, and keeps the passwords and queries of web addresses secret."""

import hashlib
from urllib.parse import urlsplit

from dataops_records._base.http_headers import process_secrets

_WEB = (b"https://", b"http://")
_SCHEMES = (b"gs://", b"s3://", b"az://", *_WEB)


def is_remote(path: bytes) -> bool:
    return path.startswith(_SCHEMES)


def is_web(path: bytes) -> bool:
    return path.startswith(_WEB)


def without_secrets(path: bytes) -> bytes:
    """Replaces a web address's query and password by a tag, so that it can be stored and shown.

    `https://me:pw@host/a?sig=1` becomes `https://host/a#3fa2...`. Only this process and its
    `multiprocessing` children can turn the tag back.
    """
    if not is_web(path) or path in (whole_addresses := process_secrets("addresses")):
        return path
    parts = urlsplit(path.decode())
    login, _, host = parts.netloc.rpartition("@")
    tag = "#" + hashlib.sha256(path).hexdigest()[:16] if parts.query or login else ""
    public = f"{parts.scheme}://{host}{parts.path}{tag}".encode()
    if tag:
        whole_addresses[public] = path
    return public


def whole_address(path: bytes) -> str | None:
    """Undoes `without_secrets`. None if `path` has the tag of another process."""
    known = process_secrets("addresses").get(path, path)
    return None if known is path and b"#" in path else known.decode()
