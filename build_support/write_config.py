"""Hands the toolchain's flags to make (config.mk) and Bazel (config.json)."""

import json
import shlex
import sys
import sysconfig
from dataclasses import asdict
from pathlib import Path

from build_support import toolchain


def main(folder: Path) -> None:
    tensorflow = toolchain.compiled_against()
    codecs = toolchain.codecs()
    parts = {
        "core": toolchain.core(),
        "codecs": codecs,
        "isal": toolchain.isal(),
        "kernels": toolchain.kernels(codecs) if tensorflow else toolchain.Flags(),
        "bindings": toolchain.bindings(),
        "shared": toolchain.shared(),
        "shared_core": toolchain.shared_core(),
    }
    variables = {
        "EXT_SUFFIX": [sysconfig.get_config_var("EXT_SUFFIX")],
        "TENSORFLOW_BUILT": list(tensorflow.values()),
    }
    for name, flags in parts.items():
        variables[f"{name.upper()}_CFLAGS"] = flags.compile_args()
        variables[f"{name.upper()}_LDFLAGS"] = flags.ldflags
    lines = [f"{name} := {shlex.join(words)}\n" for name, words in variables.items()]

    folder.mkdir(parents=True, exist_ok=True)
    # The version guard reads this at import.
    (folder / "_built_with.json").write_text(json.dumps(tensorflow) + "\n")
    (folder / "config.json").write_text(json.dumps(parts, default=asdict, indent=2))
    (folder / "config.mk").write_text("".join(lines).replace("$", "$$"))
    core = "ISA-L" if parts["isal"].cflags else "zlib only (no ISA-L)"
    print("Configured for", *(variables["TENSORFLOW_BUILT"] or ["no TensorFlow"]), "and", core)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
