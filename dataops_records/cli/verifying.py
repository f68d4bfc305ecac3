"""`dataops verify`."""

from collections.abc import Sequence

from dataops_records.cli.output import plural, print_json, print_line
from dataops_records.cli.parallel import for_each_file
from dataops_records.cli.reports import (
    FileReport,
    all_ok,
    check_file,
    reports_to_json,
    total_records,
)


def check_files(paths: Sequence[bytes]) -> list[FileReport]:
    """Checks every CRC. No index is consulted: the data may have decayed since it was built."""
    return for_each_file("Verifying", paths, check_file)


def verify(paths: Sequence[bytes], *, as_json: bool) -> bool:
    reports = check_files(paths)
    if as_json:
        print_json(reports_to_json(reports))
        return all_ok(reports)

    for report in reports:
        for problem in report.problems():
            print_line(problem)
    files, records = plural(len(reports), "file"), total_records(reports)
    if bad := sum(not report.ok for report in reports):
        print_line(
            f"FAILED: {bad:,} of {files} damaged or unreadable; {plural(records, 'intact record')}"
        )
    else:
        print_line(f"OK: {plural(records, 'record')} in {files}")
    return not bad
