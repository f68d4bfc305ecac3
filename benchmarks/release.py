"""Builds `dataops_records` as the first release had it, to compare with."""

import io
import subprocess
import sysconfig
import tarfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from benchmarks.measure import CORES, Unavailable
from build_support import toolchain

COMMIT = "74c288c"


def built_in(data: Path) -> Path:
    """The folder that holds the package."""
    folder = data / COMMIT
    library = folder / f"dataops_records/_native{sysconfig.get_config_var('EXT_SUFFIX')}"
    if library.exists():
        return folder
    command = ["git", "archive", COMMIT, "cc/core", "cc/python", "dataops_records"]
    archive = subprocess.run(command, capture_output=True, check=False)
    if archive.returncode != 0:
        raise Unavailable(f"this needs a checkout that has commit {COMMIT}")
    with tarfile.open(fileobj=io.BytesIO(archive.stdout)) as sources:
        sources.extractall(folder)
    core, isal = toolchain.core(), toolchain.isal()
    flags = [*toolchain.bindings().compile_args(), *core.cflags, *isal.cflags, "-w", f"-I{folder}"]

    def compiled(source: Path) -> Path:
        target = source.with_suffix(".o")
        subprocess.run([*toolchain.compiler(), *flags, "-c", source, "-o", target], check=True)
        return target

    with ThreadPoolExecutor(CORES) as pool:
        objects = list(pool.map(compiled, folder.glob("cc/*/*.cc")))
    linking = ["-shared", *isal.ldflags, *core.ldflags, "-o", library]
    subprocess.run([*toolchain.compiler(), *objects, *map(str, linking)], check=True)
    return folder
