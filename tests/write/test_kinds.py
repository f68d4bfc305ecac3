"""A feature keeps one kind, and no integer is rounded in silence."""

import io

import numpy as np
import pytest

from dataops_records import Ragged, RecordSource, encode_examples, write
from dataops_records._write import columns as column_slices

pd = pytest.importorskip("pandas")
pytestmark = pytest.mark.usefixtures("scratch_folder")
ID = 2**40 + 1


@pytest.mark.parametrize(
    "wrap", [lambda array: array, pd.Index, pd.Categorical, pd.CategoricalIndex]
)
@pytest.mark.parametrize("values", [[ID, None], [ID, 1, 2, None], [None, None, None, ID]], ids=str)
@pytest.mark.parametrize("dtype", ["Int64", "UInt64", "int64[pyarrow]"])
def test_integers_with_gaps_in_any_vector_of_pandas(wrap, values, dtype, monkeypatch):
    if "pyarrow" in dtype:
        pytest.importorskip("pyarrow")
    monkeypatch.setattr(column_slices, "_MAX_SLICE_ROWS", 2)
    column = wrap(pd.array(values, dtype))
    assert encode_examples({"x": column}) == encode_examples({"x": values})
    with pytest.raises(ValueError, match="not a part of one"):
        encode_examples({"x": [column]})


def test_a_null_within_a_list_of_arrow():
    pa = pytest.importorskip("pyarrow")
    lists = pa.array([[ID], [None, 1]])
    for column in lists, pd.Series(lists, dtype=pd.ArrowDtype(lists.type)), [lists[1].values]:
        with pytest.raises(ValueError, match="not a part of one"):
            encode_examples({"x": column})


@pytest.mark.parametrize("number", [2**24 + 1, -ID, 2**63 - 1])
def test_an_integer_among_floats_must_be_exact(number):
    frame = pd.DataFrame({"a": [number], "b": [0.5]})
    for chunks in (
        [[number, 0.5]],
        [[[number, 0.5]]],
        [[[0.5, number]]],
        [[np.array([number]), 0.5]],
        [[0.5], np.array([number])],
        [[0.5], pd.array([number, None], "Int64")],
        [[0.5], Ragged(np.array([number]), np.arange(2))],
        [frame],
        [[frame]],
    ):
        with pytest.raises(ValueError, match=f"column 'x'.* would round the integer {number};"):
            write("out", ({"x": chunk} for chunk in chunks))
    exact = [0.5, 2**24, -(2**63), 2**40]
    chunks = [{"x": exact[:2]}, {"x": np.array(exact[2:])}]
    assert list(RecordSource(write("out", chunks))) == encode_examples({"x": np.float32(exact)})


def test_integers_that_pandas_has_made_floats_are_warned_of_once(caplog):
    write("a", [pd.DataFrame({"small": [1, None], "real": [ID, 0.1], "huge": [1e30, 1]})])
    assert not caplog.text
    write("b", [pd.DataFrame({"x": [ID, None]})] * 2)
    assert [f"such as {ID}" in record.getMessage() for record in caplog.records] == [True]


NAN = float("nan")


@pytest.mark.parametrize("shards", [None, 2])
@pytest.mark.parametrize("chunksize", [1, 2, 3])
@pytest.mark.parametrize(
    "columns",
    [
        {"text": ["a", "b", None, None, None, None, "c"]},
        {"text": [None] * 4 + ["a", None], "other": ["a", None, None, None, None, "b"]},
        {"late": [None] * 5 + ["a"], "early": [None, None, "a", None, None, None]},
        {"text": [None] * 5 + ["a"], "id": [1, 2, 3, None, None, ID]},
        {"real": [NAN] * 4 + [0.5, NAN, NAN, NAN]},
        {"never": [NAN] * 5},
    ],
    ids=str,
)
def test_csv_chunks_with_gaps(columns, chunksize, shards):
    columns = {"n": range(len(next(iter(columns.values())))), **columns}
    text = pd.DataFrame(columns, dtype=object).to_csv(index=False)
    chunks = pd.read_csv(io.StringIO(text), chunksize=chunksize)
    assert list(RecordSource(write("out", chunks, shards=shards))) == encode_examples(columns)


def test_csv_chunks_with_nullable_dtypes():
    text = io.StringIO("n,text\n1,\n2,a\n3,\n")
    chunks = pd.read_csv(text, chunksize=1, dtype_backend="numpy_nullable")
    expected = encode_examples({"n": [1, 2, 3], "text": [None, "a", None]})
    assert list(RecordSource(write("out", chunks))) == expected


@pytest.mark.parametrize("later", [[0.5, None], [2.0**53, None]])
def test_floats_after_integers_are_refused(later):
    with pytest.raises(TypeError, match="has floats in the rows from 1, but had integers"):
        write("out", [pd.DataFrame({"x": [1]}), pd.DataFrame({"x": later})])


def test_an_error_behind_a_blank_column_names_its_row():
    with pytest.raises(ValueError, match="column 'y', row 2"):
        write("out", [pd.DataFrame({"x": [NAN]}), b"", {"y": [2**64]}])


def test_a_multi_index_gives_lists():
    pairs = [(1, 2), (3, 4)]
    assert encode_examples({"x": pd.MultiIndex.from_tuples(pairs)}) == encode_examples({"x": pairs})


def test_a_chunk_that_waits_for_its_kinds_may_hold_memoryviews(tmp_path):
    chunk = {"blank": pd.Series([np.nan]), "x": [memoryview(b"abc")]}
    (record,) = RecordSource(write(tmp_path, [chunk]))
    assert b"abc" in record
