"""Writes the Python that parses the inspected records."""

from collections.abc import Iterator, Mapping

from dataops_records._schema.decoded import ArrayFeature, CenterCrop, DecodedSpec, ImageFeature
from dataops_records._schema.schema import Column
from dataops_records._schema.source import decoded_source, spec_source
from dataops_records.cli.contents import Contents, ImageStats
from dataops_records.cli.feature_stats import DatasetStats, FeatureStats

_USUAL_SIZE = (224, 224)


def _column(name: str, stats: FeatureStats, always: bool, is_list: bool) -> Column:
    (kind,) = stats.kinds
    dtype, length = "float32" if kind == "float" else kind, stats.length.min
    # A default value for a feature that is sometimes missing would be invented data.
    if not length or length != stats.length.max or not (always or is_list):
        return Column(name, dtype, None, is_sparse=True)
    return Column(name, dtype, () if length == 1 else (length,), may_be_missing=not always)


def _image_spec(images: ImageStats, remarks: list[str]) -> ImageFeature:
    has_alpha = all(channels % 2 == 0 for channels in images.channels)
    channels = (3 if max(images.channels) >= 3 else 1) + has_alpha
    dtype = "uint16" if images.bits.min == 16 else "uint8"
    if images.palettes == images.formats.total():
        remarks.append('If these are masks, channels=1 and interpolation="nearest" give indices.')
    if (height := images.height.only) and (width := images.width.only):
        return ImageFeature((height, width), channels, dtype=dtype)
    remarks.append("The images differ in size, so choose a size and a crop.")
    return ImageFeature(_USUAL_SIZE, channels, crop=CenterCrop(), dtype=dtype)


def _array_spec(contents: Contents, remarks: list[str]) -> ArrayFeature | None:
    first, *others = contents.arrays.values()
    shape = [size.only for size in first.shape]
    if others or 0 in shape or None in shape[1:]:
        remarks.append("Left as bytes: no one ArrayFeature has the dtypes and shapes of these.")
        return None
    return ArrayFeature(shape, first.dtype, encoding=first.encoding)


def _decoded_spec(contents: Contents, is_single: bool, remarks: list[str]) -> DecodedSpec | None:
    """`is_single` says whether each record has one value. It may add to `remarks`."""
    if contents.encoding is None or contents.unreadable == contents.values:
        if is_single and not contents.is_text and contents.values > 1 and contents.size.only:
            remarks.append(
                f"Always {contents.size} bytes. ArrayFeature(shape, dtype) reads a raw array."
            )
        return None
    if not is_single:
        remarks.append("Left as bytes: decoding takes exactly one value from every record.")
        return None
    spec: DecodedSpec | None
    if contents.encoding != "image":
        spec = _array_spec(contents, remarks)
        readable = sum(stats.count for stats in contents.arrays.values())
    elif readable := contents.images.formats.total():
        spec = _image_spec(contents.images, remarks)
    if readable and spec and (bad := contents.values - readable):
        remarks.append(
            f"{bad:,} of {contents.values:,} cannot be decoded: see `dataops verify --decode`, or "
            'load with on_mismatch="skip".'
        )
    return spec if readable else None


class _Source:
    def __init__(self, examples: int, for_numpy: bool) -> None:
        self.decodes = False  # Whether a line so far has an ImageFeature or an ArrayFeature.
        self._examples, self._for_numpy = examples, for_numpy

    def entries(self, features: Mapping[bytes, FeatureStats], *, is_list: bool) -> Iterator[str]:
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
                yield from self._entry(name, stats, is_list)

    def _entry(self, name: str, stats: FeatureStats, is_list: bool) -> Iterator[str]:
        column = _column(name, stats, stats.present == self._examples, is_list)
        remarks: list[str] = []
        if spec := _decoded_spec(stats.contents, column.shape == () and not is_list, remarks):
            self.decodes, source = True, decoded_source(spec)
        else:
            source = spec_source(column, is_list=is_list, for_numpy=self._for_numpy)
        yield from (f"    # {remark}" for remark in remarks)
        yield f"    {name!r}: {source},"


def source_lines(dataset: DatasetStats, *, for_numpy: bool) -> list[str]:
    """Defines `features`, and `sequence_features` if there are feature lists."""
    if not dataset.features and not dataset.feature_lists:
        return []
    source = _Source(dataset.examples, for_numpy)
    lines = ["features = {", *source.entries(dataset.features, is_list=False), "}"]
    if dataset.feature_lists:
        lines += [
            "# For dataops.load(files, batch_size, features=..., sequence_features=...)."
            if for_numpy or source.decodes
            else "# For tf.io.parse_sequence_example(serialized, features, sequence_features).",
            "sequence_features = {",
            *source.entries(dataset.feature_lists, is_list=True),
            "}",
        ]
    if for_numpy:
        return ["import dataops_records as dataops", "", *lines]
    imports = ["import tensorflow as tf", "import tensorflow_dataops as dataops", ""]
    return [*imports, *lines] if source.decodes else lines
