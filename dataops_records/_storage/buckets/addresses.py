"""Which paths are a bucket's, and how the secrets in web addresses are kept out of them."""

import hashlib
from urllib.parse import urlsplit

_WEB = (b"https://", b"http://")
_SCHEMES = (b"gs://", b"s3://", b"az://", *_WEB)
_whole_addresses: dict[bytes, bytes] = {}  # By the paths that stand for them.


def is_remote(path: bytes) -> bool:
    return path.startswith(_SCHEMES)


def is_web(path: bytes) -> bool:
    return path.startswith(_WEB)


def without_secrets(path: bytes) -> bytes:
    """A web address with a tag for its query and password. Only this process knows the tag."""
    if not is_web(path) or path in _whole_addresses:
        return path
    parts = urlsplit(path.decode())
    _, password, host = parts.netloc.rpartition("@")
    tag = "#" + hashlib.sha256(path).hexdigest()[:16] if parts.query or password else ""
    public = f"{parts.scheme}://{host}{parts.path}{tag}".encode()
    if tag:
        _whole_addresses[public] = path
    return public


def whole_address(path: bytes) -> str | None:
    """None if `path` has the tag of another process."""
    known = _whole_addresses.get(path, path)
    return None if known is path and b"#" in path else known.decode()
