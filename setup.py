"""Builds the libraries for pip. Everything static is in pyproject.toml."""

import os
import subprocess
from pathlib import Path

from setuptools import Extension, setup
from setuptools.command.build_ext import build_ext

from build_support import toolchain, write_config

# A compiler that has read TensorFlow's headers holds about 1 GB.
MAX_JOBS = 8
# Makes the wheel one for this platform and this Python.
BINDINGS = Extension("dataops_records._native", [])


class BuildLibraries(build_ext):
    """Leaves the work to the makefile that a checkout uses."""

    def run(self) -> None:
        if not self.extensions:
            return
        # In a checkout, build/ is the Makefile's. An sdist uses that name so that ccache finds the
        # objects of the checkout that it was made from.
        folder = self.build_temp if Path("Makefile").exists() else "build"
        write_config.main(Path(folder))
        makefiles = [f"{folder}/config.mk", "build_support/libraries.mk"]
        subprocess.run(
            [
                "make",
                f"--jobs={min(len(os.sched_getaffinity(0)), MAX_JOBS)}",
                *(f"--file={path}" for path in makefiles),
                f"BUILD={folder}",
                f"PACKAGES={'.' if self.inplace or self.editable_mode else self.build_lib}",
                "libraries",
            ],
            check=True,
        )


def tensorflow_requirements() -> list[str]:
    """TensorFlow's C++ ABI changes with each minor version."""
    if not (installed := toolchain.compiled_against()):
        return []
    major, minor, *_ = installed["version"].split(".")
    return [f"{installed['distribution']}=={major}.{minor}.*"]


setup(
    install_requires=[
        *tensorflow_requirements(),
        "boto3>=1.34; python_version >= '3.11'",  # Finds AWS's credentials for obstore.
        "google-auth>=2.30,<3; python_version >= '3.11'",  # And Google's.
        "ml_dtypes>=0.4",  # NumPy's bfloat16.
        "numpy>=1.26",
        "obstore>=0.12,<0.13; python_version >= '3.11'",
        "pillow>=11",  # Writes PNGs.
        "protobuf>=4.22",
        "requests>=2.32,<3; python_version >= '3.11'",
        "rich>=13",
        # Typer 0.29 imports pydantic, which doubles the time that the command takes to start.
        "typer>=0.16,<0.27",
    ],
    ext_modules=[] if os.environ.get("DATAOPS_SKIP_LIBRARIES") else [BINDINGS],
    cmdclass={"build_ext": BuildLibraries},
)
