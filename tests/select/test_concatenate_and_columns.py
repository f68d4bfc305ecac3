"""`concatenate`, `select` of columns and masks, and `RecordSource` of a selection."""

import pickle
import random

import numpy as np
import pytest
from numbered_examples import ID, add_file, column, example, ids_of
from pipelines import serialised
from records import flip, offsets

import dataops_records as records
import tensorflow_dataops as dataops


def random_source(rng, files, depth):
    """A tree of selections, and the ids that it must give."""
    if depth == 0:
        return rng.choice(files)
    if (kind := rng.randrange(4)) == 0:
        parts = [random_source(rng, files, depth - 1) for _ in range(rng.randrange(1, 4))]
        return records.concatenate(p for p, _ in parts), [n for _, own in parts for n in own]
    source, ids = random_source(rng, files, depth - 1)
    if kind == 1:
        share = rng.choice([0.02, 0.5, 1])
        part = np.array([rng.random() < share for _ in ids], bool)
    elif kind == 2:
        part = rng.choices(range(len(ids)), k=len(ids))
    else:
        part = slice(rng.randrange(5), None, rng.choice([1, 3]))
    return records.select(source, part), np.array(ids, int)[part].tolist()


@pytest.mark.parametrize("seed", range(30))
def test_any_tree_of_selections_gives_its_records_and_their_numbers(tmp_path, seed):
    rng = random.Random(seed)
    ranges = [range(700), range(0), range(700, 765)]
    files = [(add_file(tmp_path, f"{i}", ids), list(ids)) for i, ids in enumerate(ranges)]
    parts = [random_source(rng, files, rng.randrange(4)) for _ in range(3)]
    source = pickle.loads(pickle.dumps(records.concatenate([part for part, _ in parts])))
    ids = [number for _, own in parts for number in own]
    assert len(source) == records.count(source) == len(ids)
    assert ids_of(source) == ids
    assert list(records.RecordSource(source)) == [example(number) for number in ids]
    for shuffle in (None, "global", True):
        options = {"shuffle": shuffle, "window_bytes": 9000, "record_numbers": True}
        batches = list(records.load(source, 50, features=ID, **options))
        numbers = column(batches, "record_number")
        assert sorted(numbers) == list(range(len(ids)))
        assert column(batches) == [ids[number] for number in numbers]


def test_a_source_can_be_added_each_day(tmp_path):
    path = add_file(tmp_path, "a", range(100))
    source = dataops.select(path, [])
    for day in range(100):
        source = dataops.concatenate([source, dataops.select(path, [99 - day])])
    assert column(serialised(dataops.load(source, 16, features=ID))) == list(range(99, -1, -1))


def test_the_limit_of_joins_within_joins_is_named(tmp_path):
    source = path = add_file(tmp_path, "a", range(3))
    for _ in range(64):
        source = records.select(records.concatenate([source, records.select(path, [0])]), "[1:]")
    assert records.count(source) == 3
    with pytest.raises(ValueError, match="at most 64 times"):
        records.concatenate([source, path])


def test_concatenate_refuses(tmp_path):
    path = add_file(tmp_path, "a", range(3))
    with pytest.raises(TypeError, match="list of sources"):
        records.concatenate(path)
    with pytest.raises(ValueError, match="empty"):
        records.concatenate([])
    with pytest.raises(TypeError, match="mix"):
        records.concatenate([path, records.mix([path, path], [1, 2])])


def columns_of(values):
    arrow, pandas, polars, duckdb = map(
        pytest.importorskip, ("pyarrow", "pandas", "polars", "duckdb")
    )
    table = arrow.table({"a": values})
    return [
        arrow.array(values),
        arrow.chunked_array([values[:1], values[1:]], table["a"].type),
        table,
        pandas.Series(values, index=range(len(values), 0, -1)),
        pandas.Series(values).convert_dtypes(),
        table.to_pandas(types_mapper=pandas.ArrowDtype)["a"],
        table.to_pandas(),
        polars.Series(values),
        polars.DataFrame(table),
        duckdb.from_arrow(table),
        duckdb.from_arrow(table).fetchnumpy()["a"],
    ]


@pytest.mark.parametrize("values, ids", [([3, 0, 3], [3, 0, 3]), ([False, True] * 2, [1, 3])])
def test_select_takes_the_columns_of_any_library(tmp_path, values, ids):
    path = add_file(tmp_path, "a", range(4))
    for part in columns_of(values):
        assert ids_of(records.select(path, part)) == ids, type(part)
    for part in columns_of([*values[:-1], None]):
        with pytest.raises(ValueError, match="nulls"):
            records.select(path, part)
    with pytest.raises(TypeError, match="one column"):
        records.select(path, pytest.importorskip("pyarrow").table({"a": values, "b": values}))


def test_record_source_of_a_selection(tmp_path):
    path = add_file(tmp_path, "a", range(20))
    flip(path, offsets([example(number) for number in range(20)])[5] + 20)
    selection = records.select(path, [9, 5, 2, 5, 17])
    source = pickle.loads(pickle.dumps(records.RecordSource(selection, on_corruption="skip")))
    assert source[:] == [example(9), example(2), example(17)]
    assert source[-1] == example(17)
    assert repr(source) != repr(records.RecordSource(records.select(path, "[:3]")))
    strict = records.RecordSource(selection)
    with pytest.raises(records.DataLossError, match="record 5"):
        strict[3]
    with pytest.raises(IndexError):
        strict[5]
    with pytest.raises(TypeError, match="mix"):
        records.RecordSource(records.mix([path, path], [1, 1]))
