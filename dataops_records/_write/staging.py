"""Keeps files in a temporary folder until they are complete."""

import errno
import itertools
import os
import shutil
import tempfile
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress

from dataops_records._base.errors import already_exists, logger
from dataops_records._storage.paths import as_text

_NO_RENAME = (errno.ENOSYS, errno.EOPNOTSUPP, errno.EPERM)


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


def _copy(temporary: bytes, final: bytes, mode: str) -> None:
    """Writes from start to end and then syncs, as a mounted bucket demands."""
    with open(temporary, "rb") as source:
        target = open(final, mode)  # noqa: SIM115  If this fails, `final` is not ours to remove.
        try:
            with target:
                shutil.copyfileobj(source, target, 2**20)
                target.flush()
                os.fsync(target.fileno())
        except BaseException:
            _take_back([final])
            raise
    with suppress(OSError):
        os.unlink(temporary)


def _take_back(paths: Iterable[bytes]) -> None:
    for path in paths:
        try:
            os.unlink(path)
        except FileNotFoundError:
            pass
        except OSError as error:
            message = "%s is left from a failed write, and cannot be deleted: %s"
            logger.warning(message, as_text(path), error.strerror)


def _hidden_folder_in(folder: bytes) -> bytes | None:
    """A new one, or None if nothing can be renamed there.

    mountpoint-s3 renames nothing, and by default deletes no file, so a file would be a poor test.
    An empty folder exists only in its memory, and can always be removed.
    """
    made = tempfile.mkdtemp(prefix=b".dataops-", dir=folder)
    try:
        os.rename(made, made + b".tmp")
    except OSError as error:
        if error.errno not in _NO_RENAME:
            return made
        with suppress(OSError):
            os.rmdir(made)
        return None
    return made + b".tmp"


class Staging:
    """A temporary folder for files that are meant for `folder`. It is removed on exit.

    It is a hidden one inside `folder`, so that a rename publishes a file. Where nothing can be
    renamed, it lies in the local folder for temporary files, and publishing is a copy.

    Attributes:
        location: The folder that it lies in.
    """

    def __init__(self, folder: bytes) -> None:
        self.folder = folder
        self._numbers = itertools.count()
        with errors_naming(folder):
            os.makedirs(folder, exist_ok=True)
            self._real_folder = os.path.realpath(folder)
            hidden = _hidden_folder_in(self._real_folder)
        self.can_rename = hidden is not None
        self.location = folder if hidden else tempfile.gettempdirb()
        with errors_naming(self.location):
            self._temporary = hidden or tempfile.mkdtemp(prefix=b".dataops-", dir=self.location)

    def __enter__(self) -> "Staging":
        return self

    def __exit__(self, _type: object, error: BaseException | None, _traceback: object) -> None:
        self.remove()
        # A failed write names no file.
        if isinstance(error, OSError) and error.strerror and error.filename is None:
            raise OSError(f"cannot write to {as_text(self.location)}: {error.strerror}") from None

    def remove(self) -> None:
        shutil.rmtree(self._temporary, ignore_errors=True)

    def new_path(self) -> bytes:
        return os.path.join(self._temporary, b"%d.tmp" % next(self._numbers))

    def publish(self, finals: Mapping[bytes, bytes]) -> None:
        """Gives closed files their final names, once all of them are safely on disk."""
        _sync(finals if self.can_rename else ())
        for temporary, final in finals.items():
            with errors_naming(final):
                os.makedirs(os.path.dirname(final), exist_ok=True)
                if self.can_rename:
                    os.replace(temporary, final)
                else:
                    _copy(temporary, final, "wb")

    def publish_new(self, names: Mapping[bytes, bytes]) -> list[bytes]:
        """The same for names in `folder` that must be free. It gives all of them or none.

        Returns:
            The absolute paths.
        """
        with errors_naming(self.folder):
            _sync(names if self.can_rename else ())
        published: list[bytes] = []
        try:
            for temporary, name in names.items():
                final = os.path.join(self._real_folder, name)
                with errors_naming(os.path.join(self.folder, name)):
                    if self.can_rename:
                        _rename_to_new(temporary, final)
                    else:
                        _copy(temporary, final, "xb")
                published.append(final)
        except BaseException:
            _take_back(published)
            raise
        with suppress(OSError):  # Some mounts cannot sync a folder.
            _sync([self._real_folder])
        return published
