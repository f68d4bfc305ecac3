"""`load(on_change="next_epoch")`."""

import pytest
from numbered_examples import ID, add_file, column
from records import every_shuffle

import dataops_records as records
import tensorflow_dataops as dataops


@every_shuffle
@pytest.mark.parametrize("load", [records.load, dataops.load], ids=["numpy", "tf"])
def test_a_state_of_other_files_begins_the_next_epoch(tmp_path, caplog, load, shuffle):
    def run(**more):
        return load(tmp_path, 10, features=ID, shuffle=shuffle, epochs=4, **more)

    add_file(tmp_path, "a", range(30))
    epochs = {0: 0, 1: 1, 3: 1, 4: 2, 9: 3, 10: 4, 12: 4}  # By steps taken.
    states = {steps: run().state_after(steps) for steps in epochs}
    assert column(run(start=states[4], on_change="next_epoch")) == column(run())[40:]
    assert "has changed" not in caplog.text

    add_file(tmp_path, "b", range(30, 70))
    whole = column(run())
    for steps, epoch in epochs.items():
        assert column(run(start=states[steps], on_change="next_epoch")) == whole[70 * epoch :]
    assert caplog.text.count("has changed") == len(epochs)
    with pytest.raises(ValueError, match='other files.*on_change="next_epoch"'):
        run(start=states[1])


def test_a_split_may_shrink_but_the_order_must_stay(tmp_path):
    def run(**more):
        train, _ = records.split(tmp_path, [0.8, 0.2], by="id")
        options = {"features": ID, "shuffle": True, "epochs": None, "on_change": "next_epoch"}
        return records.load(train, 10, **options | more)

    add_file(tmp_path, "a", range(20))
    add_file(tmp_path, "b", range(20, 200))
    state = run().state_after(12)
    (tmp_path / "b").unlink()
    assert run(start=state).plan.position == run().num_records
    assert run(shard=(1, 3)).replace(start=state).plan.position == run().num_records
    with pytest.raises(ValueError, match="seed=0, not 1") as refusal:
        run(start=state, seed=1)
    assert "on_change" not in str(refusal.value)
    with pytest.raises(ValueError, match="on_change must be"):
        run(on_change="ignore")


def test_both_versions_of_a_state_stay_readable(tmp_path):
    path = add_file(tmp_path, "a", range(50))
    for state, epoch in [
        ("dataops1.None...281e1c60a26e..120..562f3846", 3),
        ("dataops2.None...281e1c60a26e..120..20.8ac383bb", 6),
    ]:
        resumed = records.load(path, 5, epochs=None, start=state, on_change="next_epoch")
        assert resumed.plan.position == 50 * epoch
