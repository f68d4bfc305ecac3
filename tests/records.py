"""Makes TFRecord files with stock TensorFlow, damages them, and runs scripts on them."""

import contextlib
import gzip
import itertools
import os
import socket
import struct
import subprocess
import sys
import zlib
from pathlib import Path

import pytest
import tensorflow as tf

import tensorflow_dataops

COMPRESS = {"": bytes, "GZIP": gzip.compress, "ZLIB": zlib.compress}
every_compression = pytest.mark.parametrize("compression", COMPRESS, ids=["plain", "gzip", "zlib"])
every_shuffle = pytest.mark.parametrize("shuffle", [None, "global", "window", True])


def write(path, records, compression=""):
    with tf.io.TFRecordWriter(str(path), compression) as writer:
        for record in records:
            writer.write(record)
    return str(path)


def numbered(count, first=0, size=0):
    """Records that hold their number, padded to `size`."""
    return [(b"%d" % number).ljust(size) for number in range(first, first + count)]


def write_shards(folder, counts, compression="", size=0):
    """Files with `counts` records, numbered through. Returns the paths and all records."""
    paths, records = [], []
    for number, count in enumerate(counts):
        own = numbered(count, len(records), size)
        paths.append(write(Path(folder) / f"{number:04}.tfrecord", own, compression))
        records += own
    return paths, records


def offsets(records):
    """Where each record starts, and then where the last one ends."""
    starts = [0]
    for record in records:
        starts.append(starts[-1] + len(record) + 16)
    return starts


def crc32c(data):
    """Computed bit by bit."""
    crc = 0xFFFFFFFF
    for byte in data:
        crc ^= byte
        for _ in range(8):
            crc = crc >> 1 ^ 0x82F63B78 * (crc & 1)
    return crc ^ 0xFFFFFFFF


def header(length):
    """A record header with a valid checksum."""
    packed = struct.pack("<Q", length)
    crc = crc32c(packed)
    return packed + struct.pack("<I", ((crc >> 15 | crc << 17) + 0xA282EAD8) % 2**32)


def flip(path, offset):
    with open(path, "r+b") as file:
        file.seek(offset)
        byte = file.read(1)[0]
        file.seek(offset)
        file.write(bytes([byte ^ 1]))
    return path


def flat(batches):
    return [record for batch in batches for record in batch]


def start_python(*arguments, **options):
    """Starts Python where it imports the package under test."""
    root = str(Path(tensorflow_dataops.__file__).parents[1])
    site = str(Path(__file__).with_name("child_site"))
    path = os.pathsep.join(filter(None, [root, site, os.environ.get("PYTHONPATH")]))
    environment = {**os.environ, "PYTHONPATH": path, **options.pop("env", {})}
    options = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True, **options}
    return subprocess.Popen([sys.executable, *map(str, arguments)], env=environment, **options)


def output_of(process):
    try:
        out, err = process.communicate(timeout=240)
    finally:
        process.kill()
    assert process.returncode == 0, err
    return out


def outputs_of(processes):
    """For processes that wait for each other, so that none outlives another's failure."""
    try:
        return [output_of(process) for process in processes]
    finally:
        for process in processes:
            process.kill()


# Below the ports that the system hands out, and in a range of its own for each pytest worker, so
# that nothing takes a port before a child process has bound it.
_FIRST_PORT = 20_000 + 200 * int(os.environ.get("PYTEST_XDIST_WORKER", "gw0").removeprefix("gw"))
_ports = itertools.cycle(range(_FIRST_PORT, _FIRST_PORT + 200))


def free_addresses(count):
    addresses = []
    for port in itertools.islice(_ports, 200):
        with contextlib.suppress(OSError), socket.create_server(("127.0.0.1", port)):
            addresses.append(f"localhost:{port}")
        if len(addresses) == count:
            return addresses
    raise OSError("no free ports")


def run_python(*arguments, **options):
    return output_of(start_python(*arguments, **options))
