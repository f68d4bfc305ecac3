"""What the inputs of a mix mean for its division among workers.

A bare handle says nothing of its past, so only datasets are looked at.
"""

from collections.abc import Iterator, Sequence
from typing import Any

import tensorflow as tf

from tensorflow_dataops._runtime import tf_private


def _sources(inputs: Sequence[Any]) -> Iterator[tf.data.Dataset]:
    for dataset in inputs:
        if isinstance(dataset, tf.data.Dataset):
            yield from tf_private.upstream(dataset)


def has_unseeded_order(datasets: Sequence[Any], control: Any) -> bool:
    """Whether two processes would read `datasets`, steered by `control`, in different orders."""
    return any(map(tf_private.is_unseeded_shuffle, _sources([*datasets, control]))) or any(
        map(tf_private.is_unseeded_random, _sources([control]))
    )


def refuse_partly_sharded(datasets: Sequence[Any]) -> None:
    """A sharded `load` turns auto-sharding off for the whole mix, its other inputs included."""
    loads_shard = [
        any(getattr(found, "is_sharded", False) for found in _sources([dataset]))
        for dataset in datasets
    ]
    if not any(loads_shard):
        return
    for index, dataset in enumerate(datasets):
        if isinstance(dataset, tf.data.Dataset) and not (
            loads_shard[index]
            or any(map(tf_private.is_shard, _sources([dataset])))
            or tf_private.auto_sharding_is_off(dataset)
        ):
            raise ValueError(
                f"dataset {loads_shard.index(True)} of the mix comes from `load(shard=...)` and "
                f"dataset {index} is not sharded, so every worker would get all of it. Shard it "
                "too or, if that is intended, set its auto-shard policy to OFF"
            )
