"""What is compared with what, and the ratio that each case aims for."""

import os
import tempfile
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import tensorflow as tf

import tensorflow_dataops as dataops
from benchmarks import memory, peers, stock
from benchmarks.measure import Case, Contest, Result, Run, alternate, bare_read, consume, race
from benchmarks.workloads import (
    CLICKS,
    IMAGES,
    SHUFFLED_CLICKS,
    SMALL,
    TOKENS,
    Workload,
)
from dataops_records.cli.verifying import check_files


def _raw(workload: Workload, compression: str, data: Path) -> Contest:
    files = workload.files(data, compressed=bool(compression))
    ours = consume(stock.untuned(dataops.TFRecordDataset(files).batch(workload.batch)))
    return Contest(
        ours, stock.pipelines(files, workload.batch, compression=compression), files=files
    )


def _twins(make: Callable[[Any], tf.data.Dataset], ours: Any, theirs: Any) -> Contest:
    return Contest(consume(make(ours)), {"stock": consume(make(theirs))})


def _singly(workload: Workload, parallel_reads: int | None, data: Path) -> Contest:
    files = workload.files(data)

    def make(api: Any) -> tf.data.Dataset:
        return api.TFRecordDataset(files, num_parallel_reads=parallel_reads)

    # The batch is stock's on both sides: it pulls records singly, with no function call for each.
    return _twins(lambda api: tf.data.Dataset.batch(make(api), 1024).take(400), dataops, tf.data)


def _mix(sample: bool, _: Path) -> Contest:
    inputs = [tf.data.Dataset.range(50_000)] * 8

    def make(api: Any) -> tf.data.Dataset:
        if sample:
            return api.sample_from_datasets(inputs, seed=1).batch(1024)
        return api.choose_from_datasets(inputs, tf.data.Dataset.range(8).repeat()).batch(1024)

    return _twins(make, dataops, tf.data.Dataset)


def _rebatch(_: Path) -> Contest:
    batches = tf.data.Dataset.from_tensors(tf.zeros([1024, 64])).repeat(20_000)
    spec = tf.TensorSpec([None, 64])

    def make(op: Any) -> tf.data.Dataset:
        handle = op(
            input_dataset=tf.data.experimental.to_variant(batches),
            num_replicas=4,
            output_types=[spec.dtype],
            output_shapes=[spec.shape],
        )
        return tf.data.experimental.from_variant(handle, spec)

    ops = (dataops.raw_ops.ExperimentalRebatchDataset, tf.raw_ops.ExperimentalRebatchDataset)
    return _twins(make, *ops)


def _record_input(data: Path) -> Contest:
    pattern = ",".join(CLICKS.files(data))

    def run(op: Any) -> Run:
        calls = tf.data.Dataset.range(400)
        return consume(calls.map(lambda _: op(file_pattern=pattern, batch_size=CLICKS.batch)))

    return Contest(run(dataops.raw_ops.RecordInput), {"stock": run(tf.raw_ops.RecordInput)})


def _parsed(
    workload: Workload, data: Path, keys: slice = slice(None), shuffle: bool | str | None = None
) -> Contest:
    files, features = workload.files(data), dict(list(workload.features.items())[keys])
    loaded = dataops.load(files, workload.batch, features=features, shuffle=shuffle)
    ours = consume(stock.untuned(loaded))
    buffer = 10_000 if shuffle else 0
    return Contest(ours, stock.pipelines(files, workload.batch, features=features, shuffle=buffer))


def _parse_alone(workload: Workload, data: Path) -> Contest:
    records = tf.data.TFRecordDataset(workload.files(data)).batch(workload.batch)
    batches = tf.stack(list(records.take(32)))

    def run(parse: Any) -> Run:
        # Using a value keeps the graph optimiser from removing the op.
        def step(i: tf.Tensor, total: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
            ints = parse(batches[i % 32], workload.features)[next(iter(workload.features))]
            return i + 1, total + tf.reshape(ints, [-1])[0]

        def loop() -> tuple[tf.Tensor, tf.Tensor]:
            start = (0, tf.constant(0, tf.int64))
            return tf.while_loop(lambda i, _: i < 256, step, start, parallel_iterations=1)

        traced = tf.function(loop, autograph=False).get_concrete_function()
        return lambda: int(traced()[0]) * workload.batch

    return Contest(run(dataops.parse_example), {"stock": run(tf.io.parse_example)})


def _dali(workload: Workload, batches: int, data: Path) -> Contest:
    files = workload.files(data)
    theirs = peers.dali(files, workload, batches)
    ours = dataops.load(files, workload.batch, features=workload.features).take(batches)
    return Contest(consume(ours), {"DALI": theirs})


def _array_record(data: Path) -> Contest:
    files = CLICKS.files(data)
    theirs = peers.array_record(files, CLICKS.batch)
    ours = consume(dataops.load(files, CLICKS.batch, shuffle="global"))
    return Contest(ours, {"ArrayRecord": theirs})


def _count(data: Path) -> Contest:
    files = SMALL.files(data)

    def unindexed() -> int:
        with tempfile.TemporaryDirectory() as folder:
            return dataops.count(files, index_dir=folder)

    return Contest(unindexed, stock.pipelines(files, SMALL.batch))


def _resume(shuffle: bool | str | None, data: Path) -> Contest:
    files = CLICKS.files(data)
    late = dataops.count(files) * 9 // 10 // CLICKS.batch * CLICKS.batch

    def first_batch(start: int) -> int:
        return len(next(iter(dataops.load(files, CLICKS.batch, shuffle=shuffle, start=start))))

    return Contest(partial(first_batch, late), {"start=0": partial(first_batch, 0)})


def _verify(workload: Workload, data: Path) -> Contest:
    files = workload.files(data)

    def verify() -> int:
        reports = check_files(list(map(os.fsencode, files)))
        return sum(map(os.path.getsize, files)) * all(report.ok for report in reports)

    return Contest(verify, {"bare read": partial(bare_read, files)}, unit="bytes")


def _memory(pipeline: str, workload: Workload, data: Path, _: int) -> Result:
    files = workload.files(data)
    ours, theirs = (memory.peaks(pipeline, files, stock=side).megabytes for side in (False, True))
    return Result(ours / theirs, f"{ours:.0f} against {theirs:.0f} MB")


def _growth(pipeline: str, data: Path, rounds: int) -> Result:
    sizes = [CLICKS.files(data, scale=scale) for scale in (1, 10)]
    before, after = (memory.peaks(pipeline, files).megabytes for files in sizes)
    small, large = (memory.pipeline_run(pipeline, files) for files in sizes)
    small(), large()  # The first run also optimises the graph.
    slowdown, _, _ = alternate(small, large, rounds)
    detail = f"time per record {slowdown:.2f}x; {before:.0f} to {after:.0f} MB"
    return Result(max(after / before, slowdown), detail)


def cases() -> Iterator[Case]:
    for workload, target in [(SMALL, 7), (CLICKS, 4), (TOKENS, 3), (IMAGES, 3)]:
        yield race(f"read {workload.name}", target, partial(_raw, workload, ""), headline=True)
    for workload in (CLICKS, TOKENS):
        yield race(f"read {workload.name}, GZIP", 2, partial(_raw, workload, "GZIP"), headline=True)
    for workload in (SMALL, CLICKS):
        name = f"{workload.name} one by one"
        yield race(name, 1.3, partial(_singly, workload, None))
        yield race(f"{name}, num_parallel_reads=4", 10, partial(_singly, workload, 4))
    yield race("sample_from_datasets", 3, partial(_mix, True))
    yield race("choose_from_datasets", 1, partial(_mix, False))
    yield race("rebatch", 1, _rebatch)
    yield race("RecordInput", 2, _record_input)

    for workload, target in [(CLICKS, 6), (TOKENS, 4), (IMAGES, 3)]:
        yield race(f"parse {workload.name}", target, partial(_parsed, workload), headline=True)
    yield race("parse 4 of 40 features", 4, partial(_parsed, CLICKS, keys=slice(None, None, 10)))
    yield race("parse features in any order", 4, partial(_parsed, SHUFFLED_CLICKS))
    for workload in (CLICKS, TOKENS):
        yield race(f"parse_example alone, {workload.name}", 3, partial(_parse_alone, workload))
    for workload, batches in [(CLICKS, 50), (TOKENS, 1500), (IMAGES, 340)]:
        yield race(f"against DALI, {workload.name}", 1.5, partial(_dali, workload, batches))

    yield race("shuffle=True, parsed", 8, partial(_parsed, CLICKS, shuffle=True), headline=True)
    for shuffle in ("global", "window"):
        contest = partial(_parsed, CLICKS, shuffle=shuffle)
        yield race(f"{shuffle} shuffle, parsed", 5, contest)
    yield race("against ArrayRecord", 2, _array_record)
    yield race("count with no index", 10, _count)
    for mode in (None, True, "global", "window"):
        yield race(f"first batch at 90%, shuffle={mode}", 0.5, partial(_resume, mode))
    for workload in (SMALL, CLICKS, TOKENS, IMAGES):
        yield race(f"verify {workload.name}", 0.7, partial(_verify, workload))

    for pipeline in ("shuffle", "filter", "unbatch, filter"):
        for workload in (CLICKS, IMAGES):
            run = partial(_memory, pipeline, workload)
            yield Case(f"memory: {pipeline}, {workload.name}", 1.5, run, at_most=True)
    for pipeline in ("batch", "global", "window"):
        yield Case(f"ten times the data: {pipeline}", 1.3, partial(_growth, pipeline), at_most=True)
