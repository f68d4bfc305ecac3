"""Finds the columns of records that come with no specs."""

import difflib
from dataclasses import dataclass
from typing import NamedTuple

from dataops_records import _native
from dataops_records._scan.samples import Sample
from dataops_records._scan.table import TableColumn, name_of

_RECORDS_FOR_SUGGESTIONS = 100


class Sighting(NamedTuple):
    """What a feature holds where it is of one kind."""

    dtype: str
    records: int
    is_scalar: bool
    is_text: bool
    first_record: str


def _column(key: bytes, seen: list[Sighting], *, is_list: bool, skips: bool) -> TableColumn:
    if len(seen) > 1 and not skips:
        places = " and ".join(f"{each.dtype} in {each.first_record}" for each in seen)
        raise ValueError(
            f"feature {name_of(key)!r} is {places}. A column has one kind, even with "
            "infer_records=None. Leave it out of `features`, or keep the records of the commoner "
            'kind with on_mismatch="skip".'
        )
    usual = max(seen, key=lambda each: each.records, default=Sighting("null", 0, True, False, ""))
    dtype = "text" if usual.dtype == "bytes" and usual.is_text else usual.dtype
    shape = (-1,) * (is_list + (not usual.is_scalar))
    return TableColumn(name_of(key), key, dtype, shape, is_list, is_inferred=True, is_nullable=True)


@dataclass(frozen=True)
class Inference:
    sample: Sample
    records: int | None  # How many to look at, or None for all.
    skips: bool  # Whether records that do not fit will be skipped.

    def columns(
        self, features: list[bytes] | None, lists: list[bytes] | None, *, either: bool
    ) -> tuple[list[TableColumn], bool]:
        """The columns of these keys, and whether they come from only some of the records.

        None stands for all keys. With `either`, one of `features` may be a feature list's too.
        """
        if either:
            lists = features
        surveyor = _native.Surveyor(features, lists)
        is_sampled = self.sample.survey(surveyor, self.records)
        context, steps, malformed = surveyor.findings()
        if malformed and not (context or steps):
            raise ValueError(f"scan needs Examples or SequenceExamples: {malformed}")
        found = context, steps
        for is_list, keys in enumerate((features, lists)):
            for key in keys or ():
                if key not in found[is_list] and not (either and key in found[not is_list]):
                    self._refuse_unseen(key, is_sampled, is_list=bool(is_list))
                    found[is_list][key] = []
        columns = [
            _column(key, list(map(Sighting._make, seen)), is_list=bool(is_list), skips=self.skips)
            for is_list, sightings in enumerate(found)
            for key, seen in sightings.items()
        ]
        return columns, is_sampled

    def _refuse_unseen(self, key: bytes, is_sampled: bool, *, is_list: bool) -> None:
        """Where no record has any feature, a name may be right, and its column is all null."""
        surveyor = _native.Surveyor(None, None)
        is_partial = self.sample.survey(surveyor, _RECORDS_FOR_SUGGESTIONS)
        features, lists, _ = surveyor.findings()
        if not (features or lists or is_partial):
            return
        if key in (features if is_list else lists):
            kind = "a plain feature" if is_list else "a feature list"
            argument = "features" if is_list else "sequence_features"
            raise ValueError(f"{name_of(key)!r} is {kind}; name it in `{argument}`")
        where = f"none of {self.records} sampled records" if is_sampled else "no record"
        advice = " infer_records=None reads all of them." if is_sampled else ""
        like = difflib.get_close_matches(name_of(key), list(map(name_of, features | lists)), 10, 0)
        raise ValueError(f"{where} has {name_of(key)!r}.{advice} The closest names are {like}.")
