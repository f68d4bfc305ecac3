"""`dataops head`."""

import base64
import math
from array import array
from collections.abc import Callable, Sequence
from typing import Any, TypeVar

from dataops_records._base.examples import Feature, decode
from dataops_records.cli.output import Json, as_text, print_json, warn
from dataops_records.cli.reports import FileReport, warn_of_problems

# What remains of a value that is shortened.
_CHARACTERS, _BYTES, _VALUES, _STEPS = 120, 24, 10, 3

Item = TypeVar("Item")


def _float(value: float) -> float | str:
    if not math.isfinite(value):  # JSON has no such numbers; these are protobuf's spellings.
        return "NaN" if math.isnan(value) else "Infinity" if value > 0 else "-Infinity"
    # 0.1, not 0.10000000149011612: the fewest digits that give the same float32.
    roundings = (float(f"{value:.{digits}g}") for digits in range(6, 10))
    return next(rounded for rounded in roundings if array("f", [rounded])[0] == value)


class Printer:
    """Prints records as JSON lines.

    Args:
        raw: Whether Examples are printed in base64 too.
        features: The features to print, or none for all. An entry may join names with commas.
        shortens: Whether long values are cut.
    """

    def __init__(self, *, raw: bool, features: Sequence[str], shortens: bool) -> None:
        self._raw, self._features, self._shortens = raw, features, shortens
        self._wanted = {name for entry in features for name in (entry, *entry.split(","))}
        self._seen: set[str] = set()
        self._has_printed = self._has_shortened = False

    def print(self, path: str, number: int, payload: bytes) -> None:
        print_json({"path": path, "record": number, **self._record(payload)})
        self._has_printed = True

    def explain_omissions(self) -> None:
        asked = (n for entry in self._features if entry not in self._seen for n in entry.split(","))
        if self._has_printed and (unseen := [name for name in asked if name not in self._seen]):
            names = " or ".join(map(repr, unseen))
            warn(f"none of these records has {names}; `dataops inspect` lists the features")
        if self._has_shortened:
            warn("long values are shortened; --full prints them whole, as a pipe does")

    def _cuts(self, size: int, limit: int) -> bool:
        cuts = self._shortens and size > limit
        self._has_shortened |= cuts
        return cuts

    def _base64(self, value: bytes) -> Json:
        if self._cuts(len(value), 2 * _BYTES):
            start = base64.b64encode(value[:_BYTES]).decode()
            return {"base64": f"{start}... ({len(value):,} bytes)"}
        return {"base64": base64.b64encode(value).decode()}

    def _bytes(self, value: bytes) -> str | Json:
        try:
            text = value.decode()
        except UnicodeDecodeError:
            return self._base64(value)
        if self._cuts(len(text), _CHARACTERS):
            return f"{text[:_CHARACTERS]}... ({len(value):,} bytes)"
        return text

    def _list(self, items: Sequence[Item], convert: Callable[[Item], Any], limit: int) -> list[Any]:
        if self._cuts(len(items), limit):
            return [*map(convert, items[:limit]), f"... ({len(items):,} in all)"]
        return list(map(convert, items))

    def _feature(self, feature: Feature) -> Json:
        kind, values = feature
        if kind == "bytes":
            # Images in a list, as in an episode of RLDS, say little each.
            limit = _STEPS if values and len(values[0]) > 2 * _BYTES else _VALUES
            return {kind: self._list(values, self._bytes, limit)}
        convert: Callable[[Any], Any] = _float if kind == "float" else int
        return {} if kind is None else {kind: self._list(values, convert, _VALUES)}

    def _chosen(self, by_name: dict[bytes, Item]) -> list[tuple[str, Item]]:
        named = [(as_text(name), item) for name, item in sorted(by_name.items())]
        self._seen.update(self._wanted.intersection(name for name, _ in named))
        return [each for each in named if each[0] in self._wanted] if self._wanted else named

    def _record(self, payload: bytes) -> Json:
        if self._raw or (example := decode(payload)) is None:
            return self._base64(payload)
        features = {name: self._feature(each) for name, each in self._chosen(example.features)}
        if example.feature_lists is None:
            return {"features": features}
        lists = {
            name: self._list(steps, self._feature, _STEPS)
            for name, steps in self._chosen(example.feature_lists)
        }
        return {"context": features, "feature_lists": lists}


def _print_first(report: FileReport, wanted: int, printer: Printer) -> int:
    """Returns how many are still wanted. Damage behind the last of them goes unreported."""
    for chunk in report.read():
        for number, payload in zip(
            report.numbers_in(chunk), chunk.payloads()[:wanted], strict=False
        ):
            printer.print(report.name, number, payload)
        if (wanted := wanted - chunk.records) <= 0:
            return 0
    return wanted


def head(paths: Sequence[bytes], wanted: int, printer: Printer) -> bool:
    ok = True
    for path in paths:
        if wanted == 0:
            break
        report = FileReport(path)
        wanted = _print_first(report, wanted, printer)
        warn_of_problems([report])
        ok &= report.ok
    printer.explain_omissions()
    return ok
