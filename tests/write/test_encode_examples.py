"""`encode_examples`, with protobuf as the oracle."""

import datetime
import random
import re

import ml_dtypes
import numpy as np
import pytest
import tensorflow as tf

from dataops_records._write import columns as column_slices
from tensorflow_dataops import encode_examples

INTS, FLOATS, STRINGS = "int64_list", "float_list", "bytes_list"


def message(row):
    """`row` maps each key to a kind and its values, or to None if it is missing."""
    features = {
        key: tf.train.Feature(**{entry[0]: {"value": entry[1]}} if entry else {})
        for key, entry in row.items()
        if entry is not None
    }
    return tf.train.Example(features=tf.train.Features(feature=features))


def assert_column(values, kind, rows):
    """The bytes are protobuf's own."""
    expected = [message({"x": None if row is None else (kind, row)}) for row in rows]
    assert encode_examples({"x": values}) == [each.SerializeToString() for each in expected]


@pytest.mark.parametrize("dtype", ["i1", "i2", "i4", "i8", "u1", "u2", "u4", ">i4", ">i8", "q"])
def test_integers_of_any_width(dtype):
    values = [np.iinfo(dtype).min, 0, 1, np.iinfo(dtype).max]
    assert_column(np.array(values, dtype), INTS, [[value] for value in values])


def test_varints_of_every_length():
    values = [sign * 2**bits + step for bits in range(63) for step in (-1, 0) for sign in (1, -1)]
    assert_column(np.array(values), INTS, [[value] for value in values])
    assert_column([values], INTS, [values])
    assert_column(np.array([2**63 - 1], np.uint64), INTS, [[2**63 - 1]])


@pytest.mark.parametrize("dtype", ["f2", "f4", "f8", ">f4", np.longdouble, ml_dtypes.bfloat16])
def test_floats_of_any_width(dtype):
    values = [0.0, -0.0, 1.5, float("inf"), -float("inf"), float("nan")]
    assert_column(np.array(values).astype(dtype), FLOATS, [[value] for value in values])


@pytest.mark.parametrize("dtype", [object, "U", ">U9", "T"])
@pytest.mark.parametrize("texts", [["", "a", "a\0b", "long enough"[:9]], ["é", "", "日本", "🙂"]])
def test_text_becomes_utf8(texts, dtype):
    if dtype == "T" and not hasattr(np.dtypes, "StringDType"):
        pytest.skip("needs NumPy 2")
    assert_column(np.array(texts, dtype), STRINGS, [[text.encode()] for text in texts])
    pairs = np.array(texts, dtype).reshape(2, 2).T
    assert_column(pairs, STRINGS, [[text.encode() for text in pair] for pair in pairs])


GRID = np.arange(24).reshape(2, 3, 4)
MASKED = np.ma.masked_array([[1, 2], [2**64 - 1, 0]], [[0, 0], [1, 1]], np.uint64)


@pytest.mark.parametrize(
    ("values", "kind", "rows"),
    [
        (np.array([True, False]), INTS, [[1], [0]]),
        ([True, np.False_, np.int8(-3)], INTS, [[1], [0], [-3]]),
        (range(2), INTS, [[0], [1]]),
        (np.array([1, 2]).astype(ml_dtypes.int4), INTS, [[1], [2]]),
        (GRID, INTS, GRID.reshape(2, -1).tolist()),
        (GRID.T, INTS, GRID.T.reshape(4, -1).tolist()),
        (GRID.tolist(), INTS, GRID.reshape(2, -1).tolist()),
        (GRID.astype(object), INTS, GRID.reshape(2, -1).tolist()),
        ([GRID[0].T, GRID[1, 0].astype("u1")], INTS, [GRID[0].T.ravel(), GRID[1, 0]]),
        ([list(GRID[0]), list(GRID[1, 0])], INTS, [GRID[0].ravel(), GRID[1, 0]]),
        (np.broadcast_to(7, (2, 2)), INTS, [[7, 7]] * 2),
        (np.frombuffer(bytes(17), np.int64, offset=1), INTS, [[0], [0]]),
        (np.zeros((2, 0), np.float32), FLOATS, [[], []]),
        ([[], (1, 2), None, 3, np.array([])], INTS, [[], [1, 2], None, [3], []]),
        ([1, None, [2, 0.5, 3], np.float32(4)], FLOATS, [[1], None, [2, 0.5, 3], [4]]),
        ([0.1, 1e-60], FLOATS, [[0.1], [0]]),
        (MASKED, INTS, [[1, 2], None]),
        (list(np.ma.masked_array([1, 2], [1, 0])), INTS, [None, [2]]),
        (np.ma.masked_array(["a", "b"], [1, 0]), STRINGS, [None, [b"b"]]),
        (np.array([b"a\0b", b""]), STRINGS, [[b"a\0b"], [b""]]),
        ([b"a\0", bytearray(b"\0"), memoryview(b"c")], STRINGS, [[b"a\0"], [b"\0"], [b"c"]]),
        (
            [[], "a", ["é", b"\0"], np.array(["c"])],
            STRINGS,
            [[], [b"a"], ["é".encode(), b"\0"], [b"c"]],
        ),
        ([np.str_("a"), np.bytes_(b"b")], STRINGS, [[b"a"], [b"b"]]),
        ([None, None], None, [None, None]),
        ([], None, []),
    ],
)
def test_layouts(values, kind, rows):
    assert_column(values, kind, rows)


def test_tensors():
    assert_column(tf.constant([[b"a\0"], [b""]]), STRINGS, [[b"a\0"], [b""]])
    assert_column(tf.ragged.constant([[1], [], [2, 3]]), INTS, [[1], [], [2, 3]])
    assert_column([tf.constant([1.5]), tf.constant(2.0)], FLOATS, [[1.5], [2]])


def test_empty_lists_of_no_known_kind_parse_as_any():
    records = encode_examples({"x": [[], []]})
    assert records == [message({"x": ()}).SerializeToString()] * 2
    assert tf.io.parse_example(records, {"x": tf.io.RaggedFeature(tf.string)})["x"].to_list() == [
        [],
        [],
    ]


def test_lengths_around_every_change_of_form():
    sizes = [*range(140), *range(16_360, 16_390), 2**21]
    for key in "", "k", "k" * 29, "k" * 30, "é" * 60, "k" * 200:
        expected = [message({key: (STRINGS, [b"v" * size])}).SerializeToString() for size in sizes]
        assert encode_examples({key: [b"v" * size for size in sizes]}) == expected


def test_random_tables(monkeypatch):
    rng = random.Random(0)
    draw = {
        INTS: lambda: rng.getrandbits(rng.randint(1, 63)) * rng.choice([1, 1, -1]),
        FLOATS: lambda: rng.uniform(-1e6, 1e6),
        STRINGS: lambda: rng.randbytes(rng.choice([0, 3, 8, 130])) + b"!",
    }
    for _ in range(150):
        monkeypatch.setattr(column_slices, "_MAX_SLICE_ROWS", rng.choice([1, 3, 100]))
        rows, columns = [{} for _ in range(rng.randint(1, 8))], {}
        for key in (f"{number}" * rng.randint(1, 40) for number in range(rng.randint(1, 6))):
            kind, width = rng.choice(list(draw)), rng.choice([None, 1, 2, 50])
            entries = [[draw[kind]() for _ in range(width or rng.choice([0, 1, 30]))] for _ in rows]
            if not width:
                entries = [
                    [draw[kind]()],
                    *(entry if rng.random() < 0.8 else None for entry in entries[1:]),
                ]
                rng.shuffle(entries)
            columns[key] = np.array(entries) if width and rng.random() < 0.7 else entries
            for row, entry in zip(rows, entries, strict=True):
                row[key] = None if entry is None else (kind, entry)
        assert list(map(tf.train.Example.FromString, encode_examples(columns))) == list(
            map(message, rows)
        )


def test_one_late_float_makes_the_whole_column_floats(monkeypatch):
    monkeypatch.setattr(column_slices, "_MAX_SLICE_ROWS", 2)
    assert_column([None, None, 1, 2, 3, 0.5], FLOATS, [None, None, [1], [2], [3], [0.5]])


def test_dataframes():
    pd = pytest.importorskip("pandas")
    for values, dtype, kind, rows in [
        ([2**62 + 1, None], "Int64", INTS, [[2**62 + 1], None]),
        ([True, None], "boolean", INTS, [[1], None]),
        ([0.5, None], "Float32", FLOATS, [[0.5], None]),
        ([0.5, None], "float64", FLOATS, [[0.5], [float("nan")]]),
        (["é", None], "string", STRINGS, [["é".encode()], None]),
        ([np.nan, "a"], None, STRINGS, [None, [b"a"]]),
        ([np.nan, [1, 2]], object, INTS, [None, [1, 2]]),
        (["a", None], "category", STRINGS, [[b"a"], None]),
        (pd.Categorical.from_codes([0, -1], [2**62 + 1]), None, INTS, [[2**62 + 1], None]),
    ]:
        assert_column(pd.Series(values, [7, 0], dtype), kind, rows)
    assert_column([pd.NA, 1], INTS, [None, [1]])
    columns = {"a": [1, 2], "b": ["x", "y"]}
    assert encode_examples(pd.DataFrame(columns, [5, 3])) == encode_examples(columns)
    with pytest.raises(ValueError, match="column 'a' is given twice"):
        encode_examples(pd.DataFrame([[1, 2]], columns=["a", "a"]))
    with pytest.raises(TypeError, match="column 'day'.* cannot hold a Timestamp"):
        encode_examples(pd.DataFrame({"day": pd.to_datetime([0], utc=True)}))


def test_arrow_columns():
    pa, pd = pytest.importorskip("pyarrow"), pytest.importorskip("pandas")
    for values, rows in [
        ([2**62 + 1, None], [[2**62 + 1], None]),
        ([[1], None, []], [[1], None, []]),
    ]:
        assert_column(array := pa.array(values), INTS, rows)
        assert_column(pd.Series(array, dtype=pd.ArrowDtype(array.type)), INTS, rows)


@pytest.mark.parametrize(
    ("values", "error", "text"),
    [
        (
            np.array([0, 2**63], np.uint64),
            ValueError,
            "9223372036854775808 does not fit in an int64",
        ),
        ([0, 2**63], ValueError, "row 1: 9223372036854775808 does not fit"),
        ([0, [-(2**63) - 1]], ValueError, "row 1: -9223372036854775809 does not fit"),
        ([0, np.array([2**63], np.uint64)], ValueError, "row 1: 9223372036854775808 does not fit"),
        (np.array([np.inf, -1e300]), ValueError, "-1e+300 does not fit in a float32"),
        ([0.0, 1e300], ValueError, "row 1: 1e+300 does not fit in a float32"),
        ([1], ValueError, "has 1 rows, but 'good' has 2"),
        (np.array([1j, 2]), TypeError, "cannot hold complex128"),
        (np.array([1, 2], "M8[s]"), TypeError, "cannot hold datetime64[s]"),
        ([0, np.timedelta64(1, "s")], TypeError, "cannot hold timedelta64[s]"),
        (np.zeros(2, "i4,f4"), TypeError, "cannot hold"),
        ([0, datetime.date.min], TypeError, "row 1: an Example cannot hold a date"),
        ([{}, {}], TypeError, "row 0: an Example cannot hold a dict"),
        ([1, "a"], TypeError, "row 1: the column has both strings and numbers"),
        (["a", 0.5], TypeError, "row 1: the column has both strings and numbers"),
        ([[], ["a", 1]], TypeError, "row 1: it has both strings and numbers"),
        ([1, [[1], [2, 3]]], ValueError, "row 1: it has lists of different lengths"),
        ([1, [1, None]], ValueError, "row 1: a whole entry may be missing"),
        (
            [1, np.ma.masked_array([1, 2], [0, 1])],
            ValueError,
            "row 1: a whole entry may be missing",
        ),
        (np.ma.masked_array([[1, 2]] * 2, [[0, 1]] * 2), ValueError, "a whole row may be masked"),
        (["a", "\ud800"], ValueError, "row 1: 'utf-8' codec can't encode"),
        ("ab", TypeError, "an entry for each row, got str"),
        (5, TypeError, "an entry for each row, got int"),
        (np.array(5), TypeError, "an entry for each row"),
        ({1, 2}, TypeError, "an entry for each row, got set"),
    ],
)
def test_what_an_example_cannot_hold_names_its_column(values, error, text):
    with pytest.raises(error, match=f"column 'bad'.*{re.escape(text)}"):
        encode_examples({"good": [1, 2], "bad": values})


@pytest.mark.parametrize(
    ("columns", "error"),
    [({}, ValueError), ({1: [1]}, TypeError), ({"\ud800": [1]}, ValueError), ([[1]], TypeError)],
)
def test_bad_tables(columns, error):
    with pytest.raises(error, match="column"):
        encode_examples(columns)
