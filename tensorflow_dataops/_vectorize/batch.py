"""Runs the ops of a function of one record on a whole batch, as far as there are rules for them."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, NamedTuple

import tensorflow as tf

from tensorflow_dataops._runtime import tf_private
from tensorflow_dataops._vectorize import columns, lines
from tensorflow_dataops._vectorize.columns import Column, Ragged, Shared, Stacked
from tensorflow_dataops._vectorize.formulas import Line, Operand
from tensorflow_dataops._vectorize.fusion import RESHAPING, Fusion
from tensorflow_dataops._vectorize.program import Effect, Node, Ref, Unsupported

# A column that is made only if it is used.
Lazy = Column | Callable[[], Column]


class InPlace(NamedTuple):
    """A feature that a formula reads where it lies in the record. For other uses it is parsed."""

    line: Line
    parse: Callable[[], Column]


Made = Lazy | InPlace
Rule = Callable[["Call"], Made | list[Made] | list[Lazy] | list[Column]]
RULES: dict[str, Rule] = {}


def rule(op_types: str) -> Callable[[Rule], Rule]:
    """Registers how the ops, named with spaces between, run on a batch.

    A rule raises Unsupported for cases that it does not cover. What it builds must either give
    exactly what the op gives for each row, or fail: the rows are then computed one by one.
    """

    def register(function: Rule) -> Rule:
        RULES.update(dict.fromkeys(op_types.split(), function))
        return function

    return register


class Batch:
    """The columns of the nodes that have been vectorised so far, in the current graph."""

    def __init__(self, rows: tf.Tensor, arguments: Mapping[Ref, Lazy], nodes: list[Node]) -> None:
        self.rows = rows
        self.nodes = nodes
        self.conditions: list[tf.Tensor] = []  # That the latest node needs to hold.
        self.computed: list[tf.Tensor] = []  # They must run though unused, since they may raise.
        self.fusion = Fusion(rows, self.users)
        self._columns = dict(arguments)
        self._checks: dict[Node, list[tf.Operation]] = {ref.node: [] for ref in arguments}

    def has(self, node: Node) -> bool:
        return node.is_constant or node in self._checks

    def users(self, ref: Ref) -> Iterable[Node]:
        return (node for node in self.nodes if ref in node.inputs)

    def column(self, ref: Ref) -> Column:
        if ref not in self._columns and self.fusion.has(ref):
            self._columns[ref] = self.fusion.column(ref)
        elif ref not in self._columns:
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
        if node.effect > Effect.CHECK:
            raise Unsupported
        if not node.effect and all(map(self.is_shared, node.inputs)):
            self._keep(node, self._shared(node))
        elif not ((self.fusion.suits(node) or self._spreads(node)) and self._fuse(node)):
            self._apply_rule(node)
        self._checks[node] = []

    def _spreads(self, node: Node) -> bool:
        """Whether it combines each row's number with a list of floats, which may be long."""
        kinds = {type(self._columns.get(ref)) for ref in node.inputs if ref.spec.dtype.is_floating}
        return kinds >= {Ragged, Stacked}

    def _apply_rule(self, node: Node) -> None:
        computed, conditions = len(self.computed), len(self.conditions)
        try:
            if node.type not in RULES:
                raise Unsupported
            copies_nothing = "Parse" in node.type or node.type in ("Assert", "Shape", "Size")
            if not (copies_nothing or node.type in RESHAPING) and self.fusion.works_on_large(node):
                raise Unsupported("works on large tensors, which are no faster in batches")
            self._keep(node, RULES[node.type](Call(self, node)))
        except Unsupported:
            del self.computed[computed:], self.conditions[conditions:]
            # A formula sees one row at a time, and so takes any shapes.
            if not self._fuse(node):
                raise

    def _fuse(self, node: Node) -> bool:
        try:
            made = lines.translate(node, self._operand)
        except Unsupported:
            return False
        for ref, operand in zip(node.outputs, made, strict=True):
            if isinstance(operand, Line):
                self.fusion.add(ref, operand)
            else:
                self._columns[ref] = self._fit(operand, ref.shape)
        return True

    def _operand(self, ref: Ref) -> Operand:
        return self.fusion.line(ref) if self.fusion.is_pending(ref) else self.column(ref)

    def _keep(self, node: Node, made: Any) -> None:
        kept: dict[Ref, Lazy] = {}
        for ref, each in zip(node.outputs, made if type(made) is list else [made], strict=True):
            if isinstance(each, InPlace):
                self.fusion.add_in_place(ref, *each)
            else:
                kept[ref] = each if callable(each) else self._fit(each, ref.shape)
        self._columns.update(kept)
        # The size of a list comes from its splits, which would leave the values without a user.
        for column in kept.values():
            if not callable(column):
                self.computed.append(column.values if isinstance(column, Ragged) else column.tensor)

    def is_shared(self, ref: Ref) -> bool:
        return ref.node.is_constant or isinstance(self._columns.get(ref), Shared)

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
        return obstacles

    def finish(self, refs: Sequence[Ref]) -> list[Stacked | Ragged]:
        """The columns of `refs`. Afterwards `computed` has all that could still raise."""
        self.computed += self.fusion.finish(refs)
        return list(map(self.stacked, refs))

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
        self.attr, self.require, self.users = node.attr, batch.require, batch.users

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

    def is_shared(self, number: int) -> bool:
        return self.batch.is_shared(self.node.inputs[number])

    def shared(self, number: int) -> tf.Tensor:
        if not (self.is_shared(number) and isinstance(column := self[number], Shared)):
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
