"""Every use of TensorFlow's private Python modules and attributes."""

import contextlib
import copy
import dataclasses
import functools
import inspect
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

import tensorflow as tf
from tensorflow.core.framework import dataset_metadata_pb2
from tensorflow.python.autograph.core import config as autograph_config
from tensorflow.python.data.ops import dataset_ops, random_op, readers, shard_op, shuffle_op
from tensorflow.python.data.ops.structured_function import StructuredFunctionWrapper
from tensorflow.python.data.util import nest, structure
from tensorflow.python.eager import context, def_function
from tensorflow.python.eager import core as eager_core
from tensorflow.python.framework import errors_impl, op_def_registry
from tensorflow.python.ops import parsing_config, parsing_ops
from tensorflow.python.util import nest as general_nest

from tensorflow_dataops._runtime.interrupts import answer_ctrl_c


class OpDataset(tf.data.Dataset):
    """A `tf.data.Dataset` around the handle that a dataset op returns."""

    def __init__(
        self, handle: tf.Tensor, element_spec: Any, inputs: Sequence[tf.data.Dataset] = ()
    ) -> None:
        self._spec = element_spec
        self._sources = list(inputs)  # `Dataset.apply` would overwrite `_input_datasets`.
        super().__init__(handle)
        answer_ctrl_c()

    def __iter__(self) -> Any:
        answer_ctrl_c()
        return super().__iter__()

    @property
    def element_spec(self) -> Any:
        return self._spec

    def _inputs(self) -> list[tf.data.Dataset]:
        return self._sources


def handle_of(dataset: Any) -> tf.Tensor:
    """The variant handle of a dataset. Anything else is returned as it is."""
    return dataset._variant_tensor if isinstance(dataset, tf.data.Dataset) else dataset


def output_attributes(element_spec: Any) -> dict[str, Any]:
    """The `output_types` and `output_shapes` attributes of an op that yields `element_spec`."""
    return {
        "output_types": structure.get_flat_tensor_types(element_spec),
        "output_shapes": structure.get_flat_tensor_shapes(element_spec),
    }


def metadata(name: str | None) -> bytes:
    """The `metadata` attribute for a dataset's `name`, which must be an identifier."""
    encoded = dataset_ops._validate_and_encode(name) if name else b""
    return dataset_metadata_pb2.Metadata(name=encoded).SerializeToString()


def map_elements(function: Callable[..., Any], *elements: Any) -> Any:
    """`tf.nest.map_structure` by tf.data's rules, in which a list is a leaf."""
    return nest.map_structure(function, *elements)


def flatten_element(element: Any) -> list[Any]:
    """`tf.nest.flatten` by tf.data's rules."""
    return nest.flatten(element)


def pack_element(like: Any, leaves: Sequence[Any]) -> Any:
    """`tf.nest.pack_sequence_as` by tf.data's rules."""
    return nest.pack_sequence_as(like, leaves)


def component_paths(element_spec: Any) -> list[tuple[Any, ...]]:
    """The keys that lead to each component, in the order of `flatten_element`."""
    return list(general_nest.yield_flat_paths(element_spec))


def op_error(code: int, message: str) -> tf.errors.OpError:
    return errors_impl._make_specific_exception(None, None, message, code)


def keep_ctrl_c_through_op_errors() -> None:
    """Has an op that Ctrl-C cancelled raise KeyboardInterrupt.

    TensorFlow builds a failed op's error with Python code. A pending Ctrl-C would be raised there,
    and pybind11 would turn it into a RuntimeError. The same attributes need no such code.
    """
    error = eager_core._NotOkStatusException
    if (initialise := vars(error).get("__init__")) is None:
        return
    for index, name in enumerate(inspect.getfullargspec(initialise).args[1:]):
        field: Any = functools.cached_property(functools.partial(_argument, index))
        field.__set_name__(error, name)
        setattr(error, name, field)
    del error.__init__


def _argument(index: int, error: Exception) -> Any:
    return error.args[index]


def keep_autograph_out_of(*packages: str) -> None:
    """Inside `tf.function`, AutoGraph would rewrite their code and warn of what it cannot."""
    autograph_config.CONVERSION_RULES += tuple(map(autograph_config.DoNotConvert, packages))


def upstream(dataset: tf.data.Dataset) -> Iterator[tf.data.Dataset]:
    """`dataset` and every dataset that feeds it, except those made inside functions."""
    pending, seen = [dataset], set()
    while pending:
        current = pending.pop()
        if id(current) in seen:
            continue
        seen.add(id(current))
        yield current
        pending.extend(current._inputs())
        # `_inputs` skips what the v1 adapter wraps, and the file names of the stock readers.
        hidden = (getattr(current, name, None) for name in ("_dataset", "_filenames"))
        pending.extend(found for found in hidden if isinstance(found, tf.data.Dataset))


def is_shard(dataset: tf.data.Dataset) -> bool:
    return isinstance(dataset, shard_op._ShardDataset)


class OpShuffle(OpDataset):
    """Our shuffle, whose seeds can be looked up as those of TensorFlow's can."""

    def __init__(self, handle: tf.Tensor, source: tf.data.Dataset, seed: Any, seed2: Any) -> None:
        super().__init__(handle, source.element_spec, [source])
        self._seed, self._seed2 = seed, seed2


def _has_no_seed(dataset: tf.data.Dataset) -> bool:
    return all(tf.get_static_value(seed) == 0 for seed in (dataset._seed, dataset._seed2))


def is_unseeded_shuffle(dataset: tf.data.Dataset) -> bool:
    return isinstance(dataset, shuffle_op._ShuffleDataset | OpShuffle) and _has_no_seed(dataset)


def is_unseeded_random(dataset: tf.data.Dataset) -> bool:
    return isinstance(dataset, random_op._RandomDataset) and _has_no_seed(dataset)


def auto_sharding_is_off(dataset: tf.data.Dataset) -> bool:
    """Unlike `dataset.options()`, this does not warn while a graph is built."""
    policy = dataset._options_attr.experimental_distribute.auto_shard_policy
    return policy == tf.data.experimental.AutoShardPolicy.OFF


def allows_any_order(dataset: tf.data.Dataset) -> bool:
    return dataset._options_attr.deterministic is False


def has_symbolic_checkpoints(dataset: tf.data.Dataset) -> bool:
    return bool(dataset._options_attr.experimental_symbolic_checkpoint)


def replicate_on_split(dataset: tf.data.Dataset) -> tf.data.Dataset:
    """Has tf.data service give every worker all of `dataset`, not a share."""
    rewritten = dataset_ops.apply_rewrite(dataset, "replicate_on_split")
    return OpDataset(handle_of(rewritten), dataset.element_spec, [dataset])


def with_batch_size(spec: tf.TypeSpec, rows: int | None) -> tf.TypeSpec:
    """`spec` with another first dimension."""
    return spec._unbatch()._batch(rows)


def assemble_composites(features: Mapping[str, Any], columns: dict[str, Any]) -> dict[str, Any]:
    """Builds each SparseFeature and partitioned RaggedFeature from its columns."""
    return parsing_config._construct_tensors_for_composite_features(features, columns)


# The rest serves `optimize`: first functions and their graphs, and then the steps of a pipeline.

flat_specs = structure.get_flat_tensor_specs
from_flat = structure.from_compatible_tensor_list
to_flat = structure.to_tensor_list
eager_mode = context.eager_mode


def batched_spec(element_spec: Any, rows: int | None) -> Any:
    return nest.map_structure(lambda spec: spec._batch(rows), element_spec)


@dataclasses.dataclass(frozen=True)
class Function:
    """A traced function from flat tensors to flat tensors."""

    concrete: Any
    owner: Any  # Keeps alive what the graph only names, such as tables and Python callbacks.


class FunctionDataset(OpDataset):
    """Keeps alive the function, if any, that its op calls."""

    def __init__(
        self,
        handle: tf.Tensor,
        element_spec: Any,
        inputs: Sequence[tf.data.Dataset],
        function: Function | None,
    ) -> None:
        super().__init__(handle, element_spec, inputs)
        self._dataops_function = function


def trace(body: Callable[..., Sequence[tf.Tensor]], specs: Sequence[Any], name: str) -> Function:
    function = def_function.Function(
        lambda *tensors: list(body(*tensors)),
        name,
        input_signature=list(specs),
        autograph=False,
        experimental_attributes={"_tf_data_function": True},
    )
    return Function(function.get_concrete_function(), body)


@contextlib.contextmanager
def shared_constants() -> Iterator[None]:
    """Meanwhile, the function that is being traced gets each constant only once.

    Every new iterator copies all functions many times, which costs a fraction of a millisecond for
    each op. Over half of the ops that rules add are constants such as 0 and [1].
    """
    graph = tf.compat.v1.get_default_graph()
    create, capture, constants = graph._create_op_internal, graph.capture, {}

    def create_op(op_type: str, *args: Any, **kwargs: Any) -> tf.Operation:
        if op_type != "Const" or "attrs" not in kwargs or graph._current_control_dependencies():
            return create(op_type, *args, **kwargs)
        value = kwargs["attrs"]["value"].SerializeToString()
        if value not in constants:
            constants[value] = create(op_type, *args, **kwargs)
        return constants[value]

    # A small eager tensor becomes a constant that is also an input, which no other may share.
    def capture_unshared(*args: Any, **kwargs: Any) -> tf.Tensor:
        graph._create_op_internal = create
        try:
            return capture(*args, **kwargs)
        finally:
            graph._create_op_internal = create_op

    graph._create_op_internal, graph.capture = create_op, capture_unshared
    try:
        yield
    finally:
        del graph._create_op_internal, graph.capture


def rewritten_as_in_map(function: Function) -> Function:
    """Calls `function` after Grappler has rewritten it, with the settings that tf.data uses."""
    concrete, config = function.concrete, copy.deepcopy(context.context().config)
    rewrites = config.graph_options.rewrite_options
    rewrites.constant_folding = rewrites.layout_optimizer = rewrites.OFF

    def call(*tensors: tf.Tensor) -> list[tf.Tensor]:
        results = tf.raw_ops.StatefulPartitionedCall(
            args=[*tensors, *concrete.captured_inputs],
            Tout=[tensor.dtype for tensor in concrete.outputs],
            f=concrete,
            config_proto=config.SerializeToString(),
        )
        return results if concrete.outputs else []

    traced = trace(call, concrete.structured_input_signature[0], "rewritten")
    return Function(traced.concrete, (traced, function))


def trace_as_map(function: Callable[..., Any], element_spec: Any) -> tuple[Function, Any]:
    """Traces `function` by the rules of `Dataset.map`. Also returns the spec of its result."""
    wrapper = StructuredFunctionWrapper(function, "Dataset.map()", input_structure=element_spec)
    return Function(wrapper.function, wrapper), wrapper.output_structure


@functools.cache
def op_definition(op_type: str) -> Any:
    return op_def_registry.get(op_type)


def _called_functions(op: tf.Operation) -> dict[str, list[Any]]:
    """For each attribute that names functions, those functions."""
    definition = op_definition(op.type)
    names = {
        attr.name: tf.nest.flatten(op.get_attr(attr.name))
        for attr in (definition.attr if definition else ())
        if attr.type in ("func", "list(func)")
    }
    return {key: [op.graph._get_function(f.name) for f in named] for key, named in names.items()}


def called_graphs(op: tf.Operation) -> dict[str, list[Any]]:
    return {key: [f.graph for f in called] for key, called in _called_functions(op).items()}


def copy_op(op: tf.Operation, inputs: Sequence[tf.Tensor]) -> tf.Operation:
    """Adds an op like `op`, which may be of any graph, to the function that is being traced."""
    graph = tf.compat.v1.get_default_graph()
    for function in tf.nest.flatten(_called_functions(op)):
        graph._add_function_recursive(function)
    stale = ("_class", "_output_shapes", "_lower_using_switch_merge")
    attributes = {name: value for name, value in op.node_def.attr.items() if name not in stale}
    dtypes = [output.dtype for output in op.outputs]
    return graph._create_op_internal(op.type, list(inputs), dtypes, attrs=attributes)


# For each of TensorFlow's classes of datasets: the method that makes it, and its op if the class
# keeps every argument of that op under the same name.
_STEP_CLASSES = {
    "_AssertCardinalityDataset": ("assert_cardinality", "AssertCardinalityDataset"),
    "_AssertNextDataset": ("assert_next", ""),
    "_AssertPrevDataset": ("assert_prev", ""),
    "_BatchDataset": ("batch", "BatchDatasetV2"),
    "_ConcatenateDataset": ("concatenate", ""),
    "_CopyToDeviceDataset": ("copy_to_device", ""),
    "_DenseToRaggedDataset": ("ragged_batch", ""),
    "_DirectedInterleaveDataset": ("sample_from_datasets", ""),
    "_FilterDataset": ("filter", "FilterDataset"),
    "_FlatMapDataset": ("flat_map", "FlatMapDataset"),
    "_GlobalShuffleDataset": ("global_shuffle", ""),
    "_GroupByWindowDataset": ("group_by_window", "GroupByWindowDataset"),
    "_IgnoreErrorsDataset": ("ignore_errors", ""),
    "_InterleaveDataset": ("interleave", "InterleaveDataset"),
    "_LegacySnapshotDataset": ("snapshot", ""),
    "_MapAndBatchDataset": ("map_and_batch", ""),
    "_MapDataset": ("map", "MapDataset"),
    "_OptionsDataset": ("with_options", ""),
    "_PaddedBatchDataset": ("padded_batch", "PaddedBatchDatasetV2"),
    "_ParallelBatchDataset": ("batch", "ParallelBatchDataset"),
    "_ParallelInterleaveDataset": ("interleave", "ParallelInterleaveDatasetV4"),
    "_ParallelMapDataset": ("map", "ParallelMapDatasetV2"),
    "_ParseExampleDataset": ("parse_example_dataset", ""),
    "_PrefetchDataset": ("prefetch", ""),
    "_RandomDataset": ("random", ""),
    "_RangeDataset": ("range", ""),
    "_RepeatDataset": ("repeat", "RepeatDataset"),
    "_RestructuredDataset": ("restructure", ""),
    "_ShardDataset": ("shard", "ShardDataset"),
    "_ShuffleAndRepeatDataset": ("shuffle_and_repeat", "ShuffleAndRepeatDataset"),
    "_ShuffleDataset": ("shuffle", "ShuffleDatasetV3"),
    "_SkipDataset": ("skip", "SkipDataset"),
    "_SnapshotDataset": ("snapshot", ""),
    "_TakeDataset": ("take", "TakeDataset"),
    "_TakeWhileDataset": ("take_while", "TakeWhileDataset"),
    "_TensorDataset": ("from_tensors", ""),
    "_TensorSliceDataset": ("from_tensor_slices", ""),
    "_UnbatchDataset": ("unbatch", "UnbatchDataset"),
    "_WindowDataset": ("window", "WindowDataset"),
    "_ZipDataset": ("zip", ""),
    "CacheDataset": ("cache", "CacheDatasetV2"),
    "ParallelInterleaveDataset": ("interleave", "LegacyParallelInterleaveDatasetV2"),
    "TextLineDatasetV2": ("TextLineDataset", ""),
}


class Step:
    """One dataset of a pipeline: what it is, and how to make it again on other inputs."""

    def __init__(self, dataset: tf.data.Dataset) -> None:
        self.original = dataset
        while type(dataset) in (dataset_ops.DatasetV1Adapter, readers.TFRecordDatasetV1):
            dataset = dataset._dataset
        is_reader = type(dataset) is readers.TFRecordDatasetV2
        dataset = Step(dataset._impl)._dataset if is_reader else dataset
        self._dataset: Any = dataset
        own_name = type(dataset).__name__
        self.is_stock = type(dataset).__module__.startswith("tensorflow.python.data.")
        self.kind, self._op = _STEP_CLASSES.get(own_name if self.is_stock else "", ("unknown", ""))
        self.name = own_name.lstrip("_") if self.kind == "unknown" else self.kind
        if is_reader:
            self.name = "TFRecordDataset"
        self.inputs: list[tf.data.Dataset] = list(dataset._inputs())
        if self.kind == "concatenate":  # `Dataset.apply` overwrites the list that it keeps.
            self.inputs = [dataset._input_dataset, dataset._dataset_to_concatenate]

    @property
    def is_repeatable(self) -> bool:
        """Whether `on` runs the same op again, from the arguments that the class keeps."""
        return bool(self._op)

    def argument(self, name: str) -> Any:
        """What the dataset keeps of an argument, or None."""
        return getattr(self._dataset, f"_{name}", None)

    @property
    def functions(self) -> list[Function]:
        if replaced := self.argument("dataops_function"):
            return [replaced]
        dataset = self._mapped()._dataset if self.kind == "ragged_batch" else self._dataset
        return [Function(wrapper.function, wrapper) for wrapper in dataset._functions()]

    def _mapped(self) -> "Step":
        return Step(self._dataset._mapped_dataset)

    def parse(self, records: tf.Tensor) -> dict[str, Any]:
        """What a `parse_example_dataset` makes of a batch."""
        features = self._dataset._features
        request = parsing_ops._ParseOpParams.from_features(
            features, [*map(type, features.values())]
        )
        return parsing_ops._parse_example_raw(records, None, request, None)

    def with_handle(self, handle: tf.Tensor, inputs: Sequence[tf.data.Dataset]) -> tf.data.Dataset:
        """A dataset of the same class around `handle`, which is this step's op on `inputs`."""
        new = copy.copy(self._dataset)
        swapped = dict(zip(map(id, self.inputs), inputs, strict=True))
        for name, value in vars(self._dataset).items():
            if isinstance(value, list | tuple) and any(id(item) in swapped for item in value):
                vars(new)[name] = [swapped.get(id(item), item) for item in value]
            elif id(value) in swapped:
                vars(new)[name] = swapped[id(value)]
        # The original owns the resources that the two share.
        vars(new).update(_variant_tensor_attr=handle, _dataops_original=self.original)
        return new

    def on(self, *inputs: tf.data.Dataset, function: Function | None = None) -> tf.data.Dataset:
        """The same step on inputs with the same specs. `function` replaces its own."""
        old, first = self._dataset, inputs[0]
        match self.kind:
            case "with_options":
                return first.with_options(old._options_attr)
            case "prefetch":
                size = tf.get_static_value(old._buffer_size)  # TensorFlow 2.21 refuses a tensor.
                return first.prefetch(old._buffer_size if size is None else int(size), old._name)
            case "concatenate":
                return first.concatenate(inputs[1], old._name)
            case "zip":
                return type(old)(nest.pack_sequence_as(old._datasets, inputs), old._name)
            case "sample_from_datasets":
                return type(old)(first, inputs[1:], old._stop_on_empty_dataset)
            case "copy_to_device":
                return type(old)(first, old._target_device, old._source_device_string)
            case "restructure":
                return type(old)(first, old.element_spec)
            case "ragged_batch":
                return dataset_ops._RestructuredDataset(self._mapped().on(first), old.element_spec)
        new = copy.copy(old)
        function = function or self.argument("dataops_function")
        new._input_dataset, new._dataops_function = first, function
        new._variant_tensor_attr = self._run_op(first._variant_tensor, function, new.element_spec)
        return new

    def flat_mapping(self, source: tf.data.Dataset, function: Function, spec: Any) -> OpDataset:
        """The same `interleave` or `flat_map`, with a function whose datasets yield `spec`."""
        handle = self._run_op(source._variant_tensor, function, spec)
        return FunctionDataset(handle, spec, [source], function)

    def _run_op(self, handle: tf.Tensor, function: Function | None, spec: Any) -> tf.Tensor:
        old, op = self._dataset, self._op
        if (
            self.kind in ("shuffle", "cache")
            and not tf.compat.v1.executing_eagerly_outside_functions()
        ):
            op = f"{self.kind.title()}Dataset"
        definition = op_definition(op)
        names = [field.name for field in (*definition.input_arg, *definition.attr)]
        arguments = {name: self.argument(name) for name in names}
        arguments.update(output_attributes(spec), input_dataset=handle)
        arguments["metadata"] = metadata(self.argument("name"))
        for attr in definition.attr:
            if attr.type == "func":
                wrapper = self.argument("map_func" if attr.name == "f" else attr.name)
                arguments[attr.name] = called = function.concrete if function else wrapper.function
                captures = f"{attr.name}_other_arguments"
                arguments[captures if captures in names else "other_arguments"] = (
                    called.captured_inputs
                )
        if op == "ShuffleDatasetV3":
            arguments["seed_generator"] = tf.raw_ops.DummySeedGenerator()
        elif op == "AssertCardinalityDataset":
            arguments["cardinality"] = old._expected_cardinality
        elif op == "CacheDatasetV2":
            arguments["cache"] = tf.raw_ops.DummyMemoryCache()
        elif op == "ParallelInterleaveDatasetV4":
            arguments["deterministic"] = "true"  # The class forgets what was asked.
        elif op == "PaddedBatchDatasetV2":
            for name in ("padded_shapes", "padding_values"):
                arguments[name] = nest.flatten(arguments[name])
        return run_op(op, arguments)


def run_op(op_type: str, arguments: Mapping[str, Any]) -> tf.Tensor:
    """Leaves out the arguments that are None, and those that the op infers or does not have."""
    make = getattr(tf.raw_ops, op_type)
    accepted = inspect.signature(make).parameters
    return make(**{k: v for k, v in arguments.items() if k in accepted and v is not None})


def map_flat(
    dataset: tf.data.Dataset, function: Function, element_spec: Any, parallel_calls: int | None
) -> tf.data.Dataset:
    """`Dataset.map` in order, with a function that gives the flat tensors of `element_spec`."""
    arguments = {
        "input_dataset": handle_of(dataset),
        "other_arguments": function.concrete.captured_inputs,
        "f": function.concrete,
        "preserve_cardinality": True,
        **output_attributes(element_spec),
    }
    if parallel_calls is None:
        handle = tf.raw_ops.MapDataset(**arguments)
    else:
        handle = tf.raw_ops.ParallelMapDatasetV2(
            num_parallel_calls=parallel_calls, deterministic="true", **arguments
        )
    return FunctionDataset(handle, element_spec, [dataset], function)


def of_same_version(dataset: tf.data.Dataset, like: tf.data.Dataset) -> tf.data.Dataset:
    """Gives `dataset` the methods of TensorFlow 1, if `like` has them."""
    needs = isinstance(like, dataset_ops.DatasetV1) and not isinstance(
        dataset, dataset_ops.DatasetV1
    )
    return dataset_ops.DatasetV1Adapter(dataset) if needs else dataset


def set_steps(distributed: tf.distribute.DistributedDataset, steps: int) -> None:
    """Its `cardinality` counts the batches of all local replicas, which Keras takes for steps."""
    distributed._cardinality = steps
