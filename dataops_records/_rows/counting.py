"""Counts the steps of a source's records and lays its rows out, unless side files have that."""

import json
import threading
import time
from collections import deque
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from functools import partial
from typing import NamedTuple

from dataops_records import _native
from dataops_records._base.errors import logger
from dataops_records._base.limits import configure
from dataops_records._base.progress import progress_bar
from dataops_records._index.claims import Claim
from dataops_records._index.hints import file_hints, folder_for
from dataops_records._index.indexer import Manifest
from dataops_records._index.keys import digest, file_keys
from dataops_records._select.filters import words
from dataops_records._select.rows import Totals
from dataops_records._storage.buckets.addresses import is_remote
from dataops_records._storage.paths import as_text

_LAYOUT_VERSION = 1
_MAX_LAYOUT_BYTES = 2**32
_PIECE_BYTES = 8 * 2**20  # Of a data file, which one thread counts.
_FILES_AT_ONCE = 16  # Side files, and data files in a bucket: a thread for each mostly waits.
# How long to wait for another worker's counting.
_LEAST_TIMEOUT_SECONDS, _SLOWEST_BYTES_A_SECOND, _POLL_SECONDS = 5, 10e6, 0.1


class Layout(NamedTuple):
    blocks: bytes
    totals: Totals
    # The numbers in the source of the first such records.
    damaged: int | None
    mismatched: int | None
    too_long: int | None

    def serialized(self) -> bytes:
        body = json.dumps(self[1:]).encode() + b"\n" + self.blocks
        return digest(body) + b"\n" + body

    @classmethod
    def parse(cls, data: bytes) -> "Layout | None":
        """None unless it is intact."""
        checksum, _, body = data.partition(b"\n")
        if checksum != digest(body):
            return None
        numbers, _, blocks = body.partition(b"\n")
        totals, *firsts = json.loads(numbers)
        return cls(blocks, Totals(*totals), *firsts)


class Counter:
    """For one source and one spec. Workers with one index folder divide the files among them."""

    def __init__(self, manifest: Manifest, selection: bytes, spec: bytes, folder: bytes) -> None:
        parsed = _native.RowSpec(spec)
        hints = file_hints(manifest.paths, folder)
        self.core = _native.StepCounter(*manifest, selection, parsed, folder, hints)
        self._manifest, self._files = manifest, self.core.files()
        self._folder = folder_for(manifest.paths, folder)  # Of the layout.
        # With the summary, since a file that has damage can be indexed in several ways.
        keys = file_keys([manifest.paths[file] for file in self._files])
        self._names = {
            file: b"by-stamp/%s-%s.steps"
            % (key.encode(), digest(words(*manifest.summaries[file]) + parsed.counting_key))
            for file, key in zip(self._files, keys, strict=True)
        }
        self._arguments = b"".join([*self._names.values(), digest(selection), digest(spec)])
        self._sizes = words(*(summary.slots for summary in manifest.summaries))
        self._is_stopped = threading.Event()

    def layout(self) -> Layout:
        name = b"steps/%s.layout%d" % (digest(self._sizes + self._arguments), _LAYOUT_VERSION)
        with suppress(OSError):  # The stored layout only saves work.
            if kept := Layout.parse(_native.read_side_file(self._folder, name, _MAX_LAYOUT_BYTES)):
                return kept
        self._count_missing()
        with self._threads(_FILES_AT_ONCE) as pool:
            for first in range(0, len(self._files), _FILES_AT_ONCE):
                group = self._files[first : first + _FILES_AT_ONCE]
                for file, counts in zip(group, pool.map(self._find, group), strict=True):
                    self.core.add(counts or self._count(file, pool, lambda _: None))
        blocks, totals, firsts = self.core.finish()
        layout = Layout(blocks, Totals(*totals), *firsts)
        with suppress(OSError):
            _native.write_side_file(self._folder, name, layout.serialized())
        return layout

    @contextmanager
    def _threads(self, count: int) -> Iterator[ThreadPoolExecutor]:
        with ThreadPoolExecutor(count) as pool:
            try:
                yield pool
            except BaseException:
                self._is_stopped.set()
                pool.shutdown(cancel_futures=True)
                raise

    def _find(self, file: int) -> _native.FileCounts | None:
        return self.core.find(self._names[file], file)

    def _count_missing(self) -> None:
        with self._threads(_FILES_AT_ONCE) as pool:
            found = pool.map(lambda file: self._find(file) is not None, self._files)
            missing = [file for file, has in zip(self._files, found, strict=True) if not has]
        if not missing:
            return
        paths = [self._manifest.paths[file] for file in missing]
        size = sum(self._manifest.summaries[file].size for file in missing)
        others = f" and {len(missing) - 1} more" if len(missing) > 1 else ""
        message = "Counting the steps in %s%s (%.1f MB), once"
        logger.warning(message, as_text(paths[0]), others, size / 1e6)
        threads = max(configure()["threads"], _FILES_AT_ONCE if any(map(is_remote, paths)) else 1)
        queue = deque((file, self._claim(file), False) for file in missing)
        with (
            progress_bar("Counting steps", size) as advance,
            self._threads(threads) as for_pieces,
            self._threads(threads) as for_files,
        ):
            work = partial(self._work, queue, for_pieces, advance)
            for worker in [for_files.submit(work) for _ in range(threads)]:
                worker.result()

    def _claim(self, file: int) -> Claim:
        size = self._manifest.summaries[file].stream_bytes
        timeout = _LEAST_TIMEOUT_SECONDS + size / _SLOWEST_BYTES_A_SECOND
        return Claim(self.core.folder_of(file), [self._names[file].decode()], timeout)

    def _work(
        self,
        queue: deque[tuple[int, Claim, bool]],
        pool: ThreadPoolExecutor,
        advance: Callable[[int], None],
    ) -> None:
        while not self._is_stopped.is_set():
            try:
                file, claim, was_refused = queue.popleft()
            except IndexError:
                return
            if not claim.take():
                time.sleep(_POLL_SECONDS if was_refused else 0)
                queue.append((file, claim, True))
                continue
            is_counted = False
            try:
                if self._find(file):  # Somebody has done it meanwhile.
                    advance(self._manifest.summaries[file].size)
                else:
                    self._count(file, pool, advance)
                is_counted = True
            except BaseException:
                self._is_stopped.set()
                raise
            finally:
                claim.release(is_indexed=is_counted)

    def _count(
        self, file: int, pool: ThreadPoolExecutor, advance: Callable[[int], None]
    ) -> _native.FileCounts:
        summary = self._manifest.summaries[file]
        counts, slots = _native.FileCounts(summary.slots), summary.slots
        each = max(slots * _PIECE_BYTES // max(summary.stream_bytes, 1), 1)

        def count_from(begin: int) -> None:
            if not self._is_stopped.is_set():
                self.core.count(file, begin, end := min(begin + each, slots), counts)
                advance(summary.size * end // slots - summary.size * begin // slots)

        # Each piece of a compressed file might have to be inflated from the file's start.
        list((map if summary.compression else pool.map)(count_from, range(0, slots, each)))
        if not self._is_stopped.is_set():  # For an error, which another thread reports.
            self.core.store(self._names[file], file, counts)
        return counts
