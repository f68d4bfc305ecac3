"""`choose_from_datasets` and `sample_from_datasets`."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import tensorflow as tf

from tensorflow_dataops import raw_ops
from tensorflow_dataops._runtime import tf_private
from tensorflow_dataops._runtime.mix_sharding import has_unseeded_order, refuse_partly_sharded
from tensorflow_dataops._runtime.plugin import kernels
from tensorflow_dataops._runtime.tf_private import OpDataset, handle_of

_WEIGHT_TYPES = (tf.float32, tf.float64)


def choose_from_datasets(
    datasets: Sequence[tf.data.Dataset],
    choice_dataset: tf.data.Dataset,
    stop_on_empty_dataset: bool = True,
) -> tf.data.Dataset:
    """Takes each element from the dataset that `choice_dataset` names.

    Args:
      datasets: Datasets with compatible elements.
      choice_dataset: Scalar `tf.int64` indexes into `datasets`. The mix ends when it does.
      stop_on_empty_dataset: Whether choosing an exhausted dataset ends the mix, or is skipped.
    """
    datasets = _checked_datasets(datasets, in_order=True)
    if not isinstance(choice_dataset, tf.data.Dataset):
        raise TypeError(f"`choice_dataset` must be a dataset, not {type(choice_dataset).__name__}")
    if not _is_tensor_spec(choice_dataset.element_spec, [], [tf.int64]):
        raise TypeError(
            f"`choice_dataset` must hold tf.int64 scalars, not {choice_dataset.element_spec}"
        )
    spec = _common_spec(datasets)
    handle = raw_ops.DirectedInterleaveDataset(
        selector_input_dataset=tf_private.replicate_on_split(choice_dataset),
        data_input_datasets=datasets,
        stop_on_empty_dataset=bool(stop_on_empty_dataset),
        **tf_private.output_attributes(spec),
    )
    return OpDataset(handle, spec, [choice_dataset, *datasets])


def sample_from_datasets(
    datasets: Sequence[tf.data.Dataset],
    weights: Sequence[float] | np.ndarray | tf.Tensor | tf.data.Dataset | None = None,
    seed: int | tf.Tensor | None = None,
    stop_on_empty_dataset: bool = False,
    rerandomize_each_iteration: bool | None = None,
) -> tf.data.Dataset:
    """Takes each element from a dataset drawn at random.

    Args:
      datasets: Datasets with compatible elements.
      weights: A float for each dataset, finite and not negative, or a dataset with such a vector
        for each element. They need not add up to 1. By default all are equal.
      seed: As for `tf.data.Dataset.random`.
      stop_on_empty_dataset: Whether drawing an exhausted dataset ends the mix. Otherwise the draws
        go on among the others.
      rerandomize_each_iteration: Whether each pass over a seeded mix has an order of its own.
    """
    if isinstance(datasets, Mapping) and weights is None:  # Its values would be ignored.
        raise TypeError("`datasets` must be a list, not a dict; give the weights as `weights`")
    datasets = _checked_datasets(datasets, in_order=weights is not None)
    controls = []
    if isinstance(weights, tf.data.Dataset):
        if not _is_tensor_spec(weights.element_spec, [len(datasets)], _WEIGHT_TYPES):
            raise TypeError(
                f"`weights` must hold float32 or float64 vectors of length {len(datasets)}, "
                f"not {weights.element_spec}"
            )
        controls.append(weights)
    elif weights is not None and any(map(tf.is_tensor, tf.nest.flatten(weights))):
        weights = _checked_weight_tensor(tf.convert_to_tensor(weights), len(datasets))
    else:
        values = _checked_weight_list(weights, len(datasets))
        weighted = [dataset for dataset, value in zip(datasets, values, strict=True) if value > 0]
        if len(weighted) < 2:
            return weighted[0] if weighted else datasets[0].take(0)
        datasets, weights = weighted, tf.constant(values[values > 0])

    spec = _common_spec(datasets)
    refuse_partly_sharded(datasets)
    seeds = tf.data.Dataset.random(seed, rerandomize_each_iteration)
    handle = kernels.data_ops_sample_dataset(
        handle_of(seeds),
        handle_of(weights),
        [handle_of(dataset) for dataset in datasets],
        stop_on_empty_dataset=bool(stop_on_empty_dataset),
        unseeded_inputs=has_unseeded_order(datasets, weights),
        seeded=not tf_private.is_unseeded_random(seeds),
        **tf_private.output_attributes(spec),
    )
    return OpDataset(handle, spec, [*controls, *datasets])


def _is_tensor_spec(spec: Any, shape: list[int], dtypes: Sequence[tf.DType]) -> bool:
    return (
        isinstance(spec, tf.TensorSpec)
        and spec.dtype in dtypes
        and spec.shape.is_compatible_with(shape)
    )


def _checked_datasets(
    datasets: Sequence[tf.data.Dataset], *, in_order: bool
) -> list[tf.data.Dataset]:
    if in_order and isinstance(datasets, set | frozenset) and len(datasets) > 1:
        raise TypeError("`datasets` must be a list, not a set, which has no order")
    if isinstance(datasets, tf.data.Dataset):
        raise TypeError("`datasets` must be a list of datasets, not one dataset")
    datasets = list(datasets)
    if not datasets:
        raise ValueError("`datasets` must not be empty")
    for index, dataset in enumerate(datasets):
        if not isinstance(dataset, tf.data.Dataset):
            raise TypeError(f"`datasets[{index}]` must be a dataset, not {type(dataset).__name__}")
    return datasets


def _checked_weight_tensor(weights: tf.Tensor, count: int) -> tf.Tensor:
    """The values may not be known yet, so the kernel checks those."""
    if not weights.shape.is_compatible_with([count]):
        raise ValueError(
            f"`weights` must have shape [{count}], one for each dataset, not {weights.shape}"
        )
    if weights.dtype not in _WEIGHT_TYPES:
        raise TypeError(f"`weights` must be float32 or float64, not {weights.dtype.name}")
    return weights


def _checked_weight_list(weights: Any, count: int) -> np.ndarray:
    values = np.ones(count) if weights is None else np.asarray(weights)
    if values.shape != (count,):
        raise ValueError(f"`weights` must be {count} numbers, one for each dataset, not {weights}")
    if values.dtype.kind != "f" and (values != 0).any():
        raise TypeError(f"`weights` must be floats, not {weights}")
    values = values.astype(np.float64)
    if not (np.isfinite(values) & (values >= 0)).all():
        raise ValueError(f"`weights` must be finite and not negative, but are {weights}")
    return values


def _common_spec(datasets: list[tf.data.Dataset]) -> Any:
    def supertype(first: tf.TypeSpec, second: tf.TypeSpec) -> tf.TypeSpec:
        common = first.most_specific_common_supertype([second])
        if common is None:
            raise TypeError(f"{first} and {second} have no common supertype")
        return common

    spec = datasets[0].element_spec
    for index, dataset in enumerate(datasets[1:], start=1):
        try:
            spec = tf_private.map_elements(supertype, spec, dataset.element_spec)
        except (TypeError, ValueError) as error:
            raise TypeError(
                f"`datasets` must have compatible elements, but dataset 0 has "
                f"{datasets[0].element_spec} and dataset {index} has {dataset.element_spec}"
            ) from error
    return spec
