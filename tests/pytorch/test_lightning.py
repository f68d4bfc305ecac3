"""`TFRecordLoader` under Lightning's Trainer. test_two_ranks.py has the case of two ranks."""

import pytest

pytest.importorskip("lightning")
StatefulDataLoader = pytest.importorskip("torchdata.stateful_dataloader").StatefulDataLoader

from lightning.fabric.utilities import move_data_to_device  # noqa: E402
from torch.utils.data import DataLoader  # noqa: E402
from torch_training import STEPS, checkpoints, epochs_of, lightning_fit, new, write_data  # noqa: E402

from dataops_records import VarLenFeature  # noqa: E402

pytestmark = [pytest.mark.usefixtures("scratch_folder"), pytest.mark.filterwarnings("ignore")]


@pytest.fixture
def data(tmp_path):
    return write_data(tmp_path / "data")


def test_each_epoch_has_its_own_order(data, caplog):
    seen = lightning_fit(new(data), validation=new(data), max_epochs=3)
    assert seen == epochs_of(data, 0, 1, 2) != epochs_of(data, 0, 0, 0)
    assert "same order" not in caplog.text


@pytest.mark.parametrize("limit", [{"max_epochs": 3}, {"max_steps": 3 * STEPS}], ids=str)
@pytest.mark.parametrize(
    "saving, steps",
    [
        ({"every_n_train_steps": 2}, [2, 6, 8]),
        ({"save_on_train_epoch_end": True}, [12]),
        ({"save_on_train_epoch_end": False}, [6]),
    ],
    ids=["after a step", "after an epoch", "after validation"],
)
def test_it_resumes_with_the_next_batch(data, limit, saving, steps):
    options = {"validation": new(data, shuffle=None), "limit_val_batches": 1, **limit}
    whole = lightning_fit(new(data), callbacks=[checkpoints("saved", **saving)], **options)
    assert whole == epochs_of(data, 0, 1, 2)
    if "max_steps" in limit and saving.get("save_on_train_epoch_end"):
        whole = epochs_of(data, 0, 1, 3)  # Lightning resumes with an epoch of no steps there.
    for step in steps:
        assert lightning_fit(new(data), ckpt_path=f"saved/{step}.ckpt", **options) == whole[step:]


def test_an_endless_loader_resumes_with_the_next_batch(data):
    saving = checkpoints("saved", every_n_train_steps=4)
    whole = lightning_fit(new(data, epochs=None), callbacks=[saving], max_steps=2 * STEPS)
    assert whole == epochs_of(data, 0, 1)
    for step in (4, 8):
        options = {"ckpt_path": f"saved/{step}.ckpt", "max_steps": 2 * STEPS}
        assert lightning_fit(new(data, epochs=None), **options) == whole[step:]


def test_a_state_that_was_loaded_before_fit_is_kept(data):
    (earlier := new(data)).set_epoch(2)
    loader = new(data, start=earlier.state_dict(4)["start"])
    assert lightning_fit(loader, max_epochs=2) == epochs_of(data, 2, 3)[4:]


def test_a_sampler_that_the_user_has_set_is_kept(data):
    loader = new(data)
    loader.sampler = loader
    assert loader.sampler is loader
    assert lightning_fit(loader, max_epochs=2) == epochs_of(data, 0, 1)


def test_it_moves_a_ragged(data):
    batch = next(iter(new(data, features={"tags": VarLenFeature("int64")})))
    assert all(part.is_meta for part in move_data_to_device(batch, "meta")["tags"])


def test_a_data_loader_hides_the_epoch_which_is_reported(data, caplog):
    assert lightning_fit(DataLoader(new(data), None), max_epochs=2) == epochs_of(data, 0, 0)
    assert caplog.text.count("same order") == 1


def test_workers_with_a_new_data_loader_for_each_epoch(data):
    def train(epoch):
        loader = new(data)
        loader.set_epoch(epoch)
        return StatefulDataLoader(loader, batch_size=None, num_workers=2)

    options = {"max_epochs": 2, "reload_dataloaders_every_n_epochs": 1}
    saving = checkpoints("saved", every_n_train_steps=3)
    whole = lightning_fit(train, callbacks=[saving], **options)
    assert whole == epochs_of(data, 0, 1)
    for step in (3, 6, 9):
        assert lightning_fit(train, ckpt_path=f"saved/{step}.ckpt", **options) == whole[step:]
