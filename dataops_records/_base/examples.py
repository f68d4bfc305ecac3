"""Decodes Example and SequenceExample with protobuf, without TensorFlow's generated classes."""

import functools
from collections.abc import Sequence
from typing import Any, NamedTuple

# SequenceExample extends Example on the wire, so one message reads both. The maps are spelled out
# as entries with `bytes` keys, because TensorFlow's parser takes names that are not UTF-8.
# Fields are numbered from 1, in this order.
_MESSAGES = {
    "Record": ["Features features", "Lists lists"],
    "Features": ["repeated FeatureEntry entry"],
    "FeatureEntry": ["bytes key", "Feature value"],
    "Lists": ["repeated ListEntry entry"],
    "ListEntry": ["bytes key", "List value"],
    "List": ["repeated Feature step"],
    "Feature": ["oneof Bytes bytes", "oneof Float float", "oneof Int64 int64"],
    "Bytes": ["repeated bytes value"],
    "Float": ["repeated float value"],
    "Int64": ["repeated int64 value"],
}


class Feature(NamedTuple):
    kind: str | None  # "bytes", "float" or "int64". A writer may leave it unset.
    values: Sequence[Any]


class Example(NamedTuple):
    features: dict[bytes, Feature]  # The context, in a SequenceExample.
    feature_lists: dict[bytes, list[Feature]] | None  # None in a plain Example.


@functools.cache
def _protobuf() -> tuple[Any, type[Exception]]:
    """The message class, and its error. Imported here, as most commands start faster without."""
    from google.protobuf import descriptor_pb2, descriptor_pool, message, message_factory

    file = descriptor_pb2.FileDescriptorProto(name="example.proto")
    for message_name, fields in _MESSAGES.items():
        described = file.message_type.add(name=message_name)
        for number, declaration in enumerate(fields, start=1):
            *label, type_name, name = declaration.split()
            field = described.field.add(name=name, number=number)
            field.label = field.LABEL_REPEATED if label == ["repeated"] else field.LABEL_OPTIONAL
            if type_name in _MESSAGES:
                field.type, field.type_name = field.TYPE_MESSAGE, f".{type_name}"
            else:
                field.type = field.Type.Value(f"TYPE_{type_name.upper()}")
            if label == ["oneof"]:
                field.oneof_index = 0
        if fields[0].startswith("oneof"):
            described.oneof_decl.add(name="kind")
    pool = descriptor_pool.DescriptorPool()
    pool.Add(file)
    record_class = message_factory.GetMessageClass(pool.FindMessageTypeByName("Record"))
    return record_class, message.DecodeError


def _feature(message: Any) -> Feature:
    kind = message.WhichOneof("kind")
    return Feature(kind, getattr(message, kind).value if kind else ())


def decode(payload: bytes) -> Example | None:
    """None if `payload` is neither an Example nor a SequenceExample."""
    record_class, decode_error = _protobuf()
    try:
        record = record_class.FromString(payload)
    except decode_error:
        return None
    # Of entries with one name, the last counts.
    features = {entry.key: _feature(entry.value) for entry in record.features.entry}
    lists = {entry.key: list(map(_feature, entry.value.step)) for entry in record.lists.entry}
    # Any other message parses too, as unknown fields. An Example with values may have some.
    if not any(feature.kind for group in (features.values(), *lists.values()) for feature in group):
        # Where one message lists others, as a ranking's does, their bytes pass for names.
        if not all(
            entry.HasField("value") for entry in (*record.features.entry, *record.lists.entry)
        ):
            return None
        size = record.ByteSize()
        record.DiscardUnknownFields()
        if record.ByteSize() != size:
            return None
    return Example(features, lists if record.HasField("lists") else None)


def of_one_value(name: bytes, value: bytes) -> bytes:
    """A serialized Example with one feature, which holds `value`."""
    record = _protobuf()[0]()
    record.features.entry.add(key=name).value.bytes.value.append(value)
    return bytes(record.SerializeToString())
