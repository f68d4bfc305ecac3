"""The string of `state_after`: how far a run has come, and in which order of which data.

Its fields, joined by ".": the version, the order, its seed and window, digests of the files and of
the selection, the position, the layout, and a checksum. Version 2 has the number of records in an
epoch before the checksum. Users store it, so none may change.
"""

import math
import zlib
from typing import NamedTuple

# What a field stands for, where its value tells a user nothing.
_DIGESTS = {
    "files": "other files, or the files have changed",
    "selection": "another selection or mix",
}

# Under shuffle=True, each earlier run of this epoch: its pipelines, their replicas, and the records
# that each replica took. Under "window", the batch size, pipelines, replicas and drop_remainder,
# which must not change within the epoch.
Layout = tuple[tuple[int, ...], ...]


class Order(NamedTuple):
    """What must stay the same."""

    shuffle: str
    seed: str
    window_bytes: str
    files: str
    selection: str


class State(NamedTuple):
    order: Order
    position: int
    layout: Layout
    records: int | None = None  # Of an epoch, which version 1 does not say.

    def __str__(self) -> str:
        layout = "_".join("x".join(map(str, run)) for run in self.layout)
        fields = ".".join([*self.order, str(self.position), layout])
        text = f"dataops1.{fields}" if self.records is None else f"dataops2.{fields}.{self.records}"
        return f"{text}.{zlib.crc32(text.encode()):08x}"

    @classmethod
    def parse(cls, text: str) -> "State":
        try:
            version, *fields, _ = text.strip().split(".")
            records = int(fields.pop()) if version == "dataops2" and fields else None
            *order, position, layout = fields
            runs = tuple(tuple(map(int, run.split("x"))) for run in layout.split("_") if run)
            state = cls(Order(*order), int(position), runs, records)
            numbers = [state.position, records or 0, *(number for run in runs for number in run)]
            if str(state) == text.strip() and all(0 <= number < 2**63 for number in numbers):
                return state
        except (TypeError, ValueError):
            pass
        raise ValueError(
            f"start={text[:200]!r} is damaged, or did not come from this release's state_after"
        )

    def has_other_data(self, order: Order) -> bool:
        """Whether the files or the selection differ from those of `order`, and nothing else."""
        same_data = order._replace(files=self.order.files, selection=self.order.selection)
        return same_data != order and not self._differences(same_data)

    def shows_first_epoch(self) -> bool:
        """Whether it plainly lies in epoch 0. It then needs no `records`, and stays version 1."""
        runs = self.layout if self.order.shuffle == "True" else ()
        return self.position == sum(map(math.prod, runs))

    def epochs_begun(self, records_now: int) -> int:
        """Of how many epochs it has taken records. For earlier releases' states it may guess."""
        if self.shows_first_epoch():
            return min(self.position, 1)
        return -(-self.position // max(self.records or records_now, 1))

    def _differences(self, order: Order) -> list[str]:
        return [
            _DIGESTS.get(name, f"{name}={then}, not {now}")
            for name, then, now in zip(Order._fields, self.order, order, strict=True)
            if then != now and (name in _DIGESTS or (then and now))
        ]

    def check(self, order: Order) -> None:
        """Raises ValueError, which names what differs, unless it belongs to `order`."""
        if differences := self._differences(order):
            advice = '. To go on with the data as it is now, pass on_change="next_epoch" to load.'
            raise ValueError(
                f"`start` was saved with {'; and with '.join(differences)}"
                + (advice if self.has_other_data(order) else "")
            )
