"""Every entry point that takes `files` finds the same ones."""

import os
from pathlib import Path

import pytest
import tensorflow as tf
from command_line import dataops as command
from pipelines import elements
from records import flat, run_python, write

import dataops_records
import tensorflow_dataops as dataops

pytestmark = pytest.mark.usefixtures("scratch_folder")
NESTED = ["d/a.rec", "d/x/b.rec", "d/x/y/c.rec"]


def make(*names):
    """Each file's only record is its name."""
    for name in names:
        tf.io.gfile.makedirs(os.path.dirname(name) or ".")
        write(name, [name.encode()])


def found(files):
    records = list(dataops_records.RecordSource(files))
    assert flat(elements(dataops.load(files, 9))) == records
    assert dataops.count(files) == dataops_records.count(files) == len(records)
    assert command("count", files, "--json").json["records"] == len(records)
    return [record.decode() for record in records]


@pytest.mark.parametrize(
    "files, expected",
    [
        ("d/**/*.rec", NESTED),
        ("d/**", NESTED),
        ("d/**/**/*", NESTED),
        ("d", NESTED),
        ("d/*", NESTED),
        ("d/*/", NESTED[1:]),
        ("**/y/*", NESTED[2:]),
        ("d/*/*.rec", NESTED[1:2]),
        ("d/[^b].rec", NESTED[:1]),
        ("d/[!b].re?", NESTED[:1]),
        ("d/x/.*", ["d/x/.tmp.rec"]),
        ("file://{}/d/**/*.rec", NESTED),
        ("file://{}/d/a.rec", NESTED[:1]),
    ],
)
def test_patterns_and_folders(files, expected):
    make(*NESTED, "d/x/.tmp.rec", "d/.git/e.rec")
    assert found(files.format(Path.cwd())) == expected


@pytest.mark.parametrize("files", ["d", "d/**/*.rec"])
def test_a_loop_of_links_is_entered_once(files):
    make(*NESTED)
    os.symlink("..", "d/x/up")
    assert found(files) == NESTED


def test_existing_names_are_not_globs():
    make("d[1]/a[2]", "d[1]/a2", "d1/b")
    assert found("d[1]/a[2]") == ["d[1]/a[2]"]
    assert found("d[1]/*") == found(r"d\[1\]/*") == ["d[1]/a2", "d[1]/a[2]"]


def test_side_files_of_spark_and_tfds_are_skipped(caplog):
    data = ["d/day.csv/part-r-00000", "d/m-train.tfrecord-00000-of-00001"]
    make(*data, "d/_temporary/0/part-r-00001")
    side = "_SUCCESS _committed_1 .part.crc dataset_info.json label.labels.txt LICENSE"
    for name in side.split():
        Path("d", name).write_text("{}")
    assert found("d") == data
    assert "skipping d/LICENSE and 5 other files" in caplog.text


def test_another_file_system_has_the_same_rules(tmp_path):
    root = f"ram://{tmp_path.name}"
    make(*(f"{root}/{name}" for name in [*NESTED, "d/x/.tmp.rec"]))
    assert dataops.count(f"{root}/d/**/*.rec") == dataops.count(f"{root}/d") == 3


def test_a_set_has_one_order_in_every_process():
    make(*"abcdefgh")
    script = "import dataops_records as r; print(b''.join(r.RecordSource(set('abcdefgh'))))"
    for seed in "12":
        assert run_python("-c", script, env={"PYTHONHASHSEED": seed}) == "b'abcdefgh'\n"


def test_a_missing_shard_is_named(caplog):
    make("t-00000-of-00003", "t-00002-of-00003")
    assert dataops.count("t-00000-of-00003") == 1
    assert not caplog.text
    assert dataops.count("t-*") == 2
    assert "only 2 of 3 shards are given: t-00001-of-00003 is not" in caplog.text
    assert "t-00001-of-00003" in command("count", ".").err
    make("t-00001-of-00003")
    caplog.clear()
    assert dataops.count("t-*") == 3
    assert not caplog.text


def test_an_empty_folder_is_an_error():
    os.mkdir("d")
    with pytest.raises(tf.errors.NotFoundError, match="no data files"):
        dataops.load("d", 1)


def test_autograph_has_nothing_to_say(caplog):
    make("a")

    @tf.function
    def sizes():
        batch = dataops.load("a*", 1).get_single_element()
        return dataops.count("a"), dataops_records.count("a"), tf.size(batch)

    tf.get_logger().addHandler(caplog.handler)
    try:
        assert sizes() == (1, 1, 1)
    finally:
        tf.get_logger().removeHandler(caplog.handler)
    assert "AutoGraph" not in caplog.text


def test_the_parent_of_a_link_is_that_of_its_target():
    make("far/data/a", "data/a")
    os.mkdir("far/deep")
    os.symlink("far/deep", "link")
    for files in "link/../data", "link/.././/data/a", "data/../link/../d*":
        assert found(files) == ["far/data/a"]
        for records in files, dataops.select(files, "[:1]"):
            assert flat(dataops_records.load(records, 1)) == [b"far/data/a"]
    dataops_records.write("link/../new", [b""], index_dir="link/../indexes")
    assert command("index", "link/../data", "data", "--dali", "--index-dir", "dali").code == 0
    assert Path("dali/far/data/a.idx").read_text() == "0 26\n"
    assert sorted(os.listdir("far")) == ["data", "deep", "indexes", "new"]
    assert sorted(os.listdir()) == ["dali", "data", "far", "link"]


def test_a_set_of_shards_may_be_spread_over_folders(caplog):
    make("d/a/t-00000-of-00002", "d/b/t-00001-of-00002")
    assert dataops.count("d") == 2
    assert not caplog.text
