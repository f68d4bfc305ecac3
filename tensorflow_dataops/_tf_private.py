"""Every use of TensorFlow's private Python modules and attributes."""

import functools
import inspect
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

import tensorflow as tf
from tensorflow.core.framework import dataset_metadata_pb2
from tensorflow.python.autograph.core import config as autograph_config
from tensorflow.python.data.ops import dataset_ops, random_op, shard_op, shuffle_op
from tensorflow.python.data.util import nest, structure
from tensorflow.python.eager import core as eager_core
from tensorflow.python.framework import errors_impl
from tensorflow.python.ops import parsing_config, parsing_ops
from tensorflow.python.util import nest as general_nest

from tensorflow_dataops._interrupts import answer_ctrl_c


class OpDataset(tf.data.Dataset):
    """The Python face of a dataset op's handle."""

    def __init__(
        self, handle: tf.Tensor, element_spec: Any, inputs: Sequence[tf.data.Dataset] = ()
    ) -> None:
        self._spec = element_spec
        self._input_datasets = list(inputs)
        super().__init__(handle)
        answer_ctrl_c()

    def __iter__(self) -> Any:
        answer_ctrl_c()
        return super().__iter__()

    @property
    def element_spec(self) -> Any:
        return self._spec

    def _inputs(self) -> list[tf.data.Dataset]:
        return self._input_datasets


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
    for place, name in enumerate(inspect.getfullargspec(initialise).args[1:]):
        field: Any = functools.cached_property(functools.partial(_argument, place))
        field.__set_name__(error, name)
        setattr(error, name, field)
    del error.__init__


def _argument(place: int, error: Exception) -> Any:
    return error.args[place]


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


def _has_no_seed(dataset: tf.data.Dataset) -> bool:
    return all(tf.get_static_value(seed) == 0 for seed in (dataset._seed, dataset._seed2))


def is_unseeded_shuffle(dataset: tf.data.Dataset) -> bool:
    return isinstance(dataset, shuffle_op._ShuffleDataset) and _has_no_seed(dataset)


def is_unseeded_random(dataset: tf.data.Dataset) -> bool:
    return isinstance(dataset, random_op._RandomDataset) and _has_no_seed(dataset)


def auto_sharding_is_off(dataset: tf.data.Dataset) -> bool:
    """Unlike `dataset.options()`, this does not warn while a graph is built."""
    policy = dataset._options_attr.experimental_distribute.auto_shard_policy
    return policy == tf.data.experimental.AutoShardPolicy.OFF


def replicate_on_split(dataset: tf.data.Dataset) -> tf.data.Dataset:
    """Has tf.data service give every worker all of `dataset`, not a share."""
    rewritten = dataset_ops.apply_rewrite(dataset, "replicate_on_split")
    return OpDataset(handle_of(rewritten), dataset.element_spec, [dataset])


def with_batch_size(spec: tf.TypeSpec, rows: int | None) -> tf.TypeSpec:
    """`spec` with another first dimension."""
    return spec._unbatch()._batch(rows)


def parse_parameters(features: Mapping[str, Any]) -> tuple[Mapping[str, Any], Any]:
    """Checks `features` as `tf.io.parse_example` does, and lists the columns that they need."""
    features = parsing_ops._prepend_none_dimension(features)
    kinds = [
        tf.io.VarLenFeature,
        tf.io.SparseFeature,
        tf.io.FixedLenFeature,
        tf.io.FixedLenSequenceFeature,
        tf.io.RaggedFeature,
    ]
    return features, parsing_config._ParseOpParams.from_features(features, kinds)


def sequence_parameters(
    context: Mapping[str, Any] | None, lists: Mapping[str, Any] | None
) -> tuple[Any, Any]:
    """The same for the two kinds of features of `tf.io.parse_sequence_example`."""
    make, either = (
        parsing_config._ParseOpParams.from_features,
        [tf.io.VarLenFeature, tf.io.RaggedFeature],
    )
    return make(context, [*either, tf.io.FixedLenFeature]), make(
        lists, [*either, tf.io.FixedLenSequenceFeature]
    )


def assemble_composites(features: Mapping[str, Any], columns: dict[str, Any]) -> dict[str, Any]:
    """Builds each SparseFeature and partitioned RaggedFeature from its columns."""
    return parsing_config._construct_tensors_for_composite_features(features, columns)
