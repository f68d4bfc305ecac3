"""Images and arrays in `load`: random draws, bad records, padding, graphs and memory."""

import pickle

import numpy as np
import pytest
import tensorflow as tf
from pictures import decoded, encoded, examples, picture, write_images
from pipelines import (
    assert_resumes_everywhere,
    auto_sharded,
    elements,
    restore,
    run_from_saved_model,
    save,
    serialised,
    through_service,
)
from records import flip, run_python

import dataops_records as records
import tensorflow_dataops as dataops
from dataops_records import ArrayFeature, FixedLenFeature, ImageFeature, RandomResizedCrop

IMAGES = [encoded(picture(40 + n, 60 - n, n)) for n in range(23)]
ID = {"id": FixedLenFeature([], "int64")}
RANDOM = {**ID, "image": ImageFeature((4, 4), crop=RandomResizedCrop(), flip=True, geometry=True)}
PLAIN = {**ID, "image": ImageFeature((4, 4))}


@pytest.fixture
def path(tmp_path):
    return write_images(tmp_path / "images", IMAGES)


def draws(*runs):
    """Each row's id, box, flip and pixels, in sorted order."""
    names = ("id", "image/box", "image/flipped", "image")
    batches = [
        [np.asarray(batch[name]).tolist() for name in names] for run in runs for batch in run
    ]
    return sorted(row for columns in batches for row in zip(*columns, strict=True))


def test_draws_are_a_seeded_order(path):
    (batch,) = records.load(records.select(path, "[:3]"), 3, features=RANDOM, seed=7)
    assert (batch["image/box"].tolist(), batch["image/flipped"].tolist()) == (
        [[2, 12, 21, 18], [5, 4, 34, 41], [3, 5, 18, 19]],
        [False, True, False],
    )


@pytest.mark.parametrize("shuffle", [None, True, "global", "window"])
def test_draws_depend_on_the_record_and_the_epoch_alone(path, shuffle):
    options = {"features": RANDOM, "epochs": 2, "seed": 3}
    expected = draws(records.load(path, 23, **options))
    assert len({str(row[1]) for row in expected}) == 46
    options |= {"shuffle": shuffle, "window_bytes": 5000}
    assert draws(dataops.load(path, 5, num_threads=1, **options)) == expected
    assert draws(*(records.load(path, 2, shard=(n, 3), **options) for n in range(3))) == expected
    whole = records.load(path, 4, **options)
    assert draws(whole.every(0, 2), pickle.loads(pickle.dumps(whole)).every(1, 2)) == expected
    rest = dataops.load(path, 4, start=whole.state_after(8), **options)
    assert draws(list(whole)[:8], rest) == expected


def test_seeds_names_sources_passes_and_copies_draw_apart(path):
    def boxes(files, name="image", **options):
        spec = ImageFeature((4, 4), crop=RandomResizedCrop(), geometry=True, key="image")
        return [
            str(box)
            for batch in records.load(files, 9, features={name: spec}, **options)
            for box in batch[f"{name}/box"]
        ]

    first = records.select(path, [0])
    assert len({*boxes(first), *boxes(first, seed=1), *boxes(first, "other")}) == 3
    for shuffle in (None, True):
        assert len(set(boxes(records.select(path, [0] * 5), shuffle=shuffle))) == 5
        assert len(set(boxes(records.mix([first, first], [3, 1]), epochs=4, shuffle=shuffle))) == 8


def test_crops_have_torchvisions_distribution(tmp_path):
    path = write_images(tmp_path / "a", [encoded(np.zeros((120, 160), np.uint8))] * 3000)
    (batch,) = records.load(path, 3000, features=RANDOM)
    top, left, height, width = batch["image/box"].T
    assert (
        top.min() == left.min() == 0 and (top + height).max() == 120 and (left + width).max() == 160
    )
    rng = np.random.default_rng(0)
    area, ratio = rng.uniform(0.08, 1, 10**5) * 120 * 160, (4 / 3) ** rng.uniform(-1, 1, 10**5)
    sides = np.sqrt([area / ratio, area * ratio]).round()
    sides = sides[:, (sides[0] <= 120) & (sides[1] <= 160)]
    for ours, expected in zip((height, width), sides, strict=True):
        np.testing.assert_allclose(
            *(np.percentile(each, [10, 50, 90]) for each in (ours, expected)), atol=3
        )
    assert 0.46 < batch["image/flipped"].mean() < 0.54


def test_a_state_and_a_checkpoint_hold_the_seed(path):
    state = records.load(path, 4, features=RANDOM, seed=1).state_after(2)
    with pytest.raises(ValueError, match="seed"):
        records.load(path, 4, features=RANDOM, seed=2, start=state)
    saved = save(iter(dataops.load(path, 4, features=RANDOM, seed=1)))
    with pytest.raises(tf.errors.FailedPreconditionError, match="other arguments"):
        restore(dataops.load(path, 4, features=RANDOM, seed=2), saved)
    state = records.load(path, 4, features=PLAIN, seed=1).state_after(2)
    assert len(records.load(path, 4, features=PLAIN, seed=2, start=state)) == 4


def test_a_mask_follows_its_image(tmp_path):
    rows, columns = np.indices((64, 96), np.uint8)
    image = encoded(np.stack([rows, columns, rows], -1), "PNG")
    masks = np.array([encoded(columns[::2, ::2], "PNG")] * 20, object)
    nearest = {"size": (16, 16), "interpolation": "nearest", "geometry": True}
    features = {
        "mask": ImageFeature(channels=1, like="image", **nearest),
        "image": ImageFeature(crop=RandomResizedCrop(), flip=True, **nearest),
    }
    (batch,) = records.load(
        write_images(tmp_path / "a", [image] * 20, mask=masks), 20, features=features
    )
    np.testing.assert_array_equal(batch["mask"][..., 0], batch["image"][..., 1] // 2 * 2)
    np.testing.assert_array_equal(batch["mask/box"] * 2, batch["image/box"])
    assert 0 < batch["mask/flipped"].sum() < 20


@pytest.fixture
def bad(tmp_path):
    """Large enough for several tasks. Records 1 and 5 have bad images, and 2 has a bad array."""
    images = [encoded(picture(200, 200, n), quality=98) for n in range(7)]
    images[1], images[5] = images[1][:5000], b"text"
    raw = np.array([bytes([n]) * (3 if n == 2 else 2 * n) for n in range(7)], object)
    return write_images(
        tmp_path / "bad", images, raw=raw, pair=[[n] * (1 if n == 3 else 2) for n in range(7)]
    )


MIXED = {
    **PLAIN,
    "raw": ArrayFeature([None, 2], "uint8"),
    "pair": FixedLenFeature([2], "int64"),  # Record 3 does not fit.
}


def test_a_bad_image_names_its_file_record_and_feature(bad):
    message = "bad: record 1 .row 1.: feature 'image' holds a JPEG .* truncated"
    batches = iter(records.load(bad, 3, features=PLAIN))
    with pytest.raises(ValueError, match=message):
        next(batches)
    with pytest.raises(tf.errors.InvalidArgumentError, match=message):
        list(dataops.load(bad, 3, features=PLAIN))


@pytest.mark.parametrize("load", [records.load, dataops.load])
@pytest.mark.parametrize("size", [None, (4, 4)])
def test_skipping_costs_the_bad_records_alone(bad, load, size):
    before = records.stats()
    (batch,) = load(bad, 7, features={**MIXED, "image": ImageFeature(size)}, on_mismatch="skip")
    assert records.stats()["mismatched_records"] - before["mismatched_records"] == 4
    assert np.asarray(batch["id"]).tolist() == [0, 4, 6]
    assert np.asarray(batch["raw"].row_splits).tolist() == [0, 0, 4, 10]
    assert np.asarray(batch["raw"].values)[:, 0].tolist() == [4] * 4 + [6] * 6
    images = [encoded(picture(200, 200, n), quality=98) for n in (0, 4, 6)]
    np.testing.assert_array_equal(batch["image"], decoded(images, size))


def test_a_damaged_header_costs_one_record_of_unsized_images(tmp_path):
    good = encoded(picture(8, 8), "PNG")
    path = write_images(tmp_path / "a", [good[:23] + b"\4" + good[24:], good, good])
    (batch,) = records.load(path, 3, features={**ID, "image": ImageFeature()}, on_mismatch="skip")
    assert batch["id"].tolist() == [1, 2] and batch["image"].shape == (2, 8, 8, 3)


@pytest.mark.parametrize("load", [records.load, dataops.load])
def test_padding_fills_what_is_skipped_or_past_the_end(bad, load):
    first, last = load(bad, 5, features=MIXED, on_mismatch="skip", pad_remainder=True)
    assert np.asarray(first["valid"]).tolist() == [True, False, False, False, True]
    assert np.asarray(first["pair"]).tolist() == [[0, 0]] * 4 + [[4, 4]]
    assert np.asarray(first["raw"].row_splits).tolist() == [0, 0, 0, 0, 0, 4]
    assert np.asarray(last["id"]).tolist() == [0, 6, 0, 0, 0]
    assert (
        np.asarray(last["image"]).any(axis=(1, 2, 3)).tolist() == np.asarray(last["valid"]).tolist()
    )
    whole = load(
        bad, 5, features=MIXED, on_mismatch="skip", pad_remainder=True, drop_remainder=True
    )
    assert [np.asarray(batch["valid"]).sum() for batch in whole] == [2]


@pytest.mark.parametrize("shuffle", [None, True])
def test_padded_shards_have_one_shape_and_each_record_once(path, shuffle):
    features = {
        **PLAIN,
        "weight": FixedLenFeature([], "float32", 1.0),
        "text": FixedLenFeature([], "bytes", b"?"),
    }
    shards = [
        list(
            records.load(
                path, 2, features=features, shard=(n, 5), shuffle=shuffle, pad_remainder=True
            )
        )
        for n in range(5)
    ]
    batches = [batch for shard in shards for batch in shard]
    assert {len(shard) for shard in shards} == {3}
    assert {batch["image"].shape for batch in batches} == {(2, 4, 4, 3)}
    assert sorted(n for batch in batches for n in batch["id"][batch["valid"]]) == list(range(23))
    assert all((batch["weight"] == batch["valid"]).all() for batch in batches)
    assert all(((batch["text"] == b"?") == batch["valid"]).all() for batch in batches)


def test_padding_is_not_written_as_records(path, tmp_path):
    with pytest.raises(ValueError, match="without pad_remainder"):
        records.write(tmp_path / "out", records.load(path, 5, features=ID, pad_remainder=True))


def test_padding_stands_in_for_damage(path):
    records.count(path)
    flip(path, 100)
    batch = next(
        iter(records.load(path, 3, features=PLAIN, on_corruption="skip", pad_remainder=True))
    )
    assert batch["valid"].tolist() == [False, True, True] and batch["id"].tolist() == [0, 1, 2]


def test_padding_of_every_kind_of_feature(tmp_path):
    record = tf.train.SequenceExample()
    record.context.feature["image"].bytes_list.value.append(IMAGES[0])
    record.context.feature["tags"].int64_list.value.extend([4, 5])
    for name in ("dense", "ragged"):
        record.feature_lists.feature_list[name].feature.add().float_list.value.append(2)
    with records.RecordWriter(tmp_path / "a") as writer:
        writer.write(record.SerializeToString())
    dataset = dataops.load(
        tmp_path / "a",
        3,
        features={"image": ImageFeature((2, 2)), "tags": tf.io.VarLenFeature(tf.int64)},
        sequence_features={
            "dense": tf.io.FixedLenSequenceFeature([], tf.float32),
            "ragged": tf.io.RaggedFeature(tf.float32),
        },
        pad_remainder=True,
    )
    assert dataset.element_spec[0]["image"] == tf.TensorSpec([3, 2, 2, 3], tf.uint8)
    ((context, lists, lengths),) = dataset
    assert context["valid"].numpy().tolist() == [True, False, False]
    assert tf.sparse.to_dense(context["tags"]).numpy().tolist() == [[4, 5], [0, 0], [0, 0]]
    assert lists["dense"].numpy().tolist() == [[2], [0], [0]]
    assert lists["ragged"].to_list() == [[[2]], [], []]
    assert lengths["dense"].numpy().tolist() == [1, 0, 0]


@pytest.mark.parametrize("load", [records.load, dataops.load])
def test_added_outputs_need_their_names(path, load):
    with pytest.raises(ValueError, match="'valid' has the name of an output.*key="):
        load(path, 2, features={"valid": ID["id"]}, pad_remainder=True)
    with pytest.raises(ValueError, match="'image/box' has the name"):
        load(path, 2, features={**RANDOM, "image/box": ID["id"]})
    with pytest.raises(ValueError, match="pad_remainder needs its `size`"):
        load(path, 2, features={"image": ImageFeature()}, pad_remainder=True)
    with pytest.raises(ValueError, match="`features` must name"):
        load(path, 2, pad_remainder=True)
    with pytest.raises(ValueError, match="expected one of"):
        load(path, 2, sequence_features={"image": ImageFeature()})


def test_graphs_checkpoints_and_workers(path):
    def make():
        return dataops.load(path, 6, features=RANDOM, shuffle=True, pad_remainder=True)

    expected = elements(make())
    assert make().element_spec["image/box"] == tf.TensorSpec([6, 4], tf.float32)
    assert elements(serialised(make())) == expected
    assert_resumes_everywhere(make, symbolic=False)
    assert draws(through_service(make())) == draws(expected)
    unpadded = dataops.load(path, 2, features=RANDOM)
    assert draws(*auto_sharded(lambda: dataops.load(path, 2, features=RANDOM), 2)) == draws(
        unpadded
    )


def test_saved_models_load_and_serve_images(path, tmp_path):
    features = {"image": ImageFeature((4, 4), dtype=tf.float32, channels_first=True)}

    @tf.function(input_signature=[tf.TensorSpec([None], tf.string)])
    def serve(serialized):
        images = dataops.parse_example(serialized, features)["image"]
        assert images.shape.as_list() == [None, 3, 4, 4]
        return images

    def loaded():
        return dataops.load(path, 23, features=RANDOM).get_single_element()["image"]

    results = run_from_saved_model(
        {"loaded": loaded, "served": lambda: serve(examples(image=IMAGES))}, tmp_path
    )
    assert results["loaded"] == loaded().numpy().tolist()
    assert (
        results["served"]
        == records.parse_example(examples(image=IMAGES), features)["image"].tolist()
    )


def test_a_graph_may_hold_any_description():
    from tensorflow_dataops._parsing.tensor_schema import TensorSchema
    from tensorflow_dataops._runtime.plugin import kernels

    description = TensorSchema({"image": ImageFeature((4, 4))}).schema.decoded
    for cut in (b"", b"\2" + description[1:], description[:-1], description[:50]):
        with pytest.raises(tf.errors.InvalidArgumentError):
            kernels.data_ops_decode_features(
                [""], [], decoded=cut, output_types=[tf.uint8], output_shapes=[None]
            )


MEMORY = """
import re, sys, time, dataops_records as r, numpy
def peak():
    return int(re.search(r"VmHWM:\\s*(\\d+)", open("/proc/self/status").read())[1]) * 1024
r.configure(memory_bytes=2**25)
before = peak()
size = None if sys.argv[2] == "unsized" else (224, 224)
batches = iter(r.load(sys.argv[1], 1024, features={"image": r.ImageFeature(size)}, epochs=5))
for _ in range(3):
    batch = next(batches)
    time.sleep(0.3)  # Lets it run as far ahead as it will.
print((peak() - before - 2**25) / batch["image"].nbytes)
"""


@pytest.mark.parametrize("kind", ["sized", "unsized"])
def test_memory_stays_within_the_budget_and_two_batches(tmp_path, kind):
    path = write_images(tmp_path / "a", [encoded(np.zeros((224, 224, 3), np.uint8))] * 1024)
    assert float(run_python("-c", MEMORY, path, kind)) < 2.2
