"""`tfds_features`, which reads the features.json of a folder of TensorFlow Datasets."""

import functools
import os
from typing import Any

from dataops_records import _native
from dataops_records._base import examples
from dataops_records._base.errors import logger
from dataops_records._schema.tfds_json import leaves_of
from dataops_records._schema.tfds_specs import Entry, record_entries, step_entries
from dataops_records._select.tfds import splits_of
from dataops_records._storage.paths import PathLike, as_text, expand, read_small, shown


def tfds_features(folder: PathLike, under: str | None = None) -> dict[str, Any]:
    """Returns the `features` that read a dataset of TensorFlow Datasets (TFDS), decoded.

    Names are flat, as in "objects/bbox". A warning names each feature that comes in another form
    than TFDS gives it, such as a sequence of images, which comes as bytes.

    Args:
        folder: That of one version of a prepared dataset, such as mnist/3.0.1.
        under: The name of a sequence, such as "steps". The specs then describe one of its steps.
            They are named without that prefix, and `key` is the stored name. Strings keep it.

    Raises:
        FileNotFoundError: If the folder has no features.json.
        ValueError: If that file is malformed, or `under` names no sequence.
    """
    if not isinstance(under, str | None):
        raise TypeError(f"`under` must be the name of a sequence, got {under!r}")
    entries = entries_of(os.fsencode(folder), under)
    if caveats := [f"\n  {entry.name!r}: {entry.caveat}" for entry in entries if entry.caveat]:
        logger.warning("These features do not come as TFDS gives them:%s", "".join(caveats))
    return {entry.name: entry.spec for entry in entries if entry.spec is not None}


def entries_of(folder: bytes, under: str | None = None) -> list[Entry]:
    path = os.path.join(folder, b"features.json")
    try:
        text = read_small(path)
    except (FileNotFoundError, NotADirectoryError):
        raise FileNotFoundError(
            f"{shown(path)}: no such file. It lies in the folder of one version of a TFDS "
            "dataset, such as mnist/3.0.1. For other files, `dataops inspect` prints the features."
        ) from None
    try:
        leaves = sorted(leaves_of(text), key=lambda leaf: leaf.name)
    except ValueError as error:
        raise ValueError(f"{shown(path)} does not describe TFDS's features: {error}") from None
    if under is not None:
        return list(step_entries(leaves, under))
    return list(record_entries(leaves, functools.cache(lambda: _stored_dtypes(folder))))


def _stored_dtypes(folder: bytes) -> dict[str, str]:
    """Of the features in the dataset's first record."""
    shards = (path for split in splits_of(folder).values() for path in split.paths())
    chunks = (chunk for shard in shards for chunk in _native.Scan(expand([shard])[0]))
    first = examples.decode(next((record for chunk in chunks for record in chunk.payloads()), b""))
    return {
        as_text(name): "float32" if feature.kind == "float" else feature.kind
        for name, feature in (first.features if first else {}).items()
        if feature.kind
    }
