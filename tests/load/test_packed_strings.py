"""`dataops_records.load(strings="packed")`."""

import itertools
import pickle

import numpy as np
import pytest
from example_wire import BYTES, INT64, example, feature, feature_lists
from records import write

import dataops_records
from dataops_records import FixedLenFeature, FixedLenSequenceFeature, Ragged, VarLenFeature, load

FEATURES = {
    "one": FixedLenFeature([], "bytes", b"default"),
    "grid": FixedLenFeature([2, 3], "bytes"),
    "any": VarLenFeature("bytes"),
    "padded": FixedLenSequenceFeature([], "bytes", allow_missing=True),
    "n": FixedLenFeature([], "int64"),
}
LISTS = {"steps": FixedLenSequenceFeature([], "bytes"), "words": VarLenFeature("bytes")}


@pytest.fixture
def path(tmp_path):
    rng = np.random.default_rng(0)

    def strings(count):
        return feature(BYTES, [rng.bytes(rng.integers(20)) for _ in range(count)])

    records = [
        example(
            *([("one", strings(1))] if n % 5 else []),
            ("grid", strings(6)),
            ("any", strings(n % 4)),
            ("padded", strings(n // 16)),
            ("n", feature(INT64, [n])),
        )
        + feature_lists(("steps", [strings(1)] * (n % 3)), ("words", [strings(n % 4)] * (n % 3)))
        for n in range(50)
    ]
    return write(tmp_path / "a", records)


def listed(value):
    if isinstance(value, dict):
        return {key: listed(each) for key, each in value.items()}
    if isinstance(value, Ragged):
        assert value.row_splits.dtype == np.int64
        is_packed = getattr(value.values, "dtype", None) == np.uint8
        values = value.values.tobytes() if is_packed else listed(value.values)
        return [values[a:b] for a, b in itertools.pairwise(value.row_splits)]
    return list(map(listed, value)) if isinstance(value, tuple) else value.tolist()


@pytest.mark.parametrize(
    "arguments",
    [
        {},
        {"features": FEATURES},
        {"features": FEATURES, "shuffle": True, "pad_remainder": True, "record_numbers": True},
        {"features": {"any": FEATURES["any"]}, "sequence_features": LISTS},
    ],
)
def test_packed_strings_hold_the_same_bytes(path, arguments):
    packed = pickle.loads(pickle.dumps(load(path, 16, strings="packed", **arguments)))
    assert list(map(listed, packed)) == list(map(listed, load(path, 16, **arguments)))


def test_each_string_is_a_row_of_uint8(path):
    batch = next(iter(load(path, 16, features=FEATURES, strings="packed").replace(epochs=2)))
    assert batch["one"].values.dtype == batch["any"].values.values.dtype == np.uint8
    assert len(batch["one"].row_splits) == 17
    assert next(iter(load(path, 16, strings="packed"))).values.dtype == np.uint8


def test_pytorch_gets_tensors(path):
    torch = pytest.importorskip("torch")
    from dataops_records.torch import TFRecordLoader

    batch = next(iter(TFRecordLoader(path, 16, features=FEATURES, strings="packed")))
    assert batch["one"].values.dtype == torch.uint8
    assert batch["one"].values[:7].numpy().tobytes() == b"default"


def test_what_cannot_take_them_is_refused(path, tmp_path):
    with pytest.raises(ValueError, match='"objects" or "packed"'):
        load(path, 1, strings="bytes")
    with pytest.raises(ValueError, match="map"):
        load(path, 1, strings="packed", map=len)
    with pytest.raises(ValueError, match="packed"):
        dataops_records.write(tmp_path / "copy", load(path, 1, features=FEATURES, strings="packed"))
