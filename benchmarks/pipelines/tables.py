"""Pipelines for ranking, recommendation, tables and graphs."""

import tensorflow as tf

from benchmarks.pipelines.program import AUTOTUNE, Program, Random, Row, example, fixed

_NUMBERS = [f"number_{n}" for n in range(8)]
_ID_COUNTS = {f"ids_{n}": count for n, count in enumerate([1, 1, 1, 1, 2, 2, 3, 4, 6, 9, 20, 40])}
_IMPRESSION = {
    "clicked": fixed(tf.int64),
    **dict.fromkeys(_NUMBERS, fixed(tf.float32)),
    **{name: fixed(tf.int64, count) for name, count in _ID_COUNTS.items()},
}


def _impression_record(rng: Random) -> bytes:
    ids = {name: rng.integers(50_000, size=count) for name, count in _ID_COUNTS.items()}
    return example(clicked=rng.integers(2), **{name: rng.random() for name in _NUMBERS}, **ids)


def _batched_features(files: list[str]) -> tf.data.Dataset:
    """TensorFlow's own ready-made pipeline, as TFX calls it."""
    return tf.data.experimental.make_batched_features_dataset(
        files,
        256,
        _IMPRESSION,
        reader_args=["GZIP"],
        label_key="clicked",
        num_epochs=1,
        shuffle_seed=1,
    )


def _sparse_ranking(files: list[str]) -> tf.data.Dataset:
    """Each shard is read and parsed inside an interleave's function."""

    def prepare(record: tf.Tensor) -> Row:
        row = tf.io.parse_single_example(record, _IMPRESSION)
        numbers = tf.math.log1p(tf.stack([row[name] for name in _NUMBERS]))
        ids = {name: tf.sparse.from_dense(row[name]) for name in _ID_COUNTS}
        return {"numbers": numbers, "clicked": row["clicked"], **ids}

    return (
        tf.data.Dataset.from_tensor_slices(files)
        .interleave(
            lambda path: tf.data.TFRecordDataset(path).map(prepare, AUTOTUNE),
            cycle_length=4,
            num_parallel_calls=AUTOTUNE,
        )
        .batch(512)
        .prefetch(AUTOTUNE)
    )


def _rating_record(rng: Random) -> bytes:
    return example(
        user=b"%d" % rng.integers(6000),
        title=b"Film number %d" % rng.integers(3000),
        genres=rng.integers(20, size=rng.integers(1, 5)),
        rating=float(rng.integers(1, 6)),
        time=rng.integers(9 * 10**8, 10**9),
    )


def _retrieval(files: list[str]) -> tf.data.Dataset:
    """A vocabulary, a filter and a cache of batches, as in TensorFlow Recommenders."""
    titles = [f"Film number {number}" for number in range(3000)]
    numbers = tf.lookup.KeyValueTensorInitializer(titles, tf.range(3000, dtype=tf.int64))
    vocabulary = tf.lookup.StaticVocabularyTable(numbers, num_oov_buckets=1)
    features = {
        "user": fixed(tf.string),
        "title": fixed(tf.string),
        "rating": fixed(tf.float32),
        "time": fixed(tf.int64),
    }

    def prepare(row: Row) -> Row:
        return {
            "user": tf.strings.to_number(row["user"], tf.int32),
            "film": vocabulary.lookup(row["title"]),
            "hour": row["time"] // 3600 % 24,
        }

    return (
        tf.data.TFRecordDataset(files)
        .map(lambda record: tf.io.parse_single_example(record, features), AUTOTUNE)
        .filter(lambda row: row["rating"] >= 3)
        .map(prepare, AUTOTUNE)
        .shuffle(100_000, seed=1, reshuffle_each_iteration=False)
        .batch(4096)
        .cache()
    )


def _line_record(rng: Random) -> bytes:
    return b",".join(b"%.4f" % value for value in rng.normal(size=29))


def _lines_of_numbers(files: list[str]) -> tf.data.Dataset:
    """Each record is a line of a CSV file."""

    def convert(line: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        values = tf.ensure_shape(tf.strings.to_number(tf.strings.split(line, ",")), [29])
        return values[1:], values[0] > 0

    return tf.data.TFRecordDataset(files).map(convert, AUTOTUNE).batch(512).prefetch(AUTOTUNE)


def _block_record(rng: Random) -> bytes:
    rows = tf.io.serialize_tensor(rng.random((500, 32), "float32")).numpy()
    return example(rows=rows, labels=rng.integers(2, size=500))


def _blocks_of_rows(files: list[str]) -> tf.data.Dataset:
    """Each record is already a batch, which is taken apart to shuffle it."""

    def parse(record: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        features = {"rows": fixed(tf.string), "labels": fixed(tf.int64, 500)}
        block = tf.io.parse_single_example(record, features)
        return tf.reshape(tf.io.parse_tensor(block["rows"], tf.float32), [500, 32]), block["labels"]

    rows = tf.data.TFRecordDataset(files).map(parse, AUTOTUNE).unbatch()
    return rows.shuffle(20_000, seed=1).batch(1024).prefetch(AUTOTUNE)


def _graph_record(rng: Random) -> bytes:
    nodes = rng.integers(8, 40)
    source, target = rng.integers(nodes, size=(2, 2 * nodes))
    return example(state=rng.random((nodes, 9)), source=source, target=target, label=rng.random())


def _graphs(files: list[str]) -> tf.data.Dataset:
    """Small graphs of differing sizes in ragged batches, as in TF-GNN."""
    features = {
        "state": tf.io.RaggedFeature(tf.float32),
        "source": tf.io.RaggedFeature(tf.int64),
        "target": tf.io.RaggedFeature(tf.int64),
        "label": fixed(tf.float32),
    }

    def prepare(record: tf.Tensor) -> Row:
        row = tf.io.parse_single_example(record, features)
        state = tf.reshape(row["state"], [-1, 9])
        return {
            "state": state,
            "nodes": tf.shape(state)[0],
            "source": tf.cast(tf.concat([row["source"], row["target"]], 0), tf.int32),
            "target": tf.cast(tf.concat([row["target"], row["source"]], 0), tf.int32),
            "label": row["label"],
        }

    records = tf.data.TFRecordDataset(files).shuffle(1000, seed=1)
    return records.map(prepare, AUTOTUNE).ragged_batch(128).prefetch(AUTOTUNE)


PROGRAMS = [
    Program("batched features", _impression_record, 40, _batched_features, compressed=True),
    Program("sparse ranking", _impression_record, 6, _sparse_ranking),
    Program("retrieval", _rating_record, 3, _retrieval),
    Program("lines of numbers", _line_record, 5, _lines_of_numbers),
    Program("blocks of rows", _block_record, 40, _blocks_of_rows),
    Program("graphs", _graph_record, 15, _graphs),
]
