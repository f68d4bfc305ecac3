"""Writes records that hold steps, and takes batches of rows apart again."""

import numpy as np
from records import write

import dataops_records as records


def sequences(lengths, first=1):
    """Every token is different, and none is 0."""
    ends = np.cumsum([0, *lengths])
    return [np.arange(a, b) + first for a, b in zip(ends[:-1], ends[1:], strict=True)]


def examples_of(**columns):
    """Each column is a list of arrays, or of bytes."""
    ragged = {
        name: np.array(rows, object)
        if isinstance(rows[0], bytes)
        else records.Ragged(np.concatenate(rows), np.cumsum([0, *map(len, rows)]))
        for name, rows in columns.items()
    }
    return list(records.encode_examples(ragged))


def write_steps(path, compression="", **columns):
    return write(path, examples_of(**columns), compression)


def write_tokens(folder, lengths, *, files=1, first=1, compression=""):
    """Returns the paths, and the sequences of the feature "ids"."""
    folder.mkdir(exist_ok=True)
    tokens = sequences(lengths, first)
    cuts = np.linspace(0, len(tokens), files + 1).astype(int)
    paths = [
        write_steps(folder / f"{n}.tfrecord", compression, ids=tokens[cuts[n] : cuts[n + 1]])
        for n in range(files)
    ]
    return paths, tokens


def joined(batches):
    """All rows as one batch."""
    batches = list(batches)
    return {name: np.concatenate([batch[name] for batch in batches]) for name in batches[0]}


def all_rows(source, batch_size=64, **options):
    return joined(records.load(source, batch_size, **options))


def pieces_of(batch, name="ids"):
    """The pieces of packed rows, once the rules of `segment_ids` and `position_ids` are checked."""
    pieces = []
    columns = (batch[key].tolist() for key in (name, "segment_ids", "position_ids"))
    for values, segments, positions in zip(*columns, strict=True):
        used = len(segments) - segments.count(0)
        assert used > 0
        assert not any(segments[used:])
        assert not any(positions[used:])
        begin = 0
        for number in range(1, segments[used - 1] + 1):
            end = begin + segments.count(number)
            assert segments[begin:end] == [number] * (end - begin)
            assert positions[begin:end] == list(range(end - begin))
            pieces.append(values[begin:end])
            begin = end
        assert begin == used
    return pieces
