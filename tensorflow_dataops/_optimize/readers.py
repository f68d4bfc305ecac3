"""Finds TFRecord readers inside `interleave` and `flat_map`, and puts ours in their place."""

import functools
import os
import stat
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, ClassVar

import tensorflow as tf

from tensorflow_dataops._datasets.reader import TFRecordDataset
from tensorflow_dataops._runtime import tf_private
from tensorflow_dataops._runtime.tf_private import Function, Step
from tensorflow_dataops._vectorize.program import (
    Effect,
    Node,
    Program,
    Ref,
    Substitute,
    Unsupported,
)
from tensorflow_dataops._vectorize.steps import RECORD

OVER_FILES = ("FlatMapDataset", "ParallelInterleaveDatasetV4", "LegacyParallelInterleaveDatasetV2")
_MAPS = ("MapDataset", "ParallelMapDatasetV2")


class _ParallelInterleaveReader(TFRecordDataset):
    """Of TensorFlow's ways to read many files, only this one is infinite if its input is."""

    _more_attributes: ClassVar[dict[str, Any]] = {"infinite_with_files": True}


def _append_function(program: Program, node: Node) -> None:
    program.append(node.graph("f"), node.inputs[1 : 1 + len(node.attr("Targuments"))])


def _compression(reader: Node) -> str:
    name = reader.inputs[1].known()
    # TensorFlow reads a file as plain for any name that it does not know.
    if name is None or (
        text := tf.compat.as_str(name[()] if hasattr(name, "shape") else name)
    ) not in ("", "GZIP", "ZLIB"):
        raise Unsupported('its compression_type is not the constant "", "GZIP" or "ZLIB"')
    return text


def _stock_reader_in(node: Node) -> Node | None:
    """If `node` reads each file that its input names, the op that reads one."""
    if node.type not in OVER_FILES:
        return None
    arguments = node.graph("f").inputs
    if len(arguments) != 1 + len(node.attr("Targuments")) or arguments[0].dtype != tf.string:
        return None
    if arguments[0].shape.rank != 0:
        return None
    inner = Program([RECORD])
    _append_function(inner, node)
    reader = inner.outputs[0].node
    is_plain = reader.type == "TFRecordDataset" and reader.inputs[0] == inner.arguments[0]
    return reader if is_plain and not inner.effect else None


def _single_name(names: Ref) -> Ref | None:
    if names.node.type == "Reshape":
        names = names.node.inputs[0]
    return names if names.shape.num_elements() == 1 else None


def _one_file(node: Node) -> tuple[Ref | None, str | None]:
    """If `node` reads one TFRecord file from start to end, its name and compression."""
    if node.type == "TFRecordDataset":
        return _single_name(node.inputs[0]), _compression(node)
    if (reader := _stock_reader_in(node)) and node.inputs[0].node.type == "TensorSliceDataset":
        return _single_name(node.inputs[0].node.inputs[0]), _compression(reader)
    if node.type == "TFRecordDatasetV900" and not node.attr("indexed"):
        offsets, limits = node.inputs[2], [ref.known() for ref in node.inputs[8:]]
        if offsets.shape == [0] and limits == [-1, 2**31] and node.attr("detect_compression"):
            return _single_name(node.inputs[1]), None
    return None, None


@functools.cache
def _automatic_cycle_length(parallel_calls: int | None) -> int:
    """Asks TensorFlow, whose choice depends on the machine and sets the order."""
    with tf_private.eager_mode():
        twice = tf.data.Dataset.range(1 << 14).interleave(
            lambda number: tf.data.Dataset.from_tensors(number).repeat(2),
            num_parallel_calls=parallel_calls,
        )
        return next(index for index, n in enumerate(twice.as_numpy_iterator()) if n < index)


def cycle_and_block_length(step: Step) -> tuple[int, int]:
    if step.kind == "flat_map":
        return 1, 1
    calls = step.argument("num_parallel_calls")
    given = [step.argument("cycle_length"), step.argument("block_length"), calls]
    cycle, block, known_calls = (None if x is None else tf.get_static_value(x) for x in given)
    if cycle is None or block is None or (calls is not None and known_calls is None):
        raise Unsupported("its cycle_length or block_length is not a constant")
    if cycle == tf.data.AUTOTUNE:
        cycle = _automatic_cycle_length(None if known_calls is None else int(known_calls))
    return int(cycle), int(block)


def refuse_pipes(names: tf.data.Dataset) -> None:
    """Our reader needs to seek. Only the first name is checked, as lists are of one kind."""
    for dataset in tf_private.upstream(names):
        step = Step(dataset)
        for tensor in step.argument("tensors") if step.kind == "from_tensor_slices" else ():
            paths = tf.get_static_value(tensor) if tensor.dtype == tf.string else None
            for path in () if paths is None else paths.flat[:1]:
                if os.path.exists(path) and not stat.S_ISREG(os.stat(path).st_mode):
                    raise Unsupported("it reads a pipe or a device, not a file")


@dataclass(frozen=True)
class Reading:
    records: tf.data.Dataset
    function: Function | None  # What was mapped over each file's records.


def read_as_one(step: Step, elements: tf.data.Dataset) -> Reading | None:
    """One reader for the whole `step`, if its function reads a file and at most maps over it."""
    program = Program.of(*step.functions)
    node, maps = program.outputs[0].node, []
    while node.type in (*_MAPS, "PrefetchDataset"):
        maps += [node] * (node.type in _MAPS)
        node = node.inputs[0].node
    name, compression = _one_file(node)
    if name is None or program.effect > Effect.CHECK:
        return None
    # A check of a file must raise when that file is opened, and our reader takes names early.
    if any(other.effect and other not in maps for other in program.nodes):
        return None
    if not all(ref.node.is_constant for map_node in maps for ref in map_node.inputs[1:]):
        return None
    cycle, block = cycle_and_block_length(step)
    refuse_pipes(elements)
    if [name] != program.arguments or elements.element_spec != RECORD:
        nodes = [n for n in program.needed_for([name]) if "Dataset" not in n.type]

        def name_of(*tensors: tf.Tensor) -> list[tf.Tensor]:
            given = dict(zip(program.arguments, tensors, strict=True))
            return [tf.reshape(program.run(given, nodes, [name])[0], [])]

        naming = tf_private.trace(name_of, [ref.spec for ref in program.arguments], "file_name")
        elements = tf_private.map_flat(elements, naming, RECORD, None)
    is_parallel = step.argument("num_parallel_calls") is not None
    reader = _ParallelInterleaveReader if is_parallel else TFRecordDataset
    records = reader(elements, compression, num_parallel_reads=cycle, block_length=block)
    if not maps:
        return Reading(records, None)
    mapping = Program([RECORD])
    for map_node in reversed(maps):
        _append_function(mapping, map_node)
    traced = mapping.traced("in_file")
    return Reading(records, Function(traced.concrete, (traced, program)))


def stock_readers(program: Program) -> dict[Node, str]:
    """The ops of a function that our reader can replace, each with its compression."""
    found = {n: _stock_reader_in(n) for n in program.nodes if n.type == "FlatMapDataset"}
    compressions = {node: _compression(reader) for node, reader in found.items() if reader}
    if compressions and any(node.type == "IgnoreErrorsDataset" for node in program.nodes):
        raise Unsupported(
            "it ignores errors, and our reader would find other records behind damage"
        )
    return compressions


def substitute_readers(compressions: Mapping[Node, str]) -> Substitute:
    def substitute(node: Node, inputs: list[tf.Tensor]) -> list[tf.Tensor] | None:
        if node not in compressions:
            return None
        names = tf.data.experimental.from_variant(inputs[0], RECORD)
        return [tf_private.handle_of(TFRecordDataset(names, compressions[node]))]

    return substitute
