"""Writes the Python that parses the inspected records."""

from collections.abc import Callable, Iterator, Mapping

from dataops_records.cli.feature_stats import DatasetStats, FeatureStats

_DTYPES = {"bytes": "tf.string", "float": "tf.float32", "int64": "tf.int64"}


def _fixed_shape(stats: FeatureStats) -> str | None:
    length = stats.length.min
    if not length or length != stats.length.max:
        return None
    return "[]" if length == 1 else f"[{length}]"


def _feature(stats: FeatureStats, dtype: str, always: bool) -> str:
    # A default value for a feature that is sometimes missing would be invented data.
    if always and (shape := _fixed_shape(stats)):
        return f"tf.io.FixedLenFeature({shape}, {dtype})"
    return f"tf.io.VarLenFeature({dtype})"


def _feature_list(stats: FeatureStats, dtype: str, always: bool) -> str:
    if shape := _fixed_shape(stats):
        missing = "" if always else ", allow_missing=True"
        return f"tf.io.FixedLenSequenceFeature({shape}, {dtype}{missing})"
    return f"tf.io.VarLenFeature({dtype})"


def _entries(
    features: Mapping[bytes, FeatureStats],
    examples: int,
    spec: Callable[[FeatureStats, str, bool], str],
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
            (kind,) = stats.kinds
            yield f"    {name!r}: {spec(stats, _DTYPES[kind], stats.present == examples)},"


def source_lines(dataset: DatasetStats) -> list[str]:
    """Defines `features`, and `sequence_features` if there are feature lists."""
    if not dataset.features and not dataset.feature_lists:
        return []
    lines = ["features = {", *_entries(dataset.features, dataset.examples, _feature), "}"]
    if dataset.feature_lists:
        lines += [
            "# For tf.io.parse_sequence_example(serialized, features, sequence_features).",
            "sequence_features = {",
            *_entries(dataset.feature_lists, dataset.examples, _feature_list),
            "}",
        ]
    return lines
