"""Ending a pipeline does not wait for TensorFlow's autotuner to wake by itself."""

import time

import tensorflow as tf
from records import write_shards

import tensorflow_dataops as dataops


def test_iterators_end_while_the_tuner_sleeps(tmp_path):
    paths, _ = write_shards(tmp_path, [500])
    stock = tf.data.TFRecordDataset(paths).map(tf.strings.length).batch(10)
    loaded = dataops.load(paths, 10).map(tf.strings.length, tf.data.AUTOTUNE)
    pipelines = [each.prefetch(tf.data.AUTOTUNE) for each in (dataops.optimize(stock), loaded)]
    iterators = [iter(pipeline) for pipeline in pipelines * 10]
    for iterator in iterators:
        next(iterator)
    del iterator
    time.sleep(2.7)  # Each tuner's naps double, so that it now sleeps until 5.1 s.
    while iterators:
        assert sum(1 for _ in iterators[-1]) == 49
        began = time.monotonic()
        iterators.pop()
        assert time.monotonic() - began < 1.5
