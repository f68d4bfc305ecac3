"""Exports the index that DALI and the `tfrecord` package read.

Each record has a line with its offset and its size, framing included.
"""

import dataclasses
import os
from collections.abc import Mapping, Sequence

from dataops_records._storage.paths import absolute
from dataops_records._write.staging import Staging
from dataops_records.cli.output import UsageError, as_text
from dataops_records.cli.parallel import Job, for_each_file
from dataops_records.cli.reports import FRAMING_BYTES, FileReport


def targets_of(paths: Sequence[bytes], folder: bytes) -> dict[bytes, bytes]:
    """Where each file's index goes. Subfolders are kept, as train/ and test/ share file names."""
    full = {path: os.path.abspath(absolute(path)) for path in paths}
    root = os.path.commonpath([os.path.dirname(path) for path in full.values()])
    targets = {
        path: os.path.join(folder, os.path.relpath(full[path], root) + b".idx") for path in paths
    }
    inputs = {os.path.realpath(path) for path in paths}
    for target in targets.values():
        if os.path.realpath(target) in inputs:
            raise UsageError(f"{as_text(target)} is an input, and --dali would overwrite it")
    return targets


def export(
    reports: Sequence[FileReport], targets: Mapping[bytes, bytes], folder: bytes
) -> list[FileReport]:
    """Exports the intact plain files. The format can express neither gaps nor compression.

    Returns:
        `reports`, brought up to date. Those that are ok have been exported.
    """
    with Staging(folder) as staging:

        def export_file(job: Job) -> FileReport:
            report, temporary = FileReport(job.path), staging.new_path()
            with open(temporary, "w", encoding="ascii") as out:
                for chunk in report.read_as(job):
                    offset = report.stream_bytes
                    for size in chunk.sizes():
                        out.write(f"{offset} {size + FRAMING_BYTES}\n")
                        offset += size + FRAMING_BYTES
            if report.ok:
                staging.publish({temporary: targets[job.path]})
            return report

        plain = [report.path for report in reports if report.ok and report.compression == "none"]
        exported = dict(zip(plain, for_each_file("Exporting", plain, export_file), strict=True))
    return [exported.get(report.path) or _refused(report) for report in reports]


def _refused(report: FileReport) -> FileReport:
    if report.error:
        return report
    reason, remedy = (
        ("compressed", "convert") if report.ok else ("damaged", "convert --drop-damaged")
    )
    error = f"{report.name}: no DALI index for a {reason} file; run `dataops {remedy}` first"
    return dataclasses.replace(report, error=error)
