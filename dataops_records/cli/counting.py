"""`dataops count` and `dataops index`."""

import logging
import os
from collections.abc import Sequence

from dataops_records._base.errors import DataLossError, logger
from dataops_records._index.indexer import Indexer, IndexMode
from dataops_records._saving import default_index_dir, manifest_target, save_files, save_manifest
from dataops_records._select import counting
from dataops_records._select.selection import Records
from dataops_records._storage.buckets.addresses import is_remote
from dataops_records._storage.paths import index_folder
from dataops_records._storage.trees import root_of
from dataops_records.cli import dali
from dataops_records.cli.output import (
    UsageError,
    as_text,
    explain,
    plural,
    print_json,
    print_line,
    print_table,
    warn,
)
from dataops_records.cli.parallel import Job, for_each_file
from dataops_records.cli.parts import Part
from dataops_records.cli.reports import (
    COMPRESSIONS,
    UNREADABLE,
    FileReport,
    all_ok,
    check_file,
    reports_to_json,
    total_records,
    warn_of_problems,
)


class _Warnings(logging.Handler):
    def __init__(self) -> None:
        super().__init__(logging.WARNING)
        self.messages: list[str] = []

    def emit(self, record: logging.LogRecord) -> None:
        self.messages.append(record.getMessage())


def _index_files(
    paths: Sequence[bytes], index_dir: str | None, mode: IndexMode
) -> tuple[list[FileReport], list[str]]:
    """Builds the indexes that a lookup of this `mode` does not find.

    Returns:
        The reports, and the core's warnings: it warns when it cannot store an index.
    """
    indexer = Indexer(index_folder(index_dir))

    # File by file, so that an unreadable one does not hide the others.
    def index_file(job: Job) -> FileReport:
        try:
            whole = job.path.file if isinstance(job.path, Part) else job.path
            (summary,) = indexer.index_files([whole], mode)
            if summary.slots < 0:
                (summary,) = indexer.index_files([job.path], IndexMode.BUILD)
        except DataLossError:  # Of another format, which the report names.
            return check_file(job)
        except UNREADABLE as error:
            return FileReport(job.path, error=explain(error))
        if summary.damaged:
            return check_file(job)  # An index does not record causes.
        records = len(job.path.numbers) if isinstance(job.path, Part) else summary.slots
        compression = COMPRESSIONS[summary.compression]
        return FileReport(job.path, compression, records, summary.stream_bytes)

    warnings = _Warnings()
    logger.addHandler(warnings)
    try:
        return for_each_file("Indexing", paths, index_file), warnings.messages
    finally:
        logger.removeHandler(warnings)


def count(paths: Sequence[bytes], index_dir: str | None, *, as_json: bool) -> bool:
    reports, warnings = _index_files(paths, index_dir, IndexMode.LOOK_UP)
    for warning in warnings:
        warn(warning)
    warn_of_problems(reports)
    if as_json:
        print_json(reports_to_json(reports))
    else:
        rows = [("?" if report.error else report.records, report.name) for report in reports]
        total = "total" if all_ok(reports) else "total (intact records only)"
        print_table([*rows, (total_records(reports), total)])
    return all_ok(reports)


def count_source(source: Records, name: str, index_dir: str | None, *, as_json: bool) -> bool:
    """For a mix or rows, whose number is not a sum over files."""
    total = counting.count(source, index_dir=index_dir)
    if as_json:
        print_json({**reports_to_json([]), "records": total})
    else:
        print_table([(total, name)])
    return True


def index(
    paths: Sequence[bytes],
    selection: Records | None,
    index_dir: str | None,
    manifest: str | None,
    *,
    export_dali: bool,
    as_json: bool,
) -> bool:
    """The manifest is of `selection`, if there is one. `paths` are then its files."""
    if export_dali and index_dir is None:
        raise UsageError("--dali needs --index-dir, the folder to write the .idx files to")
    if manifest is not None:
        try:
            manifest_path = manifest_target(manifest)
        except ValueError as error:
            raise UsageError(str(error)) from None
        # Those of another manifest may have changed since.
        paths = [bytes(path) for path in paths]
        index_dir = (
            os.fsdecode(default_index_dir(manifest_path)) if index_dir is None else index_dir
        )
    folder = index_folder(index_dir)
    if export_dali and root_of(folder):
        raise UsageError("--dali needs a local --index-dir")
    targets = dali.targets_of(paths, folder) if export_dali else {}
    reports, warnings = _index_files(paths, index_dir, IndexMode.CHECK)
    for warning in warnings:
        # Indexes in memory end with this process, so the job is not done.
        if warning.startswith("Cannot write"):
            raise OSError(f"{warning.partition(', so ')[0]}; choose another --index-dir")
    for warning in warnings:  # An unreadable index has been replaced.
        warn(warning)
    if is_remote(folder):  # This leaves their summaries there, for readers to get at once.
        Indexer(folder).manifest([report.path for report in reports if report.ok])
    if export_dali:
        reports = dali.export(reports, targets, folder)
    warn_of_problems(reports)
    if manifest is not None and any(report.error for report in reports):
        warn(f"{manifest} is not written, because a file cannot be read")
        manifest = None
    if manifest is not None and selection is None:
        save_files(paths, manifest_path, folder)
    elif manifest is not None and selection is not None:
        try:
            save_manifest(selection, manifest_path, index_dir=folder)
        except ValueError as error:
            raise UsageError(str(error)) from None
    exported = [as_text(targets[r.path]) if export_dali and r.ok else None for r in reports]
    if as_json:
        result = reports_to_json(reports)
        for file, target in zip(result["files"], exported, strict=True):
            file["dali_index"] = target
        print_json(result | ({"manifest": manifest} if manifest else {}))
    else:
        for target in filter(None, [*exported, manifest]):
            print_line(f"Wrote {target}")
        files = plural(sum(report.error is None for report in reports), "file")
        print_line(f"Indexed {plural(total_records(reports), 'record')} in {files}")
    return all_ok(reports)
