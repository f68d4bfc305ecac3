"""Where the disk cache is and how large, as `configure` and the environment say."""

import os
from dataclasses import dataclass

from dataops_records import _native

PathLike = str | bytes | os.PathLike[str] | os.PathLike[bytes]


@dataclass
class _Settings:
    size: int = 0
    folder: str | None = None  # None is the default.


_settings = _Settings()


def checked_folder(label: str, folder: PathLike) -> str:
    """An absolute path, which stays right when the process changes its working folder."""
    try:
        text = os.fsdecode(folder)
    except TypeError:
        raise TypeError(f"{label} must be a path, got {folder!r}") from None
    if not text or "://" in text or "\0" in text:
        raise ValueError(f"{label} must be a folder on a local disk, got {text!r}")
    return os.path.abspath(os.path.expanduser(text))


def cache_size() -> int:
    return _settings.size


def cache_settings() -> tuple[int, str]:
    """The size and the folder, which by default is that of indexes."""
    base = os.environ.get("XDG_CACHE_HOME", "")
    base = base if os.path.isabs(base) else os.path.expanduser("~/.cache")
    return _settings.size, _settings.folder or os.path.join(base, "tensorflow_dataops")


def set_cache(size: int | None, folder: str | None) -> None:
    """Sets the variables too, so that a DataLoader's spawned workers share the cache."""
    old_size, old_folder = cache_settings()
    if size is not None and size != old_size:
        _settings.size = size
        os.environ["DATAOPS_CACHE_BYTES"] = str(size)
    if folder is not None and folder != old_folder:
        _settings.folder = os.environ["DATAOPS_CACHE_DIR"] = folder
    size, folder = cache_settings()
    _native.configure_cache(os.fsencode(folder), size)
