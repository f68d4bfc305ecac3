"""Finds out, once, whether our image code gives the bits that this build of TensorFlow gives.

That depends on the processor and on how each was compiled. What differs is left to TensorFlow.
"""

import functools

import numpy as np
import tensorflow as tf

from tensorflow_dataops._runtime import tf_private
from tensorflow_dataops._vectorize.columns import Shared, Stacked
from tensorflow_dataops._vectorize.formulas import Formulas, Line


def _noise() -> np.ndarray:
    return np.random.default_rng(0).integers(256, size=(29, 37, 3), dtype=np.uint8)


def _gives(line: Line, expected: tf.Tensor) -> bool:
    formulas = Formulas(tf.constant(1, tf.int64))
    formulas.write({line: tf.TensorSpec.from_tensor(expected)})
    column = formulas.written[line]
    return isinstance(column, Stacked) and np.array_equal(column.tensor[0], expected)


@functools.cache
def jpegs_match() -> bool:
    with tf.init_scope(), tf_private.eager_mode(), tf.device("CPU"):
        text = tf.io.encode_jpeg(_noise(), quality=100)
        return all(
            _gives(
                Line("decode_image", [Shared(text)], [3, is_fast]),
                tf.io.decode_jpeg(text, 3, dct_method=method),
            )
            for is_fast, method in enumerate(["INTEGER_ACCURATE", ""])
        )


@functools.cache
def resizing_matches() -> bool:
    with tf.init_scope(), tf_private.eager_mode(), tf.device("CPU"):
        images, size = tf.constant(_noise()[np.newaxis]), tf.constant([41, 23])
        line = Line("resize_bilinear", [Shared(images), Shared(size)], [0, 1])
        return _gives(line, tf.image.resize(images, size))
