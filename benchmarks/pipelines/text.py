"""Pipelines for language models, translation and text classification."""

import numpy as np
import tensorflow as tf

from benchmarks.pipelines.program import AUTOTUNE, Program, Random, Row, example, fixed

_TOKENS = tf.io.FixedLenSequenceFeature([], tf.int64, allow_missing=True)


def _masked_record(rng: Random) -> bytes:
    is_text = np.arange(256) < rng.integers(60, 257)
    return example(
        ids=rng.integers(1, 32_000, 256) * is_text,
        mask=is_text.astype(int),
        types=(np.arange(256) // 100 % 2) * is_text,
        label=rng.integers(3),
    )


def _masked_language_model(files: list[str]) -> tf.data.Dataset:
    """As estimators were fed: `parallel_interleave` and `map_and_batch`."""
    features = {name: fixed(tf.int64, 256) for name in ("ids", "mask", "types")}

    def narrow(record: tf.Tensor) -> Row:
        row = tf.io.parse_single_example(record, {**features, "label": fixed(tf.int64)})
        return tf.nest.map_structure(lambda value: tf.cast(value, tf.int32), row)

    return (
        tf.data.Dataset.from_tensor_slices(files)
        .apply(tf.data.experimental.parallel_interleave(tf.data.TFRecordDataset, cycle_length=4))
        .shuffle(256, seed=1)
        .apply(tf.data.experimental.map_and_batch(narrow, 64, num_parallel_batches=2))
    )


def _pair_record(rng: Random) -> bytes:
    source, target = (rng.lognormal(3.3, 0.6) * rng.uniform(0.8, 1.2, 2)).astype(int) + 1
    return example(source=rng.integers(2, 32_000, source), target=rng.integers(2, 32_000, target))


def _parse_pair(record: tf.Tensor) -> Row:
    return tf.io.parse_single_example(record, {"source": _TOKENS, "target": _TOKENS})


def _translation(files: list[str]) -> tf.data.Dataset:
    """Batches of about 2,000 tokens from sentences of like length."""

    def length(row: Row) -> tf.Tensor:
        return tf.maximum(tf.size(row["source"]), tf.size(row["target"]))

    boundaries = [12, 16, 24, 32, 48, 64, 96]
    return (
        tf.data.TFRecordDataset(files, num_parallel_reads=4)
        .map(_parse_pair, AUTOTUNE)
        .filter(lambda row: length(row) < 128)
        .shuffle(5000, seed=1)
        .bucket_by_sequence_length(length, boundaries, [2000 // n for n in [*boundaries, 128]])
        .prefetch(AUTOTUNE)
    )


def _text_to_text(files: list[str]) -> tf.data.Dataset:
    """A chain of small maps that cut, end and pad each sequence, as in seqio."""
    lengths = {"source": 64, "target": 48}

    def end(row: Row) -> Row:
        return {key: tf.concat([row[key][: n - 1], [1]], 0) for key, n in lengths.items()}

    def pad(row: Row) -> Row:
        return {
            key: tf.ensure_shape(tf.pad(row[key], [(0, n - tf.shape(row[key])[0])]), [n])
            for key, n in lengths.items()
        }

    def for_the_model(row: Row) -> Row:
        target = row["target"]
        shifted = tf.roll(target, 1, 0) * tf.one_hot(0, lengths["target"], 0, 1, dtype=tf.int32)
        return {**row, "decoder_input": shifted, "weights": tf.cast(target > 0, tf.int32)}

    return (
        tf.data.Dataset.from_tensor_slices(files)
        .interleave(tf.data.TFRecordDataset, 16, 16, num_parallel_calls=AUTOTUNE)
        .map(_parse_pair, AUTOTUNE)
        .map(lambda row: {key: tf.cast(ids, tf.int32) for key, ids in row.items()}, AUTOTUNE)
        .map(end, AUTOTUNE)
        .shuffle(1000, seed=1)
        .map(pad, AUTOTUNE)
        .map(for_the_model, AUTOTUNE)
        .batch(128, drop_remainder=True)
        .prefetch(AUTOTUNE)
    )


def _mixture_of_tasks(files: list[str]) -> tf.data.Dataset:
    """Each task has its own map, and the batch comes after they are mixed."""

    def task(number: int) -> tf.data.Dataset:
        def prepare(record: tf.Tensor) -> Row:
            row = _parse_pair(record)
            return {"ids": tf.concat([row["source"], row["target"]], 0)[:96], "task": number}

        return tf.data.TFRecordDataset(files[number::2]).shuffle(500, seed=1).map(prepare, AUTOTUNE)

    mixed = tf.data.Dataset.sample_from_datasets([task(0), task(1)], [0.6, 0.4], seed=1)
    return mixed.padded_batch(64).prefetch(AUTOTUNE)


def _review_record(rng: Random) -> bytes:
    words = (b"Word%d" % number for number in rng.zipf(1.3, int(rng.lognormal(3.5, 0.7)) + 1))
    return example(text=b" ".join(words), label=rng.integers(2))


def _reviews(files: list[str]) -> tf.data.Dataset:
    """Raw text, split into words and hashed."""

    def tokenize(record: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        row = tf.io.parse_single_example(
            record, {"text": fixed(tf.string), "label": fixed(tf.int64)}
        )
        words = tf.strings.split(tf.strings.lower(row["text"]))[:200]
        return tf.strings.to_hash_bucket_fast(words, 50_000) + 1, row["label"]

    records = tf.data.TFRecordDataset(files).shuffle(2000, seed=1)
    return records.map(tokenize, AUTOTUNE).padded_batch(64).prefetch(AUTOTUNE)


def _document_record(rng: Random) -> bytes:
    return example(ids=rng.integers(50_000, size=rng.integers(500, 4000)))


def _next_token(files: list[str]) -> tf.data.Dataset:
    """Documents become one stream of tokens, which is cut into rows."""
    return (
        tf.data.TFRecordDataset(files)
        .map(lambda record: tf.io.parse_single_example(record, {"ids": _TOKENS})["ids"], AUTOTUNE)
        .flat_map(tf.data.Dataset.from_tensor_slices)
        .batch(513, drop_remainder=True)
        .map(lambda ids: (ids[:-1], ids[1:]), AUTOTUNE)
        .shuffle(500, seed=1)
        .batch(16)
        .prefetch(AUTOTUNE)
    )


PROGRAMS = [
    Program("masked language model", _masked_record, 30, _masked_language_model),
    Program("translation in buckets", _pair_record, 3, _translation),
    Program("text to text", _pair_record, 3, _text_to_text),
    Program("mixture of tasks", _pair_record, 4, _mixture_of_tasks),
    Program("words of reviews", _review_record, 5, _reviews),
    Program("next token", _document_record, 4, _next_token),
]
