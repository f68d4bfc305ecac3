"""`dataops_records.load` as a Python object: memory, pickles, closing, signals and forks."""

import gc
import os
import pickle
import signal
import threading

import numpy as np
import pytest
import tensorflow as tf
from records import flat, flip, offsets, output_of, run_python, start_python, write, write_shards

import dataops_records as records

FEATURES = {"x": records.FixedLenFeature([3], "float32"), "n": records.VarLenFeature("int64")}


@pytest.fixture
def path(tmp_path):
    def example(number):
        message = tf.train.Example()
        message.features.feature["x"].float_list.value.extend([number] * 3)
        message.features.feature["n"].int64_list.value.extend([number] * (number % 3))
        return message.SerializeToString()

    return write(tmp_path / "a", map(example, range(20_000)))


@pytest.mark.parametrize("batch_size", [7, 8000])
def test_arrays_are_writable_aligned_and_outlive_the_loader(path, batch_size):
    with records.load(path, batch_size, features=FEATURES) as loader:
        batches = list(loader)
    del loader
    gc.collect()
    assert sum(1 for _ in records.load(path, batch_size, features=FEATURES, shuffle=True))
    for array in (batches[1]["x"], *batches[1]["n"]):
        assert array.flags.writeable and array.flags.c_contiguous and array.ctypes.data % 64 == 0
    assert np.concatenate([batch["x"] for batch in batches])[:, 2].tolist() == list(range(20_000))


def test_tensorflow_is_neither_needed_nor_pickled(path, tmp_path):
    features = {"x": tf.io.FixedLenFeature([3], tf.float32, tf.ones(3))}
    batches = records.load(records.select(path, "[5:]"), 4, features=features)
    next(iter(batches))
    (tmp_path / "pickle").write_bytes(pickle.dumps(batches))
    script = (
        "import pickle, sys; batches = pickle.load(open(sys.argv[1], 'rb'));"
        "print(next(iter(batches))['x'][0, 0], len(batches), 'tensorflow' in sys.modules)"
    )
    assert run_python("-c", script, tmp_path / "pickle").split() == ["5.0", "4999", "False"]


@pytest.mark.parametrize("shuffle, compression", [(None, ""), (None, "GZIP"), (True, "")])
def test_every_deals_the_batches_out(tmp_path, shuffle, compression):
    paths, _ = write_shards(tmp_path, [40, 61], compression, size=300)
    whole = records.load(paths, 3, shuffle=shuffle, epochs=2, window_bytes=5000)
    expected = [batch.tolist() for batch in whole]
    for index in range(5):
        assert [batch.tolist() for batch in whole.every(index, 5)] == expected[index::5]
    assert len(whole.every(1, 2).every(2, 3)) == len(expected[5::6])
    assert list(whole.every(99, 100)) == []


def test_endless_batches_have_no_length_and_close(path):
    endless = records.load(path, 10, epochs=None, shuffle=True)
    with pytest.raises(TypeError, match="steps_per_epoch"):
        len(endless)
    batches = iter(endless)
    threading.Timer(0.05, endless.close).start()
    assert sum(1 for _ in batches) == batches.taken
    assert next(batches, None) is None


def test_damage_raises_and_its_batch_follows(tmp_path):
    (path,), written = write_shards(tmp_path, [6], size=20)
    flip(path, offsets(written)[1] + 15)
    batches = iter(records.load(path, 3))
    with pytest.raises(records.DataLossError, match="record 1"):
        next(batches)
    assert batches.taken == 0
    assert flat(batches) == written[:1] + written[2:]
    with pytest.raises(FileNotFoundError):
        records.load(tmp_path / "absent", 3)


def test_it_outlives_a_change_of_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write("a", [b"1"])
    batches = records.load("a", 2, index_dir="indexes")
    monkeypatch.chdir("/")
    assert flat(batches) == [b"1"]


FORK = """
import os, sys, dataops_records
batches = dataops_records.load(sys.argv[1], 100, shuffle=True)
begun = iter(batches)
next(begun)
if os.fork() == 0:
    try:
        next(begun)
    except OSError as error:
        print("fork" in str(error), sum(map(len, batches)), flush=True)
    del begun
    sys.exit()
print(os.wait()[1], sum(map(len, begun)))
"""


def test_a_forked_child_needs_an_iterator_of_its_own(path):
    assert run_python("-c", FORK, path).split() == ["True", "20000", "0", "19900"]


INTERRUPTED = """
import collections, signal, sys, dataops_records
signal.signal(signal.SIGINT, signal.default_int_handler)  # A background job ignores it.
batches = iter(dataops_records.load(sys.argv[1], 10**6, epochs=None, shuffle="global"))
try:
    print("reading", flush=True)
    collections.deque(batches, 0)
except KeyboardInterrupt:
    print(len(next(batches)))
"""


def test_ctrl_c_is_answered_and_the_process_ends(path):
    process = start_python("-c", INTERRUPTED, path)
    process.stdout.readline()
    os.kill(process.pid, signal.SIGINT)
    assert output_of(process).split() == ["20000"]
