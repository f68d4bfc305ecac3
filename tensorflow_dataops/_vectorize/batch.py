"""Runs the ops of a function of one record on a whole batch, as far as there are rules for them."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

import tensorflow as tf

from tensorflow_dataops._runtime import tf_private
from tensorflow_dataops._vectorize import columns
from tensorflow_dataops._vectorize.columns import Column, Ragged, Shared, Stacked
from tensorflow_dataops._vectorize.program import BARRIER, Effect, Node, Ref, Unsupported

# A column that is made only if it is used.
Lazy = Column | Callable[[], Column]
Rule = Callable[["Call"], Lazy | Sequence[Lazy]]
RULES: dict[str, Rule] = {}

# A batch of larger rows would fall out of the cache between ops, and a call costs little beside.
_MOST_ROW_BYTES = 64 << 10
_COPYING_NOTHING = ("Assert", BARRIER)


def rule(op_types: str) -> Callable[[Rule], Rule]:
    """Registers how the ops, named with spaces between, run on a batch.

    A rule raises Unsupported for cases that it does not cover. What it builds must either give
    exactly what the op gives for each row, or fail: the rows are then computed one by one.
    """

    def register(function: Rule) -> Rule:
        RULES.update(dict.fromkeys(op_types.split(), function))
        return function

    return register


def is_large(ref: Ref) -> bool:
    return (ref.shape.num_elements() or 0) * ref.spec.dtype.size > _MOST_ROW_BYTES


def _works_on_large_tensors(node: Node) -> bool:
    if "Parse" in node.type or node.type in _COPYING_NOTHING:
        return False
    return any(is_large(ref) and not ref.node.is_constant for ref in (*node.inputs, *node.outputs))


class Batch:
    """The columns of the nodes that have been vectorised so far, in the current graph."""

    def __init__(self, rows: tf.Tensor, arguments: Mapping[Ref, Lazy], nodes: list[Node]) -> None:
        self.rows = rows
        self.nodes = nodes
        self.conditions: list[tf.Tensor] = []  # That the latest node needs to hold.
        self.computed: list[tf.Tensor] = []  # They must run though unused, since they may raise.
        self._columns = dict(arguments)
        self._checks: dict[Node, list[tf.Operation]] = {ref.node: [] for ref in arguments}

    def has(self, node: Node) -> bool:
        return node.is_constant or node in self._checks

    def column(self, ref: Ref) -> Column:
        if ref not in self._columns:
            self._columns.update(zip(ref.node.outputs, self._shared(ref.node), strict=True))
        found = self._columns[ref]
        if callable(found):
            found = self._columns[ref] = found()
        return found

    def _shared(self, node: Node) -> list[Shared]:
        if node.captured is not None:
            return [Shared(node.captured)]
        call = Call(self, node)
        return list(map(Shared, call.again_all(*map(call.shared, range(len(node.inputs))))))

    def convert(self, node: Node) -> None:
        """Leaves what must be checked in `conditions`."""
        call = Call(self, node)
        if node.effect > Effect.CHECK:
            raise Unsupported
        if not node.effect and all(self._is_shared(ref) for ref in node.inputs):
            made: Any = self._shared(node)
        elif node.type not in RULES:
            raise Unsupported
        elif _works_on_large_tensors(node):
            raise Unsupported("works on large tensors, which are no faster in batches")
        else:
            made = RULES[node.type](call)
        results = zip(node.outputs, made if isinstance(made, Sequence) else [made], strict=True)
        self._columns.update({r: c if callable(c) else self._fit(c, r.shape) for r, c in results})
        self._checks[node] = []
        # The size of a list comes from its splits, which would leave the values without a user.
        for column in (self._columns[ref] for ref in node.outputs):
            if not callable(column):
                self.computed.append(column.values if isinstance(column, Ragged) else column.tensor)

    def _is_shared(self, ref: Ref) -> bool:
        return ref.node.is_constant or isinstance(self._columns[ref], Shared)

    def convert_all(self, excluded: Mapping[Node, str]) -> dict[Node, str]:
        """Returns the nodes that stood in the way. They and `excluded` map to a reason, if any."""
        obstacles = {}
        for node in self.nodes:
            before = (*node.controls, *(ref.node for ref in node.inputs))
            if node.is_constant or not all(map(self.has, before)):
                continue
            if node in excluded:
                obstacles[node] = excluded[node]
                continue
            self.conditions, computed = [], len(self.computed)
            waits = [check for other in node.controls for check in self._checks.get(other, ())]
            try:
                with tf.control_dependencies(waits):
                    self.convert(node)
            except Unsupported as error:
                obstacles[node] = str(error)
            except (TypeError, ValueError):
                obstacles[node] = ""  # TensorFlow refuses the batched op for these types or shapes.
            else:
                self._checks[node] = [
                    tf.raw_ops.Assert(condition=condition, data=[f"a check of {node.type}"])
                    for condition in self.conditions
                ]
                continue
            del self.computed[computed:]
        with tf.control_dependencies(list(filter(tf.is_symbolic_tensor, self.computed))):
            tf.raw_ops.Assert(condition=True, data=[0])
        return obstacles

    def require(self, condition: tf.Tensor) -> None:
        self.conditions.append(tf.reduce_all(condition))

    def _fit(self, column: Column, shape: tf.TensorShape) -> Column:
        """Gives `column` the static shape of its rows, which `set_shape` may only have claimed."""
        if isinstance(column, Shared):
            return Shared(_ensure(column.tensor, shape))
        if isinstance(column, Ragged) and shape.rank and shape[0] is not None:
            self.require(tf.equal(column.partition.lengths, shape[0]))
            row = tf.concat([[shape[0]], columns.inner_shape(column.values)], 0)
            column = Stacked(columns.reshape_rows(column.values, self.rows, row))
        if isinstance(column, Stacked):
            return Stacked(_ensure(column.tensor, tf.TensorShape([None]).concatenate(shape)))
        if shape.rank == 0:
            raise Unsupported
        values = _ensure(column.values, shape)
        return column if values is column.values else column.with_values(values)

    def stacked(self, ref: Ref) -> Stacked | Ragged:
        """The column, in a form that has a row for each record."""
        column = self.column(ref)
        if isinstance(column, Shared):
            return Stacked(columns.repeated(column.tensor, self.rows))
        return column


def _ensure(tensor: tf.Tensor, shape: tf.TensorShape) -> tf.Tensor:
    return tensor if tensor.shape.is_subtype_of(shape) else tf.ensure_shape(tensor, shape)


class Call:
    """One node, as a rule sees it. Inputs go by their number."""

    def __init__(self, batch: Batch, node: Node) -> None:
        self.batch, self.node, self.rows = batch, node, batch.rows
        self.attr, self.require = node.attr, batch.require

    def __getitem__(self, number: int) -> Column:
        return self.batch.column(self.node.inputs[number])

    @property
    def numbers(self) -> range:
        return range(len(self.node.inputs))

    def shape(self, number: int) -> tf.TensorShape:
        """The static shape of the input in one record. Its rank is known."""
        shape = self.node.inputs[number].shape
        if shape.rank is None:
            raise Unsupported("takes a tensor of unknown rank")
        return shape

    def rank(self, number: int) -> int:
        return self.shape(number).rank

    def shared(self, number: int) -> tf.Tensor:
        if not isinstance(column := self[number], Shared):
            raise Unsupported("has an argument that differs between records")
        return column.tensor

    def known(self, number: int) -> Any:
        """The input as Python numbers."""
        if (value := tf.get_static_value(self.shared(number))) is None:
            raise Unsupported("has an argument that is not a constant")
        return value.tolist() if hasattr(value, "tolist") else value

    def stacked(self, number: int) -> tf.Tensor:
        if isinstance(column := self.batch.stacked(self.node.inputs[number]), Ragged):
            raise Unsupported("takes a tensor whose length differs between records")
        return column.tensor

    def ragged(self, number: int) -> Ragged:
        return columns.as_ragged(self[number], self.rows)

    def again(self, *inputs: Any) -> tf.Tensor:
        """The first output of the same op on other inputs."""
        return self.again_all(*inputs)[0]

    def again_all(self, *inputs: Any) -> list[tf.Tensor]:
        pairs = zip(inputs, self.node.inputs, strict=True)
        tensors = [tf.convert_to_tensor(value, ref.spec.dtype) for value, ref in pairs]
        return tf_private.copy_op(self.node.op, tensors).outputs

    def users(self) -> Iterable[Node]:
        return (n for n in self.batch.nodes if any(ref.node is self.node for ref in n.inputs))
