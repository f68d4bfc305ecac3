"""`dataops verify`."""

from collections.abc import Sequence

from dataops_records._storage.paths import Found
from dataops_records.cli.completeness import find_gaps, tfds_splits
from dataops_records.cli.decoding import decode_files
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


def verify(found: Found, *, decode: bool, allow_missing: bool, as_json: bool) -> bool:
    splits = tfds_splits(found)
    decoded = decode_files(found.paths, splits) if decode else []
    reports: Sequence[FileReport] = decoded or check_files(found.paths)
    gaps = find_gaps(found, splits, reports)
    bad_records = sum(report.bad_records for report in decoded)
    counts = {kind: sum(each.decoded[kind] for each in decoded) for kind in ("images", "arrays")}
    ok = all_ok(reports) and not bad_records and (allow_missing or not gaps)
    if as_json:
        result = reports_to_json(reports) | {"ok": ok, "missing": [g.to_json() for g in gaps]}
        print_json(result | ({"bad_records": bad_records, **counts} if decode else {}))
        return ok

    for problem in (*(line for report in reports for line in report.problems()), *gaps):
        print_line(str(problem))
    if decode:
        images, arrays = plural(counts["images"], "image"), plural(counts["arrays"], "array")
        print_line(f"Checked {images} and {arrays}")
    files, records = plural(len(reports), "file"), total_records(reports)
    if bad := sum(not report.ok for report in reports):
        intact = plural(records, "intact record")
        others = f", of which {bad_records:,} cannot be decoded" if bad_records else ""
        print_line(f"FAILED: {bad:,} of {files} damaged or unreadable; {intact}{others}")
    elif bad_records:
        print_line(f"FAILED: {bad_records:,} of {plural(records, 'record')} cannot be decoded")
    else:
        verdict = "OK:" if ok else "FAILED: the dataset is incomplete;"
        print_line(f"{verdict} {plural(records, 'record')} in {files}")
    return ok
