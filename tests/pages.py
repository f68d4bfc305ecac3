"""Finds and runs the programs in the README and the docs."""

import re
import shlex
from pathlib import Path

import pytest
from records import start_python

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]


def blocks(page):
    """Each has a language and a text. Those marked `py` or `sh` are only shown."""
    return re.findall(
        r"^```(python|console)\n(.*?)^```", page.read_text(), re.DOTALL | re.MULTILINE
    )


def names_a_bucket(page):
    return any("://" in text for _, text in blocks(page))


def run_commands(text):
    """A command must print the lines that follow it, or succeed if there are none."""
    for session in text.split("$ dataops ")[1:]:
        command, *shown = session.splitlines()
        process = start_python("-m", "dataops_records", *shlex.split(command))
        printed, errors = process.communicate()
        assert shown or process.returncode == 0, errors
        for line in shown:
            assert line in printed + errors


def run_page(page):
    """Its blocks run in order, after the README's first one has written data."""
    names = {}
    first = next(block for block in blocks(PAGES[0]) if block[0] == "python")
    for language, text in [first, *blocks(page)]:
        if language == "console":
            run_commands(text)
            continue
        for optional in re.findall(
            r"^import (accelerate|duckdb|jax|lightning|polars|pyarrow|torch|torchdata)\b",
            text,
            re.MULTILINE,
        ):
            pytest.importorskip(optional)
        exec(compile(text, page.name, "exec"), names)
    assert list(Path().glob("*.tfrecord"))
