"""Loads the kernels, once sure that this is the TensorFlow they were compiled against.

TensorFlow's C++ ABI differs between builds, and a mismatch may crash rather than fail to load.
"""

import json
from importlib import metadata
from pathlib import Path

import tensorflow as tf

_HERE = Path(__file__).parent


def _minor(version: str) -> str:
    return ".".join(version.split(".")[:2])


def _running_distribution(expected: str) -> str:
    try:
        if _minor(metadata.version(expected)) == _minor(tf.__version__):
            return expected
    except metadata.PackageNotFoundError:
        pass
    # This reads the file list of every installed package, so it is kept off the usual path.
    # A TensorFlow that pip did not install has no name, and is judged by its version alone.
    names = metadata.packages_distributions().get("tensorflow", [expected])
    return names[0].replace("_", "-")


def _compiled_against() -> tuple[str, str]:
    try:
        built = json.loads((_HERE / "_built_with.json").read_text())
    except FileNotFoundError:
        raise ImportError(
            f"The kernels in {_HERE} have not been built. Run `make` in that checkout or, to use "
            "an installed tensorflow_dataops, start Python in another folder."
        ) from None
    return built["distribution"], built["version"]


def _check_tensorflow() -> None:
    distribution, version = _compiled_against()
    running = _running_distribution(distribution)
    if (running, _minor(tf.__version__)) != (distribution, _minor(version)):
        raise ImportError(
            f"tensorflow_dataops was compiled against {distribution} {version}, but this is "
            f"{running} {tf.__version__}. Either rebuild it for this TensorFlow, by running "
            "`pip install setuptools pybind11 && pip install --no-build-isolation .` in its "
            f"source folder, or go back with `pip install '{distribution}=={_minor(version)}.*'`."
        )


_check_tensorflow()
kernels = tf.load_op_library(str(_HERE / "_kernels.so"))
