"""The processes that train one model together, which Keras has only with JAX."""

import zlib

import keras
import numpy as np


def count() -> int:
    if keras.backend.backend() != "jax":
        return 1
    import jax

    return jax.process_count()


def is_first() -> bool:
    if count() == 1:
        return True
    import jax

    return jax.process_index() == 0


def all_agree(text: str) -> bool:
    """Waits for every process to call this, and says whether all gave the same text."""
    if count() == 1:
        return True
    from jax.experimental import multihost_utils

    own = np.uint32(zlib.crc32(text.encode()))
    return bool((multihost_utils.process_allgather(own) == own).all())
