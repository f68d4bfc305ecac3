"""The traced functions of a pipeline as one list of ops, which can be examined, split and run.

Users' Python functions are never called again: their closures may have changed since.
"""

import enum
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import tensorflow as tf

from tensorflow_dataops._runtime import tf_private


class Unsupported(Exception):
    """Something cannot be rewritten. The message, if any, tells the user why."""


class Effect(enum.IntEnum):
    """What an op does besides computing its outputs from its inputs."""

    NONE = 0
    CHECK = 1  # It must run even if nothing uses it, because it may raise.
    RANDOM = 2  # It must run for each record, in any order.
    STATE = 3  # It must run for each record, in order.


_CHECKS = {"Assert", "CheckNumerics", "CheckNumericsV2"}
_TABLE_READS = {"LookupTableFindV2", "LookupTableSizeV2"}
_TABLE_WRITES = {"LookupTableImportV2", "LookupTableInsertV2", "LookupTableRemoveV2"}
_CALLS = {"PartitionedCall", "StatefulPartitionedCall"}
_OLD_CONTROL_FLOW = {"Switch", "RefSwitch", "Enter", "RefEnter"}
# An op that passes a tensor on, and that Grappler neither removes nor looks through.
BARRIER = "PlaceholderWithDefault"


def _has_op(graph: Any, types: set[str]) -> bool:
    return any(
        op.type in types
        or any(_has_op(inner, types) for inner in tf.nest.flatten(tf_private.called_graphs(op)))
        for op in graph.get_operations()
    )


def changes_tables(functions: Iterable[tf_private.Function]) -> bool:
    """If so, what a look-up finds depends on when it runs."""
    graphs = (getattr(function.concrete, "graph", None) for function in functions)
    return any(_has_op(graph, _TABLE_WRITES) for graph in graphs if graph is not None)


def _effect_of(op: tf.Operation, tables_change: bool) -> Effect:
    definition = tf_private.op_definition(op.type)
    if definition is None or op.type in _OLD_CONTROL_FLOW:
        raise Unsupported("its function was built in the manner of TensorFlow 1")
    if graphs := tf.nest.flatten(tf_private.called_graphs(op)):
        inner = (_effect_of(o, tables_change) for graph in graphs for o in graph.get_operations())
        return max(inner, default=Effect.NONE)
    if op.type in _CHECKS:
        return Effect.CHECK
    if "PyFunc" in op.type or (tables_change and op.type in _TABLE_READS):
        return Effect.STATE
    # A dataset's source is stateful only so that it is not folded into a constant.
    makes_dataset = "Dataset" in op.type and [o.dtype for o in op.outputs] == [tf.variant]
    if not definition.is_stateful or op.type in _TABLE_READS or makes_dataset:
        return Effect.NONE
    if {"seed", "seed2"} <= {attr.name for attr in definition.attr}:
        return Effect.STATE if op.get_attr("seed") or op.get_attr("seed2") else Effect.RANDOM
    return Effect.STATE


@dataclass(eq=False)
class Node:
    """An op, a tensor that a function captured, or else an argument."""

    specs: list[tf.TensorSpec]
    op: tf.Operation | None = None
    inputs: list["Ref"] = field(default_factory=list)
    controls: list["Node"] = field(default_factory=list)
    captured: tf.Tensor | None = None
    effect: Effect = Effect.NONE
    is_constant: bool = False  # Whether it is the same for every record.

    @property
    def type(self) -> str:
        return "" if self.op is None else self.op.type

    @property
    def outputs(self) -> list["Ref"]:
        return [Ref(self, output) for output in range(len(self.specs))]

    def attr(self, name: str) -> Any:
        assert self.op is not None
        return self.op.get_attr(name)

    def graph(self, attribute: str) -> Any:
        """The graph of the function that an attribute names."""
        return tf_private.called_graphs(self.op)[attribute][0]


class Ref(NamedTuple):
    """One output of a node."""

    node: Node
    output: int

    @property
    def spec(self) -> tf.TensorSpec:
        return self.node.specs[self.output]

    @property
    def shape(self) -> tf.TensorShape:
        return self.spec.shape

    def known(self) -> Any:
        """The value as a NumPy array, if that is fixed and easily found, or else None."""
        node = self.node
        if not node.is_constant:
            return None
        return tf.get_static_value(
            node.captured if node.op is None else node.op.outputs[self.output]
        )

    def narrowed(self, shape: tf.TensorShape) -> "Ref":
        """Merges in the static shape of an alias of this tensor, which `set_shape` may have set."""
        if self.shape.is_compatible_with(shape):
            self.node.specs[self.output] = tf.TensorSpec(
                self.shape.merge_with(shape), self.spec.dtype
            )
        return self


def _spec(tensor: tf.Tensor) -> tf.TensorSpec:
    return tf.TensorSpec(tensor.shape, tensor.dtype)


Substitute = Callable[[Node, list[tf.Tensor]], Sequence[tf.Tensor] | None]


class Program:
    """Nodes in an order in which they can run, with calls inlined."""

    def __init__(self, specs: Iterable[tf.TensorSpec]) -> None:
        self.arguments = [Ref(Node([spec]), 0) for spec in specs]
        self.outputs = list(self.arguments)
        self.nodes: list[Node] = []
        self._functions: list[tf_private.Function] = []  # Kept alive.
        self._tables_change = False

    @classmethod
    def of(cls, *functions: tf_private.Function, runs_discarded: bool = True) -> "Program":
        """The functions, each applied to the results of the one before. See `append`."""
        first = functions[0].concrete
        if not hasattr(first, "graph"):
            raise Unsupported("its function was built in the manner of TensorFlow 1")
        count = len(first.graph.inputs) - len(first.captured_inputs)
        program = cls(map(_spec, first.graph.inputs[:count]))
        program._tables_change = changes_tables(functions)
        for function in functions:
            program._functions.append(function)
            captures = [
                Ref(Node([_spec(tensor)], captured=tensor, is_constant=True), 0)
                for tensor in function.concrete.captured_inputs
            ]
            program.append(function.concrete.graph, captures, runs_discarded=runs_discarded)
        return program

    @classmethod
    def of_branch(cls, node: Node, attribute: str) -> "Program":
        """One branch of a `tf.cond`."""
        program = cls(ref.spec for ref in node.inputs[1:])
        program.append(node.graph(attribute), [])
        return program

    def append(self, graph: Any, captures: Sequence[Ref], *, runs_discarded: bool = True) -> None:
        """Applies another function to the outputs, as a further map would.

        A map computes all its results, so one that the next map discards can still raise. With
        `runs_discarded` the same holds here.
        """
        if runs_discarded:
            parts = {part.node: part for ref in self.outputs for part in parts_of(ref)}
            for part in parts.values():
                if part.node.inputs and not part.node.effect:
                    self._add_new(lambda x: tf.raw_ops.Assert(condition=True, data=[x]), part)
        self.outputs = self.inline(graph, [*map(self._behind_barrier, self.outputs), *captures])

    def _behind_barrier(self, ref: Ref) -> Ref:
        """Keeps Grappler from regrouping the float arithmetic of two maps as if they were one."""
        is_computed = any(other.spec.dtype.is_floating for other in ref.node.inputs)
        if not (is_computed and ref.spec.dtype.is_floating) or ref.node.is_constant:
            return ref
        return self._add_new(
            lambda x: tf.raw_ops.PlaceholderWithDefault(input=x, shape=x.shape), ref
        )[0]

    def _add_new(self, make: Callable[[tf.Tensor], Any], ref: Ref) -> list[Ref]:
        """Appends the ops that `make` applies to `ref`, and returns the outputs of the last."""
        with tf.Graph().as_default() as graph:
            argument = tf.raw_ops.Placeholder(dtype=ref.spec.dtype, shape=ref.shape)
            make(argument)
        refs = {argument.op.name: [ref]}
        for op in graph.get_operations()[1:]:
            refs[op.name] = self._add(op, [refs[tensor.op.name][0] for tensor in op.inputs], [])
        return refs[op.name]

    @property
    def effect(self) -> Effect:
        return max((node.effect for node in self.nodes), default=Effect.NONE)

    def inline(self, graph: Any, arguments: Sequence[Ref], after: Sequence[Node] = ()) -> list[Ref]:
        """Appends the ops of a function's graph, and returns its results."""
        refs = {
            tensor.name: ref.narrowed(tensor.shape)
            for tensor, ref in zip(graph.inputs, arguments, strict=True)
        }
        made: dict[str, list[Node]] = {}  # What a control edge from each op must wait for.
        results = {tensor.name for tensor in graph.outputs}
        for op in graph.get_operations():
            if op.outputs and op.outputs[0].name in refs:
                continue
            inputs = [refs[tensor.name] for tensor in op.inputs]
            controls = [node for other in op.control_inputs for node in made.get(other.name, ())]
            start = len(self.nodes)
            # The results wait for all effects, which run in any case.
            if op.type == "Identity" and (not controls or op.outputs[0].name in results):
                outputs, waits = inputs, [*controls, inputs[0].node]
            elif op.type == "NoOp":
                outputs, waits = [], controls
            else:
                outputs = self._add(op, inputs, [*after, *controls])
                waits = [node for node in self.nodes[start:] if node.effect] or self.nodes[start:]
            made[op.name] = waits
            for tensor, ref in zip(op.outputs, outputs, strict=True):
                refs[tensor.name] = ref.narrowed(tensor.shape)
        return [refs[tensor.name] for tensor in graph.outputs]

    def _add(self, op: tf.Operation, inputs: list[Ref], controls: list[Node]) -> list[Ref]:
        if op.type in _CALLS and "_XlaMustCompile" not in op.node_def.attr:
            return self.inline(tf_private.called_graphs(op)["f"][0], inputs, controls)
        if op.type in ("DeserializeSparse", "RaggedTensorFromVariant"):
            parts = parts_of(inputs[0])
            if [part.spec.dtype for part in parts] == [tensor.dtype for tensor in op.outputs]:
                return list(map(self._behind_barrier, parts))
        effect = _effect_of(op, self._tables_change)
        constant = not effect and all(n.is_constant for n in (*(r.node for r in inputs), *controls))
        specs = [_spec(tensor) for tensor in op.outputs]
        node = Node(specs, op, inputs, controls, effect=effect, is_constant=constant)
        self.nodes.append(node)
        return node.outputs

    def needed_for(self, outputs: Iterable[Ref]) -> list[Node]:
        """The nodes that give `outputs`, or have an effect that somebody could notice."""
        needed = {ref.node for ref in outputs}
        for node in reversed(self.nodes):
            if node in needed or node.effect in (Effect.CHECK, Effect.STATE):
                needed.update([node], node.controls, (ref.node for ref in node.inputs))
        return [node for node in self.nodes if node in needed]

    def traced(self, name: str, substitute: Substitute | None = None) -> tf_private.Function:
        return self.part(
            name, self.arguments, self.needed_for(self.outputs), self.outputs, substitute
        )

    def part(
        self,
        name: str,
        arguments: Sequence[Ref],
        nodes: Iterable[Node],
        outputs: Sequence[Ref],
        substitute: Substitute | None = None,
    ) -> tf_private.Function:
        """A function that runs `nodes`, and any constants that they need."""

        def body(*tensors: tf.Tensor) -> list[tf.Tensor]:
            return self.run(dict(zip(arguments, tensors, strict=True)), nodes, outputs, substitute)

        return tf_private.trace(body, [ref.spec for ref in arguments], name)

    def run(
        self,
        given: Mapping[Ref, tf.Tensor],
        nodes: Iterable[Node],
        outputs: Sequence[Ref],
        substitute: Substitute | None = None,
    ) -> list[tf.Tensor]:
        """Adds `nodes` to the function that is being traced."""
        tensors = dict(given)
        ops: dict[Node, list[Any]] = {}

        def tensor_of(ref: Ref) -> tf.Tensor:
            if ref not in tensors:
                add(ref.node)
            return tensors[ref]

        def add(node: Node) -> None:
            results: Sequence[tf.Tensor] | None = [node.captured]
            if node.captured is None:
                inputs = [tensor_of(ref) for ref in node.inputs]
                with tf.control_dependencies([op for n in node.controls for op in ops.get(n, ())]):
                    results = substitute(node, inputs) if substitute else None
                    ops[node] = list(results or [tf_private.copy_op(node.op, inputs)])
                results = results or ops[node][0].outputs
                for result, spec in zip(results, node.specs, strict=True):
                    result.set_shape(spec.shape)
            tensors.update(zip(node.outputs, results or (), strict=True))

        for node in nodes:
            if not node.is_constant:
                add(node)
        return [tensor_of(ref) for ref in outputs]


def parts_of(ref: Ref) -> list[Ref]:
    """The tensors of the sparse or ragged tensor that `ref` encodes, or else just `ref`."""
    node = ref.node
    is_encoded = node.type == "SerializeSparse" or (
        node.type == "RaggedTensorToVariant" and not node.attr("batched_input")
    )
    return node.inputs if is_encoded and ref.spec.dtype == tf.variant else [ref]


def inputs_of(nodes: Sequence[Node]) -> list[Ref]:
    """What `nodes` take from other nodes, apart from constants."""
    own = set(nodes)
    refs = (ref for node in nodes for ref in node.inputs)
    return list(dict.fromkeys(r for r in refs if r.node not in own and not r.node.is_constant))
