"""The limits and counters that all readers of the process share."""

import operator
import os
from typing import Any

from dataops_records import _native
from dataops_records._base.cache_settings import PathLike, cache_settings, checked_folder, set_cache
from dataops_records._base.host import follow_host
from dataops_records._base.http_headers import HttpHeaders, checked_headers, set_headers

# The lowest and the highest value of each limit.
_RANGES = {"threads": (1, 4096), "memory_bytes": (2**20, 2**50), "open_files": (1, 2**30)}
_CACHE_RANGE = (2**20, 2**50)  # Or else 0.


def configure(
    *,
    threads: int | None = None,
    memory_bytes: int | None = None,
    open_files: int | None = None,
    cache_bytes: int | None = None,
    cache_dir: PathLike | None = None,
    http_headers: HttpHeaders | None = None,
) -> dict[str, Any]:
    """Sets limits for all readers of this process, and returns those now in force.

    None leaves a limit as it is. DATAOPS_THREADS, DATAOPS_MEMORY_BYTES, DATAOPS_OPEN_FILES,
    DATAOPS_CACHE_BYTES and DATAOPS_CACHE_DIR set them at import.

    Args:
        threads: How many threads check, decompress and parse, the caller's included.
        memory_bytes: For reading ahead, indexes and buffers.
        open_files: How many data files are kept open.
        cache_bytes: How much of what is fetched from buckets is kept on a local disk, for all
            processes of this user. 0, the default, is off.
        cache_dir: Where it is kept. Both reach processes that this one starts later.
        http_headers: Headers for web servers, by host, such as
            `{"example.com": {"Authorization": "Bearer ..."}}`. They replace all earlier ones, reach
            `multiprocessing` children that start later, and are not returned.
    """
    headers = None if http_headers is None else checked_headers(http_headers)
    size = None if cache_bytes is None else _checked("cache_bytes", "cache_bytes", cache_bytes)
    folder = None if cache_dir is None else checked_folder("cache_dir", cache_dir)
    given = zip(_RANGES, (threads, memory_bytes, open_files), strict=True)
    follow_host()
    _native.set_limits(
        *(0 if value is None else _checked(name, name, value) for name, value in given)
    )
    if headers is not None:
        set_headers(headers)
    set_cache(size, folder)
    names = (*_RANGES, "cache_bytes", "cache_dir")
    return dict(zip(names, (*_native.limits(), *cache_settings()), strict=True))


def stats() -> dict[str, float]:
    """What all readers of this process have done since it started.

    The counts are "records", "bytes_read", "requests", "damaged_ranges", "mismatched_records",
    "cache_hit_bytes" and "cache_miss_bytes". "waiting_seconds", "reading_seconds",
    "inflating_seconds" and "parsing_seconds" are summed over threads.
    """
    return _native.stats()


def _checked(limit: str, label: str, value: int) -> int:
    may_be_off = limit == "cache_bytes"
    lowest, highest = _CACHE_RANGE if may_be_off else _RANGES[limit]
    try:
        number = operator.index(value)
    except TypeError:
        raise TypeError(f"{label} must be an integer, got {value!r}") from None
    if not (lowest <= number <= highest or (may_be_off and number == 0)):
        off = "0 or " if may_be_off else ""
        raise ValueError(f"{label} must be {off}from {lowest} to {highest}, got {number}")
    return number


def _from_environment(limit: str) -> int | None:
    variable = f"DATAOPS_{limit.upper()}"
    if not (text := os.environ.get(variable, "").strip()):
        return None
    if not text.isdecimal():
        raise ValueError(f"{variable} must be a whole number, got {text!r}")
    return _checked(limit, variable, int(text))


configure(
    threads=_from_environment("threads"),
    memory_bytes=_from_environment("memory_bytes"),
    open_files=_from_environment("open_files"),
    cache_bytes=_from_environment("cache_bytes"),
    cache_dir=os.environ.get("DATAOPS_CACHE_DIR") or None,
)
