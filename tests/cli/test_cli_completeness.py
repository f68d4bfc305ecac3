"""`verify` and `convert` notice missing shards, and `convert` neither merges nor doubles data."""

import os
from pathlib import Path

import pytest
from command_line import dataops, numbered, write
from tfds_folders import edit_info, tfds_folder

pytestmark = pytest.mark.usefixtures("scratch_folder")


def shards(*numbers, total=4, folder="d"):
    return [write(Path(f"{folder}/t-{n:05}-of-{total:05}"), numbered(2)) for n in numbers]


def assert_incomplete(arguments, path, cause):
    result = dataops("verify", *arguments)
    assert result.code == 1 and f"{path}: {cause}" in result.out and "FAILED" in result.out
    result = dataops("verify", *arguments, "--json").json
    assert not result["ok"] and result["missing"] == [{"path": str(path), "cause": cause}]
    assert dataops("verify", *arguments, "--allow-missing").code == 0
    convert = "convert", *arguments, "--out", "out", "--merge-splits", "--drop-damaged"
    result = dataops(*convert)
    assert result.code == 1 and cause in result.err and not Path("out").exists()
    result = dataops(*convert, "--allow-missing")
    assert result.code == 0 and cause in result.err


@pytest.mark.parametrize("present", [(0, 1, 3), (0, 1), (1, 3, 4)])
@pytest.mark.parametrize("arguments", [["d"], ["d/t-*"], None])
def test_a_missing_shard(present, arguments):
    paths = shards(*present)
    cause = f"no such file; its set lacks {4 - len(present)} of 4 shards"
    assert_incomplete(arguments or paths, "d/t-00002-of-00004", cause)


def test_shards_that_are_left_out_are_not_missing():
    paths = shards(0, 1, 2, 3)
    assert dataops("verify", *paths[:2]).code == dataops("verify", "d/t-0000[12]*").code == 0
    paths[3].unlink()
    assert dataops("verify", paths[0]).code == 0


def test_sets_of_one_name_in_two_folders():
    shards(0, 1, folder="d/a"), shards(2, 3, folder="d/b")
    assert dataops("verify", "d").code == 0
    shards(2, folder="d/a")
    assert dataops("verify", "d").code == 1


@pytest.fixture
def folder():
    return tfds_folder(Path("d/toy/1.0.0"), {"train": [3, 3], "validation": [2]})


@pytest.mark.parametrize("files", ["d", "d/toy/1.0.0//", "d/*/*"])
def test_a_tfds_folder_that_lacks_a_whole_split(folder, files):
    assert dataops("verify", files).code == 0
    (path := folder / "toy-validation.tfrecord-00000-of-00001").unlink()
    assert dataops("verify", folder / "*-train.*").code == 0
    assert_incomplete([files], path, "no such file; the split 'validation' lacks 1 of 1 shard")


@pytest.mark.parametrize("files", ["", "*-train.*"])
@pytest.mark.parametrize("has_lengths", [True, False])
def test_a_tfds_split_that_lacks_a_shard(folder, files, has_lengths):
    if not has_lengths:
        edit_info(folder, lambda info: info["splits"][0].pop("shardLengths"))
    (path := folder / "toy-train.tfrecord-00001-of-00002").unlink()
    assert_incomplete([folder / files], path, "no such file; the split 'train' lacks 1 of 2 shards")


@pytest.mark.parametrize("files", ["", "*-train.*", "toy-train.tfrecord-00001-of-00002"])
def test_a_tfds_shard_that_ends_early(folder, files):
    path = write(folder / "toy-train.tfrecord-00001-of-00002", numbered(2))
    assert_incomplete([folder / files], path, "it holds 2 records, but dataset_info.json says 3")


@pytest.mark.parametrize("text", ["[", '{"splits": {"train": {"num_examples": 9}}}', "3"])
def test_the_dataset_info_of_another_library_is_ignored(folder, text):
    (folder / "dataset_info.json").write_text(text)
    assert dataops("verify", folder).code == 0


def test_an_unreadable_dataset_info_is_an_error(folder):
    (path := folder / "dataset_info.json").unlink()
    path.symlink_to(path.name)
    result = dataops("verify", folder)
    assert result.code == 1 and f"{path}: Too many levels" in result.err


def test_tfds_splits_are_merged_only_on_request(folder):
    result = dataops("convert", folder, "--out", "a")
    assert result.code == 2 and "(train, validation)" in result.err and not Path("a").exists()
    result = dataops("convert", folder / "*-train.*", "--out", "a", "--json")
    assert (result.code, result.err, result.json["records"]) == (0, "", 6)
    assert dataops("convert", folder, "--out", "b", "--merge-splits", "--json").json["records"] == 8
    result = dataops("convert", folder / "toy-*", "--out", "c")
    assert result.code == 0 and "will merge" in result.err


@pytest.mark.parametrize("out", ["d", "d/", "d/new/deep", "link/new", "far/new", "far/../d"])
def test_the_output_may_not_lie_within_an_input_folder(out):
    shards(0, total=1), os.mkdir("far")
    os.symlink("d", "link"), os.symlink("../far", "d/more")
    result = dataops("convert", "d", "--out", out, "--prefix", "other")
    assert result.code == 2 and "every record twice" in result.err
    assert dataops("count", "d", "--json").json["records"] == 2


@pytest.mark.parametrize(
    ("files", "out", "warns"),
    [
        ("d/t-00000-of-00001", "d", True),
        ("d/*", "d/new", True),
        ("d/t-*", "d/new", False),
        ("d", "d/.new", False),
        ("d", "d2", False),
    ],
)
def test_output_beside_input_that_is_named_otherwise(files, out, warns):
    shards(0, total=1)
    result = dataops("convert", files, "--out", out)
    assert (result.code, "each record twice" in result.err) == (0, warns)
