"""Indexes and counts files on any file system that TensorFlow can open."""

from collections.abc import Sequence

import tensorflow as tf

from dataops_records import _indexing, _paths
from dataops_records._errors import skips_damage
from dataops_records._indexing import Depth, Summary, intact_records, summarise
from dataops_records._paths import Files, PathLike, index_folder
from tensorflow_dataops import _tf_private
from tensorflow_dataops._plugin import kernels

MAX_RECORD_BYTES = 2**31


def _match(pattern: bytes) -> list[bytes]:
    with _tf_private.eager_mode():
        try:
            return list(tf.io.matching_files(pattern).numpy())
        except tf.errors.NotFoundError:
            return []


def expand(files: Files) -> list[bytes]:
    """The paths that a `files` argument names."""
    if tf.is_tensor(files) or isinstance(files, tf.data.Dataset):
        raise TypeError("`files` must be a path or glob, or a list of them, not a tensor")
    try:
        return _paths.expand(files, _match)
    except FileNotFoundError as error:
        raise tf.errors.NotFoundError(None, None, str(error)) from None


def survey(
    index_dir: PathLike | None,
    *,
    strict: bool = False,
    may_build: bool = True,
    max_record_bytes: int = MAX_RECORD_BYTES,
) -> _indexing.Survey:
    """Surveys at once, even while a graph is built. If `strict`, damage raises DataLossError."""

    def run(paths: Sequence[bytes], depth: Depth) -> list[list[int]]:
        with _tf_private.eager_mode():
            manifest = kernels.data_ops_survey_files(
                tf.constant(paths, tf.string),
                index_folder(index_dir),
                max_record_bytes,
                depth=int(depth),
                strict=strict,
                may_build=may_build,
            )
            return manifest.numpy().tolist()

    return run


def summaries_for_reading(
    paths: Sequence[bytes], index_dir: PathLike | None, max_record_bytes: int, *, build: bool = True
) -> list[Summary]:
    """The summaries that a dataset needs. Damage is left for the dataset to report."""
    look = survey(index_dir, may_build=build, max_record_bytes=max_record_bytes)
    return summarise(paths, look, announce=build)


def manifest_of(summaries: Sequence[Summary]) -> tf.Tensor:
    """The `manifest` input of the readers."""
    return tf.constant([number for summary in summaries for number in summary], tf.int64)


def count(files: Files, *, index_dir: PathLike | None = None, on_corruption: str = "raise") -> int:
    """Returns the number of records. A file with no index is scanned, and gets one.

    Args:
        files: A path or glob, or a list of them.
        index_dir: Where indexes are kept. The default is the user's cache folder.
        on_corruption: "raise", or "skip" to count the intact records of damaged files.

    Raises:
        tf.errors.DataLossError: If a file is damaged and `on_corruption` is "raise".
    """
    look = survey(index_dir, strict=not skips_damage(on_corruption))
    return intact_records(summarise(expand(files), look))


def build_index(
    files: Files, *, index_dir: PathLike | None = None, on_corruption: str = "raise"
) -> int:
    """Like `count`, but also reads existing indexes in full and rebuilds any that is corrupt."""
    look = survey(index_dir, strict=not skips_damage(on_corruption))
    return intact_records(summarise(expand(files), look, check=True))
