"""The filter of `split(by=)`. cc/core/load/split_by_value.h has the rule.

Each data file is read once for a rule. The parts of its records are then kept in the index folder,
as `splits/DIGEST.parts`: a little-endian uint16 for each record, compressed with zlib.
"""

import functools
import hashlib
import itertools
import math
import zlib
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import TYPE_CHECKING

from dataops_records import _native
from dataops_records._base.errors import logger
from dataops_records._base.progress import progress_bar
from dataops_records._index.indexer import Indexer, Manifest
from dataops_records._index.keys import digest, file_keys
from dataops_records._select.filters import Mask, words
from dataops_records._storage.paths import as_text

if TYPE_CHECKING:  # The command line starts faster without it.
    import numpy as np

WHOLE_RECORD = "*"
_DAMAGED, _NO_VALUE = 0xFFFF, 0xFFFE
_RECORDS_AT_ONCE = 2**22
_FILES_AT_ONCE = 32


@dataclass(frozen=True)
class ShareByValue:
    """One part of a split in which a record's value alone decides."""

    fractions: tuple[float, ...]  # They add up to 1.
    index: int
    seed: int
    by: str
    version: int = 1  # Of the rule.

    def mask(self, manifest: Manifest, indexer: Indexer, earlier: Sequence[bytes]) -> Mask:
        """Its records, among those that the core's `earlier` filters leave of the manifest."""
        if self.version != 1:
            raise ValueError(f"this split is of a later release: its version is {self.version}")
        parts = _Parts(self, manifest, indexer)
        return Mask.of_pieces(parts.members_of_selection(earlier) if earlier else parts.members())


def _seed_of_rule(seed: int, ends: Sequence[float]) -> int:
    """With the seed alone, a second split of a part would draw the points of the first again.

    All of them lie in that part's range, so some new parts would be empty. The ends are rounded,
    so that 0.7 and 1 - 0.3 give the same parts.
    """
    key = words(seed, *(round(end * 10**6) for end in ends))
    return int.from_bytes(hashlib.blake2b(key, digest_size=8).digest(), "little", signed=True)


@functools.cache
def _warn_of_unwritable(folder: bytes) -> None:
    logger.warning(
        "Cannot keep the parts of split(by=) in %s, so the data will be read for them each time. "
        "Set index_dir to keep them.",
        as_text(folder) or "the user's cache folder",
    )


class _Parts:
    """Finds the records of one part in the files of a manifest."""

    def __init__(self, share: ShareByValue, manifest: Manifest, indexer: Indexer) -> None:
        self._share, self._manifest, self._indexer = share, manifest, indexer
        ends = list(itertools.accumulate(share.fractions[:-1]))
        self._seed = _seed_of_rule(share.seed, ends)
        self._bounds = [min(int(math.ldexp(end, 64)), 2**64 - 1) for end in ends]
        self._has_announced = False

    def members(self) -> Iterator["np.ndarray"]:
        """For each file, which of its records are in the part."""
        for file, parts in self._of_files(range(len(self._manifest.paths))):
            self._refuse_any(file, (parts == _NO_VALUE).nonzero()[0])
            yield self._is_member(parts)

    def members_of_selection(self, filters: Sequence[bytes]) -> Iterator["np.ndarray"]:
        """The same for the records of a selection, a piece at a time. Other files are not read."""
        import numpy as np

        paths, summaries = self._manifest
        description = words(1, len(paths), 1, len(filters)) + b"".join(filters)
        selected = _native.SelectedSlots(paths, summaries, description)
        firsts = np.cumsum([0, *(summary.slots for summary in summaries)])
        bits: dict[int, np.ndarray] = {}
        lacking: dict[int, np.ndarray] = {}
        for begin in range(0, len(selected), _RECORDS_AT_ONCE):
            slots = np.frombuffer(selected.between(begin, begin + _RECORDS_AT_ONCE), "<i8")
            order = np.argsort(slots, kind="stable")
            cuts = np.searchsorted(slots[order], firsts)
            files = np.flatnonzero(np.diff(cuts)).tolist()
            for file, parts in self._of_files([file for file in files if file not in bits]):
                bits[file] = np.packbits(self._is_member(parts), bitorder="little")
                lacking[file] = np.flatnonzero(parts == _NO_VALUE)
            members = np.empty(slots.size, bool)
            for file in files:
                rows = order[cuts[file] : cuts[file + 1]]
                numbers = slots[rows] - firsts[file]
                self._refuse_any(file, lacking[file][np.isin(lacking[file], numbers)])
                members[rows] = bits[file][numbers >> 3] >> (numbers & 7) & 1
            yield members

    def _is_member(self, parts: "np.ndarray") -> "np.ndarray":
        # A damaged record has no value, but some part must report it.
        is_own = parts == self._share.index
        return is_own | (parts == _DAMAGED) if self._share.index == 0 else is_own

    def _refuse_any(self, file: int, lacking: "np.ndarray") -> None:
        if lacking.size:
            raise ValueError(
                f"{as_text(self._manifest.paths[file])}: record {lacking[0]}: split(by=) finds no "
                f"value of the feature {self._share.by!r}. Check its name, or `select` the "
                "records that have it first."
            )

    def _of_files(self, files: Sequence[int]) -> Iterator[tuple[int, "np.ndarray"]]:
        """Each file, and the part of each of its records."""
        paths, summaries = self._manifest
        rule = (self._share.version, self._share.by, self._seed, self._bounds)
        keys = zip(files, file_keys([paths[file] for file in files]), strict=True)
        names = {
            file: b"splits/%s.parts" % digest(ascii((rule, key, *summaries[file])).encode())
            for file, key in keys
        }
        size = sum(summaries[file].size for file in files)
        with ThreadPoolExecutor(_FILES_AT_ONCE) as pool, progress_bar("Splitting", size) as advance:
            for group in self._groups(files):
                kept = pool.map(self._read, group, [names[file] for file in group])
                found = {
                    f: parts for f, parts in zip(group, kept, strict=True) if parts is not None
                }
                for file, parts in self._assign([file for file in group if file not in found]):
                    found[file] = parts
                    self._write(file, names[file], parts)
                advance(sum(summaries[file].size for file in group))
                yield from ((file, found[file]) for file in group)

    def _groups(self, files: Iterable[int]) -> Iterator[list[int]]:
        group, records = [], 0
        for file in files:
            group.append(file)
            records += self._manifest.summaries[file].slots
            if len(group) == _FILES_AT_ONCE or records >= 8 * _RECORDS_AT_ONCE:
                yield group
                group, records = [], 0
        if group:
            yield group

    def _assign(self, files: Sequence[int]) -> Iterator[tuple[int, "np.ndarray"]]:
        import numpy as np

        if not files:
            return
        paths = [self._manifest.paths[file] for file in files]
        summaries = [self._manifest.summaries[file] for file in files]
        by, indexer = self._share.by, self._indexer
        if not self._has_announced:
            logger.warning(
                "Reading the data from %s on, once, for split(by=%r)", as_text(paths[0]), by
            )
            self._has_announced = True
        reading = (indexer.folder, indexer.may_build, indexer.max_record_bytes)
        rule = (None if by == WHOLE_RECORD else by, self._seed, self._bounds)
        parts = np.frombuffer(_native.assign_parts(paths, summaries, *reading, *rule), "<u2")
        ends = np.cumsum([summary.slots for summary in summaries])
        yield from zip(files, np.split(parts, ends[:-1]), strict=True)

    def _read(self, file: int, name: bytes) -> "np.ndarray | None":
        import numpy as np

        size = 2 * self._manifest.summaries[file].slots
        try:
            stored = _native.read_side_file(self._indexer.folder, name, 2 * size + 1024)
            inflater = zlib.decompressobj()
            parts = inflater.decompress(stored, size + 1)
        except (OSError, zlib.error):  # It only saves work.
            return None
        return np.frombuffer(parts, "<u2") if inflater.eof and len(parts) == size else None

    def _write(self, file: int, name: bytes, parts: "np.ndarray") -> None:
        # Damage that the index does not know may be a fault of this one reading.
        if (parts == _DAMAGED).sum() != self._manifest.summaries[file].damaged:
            return
        try:
            _native.write_side_file(self._indexer.folder, name, zlib.compress(parts.tobytes(), 1))
        except OSError:
            _warn_of_unwritable(self._indexer.folder)
