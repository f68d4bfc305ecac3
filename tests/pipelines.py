"""Ways to run a dataset: in each execution mode, across checkpoints, and over several workers."""

import pickle

import pytest
import tensorflow as tf
from google.protobuf.internal import decoder
from records import run_python
from tensorflow.core.framework import dataset_pb2, tensor_pb2
from tensorflow.python.data.experimental.ops import distribute

Policy = tf.data.experimental.AutoShardPolicy

both_checkpoint_kinds = pytest.mark.parametrize(
    "symbolic", [False, True], ids=["plain", "symbolic"]
)


def plain(element):
    """An element as Python values, which compare with `==`."""

    def convert(value):
        if isinstance(value, tf.SparseTensor):
            return [convert(part) for part in (value.indices, value.values, value.dense_shape)]
        if isinstance(value, tf.RaggedTensor):
            return value.to_list()
        value = value.numpy() if tf.is_tensor(value) else value
        return value.tolist() if hasattr(value, "tolist") else value

    return tf.nest.map_structure(convert, element)


def elements(dataset):
    """What a dataset or an iterator has left."""
    return [plain(element) for element in dataset]


def outcomes(dataset, limit=1000):
    """Like `elements`, but reads on after an error, whose type takes the element's place."""
    iterator, seen = iter(dataset), []
    while len(seen) < limit:
        try:
            seen.append(plain(next(iterator)))
        except StopIteration:
            break
        except tf.errors.OpError as error:
            seen.append(type(error))
    return seen


def serialised(dataset):
    """`dataset` after a round trip through a GraphDef."""
    graph = tf.raw_ops.DatasetToGraphV2(input_dataset=tf.data.experimental.to_variant(dataset))
    handle = tf.raw_ops.DatasetFromGraph(graph_def=graph)
    return tf.data.experimental.from_variant(handle, dataset.element_spec)


def _stacked(dataset):
    """All elements, which must be dense tensors of one rank, as one ragged tensor."""
    return dataset.ragged_batch(2**16).get_single_element()


def assert_runs_in_every_mode(make_dataset, expected):
    """Eagerly, serialised, in a tf.function and in a v1 Session. Elements must be dense tensors."""
    assert elements(make_dataset()) == expected
    assert elements(serialised(make_dataset())) == expected
    traced = tf.function(lambda: _stacked(make_dataset()), autograph=False)
    assert plain(traced()) == expected
    with tf.Graph().as_default(), tf.compat.v1.Session() as session:
        iterator = tf.compat.v1.data.make_initializable_iterator(make_dataset())
        element = iterator.get_next()
        session.run(iterator.initializer)
        assert [plain(session.run(element)) for _ in expected] == expected
        with pytest.raises(tf.errors.OutOfRangeError):
            session.run(element)


_LOAD_AND_RUN = """
import pickle, sys
import tensorflow as tf
import tensorflow_dataops
results = tf.saved_model.load(sys.argv[1]).run()
as_list = lambda value: tf.RaggedTensor.to_list(value) if hasattr(value, "to_list") else (
    tf.expand_dims(value, 0).numpy().tolist()[0])
sys.stdout.buffer.write(pickle.dumps({name: as_list(value) for name, value in results.items()}))
"""


def run_from_saved_model(makers, directory):
    """Saves functions that return a dataset or a tensor, and runs them all in one new process."""

    def run():
        made = {name: make() for name, make in makers.items()}
        return {name: x if tf.is_tensor(x) else _stacked(x) for name, x in made.items()}

    module = tf.Module()
    module.run = tf.function(run, input_signature=[], autograph=False)
    tf.saved_model.save(module, str(directory))
    return pickle.loads(run_python("-c", _LOAD_AND_RUN, directory, text=False))


def with_checkpoints(dataset, symbolic):
    options = tf.data.Options()
    options.experimental_symbolic_checkpoint = symbolic
    return dataset.with_options(options)


def without_prefetch(dataset):
    """The prefetch that TensorFlow adds would move the source on by an amount that varies."""
    options = tf.data.Options()
    options.experimental_optimization.inject_prefetch = False
    return dataset.with_options(options)


def save(iterator):
    """The iterator's state, as the bytes that a checkpoint file would hold."""
    state = tf.raw_ops.SerializeIterator(resource_handle=iterator._iterator_resource)
    return tf.io.serialize_tensor(state).numpy()


def restore(dataset, state):
    """A new iterator over `dataset` that continues from `state`."""
    iterator = iter(dataset)
    tf.raw_ops.DeserializeIterator(
        resource_handle=iterator._iterator_resource,
        serialized=tf.io.parse_tensor(state, tf.variant),
    )
    return iterator


def _variants(proto):
    """Unpacks `tensor_content`, which holds the length of each variant and then the variants."""
    content, place, sizes = proto.tensor_content, 0, []
    while place + sum(sizes) < len(content):
        size, place = decoder._DecodeVarint(content, place)
        sizes.append(size)
    for size in sizes:
        proto.variant_val.add().ParseFromString(content[place : place + size])
        place += size
    proto.ClearField("tensor_content")
    return proto.variant_val


def _saved_tensors(entry):
    """The tensors of one iterator's state, which TensorFlow stores compressed."""
    (packed,) = entry.tensors
    parts = dataset_pb2.CompressedElement.FromString(_variants(packed)[0].metadata)
    return tf.raw_ops.UncompressElement(
        compressed=tf.io.parse_tensor(packed.SerializeToString(), tf.variant),
        output_types=[part.dtype for part in parts.component_metadata],
        output_shapes=[None] * len(parts.component_metadata),
    )


def tampered(state, key, change):
    """`state` with each tensor whose key ends in `key` replaced by `change(its NumPy value)`.

    The key of our iterators' own state is "dataops_state", and its value is bytes. A change that
    returns None removes the key.
    """
    proto = tensor_pb2.TensorProto.FromString(state)
    changed = False
    for entry in _variants(proto):
        iterator, *keys = entry.metadata.decode().split("@@")
        if not any(name.endswith(key) for name in keys):
            continue
        changed = True
        values = {
            name: change(tensor.numpy()) if name.endswith(key) else tensor
            for name, tensor in zip(keys, _saved_tensors(entry), strict=True)
        }
        kept = {name: value for name, value in values.items() if value is not None}
        entry.metadata = "@@".join([iterator, *kept]).encode()
        del entry.tensors[:]
        for value in kept.values():
            entry.tensors.add().ParseFromString(tf.io.serialize_tensor(value).numpy())
    assert changed, f"the state has no {key}"
    return proto.SerializeToString()


def assert_resumes_everywhere(make_dataset, symbolic):
    """Saves before each element and after the end, and restores each into a new dataset."""
    iterator = iter(with_checkpoints(make_dataset(), symbolic))
    states, expected = [save(iterator)], []
    for element in iterator:
        expected.append(plain(element))
        states.append(save(iterator))
    states.append(save(iterator))
    for position, state in enumerate(states):
        resumed = restore(with_checkpoints(make_dataset(), symbolic), state)
        assert elements(resumed) == expected[position:], f"after {position} elements"


def auto_sharded(make_dataset, workers, policy=Policy.AUTO):
    """The elements that each worker gets, when each builds the pipeline for itself."""
    options = tf.data.Options()
    options.experimental_distribute.auto_shard_policy = policy
    return [
        elements(distribute._AutoShardDataset(make_dataset().with_options(options), workers, index))
        for index in range(workers)
    ]


def through_service(dataset, workers=2, sharding="DYNAMIC"):
    """The elements that tf.data service delivers, in no fixed order. `sharding` may be "OFF"."""
    service = tf.data.experimental.service
    dispatcher = service.DispatchServer()
    config = service.WorkerConfig(dispatcher.target.split("://")[1], heartbeat_interval_ms=100)
    servers = [service.WorkerServer(config) for _ in range(workers)]
    try:
        shared = service.distribute(service.ShardingPolicy[sharding], dispatcher.target)
        return elements(dataset.apply(shared))
    finally:
        for server in (*servers, dispatcher):
            server._stop()


def assert_times_out(make_tensor):
    """Running the tensor must give way to a Session's deadline, which cancels it."""
    with tf.Graph().as_default(), tf.compat.v1.Session() as session:
        deadline = tf.compat.v1.RunOptions(timeout_in_ms=200)
        with pytest.raises(tf.errors.DeadlineExceededError):
            session.run(make_tensor(), options=deadline)
