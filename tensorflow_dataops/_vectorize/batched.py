"""Splits a program into what runs on whole batches, and the rest, which runs for each record.

Of `resize(decode_png(parse(record)["png"]))`, the parser is batched and the other two are the rest.
"""

from collections.abc import Mapping, Sequence

import tensorflow as tf

from tensorflow_dataops._runtime import tf_private
from tensorflow_dataops._runtime.plugin import kernels
from tensorflow_dataops._vectorize import columns, precision
from tensorflow_dataops._vectorize.batch import Batch
from tensorflow_dataops._vectorize.columns import Ragged, Stacked
from tensorflow_dataops._vectorize.fusion import Fusion
from tensorflow_dataops._vectorize.map_rows import map_rows
from tensorflow_dataops._vectorize.parsers import PARSERS
from tensorflow_dataops._vectorize.program import Effect, Node, Program, Ref, inputs_of, parts_of
from tensorflow_dataops._vectorize.rules.decoding import DECODERS

Columns = dict[Ref, Stacked | Ragged]


def result_parts(ref: Ref) -> list[Ref]:
    """The dense tensors that an output is made of, or the output itself if they are no columns."""
    parts = parts_of(ref)
    return parts if all(columns.fits_ragged(part.shape) for part in parts) else [ref]


class _Misfits(Exception):
    """Ends a trace in which some nodes became lines, and should not have."""

    def __init__(self, reasons: Mapping[Node, str]) -> None:
        self.reasons = reasons


class BatchedProgram:
    """Whatever follows an op that cannot be batched stays with it, while the record is in cache.

    Attributes:
        batch_outputs: What the batched part gives, for the rest or as results.
        ragged: Whether each of those is a ragged column.
        batched: The nodes of that part.
        fused: Those of them that are lines of formulas.
        writes_large: Whether such lines write large tensors.
        rest: The nodes that are left.
        obstacles: Those of them whose inputs are all batched, each with a reason or "".
    """

    def __init__(
        self,
        program: Program,
        precisions: Sequence[precision.Precision] | None = None,
        ragged_arguments: Sequence[bool] | None = None,
        *,
        into_batch: bool = False,
    ) -> None:
        """`precisions` says what later steps need of each output.

        `into_batch` says that the columns become a batch as they are. Otherwise their rows may
        differ in shape, and large ones are left to the rest, since they would be copied once more.
        """
        self.program, self._into_batch = program, into_batch
        rounded = [precision.Precision.ROUNDED] * len(program.outputs)
        self._kept = precision.ops_to_keep(program, precisions or rounded)
        self._excluded = dict(self._kept)
        self._ragged_arguments = ragged_arguments or [False] * len(program.arguments)
        self._results = [part for ref in program.outputs for part in result_parts(ref)]
        self._nodes = program.needed_for(self._results)
        specs = columns.flat_specs([ref.spec for ref in program.arguments], self._ragged_arguments)
        while True:
            try:
                self._batch_function = tf_private.trace(
                    self._vectorise, [tf.TensorSpec([], tf.int64), *specs], "on_batch"
                )
                break
            except _Misfits as misfits:
                self._excluded.update(misfits.reasons)

    @tf_private.shared_constants()
    def _vectorise(self, rows: tf.Tensor, *tensors: tf.Tensor) -> list[tf.Tensor]:
        given = columns.unflatten(tensors, self._ragged_arguments)
        batch = Batch(rows, dict(zip(self.program.arguments, given, strict=True)), self._nodes)
        self.obstacles = batch.convert_all(self._excluded)
        self.rest = [node for node in self._nodes if not batch.has(node)]
        self.batched = [node for node in self._nodes if batch.has(node)]
        done = [ref for ref in self._results if batch.has(ref.node)]
        self.batch_outputs = list(dict.fromkeys([*inputs_of(self.rest), *done]))
        fusion = batch.fusion
        self._leave_out_misfits(fusion, done)
        self.fused = fusion.nodes
        self.writes_large = any(
            fusion.is_large(ref) and fusion.has(ref) and (ref in done or ref.node in self.fused)
            for ref in self.batch_outputs
        )
        results = batch.finish(self.batch_outputs)
        if twice := fusion.decoded_twice():
            raise _Misfits(dict.fromkeys(twice, "gives an image that is used in several ways"))
        with tf.control_dependencies(list(filter(tf.is_symbolic_tensor, batch.computed))):
            tf.raw_ops.Assert(condition=True, data=[0])
        self.ragged = [isinstance(column, Ragged) for column in results]
        return columns.flatten(results)

    def _leave_out_misfits(self, fusion: Fusion, done: Sequence[Ref]) -> None:
        reasons: dict[Node, str] = {}
        for node in self.rest:
            misfits = fusion.misfits(node.inputs, keeps_long_chains=self._into_batch)
            reason = f"gives a large or irregular tensor to {node.type}, which runs for each record"
            reasons = dict.fromkeys(misfits, self._excluded.get(node) or reason) | reasons
        if not self._into_batch:
            misfits = fusion.misfits(done, keeps_long_chains=False)
            reason = "gives a large or irregular tensor, and no batch follows to write it into"
            reasons = dict.fromkeys(misfits, reason) | reasons
        if reasons:
            raise _Misfits(reasons)

    @property
    def decodes(self) -> bool:
        """Whether records are decoded in batches, which is worth some overhead."""
        return any(node.type in DECODERS for node in self.batched)

    @property
    def parsers(self) -> list[Node]:
        return [node for node in self.batched if node.type in PARSERS]

    def run_batched_part(
        self,
        rows: tf.Tensor,
        arguments: Sequence[Stacked | Ragged],
        *,
        keep_errors: bool = False,
        origins: Sequence[tf.Tensor] = (),
    ) -> tuple[Columns, tf.Tensor]:
        """Returns a column for each of `batch_outputs`, and the rows' errors."""
        program, outputs = self.program, self.batch_outputs
        results, errors = map_rows(
            rows,
            arguments,
            program.part("on_record", program.arguments, self.batched, outputs),
            [ref.spec for ref in outputs],
            self.ragged,
            batch_function=self._batch_function,
            keep_errors=keep_errors,
            origins=origins,
        )
        return dict(zip(outputs, results, strict=True)), errors

    def rest_function(self) -> tf_private.Function:
        """From one row of `batch_outputs` to the program's outputs."""
        program = self.program
        encoders = [ref.node for ref in program.outputs if result_parts(ref) != [ref]]
        nodes = [*self.rest, *dict.fromkeys(node for node in encoders if node not in self.rest)]
        return program.part("rest", self.batch_outputs, nodes, program.outputs, self._quicker)

    def run(
        self,
        rows: tf.Tensor,
        arguments: Sequence[Stacked | Ragged],
        origins: Sequence[tf.Tensor] = (),
    ) -> Columns:
        """Returns a column for each of the `result_parts` of the outputs."""
        known, _ = self.run_batched_part(rows, arguments, origins=origins)
        if self.rest:
            wanted = list(dict.fromkeys(ref for ref in self._results if ref not in known))
            known.update(zip(wanted, self._run_rest(rows, known, wanted, origins), strict=True))
        return known

    def _run_rest(
        self,
        rows: tf.Tensor,
        known: Mapping[Ref, Stacked | Ragged],
        wanted: list[Ref],
        origins: Sequence[tf.Tensor],
    ) -> list[Stacked | Ragged]:
        """What must keep its order follows in a second pass, so that the first is parallel."""
        ordered = _with_followers(self.rest, {n for n in self.rest if n.effect == Effect.STATE})
        merged = precision.rewritten_with(node for node in ordered if node in self._kept)
        ordered = _with_followers(self.rest, {*ordered, *merged})
        free = [node for node in self.rest if node not in ordered]
        inputs = inputs_of(self.rest)
        arguments = [known[ref] for ref in inputs]
        specs = [ref.spec for ref in wanted]
        ragged = [columns.is_list(ref.shape) for ref in wanted]
        effect = max(node.effect for node in self.rest)
        between = [*inputs_of(ordered), *(ref for ref in wanted if ref.node not in ordered)]
        between = list(dict.fromkeys(between))
        if not (ordered and free and between):
            function = self._exact(
                self.program.part("rest", inputs, self.rest, wanted, self._quicker)
            )
            return map_rows(
                rows, arguments, function, specs, ragged, effect=effect, origins=origins
            )[0]

        # An optional carries tensors of any shapes from one pass to the other.
        def first(*tensors: tf.Tensor) -> list[tf.Tensor]:
            parts = self.program.run(dict(zip(inputs, tensors, strict=True)), free, between)
            return [tf.raw_ops.OptionalFromValue(components=parts)]

        def second(optional: tf.Tensor) -> list[tf.Tensor]:
            attributes = tf_private.output_attributes(tuple(ref.spec for ref in between))
            parts = tf.raw_ops.OptionalGetValue(optional=optional, **attributes)
            return self.program.run(dict(zip(between, parts, strict=True)), ordered, wanted)

        optional_spec = [tf.TensorSpec([], tf.variant)]
        function = self._exact(tf_private.trace(first, [r.spec for r in inputs], "in_any_order"))
        optionals, _ = map_rows(
            rows, arguments, function, optional_spec, [False], effect=Effect.RANDOM, origins=origins
        )
        function = self._exact(tf_private.trace(second, optional_spec, "in_order"))
        return map_rows(rows, optionals, function, specs, ragged, effect=effect, origins=origins)[0]

    def _quicker(self, node: Node, inputs: list[tf.Tensor]) -> list[tf.Tensor] | None:
        """TensorFlow's `abs` of a spectrum takes longer than the Fourier transform before it."""
        if node.type == "ComplexAbs" and inputs[0].dtype == tf.complex64 and node not in self._kept:
            return [kernels.data_ops_complex_abs(inputs[0])]
        return None

    def _exact(self, function: tf_private.Function) -> tf_private.Function:
        """MapRows runs a function as it is, whereas a map lets Grappler rewrite it first."""
        return tf_private.rewritten_as_in_map(function) if self._kept else function


def _with_followers(nodes: Sequence[Node], chosen: set[Node]) -> list[Node]:
    found: dict[Node, None] = {}
    for node in nodes:
        before = (*node.controls, *(ref.node for ref in node.inputs))
        if node in chosen or any(other in found for other in before):
            found[node] = None
    return list(found)
