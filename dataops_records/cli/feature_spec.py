"""Writes the Python that parses the records of a census."""

from collections.abc import Callable, Iterator, Mapping

from dataops_records.cli.census import Census, Tally

_DTYPES = {"bytes": "tf.string", "float": "tf.float32", "int64": "tf.int64"}


def _fixed_shape(tally: Tally) -> str | None:
    length = tally.length.least
    if not length or length != tally.length.most:
        return None
    return "[]" if length == 1 else f"[{length}]"


def _feature(tally: Tally, dtype: str, always: bool) -> str:
    # A default value for a feature that is sometimes missing would be invented data.
    if always and (shape := _fixed_shape(tally)):
        return f"tf.io.FixedLenFeature({shape}, {dtype})"
    return f"tf.io.VarLenFeature({dtype})"


def _feature_list(tally: Tally, dtype: str, always: bool) -> str:
    if shape := _fixed_shape(tally):
        missing = "" if always else ", allow_missing=True"
        return f"tf.io.FixedLenSequenceFeature({shape}, {dtype}{missing})"
    return f"tf.io.VarLenFeature({dtype})"


def _entries(
    tallies: Mapping[bytes, Tally], examples: int, spec: Callable[[Tally, str, bool], str]
) -> Iterator[str]:
    # repr escapes all that could end a string or a comment, or steer a terminal.
    for raw_name, tally in sorted(tallies.items()):
        try:
            name = raw_name.decode()
        except UnicodeDecodeError:
            yield f"    # {raw_name!r} is left out: its name is not UTF-8."
            continue
        if not tally.kinds:
            yield f"    # {name!r} is left out: it never has a type."
        elif len(tally.kinds) > 1:
            yield f"    # {name!r} is left out: it is both {' and '.join(sorted(tally.kinds))}."
        else:
            (kind,) = tally.kinds
            yield f"    {name!r}: {spec(tally, _DTYPES[kind], tally.present == examples)},"


def source_lines(census: Census) -> list[str]:
    """Defines `features`, and `sequence_features` if there are feature lists."""
    if not census.features and not census.feature_lists:
        return []
    lines = ["features = {", *_entries(census.features, census.examples, _feature), "}"]
    if census.feature_lists:
        lines += [
            "# For tf.io.parse_sequence_example(serialized, features, sequence_features).",
            "sequence_features = {",
            *_entries(census.feature_lists, census.examples, _feature_list),
            "}",
        ]
    return lines
