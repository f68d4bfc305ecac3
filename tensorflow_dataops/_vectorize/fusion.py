"""Decides which ops of a batch become lines of formulas, and when those are written.

In `cast(reshape(decode_raw(x), shape)) * 2` all four do, and the result is written just once.
With `log` in place of the product, the cast is written for `log` to read if it is small. If it is
large, all four run for each record instead, since each would otherwise read from outside the cache.
"""

from collections.abc import Callable, Iterable, Sequence

import tensorflow as tf

from tensorflow_dataops._vectorize import columns, costs, lines
from tensorflow_dataops._vectorize.columns import Column
from tensorflow_dataops._vectorize.formulas import Formulas, Line
from tensorflow_dataops._vectorize.program import Node, Ref, Unsupported

# On a column they move no numbers.
RESHAPING = (*lines.ALIASES, "EnsureShape", "ExpandDims", "Reshape", "Squeeze")
# Without a static shape, their results are taken to be large.
_MEDIA = (*lines.IMAGE_DECODERS, "DecodeWav")
# On so few bytes, an op for the whole batch is quicker than a line for each row.
_MOST_TINY_BYTES = 64
# Nor does a formula pay for its start, about a microsecond a row, on so few raw bytes.
_MOST_SHORT_BYTES = 2048
# How many passes over a tensor each line is worth in TensorFlow.
_PASSES = {
    **dict.fromkeys(("resize_bilinear", "wav_samples"), 3),
    **dict.fromkeys(("cast", "concat", "pad", "stack", "transpose"), 1),
    **dict.fromkeys(("add", "subtract", "multiply", "divide", "maximum", "minimum"), 1),
}
_FEWEST_PASSES = 4


class Fusion:
    """The tensors of one `Batch` that are lines. One that is not written yet is *pending*."""

    def __init__(self, rows: tf.Tensor, users: Callable[[Ref], Iterable[Node]]) -> None:
        self._formulas = Formulas(rows)
        self._users = users
        self._lines: dict[Ref, Line] = {}
        self._large: set[Ref] = set()
        self._parsers: dict[Line, Callable[[], Column]] = {}  # Of features that are read in place.
        self._shapes: dict[tuple[str, Line], Line] = {}

    @property
    def nodes(self) -> set[Node]:
        return {ref.node for ref, line in self._lines.items() if line not in self._parsers}

    def has(self, ref: Ref) -> bool:
        return ref in self._lines

    def line(self, ref: Ref) -> Line:
        return self._lines[ref]

    def is_pending(self, ref: Ref) -> bool:
        return ref in self._lines and self._lines[ref] not in self._formulas.written

    def is_large(self, ref: Ref) -> bool:
        return ref in self._large or costs.is_large(ref)

    def works_on_large(self, node: Node) -> bool:
        return any(self.is_large(r) and not r.node.is_constant for r in node.inputs + node.outputs)

    def suits(self, node: Node) -> bool:
        """Whether lines would beat an op on the whole batch."""
        if node.type in ("Shape", "Size"):
            return False
        if node.type == "DecodeRaw" and self._is_short(node):
            return False
        sizes = [costs.row_bytes(ref) for ref in node.inputs if self.is_pending(ref)]
        return (
            node.type in lines.STRING_DECODERS
            or any(size is None or size > _MOST_TINY_BYTES for size in sizes)
            or (bool(sizes) and node.type in RESHAPING)
            or (node.type not in RESHAPING and self.works_on_large(node))
        )

    def _is_short(self, decoder: Node) -> bool:
        text, numbers = decoder.inputs[0], decoder.outputs[0]
        count = None if self.is_pending(text) else self._later_count(numbers)
        return count is not None and count * numbers.spec.dtype.size <= _MOST_SHORT_BYTES

    def _later_count(self, ref: Ref) -> int | None:
        """How many numbers a tensor has, if a later reshape says so."""
        if (count := ref.shape.num_elements()) is not None:
            return int(count)
        users = (user for user in self._users(ref) if user.type in (*RESHAPING, "Cast"))
        counts = (self._later_count(user.outputs[0]) for user in users if user.inputs[0] == ref)
        return next(filter(None, counts), None)

    def add(self, ref: Ref, line: Line) -> None:
        self._lines[ref] = line
        if costs.row_bytes(ref) is None and (
            ref.node.type in _MEDIA or any(map(self.is_large, ref.node.inputs))
        ):
            self._large.add(ref)

    def add_in_place(self, ref: Ref, line: Line, parse: Callable[[], Column]) -> None:
        self._lines[ref], self._parsers[line] = line, parse

    def _has_column_form(self, ref: Ref) -> bool:
        is_regular = ref.shape.is_fully_defined() or columns.is_list(ref.shape)
        return is_regular or self._lines[ref] in self._parsers

    def column(self, ref: Ref) -> Column:
        if self.is_pending(ref):
            if not self._has_column_form(ref):
                raise Unsupported("takes a tensor whose shape differs between records")
            self._write([ref])
        return self._formulas.written[self._lines[ref]]

    def _write(self, refs: Iterable[Ref], also: Sequence[Line] = ()) -> None:
        specs: dict[Line, tf.TensorSpec] = {}
        for ref in filter(self.is_pending, refs):
            line = self._lines[ref]
            if line in self._parsers and ref.spec.dtype == tf.string:
                self._formulas.written[line] = self._parsers[line]()
            else:
                specs[line] = self._spec(line)
        if specs or also:
            self._formulas.write(specs, also=also)

    def _spec(self, line: Line) -> tf.TensorSpec:
        """With all that the aliases of a line claim of its shape."""
        refs = [ref for ref, own in self._lines.items() if own is line]
        shape = tf.TensorShape(None)
        for ref in refs:
            shape = shape.merge_with(ref.shape) if shape.is_compatible_with(ref.shape) else shape
        return tf.TensorSpec(shape, refs[0].spec.dtype)

    def measure(self, ref: Ref, operation: str, shape: Sequence[int]) -> Column:
        """The "shape" or "size" of a pending tensor, which stays so."""
        key = operation, self._lines[ref]
        if key not in self._shapes:
            line = self._shapes[key] = Line(operation, [self._lines[ref]])
            self._formulas.write({line: tf.TensorSpec(shape, tf.int64)}, shapes_only=True)
        return self._formulas.written[self._shapes[key]]

    def finish(self, refs: Sequence[Ref]) -> list[tf.Tensor]:
        """Writes `refs` in one pass, with all lines that have not run. Returns what to wait for."""
        seen = {*self._formulas.runs, *self._formulas.written}
        self._write(refs, [line for line in self._lines.values() if line not in seen])
        return self._formulas.done

    def misfits(self, refs: Iterable[Ref], *, keeps_long_chains: bool) -> set[Node]:
        """The nodes that should run for each record after all, if something there takes `refs`."""
        found, pending = set(), list(refs)
        while pending:
            ref = pending.pop()
            if ref.node in found or not self.is_pending(ref) or self._lines[ref] in self._parsers:
                continue
            gains = not self.is_large(ref) or (keeps_long_chains and self._is_long_chain(ref))
            if not (self._has_column_form(ref) and gains):
                found.add(ref.node)
                pending += ref.node.inputs
        return found

    def _is_long_chain(self, ref: Ref) -> bool:
        """Whether it saves more than a second trip through memory costs."""
        chain = self._formulas.leading_to([self._lines[ref]])
        passes = sum(_PASSES.get(line.operation, 0) for line in chain if isinstance(line, Line))
        return passes >= _FEWEST_PASSES

    def decoded_twice(self) -> set[Node]:
        """The decoders of images that more than one formula needs."""
        runs = self._formulas.runs
        images = (ref for ref in self._lines if ref.node.type in lines.IMAGE_DECODERS)
        return {ref.node for ref in images if runs.count(self._lines[ref]) > 1}
