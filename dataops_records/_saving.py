"""Indexes a source and writes its manifest, for `save_manifest` and `dataops index`."""

import itertools
import os
import time
from collections import defaultdict
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

from dataops_records._index.indexer import Indexer
from dataops_records._select.manifests import as_json, from_json, parts_of, resolved
from dataops_records._select.rows import Rows
from dataops_records._select.selection import Records, Selection, describe, paths_of
from dataops_records._storage import manifest_file
from dataops_records._storage.buckets import client
from dataops_records._storage.buckets.addresses import is_remote, is_web
from dataops_records._storage.buckets.errors import BucketError, Code
from dataops_records._storage.buckets.tree import interruptibly
from dataops_records._storage.file_times import times_of, was_written
from dataops_records._storage.manifest_file import Contents, ListedPath
from dataops_records._storage.paths import PathLike, absolute, as_text, index_folder
from dataops_records._storage.trees import root_of
from dataops_records._write.output import destination
from dataops_records._write.staging import Staging

_INDEX_FOLDER = b".dataops-indexes"  # Hidden, so that folders and globs pass over it.
_LOOK_UPS_AT_ONCE = 32


def save_manifest(source: Records, path: PathLike, *, index_dir: PathLike | None = None) -> None:
    """Indexes a source, and describes it in one small file whose name then stands for it.

    `load` of that name lists nothing, and opens only the files that it reads.

    Args:
        source: A path, glob or folder, a list of them, a selection, a mix, or rows.
        path: A local path or one in a bucket, which ends in `.dataops`. It is overwritten.
        index_dir: Where the indexes go, and readers will look for them. The default is the hidden
            folder `.dataops-indexes` beside the manifest. Without it, the files of another
            manifest, and of rows that were given an `index_dir`, keep their indexes where they are.
    """
    target = manifest_target(path)
    source = resolved(source)
    chosen = index_folder(index_dir)
    paths, folders, is_chosen_from = [], [], []
    for part in parts_of(source):
        chooses = isinstance(part, Rows) or (isinstance(part, Selection) and bool(part.cuts))
        for each in paths_of(part):
            listed_in = each.index_dir if isinstance(each, ListedPath) else b""
            own = part.index_dir if isinstance(part, Rows) else b""
            paths.append(each)
            is_chosen_from.append(chooses)
            folders.append(chosen or own or listed_in or default_index_dir(target))
    files = _indexed(paths, folders, target)
    for before, now in itertools.compress(zip(paths, files, strict=True), is_chosen_from):
        _refuse_if_changed(before, now)
    stored = as_json(source, files)
    if stored:  # Refuses now what `load` would, such as a mix with an empty source.
        describe(from_json(stored, files), Indexer(b"").manifest(files))
    _store(Contents(target, files, stored))


def save_files(paths: Sequence[bytes], target: bytes, index_dir: bytes) -> None:
    """`save_manifest` for files that have been found already."""
    _store(Contents(target, _indexed(paths, [index_dir] * len(paths), target), None))


def manifest_target(path: PathLike) -> bytes:
    target = destination("the manifest's path", path)
    if not target.endswith(manifest_file.SUFFIX) or b"*" in target:
        raise ValueError(
            f"a manifest's name must end in .dataops and hold no *, got {as_text(target)}"
        )
    return absolute(target)


def default_index_dir(target: bytes) -> bytes:
    return os.path.join(os.path.dirname(target), _INDEX_FOLDER)


def _refuse_if_changed(before: bytes, now: ListedPath) -> None:
    """The filters and rows that a manifest holds would name other records of another file."""
    if isinstance(before, ListedPath) and (
        before.summary[:4] != now.summary[:4] or was_written(before, before.version)
    ):
        raise ValueError(
            f"{as_text(now)} has changed since its manifest was saved. Make the selection or the "
            "rows from the files again, and save those."
        )


def _indexed(paths: Sequence[bytes], folders: Sequence[bytes], target: bytes) -> list[ListedPath]:
    paths = [bytes(absolute(path)) for path in paths]  # What another manifest says may be stale.
    if secret := next((path for path in paths if is_web(path) and b"#" in path), None):
        raise ValueError(
            f"{as_text(secret)}: a manifest cannot hold an address with a query or a password"
        )
    # The versions come first. A file that is replaced meanwhile is then refused, and never misread.
    versions = _versions(paths)
    if not root_of(target):
        versions |= times_of((path for path in paths if not root_of(path)), os.path.dirname(target))
    by_folder: defaultdict[bytes, dict[bytes, None]] = defaultdict(dict)
    for path, folder in zip(paths, folders, strict=True):
        by_folder[folder][path] = None
    files = {}
    for folder, own in by_folder.items():
        index_dir = absolute(index_folder(folder))
        for path, summary in zip(*Indexer(index_dir).manifest(list(own)), strict=True):
            files[path, folder] = ListedPath.of(path, summary, index_dir, versions.get(path, b""))
    return [files[key] for key in zip(paths, folders, strict=True)]


def _versions(paths: Sequence[bytes]) -> dict[bytes, bytes]:
    """Not of web addresses: the servers behind one may each have a tag of their own."""

    def version_of(path: bytes) -> bytes:
        try:
            version = client.describe(path).version
        except BucketError as error:
            if error.status_code != Code.UNIMPLEMENTED:
                raise
            return b""
        return b"" if version.startswith("W/") else version.encode()

    def look_up() -> dict[bytes, bytes]:
        with ThreadPoolExecutor(_LOOK_UPS_AT_ONCE) as pool:
            return dict(zip(in_buckets, pool.map(version_of, in_buckets), strict=True))

    in_buckets = [path for path in paths if is_remote(path) and not is_web(path)]
    return interruptibly(look_up) if in_buckets else {}


def _store(contents: Contents) -> None:
    if is_remote(target := contents.path):
        data = manifest_file.encode(contents)
        interruptibly(lambda: client.write(target, data))
        return
    with Staging(os.path.dirname(target)) as staging:
        now, temporary = time.time_ns(), staging.new_path()
        has_times = any(file.version and not root_of(file) for file in contents.files)
        origin = (os.stat(staging.folder).st_ino, now) if has_times else ()
        Path(os.fsdecode(temporary)).write_bytes(manifest_file.encode(contents, origin))
        with suppress(OSError):  # Fingerprints alone decide then.
            os.utime(temporary, ns=(now, now))
        staging.publish({temporary: target})
