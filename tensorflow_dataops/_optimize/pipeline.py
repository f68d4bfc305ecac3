"""Walks a pipeline from its sources to its end, and decides what to do with each step."""

import collections
from collections.abc import Iterator

import tensorflow as tf

from tensorflow_dataops._datasets.reader import TFRecordDataset
from tensorflow_dataops._optimize import precision, readers
from tensorflow_dataops._optimize.report import Report
from tensorflow_dataops._optimize.stream import Map, Stream
from tensorflow_dataops._runtime import tf_private
from tensorflow_dataops._runtime.tf_private import Step
from tensorflow_dataops._vectorize.precision import Precision
from tensorflow_dataops._vectorize.program import Effect, Program, Unsupported, changes_tables
from tensorflow_dataops._vectorize.steps import reshuffles

_SOURCES = ("range", "from_tensors", "from_tensor_slices", "TextLineDataset")
_DIVIDING = ("take", "skip", "shard")
# These do not look at their elements, so a map gives the same before or after them.
_IGNORING_ELEMENTS = (
    *_DIVIDING,
    "shuffle",
    "repeat",
    "prefetch",
    "with_options",
    "assert_cardinality",
)
_CHEAP = "It costs little as it is."


def _sentence(error: Exception) -> str:
    text = str(error)
    return text if text.endswith(".") else f"{text[:1].upper()}{text[1:]}."


def _is_seeded(shuffle: Step) -> bool:
    return any(tf.get_static_value(shuffle.argument(name)) for name in ("seed", "seed2"))


class _Rewriter:
    def __init__(self, dataset: tf.data.Dataset) -> None:
        self.report = Report()
        self._steps: dict[int, Step] = {}
        self._uses: collections.Counter[Step] = collections.Counter()
        self._effects: dict[Step, Effect] = {}
        self._built: dict[Step, tf.data.Dataset] = {}
        self.last = self._step(dataset)
        for step in self._upstream(self.last):
            self._uses.update(self._inputs(step))
        self._precisions = self._find_precisions()

    def _find_precisions(self) -> dict[Step, list[Precision]]:
        """What the later steps need of each step's elements. A step's users come before it."""
        found = {step: precision.rounded(step.original) for step in self._upstream(self.last)}
        users_left, pending = self._uses.copy(), [self.last]
        while pending:
            step = pending.pop()
            needs = precision.input_precisions(step, found[step])
            for source, needed in zip(self._inputs(step), needs, strict=True):
                found[source] = list(map(max, zip(found[source], needed, strict=True)))
                users_left[source] -= 1
                pending += [source] * (users_left[source] == 0)
        return found

    def _step(self, dataset: tf.data.Dataset) -> Step:
        if id(dataset) not in self._steps:
            self._steps[id(dataset)] = Step(dataset)
        return self._steps[id(dataset)]

    def _inputs(self, step: Step) -> list[Step]:
        return [self._step(dataset) for dataset in step.inputs]

    def _upstream(self, step: Step) -> Iterator[Step]:
        """`step` and all that feed it, each once."""
        pending, seen = [step], {step}
        while pending:
            yield (current := pending.pop())
            fresh = set(self._inputs(current)) - seen
            seen |= fresh
            pending += fresh

    def _effect(self, step: Step) -> Effect:
        if step not in self._effects:
            is_known = step.kind != "unknown" or isinstance(step.original, TFRecordDataset)
            try:
                effects = [Program.of(function).effect for function in step.functions]
            except Unsupported:
                is_known = False
            self._effects[step] = max(effects, default=Effect.NONE) if is_known else Effect.STATE
        return self._effects[step]

    def _start(self, step: Step, dataset: tf.data.Dataset) -> Stream:
        is_stateless = all(self._effect(earlier) < Effect.STATE for earlier in self._upstream(step))
        # Our shuffle would copy its buffer for a symbolic checkpoint after each batch. In a graph,
        # runs that overlap would share its count of epochs.
        may_shuffle = tf.executing_eagerly() and not tf_private.has_symbolic_checkpoints(
            self.last.original
        )
        return Stream(dataset, self.report, may_read_ahead=is_stateless, may_shuffle=may_shuffle)

    def build(self, step: Step, reason: str = "") -> tf.data.Dataset:
        """What takes the place of `step`. A step that feeds several others is built once."""
        if step not in self._built:
            # A shuffle that was made eagerly must go on counting epochs between a function's calls.
            is_eager = not tf.is_symbolic_tensor(tf_private.handle_of(step.original))
            if is_eager and not tf.executing_eagerly():
                with tf.init_scope():
                    self._built[step] = self._visit(step).finish(reason)
            else:
                self._built[step] = self._visit(step).finish(reason)
        return self._built[step]

    def _stream_into(self, step: Step) -> Stream:
        (source,) = self._inputs(step)
        is_eager = not tf.is_symbolic_tensor(tf_private.handle_of(source.original))
        if self._uses[source] > 1 or (is_eager and not tf.executing_eagerly()):
            return self._start(source, self.build(source))
        return self._visit(source)

    def _keep(self, step: Step, text: str) -> Stream:
        """Leaves `step` and all before it as they are."""
        for earlier in reversed(list(self._upstream(step))[1:]):
            self.report.left(earlier, f"It comes before {step.name}.")
        self.report.left(step, text)
        return self._start(step, step.original)

    def _visit(self, step: Step) -> Stream:
        if step.kind in _SOURCES or isinstance(step.original, TFRecordDataset):
            self.report.left(step, "It is a source that needs no change.")
            return self._start(step, step.original)
        if reason := self._reason_to_keep(step):
            return self._keep(step, reason)
        if step.kind in _IGNORING_ELEMENTS:
            return self._defer(step)
        if step.kind in ("map", "ragged_batch"):
            return self._map(step)
        if step.kind in ("interleave", "flat_map"):
            return self._read(step)
        if step.kind in ("filter", "batch", "padded_batch"):
            return self._move_ahead(step)
        changes = self.report.changes
        inputs = [self.build(s, f"No batch can move past {step.name}.") for s in self._inputs(step)]
        if step.kind != "cache":
            self.report.left(step, "It needs its elements one by one, as they are.")
            return self._start(step, step.on(*inputs))
        self.report.left(step, "It holds the same elements. Put batch() before it if you can.")
        # What it holds already stays of use if nothing before it has changed.
        return self._start(
            step, step.original if changes == self.report.changes else step.on(*inputs)
        )

    def _reason_to_keep(self, step: Step) -> str:
        if step is self.last and any(changes_tables(s.functions) for s in self._upstream(step)):
            return "The pipeline changes a table, so look-ups must run neither sooner nor later."
        if step.kind == "unknown":
            return "It is not a step that optimize knows. Call optimize on its input instead."
        if step.kind == "ignore_errors":
            return (
                "An error in a batch would cost other records too. "
                'dataops.load has on_corruption="skip" and on_mismatch="skip".'
            )
        if step.kind == "shuffle" and not reshuffles(step) and not _is_seeded(step):
            return "It keeps an order that no copy of it would have. Give it a seed."
        if step.kind == "cache" and not self._is_reproducible(step):
            return "It keeps a random result that no copy of it would have. Shuffle behind it."
        return ""

    def _is_reproducible(self, cache: Step) -> bool:
        """Whether a new cache would hold the same, also for a sibling that takes the other part."""
        before = set(self._upstream(cache))
        is_divided = any(s.kind in _DIVIDING for s in self._upstream(self.last) if s not in before)
        return all(
            self._effect(step) < Effect.RANDOM
            and (
                step.kind != "shuffle"
                or (_is_seeded(step) and not (is_divided and reshuffles(step)))
            )
            for step in before
        )

    def _defer(self, step: Step) -> Stream:
        stream = self._stream_into(step)
        if step.kind == "shuffle" and stream.maps and _might_grow(step):
            reason = "The large shuffle buffer behind it might need more memory for whole records."
            stream = self._start(step, stream.finish(f"{reason} Shuffle before the map."))
        self.report.left(step, _CHEAP)
        stream.pending.append(step)
        return stream

    def _map(self, step: Step) -> Stream:
        stream = self._stream_into(step)
        self.report.left(step, _CHEAP)
        try:
            program = Program.of(*step.functions)
        except Unsupported as error:
            self.report.left(step, _sentence(error))
            return self._start(step, step.on(stream.finish()))
        item = Map(step, step.functions[0], self._precisions[step])
        if program.effect == Effect.STATE:
            return self._start(step, stream.then_stateful_map(item, program))
        stream.pending.append(item)
        return stream

    def _move_ahead(self, step: Step) -> Stream:
        stream = self._stream_into(step)
        self.report.left(step, _CHEAP)
        try:
            if step.kind == "filter":
                return stream.then_filter(step)
            return self._start(step, stream.then_batch(step))
        except Unsupported as error:
            self.report.left(step, _sentence(error))
        reason = f"The {step.name} behind it cannot move ahead."
        return self._start(step, step.on(stream.finish(reason)))

    def _read(self, step: Step) -> Stream:
        elements = self.build(self._inputs(step)[0], f"No batch can move past {step.name}.")
        function = None
        try:
            if reading := readers.read_as_one(step, elements):
                self.report.changed(step, "Our reader reads all the files, in the same order.")
                stream = self._start(step, reading.records)
                if reading.function:
                    needed = self._precisions[step]
                    stream.pending.append(Map(step, reading.function, needed, is_from_reader=True))
                return stream
            if function := readers.with_our_readers(step):
                self.report.changed(
                    step,
                    "Our reader reads each file. It could read them all, many records at a time, "
                    "if the function did nothing but read and map.",
                )
            else:
                self.report.left(step, "It has no TensorFlow reader of TFRecord files.")
        except Unsupported as error:
            self.report.left(step, _sentence(error))
        return self._start(step, step.on(elements, function=function))


def _might_grow(shuffle: Step) -> bool:
    """Whether a large buffer of records could need more memory than one of parsed elements.

    A few tensors may be a small part of their record, whereas many take more memory than it does.
    """
    size = tf.get_static_value(shuffle.argument("buffer_size"))
    is_large = size is None or not 0 < size <= 100_000
    return is_large and len(tf_private.flat_specs(shuffle.original.element_spec)) < 10


def _rewrite(dataset: tf.data.Dataset) -> tuple[tf.data.Dataset, str]:
    if not isinstance(dataset, tf.data.Dataset):
        raise TypeError(f"`dataset` must be a tf.data.Dataset, not {type(dataset).__name__}")
    try:
        rewriter = _Rewriter(dataset)
        result = rewriter.build(rewriter.last)
    except Exception as error:  # The original pipeline is always correct.
        return dataset, f"optimize changes nothing, because it failed on this pipeline: {error!r}"
    result = tf_private.of_same_version(result, dataset) if rewriter.report.changes else dataset
    return result, str(rewriter.report)


def optimize(dataset: tf.data.Dataset) -> tf.data.Dataset:
    """A faster pipeline with the same elements, `element_spec` and options.

    The order is the same wherever that of `dataset` is fixed. Steps that cannot be changed safely
    stay as they are, and `explain` says why. Call this last: steps that are added later, such as
    `ignore_errors`, are not taken into account.
    """
    return _rewrite(dataset)[0]


def explain(dataset: tf.data.Dataset) -> str:
    """Says what `optimize` changes in `dataset`, and why it leaves each other step alone."""
    return _rewrite(dataset)[1]
