"""Counts the records of files and of selections."""

from dataops_records import _native
from dataops_records._base.errors import skips_damage
from dataops_records._index.hints import file_hints
from dataops_records._index.indexer import Indexer, intact_records
from dataops_records._select.manifests import resolved
from dataops_records._select.rows import in_own_folders, index_dir_for, row_sources
from dataops_records._select.selection import Records, describe, paths_of
from dataops_records._storage.paths import PathLike, index_folder


def _count(files: Records, index_dir: PathLike | None, on_corruption: str, *, check: bool) -> int:
    files = resolved(files)
    index_dir = index_dir_for(files, index_dir)
    indexer = Indexer(index_folder(index_dir), strict=not skips_damage(on_corruption))
    manifest = indexer.manifest(in_own_folders(files, paths_of(files), indexer), check=check)
    if not (selection := describe(files, manifest, indexer)):
        return intact_records(manifest.summaries)
    if rows := row_sources(files):
        return sum(map(len, rows))
    hints = file_hints(manifest.paths, indexer.folder)
    damaged = _native.Catalog(*manifest, indexer.folder, hints).damaged_slots()
    return _native.count_selected(*manifest, selection, damaged)


def count(
    files: Records, *, index_dir: PathLike | None = None, on_corruption: str = "raise"
) -> int:
    """Returns the number of records. A file with no index is scanned, and gets one.

    Args:
        files: A path, glob or folder, a list of them, or what `select`, `split` or `mix` gives.
        index_dir: Where indexes are kept. The default is the user's cache folder.
        on_corruption: "raise", or "skip" to count the intact records of damaged files.

    Raises:
        DataLossError: If a file is damaged and `on_corruption` is "raise".
    """
    return _count(files, index_dir, on_corruption, check=False)


def build_index(
    files: Records, *, index_dir: PathLike | None = None, on_corruption: str = "raise"
) -> int:
    """Like `count`, but also reads existing indexes in full and rebuilds any that is corrupt."""
    return _count(files, index_dir, on_corruption, check=True)
