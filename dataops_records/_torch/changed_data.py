"""What `on_change="next_epoch"` makes of a `TFRecordLoader`'s state."""

from collections.abc import Mapping
from typing import Any

from dataops_records._load.batches import Batches


def after_change(
    state: Mapping[str, Any], run: Batches, passes: int | None, *, keeps_epoch: bool
) -> dict[str, Any]:
    """A state of the new data. `run` is the state's iteration, from the next pass on.

    If that iteration has no pass left, the result is of the next one, and its `cut_epoch` is the
    state's own epoch. A loop that still chooses that one gets no batches from it.
    """
    epoch, length = state["epoch"], (passes or 0) * run.num_records
    if state["worker"]:
        # Each worker has a position of its own, and near the end of a pass they would disagree.
        if passes != 1:
            raise ValueError(
                'on_change="next_epoch" can take the states of several workers only with epochs=1. '
                "Save the state with state_dict(steps), or with num_workers=0."
            )
        return {**state, "start": (epoch + 1) * length}
    start = max(run.plan.position, epoch * length)
    if keeps_epoch or not length or start < (epoch + 1) * length:
        return {**state, "start": start}
    return {**state, "epoch": epoch + 1, "start": start, "cut_epoch": epoch}
