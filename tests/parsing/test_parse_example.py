"""`parse_example` gives what `tf.io.parse_example` gives."""

import random
from concurrent.futures import ThreadPoolExecutor

import pytest
import tensorflow as tf
from example_wire import BYTES, FLOAT, INT64, Writer, example, feature, field, varint
from parsing_checks import DTYPES, KINDS, REAL_FILES, Problem, assert_same, comparable

from tensorflow_dataops import parse_example
from tensorflow_dataops._parsing.tensor_schema import TensorSchema

Ragged = tf.io.RaggedFeature


def layouts(kind):
    dtype, fill = DTYPES[kind], b"?" if kind == BYTES else 9
    return [
        tf.io.FixedLenFeature([], dtype),
        tf.io.FixedLenFeature([2], dtype, [fill, fill]),
        tf.io.FixedLenSequenceFeature([], dtype, allow_missing=True),
        tf.io.VarLenFeature(dtype),
        Ragged(dtype),
    ]


@pytest.mark.parametrize("oddity", [0.0, 0.03, 0.3])
def test_valid_records(oddity):
    for seed in range(80):
        problem = Problem(Writer(random.Random(f"{oddity} {seed}"), oddity))
        rows = problem.rng.choice([1, 2, 15, 16, 17, 40])
        records = [problem.record() for _ in range(rows)]
        assert assert_same(records, problem.features)
        assert assert_same(records[0], problem.features)


@pytest.mark.parametrize("damage", [0.005, 0.03])
def test_damaged_records_fail_exactly_when_they_do_in_stock(damage):
    valid = []
    for seed in range(70):
        problem = Problem(Writer(random.Random(f"{damage} {seed}"), 0.05, damage), max_features=2)
        for _ in range(8):
            valid.append(assert_same([problem.record()], problem.features))
    assert 0.05 < sum(valid) / len(valid) < 0.95


def test_records_that_depart_from_the_order_of_the_first():
    rng = random.Random(1)
    keys = ["a", "b", "ab", "unasked", "k" * 26, "k" * 27, "k" * 58, "k" * 57 + "j", "k" * 59]
    features = {key: tf.io.VarLenFeature(tf.int64) for key in keys if key != "unasked"}
    for _ in range(30):
        usual = rng.choices(keys, k=6) if rng.random() < 0.3 else rng.sample(keys, 6)
        records = []
        for _ in range(40):
            order = list(usual)
            if records and rng.random() < 0.5:
                at = rng.randrange(len(order))
                order[at : at + rng.randint(0, 1)] = rng.choices(keys, k=rng.randint(0, 2))
            values = (rng.choices(range(300), k=rng.choice([0, 1, 1, 1, 3, 100])) for _ in order)
            lists = [feature(INT64, value) for value in values]
            records.append(example(*zip(order, lists, strict=True)))
        assert assert_same(records, features)


@pytest.mark.parametrize("kind", DTYPES)
def test_absent_kindless_empty_and_repeated_features(kind):
    one, two = (feature(kind, Writer(random.Random(0)).values(kind, count)) for count in (1, 2))
    other = feature(INT64 if kind == BYTES else BYTES, [])
    forms = [b"", feature(kind, []), field(kind, field(1, b"")), one, two, other]
    records = [b"", example(), *(example(("x", form)) for form in forms)]
    records += [example(("x", one)) + example(("x", form)) for form in forms]
    records += [example(("x", form), ("x", one)) for form in forms]
    for layout in layouts(kind):
        for record in records:
            assert_same([record], {"x": layout})
            assert_same(record, {"x": layout})


def test_where_stock_departs_from_protocol_buffers():
    features = {"x": Ragged(tf.int64)}
    first = example(("x", feature(INT64, [1])))
    whole = example(("x", feature(INT64, [1])), ("y", feature(INT64, [2])))
    accepted = [size for size in range(len(whole)) if assert_same([whole[:size]], features)]
    assert accepted == [0, 2, len(first)]
    two_runs = example(("x", field(INT64, field(1, b"\1") + field(1, b"\2"))))
    assert assert_same([two_runs], features)
    assert parse_example(two_runs, features)["x"].numpy().tolist() == [1]
    assert assert_same([first + field(9, b"unknown")], features)
    assert not assert_same([field(1, first[2:] + field(9, b"unknown"))], features)


def test_integers_of_every_length():
    edges = [sign * 2**bits + step for bits in range(64) for sign in (1, -1) for step in (-1, 0)]
    padded = field(INT64, field(1, b"".join(varint(5, padding) for padding in range(10))))
    records = [example(("x", feature(INT64, edges, packed))) for packed in (True, False)]
    assert assert_same([*records, example(("x", padded))], {"x": Ragged(tf.int64)})
    scalars = [example(("x", feature(INT64, [edge]))) for edge in edges]
    assert assert_same(scalars, {"x": tf.io.FixedLenFeature([], tf.int64)})


def test_strings_of_every_size():
    rng = random.Random(0)
    sizes = [*range(140), 4095, 4096, 200_000]
    records = [example(("x", feature(BYTES, [rng.randbytes(size)]))) for size in sizes]
    assert assert_same(records, {"x": tf.io.FixedLenFeature([], tf.string)})


def test_large_values_outlive_records_that_are_counted_views():
    values = [bytes([i]) * size for i, size in enumerate([4096, 5000, 300_000] * 3)]
    other = ("other", feature(BYTES, [bytes(4500)]))
    records = [example(("x", feature(BYTES, [value])), other) for value in values]
    # This op hands over each result as a counted view, as the readers do.
    views = tf.strings.join([records, ""])
    parsed = parse_example(views, {"x": tf.io.FixedLenFeature([], tf.string)})
    del views
    tf.strings.join([[bytes(len(record)) for record in records], ""])  # Reuses what was freed.
    assert parsed["x"].numpy().tolist() == values


def test_an_empty_batch():
    features = {f"{kind}/{i}": spec for kind in DTYPES for i, spec in enumerate(layouts(kind))}
    assert assert_same(tf.constant([], tf.string), features)


def test_a_thousand_features():
    keys = [f"feature_{i}" for i in range(1000)]
    record = example(*((key, feature(INT64, [i])) for i, key in enumerate(keys)))
    assert assert_same([record] * 17, dict.fromkeys(keys, tf.io.FixedLenFeature([], tf.int64)))


def test_long_keys_that_differ_in_the_middle_get_their_own_kernels():
    keys = [f"{'k' * 100}{i}{'k' * 100}" for i in range(2)]
    record = example(*((key, feature(INT64, [i])) for i, key in enumerate(keys)))
    for i, key in enumerate(keys):
        assert parse_example(record, {key: tf.io.FixedLenFeature([], tf.int64)})[key] == i


def test_batches_large_enough_for_several_threads_parsed_at_once():
    problem = Problem(Writer(random.Random(4), 0.03), max_features=12)
    distinct = [problem.record() for _ in range(101)]
    records = tf.constant(distinct * (1 + 2**20 // sum(map(len, distinct))))
    expected = comparable(tf.io.parse_example(records, problem.features))
    with ThreadPoolExecutor(4) as pool:
        for parsed in pool.map(lambda _: parse_example(records, problem.features), range(8)):
            assert comparable(parsed) == expected


PARTITIONS = {
    "splits": [Ragged.RowSplits("splits")],
    "lengths": [Ragged.RowLengths("lengths")],
    "starts": [Ragged.RowStarts("starts")],
    "limits": [Ragged.RowLimits("limits")],
    "row_ids": [Ragged.ValueRowIds("row_ids")],
    "uniform": [Ragged.UniformRowLength(2)],
    "nested": [Ragged.RowLengths("lengths"), Ragged.RowLengths("ones")],
    "uniform_outside": [Ragged.UniformRowLength(1), Ragged.RowLengths("lengths")],
}


def composite_record(rng):
    lengths = [2 * rng.randint(0, 2) for _ in range(rng.randint(1, 4))]
    splits = [sum(lengths[:i]) for i in range(len(lengths) + 1)]
    count = splits[-1]
    columns = {
        "splits": splits,
        "lengths": lengths,
        "starts": splits[:-1],
        "limits": splits[1:],
        "row_ids": [row for row, length in enumerate(lengths) for _ in range(length)],
        "ones": [1] * count,
        "i": rng.sample(range(20), count),
        "j": rng.choices(range(3), k=count),
    }
    values = feature(FLOAT, [rng.random() for _ in range(count)])
    return example(("values", values), *((k, feature(INT64, v)) for k, v in columns.items()))


@pytest.mark.parametrize("splits_dtype", [tf.int32, tf.int64])
def test_ragged_partitions(splits_dtype):
    records = [composite_record(random.Random(seed)) for seed in range(9)]
    features = {
        f"by_{name}": Ragged(tf.float32, "values", partitions, splits_dtype, validate=True)
        for name, partitions in PARTITIONS.items()
    }
    assert assert_same(records, features)
    assert assert_same(records[0], features)


def test_sparse_features():
    records = [composite_record(random.Random(seed)) for seed in range(9)]
    features = {
        "vector": tf.io.SparseFeature("i", "values", tf.float32, 20),
        "matrix": tf.io.SparseFeature(["i", "j"], "values", tf.float32, [20, 3]),
        "as_written": tf.io.SparseFeature("row_ids", "values", tf.float32, 4, already_sorted=True),
        "i": tf.io.VarLenFeature(tf.int64),
    }
    assert assert_same(records, features)
    assert assert_same(records[0], features)


def test_specs_describe_the_columns():
    problem = Problem(Writer(random.Random(4)), max_features=12)
    columns = TensorSchema(problem.features)
    for rows in (None, 3):
        with tf.Graph().as_default() as graph:
            parse_example(tf.compat.v1.placeholder(tf.string, [rows]), problem.features)
        (op,) = (op for op in graph.get_operations() if op.type == "DataOps>ParseExample")
        assert columns.specs(rows) == [tf.TensorSpec(out.shape, out.dtype) for out in op.outputs]


@pytest.mark.skipif(not REAL_FILES.is_dir(), reason="needs the folder of real files")
@pytest.mark.parametrize(
    ("name", "compression"),
    [
        ("dareblopy_named-gzip_is-zlib.tfrecords", "ZLIB"),
        ("gotfdata_single.record", ""),
        ("hadoop_part-m-00000", ""),
        ("node_data.tfrecord", ""),
        ("spotify_iris.tfrecords", ""),
        ("spotify_taxi.tfrecords.gz", "GZIP"),
        ("tfx_sequence.gz", "GZIP"),
        ("torchdata_sequence_example.tfrecord", ""),
    ],
)
def test_real_files(name, compression):
    records = next(iter(tf.data.TFRecordDataset(str(REAL_FILES / name), compression).batch(5000)))
    found = {"absent": INT64}
    for record in records.numpy()[:200]:
        for key, value in tf.train.Example.FromString(record).features.feature.items():
            if kind := value.WhichOneof("kind"):
                found[key] = KINDS[kind]
    for layout in range(2, 5):
        assert assert_same(records, {key: layouts(kind)[layout] for key, kind in found.items()})
    for key, kind in found.items():
        assert_same(records, {key: tf.io.FixedLenFeature([], DTYPES[kind])})
