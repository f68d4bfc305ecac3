"""Turns the `files` and `index_dir` arguments into paths, by one set of rules for every caller."""

import os
import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple, TypeVar

from dataops_records._base.errors import logger
from dataops_records._storage import trees
from dataops_records._storage.buckets.addresses import is_remote, is_web, without_secrets
from dataops_records._storage.buckets.errors import BucketError, Code
from dataops_records._storage.buckets.serving import serve_if_needed
from dataops_records._storage.buckets.tree import BucketTree
from dataops_records._storage.manifest_file import SUFFIX, Contents, ListedPath, decode, is_manifest
from dataops_records._storage.patterns import could_be_name, has_wildcard, is_hidden, match
from dataops_records._storage.shard_sets import incomplete_sets
from dataops_records._storage.trees import Tree, other_tree, root_of

PathLike = str | bytes | os.PathLike[str] | os.PathLike[bytes]
Files = PathLike | Iterable[PathLike]
Warn = Callable[[str], None]
Result = TypeVar("Result")

# What data sets keep beside their shards. This goes by name: going by content would also skip
# a shard that is ruined, or still a Git LFS pointer.
_SIDE_FILE = re.compile(
    rb".*\.(crc|csv|idx|index|json|md|pbtxt|subwords|tfindex|tokens|tsv|txt|ya?ml)"
    rb"|LICENSE|README|.*_\$folder\$"
    rb"|_(SUCCESS|temporary|(common_|spark_)?metadata|(committed|started)_.*)"  # Spark, Hadoop
    rb"|beam-temp-.*|incomplete\..*|.*\.incomplete.*",  # Unfinished work of Beam and TFDS
    re.DOTALL,
)
_LOOK_UPS_AT_ONCE = 32


class Found(NamedTuple):
    """The data files that a `files` argument names, and what was seen on the way to them."""

    paths: list[bytes]
    folders: set[bytes]  # Those that were read whole, each as its `Tree.identity`.
    side_files: list[bytes]  # Those that were skipped in these folders.
    is_one_file: bool = False  # Whether the argument is just the name of a file.


def expand(files: Files, warn: Warn = logger.warning) -> list[bytes]:
    """The files that `files` names. The matches of each glob and the files of a folder are sorted.

    Raises:
        FileNotFoundError: If an entry names no file.
    """
    found = find(files, warn)
    if not found.is_one_file:  # Whoever names one shard means that one.
        warn_of_missing_shards(found.paths, warn)
    return found.paths


def warn_of_missing_shards(paths: Iterable[bytes], warn: Warn) -> None:
    for shards in incomplete_sets(path for path in paths if not isinstance(path, ListedPath)):
        given, name = (
            f"{len(shards.numbers)} of {int(shards.total)}",
            as_text(next(shards.others())),
        )
        warn(f"only {given} shards are given: {name} is not among them")


def find(files: Files, warn: Warn) -> Found:
    """Like `expand`, but leaves it to the caller to look for missing shards."""
    entries = [files] if isinstance(files, str | bytes | os.PathLike) else files
    names = [os.fsencode(entry) for entry in entries]
    if isinstance(files, set | frozenset):  # Its own order differs between processes.
        names.sort()
    serve_if_needed(names)
    if names and all(isinstance(name, ListedPath) for name in names):
        return Found(names, set(), [])
    names = [n if isinstance(n, ListedPath) else without_secrets(local_form(n)) for n in names]
    buckets = BucketTree()
    unlisted = (
        name for name in names if not isinstance(name, ListedPath) and not is_manifest(name)
    )
    buckets.expect(name for name in unlisted if is_remote(name) and not has_wildcard(name))

    def files_of(name: bytes) -> Found:
        if isinstance(name, ListedPath):
            return Found([name], set(), [])
        if contents := manifest_named(name):
            return Found([*_plain_files(contents)], set(), [])
        return _with_tree(name, buckets, lambda tree: _files_of(name, tree, warn))

    if len(names) > 1 and any(map(root_of, names)):
        with ThreadPoolExecutor(_LOOK_UPS_AT_ONCE) as pool:
            found = list(pool.map(files_of, names))
    else:
        found = list(map(files_of, names))
    paths = [path for each in found for path in each.paths]
    folders = {folder for each in found for folder in each.folders}
    side_files = [path for each in found for path in each.side_files]
    return Found(paths, folders, side_files, is_one_file=len(paths) == 1 and paths == names)


def manifest_named(name: PathLike) -> Contents | None:
    """None unless `name` is that of a manifest."""
    path = os.fsencode(name)
    if SUFFIX not in path or isinstance(path, ListedPath):
        return None
    if not is_manifest(path := without_secrets(local_form(path))):
        return None
    if b"*" in path or (not root_of(path) and not os.path.isfile(path)):
        return None
    try:
        data = read_small(path)
    except FileNotFoundError:  # It may be a folder or a glob.
        return None
    is_link = not root_of(path) and os.path.islink(path)
    contents = decode(data, os.path.realpath(path) if is_link else absolute(path))
    serve_if_needed(name for file in contents.files for name in (file, file.index_dir))
    return contents


def _plain_files(contents: Contents) -> list[ListedPath]:
    if contents.source is not None:
        raise ValueError(
            f"{as_text(contents.path)} holds a selection, a mix or rows, but only whole files "
            "can be used here"
        )
    return contents.files


def names_in(folder: bytes) -> set[bytes]:
    """The names in a folder, wherever it lies."""
    name = without_secrets(local_form(folder))
    serve_if_needed([name])
    return set(_with_tree(name, BucketTree(), lambda tree: tree.entries(name)))


def read_small(path: bytes) -> bytes:
    """The bytes of a file that describes data, wherever it lies."""
    name = without_secrets(local_form(path))
    serve_if_needed([name])
    return _with_tree(name, BucketTree(), lambda tree: tree.read(name))


def index_folder(index_dir: PathLike | None) -> bytes:
    """`index_dir` as the core takes it: empty for the user's cache folder."""
    folder = b"" if index_dir is None else local_form(os.fsencode(index_dir)) or b"."
    if is_web(folder):
        raise ValueError("index_dir must be a local folder or one in a bucket, not a web address")
    serve_if_needed([folder])
    return folder


def absolute(path: bytes) -> bytes:
    """The same file from any working directory. Links stay links, unless `..` follows them."""
    if root_of(path) or isinstance(path, ListedPath):
        return path
    # `link/..` is the parent of the link's target, and abspath would drop both names.
    if through_parent := re.match(rb"(.*/)?\.\.(/+|\Z)", path, re.DOTALL):
        path = os.path.join(os.path.realpath(through_parent[0]), path[through_parent.end() :])
    return os.path.abspath(path)


def as_text(name: bytes) -> str:
    """Never gives lone surrogates, which strict JSON parsers refuse."""
    return name.decode("utf-8", "backslashreplace")


def shown(path: bytes) -> str:
    """For a message about a path as the user gave it, which may hold a password."""
    return as_text(without_secrets(path))


def _with_tree(name: bytes, buckets: BucketTree, call: Callable[[Tree], Result]) -> Result:
    if is_remote(name):
        try:
            return call(buckets)
        except BucketError as error:
            if error.status_code == Code.NOT_FOUND:
                raise FileNotFoundError(str(error)) from None
            if error.status_code != Code.UNIMPLEMENTED or trees.host_tree is None:
                raise
    return call(other_tree(name))


def local_form(path: bytes) -> bytes:
    return re.sub(rb"^file://(localhost(?=/))?", b"", path)


def _files_of(name: bytes, tree: Tree, warn: Warn) -> Found:
    if could_be_name(name, name) and (is_folder := tree.is_folder(name)) is not None:
        matches = {name: is_folder}
    elif not has_wildcard(name):
        raise FileNotFoundError(f"{as_text(name) or repr('')}: no such file or folder")
    elif not (matches := _without_manifests(match(name, tree))):
        raise FileNotFoundError(f"no file matches {as_text(name)}")

    files: dict[bytes, None] = {}
    skipped: list[bytes] = []
    seen: set[bytes] = set()
    for path, is_folder in matches.items():
        files |= dict.fromkeys(_walk(path, tree, seen, skipped) if is_folder else [path])
    if skipped := [path for path in skipped if path not in files]:
        warn(f"skipping {_first_of(skipped)}: not named like data")
    if not files:
        raise FileNotFoundError(f"{as_text(name)}: no data files in this folder")
    return Found(list(files), seen, skipped)


def _without_manifests(entries: Mapping[bytes, bool]) -> dict[bytes, bool]:
    return {
        name: is_folder for name, is_folder in entries.items() if is_folder or not is_manifest(name)
    }


def _walk(folder: bytes, tree: Tree, seen: set[bytes], skipped: list[bytes]) -> Iterator[bytes]:
    """The data files at any depth, by name. Links are followed, but not twice."""
    if (identity := tree.identity(folder)) in seen:
        return
    seen.add(identity)
    for name, is_folder in sorted(_without_manifests(tree.entries(folder)).items()):
        path = os.path.join(folder, name)
        if is_hidden(name):
            continue
        # Spark names folders as it would files, such as `day.csv`.
        if (side := _SIDE_FILE.fullmatch(name)) and not (is_folder and side[1]):
            skipped.append(path)
        else:
            yield from _walk(path, tree, seen, skipped) if is_folder else [path]


def _first_of(paths: Sequence[bytes]) -> str:
    others = len(paths) - 1
    return as_text(paths[0]) + (f" and {others} other file{'s' * (others > 1)}" if others else "")
