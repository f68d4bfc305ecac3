"""Examples that say which they are, for the tests of selections."""

from pathlib import Path

import tensorflow as tf
from records import write

import dataops_records as records

ID = {"id": tf.io.FixedLenFeature([], tf.int64)}


def example(number, users=40):
    made = tf.train.Example()
    features = made.features.feature
    features["id"].int64_list.value.append(number)
    features["user"].int64_list.value.append(number * 7 % users - 3)
    features["name"].bytes_list.value.append(b"user %d" % (number % users))
    features["place"].float_list.value.extend([number % 5, number % 8 / 4])
    return made.SerializeToString(deterministic=True)


def add_file(folder, name, ids, compression=""):
    Path(folder).mkdir(exist_ok=True)
    return write(Path(folder, name), map(example, ids), compression)


def column(batches, name="id"):
    return [int(value) for batch in batches for value in batch[name]]


def ids_of(source, **arguments):
    return column(records.load(source, 37, features=ID, **arguments))
