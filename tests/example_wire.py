"""Writes Examples byte by byte, in every form that a writer might use and some that none should."""

import random
import struct
from collections.abc import Sequence

BYTES, FLOAT, INT64 = 1, 2, 3  # The field numbers of the kinds in a Feature.


def varint(value: int, padding: int = 0) -> bytes:
    """`value` in seven-bit groups, followed by `padding` needless groups of zeros."""
    value &= 2**64 - 1
    groups = [value >> shift & 0x7F for shift in range(0, max(value.bit_length(), 1), 7)]
    groups += [0] * padding
    return bytes([group | 0x80 for group in groups[:-1]] + groups[-1:])


def field(number: int, payload: bytes) -> bytes:
    return varint(number << 3 | 2) + varint(len(payload)) + payload


def feature(kind: int, values: Sequence, packed: bool = True) -> bytes:
    return Writer(random.Random(0)).feature(kind, values, packed)


def example(*entries: tuple[str, bytes]) -> bytes:
    """An Example with the given keys and serialized Features, in that order."""
    fields = (field(1, field(1, key.encode()) + field(2, value)) for key, value in entries)
    return field(1, b"".join(fields))


def feature_lists(*entries: tuple[str, Sequence[bytes]]) -> bytes:
    """What follows an Example to make a SequenceExample: keys, each with a Feature a step."""
    lists = ((key, b"".join(field(1, step) for step in steps)) for key, steps in entries)
    return b"\x12" + example(*lists)[1:]


class Writer:
    """Encodes at random. Each piece is spoilt with probability `damage`."""

    def __init__(self, rng: random.Random, oddity: float = 0.0, damage: float = 0.0) -> None:
        self.rng = rng
        self.oddity = oddity
        self.damage = damage

    def odd(self) -> bool:
        return self.rng.random() < self.oddity

    def spoilt(self) -> bool:
        return self.rng.random() < self.damage

    def varint(self, value: int) -> bytes:
        plain = varint(value)
        if self.spoilt():
            groups = self.rng.choice([4, 8, 9, 10])
            return b"\xff" * groups + bytes([self.rng.randrange(128)])
        return varint(value, self.rng.randint(0, 10 - len(plain))) if self.odd() else plain

    def field(self, number: int, payload: bytes) -> bytes:
        tag, length = varint(number << 3 | 2), len(payload)
        if self.spoilt():
            length = max(0, length + self.rng.choice([-2, -1, 1, 2, 3, 4, 100, 2**32]))
        if self.spoilt():
            tag = self.rng.choice([varint(number << 3 | 2, 1), bytes([self.rng.randrange(40)])])
        if self.spoilt():
            payload += self.rng.choice([self.unknown_field(), payload, b"\0"])
            length = len(payload)
        padding = self.rng.randint(1, 5) if self.odd() else 0
        return tag + varint(length, padding) + payload

    def unknown_field(self) -> bytes:
        number = self.rng.choice([2, 4, 15, 16, 3000])
        wire_type, payload = self.rng.choice(
            [
                (0, self.varint(self.rng.getrandbits(64))),
                (1, self.rng.randbytes(8)),
                (2, b"\x03abc"),
                (5, self.rng.randbytes(4)),
            ]
        )
        if self.spoilt():
            wire_type = self.rng.randrange(8)
            payload = self.rng.choice([payload, varint(2**31 - 1), varint(2**31), b""])
        return varint(number << 3 | wire_type) + payload

    def values(self, kind: int, count: int) -> list:
        rng = self.rng
        if kind == FLOAT:
            special = [0.0, -0.0, float("inf"), float("nan"), 1e-42]
            return [rng.choice([*special, *[rng.random()] * 9]) for _ in range(count)]
        if kind == BYTES:
            sizes = [*range(25), 125, 126, 127, 128, 300]
            return [rng.randbytes(rng.choice(sizes)) for _ in range(count)]
        widths = rng.choice([[7], [3, 10, 16], [7, 14, 21, 28], [*[12] * 30, 29, 64], range(1, 65)])
        return [rng.getrandbits(rng.choice(widths)) for _ in range(count)]

    def feature(self, kind: int, values: Sequence, packed: bool = True) -> bytes:
        if kind == BYTES:
            return self.field(kind, b"".join(self.field(1, value) for value in values))
        numbers = [struct.pack("<f", v) if kind == FLOAT else self.varint(v) for v in values]
        if packed and (numbers or self.odd()):
            return self.field(kind, self.field(1, b"".join(numbers)))
        tag = b"\x0d" if kind == FLOAT else b"\x08"
        return self.field(kind, b"".join(tag + number for number in numbers))

    def entry(self, key: str, value: bytes) -> bytes:
        fields = [self.field(1, key.encode()), self.field(2, value)]
        if self.odd():
            fields.reverse()
        if self.spoilt():
            fields = self.rng.choices(fields, k=self.rng.randint(0, 3))
        return self.field(1, b"".join(fields))

    def example(self, entries: Sequence[tuple[str, bytes]], number: int = 1) -> bytes:
        """Sometimes several Examples end to end, with unknown fields between them.

        With a `number` of 2, the feature lists of a SequenceExample.
        """
        message, current = b"", b""
        for key, value in entries:
            if self.odd():
                message += self.field(number, current) + self.unknown_field() * self.rng.randint(
                    0, 1
                )
                current = b""
            current += self.entry(key, value)
        message += self.field(number, current) + (self.unknown_field() if self.odd() else b"")
        return message[: self.rng.randint(0, len(message))] if self.spoilt() else message
