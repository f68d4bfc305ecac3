"""Finds out whether a column that begins with nothing but NaNs is one of text or of numbers.

`pandas.read_csv(chunksize=)` gives NaNs for a column that is empty in a whole chunk. Among numbers
they are values, and in text they are missing. Only a later chunk can tell which, so the chunks up
to that one wait in a temporary file.
"""

import copyreg
import itertools
import os
import pickle
from collections.abc import Iterator

from dataops_records._write.columns import Columns
from dataops_records._write.kinds import BYTES, Key, Kinds
from dataops_records._write.staging import Staging, errors_naming


def read_ahead(
    first: Columns, rest: Iterator[Columns | list[bytes]], kinds: Kinds, staging: Staging
) -> Iterator[Columns | list[bytes]]:
    """Gives `first` and all that it takes from `rest`, once `kinds` knows the text columns."""
    blank: set[Key] = set()
    decided: set[Key] = set()
    path, count = staging.new_path(), 0
    for chunk in itertools.chain([first], rest):
        with errors_naming(staging.location), open(path, "ab") as file:
            pickler = pickle.Pickler(file, pickle.HIGHEST_PROTOCOL)
            pickler.dispatch_table = {
                **copyreg.dispatch_table,
                memoryview: lambda view: (bytes, (bytes(view),)),
            }
            pickler.dump(chunk)
        count += 1
        if isinstance(chunk, Columns):
            try:
                _examine(chunk, blank, decided, kinds)
            except (TypeError, ValueError):  # Encoding it raises this again, with the right row.
                break
        if not blank:
            break
    with open(path, "rb") as file:
        for _ in range(count):
            yield pickle.load(file)
    os.unlink(path)


def _examine(chunk: Columns, blank: set[Key], decided: set[Key], kinds: Kinds) -> None:
    for column in chunk.columns:
        if kinds.of(column.key) or column.key in decided:
            continue
        if column.is_blank():
            blank.add(column.key)
        elif kind := chunk.kind_of(column, 0):
            decided.add(column.key)
            if kind == BYTES and column.key in blank:
                kinds.add(column.key, BYTES, 0)
            blank.discard(column.key)
