"""The C++ core.

Paths are bytes, as `os.fsencode` gives them. Errors have TensorFlow's number as `status_code`.
"""

from collections.abc import Callable, Sequence
from typing import Any

from dataops_records._schema.schema import Column

def crc32c_implementation() -> str: ...
def inflate_implementation() -> str: ...
def count_interrupts() -> None:
    """Lets SIGINT cancel the kernels' long calls, until its handler is replaced."""

def stats() -> dict[str, float]: ...
def set_limits(threads: int, memory_bytes: int, open_files: int) -> None:
    """Zero leaves a limit as it is."""

def divide_machine(ranks: int, workers: int) -> None: ...
def limits() -> tuple[int, int, int]: ...

class Damage:
    """Bytes `begin` to `end` of the uncompressed data hold no usable record."""

    @property
    def begin(self) -> int: ...
    @property
    def end(self) -> int: ...
    @property
    def cause(self) -> str: ...

class Chunk:
    """Uncompressed bytes `begin` to `end`: intact records, then at most one damaged range."""

    @property
    def begin(self) -> int: ...
    @property
    def end(self) -> int: ...
    @property
    def records(self) -> int: ...
    @property
    def damage(self) -> Damage | None: ...
    def sizes(self) -> list[int]: ...
    def payloads(self) -> list[bytes]: ...
    def release(self) -> None:
        """Empties the chunk, and frees its memory."""

class Scan:
    """The chunks of one file, all CRCs checked, read with the help of `threads` more threads.

    Damage is no error. A file that cannot be read raises OSError. For one thread at a time.
    """

    def __init__(self, path: bytes, threads: int = 0, max_record_bytes: int = ...) -> None: ...
    def __iter__(self) -> Scan: ...
    def __next__(self) -> Chunk: ...
    def skip_intact(self, size: int) -> tuple[int, int]:
        """Passes about `size` bytes, but no chunk with damage. Returns the records and bytes."""
    @property
    def compression(self) -> str:
        """Empty, GZIP or ZLIB. Valid after the first `next`."""

def measure(paths: Sequence[bytes]) -> tuple[list[tuple[int, int]], bool]:
    """Each file's size and metadata hash (zeros if unreadable), and whether storage is slow."""

def frame(payloads: Sequence[bytes]) -> bytes:
    """`payloads` as the bytes of a plain TFRecord file."""

def index_files(
    paths: Sequence[bytes],
    index_dir: bytes,
    depth: int,
    strict: bool,
    may_build: bool,
    max_record_bytes: int,
) -> tuple[list[list[int]], list[int]]:
    """A summary of each file, and its metadata hash; see `dataops_records._index.indexer`."""

class Catalog:
    """Random access to the records of plain files, numbered through."""

    def __init__(
        self,
        paths: Sequence[bytes],
        summaries: Sequence[Sequence[int]],
        index_dir: bytes,
        file_hints: bytes = b"",
    ) -> None: ...
    def read(self, slots: Sequence[int]) -> list[bytes]: ...
    def check_all(self) -> None:
        """Raises if a file with no hint has changed since it was indexed."""
    def damaged_slots(self) -> list[int]: ...

class Table:
    """Some rows of several columns. Errors number the rows from `first_row`.

    `simplify` is given each object that the encoder does not know, and returns one that it does.
    """

    KINDS: tuple[int, int, int]  # Of integers, floats and strings. A kind of 0 is unknown.

    def __init__(self, first_row: int, rows: int, simplify: Callable[[object], object]) -> None: ...
    def add_column(
        self, name: str, values: object, missing: object | None, kind: int, is_feature_list: bool
    ) -> None:
        """`values` is a matrix of int64, float32 or padded bytes, or has one object a row.

        `missing` has a bool a row. The objects of other rows must be of `kind`. The object of a
        feature list is a list of steps, and such a column makes the records SequenceExamples.
        """
    def add_flat_column(
        self,
        name: str,
        kind: int,
        values: object,
        splits: object | None,
        missing: object | None,
        steps: object | None,
        missing_steps: object | None,
    ) -> None:
        """`values` is `InputStrings`, or a vector of int64 or float32. See flat_column.h."""
    def find_kind(self) -> int:
        """Of the values in the column that was added last."""
    def __len__(self) -> int: ...
    def encode(self) -> list[bytes]: ...

class InputStream:
    """Takes over the capsule that `__arrow_c_stream__` gave."""

    def __init__(self, capsule: object) -> None: ...
    def schema(self) -> tuple[object, ...]:
        """A field is its name, format, metadata, a list of children, and a dictionary or None."""
    def next(self) -> InputArray | None: ...

class InputArray:
    """An ArrowArray. It and the views of its buffers keep its batch alive."""

    length: int
    offset: int
    buffers: int
    may_have_nulls: bool

    def children(self) -> list[InputArray]: ...
    def dictionary(self) -> InputArray: ...
    def add_to(self, table: Table, fields: Sequence[tuple[str, str, str]]) -> bool:
        """Adds a whole batch of int64, float32, strings with offsets, and plain lists of those.

        A field is a name, the format of its values, and that of its lists or "". If it returns
        False, the batch has something irregular, and `table` is of no use.
        """
    def buffer(self, number: int, size: int) -> Any:
        """The first `size` bytes, as uint8. Only the format tells how many there are."""

class InputStrings:
    """`items` is a vector of offsets, or has a row for each string: its bytes, or a view as uint32.

    With `picks`, these are the strings at those positions.
    """

    def __init__(self, items: object, buffers: Sequence[object], picks: object | None) -> None: ...
    def __len__(self) -> int: ...
    def tolist(self) -> list[bytes]: ...

class Writer:
    """Writes a new local file. Errors of the disk name `folder`. For one thread at a time."""

    def __init__(
        self, path: bytes, compression: str, folder: str, will_be_synced: bool
    ) -> None: ...
    def write(self, record: bytes) -> None: ...
    def write_some(
        self, records: list[bytes] | Table, begin: int, end: int, until_size: int
    ) -> int:
        """Stops early once `size` has reached `until_size`. Returns where it stopped."""
    def finish(self) -> bytes:
        """Closes the file and returns its index."""
    def abandon(self) -> None: ...
    @property
    def size(self) -> int:
        """Before compression."""

def keep_index(path: bytes, index: bytes, index_dir: bytes) -> None:
    """Stores what `Writer.finish` gave, for the file that is now at `path`."""

class RemoteCall:
    """A request of the core for a bucket. The first answer counts."""

    @property
    def kind(self) -> int: ...
    @property
    def path(self) -> bytes: ...
    @property
    def text(self) -> bytes: ...
    @property
    def offset(self) -> int: ...
    @property
    def size(self) -> int: ...
    @property
    def is_wanted(self) -> bool: ...
    def fill(self, at: int, data: bytes) -> bool:
        """Stores a part of a read, and says whether the rest is wanted."""
    def answer(self, data: bytes) -> None: ...
    def fail(self, code: int, message: str) -> None: ...

def configure_cache(folder: bytes, size: int) -> None: ...
def set_serving(is_serving: bool) -> None: ...
def take_remote_call() -> RemoteCall | None:
    """Waits for one. None means that serving has ended."""

class LoadPlan:
    """The order of `load`. Raises ValueError for arguments that the op would refuse."""

    def __init__(
        self,
        paths: Sequence[bytes],
        summaries: Sequence[Sequence[int]],
        selection: bytes,
        shuffle: int,
        seed: int,
        window_bytes: int,
        batch_size: int,
        epochs: int | None,
        start: int,
        history: bytes,
        pipeline: int,
        pipelines: int,
        replicas_each: int,
        drop_remainder: bool,
    ) -> None: ...
    @property
    def records(self) -> int: ...
    @property
    def steps_per_epoch(self) -> int: ...
    @property
    def batches(self) -> int | None: ...
    def position_after(self, steps: int) -> int: ...

class SelectedSlots:
    """The slots of the manifest that a selection names. Raises TypeError for a mix."""

    def __init__(
        self, paths: Sequence[bytes], summaries: Sequence[Sequence[int]], selection: bytes
    ) -> None: ...
    def __len__(self) -> int: ...
    def at(self, numbers: Sequence[int]) -> list[int]: ...
    def between(self, begin: int, end: int) -> bytes:
        """Those of a range of numbers, as int64."""
    def numbers_of(self, slots: Sequence[int]) -> list[int]:
        """All numbers that name one of `slots`, in ascending order."""

def assign_parts(
    paths: Sequence[bytes],
    summaries: Sequence[Sequence[int]],
    index_dir: bytes,
    may_build: bool,
    max_record_bytes: int,
    feature: str | None,
    seed: int,
    bounds: Sequence[int],
) -> bytes:
    """A uint16 for each slot; see cc/core/load/split_by_value.h."""

def read_side_file(index_dir: bytes, name: bytes, max_bytes: int) -> bytes: ...
def write_side_file(index_dir: bytes, name: bytes, data: bytes) -> None:
    """Stores a file in the index folder. Nobody ever sees a part of it."""

def count_selected(
    paths: Sequence[bytes],
    summaries: Sequence[Sequence[int]],
    selection: bytes,
    damaged: Sequence[int],
) -> int: ...
def list_outputs(
    features: Sequence[Column], lists: Sequence[Column] | None, rows: int
) -> list[tuple[bool, int, str, str, list[int]]]:
    """The fields of `_schema.schema.Output`, with the index of each column as it was given."""

# By key: the fields of `_scan.inference.Sighting`, for each kind that the feature has.
Sightings = dict[bytes, list[tuple[str, int, bool, bool, str]]]

class Surveyor:
    """Notes what records hold of these features and feature lists. None stands for all."""

    def __init__(self, features: Sequence[bytes] | None, lists: Sequence[bytes] | None) -> None: ...
    def add_batches(
        self, plan: LoadPlan, batches: Sequence[tuple[int, int]], reading: Any
    ) -> None: ...
    def add_records(self, path: bytes, first: int, records: Sequence[bytes]) -> None: ...
    def findings(self) -> tuple[Sightings, Sightings, str]:
        """The features, the feature lists, and the first malformed record."""

class TableParser:
    """Takes a `_scan.table.Table`. Its methods give the capsules of Arrow's protocol."""

    def __init__(self, table: Any) -> None: ...
    def schema(self) -> object: ...
    def stream(
        self, plan: LoadPlan, batches: Sequence[tuple[int, int]], reading: Any
    ) -> object: ...

class DecodePlan:
    """Raises ValueError for a bad value in what `_schema.decoded.describe` gives."""

    def __init__(self, description: bytes) -> None: ...
    @property
    def is_random(self) -> bool: ...
    @property
    def row_bytes(self) -> int:
        """Of the outputs whose size is known."""
    def outputs(self, rows: int) -> list[tuple[str, str, list[int], bool]]: ...

def image_header(stored: bytes) -> tuple[str, int, int, int, int, bool]:
    """The format, height, width, channels, bits of a sample, and whether it has a palette."""

def array_header(stored: bytes, encoding: str) -> tuple[str, list[int]]:
    """The dtype and shape of a "tensor" or an "npy". Like `image_header`, it raises ValueError."""

class ArrayParser:
    """cc/python/array_parser.h describes the arguments."""

    def __init__(
        self,
        features: Sequence[Column],
        lists: Sequence[Column] | None,
        defaults: Sequence[Sequence[bytes]],
        decoded: bytes,
        pads: bool,
        packs_strings: bool,
    ) -> None: ...
    def parse(self, records: Sequence[bytes]) -> list[Any]: ...
    def mismatches(self, records: Sequence[bytes]) -> list[tuple[int, str]]:
        """The row and the problem of each record that does not fit."""

class KeptCatalog:
    """The indexes and remote files that one BatchStream leaves to the next."""

def blank_record(columns: Sequence[Any]) -> bytes:
    """The Example that is parsed into zeros."""

class RowSpec:
    """Checks what _rows/spec.py describes."""

    def __init__(self, description: bytes) -> None: ...
    @property
    def is_random(self) -> bool: ...
    @property
    def counting_key(self) -> bytes:
        """Equal for specs that give every record equally many steps."""
    def outputs(self, rows: int) -> list[tuple[str, str, list[int]]]: ...

class FileCounts:
    """The number of steps of each record of a file."""

    def __init__(self, records: int) -> None: ...

class StepCounter:
    """Counts the steps of one source's records, on any threads, and lays its rows out."""

    def __init__(
        self,
        paths: Sequence[bytes],
        summaries: Sequence[Sequence[int]],
        selection: bytes,
        spec: RowSpec,
        index_dir: bytes,
        file_hints: bytes,
    ) -> None: ...
    def folder_of(self, file: int) -> bytes:
        """Where its counts are kept."""
    def files(self) -> list[int]:
        """Those that have records of the source."""
    def find(self, name: bytes, file: int) -> FileCounts | None: ...
    def count(self, file: int, begin: int, end: int, counts: FileCounts) -> None: ...
    def store(self, name: bytes, file: int, counts: FileCounts) -> None: ...
    def examine(self, number: int) -> None:
        """Raises what is wrong with a record of the source."""
    def describe(self, number: int) -> str: ...
    def add(self, counts: FileCounts) -> None:
        """Takes the counts of each of `files` in turn."""
    def finish(self) -> tuple[bytes, list[int], list[int | None]]:
        """The layout, its totals, and the first record that is damaged, mismatched, too long."""

class BatchStream:
    """The batches `first`, `first + stride` and so on. `reading` is a `Reading`."""

    def __init__(
        self,
        plan: LoadPlan,
        parser: ArrayParser | None,
        first: int,
        stride: int,
        reading: Any,
        kept: KeptCatalog,
        record_numbers: bool,
    ) -> None: ...
    def next(self) -> list[Any]:
        """The arrays of a batch, in the order of cc/core/example/parse_plan.h."""
    @property
    def taken(self) -> int: ...
    def keep_origins(self) -> None:
        """Enables `origin`. Call it before the first batch."""
    def origin(self, row: int) -> str:
        """The file and record of a row of the latest batch."""
    def close(self) -> None: ...
