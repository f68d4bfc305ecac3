"""`rebatch`."""

import tensorflow as tf

from tensorflow_dataops import raw_ops
from tensorflow_dataops._runtime import tf_private
from tensorflow_dataops._runtime.tf_private import flatten_element, pack_element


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
    whole = dataset.element_spec
    components = zip(tf_private.component_paths(whole), flatten_element(whole), strict=True)
    spec = pack_element(whole, [_slice_spec(path, each, known) for path, each in components])
    source = _with_whole_ragged(dataset)
    handle = raw_ops.ExperimentalRebatchDataset(
        input_dataset=source,
        num_replicas=tf.cast(replicas, tf.int64),
        **tf_private.output_attributes(spec),
    )
    return tf_private.OpDataset(handle, spec, [source])


def _slice_spec(path: tuple[object, ...], spec: tf.TypeSpec, replicas: int | None) -> tf.TypeSpec:
    name = "element" + "".join(f"[{key!r}]" for key in path)
    if isinstance(spec, tf.data.DatasetSpec | tf.OptionalSpec):
        raise TypeError(f"cannot rebatch {name}, a {spec}, which has no rows")
    shape = tf.TensorShape(getattr(spec, "shape", None))
    if shape.rank == 0:
        raise ValueError(
            f"cannot rebatch {name}, a {spec}: a scalar has no rows. Batch the dataset first"
        )
    rows = shape[0] if shape.rank else None
    if rows is not None and replicas is not None and replicas > 0 and rows % replicas == 0:
        return tf_private.with_batch_size(spec, int(rows // replicas))
    return tf_private.with_batch_size(spec, 0 if rows == 0 else None)


def _with_whole_ragged(dataset: tf.data.Dataset) -> tf.data.Dataset:
    """Encodes ragged tensors whole, as the result of any function is.

    An empty slice of one that is encoded row by row is a tensor of no variants, which TensorFlow
    cannot read back from a checkpoint or from tf.data service.
    """
    spec = dataset.element_spec
    if all(isinstance(leaf, tf.TensorSpec | tf.SparseTensorSpec) for leaf in flatten_element(spec)):
        return dataset
    return dataset.map(lambda *element: pack_element(spec, flatten_element(element)))
