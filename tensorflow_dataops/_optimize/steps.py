"""The kinds of `Step` that TensorFlow has no class for, or whose class cannot be built again."""

import contextlib
from collections.abc import Mapping
from typing import Any

import tensorflow as tf

from tensorflow_dataops._runtime import tf_private
from tensorflow_dataops._runtime.plugin import kernels
from tensorflow_dataops._runtime.tf_private import Function, Step, handle_of
from tensorflow_dataops._vectorize.program import Unsupported
from tensorflow_dataops._vectorize.steps import reshuffles


def known(step: Step, name: str) -> Any:
    """The value of an argument, or None if only running a graph would tell."""
    return tf.get_static_value(step.argument(name))


def is_eager(step: Step) -> bool:
    return not tf.is_symbolic_tensor(handle_of(step.original))


def scope_of(step: Step) -> contextlib.AbstractContextManager[Any]:
    """A shuffle that was made eagerly must go on counting epochs between a function's calls."""
    is_captured = is_eager(step) and not tf.executing_eagerly()
    return tf.init_scope() if is_captured else contextlib.nullcontext()


def is_seeded(step: Step) -> bool:
    return any(known(step, name) for name in ("seed", "seed2"))


def keeps_random_order(step: Step) -> bool:
    return step.kind == "shuffle" and not reshuffles(step) and not is_seeded(step)


def with_inputs(step: Step, *inputs: tf.data.Dataset) -> tf.data.Dataset:
    """The op of any `step` on other inputs. Eagerly, the two share a cache or a shuffle's seeds."""
    pairs = [pair for pair in zip(step.inputs, inputs, strict=True) if pair[0] is not pair[1]]
    if not pairs:
        return step.original
    own = handle_of(step.original)
    olds, news = (list(map(handle_of, datasets)) for datasets in zip(*pairs, strict=True))
    refusal = Unsupported(
        "It cannot be built on another input. Call optimize on its input instead."
    )
    if is_eager(step):
        try:
            handle = kernels.data_ops_replace_dataset_inputs(own, olds, news)
        except tf.errors.OpError:
            raise refusal from None
    else:
        # Converting an eager handle gives the tensor by which the graph has captured it.
        swaps = {tf.convert_to_tensor(old).ref(): new for old, new in zip(olds, news, strict=True)}
        if "Dataset" not in own.op.type or not swaps.keys() <= {t.ref() for t in own.op.inputs}:
            raise refusal
        tensors = [tf.convert_to_tensor(swaps.get(t.ref(), t)) for t in own.op.inputs]
        handle = tf_private.copy_op(own.op, tensors).outputs[0]
    return step.with_handle(handle, inputs)


class OpaqueStep(Step):
    """A step that only its op can build again."""

    def on(self, *inputs: tf.data.Dataset, function: Function | None = None) -> tf.data.Dataset:
        return with_inputs(self, *inputs)


class OpStep(Step):
    """A step with one input, given by its op and that op's other arguments."""

    def __init__(
        self,
        kind: str,
        op: str,
        source: tf.data.Dataset,
        arguments: Mapping[str, Any],
        *,
        spec: Any = None,
        function: Function | None = None,
        name: str = "",
    ) -> None:
        """Without `spec`, the elements are like those of the input."""
        self.kind, self.name, self.is_stock = kind, name or kind, True
        self._op, self._arguments, self._spec, self._function = op, arguments, spec, function
        self.inputs = [source]
        self.original = self.on(source)

    def argument(self, name: str) -> Any:
        return self._arguments.get(name)

    @property
    def functions(self) -> list[Function]:
        return [self._function] if self._function else []

    def on(self, *inputs: tf.data.Dataset, function: Function | None = None) -> tf.data.Dataset:
        spec = inputs[0].element_spec if self._spec is None else self._spec
        arguments = {**self._arguments, **tf_private.output_attributes(spec)}
        arguments["input_dataset"] = handle_of(inputs[0])
        if function := function or self._function:
            arguments["predicate" if self.kind == "filter" else "f"] = function.concrete
            arguments["other_arguments"] = function.concrete.captured_inputs
        return tf_private.FunctionDataset(
            tf_private.run_op(self._op, arguments), spec, inputs, function
        )


def _parallel_map(step: Step, function: Function, spec: Any, calls: Any, name: str) -> OpStep:
    arguments = {"num_parallel_calls": calls, "deterministic": "true", "preserve_cardinality": True}
    source, op = step.inputs[0], "ParallelMapDatasetV2"
    return OpStep("map", op, source, arguments, spec=spec, function=function, name=name)


def _map_and_batch(step: Step) -> list[Step]:
    (function,) = step.functions
    calls, name = step.argument("num_parallel_calls_t"), "map of map_and_batch"
    mapping = _parallel_map(step, function, function.owner.output_structure, calls, name)
    arguments = {key: step.argument(f"{key}_t") for key in ("batch_size", "drop_remainder")}
    spec, name = step.original.element_spec, "batch of map_and_batch"
    return [
        mapping,
        OpStep("batch", "BatchDatasetV2", mapping.original, arguments, spec=spec, name=name),
    ]


def _parse_example_dataset(step: Step) -> list[Step]:
    spec, calls = step.original.element_spec, step.argument("num_parallel_calls")
    function = tf_private.trace(
        lambda records: tf_private.to_flat(spec, step.parse(records)),
        [tf.TensorSpec([None], tf.string)],
        "parse_examples",
    )
    return [_parallel_map(step, function, spec, calls, step.name)]


def steps_of(dataset: tf.data.Dataset) -> list[Step]:
    """The steps that `dataset` stands for, of which the last has it for its `original`."""
    step = Step(dataset)
    if step.kind in ("unknown", "ignore_errors") or keeps_random_order(step):
        return [OpaqueStep(dataset)]
    if step.kind not in ("map_and_batch", "parse_example_dataset"):
        return [step]
    with scope_of(step):
        found = (_map_and_batch if step.kind == "map_and_batch" else _parse_example_dataset)(step)
    found[-1].original = dataset
    return found
