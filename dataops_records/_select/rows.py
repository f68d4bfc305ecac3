"""The source that `pack` and `sliding_windows` give."""

import base64
import json
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any, NamedTuple

from dataops_records import _native
from dataops_records._index.hints import folder_for
from dataops_records._index.indexer import Indexer, Summary
from dataops_records._index.keys import digest
from dataops_records._select.filters import words
from dataops_records._storage.manifest_file import ListedPath

if TYPE_CHECKING:
    from dataops_records._select.selection import Selection

_STORED_VERSION = 1
_BINARY_FIELDS = ("spec", "layout", "decoded")
_TEXT_FIELDS = ("columns", "sizes", "damage", "mismatch")


class Totals(NamedTuple):
    """In the order of the core's LayoutTotals."""

    rows: int
    steps: int
    padding: int
    lost: int
    damaged: int
    mismatched: int


def digest_of_sizes(summaries: Sequence[Summary]) -> str:
    """Without the files' hashes, so that damage which comes later costs only its own records."""
    return digest(b"".join(words(each.size, each.slots) for each in summaries)).decode()


@dataclass(frozen=True, repr=False)
class Rows:
    """Rows made of the steps of records, for `load`, `count`, `mix` and `TFRecordLoader`."""

    records: "Selection"
    spec: bytes  # For cc/core/rows/row_spec.cc.
    layout: bytes  # For cc/core/rows/row_layout.cc.
    totals: Totals
    columns: str  # With `decoded`, the Schema of the context and of the steps that are bytes.
    decoded: bytes
    sizes: str  # Of the files, when they were counted.
    damage: str  # This and the next describe the first such record, if there is one.
    mismatch: str
    index_dir: bytes = field(default=b"", compare=False)

    def __len__(self) -> int:
        return self.totals.rows

    def __repr__(self) -> str:
        return f"Rows({len(self)} rows of {self.records!r})"

    def summary(self) -> dict[str, int]:
        """Counts one pass over the rows.

        Returns:
            `rows`; the `steps` that are in a row; the places that are `padding`; the stored steps
            that are `lost`, because they are in no row; and `bad_records`, which gave no steps.
        """
        totals = self.totals._asdict()
        bad = totals.pop("damaged") + totals.pop("mismatched")
        return {**totals, "bad_records": bad}

    def _paths_from_here(self) -> tuple[bytes, ...]:
        return self.records._paths_from_here()

    def _describe(self, summaries: Sequence[Summary], weight: int) -> tuple[bytes, int]:
        """Its records, as a Selection describes them, and the number of rows."""
        if digest_of_sizes(summaries) != self.sizes:
            damage = (
                " They have damage, which can hide where records begin. The records then have "
                'other numbers, so not even on_corruption="skip" can keep these rows.'
                if any(each.damaged for each in summaries)
                else ""
            )
            raise ValueError(
                f"the files have changed since their steps were counted.{damage} Call `pack` or "
                "`sliding_windows` again."
            )
        return self.records._describe(summaries, weight)[0], len(self)

    def _outputs(self) -> list[Any]:
        """The names, dtypes and shapes of a batch, in a form that can be compared and shown."""
        arrays = _native.RowSpec(self.spec).outputs(-1)
        return [*arrays, *json.loads(self.columns), *([self.decoded] if self.decoded else [])]

    def _stored(self) -> dict[str, Any]:
        """All but `records` and `index_dir`, as plain JSON."""
        return {
            "version": _STORED_VERSION,
            "totals": list(self.totals),
            **{name: getattr(self, name) for name in _TEXT_FIELDS},
            **{name: base64.b64encode(getattr(self, name)).decode() for name in _BINARY_FIELDS},
        }

    @classmethod
    def _restored(cls, records: "Selection", stored: dict[str, Any], index_dir: bytes) -> "Rows":
        """Raises KeyError, TypeError or ValueError unless `_stored` gave it."""
        if stored["version"] != _STORED_VERSION:
            raise ValueError(f"its rows have version {stored['version']}, not {_STORED_VERSION}")
        values: dict[str, Any] = {name: str(stored[name]) for name in _TEXT_FIELDS}
        values |= {name: base64.b64decode(stored[name]) for name in _BINARY_FIELDS}
        totals = Totals(*map(int, stored["totals"]))
        return cls(records, totals=totals, index_dir=index_dir, **values)


def check_mixable(sources: Sequence[Any]) -> None:
    """Raises unless all are records, or all are rows that give equal batches."""
    if not any(isinstance(source, Rows) for source in sources):
        return
    if not all(isinstance(source, Rows) for source in sources):
        raise TypeError("rows and records do not mix: pack every source, or none")
    first = sources[0]._outputs()
    for number, source in enumerate(sources):
        if len(source) == 0:
            cause = source.mismatch or source.damage
            raise ValueError(f"source {number} of the mix has no rows{cause and ': '}{cause}")
        if (own := source._outputs()) != first:
            only = [
                [
                    "images or arrays as context" if isinstance(x, bytes) else x
                    for x in a
                    if x not in b
                ]
                for a, b in ((first, own), (own, first))
            ]
            raise ValueError(
                "the sources of a mix must give equal names, shapes and dtypes, and have the same "
                f"`context`, but source 0 has {only[0]} where source {number} has {only[1]}"
            )


def row_sources(source: Any) -> list[Rows]:
    """The rows that `source` is or mixes. Records give none."""
    return [each for each in getattr(source, "sources", [source]) if isinstance(each, Rows)]


def index_dir_for(source: Any, given: Any) -> Any:
    """Rows remember where their indexes are, unless a manifest says that for each file."""
    if given is not None:
        return given
    folders = {_own_folder(each) for each in row_sources(source)}
    return (folders.pop() or None) if len(folders) == 1 else None


def _own_folder(rows: Rows) -> bytes:
    return b"" if rows.index_dir == folder_for(rows._paths_from_here(), b"") else rows.index_dir


def in_own_folders(source: Any, paths: list[bytes], indexer: Indexer) -> list[bytes]:
    """The `paths` of `source`. Where mixed rows have different folders, each path names its own."""
    sources = row_sources(source)
    if indexer.folder or not any(map(_own_folder, sources)):
        return paths
    listed: list[bytes] = []
    for rows in sources:
        own = paths[len(listed) : len(listed) + len(rows.records.paths)]
        if folder := _own_folder(rows):
            found = replace(indexer, folder=folder).manifest(own, announce=True)
            own = [
                ListedPath.of(path, summary, folder, getattr(path, "version", b""))
                for path, summary in zip(*found, strict=True)
            ]
        listed += own
    return listed
