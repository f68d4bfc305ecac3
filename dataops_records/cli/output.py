"""Prints results and warnings. Names come from files, so all text is escaped on its way out."""

import json
import os
import sys
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from dataops_records._storage.paths import as_text as as_text

Json = dict[str, Any]


class UsageError(Exception):
    """The command line asks for something that cannot be done: exit code 2."""


@dataclass
class MinMax:
    """The range of the numbers seen so far."""

    min: int | None = None
    max: int | None = None

    def add(self, number: int) -> None:
        if self.min is None or number < self.min:
            self.min = number
        if self.max is None or number > self.max:
            self.max = number

    @property
    def only(self) -> int | None:
        """The number, if all were the same."""
        return self.min if self.min == self.max else None

    def to_json(self) -> Json:
        return {"min": self.min, "max": self.max}

    def __str__(self) -> str:
        if self.min is None:
            return "-"
        return str(self.min) if self.min == self.max else f"{self.min} to {self.max}"


def printable(text: str) -> str:
    """Escapes whatever could steer a terminal or forge a line."""
    return "".join(c if c.isprintable() else ascii(c)[1:-1] for c in text)


def plural(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def explain(error: Exception) -> str:
    """The message without Python's "[Errno 2]"."""
    if not isinstance(error, OSError):
        return str(error)
    if error.strerror and error.filename is not None:
        return f"{as_text(os.fsencode(error.filename))}: {error.strerror}"
    return error.strerror or str(error)


def print_line(line: str = "") -> None:
    print(printable(line))


def flush() -> None:
    print(end="", flush=True)


def warn(message: str) -> None:
    print(f"dataops: {printable(message)}", file=sys.stderr)


def print_json(value: Json) -> None:
    print(json.dumps(value, allow_nan=False))


def print_table(rows: Sequence[Sequence[object]]) -> None:
    """Aligns columns to the right, except the last: it holds names, which must not be cut."""
    texts = [[str(value) for value in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*texts, strict=True)]
    for *figures, name in texts:
        print_line("  ".join([*map(str.rjust, figures, widths), name]))
