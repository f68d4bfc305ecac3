"""The quantiles of `dataops inspect`, and its `--pack`."""

import json
import re
from pathlib import Path

import numpy as np
import pytest
import tensorflow as tf
from command_line import dataops, write

import dataops_records as records

pytestmark = pytest.mark.usefixtures("scratch_folder")


def texts(lengths):
    columns = {"ids": [np.arange(n) for n in lengths], "label": np.zeros(len(lengths), int)}
    return write(Path("a"), records.encode_examples(columns))


def test_quantiles_are_numpys():
    lengths = np.random.default_rng(0).lognormal(3, 1, 777).astype(int)
    texts(lengths)
    percents = [1, 10, 25, 50, 75, 90, 99]
    expected = np.percentile(lengths, percents, method="inverted_cdf").tolist()
    found = json.loads(dataops("inspect", "a", "--json").out)["quantiles"]
    assert found == {"ids": {f"{p}%": n for p, n in zip(percents, expected, strict=True)}}
    assert re.search(" +".join(map(str, [*expected, "ids"])), dataops("inspect", "a").out)


def test_the_longest_record_does_not_skew_a_sample():
    texts([5] * 20 + [900])
    result = json.loads(dataops("inspect", "a", "--json", "--sample", "10").out)
    assert result["features"]["ids"]["length"]["max"] == 900
    assert set(result["quantiles"]["ids"].values()) == {5}


def test_pack_counts_all_records_whatever_the_sample():
    texts([6, 4, 7, 7, 25])  # 6 + 4, 7, 7, and 10, 10, 5.
    result = json.loads(dataops("inspect", "a", "--pack", "10", "--sample", "1", "--json").out)
    summary = {"rows": 6, "steps": 49, "padding": 11, "lost": 0, "bad_records": 0}
    assert result["pack"] == {"ids": summary}
    assert re.search(r"6 +49 +18.33% +0 +ids", dataops("inspect", "a", "--pack", "10").out)
    part = json.loads(dataops("inspect", "a", "--pack", "10", "--select", "[:2]", "--json").out)
    assert part["pack"]["ids"]["rows"] == 1


def test_a_feature_list_is_measured_in_steps():
    examples = [tf.train.SequenceExample() for _ in range(2)]
    for example, steps in zip(examples, [3, 5], strict=True):
        for _ in range(steps):
            example.feature_lists.feature_list["xy"].feature.add().float_list.value[:] = [1, 2]
    write(Path("a"), [example.SerializeToString() for example in examples])
    result = json.loads(dataops("inspect", "a", "--pack", "8", "--json").out)
    assert (result["quantiles"]["xy"]["50%"], result["quantiles"]["xy"]["75%"]) == (3, 5)
    assert (result["pack"]["xy"]["rows"], result["pack"]["xy"]["padding"]) == (1, 0)


def test_nothing_to_pack():
    texts([1, 1])
    result = dataops("inspect", "a", "--pack", "8")
    assert result.code == 1
    assert "found no list to pack" in result.err
