"""Loads the kernels."""

from pathlib import Path

import tensorflow as tf

kernels = tf.load_op_library(str(Path(__file__).with_name("_kernels.so")))
