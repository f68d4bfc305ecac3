"""setuptools as a build backend, which asks for TensorFlow only if the kernels are wanted."""

import os
from collections.abc import Mapping

from setuptools.build_meta import *  # noqa: F403

# What pip and configure.sh compile against. With --no-build-isolation, it is the installed one.
TENSORFLOW = "tensorflow==2.22.*"


def wants_tensorflow() -> bool:
    return os.environ.get("DATAOPS_TENSORFLOW") != "0"


def _requires(config_settings: Mapping[str, object] | None = None) -> list[str]:
    # setuptools' own hooks would run setup.py, which looks at the TensorFlow asked for here.
    return [TENSORFLOW] if wants_tensorflow() else []


get_requires_for_build_editable = _requires
get_requires_for_build_sdist = _requires
get_requires_for_build_wheel = _requires
