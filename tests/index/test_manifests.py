"""`save_manifest`, and what the name of a manifest stands for. Local files only."""

import os
import pickle
import shutil
import struct
from pathlib import Path

import numpy as np
import pytest
import tensorflow as tf
from command_line import dataops as command
from pipelines import assert_runs_in_every_mode, elements, restore, save, through_service
from records import flat, flip, numbered, write, write_shards

import dataops_records as records
import tensorflow_dataops as dataops


@pytest.fixture
def data(tmp_path):
    """A folder of four files with 100 records in all."""
    (folder := tmp_path / "set/data").mkdir(parents=True)
    write_shards(folder, [30, 0, 50, 20])
    return folder


def saved(source, path, **options):
    records.save_manifest(source, path, **options)
    return path


def read(source, **options):
    return flat(batch.tolist() for batch in records.load(source, 7, **options))


SOURCES = {
    "files": lambda data: data,
    "twice": lambda data: [data / "0000.tfrecord"] * 2,
    "nothing": lambda data: [],
    "whole": lambda data: records.select(data, "[:]"),
    "slices": lambda data: records.select(
        records.select(data, "[10:]+[:5]"), slice(None, None, -3)
    ),
    "list": lambda data: records.select(data, [5, 99, 5, -2]),
    "mask": lambda data: records.select(data, [number % 3 == 0 for number in range(100)]),
    "split": lambda data: records.split(data, [0.2, 0.3, 0.5], seed=4)[1],
    "by": lambda data: records.split(data, [0.5, 0.5], by="*")[1],
    "joined": lambda data: records.concatenate([records.select(data, "[90:]"), data]),
    "mix": lambda data: records.mix([records.select(data, "[:9]"), data / "0002*"], [1, 2]),
}


@pytest.mark.parametrize("kind", SOURCES)
def test_it_gives_the_batches_and_states_of_its_source(data, kind):
    source = SOURCES[kind](data)
    name = saved(source, data.parent / "a.dataops")
    before = records.stats()["requests"]
    size = records.count(name)
    assert records.stats()["requests"] == before
    assert size == records.count(source)
    for shuffle in (None, True, "global", "window"):
        options = {"shuffle": shuffle, "seed": 3, "window_bytes": 4096}
        assert read(name, **options) == read(source, **options)
        states = {records.load(each, 2, **options).state_after(size > 0) for each in (name, source)}
        assert len(states) == 1


ROWS = {
    "pack": lambda data: records.pack(data, "tokens", 16, eos=1),
    "windows": lambda data: records.sliding_windows(records.select(data, "[5:]"), "tokens", 3),
    "mix": lambda data: records.mix(
        [records.pack(part, "tokens", 8) for part in records.split(data, [0.5, 0.5], by="*")],
        [1, 2],
    ),
}


@pytest.mark.parametrize("kind", ROWS)
def test_rows_are_not_counted_again(tmp_path, cache_folder, kind):
    def batches(source, load=records.load):
        found = load(source, 4, shuffle=True, shard=(1, 2), index="require")
        return [{name: np.array(rows).tolist() for name, rows in each.items()} for each in found]

    tokens = [[number + 2] * (number % 7 + 1) for number in range(60)]
    records.write(data := tmp_path / "data", {"tokens": tokens}, shards=3)
    expected = batches(source := ROWS[kind](data))
    name = saved(source, tmp_path / "a.dataops")
    shutil.rmtree(cache_folder)
    before = records.stats()["requests"]
    assert records.count(name) == len(source)
    assert len(records.load(name, 1)) == len(source)
    assert records.stats()["requests"] == before
    assert batches(name) == batches(name, dataops.load) == expected
    assert batches(saved(name, tmp_path / "again/b.dataops")) == expected
    assert len(records.mix([name, name], [1, 1])) == 2 * len(source)
    assert not cache_folder.exists()
    with pytest.raises(TypeError, match="cannot be divided"):
        records.select(name, "[:1]")


def test_it_stands_wherever_files_do(data):
    name, everything = saved(data, data / "all.dataops"), numbered(100)
    other = write(data.parent / "other", [b"other"])
    assert read([other, name, other]) == [b"other", *everything, b"other"]
    assert read(records.select(name, "[28:32]")) == everything[28:32]
    assert read(records.split(name, [0.5], seed=1)[0]) == read(
        records.split(data, [0.5], seed=1)[0]
    )
    assert list(records.RecordSource(name)) == everything
    assert records.build_index(name) == 100
    assert elements(dataops.TFRecordDataset([name, other])) == [*everything, b"other"]
    assert len(dataops.TFRecordDataset(str(name))) == 100
    assert command("count", name, "--json").json["records"] == 100
    assert command("verify", name).code == 0


def test_a_saved_selection_can_be_narrowed_mixed_and_saved_again(data, cache_folder):
    tail = saved(records.select(data, "[50:]"), data.parent / "a/tail.dataops")
    head = saved(records.select(data, "[:50]"), data.parent / "b/head.dataops")
    mixed = records.mix([records.select(tail, "[:4]"), head], [1, 1])
    assert read(mixed)[:4] in ([b"50", b"0", b"51", b"1"], [b"0", b"50", b"1", b"51"])
    assert read(saved(mixed, data.parent / "c/both.dataops")) == read(mixed)
    assert list(records.RecordSource(tail)) == numbered(50, first=50)
    assert len(pickle.loads(pickle.dumps(mixed))) == 54
    # Each reader went to the manifests' own indexes.
    assert not cache_folder.exists()
    assert os.listdir(data.parent / "c") == ["both.dataops"]


def test_a_selection_is_never_taken_for_its_files(data):
    name = saved(records.select(data, "[:5]"), data.parent / "part.dataops")
    assert read([name, data, name]) == [*numbered(5), *numbered(100), *numbered(5)]
    with pytest.raises(ValueError, match=r"part\.dataops holds a selection"):
        dataops.TFRecordDataset(name)
    mixed = saved(records.mix([name, data], [1, 1]), data.parent / "mix.dataops")
    with pytest.raises(ValueError, match=r"mix\.dataops holds a mix"):
        records.count([mixed, data])


def test_folders_and_globs_pass_over_it_and_its_indexes(data, caplog):
    saved(data, data / "all.dataops")
    assert read(data) == read(data / "*") == read(data.parent / "**") == numbered(100)
    assert "skipping" not in caplog.text
    with pytest.raises(FileNotFoundError, match="no file matches"):
        records.count(data / "*.dataops")
    with pytest.raises(FileNotFoundError, match=r"none\.dataops"):
        records.count(data / "none.dataops")
    assert read(data.rename(data.parent / "folder.dataops")) == numbered(100)


@pytest.mark.parametrize("place", ["data/a.dataops", "a.dataops", "lists/deep/a.dataops"])
def test_it_moves_with_its_data(data, tmp_path, monkeypatch, place):
    saved(data, data.parent / place)
    shutil.copytree(data.parent, tmp_path / "copy")
    shutil.rmtree(data.parent)
    (tmp_path / "link.dataops").symlink_to(tmp_path / "copy" / place)
    monkeypatch.chdir(tmp_path)
    indexes = sorted(tmp_path.rglob("*.index"))
    batches = records.load(Path("copy", place), 100, index="require")
    assert read("link.dataops") == numbered(100)
    assert sorted(tmp_path.rglob("*.index")) == indexes  # The copies are not indexed again.
    monkeypatch.chdir("/")
    assert next(iter(pickle.loads(pickle.dumps(batches, 0)))).tolist() == numbered(100)


def test_indexes_that_stay_behind_are_still_found(data, tmp_path):
    saved(data, data / "a.dataops", index_dir=tmp_path / "indexes")
    (tmp_path / "far/away").mkdir(parents=True)
    moved = data.rename(tmp_path / "far/away/data")
    assert read(moved / "a.dataops", index="require") == numbered(100)


def test_a_name_need_not_be_text(tmp_path):
    os.rename(write(tmp_path / "a", [b"x"]), path := bytes(tmp_path) + b"/\xff [1]")
    assert read(saved(path, tmp_path / "a [1].dataops")) == [b"x"]


def test_indexes_lie_where_it_says_unless_the_reader_knows_better(data, tmp_path, cache_folder):
    name = saved(data, tmp_path / "a.dataops", index_dir=tmp_path / "indexes")
    assert read(name, index="require") == numbered(100)
    (tmp_path / "indexes").rename(tmp_path / "moved")
    assert read(name, index="require", index_dir=tmp_path / "moved") == numbered(100)
    assert read(name) == numbered(100)
    assert len(list(tmp_path.glob("indexes/*.index"))) == 3  # The empty file is never opened.
    assert not cache_folder.exists()


@pytest.mark.parametrize("change", ["longer", "same size", "deleted"])
def test_a_changed_file_is_refused_by_name_when_it_is_reached(data, change):
    name, last = saved(data, data.parent / "a.dataops"), data / "0003.tfrecord"
    last.unlink()
    if change != "deleted":
        write(last, numbered(20 + (change == "longer"), first=20))
    batches = iter(records.load(name, 10))
    assert flat(next(batches).tolist() for _ in range(8)) == numbered(80)
    for use in (lambda: next(batches), lambda: records.build_index(name)):
        with pytest.raises(OSError, match=r"0003\.tfrecord.*(has changed|No such file)"):
            use()
    with pytest.raises(tf.errors.OpError, match=r"0003\.tfrecord.*(has changed|No such file)"):
        elements(dataops.TFRecordDataset(name))
    for result in (command("verify", name), command("head", name, "-n", "100")):
        assert result.code == 1
        assert "0003.tfrecord" in result.out + result.err


def write_large(path, middle):
    """No sample of its fingerprint holds `middle`."""
    return write(path, [bytes(500_000), middle, bytes(500_000)])


def test_an_edit_between_the_samples_is_refused_but_a_copy_is_not(tmp_path):
    (home := tmp_path / "home").mkdir()
    write_large(file := home / "large", b"a")
    os.utime(file, (1, 1))
    name = saved(file, home / "a b.dataops")
    part = saved(records.select(file, "[1:]"), home / "part.dataops")
    file.chmod(0o600)
    earlier = records.load(name, 3)
    assert next(iter(earlier))[1] == b"a"
    pickled = pickle.dumps(records.load(name, 3))
    copy = shutil.copytree(home, tmp_path / "copy", copy_function=shutil.copy)
    assert read(copy / name.name)[1] == b"a"

    write_large(file, b"b")
    for use in (read, records.build_index, lambda _: list(earlier)):
        with pytest.raises(OSError, match="large: the file has changed"):
            use(name)
    with pytest.raises(ValueError, match="large has changed"):
        saved(part, part)
    with pytest.raises(OSError, match="large: the file has changed"):
        read(home.rename(tmp_path / "renamed") / name.name)

    copy.rename(home)  # As on another machine, which has copies at the same paths.
    assert next(iter(pickle.loads(pickled)))[1] == b"a"


def test_a_selection_is_not_saved_again_for_other_records(data):
    name = saved(records.split(data, [0.5, 0.5], by="*")[0], data.parent / "a.dataops")
    write(data / "0003.tfrecord", numbered(20, first=20))
    with pytest.raises(ValueError, match=r"0003\.tfrecord has changed.*from the files again"):
        saved(name, name)


def test_a_later_epoch_notices_a_change(data):
    batches = records.load(saved(data, data.parent / "a.dataops"), 100)
    assert len(next(iter(batches))) == 100
    write(data / "0003.tfrecord", numbered(20, first=20))
    with pytest.raises(OSError, match=r"0003\.tfrecord: the file has changed"):
        list(batches)


def test_damage_is_saved_with_it(data):
    flip(data / "0000.tfrecord", 12)
    name = saved(data, data.parent / "a.dataops")
    with pytest.raises(records.DataLossError, match="record 0 at byte 0"):
        records.count(name)
    assert records.count(name, on_corruption="skip") == 99
    assert records.count(records.select(name, "[:10]"), on_corruption="skip") == 9
    assert read(name, on_corruption="skip") == numbered(99, first=1)


def test_bad_arguments(data):
    for name in ("a.json", "*.dataops"):
        with pytest.raises(ValueError, match=r"must end in \.dataops"):
            records.save_manifest(data, data / name)
    with pytest.raises(ValueError, match="local path"):
        records.save_manifest(data, "https://127.0.0.1/a.dataops")
    with pytest.raises(ValueError, match="has no records"):
        records.save_manifest(
            records.mix([data, records.select(data, "[:0]")], [1, 1]), data / "a.dataops"
        )
    assert not list(data.glob("*.dataops"))


def test_other_bytes_and_later_versions_are_refused_by_name(data):
    name = saved(data, data / "a.dataops")
    good = name.read_bytes()
    for content, reason in (
        (pickle.dumps(data), "save_manifest did not write it"),
        (good[:8] + struct.pack("<Q", 2) + good[16:], "version 2"),
        (good[:16] + struct.pack("<Q", 2**40) + good[24:], "the most is"),
        (good + b"\0", "corrupt"),
    ):
        name.write_bytes(content)
        with pytest.raises(records.DataLossError, match=rf"a\.dataops: .*{reason}"):
            records.load(name, 1)
    with pytest.raises(tf.errors.DataLossError, match=r"a\.dataops"):
        dataops.load(name, 1)


def test_in_tensorflow(data, cache_folder):
    name = data.parent / "a.dataops"
    dataops.save_manifest(dataops.select(data, "[:40]"), name)
    expected = [numbered(20), numbered(20, first=20)]
    assert_runs_in_every_mode(lambda: dataops.load(name, 20, index="require"), expected)
    dataset = dataops.load(name, 20, index="require")
    assert sorted(through_service(dataset)) == sorted(expected)
    next(iterator := iter(dataset))
    state = save(iterator)
    (data / "0003.tfrecord").unlink()  # Restoring opens only what it reads.
    assert next(restore(dataset, state)).numpy().tolist() == expected[1]
    assert not cache_folder.exists()


def test_the_command(data, tmp_path, cache_folder):
    name = tmp_path / "a.dataops"
    assert command("index", data, "--manifest", name).out.splitlines() == [
        f"Wrote {name}",
        "Indexed 100 records in 4 files",
    ]
    write(data / "0001.tfrecord", [b"new"])
    assert command("index", name).code == 1
    assert command("index", name, "--manifest", name, "--json").json["manifest"] == str(name)
    assert read(name, index="require") == [*numbered(30), b"new", *numbered(70, first=30)]
    assert command("index", data, "--manifest", tmp_path / "a.txt").code == 2
    (data / "broken").symlink_to("nowhere")
    result = command("index", data, "--manifest", tmp_path / "b.dataops")
    assert result.code == 1
    assert "b.dataops is not written" in result.err
    assert not (tmp_path / "b.dataops").exists()
    assert not cache_folder.exists()


def test_the_commands_count_and_check_a_mix_but_do_not_take_it_for_its_files(data, tmp_path):
    source = records.mix([records.select(data, "[:9]"), data], [1, 2])
    name, copy = saved(source, tmp_path / "a.dataops"), tmp_path / "b.dataops"
    assert command("count", name, "--json").json["records"] == 109
    assert command("verify", name, "--json").json["records"] == 100
    assert command("index", name, "--manifest", copy).code == 0
    assert read(copy) == read(source)
    for refused in (
        ["head"],
        ["convert", "--out", tmp_path / "out"],
        ["count", "--select", "[:1]"],
    ):
        result = command(*refused, name)
        assert result.code == 2
        assert "a mix" in result.err
