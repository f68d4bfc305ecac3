"""`scan` of files in a bucket, whose requests need the GIL that a consumer may hold."""

import numpy as np
import pytest

import dataops_records

pa = pytest.importorskip("pyarrow")


@pytest.fixture
def files(store):
    columns = {"id": np.arange(40_000), "pad": np.zeros((40_000, 250), "float32")}
    dataops_records.write("s3://b/data", columns, shards=2)
    return "s3://b/data"


def test_each_library_reads_a_bucket(files):
    duckdb, polars = pytest.importorskip("duckdb"), pytest.importorskip("polars")
    source = dataops_records.scan(files, ["id"])
    assert pa.table(source)["id"].to_pylist() == list(range(40_000))
    assert polars.DataFrame(source)["id"].to_list() == list(range(40_000))
    assert duckdb.sql("select max(id) from source").fetchall() == [(39_999,)]
    assert duckdb.sql("select id from source limit 1").fetchall() == [(0,)]


def test_inference_fetches_little_more_than_its_sample(files):
    before = dataops_records.stats()["bytes_read"]
    assert dataops_records.scan(files, infer_records=10).column_names == ["id", "pad"]
    assert 0 < dataops_records.stats()["bytes_read"] - before < 10_000_000
