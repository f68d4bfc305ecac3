"""What the rows of `pack` hold."""

import io
import pickle
import zlib

import numpy as np
import pytest
import tensorflow as tf
from example_wire import BYTES, FLOAT, INT64, example, feature, feature_lists
from records import write
from steps import all_rows, examples_of, pieces_of, sequences, write_steps, write_tokens

import dataops_records as records
from dataops_records import ArrayFeature, FixedLenFeature

EOS = -7


def kept_sequences(tokens, length, too_long, eos):
    for own in tokens:
        sequence = [*own.tolist(), *([] if eos is None else [eos])]
        if len(sequence) <= length or too_long == "split":
            yield sequence
        elif too_long == "truncate":
            yield sequence[:length]


@pytest.mark.parametrize("seed", range(24))
def test_every_step_is_in_one_row_or_counted_as_lost(tmp_path, seed):
    rng = np.random.default_rng(seed)
    method, too_long = (
        ["best_fit", "concatenate"][seed % 2],
        ["split", "truncate", "drop"][seed % 3],
    )
    length, eos = int(rng.choice([1, 2, 7, 16])), [None, EOS][seed // 6 % 2]
    lengths = rng.lognormal(np.log(length / 2 + 1), 1, 2500).astype(int)
    paths, tokens = write_tokens(tmp_path, lengths, files=3)
    rows = records.pack(paths, "ids", length, method=method, too_long=too_long, eos=eos, pad=-1)
    batch = all_rows(rows)
    pieces, kept = pieces_of(batch), list(kept_sequences(tokens, length, too_long, eos))

    steps = [step for sequence in kept for step in sequence]
    if method == "concatenate":
        assert [step for piece in pieces for step in piece] == steps
        assert batch["segment_ids"][:-1].all()
        assert all(np.all(np.diff([x for x in piece if x != EOS]) == 1) for piece in pieces)
    else:
        cut = [each[at : at + length] for each in kept for at in range(0, len(each), length)]
        assert sorted(pieces) == sorted(cut)
    assert np.array_equal(batch["ids"] == -1, batch["segment_ids"] == 0)
    assert rows.summary() == {
        "rows": len(batch["ids"]),
        "steps": len(steps),
        "padding": batch["ids"].size - len(steps),
        "lost": lengths.sum() - (len(steps) - steps.count(EOS)),
        "bad_records": 0,
    }
    assert len(rows) == records.count(rows) == len(batch["ids"])
    for shuffle in (True, "global"):
        shuffled = all_rows(rows, 50, shuffle=shuffle, seed=seed, window_bytes=40_000)["ids"]
        assert sorted(shuffled.tolist()) == sorted(batch["ids"].tolist())


def test_the_layout_of_a_small_example(tmp_path):
    paths, _ = write_tokens(tmp_path, [3, 10, 5, 4])
    batch = all_rows(records.pack(paths, "ids", 8))
    assert {name: (str(each.dtype), each.tolist()) for name, each in batch.items()} == {
        "ids": (
            "int64",
            [
                [4, 5, 6, 7, 8, 9, 10, 11],
                [1, 2, 3, 14, 15, 16, 17, 18],
                [12, 13, 19, 20, 21, 22, 0, 0],
            ],
        ),
        "segment_ids": ("int32", [[1] * 8, [1, 1, 1, 2, 2, 2, 2, 2], [1, 1, 2, 2, 2, 2, 0, 0]]),
        "position_ids": (
            "int32",
            [[*range(8)], [0, 1, 2, 0, 1, 2, 3, 4], [0, 1, 0, 1, 2, 3, 0, 0]],
        ),
    }


@pytest.mark.parametrize("median, sigma", [(400, 1.2), (800, 0.6), (800, 0.5)])
def test_best_fit_pads_little(tmp_path, median, sigma):
    lengths = np.random.default_rng(0).lognormal(np.log(median), sigma, 12_000).astype(int)
    path = write_steps(tmp_path / "a", ids=[bytes(size) for size in lengths])
    summary = records.pack(path, {"ids": ArrayFeature([], "uint8")}, 2048).summary()
    assert summary["padding"] < 0.007 * summary["rows"] * 2048


@pytest.mark.parametrize("length, median", [(10, 3), (64, 20), (300, 110), (5000, 1300)])
def test_sequences_of_like_lengths_are_each_placed_once(tmp_path, length, median):
    lengths = np.random.default_rng(0).lognormal(np.log(median), 0.3, 300).astype(int)
    paths, tokens = write_tokens(tmp_path, lengths)
    rows = records.pack(paths, "ids", length)
    assert sorted(pieces_of(all_rows(rows))) == sorted(
        each.tolist() for each in tokens if len(each)
    )
    assert rows.summary()["padding"] < 0.03 * len(rows) * length


def npy(array):
    np.save(out := io.BytesIO(), array)
    return out.getvalue()


def as_bytes(*values):
    return example(("x", feature(BYTES, values)))


def as_list(kind, steps):
    return feature_lists(("x", [feature(kind, step) for step in steps]))


STORED = {
    "int64 list": (
        FixedLenFeature([2], "int64"),
        lambda a: example(("x", feature(INT64, a.ravel().tolist()))),
    ),
    "unpacked": (
        FixedLenFeature([2], "int64"),
        lambda a: example(("x", feature(INT64, a.ravel().tolist(), False))),
    ),
    "float list": (
        tf.io.FixedLenFeature([2], tf.float32),
        lambda a: example(("x", feature(FLOAT, a.ravel().tolist()))),
    ),
    "narrowed": (
        ArrayFeature([2], "uint16", encoding="list"),
        lambda a: example(("x", feature(INT64, a.ravel().tolist()))),
    ),
    "raw": (ArrayFeature([2], "uint16"), lambda a: as_bytes(a.tobytes())),
    "raw by step": (ArrayFeature([2], "uint16"), lambda a: as_bytes(*map(np.ndarray.tobytes, a))),
    "zlib": (
        ArrayFeature([2], "uint16", encoding="zlib"),
        lambda a: as_bytes(zlib.compress(a.tobytes())),
    ),
    "zlib by step": (
        ArrayFeature([2], "uint16", encoding="zlib"),
        lambda a: as_bytes(*map(zlib.compress, a)),
    ),
    "npy": (
        ArrayFeature([2], "uint16", encoding="npy"),
        lambda a: as_bytes(npy(np.asfortranarray(a))),
    ),
    "tensor": (
        ArrayFeature([2], "uint16", encoding="tensor"),
        lambda a: as_bytes(tf.io.serialize_tensor(a).numpy()),
    ),
    "feature list": (FixedLenFeature([2], "int64"), lambda a: as_list(INT64, a.tolist())),
    "feature list of raw": (
        ArrayFeature([2], "uint16"),
        lambda a: as_list(BYTES, [[s.tobytes()] for s in a]),
    ),
}


@pytest.mark.parametrize("form", STORED)
def test_steps_may_be_stored_in_many_ways(tmp_path, form):
    spec, encode = STORED[form]
    arrays = [each.astype("uint16").reshape(-1, 2) for each in sequences([6, 0, 2, 9000, 20])]
    path = write(tmp_path / "a", map(encode, arrays))
    batch = all_rows(records.pack(path, {"x": spec}, 700, method="concatenate", eos=[1, 0], pad=9))
    expected = np.concatenate([part for each in arrays for part in (each, [[1, 0]])])
    assert batch["x"].dtype == tf.as_dtype(spec.dtype).as_numpy_dtype
    assert batch["x"].shape == (7, 700, 2)
    assert np.array_equal(batch["x"].reshape(-1, 2)[: len(expected)], expected)
    assert (batch["x"].reshape(-1, 2)[len(expected) :] == 9).all()


def test_features_go_together_and_each_has_its_own_padding(tmp_path):
    ids = sequences([3, 1, 2])
    words = [example(("word", feature(BYTES, [b"%d" % x for x in each]))) for each in ids]
    numbers = examples_of(ids=ids, labels=[-each for each in ids])
    path = write(tmp_path / "a", map(bytes.__add__, numbers, words))
    token = FixedLenFeature([], "int64")
    rows = records.pack(
        path,
        {"ids": token, "labels": token, "word": FixedLenFeature([], "bytes")},
        5,
        eos={"ids": 50, "labels": 51, "word": "."},
        pad={"ids": 0, "labels": -100, "word": b"_"},
    )
    batch = all_rows(pickle.loads(pickle.dumps(rows)), 3, pad_remainder=True)
    assert batch["ids"].tolist() == [[1, 2, 3, 50, 0], [4, 50, 5, 6, 50], [0] * 5]
    assert batch["labels"].tolist() == [[-1, -2, -3, 51, -100], [-4, 51, -5, -6, 51], [0] * 5]
    assert [b"".join(row) for row in batch["word"]] == [b"123._", b"4.56.", b""]
    assert batch["valid"].tolist() == [True, True, False]


def test_a_sequence_that_is_too_long_is_named(tmp_path):
    paths, _ = write_tokens(tmp_path, [3, 4, 5])
    assert len(records.pack(paths, "ids", 5, too_long="raise")) == 3
    with pytest.raises(ValueError, match=r"0\.tfrecord: record 2: .*longer than a row of 5"):
        records.pack(paths, "ids", 5, too_long="raise", eos=1)


def test_no_steps_give_no_rows(tmp_path):
    for path in (write(tmp_path / "a", []), write_steps(tmp_path / "b", ids=sequences([0, 0]))):
        rows = records.pack(path, "ids", 4)
        assert len(rows) == 0
        assert list(records.load(rows, 2, shuffle=True)) == []


@pytest.mark.parametrize(
    "features, options, message",
    [
        ("ids", {"length": 0}, "length"),
        ("ids", {"length": 2**40}, "length must be from 1 to"),
        ("ids", {"method": "first"}, "method must be one of"),
        ("ids", {"too_long": None}, "too_long must be one of"),
        ("ids", {"eos": 0.5}, "does not fit int64"),
        ("ids", {"eos": 2**70}, "does not fit int64"),
        ("ids", {"pad": "x"}, "must be one number"),
        ("ids", {"pad": {"other": 0}}, "must name each"),
        (["ids", "labels"], {}, "`pad` must be a dict"),
        (["ids", "labels"], {"pad": {"ids": 0, "labels": 0}, "eos": 1}, "`eos` must be a dict"),
        (["ids", "labels"], {"pad": {"ids": 0}}, "must name each"),
        ([], {}, "at least one"),
        (None, {}, "must be a name"),
        ("segment_ids", {}, "key="),
        ({"ids": ArrayFeature([], "uint8")}, {"pad": -1}, "does not fit uint8"),
        ({"ids": ArrayFeature([None], "uint8")}, {}, "describes one step"),
        ({"ids": records.VarLenFeature("int64")}, {}, "the spec of one step"),
        ({"ids": FixedLenFeature([], "int64", 0)}, {}, "default_value"),
    ],
)
def test_bad_arguments_are_explained(tmp_path, features, options, message):
    paths, _ = write_tokens(tmp_path, [3])
    with pytest.raises((TypeError, ValueError), match=message):
        records.pack(paths, features, **{"length": 4, **options})


def test_rows_are_refused_where_records_are_needed(tmp_path):
    paths, _ = write_tokens(tmp_path, [3])
    rows, token = records.pack(paths, "ids", 4), FixedLenFeature([], "int64")
    for misuse, message in [
        (lambda: records.load(rows, 1, features={"ids": token}), "takes no `features`"),
        (lambda: records.select(rows, "[:1]"), "records first"),
        (lambda: records.pack(rows, "ids", 4), "files or a selection"),
        (lambda: records.pack(records.mix([paths], [1]), "ids", 4), "mix those"),
        (lambda: records.mix([rows, paths], [1, 1]), "rows and records do not mix"),
        (lambda: records.mix([rows, records.pack(paths, "ids", 5)], [1, 1]), "equal names, shapes"),
    ]:
        with pytest.raises((TypeError, ValueError), match=message):
            misuse()
