"""Writes the Python that parses the inspected records."""

from collections.abc import Iterator, Mapping

from dataops_records._schema.schema import Column
from dataops_records._schema.source import spec_source
from dataops_records.cli.feature_stats import DatasetStats, FeatureStats


def _column(name: str, stats: FeatureStats, always: bool, is_list: bool) -> Column:
    (kind,) = stats.kinds
    dtype, length = "float32" if kind == "float" else kind, stats.length.min
    # A default value for a feature that is sometimes missing would be invented data.
    if not length or length != stats.length.max or not (always or is_list):
        return Column(name, dtype, None, is_sparse=True)
    return Column(name, dtype, () if length == 1 else (length,), may_be_missing=not always)


def _entries(
    features: Mapping[bytes, FeatureStats], examples: int, *, is_list: bool
) -> Iterator[str]:
    # repr escapes all that could end a string or a comment, or steer a terminal.
    for raw_name, stats in sorted(features.items()):
        try:
            name = raw_name.decode()
        except UnicodeDecodeError:
            yield f"    # {raw_name!r} is left out: its name is not UTF-8."
            continue
        if not stats.kinds:
            yield f"    # {name!r} is left out: it never has a type."
        elif len(stats.kinds) > 1:
            yield f"    # {name!r} is left out: it is both {' and '.join(sorted(stats.kinds))}."
        else:
            column = _column(name, stats, stats.present == examples, is_list)
            yield f"    {name!r}: {spec_source(column, is_list=is_list)},"


def source_lines(dataset: DatasetStats) -> list[str]:
    """Defines `features`, and `sequence_features` if there are feature lists."""
    if not dataset.features and not dataset.feature_lists:
        return []
    lines = ["features = {", *_entries(dataset.features, dataset.examples, is_list=False), "}"]
    if dataset.feature_lists:
        lines += [
            "# For tf.io.parse_sequence_example(serialized, features, sequence_features).",
            "sequence_features = {",
            *_entries(dataset.feature_lists, dataset.examples, is_list=True),
            "}",
        ]
    return lines
