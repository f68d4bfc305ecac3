"""The limits and counters that all readers of the process share."""

import operator
import os

from dataops_records import _native
from dataops_records._base.host import follow_host
from dataops_records._base.http_headers import HttpHeaders, checked_headers, set_headers

# The lowest and the highest value of each limit.
_RANGES = {"threads": (1, 4096), "memory_bytes": (2**20, 2**50), "open_files": (1, 2**30)}


def configure(
    *,
    threads: int | None = None,
    memory_bytes: int | None = None,
    open_files: int | None = None,
    http_headers: HttpHeaders | None = None,
) -> dict[str, int]:
    """Sets limits for all readers of this process, and returns those now in force.

    None leaves a limit as it is. DATAOPS_THREADS, DATAOPS_MEMORY_BYTES and DATAOPS_OPEN_FILES set
    them at import.

    Args:
        threads: How many threads check, decompress and parse, the caller's included.
        memory_bytes: For reading ahead, indexes and buffers.
        open_files: How many data files are kept open.
        http_headers: Headers for web servers, by host, such as
            `{"example.com": {"Authorization": "Bearer ..."}}`. They replace all earlier ones, reach
            `multiprocessing` children that start later, and are not returned.
    """
    headers = None if http_headers is None else checked_headers(http_headers)
    given = zip(_RANGES, (threads, memory_bytes, open_files), strict=True)
    follow_host()
    _native.set_limits(
        *(0 if value is None else _checked(name, name, value) for name, value in given)
    )
    if headers is not None:
        set_headers(headers)
    return dict(zip(_RANGES, _native.limits(), strict=True))


def stats() -> dict[str, float]:
    """What all readers of this process have done since it started.

    The counts are "records", "bytes_read", "requests", "damaged_ranges" and "mismatched_records".
    "waiting_seconds", "reading_seconds", "inflating_seconds" and "parsing_seconds" are summed over
    threads.
    """
    return _native.stats()


def _checked(limit: str, label: str, value: int) -> int:
    lowest, highest = _RANGES[limit]
    try:
        number = operator.index(value)
    except TypeError:
        raise TypeError(f"{label} must be an integer, got {value!r}") from None
    if not lowest <= number <= highest:
        raise ValueError(f"{label} must be from {lowest} to {highest}, got {number}")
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
)
