"""`rebatch` and the ExperimentalRebatchDataset op."""

import numpy as np
import pytest
import tensorflow as tf
from pipelines import (
    Policy,
    assert_resumes_everywhere,
    assert_runs_in_every_mode,
    auto_sharded,
    both_checkpoint_kinds,
    elements,
    outcomes,
    plain,
    restore,
    save,
    tampered,
    through_service,
    without_prefetch,
)
from tensorflow.core.framework import tensor_pb2

import tensorflow_dataops as dataops

Dataset = tf.data.Dataset
Invalid = tf.errors.InvalidArgumentError
ROWS = [[1, 0, 2], [0, 0, 0], [0, 3, 0], [4, 5, 6], [0, 0, 7]]


def raw_rebatch(dataset, replicas, op=dataops.raw_ops.ExperimentalRebatchDataset):
    """The op alone, on a dataset whose components may have any shape."""
    specs = tf.nest.flatten(dataset.element_spec)
    handle = op(
        input_dataset=tf.data.experimental.to_variant(dataset),
        num_replicas=replicas,
        output_types=[getattr(spec, "dtype", None) for spec in specs],
        output_shapes=[None] * len(specs),
    )
    spec = tf.nest.map_structure(lambda spec: tf.TensorSpec(None, spec.dtype), dataset.element_spec)
    return tf.data.experimental.from_variant(handle, spec)


def variant_op(dataset, replicas):
    """The op alone, on a dataset of ragged or sparse tensors."""
    op = dataops.ops.ExperimentalRebatchDataset
    return op.create(dataset, replicas, [tf.variant], [None]).as_dataset()


def sparse():
    return tf.sparse.from_dense(ROWS)


def ragged():
    return tf.ragged.constant([[value for value in row if value] for row in ROWS])


def batches(replicas=3):
    return dataops.rebatch(Dataset.range(9).batch(5), num_replicas=replicas)


@pytest.mark.parametrize("seed", range(25))
def test_matches_stock(seed):
    rng = np.random.default_rng(seed)
    rows, replicas = rng.integers(1, 25), int(rng.integers(1, 7))

    def column():
        dtype = rng.choice(["bool", "uint8", "float16", "int32", "float64", "complex64", "S"])
        return rng.integers(0, 99, [rows, *rng.integers(0, 5, rng.integers(0, 3))]).astype(dtype)

    dataset = Dataset.from_tensor_slices({"a": column(), "b": (column(), column())})
    dataset = dataset.batch(rng.integers(1, 12), drop_remainder=seed % 2 == 0)
    expected = elements(raw_rebatch(dataset, replicas, tf.raw_ops.ExperimentalRebatchDataset))
    ours = dataops.rebatch(dataset, num_replicas=replicas)
    assert elements(ours) == expected
    assert len(ours) == len(expected)


def test_runs_in_every_mode():
    assert_runs_in_every_mode(batches, [[0, 1], [2, 3], [4], [5, 6], [7, 8], []])


def test_components_are_split_separately_and_keep_their_trailing_dimensions():
    dataset = Dataset.from_tensors((tf.zeros([0, 3]), tf.zeros([3, 2])))
    shapes = [(a.shape, b.shape) for a, b in dataops.rebatch(dataset, num_replicas=2)]
    assert shapes == [([0, 3], [2, 2]), ([0, 3], [1, 2])]


def test_the_largest_number_of_replicas_does_not_overflow():
    dataset = dataops.rebatch(Dataset.range(8).batch(4), num_replicas=2**63 - 1)
    assert elements(dataset.take(5)) == [[0], [1], [2], [3], []]
    assert dataset.cardinality() == tf.data.UNKNOWN_CARDINALITY


def test_an_aligned_slice_shares_the_memory_of_the_batch():
    batch = tf.zeros([4, 16])
    parts = dataops.rebatch(Dataset.from_tensors(batch), num_replicas=2)
    addresses = [np.from_dlpack(part).ctypes.data for part in parts]
    assert addresses[1] - addresses[0] == 2 * 16 * 4


@pytest.mark.parametrize(
    ("batch_size", "drop_remainder", "replicas", "rows"),
    [(6, True, 3, 2), (6, True, tf.constant(2), 3), (6, True, 4, None), (6, False, 3, None)],
)
def test_static_shape(batch_size, drop_remainder, replicas, rows):
    dataset = Dataset.from_tensor_slices(tf.zeros([9, 5])).batch(batch_size, drop_remainder)
    spec = dataops.rebatch(dataset, num_replicas=replicas).element_spec
    assert spec == tf.TensorSpec([rows, 5])


def test_the_number_of_replicas_may_be_an_argument_of_a_function():
    @tf.function(input_signature=[tf.TensorSpec([], tf.int32)])
    def count(replicas):
        return batches(replicas).reduce(0, lambda total, _: total + 1)

    assert count(4) == 8


def test_endless_and_unknown_lengths_carry_through():
    batched = Dataset.range(4).batch(2)
    for dataset in (batched.repeat(), batched.filter(lambda _: True)):
        assert dataops.rebatch(dataset, num_replicas=2).cardinality() == dataset.cardinality()


COMPOSITES = {
    "ragged, whole": (ragged, Dataset.from_tensors),
    "ragged, by row": (ragged, lambda value: Dataset.from_tensor_slices(value).ragged_batch(5)),
    "sparse, whole": (sparse, Dataset.from_tensors),
    "sparse, by row": (sparse, lambda value: Dataset.from_tensor_slices(value).batch(5)),
}


@pytest.mark.parametrize("name", COMPOSITES)
@pytest.mark.parametrize("ends", [[5], [3, 5], [2, 4, 5, 5], [1, 2, 3, 4, 5, 5, 5]])
def test_ragged_and_sparse_batches_are_split_by_row(name, ends):
    make, as_dataset = COMPOSITES[name]
    value = make()
    expected = [
        value[begin:end] if make is ragged else tf.sparse.slice(value, [begin, 0], [end - begin, 3])
        for begin, end in zip([0, *ends], ends, strict=False)
    ]
    assert elements(dataops.rebatch(as_dataset(value), num_replicas=len(ends))) == plain(expected)


def test_a_nest_may_hold_every_kind():
    dataset = Dataset.from_tensors({"dense": ROWS, "other": (ragged(), sparse())})
    _, last = dataops.rebatch(dataset, num_replicas=2)
    assert dataops.rebatch(dataset, num_replicas=5).element_spec == {
        "dense": tf.TensorSpec([1, 3], tf.int32),
        "other": (tf.RaggedTensorSpec([1, None], tf.int32), tf.SparseTensorSpec([1, 3], tf.int32)),
    }
    assert plain(last["dense"]) == plain(tf.sparse.to_dense(last["other"][1])) == ROWS[3:]
    assert plain(last["other"][0]) == [[4, 5, 6], [7]]


@both_checkpoint_kinds
def test_a_ragged_batch_of_no_rows_resumes(symbolic):
    dataset = dataops.rebatch(Dataset.from_tensors(ragged()[:0]), num_replicas=2)
    assert elements(dataset) == [[], []]
    assert_resumes_everywhere(lambda: dataset, symbolic)


def test_the_op_resumes_in_a_batch_of_no_variants():
    nothing = tf.raw_ops.RaggedTensorToVariant(
        rt_nested_splits=[tf.zeros([1], tf.int64)],
        rt_dense_values=tf.zeros([0]),
        batched_input=True,
    )
    dataset = without_prefetch(variant_op(Dataset.from_tensors(nothing), 2))
    iterator = iter(dataset)
    next(iterator)
    assert [part.shape for part in restore(dataset, save(iterator))] == [[0]]


def test_sparse_entries_may_be_out_of_order():
    value = tf.SparseTensor([[3, 0], [0, 1], [2, 1], [0, 0]], ["a", "b", "c", "d"], [4, 2])
    assert elements(dataops.rebatch(Dataset.from_tensors(value), num_replicas=2)) == [
        [[[0, 1], [0, 0]], [b"b", b"d"], [2, 2]],
        [[[0, 1], [1, 0]], [b"c", b"a"], [2, 2]],
    ]


def test_a_sparse_entry_outside_the_rows_is_an_error():
    dataset = Dataset.from_tensors(tf.SparseTensor([[4, 0]], [1], [4, 2]))
    with pytest.raises(Invalid, match="in row 4, but its shape has 4 rows"):
        elements(dataops.rebatch(dataset, num_replicas=2))


@pytest.mark.parametrize("name", COMPOSITES)
def test_the_op_alone_takes_either_encoding(name):
    make, as_dataset = COMPOSITES[name]
    dataset = as_dataset(make())
    expected = elements(dataops.rebatch(dataset, num_replicas=4))
    assert elements(variant_op(dataset, 4)) == expected


@pytest.mark.parametrize("seed", range(8))
def test_nested_ragged_batches_are_split_as_by_indexing(seed):
    rng = np.random.default_rng(seed)
    value = tf.constant(
        rng.integers(0, 99, [20, 3][: 1 + seed % 2]).astype("S" if seed < 4 else int)
    )
    for rows in (9, 7, 5)[-1 - seed % 3 :]:
        ids = np.sort(rng.integers(0, rows, value.shape[0])).astype(np.int32 if seed % 4 else int)
        value = tf.RaggedTensor.from_value_rowids(value, ids, rows, validate=False)
    parts = dataops.rebatch(Dataset.from_tensors(value), num_replicas=4)
    assert elements(parts) == [value.to_list()[begin : begin + 2] for begin in (0, 2, 4, 6)]


@pytest.mark.parametrize("splits", [[0, 9, 3], [0, -1, 3], [0, 1, 9], [1, 2, 3], [0.0, 3.0], []])
def test_wrong_row_splits_are_an_error(splits):
    proto = tensor_pb2.TensorProto(dtype=tf.variant.as_datatype_enum)
    parts = [tf.make_tensor_proto(splits), tf.make_tensor_proto([1, 2, 3])]
    proto.variant_val.add(type_name="RaggedTensorVariant", tensors=parts)
    value = tf.io.parse_tensor(proto.SerializeToString(), tf.variant)
    with pytest.raises(Invalid, match="row splits do not rise from 0 to 3"):
        elements(variant_op(Dataset.from_tensors(value), 2))


def test_a_scalar_or_an_error_of_the_input_costs_one_batch():
    def element(i):
        tf.debugging.assert_none_equal(i, tf.constant(2, tf.int64))
        return tf.cond(i == 1, lambda: i, lambda: tf.stack([i, i]))

    dataset = Dataset.range(4).map(element)
    expected = [[0], [0], Invalid, Invalid, [3], [3]]
    assert outcomes(dataops.rebatch(dataset, num_replicas=2)) == expected
    assert outcomes(raw_rebatch(dataset, 2, tf.raw_ops.ExperimentalRebatchDataset)) == expected
    with pytest.raises(Invalid, match="component 1: it is a scalar"):
        elements(raw_rebatch(Dataset.from_tensors(([1], 2)), 2))


@pytest.mark.parametrize(
    ("dataset", "replicas", "error", "message"),
    [
        (Dataset.range(4).batch(2, True), 0, Invalid, "must be positive, got 0"),
        (Dataset.range(4).batch(2, True), -1, Invalid, "must be positive, got -1"),
        (Dataset.range(4).batch(2), [1, 2], Invalid, "num_replicas must be a scalar"),
        (Dataset.range(4).batch(2), [], (Invalid, TypeError), "num_replicas"),
        (Dataset.range(4).batch(2), 1.5, TypeError, "must be an integer"),
        (Dataset.range(4), 2, ValueError, "Batch the dataset first"),
        (Dataset.from_tensors(Dataset.range(2)), 2, TypeError, "cannot rebatch"),
        ([[1, 2]], 2, TypeError, "must be a dataset"),
    ],
)
def test_wrong_arguments(dataset, replicas, error, message):
    with pytest.raises(error, match=message):
        dataops.rebatch(dataset, num_replicas=replicas)


@both_checkpoint_kinds
def test_resumes_at_every_position(symbolic):
    assert_resumes_everywhere(batches, symbolic)
    assert_resumes_everywhere(lambda: batches().prefetch(2), symbolic)


@both_checkpoint_kinds
@pytest.mark.parametrize("name", COMPOSITES)
def test_ragged_and_sparse_batches_resume(name, symbolic):
    make, as_dataset = COMPOSITES[name]
    dataset = dataops.rebatch(as_dataset(make()), num_replicas=4)
    assert_resumes_everywhere(lambda: dataset, symbolic)


@pytest.mark.parametrize("make", [ragged, sparse])
def test_an_empty_slice_survives_the_compression_of_the_service(make):
    dataset = dataops.rebatch(Dataset.from_tensors({"x": make()}), num_replicas=4)
    assert through_service(dataset, workers=1) == elements(dataset)


@pytest.fixture
def state_in_mid_batch():
    iterator = iter(batches())
    next(iterator)
    return save(iterator)


def test_a_checkpoint_of_another_number_of_replicas_is_refused(state_in_mid_batch):
    with pytest.raises(tf.errors.FailedPreconditionError, match="num_replicas=3.*num_replicas=2"):
        restore(batches(2), state_in_mid_batch)


@pytest.mark.parametrize(
    ("key", "change"),
    [
        ("dataops_state", lambda own: own[:-1]),
        ("dataops_state", lambda own: own[:16] + b"\xff" * 8 + own[24:]),
        ("dataops_state", lambda own: None),
        ("component_0", lambda rows: None),
        ("component_0", lambda rows: rows[0]),
        ("component_0", lambda rows: rows[None]),
        ("component_0", lambda rows: rows.astype(np.float32)),
    ],
)
def test_a_damaged_checkpoint_is_refused(state_in_mid_batch, key, change):
    with pytest.raises(tf.errors.FailedPreconditionError, match="no valid state"):
        restore(batches(), tampered(state_in_mid_batch, key, change))


@pytest.mark.parametrize("policy", [Policy.AUTO, Policy.FILE], ids=["AUTO", "FILE"])
def test_auto_sharding_reaches_the_files(policy, tmp_path):
    for name in "ab":
        with tf.io.TFRecordWriter(str(tmp_path / name)) as writer:
            for number in range(3):
                writer.write(f"{name}{number}")

    def make():
        records = tf.data.TFRecordDataset(Dataset.list_files(str(tmp_path / "*")))
        return dataops.rebatch(records.batch(3), num_replicas=2)

    assert sorted(auto_sharded(make, 2, policy)) == [
        [[b"a0", b"a1"], [b"a2"]],
        [[b"b0", b"b1"], [b"b2"]],
    ]


@pytest.mark.parametrize(("sharding", "copies"), [("DYNAMIC", 1), ("OFF", 2)])
def test_runs_on_the_service(sharding, copies):
    rows = [row for part in through_service(batches(), sharding=sharding) for row in part]
    assert sorted(rows) == sorted([*range(9)] * copies)


def test_a_scalar_component_is_named():
    batches = tf.data.Dataset.from_tensors(([1, 2], {"x": [1, 2], "weight": 1.0}))
    with pytest.raises(ValueError, match=r"element\[1\]\['weight'\]"):
        dataops.rebatch(batches, num_replicas=2)
