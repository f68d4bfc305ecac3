"""The compiler flags of every build, and the probes of this machine that they depend on."""

import os
import shlex
import subprocess
import sysconfig
from dataclasses import dataclass, field
from importlib import metadata
from pathlib import Path

import pybind11

from build_support.backend import wants_tensorflow

_CFLAGS = ["-std=c++17", "-DNDEBUG", "-fPIC", "-pthread", "-Wall", "-Wextra"]
_PLUGIN_CFLAGS = [*_CFLAGS, "-O2", "-fvisibility=hidden"]
# In the order of linking: a library comes before those that it uses.
_CODECS = ["jpeg", "png", "webp", "deflate", "zstd", "snappy", "z"]


@dataclass(frozen=True)
class Flags:
    """How one part of the C++ code is compiled and linked."""

    cflags: list[str] = field(default_factory=list)
    includes: list[str] = field(default_factory=list)
    ldflags: list[str] = field(default_factory=list)

    def compile_args(self) -> list[str]:
        # As system headers, other projects' code stays out of our warnings.
        return self.cflags + [arg for folder in self.includes for arg in ("-isystem", folder)]


def compiler() -> list[str]:
    return shlex.split(os.environ.get("CXX", "g++"))


def core() -> Flags:
    # Without these two, every call between the core's exported functions would stay a call.
    inlining = ["-fno-semantic-interposition", "-fvisibility-inlines-hidden"]
    return Flags([*_CFLAGS, "-O3", *inlining], ldflags=["-pthread"])


def codecs() -> Flags:
    """The libraries for compression and images, of which TensorFlow and Pillow have other versions.

    They are linked statically and hidden, so that no call can end up in another version. One that
    the system has only as a shared library is linked as that; see `kernels`.
    """
    libraries = [f"-l:lib{name}.a" if _can_embed(name) else f"-l{name}" for name in _CODECS]
    if _can_embed("sharpyuv"):  # A part of libwebp until its version 1.3.
        libraries.append("-l:libsharpyuv.a")
    return Flags(ldflags=libraries)


def _can_embed(name: str) -> bool:
    archive = ["-Wl,--whole-archive", f"-l:lib{name}.a", "-Wl,--no-whole-archive"]
    options = ["-shared", "-fPIC", "-Wl,--wrap=stderr,--exclude-libs=ALL,-z,text"]
    return _links(Path(__file__).with_name("stderr_copy.cc").read_text(), [*options, *archive])


def _links(source: str, flags: list[str]) -> bool:
    user_flags = [*environment_flags("CXXFLAGS"), *environment_flags("LDFLAGS")]
    command = [*compiler(), *user_flags, "-xc++", "-", "-o", os.devnull, *flags]
    probe = subprocess.run(command, input=source.encode(), capture_output=True, check=False)
    return probe.returncode == 0


def shared_core() -> Flags:
    """The core is a library of its own, so that kernels and bindings share threads and budgets."""
    options = "-soname,libdataops_core.so,-Bsymbolic,--version-script=build_support/core.lds"
    return Flags(ldflags=["-shared", f"-Wl,{options}", "-Wl,--wrap=stderr,--no-undefined"])


def shared() -> Flags:
    """For the two libraries that use the core."""
    options = "-rpath,$ORIGIN/../dataops_records,--version-script=build_support/exports.lds"
    return Flags(ldflags=["-shared", "-pthread", f"-Wl,{options}"])


def isal() -> Flags:
    """What the core adds to use ISA-L: nothing if a program cannot be linked with it."""
    flags = Flags(["-DDATAOPS_WITH_ISAL"], ldflags=["-lisal"])
    program = "#include <isa-l.h>\nint main() { return crc32_iscsi(nullptr, 0, 0); }"
    return flags if _links(program, flags.ldflags) else Flags()


def kernels(codecs: Flags) -> Flags:
    import tensorflow as tf

    abi = [flag for flag in tf.sysconfig.get_compile_flags() if flag.startswith("-D")]
    # Without the last slash, the linker stores TensorFlow's symbol version "tensorflow" as the tail
    # of this string, which auditwheel then overwrites.
    rpath = "-Wl,-rpath,$ORIGIN/../tensorflow/"
    # When the kernels load the core, it takes each function from the first of their libraries that
    # has it, so shared codecs must come before TensorFlow.
    shared_codecs = [flag for flag in codecs.ldflags if not flag.endswith(".a")]
    first = ["-Wl,--push-state,--no-as-needed", *shared_codecs, "-Wl,--pop-state"]
    return _with_headers(
        [*_PLUGIN_CFLAGS, *abi],
        [tf.sysconfig.get_include()],
        [*first, *tf.sysconfig.get_link_flags(), "-Wl,--no-undefined", rpath],
    )


def bindings() -> Flags:
    includes = [pybind11.get_include(), sysconfig.get_path("include")]
    return _with_headers(_PLUGIN_CFLAGS, includes, [])


def _with_headers(cflags: list[str], includes: list[str], ldflags: list[str]) -> Flags:
    # Keeps the build environment's path out of the messages of the headers' macros.
    relative = [f"-ffile-prefix-map={folder}/=" for folder in includes]
    return Flags([*cflags, *relative], includes, ldflags)


def environment_flags(name: str) -> list[str]:
    return shlex.split(os.environ.get(name, ""))


def compiled_against() -> dict[str, str]:
    """TensorFlow's distribution (tensorflow, tensorflow-cpu, ...) and version, if it is wanted."""
    if not wants_tensorflow():
        return {}
    names = metadata.packages_distributions().get("tensorflow")
    if not names:
        raise SystemExit(
            "Before building with --no-build-isolation, install TensorFlow. To do without it, set "
            "DATAOPS_TENSORFLOW=0."
        )
    return {"distribution": names[0].replace("_", "-"), "version": metadata.version(names[0])}
