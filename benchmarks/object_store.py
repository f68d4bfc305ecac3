"""Serves a folder on loopback as a distant object store would. Each sub-folder is a bucket.

It speaks what we use of S3, Azure, and both of GCS's interfaces, and checks no credentials.
As a program it takes the folder and a share of requests that fail, and prints its address.
Further arguments, as PREFIX=FILE, are its `virtual` objects.
"""

import json
import os
import random
import re
import socket
import ssl
import sys
import threading
import time
import uuid
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from email.utils import formatdate
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from urllib.parse import parse_qsl, unquote, urlsplit
from xml.sax.saxutils import escape

_CHUNK_BYTES = 2**20


class ObjectStore(ThreadingHTTPServer):
    request_queue_size = 1024
    block_on_close = False

    def __init__(
        self,
        folder: Path,
        *,
        delay: float = 0.03,
        stream_rate: float = 100e6,
        tls: ssl.SSLContext | None = None,
    ) -> None:
        super().__init__(("127.0.0.1", 0), _Handler)
        self.folder, self.delay, self.stream_rate = folder.resolve(), delay, stream_rate
        self.tls = tls
        self.address = f"{'https' if tls else 'http'}://127.0.0.1:{self.server_port}"
        self.page = 1000  # Keys in one listing.
        self.markers: list[str] = []  # Keys that are only listed, such as "a/" and "a//b".
        # Every path such as "bucket/key" that begins so is that file, and is not listed.
        self.virtual: dict[str, Path] = {}
        self.failing = 0.0  # The share of requests that get a 503 or break off.
        self.fault: Callable[[_Handler], bool] = lambda _: False  # Says whether it has replied.
        self.log: list[tuple[str, str, dict[str, str]]] = []  # Method, target and headers.
        self.sent: list[int] = []  # Bytes of objects.
        self.uploads: dict[str, dict[str, bytes]] = {}  # The parts of those that are unfinished.

    def get_request(self) -> tuple[socket.socket, object]:
        connection, address = super().get_request()
        if self.tls:  # The handshake is left to the connection's own thread.
            connection = self.tls.wrap_socket(connection, True, do_handshake_on_connect=False)
        return connection, address

    def handle_error(self, *_: object) -> None:
        if not isinstance(sys.exc_info()[1], ConnectionError | ssl.SSLError):
            raise

    @contextmanager
    def running(self) -> Iterator["ObjectStore"]:
        threading.Thread(target=self.serve_forever, args=[0.01], daemon=True).start()
        with self:
            try:
                yield self
            finally:
                self.shutdown()


def settings_for(address: str) -> dict[str, str]:
    """The environment that sends every cloud's client to `address`, and nowhere else."""
    return {
        "AWS_ENDPOINT_URL": address,
        "AWS_ACCESS_KEY_ID": "dummy-key",
        "AWS_SECRET_ACCESS_KEY": "dummy-secret",
        "AWS_REGION": "us-east-1",
        "AWS_EC2_METADATA_DISABLED": "true",
        "GOOGLE_BASE_URL": address,
        "GOOGLE_BEARER_TOKEN": "dummy-secret",
        "AZURE_STORAGE_ENDPOINT": address,
        "AZURE_STORAGE_ACCOUNT_NAME": "dummy",
        "AZURE_STORAGE_ACCOUNT_KEY": "ZHVtbXk=",
        "SLOW_STORE": address,  # For stock_client.cc.
    }


def etag(stat: os.stat_result) -> str:
    return f"{stat.st_size:x}-{stat.st_mtime_ns:x}"


def _iso(stat: os.stat_result) -> str:
    return time.strftime("%Y-%m-%dT%H:%M:%S.000Z", time.gmtime(stat.st_mtime))


def _tag(name: str, *inside: object) -> str:
    return f"<{name}>{''.join(map(str, inside))}</{name}>"


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True
    server: ObjectStore
    breaks_off = False  # Sends half of the object and closes the connection.
    fails_afterwards = False  # Does what is asked, but answers 503.

    def log_message(self, *_: object) -> None:
        pass

    def reply(self, code: int, body: str | bytes = "", **headers: str) -> bool:
        if self.fails_afterwards:
            code, body, headers = 503, _tag("Error", _tag("Code", "SlowDown")), {}
        data = body.encode() if isinstance(body, str) else body
        if "Transfer_Encoding" in headers:
            data = b"%x\r\n%s\r\n0\r\n\r\n" % (len(data), data)
        else:
            headers.setdefault("Content_Length", str(len(data)))
        self.send_response(code)
        for name, value in headers.items():
            self.send_header(name.replace("_", "-"), value)
        self.end_headers()
        if self.command != "HEAD":
            self.wfile.write(data)
        return True

    def refuse(self, code: int, name: str) -> bool:
        return self.reply(code, _tag("Error", _tag("Code", name)))

    def _serve(self) -> None:
        store = self.server
        upload = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        if self.path in ("/-/sent", "/-/requests"):
            self.reply(200, str(sum(store.sent) if self.path == "/-/sent" else len(store.log)))
            return
        store.log.append((self.command, self.path, dict(self.headers)))
        time.sleep(store.delay)
        self.fails_afterwards = False
        self.breaks_off = random.random() < store.failing / 2
        if store.fault(self):
            return
        address = urlsplit(self.path)
        is_json = address.path.startswith("/storage/v1/b/")
        bucket, _, key = address.path.removeprefix("/storage/v1/b")[1:].partition("/")
        root = store.folder / unquote(bucket)
        key = unquote(key[2:] if is_json else key)
        file = (root / key).resolve()
        for prefix, real in store.virtual.items():
            if self.command in ("GET", "HEAD") and f"{bucket}/{key}".startswith(prefix):
                file = real.resolve()
        if random.random() < store.failing / 2:
            self.refuse(503, "SlowDown")
        elif not file.is_relative_to(store.folder) or not root.is_dir():
            self.refuse(404, "NoSuchBucket")
        elif self._upload_in_parts(file, dict(parse_qsl(address.query, True)), upload):
            pass
        elif self.command == "PUT":
            self._put(file, upload)
        elif self.command == "POST":
            self._delete_in_a_batch(root, upload.decode())
        elif file == root:
            self._list(root, dict(parse_qsl(address.query)), is_json)
        elif not file.is_file():
            self.refuse(404, "NoSuchKey")
        elif self.command == "DELETE":
            file.unlink()
            self.reply(204)
        elif is_json:
            stat = file.stat()
            about = {"size": str(stat.st_size), "generation": str(stat.st_mtime_ns)}
            self.reply(200, json.dumps({**about, "updated": _iso(stat)}))
        else:
            self._send(file)

    do_GET = do_HEAD = do_PUT = do_POST = do_DELETE = _serve

    def _delete_in_a_batch(self, root: Path, body: str) -> None:
        """Azure's client deletes even one object in this way."""
        (root / unquote(re.findall(r"DELETE /[^/]*/(\S+)", body)[0])).unlink(missing_ok=True)
        part = "--part\r\nContent-ID: 0\r\n\r\nHTTP/1.1 202 Accepted\r\n\r\n\r\n--part--\r\n"
        self.reply(202, part, Content_Type="multipart/mixed; boundary=part")

    def _upload_in_parts(self, file: Path, query: dict[str, str], body: bytes) -> bool:
        """Returns whether the request was a step of one."""
        uploads, upload = self.server.uploads, query.get("uploadId", str(file))
        if "uploads" in query:
            uploads[upload := uuid.uuid4().hex] = {}
            return self.reply(200, _tag("InitiateMultipartUploadResult", _tag("UploadId", upload)))
        if part := query.get("partNumber") or query.get("blockid"):
            uploads.setdefault(upload, {})[part] = body
            return self.reply(200, ETag=f'"{part}"')
        if "uploadId" not in query and query.get("comp") != "blocklist":
            return False
        parts = uploads.pop(upload, {})
        if self.command == "DELETE":
            return self.reply(204)
        if not parts:
            return self.refuse(404, "NoSuchUpload")
        order = re.findall(r"<(?:PartNumber|Uncommitted)>(.*?)<", body.decode())
        self._put(file, b"".join(parts[name] for name in order))
        return True

    def _put(self, file: Path, data: bytes) -> None:
        file.parent.mkdir(parents=True, exist_ok=True)
        temporary = self.server.folder / f"upload-{threading.get_ident()}"
        temporary.write_bytes(data)
        is_new = self.headers.get("If-None-Match") or self.headers.get("x-goog-if-generation-match")
        try:
            (os.link if is_new else os.replace)(temporary, file)
            tag = f'"{etag(temporary.stat() if is_new else file.stat())}"'
            result = _tag("CompleteMultipartUploadResult", _tag("ETag", tag))
            self.reply(200, result if self.command == "POST" else "", ETag=tag)
        except FileExistsError:
            self.refuse(412, "PreconditionFailed")
        finally:
            temporary.unlink(missing_ok=True)

    def _list(self, root: Path, query: dict[str, str], is_json: bool) -> None:
        prefix, delimiter = query.get("prefix", ""), query.get("delimiter")
        tokens = ("continuation-token", "marker", "pageToken", "start-after")
        after = next((query[name] for name in tokens if name in query), "")
        keys = [str(path.relative_to(root)) for path in root.rglob("*") if path.is_file()]
        is_object = {}
        for key in keys + self.server.markers:
            if key.startswith(prefix):
                end = key.find(delimiter, len(prefix)) if delimiter else -1
                is_object[key if end < 0 else key[: end + 1]] = end < 0
        rest = sorted(name for name in is_object if name > after)
        page, size = rest[: self.server.page], self.server.page
        more = page[-1] if rest[size:] else ""
        objects = {key: (root / key).stat() for key in page if is_object[key]}
        folders = [name for name in page if not is_object[name]]
        if is_json:
            found = {"items": [{"name": key} for key in objects], "prefixes": folders}
            self.reply(200, json.dumps(found | {"nextPageToken": more} if more else found))
        else:
            self.reply(200, (_azure_page if "comp" in query else _s3_page)(objects, folders, more))

    def _send(self, file: Path) -> None:
        stat = file.stat()
        tag = f'"{etag(stat)}"'
        headers = {"ETag": tag, "Last_Modified": formatdate(stat.st_mtime, usegmt=True)}
        begin, end = 0, stat.st_size
        if asked := self.headers.get("Range"):
            first, last = asked.removeprefix("bytes=").split("-")
            begin, end = int(first), min(end, int(last or end) + 1)
            headers["Content_Range"] = f"bytes {begin}-{end - 1}/{stat.st_size}"
        if self.headers.get("If-Match", tag) != tag or (asked and begin >= end):
            self.reply(416 if begin >= end else 412)
            return
        self.reply(206 if asked else 200, Content_Length=str(end - begin), **headers)
        if self.command == "HEAD":
            return
        if self.breaks_off:
            end, self.close_connection = (begin + end) // 2, True
        started = time.monotonic()
        with file.open("rb") as source:
            for offset in range(begin, end, _CHUNK_BYTES):
                size = min(_CHUNK_BYTES, end - offset)
                due = started + (offset + size - begin) / self.server.stream_rate
                time.sleep(max(0, due - time.monotonic()))
                self.server.sent.append(size)
                self.connection.sendfile(source, offset, size)


def _size(key: str, stat: os.stat_result) -> int:
    return 0 if key.endswith("/") else stat.st_size


def _s3_page(objects: dict[str, os.stat_result], folders: list[str], more: str) -> str:
    return _tag(
        "ListBucketResult",
        _tag("IsTruncated", "true" if more else "false"),
        _tag("NextContinuationToken", escape(more)) if more else "",
        *(
            _tag(
                "Contents",
                _tag("Key", escape(key)),
                _tag("Size", _size(key, stat)),
                _tag("LastModified", _iso(stat)),
                _tag("ETag", f'"{etag(stat)}"'),
            )
            for key, stat in objects.items()
        ),
        *(_tag("CommonPrefixes", _tag("Prefix", escape(name))) for name in folders),
    )


def _azure_page(objects: dict[str, os.stat_result], folders: list[str], more: str) -> str:
    def properties(key: str, stat: os.stat_result) -> str:
        return _tag(
            "Properties",
            _tag("Last-Modified", formatdate(stat.st_mtime, usegmt=True)),
            _tag("Etag", etag(stat)),
            _tag("Content-Length", _size(key, stat)),
            _tag("Content-Type", "application/octet-stream"),
        )

    blobs = [
        _tag("Blob", _tag("Name", escape(key)), properties(key, objects[key])) for key in objects
    ]
    blobs += [_tag("BlobPrefix", _tag("Name", escape(name))) for name in folders]
    marker = _tag("NextMarker", escape(more)) if more else ""
    return _tag("EnumerationResults", _tag("Blobs", *blobs), marker)


if __name__ == "__main__":
    with ObjectStore(Path(sys.argv[1])) as served:
        served.failing = float(sys.argv[2])
        served.virtual = {a: Path(b) for a, b in (each.split("=", 1) for each in sys.argv[3:])}
        print(served.address, flush=True)
        served.serve_forever()
