"""`tfds_features`, against `tfds.load` on datasets that TFDS prepares."""

import json

import numpy as np
import pytest
import tensorflow as tf
from command_line import dataops as command
from pictures import encoded, picture
from records import start_python

import dataops_records as records
import tensorflow_dataops as dataops

tfds = pytest.importorskip("tensorflow_datasets")
F = tfds.features
ROWS = 4


class Celsius(F.FeatureConnector):
    """features.json has only the name of this class."""

    def get_tensor_info(self):
        return F.TensorInfo((), np.float32)

    def encode_example(self, value):
        return value

    @classmethod
    def from_json_content(cls, value):
        return cls()


def numbers(n, shape, dtype):
    return (np.random.default_rng(n).random(shape) * 100 % (2 if dtype == "bool" else 99)).astype(
        dtype
    )


def tensor(shape, dtype, encoding="none"):
    def value(n):
        return numbers(n, [n if size is None else size for size in shape], dtype)

    return F.Tensor(shape=shape, dtype=np.dtype(dtype).type, encoding=encoding), value


def sequence(pair, length=None, kind=F.Sequence):
    return kind(pair[0], length), lambda n: [pair[1](n + i) for i in range(length or n)]


def group(**pairs):
    features = F.FeaturesDict({name: pair[0] for name, pair in pairs.items()})
    return features, lambda n: {name: pair[1](n) for name, pair in pairs.items()}


def image(shape=(6, 5, 3), dtype="uint8", **settings):
    feature = F.Image(shape=shape, dtype=np.dtype(dtype).type, **settings)
    scale = 601 if dtype == "uint16" else 1
    return feature, lambda n: numbers(n, (6, 5, shape[2]), dtype) * scale


TEXT = F.Text(), lambda n: "é" * n
LABEL = F.ClassLabel(names=["cat", "dog"]), lambda n: n % 2
BOX = F.BBoxFeature(), lambda n: F.BBox(0.0, 0.1, 0.5, 1 / (n + 1.0))
STEP = group(
    action=tensor((2,), "float32"),
    is_last=tensor((), "bool"),
    state=tensor((2, 3), "float64", "zlib"),
    observation=group(joints=tensor((3,), "int16", "bytes"), text=TEXT),
)
COVERED = {
    **{
        f"{dtype}_{encoding}": tensor((2, 3), dtype, encoding)
        for dtype in ("bool", "int8", "uint16", "int64", "float16", "float32", "float64")
        for encoding in ("none", "bytes", "zlib")
    },
    **{f"ragged_{each}": tensor((None, 2), "int32", each) for each in ("none", "bytes", "zlib")},
    "scalar": (F.Scalar(np.uint8), lambda n: n),
    "optional": (F.Scalar(np.int64, optional=True), lambda n: n or None),
    "strings": (F.Tensor(shape=(2,), dtype=np.str_), lambda n: ["a", "b" * n]),
    "label": LABEL,
    "text": TEXT,
    "box": BOX,
    "png": image(),
    "any_size": image((None, None, 4)),
    "deep": image((6, 5, 1), "uint16"),
    "mask": (F.LabeledImage(labels=99, shape=(6, 5, 1)), image((6, 5, 1))[1]),
    "jpeg": (F.Image(encoding_format="jpeg"), lambda n: encoded(picture(16, 24, n), quality=95)),
    "audio": (F.Audio(), lambda n: np.arange(n)),
    "languages": (F.Translation(["de", "en"]), lambda n: {"de": "ja", "en": "yes" * n}),
    "variants": (F.TranslationVariableLanguages(["de"]), lambda n: {"de": ["a"] * (n + 1)}),
    "words": sequence(TEXT),
    "pair": sequence(tensor((3,), "uint8"), 2),
    "encoded_pair": sequence(tensor((3,), "uint8", "bytes"), 2),
    "objects": sequence(group(bbox=BOX, label=LABEL)),
    "nested": group(a=group(b=LABEL)),
    "steps": sequence(STEP, kind=F.Dataset),
}
OTHERS = {
    "frames": sequence(group(image=image(), ids=sequence(tensor((), "int32")))),
    "depth": image((6, 5, 1), "float32"),
    "columns": tensor((2, None), "int16", "zlib"),
    "dynamic": tensor((None, None), "float32", "bytes"),
    "hash": (F.Scalar(np.uint64), lambda n: 2**64 - 1 - n),
    "maybe": (F.Scalar(np.int8, optional=True), lambda n: n or None),
    "custom": (Celsius(), lambda n: n + 0.5),
}


def prepare(root, dataset, pairs):
    features, example = group(**pairs)

    class Things(tfds.core.GeneratorBasedBuilder):
        name = dataset
        VERSION = tfds.core.Version("1.0.0")

        def _info(self):
            return tfds.core.DatasetInfo(builder=self, features=features, disable_shuffling=True)

        def _split_generators(self, _):
            return {"train": self._generate_examples()}

        def _generate_examples(self):
            return ((n, example(n)) for n in range(ROWS))

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(tfds.core.utils.gcs_utils, "_is_gcs_disabled", True)
        local = tfds.download.DownloadConfig(try_download_gcs=False, num_shards=1)
        Things(data_dir=root).download_and_prepare(download_config=local)
        examples = tfds.load(dataset, data_dir=root, download=False, split="train")
        return root / dataset / "1.0.0", [dict(flat(each)) for each in examples]


def flat(example, prefix=""):
    for name, value in example.items():
        if isinstance(value, tf.data.Dataset):
            value = next(iter(value.batch(99)), None) or tf.nest.map_structure(
                lambda spec: tf.zeros([0, *spec.shape], spec.dtype), value.element_spec
            )
        if isinstance(value, dict):
            yield from flat(value, f"{prefix}{name}/")
        else:
            yield prefix + name, value if isinstance(value, tf.RaggedTensor) else value.numpy()


@pytest.fixture(scope="module")
def covered(tmp_path_factory):
    return prepare(tmp_path_factory.mktemp("covered"), "covered", COVERED)


@pytest.fixture(scope="module")
def others(tmp_path_factory):
    return prepare(tmp_path_factory.mktemp("others"), "others", OTHERS)


def rows_of(folder, package=records):
    features = package.tfds_features(folder)
    (batch,) = package.load(package.select(folder, "train"), ROWS, features=features)

    def row(column, n):
        if not hasattr(column, "row_splits"):
            return np.asarray(column)[n]
        return np.asarray(column.values)[column.row_splits[n] : column.row_splits[n + 1]]

    return [{name: row(column, n) for name, column in batch.items()} for n in range(ROWS)]


def assert_same(ours, theirs, name=""):
    np.testing.assert_array_equal(np.asarray(ours), np.asarray(theirs), name, strict=True)


@pytest.mark.parametrize("package", [records, dataops])
def test_batches_hold_what_tfds_gives(covered, package, caplog):
    folder, expected = covered
    for ours, theirs in zip(rows_of(folder, package), expected, strict=True):
        assert ours.keys() == theirs.keys()
        # TensorFlow's decoder has a faster and coarser DCT.
        assert np.abs(ours.pop("jpeg") - theirs["jpeg"].astype(float)).mean() < 2
        for name in ours:
            assert_same(ours[name], theirs[name], name)
    assert "do not come as TFDS" not in caplog.text


def test_other_features_are_named_and_give_what_is_stored(others, caplog):
    folder, expected = others
    for ours, theirs in zip(rows_of(folder), expected, strict=True):
        frames = [tf.io.decode_png(each).numpy().tolist() for each in ours["frames/image"]]
        assert frames == theirs["frames/image"].tolist()
        ids = ours["frames/ids/ragged_flat_values"], ours["frames/ids/ragged_row_lengths_0"]
        assert tf.RaggedTensor.from_row_lengths(*ids).to_list() == theirs["frames/ids"].to_list()
        assert_same(ours["depth"].view("float32"), theirs["depth"])
        assert_same(ours["columns"], theirs["columns"].ravel())
        assert_same(ours["dynamic/value"].reshape(ours["dynamic/shape"]), theirs["dynamic"])
        assert_same(ours["hash"].view("uint64"), theirs["hash"])
        assert ours["maybe"] == theirs["maybe"]
        assert ours["custom"].tolist() == [theirs["custom"]]
    (warning,) = [each.getMessage() for each in caplog.records if "TFDS" in each.getMessage()]
    for name in "frames/image", "frames/ids", *set(OTHERS) - {"frames"}:
        assert f"\n  '{name}" in warning


def test_the_specs_of_one_step_read_a_record_of_one_step(covered):
    folder, expected = covered
    specs = records.tfds_features(folder, under="steps")
    names = {"action", "is_last", "state", "observation/joints", "steps/observation/text"}
    assert specs.keys() == names
    step = records.parse_example(records.RecordSource(folder)[1], specs)
    for name, spec in specs.items():
        assert_same(step[name], expected[1][getattr(spec, "key", name)][0], name)
    assert "joints" in records.tfds_features(folder, under="steps/observation")
    assert records.tfds_features(folder, under="pair")["pair"].shape == (3,)
    for wrong in "step", "nested", "":
        with pytest.raises(ValueError, match="one of the sequences .*'steps'"):
            records.tfds_features(folder, under=wrong)


def test_the_image_of_one_step_is_decoded(others, caplog):
    folder, expected = others
    specs = records.tfds_features(folder, under="frames")
    assert specs == {"image": records.ImageFeature((6, 5), key="frames/image")}
    step = records.parse_example(records.RecordSource(folder)[1], specs)
    assert_same(step["image"], expected[1]["frames/image"][0])
    assert "'frames/ids': its steps vary in length" in caplog.text


def specs_of(folder, description):
    (folder / "features.json").write_text(json.dumps(description))
    return records.tfds_features(folder)


def old(name, content):
    return {"type": f"tensorflow_datasets.core.features.{name}", "content": content}


def test_the_older_forms_give_the_same_specs(tmp_path, covered):
    pixels = {"shape": [None, None, 3], "dtype": "uint8", "encoding_format": None}
    step = {
        "ids": old("feature.Tensor", {"shape": [2], "dtype": "int32"}),
        "text": old("text_feature.Text", {}),
        "box": old("bounding_boxes.BBoxFeature", {}),
    }
    inner = old("features_dict.FeaturesDict", step)
    video = {"shape": [3, 4, 4, 1], "encoding_format": "png", "ffmpeg_extra_args": []}
    audio = {"shape": [None], "dtype": "int64", "file_format": None, "sample_rate": 8}
    features = {
        "type": old("class_label_feature.ClassLabel", {"num_classes": 3}),
        "features": old("image_feature.Image", pixels),
        "zlib": old(
            "tensor_feature.Tensor", {"shape": [None], "dtype": "bool", "encoding": "zlib"}
        ),
        "list": old("sequence_feature.Sequence", {"feature": inner, "length": 2}),
        "steps": old("dataset_feature.Dataset", {"feature": inner, "length": None}),
        "video": old("video_feature.Video", video),
        "audio": old("audio_feature.Audio", audio),
        "pair": old("translation_feature.Translation", {"languages": ["de", "en"]}),
        "any": old("translation_feature.TranslationVariableLanguages", {"languages": None}),
    }
    specs = specs_of(tmp_path, old("features_dict.FeaturesDict", features))
    assert len(specs) == 15
    F.FeatureConnector.from_config(tmp_path).save_config(tmp_path)
    assert records.tfds_features(tmp_path) == specs

    wrapped = group(**COVERED)[0].to_json()
    assert specs_of(tmp_path, wrapped) == records.tfds_features(covered[0])
    wrapped["content"] = json.dumps(wrapped["content"])
    assert specs_of(tmp_path, wrapped) == records.tfds_features(covered[0])


@pytest.mark.parametrize(
    "text", ["", "[]", "{}", '{"type": 1, "content": 2}', "[" * 10**5], ids=len
)
def test_a_malformed_description(tmp_path, text):
    with pytest.raises(FileNotFoundError, match="features.json: no such file"):
        records.tfds_features(tmp_path)
    (tmp_path / "features.json").write_text(text)
    with pytest.raises(ValueError, match="features.json does not describe"):
        records.tfds_features(tmp_path)


def test_neither_tensorflow_nor_tfds_is_imported(covered):
    script = (
        "import sys, dataops_records as d\n"
        "print(len(list(d.load(sys.argv[1], 1, features=d.tfds_features(sys.argv[1])))))\n"
        "print([name for name in sys.modules if name.startswith('tensorflow')])"
    )
    assert start_python("-c", script, covered[0]).communicate()[0].split() == [str(ROWS), "[]"]


def test_verify_passes_what_tfds_prepared(covered, others):
    result = command("verify", covered[0], others[0], "--decode", "--json").json
    assert result["ok"] and result["images"] == 5 * ROWS + ROWS + sum(range(ROWS))
