"""The bytes of a `.dataops` file, which docs/index-format.md describes.

This module knows the list of files. `_select/manifests.py` knows the source that is made of them.
"""

import json
import os
import posixpath
import struct
import zlib
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any, NamedTuple, TypeVar
from urllib.parse import quote

from dataops_records._base.errors import DataLossError
from dataops_records._storage.buckets.addresses import is_web
from dataops_records._storage.file_times import witness
from dataops_records._storage.trees import root_of

SUFFIX = b".dataops"
MAX_BODY_BYTES = 2**31
_HEADER = struct.Struct("<8sQQ")  # The magic, the version, and the size of the inflated body.
_MAGIC, _VERSION = b"DATAOPSM", 1
_DATA_LOSS = 15  # TensorFlow's code.
_GZIP = 16 + zlib.MAX_WBITS

Value = TypeVar("Value")


class ListedPath(bytes):
    """The absolute path of a data file, with what a manifest says about that file.

    It goes wherever paths do, through `select` and `mix` too, and spares the Indexer its look-up.

    Attributes:
        summary: The fields of the Indexer's Summary.
        index_dir: Where its index lies.
        version: What its bucket called this version of it, what file_times.py says, or nothing.
    """

    summary: tuple[int, ...]
    index_dir: bytes
    version: bytes

    @classmethod
    def of(
        cls, path: bytes, summary: Sequence[int], index_dir: bytes, version: bytes
    ) -> "ListedPath":
        listed = cls(path)
        listed.summary, listed.index_dir, listed.version = tuple(summary), index_dir, version
        return listed


class Contents(NamedTuple):
    path: bytes  # Absolute.
    files: list[ListedPath]
    source: Any  # JSON, or None for all records of the files.


def is_manifest(path: bytes) -> bool:
    return (path.partition(b"#")[0] if is_web(path) else path).endswith(SUFFIX)


def checked(value: Any, kind: type[Value]) -> Value:
    """For a value of the JSON. A bool is no int here."""
    if type(value) is not kind:
        raise ValueError(f"found {type(value).__name__} in place of {kind.__name__}")
    return value


@contextmanager
def refusing_damage(path: bytes) -> Iterator[None]:
    """Turns whatever a malformed manifest causes into one error, which names it."""
    try:
        yield
    except (
        ArithmeticError,
        LookupError,
        RecursionError,
        TypeError,
        ValueError,
        struct.error,
        zlib.error,
    ) as cause:
        name = path.decode("utf-8", "backslashreplace")
        error = DataLossError(f"{name}: cannot read this manifest: {str(cause)[:200]}")
        error.status_code = _DATA_LOSS  # type: ignore[attr-defined]
        raise error from None


def encode(contents: Contents, origin: Sequence[int] = ()) -> bytes:
    """`origin` is the inode number of its folder and its own time, if it holds times of files."""
    folder = posixpath.dirname(contents.path)
    index_dirs = dict.fromkeys(file.index_dir for file in contents.files)
    numbers = {each: number for number, each in enumerate(index_dirs)}
    body = {
        "home": _text(folder) if root_of(folder) else "",
        **({"origin": list(origin)} if origin else {}),
        "index_dirs": [_stored_index_dir(each, folder) for each in index_dirs],
        "files": [
            [
                _text(_relative(file, folder)),
                numbers[file.index_dir],
                _text(file.version),
                *file.summary,
            ]
            for file in contents.files
        ],
        "source": contents.source,
    }
    return pack_body(json.dumps(body, separators=(",", ":"), allow_nan=False).encode())


def pack_body(body: bytes) -> bytes:
    if len(body) > MAX_BODY_BYTES:
        raise ValueError(f"a manifest holds at most {MAX_BODY_BYTES} bytes, not {len(body)}")
    deflater = zlib.compressobj(wbits=_GZIP)
    return _HEADER.pack(_MAGIC, _VERSION, len(body)) + deflater.compress(body) + deflater.flush()


def unpack_body(data: bytes) -> bytes:
    if len(data) < _HEADER.size or not data.startswith(_MAGIC):
        raise ValueError("save_manifest did not write it")
    _, version, size = _HEADER.unpack_from(data)
    if version != _VERSION:
        raise ValueError(f"it has version {version}, and this release reads version {_VERSION}")
    if size > MAX_BODY_BYTES:
        raise ValueError(f"it claims {size} bytes, and the most is {MAX_BODY_BYTES}")
    inflater = zlib.decompressobj(_GZIP)
    body = inflater.decompress(data[_HEADER.size :], size + 1)
    if len(body) != size or not inflater.eof or inflater.unused_data:
        raise ValueError("it is truncated or corrupt")
    return body


def decode(data: bytes, path: bytes) -> Contents:
    """For a manifest at the absolute `path`. Raises DataLossError unless `encode` made it."""
    folder = posixpath.dirname(path)
    with refusing_damage(path):
        body = checked(json.loads(unpack_body(data)), dict)
        # A copy of an object has another version.
        has_moved = checked(body["home"], str) != _text(folder)
        real = folder if root_of(folder) else os.path.realpath(folder)
        index_dirs = [_index_dir(each, folder, real) for each in checked(body["index_dirs"], list)]
        origin = [checked(each, int) for each in checked(body.get("origin", []), list)]
        after_time = witness(path, *origin) if origin and not root_of(folder) else b""
        files: list[ListedPath] = []
        for entry in checked(body["files"], list):
            name, index_dir, version, *summary = checked(entry, list)
            name, version = _name(name), checked(version, str).encode()
            if not 0 <= checked(index_dir, int) < len(index_dirs) or not _is_summary(summary):
                raise ValueError(f"the entry of file {len(files)} is impossible")
            file = _resolve(name, folder, real)
            if not root_of(file):
                version = b"%d%s" % (int(version), after_time) if version and after_time else b""
            elif has_moved and file != name:
                version = b""
            files.append(ListedPath.of(file, summary, index_dirs[index_dir], version))
        return Contents(path, files, body["source"])


def _is_summary(numbers: list[Any]) -> bool:
    size, hashed, compression, slots, damaged, stream_bytes = (checked(n, int) for n in numbers)
    counts = (size, compression, slots, stream_bytes)
    return (
        -(2**63) <= hashed < 2**63 and 0 <= damaged <= slots and all(0 <= n < 2**56 for n in counts)
    )


def _text(path: bytes) -> str:
    return path.decode("utf-8", "surrogateescape")


def _name(stored: Any) -> bytes:
    name = checked(stored, str).encode("utf-8", "surrogateescape")
    if not name or b"\0" in name:
        raise ValueError(f"{stored!r} is not a path")
    return name


def _relative(path: bytes, folder: bytes) -> bytes:
    """`path` as it is, if no relative path leads to it."""
    if path.startswith(prefix := posixpath.join(folder, b"")):
        name = path[len(prefix) :] or b"."
    elif not root_of(path) and not root_of(folder):  # `..` leaves the target of a link.
        parent, last = posixpath.split(path)
        return os.path.relpath(
            posixpath.join(os.path.realpath(parent), last), os.path.realpath(folder)
        )
    elif (root := root_of(prefix)) == root_of(path):
        name = posixpath.relpath(b"/" + path[len(root) :], b"/" + prefix[len(root) :])
    else:
        return path
    # A key may hold `//` or `..`, which mean nothing in a bucket.
    return name if _resolve(name, folder, folder) == path else path


def _stored_index_dir(path: bytes, folder: bytes) -> list[str]:
    """A local folder outside the manifest's own may move with it or stay, so it has two names."""
    name = _relative(path, folder)
    return [_text(name), *([_text(path)] if name.startswith(b"..") and not root_of(path) else [])]


def _index_dir(stored: Any, folder: bytes, real_folder: bytes) -> bytes:
    paths = [_resolve(_name(each), folder, real_folder) for each in checked(stored, list)]
    return next((path for path in paths if root_of(path) or os.path.isdir(path)), paths[0])


def _resolve(name: bytes, folder: bytes, real_folder: bytes) -> bytes:
    if name.startswith(b"/") or root_of(name):
        return name
    if is_web(folder):
        name = quote(name).encode()
    if not name.startswith(b".."):
        return posixpath.join(folder, name)
    if root := root_of(posixpath.join(folder, b"")):
        return root + posixpath.normpath(posixpath.join(b"/", folder[len(root) :], name))[1:]
    return posixpath.normpath(posixpath.join(real_folder, name))
