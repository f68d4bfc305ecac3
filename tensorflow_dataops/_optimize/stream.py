"""Collects steps for the rewriter in pipeline.py, until it knows where their maps should go.

In `records.map(f).shuffle(9).batch(64)` the map and the shuffle are pending when the batch arrives.
They are then built as `records.shuffle(9).batch(64).map(f on batches)`.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import tensorflow as tf

from tensorflow_dataops._datasets.reader import TFRecordDataset, batch_records
from tensorflow_dataops._optimize.report import Report, describe_obstacles, describe_state
from tensorflow_dataops._runtime import tf_private
from tensorflow_dataops._runtime.tf_private import Function, Step
from tensorflow_dataops._vectorize import parsers, results, steps
from tensorflow_dataops._vectorize.batched import BatchedProgram
from tensorflow_dataops._vectorize.precision import Precision
from tensorflow_dataops._vectorize.program import Program, Unsupported

# Smaller batches would not pay for the work of starting one.
_SMALLEST_BATCH = 8
_ADVICE = "Any op that works on whole batches can go into a map behind batch()."


@dataclass(frozen=True)
class Map:
    step: Step
    function: Function
    precisions: Sequence[Precision]  # What later steps need of each result.
    is_from_reader: bool = False  # Whether `step` ran it on each file, and is now our reader.


def _known(step: Step, name: str) -> Any:
    return tf.get_static_value(step.argument(name))


class Stream:
    """A dataset, and steps still to be applied that work on one element at a time.

    The maps among them have no state. The others do not look at elements, so maps can move past.
    """

    def __init__(
        self, source: tf.data.Dataset, report: Report, *, may_read_ahead: bool, may_shuffle: bool
    ) -> None:
        self._source = source
        self._report = report
        self._may_read_ahead = may_read_ahead
        self._may_shuffle = may_shuffle  # With our op.
        self.pending: list[Step | Map] = []

    @property
    def maps(self) -> list[Map]:
        return [item for item in self.pending if isinstance(item, Map)]

    @property
    def _has_records(self) -> bool:
        return self._source.element_spec == steps.RECORD

    def finish(self, reason: str = "") -> tf.data.Dataset:
        """The dataset of single elements. `reason` says why the maps did not get behind a batch."""
        if maps := self.maps:
            try:
                return self._in_groups(maps, None)
            except Unsupported as error:
                for item in maps:
                    self._note_left(item, " ".join(filter(None, [reason, str(error)])))
        dataset = self._source
        for step in self.pending:
            dataset = self._replay(step, dataset) if isinstance(step, Map) else step.on(dataset)
        return dataset

    def _note_left(self, item: Map, text: str) -> None:
        if not item.is_from_reader:
            self._report.left(item.step, text)

    def _replay(self, item: Map, dataset: tf.data.Dataset) -> tf.data.Dataset:
        if item.is_from_reader:
            spec = item.step.original.element_spec
            return tf_private.map_flat(dataset, item.function, spec, tf.data.AUTOTUNE)
        program = Program.of(item.function)
        if not any(map(parsers.parses_batches, program.nodes)):
            return item.step.on(dataset)
        function = program.traced("parse_batch", parsers.substitute_parser)
        self._report.changed(item.step, "Our parser takes the place of TensorFlow's.")
        return item.step.on(dataset, function=function)

    def then_stateful_map(self, item: Map, program: Program) -> tf.data.Dataset:
        """Nothing moves past such a map, but the parsing at its start can be done ahead."""
        step = item.step
        if not self.maps:
            try:
                return self._in_groups([item], step)
            except Unsupported:
                pass
        dataset = self.finish("A stateful map follows it.")
        self._report.left(step, f"{describe_state(program)} {_ADVICE}")
        return self._replay(item, dataset)

    def then_filter(self, step: Step) -> "Stream":
        """Decides on the records, so that the maps can move on. They parse kept records again."""
        self._check_groups()
        functions = [*(item.function for item in self.maps), *step.functions]
        predicate = BatchedProgram(Program.of(*functions, runs_discarded=False))
        if predicate.rest or not predicate.decodes:
            raise Unsupported(describe_obstacles(predicate.obstacles) or "It parses nothing.")
        records, _ = self._without_maps()
        filtered = self._with_options(steps.filter_in_groups(records, predicate))
        stream = Stream(filtered, self._report, may_read_ahead=True, may_shuffle=self._may_shuffle)
        stream.pending += self.maps
        self._report.changed(step, "It decides for many records at once, ahead of the maps.")
        return stream

    def then_batch(self, step: Step) -> tf.data.Dataset:
        """Moves the batch ahead of the maps."""
        maps, size = self.maps, _known(step, "batch_size")
        if not maps:
            if step.kind != "batch" or not isinstance(self._source, TFRecordDataset):
                raise Unsupported("There is no map that it could move ahead of.")
            batches = self._batch_source(step)
            if isinstance(batches, tf_private.OpDataset):
                self._report.changed(step, "It takes many records in one call.")
            result = self._with_options(batches)
            return batches if result is batches else steps.declare_batch_size(result, step)
        if size is not None and size < _SMALLEST_BATCH:
            raise Unsupported(f"Batches of fewer than {_SMALLEST_BATCH} are too small to gain.")
        specs = tf_private.flatten_element(self._source.element_spec)
        if not all(_is_stackable(spec) for spec in specs):
            raise Unsupported("The elements before the maps have no fixed shape to be batched in.")
        spec = step.original.element_spec
        results.leaf_specs(spec)
        program = Program.of(*(item.function for item in maps))
        is_padded = step.kind == "padded_batch"
        paddings = results.paddings_of(step, program.outputs) if is_padded else None
        batched = BatchedProgram(program, maps[-1].precisions)
        if batched.rest and not batched.decodes:
            raise Unsupported(f"{describe_obstacles(batched.obstacles)} {_ADVICE}")
        mapped = steps.map_batches(self._batch_source(step), batched, spec, paddings)
        self._note_batched(maps, batched, "whole batches")
        self._report.changed(step, "It moves ahead of the maps.")
        return steps.declare_batch_size(self._with_options(mapped), step)

    def _batch_source(self, step: Step) -> tf.data.Dataset:
        dataset, takes_many = self._without_maps()
        size, drop = step.argument("batch_size"), step.argument("drop_remainder")
        return batch_records(dataset, size, drop) if takes_many else dataset.batch(size, drop)

    def _check_groups(self) -> None:
        if not self._has_records:
            raise Unsupported(
                "It does not take records, and no batch follows that could move ahead."
            )
        if not self._may_read_ahead:
            raise Unsupported("A step before it has state or is unknown, so nothing is read early.")

    def _in_groups(self, maps: Sequence[Map], stateful: Step | None) -> tf.data.Dataset:
        self._check_groups()
        spec = maps[-1].step.original.element_spec
        results.leaf_specs(spec)
        program = Program.of(*(item.function for item in maps))
        batched = BatchedProgram(program, maps[-1].precisions)
        if not (batched.decodes and batched.batch_outputs):
            raise Unsupported(describe_obstacles(batched.obstacles) or "It parses nothing.")
        records, _ = self._without_maps()
        if not batched.rest:
            mapped = steps.map_in_groups(records, batched, spec)
        else:
            rows, rest = steps.rest_arguments_in_groups(records, batched), batched.rest_function()
            if stateful:
                mapped = stateful.on(rows, function=rest)
            else:
                mapped = tf_private.map_flat(rows, rest, spec, tf.data.AUTOTUNE)
        self._note_batched(maps, batched, "groups of records, which are then taken apart again")
        return self._with_options(mapped)

    def _note_batched(self, maps: Sequence[Map], batched: BatchedProgram, unit: str) -> None:
        for item in maps:
            own = {node.op for node in Program.of(item.function).nodes}
            obstacles = {n: reason for n, reason in batched.obstacles.items() if n.op in own}
            parses = any(node.op in own for node in batched.parsers)
            note = f"It runs on {unit}" + (", with our parser." if parses else ".")
            if obstacles:
                note += " These ops, and what follows from them, run for each record: "
                note += describe_obstacles(obstacles)
            elif any(node.op in own for node in batched.rest):
                note = "It is merged with the map before it, and runs for each record as that does."
            if item.is_from_reader:
                note = f"Our reader reads all the files, and the map moves out. {note}"
            self._report.changed(item.step, note)

    def _without_maps(self) -> tuple[tf.data.Dataset, bool]:
        """Applies the other steps. Also says whether the result gives many records in one call."""
        others = []
        for item in self.pending:
            if isinstance(item, Step) and item.kind == "prefetch":
                self._report.changed(item, "It is dropped: whole batches are read ahead instead.")
            elif isinstance(item, Step) and item.kind != "with_options":
                others.append(item)
        fused = self._shuffle_at_end(others)
        dataset = self._source
        for step in others[: len(others) - len(fused)]:
            dataset = step.on(dataset)
        if not fused:
            return dataset, isinstance(dataset, TFRecordDataset)
        self._report.changed(fused[0], "Our shuffle gives the same order, many records at a time.")
        for repeat in fused[1:]:
            self._report.changed(repeat, "It becomes part of the shuffle.")
        count = max(int(_known(fused[1], "count")), -1) if fused[1:] else 1
        return steps.shuffle_records(dataset, fused[0], count), True

    def _shuffle_at_end(self, others: list[Step]) -> list[Step]:
        """The last steps, if they are a shuffle and perhaps a repeat that our op can replace."""
        repeats = bool(others) and others[-1].kind == "repeat" and bool(_known(others[-1], "count"))
        last = others[-1 - repeats :]
        if not (last and last[0].kind == "shuffle" and self._has_records and self._may_shuffle):
            return []
        return last if _known(last[0], "buffer_size") > 0 else []

    def _with_options(self, dataset: tf.data.Dataset) -> tf.data.Dataset:
        """Options hold for a whole pipeline, wherever they stand."""
        for item in self.pending:
            if isinstance(item, Step) and item.kind == "with_options":
                dataset = item.on(dataset)
        return dataset


def _is_stackable(spec: tf.TypeSpec) -> bool:
    is_dense = isinstance(spec, tf.TensorSpec) and spec.dtype not in (tf.variant, tf.resource)
    return is_dense and spec.shape.is_fully_defined()
