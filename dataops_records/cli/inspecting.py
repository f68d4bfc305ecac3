"""`dataops inspect`."""

import os
import sys
import threading
from collections import Counter
from collections.abc import Mapping, Sequence

from dataops_records._storage.paths import Found
from dataops_records.cli import lengths
from dataops_records.cli.feature_spec import source_lines
from dataops_records.cli.feature_stats import DatasetStats, FeatureStats
from dataops_records.cli.output import (
    Json,
    MinMax,
    as_text,
    plural,
    print_json,
    print_line,
    print_table,
    warn,
)
from dataops_records.cli.parallel import Job, for_each_file
from dataops_records.cli.reports import (
    Chunk,
    FileReport,
    all_ok,
    reports_to_json,
    total_records,
    warn_of_problems,
)


class _Inspection:
    """Measures all records, and decodes the first `quota` of each file and a few more."""

    def __init__(self, quota: int) -> None:
        self.dataset = DatasetStats()
        self.sizes = MinMax()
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
                    self.dataset.add(payload)
        with self._lock:
            for payload in extremes:
                self.dataset.add(payload, is_typical=False)
        return report


def _extremes(known: list[bytes], sizes: list[int], chunk: Chunk, first: int) -> list[bytes]:
    """The shortest and longest of `known` and the records from `first` on, which have `sizes`."""
    if known and len(known[0]) <= min(sizes) and max(sizes) <= len(known[-1]):
        return known
    candidates = known + chunk.payloads()[first:]
    shortest, longest = min(candidates, key=len), max(candidates, key=len)
    return [shortest] if len(shortest) == len(longest) else [shortest, longest]


def _features_to_json(features: Mapping[bytes, FeatureStats], *, lists: bool) -> Json:
    return {
        as_text(name): {
            "types": sorted(stats.kinds),
            "length": stats.length.to_json(),
            **({"steps": stats.steps.to_json()} if lists else {}),
            "present": stats.present,
            **({"contents": stats.contents.to_json()} if stats.contents.encodings else {}),
        }
        for name, stats in sorted(features.items())
    }


def _to_json(reports: Sequence[FileReport], inspection: _Inspection, source: list[str]) -> Json:
    dataset, records = inspection.dataset, total_records(reports)
    mean = inspection.payload_bytes / records if records else None
    return {
        **reports_to_json(reports),
        "record_bytes": {**inspection.sizes.to_json(), "mean": mean},
        "decoded": dataset.decoded,
        "formats": dataset.formats,
        "features": _features_to_json(dataset.features, lists=False),
        "feature_lists": _features_to_json(dataset.feature_lists, lists=True),
        "quantiles": lengths.quantiles(dataset),
        "python": "\n".join(source) or None,
    }


def _print_features(features: Mapping[bytes, FeatureStats], examples: int, *, lists: bool) -> None:
    rows = [["type", "length", "present", *(["steps", "feature list"] if lists else ["feature"])]]
    for name, stats in sorted(features.items()):
        kinds = "/".join(sorted(stats.kinds)) or "-"
        present = "always" if stats.present == examples else f"{stats.present}/{examples}"
        steps = [str(stats.steps)] if lists else []
        rows.append([kinds, str(stats.length), present, *steps, as_text(name)])
    if features:
        print_line()
        print_table(rows)
    if recognised := sorted(name for name, stats in features.items() if stats.contents.encodings):
        print_line()
        for name in recognised:
            print_line(f"{as_text(name)}: {features[name].contents}")


def _print_summary(reports: Sequence[FileReport], inspection: _Inspection) -> None:
    dataset, records = inspection.dataset, total_records(reports)
    compressions = Counter(report.compression for report in reports if report.ok or report.records)
    if not compressions:
        return  # The errors have been printed.
    by_compression = (f"{name} ({plural(n, 'file')})" for name, n in sorted(compressions.items()))
    print_line(f"Compression:  {', '.join(by_compression)}")
    print_line(f"Records:      {records:,}")
    if not records:
        return
    print_line(
        f"Record size:  {inspection.sizes} bytes, mean {inspection.payload_bytes / records:.1f}"
    )
    formats = ", ".join(f"{n:,} {name}" for name, n in dataset.formats.items() if n)
    scope = "all" if dataset.decoded == records else "a sample; --all decodes every record"
    print_line(f"Decoded:      {formats} ({scope})")
    if not dataset.examples:
        print_line()
        print_line(
            "The records are not Examples or SequenceExamples. `dataops head` shows their bytes."
        )
    elif others := dataset.formats["other"]:
        print_line()
        print_line(f"Some records are not Examples ({others:,} of those decoded); the rest have:")
    _print_features(dataset.features, dataset.examples, lists=False)
    _print_features(dataset.feature_lists, dataset.examples, lists=True)
    lengths.print_quantiles(lengths.quantiles(dataset))


def _print_source(source: list[str], *, for_numpy: bool) -> None:
    if source and not for_numpy:
        print_line()
        print_line("For TensorFlow. --numpy prints the same for PyTorch, JAX and NumPy.")
    for line in ["", *source] if source else ():
        print_line(line)


def inspect(
    found: Found,
    sample: int | None,
    preview: str | None,
    packing: lengths.Packing | None,
    *,
    for_numpy: bool,
    as_json: bool,
) -> bool:
    """Decodes about `sample` records, or all of them if it is None."""
    paths = found.paths
    inspection = _Inspection(sys.maxsize if sample is None else -(-sample // max(len(paths), 1)))
    reports = for_each_file("Inspecting", paths, inspection.examine)
    warn_of_problems(reports)
    source, ok = source_lines(inspection.dataset, for_numpy=for_numpy), all_ok(reports)
    if preview is not None:
        from dataops_records.cli.preview import draw_preview

        if shown := draw_preview(paths, inspection.dataset, preview):
            warn(f"wrote {preview}, with {plural(shown, 'image')}")
        else:
            warn(f"found no images, so {preview} is not written")
            ok = False
    packed = packing.summaries(inspection.dataset) if packing else {}
    if packing and not packed:
        warn("found no list to pack")
        ok = False
    if as_json:
        results = _to_json(reports, inspection, source) | ({"pack": packed} if packing else {})
        print_json(results | {"ok": ok})
    else:
        _print_summary(reports, inspection)
        if packing and packed:
            packing.print(packed)
        if any(os.path.basename(path) == b"features.json" for path in found.side_files):
            print_line()
            print_line("For a TFDS dataset, dataops.tfds_features(folder) gives exact specs.")
        _print_source(source, for_numpy=for_numpy)
    return ok
