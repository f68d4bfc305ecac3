"""Pipelines for long sequences: video features, sound, genomes and landmarks."""

import numpy as np
import tensorflow as tf

from benchmarks.pipelines.program import AUTOTUNE, Program, Random, example, feature, fixed


def _video_record(rng: Random) -> bytes:
    frames = [feature(rng.bytes(768)) for _ in range(rng.integers(80, 240))]
    return tf.train.SequenceExample(
        context={"feature": {"topics": feature(np.unique(rng.integers(1000, size=4)))}},
        feature_lists={"feature_list": {"frames": {"feature": frames}}},
    ).SerializeToString()


def _video_features(files: list[str]) -> tf.data.Dataset:
    """Quantised frames in a SequenceExample, cut or padded to 200."""

    def dequantize(record: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        context, lists = tf.io.parse_single_sequence_example(
            record,
            {"topics": tf.io.VarLenFeature(tf.int64)},
            {"frames": tf.io.FixedLenSequenceFeature([], tf.string)},
        )
        frames = tf.cast(tf.io.decode_raw(lists["frames"], tf.uint8), tf.float32)[:200] / 64 - 2
        frames = tf.pad(frames, [(0, 200 - tf.shape(frames)[0]), (0, 0)])
        topics = tf.sparse.to_indicator(context["topics"], 1000)
        return tf.reshape(frames, [200, 768]), topics

    videos = tf.data.TFRecordDataset(files).shuffle(100, seed=1).map(dequantize, AUTOTUNE)
    return videos.batch(32).prefetch(AUTOTUNE)


def _genome_record(rng: Random) -> bytes:
    bases = rng.integers(4, size=65_536, dtype=np.uint8)
    coverage = (rng.poisson(2, (512, 600)) / 4).astype(np.float16)
    return example(bases=bases.tobytes(), coverage=coverage.tobytes())


def _genome_tracks(files: list[str]) -> tf.data.Dataset:
    """Large raw arrays, widened to float32."""

    def decode(record: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        features = dict.fromkeys(("bases", "coverage"), fixed(tf.string))
        row = tf.io.parse_single_example(record, features)
        bases = tf.reshape(tf.io.decode_raw(row["bases"], tf.uint8), [65_536])
        coverage = tf.reshape(tf.io.decode_raw(row["coverage"], tf.float16), [512, 600])
        return tf.one_hot(bases, 4), tf.cast(coverage[32:-32], tf.float32)

    records = tf.data.TFRecordDataset(files, "GZIP", num_parallel_reads=4).repeat(4)
    return records.shuffle(32, seed=1).map(decode, AUTOTUNE).batch(8).prefetch(AUTOTUNE)


def _sound_record(rng: Random) -> bytes:
    samples = rng.normal(0, 0.1, (rng.integers(16_000, 80_000), 1)).astype(np.float32)
    return example(wav=tf.audio.encode_wav(samples, 16_000).numpy(), label=rng.integers(35))


def _spectrograms(files: list[str]) -> tf.data.Dataset:
    """Nearly all the time goes into the Fourier transform."""

    def transform(record: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        features = {"wav": fixed(tf.string), "label": fixed(tf.int64)}
        row = tf.io.parse_single_example(record, features)
        samples = tf.audio.decode_wav(row["wav"], desired_channels=1).audio[:, 0]
        return tf.math.log(tf.abs(tf.signal.stft(samples, 512, 256)) + 1e-5), row["label"]

    sounds = tf.data.TFRecordDataset(files).shuffle(100, seed=1).map(transform, AUTOTUNE)
    return sounds.padded_batch(16).prefetch(AUTOTUNE)


def _landmarks_record(rng: Random) -> bytes:
    points = rng.random((rng.integers(10, 120), 42, 2), np.float32)
    points[rng.random(len(points)) < 0.2] = np.nan
    return example(points=tf.io.serialize_tensor(points).numpy(), sign=rng.integers(250))


def _hand_landmarks(files: list[str]) -> tf.data.Dataset:
    """Serialised tensors with gaps, cut to 64 frames and padded in the batch."""

    def prepare(record: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        features = {"points": fixed(tf.string), "sign": fixed(tf.int64)}
        row = tf.io.parse_single_example(record, features)
        points = tf.reshape(tf.io.parse_tensor(row["points"], tf.float32), [-1, 84])[:64]
        return tf.where(tf.math.is_nan(points), 0.0, points - 0.5), row["sign"]

    signs = tf.data.TFRecordDataset(files).map(prepare, AUTOTUNE).shuffle(1000, seed=1)
    return signs.padded_batch(64, ([64, 84], []), (-100.0, np.int64(0))).prefetch(AUTOTUNE)


PROGRAMS = [
    Program("video features", _video_record, 300, _video_features),
    Program("genome tracks", _genome_record, 40, _genome_tracks, compressed=True),
    Program("spectrograms", _sound_record, 100, _spectrograms),
    Program("hand landmarks", _landmarks_record, 200, _hand_landmarks),
]
