"""Divides a `scan` among Ray's read tasks."""

import inspect
import itertools
from collections.abc import Iterator
from typing import Any

import pyarrow as pa
import ray
from ray.data import Datasource, ReadTask
from ray.data.block import BlockMetadata

from dataops_records._index.indexer import Indexer, IndexMode
from dataops_records._scan.request import Features, Request
from dataops_records._scan.samples import Heads
from dataops_records._scan.scan import scan
from dataops_records._scan.stream import Scan
from dataops_records._scan.table import Table
from dataops_records._select.manifests import resolved
from dataops_records._select.rows import Rows
from dataops_records._select.selection import Mix, Records, Selection, paths_of
from dataops_records._storage.buckets.serving import serve_if_needed
from dataops_records._storage.paths import absolute, as_text


def _blocks(source: Scan) -> Iterator[pa.Table]:
    with pa.RecordBatchReader.from_stream(source) as reader:
        for batch in reader:
            yield pa.Table.from_batches([batch])


class _IndexedRecords:
    """A scan, of which any range can be a task."""

    def __init__(self, whole: Scan) -> None:
        self._whole, plan, reading = whole, whole._plan, whole._reading
        summaries = plan.manifest.summaries
        slots = max(sum(each.slots for each in summaries), 1)
        self.size = sum(each.stream_bytes for each in summaries) * plan.num_records // slots
        skips = max(reading.max_corruptions, reading.max_mismatches) >= 0
        self._is_exact = not skips and not any(each.damaged for each in summaries)

    def tasks(self, wanted: int, **options: Any) -> Iterator[ReadTask]:
        plan = self._whole._plan
        records = plan.num_records
        batch_size = min(plan.batch_size, max(records // wanted, 1))
        batches = -(-records // batch_size)
        count = max(min(wanted, batches), 1)
        # A scan grows with its files and its selection, so the tasks share one copy.
        shared = ray.put(self._whole) if count > 1 else self._whole
        for number in range(count):
            begin, end = batches * number // count, batches * (number + 1) // count
            rows = min(end * batch_size, records) - begin * batch_size

            def read_part(part: tuple[int, int] = (begin, end)) -> Iterator[pa.Table]:
                whole = shared if isinstance(shared, Scan) else ray.get(shared)
                return _blocks(whole._part(batch_size, *part))

            metadata = BlockMetadata(
                num_rows=rows if self._is_exact else None,
                size_bytes=self.size * rows // max(records, 1),
                exec_stats=None,
                input_files=() if number else tuple(map(as_text, plan.manifest.paths)),
            )
            yield ReadTask(read_part, metadata, **options)


class _WholeFile:
    """A file with no index."""

    def __init__(self, path: bytes, size: int, request: Request, table: Table) -> None:
        self.size, self._path, self._request, self._table = size, path, request, table

    def tasks(self, wanted: int, **options: Any) -> Iterator[ReadTask]:
        def read_file() -> Iterator[pa.Table]:
            return _blocks(self._request.scan([self._path], self._table))

        metadata = BlockMetadata(
            num_rows=None, size_bytes=self.size, exec_stats=None, input_files=(as_text(self._path),)
        )
        yield ReadTask(read_file, metadata, **options)


def _divided(files: Records, request: Request) -> tuple[Table, list[_IndexedRecords | _WholeFile]]:
    """The columns, and the records in order."""
    files = resolved(files)
    # All of these count records from the first file on, or read all of them.
    needs_indexes = (
        isinstance(files, Selection | Mix | Rows)
        or request.record_numbers
        or (request.infers and request.infer_records is None)
    )
    if not needs_indexes:
        files = paths = paths_of(files)
        serve_if_needed(paths)
        summaries = Indexer(request.index_dir).index_files(paths, IndexMode.LOOK_UP)
    if needs_indexes or all(each.slots >= 0 for each in summaries):
        whole = request.scan(files)
        return whole._table, [_IndexedRecords(whole)]

    table = request.table(Heads(paths, [each.size for each in summaries]))
    sources: list[_IndexedRecords | _WholeFile] = []
    pairs = zip(paths, summaries, strict=True)
    for is_indexed, run in itertools.groupby(pairs, key=lambda pair: pair[1].slots >= 0):
        if is_indexed:
            sources.append(_IndexedRecords(request.scan([path for path, _ in run], table)))
        else:
            sources += [_WholeFile(absolute(path), own.size, request, table) for path, own in run]
    return table, sources


class TFRecordDatasource(Datasource):
    """For `ray.data.read_datasource`. It takes the arguments of `dataops_records.scan`."""

    def __init__(self, files: Records, features: Features = None, **arguments: Any) -> None:
        super().__init__()
        bound = inspect.signature(scan).bind(files, features, **arguments)
        bound.apply_defaults()
        table, self._sources = _divided(files, Request(features, **bound.kwargs))
        self._schema = pa.schema(table)

    def estimate_inmemory_data_size(self) -> int:
        return sum(source.size for source in self._sources)

    def get_read_tasks(
        self, parallelism: int, per_task_row_limit: int | None = None, data_context: Any = None
    ) -> list[ReadTask]:
        total = max(self.estimate_inmemory_data_size(), 1)
        return [
            task
            for source in self._sources
            for task in source.tasks(
                max(parallelism * source.size // total, 1),
                schema=self._schema,
                per_task_row_limit=per_task_row_limit,
            )
        ]
