"""`rebatch`."""

from typing import Any

import tensorflow as tf

from tensorflow_dataops import _tf_private, raw_ops
from tensorflow_dataops._tf_private import flatten_element, pack_element


def rebatch(dataset: tf.data.Dataset, *, num_replicas: int | tf.Tensor) -> tf.data.Dataset:
    """Cuts each batch into `num_replicas` smaller ones.

    Of a batch with b rows, each replica in turn takes ceil(b / num_replicas) until none is left,
    so the last may be short or empty. Batches are never merged.

    Args:
      dataset: Batches of dense, sparse or ragged tensors.
      num_replicas: A positive integer.
    """
    if not isinstance(dataset, tf.data.Dataset):
        raise TypeError(f"`dataset` must be a dataset, not {type(dataset).__name__}")
    replicas = tf.convert_to_tensor(num_replicas, dtype_hint=tf.int64)
    if not replicas.dtype.is_integer:
        raise TypeError(f"`num_replicas` must be an integer, not {replicas.dtype.name}")
    known = tf.get_static_value(replicas) if replicas.shape.rank == 0 else None
    spec = _tf_private.map_elements(
        lambda component: _slice_spec(component, known), dataset.element_spec
    )
    source = _encoded_for_slicing(dataset)
    handle = raw_ops.ExperimentalRebatchDataset(
        input_dataset=source,
        num_replicas=tf.cast(replicas, tf.int64),
        **_tf_private.output_attributes(spec),
    )
    slices = _tf_private.OpDataset(handle, spec, [source])
    if source is dataset:
        return slices
    # An empty slice that is encoded row by row is a tensor of no variants, which TensorFlow cannot
    # read back from a checkpoint or from tf.data service. A function's result is encoded whole.
    return slices.map(lambda *element: pack_element(spec, flatten_element(element)))


def _slice_spec(spec: tf.TypeSpec, replicas: int | None) -> tf.TypeSpec:
    if isinstance(spec, tf.data.DatasetSpec | tf.OptionalSpec):
        raise TypeError(f"cannot rebatch {spec}, which has no rows")
    shape = tf.TensorShape(getattr(spec, "shape", None))
    if shape.rank == 0:
        raise ValueError(f"cannot rebatch {spec}: a scalar has no rows. Batch the dataset first")
    rows = shape[0] if shape.rank else None
    if rows is not None and replicas is not None and replicas > 0 and rows % replicas == 0:
        return _tf_private.with_batch_size(spec, int(rows // replicas))
    return _tf_private.with_batch_size(spec, 0 if rows == 0 else None)


def _encoded_for_slicing(dataset: tf.data.Dataset) -> tf.data.Dataset:
    """The kernel cuts dense and sparse tensors as they come, and others only row by row."""
    specs = flatten_element(dataset.element_spec)
    by_row = [not isinstance(spec, tf.TensorSpec | tf.SparseTensorSpec) for spec in specs]
    if not any(by_row):
        return dataset

    def encode(*element: Any) -> tuple[tf.Tensor, ...]:
        components = zip(specs, flatten_element(element), by_row, strict=True)
        return tuple(
            tensor
            for spec, value, convert in components
            for tensor in _tf_private.encode(spec, value, by_row=convert)
        )

    return dataset.map(encode)
