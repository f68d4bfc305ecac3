"""What the rows of `sliding_windows` hold."""

import numpy as np
import pytest
import tensorflow as tf
from example_wire import BYTES, FLOAT, INT64, example, feature, feature_lists
from pictures import encoded, picture
from records import write
from steps import all_rows, examples_of, joined, sequences, write_tokens

import dataops_records as records
from dataops_records import ArrayFeature, FixedLenFeature, ImageFeature


@pytest.mark.parametrize("seed", range(18))
def test_windows_are_those_of_plain_indexing(tmp_path, seed):
    rng = np.random.default_rng(seed)
    edges, stride = ["drop", "repeat", "zeros"][seed % 3], int(rng.choice([1, 1, 2, 5]))
    offsets = {"a": rng.integers(-4, 6, 3).tolist(), "b": range(seed % 4 - 2, seed % 7 + 2)}
    paths, episodes = write_tokens(tmp_path, [*rng.integers(0, 30, 100), 300], files=2)
    specs = {name: ArrayFeature([], "int32", encoding="list", key="ids") for name in offsets}
    rows = records.sliding_windows(paths, specs, offsets, stride=stride, edges=edges)

    expected, seen, padding = [], set(), 0
    for episode in episodes:
        for step in range(0, len(episode), stride):
            wanted = {name: step + np.array(each) for name, each in offsets.items()}
            inside = {name: (at >= 0) & (at < len(episode)) for name, at in wanted.items()}
            if edges == "drop" and not all(map(np.all, inside.values())):
                continue
            row = {"step": [step]}
            for name, at in wanted.items():
                row[name] = [episode.take(at, mode="clip") * (inside[name] | (edges == "repeat"))]
                row |= {} if edges == "drop" else {f"{name}/mask": [inside[name]]}
                seen.update(episode[at[inside[name]]])
            padding += len({x for name, at in wanted.items() for x in at[~inside[name]]})
            expected.append(row)
    expected = joined(expected)

    np.testing.assert_equal(all_rows(rows), expected)
    total = sum(map(len, episodes))
    counts = [len(expected["step"]), len(seen), padding, total - len(seen), 0]
    assert list(rows.summary().values()) == counts
    shuffled = all_rows(rows, shuffle=True, seed=seed, window_bytes=8000, record_numbers=True)
    order = np.argsort(shuffled["record_number"])
    np.testing.assert_equal({name: shuffled[name][order] for name in expected}, expected)
    assert shuffled["step"].dtype == np.int32


def test_windows_are_tensorflows_frames(tmp_path):
    signals = [np.random.default_rng(n).random(n, np.float32) for n in (40, 3, 16, 131)]
    path = write(tmp_path / "a", examples_of(x=signals))
    rows = records.sliding_windows(path, {"x": FixedLenFeature([], "float32")}, 16, stride=3)
    frames = np.concatenate([tf.signal.frame(each, 16, 3) for each in signals])
    np.testing.assert_equal(all_rows(rows)["x"], frames)


def test_each_row_has_the_context_of_its_record(tmp_path):
    def episode(number, steps):
        context = [
            ("id", feature(INT64, [number])),
            ("tags", feature(BYTES, [b"t"] * number)),
            ("goal", feature(BYTES, [bytes([number, 9])])),
        ]
        said = [feature(BYTES, [b"%d" % step]) for step in range(steps)]
        moved = [feature(FLOAT, [step, number]) for step in range(steps)]
        return example(*context) + feature_lists(("said", said), ("moved", moved))

    path = write(tmp_path / "a", [episode(1, 2), episode(2, 1)])
    specs = {"said": FixedLenFeature([], "bytes"), "moved": FixedLenFeature([2], "float32")}
    context = {
        "id": FixedLenFeature([], "int64"),
        "weight": FixedLenFeature([], "float32", 0.5),
        "tags": records.VarLenFeature("bytes"),
        "target": ArrayFeature([2], "uint8", key="goal"),
    }
    rows = records.sliding_windows(path, specs, [0, 1], edges="zeros", context=context)
    (batch,) = records.load(rows, 4, pad_remainder=True)
    assert batch.pop("tags").row_splits.tolist() == [0, 1, 2, 4, 4]
    masks = [[True, True], [True, False], [True, False], [False, False]]
    assert {name: each.tolist() for name, each in batch.items()} == {
        "id": [1, 1, 2, 0],
        "weight": [0.5, 0.5, 0.5, 0],
        "target": [[1, 9], [1, 9], [2, 9], [0, 0]],
        "said": [[b"0", b"1"], [b"1", b""], [b"0", b""], [b"", b""]],
        "moved": [[[0, 1], [1, 1]], [[1, 1], [0, 0]], [[0, 2], [0, 0]], [[0, 0], [0, 0]]],
        "said/mask": masks,
        "moved/mask": masks,
        "step": [0, 1, 0, 0],
        "valid": [True, True, True, False],
    }


def test_a_context_that_does_not_fit_costs_the_rows_of_its_record(tmp_path):
    ids = sequences([2, 2, 2])
    path = write(tmp_path / "a", examples_of(ids=ids, task=sequences([1, 2, 1])))
    rows = records.sliding_windows(path, "ids", 1, context={"task": FixedLenFeature([], "int64")})
    with pytest.raises(ValueError, match="a: record 1.*'task'"):
        all_rows(rows)
    batch = all_rows(rows, on_mismatch="skip")
    assert batch["task"].tolist() == [1, 1, 0, 0, 4, 4]
    assert batch["ids"].ravel().tolist() == [1, 2, 0, 0, 5, 6]
    assert batch["step"].tolist() == [0, 1, -1, -1, 0, 1]


def film(path, frames):
    return write(path, [example(("image", feature(BYTES, frames)))])


@pytest.mark.parametrize("size", [None, (8, 6)])
def test_only_the_frames_of_a_row_are_decoded(tmp_path, size):
    frames = [encoded(picture(16, 12, seed)) for seed in range(6)]
    spec = {"image": ImageFeature(size, channels_first=True)}
    expected = records.parse_example(examples_of(image=frames), spec)["image"]
    frames[1] = frames[4] = b"no image"
    path = film(tmp_path / "a", frames)
    batch = all_rows(records.sliding_windows(path, spec, [-1, 0], stride=3, edges="repeat"))
    np.testing.assert_equal(batch["image"], expected[[[0, 0], [2, 3]]])
    with pytest.raises(ValueError, match="a: record 0: feature 'image' at step 1 "):
        all_rows(records.sliding_windows(path, spec, 2))


def test_the_frames_of_a_row_share_one_random_crop(tmp_path):
    path = film(tmp_path / "a", [encoded(picture(32, 32), "PNG")] * 12)
    crop = records.RandomResizedCrop()
    specs = {
        "image": ImageFeature((8, 8), crop=crop, flip=True, geometry=True),
        "twin": ImageFeature((8, 8), like="image", key="image"),
    }
    rows = records.sliding_windows(path, specs, 3)
    batch = all_rows(rows, epochs=2, seed=1)
    assert batch["image/box"].shape == (20, 3, 4)
    assert (batch["image"] == batch["image"][:, :1]).all()
    assert (batch["image"] == batch["twin"]).all()
    assert len(np.unique(batch["image/box"], axis=0)) > 15
    shuffled = all_rows(rows, 3, shuffle=True, seed=1)
    np.testing.assert_equal(shuffled["image"], batch["image"][shuffled["step"]])
    state = records.load(rows, 2, seed=1).state_after(1)
    with pytest.raises(ValueError, match="seed=1"):
        records.load(rows, 2, seed=2, start=state)


def test_an_rlds_dataset_is_read_from_its_own_description(tmp_path, monkeypatch):
    tfds = pytest.importorskip("tensorflow_datasets")
    kinds, rng = tfds.features, np.random.default_rng(0)
    step = {
        "observation": {
            "image": kinds.Image(shape=(6, 5, 3)),
            "state": kinds.Tensor(shape=(2,), dtype=np.float64, encoding="zlib"),
        },
        "action": kinds.Tensor(shape=(3,), dtype=np.float32),
        "is_last": np.bool_,
        "instruction": kinds.Text(),
    }
    features = kinds.FeaturesDict({"steps": kinds.Dataset(step), "episode": np.int32})

    def new_step(number, steps):
        image = rng.integers(256, size=(6, 5, 3), dtype=np.uint8)
        return {
            "observation": {"image": image, "state": rng.random(2)},
            "action": rng.random(3, np.float32),
            "is_last": number == steps - 1,
            "instruction": f"go {number}",
        }

    episodes = [[new_step(number, steps) for number in range(steps)] for steps in (4, 1, 3)]
    features.save_config(str(tmp_path))
    stored = [
        features.serialize_example({"steps": s, "episode": n}) for n, s in enumerate(episodes)
    ]
    write(tmp_path / "robot-train.tfrecord-00000-of-00001", stored)

    specs = records.tfds_features(tmp_path, under="steps")
    context = {"episode": records.tfds_features(tmp_path)["episode"]}
    batch = all_rows(records.sliding_windows(tmp_path, specs, 2, edges="repeat", context=context))
    assert batch["episode"].tolist() == [0, 0, 0, 0, 1, 2, 2, 2]
    for row, (episode, step) in enumerate(zip(batch["episode"], batch["step"], strict=True)):
        for offset in range(2):
            own = episodes[episode][min(step + offset, len(episodes[episode]) - 1)]
            for name in ("image", "state"):
                found = batch[f"observation/{name}"][row, offset]
                np.testing.assert_equal(found, own["observation"][name])
            np.testing.assert_equal(batch["action"][row, offset], own["action"])
            assert batch["is_last"][row, offset] == own["is_last"]
            assert batch["steps/instruction"][row, offset].decode() == own["instruction"]


@pytest.mark.parametrize(
    "options, message",
    [
        ({"offsets": 0}, "offsets"),
        ({"offsets": []}, "the number of offsets"),
        ({"offsets": 2**40}, "at most"),
        ({"offsets": [2**40]}, "an offset can be at most"),
        ({"offsets": [0.5]}, "an offset"),
        ({"offsets": {"other": 2}}, "must name each"),
        ({"stride": 0}, "stride"),
        ({"edges": "wrap"}, "edges must be one of"),
        ({"features": "step"}, "key="),
        ({"features": ["ids", "ids/mask"], "edges": "zeros"}, "key="),
        ({"context": {"step": FixedLenFeature([], "int64")}}, "key="),
        ({"context": {"ids": records.VarLenFeature("int64")}}, "key="),
        ({"context": ["id"]}, "dict of specs"),
    ],
)
def test_bad_arguments_are_explained(tmp_path, options, message):
    paths, _ = write_tokens(tmp_path, [3])
    with pytest.raises((TypeError, ValueError), match=message):
        records.sliding_windows(paths, **{"features": "ids", "offsets": 2, **options})


def test_a_global_shuffle_is_refused(tmp_path):
    paths, _ = write_tokens(tmp_path, [3])
    with pytest.raises(ValueError, match="Use shuffle=True"):
        records.load(records.sliding_windows(paths, "ids", 2), 1, shuffle="global")
