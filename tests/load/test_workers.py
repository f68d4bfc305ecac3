"""Several workers, as real processes on loopback."""

import contextlib
import json
from collections import Counter
from pathlib import Path

import pytest
import tensorflow as tf
from pipelines import elements
from records import flat, free_addresses, output_of, outputs_of, start_python, write_shards
from tensorflow.python.data.experimental.ops import testing

import tensorflow_dataops as dataops

service = tf.data.experimental.service
TESTS = Path(__file__).parents[1]


def test_multi_worker_mirrored_strategy(tmp_path):
    for folder, compression in (("plain", ""), ("gzip", "GZIP")):
        (tmp_path / folder).mkdir()
        write_shards(tmp_path / folder, [11, 3, 14, 9], compression)
    cluster = {"worker": free_addresses(2)}
    workers = [
        start_python(
            TESTS / "strategy_worker.py",
            tmp_path / "plain/*",
            tmp_path / "gzip/*",
            env={
                "TF_CONFIG": json.dumps(
                    {"cluster": cluster, "task": {"type": "worker", "index": i}}
                )
            },
        )
        for i in range(2)
    ]
    first, second = map(json.loads, outputs_of(workers))
    assert len(first) == 8
    for name in first:
        assert first[name]["own"] and second[name]["own"], name
        assert sorted(first[name]["own"] + second[name]["own"]) == list(range(37)), name
        assert first[name]["total"] == second[name]["total"] == 37, name


SHARD = """
import sys
import tensorflow_dataops as dataops
pattern, index, count, size, start, steps = sys.argv[1], *map(int, sys.argv[2:])
batches = dataops.load(pattern, size, shuffle="global", seed=4, shard=(index, count), start=start)
taken = [batch.numpy() for batch in batches.take(steps)]
print(batches.position_after(len(taken)), *(int(record) for batch in taken for record in batch))
"""


def test_a_run_on_two_workers_resumes_on_three(tmp_path):
    write_shards(tmp_path, [50, 51])

    def run(count, size, start, steps):
        arguments = [(tmp_path / "*", index, count, size, start, steps) for index in range(count)]
        processes = [start_python("-c", SHARD, *own) for own in arguments]
        outputs = [list(map(int, output_of(process).split())) for process in processes]
        (position,) = {output[0] for output in outputs}
        return position, flat(output[1:] for output in outputs)

    position, before = run(count=2, size=7, start=0, steps=3)
    end, after = run(count=3, size=4, start=position, steps=-1)
    assert (position, end) == (42, 101)
    assert sorted(before + after) == list(range(101))


class Cluster:
    """A dispatcher in this process, and two workers in their own."""

    def __init__(self, cache):
        config = service.DispatcherConfig(worker_timeout_ms=60_000)
        self.dispatcher = service.DispatchServer(config)
        self.addresses, self.cache = free_addresses(2), cache
        self.workers = list(map(self.start_worker, self.addresses))
        while self.dispatcher._num_workers() < 2:
            for worker in self.workers:
                with contextlib.suppress(Exception):
                    worker.wait(0.1)
                assert worker.poll() is None

    def start_worker(self, address):
        # A cache of their own stands for another machine, which has no indexes yet.
        return start_python(
            TESTS.parent / "examples/service_worker.py",
            self.dispatcher.target.split("://")[1],
            address,
            env={"XDG_CACHE_HOME": str(self.cache)},
            stdout=None,
            stderr=None,
        )

    def serve(self, dataset, policy):
        sharding = service.ShardingPolicy[policy]
        return dataset.apply(service.distribute(sharding, self.dispatcher.target))


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    started = Cluster(tmp_path_factory.mktemp("worker-cache"))
    yield started
    for worker in started.workers:
        worker.kill()
        worker.wait()
    started.dispatcher._stop()


PIPELINES = {
    "reader": lambda paths: dataops.TFRecordDataset(paths, num_parallel_reads=2).batch(4),
    "load": lambda paths: dataops.load(paths, 4, shuffle="global"),
    "windows": lambda paths: dataops.load(paths, 4, shuffle="window", window_bytes=100),
    "rebatch": lambda paths: dataops.rebatch(dataops.load(paths, 4), num_replicas=3),
    "mix": lambda paths: dataops.sample_from_datasets(
        [dataops.TFRecordDataset(paths[:2]).batch(2), dataops.load(paths[2:], 3)]
    ),
}


@pytest.mark.parametrize("policy, copies", [("OFF", 2), ("DYNAMIC", 1)])
@pytest.mark.parametrize("kind", PIPELINES)
def test_data_service(tmp_path, cluster, kind, policy, copies):
    paths, records = write_shards(tmp_path, [11, 3, 24, 19])
    served = flat(elements(cluster.serve(PIPELINES[kind](paths), policy)))
    assert Counter(served) == dict.fromkeys(records, copies)


def slowly(dataset):
    return dataset.apply(testing.sleep(5000))


def test_one_file_spreads_over_the_workers(tmp_path, cluster):
    paths, records = write_shards(tmp_path, [2000])
    # `scan` counts each worker's own batches.
    counted = slowly(dataops.load(paths, 5)).scan(0, lambda n, batch: (n + 1, (n, batch)))
    numbers, batches = zip(*elements(cluster.serve(counted, "DYNAMIC")), strict=True)
    assert numbers.count(0) == 2
    assert sorted(flat(batches)) == sorted(records)


def test_a_killed_worker_costs_some_records_and_repeats_none(tmp_path, cluster):
    """Dynamic sharding promises each record at most once."""
    paths, records = write_shards(tmp_path, [3000])
    iterator = iter(cluster.serve(slowly(dataops.load(paths, 5, shuffle="global")), "DYNAMIC"))
    served = [next(iterator) for _ in range(100)]
    cluster.workers[0].kill()
    cluster.workers[0].wait()
    cluster.workers[0] = cluster.start_worker(cluster.addresses[0])
    served = flat(elements(served) + elements(iterator))
    assert len(served) == len(set(served)) > 0.8 * len(records)
    assert set(served) <= set(records)
