"""Runs `dataops`, and makes its input with stock TensorFlow."""

import contextlib
import io
import json
import os
import subprocess
import sys
from pathlib import Path
from typing import NamedTuple

import tensorflow as tf

import dataops_records
from dataops_records.cli.app import run

COMPRESSIONS = {"none": "", "gzip": "GZIP", "zlib": "ZLIB"}


def strict_json(text):
    """Refuses NaN and lone surrogates, which Python's parser would let through."""
    value = json.loads(text)
    json.dumps(value, allow_nan=False, ensure_ascii=False).encode()
    return value


class Result(NamedTuple):
    code: int
    out: str
    err: str

    @property
    def json(self):
        return strict_json(self.out)

    @property
    def lines(self):
        return [strict_json(line) for line in self.out.splitlines()]


def dataops(*arguments):
    """Runs the command in this process."""
    out, err = io.StringIO(), io.StringIO()
    with contextlib.redirect_stdout(out), contextlib.redirect_stderr(err):
        code = run([str(argument) for argument in arguments])
    return Result(code, out.getvalue(), err.getvalue())


def start(*arguments, before="", **options):
    """Starts the command as a process, which first runs the Python in `before`."""
    script = f"{before}\nimport runpy\nrunpy.run_module('dataops_records', run_name='__main__')"
    root = str(Path(dataops_records.__file__).parents[1])
    path = os.pathsep.join(filter(None, [root, os.environ.get("PYTHONPATH")]))
    environment = {**os.environ, "PYTHONPATH": path, **options.pop("env", {})}
    options = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, **options}
    command = [sys.executable, "-c", script, *map(str, arguments)]
    return subprocess.Popen(command, env=environment, text=True, **options)


def finish(process):
    out, err = process.communicate()
    return Result(process.returncode, out, err)


def numbered(count, first=0):
    """Payloads of 20 bytes, so that record n starts at byte 36 n."""
    return [b"record %13d" % number for number in range(first, first + count)]


def write(path, payloads, compression="none"):
    path.parent.mkdir(parents=True, exist_ok=True)
    with tf.io.TFRecordWriter(str(path), COMPRESSIONS[compression]) as writer:
        for payload in payloads:
            writer.write(payload)
    return path


def read(path, compression="none"):
    options = tf.io.TFRecordOptions(COMPRESSIONS[compression])
    return list(tf.compat.v1.io.tf_record_iterator(str(path), options))


def flip(path, offset):
    data = bytearray(path.read_bytes())
    data[offset] ^= 1
    path.write_bytes(data)
    return path
