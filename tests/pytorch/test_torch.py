"""`TFRecordLoader`: alone, under data loaders, and on two ranks."""

import copy
import json
from itertools import islice
from pathlib import Path
from types import SimpleNamespace

import pytest
from records import flat, flip, offsets, outputs_of, run_python, start_python, write, write_shards

import dataops_records
from dataops_records import FixedLenFeature, VarLenFeature

torch = pytest.importorskip("torch")
StatefulDataLoader = pytest.importorskip("torchdata.stateful_dataloader").StatefulDataLoader

from torch.utils.data import DataLoader  # noqa: E402

from dataops_records.torch import TFRecordLoader  # noqa: E402

pytestmark = pytest.mark.filterwarnings(
    "ignore:This DataLoader will create", "ignore:.*set_vital", r"ignore:.*os\.fork\(\) was called"
)
ORDER = {"shuffle": True, "seed": 3, "window_bytes": 400}


@pytest.fixture
def paths(tmp_path):
    return write_shards(tmp_path, [20, 3, 30])[0]


def numbers(batches):
    return [list(map(int, batch)) for batch in batches]


def epoch_of(paths, epoch):
    return numbers(dataops_records.load(paths, 5, start=53 * epoch, epochs=epoch + 1, **ORDER))


def new(paths, batch_size=5, **options):
    return TFRecordLoader(paths, batch_size, **{**ORDER, **options})


def stored(state):
    return json.loads(json.dumps(state))


def test_numbers_are_tensors_and_bytes_stay_bytes(tmp_path):
    columns = {"x": [[0.5, 1], [2, 3]], "ids": [[1, 2, 3], [4]], "name": [b"a\0", b""]}
    path = write(tmp_path / "a", dataops_records.encode_examples(columns))
    features = {
        "x": FixedLenFeature([2], "float32"),
        "ids": VarLenFeature("int64"),
        "name": FixedLenFeature([], "bytes"),
    }
    loader = TFRecordLoader(path, 2, features=features)
    for (batch,) in (loader, DataLoader(loader, batch_size=None, num_workers=1)):
        assert torch.equal(batch["x"], torch.tensor(columns["x"]))
        assert torch.equal(batch["ids"].values, torch.tensor([1, 2, 3, 4]))
        assert torch.equal(batch["ids"].row_splits, torch.tensor([0, 3, 4]))
        assert list(batch["name"]) == columns["name"]


def test_an_iteration_is_the_epoch_that_was_set(paths):
    loader = new(paths)
    assert (len(loader), loader.num_records, loader.epoch) == (11, 53, 0)
    assert numbers(loader) == numbers(loader) == epoch_of(paths, 0)
    loader.set_epoch(4)
    assert numbers(loader) == epoch_of(paths, 4) != epoch_of(paths, 0)


def test_several_passes_and_endless_ones(paths):
    twice = new(paths, epochs=2)
    twice.set_epoch(1)
    assert numbers(twice) == epoch_of(paths, 2) + epoch_of(paths, 3)
    endless = new(paths, epochs=None, start=50)
    assert numbers(islice(endless, 12)) == epoch_of(paths, 0)[10:] + epoch_of(paths, 1)
    with pytest.raises(TypeError):
        len(endless)


@pytest.mark.parametrize(
    "workers, context, persistent",
    [
        (0, None, False),
        (1, "fork", False),
        (3, "fork", True),
        (13, "fork", False),
        (2, "spawn", True),
    ],
)
def test_workers_give_the_same_batches(paths, workers, context, persistent):
    loader = copy.deepcopy(new(paths))
    next(iter(loader))  # The parent's threads are running at the fork.
    options = {"multiprocessing_context": context, "persistent_workers": persistent}
    batches = DataLoader(loader, batch_size=None, num_workers=workers, **options)
    assert len(batches) == 11
    for epoch in (0, 1):
        loader.set_epoch(epoch)
        assert numbers(batches) == epoch_of(paths, epoch)


def test_it_resumes_after_every_step(paths):
    loader, expected = new(paths), epoch_of(paths, 2)
    loader.set_epoch(2)
    states = [loader.state_dict(), *(loader.state_dict() for _ in loader), loader.state_dict()]
    for steps, state in enumerate(states):
        resumed = new(paths)
        resumed.load_state_dict(stored(state))
        assert resumed.state_dict() == state
        resumed.set_epoch(resumed.epoch)
        assert numbers(resumed) == expected[steps:]
        assert numbers(resumed) == expected
        assert numbers(new(paths, start=state["start"]))[:1] == (
            expected[steps : steps + 1] or epoch_of(paths, 3)[:1]
        )


def test_another_epoch_drops_a_loaded_state(paths):
    loader = new(paths)
    loader.load_state_dict(loader.state_dict(4))
    loader.set_epoch(1)
    assert numbers(loader) == epoch_of(paths, 1)


def test_it_resumes_on_more_ranks(paths):
    first = [new(paths, shard=(rank, 2)) for rank in range(2)]
    seen = flat(flat(numbers(islice(loader, 2)) for loader in first))
    assert first[0].state_dict() == first[1].state_dict()
    for rank in range(3):
        loader = new(paths, 4, shard=(rank, 3))
        loader.load_state_dict(first[0].state_dict())
        seen += flat(numbers(DataLoader(loader, batch_size=None, num_workers=2)))
    assert sorted(seen) == list(range(53))


def test_a_plain_data_loader_resumes_from_a_count_of_steps(paths):
    state, expected = new(paths).state_dict(), epoch_of(paths, 0)
    for workers, done in [(2, 0), (3, 3), (1, 6)]:
        loader = new(paths)
        loader.load_state_dict(state)
        batches = DataLoader(loader, batch_size=None, num_workers=workers)
        assert numbers(islice(batches, 3)) == expected[done : done + 3]
        with pytest.raises(RuntimeError, match="state_dict.steps"):
            loader.state_dict()
        state = loader.state_dict(3)
    assert numbers(batches) == expected  # A state holds for one iteration.


def test_a_state_cannot_reach_running_workers(paths):
    loader = new(paths)
    batches = DataLoader(loader, batch_size=None, num_workers=1, persistent_workers=True)
    assert len(numbers(batches)) == 11
    loader.load_state_dict(loader.state_dict(3))
    with pytest.raises(RuntimeError, match="persistent workers"):
        numbers(batches)
    batches._iterator._shutdown_workers()  # Left to the collector, this takes five seconds.


@pytest.mark.parametrize("workers, persistent", [(0, False), (3, False), (2, True)])
def test_stateful_data_loader(paths, workers, persistent):
    def stateful(epoch, state):
        loader = new(paths)
        options = {"num_workers": workers, "persistent_workers": persistent}
        batches = StatefulDataLoader(loader, batch_size=None, **options)
        batches.load_state_dict(state)
        loader.set_epoch(epoch)
        return loader, batches

    seen, state = [], {}
    for steps in (1, 4, 5, 1):
        _, batches = stateful(1, state)
        seen += numbers(islice(batches, steps))
        state = copy.deepcopy(batches.state_dict())
    assert seen == epoch_of(paths, 1)
    loader, batches = stateful(1, state)
    assert numbers(batches) == []
    finished = copy.deepcopy(batches.state_dict())
    loader.set_epoch(2)
    assert numbers(batches) == numbers(stateful(2, finished)[1]) == epoch_of(paths, 2)


def test_states_that_do_not_fit_are_refused(paths, monkeypatch):
    with pytest.raises(ValueError, match="seed=3, not 4"):
        new(paths, seed=4).load_state_dict(new(paths).state_dict())
    with pytest.raises(ValueError, match="did not come from"):
        new(paths).load_state_dict({"epoch": 1})
    monkeypatch.setattr(
        dataops_records.torch, "get_worker_info", lambda: SimpleNamespace(id=1, num_workers=2)
    )
    with pytest.raises(ValueError, match="batches of 5 on 1 shards, not .* batches of 4"):
        new(paths, 4).load_state_dict(new(paths).state_dict())


def test_it_goes_on_after_an_error_and_keeps_its_place(tmp_path):
    records = dataops_records.encode_examples({"n": [[0], [1], [2, 2], [3], [4], [5], [6], [7]]})
    path = flip(write(tmp_path / "a", records), offsets(records)[4] + 13)
    loader = TFRecordLoader(path, 2, features={"n": FixedLenFeature([], "int64")})
    iterator = iter(loader)
    assert next(iterator)["n"].tolist() == [0, 1]
    with pytest.raises(ValueError):
        next(iterator)
    with pytest.raises(dataops_records.DataLossError):
        next(iterator)
    assert next(iterator)["n"].tolist() == [5]
    loader.load_state_dict(loader.state_dict())
    assert [batch["n"].tolist() for batch in loader] == [[6, 7]]


def test_two_gloo_ranks_take_each_record_once_in_equally_many_steps(paths, tmp_path):
    script, environment = Path(__file__).with_name("torch_rank.py"), {"GLOO_SOCKET_IFNAME": "lo"}
    ranks = [
        start_python(script, tmp_path / "meeting", rank, *paths, env=environment)
        for rank in range(2)
    ]
    first, second = map(json.loads, outputs_of(ranks))
    assert list(first) == ["direct", "fork", "spawn"]
    for name in first:
        assert len(first[name]) == len(second[name]) == 6
        assert sorted(flat(first[name] + second[name])) == list(range(53))


def test_the_package_does_not_import_torch():
    run_python("-c", "import sys, dataops_records; assert 'torch' not in sys.modules")
