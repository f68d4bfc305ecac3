"""Reads and writes Parquet files for `dataops convert`. Nothing else needs pyarrow."""

import itertools
import os
import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any
from urllib.parse import unquote

from dataops_records._scan.scan import scan
from dataops_records._storage.paths import Found, read_small
from dataops_records._storage.trees import root_of
from dataops_records._write.compression import Compression
from dataops_records._write.kinds import Kinds
from dataops_records._write.output import Output
from dataops_records._write.sources import Batch
from dataops_records._write.staging import Staging, errors_naming
from dataops_records.cli.output import UsageError, as_text

SUFFIX = b".parquet"
_MAGIC = b"PAR1"  # A file begins and ends with it.
_ROW_GROUP_BYTES = 64 * 2**20
_READ_BYTES, _MOST_READ_ROWS = 16 * 2**20, 2**14
_NULL_PARTITION = "__HIVE_DEFAULT_PARTITION__"


class Unconvertible(Exception):
    """The other format cannot hold the data, or a Parquet file cannot be read: exit code 1."""


def require_pyarrow() -> None:
    try:
        import pyarrow.parquet  # noqa: F401
    except ImportError:
        raise UsageError(
            "Parquet needs pyarrow: pip install 'tensorflow-dataops[parquet]'"
        ) from None


def _is_parquet(path: bytes) -> bool:
    """By its name or, since Hive gives files no suffix, by a local file's content."""
    if path.lower().endswith((SUFFIX, b".parq", b".pq")):
        return True
    if root_of(path) or not os.path.isfile(path) or not os.access(path, os.R_OK):
        return False
    with open(path, "rb") as file:
        if file.read(len(_MAGIC)) != _MAGIC:
            return False
        file.seek(-len(_MAGIC), os.SEEK_END)
        return file.read() == _MAGIC


def are_parquet(paths: Sequence[bytes]) -> bool:
    examples = {_is_parquet(path): as_text(path) for path in reversed(paths)}
    if len(examples) > 1:
        raise UsageError(
            f"{examples[True]} is a Parquet file, and {examples[False]} is not; convert each "
            "kind on its own"
        )
    return True in examples


@contextmanager
def as_unconvertible(context: str) -> Iterator[None]:
    import pyarrow

    try:
        yield
    except (TypeError, ValueError, OSError, pyarrow.ArrowException) as error:
        if isinstance(error, MemoryError) or getattr(error, "errno", None):
            raise
        raise Unconvertible(f"{context}{error}") from None


def _partition_of(path: bytes, folders: set[bytes]) -> dict[str, str | None]:
    """Spark and DuckDB store some columns only in the names of folders, such as `day=7`."""
    found: dict[str, str | None] = {}
    folder = os.path.dirname(path)
    while (pair := re.fullmatch(r"([^=]+)=(.*)", as_text(os.path.basename(folder)))) is not None:
        folder = os.path.dirname(folder)
        if (folder if root_of(folder) else os.path.realpath(folder)) not in folders:
            break
        found[unquote(pair[1])] = None if pair[2] == _NULL_PARTITION else unquote(pair[2])
    return dict(reversed(found.items()))


def _partitions(found: Found) -> list[dict[str, Any]]:
    """For each file. A column is one of integers if that changes none of its values."""
    partitions: list[dict[str, Any]] = [_partition_of(path, found.folders) for path in found.paths]
    for name in {name for each in partitions for name in each}:
        having = [each for each in partitions if each.get(name) is not None]
        if all(re.fullmatch(r"0|-?[1-9][0-9]{0,17}", each[name]) for each in having):
            for each in having:
                each[name] = int(each[name])
    return partitions


class ParquetInput:
    """Some files, whose rows become records.

    Attributes:
        counts: The rows of each file.
        size: The bytes of all files.
    """

    def __init__(self, found: Found, staging: Staging) -> None:
        """Files of a bucket are fetched into `staging`."""
        self._names, self._partitions = list(map(as_text, found.paths)), _partitions(found)
        self._paths = [self._local(path, staging) for path in found.paths]
        self.counts, self.size = [], sum(map(os.path.getsize, self._paths))
        for number in range(len(self._paths)):
            with self._opened(number) as file:
                self.counts.append(file.metadata.num_rows)

    @staticmethod
    def _local(path: bytes, staging: Staging) -> bytes:
        if not root_of(path):
            return path
        data, copy = read_small(path), staging.new_path()
        with errors_naming(staging.location), open(copy, "xb") as file:
            file.write(data)
        return copy

    @contextmanager
    def _opened(self, number: int) -> Iterator[Any]:
        from pyarrow import parquet

        with as_unconvertible(f"{self._names[number]}: "), open(self._paths[number], "rb") as file:
            # Without a buffer, it reads a row group's whole column at once.
            yield parquet.ParquetFile(
                file, buffer_size=2**20, pre_buffer=False, page_checksum_verification=True
            )

    def batches(self, advance: Callable[[int], None]) -> Iterator[Batch]:
        """`advance` is told of the rows that are done."""
        from dataops_records._write.arrow_tables import ArrowTable

        kinds = Kinds()
        for number, count in enumerate(self.counts):
            with self._opened(number) as file:
                first_row = 0
                for batch in _read(file, self._partitions[number]):
                    for chunk in ArrowTable(batch):
                        yield from chunk.tables(kinds, first_row)
                        first_row += chunk.rows
                    advance(batch.num_rows)
                if first_row != count:
                    raise ValueError(f"it has {first_row} rows, and its footer says {count}")


def _read(file: Any, partition: dict[str, Any]) -> Iterator[Any]:
    import pyarrow

    for number in range(file.num_row_groups):
        group = file.metadata.row_group(number)
        rows = min(_READ_BYTES * group.num_rows // (group.total_byte_size + 1) + 1, _MOST_READ_ROWS)
        for batch in file.iter_batches(rows, [number]):
            for name, value in partition.items():
                if name not in batch.schema.names:
                    batch = batch.append_column(name, pyarrow.repeat(value, batch.num_rows))
            yield batch


def shard_names(prefix: bytes, count: int) -> list[bytes]:
    return [b"%s-%05d-of-%05d%s" % (prefix, number, count, SUFFIX) for number in range(count)]


def _row_groups(batches: Iterator[Any], counts: Sequence[int]) -> Iterator[tuple[int, list[Any]]]:
    """The batches of each, with the number of its shard. An empty shard has one without any."""
    rest: Any = ()
    for shard, left in enumerate(counts):
        group: list[Any] = []
        size = 0
        while left:
            if not len(rest) and (rest := next(batches, None)) is None:
                raise ValueError("the number of records changed during the conversion")
            if size >= _ROW_GROUP_BYTES:
                yield shard, group
                group, size = [], 0
            group.append(taken := rest.slice(0, min(left, len(rest))))
            rest, left, size = rest.slice(len(taken)), left - len(taken), size + taken.nbytes
        yield shard, group


def write_parquet(
    paths: Sequence[bytes],
    index_dir: str | bytes | None,
    output: Output,
    shards: dict[bytes, int],
    advance: Callable[[int], None],
) -> None:
    """Writes the records of `paths` as `shards`, which gives each name its number of rows."""
    import pyarrow
    from pyarrow import parquet

    codec = {Compression.GZIP: "gzip", Compression.ZSTD: "zstd"}.get(output.compression, "none")
    names, counts = list(shards), list(shards.values())
    with as_unconvertible(""):
        table = scan(paths, infer_records=None, index_dir=index_dir)
        reader = pyarrow.RecordBatchReader.from_stream(table)
        if any(counts) and not reader.schema.names:
            raise ValueError("no record has a feature, and Parquet counts no rows without a column")
        groups = _row_groups(iter(reader), counts)
        for shard, own in itertools.groupby(groups, lambda pair: pair[0]):
            with (
                open(temporary := output.staging.new_path(), "xb") as file,
                parquet.ParquetWriter(
                    file, reader.schema, compression=codec, write_page_checksum=True
                ) as writer,
            ):
                for _, batches in own:
                    writer.write_table(group := pyarrow.Table.from_batches(batches, reader.schema))
                    advance(group.num_rows)
            output.add_file(temporary, names[shard])
    output.publish(names)
