"""Walks a pipeline from its sources to its end, and decides what to do with each step."""

import dataclasses
from collections.abc import Sequence

import tensorflow as tf

from tensorflow_dataops._datasets.reader import TFRecordDataset
from tensorflow_dataops._optimize import branches, buckets, groups, readers
from tensorflow_dataops._optimize.graph import IGNORING_ELEMENTS, JOINING, Graph, is_memory_cache
from tensorflow_dataops._optimize.nested import Nested
from tensorflow_dataops._optimize.packing import Layout
from tensorflow_dataops._optimize.report import Report, sentence
from tensorflow_dataops._optimize.steps import (
    is_eager,
    keeps_random_order,
    known,
    scope_of,
    with_inputs,
)
from tensorflow_dataops._optimize.stream import Map, Stream, unpacking
from tensorflow_dataops._runtime import tf_private
from tensorflow_dataops._runtime.tf_private import Step
from tensorflow_dataops._vectorize.batched import BatchedProgram
from tensorflow_dataops._vectorize.precision import Precision
from tensorflow_dataops._vectorize.program import Effect, Program, Unsupported, changes_tables

_NEEDING_THEIR_INPUT = {
    "assert_prev": "It checks the names of the steps before it.",
    "global_shuffle": "It reads its input by index.",
    "snapshot": "It finds its files by a fingerprint of the steps before it.",
}
_IGNORES_ERRORS = (
    "Our reader would find other records behind damage, and an error in a batch would cost other "
    'records too. dataops.load has on_corruption="skip" and on_mismatch="skip".'
)
_HANDS_SLICES = "It hands many slices to the batch in one call."
_KEEPS_RESULT = "It keeps a random result that no copy of it would have"


class Rewriter:
    def __init__(self, graph: Graph) -> None:
        self.graph = graph
        self.report = Report()
        self._built: dict[Step, tf.data.Dataset] = {}
        kept = (s for s in graph.in_order() if s.kind in ("ignore_errors", *_NEEDING_THEIR_INPUT))
        self._kept_shuffles = {shuffle for step in kept for shuffle in graph.shared_shuffles(step)}
        self._selectors = {
            graph.inputs(step)[0]
            for step in graph.in_order()
            if step.kind == "sample_from_datasets"
        }

    def build(self, step: Step, reason: str = "") -> tf.data.Dataset:
        """What takes the place of `step`. A step that feeds several others is built once."""
        if step not in self._built:
            with scope_of(step):
                self._built[step] = self._visit(step).finish(reason)
        return self._built[step]

    def _start(self, step: Step, dataset: tf.data.Dataset) -> Stream:
        # Our shuffle would copy its buffer for a symbolic checkpoint after each batch. In a graph,
        # runs that overlap would share its count of epochs.
        is_symbolic = tf_private.has_symbolic_checkpoints(self.graph.last.original)
        may_shuffle = tf.executing_eagerly() and not is_symbolic
        return Stream(dataset, self.report, self.graph.may_read_ahead(step), may_shuffle)

    def _stream_of(self, step: Step) -> Stream:
        if self.graph.only_user(step) is None or (is_eager(step) and not tf.executing_eagerly()):
            return self._start(step, self.build(step))
        return self._visit(step)

    def _stream_into(self, step: Step) -> Stream:
        (source,) = self.graph.inputs(step)
        return self._stream_of(source)

    def _map_of(self, step: Step) -> Map:
        spec, needs = step.original.element_spec, self.graph.precisions[step]
        return Map(step.functions[0], spec, needs, [step], is_step=True)

    def _keep(self, step: Step, text: str) -> Stream:
        """Leaves `step` and all before it as they are."""
        for earlier in list(self.graph.upstream(step))[1:]:
            self.report.left(earlier, f"It comes before {step.name}." * bool(earlier.functions))
        self.report.left(step, text)
        return self._start(step, step.original)

    def _stop(self, step: Step, streams: Sequence[Stream], error: Unsupported) -> Stream:
        """Builds `step` as it was, on single elements."""
        reason = f"No batch can move past {step.name}."
        if step.kind in ("batch", "padded_batch"):
            reason = f"The {step.name} behind it cannot move ahead. {sentence(str(error))}"
        inputs = [stream.finish(reason) for stream in streams]
        self.report.left(step, str(error))
        return self._start(step, step.on(*inputs))

    def _visit(self, step: Step) -> Stream:
        if not step.inputs or isinstance(step.original, TFRecordDataset):
            return self._start(step, step.original)
        if reason := self._reason_to_keep(step):
            return self._keep(step, reason)
        choices = branches.drawn_at_once(self.graph, step) if step in self._selectors else None
        if choices is not None:
            self.report.changed(step, "It draws the same choices, many at a time.")
            return self._start(step, choices)
        match step.kind:
            case kind if kind in IGNORING_ELEMENTS:
                return self._defer(step)
            case kind if kind in JOINING:
                return self._join(step)
            case "map" | "ragged_batch":
                return self._map(step)
            case "interleave" | "flat_map":
                return self._flat_map(step)
            case "filter" | "batch" | "padded_batch" | "group_by_window":
                return self._move_ahead(step)
            case "cache":
                return self._cache(step)
            case "unbatch":
                return self._unbatch(step)
            case "ignore_errors":
                return self._ignore_errors(step)
        return self._pass(step)

    def _reason_to_keep(self, step: Step) -> str:
        if step is self.graph.last:
            steps = self.graph.in_order()
            if any(changes_tables(earlier.functions) for earlier in steps):
                return (
                    "The pipeline changes a table, so look-ups must run neither sooner nor later."
                )
            if any(earlier.kind == "assert_next" for earlier in steps):
                return "The pipeline checks the names of its steps."
        if step in self._kept_shuffles:
            return "It counts its epochs together with a branch that is left alone."
        if keeps_random_order(step) and not is_eager(step):
            return "It keeps an order that no copy of it would have. Give it a seed."
        if step.kind == "cache" and not is_eager(step) and not self.graph.may_copy(step):
            return f"{_KEEPS_RESULT}. Shuffle behind it."
        return _NEEDING_THEIR_INPUT.get(step.kind, "")

    def _pass(self, step: Step) -> Stream:
        """Builds a step that gains nothing itself on its optimised inputs."""
        try:
            with self.report.attempt():
                reason = f"No batch can move past {step.name}."
                inputs = [self.build(source, reason) for source in self.graph.inputs(step)]
                dataset = step.on(*inputs)
        except Unsupported as error:
            return self._keep(step, str(error))
        if step.kind == "unknown":
            self.report.left(
                step, "It is not a step that optimize knows, so only its input changes."
            )
        return self._start(step, dataset)

    def _defer(self, step: Step) -> Stream:
        stream = self._stream_into(step)
        if step.kind == "repeat" and self.graph.shared_shuffles(step):
            reason = "It takes turns with another branch at a shuffle, so nothing is read early."
            return self._stop(step, [stream], Unsupported(reason))
        if step.kind == "shuffle" and not stream.only_unpacks and _might_grow(step):
            reason = "The large shuffle buffer behind it might need more memory for whole records."
            stream = self._packed(step, stream) or self._start(
                step, stream.finish(f"{reason} Shuffle before the map.")
            )
        return stream.then(step)

    def _packed(self, step: Step, stream: Stream) -> Stream | None:
        """`stream`, whose elements are those of `step`, packed if a later batch would gain."""
        if not self.graph.feeds_batch(step):
            return None
        try:
            return stream.packed(Layout(step.original.element_spec), self.graph.precisions[step])
        except Unsupported:
            return None

    def _map(self, step: Step) -> Stream:
        stream = self._stream_into(step)
        try:
            program = Program.of(*step.functions)
        except Unsupported as error:
            return self._stop(step, [stream], error)
        if program.effect == Effect.STATE:
            return self._start(step, stream.then_stateful_map(self._map_of(step), program))
        return stream.then(self._map_of(step))

    def _move_ahead(self, step: Step) -> Stream:
        stream = self._stream_into(step)
        needs = self.graph.precisions[self.graph.inputs(step)[0]]
        try:
            with self.report.attempt():
                if step.kind == "group_by_window":
                    return self._start(step, buckets.bucketed(stream, step, needs))
                if step.kind != "filter":
                    return self._start(step, stream.then_batch(step))
                if self.graph.effect(step) == Effect.STATE:
                    raise Unsupported("It has state, so the order of its calls must be kept.")
                return stream.then_filter(step, needs, packs=self.graph.feeds_batch(step))
        except Unsupported as error:
            return self._stop(step, [stream], error)

    def _join(self, step: Step) -> Stream:
        inputs, needs = self.graph.inputs(step), self.graph.precisions[step]
        choices = [self.build(inputs.pop(0))] if step.kind == "sample_from_datasets" else []
        streams = [self._stream_of(source) for source in inputs]
        try:
            with self.report.attempt():
                if not (self.graph.feeds_batch(step) and any(stream.maps for stream in streams)):
                    raise Unsupported
                if step.kind == "zip":
                    return branches.zipped(step, streams, needs)
                joined = branches.merged(step, streams, choices, needs)
                return dataclasses.replace(joined, may_read_ahead=self.graph.may_read_ahead(step))
        except Unsupported as error:
            return self._stop(step, [*(self._start(step, c) for c in choices), *streams], error)

    def _cache(self, step: Step) -> Stream:
        changes = self.report.changes
        stream = self._stream_into(step)
        may_copy = self.graph.may_copy(step)
        if may_copy and is_memory_cache(step):
            if self.graph.is_cached_again(step):
                self.report.changed(step, "It is dropped: a later cache reads it only once.")
                return stream
            has_records = stream.has_records and not stream.maps and self.graph.feeds_batch(step)
            if rows := stream if has_records else self._packed(step, stream):
                self.report.changed(
                    step, "It holds packed rows, which a batch gathers in one call."
                )
                return rows.restarted(groups.cached(rows.without_maps(), step), *rows.maps)
        elements = stream.finish("No batch can move past cache.")
        advice = "It holds the same elements. Put batch() before it if you can."
        self.report.left(step, advice if may_copy else f"{_KEEPS_RESULT}, so the two share it.")
        if changes == self.report.changes:  # What it holds already stays of use.
            return self._start(step, step.original)
        return self._start(step, step.on(elements) if may_copy else with_inputs(step, elements))

    def _ignore_errors(self, step: Step) -> Stream:
        """Only the maps right before it change. In groups, each error stays in its place."""
        (source,), pending = self.graph.inputs(step), list[Step | Map]()
        while source.kind in ("map", "prefetch", "with_options"):
            is_shared = self.graph.only_user(source) is None or is_eager(source) != is_eager(step)
            if is_shared or self.graph.effect(source) == Effect.STATE:
                break
            pending.insert(0, self._map_of(source) if source.kind == "map" else source)
            (source,) = self.graph.inputs(source)
        kept = self._keep(step, _IGNORES_ERRORS)
        changes, stream = self.report.changes, self._start(source, source.original).then(*pending)
        if stream.maps and (rows := self._packed(step, stream)):
            return rows.restarted(step.on(rows.source), *rows.maps)
        elements = stream.finish()
        return kept if changes == self.report.changes else self._start(step, step.on(elements))

    def _slices(
        self, step: Step, spec: object, stream: Stream, needs: Sequence[Precision]
    ) -> Stream:
        """The packed slices, of `spec`, along the first dimension of the elements of `stream`."""
        layout = Layout(spec)
        if not layout.is_fixed:
            raise Unsupported("Its slices are not dense tensors of one shape.")
        elements, is_unbatch = stream.finish(), step.kind == "unbatch"
        sizes = (s.shape[0] for s in tf_private.flat_specs(elements.element_spec) if s.shape.rank)
        records = groups.Ungrouped(
            elements,
            packs=True,
            is_unbatch=is_unbatch,
            counted="groups"
            if is_unbatch or step.argument("num_parallel_calls") is not None
            else "nothing",
            factor=next(filter(None, sizes), 0) if is_unbatch else 0,
        )
        self.report.changed(step, _HANDS_SLICES)
        return self._start(step, records).then(unpacking(layout, needs))

    def _unbatch(self, step: Step) -> Stream:
        stream = self._stream_into(step)
        try:
            if not self.graph.feeds_batch(step):
                raise Unsupported
            spec, needs = step.original.element_spec, self.graph.precisions[step]
            return self._slices(step, spec, stream, needs)
        except Unsupported as error:
            return self._stop(step, [stream], error)

    def _flat_map(self, step: Step) -> Stream:
        stream = self._stream_into(step)
        try:
            nested = Nested.of(step)
            if sliced := self._flat_map_of_slices(step, nested, stream):
                return sliced
        except Unsupported as error:
            return self._stop(step, [stream], error)
        elements = stream.finish(f"No batch can move past {step.name}.")
        try:
            with self.report.attempt():
                return self._read_as_one(step, elements) or self._inside(step, nested, elements)
        except Unsupported as error:
            return self._stop(step, [self._start(step, elements)], error)

    def _flat_map_of_slices(self, step: Step, nested: Nested, stream: Stream) -> Stream | None:
        if not self.graph.feeds_batch(step) or self.graph.effect(step) == Effect.STATE:
            return None
        if not (slicing := nested.slicing()) or readers.cycle_and_block_length(step)[0] != 1:
            return None
        function, whole, mapping = slicing
        if not all(spec.shape.rank for spec in whole):
            return None
        exact, needs = [Precision.SAME_BITS] * len(whole), self.graph.precisions[step]
        spec = step.original.element_spec
        if not _is_identity(function):
            stream = stream.then(Map(function, whole, exact if mapping else needs, [step]))
        if not mapping:
            return self._slices(step, spec, stream, needs)
        rows = tuple(tf.TensorSpec(each.shape[1:], each.dtype) for each in whole)
        item = Map(mapping, spec, needs, [step], f"{_HANDS_SLICES} Its map moves out. ")
        return self._slices(step, rows, stream, exact).then(item)

    def _read_as_one(self, step: Step, elements: tf.data.Dataset) -> Stream | None:
        if not (reading := readers.read_as_one(step, elements)):
            return None
        self.report.changed(step, "Our reader reads all the files, in the same order.")
        stream = self._start(step, reading.records)
        if not reading.function:
            return stream
        spec, needs = step.original.element_spec, self.graph.precisions[step]
        moved = "Our reader reads all the files, and the map moves out. "
        return stream.then(Map(reading.function, spec, needs, [step], moved))

    def _inside(self, step: Step, nested: Nested, elements: tf.data.Dataset) -> Stream:
        """Rewrites the pipeline in the function of `step`."""
        if stock := readers.stock_readers(nested.program):
            readers.refuse_pipes(elements)
        reads = "Our reader reads each file. " * bool(stock)
        if nested.chain and self.graph.effect(step) < Effect.STATE:
            try:
                return self._with_new_function(step, nested, elements, reads)
            except Unsupported:
                if not stock:
                    raise
        if not stock:
            raise Unsupported
        advice = (
            "It could read them all, many records at a time, if the function only read and mapped."
        )
        self.report.changed(step, reads + advice)
        function = nested.program.traced("read_file", readers.substitute_readers(stock))
        return self._start(step, step.on(elements, function=function))

    def _with_new_function(
        self, step: Step, nested: Nested, elements: tf.data.Dataset, reads: str
    ) -> Stream:
        needs, feeds_batch = self.graph.precisions[step], self.graph.feeds_batch(step)
        only_moves = set(nested.kinds) <= {"map", *IGNORING_ELEMENTS} and nested.maps_are_constant
        if not (nested.reads_files or (only_moves and feeds_batch)):
            raise Unsupported
        moved: list[Map] = []
        inside = Report()

        def rewrite(steps: list[Step]) -> tf.data.Dataset:
            inner = Rewriter(Graph(steps[-1].original, steps, needs, feeds_batch=feeds_batch))
            inner.report = inside
            stream = inner._visit(steps[-1])
            if stream.maps and not nested.maps_are_constant:
                stream = inner._packed(steps[-1], stream) or stream
            if not nested.reads_files and not _can_batch(stream):
                raise Unsupported
            can_move = stream.maps and (nested.maps_are_constant or stream.only_unpacks)
            if not (can_move and (stream.has_records or (stream.is_stackable and feeds_batch))):
                return stream.finish()
            moved.extend(stream.maps)
            return stream.without_maps()

        function, spec = nested.rewritten(rewrite)
        if not (moved or inside.changes):
            raise Unsupported
        note = reads + inside.summary()
        self.report.changed(step, note + "The maps move out of its function." * bool(moved), inside)
        if not moved:
            return self._start(step, step.on(elements, function=function))
        mapping = Program.of(*(item.function for item in moved)).traced("moved_out")
        owners = [step] * any(item.steps for item in moved)
        item = Map(mapping, step.original.element_spec, needs, owners, f"{note}The map moves out. ")
        return self._start(step, step.flat_mapping(elements, function, spec)).then(item)


def _is_identity(function: tf_private.Function) -> bool:
    program = Program.of(function)
    return program.outputs == program.arguments and not program.effect


def _can_batch(stream: Stream) -> bool:
    if not (stream.maps and stream.is_stackable):
        return False
    program = Program.of(*(item.function for item in stream.maps))
    return not BatchedProgram(program, stream.maps[-1].precisions).rest


def _might_grow(shuffle: Step) -> bool:
    """Whether a large buffer of records could need more memory than one of parsed elements.

    A few tensors may be a small part of their record, whereas many take more memory than it does.
    """
    size = known(shuffle, "buffer_size")
    is_large = size is None or not 0 < size <= 100_000
    return is_large and len(tf_private.flat_specs(shuffle.original.element_spec)) < 10
