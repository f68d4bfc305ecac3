"""Names some of the records of files, or a mix of them, without copying any."""

import math
import operator
import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any, TypeVar

from dataops_records._base.arguments import integer
from dataops_records._base.errors import logger
from dataops_records._index.hints import folder_for
from dataops_records._index.indexer import Indexer, IndexMode, Manifest, Summary
from dataops_records._select import tfds
from dataops_records._select.by_value import ShareByValue
from dataops_records._select.filters import (
    Listed,
    Mask,
    Share,
    Slices,
    Term,
    Terms,
    joined,
    parse_terms,
    words,
)
from dataops_records._select.rows import Rows, check_mixable
from dataops_records._storage.paths import Files, absolute, as_text, expand

if TYPE_CHECKING:
    from dataops_records._select.manifests import Saved

MAX_PARTS = 4096
_MAX_DEPTH = 64  # Of joins within joins, as in cc/core/load/selection.cc.
# Weights become whole shares of this, which keeps thirds, tenths and the like exact.
_WHOLE_WEIGHT = 2**10 * 3**4 * 5**6 * 7 * 11 * 13
_ROUNDING = 1e-6  # Fractions may have been float32.


@dataclass(frozen=True, repr=False)
class Selection:
    """Some records of some files, for `load`, `count`, `select`, `mix` and the like.

    `len()` indexes the files in the user's cache folder, if need be. `count` takes an `index_dir`.
    """

    paths: tuple[bytes, ...]  # Absolute, because a worker may have another working directory.
    # Its filters. This name is public, and pickles hold it.
    cuts: tuple["Cut | Saved", ...] = ()
    lengths: tuple[int, ...] | None = None  # Of the files, where TFDS has stated them.
    # The same files as the user named them. Pickles of earlier releases lack this field.
    given_paths: tuple[bytes, ...] = field(default=(), compare=False)

    @classmethod
    def _of(cls, paths: Sequence[bytes], *rest: Any) -> "Selection":
        return replace(cls(tuple(map(absolute, paths)), *rest), given_paths=tuple(paths))

    def _paths_from_here(self) -> tuple[bytes, ...]:
        """Relative paths stay so while they name the same files, so that a SavedModel can move."""
        with suppress(FileNotFoundError):  # The working directory has been deleted.
            if tuple(map(absolute, self.given_paths)) == self.paths:
                return self.given_paths
        return self.paths

    def __len__(self) -> int:
        if self.lengths is not None and (size := self._size_among(sum(self.lengths))) is not None:
            return size
        return self._filters(Indexer(b"").manifest(self.paths, announce=True).summaries)[1]

    def __repr__(self) -> str:
        return f"Selection({len(self.paths)} files, {self.cuts})"

    def _size_among(self, size: int) -> int | None:
        """How many of `size` records it keeps, unless that depends on the files."""
        for each in self.cuts:
            if isinstance(each, Joined | ShareByValue):
                return None
            size = each.apply(size)[1]
        return size

    def _settled(self, summaries: Sequence[Summary], indexer: Indexer) -> "Selection":
        """The same with a mask in place of each `split(by=)`, so that it needs no more reading."""
        settled = replace(self, cuts=())
        for each in self.cuts:
            if isinstance(each, Joined):
                sources = _with_summaries(each.sources, summaries)
                each = Joined(tuple(source._settled(own, indexer) for source, own in sources))
            elif isinstance(each, ShareByValue):
                manifest = Manifest(list(self.paths), list(summaries))
                beside = replace(indexer, folder=folder_for(self.paths, indexer.folder))
                each = each.mask(manifest, beside, settled._filters(summaries)[0])
            settled = settled._narrowed(each)
        return settled

    def _filters(self, summaries: Sequence[Summary]) -> tuple[list[bytes], int]:
        """The core's filters, and how many records they leave."""
        for path, summary, length in zip(self.paths, summaries, self.lengths or (), strict=False):
            if summary.slots != length:
                raise ValueError(
                    f"{as_text(path)} holds {summary.slots} records, but dataset_info.json says "
                    f"{length}"
                )
        filters: list[bytes] = []
        size = sum(summary.slots for summary in summaries)
        for each in self.cuts:
            if isinstance(each, ShareByValue):
                return self._settled(summaries, Indexer(b""))._filters(summaries)
            more, size = each.join(summaries) if isinstance(each, Joined) else each.apply(size)
            filters += more
        return filters, size

    def _describe(self, summaries: Sequence[Summary], weight: int) -> tuple[bytes, int]:
        filters, size = self._filters(summaries)
        return words(len(self.paths), weight, len(filters)) + b"".join(filters), size

    def _narrowed(self, added: "Cut | Saved") -> "Selection":
        return replace(self, cuts=(*self.cuts, added))


Source = TypeVar("Source", bound=Selection | Rows)


def _with_summaries(
    sources: Sequence[Source], summaries: Sequence[Summary]
) -> Iterator[tuple[Source, Sequence[Summary]]]:
    """Divides the summaries of each source's files in turn."""
    end = 0
    for source in sources:
        begin, end = end, end + len((source.records if isinstance(source, Rows) else source).paths)
        yield source, summaries[begin:end]


@dataclass(frozen=True)
class Joined:
    """The first filter of what `concatenate` gives, which has the files of each source in turn."""

    sources: tuple[Selection, ...]

    def join(self, summaries: Sequence[Summary]) -> tuple[list[bytes], int]:
        parts, total = [], 0
        for source, own in _with_summaries(self.sources, summaries):
            filters, size = source._filters(own)
            parts.append((sum(summary.slots for summary in own), filters))
            total += size
        return [joined(parts)], total


Cut = Terms | Slices | Listed | Mask | Share | ShareByValue | Joined


@dataclass(frozen=True)
class Mix:
    """Sources interleaved by weight, for `load` and `count`. Its length is the sum of theirs."""

    sources: tuple[Selection | Rows, ...]
    weights: tuple[float, ...]  # They add up to 1.

    def __len__(self) -> int:
        return sum(map(len, self.sources))


Records = Files | Selection | Mix | Rows


def paths_of(records: Records) -> list[bytes]:
    if isinstance(records, Mix):
        return [path for source in records.sources for path in source._paths_from_here()]
    if isinstance(records, Selection | Rows):
        return list(records._paths_from_here())
    return expand(records)


def settled(records: Records, manifest: Manifest, indexer: Indexer) -> Records:
    """The same, with nothing left that `describe` must read the files for.

    `split(by=)` reads them now, unless the folder of `indexer` has the outcome already.
    """

    def settle(source: Selection | Rows, summaries: Sequence[Summary]) -> Selection | Rows:
        if isinstance(source, Rows):
            return replace(source, records=source.records._settled(summaries, indexer))
        return source._settled(summaries, indexer)

    if isinstance(records, Mix):
        sources = _with_summaries(records.sources, manifest.summaries)
        return replace(records, sources=tuple(settle(*each) for each in sources))
    return settle(records, manifest.summaries) if isinstance(records, Selection | Rows) else records


def describe(records: Records, manifest: Manifest, indexer: Indexer | None = None) -> bytes:
    """For cc/core/load/mixture.cc. The manifest is that of `paths_of`. Plain files give nothing."""
    records = settled(records, manifest, indexer or Indexer(b""))
    if isinstance(records, Selection | Rows):
        return words(1) + records._describe(manifest.summaries, weight=1)[0]
    if not isinstance(records, Mix):
        return b""
    described = [words(len(records.sources))]
    for number, (source, own) in enumerate(_with_summaries(records.sources, manifest.summaries)):
        description, size = source._describe(own, round(records.weights[number] * _WHOLE_WEIGHT))
        if size == 0:
            raise ValueError(f"source {number} of the mix has no records")
        described.append(description)
    return b"".join(described)


def refuse_mix(description: bytes) -> None:
    """For `record_numbers=True`, given what `describe` returned."""
    if description and not description.startswith(words(1)):
        raise ValueError(
            "record_numbers=True cannot number the records of a mix. Read each source by itself, "
            "or join them with `concatenate`."
        )


def _resolved(files: Records) -> Records:
    from dataops_records._select.manifests import resolved  # It imports this module.

    return resolved(files)


def _selection(files: Records) -> Selection:
    files = _resolved(files)
    if isinstance(files, Rows):
        raise TypeError("rows cannot be divided or joined; do that to their records first")
    if isinstance(files, Mix):
        raise TypeError("a mix cannot be divided; divide its sources, and mix the parts")
    if isinstance(files, Selection):
        return files
    return Selection._of(expand(files))


def _named_splits(folder: Any, terms: Sequence[Term]) -> Selection:
    if not isinstance(folder, str | bytes | os.PathLike):
        named = next(term.text for term in terms if term.name)
        raise ValueError(f"{named!r} names a split, which only a TFDS folder has")
    shards = list(tfds.shards_of(os.fsencode(folder), terms))
    slices, first = [], 0
    for shard in shards:
        slices.append((first + shard.wanted.start, first + shard.wanted.stop))
        first += shard.length
    paths = expand([shard.path for shard in shards], warn=lambda _: None)  # Some are left out.
    lengths = tuple(shard.length for shard in shards)
    return Selection._of(paths, (Slices(tuple(slices)),), lengths)


def select(files: Files | Selection, part: Any) -> Selection:
    """Returns some of the records, in the order in which `part` names them.

    Args:
        files: A path, glob or folder, a list of them, or another selection.
        part: Text such as "[:80%]", "[100:200]" or "[:10%]+[-10%:]"; a slice; a vector of record
            numbers; or a mask, with a bool for each record. The last two may be columns of Arrow,
            pandas or Polars. For a folder that TFDS has prepared, also "train[10%:20%]+test".
    """
    if isinstance(part, slice):
        bounds = [n if n is None else operator.index(n) for n in (part.start, part.stop, part.step)]
        if part.step == 0:
            raise ValueError("the step of a slice cannot be zero")
        return _selection(files)._narrowed(Slices((tuple(bounds),)))
    if not isinstance(part, str):
        from dataops_records._select.columns import vector_of  # It imports NumPy.

        vector = vector_of(part)
        cut = Mask.of_pieces([vector]) if vector.dtype == bool else Listed.of(vector)
        return _selection(files)._narrowed(cut)
    terms = parse_terms(part)
    if any(term.name for term in terms):
        return _named_splits(files, terms)
    return _selection(files)._narrowed(Terms(terms))


def _positive_numbers(name: str, values: Iterable[float]) -> list[float]:
    # Each of these can be iterated, but would give other numbers than meant, or another order.
    if (
        isinstance(values, str | bytes | bytearray)
        or (isinstance(values, set | frozenset) and len(values) > 1)
        or (isinstance(values, Mapping) and any(hasattr(v, "__float__") for v in values.values()))
    ):
        kind = type(values).__name__
        raise TypeError(f"`{name}` must be a list of numbers in order, not a {kind}: {values!r}")
    try:
        numbers = [float(value) for value in values]
    except (TypeError, ValueError):
        raise TypeError(f"`{name}` must be a list of numbers, got {values!r}") from None
    if not 1 <= len(numbers) <= MAX_PARTS:
        raise ValueError(f"`{name}` must hold 1 to {MAX_PARTS} numbers, got {len(numbers)}")
    if not all(number > 0 for number in numbers) or not math.isfinite(sum(numbers)):
        raise ValueError(f"`{name}` must be finite and above 0, got {numbers}")
    return numbers


def split(
    files: Files | Selection,
    fractions: Iterable[float],
    *positional_seed: int,
    seed: int = 0,
    by: str | None = None,
) -> list[Selection]:
    """Returns disjoint random parts of the records, one for each fraction, each in file order.

    Args:
        files: A path, glob or folder, a list of them, or a selection.
        fractions: The size of each part. If they add up to less than 1, the rest is left out.
        positional_seed: `seed`, if it is passed without its name.
        seed: The same seed, fractions and number of records always give the same parts.
        by: A feature's name, or "*" for the whole record. A record's part then depends on that
            value, the seed and the fractions alone, so new files move no old record, and sizes are
            approximate. Each file is read once for this, when the parts are first used.
    """
    if len(positional_seed) + bool(seed) > 1:
        raise TypeError("split takes one seed after `fractions`, and `by` only by name")
    seed = positional_seed[0] if positional_seed else seed
    if by is not None and not isinstance(by, str):
        raise TypeError(f'`by` must be the name of a feature, or "*", got {by!r}')
    asked = _positive_numbers("fractions", fractions)
    if (rest := 1 - math.fsum(asked)) < -_ROUNDING:
        raise ValueError(f"`fractions` must add up to at most 1, got {asked}")
    shares = (*asked, rest) if rest > _ROUNDING else tuple(asked)
    whole, seed = _selection(files), integer("seed", seed, -(2**63))
    if by is not None and any(
        isinstance(cut, ShareByValue) and cut == ShareByValue(shares, cut.index, seed, by)
        for cut in whole.cuts
    ):
        logger.warning(
            "These records are a part of the same split(by=%r) already, so they all stay in one "
            "part, and the others are empty. Pass another seed to divide them.",
            by,
        )
    return [
        whole._narrowed(
            Share(shares, index, seed) if by is None else ShareByValue(shares, index, seed, by)
        )
        for index in range(len(asked))
    ]


def _listed_sources(sources: Iterable[Any]) -> list[Any]:
    if isinstance(sources, str | bytes | os.PathLike | Selection | Mix | Rows | set | frozenset):
        raise TypeError(f"`sources` must be a list of sources, got {sources!r}")
    if isinstance(sources, Mapping) and not all(hasattr(v, "__float__") for v in sources.values()):
        raise TypeError("`sources` must be a list of sources; for a dict, pass its values()")
    return [_resolved(source) for source in sources]


def _depth(selection: Selection) -> int:
    joins = (cut for cut in selection.cuts if isinstance(cut, Joined))
    return max((1 + _depth(source) for cut in joins for source in cut.sources), default=0)


def concatenate(sources: Iterable[Files | Selection]) -> Selection:
    """Returns the records of all sources as one selection, one source after the other.

    Args:
        sources: Each is a path, glob or folder, a list of them, or a selection.
    """
    parts: list[Selection] = []
    for source in _listed_sources(sources):
        if isinstance(source, Mix):
            raise TypeError(
                "a mix cannot be concatenated; concatenate sources, and mix the results"
            )
        parts.append(_selection(source))
    if not parts:
        raise ValueError("`sources` is empty")
    if len(parts) == 1:
        return parts[0]
    paths = [path for part in parts for path in part._paths_from_here()]
    flat: list[Selection] = []  # So that adding a source each day builds no deep tree.
    for part in parts:
        only = part.cuts[0] if len(part.cuts) == 1 else None
        flat += only.sources if isinstance(only, Joined) else [part]
    if max(map(_depth, flat)) >= _MAX_DEPTH:
        raise ValueError(
            f"`concatenate` and `select` or `split` can take turns at most {_MAX_DEPTH} times. "
            "Narrow each source down first, and then concatenate them all."
        )
    return Selection._of(paths, (Joined(tuple(flat)),) if any(part.cuts for part in flat) else ())


def _is_plainly_empty(selection: Selection) -> bool:
    """Without indexing, which needs an `index_dir`. `load` and `count` find the other cases."""
    if selection.lengths is not None:
        return selection._size_among(sum(selection.lengths)) == 0
    records = 0
    for paths in (selection.paths[:1], selection.paths[1:]):  # The first file mostly settles it.
        summaries = Indexer(b"").index_files(paths, IndexMode.LOOK_UP)
        records += sum(max(summary.slots, 0) for summary in summaries)
        if any(each.slots < 0 < each.size for each in summaries) or (
            records and not selection.cuts
        ):
            return False
    return selection._size_among(records) == 0


def mix(sources: Iterable[Records], weights: Iterable[float]) -> Mix:
    """Interleaves sources record by record, so that every batch has the given proportions.

    A source goes through all its records before it repeats any.

    Args:
        sources: Each is a path, glob or folder, a list of them, a selection, rows or another mix.
        weights: One number above 0 for each source. Only their ratios count.
    """
    sources, numbers = _listed_sources(sources), _positive_numbers("weights", weights)
    if len(numbers) != len(sources):
        raise ValueError(f"there are {len(sources)} sources but {len(numbers)} weights")
    total = math.fsum(numbers)
    selections: list[Selection | Rows] = []
    shares: list[float] = []
    for source, number in zip(sources, numbers, strict=True):
        own = source if isinstance(source, Mix | Rows) else _selection(source)
        inner = own if isinstance(own, Mix) else Mix((own,), (1.0,))
        selections += inner.sources
        shares += [number / total * weight for weight in inner.weights]
    if len(selections) > MAX_PARTS:
        raise ValueError(f"a mix can have at most {MAX_PARTS} sources, got {len(selections)}")
    if min(shares) * _WHOLE_WEIGHT < 1:
        raise ValueError(f"a weight must be at least 1e-12 of their sum, got {numbers}")
    check_mixable(selections)
    for number, selection in enumerate(selections):
        if isinstance(selection, Selection) and _is_plainly_empty(selection):
            raise ValueError(f"source {number} of the mix has no records")
    return Mix(tuple(selections), tuple(shares))
