"""`write` and `encode_examples`."""

import operator
import os
from collections.abc import Mapping
from typing import Any

from dataops_records._storage.paths import PathLike, index_folder
from dataops_records._write.compression import Compression
from dataops_records._write.output import Output, destination
from dataops_records._write.shards import (
    MAX_SHARDS,
    check_free,
    check_prefix,
    counted,
    even_counts,
    write_shards,
)
from dataops_records._write.sources import (
    as_arrow_table,
    as_one_chunk,
    batches_of,
    batches_of_chunk,
    batches_of_table,
    check_items,
    checked_features,
)


def encode_examples(
    columns: Any, *, features: Mapping[str, Any] | None = None, rows: bool = False
) -> list[bytes]:
    """Serializes each row as a `tf.train.Example`.

    Args:
        columns: A dict of arrays or lists, a pandas DataFrame, or a table that has
            `__arrow_c_stream__`, as those of pyarrow, Polars and DuckDB do. A row is a record.
            Bools and integers become int64, floats become float32, and text becomes UTF-8. An
            array or list in a row becomes one flat list. A missing value leaves its feature out.
            A batch of `load` will do. One with `sequence_features` gives SequenceExamples.
        features: Specs, as for `load`, which every record must fit. The column of an ArrayFeature
            is stored in its dtype and encoding. That of an ImageFeature holds encoded images, which
            are kept, or pixels, which become PNGs.
        rows: Whether `columns` is instead a list of dicts, each of which is one record.

    Raises:
        TypeError, ValueError: If an Example cannot hold a column. The message names it.
    """
    if (chunk := as_one_chunk(columns, rows=rows)) is not None:
        batches = batches_of_chunk(chunk, checked_features(features))
    elif table := as_arrow_table(columns):
        batches = batches_of_table(table, checked_features(features))
    else:
        raise TypeError(
            "columns must be a dict or a DataFrame, or an Arrow table, or with rows=True a list of "
            f"dicts, got {type(columns).__name__}"
        )
    return [record for b in batches for record in (b if isinstance(b, list) else b.encode())]


def write(
    folder: PathLike,
    data: Any,
    *,
    features: Mapping[str, Any] | None = None,
    rows: bool | None = None,
    shards: int | None = None,
    compression: str | None = None,
    prefix: str = "part",
    index_dir: PathLike | None = None,
) -> list[str]:
    """Writes `data` as indexed TFRecord shards, in order, and returns their paths.

    Args:
        folder: A local folder or one in a bucket. It is made if need be.
        data: Columns, as for `encode_examples`, or an iterable of those or of serialized records,
            such as what `load` returns.
        features: Specs, as for `encode_examples`. They say how to store images and arrays.
        rows: True if each dict in `data` is one record. By default each is a chunk of columns, and
            there is a warning if they look like records. False says so without the warning.
        shards: How many files share the records evenly. By default each takes 256 MiB of them.
        compression: None, "GZIP", "ZLIB" or "ZSTD". Stock TensorFlow cannot read the last.
        prefix: Shards are named like `part-00000-of-00008.tfrecord`.
        index_dir: Where indexes are kept. The default is the user's cache folder.

    Raises:
        FileExistsError: If `folder` has shards with this prefix.
        TypeError, ValueError: If an Example cannot hold a column. The message names it.
        OSError: If writing fails. After any error, no shard is left.
    """
    target, stem, codec = (
        destination("folder", folder),
        os.fsencode(prefix),
        Compression.of(compression),
    )
    check_prefix("prefix", stem)
    if shards is not None and not 1 <= operator.index(shards) <= MAX_SHARDS:
        raise ValueError(f"shards must be from 1 to {MAX_SHARDS}, got {shards}")
    specs = checked_features(features)
    records: int | None
    if (chunk := as_one_chunk(data, rows=bool(rows))) is not None:
        records, tables = chunk.rows, batches_of_chunk(chunk, specs)
    elif table := as_arrow_table(data):
        records, tables = _rows_if_known(data), batches_of_table(table, specs)
    else:
        records, tables = _length_if_plain(data), None
    check_free(target, stem)
    with Output(target, codec, index_folder(index_dir)) as output:
        batches = tables or batches_of(data, output.staging, rows=rows, features=specs)
        if shards is None:
            counts = None
        else:
            if records is None:
                records, batches = counted(batches, output.staging)
            counts = even_counts(records, shards)
        return list(map(os.fsdecode, write_shards(output, stem, batches, counts)))


def _rows_if_known(table: Any) -> int | None:
    """By the attributes of pyarrow and Polars. `len` would make DuckDB run its query twice."""
    known = (getattr(table, name) for name in ("num_rows", "height") if hasattr(type(table), name))
    return next((rows for rows in known if isinstance(rows, int)), None)


def _length_if_plain(data: Any) -> int | None:
    """Checks an iterable, and gives its length if it is a list of records."""
    check_items("data", data, "a dict, a DataFrame, or an iterable of those or of records")
    if getattr(getattr(data, "plan", None), "epochs", 1) is None:
        raise ValueError("data must end, and a `load` with epochs=None never does")
    if getattr(getattr(data, "_columns", None), "pads", False):
        raise ValueError("the padding would be stored as records; load without pad_remainder")
    if getattr(data, "_packs_strings", False):
        raise ValueError("packed strings would be stored as integers; load without `strings=`")
    return len(data) if isinstance(data, list | tuple) and set(map(type, data)) <= {bytes} else None
