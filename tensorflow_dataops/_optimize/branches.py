"""Lets a batch move ahead of `zip`, `concatenate` and `sample_from_datasets`."""

import dataclasses
from collections.abc import Sequence

import tensorflow as tf

from tensorflow_dataops._optimize.graph import Graph
from tensorflow_dataops._optimize.packing import Layout
from tensorflow_dataops._optimize.steps import known
from tensorflow_dataops._optimize.stream import Map, Stream, called, unpacking
from tensorflow_dataops._runtime import tf_private
from tensorflow_dataops._runtime.plugin import kernels
from tensorflow_dataops._runtime.tf_private import Step
from tensorflow_dataops._vectorize.precision import Precision
from tensorflow_dataops._vectorize.program import Program, Unsupported

_CHOICES_AT_ONCE = 512


def _joined(streams: Sequence[Stream], source: tf.data.Dataset, item: Map) -> Stream:
    return dataclasses.replace(
        streams[0],
        source=source,
        may_read_ahead=all(stream.may_read_ahead for stream in streams),
        pending=(*(step for stream in streams for step in stream.options), item),
    )


def zipped(step: Step, streams: Sequence[Stream], precisions: Sequence[Precision]) -> Stream:
    """Zips what the branches had before their maps, and runs those side by side."""
    if not all(stream.is_stackable for stream in streams):
        raise Unsupported("A branch has no fixed shape before its maps.")
    specs = [tf_private.flat_specs(stream.source.element_spec) for stream in streams]
    functions = [
        Program.of(*(item.function for item in stream.maps)).traced("branch")
        if stream.maps
        else None
        for stream in streams
    ]

    def side_by_side(*tensors: tf.Tensor) -> list[tf.Tensor]:
        rest, found = iter(tensors), []
        for function, own in zip(functions, specs, strict=True):
            given = [next(rest) for _ in own]
            found += called(function, given) if function else given
        return found

    function = tf_private.trace(side_by_side, [s for own in specs for s in own], "branches")
    owners = [owner for stream in streams for item in stream.maps for owner in item.steps]
    source = tf.data.Dataset.zip(tuple(stream.without_maps() for stream in streams))
    streams[0].report.changed(step, "It comes before the maps of its branches.")
    return _joined(streams, source, Map(function, step.original.element_spec, precisions, owners))


def merged(
    step: Step,
    streams: Sequence[Stream],
    choices: Sequence[tf.data.Dataset],
    precisions: Sequence[Precision],
) -> Stream:
    """Each branch packs its elements. `choices` is what picks among them, if anything does."""
    layout = Layout(step.original.element_spec)
    records = [stream.packed(layout, precisions).source for stream in streams]
    streams[0].report.changed(step, "It passes on the rows that its branches made in groups.")
    return _joined(streams, step.on(*choices, *records), unpacking(layout, precisions))


def drawn_at_once(graph: Graph, step: Step) -> tf.data.Dataset | None:
    """The same choices, if `step` is the map with which `sample_from_datasets` draws each."""
    if step.kind != "map" or (pairs := graph.inputs(step)[0]).kind != "batch":
        return None
    (seeds,) = graph.inputs(pairs)
    if seeds.kind != "random" or known(pairs, "batch_size") != 2:
        return None
    try:
        program = Program.of(*step.functions)
    except Unsupported:
        return None
    if [node.type for node in program.nodes if not node.is_constant] != [
        "StatelessMultinomial",
        "Squeeze",
    ]:
        return None
    draw = next(node for node in program.nodes if not node.is_constant)
    logits, _, seed = draw.inputs
    is_one_draw = step.original.element_spec == tf.TensorSpec([], tf.int64)
    if not (is_one_draw and logits.node.is_constant and [seed] == program.arguments):
        return None
    if program.outputs[0].node.inputs != draw.outputs:
        return None

    def draw_many(numbers: tf.Tensor) -> list[tf.Tensor]:
        weights = tf.cast(program.run({}, [], [logits])[0], tf.float64)
        return [kernels.data_ops_draw_categories(weights, numbers)]

    many = tf.TensorSpec([None], tf.int64)
    function = tf_private.trace(draw_many, [many], "draw_many")
    numbers = seeds.original.batch(2 * _CHOICES_AT_ONCE)
    return tf_private.map_flat(numbers, function, many, None).unbatch()
