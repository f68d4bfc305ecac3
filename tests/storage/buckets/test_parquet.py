"""`dataops convert` to and from Parquet files in a bucket."""

import pytest
from command_line import dataops as command

import dataops_records as records


@pytest.mark.parametrize("out", ["s3://b/tables", "gs://b/one.parquet"])
def test_there_and_back(store, out):
    pytest.importorskip("pyarrow.parquet")
    originals = records.encode_examples({"n": range(100)})
    records.write("s3://b/in", originals, shards=2)
    arguments = "convert", "s3://b/in", "--out", out, "--format", "parquet"
    assert [command(*arguments).code for _ in range(2)] == [0, 2]
    assert command("convert", out, "--out", "s3://b/back").code == 0
    assert list(next(iter(records.load("s3://b/back", 100)))) == originals
