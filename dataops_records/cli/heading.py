"""`dataops head`."""

import base64
import math
from array import array
from collections.abc import Callable, Sequence
from typing import Any

from dataops_records._base.examples import Feature, decode
from dataops_records.cli.output import Json, as_text, print_json
from dataops_records.cli.reports import FileReport, warn_of_problems


def _base64(value: bytes) -> Json:
    return {"base64": base64.b64encode(value).decode()}


def _bytes(value: bytes) -> str | Json:
    try:
        return value.decode()
    except UnicodeDecodeError:
        return _base64(value)


def _float(value: float) -> float | str:
    if not math.isfinite(value):  # JSON has no such numbers; these are protobuf's spellings.
        return "NaN" if math.isnan(value) else "Infinity" if value > 0 else "-Infinity"
    # 0.1, not 0.10000000149011612: the fewest digits that give the same float32.
    roundings = (float(f"{value:.{digits}g}") for digits in range(6, 10))
    return next(rounded for rounded in roundings if array("f", [rounded])[0] == value)


_CONVERTERS: dict[str, Callable[[Any], Any]] = {"bytes": _bytes, "float": _float, "int64": int}


def _feature(feature: Feature) -> Json:
    kind, values = feature
    return {} if kind is None else {kind: list(map(_CONVERTERS[kind], values))}


def _record(payload: bytes) -> Json:
    if (example := decode(payload)) is None:
        return _base64(payload)
    features = {as_text(name): _feature(each) for name, each in sorted(example.features.items())}
    if example.feature_lists is None:
        return {"features": features}
    lists = {
        as_text(name): list(map(_feature, steps))
        for name, steps in sorted(example.feature_lists.items())
    }
    return {"context": features, "feature_lists": lists}


def _print_first(report: FileReport, wanted: int, show: Callable[[bytes], Json]) -> int:
    """Returns how many are still wanted. Damage behind the last of them goes unreported."""
    for chunk in report.read():
        first = report.records + len(report.damage)
        for number, payload in enumerate(chunk.payloads()[:wanted], start=first):
            print_json({"path": report.name, "record": number, **show(payload)})
        if (wanted := wanted - chunk.records) <= 0:
            return 0
    return wanted


def head(paths: Sequence[bytes], wanted: int, *, raw: bool) -> bool:
    ok = True
    for path in paths:
        if wanted == 0:
            break
        report = FileReport(path)
        wanted = _print_first(report, wanted, _base64 if raw else _record)
        warn_of_problems([report])
        ok &= report.ok
    return ok
