"""Makes files in every codec with other people's encoders, and measures what reading them costs."""

import random
import struct
from contextlib import contextmanager
from pathlib import Path
from types import SimpleNamespace

import tensorflow as tf
import zstandard
from records import write

import dataops_records


def noisy(count, size=2000):
    """Numbered records that deflate about halves."""
    rng = random.Random(count)
    return [b"%08d" % n + rng.randbytes(rng.randrange(size)).hex().encode() for n in range(count)]


def stock_snappy(path, records):
    variant = tf.data.experimental.to_variant(tf.data.Dataset.from_tensor_slices(records))
    tf.raw_ops.DatasetToTFRecord(input_dataset=variant, filename=path, compression_type="SNAPPY")
    return Path(path).read_bytes()


def snappy_blocks(data):
    """Each block of TensorFlow's framing, with its size in front, and its unpacked size."""
    place = 0
    while place < len(data):
        end = place + 4 + struct.unpack_from(">I", data, place)[0]
        unpacked = 0
        for shift, byte in enumerate(data[place + 4 : place + 9]):
            unpacked |= (byte & 127) << 7 * shift
            if byte < 128:
                break
        yield data[place:end], unpacked
        place = end


def zstd_frames(data, size):
    packer = zstandard.ZstdCompressor(write_checksum=True)
    return [packer.compress(data[at : at + size]) for at in range(0, len(data), size)]


def skippable_frame(content):
    return struct.pack("<II", 0x184D2A5B, len(content)) + content


def write_as(path, records, codec):
    path = str(path)
    if codec in ("GZIP", "ZLIB"):
        return write(path, records, tf.io.TFRecordOptions(codec, compression_level=1))
    if codec == "SNAPPY":
        data = stock_snappy(path, records)
    elif codec == "Hadoop":
        blocks = snappy_blocks(stock_snappy(path, records))
        data = b"".join(struct.pack(">I", size) + block for block, size in blocks) + bytes(4)
    else:
        plain = Path(write(path, records)).read_bytes()
        frames = zstd_frames(plain, len(plain) if codec == "one frame" else 700_001)
        data = b"".join(skippable_frame(b"note") + frame for frame in frames) + skippable_frame(b"")
    Path(path).write_bytes(data)
    return path


@contextmanager
def share_read(path):
    """Afterwards, `.share` is the bytes that were read, over the size of the file."""
    result, before = SimpleNamespace(), dataops_records.stats()["bytes_read"]
    yield result
    result.share = (dataops_records.stats()["bytes_read"] - before) / Path(path).stat().st_size
