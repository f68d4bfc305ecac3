"""Finds the paths that a glob matches."""

import fnmatch
import os
import re
from collections.abc import Iterator, Sequence

from dataops_records._storage.trees import Tree, root_of

_WILDCARD = re.compile(rb"[*?[]")


def has_wildcard(path: bytes) -> bool:
    return _WILDCARD.search(path) is not None


def could_be_name(text: bytes, folder: bytes) -> bool:
    """A name may hold a glob's characters. Only on local disks is `*` worth a look-up."""
    return b"*" not in text or not root_of(folder)


def is_hidden(name: bytes) -> bool:
    return name.startswith(b".")


def match(pattern: bytes, tree: Tree) -> dict[bytes, bool]:
    """Whether each match is a folder, sorted by path."""
    root = root_of(pattern) or pattern[: len(pattern) - len(pattern.lstrip(b"/"))]
    if root_of(pattern):  # Each question about a folder on the way would be a request.
        root = max(root, re.split(rb"[*?[]", pattern)[0].rpartition(b"/")[0] + b"/", key=len)
    parts = [part for part in pattern[len(root) :].split(b"/") if part]
    found = _below(root, parts, tree, set())
    return dict(sorted(each for each in found if each[1] or not pattern.endswith(b"/")))


def _matcher(part: bytes) -> re.Pattern[str]:
    # Python's globs lack two spellings that TensorFlow's and the shell's have.
    text = re.sub(r"\\([*?[\]\\])", r"[\1]", os.fsdecode(part)).replace("[^", "[!")
    return re.compile(fnmatch.translate(text))


def _below(
    folder: bytes, parts: Sequence[bytes], tree: Tree, seen: set[tuple[bytes, int]]
) -> Iterator[tuple[bytes, bool]]:
    """The matches of `parts` in `folder`. `seen` keeps `**` from entering a folder twice."""
    if not parts:
        yield folder or b".", True
        return
    part, rest = parts[0], parts[1:]
    if part == b"**":
        yield from _at_any_depth(folder, rest, tree, seen)
        return
    literal = os.path.join(folder, part)
    if could_be_name(part, folder) and (is_folder := tree.is_folder(literal)) is not None:
        found = {part: is_folder}
    elif has_wildcard(part):
        matcher, prefix = _matcher(part), re.split(rb"[*?[\\]", part)[0]
        found = {
            name: is_folder
            for name, is_folder in tree.entries(folder, prefix).items()
            if matcher.match(os.fsdecode(name)) and (is_hidden(part) or not is_hidden(name))
        }
    else:
        return
    for name, is_folder in sorted(found.items()):
        if is_folder:
            yield from _below(os.path.join(folder, name), rest, tree, seen)
        elif not rest:
            yield os.path.join(folder, name), False


def _at_any_depth(
    folder: bytes, rest: Sequence[bytes], tree: Tree, seen: set[tuple[bytes, int]]
) -> Iterator[tuple[bytes, bool]]:
    if (visit := (tree.identity(folder), len(rest))) in seen:
        return
    seen.add(visit)
    # With nothing behind it, `**` is this folder, which stands for all that is in it.
    yield from _below(folder, rest, tree, seen)
    if rest:
        for name, is_folder in sorted(tree.entries(folder).items()):
            if is_folder and not is_hidden(name):
                yield from _at_any_depth(os.path.join(folder, name), rest, tree, seen)
