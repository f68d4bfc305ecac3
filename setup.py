"""Builds the two libraries for pip. Everything static is in pyproject.toml."""

import os
import subprocess
import sys
from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from glob import glob
from pathlib import Path

from setuptools import Extension, setup
from setuptools.command.build_ext import build_ext

# Build frontends leave the source folder off the path.
sys.path.insert(0, str(Path(__file__).parent))
from build_support import toolchain

# A compiler that has read TensorFlow's headers holds about 1 GB.
MAX_JOBS = 8

StrPath = str | os.PathLike[str]


def sources(*folders: str) -> list[str]:
    return sorted(path for folder in folders for path in glob(f"cc/{folder}/*.cc"))


KERNELS = Extension("tensorflow_dataops._kernels", sources("ops", "kernels"))
BINDINGS = Extension("dataops_records._native", sources("python"))


class BuildLibraries(build_ext):
    """Calls the compiler directly: Python's own flags would add debug data and its RPATH."""

    def get_ext_filename(self, fullname: str) -> str:
        # TensorFlow loads the kernels, so their name carries no Python ABI tag.
        if fullname.endswith("_kernels"):
            return fullname.replace(".", os.sep) + ".so"
        return super().get_ext_filename(fullname)

    def build_extensions(self) -> None:
        core = toolchain.core()
        isal = toolchain.Flags() if os.environ.get("DATAOPS_ISAL") == "0" else toolchain.isal()
        core_objects = self._compile(sources("core"), core.compile_args() + isal.compile_args())
        for library, flags in (KERNELS, toolchain.kernels()), (BINDINGS, toolchain.bindings()):
            # Keeps the build environment's path out of the messages of TensorFlow's macros.
            relative = [f"-ffile-prefix-map={folder}/=" for folder in flags.includes]
            args = flags.compile_args() + relative
            if library is KERNELS:
                args += self._precompile("tensorflow/core/framework/dataset.h", args)
            objects = self._compile(library.sources, args)
            self._run(
                [*objects, *core_objects, *toolchain.SHARED_LDFLAGS]
                + [*toolchain.environment_flags("LDFLAGS"), *flags.ldflags]
                + [*isal.ldflags, *core.ldflags],
                Path(self.get_ext_fullpath(library.name)),
            )

    def run(self) -> None:
        super().run()
        # Only now is the path final: an editable install moves the libraries into the sources.
        kernels = Path(self.get_ext_fullpath(KERNELS.name))
        toolchain.record_tensorflow(kernels.with_name("_built_with.json"))

    def _precompile(self, header: str, args: list[str]) -> list[str]:
        """Returns the flags that spare each kernel most of its compile time."""
        wrapper = Path(self.build_temp, "precompiled.h")
        wrapper.write_text(f'#include "{header}"\n')
        flags = [*args, *toolchain.environment_flags("CXXFLAGS")]
        self._run([*flags, "-x", "c++-header", str(wrapper)], Path(f"{wrapper}.gch"))
        return ["-include", str(wrapper)]

    def _compile(self, files: Iterable[StrPath], args: list[str]) -> list[str]:
        def compile_one(file: StrPath) -> str:
            output = Path(self.build_temp, file).with_suffix(".o")
            self._run(
                [*args, *toolchain.environment_flags("CXXFLAGS"), "-I.", "-c", str(file)], output
            )
            return str(output)

        with ThreadPoolExecutor(min(len(os.sched_getaffinity(0)), MAX_JOBS)) as pool:
            return list(pool.map(compile_one, files))

    def _run(self, args: list[str], output: Path) -> None:
        print("building", output, flush=True)
        output.parent.mkdir(parents=True, exist_ok=True)
        subprocess.run([*toolchain.compiler(), *args, "-o", output], check=True)


def tensorflow_requirement() -> str:
    """TensorFlow's C++ ABI changes with each minor version."""
    installed = toolchain.installed_tensorflow()
    major, minor, *_ = installed["version"].split(".")
    return f"{installed['distribution']}=={major}.{minor}.*"


setup(
    # Typer 0.29 imports pydantic, which doubles the time that the command takes to start.
    install_requires=[tensorflow_requirement(), "protobuf>=4.22", "rich>=13", "typer>=0.16,<0.27"],
    ext_modules=[] if os.environ.get("DATAOPS_SKIP_LIBRARIES") else [KERNELS, BINDINGS],
    cmdclass={"build_ext": BuildLibraries},
)
