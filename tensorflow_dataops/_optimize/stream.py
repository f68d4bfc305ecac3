"""Collects steps for the rewriter in pipeline.py, until it knows where their maps should go.

In `records.map(f).shuffle(9).batch(64)` the map and the shuffle are pending when the batch arrives.
They are then built as `records.shuffle(9).batch(64).map(f on batches)`. Where a step needs the
results of the maps, they are packed into new records, and the one pending map unpacks those.
"""

import dataclasses
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import tensorflow as tf

from tensorflow_dataops._datasets.reader import TFRecordDataset, batch_records
from tensorflow_dataops._optimize import groups
from tensorflow_dataops._optimize.graph import SMALLEST_BATCH
from tensorflow_dataops._optimize.packing import Layout
from tensorflow_dataops._optimize.report import Report, describe_obstacles, describe_state, is_heavy
from tensorflow_dataops._optimize.steps import keeps_random_order, known
from tensorflow_dataops._runtime import tf_private
from tensorflow_dataops._runtime.tf_private import Function, Step
from tensorflow_dataops._vectorize import columns, parsers, results, steps
from tensorflow_dataops._vectorize.batched import BatchedProgram, Columns
from tensorflow_dataops._vectorize.precision import Precision
from tensorflow_dataops._vectorize.program import Node, Program, Unsupported
from tensorflow_dataops._vectorize.rules.decoding import DECODERS

_ADVICE = "Any op that works on whole batches can go into a map behind batch()."


@dataclass(frozen=True)
class Map:
    function: Function
    spec: Any  # Of its results.
    precisions: Sequence[Precision]  # What later steps need of each result.
    steps: Sequence[Step] = ()  # Those whose work it does.
    moved: str = ""  # Says how it left the function of its step, if it did.
    is_step: bool = False  # Whether its one step is just this map.
    layout: Layout | None = None  # If it unpacks.


def unpacking(layout: Layout, precisions: Sequence[Precision]) -> Map:
    return Map(layout.unpacking(), layout.spec, precisions, layout=layout)


@dataclass(frozen=True)
class Stream:
    """A dataset, and steps still to be applied that work on one element at a time.

    The maps among them have no state. The others do not look at elements, so maps can move past.
    """

    source: tf.data.Dataset
    report: Report
    may_read_ahead: bool
    may_shuffle: bool  # With our op.
    pending: Sequence[Step | Map] = ()

    def then(self, *items: Step | Map) -> "Stream":
        return dataclasses.replace(self, pending=(*self.pending, *items))

    def restarted(self, source: tf.data.Dataset, *maps: Map) -> "Stream":
        """A stream from `source`, which holds all that was pending but the options."""
        return dataclasses.replace(self, source=source, pending=(*self.options, *maps))

    @property
    def maps(self) -> list[Map]:
        return [item for item in self.pending if isinstance(item, Map)]

    @property
    def options(self) -> list[Step]:
        return [s for s in self.pending if isinstance(s, Step) and s.kind == "with_options"]

    @property
    def has_records(self) -> bool:
        return self.source.element_spec == steps.RECORD

    @property
    def is_stackable(self) -> bool:
        specs = tf_private.flatten_element(self.source.element_spec)
        return bool(specs) and all(map(_is_stackable, specs))

    @property
    def only_unpacks(self) -> bool:
        return not any(item.steps for item in self.maps)

    def finish(self, reason: str = "") -> tf.data.Dataset:
        """The dataset of single elements. `reason` says why the maps did not get behind a batch."""
        if maps := self.maps:
            try:
                return self._in_groups(maps, None)
            except Unsupported as error:
                for step in (item.steps[0] for item in maps if item.is_step):
                    self.report.left(step, " ".join(filter(None, [reason, str(error)])))
        dataset = self.source
        for item in self.pending:
            dataset = self._replay(item, dataset) if isinstance(item, Map) else item.on(dataset)
        return dataset

    def _replay(self, item: Map, dataset: tf.data.Dataset) -> tf.data.Dataset:
        program, function = Program.of(item.function), None
        if any(map(parsers.parses_batches, program.nodes)):
            function = program.traced("parse_batch", parsers.substitute_parser)
            for step in item.steps:
                self.report.changed(
                    step, f"{item.moved}Our parser takes the place of TensorFlow's."
                )
        if item.is_step:
            return item.steps[0].on(dataset, function=function)
        return tf_private.map_flat(dataset, function or item.function, item.spec, tf.data.AUTOTUNE)

    def then_stateful_map(self, item: Map, program: Program) -> tf.data.Dataset:
        """Nothing moves past such a map, but the parsing at its start can be done ahead."""
        (step,) = item.steps
        if not self.maps:
            try:
                return self._in_groups([item], step)
            except Unsupported:
                pass
        dataset = self.finish("A stateful map follows it.")
        self.report.left(step, f"{describe_state(program)} {_ADVICE}")
        return self._replay(item, dataset)

    def then_filter(self, step: Step, precisions: Sequence[Precision], *, packs: bool) -> "Stream":
        """Decides for many records at once, so that the maps can move on.

        They see the kept records again, unless that would repeat slow work.
        With `packs`, their results may then be packed.
        """
        self._check_groups()
        functions = [*(item.function for item in self.maps), *step.functions]
        program = Program.of(*functions, runs_discarded=False)
        predicate = BatchedProgram(program)
        own = {node.op for node in Program.of(*step.functions).nodes}
        pays = predicate.decodes or (packs and not predicate.rest)
        slow = [*predicate.rest, *filter(is_heavy, predicate.batched)]
        repeated = [node for node in slow if node.op not in own]
        if self.has_records and pays and not repeated:

            def finish(group: Sequence[tf.Tensor], _: tf.Tensor, found: Columns) -> list[tf.Tensor]:
                return [*columns.flatten([found[program.outputs[0]]]), group[0]]

            decided = groups.mapped(self.without_maps(), predicate, finish)
            self.report.changed(step, "It decides for many records at once, ahead of the maps.")
            return self.restarted(groups.Ungrouped(decided, counted="nothing"), *self.maps)
        obstacles = predicate.obstacles or dict.fromkeys(repeated, "would have to run twice")
        refusal = Unsupported(describe_obstacles(obstacles) or "It parses nothing.")
        if not (packs and pays):
            raise refusal
        try:
            layout = Layout(step.original.element_spec)
        except Unsupported:
            raise refusal from None
        decided = self.packed_groups(layout, precisions, keep=step.functions[0])
        self.report.changed(step, "It decides for many records at once, together with the maps.")
        kept = groups.Ungrouped(decided, counted="nothing")
        return self.restarted(kept, unpacking(layout, precisions))

    def packed(self, layout: Layout, precisions: Sequence[Precision]) -> "Stream":
        """The same elements, from packed records."""
        records = groups.Ungrouped(self.packed_groups(layout, precisions))
        return self.restarted(records, unpacking(layout, precisions))

    def packed_groups(
        self,
        layout: Layout,
        precisions: Sequence[Precision],
        *,
        keep: Function | None = None,
        numbers: Function | None = None,
    ) -> tf.data.Dataset:
        """Groups of packed elements, with the results of `keep` or `numbers` for each."""
        self._check_groups()
        further = keep or numbers
        count = len(layout.parts)

        def split(*tensors: tf.Tensor) -> list[tf.Tensor]:
            return [*layout.split(tensors), *(called(further, tensors) if further else ())]

        splitting = tf_private.trace(split, tf_private.flat_specs(layout.spec), "split")
        program = Program.of(*(item.function for item in self.maps), splitting)
        needs = layout.precisions(precisions)
        needs += [Precision.ROUNDED] * (len(program.outputs) - count)
        batched = BatchedProgram(program, needs)
        if batched.rest and not batched.decodes:
            raise Unsupported(describe_obstacles(batched.obstacles))

        def finish(_: Sequence[tf.Tensor], rows: tf.Tensor, found: Columns) -> list[tf.Tensor]:
            records = layout.pack(rows, [found[ref] for ref in program.outputs[:count]])
            rest = columns.flatten(found[ref] for ref in program.outputs[count:])
            if keep:
                return [*rest, records]
            return [tf.fill([rows], True), records, *([tf.stack(rest, 1)] if numbers else [])]

        made = groups.mapped(self.without_maps(), batched, finish)
        self._note_batched(self.maps, batched, "groups of records")
        return made

    def then_batch(self, step: Step) -> tf.data.Dataset:
        """Moves the batch ahead of the maps."""
        if not (maps := self.maps):
            return self._batch_of_records(step)
        layout = maps[-1].layout
        if layout and layout.is_fixed and step.kind == "batch":
            batches, spec = self._batch_source(step), step.original.element_spec
            mapped = tf_private.map_flat(
                batches, layout.unpacking_batches(), spec, tf.data.AUTOTUNE
            )
        else:
            mapped = self._map_batches(step)
        moves = "It moves ahead of the maps."
        self.report.changed(step, "It takes many rows in one call." if self.only_unpacks else moves)
        return steps.declare_batch_size(self.with_options(mapped), step)

    def _map_batches(self, step: Step) -> tf.data.Dataset:
        maps, size = self.maps, known(step, "batch_size")
        if not self.is_stackable:
            raise Unsupported("The elements before the maps have no fixed shape to be batched in.")
        spec = step.original.element_spec
        results.leaf_specs(spec)
        program = Program.of(*(item.function for item in maps))
        is_padded = step.kind == "padded_batch"
        paddings = results.paddings_of(step, program.outputs) if is_padded else None
        batched = BatchedProgram(program, maps[-1].precisions, into_batch=True)
        if size is not None and size < SMALLEST_BATCH and not batched.writes_large:
            raise Unsupported(f"Batches of fewer than {SMALLEST_BATCH} are too small to gain.")
        if batched.rest and not batched.decodes:
            raise Unsupported(f"{describe_obstacles(batched.obstacles)} {_ADVICE}")
        mapped = steps.map_batches(self._batch_source(step), batched, spec, paddings)
        self._note_batched(maps, batched, "whole batches")
        return mapped

    def _batch_of_records(self, step: Step) -> tf.data.Dataset:
        if step.kind != "batch" or not _gives_many(self.source):
            raise Unsupported("There is no map that it could move ahead of.")
        batches = self._batch_source(step)
        if isinstance(batches, tf_private.OpDataset):
            self.report.changed(step, "It takes many records in one call.")
        result = self.with_options(batches)
        return batches if result is batches else steps.declare_batch_size(result, step)

    def _batch_source(self, step: Step) -> tf.data.Dataset:
        dataset = self.without_maps()
        size, drop = step.argument("batch_size"), step.argument("drop_remainder")
        if _gives_many(dataset):
            return batch_records(dataset, size, drop)
        return dataset.batch(size, drop)

    def _check_groups(self) -> None:
        if not self.is_stackable:
            raise Unsupported("Its input has no fixed shape, and no batch can move ahead of it.")
        if not self.may_read_ahead:
            raise Unsupported("A step before it has state or is unknown, so nothing is read early.")

    def _in_groups(self, maps: Sequence[Map], stateful: Step | None) -> tf.data.Dataset:
        program = Program.of(*(item.function for item in maps))
        if not any(map(_decodes_one_record, program.nodes)):
            raise Unsupported
        self._check_groups()
        spec = maps[-1].spec
        results.leaf_specs(spec)
        batched = BatchedProgram(program, maps[-1].precisions)
        if not (batched.decodes and batched.batch_outputs):
            raise Unsupported(describe_obstacles(batched.obstacles) or "It parses nothing.")
        if not batched.rest:
            mapped = groups.outputs(self.without_maps(), batched, spec)
        else:
            rows, rest = (
                groups.rest_arguments(self.without_maps(), batched),
                batched.rest_function(),
            )
            if stateful:
                mapped = stateful.on(rows, function=rest)
            else:
                mapped = tf_private.map_flat(rows, rest, spec, tf.data.AUTOTUNE)
        self._note_batched(maps, batched, "groups of records, which are then taken apart again")
        return self.with_options(mapped)

    def _note_batched(self, maps: Sequence[Map], batched: BatchedProgram, unit: str) -> None:
        for item in maps:
            for step in item.steps:
                self.report.batched(step, Program.of(item.function), batched, unit, item.moved)

    def without_maps(self) -> tf.data.Dataset:
        """The source, with all pending steps but the maps and the options."""
        others = []
        for item in self.pending:
            if isinstance(item, Step) and item.kind == "prefetch":
                self.report.changed(item, "It is dropped: whole batches are read ahead instead.")
            elif isinstance(item, Step) and item.kind != "with_options":
                others.append(item)
        dataset = self.source
        if isinstance(dataset, groups.Ungrouped) and dataset.can_repeat and _epochs(others[:1]):
            dataset = dataset.repeated(others[0], _epochs(others[:1]))
            self.report.changed(others.pop(0), "It becomes part of the cache.")
        fused = self._shuffle_at_end(others)
        for step in others[: len(others) - len(fused)]:
            dataset = step.on(dataset)
        if not fused:
            return dataset
        self.report.changed(fused[0], "Our shuffle gives the same order, many records at a time.")
        for repeat in fused[1:]:
            self.report.changed(repeat, "It becomes part of the shuffle.")
        return steps.shuffle_records(dataset, fused[0], _epochs(fused[1:]) or 1)

    def _shuffle_at_end(self, others: list[Step]) -> list[Step]:
        """The last steps, if they are a shuffle and perhaps a repeat that our op can replace."""
        last = others[-1 - bool(_epochs(others[-1:])) :]
        if not (last and last[0].kind == "shuffle" and self.has_records and self.may_shuffle):
            return []
        return last if known(last[0], "buffer_size") > 0 and not keeps_random_order(last[0]) else []

    def with_options(self, dataset: tf.data.Dataset) -> tf.data.Dataset:
        """Options hold for a whole pipeline, wherever they stand."""
        for step in self.options:
            dataset = step.on(dataset)
        return dataset


def called(function: Function, tensors: Sequence[tf.Tensor]) -> list[tf.Tensor]:
    """Adds the ops of `function` to the function that is being traced."""
    program = Program.of(function)
    given = dict(zip(program.arguments, tensors, strict=True))
    return program.run(given, program.needed_for(program.outputs), program.outputs)


def _epochs(one: Sequence[Step]) -> int:
    """If the one step is a repeat, its count or -1 for ever. Otherwise, or if unknown, 0."""
    return max(int(known(one[0], "count") or 0), -1) if one and one[0].kind == "repeat" else 0


def _decodes_one_record(node: Node) -> bool:
    return node.type in DECODERS and not parsers.parses_batches(node)


def _gives_many(dataset: tf.data.Dataset) -> bool:
    return isinstance(dataset, TFRecordDataset | groups.ManyAtOnce | tf_private.OpShuffle)


def _is_stackable(spec: tf.TypeSpec) -> bool:
    is_dense = isinstance(spec, tf.TensorSpec) and spec.dtype not in (tf.variant, tf.resource)
    return is_dense and spec.shape.is_fully_defined()
