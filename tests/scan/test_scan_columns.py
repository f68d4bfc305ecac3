"""Which columns `scan` gives, and what they hold."""

import random

import numpy as np
import pytest
import tensorflow as tf
from example_wire import BYTES, FLOAT, INT64, Writer, field
from pictures import encoded, picture
from scanned_records import clicks, record, save

import dataops_records
import tensorflow_dataops as dataops
from dataops_records import (
    ArrayFeature,
    FixedLenFeature,
    FixedLenSequenceFeature,
    ImageFeature,
    VarLenFeature,
    scan,
)

pa = pytest.importorskip("pyarrow")


def table(*arguments, **keywords):
    source = scan(*arguments, **keywords)
    whole = pa.table(source)
    whole.validate(full=True)
    assert pa.schema(source) == whole.schema
    assert source.column_names == whole.column_names
    return whole


def test_both_packages_have_it():
    assert dataops.scan is scan


def test_types_are_inferred_and_missing_is_not_empty(tmp_path):
    rows = [
        {"n": 1, "x": 0.5, "text": "é", "raw": b"\xff", "ids": [1, 2], "tags": ["a"], "no": None},
        {"n": -(2**63), "text": "", "raw": b"a", "ids": int, "tags": bytes},
        {"n": None, "ids": None},
        {},
    ]
    found = table(save(tmp_path / "a", rows))
    assert dict(zip(found.column_names, found.schema.types, strict=True)) == {
        "ids": pa.large_list(pa.int64()),
        "n": pa.int64(),
        "no": pa.null(),
        "raw": pa.large_binary(),
        "tags": pa.large_list(pa.large_string()),
        "text": pa.large_string(),
        "x": pa.float32(),
    }
    assert found.to_pydict() == {
        "ids": [[1, 2], [], None, None],
        "n": [1, -(2**63), None, None],
        "no": [None] * 4,
        "raw": [b"\xff", b"a", None, None],
        "tags": [["a"], [], None, None],
        "text": ["é", "", None, None],
        "x": [0.5, None, None, None],
    }


@pytest.mark.parametrize(
    "values",
    [
        [b"\xc3", b"\xa9"],
        [b"\xed\xa0\x80"],
        [b"\xc0\x80"],
        [b"\xf4\x90\x80\x80"],
        [b"12345678\x80"],
    ],
)
def test_only_utf8_is_text(tmp_path, values):
    found = table(save(tmp_path / "a", [{"a": value, "b": "😀\0"} for value in values]))
    assert found.to_pydict() == {"a": values, "b": ["😀\0"] * len(values)}


def test_names_choose_and_order_the_columns(tmp_path):
    path = save(tmp_path / "a", clicks(5))
    assert table(path, ["user", "id"]).column_names == ["user", "id"]
    assert table(path, [], record_numbers=True).to_pydict() == {"record_number": [0, 1, 2, 3, 4]}
    with pytest.raises(ValueError, match=r"no record has 'lable'.*\['label'"):
        scan(path, ["lable"])


def test_names_that_arrow_cannot_hold_are_escaped(tmp_path):
    path = save(tmp_path / "a", [record({"a\0b": 1, "?": 2}).replace(b"?", b"\xff")])
    assert table(path).to_pydict() == {"a\\x00b": [1], "\\xff": [2]}


def test_specs_give_shapes_and_defaults(tmp_path):
    rows = [
        {"box": [1.0, 2.0, 3.0, 4.0], "n": 1, "name": "a", "pairs": [1, 2, 3, 4], "ids": [5]},
        {"box": [5.0, 6.0, 7.0, 8.0], "pairs": int, "other": 1},
    ]
    features = {
        "n": tf.io.FixedLenFeature([], tf.int64, default_value=-1),
        "box": FixedLenFeature([2, 2], "float32"),
        "name": FixedLenFeature([], "bytes", "?"),
        "pairs": FixedLenSequenceFeature([2], "int64", allow_missing=True),
        "ids": VarLenFeature("int64"),
    }
    path = save(tmp_path / "a", rows)
    assert list(table(path, features).to_pydict().items()) == [
        ("n", [1, -1]),
        ("box", [[[1, 2], [3, 4]], [[5, 6], [7, 8]]]),
        ("name", [b"a", b"?"]),
        ("pairs", [[[1, 2], [3, 4]], []]),
        ("ids", [[5], None]),
    ]
    with pytest.raises(ValueError, match="a: record 1.*'n' is required"):
        table(path, {"n": FixedLenFeature([], "int64")})


def test_arrays_and_images_are_decoded_as_in_load(tmp_path):
    rows = [
        {
            "image": encoded(picture(6, 8, seed), "PNG"),
            "raw": np.arange(seed, seed + 6, dtype="u1").tobytes(),
            "flags": [seed % 2, 1, 0],
            "steps": np.arange(2 * seed, dtype="i2").tobytes(),
            "n": seed,
        }
        for seed in range(9)
    ]
    features = {
        "small": ImageFeature((2, 3), key="image", geometry=True),
        "n": FixedLenFeature([], "int64"),
        "image": ImageFeature(),
        "raw": ArrayFeature([2, 3], "uint8"),
        "flags": ArrayFeature([3], "bool", encoding="list"),
        "steps": ArrayFeature([None, 2], "int16"),
    }
    path = save(tmp_path / "a", rows)
    found = table(path, features, batch_size=4, record_numbers=True).to_pydict()
    assert list(found)[:5] == ["small", "small/box", "small/flipped", "small/source_size", "n"]
    (batch,) = dataops_records.load(path, 9, features=features)
    values, splits = batch.pop("steps")
    assert found.pop("steps") == [each.tolist() for each in np.split(values, splits[1:-1])]
    assert found.pop("record_number") == list(range(9))
    assert found == {name: array.tolist() for name, array in batch.items()}


@pytest.fixture
def visits(tmp_path):
    rows = [
        record({"id": 0, "x": 1}, {"x": [0.5, None, 1.5], "tags": [["a", "b"], bytes, None]}),
        record({"id": 1}, {"x": [], "no": [None]}),
        record({"id": 2}),
    ]
    return save(tmp_path / "visits", rows)


def test_feature_lists_are_lists_of_steps(visits):
    assert table(visits).to_pydict() == {
        "id": [0, 1, 2],
        "x": [1, None, None],
        "no": [None, [None], None],
        "tags": [[["a", "b"], [], None], None, None],
        "x/steps": [[0.5, None, 1.5], [], None],
    }
    assert table(visits, ["tags", "id"]).column_names == ["tags", "id"]
    assert table(visits, ["id"], sequence_features=["x"])["x"].to_pylist()[1:] == [[], None]
    lists = {"x": VarLenFeature("float32")}
    found = table(visits, {"id": FixedLenFeature([], "int64")}, sequence_features=lists)
    assert found.to_pydict() == {"id": [0, 1, 2], "x": [[[0.5], None, [1.5]], [], None]}


def test_a_dense_feature_list_is_not_padded(tmp_path):
    path = save(tmp_path / "a", [record({}, {"p": [[1, 2]] * steps}) for steps in (2, 0)] + [{}])
    spec = FixedLenSequenceFeature([2], "int64", allow_missing=True)
    found = table(path, sequence_features={"p": spec})
    assert found.to_pydict() == {"p": [[[1, 2], [1, 2]], [], None]}
    with pytest.raises(ValueError, match="record 2.*allow_missing"):
        table(path, sequence_features={"p": spec._replace(allow_missing=False)})


def test_write_makes_the_same_sequence_examples_again(visits, tmp_path):
    def parsed(files):
        (records,) = dataops_records.load(files, 10)
        return [tf.train.SequenceExample.FromString(each) for each in records[:2]]

    assert parsed(dataops_records.write(tmp_path / "copy", scan(visits))) == parsed(visits)


USUAL = {"n": 1, "text": "a", "blank": None}
LATE = {
    "a new feature": (record(USUAL | {"z": 1}), "'z' has no column"),
    "the shortest new feature": (record(USUAL | {"": None}), "'' has no column"),
    "another name": (record({"m": 1, "text": "a", "blank": None}), "'m' has no column"),
    "a new feature list": (record(USUAL, {"z": [1]}), "list 'z' has no column"),
    "a list": (record(USUAL | {"n": [1, 2]}), "'n' has the wrong length"),
    "an empty list": (record(USUAL | {"n": int}), "'n' has the wrong length"),
    "bytes": (record(USUAL | {"text": b"\xff"}), "not UTF-8"),
    "a first kind": (record(USUAL | {"blank": 1}), "'blank' has a kind"),
}


@pytest.mark.parametrize("late, problem", LATE.values(), ids=LATE)
def test_a_late_change_is_never_silent(tmp_path, late, problem, caplog):
    path = save(tmp_path / "a", [record(USUAL)] * 333 + [late] + [record(USUAL)] * 100)
    with pytest.raises(ValueError, match=f"a: record 333.*{problem}.*infer_records=None"):
        table(path, infer_records=4)
    assert len(table(path, infer_records=4, on_mismatch="skip")) == 433
    assert "a: record 333" in caplog.text
    assert len(table(path, infer_records=None)) == 434


def test_a_step_that_grows_late_is_not_cut(tmp_path):
    rows = [record({}, {"x": [1, [2, 3] if n == 33 else 2]}) for n in range(50)]
    path = save(tmp_path / "a", rows)
    with pytest.raises(ValueError, match="record 33.*exactly one value.*infer_records=None"):
        table(path, infer_records=2)
    assert table(path, infer_records=None)["x"][33].as_py() == [[1], [2, 3]]


def test_a_column_has_one_kind(tmp_path):
    path = save(tmp_path / "a", [{"n": 0.5 if n == 33 else n} for n in range(50)])
    with pytest.raises(ValueError, match="record 33.*expected int64_list, found float_list"):
        table(path, infer_records=2)
    with pytest.raises(ValueError, match="float32 in .*record 33.* and int64 in .*record 0"):
        scan(path)
    assert table(path, on_mismatch="skip")["n"].to_pylist() == [n for n in range(50) if n != 33]


def test_the_sample_reaches_a_small_file_and_the_last_record(tmp_path):
    save(tmp_path / "0", [record(USUAL)] * 10_003)
    save(tmp_path / "1", [USUAL | {"between": 1}])
    save(tmp_path / "2", [record(USUAL)] * 20_000 + [USUAL | {"last": 1}])
    before = dataops_records.stats()["records"]
    assert {"between", "last"} < set(scan(tmp_path, infer_records=1000).column_names)
    assert dataops_records.stats()["records"] - before <= 1000


def test_odd_records_agree_with_stock(tmp_path):
    kinds = {"a": (INT64, tf.int64), "b": (FLOAT, tf.float32), "c": (BYTES, tf.string)}
    features = {key: tf.io.RaggedFeature(dtype) for key, (_, dtype) in kinds.items()}
    rng = random.Random(0)
    writer = Writer(rng, oddity=0.1, damage=0.01)
    records, expected = [], []
    for number in range(400):
        entries = [
            (key, writer.feature(kind, writer.values(kind, rng.randrange(4)), rng.random() < 0.8))
            for key, (kind, _) in rng.sample(list(kinds.items()), rng.randrange(4))
        ]
        records.append(writer.example(entries))
        try:
            parsed = tf.io.parse_example(records[-1:], features)
        except (tf.errors.InvalidArgumentError, UnicodeDecodeError):
            continue
        expected.append([*(parsed[key].values.numpy().tolist() for key in kinds), number])
    found = table(save(tmp_path / "a", records), features, on_mismatch="skip", record_numbers=True)
    rows = [[[] if v is None else v for v in row.values()] for row in found.to_pylist()]
    assert 300 < len(expected) < 400
    assert repr(rows) == repr(expected)  # NaNs are equal in that form.


def test_a_column_can_have_over_2_gib_in_one_batch(tmp_path):
    value = b"\xff" * 2**22
    path = save(tmp_path / "a", [{"n": 1}])
    features = {"blob": FixedLenFeature([], "bytes", value)}  # So the file need not be that large.
    found = pa.table(scan(dataops_records.select(path, [0] * 513), features, batch_size=513))
    assert found["blob"].num_chunks == 1
    assert found["blob"].nbytes > 2**31
    assert found["blob"][512].as_py() == value


def test_no_records_give_an_empty_table(tmp_path):
    path = save(tmp_path / "a", [])
    assert table(path).shape == (0, 0)
    assert table(path, ["a"]).shape == (0, 1)
    assert table(path, {"a": FixedLenFeature([], "int64")}).schema.types == [pa.int64()]


@pytest.mark.parametrize(
    "arguments, error, message",
    [
        ({"features": "id"}, TypeError, "a list of names"),
        ({"features": []}, ValueError, "at least one"),
        ({"features": ["id", "id"]}, ValueError, "twice"),
        ({"features": {"id": int}}, TypeError, "FixedLenFeature"),
        ({"features": {"id": FixedLenFeature([0], "int64")}}, ValueError, "zero"),
        ({"batch_size": 0}, ValueError, "batch_size"),
        ({"infer_records": 0}, ValueError, "infer_records"),
        ({"on_mismatch": "ignore"}, ValueError, "on_mismatch"),
        ({"on_corruption": "ignore"}, ValueError, "on_corruption"),
        ({"record_numbers": True}, ValueError, "'record_number' has the name"),
    ],
)
def test_bad_arguments_are_refused_at_once(tmp_path, arguments, error, message):
    with pytest.raises(error, match=message):
        scan(save(tmp_path / "a", [{"id": 1, "record_number": 1}]), **arguments)


def test_records_that_are_no_examples_are_refused(tmp_path):
    with pytest.raises(ValueError, match="scan needs Examples.*a: record 0"):
        scan(save(tmp_path / "a", [field(1, b"not a map")]))
