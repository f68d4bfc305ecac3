"""`TFRecordLoader` with images, arrays, `pad_remainder` and `pin_memory`."""

import threading
from itertools import islice

import ml_dtypes
import numpy as np
import pytest
from pictures import encoded, picture, write_images

import dataops_records as records
from dataops_records import ArrayFeature, FixedLenFeature, ImageFeature, RandomResizedCrop

torch = pytest.importorskip("torch")

from torch.utils.data import DataLoader  # noqa: E402

from dataops_records.torch import TFRecordLoader  # noqa: E402

pytestmark = pytest.mark.filterwarnings(
    "ignore:This DataLoader will create", r"ignore:.*os\.fork\(\) was called"
)
IMAGES = [encoded(picture(20 + n, 30 - n, n)) for n in range(11)]
ID = {"id": FixedLenFeature([], "int64")}
RANDOM = {**ID, "image": ImageFeature((4, 4), crop=RandomResizedCrop(), flip=True, geometry=True)}
FLOATS = ["float16", "bfloat16", "float32"]
INTEGERS = [f"{sign}int{bits}" for sign in ("", "u") for bits in (8, 16, 32, 64)]


@pytest.fixture
def path(tmp_path):
    return write_images(tmp_path / "a", IMAGES, bits=[[n % 2] * (n % 3) for n in range(11)])


def lists(batches):
    return [{key: value.tolist() for key, value in batch.items()} for batch in batches]


@pytest.mark.parametrize("workers", [0, 2])
@pytest.mark.parametrize("function", [None, dict], ids=["", "map"])
def test_every_dtype_becomes_a_tensor(path, workers, function):
    arrays = {
        dtype: ArrayFeature([None], dtype, encoding="list", key="bits")
        for dtype in ["bool", *INTEGERS]
    }
    images = {
        f"image {dtype}": ImageFeature((2, 3), dtype=dtype, key="image", channels_first=True)
        for dtype in ["uint8", "uint16", *FLOATS]
    }
    options = {"features": arrays | images, "pad_remainder": True}
    loader = TFRecordLoader(path, 4, map=function, **options)
    batches = DataLoader(loader, batch_size=None, num_workers=workers)
    for batch, expected in zip(batches, records.load(path, 4, **options), strict=True):
        assert batch["valid"].tolist() == expected["valid"].tolist()
        for name in [*arrays, *images]:
            tensor, array = (
                b[name].values if name in arrays else b[name] for b in (batch, expected)
            )
            assert tensor.dtype == getattr(torch, name.split()[-1])
            assert tensor.tolist() == array.tolist()


@pytest.mark.parametrize("dtype", [*FLOATS, "float64"])
def test_float_arrays(tmp_path, dtype):
    array = np.array([0.5, -3], getattr(ml_dtypes, dtype, dtype))
    path = write_images(tmp_path / "a", [array.tobytes()])
    (batch,) = TFRecordLoader(path, 1, features={"image": ArrayFeature([2], dtype)})
    assert (batch["image"].dtype, batch["image"].tolist()) == (getattr(torch, dtype), [[0.5, -3]])


def test_a_maps_own_tensors_are_padded(path):
    def prepare(record):
        return torch.full([2], record["id"], dtype=torch.bfloat16), record["valid"]

    *_, (x, valid) = TFRecordLoader(path, 3, features=ID, map=prepare, pad_remainder=True)
    assert (x.dtype, x[:, 0].tolist()) == (torch.bfloat16, [9, 10, 0])
    assert valid.tolist() == [True, True, False]


@pytest.mark.parametrize("shuffle", [None, True])
def test_draws_are_new_each_epoch_and_the_same_after_a_resume(path, shuffle):
    def new():
        return TFRecordLoader(path, 3, features=RANDOM, shuffle=shuffle, pad_remainder=True)

    def boxes(batches):
        rows = (zip(b["id"], b["image/box"], b["valid"], strict=True) for b in batches)
        return {number: box for each in rows for number, box, valid in each if valid}

    loader = new()
    first = lists(loader)
    loader.set_epoch(1)
    second = lists(loader)
    assert all(boxes(first)[number] != boxes(second)[number] for number in range(11))
    list(islice(loader, 2))
    for workers in (0, 2):
        (resumed := new()).load_state_dict(loader.state_dict())
        assert lists(DataLoader(resumed, batch_size=None, num_workers=workers)) == second[2:]


@pytest.mark.parametrize("features, warnings", [(RANDOM, 1), (ID, 0)])
def test_crops_that_repeat_are_reported(path, caplog, features, warnings):
    loader = TFRecordLoader(path, 4, features=features)
    assert lists(loader) == lists(loader) == lists(loader)
    assert caplog.text.count("set_epoch") == warnings


@pytest.mark.skipif(torch.accelerator.is_available(), reason="PyTorch can pin here")
def test_without_an_accelerator_pin_memory_warns(path):
    with pytest.warns(UserWarning, match="no accelerator"):
        batches = lists(TFRecordLoader(path, 4, features=ID, pin_memory=True))
    assert batches == lists(TFRecordLoader(path, 4, features=ID))


@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")
def test_tensors_are_pinned(path):
    for batch in TFRecordLoader(path, 4, features=RANDOM, pin_memory=True):
        assert all(tensor.is_pinned() for tensor in batch.values())


@pytest.fixture
def pinned(monkeypatch):
    """Stands in for a second GPU. Each copy notes the device that its thread has chosen."""
    chosen = threading.local()

    def pin_memory(tensor):
        copy = tensor.clone()
        copy.pinned_for = getattr(chosen, "device", None)
        return copy

    monkeypatch.setattr(torch.accelerator, "is_available", lambda: True)
    monkeypatch.setattr(torch.accelerator, "current_device_index", lambda: 1)
    monkeypatch.setattr(
        torch.accelerator, "set_device_index", lambda n: vars(chosen).update(device=n)
    )
    monkeypatch.setattr(torch.Tensor, "pin_memory", pin_memory)


def test_pinning_reaches_every_tensor_and_runs_no_map_ahead(path, pinned):
    def prepare(record):
        seen.append(record["id"])
        return {"x": (record["id"], b"text")}, record["bits"]

    seen, features = [], {**ID, "bits": records.VarLenFeature("int64")}
    iterator = iter(TFRecordLoader(path, 4, features=features, map=prepare, pin_memory=True))
    inputs, ragged = next(iterator)
    assert [tensor.pinned_for for tensor in (inputs["x"][0], *ragged)] == [1, 1, 1]
    assert seen[-1] == 3


def test_pinning_ahead_keeps_states_and_errors_in_order(tmp_path, pinned):
    path = write_images(tmp_path / "a", [*IMAGES[:4], b"no image", *IMAGES[5:]])

    def outcomes(**options):
        iterator = iter(loader := TFRecordLoader(path, 3, features=RANDOM, **options))
        for _ in range(6):
            try:
                yield lists([next(iterator)]), loader.state_dict()
            except (ValueError, StopIteration) as error:
                yield repr(error), loader.state_dict()

    found = list(outcomes(pin_memory=True))
    assert found == list(outcomes())
    assert "record 4" in found[1][0] and "StopIteration" in found[4][0]
    iterator = iter(TFRecordLoader(path, 2, features=RANDOM, pin_memory=True))
    assert next(iterator)["image"].pinned_for == 1
    iterator.close()
    assert list(iterator) == []
