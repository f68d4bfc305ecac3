"""The files in which `keras.fit` keeps a run. A kill at any moment leaves a whole backup."""

import io
import json
import os
import tempfile
import zipfile
from typing import Any

import numpy as np
import tensorflow as tf

from tensorflow_dataops._keras.processes import Processes

_VERSION = 1
_PROGRESS = "progress.npz"
# A save writes the one that is not in use, and then renames a progress file that names it.
_WEIGHTS = ("even.weights.h5", "odd.weights.h5")


def _pack(tree: Any) -> bytes:
    """JSON with arrays in it. Unlike a pickle, this runs no code when it is read."""
    arrays: list[np.ndarray] = []

    def extract_array(value: Any) -> dict[str, Any]:
        arrays.append(np.asarray(value))
        # NumPy's format forgets types such as bfloat16.
        return {"__array__": f"arr_{len(arrays) - 1}", "dtype": arrays[-1].dtype.name}

    text, packed = json.dumps(tree, default=extract_array), io.BytesIO()
    np.savez(packed, *arrays, tree=text)
    return packed.getvalue()


def _unpack(packed: bytes) -> Any:
    with np.load(io.BytesIO(packed)) as arrays:

        def insert_array(value: dict[str, Any]) -> Any:
            if "__array__" not in value:
                return value
            return arrays[value["__array__"]].view(value["dtype"])[()]

        return json.loads(arrays["tree"].item(), object_hook=insert_array)


def _sync(path: str) -> None:
    """Makes a local file survive a power cut. Remote files are durable once they are closed."""
    if "://" not in path:
        descriptor = os.open(path, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)


class Backup:
    """A model's weights, as Keras saves them, and what else the run needs to go on."""

    def __init__(self, folder: str, processes: Processes) -> None:
        self.folder, self._processes = folder, processes
        self._slot = 0
        tf.io.gfile.makedirs(folder)

    def _path(self, name: str) -> str:
        return tf.io.gfile.join(self.folder, name)

    def read(self) -> dict[str, Any] | None:
        """What the last `write` was given besides the model, if there was one."""
        self._processes.all_agree("reading")  # The first may still be writing for an earlier run.
        path = self._path(_PROGRESS)
        if not tf.io.gfile.exists(path):
            return None
        with tf.io.gfile.GFile(path, "rb") as file:
            packed = file.read()
        try:
            stored = _unpack(packed)
        except (EOFError, KeyError, ValueError, zipfile.BadZipFile) as error:
            raise ValueError(f"{path} is damaged. Delete it to start again.") from error
        if stored["version"] != _VERSION:
            raise ValueError(f"{path} is of a later release: its version is {stored['version']}")
        self._slot = stored["slot"]
        return stored["run"]

    def of_another_run(self, cause: Exception) -> ValueError:
        return ValueError(
            f"The backup in {self.folder} is of another run. Delete it, or choose another "
            f"backup_dir. {cause}"
        )

    def of_other_data(self) -> ValueError:
        return ValueError(
            f"The backup in {self.folder} was saved with other files or another selection. To go "
            'on from its weights with the data as it is now, pass on_change="next_epoch" to load. '
            "For a new run, choose another backup_dir."
        )

    def load_weights(self, model: Any) -> None:
        model.load_weights(self._path(_WEIGHTS[self._slot]))

    def write(self, model: Any, run: dict[str, Any]) -> None:
        if self._processes.index > 0:
            # Keras' saving makes and reads variables, which may wait for all processes.
            with tempfile.TemporaryDirectory() as scratch:
                model.save_weights(os.path.join(scratch, _WEIGHTS[0]))
            return
        slot = 1 - self._slot
        weights, temporary = self._path(_WEIGHTS[slot]), self._path(f"{_PROGRESS}.part")
        model.save_weights(weights)
        with tf.io.gfile.GFile(temporary, "wb") as file:
            file.write(_pack({"version": _VERSION, "slot": slot, "run": run}))
        _sync(weights)
        _sync(temporary)
        tf.io.gfile.rename(temporary, self._path(_PROGRESS), overwrite=True)
        _sync(self.folder)
        self._slot = slot

    def remove(self) -> None:
        """Removes these files alone, since the folder may hold others."""
        for path in map(self._path, (_PROGRESS, f"{_PROGRESS}.part", *_WEIGHTS)):
            if self._processes.index == 0 and tf.io.gfile.exists(path):
                tf.io.gfile.remove(path)
        self._processes.all_agree("removed")  # Or another one's next run might still find it.
