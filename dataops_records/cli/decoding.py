"""`dataops verify --decode`: finds the records whose images or arrays cannot be decoded.

A value that is garbage does not show that it was meant to be an image. So a sample of each folder
first tells which features hold images or arrays, and then all their values must decode. Nothing
marks a raw or zlib array, so those are checked only where TFDS's features.json describes them.
"""

import os
import threading
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from dataops_records import _native
from dataops_records._base import examples
from dataops_records._load.tfds import entries_of
from dataops_records._schema.arrays import array_parser, array_schema
from dataops_records._schema.decoded import ArrayFeature, DecodedSpec, whole_image
from dataops_records.cli.completeness import TfdsSplit
from dataops_records.cli.contents import encoding_of
from dataops_records.cli.feature_stats import DatasetStats, FeatureStats
from dataops_records.cli.output import Json, as_text, plural, warn
from dataops_records.cli.parallel import Job, for_each_file
from dataops_records.cli.reports import FileReport, framed_size

_SAMPLED_FILES, _SAMPLED_RECORDS, _SAMPLED_BYTES = 16, 64, 16 * 2**20  # The last two, of each file.
_LISTED, _LISTED_PER_FILE = 100_000, 100  # Of bad records: each file gets its share, or the second.
_BATCH_BYTES = 32 * 2**20  # Of raw and zlib arrays, once decoded.
_NAME = "value"


class BadRecord(NamedTuple):
    record: int
    feature: str | None
    cause: str


@dataclass
class DecodeReport(FileReport):
    decoded: Counter[str] = field(default_factory=Counter)  # Images and arrays, good or bad.
    bad_records: int = 0
    listed: list[BadRecord] = field(default_factory=list)  # The first of them.

    def problems(self) -> Iterator[str]:
        yield from super().problems()
        for record, feature, cause in self.listed:
            subject = "it" if feature is None else f"feature {feature!r}"
            yield f"{self.name}: record {record}: {subject} {cause}"
        if others := self.bad_records - len(self.listed):
            yield f"{self.name}: and {plural(others, 'more bad record')}"

    def to_json(self) -> Json:
        return super().to_json() | {
            "ok": self.ok and not self.bad_records,
            "bad_records": self.bad_records,
            "undecodable": [bad._asdict() for bad in self.listed],
        }


def _parser(spec: DecodedSpec) -> _native.ArrayParser:
    return array_parser(array_schema({_NAME: spec}, None))


def _cause(problem: str) -> str:
    """Without the name of our own spec."""
    return problem.removeprefix(f"feature '{_NAME}' ")


def _bytes_values(example: examples.Example) -> Iterator[tuple[bytes, bool, bytes]]:
    """Each with its feature's name, and whether that is a feature list."""
    for name, feature in example.features.items():
        if feature.kind == "bytes":
            yield from ((name, False, value) for value in feature.values)
    for name, steps in (example.feature_lists or {}).items():
        for step in steps:
            if step.kind == "bytes":
                yield from ((name, True, value) for value in step.values)


class _Decoder:
    """Checks the records of one folder. Threads may share it."""

    def __init__(self, sample: DatasetStats, arrays: dict[str, ArrayFeature]) -> None:
        self._stats: dict[tuple[bytes, bool], FeatureStats] = {
            (name, is_list): stats
            for is_list, group in ((False, sample.features), (True, sample.feature_lists))
            for name, stats in group.items()
        }
        self._expected = {key: stats.contents.encoding for key, stats in self._stats.items()}
        self._images = _parser(whole_image(_NAME))
        self._arrays = {
            name: (array_parser(array_schema({name: spec}, None)), _array_bytes(spec))
            for name, spec in arrays.items()
        }

    def _encoding(self, name: bytes, is_list: bool, value: bytes) -> str | None:
        """What `value` must decode as."""
        if expected := self._expected.get((name, is_list)):
            return expected
        stats = self._stats.get((name, is_list))
        if stats and not stats.contents.is_text and not stats.contents.encodings:
            return None  # Raw numbers, which may begin as an image does by chance.
        return "image" if encoding_of(value) == "image" else None

    def check(self, records: list[bytes], decoded: Counter[str]) -> Iterator[BadRecord]:
        """Gives every problem, in any order. `record` is an index in `records`.

        `decoded` counts the images and arrays of their file, and is updated.
        """
        images: list[bytes] = []
        owners: list[tuple[int, bytes]] = []
        unparsed: list[int] = []
        for row, record in enumerate(records):
            if (example := examples.decode(record)) is None:
                unparsed.append(row)
                continue
            for name, is_list, value in _bytes_values(example):
                if (encoding := self._encoding(name, is_list, value)) == "image":
                    images.append(examples.of_one_value(_NAME.encode(), value))
                    owners.append((row, name))
                elif encoding:
                    decoded["arrays"] += 1
                    try:  # It compares the header with the values, and any values are valid.
                        _native.array_header(value, encoding)
                    except ValueError as error:
                        yield BadRecord(row, as_text(name), str(error))
        decoded["images"] += len(images)
        if decoded.total():  # A file of other records, such as TensorBoard's events, is not bad.
            yield from (BadRecord(row, None, "is not an Example") for row in unparsed)
        for index, problem in self._images.mismatches(images) if images else ():
            yield BadRecord(owners[index][0], as_text(owners[index][1]), _cause(problem))
        for key, (parser, row_bytes) in self._arrays.items():
            decoded["arrays"] += len(records)
            step = _BATCH_BYTES // row_bytes + 1
            for begin in range(0, len(records), step):
                for row, problem in parser.mismatches(records[begin : begin + step]):
                    yield BadRecord(begin + row, key, problem.removeprefix(f"feature {key!r} "))


def _array_bytes(spec: ArrayFeature) -> int:
    """At most, for one record. Nothing limits a ragged zlib array, so those go one at a time."""
    if spec.encoding == "zlib" and None in spec.shape:
        return _BATCH_BYTES + 1
    size = 8
    for side in spec.shape:
        size *= side or 1
    return size


def _sample(paths: Sequence[bytes]) -> dict[bytes, DatasetStats]:
    """The first records of some files in each folder. The full pass reports any damage."""
    by_folder = defaultdict(list)
    for path in paths:
        by_folder[os.path.dirname(path)].append(path)
    samples, lock = {folder: DatasetStats() for folder in by_folder}, threading.Lock()

    def add(job: Job) -> None:
        report = FileReport(job.path)
        for chunk in report.read():
            with lock:
                for record in chunk.payloads()[: _SAMPLED_RECORDS - report.records]:
                    samples[os.path.dirname(job.path)].add(record)
            size = report.stream_bytes + framed_size(chunk)
            if report.records + chunk.records >= _SAMPLED_RECORDS or size >= _SAMPLED_BYTES:
                break

    chosen = [path for own in by_folder.values() for path in own[:: len(own) // _SAMPLED_FILES + 1]]
    for_each_file("Sampling", chosen, add)
    return samples


def _tfds_arrays(folder: bytes) -> dict[str, ArrayFeature]:
    try:
        arrays = {e.name: e.spec for e in entries_of(folder) if isinstance(e.spec, ArrayFeature)}
        if arrays:
            array_schema(arrays, None)
        return arrays
    except (FileNotFoundError, ValueError) as error:
        warn(f"raw and zlib arrays are not checked: {error}")
        return {}


def decode_files(paths: Sequence[bytes], splits: Sequence[TfdsSplit]) -> list[DecodeReport]:
    """Checks every CRC too. `splits` are those of TFDS that the files belong to."""
    of_tfds = {os.path.dirname(path): split.folder for split in splits for path in split.paths}
    decoders = {
        folder: _Decoder(sample, _tfds_arrays(of_tfds[folder]) if folder in of_tfds else {})
        for folder, sample in _sample(paths).items()
    }
    room = max(_LISTED_PER_FILE, _LISTED // max(len(paths), 1))

    def decode_file(job: Job) -> DecodeReport:
        report, decoder = DecodeReport(job.path), decoders[os.path.dirname(job.path)]
        for chunk in report.read_as(job):
            numbers, by_row = report.numbers_in(chunk), {}
            for bad in decoder.check(chunk.payloads(), report.decoded):
                if bad.record not in by_row:
                    by_row[bad.record] = bad._replace(record=numbers[bad.record])
            report.bad_records += len(by_row)
            report.listed += [by_row[row] for row in sorted(by_row)[: room - len(report.listed)]]
        return report

    return for_each_file("Decoding", paths, decode_file)
