"""Counts which features records have, of what type and length."""

from collections import Counter, defaultdict
from dataclasses import dataclass, field

from dataops_records._base.examples import Feature, decode
from dataops_records.cli.contents import Contents
from dataops_records.cli.output import MinMax

_EXAMINED_VALUES = 32  # Of one list of strings, which may have thousands of words.


@dataclass
class FeatureStats:
    """One feature, or one feature list."""

    present: int = 0  # In how many records.
    kinds: set[str] = field(default_factory=set)
    length: MinMax = field(default_factory=MinMax)  # Of each step, in a feature list.
    steps: MinMax = field(default_factory=MinMax)
    lengths: Counter[int] = field(default_factory=Counter)  # A record's values, or its steps.
    contents: Contents = field(default_factory=Contents)  # Of its bytes values.

    def add_values(self, feature: Feature) -> None:
        self.length.add(len(feature.values))
        if feature.kind:
            self.kinds.add(feature.kind)
        if feature.kind == "bytes":
            for value in feature.values[:_EXAMINED_VALUES]:
                self.contents.add(value)


class DatasetStats:
    def __init__(self) -> None:
        self.formats: Counter[str] = Counter(Example=0, SequenceExample=0, other=0)
        self.features: defaultdict[bytes, FeatureStats] = defaultdict(FeatureStats)
        self.feature_lists: defaultdict[bytes, FeatureStats] = defaultdict(FeatureStats)

    @property
    def decoded(self) -> int:
        return self.formats.total()

    @property
    def examples(self) -> int:
        """Examples and SequenceExamples."""
        return self.decoded - self.formats["other"]

    def add(self, payload: bytes, *, is_typical: bool = True) -> None:
        """A record that was chosen for its size is not typical, and would skew the quantiles."""
        if (example := decode(payload)) is None:
            self.formats["other"] += 1
            return
        self.formats["Example" if example.feature_lists is None else "SequenceExample"] += 1
        for name, feature in example.features.items():
            stats = self.features[name]
            stats.present += 1
            stats.add_values(feature)
            if is_typical:
                stats.lengths[len(feature.values)] += 1
        for name, steps in (example.feature_lists or {}).items():
            stats = self.feature_lists[name]
            stats.present += 1
            stats.steps.add(len(steps))
            if is_typical:
                stats.lengths[len(steps)] += 1
            for step in steps:
                stats.add_values(step)
