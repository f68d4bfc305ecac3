"""Examples for the tests of `scan`, written without TensorFlow and without our encoder."""

from pathlib import Path

from example_wire import BYTES, FLOAT, INT64, example, feature, feature_lists

from dataops_records import _native

_KINDS = {int: INT64, float: FLOAT, bytes: BYTES}


def _feature(value):
    """A value, or a list of them. None has no kind, and a type is an empty list of that kind."""
    if value is None:
        return b""
    if isinstance(value, type):
        return feature(_KINDS[value], [])
    values = value if isinstance(value, list) else [value]
    values = [each.encode() if isinstance(each, str) else each for each in values]
    return feature(_KINDS[type(values[0])], values)


def record(features, lists=None):
    context = example(*((key, _feature(value)) for key, value in features.items()))
    if lists is None:
        return context
    return context + feature_lists(*((k, list(map(_feature, v))) for k, v in lists.items()))


def save(path, rows):
    """Each row is a serialized record, or the features of one."""
    records = [row if isinstance(row, bytes) else record(row) for row in rows]
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    Path(path).write_bytes(_native.frame(records))
    return str(path)


def clicks(count, first=0):
    return [{"id": n, "label": n % 3, "user": f"u{n % 7}"} for n in range(first, first + count)]
