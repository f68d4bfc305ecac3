"""Reads the values of options that are more than a plain number."""

import re
from decimal import Decimal

from dataops_records.cli.output import UsageError

_NUMBER = r"\d{1,20}(?:\.\d{0,20})?|\.\d{1,20}"


def byte_count(option: str, text: str) -> int:
    """As GNU's tools read sizes: 1M and 1MiB are 1024 squared, and 1MB is a million."""
    if found := re.fullmatch(rf"({_NUMBER}) ?(?:([KMGT])(IB|B|)|B?)", text.upper()):
        number, prefix, unit = found.groups()
        power = "KMGT".index(prefix) + 1 if prefix else 0
        if size := int(Decimal(number) * (1000 if unit == "B" else 1024) ** power):
            return min(size, 2**62)
    raise UsageError(f"{option} must be a size such as 1000000, 100MB or 1GiB, got {text!r}")


def count_or_fraction(option: str, text: str) -> int | float:
    if found := re.fullmatch(rf"({_NUMBER})(%?)", text):
        if text.isdigit() and int(text):
            return int(text)
        if 0 < (fraction := float(Decimal(found[1]) / (100 if found[2] else 1))) <= 1:
            return fraction
    raise UsageError(
        f"{option} must be a number of records, or a fraction such as 0.1 or 10%, got {text!r}"
    )
