"""`pack` and `sliding_windows`."""

from collections.abc import Iterable, Mapping
from typing import Any

from dataops_records._base.errors import DataLossError, logger
from dataops_records._index.indexer import Indexer
from dataops_records._rows import spec
from dataops_records._rows.counting import Counter
from dataops_records._rows.loading import check_names, columns_as_text
from dataops_records._select.rows import Rows, digest_of_sizes
from dataops_records._select.selection import Mix, Selection, _selection, describe, settled
from dataops_records._storage.paths import Files, PathLike, absolute, index_folder


def _problem(counter: Counter, number: int | None) -> str:
    if number is None:
        return ""
    try:
        counter.core.examine(number)
    except (DataLossError, ValueError) as error:
        return str(error)
    return f"{counter.core.describe(number)} was bad when its steps were counted"


def _rows(
    files: Files | Selection,
    asked: spec.RowSpec,
    index_dir: PathLike | None,
    *,
    longest: int | None = None,
) -> Rows:
    if isinstance(files, Mix | Rows):
        raise TypeError(
            "rows are made of files or a selection. To mix sources, make the rows of each, and mix "
            "those."
        )
    check_names(asked.parsed._replace(rows=asked.description))
    records, folder = _selection(files), index_folder(index_dir)
    indexer = Indexer(folder)
    manifest = indexer.manifest(records._paths_from_here(), announce=True)
    records = _selection(settled(records, manifest, indexer))
    counter = Counter(manifest, describe(records, manifest), asked.description, folder)
    layout = counter.layout()
    if longest is not None and layout.too_long is not None:
        raise ValueError(
            f"{counter.core.describe(layout.too_long)}: its sequence is longer than a row of "
            f'{longest}, and too_long="raise"'
        )
    rows = Rows(
        records,
        asked.description,
        layout.blocks,
        layout.totals,
        columns_as_text(asked.parsed.features),
        asked.parsed.decoded,
        digest_of_sizes(manifest.summaries),
        damage=_problem(counter, layout.damaged),
        mismatch=_problem(counter, layout.mismatched),
        index_dir=folder and absolute(folder),
    )
    if bad := rows.summary()["bad_records"]:
        logger.warning("%d bad record(s) have no steps: %s", bad, rows.mismatch or rows.damage)
    return rows


def pack(
    files: Files | Selection,
    features: spec.Features,
    length: int,
    *,
    method: str = "best_fit",
    too_long: str = "split",
    eos: Any = None,
    pad: Any = 0,
    index_dir: PathLike | None = None,
) -> Rows:
    """Packs the records' sequences into rows of `length` steps, for `load`, `count` and `mix`.

    A batch has each feature as `[n, length, *shape]`. It adds the int32 `segment_ids`, which number
    a row's pieces from 1 and are 0 in padding, and `position_ids`, which count from 0 in each
    piece. The first call counts each record's steps, and keeps the counts beside the indexes.

    Args:
        files: A path, glob or folder, a list of them, or a selection.
        features: The name of an int64 list, a list of names, or a dict of specs of one step.
        length: The steps of a row.
        method: "best_fit" cuts no sequence that fits a row. "concatenate" cuts anywhere, and pads
            only the last row.
        too_long: For a sequence that is longer than a row: "split", "truncate", "drop" or "raise".
        eos: A step that is added to each sequence that is not truncated.
        pad: What fills a row up. With several features, this and `eos` are dicts that name each.
        index_dir: Where indexes and counts are kept. The default is the user's cache folder.
    """
    asked = spec.of_pack(features, length, method, too_long, eos, pad)
    return _rows(files, asked, index_dir, longest=length if too_long == "raise" else None)


def sliding_windows(
    files: Files | Selection,
    features: spec.Features,
    offsets: int | Iterable[int] | Mapping[str, int | Iterable[int]],
    *,
    stride: int = 1,
    edges: str = "drop",
    context: Mapping[str, Any] | None = None,
    index_dir: PathLike | None = None,
) -> Rows:
    """Makes a row of the steps around each step of each record, for `load`, `count` and `mix`.

    A batch has each feature as `[n, len(its offsets), *shape]`. It adds the int32 `step`, from
    which a row's offsets count. Unless `edges` is "drop", it adds the bool `NAME/mask`, which is
    true within the record. The first call counts each record's steps, as `pack` does.

    Args:
        files: A path, glob or folder, a list of them, or a selection.
        features: The name of an int64 list, a list of names, or a dict of specs of one step.
        offsets: A list, a number that stands for its `range`, or a dict of those by feature.
        stride: Only the steps 0, `stride`, 2 * `stride` and so on get a row.
        edges: "drop" keeps only whole windows. With "repeat", an offset beyond the record has its
            first or last step, and with "zeros" it has zeros.
        context: Specs of the whole record, as for `load`. Each of its rows has them.
        index_dir: Where indexes and counts are kept. The default is the user's cache folder.
    """
    return _rows(files, spec.of_windows(features, offsets, stride, edges, context), index_dir)
