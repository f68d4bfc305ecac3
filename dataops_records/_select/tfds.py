"""Finds the splits of a folder that TensorFlow Datasets has prepared."""

import json
import os
import re
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from dataops_records._index.indexer import Indexer
from dataops_records._select.filters import Term
from dataops_records._storage.paths import expand, names_in, read_small, shown

INFO = b"dataset_info.json"
_USUAL_TEMPLATE = "{DATASET}-{SPLIT}.{FILEFORMAT}-{SHARD_X_OF_Y}"
_MAX_SHARDS = 10**6
_INDEX, _TOTAL = b"\0index", b"\0total"  # Placeholders that no file name can hold.


class Split(NamedTuple):
    """What dataset_info.json says of one split."""

    template: bytes  # The path of a shard, with the two placeholders.
    lengths: list[int]  # Of each shard. Old versions of TFDS did not state them.
    shards: int  # 0 if it is not stated.
    has_data: bool

    def paths(self) -> list[bytes]:
        """Of all shards, whether they exist or not. An empty split has none."""
        count = self.shards or self._shards_in_folder() or int(self.has_data)
        digits = max(len(str(count)), 5)
        template = self.template.replace(_TOTAL, b"%0*d" % (digits, count))
        return [template.replace(_INDEX, b"%0*d" % (digits, number)) for number in range(count)]

    def _shards_in_folder(self) -> int:
        folder, name = os.path.split(self.template)
        pattern = re.escape(name).replace(_INDEX, rb"(?P<index>\d{1,6})", 1)
        matcher = re.compile(pattern.replace(_TOTAL, rb"(?P<total>\d{1,6})", 1))
        found = [each.groupdict() for each in map(matcher.fullmatch, names_in(folder)) if each]
        counts = (int(each.get("total") or int(each.get("index") or 0) + 1) for each in found)
        return max(counts, default=0)


class Shard(NamedTuple):
    path: bytes
    length: int
    wanted: range


def _split(folder: bytes, info: Any, split: Any) -> Split:
    index, total = _INDEX.decode(), _TOTAL.decode()
    name = (split.get("filepathTemplate") or _USUAL_TEMPLATE).format(
        DATASET=info["name"],
        SPLIT=split["name"],
        FILEFORMAT="tfrecord",
        SHARD_INDEX=index,
        NUM_SHARDS=total,
        SHARD_X_OF_Y=f"{index}-of-{total}",
    )
    lengths = list(map(int, split.get("shardLengths", ())))
    if not 0 <= (shards := len(lengths) or int(split.get("numShards", 0))) <= _MAX_SHARDS:
        raise ValueError(f"a split can have up to {_MAX_SHARDS} shards, got {shards}")
    sizes = split.get("numBytes", 0), split.get("statistics", {}).get("numExamples", 0)
    return Split(os.path.join(folder, os.fsencode(name)), lengths, shards, any(map(int, sizes)))


def splits_of(folder: bytes) -> dict[str, Split]:
    """By name.

    Raises:
        FileNotFoundError: If the folder has no dataset_info.json.
        ValueError: If that describes no TFDS dataset, or one without TFRecord files.
    """
    path = os.path.join(folder, INFO)
    try:
        text = read_small(path)
    except (FileNotFoundError, NotADirectoryError):
        raise FileNotFoundError(
            f"{shown(path)}: no such file. Splits have names only in the folder of one version "
            "of a TFDS dataset, such as mnist/3.0.1"
        ) from None
    try:
        info = json.loads(text)
        splits = {split["name"]: _split(folder, info, split) for split in info.get("splits", ())}
        formats = [info.get("fileFormat") or "tfrecord", *info.get("alternativeFileFormats", ())]
    except (ValueError, LookupError, TypeError, AttributeError, OverflowError) as error:
        raise ValueError(f"{shown(path)} does not describe a TFDS dataset: {error!r}") from None
    if "tfrecord" not in formats:
        raise ValueError(f"{shown(folder)} was prepared as {formats[0]}, not as tfrecord")
    return splits


def _counted(paths: list[bytes]) -> list[int]:
    manifest = Indexer(b"").manifest(expand(paths), announce=True)
    return [summary.slots for summary in manifest.summaries]


def shards_of(folder: bytes, terms: Sequence[Term]) -> Iterator[Shard]:
    """The shards that hold the records of `terms`, in that order."""
    splits = splits_of(folder)
    for term in terms:
        is_all = term.text == "all"
        if term.name not in splits and not is_all:
            raise ValueError(f"{term.text!r}: the splits of {shown(folder)} are {list(splits)}")
        for name in splits if is_all else [term.name]:
            paths = splits[name].paths()
            lengths = splits[name].lengths or _counted(paths)
            wanted, first = term.among(sum(lengths), lengths), 0
            for path, length in zip(paths, lengths, strict=True):
                if own := range(max(wanted.start - first, 0), min(wanted.stop - first, length)):
                    yield Shard(path, length, own)
                first += length
