"""`cardinality`."""

import tensorflow as tf

from tensorflow_dataops._runtime.interrupts import answer_ctrl_c
from tensorflow_dataops._runtime.plugin import kernels
from tensorflow_dataops._runtime.tf_private import handle_of


def cardinality(dataset: tf.data.Dataset, exact: bool = False) -> tf.Tensor:
    """The number of elements as a scalar `tf.int64`: -1 for infinite, -2 for unknown.

    Args:
      dataset: Any dataset.
      exact: Whether to run the whole pipeline and count, when the number is unknown or
        could be wrong. That does not return if the dataset is endless without being known to be.
    """
    if not isinstance(dataset, tf.data.Dataset):
        raise TypeError(f"`dataset` must be a dataset, not {type(dataset).__name__}")
    answer_ctrl_c()
    return kernels.data_ops_dataset_cardinality(handle_of(dataset), exact=exact)
