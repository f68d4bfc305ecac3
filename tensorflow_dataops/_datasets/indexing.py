"""Resolves and indexes files as `dataops_records` does, with TensorFlow's paths and errors."""

import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import TypeVar

import tensorflow as tf

import dataops_records
from dataops_records import _internal
from dataops_records._internal import Files, Manifest, PathLike, Records, serve, trees
from tensorflow_dataops._runtime import tf_private

Argument = TypeVar("Argument")


class _GFileTree:
    """The folders of whatever TensorFlow can open."""

    def is_folder(self, path: bytes) -> bool | None:
        if tf.io.gfile.isdir(path):
            return True
        return False if tf.io.gfile.exists(path) else None

    def entries(self, folder: bytes, prefix: bytes = b"") -> Mapping[bytes, bool]:
        try:
            names = [os.fsencode(name) for name in tf.io.gfile.listdir(folder)]
        except tf.errors.NotFoundError:
            return {}
        # Google's client marks folders, and each question to it would be a request.
        marked = folder.partition(b":")[0].endswith(b"gs") or any(
            name.endswith(b"/") for name in names
        )
        return {
            name.rstrip(b"/"): name.endswith(b"/")
            if marked
            else tf.io.gfile.isdir(os.path.join(folder, name))
            for name in names
            if name.startswith(prefix) and name.strip(b"/")
        }

    def identity(self, folder: bytes) -> bytes:
        return folder.rstrip(b"/")

    def read(self, path: bytes) -> bytes:
        with tf.io.gfile.GFile(path, "rb") as file:
            return file.read()


trees.host_tree = _GFileTree
serve()  # A saved graph may name a bucket, and no Python of ours runs before it is read.

# For the errors that Python itself raised. The core's carry their own number.
_CODES: dict[type, int] = {
    FileNotFoundError: tf.errors.NOT_FOUND,
    PermissionError: tf.errors.PERMISSION_DENIED,
}


@contextmanager
def tensorflow_errors() -> Iterator[None]:
    """Raises trouble with files as TensorFlow's ops do."""
    try:
        yield
    except (OSError, ValueError) as error:
        usual = _CODES.get(type(error), tf.errors.UNKNOWN) if isinstance(error, OSError) else None
        if (code := getattr(error, "status_code", usual)) is None:
            raise
        raise tf_private.op_error(code, str(error)) from None


def refuse_tensors(files: Argument) -> Argument:
    if tf.is_tensor(files) or isinstance(files, tf.data.Dataset):
        raise TypeError("`files` must be a path or glob, or a list of them, not a tensor")
    return files


def expand(files: Files) -> list[bytes]:
    """The paths that a `files` argument names."""
    with tensorflow_errors():
        return _internal.expand(refuse_tensors(files))


def manifest_input(manifest: Manifest) -> tf.Tensor:
    """The `manifest` input of the readers."""
    return tf.constant([number for summary in manifest.summaries for number in summary], tf.int64)


def count(
    files: Records, *, index_dir: PathLike | None = None, on_corruption: str = "raise"
) -> int:
    """Returns the number of records. A file with no index is scanned, and gets one.

    Args:
        files: A path, glob or folder, a list of them, or what `select`, `split` or `mix` gives.
        index_dir: Where indexes are kept. The default is the user's cache folder.
        on_corruption: "raise", or "skip" to count the intact records of damaged files.

    Raises:
        tf.errors.DataLossError: If a file is damaged and `on_corruption` is "raise".
    """
    with tensorflow_errors():
        return dataops_records.count(
            refuse_tensors(files), index_dir=index_dir, on_corruption=on_corruption
        )


def build_index(
    files: Records, *, index_dir: PathLike | None = None, on_corruption: str = "raise"
) -> int:
    """Like `count`, but also reads existing indexes in full and rebuilds any that is corrupt."""
    with tensorflow_errors():
        return dataops_records.build_index(
            refuse_tensors(files), index_dir=index_dir, on_corruption=on_corruption
        )
