"""`load` as a PyTorch dataset. Only this module and `_torch` import PyTorch."""

from collections.abc import Iterator, Mapping
from functools import partial
from types import SimpleNamespace
from typing import Any

from torch import distributed
from torch.utils.data import IterableDataset

from dataops_records import Batches, load
from dataops_records._base.arguments import integer
from dataops_records._base.errors import logger
from dataops_records._torch import callers, pinning
from dataops_records._torch.changed_data import after_change
from dataops_records._torch.iteration import Iteration, Progress, TensorIterator, missed_state
from dataops_records._torch.shared import LoadedState, SharedInts, in_worker, worker

__all__ = ["TFRecordLoader"]

_Shared, _Resume = SharedInts, LoadedState  # Stored pickles have these names.
_STATE_KEYS = {"epoch", "start", "worker"}


def _world() -> tuple[int, int] | None:
    if distributed.is_available() and distributed.is_initialized():
        return distributed.get_rank(), distributed.get_world_size()
    return None


class TFRecordLoader(IterableDataset):
    """Batches of tensors: each iteration is one epoch of `dataops_records.load`.

    Iterate over it directly, since it reads ahead on threads of its own. Under a `DataLoader`, pass
    `batch_size=None`; any number of workers then gives the same batches in the same order.
    Pass it to Lightning's `fit` as it is, and leave it out of Accelerate's `prepare`.

    Numbers become tensors without a copy, and bytes stay NumPy arrays of `bytes`.

    Args:
        files: As for `load`.
        batch_size: Records in a batch of this rank.
        shard: `(index, count)`. The default is this process's rank and the world size, if
            `torch.distributed` is initialised when iteration begins.
        epochs: How many passes over the data one iteration makes. None repeats for ever.
        start: A position or state of `load`, where the first iteration begins.
        pin_memory: Whether tensors come in page-locked memory, which a GPU can copy from while it
            computes. With workers, pass it to the `DataLoader` instead.
        **options: The other arguments of `load`, such as `features`, `shuffle` and `seed`.
    """

    batch_sampler = None  # Lightning reads it from whatever has a `sampler`.
    _pin_memory = False  # For stored pickles.

    def __init__(
        self,
        files: Any,
        batch_size: int,
        *,
        shard: tuple[int, int] | None = None,
        epochs: int | None = 1,
        start: int | str = 0,
        pin_memory: bool = False,
        **options: Any,
    ) -> None:
        self._passes = None if epochs is None else integer("epochs", epochs, 1)
        self._batches = load(files, batch_size, shard=shard, epochs=epochs, **options)
        self._given_shard, self._pin_memory = shard, bool(pin_memory)
        self._parents_shard = (0, 1)
        self._chosen_epoch = SharedInts(-1)  # Shared, so that it reaches persistent workers.
        self._read_by_workers = SharedInts(False)
        self._loads, self._loads_seen = SharedInts(0), 0
        self._resume: LoadedState | None = None
        self._init_tracking()
        if start:
            position = self._batches.replace(start=start, epochs=None).plan.position
            epoch = position // (self._passes * self.num_records) if self._passes else 0
            start = position if self._batches.plan.skips_to_next_epoch(start) else start
            self.load_state_dict({"epoch": epoch, "start": start, "worker": None})

    def _init_tracking(self) -> None:
        """The attributes that a stored pickle may lack."""
        self._iteration: Iteration | None = None  # The latest in this process.
        self._has_new_epoch = SharedInts(False)  # From `set_epoch` until the next batch.
        self._unset_iterations = SharedInts(0)  # How many began with no `set_epoch`; -1 after one.
        self._framework_epoch: int | None = None  # Lightning's or Accelerate's latest count.
        self._prepared: Any = None  # Accelerate's DataLoader, if it iterates in this process.
        self._prefetched = 0  # Batches that Lightning has taken and not used.
        self._parent_allows_ragged = True

    @property
    def num_records(self) -> int:
        """The records of one epoch, over all ranks."""
        return self._batches.num_records

    @property
    def epoch(self) -> int:
        """The epoch that the next iteration gives."""
        if state := self._loaded_state(iterations=0):
            return state["epoch"]
        return max(self._chosen_epoch.value, 0)

    def set_epoch(self, epoch: int) -> None:
        """Chooses the next iterations' order and crops. A state of this same epoch stays loaded."""
        epoch = integer("epoch", epoch)
        self._refuse_double_sharding()
        if (prepared := callers.iterating_accelerate_loader()) is not None:
            self._follow_accelerate(prepared, epoch)
        else:
            self._choose(epoch)
            self._has_new_epoch.value = True

    @property
    def sampler(self) -> Any:
        """Lightning calls `sampler.set_epoch` before each epoch."""
        return vars(self).get("sampler", SimpleNamespace(set_epoch=self._follow_lightning))

    @sampler.setter
    def sampler(self, sampler: Any) -> None:
        self.__dict__["sampler"] = sampler

    def __len__(self) -> int:
        """The batches of a whole iteration, which are as many on every rank."""
        return len(self._run(self.epoch))

    def __iter__(self) -> Iterator[Any]:
        if in_worker() and self._loads_seen != self._loads.value:
            return missed_state()
        self._refuse_double_sharding()
        if not callers.is_accelerate():
            self._prepared = None
        is_stateful = callers.is_stateful_data_loader()
        self._iteration = Iteration(self._next_progress(), is_early=is_stateful)
        self._read_by_workers.value = in_worker()
        # Lightning calls `iter` just to see that it works, which must not use up a state.
        # StatefulDataLoader relies on the opposite to get past the state of a finished epoch.
        uses_state_now = is_stateful or in_worker()
        if self._resume and uses_state_now:
            self._resume.count_iteration()
        is_resumed = self._loaded_state(iterations=int(uses_state_now)) is not None
        on_first_batch = partial(self._begin, None if uses_state_now else self._resume, is_resumed)
        return TensorIterator(
            self._iteration,
            on_first_batch,
            allows_ragged=self._allows_ragged(),
            pins=self._pin_memory and pinning.can_pin(),
        )

    def state_dict(self, steps: int | None = None) -> dict[str, Any]:
        """Where the latest iteration stands, or where the next will begin. It is plain JSON.

        Args:
            steps: How many batches of that iteration have been used, if not all that it gave.
                A plain `DataLoader` with workers needs this, because they read ahead.
        """
        if self._read_by_workers.value and not in_worker():
            if steps is None:
                raise RuntimeError(
                    "A DataLoader's workers read ahead, so this process cannot know where training "
                    "stands. Call state_dict(steps) with the number of batches that this iteration "
                    "has given you, or use torchdata's StatefulDataLoader and its state_dict()."
                )
            progress = self._progress_from(self._loaded_state(iterations=1))
        else:
            progress = self._iteration.progress if self._iteration else self._next_progress()
        if steps is not None:
            steps = integer("steps", steps)
        elif self._prepared is None or not self._iteration:
            steps = max(progress.taken - self._prefetched, 0)
        elif not self._prepared.end_of_dataloader:
            steps = callers.batches_used(self._prepared, progress.taken)
        else:  # Accelerate cannot resume into an iteration without batches.
            epoch = progress.epoch + 1
            return {"epoch": epoch, "start": self._run(epoch).state_after(0), "worker": None}
        layout = self._worker_layout()
        state = {"epoch": progress.epoch, "start": progress.state_after(steps), "worker": layout}
        return {**state, "next_worker": progress.next_worker} if layout else state

    def load_state_dict(self, state: Mapping[str, Any]) -> None:
        """Makes the next iteration go on from `state`, which must be of the same order.

        It must be of the same data too, unless the loader has `on_change="next_epoch"`.
        """
        if not isinstance(state, Mapping) or set(state) - {"next_worker"} != _STATE_KEYS:
            raise ValueError(f"{state!r} did not come from TFRecordLoader.state_dict()")
        if state["worker"] not in (None, self._worker_layout()):
            raise ValueError(
                f"This state is for {state['worker']}, not {self._worker_layout() or 'no workers'}."
                " Only a state saved with num_workers=0, or by state_dict(steps), can change those."
            )
        run = self._run(integer("epoch", state["epoch"]), state["start"])  # Refuses other data now.
        if not in_worker():
            self._loads.value = self._loads_seen = self._loads.value + 1
        elif self._resume:
            self._resume.count_iteration()  # The parent's is superseded.
        chosen, is_deferred = self._chosen_epoch.value, callers.is_stateful_data_loader()
        if run.plan.skips_to_next_epoch(state["start"]):
            is_chosen = bool(self._has_new_epoch.value) and (
                is_deferred or chosen == state["epoch"]
            )
            state = after_change(state, run, self._passes, keeps_epoch=is_chosen)
        if is_deferred and self._has_new_epoch.value:
            if chosen > state["epoch"]:  # The loop loaded the state, and then chose a later epoch.
                state = {**state, "epoch": chosen, "start": None}
        elif is_deferred or chosen < 0:
            self._chosen_epoch.value = state["epoch"]
        self._resume = LoadedState(state)
        self._iteration = None
        self._read_by_workers.value = False

    def __getstate__(self) -> dict[str, Any]:
        # A spawned worker is in no process group, and cannot see who iterates.
        parent = {"_parents_shard": self._shard(), "_parent_allows_ragged": self._allows_ragged()}
        return {**vars(self), **parent, "_iteration": None, "_prepared": None}

    def __setstate__(self, state: dict[str, Any]) -> None:
        if "_iteration" not in state:
            self._init_tracking()
        self.__dict__.update(state)

    def _choose(self, epoch: int) -> None:
        state = self._loaded_state(iterations=0)
        if state and state.get("cut_epoch") == epoch:
            self._resume = LoadedState({**state, "epoch": epoch, "cut_epoch": None})
        elif epoch != self.epoch or not state:
            self._resume = None
        self._chosen_epoch.value, self._unset_iterations.value = epoch, -1
        self._read_by_workers.value = False
        iteration = self._iteration
        if not iteration or not iteration.is_early or iteration.progress.taken > self._prefetched:
            self._iteration = None
        elif iteration.progress.epoch != epoch:
            iteration.progress = self._next_progress()

    def _epoch_for(self, count: int) -> int:
        """For a framework's count of epochs, which starts at 0 even if the loader was resumed.

        After a state of epoch 2 is loaded, the counts 0, 1 and 2 give the epochs 2, 3 and 4.
        """
        previous, self._framework_epoch = self._framework_epoch, count
        if (self._loaded_state(iterations=0) or {}).get("cut_epoch") == count:
            return count
        if previous is None or self._has_new_epoch.value or self._loaded_state(iterations=0):
            return max(self.epoch, count)
        return max(self.epoch + count - previous, 0)

    def _follow_lightning(self, count: int) -> None:
        # It makes a run's first iterator before this call. If there is no length, it also stays
        # one batch ahead.
        self._prefetched = int(self._passes is None and callers.is_lightning())
        if self._iteration:
            self._iteration.is_early = True
        self._choose(self._epoch_for(integer("epoch", count)))

    def _follow_accelerate(self, prepared: Any, count: int) -> None:
        self._choose(self._epoch_for(count))
        if self._next_progress().run.plan.batches == 0:  # It fails on an empty iteration.
            self._choose(self.epoch + 1)
        self._prepared = prepared if prepared.dataset is self and not prepared.num_workers else None

    def _begin(self, unused_state: LoadedState | None, is_resumed: bool) -> None:
        """Called at an iteration's first batch."""
        if unused_state:
            unused_state.count_iteration()
        self._has_new_epoch.value = False
        count, plan = self._unset_iterations.value, self._batches.plan
        if worker()[0] or count < 0 or not (plan.shuffle or plan.has_random_features):
            return
        self._unset_iterations.value = count + 1
        if count and not is_resumed:
            self._unset_iterations.value = -1
            repeated = "order" if plan.shuffle else "random crops and flips"
            logger.warning(
                f"A TFRecordLoader is giving the same {repeated} again. Call its set_epoch(epoch) "
                "before each epoch. Lightning cannot do so through a DataLoader."
            )

    def _refuse_double_sharding(self) -> None:
        ranks, (index, count) = (_world() or (0, 1))[1], self._shard()
        if ranks > 1 and count > 1 and callers.accelerate_shards():
            raise ValueError(
                f"This TFRecordLoader has shard=({index}, {count}), and accelerator.prepare would "
                "divide its batches among the ranks again, so records would be lost. Leave it out "
                "of prepare, since it shards itself; or pass shard=(0, 1) to let Accelerate do it."
            )

    def _allows_ragged(self) -> bool:
        return self._parent_allows_ragged and not callers.accelerate_slices_tensors(self)

    def _shard(self) -> tuple[int, int]:
        if self._given_shard is not None:
            return self._given_shard
        return _world() or self._parents_shard

    def _worker_layout(self) -> str | None:
        """What must not change while several workers each have a state of the same stream."""
        index, count = worker()
        if count == 1:
            return None
        size, shards = self._batches.plan.batch_size, self._shard()[1]
        return f"worker {index} of {count}, with batches of {size} on {shards} shards"

    def _run(self, epoch: int, start: int | str | None = None) -> Batches:
        passes = self._passes or 1
        return self._batches.replace(
            start=epoch * passes * self.num_records if start is None else start,
            epochs=None if self._passes is None else (epoch + 1) * passes,
            shard=self._shard(),
        )

    def _loaded_state(self, iterations: int) -> dict[str, Any] | None:
        """The state that was loaded, unless more than `iterations` have begun since."""
        resume = self._resume
        return resume.state if resume and resume.iterations <= iterations else None

    def _next_progress(self) -> Progress:
        return self._progress_from(self._loaded_state(iterations=0))

    def _progress_from(self, state: Mapping[str, Any] | None) -> Progress:
        index, count = worker()
        state = state or {"epoch": self.epoch, "start": None, "worker": None}
        run, next_worker = self._run(state["epoch"], state["start"]), state.get("next_worker", 0)
        if state["worker"] and state["start"] is not None:
            # A worker's own state already points at its next batch.
            return Progress(run, state["epoch"], 0, count, next_worker)
        # A StatefulDataLoader that was saved on an epoch's last batch goes on with `next_worker`.
        first, end = (index - next_worker) % count, next_worker + (run.plan.batches or 0)
        return Progress(run, state["epoch"], first, count, end % count)
