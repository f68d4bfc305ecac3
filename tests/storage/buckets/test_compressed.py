"""Readers of a compressed file in a bucket fetch little more than their part."""

import pytest
from compressed import noisy, share_read, write_as
from pipelines import elements
from records import flat

import dataops_records
import tensorflow_dataops as dataops


@pytest.mark.parametrize("index_dir", [None, "s3://b/indexes"])
def test_shards_and_seeks(store, index_dir):
    records = noisy(32_000)
    path, name = write_as(store.bucket / "a", records, "GZIP"), "s3://b/a"
    dataops.count(name, index_dir=index_dir)
    with share_read(path) as read:
        shards = [
            elements(dataops.load(name, 2000, shard=(i, 8), index_dir=index_dir)) for i in range(8)
        ]
    assert sorted(flat(flat(shards))) == records
    assert read.share < 2
    with share_read(path) as read:
        source = dataops_records.RecordSource(name, index_dir=index_dir)
        assert source[::-15_000] == records[::-15_000]
        skipping = dataops.TFRecordDataset(name, index=True, index_dir=index_dir).skip(31_000)
        assert elements(skipping) == records[31_000:]
    assert read.share < 0.4
