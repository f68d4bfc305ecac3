"""The default limits follow the machine, and are divided among its ranks and workers."""

import json
import os
import subprocess
import sys

import pytest
import tensorflow as tf

import dataops_records as records
import tensorflow_dataops as dataops

# A machine of 96 cores, as far as a program can tell.
MANY_CORES = """
#include <errno.h>
#include <string.h>
int sched_getaffinity(int process, size_t size, void* cores) {
  if (size < 12) return errno = EINVAL, -1;
  memset(cores, 0, size);
  memset(cores, 255, 12);
  return 0;
}
"""
LIMITS = """
import json, os, dataops_records as records
from dataops_records import _native
def show(): print(json.dumps(_native.limits()[:2]))
"""


@pytest.fixture(scope="module")
def limits_of(tmp_path_factory):
    """Runs a script on 96 cores, and gives the threads and memory at each of its `show()`."""
    library = tmp_path_factory.mktemp("cores") / "cores.so"
    command = ["cc", "-shared", "-fPIC", "-xc", "-", "-o", library]
    subprocess.run(command, input=MANY_CORES, text=True, check=True)
    ours = ("DATAOPS_THREADS", "DATAOPS_MEMORY_BYTES", "LOCAL_WORLD_SIZE")
    plain = {name: value for name, value in os.environ.items() if name not in ours}

    def run(script, **variables):
        env = {**plain, "LD_PRELOAD": str(library), **variables}
        output = subprocess.check_output([sys.executable, "-c", LIMITS + script], env=env)
        return [tuple(json.loads(line)) for line in output.splitlines()]

    return run


@pytest.fixture(scope="module")
def part(limits_of):
    ((threads, memory),) = limits_of("show()")  # A control group may allow less than 96.
    return lambda count: (max(threads // count, 2), max(memory // count, 2**24))


def test_ranks_divide_the_machine(limits_of, part):
    assert part(8) != part(1)
    assert limits_of("show()", LOCAL_WORLD_SIZE="8") == [part(8)]
    assert limits_of("show()", LOCAL_WORLD_SIZE="8", DATAOPS_THREADS="40") == [(40, part(8)[1])]


def test_a_process_may_become_a_rank_later_and_nonsense_counts_as_one(limits_of, part):
    script = """
for text in ["4", "", "0", "-2", "many", "9" * 30]:
    os.environ["LOCAL_WORLD_SIZE"] = text
    records.configure()
    show()
"""
    assert limits_of(script) == [part(4), *[part(1)] * 4, (2, 2**24)]


def test_workers_divide_their_ranks_part(limits_of, part, tmp_path):
    pytest.importorskip("torch")
    records.write(tmp_path, {"x": [1, 2, 3]})
    script = f"""
from torch.utils.data import DataLoader
from dataops_records.torch import TFRecordLoader
batches = TFRecordLoader({str(tmp_path)!r}, 1)
for limits in DataLoader(batches, None, num_workers=3, collate_fn=lambda _: _native.limits()[:2]):
    print(json.dumps(limits))
show()
"""
    assert limits_of(script, LOCAL_WORLD_SIZE="2") == [*[part(6)] * 3, part(2)]


@pytest.fixture
def a_hundred_threads():
    usual = records.configure()["threads"]
    records.configure(threads=100)
    yield
    records.configure(threads=usual)


@pytest.mark.usefixtures("a_hundred_threads")
@pytest.mark.parametrize("shuffle", [None, True, "global"])
def test_a_hundred_threads_give_the_same_batches(tmp_path, shuffle):
    paths = records.write(tmp_path, [b"%d" % number for number in range(5000)], shards=3)
    expected = [list(batch) for batch in records.load(paths, 7, shuffle=shuffle, num_threads=1)]
    assert [list(batch) for batch in records.load(paths, 7, shuffle=shuffle)] == expected


@pytest.mark.usefixtures("a_hundred_threads")
def test_a_checkpoint_holds_the_requests_of_a_hundred_threads(tmp_path):
    paths = records.write(tmp_path / "in", [b"%d" % number for number in range(900)], shards=2)
    # Every other batch, so that no two requests are joined.
    dataset = dataops.load(paths, 1)
    sharded = tf.raw_ops.AutoShardDataset(
        input_dataset=tf.data.experimental.to_variant(dataset),
        num_workers=2,
        index=0,
        output_types=[tf.string],
        output_shapes=[[None]],
    )
    dataset = tf.data.experimental.from_variant(sharded, dataset.element_spec)
    first, second = iter(dataset), iter(dataset)
    next(first)
    saved = tf.train.Checkpoint(iterator=first).write(str(tmp_path / "saved"))
    tf.train.Checkpoint(iterator=second).read(saved)
    rest = [each.numpy()[0] for each in second]
    assert rest == [b"%d" % number for number in range(2, 900, 2)]


@pytest.mark.usefixtures("a_hundred_threads")
@pytest.mark.parametrize("compression", [None, "GZIP"])
def test_a_hundred_threads_scan_a_file_in_order(tmp_path, compression):
    originals = [b"%999d" % number for number in range(12_000)]
    paths = records.write(tmp_path, originals, compression=compression)
    (batch,) = dataops.TFRecordDataset(paths).batch(len(originals))
    assert batch.numpy().tolist() == originals
