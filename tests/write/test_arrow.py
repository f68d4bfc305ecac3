"""`write` and `encode_examples` of Arrow streams, against the same rows as Python lists."""

import gc
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import dataops_records as records

pa = pytest.importorskip("pyarrow")

WORDS = ["", "a", None, "twelve bytes", "thirteen byte", "größer als zwölf\0", None, "z" * 300] * 3
BINARY = [None if word is None else word.encode() for word in WORDS]
NUMBERS = [0, 1, None, 127, 5, None, None, 100, 7] * 3
LISTS = [[1, 2], None, [], [3], [4, 5, 6], None, [], [7]] * 3
PAIRS = [[1, 2], None, [3, 4], [5, 6], None] * 4
TEXTS = [["a", ""], None, [], ["a much longer string", "b", "a"]] * 4
SQUARES = [[[1, 2], [3, 4]], None, [], [[5]], [[], []], [[6], [7], [8]]] * 3
INTEGER_TYPES = [f"{sign}int{bits}" for sign in ("", "u") for bits in (8, 16, 32, 64)]
LIST_TYPES = [pa.list_, pa.large_list, pa.list_view, pa.large_list_view]
CASES = [
    *((NUMBERS, pa.type_for_alias(name)) for name in INTEGER_TYPES),
    *((NUMBERS, kind) for kind in (pa.float16(), pa.float32(), pa.float64())),
    ([True, False, None, True, True] * 5, pa.bool_()),
    ([None] * 12, pa.null()),
    ([None] * 12, pa.string()),
    ([None] * 12, pa.dictionary(pa.int8(), pa.string())),
    *((WORDS, kind) for kind in (pa.string(), pa.large_string(), pa.string_view())),
    *((BINARY, kind) for kind in (pa.binary(), pa.large_binary(), pa.binary_view())),
    ([b"ab\0", None, b"\0\0\0"] * 5, pa.binary(3)),
    (WORDS, pa.dictionary(pa.uint8(), pa.string())),
    (NUMBERS, pa.dictionary(pa.int32(), pa.int16())),
    (sorted(WORDS, key=str), pa.run_end_encoded(pa.int32(), pa.string())),
    *((LISTS, of(inner)) for of in LIST_TYPES for inner in (pa.int32(), pa.int64())),
    *((TEXTS, of(inner)) for of in LIST_TYPES[:2] for inner in (pa.string(), pa.large_binary())),
    (PAIRS, pa.list_(pa.float32(), 2)),
    ([[1, 2], [3, 4], [5, 6]] * 4, pa.list_(pa.int64(), 2)),
    ([[], [], None, [""]] * 3, pa.list_(pa.string())),
    ([""] * 12, pa.string()),
    (NUMBERS, pa.dictionary(pa.int64(), pa.int64())),
    *((TEXTS, of(pa.string_view())) for of in LIST_TYPES),
    (TEXTS, pa.list_(pa.dictionary(pa.int8(), pa.string()))),
    (PAIRS, pa.list_(pa.float64(), 2)),
    (SQUARES, pa.large_list(pa.list_(pa.uint8()))),
    ([[], None] * 6, pa.list_(pa.null())),
]


def encoded(array):
    return records.encode_examples(pa.table({"x": array}))


def stored(paths):
    return [record for batch in records.load(paths, 1000) for record in batch]


@pytest.mark.parametrize(("rows", "kind"), CASES, ids=[str(kind) for _, kind in CASES])
def test_every_layout_gives_the_records_of_its_lists(rows, kind):
    array = pa.array(rows, kind)
    expected = records.encode_examples({"x": array.to_pylist()})
    assert encoded(array) == expected
    for begin, end in (1, 3), (9, 12), (3, len(rows)), (2, 2):
        assert encoded(array[begin:end]) == expected[begin:end]
    # Batches after the first may take a shorter way.
    chunks = pa.chunked_array([array[5:], array[:0], array, array[9:11], array[3:]])
    assert encoded(chunks) == expected[5:] + expected + expected[9:11] + expected[3:]


def test_what_lies_under_a_null_is_not_looked_at():
    mask = np.array([False, True, False])
    expected = records.encode_examples({"x": [1, None, 2]})
    assert encoded(pa.array(np.array([1, 2**64 - 1, 2], np.uint64), mask=mask)) == expected
    lists = pa.ListArray.from_arrays([0, 1, 3, 4], pa.array([1, None, 9, 2]), mask=pa.array(mask))
    assert encoded(lists) == expected
    picks = pa.array(np.array([1, 99, 2]), mask=mask)
    assert encoded(pa.DictionaryArray.from_arrays(picks, [[None], [1], [2]])) == expected


def test_views_of_lists_may_overlap_and_come_in_any_order():
    lists = pa.ListViewArray.from_arrays([2, 0, 1], [2, 3, 0], pa.array(["a", "b", "c", "d"]))
    assert encoded(lists) == records.encode_examples({"x": [["c", "d"], ["a", "b", "c"], []]})


def test_the_fields_of_structs_are_features():
    rows = [{"box": {"top": 1}, "tags": [{"id": 3}, {"id": 4}]}, None, {"box": None, "tags": []}]
    expected = {"x/box/top": [1, None, None], "x/tags/id": [[3, 4], None, []]}
    assert encoded(pa.array(rows)) == records.encode_examples(expected)
    assert encoded(pa.array(rows)[1:]) == records.encode_examples(expected)[1:]


def test_marked_fields_are_feature_lists():
    mark = {"dataops.feature_list": "true"}
    steps = {"a": [[1, None], None, []], "b": [[["x", "y"], [], None], [["z"]], None]}
    fields = [
        pa.field("a", pa.int64()),
        pa.field("other", pa.list_(pa.int64()), metadata=mark | {"dataops.key": "a"}),
        pa.field("b", pa.list_(pa.list_(pa.string())), metadata=mark),
    ]
    table = pa.table([[7, 8, 9], steps["a"], steps["b"]], schema=pa.schema(fields))
    assert records.encode_examples(table) == records.encode_examples(({"a": [7, 8, 9]}, steps, {}))


@pytest.mark.parametrize(
    ("array", "error", "message"),
    [
        (pa.array([[1], [], [2, None]]), ValueError, "row 2 has a null within a list"),
        (pa.array([[[1]], [[1], None]]), ValueError, "row 1 has a null within a list"),
        (pa.array([[[1]], [], [[1, 2], [3]]]), ValueError, "row 2 has lists of different lengths"),
        (pa.array([2**63], pa.uint64()), ValueError, "does not fit in an int64"),
        (pa.array([[1e300]]), ValueError, "does not fit in a float32"),
        (pa.array([1], pa.timestamp("s")), TypeError, "cannot hold dates and times"),
        (pa.array([1], pa.decimal128(9, 2)), TypeError, "cannot hold decimals"),
    ],
)
def test_what_an_example_cannot_hold_is_refused(tmp_path, array, error, message):
    with pytest.raises(error, match=f"column 'x': .*{message}"):
        records.write(tmp_path / "out", pa.table({"x": array}))
    assert not list(tmp_path.glob("out/*"))


def test_offsets_that_point_elsewhere_are_refused():
    offsets = pa.py_buffer(np.array([0, 900, 2], np.int32))
    for array in (
        pa.Array.from_buffers(pa.string(), 2, [None, offsets, pa.py_buffer(b"ab")]),
        pa.Array.from_buffers(
            pa.list_(pa.int64()), 2, [None, offsets], children=[pa.array([1, 2])]
        ),
        pa.DictionaryArray.from_arrays([0, -1], ["a"], safe=False),
    ):
        with pytest.raises(ValueError, match="column 'x'.* lie outside"):
            encoded(array)
        with pytest.raises(ValueError, match="column 'x'.* lie outside"):
            encoded(pa.chunked_array([pa.nulls(1, array.type), array]))


def test_a_null_in_a_list_is_refused_in_a_later_batch():
    with pytest.raises(ValueError, match="row 2 has a null within a list"):
        encoded(pa.chunked_array([[[1]], [[2], [None]]]))


def test_a_stream_that_fails_leaves_no_shard_and_no_memory(tmp_path):
    def batches():
        yield pa.record_batch({"x": pa.array(range(1000))})
        raise RuntimeError("the source broke")

    gc.collect()
    before = pa.total_allocated_bytes()
    reader = pa.RecordBatchReader.from_batches(pa.schema({"x": pa.int64()}), batches())
    with pytest.raises((OSError, ValueError), match="the source broke"):
        records.write(tmp_path / "out", reader)
    assert not list(tmp_path.glob("out/*"))
    del reader
    gc.collect()
    assert pa.total_allocated_bytes() == before


def test_tables_mix_with_other_chunks_and_keep_one_kind(tmp_path):
    chunks = [{"x": [0.5]}, b"raw", pa.table({"x": [1, None]}), pa.table({"x": pa.nulls(1, "str")})]
    first, *rest = records.encode_examples({"x": [0.5, 1.0, None, None]})
    assert stored(records.write(tmp_path / "a", chunks, shards=2)) == [first, b"raw", *rest]
    with pytest.raises(TypeError, match="has strings in the rows from 1"):
        records.write(tmp_path / "b", [pa.table({"x": [1]}), pa.table({"x": ["a"]})])


def test_a_scan_is_written_back_as_it_was(tmp_path):
    context = {"n": NUMBERS[:24], "word": WORDS, "list": LISTS}
    originals = records.encode_examples((context, {"n": [[[1], [], [2, 3]], [], None] * 8}, {}))
    table = records.scan(records.write(tmp_path / "a", originals))
    again = records.scan(records.write(tmp_path / "b", table, shards=2))
    assert pa.table(again).equals(pa.table(table), check_metadata=True)
    assert list(map(sorted, stored(tmp_path / "b"))) == list(map(sorted, originals))


def test_specs_store_arrays(tmp_path):
    grids = np.arange(24, dtype=np.uint8).reshape(4, 2, 3)
    columns = {"a": grids, "b": grids, "c": [grid.tobytes() for grid in grids], "d": [1, 2, 3, 4]}
    tensors = pa.FixedShapeTensorArray.from_numpy_ndarray(grids)
    table = pa.table(columns | {"a": tensors, "b": grids.tolist()})
    features = dict.fromkeys("abc", records.ArrayFeature([2, 3], "uint8"))
    features["d"] = records.FixedLenFeature([], "float32")
    expected = records.encode_examples(columns, features=features)
    assert stored(records.write(tmp_path, table[1:], features=features)) == expected[1:]


def test_polars(tmp_path):
    pl = pytest.importorskip("polars")
    columns = {"word": WORDS, "kind": WORDS, "n": NUMBERS[:24], "list": LISTS, "none": [None] * 24}
    frame = pl.DataFrame(columns, schema_overrides={"kind": pl.Categorical})
    expected = records.encode_examples(columns)
    assert stored(records.write(tmp_path / "a", frame[3:], shards=2)) == expected[3:]
    assert stored(records.write(tmp_path / "b", pl.Series(expected))) == expected
    with pytest.raises(TypeError, match="column 'x': an Example cannot hold"):
        records.encode_examples(pl.DataFrame({"x": pl.Series([object()], dtype=pl.Object)}))


def test_duckdb_and_polars_need_no_pyarrow(tmp_path):
    pytest.importorskip("duckdb"), pytest.importorskip("polars")
    script = """if True:
        import sys
        sys.modules["pyarrow"] = None
        import duckdb, polars, dataops_records
        query = "select range as n, nullif(range % 3, 0)::text as s, [n, n] as l from range(5000)"
        dataops_records.write("duck", duckdb.sql(query), shards=2)
        dataops_records.write("bear", polars.DataFrame({"n": [1, None]}))
    """
    subprocess.run([sys.executable, "-c", script], cwd=tmp_path, check=True)
    numbers = range(5000)
    texts = [str(n % 3) if n % 3 else None for n in numbers]
    columns = {"n": list(numbers), "s": texts, "l": [[n, n] for n in numbers]}
    assert stored(tmp_path / "duck") == records.encode_examples(columns)
    assert stored(tmp_path / "bear") == records.encode_examples({"n": [1, None]})


def test_pandas_keeps_its_own_rules(tmp_path):
    pd = pytest.importorskip("pandas")
    frame = pd.DataFrame({"x": [1.5, np.nan]}, index=pd.Index([5, 9], name="id"))
    assert records.encode_examples(frame) == records.encode_examples({"x": [1.5, np.nan]})
    assert stored(records.write(tmp_path, pd.Series([b"a", b"b"]))) == [b"a", b"b"]


def test_large_tables_give_the_files_of_numpy_columns(tmp_path):
    rng = np.random.default_rng(0)
    columns = {"n": rng.integers(2**40, size=40_000), "v": rng.random((40_000, 8))}
    columns["s"] = columns["n"].astype("S")
    vectors = pa.FixedSizeListArray.from_arrays(columns["v"].ravel(), 8)
    table = pa.table(columns | {"v": vectors})
    for ours, theirs in zip(
        records.write(tmp_path / "a", table, shards=2),
        records.write(tmp_path / "b", columns, shards=2),
        strict=True,
    ):
        assert Path(ours).read_bytes() == Path(theirs).read_bytes()


def test_a_lazy_frame_is_told_to_collect(tmp_path):
    polars = pytest.importorskip("polars")
    with pytest.raises(TypeError, match=r"collect\(\)"):
        records.write(tmp_path / "out", polars.LazyFrame({"x": [1]}))
