"""`dataops verify`."""

from collections.abc import Sequence

from dataops_records._storage.paths import Found
from dataops_records.cli.completeness import find_gaps, tfds_splits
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


def verify(found: Found, *, allow_missing: bool, as_json: bool) -> bool:
    reports = check_files(found.paths)
    gaps = find_gaps(found, tfds_splits(found), reports)
    ok = all_ok(reports) and (allow_missing or not gaps)
    if as_json:
        print_json(reports_to_json(reports) | {"ok": ok, "missing": [g.to_json() for g in gaps]})
        return ok

    for problem in (*(line for report in reports for line in report.problems()), *gaps):
        print_line(str(problem))
    files, records = plural(len(reports), "file"), total_records(reports)
    if bad := sum(not report.ok for report in reports):
        intact = plural(records, "intact record")
        print_line(f"FAILED: {bad:,} of {files} damaged or unreadable; {intact}")
    else:
        verdict = "OK:" if ok else "FAILED: the dataset is incomplete;"
        print_line(f"{verdict} {plural(records, 'record')} in {files}")
    return ok
