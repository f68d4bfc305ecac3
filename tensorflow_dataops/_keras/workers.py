"""The workers of a MultiWorkerMirroredStrategy.

Left to itself, Keras would auto-shard the data, and the workers' steps could not be counted. Here
each worker loads its own shard, with one batch a step for each of its replicas.
"""

import contextlib
import functools
import itertools
import zlib
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from typing import Any

import keras
import numpy as np
import tensorflow as tf

from dataops_records._internal import Shard
from tensorflow_dataops._datasets.load import LoadedDataset
from tensorflow_dataops._keras.processes import Processes
from tensorflow_dataops._keras.schedule import steps_in
from tensorflow_dataops._runtime import tf_private


@contextlib.contextmanager
def _overriding(target: object, name: str, method: Any) -> Iterator[None]:
    """For this object alone. Keras would track an attribute that is set in the usual way."""
    earlier = vars(target).get(name)
    vars(target)[name] = method
    try:
        yield
    finally:
        del vars(target)[name]
        if earlier is not None:
            vars(target)[name] = earlier


def _step_by_step(function: Callable[[Any], Any], steps: int) -> Callable[[Any], Any]:
    """Given a list, Keras loops in Python. Its loop in a graph cannot hold the collective ops."""

    def run(iterator: Iterator[Any]) -> Any:
        if not (batches := list(itertools.islice(iterator, steps))):
            raise StopIteration
        return function(batches)

    return run


class Workers(Processes):
    def __init__(self, model: keras.Model) -> None:
        self._model, self._strategy = model, model.distribute_strategy
        own = self._strategy.experimental_local_results(
            self._strategy.experimental_distribute_values_from_function(
                lambda context: context.replica_id_in_sync_group
            )
        )
        self._replicas_each = len(own)
        self.index = int(own[0]) // len(own)
        self.count = self._strategy.num_replicas_in_sync // len(own)
        gather = functools.partial(self._strategy.gather, axis=0)
        self._all_gather = tf.function(gather, reduce_retracing=True, autograph=False)

    def _gather(self, number: int) -> np.ndarray:
        return self._of_all_replicas([np.array([number], np.int64)] * self._replicas_each)

    def _of_all_replicas(self, own: Sequence[np.ndarray]) -> np.ndarray:
        """Given a vector of int64 for each local replica, a matrix with a row for every replica."""
        values = self._strategy.experimental_distribute_values_from_function(
            lambda context: tf.constant(own[context.replica_id_in_sync_group % len(own)])
        )
        return self._all_gather(values).numpy().reshape(self._strategy.num_replicas_in_sync, -1)

    def _copies(self) -> list[Sequence[tf.Variable]]:
        """Of each variable, those of the local replicas. Trained ones never differ."""
        return [
            () if each.trainable else self._strategy.experimental_local_results(each.value)
            for each in self._model.variables + self._model.metrics_variables
        ]

    def replica_values(self) -> dict[str, np.ndarray]:
        copies = self._copies()
        replicas = range(self._replicas_each)

        def bytes_of(number: int, replica: int) -> bytes:
            return np.asarray(copies[number][replica]).tobytes() if copies[number] else b""

        own = [[zlib.crc32(bytes_of(n, r)) for n in range(len(copies))] for r in replicas]
        checksums = self._of_all_replicas([np.array(each, np.int64) for each in own])
        if not (uneven := np.flatnonzero((checksums != checksums[0]).any(axis=0)).tolist()):
            return {}
        joined = (b"".join(bytes_of(number, replica) for number in uneven) for replica in replicas)
        words = [np.frombuffer(each + bytes(-len(each) % 8), np.int64) for each in joined]
        ends = np.cumsum([len(bytes_of(number, 0)) for number in uneven])
        parts = np.split(self._of_all_replicas(words).view(np.uint8), ends, axis=1)
        return dict(zip(map(str, uneven), parts[:-1], strict=True))

    def restore_replicas(self, values: dict[str, np.ndarray]) -> None:
        copies, first = self._copies(), self.index * self._replicas_each
        for number, rows in values.items():
            if len(rows) != self._strategy.num_replicas_in_sync:
                return  # Other replicas all go on from what Keras has saved.
            for copy, row in zip(copies[int(number)], rows[first:], strict=False):
                value = np.frombuffer(row.tobytes(), copy.dtype.as_numpy_dtype)
                copy.assign(value.reshape(copy.shape))

    def own_part(self, train: LoadedDataset) -> LoadedDataset:
        """With the same number of records in a step of all workers."""
        plan, replicas = train.plan, self._strategy.num_replicas_in_sync
        if plan.shard.pipelines not in (1, self.count):
            raise ValueError(
                f"The data has {plan.shard.pipelines} shards, but there are {self.count} workers. "
                "Leave shard= out, and dataops.keras.fit gives each worker its own."
            )
        records = plan.batch_size * plan.shard.pipelines * plan.shard.replicas_each
        if records % replicas:
            raise ValueError(
                f"A step has {records} records, which {replicas} replicas cannot share evenly. "
                "Choose another batch size."
            )
        shard = Shard(self.index, self.count, self._replicas_each)
        own = replace(plan, shard=shard, batch_size=records // replicas)
        return train._with_plan(own.starting_at(plan.state_after(0)))

    @contextlib.contextmanager
    def training(self) -> Iterator[None]:
        """Mends the faults that stop the `fit` of Keras 3 on more than one worker."""
        strategy, model = self._strategy, self._model
        reduce, build = strategy.reduce, model._maybe_symbolic_build

        # Keras averages the scalars of its logs over their first axis.
        def reduce_scalars_too(reduce_op: Any, value: Any, axis: int | None) -> Any:
            first = strategy.experimental_local_results(value)[0]
            is_scalar = axis == 0 and tf.convert_to_tensor(first).shape.rank == 0
            return reduce(reduce_op, value, None if is_scalar else axis)

        # To learn the shapes, it averages a whole nest of features over the replicas.
        def build_from_own_batch(iterator: Any = None, data_batch: Any = None) -> None:
            for *_, batches in () if iterator is None else iterator:
                data_batch = strategy.experimental_local_results(next(batches))[0]
                break
            build(data_batch=data_batch)

        with contextlib.ExitStack() as stack:
            stack.enter_context(_overriding(strategy, "reduce", reduce_scalars_too))
            stack.enter_context(_overriding(model, "_maybe_symbolic_build", build_from_own_batch))
            if (steps := model.steps_per_execution) > 1:
                model.make_train_function()
                model.make_test_function()
                for name in ("train_function", "test_function"):
                    function = _step_by_step(getattr(model, name), steps)
                    stack.enter_context(_overriding(model, name, function))
            yield

    def fit(self, model: keras.Model, data: LoadedDataset, **arguments: Any) -> Any:
        if class_weight := arguments.pop("class_weight", None):
            # Keras would call `map` on the distributed dataset, which has none.
            from keras.src.trainers.data_adapters.tf_dataset_adapter import make_class_weight_map_fn

            data = data.map(make_class_weight_map_fn(class_weight))
        if isinstance(validation := arguments.get("validation_data"), LoadedDataset):
            arguments["validation_data"] = self._distributed(self.own_part(validation))
        return model.fit(self._distributed(data), **arguments)

    def _distributed(self, own: LoadedDataset) -> tf.distribute.DistributedDataset:
        distributed = self._strategy.distribute_datasets_from_function(lambda _: own)
        if steps := steps_in(own):
            tf_private.set_steps(distributed, steps)
        return distributed
