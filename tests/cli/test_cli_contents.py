"""Images and arrays in `dataops inspect` and `dataops verify --decode`."""

import io
import json
import zlib
from pathlib import Path

import numpy as np
import pytest
import tensorflow as tf
from command_line import dataops, finish, start, write
from pictures import encoded, picture
from PIL import Image
from records import flip
from tfds_folders import tfds_folder

import dataops_records as records
from dataops_records import ArrayFeature, CenterCrop, ImageFeature
from dataops_records.cli import decoding

pytestmark = pytest.mark.usefixtures("scratch_folder")

JPEG = encoded(picture(64, 48))
PNG = encoded(picture(20, 30), "PNG")


def tensor(array):
    return tf.io.serialize_tensor(array).numpy()


def npy(array):
    np.save(file := io.BytesIO(), array)
    return file.getvalue()


def file_of(name="a", **columns):
    return write(Path(name), records.encode_examples(columns))


def printed(*options):
    """The names that the printed source defines, and that source."""
    source = dataops("inspect", "a", "--json", *options).json["python"]
    assert dataops("inspect", "a", *options).out.endswith(source + "\n")
    exec(source, names := {"tf": tf})
    return names, source


@pytest.mark.parametrize("options", [(), ("--numpy",)])
def test_the_printed_specs_decode(options):
    deep = tf.io.encode_png(np.full((3, 4, 1), 999, np.uint16)).numpy()
    file_of(
        photo=[JPEG, encoded(picture(9, 9), "WEBP"), encoded(picture(5, 8, channels=1), "PNG")],
        icon=[encoded(picture(4, 6, n, 4), "PNG") for n in range(3)],
        depth=[deep] * 3,
        steps=[tensor(np.ones((n, 2), np.float16)) for n in range(3)],
        grid=[npy(np.eye(2, dtype=np.int8))] * 3,
        wide=[npy(np.ones((2, n + 1))) for n in range(3)],
        strings=[tensor(["a", "b"])] * 3,
        frames=[[PNG, PNG]] * 3,
        sometimes=[PNG, None, PNG],
        raw=[b"\xff" * 24] * 3,
        label=[1, 2, 3],
    )
    names, source = printed(*options)
    features = names["features"]
    assert {name: spec for name, spec in features.items() if hasattr(spec, "key")} == {
        "photo": ImageFeature((224, 224), crop=CenterCrop()),
        "icon": ImageFeature((4, 6), 4),
        "depth": ImageFeature((3, 4), 1, dtype="uint16"),
        "steps": ArrayFeature([None, 2], "float16", encoding="tensor"),
        "grid": ArrayFeature([2, 2], "int8", encoding="npy"),
    }
    assert source.count("Left as bytes") == 3 and "Always 24 bytes" in source
    assert ("tensorflow" in source or "tf." in source) == (not options)
    (batch,) = names["dataops"].load("a", 3, features=features)
    assert batch["photo"].shape == (3, 224, 224, 3) and (np.asarray(batch["depth"]) == 999).all()
    assert np.asarray(batch["steps"].row_splits).tolist() == [0, 0, 1, 3]


def test_formats_and_sizes_are_shown():
    file_of(x=[JPEG, JPEG, PNG, JPEG[:300], b""], y=[tensor(np.ones((n, 2))) for n in range(5)])
    out = dataops("inspect", "a").out
    assert "x: 2 JPEG, 1 PNG; height 20 to 64, width 30 to 48, channels 3; 2 unrecog" in out
    assert "y: 5 serialized tensors of float64 [0 to 4, 2]" in out
    assert "2 of 5 cannot be decoded" in out
    contents = dataops("inspect", "a", "--json").json["features"]["x"]["contents"]
    assert contents["images"]["formats"] == {"JPEG": 2, "PNG": 1} and contents["other"] == 2


def test_a_preview_shows_each_image_and_its_label():
    red, blue = (np.full((10, 20, 3), colour, np.uint8) for colour in ([255, 0, 0], [0, 0, 255]))
    images = [encoded(red, "PNG"), JPEG[:-99], encoded(blue, "PNG")]
    sheets = []
    for label in "cat", "dog":
        file_of(image=images, label=[label, "\x1bé猫", "x" * 999], height=[1, 2, 3])
        assert dataops("inspect", "a", "--preview", "sheet.png").code == 0
        sheets.append(np.asarray(Image.open("sheet.png")))
    assert sheets[0][90, [90, 430]].tolist() == [[255, 0, 0], [0, 0, 255]]
    rows, columns = np.nonzero((sheets[0] != sheets[1]).any(axis=2))
    assert rows.min() > 170 and columns.max() < 170  # Under the first image.


def test_a_preview_needs_images_and_the_name_of_a_png():
    file_of(label=[1])
    assert dataops("inspect", "a", "--preview", "a").code == 2
    result = dataops("inspect", "a", "--preview", "sheet.png")
    assert result.code == 1 and "no images" in result.err and not Path("sheet.png").exists()
    file_of(image=[PNG])
    assert "no/sheet.png: No such file" in dataops("inspect", "a", "--preview", "no/sheet.png").err


def undecodable(*paths):
    files = dataops("verify", *paths, "--decode", "--json").json["files"]
    return [(bad["record"], bad["feature"]) for file in files for bad in file["undecodable"]]


def test_verify_lists_the_records_that_do_not_decode():
    good = {"image": JPEG, "frames": [PNG, PNG], "t": tensor([1.0, 2.0]), "n": npy(np.ones(3))}
    faults = [
        ("image", JPEG[:-50]),
        ("image", JPEG[:-50] + JPEG[-2:]),  # Only the last pixels are lost.
        ("image", b"<html>"),
        ("image", b""),
        ("frames", [PNG, PNG[:-40]]),
        ("t", good["t"][:-1]),
        ("n", good["n"][:-1]),
        ("rare", PNG[:-40]),
    ]
    rows = [good] * 70 + [good | {name: value} for name, value in faults]
    write(Path("a"), [*records.encode_examples(rows, rows=True), b"\xff"], "gzip")
    assert dataops("verify", "a").code == 0
    assert undecodable("a") == list(enumerate([*(name for name, _ in faults), None], 70))
    result = dataops("verify", "a", "--decode")
    assert result.code == 1
    assert "a: record 70: feature 'image' holds a JPEG image that cannot be decoded" in result.out
    assert result.out.endswith(
        "235 images and 156 arrays\nFAILED: 9 of 79 records cannot be decoded\n"
    )


def test_verify_numbers_records_past_damage_and_limits_its_list(monkeypatch):
    monkeypatch.setattr(decoding, "_LISTED", 2)
    monkeypatch.setattr(decoding, "_LISTED_PER_FILE", 2)
    flip(file_of(image=[PNG, PNG, *[PNG[:-40]] * 5]), 99)
    assert undecodable("a") == [(2, "image"), (3, "image")]
    out = dataops("verify", "a", "--decode").out
    assert "a: and 3 more bad records" in out and "6 intact records, of which 5 cannot" in out


def test_verify_judges_a_feature_by_its_folder():
    file_of("photos/a", x=[JPEG] * 3)
    file_of("photos/b", x=[b"gone"])
    write(Path("photos/events"), [b"\xff"])
    file_of("raw/a", x=[b"\xfe\0\0\0"] * 70 + [b"\xff\xd8\xff\0"])
    assert undecodable("photos", "raw") == [(0, "x")]


def test_verify_decodes_feature_lists():
    steps = [{"bytes_list": {"value": [value]}} for value in (PNG, PNG[:-40])]
    record = tf.train.SequenceExample(feature_lists={"feature_list": {"v": {"feature": steps}}})
    assert undecodable(write(Path("a"), [record.SerializeToString()])) == [(0, "v")]


def test_verify_checks_the_arrays_that_tfds_describes():
    folder = tfds_folder(Path("toy"), {"train": [3]})
    feature = {"shape": [4], "dtype": "uint8", "encoding": "zlib"}
    inner = {"type": "tensorflow_datasets.core.features.feature.Tensor", "content": feature}
    outer = "tensorflow_datasets.core.features.features_dict.FeaturesDict"
    (folder / "features.json").write_text(json.dumps({"type": outer, "content": {"x": inner}}))
    whole = zlib.compress(b"abcd")
    file_of("toy/toy-train.tfrecord-00000-of-00001", x=[whole, whole[:-3], zlib.compress(b"abc")])
    assert undecodable("toy") == [(1, "x"), (2, "x")]
    assert "tfds_features(folder)" in dataops("inspect", "toy").out


def test_images_need_neither_numpy_nor_pillow():
    file_of(image=[JPEG])
    listing = "import atexit, sys; atexit.register(lambda: print(*sys.modules, file=sys.stderr))"
    for command in ["inspect"], ["verify", "--decode"]:
        result = finish(start(*command, "a", before=listing))
        assert result.code == 0 and not {"numpy", "PIL", "tensorflow"} & set(result.err.split())
