"""Finds the splits of a folder that TensorFlow Datasets has prepared."""

import json
import os
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from dataops_records._select.filters import Term
from dataops_records._storage.paths import as_text, read_small

_INFO = b"dataset_info.json"
_USUAL_TEMPLATE = "{DATASET}-{SPLIT}.{FILEFORMAT}-{SHARD_X_OF_Y}"


class Shard(NamedTuple):
    path: bytes
    length: int
    wanted: range


def _shards(info: Any, split: Any) -> Iterator[tuple[bytes, int]]:
    lengths = split.get("shardLengths", ())
    digits = max(len(str(len(lengths))), 5)
    total = f"{len(lengths):0{digits}}"
    for number, length in enumerate(lengths):
        index = f"{number:0{digits}}"
        name = (split.get("filepathTemplate") or _USUAL_TEMPLATE).format(
            DATASET=info["name"],
            SPLIT=split["name"],
            FILEFORMAT="tfrecord",
            SHARD_INDEX=index,
            NUM_SHARDS=total,
            SHARD_X_OF_Y=f"{index}-of-{total}",
        )
        yield os.fsencode(name), int(length)


def _splits(folder: bytes) -> dict[str, list[tuple[bytes, int]]]:
    path = os.path.join(folder, _INFO)
    try:
        text = read_small(path)
    except (FileNotFoundError, NotADirectoryError):
        raise FileNotFoundError(
            f"{as_text(path)}: no such file. Splits have names only in the folder of one version "
            "of a TFDS dataset, such as mnist/3.0.1"
        ) from None
    try:
        info = json.loads(text)
        splits = {split["name"]: list(_shards(info, split)) for split in info.get("splits", ())}
    except (ValueError, LookupError, TypeError, AttributeError) as error:
        raise ValueError(f"{as_text(path)} does not describe a TFDS dataset: {error!r}") from None
    if (kind := info.get("fileFormat") or "tfrecord") != "tfrecord":
        raise ValueError(f"{as_text(folder)} was prepared as {kind}, not as tfrecord")
    return splits


def shards_of(folder: bytes, terms: Sequence[Term]) -> Iterator[Shard]:
    """The shards that hold the records of `terms`, in that order."""
    splits = _splits(folder)
    for term in terms:
        is_all = term.text == "all"
        if term.name not in splits and not is_all:
            raise ValueError(f"{term.text!r}: the splits of {as_text(folder)} are {list(splits)}")
        for name in splits if is_all else [term.name]:
            lengths = [length for _, length in splits[name]]
            wanted, first = term.among(sum(lengths), lengths), 0
            for file, length in splits[name]:
                if own := range(max(wanted.start - first, 0), min(wanted.stop - first, length)):
                    yield Shard(os.path.join(folder, file), length, own)
                first += length
