"""Runs `dataops`, and makes its input with stock TensorFlow."""

import contextlib
import io
import json
from typing import NamedTuple

import records
import tensorflow as tf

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
    return records.start_python("-c", script, *arguments, **options)


def finish(process):
    out, err = process.communicate()
    return Result(process.returncode, out, err)


def numbered(count, first=0):
    """Payloads of 20 bytes, so that record n starts at byte 36 n."""
    return [b"record %13d" % number for number in range(first, first + count)]


def write(path, payloads, compression="none"):
    path.parent.mkdir(parents=True, exist_ok=True)
    records.write(path, payloads, COMPRESSIONS[compression])
    return path


def read(path, compression="none"):
    options = tf.io.TFRecordOptions(COMPRESSIONS[compression])
    return list(tf.compat.v1.io.tf_record_iterator(str(path), options))
