"""`load(map=)` with decoded features and `pad_remainder`, and the errors of TensorFlow's `map`."""

import ml_dtypes
import numpy as np
import pytest
import tensorflow as tf
from pictures import encoded, picture, write_images
from pipelines import elements, plain, restore, save, serialised
from records import flat

import dataops_records as records
import tensorflow_dataops as dataops
from dataops_records import ArrayFeature, FixedLenFeature, ImageFeature, VarLenFeature

IMAGES = [encoded(picture(12 + n, 20 - n, n)) for n in range(7)]
POINTS = [np.arange(n % 3 * 2, dtype="uint16").reshape(-1, 2) + n for n in range(7)]
ID = {"id": FixedLenFeature([], "int64")}
STORED = {**ID, "image": FixedLenFeature([], "bytes")}
DECODED = {
    **ID,
    "image": ImageFeature((2, 3), dtype="bfloat16", flip=True, geometry=True),
    "points": ArrayFeature([None, 2], "uint16"),
}
each_load = pytest.mark.parametrize("load", [records.load, dataops.load], ids=["numpy", "tf"])


def write(path, broken=()):
    images = [b"no image" if n in broken else image for n, image in enumerate(IMAGES)]
    points = np.array([each.tobytes() for each in POINTS], object)
    return write_images(path, images, points=points, ids=[list(range(n % 3)) for n in range(7)])


def lists(value):
    if isinstance(value, records.Ragged):
        return [row.tolist() for row in np.split(value.values, value.row_splits[1:-1])]
    if isinstance(value, dict):
        return {key: lists(each) for key, each in value.items()}
    return tuple(map(lists, value)) if isinstance(value, tuple) else plain(value)


def is_valid(record):
    if tf.is_tensor(record["valid"]):
        tf.debugging.Assert(record["valid"], ["padding"])
    else:
        assert record["valid"]


@each_load
@pytest.mark.parametrize("pads", [False, True])
def test_decoded_features_pass_through_a_map(tmp_path, load, pads):
    path = write(tmp_path / "a", broken=[1])
    options = {"features": DECODED, "pad_remainder": pads, "on_mismatch": "skip"}
    mapped = list(load(path, 3, map=lambda record: record, **options))
    assert list(map(lists, mapped)) == list(map(lists, records.load(path, 3, **options)))
    assert np.asarray(mapped[0]["image"]).dtype == ml_dtypes.bfloat16


@pytest.mark.parametrize("function", [None, lambda record: record], ids=["", "map"])
def test_outputs_keep_their_names_in_any_order_of_names(tmp_path, function):
    features = {
        "a": ArrayFeature([], "int64", encoding="list", key="id"),
        "z": FixedLenFeature([], "int64", default_value=-1),
    }
    path = write(tmp_path / "a")
    (batch,) = dataops.load(path, 2, features=features, map=function, start=6, pad_remainder=True)
    assert lists(batch) == {"a": [6, 0], "valid": [True, False], "z": [-1, 0]}


def test_ragged_arrays_give_ragged_results_whatever_the_first_batch(tmp_path):
    def crop_or_pad(record):
        points = record["points"]
        return points[:1] if len(points) else np.zeros((1, 2), "uint16"), points

    path = write(tmp_path / "a")
    for fixed, ragged in records.load(path, 1, features=DECODED, map=crop_or_pad, start=1):
        assert fixed.shape == (1, 1, 2) and isinstance(ragged, records.Ragged)


def test_a_ragged_array_that_is_padded_becomes_a_tensor(tmp_path):
    def prepare(record):
        points = record["points"]
        return tf.pad(points, [[0, 2 - tf.shape(points)[0]], [0, 0]]), points[:1, 0]

    fixed, ragged = next(
        iter(dataops.load(write(tmp_path / "a"), 3, features=DECODED, map=prepare))
    )
    assert (fixed.shape, ragged.to_list()) == ((3, 2, 2), [[], [1], [2]])


@each_load
def test_padding_never_reaches_the_function(tmp_path, load):
    def prepare(record):
        is_valid(record)
        return {"a": record["id"] + 1, "ids": record["ids"] * 1, "z": (b"text", record["id"] > 0)}

    # The first batch is all padding, and the second has a gap.
    path = write(tmp_path / "a", broken=[0, 1, 2, 4])
    ids = ArrayFeature([None], "int32", encoding="list")
    features = {**ID, "image": ImageFeature((2, 2)), "ids": ids}
    batches = load(path, 3, features=features, map=prepare, pad_remainder=True, on_mismatch="skip")
    found = list(map(lists, batches))
    valid = [[False] * 3, [True, False, True], [True, False, False]]
    assert [batch["valid"] for batch in found] == valid
    assert [batch["a"] for batch in found] == [[0, 0, 0], [4, 0, 6], [7, 0, 0]]
    assert [batch["ids"] for batch in found] == [[[], [], []], [[], [], [0, 1]], [[], [], []]]
    assert [batch["z"] for batch in found] == [([b"text" * v for v in row], row) for row in valid]


@each_load
def test_a_tuple_keeps_its_structure_on_a_shard_without_records(tmp_path, load):
    def prepare(record):
        return record["image"], record["id"] + 1, record["valid"]

    options = {"features": DECODED, "map": prepare, "pad_remainder": True, "start": 6}
    path = write(tmp_path / "a")
    shares = flat([list(load(path, 2, shard=(n, 2), **options)) for n in range(2)])
    assert [tuple(images.shape) for images, _, _ in shares] == [(2, 2, 3, 3)] * 2
    assert sorted(lists(share[1:]) for share in shares) == [
        ([0, 0], [False, False]),
        ([7, 0], [True, False]),
    ]


@each_load
def test_sequences_are_padded(tmp_path, load):
    with records.RecordWriter(tmp_path / "a") as writer:
        example = tf.train.SequenceExample()
        example.feature_lists.feature_list["x"].feature.add().int64_list.value.append(5)
        writer.write(example.SerializeToString())
    (batch,) = load(
        tmp_path / "a",
        2,
        sequence_features={"x": records.FixedLenSequenceFeature([], "int64")},
        map=lambda context, steps, _: (steps["x"][0], context["valid"]),
        pad_remainder=True,
    )
    assert lists(batch) == ([5, 0], [True, False])


def test_stock_decodes_and_every_kind_of_result_is_padded(tmp_path):
    def prepare(record):
        image = tf.image.resize(tf.io.decode_jpeg(record["image"], 3), [2, 2])
        ids = tf.sparse.to_dense(record["ids"])
        return {
            "image": image,
            "none": None,
            "ragged": tf.RaggedTensor.from_value_rowids(ids, ids),
            "sparse": record["ids"],
            "two rows": tf.RaggedTensor.from_row_splits(ids, tf.stack([0, 0, tf.size(ids)])),
        }

    path = write(tmp_path / "a")
    options = {"features": {**STORED, "ids": tf.io.VarLenFeature(tf.int64)}, "map": prepare}
    padded = dataops.load(path, 3, pad_remainder=True, start=5, **options)
    (ours,), (short,) = padded, dataops.load(path, 3, start=5, **options)
    assert {spec.shape[0] for key, spec in padded.element_spec.items() if key != "none"} == {3}
    assert plain(ours["image"]) == [*plain(short["image"]), np.zeros((2, 2, 3)).tolist()]
    assert plain(ours["ragged"]) == [[[0], [1]], [], []]
    assert plain(ours["sparse"]) == [[[0, 0], [0, 1]], [0, 1], [3, 2]]
    assert plain(ours["two rows"]) == [[[], [0, 1]], [[], []], [[], []]]
    assert ours["none"] is None


def decode(record):
    return tf.shape(tf.io.decode_jpeg(record["image"], 3))


@pytest.mark.parametrize("shuffle", [None, "global", True])
def test_an_error_of_stocks_decoder_names_the_file_and_the_record(tmp_path, shuffle):
    paths = [write(tmp_path / "a"), write(tmp_path / "b", broken=[4])]
    batches = dataops.load(paths, 5, features=STORED, map=decode, shuffle=shuffle)
    pattern = f"(?s)`map` failed for {paths[1]}: record 4 .*Unknown image file format"
    for dataset in (batches, serialised(batches)):
        with pytest.raises(tf.errors.InvalidArgumentError, match=pattern):
            elements(dataset)


@pytest.mark.parametrize("pads", [False, True])
@pytest.mark.parametrize("kind", [VarLenFeature("int64"), tf.io.VarLenFeature(tf.int64)], ids=str)
def test_the_record_is_named_behind_skipped_ones(tmp_path, pads, kind):
    def divide(record):  # It runs on whole batches.
        return 10 // (record["id"] - 5)

    path = write(tmp_path / "a", broken=[0, 3])
    features = {**ID, "image": ImageFeature((2, 2)), "ids": kind}
    options = {"features": features, "pad_remainder": pads, "on_mismatch": "skip"}
    with pytest.raises(tf.errors.InvalidArgumentError, match=f"{path}: record 5 .*by zero"):
        elements(dataops.load(path, 8, map=divide, **options))


@pytest.mark.parametrize("features", [None, {"ids": tf.io.VarLenFeature(tf.int64)}], ids=str)
def test_an_error_keeps_its_type(tmp_path, features):
    def read(record):
        size = tf.size(record["ids"].values) if features else tf.strings.length(record)
        return tf.io.read_file(tf.strings.format(f"{tmp_path}/absent-{{}}", size))

    path = write(tmp_path / "a")
    with pytest.raises(tf.errors.NotFoundError, match=f"{path}: record 2 "):
        elements(dataops.load(path, 3, features=features, map=read, start=2))


def test_a_saved_model_names_the_record(tmp_path):
    path = write(tmp_path / "a", broken=[4])
    module = tf.Module()
    module.total = tf.function(
        lambda: dataops.load(path, 3, features=STORED, map=decode).reduce(
            0, lambda total, shapes: total + tf.reduce_sum(shapes)
        ),
        input_signature=[],
    )
    tf.saved_model.save(module, str(tmp_path / "model"))
    with pytest.raises(tf.errors.InvalidArgumentError, match=f"{path}: record 4 "):
        tf.saved_model.load(str(tmp_path / "model")).total()


def test_a_padded_map_resumes_from_a_checkpoint(tmp_path):
    features = {**STORED, "ids": VarLenFeature("int64")}
    path = write(tmp_path / "a")
    batches = dataops.load(path, 2, features=features, map=decode, pad_remainder=True)
    next(iterator := iter(batches))
    assert list(map(plain, restore(batches, save(iterator)))) == elements(batches)[1:]


def test_a_map_that_cannot_fail_keeps_no_origins(tmp_path):
    def keeps_origins(function):
        make = tf.function(lambda: dataops.load(path, 2, features=ID, map=function))
        ops = make.get_concrete_function().graph.get_operations()
        return [op.get_attr("keep_origins") for op in ops if op.type == "TFRecordDatasetV903"]

    path = write(tmp_path / "a")
    assert keeps_origins(lambda record: tf.one_hot(record["id"] + 1, 9) / 2) == [False]
    assert keeps_origins(lambda record: tf.gather([1, 2], record["id"])) == [True]
