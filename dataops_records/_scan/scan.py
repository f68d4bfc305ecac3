"""`scan`: records as a stream of Arrow's record batches."""

from dataops_records._scan.request import Features, Request
from dataops_records._scan.stream import Scan
from dataops_records._select.selection import Records
from dataops_records._storage.paths import PathLike


def scan(
    files: Records,
    features: Features = None,
    *,
    sequence_features: Features = None,
    batch_size: int | None = None,
    record_numbers: bool = False,
    infer_records: int | None = 10_000,
    index_dir: PathLike | None = None,
    on_corruption: str = "raise",
    on_mismatch: str = "raise",
    max_corruptions: int = 100,
) -> Scan:
    """Returns the records as a table that DuckDB, Polars and pyarrow read, a batch at a time.

    Args:
        files: A path, glob or folder, a list of them, a selection or a mix.
        features: The columns: a dict of specs as for `load`, a list of names, or None for all.
            Without specs their types are inferred, and a missing feature is null.
        sequence_features: The same for the feature lists of SequenceExamples. If it is None,
            `features` covers those too, unless it has specs.
        batch_size: The rows of a batch. By default a batch takes a few megabytes.
        record_numbers: Whether to add `record_number`, which `select(files, numbers)` takes.
        infer_records: From how many records, from all over the files, the types are inferred. With
            None, all of them are read once for that.
        index_dir: Where indexes are kept. The default is the user's cache folder.
        on_corruption: "raise", or "skip" to log damaged records and go on.
        on_mismatch: The same for records that do not fit the columns.
        max_corruptions: How many of each are skipped before it raises after all.

    Raises:
        ValueError: For a bad argument, or if no type fits a feature. An error in reading is raised
            by the library that reads, and names the file and the record.
    """
    request = Request(
        features,
        sequence_features=sequence_features,
        batch_size=batch_size,
        record_numbers=record_numbers,
        infer_records=infer_records,
        index_dir=index_dir,
        on_corruption=on_corruption,
        on_mismatch=on_mismatch,
        max_corruptions=max_corruptions,
    )
    return request.scan(files)
