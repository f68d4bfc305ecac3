"""`TFRecordLoader` in Accelerate's `prepare`. test_two_ranks.py has the case of two ranks."""

import copy

import pytest

accelerate = pytest.importorskip("accelerate")
pytest.importorskip("torchdata")

from torch.utils.data import DataLoader  # noqa: E402
from torch_training import FEATURES, STEPS, epochs_of, ids, new, write_data  # noqa: E402

from dataops_records import VarLenFeature  # noqa: E402

pytestmark = pytest.mark.filterwarnings("ignore")
both_modes = pytest.mark.parametrize("dispatch_batches", [None, False])


@pytest.fixture
def data(tmp_path):
    return write_data(tmp_path / "data")


def prepare(loader, num_workers=0, **options):
    config = accelerate.DataLoaderConfiguration(**options)
    accelerator = accelerate.Accelerator(cpu=True, dataloader_config=config)
    return accelerator.prepare(DataLoader(loader, None, num_workers=num_workers))


@both_modes
@pytest.mark.parametrize("sets_epoch", [False, True])
def test_it_resumes_after_every_step(data, dispatch_batches, sets_epoch):
    def run(loader):
        prepared = prepare(loader, dispatch_batches=dispatch_batches)
        for epoch in range(loader.epoch, 3):
            if sets_epoch:
                loader.set_epoch(epoch)
            yield from ((batch["id"].tolist(), loader.state_dict()) for batch in prepared)

    whole, states = zip(*run(new(data)), strict=True)
    assert list(whole) == epochs_of(data, 0, 1, 2)
    for step, state in enumerate(states, start=1):
        (loader := new(data)).load_state_dict(state)
        assert tuple(batch for batch, _ in run(loader)) == whole[step:]


@pytest.mark.parametrize("workers", [0, 2])
@pytest.mark.parametrize("steps", [4, STEPS])
def test_its_count_of_epochs_goes_on_from_a_loaded_state(data, workers, steps):
    (loader := new(data)).set_epoch(2)
    state = loader.state_dict(steps)
    (loader := new(data)).load_state_dict(state)
    prepared = prepare(loader, workers)
    expected = epochs_of(data, 2, 3) if steps < STEPS else epochs_of(data, 2, 3, 4)
    assert ids(prepared) + ids(prepared) == expected[steps:]


@both_modes
def test_its_stateful_data_loader(data, dispatch_batches):
    options = {"dispatch_batches": dispatch_batches, "use_stateful_dataloader": True}
    prepared, whole = prepare(new(data), **options), epochs_of(data, 0, 1, 2, 3)
    states = [copy.deepcopy(prepared.state_dict()) for _ in range(2) for _ in prepared]
    for step, state in enumerate(states, start=1):
        prepared = prepare(new(data), **options)
        prepared.load_state_dict(state)
        assert ids(prepared) + ids(prepared) == whole[step : (step // STEPS + 2) * STEPS]


@pytest.mark.parametrize("workers", [0, 1])
def test_a_ragged_is_refused_where_it_would_be_cut(data, workers):
    loader = new(data, features={**FEATURES, "tags": VarLenFeature("int64")})
    with pytest.raises(ValueError, match="Ragged.*out of accelerator.prepare"):
        list(prepare(loader, workers))
    whole = next(iter(loader))["tags"]
    moved = next(iter(prepare(loader, workers, dispatch_batches=False)))["tags"]
    assert [part.tolist() for part in moved] == [part.tolist() for part in whole]
    assert all(part.is_meta for part in accelerate.utils.send_to_device(whole, "meta"))
