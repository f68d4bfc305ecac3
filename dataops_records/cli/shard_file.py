"""Writes one shard, compressing on all cores.

Blocks are deflated on their own and joined into a single stream, as pigz does. A stream for each
block would be simpler, but not every reader goes on after the first.
"""

import struct
import zlib
from collections import deque
from collections.abc import Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from enum import Enum

from dataops_records import _native
from dataops_records.cli.parallel import cores

_BLOCK_BYTES = 2**20
_GZIP_HEADER = b"\x1f\x8b\x08\0\0\0\0\0\0\xff"  # No name and no time: one input, one output.
_ZLIB_HEADER = b"\x78\x9c"
_LAST_DEFLATE_BLOCK = b"\x03\0"


class Compression(str, Enum):
    NONE = "none"
    GZIP = "gzip"
    ZLIB = "zlib"

    @property
    def suffix(self) -> bytes:
        return {"none": b"", "gzip": b".gz", "zlib": b".zlib"}[self.value]


def _blocks(pieces: Iterable[bytes]) -> Iterator[bytes]:
    """Cuts at fixed offsets, so that the output does not depend on how the input was read."""
    held = b""
    for piece in pieces:
        held += piece
        whole = len(held) - len(held) % _BLOCK_BYTES
        for begin in range(0, whole, _BLOCK_BYTES):
            yield held[begin : begin + _BLOCK_BYTES]
        held = held[whole:]
    if held:
        yield held


def _deflate(block: bytes) -> bytes:
    deflater = zlib.compressobj(wbits=-zlib.MAX_WBITS)
    return deflater.compress(block) + deflater.flush(zlib.Z_SYNC_FLUSH)


def _compress(pieces: Iterable[bytes], *, gzip: bool) -> Iterator[bytes]:
    yield _GZIP_HEADER if gzip else _ZLIB_HEADER
    update = zlib.crc32 if gzip else zlib.adler32
    checksum, size = update(b""), 0
    pending: deque[Future[bytes]] = deque()
    with ThreadPoolExecutor(cores()) as pool:
        for block in _blocks(pieces):
            pending.append(pool.submit(_deflate, block))
            checksum, size = update(block, checksum), size + len(block)
            if len(pending) > 2 * cores():
                yield pending.popleft().result()
        yield from (deflated.result() for deflated in pending)
    yield _LAST_DEFLATE_BLOCK
    yield struct.pack("<II", checksum, size % 2**32) if gzip else struct.pack(">I", checksum)


def write_shard(path: bytes, batches: Iterable[list[bytes]], compression: Compression) -> None:
    pieces: Iterable[bytes] = map(_native.frame, batches)
    if compression is not Compression.NONE:
        pieces = _compress(pieces, gzip=compression is Compression.GZIP)
    with open(path, "xb") as out:
        out.writelines(pieces)
