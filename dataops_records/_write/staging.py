"""Keeps files in a temporary folder until they are complete."""

import itertools
import os
import shutil
import tempfile
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress

from dataops_records._base.errors import already_exists
from dataops_records._storage.paths import as_text


@contextmanager
def errors_naming(path: bytes) -> Iterator[None]:
    """Makes errors name `path`, since a temporary name would mean nothing to the user."""
    try:
        yield
    except OSError as error:
        raise OSError(error.errno, error.strerror, os.fsdecode(path)) from None


def _sync(paths: Iterable[bytes]) -> None:
    for path in paths:
        descriptor = os.open(path, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)


def _rename_to_new(temporary: bytes, final: bytes) -> None:
    try:
        os.link(temporary, final)  # Unlike a rename, this fails if the name is taken.
    except OSError:
        if os.path.lexists(final):
            raise already_exists(final) from None
        os.rename(temporary, final)  # Many mounts have no links.
    else:
        os.unlink(temporary)


class Staging:
    """A hidden folder inside `folder`, so on the same file system, that is removed on exit."""

    def __init__(self, folder: bytes) -> None:
        self.folder = folder
        self._numbers = itertools.count()
        with errors_naming(folder):
            os.makedirs(folder, exist_ok=True)
            self._temporary = os.path.realpath(tempfile.mkdtemp(prefix=b".dataops-", dir=folder))

    def __enter__(self) -> "Staging":
        return self

    def __exit__(self, _type: object, error: BaseException | None, _traceback: object) -> None:
        self.remove()
        # A failed write names no file.
        if isinstance(error, OSError) and error.strerror and error.filename is None:
            raise OSError(f"cannot write to {as_text(self.folder)}: {error.strerror}") from None

    def remove(self) -> None:
        shutil.rmtree(self._temporary, ignore_errors=True)

    def new_path(self) -> bytes:
        return os.path.join(self._temporary, b"%d.tmp" % next(self._numbers))

    def publish(self, finals: Mapping[bytes, bytes]) -> None:
        """Gives closed files their final names, once all of them are safely on disk."""
        _sync(finals)
        for temporary, final in finals.items():
            with errors_naming(final):
                os.makedirs(os.path.dirname(final), exist_ok=True)
                os.replace(temporary, final)

    def publish_new(self, names: Mapping[bytes, bytes]) -> list[bytes]:
        """The same for names in `folder` that must be free. It gives all of them or none.

        Returns:
            The absolute paths.
        """
        with errors_naming(self.folder):
            _sync(names)
        folder = os.path.dirname(self._temporary)
        published: list[bytes] = []
        try:
            for temporary, name in names.items():
                with errors_naming(os.path.join(self.folder, name)):
                    _rename_to_new(temporary, os.path.join(folder, name))
                published.append(os.path.join(folder, name))
        except BaseException:
            for path in published:
                with suppress(OSError):
                    os.unlink(path)
            raise
        with suppress(OSError):  # Some mounts cannot sync a folder.
            _sync([folder])
        return published
