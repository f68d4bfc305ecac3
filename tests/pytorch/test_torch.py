"""`TFRecordLoader`: alone, under data loaders, and on two ranks."""

import copy
import json
import multiprocessing
import pickle
from itertools import islice
from types import SimpleNamespace

import ml_dtypes
import numpy as np
import pytest
from records import flat, flip, offsets, run_python, write, write_shards

import dataops_records
from dataops_records import FixedLenFeature, Ragged, VarLenFeature

torch = pytest.importorskip("torch")
StatefulDataLoader = pytest.importorskip("torchdata.stateful_dataloader").StatefulDataLoader

from torch.utils.data import DataLoader  # noqa: E402
from torch.utils.data._utils.pin_memory import pin_memory  # noqa: E402

from dataops_records._torch import shared  # noqa: E402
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


def test_a_ragged_moves_as_a_tensor_does(monkeypatch):
    splits, words = torch.tensor([0, 2, 3]), np.array([b"a", b"b", b"c"], object)
    nested = Ragged(Ragged(torch.arange(3), splits), torch.tensor([0, 2]))
    for moved in (
        nested.to("meta", torch.float16, non_blocking=True),
        nested.to(device="meta", dtype=torch.float16),
        nested.to(torch.empty(0, device="meta", dtype=torch.float16)),
    ):
        tensors = [*moved.values, moved.row_splits]
        assert [tensor.dtype for tensor in tensors] == [torch.float16, torch.int64, torch.int64]
        assert all(tensor.is_meta for tensor in tensors)
    moved = Ragged(words, splits).to("meta")
    assert moved.values is words and moved.row_splits.is_meta
    assert Ragged(words, splits.numpy()).to("meta").row_splits.tolist() == [0, 2, 3]
    assert nested.cpu().values.values.tolist() == [0, 1, 2]
    for method in ("pin_memory", "cuda"):  # The real ones need a GPU.
        monkeypatch.setattr(torch.Tensor, method, lambda tensor: tensor.to("meta"))
        assert getattr(nested, method)().values.values.is_meta
    assert pin_memory({"x": nested})["x"].row_splits.is_meta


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


@pytest.mark.parametrize("workers, persistent", [(0, False), (3, False), (2, True)])
def test_stateful_data_loader_saved_on_the_last_batch(paths, workers, persistent):
    def stateful(epoch, state):
        loader = new(paths)
        options = {"num_workers": workers, "persistent_workers": persistent}
        batches = StatefulDataLoader(loader, batch_size=None, **options)
        batches.load_state_dict(copy.deepcopy(state))
        loader.set_epoch(epoch)
        return batches

    state = {}
    for epoch, start, stop in [(0, 0, 11), (1, 0, 1), (1, 1, 11), (2, 0, 4)]:
        batches = stateful(epoch, state)
        assert numbers(islice(batches, stop - start)) == epoch_of(paths, epoch)[start:stop]
        state = copy.deepcopy(batches.state_dict())
    assert sorted(numbers(stateful(3, state))) == sorted(epoch_of(paths, 3))


def test_stateful_data_loader_goes_back_to_an_earlier_epoch(paths):
    loader = new(paths)
    batches = StatefulDataLoader(loader, batch_size=None)
    batches.state_dict()  # This makes the next iterator.
    loader.set_epoch(1)
    assert numbers(islice(batches, 4)) == epoch_of(paths, 1)[:4]
    state = batches.state_dict()
    loader.set_epoch(2)
    assert numbers(batches) == epoch_of(paths, 2)
    batches.load_state_dict(state)
    assert numbers(batches) == epoch_of(paths, 1)[4:]


def test_an_iterator_keeps_the_epoch_that_it_was_made_in(paths):
    loader = new(paths)
    first = iter(loader)
    loader.set_epoch(1)
    assert numbers(first) == epoch_of(paths, 0)


def test_the_same_order_again_is_reported_once(paths, caplog):
    def warnings_after(loader, iterations):
        caplog.clear()
        for _ in range(iterations):
            iter(loader)
            next(iter(loader))
        return caplog.text.count("set_epoch")

    loader = new(paths)
    assert [warnings_after(loader, iterations) for iterations in (1, 1, 2)] == [0, 1, 0]
    assert warnings_after(new(paths, shuffle=None), 2) == 0
    (chosen := new(paths)).set_epoch(0)
    assert warnings_after(chosen, 2) == 0
    loader = new(paths)
    numbers(DataLoader(loader, batch_size=None, num_workers=2))
    loader.load_state_dict(loader.state_dict(1))
    assert [warnings_after(loader, 1) for _ in range(2)] == [0, 1]


def test_ranks_that_inherit_a_loader_do_not_share_its_state(paths):
    loader, context = new(paths, start=50), multiprocessing.get_context("fork")

    def rank():
        assert len(numbers(DataLoader(loader, batch_size=None, num_workers=1))) == 1
        loader.set_epoch(7)

    process = context.Process(target=rank)
    process.start()
    process.join()
    assert process.exitcode == 0
    assert numbers(loader) == epoch_of(paths, 0)[10:]


def test_a_pickle_of_the_first_release_opens(paths):
    class Old:
        def __init__(self, name, **fields):
            self.name, self.fields = name, fields

        def __reduce__(self):
            return object.__new__, (getattr(dataops_records.torch, self.name),), self.fields

    def integers(*values):
        return Old("_Shared", cells=torch.tensor(values))

    (current := new(paths)).set_epoch(2)
    old = Old(
        "TFRecordLoader",
        _passes=1,
        _batches=current._batches,
        _given_shard=None,
        _parents_shard=(0, 1),
        _chosen_epoch=integers(2),
        _read_by_workers=integers(0),
        _loads=integers(1),
        _loads_seen=1,
        _resume=Old("_Resume", state=current.state_dict(4), _begun=integers(*[0] * 4096)),
        _progress=None,
    )
    assert numbers(pickle.loads(pickle.dumps(old))) == epoch_of(paths, 2)[4:]


@pytest.mark.parametrize("name", ["bfloat16", "float8_e4m3fn"])
def test_floats_that_numpy_lacks(paths, name):
    def prepare(record):
        values = [int(record) % 8, 0.5]
        return np.array(values, getattr(ml_dtypes, name)), torch.tensor(values).to(dtype)

    dtype = getattr(torch, name)
    for start, expected in [(51, [[4, 0.5]]), (52, [])]:
        loader = TFRecordLoader(paths, 1, map=prepare, start=start, shard=(1, 2))
        for tensor in next(iter(loader)):
            assert (tensor.dtype, tensor.shape[1:]) == (dtype, (2,))
            assert tensor.float().tolist() == expected


def test_states_that_do_not_fit_are_refused(paths, monkeypatch):
    with pytest.raises(ValueError, match="seed=3, not 4"):
        new(paths, seed=4).load_state_dict(new(paths).state_dict())
    with pytest.raises(ValueError, match="did not come from"):
        new(paths).load_state_dict({"epoch": 1})
    monkeypatch.setattr(shared, "get_worker_info", lambda: SimpleNamespace(id=1, num_workers=2))
    with pytest.raises(ValueError, match="batches of 5 on 1 shards, not .* batches of 4"):
        new(paths, 4).load_state_dict(new(paths).state_dict())


def test_it_goes_on_after_an_error_and_keeps_its_state(tmp_path):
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


def test_the_package_does_not_import_torch():
    run_python("-c", "import sys, dataops_records; assert 'torch' not in sys.modules")
