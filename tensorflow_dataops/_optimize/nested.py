"""Finds the pipeline inside the function of an `interleave` or a `flat_map`, for the rewriter.

The function is traced anew. Its last dataset ops become steps, which are rewritten like any others.
Maps that are still pending at the end move out of the function, so that a batch can pass them.
"""

import collections
import itertools
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import tensorflow as tf

from tensorflow_dataops._optimize import readers
from tensorflow_dataops._optimize.groups import ManyAtOnce
from tensorflow_dataops._optimize.steps import OpStep
from tensorflow_dataops._runtime import tf_private
from tensorflow_dataops._runtime.tf_private import Function, OpDataset, Step
from tensorflow_dataops._vectorize.program import Node, Program, Ref, Unsupported, parts_of
from tensorflow_dataops._vectorize.steps import RECORD

_KINDS = {
    "BatchDatasetV2": "batch",
    "FilterDataset": "filter",
    "MapDataset": "map",
    "PaddedBatchDatasetV2": "padded_batch",
    "ParallelBatchDataset": "batch",
    "ParallelMapDatasetV2": "map",
    "PrefetchDataset": "prefetch",
    "RepeatDataset": "repeat",
    "ShardDataset": "shard",
    "ShuffleDatasetV3": "shuffle",
    "SkipDataset": "skip",
    "TakeDataset": "take",
}
_FILE_READERS = ("TFRecordDataset", "TextLineDataset", "FixedLengthRecordDataset")


def _one_or_tuple(specs: Sequence[tf.TypeSpec]) -> Any:
    return specs[0] if len(specs) == 1 else tuple(specs)


def _declared_specs(node: Node) -> list[tf.TensorSpec]:
    """The flat tensors that a dataset op yields."""
    attributes = node.op.node_def.attr if node.op is not None else {}
    types = next((name for name in ("output_types", "Toutput_types") if name in attributes), None)
    if types is None or not node.attr(types):
        if node.type.startswith(_FILE_READERS):
            return [RECORD]
        raise Unsupported("Its function maps over a dataset that comes from outside.")
    return list(map(tf.TensorSpec, node.attr("output_shapes"), node.attr(types)))


def _result_spec(ref: Ref) -> tf.TypeSpec:
    """In a graph, only the op that encodes it tells a sparse or a ragged tensor."""
    *others, last = parts_of(ref)
    if ref.node.type == "SerializeSparse" and others:
        return tf.SparseTensorSpec([None] * last.shape[0], others[1].spec.dtype)
    if last is not ref and ref.node.type == "RaggedTensorToVariant":
        shape = tf.TensorShape([None] * len(others)).concatenate(last.shape)
        return tf.RaggedTensorSpec(shape, last.spec.dtype, len(others), ref.node.attr("Tsplits"))
    return tf.TensorSpec(ref.shape, ref.spec.dtype)


def _arguments(node: Node, values: Mapping[Ref, tf.Tensor]) -> dict[str, Any]:
    """By name, the attributes of a dataset op and all its inputs but the first."""
    definition = tf_private.op_definition(node.type)
    found = {attr.name: node.attr(attr.name) for attr in definition.attr}
    rest = (values[ref] for ref in node.inputs[1:])
    for argument in definition.input_arg[1:]:
        if argument.number_attr or argument.type_list_attr:
            count = found.get(argument.number_attr) or len(found.get(argument.type_list_attr, ()))
            found[argument.name] = tuple(next(rest) for _ in range(count))
        else:
            found[argument.name] = next(rest)
    return found


def _called_program(node: Node, values: Mapping[Ref, tf.Tensor]) -> Program:
    """The function of a map or a filter. `values` has what it captures, but for constants."""
    graph = node.graph("predicate" if node.type == "FilterDataset" else "f")
    captures = [
        ref
        if ref.node.is_constant
        else Node([ref.spec], captured=values.get(ref), is_constant=True).outputs[0]
        for ref in node.inputs[1 : 1 + len(node.attr("Targuments"))]
    ]
    arguments = graph.inputs[: len(graph.inputs) - len(captures)]
    program = Program(tf.TensorSpec(tensor.shape, tensor.dtype) for tensor in arguments)
    program.append(graph, captures)
    return program


def _step_of(node: Node, source: tf.data.Dataset, values: Mapping[Ref, tf.Tensor]) -> Step:
    kind, spec, function = _KINDS[node.type], None, None
    if kind in ("map", "filter"):
        program = _called_program(node, values)
        function = program.traced(f"nested_{kind}")
        spec = _one_or_tuple(list(map(_result_spec, program.outputs))) if kind == "map" else None
    elif kind in ("batch", "padded_batch"):
        leaves = tf_private.flatten_element(source.element_spec)
        spec = _one_or_tuple(
            [
                flat if isinstance(leaf, tf.TensorSpec) else tf_private.batched_spec(leaf, None)
                for leaf, flat in zip(leaves, _declared_specs(node), strict=True)
            ]
        )
    return OpStep(kind, node.type, source, _arguments(node, values), spec=spec, function=function)


class _Start(Step):
    """The dataset that the steps in a function begin with. Whatever made it stays as it is."""

    def __init__(self, dataset: tf.data.Dataset) -> None:
        super().__init__(dataset)
        self.kind, self.name, self.is_stock = "source", "source", True


@dataclass(frozen=True)
class Nested:
    """The function of `step`, as the op that starts its pipeline and the `chain` of those after."""

    program: Program
    start: Node
    chain: list[Node]

    @classmethod
    def of(cls, step: Step) -> "Nested":
        program = Program.of(*step.functions)
        uses = collections.Counter(ref.node for node in program.nodes for ref in node.inputs)
        node, chain = program.outputs[0].node, []
        while node.type in _KINDS and uses[node] <= 1:
            chain.append(node)
            node = node.inputs[0].node
        return cls(program, node, chain[::-1])

    @property
    def kinds(self) -> list[str]:
        return [_KINDS[node.type] for node in self.chain]

    @property
    def reads_files(self) -> bool:
        """If so, its datasets are long enough to pay for the threads that ours start."""
        inner = (n.graph("f") for n in self.program.nodes if n.type in readers.OVER_FILES)
        types = [op.type for graph in inner for op in graph.get_operations()]
        return any(
            t.startswith(_FILE_READERS) for t in (*types, *(n.type for n in self.program.nodes))
        )

    @property
    def maps_are_constant(self) -> bool:
        """Whether the maps are the same in every call, so that they can move out."""
        maps = (node for node in self.chain if _KINDS[node.type] == "map")
        return all(ref.node.is_constant for node in maps for ref in node.inputs[1:])

    def record_programs(self) -> list[Program]:
        """The functions that it calls for each record. They can be examined, but not run."""
        before_batch = itertools.takewhile(lambda node: "Batch" not in node.type, self.chain)
        calling = (node for node in before_batch if _KINDS[node.type] in ("map", "filter"))
        return [_called_program(node, {}) for node in calling]

    def rewritten(self, rewrite: Callable[[list[Step]], tf.data.Dataset]) -> tuple[Function, Any]:
        """The function with the dataset that `rewrite` makes of its steps, and that one's spec."""
        program, made = self.program, []
        spec = _one_or_tuple(_declared_specs(self.start))
        ours = readers.stock_readers(program)
        is_reader = self.start in ours or self.start.type == "TFRecordDatasetV900"
        start = self.chain[0].inputs[0]
        wanted = [start, *(ref for node in self.chain for ref in node.inputs[1:])]
        nodes = [node for node in program.needed_for(wanted) if node not in self.chain]

        def body(*tensors: tf.Tensor) -> list[tf.Tensor]:
            given = dict(zip(program.arguments, tensors, strict=True))
            found = program.run(given, nodes, wanted, readers.substitute_readers(ours))
            values = dict(zip(wanted, found, strict=True))
            handle = values[start]
            steps: list[Step] = [
                _Start(ManyAtOnce(handle) if is_reader else OpDataset(handle, spec))
            ]
            for node in self.chain:
                steps.append(_step_of(node, steps[-1].original, values))
            made.append(rewrite(steps))
            return [tf_private.handle_of(made[0])]

        function = tf_private.trace(body, [ref.spec for ref in program.arguments], "nested")
        return function, made[0].element_spec

    def slicing(self) -> tuple[Function, Any, Function | None] | None:
        """If it only maps over `from_tensor_slices`: what is sliced, its spec, and the map."""
        if self.start.type != "TensorSliceDataset" or set(self.kinds) - {"map"}:
            return None
        if not self.maps_are_constant:
            return None
        program, sliced = self.program, self.start.inputs
        nodes = [node for node in program.needed_for(sliced) if node not in self.chain]
        function = program.part("to_slice", program.arguments, nodes, sliced)
        maps = [_called_program(node, {}).traced("on_slice") for node in self.chain]
        mapping = Program.of(*maps).traced("on_slices") if maps else None
        return function, tuple(tf.TensorSpec(ref.shape, ref.spec.dtype) for ref in sliced), mapping
