"""Runs at the start of the tests' child processes, and makes them import TensorFlow faster.

TensorFlow and Keras import these optional packages if they are installed, which takes a third of
the time. They are hidden for that long, so a child can still import them itself.
"""

import os
import sys

OPTIONAL = {"jax", "matplotlib", "pandas", "scipy"}


class HideFromTensorFlow:
    @staticmethod
    def find_spec(name, path=None, target=None):
        if name not in OPTIONAL or os.environ.get("KERAS_BACKEND", "tensorflow") != "tensorflow":
            return None
        spec = getattr(sys.modules.get("tensorflow"), "__spec__", None)
        if getattr(spec, "_initializing", False):
            raise ModuleNotFoundError(f"No module named {name!r}", name=name)
        return None


sys.meta_path.insert(0, HideFromTensorFlow)
