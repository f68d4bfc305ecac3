"""`--select` and `convert --sample`: narrows the files that were found down to some records."""

import os
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, NamedTuple

from dataops_records import _native
from dataops_records._base.errors import DataLossError
from dataops_records._index.hints import file_hints, hinted_folders
from dataops_records._index.indexer import Indexer, Manifest
from dataops_records._select import tfds
from dataops_records._select.filters import MAX_LISTED, Share, parse_terms
from dataops_records._select.manifests import resolved
from dataops_records._select.selection import Selection, describe, paths_of, select
from dataops_records._storage.buckets.serving import serve_if_needed
from dataops_records._storage.paths import Found, index_folder
from dataops_records.cli.output import UsageError, plural, warn
from dataops_records.cli.parts import Part

if TYPE_CHECKING:  # The command line starts faster without it.
    import numpy as np

_SLOTS_AT_ONCE = 2**20


class Choice(NamedTuple):
    """Which records a command works on. Each field narrows down what the one before it leaves."""

    text: str | None = None  # As `select` takes it.
    sample: int | float | None = None  # How many, or what fraction.
    first: int | None = None
    seed: int = 0
    keeps_order: bool = True  # If not, the records of one file come together.


def saved_selection(arguments: Sequence[str]) -> Selection | None:
    """The selection in the manifest that is the only argument, if there is such a one."""
    source = resolved(list(arguments))
    return source if isinstance(source, Selection) else None


def selection_of(arguments: Sequence[str], found: Found, text: str | None) -> Selection | None:
    """None for all records of `found`, which the paths in `arguments` gave."""
    try:
        saved = saved_selection(arguments)
        if text is None:
            return saved
        if not any(term.name for term in parse_terms(text)):
            return select(Selection._of(found.paths) if saved is None else saved, text)
        if len(arguments) != 1:
            raise ValueError(f"{text!r} names a split, so give one TFDS folder and nothing else")
        if not any(os.path.basename(path) == tfds.INFO for path in found.side_files):
            raise ValueError(f"{text!r} names a split, but {arguments[0]} is not a TFDS folder")
        return select(arguments[0], text)
    except ValueError as error:
        raise UsageError(str(error)) from None


def _sampled(source: Selection, size: int, sample: int | float, seed: int) -> Selection:
    if sample > size and isinstance(sample, int):
        warn(f"--sample takes all, since there are only {plural(size, 'record')}")
    share = min(sample / max(size, 1), 1) if isinstance(sample, int) else sample
    return source._narrowed(Share((share, 1 - share), 0, seed % 2**63))


def _slots(selected: _native.SelectedSlots, numbers: range) -> Iterator[tuple[int, "np.ndarray"]]:
    """A piece at a time, each with its first number."""
    import numpy as np

    for begin in numbers[::_SLOTS_AT_ONCE]:
        end = min(begin + _SLOTS_AT_ONCE, numbers.stop)
        yield begin, np.frombuffer(selected.between(begin, end), "<i8")


def _runs(selected: _native.SelectedSlots, firsts: "np.ndarray") -> tuple[list[int], list[int]]:
    """Where each run of records from one file begins, and that file."""
    import numpy as np

    begins: list[int] = []
    files: list[int] = []
    for begin, slots in _slots(selected, range(len(selected))):
        owners = np.searchsorted(firsts, slots, "right") - 1
        changes = np.flatnonzero(np.diff(owners, prepend=files[-1] if files else -1))
        begins += (begin + changes).tolist()
        files += owners[changes].tolist()
    return begins, files


def _sorted(manifest: Manifest, selected: _native.SelectedSlots) -> _native.SelectedSlots:
    import numpy as np

    slots = np.sort(np.frombuffer(selected.between(0, len(selected)), "<i8"))
    listed = select(Selection._of(manifest.paths), slots)
    return _native.SelectedSlots(*manifest, describe(listed, manifest))


def _parts(
    manifest: Manifest, selected: _native.SelectedSlots, folder: bytes, *, keeps_order: bool
) -> Iterator[bytes]:
    """One for each run of records from one file. That of a whole file is just its path."""
    import numpy as np

    firsts = np.cumsum([0, *(summary.slots for summary in manifest.summaries)])
    begins, files = _runs(selected, firsts)
    if not keeps_order and len(set(files)) < len(files) and len(selected) <= MAX_LISTED:
        selected = _sorted(manifest, selected)
        begins, files = _runs(selected, firsts)
    hints = file_hints(manifest.paths, folder)
    serve_if_needed(hinted_folders(hints))
    catalog = _native.Catalog(*manifest, folder, hints)
    for file, begin, end in zip(files, begins, [*begins[1:], len(selected)], strict=False):
        part = Part(manifest.paths[file])
        part.file, part.catalog = manifest.paths[file], catalog
        part.selected, part.numbers = selected, range(begin, end)
        part.first_slot, part.summary = int(firsts[file]), manifest.summaries[file]
        is_whole = end - begin == part.summary.slots and all(
            (slots == part.first_slot + number - begin + np.arange(slots.size)).all()
            for number, slots in _slots(selected, part.numbers)
        )
        yield part.file if is_whole else part


def narrowed(
    arguments: Sequence[str], found: Found, choice: Choice, index_dir: str | None
) -> Found:
    """`found`, which the paths in `arguments` gave, with the chosen records as its `paths`."""
    source = selection_of(arguments, found, choice.text)
    if source is None and choice.sample is None:
        return found
    source = Selection._of(found.paths) if source is None else source
    try:
        indexer = Indexer(index_folder(index_dir))
    except ValueError as error:
        raise UsageError(str(error)) from None
    manifest = indexer.manifest(paths_of(source), announce=True)

    def slots_of(records: Selection) -> _native.SelectedSlots:
        return _native.SelectedSlots(*manifest, describe(records, manifest, indexer))

    try:
        size = len(slots_of(source))
    except ValueError as error:
        # Stated lengths have passed the bounds already, so the files must differ from them.
        raise (DataLossError if source.lengths else UsageError)(str(error)) from None
    if choice.sample is not None:
        source = _sampled(source, size, choice.sample, choice.seed)
    if choice.first is not None:
        source = select(source, slice(choice.first))
    if source.lengths is not None:  # Splits were named, so the folder's others do not matter.
        others = [path for path in found.side_files if os.path.basename(path) != tfds.INFO]
        found = found._replace(side_files=others)
    parts = _parts(manifest, slots_of(source), indexer.folder, keeps_order=choice.keeps_order)
    return found._replace(paths=list(parts))
