"""`select`, `split` and `mix`."""

import os
import pickle
import random
from collections import Counter
from pathlib import Path

import numpy as np
import pytest
import tensorflow as tf
from google.protobuf import json_format
from pipelines import assert_runs_in_every_mode, elements, serialised
from records import every_shuffle, flat, flip, numbered, offsets, write, write_shards
from tfds_folders import edit_info, tfds_folder

import dataops_records as records
import tensorflow_dataops as dataops


def numbers(files, batch_size=7, **arguments):
    return [int(record) for record in flat(records.load(files, batch_size, **arguments))]


@pytest.mark.parametrize("compression", ["", "GZIP"])
@pytest.mark.parametrize(
    "part, expected",
    [
        ("[:80%]", range(40)),
        ("[25%:-5%]", range(12, 48)),  # Halves go to the even number.
        ("[10:20]", range(10, 20)),
        ("[-3:] + [:2]", [47, 48, 49, 0, 1]),
        ("[30:10]", []),
        (slice(5, 1000, 9), range(5, 50, 9)),
        (slice(None, None, -1), range(49, -1, -1)),
        ([44, 3, 3, -1], [44, 3, 3, 49]),
        (np.arange(4, 30, dtype=np.uint8), range(4, 30)),
        ([], []),
    ],
)
def test_select_gives_the_records_in_the_order_named(tmp_path, compression, part, expected):
    paths, _ = write_shards(tmp_path, [20, 0, 30], compression)
    selection = pickle.loads(pickle.dumps(dataops.select(paths, part)))
    assert len(selection) == dataops.count(selection) == len(expected)
    assert numbers(selection) == list(expected)
    assert sorted(numbers(selection, shuffle=True, window_bytes=1)) == sorted(expected)


@pytest.mark.parametrize(
    "part, error, text",
    [
        ("80%", ValueError, "not a part"),
        ("[5]", ValueError, "not a part"),
        ("[:120%]", ValueError, "not a part"),
        ("[:1.5]", ValueError, "not a part"),
        ("[:1shard]", ValueError, "not a part"),
        ("[:2]+", ValueError, "not a part"),
        ("[:11]", ValueError, "beyond the 10"),
        ("train", FileNotFoundError, "dataset_info.json"),
        ([10], ValueError, "record 10"),
        ([2**63], ValueError, "no record"),
        ([True] * 9, ValueError, "mask has 9 values, but there are 10"),
        ([1, None], ValueError, "nulls"),
        ([[1]], TypeError, "record numbers"),
        (0.8, TypeError, "record numbers"),
        (slice(0, 5, 0), ValueError, "step"),
    ],
)
def test_select_refuses(tmp_path, part, error, text):
    write_shards(tmp_path, [10])
    with pytest.raises(error, match=text):
        dataops.load(dataops.select(tmp_path, part), 2)


@pytest.mark.parametrize("seed", range(40))
def test_nested_parts_work_with_every_order_shard_and_resume(tmp_path, seed):
    rng = random.Random(seed)
    shuffle = (None, "global", "window", True)[seed % 4]
    compression = "" if shuffle == "global" else rng.choice(["", "GZIP"])
    counts = [rng.choice([0, 1, 65, 200]) for _ in range(4)]
    files, written = write_shards(tmp_path, counts, compression, size=rng.choice([0, 300]))
    expected = list(range(len(written)))
    for _ in range(rng.randrange(1, 4)):
        if (kind := rng.randrange(3)) == 0:
            part = slice(rng.randrange(20), rng.choice([None, -5]), rng.choice([1, 3]))
            files, expected = dataops.select(files, part), expected[part]
        elif kind == 1:
            listed = rng.sample(range(len(expected)), len(expected) * 3 // 4)
            files, expected = dataops.select(files, listed), [expected[i] for i in listed]
        else:
            parts = dataops.split(files, [0.7, 0.2, 0.1], seed=seed)
            assert sorted(flat(map(numbers, parts))) == sorted(expected)
            files, expected = parts[0], numbers(parts[0])
    assert numbers(files) == expected
    whole = records.load(files, 4, shuffle=shuffle, epochs=2, window_bytes=8000)
    shards = [whole.replace(shard=(index, 3)) for index in range(3)]
    seen = flat(flat(list(shard)[: shard.steps_per_epoch]) for shard in shards)
    assert sorted(map(int, seen)) == sorted(expected)
    done = rng.randrange(len(shards[1]) + 1)
    resumed = shards[1].replace(start=shards[1].state_after(done))
    assert flat(resumed) == flat(list(shards[1])[done:])


def test_split_is_exact_random_and_pinned(tmp_path):
    paths, _ = write_shards(tmp_path, [600, 401])
    parts = [numbers(part) for part in dataops.split(paths, [0.8, 0.1, 0.1])]
    assert list(map(len, parts)) == [801, 100, 100]
    assert parts[2][:8] == [0, 8, 16, 23, 45, 66, 69, 72]
    assert all(part == sorted(part) for part in parts)
    assert len(set(np.diff(parts[1]))) > 15  # Not every tenth record.
    other = numbers(dataops.split(paths, [0.8, 0.1, 0.1], seed=1)[1])
    assert len(set(other) & set(parts[1])) < 25
    assert [len(part) for part in dataops.split(paths, [0.25, 0.0001])] == [250, 0]


def test_split_takes_its_seed_with_or_without_the_name(tmp_path):
    paths, _ = write_shards(tmp_path, [50])
    named = numbers(dataops.split(paths, [0.5], seed=3)[0])
    assert numbers(dataops.split(paths, [0.5], 3)[0]) == named
    assert numbers(dataops.split(paths, [0.5])[0]) != named
    with pytest.raises(TypeError, match="one seed"):
        dataops.split(paths, [0.5], 3, seed=4)
    with pytest.raises(TypeError, match="one seed"):
        dataops.split(paths, [0.5], 3, "id")


def test_each_record_is_equally_likely_in_a_part(tmp_path):
    paths, _ = write_shards(tmp_path, [70])
    seen = Counter(flat(numbers(dataops.split(paths, [0.3], seed=n)[0]) for n in range(400)))
    assert all(80 < seen[number] < 160 for number in range(70))


@pytest.mark.parametrize("fractions", [[], [0.8, 0.3], [80, 20], [0.5, 0], [-0.1], [float("nan")]])
def test_split_refuses(tmp_path, fractions):
    with pytest.raises(ValueError, match="fractions"):
        dataops.split(write_shards(tmp_path, [5])[0], fractions)


def test_damage_in_a_selection_costs_its_own_record(tmp_path):
    (path,), written = write_shards(tmp_path, [10], size=20)
    flip(path, offsets(written)[4] + 15)
    for part, expected in [("[3:6]", [3, 5]), ("[5:7]", [5, 6]), ([4, 9, 4], [9])]:
        selection = dataops.select(path, part)
        assert dataops.count(selection, on_corruption="skip") == len(expected)
        assert sorted(numbers(selection, shuffle=True, on_corruption="skip")) == expected


def sources(folder, sizes, compression=""):
    return [
        write(folder / f"source{n}", numbered(size, first=1000 * n, size=200), compression)
        for n, size in enumerate(sizes)
    ]


@every_shuffle
@pytest.mark.parametrize("window_bytes", [1, 2**28])
def test_a_mix_keeps_its_proportions_in_each_batch_and_repeats_late(
    tmp_path, shuffle, window_bytes
):
    sizes, weights = [300, 7, 93], [5, 3, 2]
    mixed = dataops.mix(sources(tmp_path, sizes, "" if shuffle == "global" else "GZIP"), weights)
    assert len(mixed) == dataops.count(mixed) == 400
    arguments = {"shuffle": shuffle, "epochs": 3, "window_bytes": window_bytes}
    order = np.array(numbers(mixed, 20, **arguments))
    for batch in order.reshape(-1, 20):
        assert np.bincount(batch // 1000).tolist() == [10, 6, 4]
    for source, size in enumerate(sizes):
        own = order[order // 1000 == source] % 1000
        for first in range(0, len(own), size):
            assert len(set(own[first : first + size])) == len(own[first : first + size])
    shards = [numbers(mixed, 9, shard=(index, 3), **arguments) for index in range(3)]
    assert sorted(flat(shards)) == sorted(order)


@pytest.mark.parametrize("shuffle", [None, True])
def test_a_mix_resumes_on_another_layout(tmp_path, shuffle):
    mixed = dataops.mix(sources(tmp_path, [200, 31, 90]), [0.31, 0.5, 0.19])
    whole = records.load(mixed, 6, shuffle=shuffle, window_bytes=20_000)
    halves = [whole.replace(shard=(index, 2)) for index in range(2)]
    seen = [int(record) for half in halves for record in flat(list(half)[:11])]
    rest = {"shuffle": shuffle, "window_bytes": 20_000, "start": halves[0].state_after(11)}
    seen += flat(numbers(mixed, 4, shard=(index, 5), **rest) for index in range(5))
    assert sorted(seen) == sorted(map(int, flat(whole)))


def test_a_mix_is_pinned_nests_and_is_saved_in_graphs(tmp_path):
    a, b, c = sources(tmp_path, [6, 3, 3])
    mixed = dataops.mix([dataops.select(a, "[1:]"), dataops.mix([b, c], [1, 1])], [1, 2])
    pinned = [1000, 4, 2000, 1002, 5, 2002, 1001, 2, 2001, 1001, 3]
    assert numbers(mixed, shuffle=True, seed=3) == pinned
    expected = [batch.tolist() for batch in records.load(mixed, 4, shuffle=True)]
    assert_runs_in_every_mode(lambda: dataops.load(mixed, 4, shuffle=True), expected)
    assert elements(serialised(dataops.load(mixed, 4, shuffle=True))) == expected


def test_mix_refuses(tmp_path):
    a, b, empty = sources(tmp_path, [6, 3, 0])
    for weights in ([1], [1, 0], [1, -1], [1, float("inf")], [1, float("nan")], [1, 1e-20]):
        with pytest.raises(ValueError, match="weight"):
            dataops.mix([a, b], weights)
    nothing = dataops.select(a, "[:0]")
    with pytest.raises(ValueError, match="source 0 of the mix has no records"):
        dataops.load(dataops.mix([nothing, b], [1, 1]), 2)
    for source in (empty, [], nothing):
        with pytest.raises(ValueError, match="source 1 of the mix has no records"):
            dataops.mix([a, source], [1, 1])
    with pytest.raises(TypeError, match="list of sources"):
        dataops.mix(a, [1])
    with pytest.raises(TypeError, match="divide its sources"):
        dataops.split(dataops.mix([a, b], [1, 1]), [0.5])


@pytest.mark.parametrize("given", [{1: 0.6, 2: 0.4}, {0.5: 1, 0.25: 2}, {0.75, 0.25}, "12", b"12"])
def test_numbers_must_come_in_order(tmp_path, given):
    files = sources(tmp_path, [6, 3])
    with pytest.raises(TypeError, match="`weights` must be a list of numbers"):
        dataops.mix(files, given)
    with pytest.raises(TypeError, match="`fractions` must be a list of numbers"):
        dataops.split(files, given)


def test_the_keys_of_a_dict_are_sources_only_if_its_values_are_weights(tmp_path):
    a, b = sources(tmp_path, [6, 3])
    weights = {a: 3, b: 1}
    assert dataops.mix(weights, weights.values()) == dataops.mix([a, b], [3, 1])
    with pytest.raises(TypeError, match="pass its values"):
        dataops.mix({a: [b], b: [a]}, [3, 1])


def test_datasets_must_come_in_the_order_of_their_weights():
    a, b = tf.data.Dataset.range(1), tf.data.Dataset.range(2)
    with pytest.raises(TypeError, match="not a dict"):
        dataops.sample_from_datasets({a: 0.9, b: 0.1})
    with pytest.raises(TypeError, match="not a set"):
        dataops.sample_from_datasets({a, b}, [0.9, 0.1])
    with pytest.raises(TypeError, match="not a set"):
        dataops.choose_from_datasets({a, b}, b)
    for weights in {1.0: 0.6, 2.0: 0.4}, {0.6, 0.4}:
        with pytest.raises(ValueError, match="one for each dataset"):
            dataops.sample_from_datasets([a, b], weights)


RELATIVE = {
    "selection": lambda: dataops.select("d/*-train*", "[1:]"),
    "split": lambda: dataops.split("d/*-train*", [0.5])[0],
    "mix": lambda: dataops.mix(["d/*-train*", dataops.select("d", "test")], [1, 1]),
}


@pytest.mark.parametrize("kind", RELATIVE)
def test_a_saved_model_keeps_relative_paths(tmp_path, monkeypatch, kind):
    monkeypatch.chdir(tfds_folder(tmp_path / "first/d", {"train": [4], "test": [4]}).parent)
    selection, module = RELATIVE[kind](), tf.Module()
    expected = numbers(selection)
    module.read = tf.function(lambda: dataops.load(selection, 8).get_single_element(), [])
    tf.saved_model.save(module, "model")
    assert os.fsencode(Path.cwd() / "d") not in Path("model/saved_model.pb").read_bytes()
    os.rename(tmp_path / "first", tmp_path / "second")
    assert list(map(int, tf.saved_model.load("model").read().numpy())) == expected


@pytest.mark.parametrize("kind", RELATIVE)
def test_a_selection_keeps_its_files_in_another_working_directory(tmp_path, monkeypatch, kind):
    monkeypatch.chdir(tfds_folder(tmp_path / "first/d", {"train": [4], "test": [4]}).parent)
    expected, pickled = numbers(RELATIVE[kind]()), pickle.dumps(RELATIVE[kind]())
    batches = records.load(RELATIVE[kind](), 8)
    monkeypatch.chdir(tfds_folder(tmp_path / "decoy/d", {"test": [4], "train": [4]}).parent)
    assert numbers(pickle.loads(pickled)) == expected == list(map(int, flat(batches)))
    assert list(map(int, flat(elements(dataops.load(pickle.loads(pickled), 8))))) == expected


def test_a_pickle_with_the_fields_of_an_earlier_release_loads(tmp_path):
    selection = dataops.select(sources(tmp_path, [4]), "[1:]")
    del vars(selection)["given_paths"]
    assert numbers(dataops.select(pickle.loads(pickle.dumps(selection)), "[1:]")) == [2, 3]


@pytest.mark.parametrize(
    "part",
    [
        *("train", "test", "all", "train[10%:20%]+test", "train[:-33%]", "train[12.5%:87.5%]"),
        *("train[7:31] + train[:3]", "test[-2:]", "train[1shard]", "train[-1shard]"),
        *("train[1shard:]", "train[:2shard]", "train[0:50%]"),
    ],
)
def test_tfds_splits_are_those_of_tfds(tmp_path, part, caplog):
    tfds = pytest.importorskip("tensorflow_datasets")
    lengths = {"train": [13, 20, 9], "test": [5]}
    folder = tfds_folder(tmp_path, lengths)
    template = {"data_dir": folder, "dataset_name": "toy", "filetype_suffix": "tfrecord"}
    infos = [
        tfds.core.SplitInfo(name, shards, 0, tfds.core.ShardedFileTemplate(split=name, **template))
        for name, shards in lengths.items()
    ]
    expected = []
    for each in tfds.core.SplitDict(infos)[part].file_instructions:
        expected += numbers(each.filename)[each.skip :][: each.take]
    caplog.clear()
    selection = dataops.select(folder, part)
    assert len(selection) == len(expected) and not caplog.records
    assert numbers(selection) == expected


def test_a_tfds_folder_is_checked(tmp_path):
    folder = tfds_folder(tmp_path, {"train": [4, 4]})
    with pytest.raises(ValueError, match=r"the splits .* are \['train'\]"):
        dataops.select(folder, "valid")
    write(folder / "toy-train.tfrecord-00001-of-00002", numbered(3))
    with pytest.raises(ValueError, match="holds 3 records, but dataset_info.json says 4"):
        dataops.load(dataops.select(folder, "train"), 2)
    for text, message in [
        ("[", "does not describe"),
        ('{"splits": [{"shardLengths": [1]}]}', "does not describe"),
        ('{"fileFormat": "array_record"}', "prepared as array_record"),
    ]:
        (folder / "dataset_info.json").write_text(text)
        with pytest.raises(ValueError, match=message):
            dataops.select(folder, "train")


@pytest.mark.parametrize("stated", [{}, {"numShards": "3"}, {"numBytes": "99"}], ids=str)
def test_a_tfds_split_without_lengths_is_counted(tmp_path, stated):
    folder = tfds_folder(tmp_path, {"train": [4, 5, 1], "test": [2], "empty": []})
    edit_info(folder, lambda info: info["splits"].__setitem__(0, {"name": "train", **stated}))
    assert numbers(dataops.select(folder, "all")) == list(range(12))
    assert numbers(dataops.select(folder, "test+train[80%:]")) == [10, 11, 8, 9]
    assert numbers(dataops.select(folder, "train[1shard]")) == [4, 5, 6, 7, 8]
    (folder / "toy-train.tfrecord-00002-of-00003").unlink()
    with pytest.raises(FileNotFoundError, match="00002-of-00003"):
        dataops.select(folder, "train")


def test_a_tfds_split_that_has_data_but_no_files(tmp_path):
    folder = tfds_folder(tmp_path, {"train": []})
    edit_info(folder, lambda info: info["splits"][0].update(statistics={"numExamples": "5"}))
    with pytest.raises(FileNotFoundError, match="toy-train.tfrecord-"):
        dataops.select(folder, "train")


def test_tfrecord_as_an_alternative_format_of_tfds(tmp_path):
    proto = pytest.importorskip("tensorflow_datasets.core.proto.dataset_info_generated_pb2")
    info = proto.DatasetInfo(
        name="toy",
        file_format="array_record",
        alternative_file_formats=["parquet", "tfrecord"],
        splits=[{"name": "train", "shard_lengths": [2, 1]}],
    )
    folder = tfds_folder(tmp_path, {"train": [2, 1]})
    (folder / "dataset_info.json").write_text(json_format.MessageToJson(info))
    assert numbers(dataops.select(folder, "train")) == [0, 1, 2]
