"""Our strings are views, and must act as stock's own do in every op that takes a string."""

import base64
import inspect
import random

import numpy as np
import pytest
import tensorflow as tf
from example_wire import BYTES, example, feature
from pipelines import plain
from records import write

import tensorflow_dataops as dataops

TEXT = {"text": tf.io.FixedLenFeature([], tf.string)}


def texts():
    rng = random.Random(0)
    sizes = [0, 1, 22, 23, 24, 60, 64, 4095, 4096, 6000, 16384, 20_000]
    pixels = tf.constant(np.random.default_rng(0).integers(256, size=(64, 64, 3)), tf.uint8)
    return [
        *(bytes(rng.choices(b"Ab c,", k=size)) for size in sizes),
        *(b"1".rjust(size, b"0") for size in (30, 5000)),
        *(b"1.5".ljust(size, b"0") for size in (30, 5000)),
        *(base64.urlsafe_b64encode(rng.randbytes(size)) for size in (30, 6000)),
        "Größe ÄÖ ".encode() * 500,
        tf.io.encode_png(pixels).numpy(),
        tf.io.encode_jpeg(pixels, quality=100).numpy(),
        tf.io.serialize_tensor(pixels).numpy(),
        tf.audio.encode_wav(tf.zeros([3000, 1]), 8000).numpy(),
        tf.compat.as_bytes('{"features": {}}'.ljust(5000)),
    ]


def text_of(batches):
    return batches.map(lambda batch: batch["text"])


def parsed(batches):
    return text_of(batches.map(lambda batch: dataops.parse_example(batch, TEXT)))


ROUTES = {
    "one by one": lambda f: tf.data.Dataset.batch(dataops.TFRecordDataset(f["raw"]), 99),
    "batch": lambda f: dataops.TFRecordDataset(f["raw"]).batch(99),
    "batch, GZIP": lambda f: dataops.TFRecordDataset(f["gzip"]).batch(99),
    "after damage": lambda f: dataops.TFRecordDataset(f["hurt"], on_corruption="skip").batch(99),
    "at": lambda f: [
        tf.data.experimental.at(dataops.TFRecordDataset(f["raw"], index=True).batch(99), 0)
    ],
    "RecordInput": lambda f: [
        dataops.raw_ops.RecordInput(file_pattern=f["raw"], batch_size=len(texts()))
    ],
    "load": lambda f: dataops.load(f["raw"], 99),
    "load, GZIP": lambda f: dataops.load(f["gzip"], 99),
    "load, global": lambda f: dataops.load(f["raw"], 99, shuffle="global"),
    "load, window": lambda f: dataops.load(f["raw"], 99, shuffle="window"),
    "load, first feature": lambda f: text_of(dataops.load(f["first"], 99, features=TEXT)),
    "load, last feature": lambda f: text_of(dataops.load(f["last"], 99, features=TEXT)),
    "parse, first feature": lambda f: parsed(dataops.load(f["first"], 99)),
    "parse, last feature": lambda f: parsed(dataops.TFRecordDataset(f["last"]).batch(99)),
}

ARGUMENTS = {
    "lower": ["utf-8"],
    "upper": ["utf-8"],
    "format": None,
    "join": None,
    "ngrams": [2],
    "regex_full_match": [".*c$"],
    "regex_replace": ["c?$", "!"],
    "substr": [0, 10**6],
    "to_hash_bucket": [2**40],
    "to_hash_bucket_fast": [2**40],
    "to_hash_bucket_strong": [2**40, [1, 2]],
    "unicode_decode": ["UTF-8"],
    "unicode_decode_with_offsets": ["UTF-8"],
    "unicode_split": ["UTF-8"],
    "unicode_split_with_offsets": ["UTF-8"],
    "unicode_transcode": ["UTF-8", "UTF-16-BE"],
    "unsorted_segment_join": [[0], 1],
    **dict.fromkeys(["unicode_encode", "unicode_script"]),  # They take numbers.
}
OF_VECTORS = {
    **{
        name: lambda x, op=op, arguments=arguments: op(x, *arguments)
        for name, op in inspect.getmembers(tf.strings, inspect.isfunction)
        if (arguments := ARGUMENTS.get(name, [])) is not None
    },
    "format": lambda x: tf.strings.format("{}", x),
    "join": lambda x: tf.strings.join([x, x]),
    "to_int64": lambda x: tf.strings.to_number(x, tf.int64),
    "fingerprint": tf.fingerprint,
    "decode_raw": lambda x: tf.io.decode_raw(x, tf.uint8),
    "decode_padded_raw": lambda x: tf.io.decode_raw(x, tf.uint8, fixed_length=30_000),
    "decode_base64": tf.io.decode_base64,
    "encode_base64": tf.io.encode_base64,
    "decode_csv": lambda x: tf.io.decode_csv(x, [0.0]),
    "decode_compressed": tf.io.decode_compressed,
    "decode_json_example": tf.io.decode_json_example,
}
OF_SCALARS = {
    "decode_image": tf.io.decode_image,
    "parse_tensor": lambda x: tf.io.parse_tensor(x, tf.uint8),
    "decode_wav": tf.audio.decode_wav,
}


def results(strings):
    """What each op makes of each string."""

    def outcome(op, argument):
        try:
            flat = tf.nest.flatten(op(argument), expand_composites=True)
        except (tf.errors.InvalidArgumentError, UnicodeDecodeError):  # Messages quote the string.
            return None
        return [x.numpy().tobytes() if x.dtype != tf.string else plain(x) for x in flat]

    return {
        (name, text): outcome(op, strings[i : i + 1] if name in OF_VECTORS else strings[i])
        for i, text in enumerate(strings.numpy())
        for name, op in (OF_VECTORS | OF_SCALARS).items()
    }


@pytest.fixture(scope="module")
def expected():
    return results(tf.constant(texts()))


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    folder, label = tmp_path_factory.mktemp("strings"), ("zlabel", feature(BYTES, [b"SECRET"]))
    entries = [("text", feature(BYTES, [text])) for text in texts()]
    # A record whose end is missing claims all that follows, so those bytes are checked twice.
    write(folder / "hurt", [bytes(50_000), *texts()])
    whole = (folder / "hurt").read_bytes()
    (folder / "hurt").write_bytes(whole[:100] + whole[50_016:])
    return {
        "raw": write(folder / "raw", texts()),
        "gzip": write(folder / "gzip", texts(), "GZIP"),
        "hurt": str(folder / "hurt"),
        "first": write(folder / "first", [example(entry, label) for entry in entries]),
        "last": write(folder / "last", [example(label, entry) for entry in entries]),
    }


@pytest.mark.parametrize("route", ROUTES)
def test_every_string_op_agrees_with_stock(files, expected, route):
    (strings,) = ROUTES[route](files)
    found = results(strings)
    assert found.keys() == expected.keys()
    assert [key[0] for key in expected if found[key] != expected[key]] == []
