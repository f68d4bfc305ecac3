import pickle

import numpy as np
import pytest
from records import every_compression, flip, offsets, run_python, write_shards

from dataops_records import DataLossError, RecordSource


@every_compression
def test_is_a_sequence(tmp_path, compression):
    _, records = write_shards(tmp_path, [300, 0, 5], compression)
    source = RecordSource(tmp_path / "*")
    assert len(source) == 305
    assert list(source) == records
    assert [source[0], source[-1], source[np.int64(300)]] == [records[i] for i in (0, -1, 300)]
    assert source[298:303:2] == records[298:303:2]
    indices = [304, 3, 3, 4, 300, -305]
    assert source.__getitems__(indices) == [records[index] for index in indices]
    assert source.__getitems__([]) == list(RecordSource([])) == []
    for index in (305, -306, 2**70):
        with pytest.raises(IndexError):
            source[index]
    with pytest.raises(TypeError):
        source[1.0]


def test_a_pickle_builds_the_index_that_it_lacks(tmp_path, monkeypatch):
    paths, records = write_shards(tmp_path, [3, 4])
    source = RecordSource(paths)
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "another machine"))
    copy = pickle.loads(pickle.dumps(source))
    assert list(copy) == records
    assert repr(copy) == repr(source)


FORKED = """
import multiprocessing, sys
from dataops_records import RecordSource
source = RecordSource(sys.argv[1])
source[0]
def read(index):
    return int(source[index])
with multiprocessing.get_context("fork").Pool(3) as pool:
    print(pool.map(read, range(len(source))), "tensorflow" in sys.modules)
"""


def test_works_after_a_fork_and_without_tensorflow(tmp_path):
    write_shards(tmp_path, [30, 20])
    assert run_python("-c", FORKED, tmp_path / "*") == f"{list(range(50))} False\n"


def test_damage(tmp_path):
    (path,), records = write_shards(tmp_path, [9])
    for number in (2, 3, 8):
        flip(path, offsets(records)[number] + 12)
    assert list(RecordSource(path, on_corruption="skip")) == records[:2] + records[4:8]
    source, seen = RecordSource(path), []
    assert (len(source), source[4]) == (9, records[4])
    with pytest.raises(DataLossError, match="record 2 "):
        seen.extend(source)
    assert seen == records[:2]


def test_a_subclass_decodes_each_record_once(tmp_path):
    class One(RecordSource):
        def __getitem__(self, index):
            return [super().__getitem__(index)]

    class Both(One):
        def __getitems__(self, indices):
            return [[record] for record in super().__getitems__(indices)]

    paths, _ = write_shards(tmp_path, [3])
    for source in One(paths), Both(paths):
        assert source.__getitems__([0, 1, 2]) == list(source) == [[b"0"], [b"1"], [b"2"]]
