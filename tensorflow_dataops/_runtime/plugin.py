"""Loads the kernels, once sure that this is the TensorFlow they were compiled against.

TensorFlow's C++ ABI differs between builds, and a mismatch may crash rather than fail to load.
"""

import json
from importlib import metadata
from pathlib import Path
from typing import Any

_PACKAGE = Path(__file__).parents[1]


def _minor(version: str) -> str:
    return ".".join(version.split(".")[:2])


def _running_distribution(expected: str, version: str) -> str:
    try:
        if _minor(metadata.version(expected)) == _minor(version):
            return expected
    except metadata.PackageNotFoundError:
        pass
    # This reads the file list of every installed package, so it is kept off the usual path.
    # A TensorFlow that pip did not install has no name, and is judged by its version alone.
    names = metadata.packages_distributions().get("tensorflow", [expected])
    return names[0].replace("_", "-")


def _compiled_against() -> tuple[str, str]:
    try:
        built = json.loads((_PACKAGE / "_built_with.json").read_text())
    except FileNotFoundError:
        raise ImportError(
            f"The kernels in {_PACKAGE} have not been built. Run `make` in that checkout or, to "
            "use an installed tensorflow_dataops, start Python in another folder."
        ) from None
    if not built:
        raise ImportError(
            "This package was installed with DATAOPS_TENSORFLOW=0, so it has no TensorFlow ops. "
            "`import dataops_records` and the `dataops` command work without them. To get the "
            "rest, run `pip install .` in its source folder again, without that variable."
        )
    return built["distribution"], built["version"]


def _load_kernels() -> Any:
    distribution, version = _compiled_against()
    import tensorflow as tf  # Only now is it known to be installed.

    running = _running_distribution(distribution, tf.__version__)
    if (running, _minor(tf.__version__)) != (distribution, _minor(version)):
        raise ImportError(
            f"tensorflow_dataops was compiled against {distribution} {version}, but this is "
            f"{running} {tf.__version__}. Either rebuild it for this TensorFlow, by running "
            "`pip install setuptools pybind11 && pip install --no-build-isolation .` in its "
            f"source folder, or go back with `pip install '{distribution}=={_minor(version)}.*'`."
        )
    return tf.load_op_library(str(_PACKAGE / "_kernels.so"))


kernels = _load_kernels()
