"""The processes that train one model together. workers.py has those of tf.distribute."""

import zlib
from contextlib import AbstractContextManager, nullcontext
from typing import Any

import keras
import numpy as np

from tensorflow_dataops._datasets.load import LoadedDataset


class Processes:
    """This one alone, or all those of JAX.

    Attributes:
        index, count: This one's number, and how many there are.
    """

    def __init__(self) -> None:
        self.index, self.count = 0, 1
        if keras.backend.backend() == "jax":
            import jax

            self.index, self.count = jax.process_index(), jax.process_count()

    def all_agree(self, text: str) -> bool:
        """Waits for every process to call this, and says whether all gave the same text."""
        own = zlib.crc32(text.encode())
        return self.count == 1 or bool((self._gather(own) == own).all())

    def _gather(self, number: int) -> np.ndarray:
        from jax.experimental import multihost_utils

        return multihost_utils.process_allgather(np.uint32(number))

    def replica_values(self) -> dict[str, np.ndarray]:
        """For the variables that differ among replicas, by number: a row of bytes for each one.

        Such are the moving statistics of BatchNormalization, of which Keras saves only the first.
        """
        return {}

    def restore_replicas(self, values: dict[str, np.ndarray]) -> None:
        """Takes what `replica_values` gave."""

    def own_part(self, train: LoadedDataset) -> LoadedDataset:
        """What this process reads. Refuses what Keras would rebatch, since steps are counted."""
        distribution, plan = keras.distribution.distribution(), train.plan
        if plan.shard.replicas_each > 1:
            raise ValueError(
                "Keras divides each batch among the replicas, so shard= must not do that"
            )
        divides = distribution and distribution.auto_shard_dataset and self.count > 1
        is_even = train.is_padded or plan.drop_remainder or plan.num_records % plan.batch_size == 0
        if divides and (train.is_sharded or not is_even):
            raise ValueError(
                "With several processes, pass auto_shard_dataset=False to the distribution, and "
                "shard= and drop_remainder=True or pad_remainder=True to load."
            )
        return train

    def training(self) -> AbstractContextManager[None]:
        """Lasts for all calls of `fit`."""
        return nullcontext()

    def fit(self, model: keras.Model, data: LoadedDataset, **arguments: Any) -> Any:
        """Calls `model.fit` on what `own_part` gave, perhaps from another start."""
        return model.fit(data, **arguments)
