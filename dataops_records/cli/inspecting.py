"""`dataops inspect`."""

import sys
import threading
from collections import Counter
from collections.abc import Mapping, Sequence

from dataops_records import _native
from dataops_records.cli.census import Census, Span, Tally
from dataops_records.cli.feature_spec import source_lines
from dataops_records.cli.output import Json, as_text, plural, say, say_json, say_table
from dataops_records.cli.parallel import Job, for_each_file
from dataops_records.cli.reports import (
    FileReport,
    all_ok,
    complain_of,
    reports_to_json,
    total_records,
)


class _Findings:
    """Measures all records, and decodes the first `quota` of each file and a few more."""

    def __init__(self, quota: int) -> None:
        self.census = Census()
        self.sizes = Span()
        self.payload_bytes = 0
        self._quota = quota
        self._lock = threading.Lock()  # Guards the three results.

    def examine(self, job: Job) -> FileReport:
        report = FileReport(job.path)
        # The shortest and the longest record are the likeliest to differ from the first ones.
        extremes: list[bytes] = []
        for chunk in report.read_as(job):
            if not (sizes := chunk.sizes()):
                continue
            wanted = max(0, self._quota - report.records)
            sample = chunk.payloads()[:wanted] if wanted else []
            if rest := sizes[wanted:]:
                extremes = _extremes(extremes, rest, chunk, wanted)
            with self._lock:
                self.sizes.add(min(sizes))
                self.sizes.add(max(sizes))
                self.payload_bytes += sum(sizes)
                for payload in sample:
                    self.census.add(payload)
        with self._lock:
            for payload in extremes:
                self.census.add(payload)
        return report


def _extremes(
    known: list[bytes], sizes: list[int], chunk: _native.Chunk, first: int
) -> list[bytes]:
    """The shortest and longest of `known` and the records from `first` on, which have `sizes`."""
    if known and len(known[0]) <= min(sizes) and max(sizes) <= len(known[-1]):
        return known
    candidates = known + chunk.payloads()[first:]
    shortest, longest = min(candidates, key=len), max(candidates, key=len)
    return [shortest] if len(shortest) == len(longest) else [shortest, longest]


def _tallies_to_json(tallies: Mapping[bytes, Tally], *, lists: bool) -> Json:
    return {
        as_text(name): {
            "types": sorted(tally.kinds),
            "length": tally.length.to_json(),
            **({"steps": tally.steps.to_json()} if lists else {}),
            "present": tally.present,
        }
        for name, tally in sorted(tallies.items())
    }


def _to_json(reports: Sequence[FileReport], findings: _Findings) -> Json:
    census, records = findings.census, total_records(reports)
    mean = findings.payload_bytes / records if records else None
    return {
        **reports_to_json(reports),
        "record_bytes": {**findings.sizes.to_json(), "mean": mean},
        "decoded": census.decoded,
        "formats": census.formats,
        "features": _tallies_to_json(census.features, lists=False),
        "feature_lists": _tallies_to_json(census.feature_lists, lists=True),
        "python": "\n".join(source_lines(census)) or None,
    }


def _say_tallies(tallies: Mapping[bytes, Tally], examples: int, *, lists: bool) -> None:
    rows = [["type", "length", "present", *(["steps", "feature list"] if lists else ["feature"])]]
    for name, tally in sorted(tallies.items()):
        kinds = "/".join(sorted(tally.kinds)) or "-"
        present = "always" if tally.present == examples else f"{tally.present}/{examples}"
        steps = [str(tally.steps)] if lists else []
        rows.append([kinds, str(tally.length), present, *steps, as_text(name)])
    if tallies:
        say()
        say_table(rows)


def _say(reports: Sequence[FileReport], findings: _Findings) -> None:
    census, records = findings.census, total_records(reports)
    compressions = Counter(report.compression for report in reports if report.ok or report.records)
    if not compressions:
        return  # The complaints have said all there is.
    by_compression = (f"{name} ({plural(n, 'file')})" for name, n in sorted(compressions.items()))
    say(f"Compression:  {', '.join(by_compression)}")
    say(f"Records:      {records:,}")
    if not records:
        return
    say(f"Record size:  {findings.sizes} bytes, mean {findings.payload_bytes / records:.1f}")
    formats = ", ".join(f"{n:,} {name}" for name, n in census.formats.items() if n)
    scope = "all" if census.decoded == records else "a sample; --all decodes every record"
    say(f"Decoded:      {formats} ({scope})")
    if not census.examples:
        say()
        say("The records are not Examples or SequenceExamples. `dataops head` shows their bytes.")
    elif others := census.formats["other"]:
        say()
        say(f"Some records are not Examples ({others:,} of those decoded); the rest have:")
    _say_tallies(census.features, census.examples, lists=False)
    _say_tallies(census.feature_lists, census.examples, lists=True)
    if lines := source_lines(census):
        for line in "", *lines:
            say(line)


def inspect(paths: Sequence[bytes], sample: int | None, *, as_json: bool) -> bool:
    """Decodes about `sample` records, or all of them if it is None."""
    findings = _Findings(sys.maxsize if sample is None else -(-sample // len(paths)))
    reports = for_each_file("Inspecting", paths, findings.examine)
    complain_of(reports)
    if as_json:
        say_json(_to_json(reports, findings))
    else:
        _say(reports, findings)
    return all_ok(reports)
