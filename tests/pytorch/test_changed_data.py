"""`TFRecordLoader(on_change="next_epoch")`."""

from itertools import islice

import pytest
from records import numbered, write

pytest.importorskip("torch")
StatefulDataLoader = pytest.importorskip("torchdata.stateful_dataloader").StatefulDataLoader

from torch_training import checkpoints, epochs_of, lightning_fit, new, write_data  # noqa: E402

import dataops_records  # noqa: E402
from dataops_records.torch import TFRecordLoader  # noqa: E402

pytestmark = pytest.mark.filterwarnings(
    "ignore:This DataLoader will create", "ignore:.*set_vital", r"ignore:.*os\.fork\(\) was called"
)


@pytest.fixture
def data(tmp_path):
    write(tmp_path / "a", numbered(30))
    return tmp_path


def loader_of(data, epoch=None, **options):
    loader = TFRecordLoader(data, 5, **{"shuffle": True, "on_change": "next_epoch", **options})
    if epoch is not None:
        loader.set_epoch(epoch)
    return loader


def numbers(batches):
    return [int(record) for batch in batches for record in batch]


def grow(data):
    write(data / "b", numbered(45, 30))


def state_after(loader, steps):
    list(islice(loader, steps))
    return loader.state_dict()


@pytest.mark.parametrize("steps, epoch", [(0, 2), (1, 3), (6, 3)])
def test_the_next_iteration_is_the_next_epoch(data, steps, epoch):
    state = state_after(loader_of(data, 2), steps)
    grow(data)
    loader = loader_of(data)
    loader.load_state_dict(state)
    assert loader.epoch == epoch
    expected = numbers(loader_of(data, epoch))
    assert numbers(loader) == numbers(loader_of(data, start=state["start"])) == expected
    assert sorted(expected) == list(range(75))
    with pytest.raises(ValueError, match="other files.*next_epoch"):
        loader_of(data, on_change="raise").load_state_dict(state)


@pytest.mark.parametrize("loads_first", [False, True])
def test_a_loop_that_counts_epochs_itself_repeats_none(data, loads_first):
    state = state_after(loader_of(data, 2), 4)
    grow(data)
    loader = loader_of(data, None if loads_first else 2)
    loader.load_state_dict(state)
    if loads_first:
        loader.set_epoch(2)
    assert numbers(loader) == []
    loader.set_epoch(3)
    assert numbers(loader) == numbers(loader_of(data, 3))


def test_an_iteration_of_several_passes_goes_on_with_the_next_pass(data):
    state = state_after(loader_of(data, 1, epochs=3), 7)
    grow(data)
    loader = loader_of(data, epochs=3)
    loader.load_state_dict(state)
    assert loader.epoch == 1
    assert numbers(loader) == numbers(loader_of(data, 5))


@pytest.mark.parametrize("workers", [0, 2])
def test_stateful_data_loader(data, workers):
    def make():
        loader = loader_of(data)
        return loader, StatefulDataLoader(loader, batch_size=None, num_workers=workers)

    loader, batches = make()
    loader.set_epoch(1)
    state = state_after(batches, 3)
    grow(data)
    loader, batches = make()
    batches.load_state_dict(state)
    loader.set_epoch(1)
    assert numbers(batches) == []
    loader.set_epoch(2)
    assert sorted(numbers(batches)) == list(range(75))


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize(
    "saving, step", [({"every_n_train_steps": 2}, 8), ({"save_on_train_epoch_end": True}, 12)]
)
def test_lightning(scratch_folder, saving, step):
    pytest.importorskip("lightning")
    data = write_data("data")
    lightning_fit(new(data), callbacks=[checkpoints("saved", **saving)], max_epochs=2)
    dataops_records.write(data, {"id": range(23, 40)}, prefix="more")
    loader = new(data, on_change="next_epoch")
    seen = lightning_fit(loader, ckpt_path=f"saved/{step}.ckpt", max_epochs=4)
    assert seen == epochs_of(data, 2, 3)
