"""Keeps unfinished files out of sight."""

import itertools
import os
import shutil
import tempfile
from collections.abc import Mapping

from dataops_records.cli.output import as_text


class Staging:
    """A hidden folder inside `folder`, so on the same file system, that is removed on exit."""

    def __init__(self, folder: bytes) -> None:
        self._folder = folder
        self._numbers = itertools.count()

    def __enter__(self) -> "Staging":
        os.makedirs(self._folder, exist_ok=True)
        try:
            self._aside = tempfile.mkdtemp(prefix=b".dataops-", dir=self._folder)
        except OSError as error:
            raise OSError(error.errno, error.strerror, self._folder) from None
        return self

    def __exit__(self, _type: object, error: BaseException | None, _traceback: object) -> None:
        shutil.rmtree(self._aside, ignore_errors=True)
        # A failed write names no file.
        if isinstance(error, OSError) and error.strerror and error.filename is None:
            raise OSError(f"cannot write to {as_text(self._folder)}: {error.strerror}") from None

    def new_path(self) -> bytes:
        return os.path.join(self._aside, b"%d.tmp" % next(self._numbers))

    def publish(self, finals: Mapping[bytes, bytes]) -> None:
        """Gives closed files their final names, once all of them are safely on disk."""
        for aside in finals:
            with open(aside, "ab") as file:
                os.fsync(file.fileno())
        for aside, final in finals.items():
            try:
                os.makedirs(os.path.dirname(final), exist_ok=True)
                os.replace(aside, final)
            except OSError as error:
                raise OSError(error.errno, error.strerror, final) from None
