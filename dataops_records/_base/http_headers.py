"""Holds the headers of `configure(http_headers=)`, and other secrets that workers need."""

import json
import os
import re
from collections.abc import Mapping
from typing import Any

HttpHeaders = Mapping[str, Mapping[str, str]]

_VARIABLE = "DATAOPS_HTTP_HEADERS"
_HOST = re.compile(r"([\w.-]+|\[[0-9a-f:.]+\])(:\d{1,5})?", re.ASCII)
_NAME = re.compile(r"[\w!#$%&'*+.^`|~-]+", re.ASCII)
_VALUE = re.compile(r"[\t -~]*")


def process_secrets(name: str) -> dict[Any, Any]:
    """A dict that this process's `multiprocessing` children start with, and nobody else sees.

    A pickled dataset may be saved, and the environment reaches every program that we start. So this
    goes the way of `multiprocessing`'s own authentication key: through the pipe to a new child.
    """
    from multiprocessing import current_process  # Programs with local files need not import it.

    return current_process()._config.setdefault(f"dataops_{name}", {})  # type: ignore[attr-defined]


def checked_headers(by_host: HttpHeaders, label: str = "http_headers") -> HttpHeaders:
    """A copy with hosts and names in lower case. Errors quote nothing, as it may be a secret."""
    if not isinstance(by_host, Mapping) or not all(map(_maps_text_to_text, by_host.values())):
        example = '{"example.com": {"Authorization": "Bearer ..."}}'
        raise TypeError(f"{label} must give each host a dict of strings, such as {example}")
    checked = {}
    for host, headers in by_host.items():
        if not isinstance(host, str) or not _HOST.fullmatch(host.lower()):
            raise ValueError(f'the keys of {label} must be like "example.com" or "example.com:81"')
        # A token that was read from a file often ends in a newline.
        own = checked[host.lower()] = {name.lower(): text.strip() for name, text in headers.items()}
        if not all(_NAME.fullmatch(name) and _VALUE.fullmatch(own[name]) for name in own):
            raise ValueError(f"a header for {host} in {label} has a character that HTTP forbids")
    return checked


def set_headers(checked: HttpHeaders) -> None:
    process_secrets("settings")["http_headers"] = checked


def configured_headers() -> HttpHeaders:
    """Those of `configure`, or else those of the environment."""
    if (given := process_secrets("settings").get("http_headers")) is not None:
        return given
    try:
        parsed = json.loads(os.environ.get(_VARIABLE) or "{}")
    except ValueError:
        raise ValueError(f"{_VARIABLE} must be JSON") from None
    return checked_headers(parsed, _VARIABLE)


def _maps_text_to_text(headers: object) -> bool:
    return isinstance(headers, Mapping) and all(
        isinstance(name, str) and isinstance(text, str) for name, text in headers.items()
    )
