"""Tallies which features records have, of what type and length."""

from collections import Counter, defaultdict
from dataclasses import dataclass, field

from dataops_records.cli.examples import Feature, decode
from dataops_records.cli.output import Json


@dataclass
class Span:
    """The range of the numbers seen so far."""

    least: int | None = None
    most: int | None = None

    def add(self, number: int) -> None:
        if self.least is None or number < self.least:
            self.least = number
        if self.most is None or number > self.most:
            self.most = number

    def to_json(self) -> Json:
        return {"min": self.least, "max": self.most}

    def __str__(self) -> str:
        if self.least is None:
            return "-"
        return str(self.least) if self.least == self.most else f"{self.least} to {self.most}"


@dataclass
class Tally:
    """One feature, or one feature list."""

    present: int = 0  # In how many records.
    kinds: set[str] = field(default_factory=set)
    length: Span = field(default_factory=Span)  # Of each step, in a feature list.
    steps: Span = field(default_factory=Span)

    def add_values(self, feature: Feature) -> None:
        self.length.add(len(feature.values))
        if feature.kind:
            self.kinds.add(feature.kind)


class Census:
    def __init__(self) -> None:
        self.formats: Counter[str] = Counter(Example=0, SequenceExample=0, other=0)
        self.features: defaultdict[bytes, Tally] = defaultdict(Tally)
        self.feature_lists: defaultdict[bytes, Tally] = defaultdict(Tally)

    @property
    def decoded(self) -> int:
        return self.formats.total()

    @property
    def examples(self) -> int:
        """Of either sort."""
        return self.decoded - self.formats["other"]

    def add(self, payload: bytes) -> None:
        if (example := decode(payload)) is None:
            self.formats["other"] += 1
            return
        self.formats["Example" if example.feature_lists is None else "SequenceExample"] += 1
        for name, feature in example.features.items():
            tally = self.features[name]
            tally.present += 1
            tally.add_values(feature)
        for name, steps in (example.feature_lists or {}).items():
            tally = self.feature_lists[name]
            tally.present += 1
            tally.steps.add(len(steps))
            for step in steps:
                tally.add_values(step)
