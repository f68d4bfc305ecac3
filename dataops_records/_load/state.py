"""The string of `state_after`: how far a run has come, and in which order of which data.

Its fields, joined by ".": the version, the order, its seed and window, digests of the files and of
the selection, the position, the layout, and a checksum. Users store it, so none may change.
"""

import zlib
from typing import NamedTuple

_VERSION = "dataops1"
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

    def __str__(self) -> str:
        layout = "_".join("x".join(map(str, run)) for run in self.layout)
        text = ".".join([_VERSION, *self.order, str(self.position), layout])
        return f"{text}.{zlib.crc32(text.encode()):08x}"

    @classmethod
    def parse(cls, text: str) -> "State":
        try:
            _, *order, position, layout, _ = text.strip().split(".")
            runs = tuple(tuple(map(int, run.split("x"))) for run in layout.split("_") if run)
            state = cls(Order(*order), int(position), runs)
            numbers = [state.position, *(number for run in runs for number in run)]
            if str(state) == text.strip() and all(0 <= number < 2**63 for number in numbers):
                return state
        except (TypeError, ValueError):
            pass
        raise ValueError(
            f"start={text[:200]!r} is damaged, or did not come from this release's state_after"
        )

    def check(self, order: Order) -> None:
        """Raises ValueError, which names what differs, unless it belongs to `order`."""
        differences = [
            _DIGESTS.get(name, f"{name}={then}, not {now}")
            for name, then, now in zip(Order._fields, self.order, order, strict=True)
            if then != now and (name in _DIGESTS or (then and now))
        ]
        if differences:
            raise ValueError(f"`start` was saved with {'; and with '.join(differences)}")
