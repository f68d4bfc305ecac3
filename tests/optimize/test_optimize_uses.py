"""Optimized pipelines where people use them, in the shapes that tutorials teach."""

import numpy as np
import pytest
import tensorflow as tf
from optimize_checks import AUTOTUNE, assert_equivalent, check, optimized, parse, parse_id
from pipelines import (
    Policy,
    assert_resumes_everywhere,
    assert_runs_in_every_mode,
    auto_sharded,
    both_checkpoint_kinds,
    elements,
    restore,
    run_from_saved_model,
    save,
    tampered,
    through_service,
    without_prefetch,
)
from records import flat
from tensorflow.python.data.experimental.ops import distribute
from tensorflow.python.framework import config

import tensorflow_dataops as dataops

Dataset, Records = tf.data.Dataset, tf.data.TFRecordDataset


def shuffled(files):
    names = Dataset.list_files(files, seed=1)
    return names.interleave(Records, 2, 3).shuffle(10, seed=2).map(parse_id, AUTOTUNE)


def corner(record):
    return tf.cast(tf.io.decode_png(parse(record)["png"])[0, 0, 0], tf.int64)


SHAPES = {
    "batched": lambda files: shuffled(files).batch(10),
    "singly": lambda files: shuffled(files).filter(lambda number: number % 5 > 0),
    "decoded": lambda files: Records(files).map(corner).batch(10),
}


@pytest.mark.parametrize("shape", SHAPES)
def test_every_mode(files, shape):
    expected = elements(SHAPES[shape](files))
    assert_runs_in_every_mode(lambda: optimized(SHAPES[shape](files).take(-1)), expected)


def test_saved_model(files, tmp_path):
    makers = {name: lambda make=make: optimized(make(files)) for name, make in SHAPES.items()}
    expected = {name: elements(make(files)) for name, make in SHAPES.items()}
    assert run_from_saved_model(makers, tmp_path) == expected


def test_a_function_goes_on_reshuffling_an_eager_dataset(files):
    dataset, twin = (shuffled(files).batch(50) for _ in range(2))
    epoch = tf.function(lambda: optimized(dataset).reduce(tf.zeros([0], tf.int64), lambda _, b: b))
    assert [epoch().numpy().tolist() for _ in range(2)] == elements(twin) + elements(twin)


@both_checkpoint_kinds
@pytest.mark.parametrize("shape", ["batched", "singly"])
def test_checkpoints(files, symbolic, shape):
    def make():
        if shape == "batched":
            records = Records(files, num_parallel_reads=2).shuffle(10, seed=1).repeat(2)
            return records.map(parse_id).batch(24)
        return (
            Records(files[2]).map(lambda record: parse(record, ["id", "tokens", "weights"])).take(4)
        )

    result = optimized(make())
    assert_resumes_everywhere(lambda: optimized(make()) if shape == "batched" else result, symbolic)


def test_a_checkpoint_within_a_block(files):
    result = optimized(Dataset.from_tensor_slices(files).interleave(Records, 2, 4).take(12))
    assert_resumes_everywhere(lambda: result, symbolic=False)


@pytest.mark.parametrize(
    ("key", "change"),
    [
        ("dataops_state", lambda state: state[:12]),
        ("dataops_state", lambda state: state[:8] + b"\xff" * (len(state) - 8)),
        ("batch_1", lambda keep: keep[:2]),
        ("batch_2", lambda ids: ids.astype("float32")),
    ],
)
def test_a_damaged_checkpoint_is_refused(files, key, change):
    result = without_prefetch(optimized(shuffled(files)))
    iterator = iter(result)
    next(iterator)
    with pytest.raises(tf.errors.FailedPreconditionError):
        restore(result, tampered(save(iterator), key, change))


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("policy", [Policy.FILE, Policy.DATA])
def test_auto_sharding(files, shape, policy):
    expected = auto_sharded(lambda: SHAPES[shape](files), 2, policy)
    assert auto_sharded(lambda: optimized(SHAPES[shape](files)), 2, policy) == expected


def test_the_batch_size_is_found(files):
    assert distribute.compute_batch_size(optimized(SHAPES["batched"](files))) == 10
    records = without_prefetch(Records(files))
    for dataset in (records, records.map(parse_id)):
        assert distribute.compute_batch_size(optimized(dataset.batch(9))) == 9
    assert (
        distribute.compute_batch_size(
            optimized(records.map(lambda r: parse(r)["vector"][1:][: parse_id(r)]))
        )
        == -1
    )


def test_a_strategy(files):
    strategy = tf.distribute.MirroredStrategy(["CPU:0"])
    found = strategy.experimental_distribute_dataset(optimized(SHAPES["batched"](files)))
    assert elements(found) == elements(SHAPES["batched"](files))


def test_the_service(files):
    result = optimized(Records(files).shuffle(9).repeat(2).map(parse_id).batch(8))
    assert sorted(flat(through_service(result))) == sorted([*range(50)] * 2)


def test_keras_learns_the_same(files):
    def weights(dataset):
        zeros = tf.keras.initializers.Zeros()
        model = tf.keras.Sequential([tf.keras.layers.Dense(1, kernel_initializer=zeros)])
        model.compile("sgd", "mse")
        model.fit(dataset, epochs=2, verbose=0, shuffle=False)
        return model.get_weights()[0]

    def make():
        parsed = Records(files).map(parse, AUTOTUNE).shuffle(20, seed=1)
        return parsed.map(lambda p: (p["vector"], p["x"])).batch(8).prefetch(AUTOTUNE)

    np.testing.assert_allclose(weights(optimized(make())), weights(make()), rtol=1e-5)


def test_keras_preprocessing_layers(files):
    layers = tf.keras.layers
    words = layers.StringLookup(vocabulary=["a", "sat"])
    text = layers.TextVectorization(vocabulary=["cat", "mat"], output_sequence_length=4)
    steps = {
        "word": words,
        "x": layers.Discretization([-1.0, 0.0, 1.0]),
        "vector": layers.Rescaling(0.5, 1),
        "id": layers.Hashing(7),
    }

    def prepare(record):
        parsed = parse(record)
        return {key: layer(parsed[key]) for key, layer in steps.items()}, text(
            parsed["word"] + " cat"
        )

    check(Records(files).map(prepare, AUTOTUNE).batch(8))


def test_an_image_tutorial(files):
    def decode(record):
        parsed = parse(record, ["png", "id"])
        image = tf.io.decode_image(parsed["png"], channels=3, expand_animations=False)
        image = tf.image.resize(tf.image.convert_image_dtype(image, tf.float32), [6, 6])
        return tf.image.per_image_standardization(image), tf.one_hot(parsed["id"], 50)

    def augment(image, label):
        seed = tf.stack([tf.argmax(label), 1])
        return tf.image.stateless_random_flip_left_right(image, seed), label

    records = Records(files, num_parallel_reads=AUTOTUNE)
    check(records.map(decode, AUTOTUNE).shuffle(20, seed=1).map(augment, AUTOTUNE).batch(8))


def test_version_1_datasets(files):
    dataset = tf.compat.v1.data.TFRecordDataset(files).map(parse_id).batch(8)
    assert_equivalent(optimized(dataset), dataset)
    assert optimized(dataset).output_types == tf.int64


def test_op_determinism(files):
    config.enable_op_determinism()
    try:
        for make in SHAPES.values():
            check(make(files))
    finally:
        config.disable_op_determinism()


@pytest.fixture(scope="module")
def load_prepared(tmp_path_factory):
    tfds = pytest.importorskip("tensorflow_datasets")

    class Squares(tfds.core.GeneratorBasedBuilder):
        VERSION = tfds.core.Version("1.0.0")

        def _info(self):
            features = {
                "image": tfds.features.Tensor(shape=(2, 2), dtype=np.uint8, encoding="bytes"),
                "label": tfds.features.ClassLabel(num_classes=5),
                "text": tfds.features.Text(),
                "tokens": tfds.features.Sequence(np.int32),
            }
            return tfds.core.DatasetInfo(
                builder=self,
                features=tfds.features.FeaturesDict(features),
                supervised_keys=("image", "label"),
            )

        def _split_generators(self, _):
            return {"train": self._generate_examples()}

        def _generate_examples(self):
            for n in range(60):
                image = np.full((2, 2), n, np.uint8)
                yield n, {"image": image, "label": n % 5, "text": str(n), "tokens": [n] * (n % 4)}

    folder = tmp_path_factory.mktemp("tfds")
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(tfds.core.utils.gcs_utils, "_is_gcs_disabled", True)
        local = tfds.download.DownloadConfig(try_download_gcs=False, num_shards=3)
        Squares(data_dir=folder).download_and_prepare(download_config=local)

        def load(autocache=True, **arguments):
            reading = tfds.ReadConfig(shuffle_seed=1, try_autocache=autocache)
            return tfds.load(
                "squares", data_dir=folder, download=False, read_config=reading, **arguments
            )

        yield load


def test_tensorflow_datasets(load_prepared):
    assert "Our reader reads all" in check(load_prepared(split="train"))
    assert "our parser" in check(load_prepared(split="train[10:45]", batch_size=8))
    pairs = load_prepared(False, split="train", as_supervised=True, shuffle_files=True)
    scaled = pairs.map(lambda image, label: (tf.cast(image, tf.float32) / 255, label))
    text = check(scaled.shuffle(20, seed=1).batch(8).prefetch(AUTOTUNE))
    assert "whole batches" in text and "for each record" not in text
    assert len(dataops.optimize(pairs)) == 60
