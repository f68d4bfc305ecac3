"""Checks that includes point one way: each folder of cc/ may include only the folders below it."""

import re
import sys
from collections.abc import Iterator
from pathlib import Path

_CORE = ["core/reader", "core/arrow", "core/write", "core/example", "core/transform"]
# What each folder uses directly. It may also include whatever those use.
_USES = {
    "core/base": [],
    "core/io": ["core/base"],
    "core/format": ["core/io"],
    "core/index": ["core/format"],
    "core/reader": ["core/index"],
    "core/arrow": ["core/load"],
    "core/load": ["core/rows"],
    "core/rows": ["core/index", "core/decode"],
    "core/write": ["core/index"],
    "core/example": ["core/base"],
    "core/decode": ["core/example"],
    "core/fusion": ["core/decode"],
    "core/transform": ["core/base"],
    "kernels/common": ["core/index"],
    "kernels/strings": ["kernels/common"],
    "kernels/parse": ["kernels/strings", "core/decode"],
    "kernels/reader": ["kernels/strings", "core/reader"],
    "kernels/load": ["kernels/parse", "core/load"],
    "kernels/rows": ["kernels/parse", "core/fusion"],
    "kernels/groups": ["kernels/reader", "kernels/rows"],
    "kernels/transform": ["kernels/common", "core/transform"],
    "ops": [],
    "python": _CORE,
    "tests": [*_CORE, "core/fusion"],
    "fuzz": ["tests"],
}
_KNOW_TENSORFLOW = ("kernels/", "ops")


def _reach(folder: str) -> set[str]:
    return {folder}.union(*map(_reach, _USES[folder]))


def _folder_of(path: str) -> str:
    return next((folder for folder in _USES if path.startswith(f"cc/{folder}/")), "")


def faults(root: Path) -> Iterator[str]:
    for file in sorted(root.glob("cc/**/*.[ch]*")):
        name = file.relative_to(root).as_posix()
        if not (folder := _folder_of(name)):
            yield f"{name} is in no known folder"
            continue
        for included in re.findall(r'^#include "(.*)"', file.read_text(), re.MULTILINE):
            foreign = not included.startswith("cc/") and folder.startswith(_KNOW_TENSORFLOW)
            if not foreign and _folder_of(included) not in _reach(folder):
                yield f"{name} must not include {included}"


if __name__ == "__main__":
    sys.exit("\n".join(faults(Path())) or 0)
