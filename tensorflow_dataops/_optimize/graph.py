"""A pipeline as a graph of steps, and what the rewriter needs to know of each before it begins."""

import collections
from collections.abc import Iterable, Iterator, Sequence

import tensorflow as tf

from tensorflow_dataops._datasets.reader import TFRecordDataset
from tensorflow_dataops._optimize import precision
from tensorflow_dataops._optimize.steps import is_seeded, known, steps_of
from tensorflow_dataops._runtime import tf_private
from tensorflow_dataops._runtime.tf_private import Step
from tensorflow_dataops._vectorize.precision import Precision
from tensorflow_dataops._vectorize.program import Effect, Node, Program, Unsupported
from tensorflow_dataops._vectorize.steps import reshuffles

# Smaller batches would not pay for the work of starting one.
SMALLEST_BATCH = 8

_DIVIDING = ("take", "skip", "shard")
_SHUFFLES = ("shuffle", "shuffle_and_repeat")
# These do not look at their elements, so a map gives the same before or after them.
IGNORING_ELEMENTS = (
    *_DIVIDING,
    *_SHUFFLES,
    "repeat",
    "prefetch",
    "with_options",
    "assert_cardinality",
)
JOINING = ("zip", "concatenate", "sample_from_datasets")
_MAPPING = ("map", "ragged_batch", "filter")
# What these yield comes from somewhere that the pipeline does not show.
_HIDING = ("VariantDataset", "DataService", "Remote", "Generator", "Sql", "copy_to_device")


def _effect_in_dataset(node: Node) -> Effect:
    """The effect of an op in a function, which may be one that builds a dataset."""
    if node.type.startswith("Dummy"):  # It stands for a resource that the dataset makes for itself.
        return Effect.NONE
    if node.type.startswith(("ShuffleDataset", "ShuffleAndRepeatDataset")):
        return Effect.NONE if any(ref.known() for ref in node.inputs[2:4]) else Effect.RANDOM
    return Effect.RANDOM if node.type.startswith("RandomDataset") else node.effect


def _may_reorder(step: Step) -> bool:
    """A parallel `interleave` does not keep what it was asked."""
    is_parallel = step.name == "interleave" and step.argument("num_parallel_calls") is not None
    return is_parallel or step.argument("deterministic") == "false"


def is_memory_cache(step: Step) -> bool:
    return step.kind == "cache" and known(step, "filename") == b""


class Graph:
    """The steps up to `dataset`.

    Attributes:
        last: The step that gives `dataset`.
        precisions: What the later steps need of each step's elements.
    """

    def __init__(
        self,
        dataset: tf.data.Dataset,
        steps: Iterable[Step] = (),
        needs: Sequence[Precision] | None = None,
        *,
        feeds_batch: bool = False,
    ) -> None:
        """In a function, the `steps` are known already, and the rest tells what follows it."""
        self._steps = {id(step.original): step for step in steps}
        self._feeds_batch = feeds_batch
        self._effects: dict[Step, Effect] = {}
        self.last = self._step(dataset)
        self._users: dict[Step, list[Step]] = collections.defaultdict(list)
        for step in self.upstream(self.last):
            for source in self.inputs(step):
                self._users[source].append(step)
        self.precisions = {step: precision.rounded(step.original) for step in self.in_order()}
        self.precisions[self.last] = list(needs or self.precisions[self.last])
        for step in reversed(self.in_order()):
            each = precision.input_precisions(step, self.precisions[step])
            for source, needed in zip(self.inputs(step), each, strict=True):
                pairs = zip(self.precisions[source], needed, strict=True)
                self.precisions[source] = list(map(max, pairs))

    def _step(self, dataset: tf.data.Dataset) -> Step:
        if id(dataset) not in self._steps:
            self._steps.update({id(step.original): step for step in steps_of(dataset)})
        return self._steps[id(dataset)]

    def inputs(self, step: Step) -> list[Step]:
        return [self._step(dataset) for dataset in step.inputs]

    def only_user(self, step: Step) -> Step | None:
        users = self._users[step]
        return users[0] if len(users) == 1 else None

    def upstream(self, step: Step, avoided: Sequence[Step] = ()) -> Iterator[Step]:
        """`step` and all that feed it, each once, except by way of the `avoided` steps."""
        pending, seen = [step], {step, *avoided}
        while pending:
            yield (current := pending.pop())
            fresh = [source for source in dict.fromkeys(self.inputs(current)) if source not in seen]
            seen.update(fresh)
            pending += fresh

    def in_order(self) -> list[Step]:
        """All steps, each behind its inputs."""
        users_left = {step: len(users) for step, users in self._users.items()}
        found, pending = [], [self.last]
        while pending:
            found.append(step := pending.pop())
            for source in self.inputs(step):
                users_left[source] -= 1
                pending += [source] * (users_left[source] == 0)
        return found[::-1]

    def effect(self, step: Step) -> Effect:
        if step not in self._effects:
            self._effects[step] = self._find_effect(step)
        return self._effects[step]

    def _find_effect(self, step: Step) -> Effect:
        is_foreign = not (step.is_stock or isinstance(step.original, TFRecordDataset))
        if is_foreign or any(word in step.name for word in _HIDING):
            return Effect.STATE
        leaves = tf_private.flatten_element(step.original.element_spec)
        if not step.inputs and any(isinstance(leaf, tf.data.DatasetSpec) for leaf in leaves):
            return Effect.STATE
        if step.kind == "random":
            return Effect.NONE if is_seeded(step) else Effect.RANDOM
        try:
            nodes = [node for function in step.functions for node in Program.of(function).nodes]
        except Unsupported:
            return Effect.STATE
        # A dataset that a function captures may be shuffled, for all that the graph shows.
        captures = (t for function in step.functions for t in function.concrete.captured_inputs)
        least = Effect.RANDOM if any(t.dtype == tf.variant for t in captures) else Effect.NONE
        return max([least, *map(_effect_in_dataset, nodes)])

    def shared_shuffles(self, step: Step) -> set[Step]:
        """The seeded shuffles before `step` that another branch reads too.

        Each iterator takes the next epoch, so it matters which branch comes first.
        """
        if step is self.last:
            return set()
        shared = set(self.upstream(step)).intersection(self.upstream(self.last, [step]))
        return {s for s in shared if s.kind == "shuffle" and reshuffles(s) and is_seeded(s)}

    def may_read_ahead(self, step: Step) -> bool:
        return not any(
            self.effect(earlier) == Effect.STATE
            or (earlier.kind == "repeat" and self.shared_shuffles(earlier))
            for earlier in self.upstream(step)
        )

    def _followers(self, step: Step, kinds: Sequence[str]) -> list[Step]:
        """The steps that follow in a line, up to the first that has state or is not of `kinds`."""
        found = []
        while user := self.only_user(step):
            found.append(step := user)
            if user.kind not in kinds or self.effect(user) == Effect.STATE:
                break
        return found

    def feeds_batch(self, step: Step) -> bool:
        """Whether a batch follows that could move up to `step`."""
        passable = (*IGNORING_ELEMENTS, *JOINING, *_MAPPING, "ignore_errors", "cache")
        followers = self._followers(step, passable)
        if any(later.kind == "cache" and not is_memory_cache(later) for later in followers):
            return False
        end = followers[-1] if followers else step
        if followers and end.kind in ("batch", "padded_batch"):
            return (known(end, "batch_size") or SMALLEST_BATCH) >= SMALLEST_BATCH
        if followers and end.kind == "group_by_window":
            return True
        return end is self.last and self._feeds_batch

    def is_cached_again(self, cache: Step) -> bool:
        """Whether a later cache reads `cache` only once."""
        followers = self._followers(cache, (*_MAPPING, "prefetch", "with_options"))
        return bool(followers) and is_memory_cache(followers[-1]) and self.may_copy(followers[-1])

    def may_copy(self, cache: Step) -> bool:
        """Whether a new cache would do for `cache`, also beside a sibling that takes another part.

        Its order may differ if nothing divides the elements, and a random shuffle follows.
        """
        before = set(self.upstream(cache))
        dividing = {step for step in self.upstream(self.last) if step.kind in _DIVIDING}
        shuffles = [step for step in before if step.kind in _SHUFFLES]
        if any(
            self.effect(step) >= Effect.RANDOM or step.kind == "global_shuffle" for step in before
        ):
            return False
        if all(map(is_seeded, shuffles)):
            is_free = tf_private.allows_any_order(self.last.original)
            varies = is_free or any(map(reshuffles, shuffles)) or any(map(_may_reorder, before))
            return dividing <= before or not varies
        later = self._followers(cache, (*IGNORING_ELEMENTS, *_MAPPING, "cache"))
        is_hidden = any(s.kind == "shuffle" and reshuffles(s) and not is_seeded(s) for s in later)
        return is_hidden and not dividing
