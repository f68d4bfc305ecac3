"""Turns a source into the JSON that a manifest holds, and a manifest's name back into the source.

A selection is stored as the core's filters, as in a graph. So a state fits it as it fits the
original, and whatever reading it took to find them, as for `split(by=)`, is done once.
"""

import base64
import json
import math
import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

from dataops_records import _native
from dataops_records._index.indexer import Indexer, IndexMode
from dataops_records._select import selection as selections
from dataops_records._select.filters import words
from dataops_records._select.rows import Rows, check_mixable
from dataops_records._storage.manifest_file import ListedPath, checked, refusing_damage
from dataops_records._storage.paths import manifest_named, shown


@dataclass(frozen=True)
class Saved:
    """The filters of a saved selection, which leave `kept` of `size` records."""

    filters: tuple[bytes, ...] = field(repr=False)
    size: int
    kept: int

    def apply(self, size: int) -> tuple[list[bytes], int]:
        if size != self.size:
            raise ValueError(
                f"the manifest selects among {self.size} records, but its files now have {size}"
            )
        return list(self.filters), self.kept


def parts_of(source: Any) -> Sequence[Any]:
    return source.sources if isinstance(source, selections.Mix) else [source]


def as_json(source: Any, files: Sequence[ListedPath]) -> Any:
    """`files` are those of each of its parts in turn. Plain files give None."""
    if not isinstance(source, selections.Selection | selections.Mix | Rows):
        return None
    parts, first = [], 0
    for part in parts_of(source):
        records = part.records if isinstance(part, Rows) else part
        own = files[first : first + len(records.paths)]
        first += len(own)
        indexer = Indexer(own[0].index_dir if own else b"")
        summaries = indexer.index_files(own, IndexMode.LOOK_UP)
        filters, kept = records._settled(summaries, indexer)._filters(summaries)
        parts.append(
            {
                "files": len(own),
                "filters": [base64.b64encode(each).decode() for each in filters],
                "records": kept,
                "rows": part._stored() if isinstance(part, Rows) else None,
            }
        )
    weights = list(source.weights) if isinstance(source, selections.Mix) else None
    return {"parts": parts, "weights": weights}


def resolved(files: Any) -> Any:
    """`files`, with what each manifest holds in place of its name."""
    if not isinstance(files, list | tuple):
        return _held(files)
    entries = [_held(entry) for entry in files]
    if all(entry is given for entry, given in zip(entries, files, strict=True)):
        return files
    if len(entries) == 1:
        return entries[0]
    for entry, given in zip(entries, files, strict=True):
        if entry is not given and isinstance(entry, selections.Mix | Rows):
            name = shown(os.fsencode(given))
            raise ValueError(f"{name} holds a mix or rows, so it cannot be in a list of files")
    if any(isinstance(entry, selections.Selection) for entry in entries):
        return selections.concatenate(entries)
    return [path for entry in entries for path in (entry if isinstance(entry, list) else [entry])]


def _held(name: Any) -> Any:
    """Gives back whatever is not the name of a manifest."""
    if not isinstance(name, str | bytes | os.PathLike) or not (contents := manifest_named(name)):
        return name
    if contents.source is None:
        return contents.files
    with refusing_damage(contents.path):
        return from_json(contents.source, contents.files)


def from_json(stored: Any, files: Sequence[ListedPath]) -> Any:
    """Raises what `refusing_damage` catches, unless `as_json` gave it."""
    parts = tuple(_parts(checked(checked(stored, dict)["parts"], list), files))
    if stored["weights"] is None:
        (only,) = parts
        return only
    weights = tuple(checked(each, float) for each in checked(stored["weights"], list))
    if not (
        len(weights) == len(parts) <= selections.MAX_PARTS
        and all(weight > 0 for weight in weights)
        and math.isclose(math.fsum(weights), 1)
    ):
        raise ValueError("the weights of its mix are impossible")
    check_mixable(parts)
    return selections.Mix(parts, weights)


def _parts(stored: list[Any], files: Sequence[ListedPath]) -> Iterator[Any]:
    first = 0
    for part in stored:
        if not 0 <= checked(checked(part, dict)["files"], int) <= len(files) - first:
            raise ValueError("a source has more files than are listed")
        own = tuple(files[first : first + part["files"]])
        first += len(own)
        records = _selection(part, own)
        yield records if part["rows"] is None else _rows(checked(part["rows"], dict), records)
    if first != len(files):
        raise ValueError("it lists files of no source")


def _rows(stored: dict[str, Any], records: "selections.Selection") -> Rows:
    """The core checks the layout against the records, when they are loaded."""
    rows = Rows._restored(records, stored, b"")  # Each file knows where its index lies.
    if not all(0 <= total < 2**63 for total in rows.totals):
        raise ValueError("the totals of its rows are impossible")
    _native.RowSpec(rows.spec)
    for key, dtype, shape, missing, default, *flags in checked(json.loads(rows.columns), list):
        sizes = [] if shape is None else checked(shape, list)
        if not (
            isinstance(key, str)
            and dtype in ("int64", "float32", "bytes")
            and all(-1 <= checked(size, int) < 2**63 for size in sizes)
            and [type(flag) for flag in (missing, *flags)] == [bool] * 3
        ):
            raise ValueError("a feature of its rows is impossible")
        for value in checked(default, list):
            bytes.fromhex(value)
    return rows


def _selection(stored: dict[str, Any], files: tuple[ListedPath, ...]) -> "selections.Selection":
    filters = tuple(
        base64.b64decode(each, validate=True) for each in checked(stored["filters"], list)
    )
    summaries = [file.summary for file in files]
    description = words(1, len(files), 1, len(filters)) + b"".join(filters)
    kept = _native.count_selected(files, summaries, description, [])
    if kept != checked(stored["records"], int):
        raise ValueError(f"a selection has {kept} records in place of {stored['records']}")
    size = sum(summary[3] for summary in summaries)
    return selections.Selection(files, (Saved(filters, size, kept),) if filters else ())
