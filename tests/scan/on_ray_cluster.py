"""The tests of `dataops_records.ray`, on a cluster of two nodes. test_ray.py runs them."""

import importlib.util
import os
import signal
import sys
import time
import uuid
from pathlib import Path

import numpy as np
import pyarrow as pa
import pytest
from scanned_records import clicks, save

import dataops_records
from benchmarks.object_store import ObjectStore, settings_for
from benchmarks.ray_cluster import local_cluster
from dataops_records import ArrayFeature, scan


@pytest.fixture(scope="module")
def store(tmp_path_factory):
    served = tmp_path_factory.mktemp("served")
    (served / "b").mkdir()
    with ObjectStore(served, delay=0.001, stream_rate=1e10).running() as server:
        yield server


@pytest.fixture(scope="module", autouse=True)
def cluster(store, tmp_path_factory):
    """Its workers have a cache folder of their own, as on other machines."""
    from dataops_records._storage.buckets.environment import SETTING_PREFIXES

    with pytest.MonkeyPatch.context() as patch:
        for name in list(os.environ):
            if name.startswith(SETTING_PREFIXES) or name.lower().endswith("_proxy"):
                patch.delenv(name)
        for name, value in settings_for(store.address).items():
            patch.setenv(name, value)
        patch.setenv("XDG_CACHE_HOME", str(tmp_path_factory.mktemp("workers")))
        with local_cluster([1, 1]):
            import ray

            ray.cloudpickle.register_pickle_by_value(sys.modules[__name__])
            ray.data.DataContext.get_current().execution_options.preserve_order = True
            yield


@pytest.fixture
def api():
    import dataops_records.ray

    return dataops_records.ray


def rows_in(files):
    return pa.table(scan(files)).to_pylist()


def rows_of(task):
    return pa.concat_tables(task()).to_pylist()


def test_an_indexed_file_is_split_among_both_nodes(api, tmp_path):
    import ray

    path = save(tmp_path / "a", clicks(1000))
    dataops_records.build_index(path)
    tasks = api.TFRecordDatasource(path).get_read_tasks(7)
    assert len(tasks) == 7
    assert [task.metadata.num_rows for task in tasks] == [len(rows_of(task)) for task in tasks]

    (nodes := tmp_path / "nodes").mkdir()

    def note_node(batch):
        (nodes / ray.get_runtime_context().get_node_id()).touch()
        # A task holds its node's one CPU, so a fast node cannot take them all.
        deadline = time.monotonic() + 120
        while len(list(nodes.iterdir())) < 2 and time.monotonic() < deadline:
            time.sleep(0.05)
        return batch

    dataset = api.read_tfrecords(path, record_numbers=True, override_num_blocks=6)
    rows = dataset.map_batches(note_node, batch_size=None).take_all()
    assert len(list(nodes.iterdir())) == 2
    assert rows == [row | {"record_number": row["id"]} for row in clicks(1000)]


def test_the_count_and_the_schema_need_no_reading(api, tmp_path):
    path = save(tmp_path / "a", clicks(1000))
    dataset = api.read_tfrecords(dataops_records.select(path, "[:30%]"), ["user", "id"])
    os.unlink(path)
    assert dataset.count() == 300
    assert dataset.schema().names == ["user", "id"]


def test_a_file_with_no_index_is_one_task(api, tmp_path, cache_folder):
    save(tmp_path / "0", clicks(300) + [{"late": 1}])
    save(tmp_path / "1", [])
    save(tmp_path / "2", clicks(10, 300))
    tasks = api.TFRecordDatasource(tmp_path, infer_records=320).get_read_tasks(50)
    assert [task.metadata.num_rows for task in tasks] == [None] * 3
    assert not list(cache_folder.rglob("*index"))
    dataops_records.build_index(tmp_path / "0")
    assert len(api.TFRecordDatasource(tmp_path).get_read_tasks(50)) > 40
    dataset = api.read_tfrecords(tmp_path)
    assert dataset.take_all() == rows_in(tmp_path)


def test_bad_records_raise_or_are_not_counted(api, tmp_path):
    path = save(tmp_path / "a", clicks(20) + [{"id": 0.5}])
    dataops_records.build_index(path)
    features = {"id": dataops_records.FixedLenFeature([], "int64")}
    assert api.read_tfrecords(path, features, on_mismatch="skip").count() == 20
    with pytest.raises(Exception, match="a: record 20"):
        api.read_tfrecords(path, features).take_all()
    with pytest.raises(TypeError, match="on_mismach"):
        api.read_tfrecords(path, on_mismach="skip")


def test_what_is_written_is_named_and_indexed_as_by_write(api, tmp_path):
    path = save(tmp_path / "a", clicks(100))
    dataops_records.build_index(path)
    dataset = api.read_tfrecords(path, override_num_blocks=4)
    paths = api.write_tfrecords(dataset, tmp_path / "out", shards=3, compression="GZIP", prefix="p")
    assert paths == [f"{tmp_path}/out/p-0000{n}-of-00003.tfrecord.gz" for n in range(3)]
    assert sorted(map(str, (tmp_path / "out").iterdir())) == paths
    assert {dataops_records.load(p, 1, index="require").num_records for p in paths} == {33, 34}
    assert rows_in(paths) == clicks(100)
    with pytest.raises(FileExistsError):
        api.write_tfrecords(dataset, tmp_path / "out", prefix="p")


def test_no_rows_give_empty_shards(api, tmp_path):
    import ray

    paths = api.write_tfrecords(ray.data.range(0), tmp_path / "out", shards=2)
    assert [os.path.getsize(path) for path in paths] == [0, 0]
    assert api.read_tfrecords(paths, ["id"]).take_all() == []


def test_tensors_keep_their_shapes(api, tmp_path):
    import ray

    grids = np.arange(24, dtype="int16").reshape(4, 2, 3)
    features = {"data": ArrayFeature([2, 3], "int16", encoding="npy")}
    items = [{"data": grid, "ids": np.arange(n), "name": str(n)} for n, grid in enumerate(grids)]
    dataset = ray.data.from_items(items, override_num_blocks=1)
    paths = api.write_tfrecords(dataset, tmp_path / "out", features=features)
    assert pa.table(scan(paths, ["ids", "name"])).to_pydict() == {
        "ids": [[], [0], [0, 1], [0, 1, 2]],
        "name": ["0", "1", "2", "3"],
    }
    (batch,) = dataops_records.load(paths, 4, features=features)
    np.testing.assert_array_equal(batch["data"], grids)


def test_blocks_of_two_kinds_leave_nothing(api, tmp_path):
    import ray

    dataset = ray.data.from_arrow([pa.table({"x": [1]}), pa.table({"x": [0.5]})])
    with pytest.raises(TypeError, match="'x' does not have the same dtype"):
        api.write_tfrecords(dataset, tmp_path / "out")
    assert not list((tmp_path / "out").iterdir())


@pytest.mark.parametrize("place", ["disk", "bucket"])
def test_a_killed_worker_writes_no_record_twice(api, tmp_path, store, place):
    if place == "bucket" and not importlib.util.find_spec("obstore"):
        pytest.skip("needs obstore")
    killed = tmp_path / "killed"

    class Dying(api.TFRecordDatasink):
        def write(self, blocks, ctx):
            written = super().write(blocks, ctx)
            if ctx.task_idx == 1 and not killed.exists():
                killed.touch()
                os.kill(os.getpid(), signal.SIGKILL)  # Its files are whole, but Ray cannot know.
            return written

    def mark(batch):  # So that the two attempts write different bytes.
        return {"id": batch["id"], "attempt": [uuid.uuid4().hex] * len(batch["id"])}

    path = save(tmp_path / "a", clicks(300))
    dataops_records.build_index(path)
    dataset = api.read_tfrecords(path, override_num_blocks=3).map_batches(mark, batch_size=None)
    folder = "s3://b/out" if place == "bucket" else tmp_path / "out"
    dataset.write_datasink(sink := Dying(folder))
    assert killed.exists()
    assert [row["id"] for row in rows_in(folder)] == list(range(300))
    stored = store.folder / "b/out" if place == "bucket" else folder
    left = sorted(each.name for each in stored.rglob("*") if each.is_file())
    assert left == [Path(each).name for each in sink.paths]
    assert dataops_records.load(folder, 1, index="require").num_records == 300
