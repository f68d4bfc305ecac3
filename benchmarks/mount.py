"""A stand-in for a network mount."""

import os
import subprocess
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from benchmarks.measure import Unavailable


def _compile(folder: Path) -> Path:
    try:
        flags = subprocess.check_output(["pkg-config", "--cflags", "--libs", "fuse3"], text=True)
    except (OSError, subprocess.CalledProcessError):
        raise Unavailable("FUSE is missing: install libfuse3-dev, fuse3 and pkg-config") from None
    source, program = Path(__file__).with_name("slow_mount.c"), folder / "slow_mount"
    subprocess.run(["cc", "-O2", source, *flags.split(), "-o", program], check=True)
    return program


@contextmanager
def slow_mount(folder: Path) -> Iterator[Path]:
    """Gives a mirror of `folder` in which each open and each read waits 10 ms."""
    with tempfile.TemporaryDirectory() as scratch:
        mirror = Path(scratch, "mirror")
        mirror.mkdir()
        command = [str(_compile(Path(scratch))), "-f", "-o", "max_threads=256", str(mirror)]
        with subprocess.Popen(command, env={**os.environ, "SLOW_FOLDER": str(folder)}) as server:
            try:
                while not os.path.ismount(mirror):
                    if server.poll() is not None:
                        raise Unavailable("FUSE file systems cannot be mounted here")
                    time.sleep(0.02)
                yield mirror
            finally:
                server.terminate()
